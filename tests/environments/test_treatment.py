"""Spaces that need more than a cast to float32: what is learned from them, and what stored runs keep."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import etude
from etude.environments.layout import describe
from etude.environments.treatment import treated
from etude.inference.export import to_onnx
from etude.inference.finding import find_policy
from etude.settings.behavior import NetworkSettings
from tests.environments import ordinary
from tests.inference.test_onnx import answer, feed_of, metadata, session
from tests.support.probes import Collect
from tests.support.running import tiny
from tests.support.scoring import as_run, invoke, untrained

SCORE = "evaluation/episode_reward_mean"
STORED = Path(__file__).parent / "format1/mixed"  # written by 0.1.0, so never rewrite it


def config(name, trainer="ppo", behavior=None, env_settings=None, **env_kwargs):
    own = {"env_kwargs": env_kwargs, **(env_settings or {})}
    return tiny(trainer, f"{ordinary.__name__}:{name}", behavior, own, evaluation={})


@pytest.mark.parametrize(
    ("trainer", "signal"), [("ppo", "offset"), ("ppo", "counter"), ("ppo", "table"), ("sac", "counter")]
)
def test_a_small_signal_in_large_values_is_learned_and_exported(trainer, signal):
    behavior = {"network_settings": {"normalize": True}, "hyperparameters": {"learning_rate": 1e-2}}
    run = etude.learn(config("Quiz", trainer, behavior, signal=signal))
    assert run.results[-1][SCORE] == 5
    space, *shown = ordinary.SIGNALS[signal]
    both = [np.full(space.shape, value, space.dtype) for value in shown]
    runtime = session(run.path / "Agent.onnx")
    assert answer(runtime, feed_of(runtime, both))["deterministic_discrete_actions"].tolist() == [[0], [1]]
    assert list(map(etude.load_policy(run.path).act, both)) == [0, 1]
    assert json.loads(invoke("eval", run.path, "--seed", 9, "--json").stdout)["episode_reward_mean"] == 5


def test_large_values_without_normalize_get_a_warning(caplog):
    etude.learn(config("Quiz", behavior={"max_steps": 128}, signal="counter"))
    assert "as large as 1.1e+12" in caplog.text and "normalize: true" in caplog.text


@pytest.mark.parametrize(
    ("space", "value", "encoder", "kind"),
    [
        (gym.spaces.Box(0, 255, (7, 7, 3)), 5, "fully_connected", "image"),
        (gym.spaces.Box(0, 255, (4, 84, 84), np.uint8), 5, "simple", "image"),
        (gym.spaces.Box(0, 1, (8, 8, 12)), 1, "match3", "image"),
        (gym.spaces.Box(-6, 6, (8, 8, 1), np.int64), 1, "fully_connected", "image"),
        (gym.spaces.Box(0, np.inf, (64, 64, 1)), 3, "simple", "image"),
        (gym.spaces.Box(0, np.inf, (64, 64, 1)), 3000, "simple", "continuous"),
        (gym.spaces.Box(0, 100, (5, 9, 2)), 50, "fully_connected", "continuous"),
        (gym.spaces.Box(-1, 1, (5, 9, 2)), 1, "simple", "continuous"),
    ],
)
def test_pictures_and_tables(space, value, encoder, kind):
    env = gym.Env()
    env.observation_space, env.action_space = space, gym.spaces.Discrete(2)
    network = NetworkSettings(normalize=True, vis_encode_type=encoder)
    spaces, _ = treated(describe(env, {}), env, np.full(space.shape, value), network)
    assert spaces.observations[0].kind == kind


@pytest.mark.parametrize(
    ("low", "high", "dtype", "middle"),
    [
        ("40", "inf", "float32", 41),
        ("-inf", "-7", "float32", -8),
        ("-50", "inf", "float32", 0),
        ("2", "inf", "int32", 3),
        ("-inf", "inf", "int64", 0),
    ],
)
def test_an_open_ended_action_explores_inside_its_space(low, high, dtype, middle):
    collect = Collect()
    behavior = {"max_steps": 512, "hyperparameters": {"log_std_init": 0}}
    own = config("Orders", behavior=behavior, low=low, high=high, dtype=dtype)
    etude.learn(own, callbacks=[collect])
    orders = [episode.info["order"].item() for episode in collect.episodes]
    assert np.median(orders) == pytest.approx(middle, abs=0.5) and 0.5 < np.std(orders) < 1.5


@pytest.mark.parametrize(("where", "key"), [("attribute", None), ("observation", "action_mask")])
def test_masks(where, key, caplog):
    run = etude.learn(config("Masked", env_settings={"action_mask_key": key}, where=where))
    assert {row["episode_reward_min"] for row in run.results} == {5} == {run.results[-1][SCORE]}
    assert "mask" not in caplog.text
    if key:
        policy, seen = etude.load_policy(run.path), np.zeros(4)
        assert [policy.act({key: mask, "seen": seen}) for mask in np.eye(2)] == [0, 1]
        assert metadata(session(run.path / "Agent.onnx"))["action_mask_key"] == key


def test_a_mask_that_is_not_named_or_is_misnamed(caplog):
    etude.learn(config("Masked", behavior={"max_steps": 128}, where="observation"))
    assert "set env_settings.action_mask_key: action_mask" in caplog.text
    misnamed = config("Masked", env_settings={"action_mask_key": "action_masks"}, where="observation")
    with pytest.raises(etude.SettingsError, match="Did you mean 'action_mask'"):
        etude.learn(misnamed, run_id="other")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda it: (it, {}), r"\(observation, info\) that reset returns"),
        (lambda it: {"clock": it["clock"]}, r"observation\['count'\] cannot be read"),
        (lambda it: it | {"count": [1.5]}, "does not fit the declared type, int64"),
    ],
)
def test_acting_checks_the_observation(change, message):
    policy = etude.load_policy(as_run(untrained(config("Mixed"))))
    with pytest.raises(ValueError, match=message):
        policy.act(change(ordinary.Mixed().reset(seed=0)[0]))


def test_acting_refuses_a_state_that_the_space_lacks():
    with pytest.raises(ValueError, match="outside its space"):
        etude.load_policy(as_run(untrained(tiny(env="FrozenLake-v1")))).act(16)


def test_a_stored_run_keeps_its_treatment():
    action, score = [-0.0255301, 0.0338959], -0.035317  # as 0.1.0 gave them
    shutil.copytree(STORED, "results/mixed")
    saved, (observation, _) = find_policy("mixed", "results")[1], ordinary.Mixed().reset(seed=3)
    assert etude.load_policy("mixed").act(observation) == pytest.approx(action, abs=1e-6)
    runtime = session(to_onnx(saved))
    [described] = metadata(runtime)["actions"]
    exported = answer(runtime, feed_of(runtime, [observation]))[described["deterministic_output"]]
    assert exported[0] == pytest.approx(action, abs=1e-6)
    scored = json.loads(invoke("eval", "mixed", "--json").stdout)
    assert scored["episode_reward_mean"] == pytest.approx(score, abs=1e-5)

    settings = STORED / "configuration.yaml"
    start = {"results_dir": "results", "overrides": {"max_steps": 192}}
    resumed = etude.learn(settings, run_id="mixed", resume=True, **start)
    tuned = etude.learn(settings, run_id="tuned", initialize_from="mixed", **start)
    fresh = etude.learn(settings, run_id="fresh", **start)
    kept = [
        find_policy(run.path, "")[1].actor.spaces == saved.actor.spaces for run in (resumed, tuned, fresh)
    ]
    assert kept == [True, True, False] and resumed.results[-1]["timesteps_total"] == 192
