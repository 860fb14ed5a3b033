"""The learning curves that the docs show."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

import etude
from benchmarks.training import ROOT
from etude.analysis.curves import mean_curve, run_curve
from etude.analysis.figure import draw_curves

_METRIC = "episode_reward_mean"
_COLUMNS = 4


def draw(tasks: Mapping[str, tuple[Sequence[etude.Run], float]]) -> None:
    """A panel for each task: the mean training reward over seeds, its band, and RL Zoo's score."""
    rows = math.ceil(len(tasks) / _COLUMNS)
    figure = Figure(figsize=(3 * _COLUMNS, 2.3 * rows), layout="constrained")
    for place, (name, (runs, target)) in enumerate(tasks.items(), 1):
        axes = figure.add_subplot(rows, _COLUMNS, place)
        curves = [run_curve(run, _METRIC) for run in runs]
        draw_curves(axes, [mean_curve(curves, name)], _METRIC)
        axes.axhline(target, color="0.4", linestyle="--", linewidth=0.8)
        values = [target, *(value for curve in curves for value in curve.values)]
        margin = 0.08 * (max(values) - min(values))  # a few seeds' band can be far wider than any curve
        trainer, _, env = name.partition("/")
        axes.set(
            title=f"{trainer.upper()}, {env}",
            xlabel="",
            ylabel="",
            ylim=(min(values) - margin, max(values) + margin),
        )
    figure.supxlabel("Steps")
    figure.supylabel("Mean reward of training episodes")
    figure.savefig(ROOT / "docs" / "images" / "scores.png", dpi=110)
