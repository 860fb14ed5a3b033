"""The plot of Elo that the docs show."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.figure import Figure

import etude
from benchmarks.training import ROOT
from etude.analysis.curves import run_curve
from etude.analysis.figure import draw_curves

_METRIC = "self_play/elo"


def draw_elo(runs: Sequence[etude.Run]) -> None:
    """A line for each seed, and no mean: a rating compares a policy only with its own past."""
    curves = [
        replace(curve, label=f"Seed {run.settings['env_settings']['seed']}")
        for run in runs
        if (curve := run_curve(run, _METRIC))
    ]
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    draw_curves(axes, curves, _METRIC)
    axes.set(title="Tic-tac-toe, by self-play", xlabel="Steps of the learning side", ylabel="Elo")
    axes.legend(frameon=False)
    figure.savefig(ROOT / "docs" / "images" / "elo.png", dpi=130)
