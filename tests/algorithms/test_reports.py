"""What a row says of the learning that came before it."""

from pathlib import Path

import pytest

import etude
from tests.support.plugins import trained_by
from tests.support.recording import on_line, record

WITH_A_FROZEN_NETWORK = """
from etude import plugins

class Algorithm(plugins.PPO):
    def networks(self):
        own = super().networks()
        frozen = own["policy"]._replace(run=lambda layers, _: layers.vector("frozen", 1, 0))
        return own | {"frozen": frozen}

Trainer = plugins.TrainerType(plugins.PPOHyperparameters, Algorithm, "rollouts")
"""


class StopAtOnce:
    def on_train_start(self, run):
        raise KeyboardInterrupt


def test_a_run_that_only_clones_reports_the_loss_that_it_ended_with():
    cloning = {"demo_path": "demos", "pretrain_steps": 300, "strength": 30}
    config = on_line("sac", behavioral_cloning=cloning, max_steps=1)
    record(config, "gently_left", "demos", "--episodes=4")
    [row] = etude.learn(config, run_id="whole").results
    assert row["learner/updates"] == 0 and 0 <= row["learner/cloning_loss"] < 1e-3

    with pytest.raises(KeyboardInterrupt):
        etude.learn(config, run_id="cut", callbacks=[StopAtOnce()])
    [resumed] = etude.learn(config, run_id="cut", resume=True).results
    assert resumed["learner/cloning_loss"] == row["learner/cloning_loss"]


def test_updates_are_those_of_the_network_that_acts_whatever_the_others_are_named():
    Path("frozen.py").write_text(WITH_A_FROZEN_NETWORK)
    [row] = etude.learn(trained_by("frozen.py:Trainer", behavior={"max_steps": 128})).results
    assert row["learner/updates"] == 8
