"""Environments that bend Gymnasium's rules, share what they should not, or say a lot in `info`."""

import random
from pathlib import Path

import numpy as np
import pytest

import etude
from etude.environments.lanes import EpisodeStart
from etude.environments.making import EnvConfig, Environment
from etude.environments.probing import probe
from etude.settings import load
from tests.environments import ordinary
from tests.support.probes import Collect
from tests.support.running import clockless, status, tiny, weights
from tests.support.scoring import as_run, invoke, untrained

EACH_RESULT = {"interval": 256, "episodes": 4}


@pytest.fixture
def watching_briefly():
    """In place of the one in conftest.py: these tests are about what is seen."""


def config(name, env_kwargs=None, env_settings=None, **top):
    own = {"env_kwargs": env_kwargs or {}, **(env_settings or {})}
    return tiny("ppo", f"{ordinary.__name__}:{name}", None, own, **top)


def outcome(run):
    return clockless(run.path), weights(run.path)


def stopped_and_resumed(own, run_id="resumed"):
    etude.learn(own | {"stop": {**own.get("stop", {}), "timesteps_total": 512}}, run_id=run_id)
    run = etude.learn(own, run_id=run_id, resume=True)
    assert status(run.path)["exact_resume"]
    rows, learned = outcome(run)
    rows[1]["done"] = False
    return rows, learned


@pytest.mark.slow
@pytest.mark.parametrize("source", ["random", "numpy", "space"])
def test_a_seed_repeats_a_run_that_draws_from_other_generators(source):
    own = config("Unseeded", {"source": source}, evaluation=EACH_RESULT)
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2:]
    first = outcome(etude.learn(own, run_id="first"))
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2:])
    random.seed()
    np.random.seed()
    assert outcome(etude.learn(own, run_id="workers", overrides={"env_settings.num_workers": 2})) == first
    assert stopped_and_resumed(own) == first


@pytest.mark.parametrize("source", ["random", "numpy", "space"])
def test_so_does_one_that_first_draws_late(source, monkeypatch):
    monkeypatch.setattr("etude.environments.generators.WATCHED_STEPS", 0)
    own = config("Unseeded", {"source": source})
    assert stopped_and_resumed(own) == outcome(etude.learn(own))


def test_so_does_one_that_draws_through_a_library():
    own = config("Statistical")
    assert stopped_and_resumed(own) == outcome(etude.learn(own))


def test_copies_and_episodes_draw_different_numbers():
    collect = Collect()
    etude.learn(
        config("Unseeded", {"source": "numpy"}),
        overrides={"network_settings.deterministic": True, "max_steps": 128},
        callbacks=[collect],
    )
    assert len({round(episode.reward % 1, 6) for episode in collect.episodes}) == 4
    assert len({episode.reward for episode in collect.episodes}) > 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "env_kwargs"),
    [("Exclusive", {"when": "made"}), ("Exclusive", {"when": "reset"}), ("OneWorld", {}), ("the_one", {})],
)
def test_evaluation_takes_turns_with_a_simulator_that_allows_one_copy(name, env_kwargs):
    one = {"num_envs": 1}
    expected = outcome(etude.learn(config("Quiz", {}, one, evaluation=EACH_RESULT), run_id="plain"))
    assert outcome(etude.learn(config(name, env_kwargs, one, evaluation=EACH_RESULT))) == expected
    assert not Path("in use").exists()


@pytest.mark.parametrize(("name", "env_kwargs"), [("Exclusive", {"when": "made"}), ("the_one", {})])
def test_several_copies_of_it_are_refused(name, env_kwargs):
    with pytest.raises(etude.SettingsError, match=r"Set env_settings\.num_envs to 1"):
        etude.learn(config(name, env_kwargs))
    assert not Path("in use").exists() and not Path("results/ppo").exists()


@pytest.mark.parametrize(("name", "warns"), [("OneWorld", True), ("Quiz", False)])
def test_copies_that_share_a_world_get_a_warning(name, warns, caplog):
    etude.learn(config(name), overrides={"max_steps": 128})
    assert ("in one process share state" in caplog.text) == warns


def test_none_for_a_last_observation_and_for_info_changes_nothing():
    tidy = etude.learn(config("Sloppy", evaluation={}), run_id="tidy")
    assert outcome(etude.learn(config("Sloppy", {"slip": "nothing at the end"}, evaluation={}))) == outcome(
        tidy
    )


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ("nothing at the limit", "gave None as its observation"),
        ("four values", "four values from step.*terminated, truncated"),
        ("two rewards", "wrong shape of reward"),
        ("no way out", "mask that allows no action"),
    ],
)
def test_training_and_evaluation_name_the_same_slips(slip, message):
    with pytest.raises(etude.TrainingError, match=message):
        etude.learn(config("Sloppy", {"slip": slip}))
    with pytest.raises(etude.TrainingError, match=f"evaluation episode.*{message}"):
        etude.learn(config("Sloppy", evaluation={"env_kwargs": {"slip": slip}}), run_id="evaluated")


