"""What a sweep ranks by, and that the commands agree with it."""

import json
from pathlib import Path

import pytest

import etude
from etude.analysis.groups import group_by_seed
from etude.settings import load
from etude.sweeps.plan import Plan
from tests.support.behaviors import only_behavior
from tests.support.running import support, tiny
from tests.sweeps.plans import LENGTH, RATE, plan_of, sweep

pytestmark = pytest.mark.usefixtures("started")

COST, LAST_100 = "evaluation/info/cost", "episode_reward_last100"
BY_COST = {"metric": "info/cost", "mode": "min"}


@pytest.mark.parametrize(
    ("top", "section", "objective", "warning"),
    [
        ({}, {}, (LAST_100, "max"), ""),
        ({"evaluation": {}}, {}, ("evaluation/episode_reward_mean", "max"), ""),
        ({"evaluation": BY_COST}, {}, (COST, "min"), ""),
        ({"evaluation": BY_COST}, {"metric": "info/cost"}, ("info/cost", "min"), ""),
        ({"evaluation": BY_COST}, {"metric": LAST_100}, (LAST_100, "max"), ""),
        ({"evaluation": BY_COST}, {"mode": "max"}, (COST, "max"), "evaluation.mode is min"),
        ({"evaluation": BY_COST}, {"early_stopping": "asha"}, (COST, "min"), "Set evaluation.interval"),
        ({"evaluation": {}, "stop": {LAST_100: 5}}, {}, (LAST_100, "max"), "before its first"),
        ({"evaluation": BY_COST | {"interval": 9}, "stop": {COST: "<= 5"}}, {}, (COST, "min"), ""),
    ],
)
def test_the_objective_follows_the_evaluation(top, section, objective, warning, caplog):
    assert plan_of(top=top, seeds=2, **section).objective == objective
    assert warning in caplog.text if warning else not caplog.text


def test_the_sweeps_mode_chooses_each_trials_best_checkpoint():
    plan = plan_of(top={"evaluation": {"metric": "info/cost"}}, seeds=2, metric=COST, mode="min")
    assert plan.settings({}).evaluation.mode == "min"


@pytest.mark.slow
def test_the_sweep_and_best_go_by_the_evaluation():
    """The bonus is paid only in training."""
    top = {"evaluation": {"episodes": 1, "env_kwargs": {"bonus": 0}}, "environment_parameters": {"wage": 1}}
    parameters = {"env_settings.env_kwargs.bonus": [0, 50], "environment_parameters.wage": [1, 2]}
    plan = plan_of(128, support("scoring.py:Paying"), top, parameters=parameters)
    assert [it.trials[0].value for it in sweep(plan)] == [2, 4, 2, 4]
    assert etude.Analysis("results/s").best().id == "1-seed1"


def test_a_stored_sweep_keeps_its_metric(caplog):
    plan = plan_of(128, top={"evaluation": {"episodes": 1}}, metric="episode_len_mean", mode="min")
    plan.config["sweep"]["parameters"] = {LENGTH: [8, 2]}
    sweep(Plan(plan.config, {LENGTH: "."}))
    assert "the argument length is 2 in s/1-seed1 and 8 in s/0-seed1" in caplog.text
    path = Path("results/s/sweep.json")
    stored = json.loads(path.read_text())  # as 0.1.0 wrote it
    del stored["plan"]["strict"], stored["plan"]["config"]["evaluation"]["mode"]
    path.write_text(json.dumps(stored))

    sweep(plan_of(128, top={"evaluation": {"episodes": 1}}, parameters={LENGTH: [8, 2]}), resume=True)
    assert "These now differ: sweep.metric, sweep.mode." in caplog.text
    assert load("results/s/best.yaml").env_settings.env_kwargs == {"length": 2}
    assert etude.Analysis("results/s").best().id == "1-seed1"


def test_a_parameters_mean_can_be_the_metric():
    top, metric = {"environment_parameters": {"length": 4}}, "parameters/length/mean"
    plan = plan_of(128, top=top, metric=metric, parameters={"environment_parameters.length": [3, 5]})
    assert [it.trials[0].value for it in sweep(plan)] == [3, 5]


def test_only_a_stored_sweep_may_hold_a_key_that_was_ignored():
    plan = plan_of(trials=2, parameters={"network_settings.depth": [1], RATE: [0.1, 0.2]})
    with pytest.raises(etude.SettingsError, match="depth: Unknown key"):
        sweep(plan)
    assert Plan(plan.config, plan.folders).settings({"network_settings.depth": 1}) == plan.settings({})


def test_fine_tuned_trials_are_one_group_and_the_winner_repeats_them():
    source = etude.learn(tiny(env=support("sweeping.py:Lever"), behavior={"max_steps": 128}), run_id="base")
    sweep(plan_of(128, top={"checkpoint_settings": {"initialize_from": "base"}}, seeds=2))
    assert [len(group.runs) for group in group_by_seed(etude.Analysis("results/s").runs)] == [2]
    assert only_behavior(load("results/s/best.yaml")).init_path == str(source.checkpoints[-1])


@pytest.mark.parametrize(
    ("metric", "values"), [("evaluation/info_sum/success", [0, 4]), ("info_mean/success", [0, 1])]
)
def test_trials_report_a_measure_that_only_the_sweep_names(metric, values):
    """All four steps of an episode succeed at the higher wage, and none at the lower."""
    top = {"evaluation": {"episodes": 1}, "environment_parameters": {"wage": 1}}
    parameters = {"environment_parameters.wage": [1, 2]}
    plan = plan_of(128, support("scoring.py:Paying"), top, metric=metric, parameters=parameters)
    assert [it.trials[0].value for it in sweep(plan)] == values
    assert load("results/s/best.yaml").report == (metric.removeprefix("evaluation/"),)


def test_only_a_callback_that_edits_results_excuses_an_unknown_metric():
    Path("hooks.py").write_text(
        "import etude\n"
        "class Watching(etude.Callback):\n"
        "    def on_result_logged(self, result): pass\n"
        "class Adding(Watching):\n"
        "    def on_train_result(self, result): result['profit'] = 7\n"
    )
    with pytest.raises(etude.SettingsError, match="no result will have the key 'profit'"):
        sweep(plan_of(128, top={"callbacks": ["hooks.py:Watching"]}, seeds=2, metric="profit"))
    [combination] = sweep(plan_of(128, top={"callbacks": ["hooks.py:Adding"]}, seeds=2, metric="profit"))
    assert [trial.value for trial in combination.trials] == [7, 7]
