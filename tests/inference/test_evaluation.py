"""Evaluation during training, the best checkpoint, and adaptive ranges in a whole run."""

import json
import math
import shutil

import pytest

import etude
from tests.support.running import TRAINERS, clockless, rows, status, support, tiny, weights
from tests.support.scoring import as_run, invoke, untrained
from tests.support.trainers import EACH_TRAINER

PAYING = support("scoring.py:Paying")
SCORE = "evaluation/episode_reward_mean"
EACH_RESULT = {"interval": 256, "episodes": 3}
FEW_CHECKPOINTS = {"max_steps": 2048, "checkpoint_interval": 384, "keep_checkpoints": 1}


def uniform(low, high):
    return {"sampler_type": "uniform", "sampler_parameters": {"min_value": low, "max_value": high}}


def two_lessons(first, last, progress):
    criteria = {"measure": "progress", "threshold": progress}
    return {
        "curriculum": [
            {"name": "a", "value": first, "completion_criteria": criteria},
            {"name": "b", "value": last},
        ]
    }


def best_of(run):
    return status(run)["behaviors"]["Agent"]["best_checkpoint"]


class Dictates(etude.Callback):
    """Gives a key these values, one result after another."""

    def __init__(self, key, values):
        self.key, self.values = key, values

    def on_train_result(self, result):
        result[self.key] = self.values[result["timesteps_total"] // 256 - 1]


class Interrupts(etude.Callback):
    def __init__(self, episodes):
        self.left = episodes

    def on_episode_end(self, episode):
        self.left -= 1
        if not self.left:
            raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("trainer", "env"),
    [*((name, "CartPole-v1") for name in TRAINERS), ("ppo", support("scoring.py:OldFashioned"))],
)
def test_evaluation_adds_keys_and_changes_nothing_else(trainer, env):
    drawn = {"length": uniform(0.3, 0.7)} if env == "CartPole-v1" else {}
    config = tiny(trainer, env, environment_parameters=drawn)
    if not drawn:
        config["env_settings"]["env_kwargs"] = {"steps": 7}  # so that evaluations fall within episodes
    plain = etude.learn(config, run_id="plain").path
    evaluated = etude.learn(
        config | {"evaluation": {"interval": 600, "episodes": 2}}, run_id="evaluated"
    ).path
    assert weights(evaluated) == weights(plain)
    assert [
        {key: value for key, value in row.items() if not key.startswith("evaluation/")}
        for row in clockless(evaluated)
    ] == clockless(plain)
    assert [row["timesteps_total"] for row in rows(evaluated) if SCORE in row] == [768, 1024]


@pytest.mark.parametrize(("shift", "hours"), [(3, 2 * 3), ({"value": 3, "mode": "set"}, 3)])
def test_evaluation_plays_the_final_task_with_its_own_overrides(shift, hours):
    parameters = {
        "wage": two_lessons(1, 5, progress=1),
        "shift": {"target": "hours", "mode": "scale", "value": 1},
    }
    own = {"parameters": {"shift": shift}, "env_kwargs": {"bonus": 100}}
    run = etude.learn(tiny(env=PAYING, environment_parameters=parameters, evaluation=own))
    last = run.results[-1]
    assert (last["episode_reward_mean"], last[SCORE]) == (1 * 2, 5 * hours + 100)
    assert json.loads(invoke("eval", run.path, "--json").stdout)["episode_reward_mean"] == last[SCORE]
    assert (last["info/success"], last["evaluation/info/success"]) == (0, 1)


def test_an_evaluation_that_the_policy_does_not_fit_is_refused_before_training(tmp_path):
    with pytest.raises(etude.SettingsError, match="other observations or actions in evaluation"):
        etude.learn(tiny(evaluation={"wrappers": ["gymnasium.wrappers:TimeAwareObservation"]}))
    assert not (tmp_path / "results" / "ppo").exists()


