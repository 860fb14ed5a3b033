"""Starting JAX: its device, its threads and its cache of compiled code."""

import logging
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import jax
import platformdirs

from etude.errors import SettingsError, missing_extra
from etude.machine import usable_cores
from etude.memory import keep_freed_memory

log = logging.getLogger(__name__)

_CACHE_BYTES = 256 * 2**20
_MULTIPLICATIONS_PER_THREAD = 12_000_000  # below this, handing work to a thread costs more than it saves
_MULTIPLICATIONS_PER_CALL = 3_000_000_000  # a fraction of a second, after which signals are handled
_MOST_UPDATES_PER_CALL = 1024

_started_threads: int | None = None


def updates_per_call(multiplications: int) -> int:
    return max(1, min(_MOST_UPDATES_PER_CALL, _MULTIPLICATIONS_PER_CALL // multiplications))


def choose_threads(multiplications: int) -> int:
    if _started_threads is not None:
        return _started_threads
    return max(1, min(usable_cores(), multiplications // _MULTIPLICATIONS_PER_THREAD))


def started_threads() -> int:
    """The threads that JAX really runs with, inside `running_on`."""
    assert _started_threads is not None
    return _started_threads


def device_name() -> str:
    """The kind of device that learning runs on, inside `running_on`."""
    return str(jax.default_device.value.device_kind)


def gpu_bytes() -> int:
    """How much memory the GPU in use offers; 0 when learning runs on the CPU."""
    statistics = jax.default_device.value.memory_stats()
    return int(statistics["bytes_limit"]) if statistics else 0


@contextmanager
def running_on(device: str, threads: int) -> Iterator[None]:
    cache = Path(os.environ.get("ETUDE_CACHE_DIR") or platformdirs.user_cache_path("etude")) / "compiled"
    _start(threads, cache)
    with jax.default_device(_device(device)), _dropping_damaged(cache):
        yield


def _start(threads: int, cache: Path) -> None:
    global _started_threads
    if _started_threads is None:
        _started_threads = threads
        keep_freed_memory()
        os.environ["PJRT_NPROC"] = str(threads)  # XLA's own flags for threads have no effect
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # let runs share a GPU
        with suppress(OSError):  # a read-only home only costs the time to compile
            cache.mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    elif threads != _started_threads:
        log.warning(
            "threads is %d, but JAX already runs in this process with %d. The last bits of the results may "
            "differ from those of a new process.",
            threads,
            _started_threads,
        )


def _device(name: str) -> jax.Device:
    try:
        return jax.devices(None if name == "auto" else name)[0]
    except RuntimeError as error:
        hint = missing_extra("cuda", "An NVIDIA GPU")
        raise SettingsError(f"device is '{name}', but JAX finds none. Use --device cpu. {hint}") from error


@contextmanager
def _dropping_damaged(cache: Path) -> Iterator[None]:
    """JAX does not write its cache atomically, and warns of a torn entry for ever instead of replacing it."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def show_or_drop(message: Warning | str, *details: object, **more: object) -> None:
            if "persistent compilation cache" not in str(message):
                return show(message, *details, **more)  # type: ignore[arg-type]
            log.debug("Emptying %s: %s", cache, message)
            shutil.rmtree(cache, ignore_errors=True)
            with suppress(OSError):
                cache.mkdir()
            return None

        warnings.filterwarnings("always", ".*persistent compilation cache")
        warnings.showwarning = show_or_drop
        yield
