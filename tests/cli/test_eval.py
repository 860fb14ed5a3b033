import json
import os
import re
import subprocess
import sys
from pathlib import Path

import imageio
import pytest
from scipy import stats

import etude
from etude.inference import evaluation
from tests.support.running import BIN, command, rows, support, tiny
from tests.support.scoring import as_run, invoke, untrained

WAGE = {"wage": {"sampler_type": "uniform", "sampler_parameters": {"min_value": 1, "max_value": 2}}}


def make(env="Paying", env_kwargs=None, **top):
    return as_run(
        untrained(tiny(env=support(f"scoring.py:{env}"), env_settings={"env_kwargs": env_kwargs}, **top))
    )


def lines(*options):
    return [json.loads(line) for line in invoke("eval", "a", "--json", *options).stdout.splitlines()]


def cells(*options):
    return [re.split(r"\s{2,}", line.strip()) for line in invoke("eval", "a", *options).stdout.splitlines()]


def test_the_best_run_is_scored_in_one_shell_line_as_it_was_logged():
    runs = [
        etude.learn(tiny(env_settings={"seed": seed}, evaluation={}), run_id=f"a b/{seed}") for seed in (1, 2)
    ]
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    line = 'etude eval "$(etude best results)" --json'
    done = subprocess.run(line, shell=True, env=os.environ | path, capture_output=True, check=True)
    logged = [rows(run.path)[-1]["evaluation/episode_reward_mean"] for run in runs]
    assert json.loads(done.stdout)["episode_reward_mean"] == max(logged) > min(logged)


def test_learn_inference_is_eval():
    make(environment_parameters=WAGE)
    given = invoke("learn", "--run-id", "a", "--inference", "--json", "--seed", 7).stdout
    assert [json.loads(given)] == lines("--seed", 7) != lines()
    assert invoke("learn", "--run-id", "a", "--inference").stdout == invoke("eval", "a").stdout


def test_prints_go_to_standard_error_and_jax_stays_unloaded():
    make(evaluation={"env_kwargs": {"noisy": True}})
    done = command("etude", "eval", "a", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert json.loads(done.stdout)["episodes"] == 10
    assert "from Python" in done.stderr and "from C" in done.stderr
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "gymnasium" in imported and "jax" not in imported


def test_a_seed_names_an_episode_and_its_draws():
    make(environment_parameters=WAGE)
    alone = [lines("--seed", seed, "--episodes", 1)[0] for seed in (5, 6, 7)]
    assert [(line["info/seed"], line["episode_reward_interval"]) for line in alone] == [
        (5, None),
        (6, None),
        (7, None),
    ]
    rewards = [line["episode_reward_mean"] for line in alone]
    (together,) = lines("--seed", 5, "--episodes", 3)
    assert len(set(rewards)) == together["episodes"] == 3
    assert together["episode_reward_interval"] == pytest.approx(
        stats.ttest_1samp(rewards, 0).confidence_interval()
    )


def test_every_combination_is_scored_on_the_same_seeds():
    make(environment_parameters={"shift": {"target": "hours", "mode": "scale", "value": 1}})
    found = lines("--param", "shift=1, 2", "--param", "wage=0.5,-3,1e1")  # the run never set `wage`
    assert [(line["parameters"], line["episode_reward_mean"]) for line in found] == [
        ({"shift": shift, "wage": wage}, 2 * shift * wage) for shift in (1, 2) for wage in (0.5, -3, 10)
    ]
    assert len({line["info/seed"] for line in found}) == 1


def test_a_name_may_be_any_target():
    make()
    assert [line["episode_len_mean"] for line in lines("--param", "kwargs.steps=3,9")] == [3, 9]


def test_two_parameters_make_a_map_for_the_reward_and_for_each_flag():
    make()
    assert cells("--param", "wage=1,2", "--param", "hours=1,2,3") == [
        ["Reward", "hours=1", "hours=2", "hours=3"],
        ["wage=1", "1.00 ± 0.00", "2.00 ± 0.00", "3.00 ± 0.00"],
        ["wage=2", "2.00 ± 0.00", "4.00 ± 0.00", "6.00 ± 0.00"],
        [""],
        ["info/success", "hours=1", "hours=2", "hours=3"],
        ["wage=1", "0.00", "0.00", "0.00"],
        ["wage=2", "0.00", "1.00", "1.00"],
    ]


def test_other_grids_have_a_row_for_each_combination():
    make()
    assert cells("--param", "wage=1,2") == [
        ["wage", "Reward", "info/success", "Min reward", "Max reward", "Length"],
        ["1", "2.00 ± 0.00", "0.00", "2", "2", "4"],
        ["2", "4.00 ± 0.00", "1.00", "4", "4", "4"],
    ]


def test_a_flag_that_is_nested_or_an_array_has_a_column_too():
    make("Wrapping")
    assert cells("--param", "wage=1,2") == [
        ["wage", "Reward", "info/paid", "info/task/failed", "Min reward", "Max reward", "Length"],
        ["1", "2.00 ± 0.00", "0.00", "1.00", "2", "2", "4"],
        ["2", "4.00 ± 0.00", "1.00", "0.00", "4", "4", "4"],
    ]


def test_only_a_terminal_gets_colours():
    make()
    arguments = "eval", "a", "--param", "wage=1,1.2,1.4"
    shown = invoke(*arguments, env={"FORCE_COLOR": "1", "NO_COLOR": None, "TERM": "xterm-256color"}).stdout
    assert len(set(re.findall(r"48;[\d;]+m", shown))) == 3
    assert "\x1b" not in invoke(*arguments).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--param", "wgae=1"], "Did you mean 'wage'?"),
        (["--param", "wage"], "Expected NAME=A,B,C"),
        (["--param", "=1"], "Expected NAME=A,B,C"),
        (["--param", "wage=1,,2"], "Expected NAME=A,B,C"),
        (["--param", "wage=1,much"], "that is text, not a number"),
        (["--param", "wage=1", "--param", "wage=2"], "given twice"),
        (["--video", "a.avi"], "must end in .gif or .mp4"),
        (["--video", "a.gif"], 'takes render_mode="rgb_array"'),
    ],
)
def test_a_mistake_is_refused_before_anything_is_scored(options, message):
    make()
    result = invoke("eval", "a", "--json", *options, status=2)
    assert message in result.stderr
    assert not result.stdout


