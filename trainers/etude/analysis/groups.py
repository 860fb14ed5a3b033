"""Runs that differ only in their seed."""

import logging
import os
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from etude.analysis.differences import Flat, flat_settings_of, is_seed
from etude.analysis.metrics import some_ids
from etude.analysis.run import Run, last_row

log = logging.getLogger(__name__)

POPULATION = "population/"  # begins the keys of the values that population-based training has put in force


@dataclass(frozen=True)
class SeedGroup:
    runs: list[Run]
    settings: Flat  # without the seed

    @property
    def behavior(self) -> str | None:
        return self.runs[0].behavior


def group_by_seed(runs: Iterable[Run]) -> list[SeedGroup]:
    """The groups, in order of appearance.

    A run whose settings cannot be read stands alone. So do a population's members, which copy each other.
    """
    groups: dict[object, SeedGroup] = {}
    by_seed: dict[object, list[Run]] = {}
    for run in runs:
        flat = flat_settings_of(run)
        shared = {key: value for key, value in flat.items() if not is_seed(key)}
        if not flat or in_population(run):
            groups[run] = SeedGroup([run], shared)
            continue
        identity = run.behavior, repr(sorted(shared.items()))
        groups.setdefault(identity, SeedGroup([], shared)).runs.append(run)
        if flat != shared:
            by_seed.setdefault((run.behavior, repr(sorted(flat.items()))), []).append(run)
    for repeats in by_seed.values():
        if len(repeats) > 1:
            log.warning("%s share a seed too, so their group's interval is too narrow.", some_ids(repeats))
    return list(groups.values())


def in_population(run: Run) -> bool:
    return any(key.startswith(POPULATION) for key in last_row(run))


def joint_name(ids: Sequence[str]) -> str:
    """Several ids in few characters: `ppo/seed{1,2,3}`."""
    start = os.path.commonprefix(list(ids)).rstrip(string.digits)  # noqa: RUF071  ids, not paths
    ends = [run_id.removeprefix(start) for run_id in ids]
    if len(ends) > 3:
        ends = [ends[0], "...", ends[-1]]
    return (
        f"{start}{{{','.join(ends)}}}" if start and len(ids) > 1 else ", ".join(start + end for end in ends)
    )
