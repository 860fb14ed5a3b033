import errno
import os
import subprocess
import sys
from pathlib import Path

import filelock
import jax
import numpy as np
import pytest

from etude.compiled.backend import running_on
from etude.compiled.compile_cache import cache_folder
from etude.host import cores
from tests.support.running import command, tiny, weights, write

_COMPILE = """
import sys, jax, numpy
from etude.compiled.backend import running_on
if "started" in sys.argv:
    jax.devices()
with running_on("cpu", int(sys.argv[1])):
    jax.jit(lambda it: it + 1)(numpy.ones(3))
if "started" in sys.argv:
    jax.jit(jax.numpy.cos)(numpy.ones(3))
"""


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("ETUDE_CACHE_DIR", str(Path("cache").resolve()))


def entries(folder="cache"):
    return sorted(Path(folder).rglob("*-cache"))


def add(*numbers):
    """Compile a program for each number, in one run."""
    with running_on("cpu", 1):
        for number in numbers:
            added = jax.jit(lambda it, number=number: it + number)(np.float32(1))
            assert np.asarray(added) == 1 + number


def test_code_is_reused_only_with_the_same_threads():
    for threads, stored in [(1, 1), (2, 2), (1, 2)]:
        subprocess.run([sys.executable, "-c", _COMPILE, str(threads)], check=True)
        assert len(entries()) == stored


def test_code_is_reused_only_on_the_same_cpu(monkeypatch):
    monkeypatch.setattr(cores, "_CPU_INFO", Path("cpuinfo"))
    for name, sets, stored in [("A", "avx", 1), ("B", "avx", 2), ("A", "avx avx512f", 3), ("A", "avx", 3)]:
        monkeypatch.setattr(cores, "processor", lambda name=name: name)
        Path("cpuinfo").write_text(f"fpu\t\t: yes\nflags\t\t: {sets}\n")
        add(1)
        assert len(entries()) == stored


def test_where_a_program_started_jax_a_run_uses_no_cache_and_leaves_the_programs_own():
    own = {"JAX_COMPILATION_CACHE_DIR": "own", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    subprocess.run([sys.executable, "-c", _COMPILE, "1", "started"], env=os.environ | own, check=True)
    assert [it.name.split("-")[0] for it in entries(".")] == ["jit_cos"]


@pytest.mark.slow
def test_a_damaged_cache_is_dropped_and_changes_nothing():
    config = write(tiny("dqn"))
    command("learn", config, "--run-id", "cold")
    assert entries()
    for entry in entries():
        entry.write_bytes(b"torn")
    assert command("learn", config, "--run-id", "torn", "--quiet").stderr == ""
    assert all(entry.read_bytes() != b"torn" for entry in entries())
    assert weights("results/torn") == weights("results/cold")


def test_an_entry_without_its_date_does_not_block_new_ones():
    add(1)
    [old], [date] = entries(), cache_folder(1).glob("*-atime")
    date.unlink()
    add(2, 3)
    assert set(entries()) - {old}


@pytest.mark.parametrize(
    "error", [filelock.Timeout(".lockfile"), OSError(errno.ENOLCK, "No locks available")]
)
def test_a_lock_that_cannot_be_had_is_tried_once_and_deletes_nothing(error, monkeypatch, recwarn):
    add(1)
    before, tries = entries(), []

    def refuse(*_, **__):
        tries.append(error)
        raise error

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    add(1, 2, 3)
    assert (len(before), entries(), len(tries), recwarn.list) == (1, before, 1, [])


def test_a_cache_that_cannot_be_made_costs_only_time(recwarn):
    Path("cache").write_text("a file in the way")
    add(1, 2)
    assert not recwarn.list
