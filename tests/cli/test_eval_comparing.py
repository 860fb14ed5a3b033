"""`etude eval` on several runs and players: rows, differences and intervals."""

import math
import re
from pathlib import Path

import pytest
from scipy import stats

from etude.settings import dump
from tests.support.players import lines, market, policies
from tests.support.running import tiny, write
from tests.support.scoring import as_run, invoke, untrained

T2 = 4.302653  # Student's t at 0.975, with two degrees of freedom


def buyer(amount, name, **options):
    """A run that always buys this amount."""
    saved = untrained(market(**options))
    saved.weights["actor/logits/weight"][:] = 0
    saved.weights["actor/logits/bias"][amount] = 10
    path = as_run(saved, f"results/{name}")
    (path / "configuration.yaml").write_text(dump(saved.settings))


def cells(*arguments):
    return [re.split(r"\s{2,}", line.strip()) for line in invoke("eval", *arguments).stdout.splitlines()]


def around(mean, half):
    return pytest.approx([mean - half, mean + half])


def test_runs_share_the_first_ones_task_and_episodes():
    buyer(0, "a")
    buyer(2, "b", evaluation={"seed": 50, "episodes": 1}, environment_parameters={"price": 100})
    a, b = lines("a", "results/b")
    assert [(it["run"], it["episode_reward_mean"], it["seed"], it["episodes"]) for it in (a, b)] == [
        ("a", -6, 1, 3),
        ("b", -12, 1, 3),
    ]
    assert b["episode_reward_interval"] == around(-12, T2 * 3 / math.sqrt(3))
    assert (b["difference"], b["difference_interval"]) == (-6, [-6, -6])  # the seeds' charges cancel
    assert (a["difference"], a["group"]) == (0, None)
    assert [it["episode_reward_mean"] for it in lines("b", "a")] == [-750, -150]


def test_a_difference_is_paired_by_seed():
    _, later = lines(write(market()), *policies("idle", "Later"))
    # The episodes differ by -3, 0 and -6.
    assert later["difference_interval"] == around(-3, T2 * 3 / math.sqrt(3))
    (_, alone) = lines("c.yaml", *policies("idle", "Later"), "--episodes", 1)
    assert (alone["difference"], alone["difference_interval"]) == (-3, None)


def test_the_table_has_a_row_for_each_player_and_combination():
    buyer(0, "a", evaluation={"metric": "info_sum/cost", "mode": "min"})
    buyer(1, "[b]")
    assert cells("a", "[b]", "--param", "price=1,2") == [
        ["price", "Run", "Reward", "info_sum/cost", "Difference", "info/bought"],
        ["1", "a", "-6.00 ± 7.45", "6.00 ± 7.45", "-", "0.00"],
        ["1", "[b]", "-9.00 ± 7.45", "9.00 ± 7.45", "+3.00 ± 0.00", "1.00"],
        ["2", "a", "-6.00 ± 7.45", "6.00 ± 7.45", "-", "0.00"],
        ["2", "[b]", "-12.00 ± 7.45", "12.00 ± 7.45", "+6.00 ± 0.00", "1.00"],
    ]


def test_runs_that_differ_only_in_seed_get_a_mean():
    for seed, (few, many) in enumerate([(0, 2), (1, 2), (2, 1)]):
        buyer(few, f"sweep/few{seed}", seed=seed)
        buyer(many, f"sweep/many{seed}", seed=seed, behavior={"hyperparameters": {"beta": 0.1}})
    Path("results/sweep/unstarted/run_logs").mkdir(parents=True)
    result = invoke("eval", "sweep")
    assert "unstarted has no checkpoint. It is left out." in result.stderr

    found = lines("sweep", "--policy=random")
    assert [line["run"] for line in found[2:4] + found[6:]] == ["sweep/few2", "sweep/many0", "random"]
    few, many = found[0]["group"], found[5]["group"]
    assert (few["name"], few["runs"], few["difference"]) == ("beta=0.005", 3, 0)
    assert few["interval"] == around(-9, T2 * 3 / math.sqrt(3))
    welch = stats.ttest_ind([-12, -12, -9], [-6, -9, -12], equal_var=False).confidence_interval()
    assert (many["value"], many["difference"], many["difference_interval"]) == (-11, -2, pytest.approx(welch))
    assert cells("sweep")[-2][:3] == ["beta=0.005 (mean of 3 seeds)", "-9.00 ± 7.45", "-"]

    invoke("eval", "sweep", "-o", "means.csv")
    assert Path("means.csv").read_text().splitlines()[-1].startswith("beta=0.1,3,3,-11.0,")

    *_, last = lines(write(market()), *policies("idle"), "--policy=sweep")
    assert last["group"]["difference_interval"] == around(-5, T2)  # of -6, -6 and -3