def test_a_fault_in_the_environment_names_the_episode():
    make()
    assert (
        "with seed 3 and parameters {'wage': inf}"
        in invoke("eval", "a", "--seed", 3, "--param", "wage=.inf", status=1).stderr
    )


def test_only_an_episode_with_no_time_limit_is_cut(monkeypatch):
    monkeypatch.setattr(evaluation, "LONGEST_EPISODE", 20)
    make(env_kwargs={"steps": -1})
    result = invoke("eval", "a", "--json")
    assert (json.loads(result.stdout)["episode_len_mean"], result.stderr.count("cuts episodes")) == (20, 1)
    assert lines("--param", "kwargs.max_episode_steps=30")[0]["episode_len_mean"] == 30


@pytest.mark.parametrize("name", ["films/a.gif", "a.MP4"])
def test_a_video_holds_the_first_episode_of_each_combination(name):
    make("Drawn")
    assert lines("--param", "hours=2,4", "--video", name) == lines("--param", "hours=2,4")
    frames = imageio.v2.mimread(name)
    assert [int(frame[5, 5, 0]) for frame in frames] == pytest.approx([0, 50, 100, 150, 200] * 2, abs=6)


def test_a_failed_video_leaves_an_older_one_alone(monkeypatch):
    make("Drawn", {"blank": True})
    Path("a.gif").write_text("older")
    assert "not uint8 of shape (height, width, 3)" in invoke("eval", "a", "--video", "a.gif", status=2).stderr
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert 'pip install ".[video]"' in invoke("eval", "a", "--video", "a.gif", status=2).stderr
    assert Path("a.gif").read_text() == "older"


def test_gymnasiums_own_environments_are_filmed_with_no_display():
    as_run(untrained(tiny()))
    bare = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and "SDL" not in key}
    done = command("etude", "eval", "a", "--episodes", 1, "--json", "--video", "a.gif", env=bare)
    frames = imageio.v2.mimread("a.gif")
    assert len(frames) == json.loads(done.stdout)["episode_len_mean"] + 1
    assert frames[0].shape[:2] == (400, 600) and (frames[0] != frames[-1]).any()


def test_set_beats_the_runs_evaluation_and_keeps_the_rest_of_it():
    section = {"env_kwargs": {"bonus": 100, "steps": 3}, "parameters": {"pay": 5}}
    make(evaluation=section, environment_parameters={"pay": {"value": 1, "target": "wage"}})

    def played(*assignments):
        (line,) = lines(*(f"--set={text}" for text in assignments))
        return line["episode_reward_mean"], line["episode_len_mean"]

    assert played() == played("env_settings.num_envs=1") == (110, 3)
    assert played("env_settings.env_kwargs.bonus=20") == (30, 3)
    assert played("environment_parameters.pay=7", "environment_parameters.hours=3") == (121, 3)
    assert played("env_settings.max_episode_steps=2") == (0, 2)


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("hyperparameters.beta=1", "under env_settings, engine_settings and environment_parameters"),
        ("env_settings.evn=x", "Did you mean 'env'"),
        ("env_settings.env=Acrobot-v1", "other observations or actions"),
    ],
)
def test_set_refuses_what_cannot_apply(assignment, words):
    make()
    assert words in invoke("eval", "a", "--set", assignment, status=2).stderr


def test_set_and_inference_point_a_run_at_code_that_has_moved():
    for folder, wage in (("old", 1), ("new place", 4)):
        Path(folder).mkdir()
        Path(folder, "job.py").write_text(
            f"from tests.support.scoring import Paying\ndef make():\n    return Paying(bonus={wage})"
        )
    as_run(untrained(tiny(env="old/job.py:make", environment_parameters=WAGE)))
    Path("old/job.py").unlink()
    fixed = ["--set", "environment_parameters.wage.sampler_parameters.max_value=1"]
    (line,) = lines("--set", "env_settings.env=new place/job.py:make", *fixed)
    assert line["episode_reward_mean"] == 6
    flags = ["--run-id", "a", "--inference", "--json", "--env", "new place/job.py:make", *fixed]
    result = invoke("learn", *flags, "--set", "max_steps=5")
    assert json.loads(result.stdout) == line
    assert "--set has no effect on max_steps." in result.stderr


def test_the_table_shows_the_runs_own_metric():
    make(evaluation={"metric": "info/seed", "mode": "min", "seed": 10, "episodes": 3})
    headings, values = cells()
    assert dict(zip(headings, values, strict=True))["info/seed"] == "11.0 ± 2.5"  # of 10, 11 and 12
