"""Several panels, the clock, titles and lines, as `etude plot` draws them."""

import csv
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from etude.analysis import drawing
from tests.analysis.made_runs import REWARD, invoke, make_run

RATE = "population/hyperparameters.learning_rate"


@pytest.fixture
def sweep():
    """On Taxi, DQN comes first and has a third seed."""
    groups = [
        ("CartPole-v1", "ppo", 2),
        ("CartPole-v1", "dqn", 2),
        ("Taxi-v4", "dqn", 3),
        ("Taxi-v4", "ppo", 2),
    ]
    for number, (env, trainer, seeds) in enumerate(groups):
        columns = {"time_total_s": [90.5, 600], "learner/loss": [4, 3], "learner/note": ["a", "b"]}
        columns |= {"learner/entropy": [2, 1]} if trainer == "ppo" else {}
        for seed in range(seeds):
            path = Path("results/s", f"{number}-seed{seed}")
            make_run(path, [seed, 10 + seed], columns, seed=seed, env=env, behavior={"trainer_type": trainer})


@pytest.fixture
def drawn(monkeypatch):
    """The figure that a command would have saved."""

    def figure_of(*arguments):
        figure = Figure()
        monkeypatch.setattr(drawing, "picture", lambda path, draw: draw(figure) or b"")
        assert invoke("plot", *arguments, "-o", "a.png").exit_code == 0
        return figure

    return figure_of


def table(*arguments):
    invoke("plot", *arguments, "-o", "a.csv")
    return list(csv.reader(Path("a.csv").read_text().splitlines()))


def test_a_row_for_each_metric_and_a_column_for_each_environment(sweep, drawn):
    figure = drawn("s", "--metric", REWARD, "--metric", "learner/*")
    assert figure.axes[0].get_gridspec().get_geometry() == (3, 2)
    assert [(axes.get_ylabel(), axes.get_title()) for axes in figure.axes] == [
        (metric, env)
        for metric in ("Episode reward", "learner/loss", "learner/entropy")
        for env in ("CartPole-v1", "Taxi-v4")
    ]
    legend = [text.get_text() for text in figure.legends[0].texts]
    assert legend == ["PPO (n = 2)", "DQN (n = 2 to 3)", "95% interval"]
    styles = {(line.get_label(), line.get_color()) for axes in figure.axes for line in axes.lines}
    assert len(styles) == len({colour for _, colour in styles}) == 2


def test_the_terminal_has_the_same_panels_title_and_lines(sweep):
    lines = invoke(
        "plot", "s", "--title", "[b]Ours", "--line", "Taxi-v4=99", "--x", "time"
    ).stdout.splitlines()
    assert lines[0] == "[b]Ours"
    headings = [line for line in lines if " by " in line]
    assert headings == [f"{env}: {REWARD} by minutes" for env in ("CartPole-v1", "Taxi-v4")]
    [ruled] = [number for number, line in enumerate(lines) if "┄" * 20 in line]
    assert ruled == lines.index(headings[1]) + 2  # the top row, as the axis has grown to hold it


def test_lines_go_on_the_first_metrics_panels(sweep, drawn):
    figure = drawn("s", "--metric", REWARD, "--metric", "learner/loss", "--line", 99, "--line", "Taxi-v4=-7")
    levels = [[line.get_ydata()[0] for line in axes.lines[2:]] for axes in figure.axes]
    assert levels == [[99], [99, -7], [], []]


def test_the_clock_is_drawn_in_a_fitting_unit_and_saved_in_seconds(sweep, drawn):
    [axes] = drawn("s/0-seed0", "--x", "time").axes
    assert (axes.get_xlabel(), axes.lines[0].get_xdata()[-1]) == ("Training time (minutes)", 10)
    assert [row[1] for row in table("s/0-seed0", "--x", "time")] == ["time_total_s", "90.5", "600"]


