"""A resume on another platform is recorded, and reported as not exact."""

import shutil

import numpy as np
import pytest

import etude
from etude.compiled import backend
from etude.settings import load
from etude.training import platforms
from tests.resume.stateful import RUN
from tests.support.running import ROOT, status, tiny


@pytest.mark.parametrize(
    ("module", "function", "key", "value"),
    [
        (backend, "device_name", "device", "NVIDIA H100"),
        (backend, "started_threads", "threads", 8),
        (platforms, "processor", "CPU", "Apple M9"),
        (platforms, "versions", "numpy", "9.0"),
        (platforms, "_ray_workers", "Ray workers", 4),
    ],
)
def test_a_change_is_named_and_both_platforms_stay_on_record(
    module, function, key, value, monkeypatch, caplog
):
    etude.learn(tiny(behavior={"max_steps": 256}))
    etude.learn(resume=True, overrides={"max_steps": 512})
    (first,) = status(RUN)["platforms"]
    assert status(RUN)["exact_resume"] and first["numpy"] == np.__version__
    answer = {**platforms.versions(), key: value} if function == "versions" else value
    monkeypatch.setattr(module, function, lambda *_: answer)
    etude.learn(resume=True, overrides={"max_steps": 768})
    assert f"not exact: {key} was {first[key]} and is now {value}." in caplog.text
    assert status(RUN)["platforms"] == [first, first | {"from_step": 512, key: value}]
    assert not status(RUN)["exact_resume"]


def test_only_workers_on_ray_count():
    for ray, expected in ((None, 1), ("local", 3)):
        assert platforms._ray_workers(load({"env_settings": {"num_workers": 3, "ray": ray}})) == expected


def test_a_checkpoint_that_names_no_platform_is_judged_by_its_status(caplog):
    shutil.copytree(ROOT / "tests/resume/format1/ppo", RUN)
    file = RUN / "run_logs/training_status.json"
    file.write_text(file.read_text().replace(status(RUN)["versions"]["jax"], "0.4.1"))
    etude.learn(resume=True)
    assert "jax was 0.4.1" in caplog.text and status(RUN)["platforms"][0]["jax"] == "0.4.1"
