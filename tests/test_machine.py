import enum
import itertools
import platform
import runpy
import signal
import subprocess
import sys
import weakref
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import etude
from etude.host import cgroups, ram, signals
from etude.host import cores as machine
from etude.host.ram import memory_bytes
from etude.training import parts
from tests.support.running import tiny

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


_GIB = 2**30
_V1 = "5:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/docker/4f2a\n2:cpuset:/other\n1:name=systemd:/a:b\n0::/\n"


@pytest.fixture
def large_host(monkeypatch):
    monkeypatch.setattr(machine, "assigned_cores", lambda: 96)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=512 * _GIB))
    monkeypatch.setattr(cgroups, "_MEMBERSHIPS", Path("memberships"))
    monkeypatch.setattr(cgroups, "_MOUNT", Path("tree"))


@pytest.mark.parametrize(
    ("memberships", "files", "cores", "gibibytes"),
    [
        (None, {}, 96, 512),
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, 96, 512),
        ("0::/\n", {"cpu.max": "200000 100000", "memory.max": 4 * _GIB}, 2, 4),
        ("0::/\n", {"cpu.max": "10000 100000", "memory.max": 1024 * _GIB}, 1, 512),
        (
            "0::/pods/mine/app\n",
            {
                "pods/cpu.max": "800000 100000",
                "pods/mine/cpu.max": "125000 50000",
                "pods/mine/app/cpu.max": "max 100000",
                "pods/memory.max": 6 * _GIB,
                "pods/mine/app/memory.max": 9 * _GIB,
                "pods/other/memory.max": _GIB,
            },
            3,
            6,
        ),
        (
            _V1,
            {
                "cpu/cpu.cfs_quota_us": 400000,  # a container sees its own group at the top
                "cpu/cpu.cfs_period_us": 100000,
                "memory/slurm/job_7/memory.limit_in_bytes": 8 * _GIB,
                "memory/slurm/job_7/step_0/memory.limit_in_bytes": 2**63 - 4096,
            },
            4,
            8,
        ),
        (_V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 96, 512),
    ],
)
def test_the_least_limit_of_the_control_groups_counts(memberships, files, cores, gibibytes, large_host):
    if memberships:
        Path("memberships").write_text(memberships)
    for name, content in files.items():
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).write_text(f"{content}\n")
    assert (machine.usable_cores(), memory_bytes()) == (cores, gibibytes * _GIB)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_a_limit_on_the_address_space_counts():
    script = "from etude.host.ram import memory_bytes; print(memory_bytes())"
    limited = ["sh", "-c", 'ulimit -S -v 524288 && exec "$@"', "sh", sys.executable, "-c", script]
    assert int(subprocess.check_output(limited)) == 2**29


def test_ctrl_break_on_windows_asks_a_run_to_stop(monkeypatch):
    windows = enum.IntEnum("Signals", {"SIGINT": 2, "SIGABRT": 22, "SIGTERM": 15, "SIGBREAK": 21})
    monkeypatch.setattr(signal, "Signals", windows)
    assert set(runpy.run_path(signals.__file__)["STOP_SIGNALS"]) == {2, 15, 21}


def test_a_run_frees_the_trainer_of_the_run_before_it(monkeypatch):
    """Its compiled code takes hundreds of memory mappings, and Linux aborts a process at 65,530."""
    trainers, make = [], parts.make_trainer

    def noting(*arguments):
        trainers.append(weakref.ref(trainer := make(*arguments)))
        return trainer

    monkeypatch.setattr(parts, "make_trainer", noting)
    monkeypatch.setattr(ram, "_earlier_runs", itertools.count())  # as outside the tests
    for run_id in "abc":
        etude.learn(tiny(behavior={"max_steps": 1}), run_id=run_id)
    assert [trainer() for trainer in trainers[:2]] == [None, None]
