import subprocess
import sys

import pytest
import yaml

from etude import settings
from etude.curriculum import final_distribution
from etude.environments.making import EnvConfig, Environment
from etude.environments.starter import starter_config
from tests.support.behaviors import only_behavior

OWN = """
import sys

import gymnasium
from gymnasium.spaces import Box, Dict, Discrete

class Camera(gymnasium.Env):
    observation_space = Dict(view=Box(0, 255, (32, 32, 3), "uint8"), gear=Discrete(3))
    action_space = Box(-1, 1, (2,))

    def __init__(self, lanes=2):
        print("starting the simulator")
        assert "jax" not in sys.modules
        self.grip = 0.75
        self.config = {"traffic": 4, "name": "ring"}
        self._secret = 1.0

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

class Chat(Camera):
    action_space = gymnasium.spaces.Text(8)

class Receiver(Camera):
    def set_parameters(self, values):
        pass
"""


def init(env, folder):
    (folder / "my env.py").write_text(OWN)
    command = [sys.executable, "-c", "from etude_cli.main import etude; etude()", "init", env]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def load(text):
    return settings.for_training(settings.load(yaml.safe_load(text)))


@pytest.mark.parametrize(
    "env", ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "FrozenLake-v1", "LunarLander-v3", "Hopper-v5"]
)
def test_the_config_loads_and_its_example_works_once_uncommented(env, caplog):
    text = starter_config(env)
    assert EnvConfig.of(load(text)) == EnvConfig(env, import_paths=load(text).import_paths)

    body, heading, example = text.partition("# environment_parameters:")
    env_config = EnvConfig.of(load(body + "\n".join(line[2:] for line in (heading + example).splitlines())))
    environment = Environment(env_config)
    values = final_distribution(env_config.parameters, 1).draw(0, 0, 0).values
    environment.reset(1, values)
    assert len(values) == 1 and environment.warnings(values) == caplog.messages == []


def test_the_config_suits_the_spaces_and_stops_at_the_registered_threshold():
    cartpole, pendulum, lake = (
        load(starter_config(env)) for env in ("CartPole-v1", "Pendulum-v1", "FrozenLake-v1")
    )
    assert (
        only_behavior(cartpole).network_settings.normalize
        and not only_behavior(lake).network_settings.normalize
    )
    assert only_behavior(cartpole).hyperparameters.beta > only_behavior(pendulum).hyperparameters.beta
    assert cartpole.stop["episode_reward_last100"].threshold == 475 and not pendulum.stop


def test_a_users_environment_lists_its_numbers_and_prints_only_to_standard_error(tmp_path):
    result = init("my env.py:Camera", tmp_path)
    assert (result.returncode, set(result.stderr.splitlines())) == (0, {"starting the simulator"})
    config = yaml.safe_load(result.stdout)
    assert config["env_settings"]["env"] == "my env.py:Camera"
    assert config["behaviors"]["Camera"]["network_settings"]["normalize"] is False
    listed = [line.split()[1:] for line in result.stdout.splitlines() if line.startswith("#   ")]
    assert listed[:3] == [["grip", "0.75"], ["config.traffic", "4"], ["kwargs.lanes", "2"]]


def test_an_environment_with_set_parameters_needs_no_target(tmp_path):
    text = init("my env.py:Receiver", tmp_path).stdout
    assert "set_parameters method receives" in text and "target:" not in text


@pytest.mark.parametrize(
    ("env", "message"), [("Cartpole-v1", "Did you mean 'CartPole-v1'"), ("my env.py:Chat", "is a Text")]
)
def test_an_environment_that_cannot_be_trained_is_a_usage_error(tmp_path, env, message):
    result = init(env, tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