def test_a_run_that_is_named_twice_is_not_two_seeds():
    buyer(0, "a")
    assert [line["group"] for line in lines("a", "a", "results/a/checkpoints/100")] == [None] * 3


def test_runs_with_one_id_go_by_their_paths():
    paths = [str(as_run(untrained(market()), f"{folder}/a")) for folder in "xy"]
    assert [line["run"] for line in lines("x/a", "y/a")] == paths


def test_a_run_that_does_not_fit_is_named_before_any_is_scored():
    buyer(0, "a")
    as_run(untrained(tiny()), "results/pole")
    result = invoke("eval", "a", "pole", "--json", status=2)
    assert "Cannot score pole." in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("metric", "values", "half"),
    [
        ("info_sum/cost", [6, 9], T2 * 3 / math.sqrt(3)),
        ("evaluation/info_max/cost", [2, 4], T2 / math.sqrt(3)),
        ("info/cost", [2, 4], T2 / math.sqrt(3)),
        ("info_sum/fee", [0, 1], 0),  # a sum, or a flag, that a player never meets is 0
        ("info/bought", [0, 1], 0),
        ("episode_length", [3, 3], 0),
        ("episode_reward_min", [-9, -12], None),
    ],
)
def test_any_metric_is_measured_though_the_run_did_not_report_it(metric, values, half):
    buyer(0, "a")
    first, second = lines("a", *policies("idle", "by_day"), "--metric", metric)
    assert [first[first["metric"]], second["value"]] == values
    assert second["difference"] == values[1] - values[0]
    assert second["interval"] == (None if half is None else around(values[1], half))


def test_one_run_shows_the_metric_with_its_interval():
    buyer(1, "a")
    assert cells("a", "--metric=info_sum/cost")[1][:2] == ["-9.00 ± 7.45", "9.00 ± 7.45"]
    assert cells("a", "--metric=info_sum/cost", "--param=price=0,1", "--param=tax=1") == [
        ["info_sum/cost", "tax=1"],
        ["price=0", "9.0 ± 7.5"],
        ["price=1", "12.0 ± 7.5"],
    ]


def test_so_does_a_run_whose_own_metric_it_is():
    buyer(1, "a", evaluation={"metric": "info_sum/cost", "mode": "min"})
    assert cells("a") == [
        ["Reward", "info_sum/cost", "info/bought", "Min reward", "Max reward", "Length"],
        ["-9.00 ± 7.45", "9.00 ± 7.45", "1.00", "-12", "-6", "3"],
    ]


def test_a_configs_results_folder_beats_the_variable_and_the_flag_beats_both(monkeypatch):
    for amount, folder in enumerate(["variable", "file", "flag"]):
        buyer(amount, f"{folder}/a")
    monkeypatch.setenv("ETUDE_RESULTS_DIR", "results/variable")
    assert lines(write(market()), "--policy=a")[0]["value"] == -6
    config = write(market(checkpoint_settings={"results_dir": "results/file"}))
    assert lines(config, "--policy=a")[0]["value"] == -9
    assert lines(config, "--policy=a", "--results-dir=results/flag")[0]["value"] == -12


def test_set_reports_more():
    buyer(1, "a")
    assert lines("a", "--set", "report=[info_mean/cost]")[0]["info_mean/cost"] == 3
    assert dict(zip(*cells("a", "--set", "report=info_min/cost"), strict=True))["info_min/cost"] == "3.00"


@pytest.mark.parametrize(
    ("metric", "words"),
    [
        ("cost", "Did you mean 'info/cost'"),
        ("info_sum/cots", "Did you mean 'info_sum/cost'"),
        ("", "not one of"),
    ],
)
def test_a_metric_that_no_episode_has_is_refused(metric, words):
    buyer(0, "a")
    result = invoke("eval", "a", "--metric", metric, "--json", "--episodes-out=e.csv", status=2)
    assert words in result.stderr and not result.stdout and not Path("e.csv").exists()


def test_intervals_count_games_and_not_agents():
    config = write(market("Crew"))
    (line,) = lines(config, *policies("idle"), "--episodes", 2)
    assert (line["episodes"], line["episode_reward_interval"]) == (4, around(3, 12.706205))  # of 2 and 4

    # Two agents earn 2, two earn 4 and four earn 6. The games move the mean, 4.5, by -5/8, -1/8 and 6/8.
    idle, one = lines(config, *policies("idle", "one"))
    assert idle["episode_reward_interval"] == around(4.5, T2 * math.sqrt(3 / 2 * (25 + 1 + 36) / 64))
    assert one["difference_interval"] == around(2, 0)
    assert "Means of 3 games" in invoke("eval", config, *policies("idle")).stderr
