"""Which run is best."""

import logging
import os
from collections.abc import Sequence

from etude.analysis import behaviors, metrics
from etude.analysis.finding import existing_folder, runs_in
from etude.analysis.likeness import objective_for
from etude.analysis.metrics import Score
from etude.analysis.objective import Objective
from etude.analysis.run import Run
from etude.errors import EtudeError
from etude.host.results_dir import default_results_dir

log = logging.getLogger(__name__)


class Analysis:
    """Every run at or below a folder, Etude's or Ray Tune's. The folder is searched afresh each time."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._folder = existing_folder(default_results_dir() if path is None else path)

    def __repr__(self) -> str:
        return f"Analysis({str(self._folder)!r})"

    @property
    def runs(self) -> list[Run]:
        return runs_in(self._folder)

    def best(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        *,
        behavior: str | None = None,
    ) -> Run | None:
        """The run with the best value, by default of the runs' own metric and mode.

        None, with a warning that says why, if no run has a finite one. Where runs have several behaviors,
        `behavior` or a metric such as `Runner/episode_reward_mean` chooses one.
        """
        runs, (metric, mode) = contenders(self.runs, behavior, metric, mode)
        metrics.check_choices(scope, mode)
        try:
            return rank(runs, metric, scope, mode)[0].run
        except EtudeError as error:
            log.warning("%s", error)
            return None


def contenders(
    runs: Sequence[Run], behavior: str | None, metric: str | None, mode: str | None
) -> tuple[list[Run], Objective]:
    """One behavior of each run, and what they are ranked by."""
    behavior, metric = behaviors.named(runs, behavior, metric)
    chosen = behaviors.only(runs, behavior)
    return chosen, objective_for(chosen, metric, mode)


def rank(runs: Sequence[Run], metric: str, scope: str = "last", mode: str = "max") -> list[Score]:
    """The scores, best first; ties keep the runs' order."""
    scores = scores_of(runs, metric, scope, mode)
    metrics.warn_of_mixed_lessons(scores, metric)
    return sorted(scores, key=lambda score: score.value, reverse=mode == "max")


def scores_of(runs: Sequence[Run], metric: str, scope: str, mode: str) -> list[Score]:
    """Of the runs that have one. An error says why if none has."""
    found = {run: metrics.score(run, metric, scope, mode) for run in runs}
    scores = [score for score in found.values() if score is not None]
    if not scores:
        raise EtudeError(metrics.why_no_value(runs, metric) if runs else "There are no runs to compare.")
    metrics.warn_of_left_out([run for run, score in found.items() if score is None], metric)
    return scores
