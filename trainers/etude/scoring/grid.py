"""The values that `--param` lists, and their combinations."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from etude.errors import SettingsError
from etude.settings.parameters import Lesson, Parameter
from etude.settings.reading import read_yaml
from etude.settings.samplers import Constant
from etude.settings.tree import Place, Report, in_order, is_blank

log = logging.getLogger(__name__)

Grid = Mapping[str, Sequence[Any]]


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


def combinations(grid: Grid) -> Iterator[tuple[dict[str, Any], dict[str, Parameter]]]:
    """Each one's values, plain and as settings. The last name varies fastest; an empty grid has one."""
    for combination in itertools.product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        parameters = {
            name: Parameter(curriculum=(Lesson(name=name, value=Constant.model_construct(value=value)),))
            for name, value in values.items()
        }
        yield values, parameters
