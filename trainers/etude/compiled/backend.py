"""Starting JAX: its device and its threads."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import jax
from jax._src.xla_bridge import backends_are_initialized
from jax.extend.backend import backends, clear_backends

from etude.compiled.compile_cache import cache_folder, caching_in
from etude.compiled.compile_signals import finishing_compilations
from etude.errors import SettingsError, missing_extra
from etude.host.cores import assigned_cores, usable_cores
from etude.host.ram import keep_freed_memory

log = logging.getLogger(__name__)

_MULTIPLICATIONS_PER_THREAD = 12_000_000  # below this, handing work to a thread costs more than it saves
_REPEATABLE = "--xla_gpu_deterministic_ops"  # or kernels are chosen by timing, and sum in any order


class _Start(NamedTuple):
    threads: int
    device: str


_own_start: _Start | None = None  # None also if other code started JAX first


def choose_threads(multiplications: int) -> int:
    if backends_are_initialized():
        return started_threads()
    return max(1, min(usable_cores(), multiplications // _MULTIPLICATIONS_PER_THREAD))


def started_threads() -> int:
    """The threads that JAX really runs with, once it has started, as it has inside `running_on`."""
    # XLA's rule: the first of these variables that holds a number, but at least one for each CPU device.
    variables = (os.environ.get(name, "") for name in ("PJRT_NPROC", "NPROC"))
    asked = next((int(it) for it in variables if it.isdecimal()), assigned_cores())
    devices = len(jax.devices("cpu")) if "cpu" in backends() else 1
    return max(_own_start.threads if _own_start else asked, devices)


def device_name() -> str:
    """The kind of device that learning runs on, inside `running_on`."""
    return str(jax.default_device.value.device_kind)


@contextmanager
def running_on(device: str, threads: int) -> Iterator[None]:
    keep_freed_memory()
    chosen = _device(device, threads)
    if threads != started_threads():
        log.warning(
            "threads is %d, but JAX already runs in this process with %d. The last bits of the results may "
            "differ from those of a new process.",
            threads,
            started_threads(),
        )
    with ExitStack() as stack:
        stack.enter_context(jax.default_device(chosen))
        # Other code may have changed the variables since it started JAX, and a wrong label would spread.
        stack.enter_context(caching_in(cache_folder(started_threads()) if _own_start else None))
        stack.enter_context(finishing_compilations())
        if chosen.platform == "gpu":
            stack.enter_context(jax.default_matmul_precision("highest"))  # not TensorFloat-32
            if _REPEATABLE not in os.environ.get("XLA_FLAGS", ""):
                log.warning(
                    "JAX was started before this run, so results on the GPU may not repeat. Set "
                    "XLA_FLAGS=%s=true before the program starts.",
                    _REPEATABLE,
                )
        yield


def _device(name: str, threads: int) -> jax.Device:
    platforms = jax.config.values["jax_platforms"]
    try:
        if not backends_are_initialized():
            _prepare(name, threads)
        elif name == "gpu" and _own_start and _own_start.device == "cpu":
            _restart_with_gpus(_own_start.threads)
        return jax.devices(None if name == "auto" else name)[0]
    except RuntimeError as error:
        advice = "" if name == "cpu" else " Use --device cpu."
        if name == "gpu" and "Unable to initialize" not in str(error):  # which it says of one that is broken
            advice += f" {missing_extra('cuda', 'An NVIDIA GPU')}"
        raise SettingsError(
            f"device is '{name}', but JAX finds none that works.{advice}\nJAX says: {error}"
        ) from error
    finally:
        jax.config.update("jax_platforms", platforms)


def _prepare(device: str, threads: int) -> None:
    global _own_start
    _own_start = _Start(threads, device)
    os.environ["PJRT_NPROC"] = str(threads)  # XLA's own flags for threads have no effect
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # let runs share a GPU
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")  # or JAX starts every backend that is installed
    elif _REPEATABLE not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} {_REPEATABLE}=true".lstrip()


def _restart_with_gpus(threads: int) -> None:
    """An earlier run in this process left them out. XLA has read its flags, so those stay as they are."""
    global _own_start
    _own_start = _Start(threads, "gpu")
    os.environ["PJRT_NPROC"] = str(threads)
    clear_backends()
