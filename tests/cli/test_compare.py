import csv
import io
import json
from pathlib import Path

import pytest

import etude
from tests.analysis.made_runs import INF, NAN, REWARD, invoke, json_lines, make_nan_trials, make_run

CHANCE = "probability_of_improvement"
KEYS = ["environment", "label", "n", "mean", "iqm", "low", "high"]
KEYS += ["steps_to_threshold", "seconds_to_threshold", "reached", CHANCE]


def group(name, *series, trainer="ppo", **changes):
    """A run for each series of rewards, which reports every 1,000 steps and 1.5 seconds."""
    for seed, rewards in enumerate(series):
        path = Path("results", name, str(seed))
        folder = make_run(path, seed=seed, behavior={"trainer_type": trainer}, **changes)
        with folder.results.open("w") as file:  # Etude's own writer has no NaN
            for n, reward in enumerate(rewards, 1):
                print(
                    json.dumps({"timesteps_total": 1000 * n, "time_total_s": 1.5 * n, REWARD: reward}),
                    file=file,
                )


@pytest.fixture
def two_trainers():
    """PPO's last values are 10, 20 and 60. DQN's are 20, 30, 40 and 110, and one of its seeds has none."""
    group("ppo", [0, 10], [50, 20, NAN], [0, 0, 0, 60])
    group("dqn", [20], [INF, 30], [0, None, 40], [0, 0, 0, 0, 0, 0, 110], [NAN], trainer="dqn")


def rows(*arguments):
    return json_lines(invoke("compare", *arguments, "--json"))


def column(key, *arguments):
    return [row[key] for row in rows(*arguments)]


def test_every_number_of_a_table_worked_out_by_hand(two_trainers):
    result = invoke("compare", "ppo", "dqn", "--baseline", "PPO", "--threshold", 30, "--json")
    ppo, dqn = json_lines(result)
    assert list(ppo) == KEYS
    # PPO reaches 30 in rows 1 and 4, and DQN in rows 2, 3 and 7. Of the 12 pairs, DQN wins 8 and ties 1.
    assert list(ppo.values()) == ["CartPole-v1", "PPO", 3, 30, 30, 10, 60, 2500, 3.75, 2, None]
    assert list(dqn.values()) == ["CartPole-v1", "DQN", 4, 50, 35, 20, 110, 3000, 4.5, 3, 8.5 / 12]
    assert f"Left out, with no finite value of {REWARD}: dqn/4" in result.stderr
    assert "fewer than three" not in result.stderr


def test_mode_and_scope_are_those_of_best(two_trainers):
    assert column("mean", "ppo", "--scope", "all") == [40]
    low = rows("ppo", "dqn", "--mode", "min", "--threshold", 0, "--baseline", "PPO")
    assert [(it["reached"], it["steps_to_threshold"], it[CHANCE]) for it in low] == [
        (2, 1000, None),
        (2, 1000, 3.5 / 12),
    ]
    assert column("mean", "ppo", "--metric", "time_total_s") == [4.5]


def test_a_threshold_that_none_reached_differs_from_none_given(two_trainers):
    for arguments, reached in [((), None), (("--threshold", 999), 0)]:
        assert list(rows("ppo", *arguments)[0].values())[-4:] == [None, None, reached, None]


def test_each_environment_has_its_own_baseline_and_threshold(two_trainers):
    group("taxi/ppo", [-9], [-9], env="Taxi-v4")
    group("taxi/dqn", [-50], [-9], trainer="dqn", env="Taxi-v4")
    found = rows("results", "--baseline", "PPO", "--threshold", "Taxi-v4=-10", "--threshold", 100)
    assert [(it["environment"], it["label"], it["reached"], it[CHANCE]) for it in found] == [
        *(("CartPole-v1", "DQN", 1, 8.5 / 12), ("CartPole-v1", "PPO", 0, None)),
        *(("Taxi-v4", "DQN", 1, 0.25), ("Taxi-v4", "PPO", 2, None)),
    ]
    assert column("label", "results", "--label", "Ours", "--label", "Theirs") == ["Ours", "Theirs"] * 2
    assert column("label", "ppo", "taxi/ppo", "--label", "A", "--label", "A") == ["A", "A"]
    lacking = invoke("compare", "ppo", "dqn", "taxi/dqn", "--baseline", "PPO")
    assert "no baseline 'PPO' in 'Taxi-v4'" in lacking.stderr


