"""Keeping compiled code on disk, for the processes that would compile the very same."""

import hashlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from etude.host import cores

log = logging.getLogger(__name__)

_BYTES = 256 * 2**20


def cache_folder(threads: int) -> Path:
    """JAX's own key covers the program, its flags and the versions. Threads and the CPU shape code too."""
    root = Path(os.environ.get("ETUDE_CACHE_DIR") or platformdirs.user_cache_path("etude"))
    cpu = hashlib.sha256(f"{cores.processor()} {cores.instruction_sets()}".encode()).hexdigest()
    return root / "compiled" / f"cpu-{cpu[:12]}-threads-{threads}"


@contextmanager
def caching_in(folder: Path | None) -> Iterator[None]:
    """With None, nothing is cached. A program's own cache is set aside meanwhile."""
    options = {
        "jax_compilation_cache_dir": folder and str(folder),
        "jax_compilation_cache_max_size": _BYTES,
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    before = {name: getattr(jax.config, name) for name in options}
    _configure(options)
    try:
        with _surviving_errors(folder):
            yield
    finally:
        _configure(before)


def _configure(options: Mapping[str, object]) -> None:
    for name, value in options.items():
        jax.config.update(name, value)
    reset_cache()  # JAX reads its options only once


@contextmanager
def _surviving_errors(folder: Path | None) -> Iterator[None]:
    """JAX turns any error of its cache into a warning, and meets the same error at each compilation."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def show_or_mend(message: Warning | str, *details: object, **more: object) -> None:
            if folder is None or "persistent compilation cache" not in str(message):
                return show(message, *details, **more)  # type: ignore[arg-type]
            log.debug("%s: %s", folder, message)
            if _is_damage(sys.exception()):  # JAX warns while it handles the error
                _empty(folder)
            else:  # a lock that is held, a full disk or a read-only home only costs the time to compile
                _configure({"jax_compilation_cache_dir": None})
            return None

        warnings.filterwarnings("always", ".*persistent compilation cache")
        warnings.showwarning = show_or_mend
        yield


def _is_damage(error: BaseException | None) -> bool:
    """A killed write leaves an entry that does not decode, or one without the file that dates it."""
    if isinstance(error, OSError):
        return isinstance(error, FileNotFoundError) and str(error.filename).endswith("-atime")
    return True


def _empty(folder: Path) -> None:
    """The lock stays, since other runs may hold it."""
    for path in (*folder.glob("*-cache"), *folder.glob("*-atime")):
        with suppress(OSError):
            path.unlink()
