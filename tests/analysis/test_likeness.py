"""The commands agree on one metric and mode, and say when runs are not like for like."""

import json
from pathlib import Path

import pytest

from etude.analysis import Analysis
from etude.analysis.groups import group_by_seed
from etude.analysis.likeness import objective_for
from etude.settings import load, to_plain
from tests.analysis.made_runs import REWARD, invoke, json_lines, make_run

WASTE, EVALUATED = "evaluation/info/waste", "evaluation/episode_reward_mean"
BY_WASTE = {"metric": "info/waste", "mode": "min"}


def run(name, reward=1, waste=1, **sections):
    """With settings in the form in which a run saves them."""
    plain = to_plain(load(sections))
    columns = {WASTE: [9, waste], "info/waste": [9, waste], EVALUATED: [0, reward]}
    return make_run(Path("results", name), [0, reward], columns, **{key: plain[key] for key in sections})


def groups():
    return [[it.id for it in group.runs] for group in group_by_seed(Analysis().runs)]


def test_every_command_follows_the_runs_own_metric_and_mode():
    run("greedy", reward=10, waste=7, evaluation=BY_WASTE, stop={"a": 1})
    run("thrifty", reward=1, waste=2, evaluation=BY_WASTE)
    make_run(Path("results/unevaluated"), [99], evaluation=BY_WASTE, status="running", seed=2)
    assert Analysis().best().id == Analysis().best("info/waste").id == "thrifty"
    assert Analysis().best(mode="max").id == Analysis().best(EVALUATED).id == "greedy"
    assert invoke("best").stdout.endswith("thrifty\n")
    entries = json_lines(invoke("runs", "--group", "--json"))
    assert [(it["metric"], it["mean"]) for it in entries] == [(WASTE, 2), (WASTE, 7), (WASTE, None)]
    assert f"2 last, 2 lowest ({WASTE})" in invoke("show", "thrifty").stdout
    assert f"Plotted {WASTE} " in invoke("plot", "results", "-o", "curves.csv").stderr


def test_a_sweeps_metric_comes_first_but_only_among_its_own_trials(caplog):
    for name in ("s/0", "s/1"):
        run(name, evaluation={})
    sweep = {"metric": "info/waste", "mode": "min"}
    Path("results/s/sweep.json").write_text(json.dumps({"plan": {"config": {"sweep": sweep}}}))
    assert (
        objective_for(Analysis().runs)
        == objective_for(Analysis().runs, "info/waste")
        == ("info/waste", "min")
    )
    assert not caplog.text
    run("alone", evaluation={})
    assert objective_for(Analysis().runs) == (EVALUATED, "max")
    assert "has info/waste (min)" in caplog.text


def test_a_run_that_finished_unevaluated_is_not_left_out():
    run("evaluated", evaluation={})
    make_run(Path("results/stopped by a rule"), [99], evaluation={})
    assert Analysis().best().id == "stopped by a rule"


def test_runs_that_disagree_on_the_mode_get_a_warning(caplog):
    run("a", evaluation=BY_WASTE)
    run("b", evaluation={"metric": "info/waste"})
    assert objective_for(Analysis().runs) == (WASTE, "max")
    assert f"a has {WASTE} (min), b has {WASTE} (max)" in caplog.text


@pytest.mark.parametrize("command", [["best"], ["runs"], ["runs", "--group"]])
def test_different_environments_are_named(command):
    run("a")
    run("b", env_settings={"env": "Taxi-v4"})
    said = invoke(*command).stderr
    assert "different environments" in said and "env is CartPole-v1 in a and Taxi-v4 in b" in said


@pytest.mark.parametrize("command", ["plot", "compare"])
def test_commands_that_keep_environments_apart_warn_only_within_one(command):
    run("a")
    run("b", env_settings={"env": "Taxi-v4"})
    assert "come from different" not in invoke(command, "results").stderr
    run("c", env_settings={"env": "Taxi-v4", "env_kwargs": {"is_rainy": True}})
    assert "is_rainy is unset in b and true in c" in invoke(command, "results").stderr


def wind(value):
    return {"environment_parameters": {"wind": value}}


def uniform(high, **more):
    return {"sampler_type": "uniform", "sampler_parameters": {"min_value": 0, "max_value": high, **more}}


LESSONS = {
    "curriculum": [{"name": "a", "value": 1, "completion_criteria": {}}, {"name": "b", "value": uniform(3)}]
}
WIDENING = {"start": 0, "min_value": 0, "max_value": 3, "step": 1, "widen_above": 1, "narrow_below": 0}
ON_THREE = {"evaluation": {"parameters": {"wind": uniform(3)}}}


@pytest.mark.parametrize(
    ("other", "metric", "difference"),
    [
        (wind(uniform(4)), EVALUATED, '"max_value": 4.0'),
        (wind(2), REWARD, "and 2 in b"),
        ({}, EVALUATED, "and unset in b"),
        (wind(uniform(3) | {"mode": "scale"}), EVALUATED, '"mode": "scale"'),
        (
            wind(uniform(3)) | {"evaluation": {"env_kwargs": {"gusts": True}}},
            EVALUATED,
            "gusts is unset in a",
        ),
        (wind(uniform(3)) | {"evaluation": {"wrappers": ["a.b:C"]}}, EVALUATED, "wrappers is unset in a"),
        (wind(2) | ON_THREE, REWARD, "the parameter wind"),
        (wind(2) | ON_THREE, EVALUATED, None),
        (wind(uniform(3, seed=4)), EVALUATED, None),
        (wind(LESSONS), EVALUATED, None),
        (wind({"sampler_type": "adaptive", "sampler_parameters": WIDENING}), EVALUATED, None),
    ],
)
def test_different_tasks_are_named(caplog, other, metric, difference):
    run("a", **wind(uniform(3)))
    run("b", **other)
    objective_for(Analysis().runs, metric)
    assert difference in caplog.text if difference else not caplog.text


def test_what_a_run_chose_for_itself_or_an_earlier_release_left_out_splits_no_group():
    make_run(Path("results/a"), seed=1, threads=1, evaluation={"episodes": 3})
    make_run(
        Path("results/b"), seed=2, threads=8, evaluation={"episodes": 3, "mode": "max"}, sweep={"seeds": 2}
    )
    make_run(Path("results/c"), seed=3, threads=1, evaluation={"episodes": 3, "mode": "min"})
    assert groups() == [["a", "b"], ["c"]]


def test_a_run_that_names_its_source_only_in_its_log_is_kept_apart(caplog):
    make_run(Path("results/a"), [1], seed=1)
    log = make_run(Path("results/b"), [1], seed=2).log
    log.write_text("2025-01-01 10:00:00,000 INFO Starting from the weights in /r/a/checkpoints/5.\n")
    assert groups() == [["a"], ["b"]]
    objective_for(Analysis().runs)
    assert "began with trained weights, which their steps do not count: b." in caplog.text