def test_two_seeds_get_no_interval_and_unfinished_runs_a_warning():
    group("few", [1], [3], status="interrupted")
    result = invoke("compare", "few", "--label", "Few", "--json")
    assert [(it["iqm"], it["low"], it["high"]) for it in json_lines(result)] == [(2, None, None)]
    assert "fewer than three seeds, there is no interval for 'Few'" in result.stderr
    assert "not finished, and count as they stand: few/0, few/1" in result.stderr


def test_tunes_trials_are_compared_and_one_without_a_value_keeps_its_row(tmp_path):
    make_nan_trials(tmp_path / "tune")
    found = rows(tmp_path / "tune", "--threshold", 50, "--baseline", "variant=2")
    assert [(it["label"], it["n"], it["mean"], it["steps_to_threshold"], it[CHANCE]) for it in found] == [
        *(("variant=0", 1, 3, 2000, 0), ("variant=1", 0, None, None, None)),
        *(("variant=2", 1, 40, None, None), ("variant=3", 1, 60, 2000, 1)),
    ]
    assert invoke("compare", tmp_path / "tune").stdout.split()[0] == "Label"


def test_the_table_has_the_columns_that_were_asked_for(two_trainers):
    def table(*arguments):
        return [" ".join(line.split()) for line in invoke("compare", *arguments).stdout.splitlines()]

    assert table("ppo", "dqn", "--baseline", "PPO", "--threshold", 30) == [
        "Environment Label n Mean IQM 95% bootstrap Reached Steps Seconds P(better)",
        "CartPole-v1 PPO 3 30.00 30.00 10.00 to 60.00 2 2,500 3.75 baseline",
        "CartPole-v1 DQN 4 50.00 35.00 20.00 to 110.00 3 3,000 4.50 0.71",
    ]
    assert table("ppo")[0] == "Environment Label n Mean IQM 95% bootstrap"


@pytest.mark.parametrize(
    ("form", "label", "expected"),
    [
        ("table", "[red]:smile:\x1b[2J", r"[red]:smile:\x1b[2J"),
        ("csv", '=SUM(A1),"x"', '''"'=SUM(A1),""x""",3,-2.0,'''),
        ("markdown", "a|b *c* <i>\n$x_1$", r"| a\|b \*c\* \<i\>\\n\$x_1\$ | 3 | -2.000 |"),
        ("latex", r"\input{a} 5% & b_1", r"& \textbackslash{}input\{a\} 5\% \& b\_1 & 3 & $-$2.000 &"),
        ("latex", "[1] --x -2 ^~#$", r"& {[}1] -{}-x -2 \textasciicircum{}\textasciitilde{}\#\$ &"),
    ],
)
def test_a_label_stays_text(form, label, expected):
    group("a", [-1], [-2], [-3])
    assert expected in invoke("compare", "a", "--label", label, "--format", form).stdout


def test_csv_and_python_give_what_json_does(two_trainers):
    arguments = "ppo", "dqn", "--baseline", "PPO", "--threshold", 30
    expected = rows(*arguments)
    assert etude.compare("ppo", Path("results/dqn"), baseline="PPO", threshold=30) == expected
    assert etude.compare(*etude.Analysis("results/ppo").runs)[0]["iqm"] == 30
    assert list(csv.DictReader(io.StringIO(invoke("compare", *arguments, "--format", "csv").stdout))) == [
        {key: "" if value is None else str(value) for key, value in row.items()} for row in expected
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--baseline", "SAC"], 2, "The labels are 'PPO', 'DQN'"),
        (["--label", "A", "--label", "A", "--baseline", "A"], 2, "several groups in one environment"),
        (["--label", "A"], 2, "one --label for each RUN (2)"),
        (["--threshold", "high"], 2, "neither a number nor ENV=NUMBER"),
        (["--threshold", "nan"], 2, "finite number"),
        (["--threshold", "Taxi=1"], 2, "Theirs are 'CartPole-v1'"),
        (["--threshold", "1", "--threshold", "2"], 2, "once for each environment"),
        (["--json", "--format", "csv"], 2, "not both"),
        (["--metric", "episode_reward"], 1, f"Did you mean '{REWARD}'"),
        (["sac"], 3, "sac"),
    ],
)
def test_mistakes_are_explained(two_trainers, arguments, status, message):
    result = invoke("compare", "ppo", "dqn", *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
