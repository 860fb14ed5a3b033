import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import etude
from etude.inference.saved import find_policy
from tests.support.running import TRAINERS, command, tiny, weights, write

_COUNT_THREADS = """
import pathlib, sys, jax
from etude.algorithms.backend import running_on
with running_on("cpu", int(sys.argv[1])):
    names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
print(sum("XLAEigen" in name for name in names))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("threads", [1, 3])
def test_jax_obeys_the_number_of_threads(threads):
    """The variable that sets it is not documented."""
    assert int(subprocess.check_output([sys.executable, "-c", _COUNT_THREADS, str(threads)])) == threads


def test_a_damaged_cache_of_compiled_code_is_dropped_and_changes_nothing():
    config, environment = write(tiny("dqn")), os.environ | {"ETUDE_CACHE_DIR": "cache"}
    command("learn", config, "--run-id", "cold", env=environment)
    entries = list(Path("cache").rglob("*-cache"))
    assert entries
    for entry in entries:
        entry.write_bytes(b"torn")
    assert command("learn", config, "--run-id", "torn", "--quiet", env=environment).stderr == ""
    assert all(entry.read_bytes() != b"torn" for entry in Path("cache").rglob("*-cache"))
    assert weights("results/torn") == weights("results/cold")


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_program_that_uses_jax_in_double_precision_still_trains_in_single(trainer):
    with jax.enable_x64():
        run = etude.learn(tiny(trainer, behavior={"max_steps": 128}))
    assert run.results[-1]["learner/updates"] > 0
    assert find_policy(run.path, "results", "last")[1].weights["actor/layer0/weight"].dtype == "float32"
