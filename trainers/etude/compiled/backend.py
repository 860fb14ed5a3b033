"""Starting JAX: its device and its threads."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import jax
from jax.extend.backend import backends, clear_backends

from etude.compiled.compile_cache import cache_folder, caching_in
from etude.compiled.compile_signals import finishing_compilations
from etude.errors import SettingsError, missing_extra
from etude.host import xla
from etude.host.cores import assigned_cores
from etude.host.ram import keep_freed_memory

log = logging.getLogger(__name__)


def choose_threads(multiplications: int) -> int:
    return started_threads() if xla.has_started() else xla.threads_for(multiplications)


def started_threads() -> int:
    """The threads that JAX really runs with, once it has started, as it has inside `running_on`."""
    # XLA's rule: the first of these variables that holds a number, but at least one for each CPU device.
    variables = (os.environ.get(name, "") for name in ("PJRT_NPROC", "NPROC"))
    asked = next((int(it) for it in variables if it.isdecimal()), assigned_cores())
    devices = len(jax.devices("cpu")) if "cpu" in backends() else 1
    return max(xla.own_start.threads if xla.own_start else asked, devices)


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
        stack.enter_context(caching_in(cache_folder(started_threads()) if xla.own_start else None))
        stack.enter_context(finishing_compilations())
        if chosen.platform == "gpu":
            stack.enter_context(jax.default_matmul_precision("highest"))  # not TensorFloat-32
            if xla.REPEATABLE not in os.environ.get("XLA_FLAGS", ""):
                log.warning(
                    "JAX was started before this run, so results on the GPU may not repeat. Set "
                    "XLA_FLAGS=%s=true before the program starts.",
                    xla.REPEATABLE,
                )
        yield


def _device(name: str, threads: int) -> jax.Device:
    platforms = jax.config.values["jax_platforms"]
    try:
        if not xla.has_started():
            xla.prepare(name, threads)
            if name == "cpu":
                jax.config.update("jax_platforms", "cpu")  # or JAX starts every backend that is installed
        elif name == "gpu" and xla.own_start and xla.own_start.device == "cpu":
            xla.prepare(name, xla.own_start.threads)  # an earlier run in this process left the GPUs out
            clear_backends()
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