@pytest.mark.parametrize("name", ["Limited", "OrdinaryLimited-v0"])
def test_an_environment_gets_the_step_limit_that_it_asks_for(name):
    assert etude.learn(config(name, {"max_episode_steps": 9})).results[-1]["episode_len_mean"] == 9


def test_a_get_state_for_another_purpose_is_left_alone(caplog):
    assert stopped_and_resumed(config("Searchable")) == outcome(etude.learn(config("Quiz")))
    assert "Searchable.get_state() fails before the first reset" in caplog.text


def test_a_file_with_relative_imports():
    Path("far/arcade/games").mkdir(parents=True)
    Path("far/arcade/__init__.py").write_text(f"from {ordinary.__name__} import Quiz")
    Path("far/arcade/games/quiz.py").write_text("from .. import Quiz")
    assert type(Environment(EnvConfig("far/arcade/games/quiz.py:Quiz")).env) is ordinary.Quiz


@pytest.mark.parametrize(
    ("wrapper", "instead"),
    [("NormalizeObservation", "normalize: true"), ("NormalizeReward", "normalize_reward")],
)
def test_normalizing_wrappers_get_a_warning(wrapper, instead):
    settings = load(tiny(env_settings={"wrappers": [f"gymnasium.wrappers:{wrapper}"]}))
    [warning] = probe(EnvConfig.of(settings), EpisodeStart(0, {}), {"A": None})[1]
    assert warning.startswith(wrapper) and instead in warning


def test_parameters_that_only_the_constructor_reads():
    values = dict.fromkeys(["fee", "tax", "tip", "toll", "config.rent", "config.wage"], 2.0)
    named = {target.removeprefix("config."): {"target": target, "value": 2.0} for target in values}
    settings = load(config("Tunable", environment_parameters=named))
    warnings = probe(EnvConfig.of(settings), EpisodeStart(0, dict.fromkeys(named, 2.0)), {"A": None})[1]
    assert [it.split()[0].partition(".")[2].rstrip(":") for it in warnings] == ["fee", "tax", "rent"]
    assert "target: kwargs.fee" in warnings[0]


def test_a_grid_says_which_parameter_changed_nothing():
    run = as_run(untrained(config("Tunable")))
    said = invoke("eval", run, "--param", "fee=1,2", "--param", "tip=1,2").stderr
    assert "Every value of fee gave identical" in said and "value of tip" not in said


def test_info_that_is_reused_nested_or_left_out():
    collect = Collect()
    run = etude.learn(config("Reporting", evaluation={"episodes": 8}), callbacks=[collect])
    assert all(episode.info["parts"]["seen"] == [1, 2, 3, 4, 5] for episode in collect.episodes)
    first, last = run.results[0], run.results[-1]
    assert (first["episodes_this_iter"], first["info/won"], last["evaluation/info/won"]) == (48, 0.25, 0.25)
    assert (first["info/prize"], first["info/parts/age"], last["evaluation/info/parts/age"]) == (8, 5, 5)
    assert "info/hash" not in first


def test_a_known_boolean_that_no_episode_reports_is_zero():
    assert (
        etude.learn(config("Reporting", evaluation={"episodes": 3})).results[-1]["evaluation/info/won"] == 0
    )


def lessons(measure, threshold):
    criteria = {"measure": measure, "threshold": threshold, "min_lesson_length": 16}
    own = [{"name": "a", "value": 0, "completion_criteria": criteria}, {"name": "b", "value": 0}]
    return {"ids": {"curriculum": own}}


@pytest.mark.parametrize(
    ("measure", "threshold", "lesson"),
    [("info/won", 0.2, 1), ("info/won", 0.3, 0), ("info_max/won", 0.3, 0), ("info_max/parts/age", 4, 1)],
)
def test_lessons_count_an_absent_boolean_as_false(measure, threshold, lesson):
    run = etude.learn(config("Reporting", environment_parameters=lessons(measure, threshold)))
    assert run.results[-1]["lesson/ids"] == lesson


def test_an_absent_number_is_no_zero():
    with pytest.raises(etude.TrainingError, match="did not put 'prize'"):
        etude.learn(config("Reporting", environment_parameters=lessons("info/prize", 9)))


def test_info_keys_are_capped_over_the_whole_run(caplog, monkeypatch):
    monkeypatch.setattr("etude.training.info_keys.MOST_KEYS", 10)
    own = config("Reporting", {"ids": 2}, stop={"info/prize": 9})
    rows, learned = outcome(etude.learn(own))
    keys = {key for row in rows for key in row if key.startswith("info/")}
    assert len(keys) == 11 and all(row["info/prize"] == 8 for row in rows)
    assert caplog.text.count("results leave out further") == 1
    assert stopped_and_resumed(own) == (rows, learned)
