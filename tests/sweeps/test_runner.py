"""A sweep's decisions. The trials are real runs, but in this process, which saves starting one for each."""

import json
import math
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

import etude
from etude.host.cores import usable_cores
from etude.settings import for_training, load
from etude.settings.loading import load_with_files
from etude.settings.sweep import SweepSettings
from etude.sweeps.plan import Plan
from etude.sweeps.search import Search
from etude.sweeps.standings import ranked
from etude.sweeps.state import SweepState
from etude.training.interrupts import Interrupted, Interrupter
from etude.training.plugins import with_plugins
from etude_cli.main import etude as etude_command
from tests.support.behaviors import only_behavior
from tests.support.running import clockless, support, tiny, weights, write
from tests.sweeps.plans import LENGTH, RATE, plan_of, sweep

pytestmark = pytest.mark.usefixtures("started")


def stopping_after(count, started):
    interrupter = Interrupter()

    def watch(_):
        if len(started) >= count:
            interrupter.interrupt("a test", 130)

    return {"interrupter": interrupter, "watch": watch}


@pytest.mark.slow
def test_early_stopping_spends_fewer_steps_and_finds_the_better_setting(started):
    rates = [1e-7, 1e-2, 1e-8, 1e-9]
    plan = plan_of(2304, seeds=2, early_stopping="asha", parameters={RATE: rates})
    with pytest.raises(Interrupted):
        sweep(plan, **stopping_after(13, started))  # between the two seeds of the third combination
    combinations = sweep(None, resume=True)

    assert [it.outcome for it in combinations] == ["finished", "finished", "stopped early", "stopped early"]
    assert [run.results[-1]["timesteps_total"] for run in etude.Analysis().runs] == [2304] * 4 + [256] * 4
    assert len(started) == 2 * (3 + 3 + 1 + 1)
    at_rung = [etude.Run(f"results/s/1-seed{seed}").results[1]["episode_reward_last100"] for seed in (1, 2)]
    assert combinations[1].rung_means[0] == pytest.approx(sum(at_rung) / 2)
    assert only_behavior(load("results/s/best.yaml")).hyperparameters.learning_rate == 1e-2
    unpaused = etude.learn("results/s/1-seed2/configuration.yaml")
    assert clockless(unpaused.path) == clockless("results/s/1-seed2")
    assert weights(unpaused.path) == weights("results/s/1-seed2")


def test_a_resumed_search_keeps_every_started_trial_and_reaches_its_count(started):
    plan = plan_of(128, trials=4, parameters={RATE: {"log_uniform": [1e-5, 1e-2]}, LENGTH: [4, 8]})
    with pytest.raises(Interrupted):
        sweep(plan, jobs=2, **stopping_after(2, started))
    before = SweepState.read(Path("results/s/sweep.json")).combinations
    after = sweep(None, resume=True)
    assert len(before) == 2
    assert [it.values for it in after[:2]] == [it.values for it in before]
    assert [it.outcome for it in after] == ["finished"] * 4
    assert len({it.values[RATE] for it in after}) == len(started) == 4


def searched(plan, objective):
    """Proposals for an objective that needs no training, with the study rebuilt for each, as by a resume."""
    record = SweepState(plan)
    while len(record.combinations) < plan.count:
        combination = record.add(Search(record).propose())
        combination.trials[0].value = value = objective(combination.values)
        combination.outcome = "failed" if value is None else "finished"
    return [it.values for it in record.combinations]


@pytest.mark.parametrize(("mode", "goal"), [("max", 1), ("min", 0)])
def test_a_search_moves_towards_better_values(mode, goal):
    plan = plan_of(trials=30, mode=mode, parameters={"hyperparameters.lambd": {"uniform": [0, 1]}})
    values = [it["hyperparameters.lambd"] for it in searched(plan, lambda it: it["hyperparameters.lambd"])]
    assert sum(abs(value - goal) for value in values[-10:]) / 10 < 0.25  # chance gives 0.5


def test_a_search_proposes_no_combination_twice():
    parameters = {"network_settings.hidden_units": [[8], [8, 8], 4], LENGTH: {"int_uniform": [1, 5]}}
    values = searched(
        plan_of(trials=15, parameters=parameters), lambda it: it[LENGTH] if it[LENGTH] > 1 else None
    )
    assert len(set(map(repr, values))) == 15


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["max", "min"])
def test_trials_that_fail_or_have_no_value_are_ranked_last(mode, started):
    plan = plan_of(
        128, seeds=2, mode=mode, parameters={"env_settings.env_kwargs.fault": ["raise", "endless", None]}
    )
    sound, broken, endless = ranked(sweep(plan, jobs=4), mode)
    assert (sound.number, sound.outcome, broken.outcome, endless.outcome) == (
        2,
        "finished",
        "failed",
        "failed",
    )
    assert all("the lever broke" in trial.error for trial in broken.trials)
    assert all("finite value" in trial.error for trial in endless.trials)
    sweep(None, resume=True)
    assert len(started) == 6


