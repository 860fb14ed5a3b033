"""The samplers and regression criteria in whole runs: targets, rows, workers, resuming and the commands."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from matplotlib.figure import Figure

import etude
from etude.analysis.curves import mean_curve, run_curve
from etude.analysis.figure import draw_curves
from tests.analysis.made_runs import REWARD, make_run
from tests.resume.stateful import RUN, SABOTEUR, interrupted, outcome
from tests.support.running import rows, status, tiny
from tests.support.scoring import invoke


class Echo(gymnasium.Env):
    """Its `info` holds what the parameters set. Only a low `x` pays, and more as `level` rises."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,))  # CartPole's, to share compiled code
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.x, self.level, self.size, self.bonus, self.count, self.ground = 0.0, 1.0, 2.0, 0.0, 1, "sand"
        self.grid, self.pairs, self.whole = np.array([1.0, 100.0]), ((1.0, 1.0), (1.0, 1.0)), np.ones(2, int)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.float32([self.x, self.level, *self.grid]), {}

    def step(self, action):
        self.time += 1
        assert type(self.pairs) is type(self.pairs[0]) is tuple
        info = {"first": self.grid[0], "second": self.grid[1], "size": self.size, "ice": self.ground == "ice"}
        info |= {"pairs": len(set(np.ravel(self.pairs))), "level": self.level, "bonus": self.bonus}
        reward = self.level * (self.x < 0.5) + self.bonus
        return np.float32([action, 0, 0, 0]), reward, self.time == 3, False, info


class Receiver(Echo):
    def set_parameters(self, values):
        pass


def sampler(kind, **given):
    return {"sampler_type": kind, "sampler_parameters": given}


def config(parameters, env="Echo", behavior=None, **top):
    return tiny(
        env=f"{__file__}:{env}",
        behavior=behavior,
        env_settings={"wrappers": [SABOTEUR]},
        environment_parameters=parameters,
        **top,
    )


def lessons(values, onward, back=None):
    criteria = {"completion_criteria": onward, "regression_criteria": back}
    listed = [{"name": f"at {value}", "value": value, **criteria} for value in values]
    del listed[0]["regression_criteria"], listed[-1]["completion_criteria"]
    return {"curriculum": listed}


def bonus(threshold, episodes):
    return {"measure": "info/bonus", "threshold": threshold, "min_lesson_length": episodes}


EACH = {"elementwise": True, "mode": "scale"}
EVERYTHING = {
    "x": sampler("prioritized", min_value=0, max_value=1),
    "count": sampler("prioritized", values=[1, 2, 3]),
    "level": sampler("ramp", start_value=0, end_value=8),
    "size": sampler("log_uniform", min_value=1, max_value=3) | {"mode": "scale", "resampling_interval": 256},
    "ground": sampler("choice", values=["ice", "sand"], weights=[3, 1]),
    "grid": sampler("gaussian", mean=1, st_dev=1, min_value=0.5, max_value=2) | EACH,
    "pairs": sampler("uniform", min_value=1, max_value=2) | EACH,
    # Completed at step 640, and left again 60 episodes later.
    "bonus": lessons(
        [0, -1], {"measure": "progress", "threshold": 0.6, "min_lesson_length": 150}, bonus(0, 60)
    ),
}


def test_every_sampler_reaches_the_environment_the_results_and_evaluation():
    run = etude.learn(config(EVERYTHING, evaluation={"episodes": 60}))
    first, second, _, last = run.results
    assert 0 <= first["parameters/level/min"] < first["parameters/level/max"] <= 2 < second["info/level"] < 4
    assert last["evaluation/info/level"] == 8
    assert first["parameters/size/min"] == first["parameters/size/max"]
    assert first["info/size"] == pytest.approx(2 * first["parameters/size/mean"])
    assert first["info/ice"] == pytest.approx(0.75, abs=0.15) and "parameters/ground/mean" not in first
    assert first["info/pairs"] == last["evaluation/info/pairs"] == 4
    factors = first["info/first"], first["info/second"] / 100
    assert factors[0] != factors[1] and np.mean(factors) == pytest.approx(first["parameters/grid/mean"])
    assert 0.5 < first["parameters/grid/min"] < first["parameters/grid/max"] < 2
    assert second["parameters/x/favoured"] == pytest.approx(0.25, abs=0.1)
    # Uniform draws give 0.5. So do the last row's, since a change of lesson starts priorities anew.
    assert np.mean([row["parameters/x/mean"] for row in run.results[1:3]]) < 0.43

    scored = invoke("eval", "ppo", "--param=grid=3", "--param=x=0.1", "--param=ground=ice", "--json")
    score = json.loads(scored.stdout)
    assert [score[key] for key in ("info/second", "info/ice", REWARD)] == [300, 1, 21]


