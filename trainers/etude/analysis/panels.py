"""What a plot shows: a panel of curves for each metric, environment and behavior."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from etude.analysis import behaviors, lineup, metrics
from etude.analysis.curves import SECONDS, Curve, is_held, mean_curve, run_curves, step_key
from etude.analysis.differences import is_game
from etude.analysis.likeness import objective_for
from etude.analysis.lineup import Entrant, Facet, runs_of
from etude.analysis.resumes import task_changes
from etude.analysis.run import Run, keeping_settings, last_row
from etude.errors import EtudeError
from etude.text.messages import printable

log = logging.getLogger(__name__)

Wanted = tuple[str | None, str]  # a behavior, or None for all; and a key, which may hold `*`

_TIME_UNITS = {"hours": 3600, "minutes": 60}
_FEWEST_UNITS = 3  # along a time axis, or else a smaller unit is taken
_WIDE_RANGE = 10  # held values that span this factor get a logarithmic axis


@dataclass(frozen=True)
class Panel:
    metric: str
    x: str  # a result key; once drawn, it may be a unit of time
    curves: Sequence[Curve]
    facet: Facet = Facet()  # noqa: RUF009  a tuple
    lines: Sequence[float] = ()  # for reference
    is_game: bool | None = False  # None if that is not known

    @property
    def is_logarithmic(self) -> bool:
        values = np.concatenate([*(curve.values for curve in self.curves), self.lines])
        return is_held(self.metric) and bool(0 < values.min() <= values.max() / _WIDE_RANGE)

    def as_drawn(self) -> "Panel":
        """With held values as stairs, and time in the unit that suits it."""
        curves = [_stairs(it) if is_held(self.metric) else it for it in self.curves]
        if self.x != SECONDS:
            return replace(self, curves=curves)
        end = max(curve.end for curve in curves)
        name, size = next((it for it in _TIME_UNITS.items() if end >= _FEWEST_UNITS * it[1]), ("seconds", 1))
        return replace(self, x=name, curves=[_scaled(curve, size) for curve in curves])


def plot(
    runs_by_name: Sequence[Sequence[Run]],
    keys: Sequence[str] = (),
    *,
    behavior: str | None = None,
    labels: Sequence[str] = (),
    no_group: bool = False,
    by_time: bool = False,
    smooth: int = 1,
    lines: Sequence[tuple[str, float]] = (),
) -> list[Panel]:
    """The panels, by metric and then by facet. The lines are the first metric's."""
    every = [run for runs in runs_by_name for run in runs]
    asked = [behaviors.named(every, behavior, key) for key in keys or [""]]
    owner = asked[0][0] if len({name for name, _ in asked}) == 1 else None
    parts = [behaviors.each(list(map(keeping_settings, runs)), owner) for runs in runs_by_name]
    entrants = lineup.line_up(parts, labels, no_group)
    lineup.check_levels("line", lines, entrants)
    runs = runs_of(entrants)
    wanted = [(name, key or objective_for(runs, by_environment=True).metric) for name, key in asked]
    panels = _panels(entrants, wanted, SECONDS if by_time else step_key(runs), smooth, lines)
    if keys:  # for its warnings, now that the first metric has a name
        objective_for(runs, panels[0].metric, by_environment=True)
    for run in {run.path: run for run in runs}.values():
        if changes := task_changes(run):
            log.warning("The task of %s %s.", printable(run.id), changes)
    return panels


def _panels(
    entrants: Sequence[Entrant],
    wanted: Sequence[Wanted],
    x: str,
    smooth: int,
    lines: Sequence[tuple[str, float]],
) -> list[Panel]:
    patterns = [re.compile(".*".join(map(re.escape, key.split("*"))), re.DOTALL) for _, key in wanted]
    found = {run: run_curves(run, patterns, smooth, x) for run in runs_of(entrants)}
    chosen: dict[str, dict[Facet, list[Entrant]]] = {}
    for (behavior, key), pattern in zip(wanted, patterns, strict=True):
        asked = [it for it in entrants if behavior is None or it.facet.behavior in (None, behavior)]
        own = runs_of(asked)
        matches = {name: None for run in own for name in found[run] if pattern.fullmatch(name)}
        if key != x:
            matches.pop(x, None)
        if not matches:
            raise EtudeError(_why_no_curve(own, key, x))
        for metric in matches:
            chosen.setdefault(metric, {}).update(lineup.by_facet(asked))
            if metric == key:  # a pattern takes what there is
                metrics.warn_of_left_out([run for run in own if metric not in found[run]], metric)

    def curves_of(entrant: Entrant, metric: str) -> list[Curve]:
        members = [found[run][metric] for run in entrant.group.runs if metric in found[run]]
        mean = mean_curve(members, entrant.label) if members else None
        return [mean] if mean else members

    return [
        Panel(
            metric,
            x,
            curves,
            facet,
            () if place else lineup.levels_of(facet, lines),
            _is_game(own),
        )
        for place, (metric, facets) in enumerate(chosen.items())
        for facet, own in facets.items()
        if (curves := [curve for it in own for curve in curves_of(it, metric)])
    ]


def _is_game(entrants: Sequence[Entrant]) -> bool | None:
    """They share an environment, so any of them may tell."""
    answers = {is_game(it.group.settings) for it in entrants} - {None}
    return any(answers) if answers else None


def titles_of(panels: Sequence[Panel]) -> list[str]:
    """Each one's behavior, if it is one of several, and its environment, if the panels have several."""
    is_one = len({panel.facet.environment for panel in panels}) == 1
    return [(it.facet.behavior or "") if is_one else it.facet.title for it in panels]


def _why_no_curve(runs: Sequence[Run], key: str, x: str) -> str:
    if any(map(last_row, runs)) and not any(metrics.reports(run, x) for run in runs):
        return printable(f"No run reports '{x}', which the curves are drawn by.")
    return metrics.why_no_value(runs, key)


def _stairs(curve: Curve) -> Curve:
    """A row's value was in force since the row before."""
    return Curve(curve.label, np.append(0, curve.steps).repeat(2)[1:-1], curve.values.repeat(2))


def _scaled(curve: Curve, unit: float) -> Curve:
    lessons = [it._replace(steps=it.steps / unit) for it in curve.lessons]
    tails = [_scaled(tail, unit) for tail in curve.tails]
    return replace(curve, steps=curve.steps / unit, lessons=lessons, tails=tails)
