"""Runs that the first release wrote. Every later one must open and resume them, so never rewrite them.

Each was interrupted after its replay buffer had wrapped, in its second lesson, and keeps one checkpoint.
`actions.json` holds what their policies did at the time.
"""

import json
import shutil

import numpy as np
import pytest

import etude
from tests.resume.stateful import RUN
from tests.support.running import ROOT, rows, status

STORED = ROOT / "tests/resume/format1"


class Counter:
    rows = 0

    def on_train_result(self, result):
        self.rows += 1
        result["rows"] = self.rows

    def get_state(self):
        return {"rows": self.rows}

    def set_state(self, state):
        self.rows = state["rows"]


@pytest.mark.parametrize("trainer", ["ppo", "sac", "dqn"])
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
