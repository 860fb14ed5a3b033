"""What this machine offers."""

import math
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from etude.host.cgroups import core_quotas

_CPU_INFO = Path("/proc/cpuinfo")
_CPU_KEY = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"


def usable_cores() -> int:
    """The cores that this process can keep busy, which in a job or container are fewer than there are."""
    return min([assigned_cores(), *map(math.ceil, core_quotas())])


def assigned_cores() -> int:
    """The cores that this process may run on, if only for a part of the time."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def processor() -> str:
    """The CPU's model name, or its architecture where the system tells no more."""
    with suppress(OSError, subprocess.CalledProcessError):
        if name := " ".join(_model_name().split()):
            return name
    return platform.machine()


def instruction_sets() -> str:
    """What Linux lists of them, since virtual machines give one model name to CPUs that differ."""
    with suppress(OSError):
        if listed := re.search(r"^(?:flags|Features)\s*:(.*)", _CPU_INFO.read_text(errors="replace"), re.M):
            return listed[1].strip()
    return ""


def _model_name() -> str:
    if sys.platform == "win32":
        import winreg

        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _CPU_KEY) as key:
            return str(winreg.QueryValueEx(key, "ProcessorNameString")[0])
    if sys.platform == "darwin":
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True)
    text = _CPU_INFO.read_text(errors="replace")
    if named := re.search(r"^(?:model name|cpu)\s*:(.*)", text, re.MULTILINE):
        return named[1]
    # Arm numbers its makers and cores. A chip may mix several, which must give one name on any of them.
    numbers = re.findall(r"^(CPU implementer|CPU part)\s*:(.*)", text, re.MULTILINE)
    return ", ".join(sorted({name + number for name, number in numbers}))
