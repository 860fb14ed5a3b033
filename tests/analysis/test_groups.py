import pytest
from matplotlib.figure import Figure

from etude.analysis import Analysis, Run
from etude.analysis.curves import mean_curve, run_curve
from etude.analysis.differences import differing_keys, flat_settings, short_names
from etude.analysis.estimates import estimate
from etude.analysis.figure import draw_curves
from etude.analysis.groups import group_by_seed, joint_name
from tests.analysis.made_runs import REWARD, make_run, settings


def curve(path, *arguments, smooth=1, **options):
    return run_curve(Run(make_run(path, *arguments, **options).path), REWARD, smooth)


def test_the_interval_is_students():
    # Tables give t = 4.303 for two degrees of freedom, and the standard error is 10 / sqrt(3).
    assert estimate([10, 20, 30]) == pytest.approx((3, 20, -4.84, 44.84), abs=0.01)
    assert estimate([7]) == (1, 7, None, None)


def test_only_runs_that_differ_in_nothing_but_seed_are_grouped(tmp_path, caplog):
    make_run(tmp_path / "a", seed=1)
    make_run(tmp_path / "b", seed=2, import_paths=["/elsewhere"], checkpoint_settings={"results_dir": "r"})
    make_run(tmp_path / "c", seed=1, learning_rate=0.1)
    for name in "de":
        make_run(tmp_path / name).configuration.unlink()
    groups = group_by_seed(Analysis(tmp_path).runs)
    assert [[run.id for run in group.runs] for group in groups] == [["a", "b"], ["c"], ["d"], ["e"]]
    assert not caplog.text


def test_a_repeated_seed_gets_a_warning(tmp_path, caplog):
    for name in "ab":
        make_run(tmp_path / name)
    group_by_seed(Analysis(tmp_path).runs)
    assert "a, b share a seed" in caplog.text


@pytest.mark.parametrize(
    ("ids", "name"),
    [("a", "a"), ("a b", "a, b"), ("s/10 s/11", "s/{10,11}"), ("s1 s2 s3 s4", "s{1,...,4}")],
)
def test_a_group_has_a_short_name(ids, name):
    assert joint_name(ids.split()) == name


def test_differences_are_named_as_briefly_as_is_clear():
    flats = [flat_settings(settings(seed=seed, learning_rate=rate)) for seed, rate in [(1, 0.1), (2, 0.2)]]
    assert set(differing_keys(flats)) == {"hyperparameters.learning_rate", "env_settings.seed"}
    names = short_names(["a.extrinsic.gamma", "a.curiosity.gamma", "hyperparameters.beta"])
    assert list(names.values()) == ["extrinsic.gamma", "curiosity.gamma", "beta"]
    names = short_names(["env_settings.seed", "environment_parameters.mass.sampler_parameters.seed"])
    assert list(names.values()) == ["seed", "mass.seed"]


def test_smoothing_looks_back_over_finite_values(tmp_path):
    smoothed = curve(tmp_path / "a", [2, None, 4, 12], smooth=2)
    assert (smoothed.steps.tolist(), smoothed.values.tolist()) == ([1000, 3000, 4000], [2, 3, 8])
    assert curve(tmp_path / "b", [2, 4], smooth=50).values.tolist() == [2, 3]


def test_a_mean_covers_the_steps_that_every_run_covers(tmp_path):
    dense = curve(tmp_path / "a", [0, 10, 20, 30, 40, 50], {"lesson/length": [0, 1, 1, 1, 1, 1]})
    sparse = curve(tmp_path / "b", [30, 70], {"lesson/length": [0, 1]}, every=2000)
    mean = mean_curve([sparse, dense], "both")
    assert (mean.steps.tolist(), mean.values.tolist()) == ([2000, 3000, 4000], [20, 35, 50])
    assert [side[0] for side in mean.band] == pytest.approx(estimate([10, 30])[2:])
    assert mean.lessons == [(3000, "length", 1, False)]
    assert [tail.values.tolist() for tail in mean.tails] == [[30, 40, 50]]

    axes = Figure().add_subplot()
    draw_curves(axes, [mean], REWARD)
    band, mark, *_ = axes.collections
    assert axes.lines[0].get_ydata().tolist() == [20, 35, 50]
    assert band.get_paths()[0].vertices[:, 1].max() == mean.band[1].max()
    assert mark.get_offsets().tolist() == [[3000, 35]]
    assert axes.get_legend_handles_labels()[1] == ["both (n = 2)", "95% interval", "Lesson change"]


def test_the_axis_follows_the_runs_values_and_not_their_band(tmp_path):
    mean = mean_curve([curve(tmp_path / "a", [0, 0.2]), curve(tmp_path / "b", [0.1, 1])], "both")
    axes = Figure().add_subplot()
    draw_curves(axes, [mean], REWARD)
    assert mean.band[1].max() > 5
    assert axes.get_ylim() == pytest.approx((-0.05, 1.05))
