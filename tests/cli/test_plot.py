import csv
import re
import sys
from pathlib import Path

import pytest

from tests.analysis.made_runs import REWARD, invoke, make_run, make_trial


@pytest.fixture(autouse=True)
def two_settings_of_two_seeds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rate in [("slow", 0.1), ("fast", 0.2)]:
        for seed in (1, 2):
            path = tmp_path / "results" / name / str(seed)
            make_run(path, [seed, 10 * seed], {"lesson/length": [0, 1]}, seed=seed, learning_rate=rate)


def plotted(*arguments):
    assert invoke("plot", *arguments, "-o", "out/curves.csv").stdout == f"{Path('out/curves.csv')}\n"
    with Path("out/curves.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("arguments", "labels"),
    [
        (["results"], ["learning_rate=0.2", "learning_rate=0.1"]),
        (["slow/1", "fast/1", "results/slow/1"], ["slow/1", "fast/1"]),
        (["slow", "fast", "--no-group"], ["slow/1", "slow/2", "fast/1", "fast/2"]),
        (["slow", "fast", "--label", "A", "--label", "=B"], ["A", "'=B"]),
        (["slow/1", "slow/2", "--label", "A", "--label", "B"], ["A", "B"]),
        (["results", "--label", "A", "--label", "B"], ["A", "B"]),
        (["results", "--label", "PPO"], ["PPO: learning_rate=0.2", "PPO: learning_rate=0.1"]),
    ],
)
def test_curves_and_their_labels(arguments, labels):
    assert [row["label"] for row in plotted(*arguments)[::2]] == labels


def test_seeds_are_a_mean_with_a_band_and_smoothing_comes_first():
    last = plotted("slow", "--smooth", 2)[-1]
    assert (last["timesteps_total"], last[REWARD], last["n"]) == ("2000", "8.25", "2")
    assert float(last["low"]) < 5.5 and float(last["high"]) > 11


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_pictures_take_any_label(name, start):
    assert invoke("plot", "results", "--label", r"$\bad{$", "--label", "_x", "-o", name).exit_code == 0
    assert Path(name).read_bytes().startswith(start)


def test_the_terminal_gets_a_chart_with_no_escapes_in_a_pipe():
    output = invoke("plot", "results").stdout
    assert "learning_rate=0.1 (mean of 2" in output
    assert output.count("◆") > 1
    assert "\x1b" not in output


def test_the_terminals_axis_follows_the_runs_values_and_not_their_band():
    ticks = re.findall(r"^ *(\S+)┤", invoke("plot", "slow").stdout, re.MULTILINE)
    assert ticks == ["20", "15", "10", "5"]


@pytest.mark.parametrize("rewards", [[0], [5, 5], [1e-320, 2e-320], [-1e300, 1e300]])
def test_flat_and_extreme_curves_are_drawn(tmp_path, rewards):
    output = invoke("plot", make_run(tmp_path / "odd", rewards).path).stdout
    assert any("\u2801" <= character <= "\u28ff" for character in output)


def test_a_trial_without_steps_is_drawn_by_iteration(tmp_path):
    trial = make_trial(tmp_path / "trial", [{"loss": 0.5, "training_iteration": 1}])
    assert plotted(trial, "--metric", "loss")[0]["training_iteration"] == "1"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["slow", "-o", "a.gif"], 2, "must end in .png"),
        (["slow", "--label", "A", "--label", "B"], 2, "one --label for each RUN"),
        (["slow/3"], 3, "Did you mean"),
        (["slow", "--metric", "episode_reward"], 1, f"Did you mean '{REWARD}'"),
        (["slow", "-o", "results/slow/1/result.json/a.csv"], 1, "Cannot write"),
    ],
)
def test_mistakes_are_explained(arguments, status, message):
    result = invoke("plot", *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_missing_extra_names_its_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert 'pip install ".[plot]"' in invoke("plot", "slow", "-o", "a.png").stderr
    assert plotted("slow")
