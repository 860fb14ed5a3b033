"""Telling the machine's faults, which a later attempt may not meet, from a trial's own.

It goes by an error's text, which is all that comes from a worker or a node, and all that a record holds.
"""

import errno
import os
import re

_ERRORS = ("ENOSPC", "EDQUOT", "EFBIG", "EIO", "EROFS", "ESTALE", "ENOMEM", "EMFILE", "ENFILE", "EAGAIN")
_OF_THE_SYSTEM = [os.strerror(getattr(errno, name)) for name in _ERRORS if hasattr(errno, name)]
_SIGNS = (
    *map(re.escape, _OF_THE_SYSTEM),
    r"\ACannot (write to|create|read|move|start) ",  # the run's folder, or its workers
    r"\A(Its process|Its node|It was stopped by) ",
    r"\AThe run .* is in use",
    r"MemoryError|RESOURCE_EXHAUSTED|[Oo]ut of memory|CUDA_ERROR|JAX finds none|may be used here",
    r"killed by (signal 9|SIGKILL)",
)


def is_the_machines(error: str | None) -> bool:
    return error is not None and re.search("|".join(_SIGNS), error) is not None
