"""`etude eval` on games with several behaviors, and against opponents."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import etude
from tests.agents.test_commands import CHASE, bests, chase, lines, table
from tests.support.invoking import put
from tests.support.running import rows, support, write
from tests.support.scoring import invoke
from tests.support.several import of, several

REWARD, RATES = "episode_reward_mean", ("win_rate", "draw_rate", "loss_rate")
PERFECT, TAKES_ONE = support("teams.py:perfect"), support("teams.py:takes_one")
BRIEF = {"max_steps": 256, "summary_freq": 128}


def nim(sticks, behaviors=("player",), own=None, **top):
    return several(
        "Nim", dict.fromkeys(behaviors, BRIEF | (own or {})), {"env_kwargs": {"sticks": sticks}}, **top
    )


def read(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    etude.learn(chase(), results_dir=folder, run_id="chase")
    sides = nim(None, ("left", "right"), evaluation={"interval": 128, "episodes": 20})
    sides["behaviors"]["right"]["max_steps"] = 512
    etude.learn(sides, results_dir=folder, run_id="sides")
    etude.learn(
        nim(None, own={"self_play": {"save_steps": 100}}, evaluation={"episodes": 21}),
        results_dir=folder,
        run_id="duel",
    )
    return folder


@pytest.fixture(autouse=True)
def results(trained):
    shutil.copytree(trained, "results")


@pytest.mark.parametrize(("opponent", "rates"), [(PERFECT, [0.5, 0, 0.5]), (TAKES_ONE, [1, 0, 0])])
def test_a_player_takes_each_seat_in_turn(opponent, rates):
    """From 7 sticks the first seat can always win. Whoever takes one leaves 6, and so does the second."""
    arguments = "eval", write(nim(7)), "--policy", PERFECT, "--opponent", opponent, "--episodes", "4"
    [line] = lines(*arguments, "--metric", "win_rate", "--episodes-out", "e.csv", "--trace", "t.csv")
    assert [line[key] for key in RATES] == rates
    assert (line["value"], line["opponent"], line["episodes"]) == (rates[0], opponent, 4)
    second = "loss" if rates[2] else "win"
    assert [(it["agent"], it["outcome"]) for it in read("e.csv")] == [("left", "win"), ("right", second)] * 2
    seats = {("0", "left"), ("1", "right"), ("2", "left"), ("3", "right")}
    assert {(it["episode"], it["agent"]) for it in read("t.csv")} == seats
    assert len(read("t.csv")) == sum(int(it["length"]) for it in read("e.csv"))
    assert "behavior" not in line | read("e.csv")[0] | read("t.csv")[0]


def test_the_table_has_the_rates_and_their_intervals():
    text = invoke("eval", write(nim(7)), "--policy", PERFECT, "--opponent", PERFECT, "--episodes", "4").stdout
    heading, row = table(text)
    assert heading[:4] == ["Reward", *RATES]
    assert row[3:6] == ["0.500", "±", "0.919"]  # Student's, of 1, 0, 1, 0


def test_self_play_is_scored_as_its_evaluation_was():
    [line], last = lines("eval", "duel"), rows("results/duel")[-1]
    assert line["opponent"] == "random"
    assert [line[key] for key in (REWARD, *RATES)] == [last[f"evaluation/{key}"] for key in (REWARD, *RATES)]
    [mirror] = lines(
        "eval", "duel", "--opponent", "duel", "--set", "env_settings.env_kwargs.sticks=7", "--episodes", "2"
    )
    assert mirror["win_rate"] == 0.5


def test_the_settings_opponent_is_the_default():
    config = write(nim(7, own={"self_play": {"window": 2}}, evaluation={"opponent": PERFECT}))
    assert lines("eval", config, "--policy", TAKES_ONE)[0]["loss_rate"] == 1


def test_each_behavior_has_a_row():
    runner, chaser = lines("eval", "chase", "--episodes", "2", "-o", "s.csv")
    assert [(it["behavior"], it[REWARD], it["episodes"]) for it in (runner, chaser)] == [
        ("Runner", 4, 2),
        ("Chaser", -8, 4),
    ]
    assert (chaser["group_reward_mean"], "group_reward_mean" in runner) == (2, False)
    assert runner["timesteps_total"] == of(rows("results/chase"), "Runner")[-1]["timesteps_total"]
    assert [(it["behavior"], it[REWARD]) for it in read("s.csv")] == [("Runner", "4.0"), ("Chaser", "-8.0")]
    assert [line[:2] for line in table(invoke("eval", "chase").stdout)] == [
        ["Behavior", "Reward"],
        ["Runner", "4.00"],
        ["Chaser", "-8.00"],
    ]
    [line] = lines(
        "eval",
        "chase",
        "--metric",
        "Chaser/group_reward",
        "--set",
        "report=group_reward",
        "--episodes-out",
        "e.csv",
    )
    assert (line["metric"], line["value"], line["interval"], line["group_reward"]) == (
        "group_reward_mean",
        2,
        [2, 2],
        2,
    )
    assert {it["group_reward"] for it in read("e.csv")} == {"2.0"}


@pytest.mark.parametrize("scored", [["Runner", "Chaser"], ["Chaser"]])
def test_files_hold_each_scored_episode_and_step_once(scored):
    chosen = [] if scored[1:] else ["--behavior", *scored]
    invoke("eval", "chase", *chosen, "--episodes", "1", "--episodes-out", "e.csv", "--trace", "t.csv")
    agents = [(it[:-2], it) for it in CHASE["lives"] if it[:-2] in scored]
    assert [(it["behavior"], it["agent"]) for it in read("e.csv")] == agents
    assert sorted((it["behavior"], it["agent"]) for it in read("t.csv")) == sorted(agents * 4)


def test_a_grid_is_shown_and_drawn_for_each_behavior():
    grid = "--episodes", "1", "--param", "kwargs.pay.Runner_0=1,3"
    assert [it[REWARD] for it in lines("eval", "chase", *grid, "-o", "g.svg")] == [4, 12, -8, -8]
    assert "chase (Chaser)" in Path("g.svg").read_text()
    maps = invoke("eval", "chase", *grid, "--param", "kwargs.pay.Chaser_0=0,1", "--metric", "reward").stdout
    assert [line[:2] for line in table(maps) if "Reward" in line] == [
        ["Reward", "(Runner)"],
        ["Reward", "(Chaser)"],
    ]


def test_each_behavior_plays_from_its_own_best_checkpoint():
    found = lines("eval", "sides", "--checkpoint", "best")
    assert {it["behavior"]: int(Path(it["checkpoint"]).name) for it in found} == bests("results/sides")
    for line in found:
        own = of(rows("results/sides"), line["behavior"])
        assert line[REWARD] == max(row[f"evaluation/{REWARD}"] for row in own)


def test_a_policy_replaces_only_the_behavior_that_is_named():
    put(
        "spy.py",
        """
        from pathlib import Path

        def act(observation):
            Path(f"seat{int(observation['observation'][-1])}").touch()
            return 0
    """,
    )
    invoke("eval", "sides", "--policy", "spy.py:act", "--behavior", "right")
    assert [path.name for path in Path().glob("seat*")] == ["seat1"]
    [alone], [again] = (
        lines("eval", "sides", "--behavior", "right", *it) for it in ([], ["--policy", "sides"])
    )
    assert alone[REWARD] == again[REWARD] == lines("eval", "sides")[1][REWARD]
    invoke("eval", "sides", "--policy", "spy.py:act")
    assert Path("seat0").exists()


def test_a_fixed_behavior_plays_from_the_weights_that_the_run_stored():
    config = nim(None, ("left", "right"), evaluation={"episodes": 20})
    config["behaviors"]["right"] = {"policy": "duel"}
    run = etude.learn(config)
    shutil.rmtree("results/duel")
    [line] = lines("eval", "ppo")
    assert (line["behavior"], line[REWARD]) == ("left", run.results[-1][f"evaluation/{REWARD}"])
    assert "right plays as duel" in invoke("show", "ppo").stdout


def test_a_fixed_script_is_not_replaced_by_a_policy():
    config = nim(8, ("left", "right"))
    config["behaviors"]["right"] = {"policy": PERFECT}
    assert [it[REWARD] for it in lines("eval", write(config), "--policy", "random")] == [-1]


def test_inference_scores_the_behavior_that_is_named():
    config = write(chase())
    assert len(lines("learn", config, "--run-id", "chase", "--inference")) == 2
    [line] = lines("learn", config, "--run-id", "chase", "--inference", "--behavior", "Chaser")
    assert line[REWARD] == -8


def test_a_game_is_filmed_once_and_with_its_opponent():
    put(
        "filmed.py",
        """
        import json
        import numpy as np
        from tests.support.teams import Nim

        class Filmed(Nim):
            def __init__(self, render_mode=None, sticks=None):
                super().__init__(sticks=7)

            def render(self):
                with open("frames", "a") as file:
                    print(self.left, file=file)
                return np.zeros((16, 16, 3), np.uint8)
    """,
    )
    filmed = "--set", "env_settings.env=filmed.py:Filmed", "--video", "v.gif", "--policy", TAKES_ONE

    def frames(*arguments):
        Path("frames").write_text("")
        invoke("eval", *arguments, *filmed)
        return list(map(json.loads, Path("frames").read_text().split()))

    assert frames("sides") == [7, 6, 5, 4, 3, 2, 1, 0]
    assert frames("duel", "--opponent", PERFECT) == [7, 6, 4, 3, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("chase --behavior Runer", "Did you mean 'Runner'"),
        ("chase --metric win_rate", "needs an opponent"),
        ("duel --metric group_reward", "No team was given"),
        ("duel --opponent chase", "none named 'player'"),
    ],
)
def test_what_cannot_be_scored_is_refused(arguments, message):
    assert message in invoke("eval", *arguments.split(), status=2).stderr