def test_a_resume_runs_only_new_seeds_and_on_request_the_trials_that_failed(started):
    Path("hooks.py").write_text(
        "import pathlib\n"
        "class Picky:\n"
        "    def on_train_start(self, run):\n"
        "        assert run.path.name != '1-seed1' or pathlib.Path('fixed').exists()\n"
    )
    top = {"callbacks": ["hooks.py:Picky"]}
    sweep(plan_of(128, top=top, metric="episode_len_mean", parameters={LENGTH: [2, 4]}))
    Path("fixed").touch()
    assert [it.outcome for it in sweep(None, resume=True, seeds=2)] == ["finished", "failed"]
    with pytest.raises(etude.SettingsError, match="has 2 seeds"):
        sweep(None, resume=True, seeds=1)
    combinations = sweep(None, resume=True, retry_failed=True)
    assert [job.folder.path.name for job in started[2:]] == ["0-seed2", "1-seed2", "1-seed1"]
    assert [[trial.value for trial in it.trials] for it in combinations] == [[2, 2], [4, 4]]
    assert load("results/s/best.yaml").env_settings.env_kwargs == {"length": 4}


def test_a_combination_that_was_stopped_early_gains_no_seeds():
    record = SweepState(plan_of(early_stopping="asha", parameters={LENGTH: [2, 4]}))
    record.add({LENGTH: 2}).outcome, record.add({LENGTH: 4}).outcome = "finished", "stopped early"
    record.add_seeds(3)
    assert [(it.outcome, len(it.trials)) for it in record.combinations] == [(None, 3), ("stopped early", 1)]


