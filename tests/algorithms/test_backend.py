import json
import os
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import jax
import pytest

import etude
from etude.compiled import backend
from etude.inference.finding import find_policy
from tests.support.running import tiny
from tests.support.trainers import EACH_TRAINER

_COUNT_THREADS = """
import json, pathlib, sys, jax
from etude.compiled import backend
if sys.argv[1] == "started":
    jax.devices()
with backend.running_on("cpu", int(sys.argv[2])):
    names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
    print(json.dumps([sum("XLAEigen" in name for name in names), backend.started_threads()]))
"""

# A GPU's plugin, which notes the flags that it is started with, and then fails or gives a CPU device.
_WITH_CUDA = """
import json, os, sys
from jax._src import hardware_utils, xla_bridge
import etude
from etude.compiled.backend import running_on

seen = []
def start_cuda():
    seen.append(os.environ.get("XLA_FLAGS", ""))
    if sys.argv[1] == "full":
        raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY")
    return xla_bridge.make_cpu_client()

hardware_utils.has_visible_nvidia_gpu = lambda: True
xla_bridge.register_backend_factory("cuda", start_cuda, priority=200, fail_quietly=False)
for device in sys.argv[2:]:
    try:
        with running_on(device, 1):
            seen.append(device)
    except etude.SettingsError as error:
        seen.append(str(error))
print(json.dumps(seen))
"""


def printed(script, *arguments, **variables):
    """What a new process prints, without what starting JAX has set in this one."""
    own = {name: it for name, it in os.environ.items() if not name.startswith(("XLA_", "JAX_", "PJRT_"))}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", script, *arguments], env=own | variables)
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("state", "asked", "variables", "threads"),
    [
        ("new", 1, {}, 1),
        ("new", 3, {}, 3),
        ("new", 1, {"JAX_NUM_CPU_DEVICES": "5"}, 5),
        ("started", 1, {"NPROC": "3"}, 3),
        ("started", 1, {"NPROC": "3", "PJRT_NPROC": "4"}, 4),
    ],
)
def test_the_threads_that_jax_runs_with_are_known(state, asked, variables, threads):
    """The variable that sets them is not documented."""
    assert printed(_COUNT_THREADS, state, str(asked), **variables) == [threads, threads]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_program_that_started_jax_gave_it_every_core():
    assert printed(_COUNT_THREADS, "started", "1", NPROC="") == [len(os.sched_getaffinity(0))] * 2


def test_the_cpu_leaves_cuda_alone_until_a_later_run_asks_for_it():
    assert printed(_WITH_CUDA, "sound", "cpu", "auto", "gpu", "cpu") == ["cpu", "auto", "", "gpu", "cpu"]


@pytest.mark.parametrize("device", ["auto", "gpu"])
def test_a_gpu_that_cannot_start_is_reported_in_the_words_of_jax(device):
    _, message = printed(_WITH_CUDA, "full", device)
    assert "CUDA_ERROR_OUT_OF_MEMORY" in message and "--device cpu" in message
    assert "pip install" not in message


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("--xla_gpu_autotune_level=0", "--xla_gpu_autotune_level=0 --xla_gpu_deterministic_ops=true"),
        ("--xla_gpu_deterministic_ops=false", "--xla_gpu_deterministic_ops=false"),
    ],
)
def test_a_gpu_starts_with_repeatable_kernels_unless_the_user_chose(given, used):
    assert printed(_WITH_CUDA, "sound", "auto", XLA_FLAGS=given) == [used, "auto"]


@pytest.mark.parametrize(
    ("platform", "flags", "highest", "warns"),
    [
        ("cpu", "", False, False),
        ("gpu", "--xla_gpu_deterministic_ops=true", True, False),
        ("gpu", "", True, True),
    ],
)
def test_a_gpu_multiplies_in_full_precision(platform, flags, highest, warns, monkeypatch, caplog):
    monkeypatch.setenv("XLA_FLAGS", flags)
    monkeypatch.setattr(jax, "devices", lambda _: [SimpleNamespace(platform=platform)])
    monkeypatch.setattr(jax, "default_device", nullcontext)
    matrix = jax.ShapeDtypeStruct((2, 2), "float32")
    with backend.running_on("auto", 1):
        assert ("HIGHEST" in jax.jit(lambda it: it @ it).lower(matrix).as_text()) == highest
    assert ("may not repeat" in caplog.text) == warns


@pytest.mark.parametrize("trainer", EACH_TRAINER)
def test_a_program_that_uses_jax_in_double_precision_still_trains_in_single(trainer):
    with jax.enable_x64():
        run = etude.learn(tiny(trainer, behavior={"max_steps": 128}))
    assert run.results[-1]["learner/updates"] > 0
    assert find_policy(run.path, "results", "last")[1].weights["actor/layer0/weight"].dtype == "float32"