@pytest.mark.parametrize("trainer", EACH_TRAINER)
def test_the_best_outlives_pruning_and_a_copy_of_it_alone_scores_what_was_logged(trainer):
    config = tiny(
        trainer,
        behavior=FEW_CHECKPOINTS,
        environment_parameters={"length": uniform(0.3, 0.7)},
        evaluation=EACH_RESULT | {"metric": "info/success"},
    )
    rates = [None, 0.2, math.nan, 0.9, 0.1, math.inf, 0.5, None]
    run = etude.learn(config, callbacks=[Dictates("evaluation/info/success", rates)]).path
    assert best_of(run) == 1024
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["1024", "2048"]
    assert weights(run, "best") == weights(run, 1024) != weights(run)

    logged = {row["timesteps_total"]: row for row in rows(run)}
    shutil.copytree(run / "checkpoints", "copies")
    shutil.rmtree("results")
    for steps in (1024, 2048):
        again = json.loads(invoke("eval", f"copies/{steps}/policy", "--json").stdout)
        for key in ("episode_reward_mean", "episode_reward_std"):
            assert again[key] == logged[steps][f"evaluation/{key}"]


def test_a_checkpoint_holds_its_normalizer():
    run = etude.learn(tiny(behavior={"network_settings": {"normalize": True}}, evaluation={})).path
    assert json.loads(invoke("eval", run, "--json").stdout)["episode_reward_mean"] == rows(run)[-1][SCORE]


@pytest.mark.parametrize("flags", [(), ("--set", "evaluation.episodes=2")])
def test_inference_plays_the_runs_own_settings_and_names_those_that_it_ignores(flags):
    as_run(untrained(tiny(env=PAYING)))
    done = invoke("learn", "--run-id", "a", "--inference", "--json", *flags)
    assert done.stdout == invoke("eval", "a", "--json").stdout
    assert ("--set has no effect on evaluation.episodes" in done.stderr) == bool(flags)


def test_inference_plays_the_environment_that_it_is_given():
    as_run(untrained(tiny(env=PAYING)))
    done = invoke("learn", "--run-id", "a", "--inference", "--json", "--env", "CartPole-v1")
    score = json.loads(done.stdout)
    assert score["episode_reward_mean"] == score["episode_len_mean"] > 4
    assert "no effect" not in done.stderr


def test_a_result_with_no_value_is_never_best():
    run = etude.learn(tiny(env=PAYING, env_settings={"env_kwargs": {"steps": 10_000}})).path
    assert best_of(run) is None
    with pytest.raises(etude.RunStateError, match="no best checkpoint"):
        etude.load_policy(run, "best")


@pytest.mark.parametrize(
    ("episode_steps", "rewards", "best"),
    [
        (4, [1, 9, 8, 7, 3, 5, 4, 2], 1536),  # by 1280, the last 100 episodes are all of the second lesson
        (16, [1, 9, 8, 7, 6, 5, 4, 2], 2048),  # they never are, so each result says more than the one before
    ],
)
def test_without_evaluation_the_best_is_within_the_furthest_lesson(episode_steps, rewards, best):
    own = {"env_kwargs": {"steps": episode_steps}}
    config = tiny(
        "ppo", PAYING, FEW_CHECKPOINTS, own, environment_parameters={"wage": two_lessons(9, 1, 0.35)}
    )
    run = etude.learn(config, callbacks=[Dictates("episode_reward_last100", rewards)]).path
    assert [row["lesson/wage"] for row in rows(run)] == [0, 0, 1, 1, 1, 1, 1, 1]
    assert best_of(run) == best


def test_adaptive_ends_and_the_best_appear_in_results_and_resume_exactly():
    limits = {"start": 5, "min_value": 0, "max_value": 8, "step": 0.5, "episodes": 5}
    wage = {"sampler_type": "adaptive", "sampler_parameters": limits | {"widen_above": 6, "narrow_below": 2}}
    parameters = {"wage": wage, "bonus": two_lessons(0.0, -0.5, 0.2)}
    config = tiny(env=PAYING, behavior={"max_steps": 2048}, environment_parameters=parameters)
    whole = etude.learn(config, run_id="whole").path
    lows, highs = ([row[f"parameters/wage/{end}"] for row in rows(whole)] for end in ("low", "high"))
    assert (lows[-1], highs[-1]) == (3, 8)  # a wage of 3 pays too little to go lower, and 8 is the limit
    assert highs == sorted(highs) and len(set(highs)) > 2

    with pytest.raises(KeyboardInterrupt):
        etude.learn(config, run_id="broken", callbacks=[Interrupts(170)])
    assert 0 < len(rows("results/broken")) < highs.index(8) + 1
    resumed = etude.learn(config, run_id="broken", resume=True).path
    assert (clockless(resumed), weights(resumed)) == (clockless(whole), weights(whole))
    assert (best_of(resumed), weights(resumed, "best")) == (best_of(whole), weights(whole, "best"))
