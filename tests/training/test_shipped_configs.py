from pathlib import Path

import pytest

import etude
from tests.support.running import ROOT, command, rows, status


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_cartpole_is_solved(seed):
    command("learn", ROOT / "configs/ppo/CartPole.yaml", "--run-id", "a", "--force", "--seed", seed)
    last = rows("results/a")[-1]
    assert last["episode_reward_last100"] >= 475
    assert last["timesteps_total"] <= 150_000


@pytest.mark.slow
@pytest.mark.parametrize(("name", "reward"), [("Pendulum", -300), ("FrozenLake", 0.6)])
def test_other_kinds_of_space_are_learned(name, reward):
    overrides = {"env_settings.seed": 1, "stop": {"episode_reward_last100": reward}}
    run = etude.learn(ROOT / f"configs/ppo/{name}.yaml", overrides=overrides)
    assert run.results[-1]["episode_reward_last100"] >= reward


def test_the_demo_passes_every_lesson_with_randomization_on():
    done = command("learn", ROOT / "configs/curriculum/CartPole.yaml", "--seed", 1)
    last = rows("results/ppo")[-1]
    assert last["lesson/length"] == 2
    assert last["parameters/masspole/min"] < last["parameters/masspole/max"]
    assert last["parameters/length/min"] < last["parameters/length/max"]
    assert status("results/ppo")["reason"].startswith("stop rule")
    assert "long pole (1 of 3), waiting for reward" in done.stderr
    assert "any pole" in Path("results/ppo/run_logs/learn.log").read_text()


@pytest.mark.slow
def test_the_starter_config_learns():
    config = command("etude", "init", "CartPole-v1").stdout
    command("learn", "-", "--seed", 1, input=config)
    assert rows("results/ppo")[-1]["episode_reward_last100"] >= 475


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vector", "envpool", "gymnax", "curriculum"])
def test_cartpole_is_solved_on_each_batched_backend(name):
    last = etude.learn(
        ROOT / f"configs/batched/CartPole-{name}.yaml", overrides={"env_settings.seed": 1}
    ).results[-1]
    assert last["episode_reward_last100"] >= 475
    assert name != "curriculum" or last["lesson/length"] == 2


@pytest.mark.slow
def test_the_jax_example_learns():
    overrides = {"env_settings.seed": 1, "stop": {"episode_reward_last100": 85}}
    first, *_, last = etude.learn(ROOT / "configs/batched/Hover.yaml", overrides=overrides).results
    assert first["episode_reward_last100"] < 60 and last["episode_reward_last100"] >= 85
