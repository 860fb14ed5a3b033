import pytest

import etude
from tests.support.running import clockless, command, rows, support, tiny, write

LEDGER = support("ledger.py:Ledger")

BY_HAND = {
    "reward": 4,
    "episode_length": 4,
    "info_sum/cost": 10,
    "info_mean/cost": 2.5,
    "info_min/cost": 1,
    "info_max/cost": 4,
    "info_mean/store/stock": 7.5,
    # Only every other episode has these, and only in two of its steps.
    "info_sum/fee": 4,
    "info_mean/fee": 4,
    "info_min/fee": 2,
    "info_sum/late": 1,
    "info_mean/late": 0.25,
    "info_min/late": 0,
    "info_max/late": 0.5,
}


def ledger(env_kwargs=None, **top):
    return tiny(env=LEDGER, env_settings={"env_kwargs": env_kwargs or {}}, **top)


@pytest.mark.slow
def test_each_measure_is_in_the_rows_and_the_evaluation_with_any_number_of_workers():
    config = ledger(report=list(BY_HAND), evaluation={"episodes": 4})
    command("learn", write(config), "--run-id", "a", "--set", "env_settings.num_workers=2")
    last = rows("results/a")[-1]
    assert {key: last[key] for key in BY_HAND} == BY_HAND
    assert {key: last[f"evaluation/{key}"] for key in BY_HAND} == BY_HAND
    etude.learn(config, run_id="b")
    assert clockless("results/b") == clockless("results/a")


def test_a_resume_in_the_middle_of_an_episode_keeps_its_totals():
    config = ledger(report=list(BY_HAND))
    own = config["behaviors"]["Agent"]
    own["hyperparameters"] |= {"buffer_size": 132, "learning_rate_schedule": "constant"}  # 33 ticks
    own |= {"max_steps": 528, "summary_freq": 132}
    etude.learn(config, run_id="whole")
    etude.learn(config, run_id="cut", overrides={"max_steps": 132})
    etude.learn(config, run_id="cut", resume=True)
    cut, whole = ([[row[key] for key in BY_HAND] for row in rows(f"results/{it}")] for it in ("cut", "whole"))
    assert cut == whole and len(cut) == 4


def test_a_measure_that_a_rule_or_a_metric_names_is_reported_unasked():
    config = ledger(stop={"info_sum/cost": 10}, evaluation={"metric": "info_max/cost", "interval": 1})
    etude.learn(config, run_id="a")
    (row,) = rows("results/a")
    assert (row["done"], row["evaluation/info_max/cost"]) == (True, 4)


@pytest.mark.parametrize(
    ("measure", "threshold", "lesson"),
    [("info_sum/cost", 9.5, 1), ("info_sum/cost", 10, 0), ("info_sum/fee", 3.5, 1), ("info_sum/fee", 4.5, 0)],
)
def test_a_lesson_takes_the_same_measures_without_reporting_them(measure, threshold, lesson):
    criteria = {"measure": measure, "threshold": threshold, "min_lesson_length": 32}
    lessons = [{"name": "a", "value": 0, "completion_criteria": criteria}, {"name": "b", "value": 1}]
    etude.learn(ledger(environment_parameters={"level": {"curriculum": lessons}}), run_id="a")
    last = rows("results/a")[-1]
    assert last["lesson/level"] == lesson and measure not in last


@pytest.mark.parametrize(
    ("measure", "odd", "warning"),
    [
        (
            "info_sum/costs",
            None,
            "yet. Until one does, it is null. Did you mean 'cost'",
        ),
        ("info_sum/odd", "nan", "An episode's info_sum/odd was nan"),
    ],
)
def test_a_measure_with_no_value_is_null_and_warns_once(measure, odd, warning, caplog):
    etude.learn(ledger({"odd": odd}, report=measure), run_id="a")
    assert {row[measure] for row in rows("results/a")} == {None}
    assert caplog.text.count(warning) == 1


def test_a_key_that_holds_no_number_is_named():
    with pytest.raises(etude.TrainingError, match=r"gave \[1, 2\] as info\['odd'\]"):
        etude.learn(ledger({"odd": [1, 2]}, report="info_sum/odd"), run_id="a")


@pytest.mark.parametrize(
    ("measure", "hint"), [("info_summ/cost", "info_sum/cost"), ("progress", "is not one of")]
)
def test_a_misspelt_measure_is_refused_with_its_line(measure, hint):
    done = command("etude", "check", write(ledger(report=[measure])), status=2)
    assert "c.yaml:" in done.stderr and hint in done.stderr
