"""Scoring a saved policy on every combination of some parameters' values."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from etude.core.episode import Episode
from etude.errors import SettingsError
from etude.inference.evaluation import Evaluation
from etude.inference.saved import SavedPolicy
from etude.settings.parameters import Constant, Lesson, Parameter
from etude.settings.reading import read_yaml
from etude.settings.tree import Place, Report, in_order, is_blank

log = logging.getLogger(__name__)

Grid = Mapping[str, Sequence[Any]]


class Score(NamedTuple):
    parameters: dict[str, Any]  # one value for each name in the grid
    first_seed: int
    episodes: list[Episode]


def parse_grid(assignments: Iterable[str]) -> Grid:
    """Read the texts of `--param NAME=A,B,C`. Values get their types as in a config."""
    grid: dict[str, list[Any]] = {}
    report = Report()
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        place = Place("--param", path=(name,))
        misspelt = SettingsError(f"--param: Expected NAME=A,B,C, not '{assignment}'.")
        try:
            items = read_yaml(f"[{text}]", place, report).tree
        except SettingsError:
            raise misspelt from None
        if not name or not isinstance(items, list) or not items or any(map(is_blank, items)):
            raise misspelt
        if name in grid:
            raise SettingsError(place.say("It is given twice. List its values once, with commas."))
        try:
            grid[name] = [Constant.model_validate({"value": item}, context=report).value for item in items]
        except ValueError as error:
            raise misspelt from error
    for warning in in_order(report.warnings):
        log.warning("%s", warning)
    report.raise_errors()
    return grid


def evaluations(
    saved: SavedPolicy, grid: Grid, first_seed: int | None, env_kwargs: Mapping[str, Any] = {}
) -> Iterator[tuple[dict[str, Any], Evaluation]]:
    """Each combination and its evaluation. The last name varies fastest; an empty grid has one."""
    for combination in itertools.product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        parameters = {
            name: Parameter(curriculum=(Lesson(name=name, value=Constant.model_construct(value=value)),))
            for name, value in values.items()
        }
        yield values, Evaluation(saved.settings, first_seed, parameters, env_kwargs)


def check_grid(saved: SavedPolicy, grid: Grid, first_seed: int | None) -> None:
    """Refuse a value that does not fit now, rather than after playing the combinations before it."""
    spaces = saved.spaces
    warnings = [warning for _, each in evaluations(saved, grid, first_seed) for warning in each.check(spaces)]
    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)


def score_grid(
    saved: SavedPolicy, grid: Grid, first_seed: int | None, episodes: int | None
) -> Iterator[Score]:
    """By default on the run's own evaluation seeds, so that a score in its results comes out again."""
    scores = []
    with threadpool_limits(1, "blas"):  # as in training: OpenBLAS's results change with its threads
        for values, evaluation in evaluations(saved, grid, first_seed):
            own = [
                it.episode for it in evaluation.play(saved.behaviors, episodes) if it.behavior == saved.name
            ]
            scores.append(Score(values, evaluation.first_seed, own))
            yield scores[-1]
    for name in grid:
        if _changes_nothing(name, scores):
            log.warning(
                "Every value of %s gave identical rewards and lengths. Either the policy copes with all of "
                "them, or it has no effect on the environment.",
                name,
            )


def _changes_nothing(name: str, scores: Sequence[Score]) -> bool:
    """Whether it has several values, and the episodes depend only on the other parameters."""
    outcomes: dict[str, set[Any]] = {}
    for values, _, episodes in scores:
        others = repr([value for other, value in values.items() if other != name])
        outcomes.setdefault(others, set()).add(tuple((it.reward, it.length) for it in episodes))
    several = len({repr(score.parameters[name]) for score in scores}) > 1
    return several and all(len(alike) == 1 for alike in outcomes.values())
