"""Dealing GPUs to jobs, on a machine that has none."""

import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import etude
from etude.settings import load
from etude.sweeps import gpus, launch
from etude.sweeps.jobs import Job
from tests.sweeps.plans import plan_of, sweep


@pytest.fixture
def plugin(monkeypatch, tmp_path):
    """JAX seems to have its CUDA plugin."""
    (tmp_path / "site" / "jax_plugins").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "site")


@pytest.mark.parametrize(
    ("options", "device", "dealt", "at_once"),
    [
        ({"jobs": None}, "auto", ["2", "5", "2"], 2),
        ({"jobs": 1}, "auto", ["2", "5", "2"], 1),
        ({"jobs": None, "gpus": ["5"]}, "auto", ["5", "5", "5"], 1),
        ({"jobs": None}, "cpu", [None, None, None], 3),
    ],
)
def test_jobs_take_the_gpus_in_turn(started, plugin, monkeypatch, options, device, dealt, at_once):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setattr(launch, "usable_cores", lambda: 60)
    sweep(plan_of(128, top={"device": device}, seeds=3), **options)
    assert [(job.gpu, job.cores) for job in started] == [(gpu, 60 // at_once) for gpu in dealt]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"gpus": ["0"]}, "no GPU 0 to use. CUDA_VISIBLE_DEVICES lists 2, 5"),
        ({"gpus": ["2", ""]}, "not a GPU's number"),
        ({"gpus": ["2"], "ray": "local"}, "Leave out --gpus"),
    ],
)
def test_a_gpu_that_is_not_ours_is_refused(monkeypatch, options, words):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(etude.SettingsError, match=words):
        sweep(plan_of(seeds=2), **options)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("variable", "names"), [(None, ["0", "1"]), ("", []), ("3,-1,4", ["3"]), ("GPU-0a-1b", ["GPU-0a-1b"])]
)
def test_the_visible_gpus(monkeypatch, variable, names):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if variable is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: mock.Mock(stdout="0\n1\n"))
    assert gpus.visible_gpus() == names


@pytest.mark.slow
def test_the_sweeps_own_process_never_loads_jax():
    script = (
        "import sys; from tests.sweeps.plans import plan_of, sweep\n"
        "sweep(plan_of(128, parameters={'threads': [1]}), jobs=None); print('jax' in sys.modules)"
    )
    script = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})\n{script}"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.fixture
def remote(monkeypatch):
    """The module for jobs on Ray, with a Ray that only records what it is asked."""
    from etude.sweeps import remote

    monkeypatch.setattr(remote, "ray", mock.Mock())
    return remote


@pytest.mark.parametrize(("device", "on_node", "reserved"), [("auto", 2, 1), ("auto", 0, 0), ("cpu", 2, 0)])
def test_on_ray_auto_reserves_a_gpu_if_there_are_any(remote, plugin, device, on_node, reserved):
    remote.ray.nodes.return_value = [{"Alive": True, "Resources": {"CPU": 8, "GPU": on_node}}]
    executor = remote.executor_on_cluster([load({"device": device})], None, None, 1)
    assert remote.ray.remote().options.call_args.kwargs["num_gpus"] == reserved
    assert executor.jobs == (2 if reserved else 8)


@pytest.mark.parametrize(("reserved", "platforms"), [([], "cpu"), (["0"], None)])
def test_on_ray_a_trial_with_no_gpu_of_its_own_uses_the_cpu(remote, monkeypatch, reserved, platforms):
    remote.ray.get_gpu_ids.return_value = reserved
    monkeypatch.setattr(remote, "JobProcess", mock.Mock())
    host = remote._Host()
    host.start(Job(load(None), 1, "x", None), mock.Mock(), remote.Changes({}, []), None)
    host.sync(stop=False)
    assert remote.JobProcess.call_args.args[1].get("JAX_PLATFORMS") == platforms