def test_a_table_has_a_column_for_each_metric_and_keeps_environments_apart(sweep):
    heading, *rows = table("s/0-seed0", "s/3-seed1", "--metric", "*_mean", "--metric", "learner/loss")
    assert heading == ["label", "timesteps_total", REWARD, "learner/loss", "low", "high", "n"]
    assert [row[:4] for row in rows[1::2]] == [
        *(["s/0-seed0 (CartPole-v1)", "2000", "10.0", ""], ["s/3-seed1 (Taxi-v4)", "2000", "11.0", ""]),
        *(["s/0-seed0 (CartPole-v1)", "2000", "", "3.0"], ["s/3-seed1 (Taxi-v4)", "2000", "", "3.0"]),
    ]


def test_no_text_is_read_as_a_formula():
    odd = r"$\bad{$"
    for env in (odd, "other"):
        make_run(Path("results", env.strip("$").strip("\\")), [1], {odd: [1]}, env=env)
    assert (
        invoke("plot", "results", "--metric", odd, "--title", odd, "--label", odd, "-o", "a.svg").exit_code
        == 0
    )


def test_an_empty_label_leaves_the_legend_out(sweep, drawn):
    assert not drawn("s/0-seed0", "--label", "").legends


def test_a_populations_values_are_stairs_that_are_neither_smoothed_nor_averaged(drawn):
    for seed in (1, 2):
        columns = {RATE: [1e-5, 1e-3 * seed], "population/gamma": [0.9, 0.99]}
        make_run(Path("results/p", str(seed)), [1, 2], columns, seed=seed)
    rates, gammas = drawn("p", "--metric", "population/*", "--smooth", 2).axes
    assert [(axes.get_ylabel(), axes.get_yscale()) for axes in (rates, gammas)] == [
        ("learning_rate", "log"),
        ("gamma", "linear"),
    ]
    assert [line.get_label() for line in rates.lines] == ["p/1", "p/2"]
    assert rates.lines[1].get_xydata().tolist() == [[0, 1e-5], [1000, 1e-5], [1000, 2e-3], [2000, 2e-3]]
    ticks = [
        line.partition("┤")[0]
        for line in invoke("plot", "p", "--metric", RATE).stdout.splitlines()
        if "┤" in line
    ]
    assert list(map(float, ticks)) == [1e-2, 1e-3, 1e-4, 1e-5]


@pytest.mark.parametrize(
    ("env", "backend", "title"),
    [
        ("CartPole-v1", "auto", "Environment steps"),
        ("hover.py:Hover", "jax", "Environment steps"),
        ("classic/tictactoe_v3", "pettingzoo", "Agent steps"),
        ("pole.py:Pole", "auto", "Steps"),
    ],
)
def test_a_games_steps_are_its_agents(drawn, env, backend, title):
    make_run(Path("results/a"), [1], env_settings={"env": env, "backend": backend})
    assert drawn("a").axes[0].get_xlabel() == title


def test_self_play_shows_that_a_class_is_a_game(drawn):
    env = {"env": "game.py:Game", "backend": "auto"}
    make_run(Path("results/a"), [1], env_settings=env, behavior={"self_play": {"window": 10}})
    assert drawn("a").axes[0].get_xlabel() == "Agent steps"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["s", "--metric", REWARD, "--metric", "lerner/*"], 1, "No run reports 'lerner/*'"),
        (["s", "--line", "inf"], 2, "finite number"),
        (["s", "--line", "Taxi=1"], 2, "'CartPole-v1', 'Taxi-v4'"),
        (["wide", "--x", "time"], 1, "No run reports 'time_total_s'"),
        (["wide", "--metric", "*", "-o", "a.png"], 2, "64 panels, not 71"),
    ],
)
def test_mistakes_are_explained(sweep, arguments, status, message):
    make_run(Path("results/wide"), [1], {f"key{number}": [1] for number in range(70)})
    result = invoke("plot", *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
