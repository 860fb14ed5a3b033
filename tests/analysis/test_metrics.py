import pytest

from etude.analysis import Analysis, Run
from etude.analysis.metrics import DEFAULT_METRICS, default_metric, reduce_values, score
from etude.settings.measures import INFO_KINDS
from tests.analysis.made_runs import INF, NAN, REWARD, make_run, make_trial

EVALUATION, _, LAST_100, _ = DEFAULT_METRICS
SERIES = [100, NAN, -4, *range(1, 9), None, 9, INF, "null", 10, -INF, 10**400, NAN]


@pytest.mark.parametrize(
    ("scope", "mode", "expected"),
    [
        ("last", "max", 10),
        ("all", "max", 100),
        ("all", "min", -4),
        ("avg", "max", 151 / 12),
        ("last-5-avg", "max", 8),
        ("last-10-avg", "min", 5.5),
    ],
)
def test_scopes_see_only_finite_values(tmp_path, scope, mode, expected):
    run = Run(make_trial(tmp_path / "a", [{"x": value} for value in SERIES] + [{}]))
    assert reduce_values(SERIES, scope, mode) == score(run, "x", scope, mode).value == expected


def test_a_mean_of_huge_values_is_finite():
    assert reduce_values([1.5e308] * 3, "avg") == 1.5e308


def test_the_default_metric_is_the_first_that_every_run_reports(tmp_path):
    make_run(tmp_path / "a", [1, 2], {EVALUATION: [5, ...], LAST_100: [1, 1]})
    make_run(tmp_path / "just started")
    assert default_metric(Analysis(tmp_path).runs) == EVALUATION
    make_run(tmp_path / "b", [1], {LAST_100: [1]})
    assert default_metric(Analysis(tmp_path).runs) == LAST_100
    make_run(tmp_path / "c", [1])
    assert default_metric(Analysis(tmp_path).runs) == REWARD


def test_best_is_a_run_or_none(tmp_path, caplog):
    make_run(tmp_path / "a", [None])
    assert Analysis(tmp_path).best(REWARD) is None
    assert "No run has a finite value" in caplog.text
    folder = make_run(tmp_path / "b", [-3])
    assert Analysis(tmp_path).best(REWARD, mode="max", scope="last") == Run(folder.path)


@pytest.mark.parametrize(
    ("metric", "scope", "warns"),
    [(REWARD, "last", True), (REWARD, "avg", True), (REWARD, "all", False), (EVALUATION, "last", False)],
)
def test_training_rewards_from_different_lessons_get_a_warning(tmp_path, caplog, metric, scope, warns):
    make_run(tmp_path / "easy", [1, 9], {"lesson/length": [0, 0], EVALUATION: [1, 1]})
    make_run(tmp_path / "hard", [8, 2], {"lesson/length": [0, 2], EVALUATION: [1, 1]})
    Analysis(tmp_path).best(metric, scope=scope)
    assert ("different lessons of 'length' (easy in lesson 1, hard in lesson" in caplog.text) == warns


@pytest.mark.parametrize("kind", INFO_KINDS)
@pytest.mark.parametrize("section", ["", "evaluation/"])
def test_so_does_each_measure_of_training(tmp_path, caplog, section, kind):
    metric = f"{section}{kind}/cost"
    make_run(tmp_path / "easy", [1], {"lesson/length": [0], metric: [1]})
    make_run(tmp_path / "hard", [8], {"lesson/length": [2], metric: [5]})
    Analysis(tmp_path).best(metric)
    assert ("different lessons" in caplog.text) == (not section)
