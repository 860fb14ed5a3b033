"""Sweeps over several configs."""

import json
from pathlib import Path

import pytest

import etude
from etude.settings import for_training, load
from etude.sweeps.plan import Plan
from etude.sweeps.state import SweepState
from tests.support.running import command, support, tiny, write
from tests.support.scoring import invoke
from tests.sweeps.plans import LENGTH, sweep

BETA = "hyperparameters.beta"


def lever(trainer="ppo", **top):
    return tiny(trainer, env=support("sweeping.py:Lever"), behavior={"max_steps": 128}, **top)


def plan_of(first, second):
    return Plan.of_several({"a.yaml": for_training(load(first)), "b.yaml": for_training(load(second))})


def test_each_config_is_tried_with_each_value_and_a_resume_needs_none(started, caplog):
    section = {"metric": "episode_len_mean", "parameters": {LENGTH: [2, 4]}}
    short = lever(env_settings={"max_episode_steps": 3}, sweep=section)
    plan = plan_of(short, lever("dqn", sweep={"mode": "max"}))
    combinations = sweep(plan)
    assert [(*it.values.values(), it.trials[0].value) for it in combinations] == [
        ("a.yaml", 2, 2),
        ("a.yaml", 4, 3),
        ("b.yaml", 2, 2),
        ("b.yaml", 4, 4),
    ]
    assert load("results/s/best.yaml").behaviors["Agent"].trainer_type == "dqn"
    assert SweepState.read(Path("results/s/sweep.json")).plan == plan

    plan.configs["b.yaml"]["behaviors"]["Agent"]["max_steps"] = 256
    assert sweep(plan, resume=True) == combinations and len(started) == 4
    assert "These now differ: behaviors.Agent.max_steps." in caplog.text


@pytest.mark.slow
def test_the_command_names_configs_by_what_tells_them_apart_and_copies_all():
    for folder, length in (("short", 2), ("long", 4)):
        write(lever(env_settings={"env_kwargs": {"length": length}}), f"configs/{folder}/c.yaml")
    done = command("etude", "sweep", "configs/short/c.yaml", "configs/long/c.yaml", "--run-id=s", "--jobs=1")
    assert "config=short/c.yaml" in done.stderr
    stored = json.loads(Path("results/s/sweep.json").read_text())["combinations"]
    assert [it["values"] for it in stored] == [{"config": "short/c.yaml"}, {"config": "long/c.yaml"}]
    assert [run.results[-1]["episode_len_mean"] for run in etude.Analysis().runs] == [2, 4]
    assert len(list(Path("results/s/code/configs").glob("*/c.yaml"))) == 2


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (lever(sweep={"seeds": 3}), "b.yaml has another seeds"),
        (lever(sweep={"parameters": {BETA: {"uniform": [0, 1]}}}), "another hyperparameters.beta"),
        (lever(evaluation={"episodes": 1}), "b.yaml by evaluation/episode_reward_mean (max)"),
        (lever(), "give the same settings"),
        (lever("dqn"), "With b.yaml: "),
        (lever("dqn", sweep={"trials": 2}), "With b.yaml: "),
    ],
)
def test_configs_that_do_not_go_together_are_refused(second, words):
    with pytest.raises(etude.SettingsError) as refusal:
        sweep(plan_of(lever(sweep={"seeds": 2, "parameters": {BETA: [0, 0.1]}}), second))
    assert words in str(refusal.value) and not Path("results").exists()


def test_a_config_counts_once():
    assert "given twice" in invoke("sweep", write(lever()), "./c.yaml", "--run-id=s", status=2).stderr
