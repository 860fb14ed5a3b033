"""Runs that the first release wrote. Every later one must open and resume them, so never rewrite them.

Each was interrupted after its replay buffer had wrapped, and keeps one checkpoint. `ppo`, `sac` and `dqn`
are in their second lesson. `actions.json` holds what the policies did at the time, and
`transitions.safetensors` what each step in replay gave a batch.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import load_file

import etude
from etude.inference.export import to_onnx
from etude.inference.finding import find_policy
from etude.learning import batches
from etude.learning.replay import Replay
from etude.runs.archive import read_archive
from tests.resume.stateful import RUN, contents
from tests.support.running import ROOT, command, rows, status
from tests.support.trainers import spy

STORED = ROOT / "tests/resume/format1"
NAMES = ["ppo", "sac", "dqn", "memory", "signals", "n_step", "strength"]


class Counter:
    rows = 0

    def on_train_result(self, result):
        self.rows += 1
        result["rows"] = self.rows

    def get_state(self):
        return {"rows": self.rows}

    def set_state(self, state):
        self.rows = state["rows"]


@pytest.mark.parametrize("trainer", NAMES)
def test_its_policy_acts_as_it_did(trainer):
    then, policy = (
        json.loads((STORED / "actions.json").read_text())[trainer],
        etude.load_policy(STORED / trainer),
    )
    assert len(np.unique(then["actions"])) > 1
    now = [policy.act(np.array(observation)) for observation in then["observations"]]
    np.testing.assert_allclose(now, then["actions"], atol=1e-5)


@pytest.mark.parametrize(("trainer", "updates"), [("ppo", 64), ("sac", 248), ("dqn", 248)])
def test_it_resumes(trainer, updates, caplog):
    shutil.copytree(STORED / trainer, RUN)
    assert etude.Run(RUN).status == "interrupted"
    before = rows(RUN)
    after = etude.learn(resume=True, callbacks=[Counter()]).results
    assert after[:2] == before and status(RUN)["status"] == "finished" and "Changed" not in caplog.text
    assert [row["rows"] for row in after] == [1, 2, 3, 4]
    assert [row["timesteps_total"] for row in after] == [256, 512, 768, 1024]
    assert after[-1]["learner/updates"] == updates and after[2].get("learner/replay_size", 400) == 400
    assert after[-1]["episodes_total"] == sum(row["episodes_this_iter"] for row in after)
    assert [lesson["name"] for lesson in status(RUN)["lessons"].values()] == ["third"]
    etude.load_policy(RUN, "best")


@pytest.mark.parametrize("name", NAMES)
def test_it_exports(name):
    then = json.loads((STORED / "actions.json").read_text())[name]
    session = onnxruntime.InferenceSession(to_onnx(find_policy(STORED / name, "results")[1]))
    feed = {"obs_0": np.float32(then["observations"][:1])}
    feed |= {"recurrent_in": np.zeros((1, 1, 8), np.float32)} if name == "memory" else {}
    (output,) = [it.name for it in session.get_outputs() if it.name.startswith("deterministic_")]
    np.testing.assert_allclose(session.run([output], feed)[0].ravel(), then["actions"][0], atol=1e-5)


@pytest.mark.parametrize("name", NAMES[3:])
def test_one_with_memory_signals_or_scaled_rewards_resumes(name, caplog):
    shutil.copytree(STORED / name, RUN)
    before = rows(RUN)
    after = etude.learn(resume=True).results
    assert after[:2] == before and [row["timesteps_total"] for row in after] == [256, 512, 768, 1024]
    assert after[-1].keys() >= before[-1].keys() and after[-1]["learner/updates"] in (64, 248)
    assert after[2].get("learner/replay_size", 200) == 200 and "Changed" not in caplog.text


@pytest.mark.parametrize("name", ["sac", "dqn", "n_step", "strength"])
def test_each_step_of_its_replay_gives_the_batch_that_it_gave(name, monkeypatch):
    then = {
        key.removeprefix(f"{name}/"): it for key, it in load_file(STORED / "transitions.safetensors").items()
    }
    size = len(then["ids"])
    monkeypatch.setattr(
        Replay, "draw", lambda _, state, rng, count: np.resize(np.arange(state.start, state.stop), count)
    )
    calls = spy(monkeypatch, batches, "Batch")
    shutil.copytree(STORED / name, RUN)
    etude.learn(resume=True, overrides={"hyperparameters.batch_size": size // 2, "stop.timesteps_total": 1})
    batch, going_on = calls[0][1], then["discounts"] > 0
    for key in ("actions", "returns", "discounts"):
        assert getattr(batch, key)[:size].tobytes() == then[key].tobytes()
    assert np.array_equal(batch.observations[0][:size], then["observations"])
    assert np.array_equal(batch.next_observations[0][:size][going_on], then["next_observations"][going_on])


def test_a_resume_rewrites_none_of_its_checkpoints():
    shutil.copytree(STORED / "n_step", RUN)
    before = contents(RUN / "checkpoints/640")
    etude.learn(resume=True, overrides={"keep_checkpoints": 0})
    assert contents(RUN / "checkpoints/640") == before
    assert [read_archive(RUN / f"checkpoints/{steps}/resume")[0] for steps in (640, 1024)] == [1, 2]


def test_its_sweep_finishes():
    shutil.copytree(STORED / "sweep", "results/sweep")
    finished, begun = contents("results/sweep/0-seed1"), rows("results/sweep/1-seed1")
    command("etude", "sweep", "--run-id", "sweep", "--resume")
    assert contents("results/sweep/0-seed1") == finished and rows("results/sweep/1-seed1")[:1] == begun
    assert [run.results[-1]["timesteps_total"] for run in etude.Analysis("results").runs] == [8192] * 3
    assert etude.Run("results/sweep/1-seed1").resumed and Path("results/sweep/best.yaml").exists()
