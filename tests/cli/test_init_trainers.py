"""`etude init --trainer`, and what the starter's comments say."""

from pathlib import Path

import pytest
import yaml

import etude
from etude.settings import load
from tests.support.features import BITS
from tests.support.running import TRAINERS, support
from tests.support.scoring import invoke

SHOP = """
import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

class Shop(gym.Env):
    observation_space = Dict({
        "camera": Box(0, 255, (32, 32, 3), np.uint8),
        "day": Discrete(7, start=1),
        "open\\nnow": MultiBinary(1),
        "shelf": Dict(price=Box(0.5, np.inf, (2, 3)), stock=Box(0, 20, (3,), np.int64)),
    })
    action_space = Box(0, 5, (2,), np.int32)

    def __init__(self):
        self.rent, self.staff, self.doors = 2.0, 2, np.int64(3)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}
"""


@pytest.mark.parametrize("trainer", TRAINERS)
def test_the_config_of_each_trainer_trains(trainer):
    Path("c.yaml").write_text(invoke("init", "CartPole-v1", "--trainer", trainer.upper()).stdout)
    run = etude.learn("c.yaml", overrides={"max_steps": 1})
    assert (run.status, run.settings["behaviors"]["CartPole-v1"]["trainer_type"]) == ("finished", trainer)


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("env", ["LunarLander-v3", "camera.py:Camera"])
def test_the_configs_for_larger_tasks_load(trainer, env, caplog):
    source = SHOP.replace("Shop", "Camera").replace("Box(0, 5, (2,), np.int32)", "Discrete(2)")
    Path("camera.py").write_text(source)
    [behavior] = load(invoke("init", env, "--trainer", trainer).stdout.encode()).behaviors.values()
    assert behavior.network_settings.hidden_units == (256 if "camera" in env else 128)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("trainer", "message"), [("dqn", "dqn needs one Discrete action"), ("a2c", "must be one of ppo, sac")]
)
def test_a_trainer_that_cannot_work_is_refused(trainer, message):
    result = invoke("init", "Pendulum-v1", "--trainer", trainer, status=2)
    assert message in result.stderr and not result.stdout


def test_the_parts_of_a_dict_are_named_and_whole_numbers_told_from_continuous_ones():
    Path("shop.py").write_text(SHOP)
    text = invoke("init", "shop.py:Shop").stdout
    assert text.splitlines()[1:8] == [
        "# Observations:",
        "#  camera       an image, 32 x 32 x 3",
        "#  day          1 discrete value, from 1 to 7",
        "#  open\\nnow    1 whole number, from 0 to 1",
        "#  shelf/price  2 x 3 continuous numbers, from 0.5 to inf",
        "#  shelf/stock  3 whole numbers, from 0 to 20",
        "# Actions: 2 whole numbers, from 0 to 5",
    ]
    assert "#   rent   2.0\n#   staff  2\n#   doors  3\n" in text


def test_the_report_in_the_comments_works_once_uncommented():
    text = invoke("init", support("scoring.py:Paying")).stdout.replace("# report:", "report:")
    assert yaml.safe_load(text)["report"] == list(load(text.encode()).report) == ["info_sum/cost"]


def test_hindsight_is_offered_where_there_are_goals_and_replay():
    text = invoke("init", BITS, "--trainer", "dqn").stdout.replace("# hindsight:", "hindsight:")
    assert load(text.encode()).behaviors["Bits"].hyperparameters.hindsight.goals == 4
    for env, trainer in (BITS, "ppo"), ("CartPole-v1", "dqn"):
        assert "hindsight" not in invoke("init", env, "--trainer", trainer).stdout
