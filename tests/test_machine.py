import platform
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from etude import machine

_X86 = "processor\t: 0\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Intel(R) Xeon(R)  Gold 6148\n"
_POWER = "processor\t: 0\ncpu\t\t: POWER9, altivec supported\n"
_ARM = "".join(f"CPU implementer\t: 0x41\nCPU part\t: {part}\n\n" for part in ("0xd0b", "0xd05", "0xd05"))


def processor_on(system, monkeypatch):
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform=system))
    return machine.processor.__wrapped__()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (_X86, "Intel(R) Xeon(R) Gold 6148"),
        (_POWER, "POWER9, altivec supported"),
        (_ARM, "CPU implementer 0x41, CPU part 0xd05, CPU part 0xd0b"),
        ("", platform.machine()),
        (None, platform.machine()),
    ],
)
def test_the_processor_on_linux(text, name, monkeypatch):
    if text is not None:
        Path("cpuinfo").write_text(text)
    monkeypatch.setattr(machine, "_CPU_INFO", Path("cpuinfo"))
    assert processor_on("linux", monkeypatch) == name


def test_the_processor_on_macos(monkeypatch):
    answers = {"machdep.cpu.brand_string": "Apple M2 Pro\n"}
    monkeypatch.setattr(subprocess, "check_output", lambda command, text: answers[command[-1]])
    assert processor_on("darwin", monkeypatch) == "Apple M2 Pro"


def test_the_processor_on_windows(monkeypatch):
    first = {"ProcessorNameString": ("AMD Ryzen 7 5800X 8-Core Processor    ", 1)}
    registry = SimpleNamespace(
        HKEY_LOCAL_MACHINE={"HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0": first},
        OpenKey=lambda hive, path: nullcontext(hive[path]),
        QueryValueEx=lambda key, name: key[name],
    )
    monkeypatch.setitem(sys.modules, "winreg", registry)
    assert processor_on("win32", monkeypatch) == "AMD Ryzen 7 5800X 8-Core Processor"
