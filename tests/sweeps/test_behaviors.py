"""Sweeps of runs with several behaviors, and of self-play."""

import json
import sys
from pathlib import Path

import pytest

import etude
from etude.errors import SettingsError
from etude.settings import load
from etude.sweeps.plan import Plan
from etude.sweeps.state import SweepState
from etude.training.casting import cast_behaviors
from tests.agents.test_commands import REWARD, chase, lines
from tests.support.running import clockless, command, rows, write
from tests.support.scoring import invoke
from tests.support.several import of, several
from tests.sweeps.plans import sweep

PAY, RATE = "env_settings.env_kwargs.pay.Runner_0", "behaviors.Runner.hyperparameters.learning_rate"
DUEL = {"player": {"self_play": {"save_steps": 100}, "max_steps": 256}}


def plan_of(config):
    return Plan.of(cast_behaviors(load(config)))


def test_trials_are_ranked_by_one_behaviors_rows(started):
    section = {"metric": f"Runner/{REWARD}", "parameters": {PAY: [1, 3], RATE: [0.01]}}
    combinations = sweep(plan_of(chase(sweep=section)))
    assert [it.trials[0].value for it in combinations] == [4, 12]
    assert combinations[0].trials[0].steps == lines("show", "s/0-seed1")[0]["steps"]
    best = load("results/s/best.yaml")
    assert best.env_settings.env_kwargs["pay"]["Runner_0"] == 3
    assert [it.hyperparameters.learning_rate == 0.01 for it in best.behaviors.values()] == [True, False]
    [winner] = lines("best", "s")
    assert (Path(winner["run"]).name, winner["behavior"], winner["value"]) == ("1-seed1", "Runner", 12)
    assert [it["value"] for it in lines("runs", "s")] == [4, -8, 12, -8]


def test_rungs_are_in_the_ranked_behaviors_steps_and_a_pause_changes_nothing(started):
    section = {"metric": f"Runner/{REWARD}", "early_stopping": "asha", "parameters": {PAY: [3, 1]}}
    first, second = sweep(plan_of(chase(sweep=section)))
    assert [job.pause for job in started] == [57, 171, None, 57]  # a ninth and a third of 512
    assert (first.outcome, first.rung_means) == ("finished", [12, 12])
    assert (second.outcome, second.rung_means) == ("stopped early", [4])
    paused = rows("results/s/1-seed1")
    assert of(paused, "Runner") == paused[-1:] and of(paused, "Chaser")
    unbroken = etude.learn(chase(), overrides={PAY: 3})
    assert clockless("results/s/0-seed1") == clockless(unbroken.path)


@pytest.mark.slow
def test_the_command_finds_the_games_behaviors_and_their_own_initial_weights():
    config = chase(sweep={"metric": f"Chaser/{REWARD}"})
    config["behaviors"]["Chaser"]["init_path"] = "results/first"
    source = etude.learn(chase(), run_id="first").checkpoints[-1]
    said = command(
        "etude", "sweep", write(config), "--run-id", "s", "--grid", f"{RATE}=0.01", "--jobs", "1"
    ).stderr
    assert f"0-seed1: Chaser/{REWARD} -8 at step" in said
    assert load("results/s/best.yaml").initial_policies == {"Chaser": str(source)}


def test_runs_that_a_cluster_would_not_be_sent_are_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    first, section = etude.learn(chase(), run_id="first"), {"metric": f"Runner/{REWARD}", "seeds": 2}
    with pytest.raises(SettingsError, match="the run first is not sent"):
        sweep(plan_of(chase(sweep=section, evaluation={"opponent": "first"})), ray="local")
    config = chase(sweep=section)
    for own, checkpoint in zip(config["behaviors"].values(), first.checkpoints, strict=False):
        own["init_path"] = str(checkpoint)
    with pytest.raises(SettingsError, match="need the same one"):
        sweep(plan_of(config), ray="local")


@pytest.mark.slow
def test_a_resume_keeps_the_behavior(started):
    sweep(plan_of(chase(sweep={"metric": "Chaser/group_reward_mean", "seeds": 2})))
    record = SweepState.read(path := Path("results/s/sweep.json"))
    record.combinations.clear()
    record.write(path)
    Path("results/s/seed2").rename("elsewhere")
    [combination] = sweep(None, resume=True)
    assert [(it.value, it.error) for it in combination.trials] == [(2, None)] * 2
    assert [job.folder.path.name for job in started] == ["seed1", "seed2", "seed2"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("top", "key"), [({}, "self_play/elo"), ({"evaluation": {"metric": "win_rate"}}, "evaluation/win_rate")]
)
def test_self_play_is_ranked_by_elo_or_by_its_evaluation(started, top, key):
    [combination] = sweep(plan_of(several("Nim", DUEL, sweep={"seeds": 2}, **top)))
    assert json.loads(Path("results/s/sweep.json").read_text())["plan"]["config"]["sweep"]["metric"] == key
    assert [it.value for it in combination.trials] == [rows(f"results/s/seed{n}")[-1][key] for n in (1, 2)]


@pytest.mark.parametrize("metric", [[], ["--set", f"sweep.metric={REWARD}"]])
def test_a_metric_of_nobodys_is_refused(metric):
    said = invoke("sweep", write(chase()), "--run-id", "s", "--seeds", "2", *metric, status=2).stderr
    assert "sweep.metric: The run trains several behaviors: Runner, Chaser" in said
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("metric", "top", "message"),
    [
        ("Runer/episode_reward_mean", {}, "Did you mean 'Runner'"),
        ("Runner/self_play/elo", {}, "no result will have the key 'self_play/elo'"),
        ("Runner/evaluation/win_rate", {"evaluation": {"episodes": 1}}, "no result will have"),
        ("Runner/evaluation/win_rate", {"evaluation": {"opponent": "missing.py:act"}}, "missing.py"),
    ],
)
def test_other_mistakes_are_refused_before_any_trial(started, metric, top, message):
    with pytest.raises(SettingsError, match=message):
        sweep(plan_of(chase(sweep={"metric": metric, "seeds": 2}, **top)))
    assert not started and not Path("results/s").exists()