def test_the_mode_chooses_the_winner_and_jobs_share_the_cores(started):
    sweep(plan_of(128, metric="episode_len_mean", mode="min", parameters={LENGTH: [8, 2, 4]}), jobs=2)
    assert load("results/s/best.yaml").env_settings.env_kwargs == {"length": 2}
    assert "sweep" not in yaml.safe_load(Path("results/s/best.yaml").read_text())
    assert {job.cores for job in started} == {max(1, usable_cores() // 2)}


def test_a_run_that_a_stop_rule_ends_before_a_rung_counts_as_finished():
    plan = plan_of(
        2304, top={"stop": {"timesteps_total": 128}}, early_stopping="asha", parameters={LENGTH: [8, 2]}
    )
    assert [it.outcome for it in sweep(plan)] == ["finished", "finished"]


def test_only_force_replaces_a_sweep_and_never_a_run():
    plan = plan_of(128, seeds=2)
    with pytest.raises(etude.RunStateError, match="no sweep 's'"):
        sweep(plan, resume=True)
    sweep(plan)
    with pytest.raises(etude.RunStateError, match="already exists"):
        sweep(plan)
    with pytest.raises(etude.RunStateError, match="single run"):
        sweep(plan, "s/seed1", force=True)
    with pytest.raises(etude.SettingsError):
        sweep(plan_of(env="Nothing-v0", seeds=2), force=True)
    assert not Path("results/.trash").exists()
    sweep(plan_of(128, parameters={LENGTH: [2]}), force=True)
    assert [run.id for run in etude.Analysis().runs] == ["s/0-seed1"]
    assert len(list(Path("results/.trash/s").glob("*/seed?/result.json"))) == 2


@pytest.mark.slow
def test_the_trash_keeps_the_newest_two_sweeps_and_the_longest():
    for length, max_steps in enumerate([128, 256, 128, 128, 128, 128], start=1):
        sweep(plan_of(max_steps, parameters={LENGTH: [length]}), force=True)
    kept = [SweepState.read(path) for path in sorted(Path("results/.trash/s").glob("*/sweep.json"))]
    assert [record.combinations[0].values[LENGTH] for record in kept] == [2, 4, 5]


def test_a_combination_is_read_as_set_would_have_it():
    Path("configs").mkdir()
    shutil.copy(support("sweeping.py"), "configs/mine.py")
    values = {"hyperparameters.epsilon": 0.05, "env_settings.env": "mine.py:Lever"}
    config = write(tiny(sweep={"parameters": {key: [it] for key, it in values.items()}}), "configs/c.yaml")
    loaded = load_with_files(config)
    plan = Plan.of(for_training(loaded.settings), loaded.sweep_folders)
    saved = Plan(json.loads(json.dumps(plan.config)), plan.folders)
    as_set = load(config, values | {"env_settings.env": "configs/mine.py:Lever", "sweep": None})
    assert saved.settings(values) == for_training(as_set)
    assert only_behavior(as_set).hyperparameters.epsilon_final == 0.05


@pytest.mark.parametrize(
    "config",
    sorted((Path(__file__).parents[2] / "configs").rglob("*.yaml")),
    ids=lambda it: f"{it.parent.name}/{it.stem}",
)
def test_a_plan_keeps_every_setting(config):
    settings = for_training(load(config, {"sweep": None}))
    first, *others = settings.trained
    sweep = SweepSettings(metric=f"{first}/episode_reward_mean") if others else None
    assert Plan.of(settings.model_copy(update={"sweep": sweep})).settings({}) == with_plugins(settings)


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ({}, "nothing to sweep"),
        ({"parameters": {RATE: [1e-3, -1]}}, "learning_rate: Must be"),
        ({"parameters": {"hyperparameters.learning_rat": [1]}}, "Did you mean 'learning_rate'"),
        ({"parameters": {RATE: [1e-3, 0.001]}}, "listed twice"),
        ({"parameters": {"max_steps": [1000, 1e3]}}, "the same settings"),
        ({"parameters": {RATE: {"uniform": [0.1, 1]}}}, "a grid needs lists"),
        ({"trials": 3, "parameters": {"hyperparameters.lambd": {"uniform": [0, 2]}}}, "at most 1"),
        ({"trials": 3, "parameters": {"hyperparameters.batch_size": {"uniform": [8, 64]}}}, "whole number"),
        ({"trials": 3, "parameters": {LENGTH: [1, 2]}}, "only 2 combinations"),
        ({"parameters": {"env_settings.seed": [1, 2]}}, "Use --seeds"),
        ({"parameters": {"env_settings.env_kwargs.lenght": [1]}}, "Did you mean 'length'"),
        ({"parameters": {"callbacks": ["absent.py:Hook"]}}, "no file"),
        ({"seeds": 2, "metric": "episode_reward_men"}, "Did you mean 'episode_reward_mean'"),
        ({"seeds": 2, "metric": "evaluation/episode_reward_mean"}, "needs an `evaluation` section"),
        ({"seeds": 10**12}, "the limit is 10,000"),
    ],
)
def test_a_mistake_is_found_before_anything_is_made(section, words):
    with pytest.raises(etude.SettingsError) as refusal:
        sweep(plan_of(**section))
    assert words in str(refusal.value)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--grid", "max_steps"], "Expected KEY=A,B"),
        (["--grid", "max_steps=1", "--grid", "max_steps=2"], "given twice"),
        (["--grid", "max_steps=[1,2"], "--grid"),
        (["--grid", f"{RATE}=0,0003"], "decimal point"),
        (["--seeds", "0"], "--seeds"),
        (["--seeds", "2", "--retry-failed"], "needs --resume"),
    ],
)
def test_bad_flags_are_refused(flags, words):
    result = CliRunner().invoke(etude_command, ["sweep", write(tiny()), "--run-id", "s", *flags])
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_only_search_and_early_stopping_need_optuna(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    monkeypatch.delitem(sys.modules, "etude.sweeps.search")
    with pytest.raises(etude.SettingsError, match=r'pip install "\.\[sweep\]"'):
        sweep(plan_of(seeds=2, early_stopping="asha"))
    assert not Path("results").exists()
    assert sweep(plan_of(128, parameters={LENGTH: [2]}))[0].outcome == "finished"


def test_a_search_ends_among_values_that_are_equal_or_too_few(caplog):
    plan = plan_of(trials=3, parameters={LENGTH: [1, 1.0, True]})
    assert sorted(repr(it[LENGTH]) for it in searched(plan, lambda _: 1)) == ["1", "1.0", "True"]
    plan = plan_of(trials=4, parameters={RATE: {"uniform": [1, math.nextafter(1, 2)]}})
    assert {it[RATE] for it in searched(plan, lambda _: 1)} == {1, math.nextafter(1, 2)}
    assert len(sweep(plan_of(128, trials=2, parameters={"max_steps": [128, 128.0]}))) == 2
    assert "give the same settings" in caplog.text


@pytest.mark.parametrize("rung_means", [[], [100.0]], ids=["at once", "after a good start"])
def test_a_search_turns_away_from_failures_when_all_else_was_stopped_early(rung_means):
    key = "hyperparameters.lambd"
    plan = plan_of(trials=99, early_stopping="asha", parameters={key: {"uniform": [0, 1]}})
    record, proposals = SweepState(plan), []
    for value in (step / 30 for step in range(30)):
        combination = record.add({key: value})
        combination.outcome = "failed" if value > 0.5 else "stopped early"
        combination.rung_means = rung_means if value > 0.5 else [-abs(value - 0.2)]
    for seed in range(10):
        seeded = plan_of(
            trials=99, top={"env_settings": {"seed": seed}}, parameters={key: {"uniform": [0, 1]}}
        )
        proposals.append(Search(SweepState(seeded, record.combinations)).propose()[key])
    assert max(proposals) < 0.5
