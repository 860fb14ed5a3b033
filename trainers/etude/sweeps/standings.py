"""Ranking combinations by their mean over seeds."""

from collections.abc import Iterable

from etude.analysis.estimates import Estimate, estimate
from etude.analysis.metrics import reduce_values
from etude.sweeps.state import Combination

_PLACES = {"finished": 0, None: 1, "stopped early": 2, "failed": 3}


def mean_value(combination: Combination) -> float | None:
    return reduce_values((trial.value for trial in combination.trials), "avg")


def interval(combination: Combination) -> Estimate | None:
    values = [trial.value for trial in combination.trials if trial.value is not None]
    return estimate(values) if values else None


def ranked(combinations: Iterable[Combination], mode: str) -> list[Combination]:
    """Best first. Means compare only after equal training, and a lucky seed does not excuse a failed one."""

    def place(combination: Combination) -> tuple[int, int, bool, float]:
        mean = mean_value(combination)
        rungs = len(combination.rung_means) if combination.outcome == "stopped early" else 0
        loss = (mean or 0) * (-1 if mode == "max" else 1)
        return _PLACES[combination.outcome], -rungs, mean is None, loss

    return sorted(combinations, key=place)