@pytest.mark.slow
def test_workers_and_resuming_change_nothing():
    settings = config(EVERYTHING, behavior={"checkpoint_interval": 200})
    etude.learn(settings, run_id="unbroken")
    expected = outcome(Path("results/unbroken"))
    assert expected["rows"][-1]["parameters/bonus/regressions"] == 1

    etude.learn(settings, run_id="workers", overrides={"env_settings.num_workers": 2})
    assert outcome(Path("results/workers")) == expected

    interrupted(settings, at=105)  # while some cells are favoured
    interrupted(settings, at=105, resume=True)  # and then in the lesson that will be left
    assert status(RUN)["lessons"]["bonus"]["lesson_num"] == 1
    etude.learn(settings, resume=True)
    assert outcome() == expected


@pytest.mark.parametrize(
    ("env", "parameter", "message"),
    [
        ("Echo", {"target": "size"}, r"p \(target size\): elementwise needs an array of numbers.* 2\.0"),
        ("Echo", {"target": ["grid", "pairs"]}, r"one shape, but grid has \(2,\) and pairs has \(2, 2\)"),
        ("Echo", {"target": "whole"}, "set `integer: true`"),
        ("Receiver", {}, "Name one with `target`"),
        (
            "Echo",
            {"target": "grid", **sampler("choice", values=[1, "icy"]), "elementwise": False},
            "'icy' cannot",
        ),
        ("Echo", {"target": "whole", **sampler("choice", values=[1, 2.5])}, "2.5 cannot replace"),
        ("Echo", {"target": "whole", **sampler("ramp", start_value=1, end_value=2)}, "set `integer: true`"),
    ],
)
def test_a_target_that_does_not_fit_is_refused_before_anything_is_written(env, parameter, message):
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(config({"p": sampler("uniform") | {"elementwise": True} | parameter}, env))
    assert not RUN.exists()


def test_a_run_says_what_kept_it_from_its_last_lesson(caplog):
    etude.learn(config({"bonus": lessons([1, 2, 3], bonus(1.5, 10)), "size": lessons([1, 2], bonus(0, 10))}))
    assert [it for it in caplog.messages if "last lesson" in it] == [
        "The run did not reach the last lesson of bonus. It ended on 'at 1' (1 of 3), "
        "waiting for info/bonus above 1.5 (now 1)."
    ]
    shown = invoke("show", "ppo").stdout
    assert (
        "bonus is on 'at 1', waiting for info/bonus above 1.5 (now 1)." in shown and "size is on" not in shown
    )


def test_a_lesson_that_was_failed_does_not_hold_the_best_checkpoint():
    def best(back):
        onward = {"measure": "progress", "threshold": 0.3, "min_lesson_length": 120}
        parameters = {"bonus": lessons([5, 1], onward, back)}
        run = etude.learn(config(parameters, behavior={"max_steps": 896, "summary_freq": 128}), force=True)
        step = status(run.path)["behaviors"]["Agent"]["best_checkpoint"]
        return [row["lesson/bonus"] for row in rows(run.path) if row["timesteps_total"] == step]

    assert best(bonus(2, 60)) == [0]
    assert best(bonus(0, 60)) == [1]


def test_the_best_checkpoint_is_not_from_the_easy_start_of_a_ramp():
    ramp = sampler("ramp", start_value=9, end_value=0, end_step=768)
    run = etude.learn(config({"bonus": ramp}))
    assert status(run.path)["behaviors"]["Agent"]["best_checkpoint"] >= 768


def test_plots_mark_going_back_even_between_two_results(tmp_path):
    columns = {"lesson/x": [1, 0, 1, 1, 2], "parameters/x/regressions": [0, 1, 1, 2, 2]}
    curve = run_curve(etude.Run(make_run(tmp_path / "a", [1, 2, 3, 4, 5], columns).path), REWARD)
    assert [(it.steps, it.lesson) for it in curve.lessons if it.back] == [(2000, 0), (4000, 1)]
    assert [it.steps for it in mean_curve([curve, curve], "both").lessons] == [1000, 2000, 4000, 5000]

    axes = Figure().subplots()
    draw_curves(axes, [curve], REWARD)
    assert axes.get_legend_handles_labels()[1][-2:] == ["Lesson change", "Back a lesson"]
    assert [text.get_text() for text in axes.texts] == ["x: lesson 2", "x: lesson 3"]
    shown = invoke("show", "a", "--results-dir", tmp_path).stdout
    assert shown.count("▼") == 3 and "back a lesson" in shown
    assert "2 1,000" in " ".join(shown.split())  # when the lesson was first seen


def test_show_says_where_draws_go(tmp_path):
    favoured = {"x": [0.25, 0.0, 0.5], "ground": ["[bold]ice"] * 3}
    columns = {
        f"parameters/{name}/favoured{end}": [value]
        for name, values in favoured.items()
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }
    make_run(tmp_path / "a", [1], columns | {"parameters/x/mean": [0.31]})
    shown = " ".join(invoke("show", "a", "--results-dir", tmp_path).stdout.split())
    assert "Prioritized Drawn most Mean drawn x 0 to 0.5 0.31 ground [bold]ice" in shown
