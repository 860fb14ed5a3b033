"""The runs that a table or a plot sets side by side: in labelled groups, by environment and behavior."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from etude.analysis.differences import environment_of, flat_settings_of
from etude.analysis.groups import SeedGroup, group_by_seed
from etude.analysis.labels import brief, group_labels
from etude.analysis.run import Run, titled
from etude.errors import SettingsError
from etude.text.messages import listed, printable

log = logging.getLogger(__name__)

_LARGEST = 1e300  # or the length of an axis would overflow
EVERYWHERE = "*"  # in place of an environment's name


class Facet(NamedTuple):
    """Groups compete only within one: it is a panel of a plot, or a block of a table."""

    environment: str | None = None
    behavior: str | None = None

    @property
    def title(self) -> str:
        return titled(self.environment or "Unknown environment", self.behavior)


class Entrant(NamedTuple):
    label: str
    facet: Facet
    group: SeedGroup


def line_up(
    runs_by_name: Sequence[Sequence[Run]], labels: Sequence[str], no_group: bool = False
) -> list[Entrant]:
    """Labels name the RUN arguments, which then stay apart. Failing that, they replace the groups' own."""
    are_of_names = len(labels) == len(runs_by_name)
    lists = runs_by_name if are_of_names else [[run for runs in runs_by_name for run in runs]]
    grouped = [_groups(dict.fromkeys(runs), no_group) for runs in lists]
    groups = [group for own in grouped for group in own]
    facets = _facets(groups)
    titles: list[str] = []
    for place, own in enumerate(grouped):
        among = facets[len(titles) :][: len(own)]
        found = _own_labels(own, among, no_group)
        if are_of_names:
            is_enough = len(set(among)) == len(own)
            found = [labels[place] if is_enough else f"{labels[place]}: {title}" for title in found]
        titles += found
    if labels and not are_of_names:
        titles = _renamed(titles, labels, len(runs_by_name))
    entrants = map(Entrant, titles, facets, groups)
    return sorted(entrants, key=lambda it: (facets.index(it.facet), titles.index(it.label)))


def by_facet(entrants: Iterable[Entrant]) -> dict[Facet, list[Entrant]]:
    facets: dict[Facet, list[Entrant]] = {}
    for entrant in entrants:
        facets.setdefault(entrant.facet, []).append(entrant)
    return facets


def runs_of(entrants: Iterable[Entrant]) -> list[Run]:
    return [run for it in entrants for run in it.group.runs]


def levels_of(facet: Facet, levels: Iterable[tuple[str, float]]) -> list[float]:
    """Of values that are each given for one environment or for all: those that hold here, its own last."""
    ordered = sorted(levels, key=lambda level: level[0] != EVERYWHERE)
    return [value for name, value in ordered if name in (EVERYWHERE, facet.environment)]


def check_levels(what: str, levels: Iterable[tuple[str, float]], entrants: Sequence[Entrant]) -> None:
    known = {it.facet.environment: None for it in entrants if it.facet.environment}
    for name, value in levels:
        if not abs(value) < _LARGEST:
            raise SettingsError(f"The {what} must be a finite number below {_LARGEST} in size, not {value}.")
        if name not in (EVERYWHERE, *known):
            others = f"Theirs are {listed(known)}" if known else "They name none"
            raise SettingsError(printable(f"The {what} is for {name!r}, an environment of no run. {others}."))


def _groups(runs: Iterable[Run], no_group: bool) -> list[SeedGroup]:
    return [SeedGroup([run], flat_settings_of(run)) for run in runs] if no_group else group_by_seed(runs)


def _own_labels(groups: Sequence[SeedGroup], facets: Sequence[Facet], no_group: bool) -> list[str]:
    """Runs in two folders may have one id. Those go by their paths."""
    found = [group.runs[0].id for group in groups] if no_group else group_labels(groups, facets)
    places = list(zip(found, facets, strict=True))
    uses = Counter(places)
    return [
        it[0] if uses[it] == 1 else str(group.runs[0].path) for it, group in zip(places, groups, strict=True)
    ]


def _facets(groups: Sequence[SeedGroup]) -> list[Facet]:
    environments = brief([environment_of(group.settings) for group in groups])
    facets = [Facet(name, group.behavior) for name, group in zip(environments, groups, strict=True)]
    named = {facet for facet in facets if facet.behavior}

    def joined(facet: Facet, run: Run) -> Facet:
        """A run that trains only one of a game's behaviors meets that behavior of the other runs."""
        own = (facet._replace(behavior=name) for name in run.behaviors)
        return next((it for it in own if it in named), facet)

    return [
        joined(facet, group.runs[0]) if named and not facet.behavior else facet
        for facet, group in zip(facets, groups, strict=True)
    ]


def _renamed(titles: Sequence[str], labels: Sequence[str], names: int) -> list[str]:
    own = dict.fromkeys(titles)
    if len(labels) == len(own):
        new = dict(zip(own, labels, strict=True))
        log.info("Labels: %s.", printable("; ".join(f"{label} for {title}" for title, label in new.items())))
        return [new[title] for title in titles]
    if len(labels) == len(titles):
        return list(labels)
    raise SettingsError(
        printable(
            f"Give one --label for each RUN ({names}) or for each of these ({len(own)}), "
            f"not {len(labels)}: {listed(own)}."
        )
    )
