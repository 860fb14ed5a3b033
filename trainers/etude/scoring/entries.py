"""The players that the arguments of `etude eval` name: runs, folders of runs, checkpoints and policies."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from etude.analysis.finding import open_runs
from etude.analysis.groups import group_by_seed
from etude.analysis.labels import group_labels
from etude.analysis.run import Run
from etude.errors import RunStateError
from etude.inference.finding import find_policies, find_policy
from etude.inference.players import NamedPlayer, find_player
from etude.runs.folder import RunFolder
from etude.runs.search import walk_runs
from etude.settings.values import RANDOM

log = logging.getLogger(__name__)


class Seeds(NamedTuple):
    """Players whose runs differ only in their training seed."""

    name: str
    members: Sequence[int]  # their places among the players


class Entry(NamedTuple):
    player: NamedPlayer
    run: Run | None = None  # if it was named as a run, and not as a checkpoint


class Search(NamedTuple):
    """Where and which checkpoints are sought."""

    results_dir: str
    checkpoint: str
    behavior: str | None  # whose best one is meant; None is the first's

    def entries(self, names: Sequence[str]) -> list[Entry]:
        """For runs, folders of runs and checkpoints."""
        entries = []
        for name in names:
            is_a_checkpoint = not holds_runs(name, self.results_dir)
            entries += [Entry(self._player(name, name))] if is_a_checkpoint else self._runs(name)
        return entries

    def policies(self, texts: Sequence[str], import_paths: tuple[str, ...]) -> list[Entry]:
        """For `--policy`, which also takes `random` and scripts."""
        entries = []
        for text in texts:
            if text != RANDOM and holds_runs(text, self.results_dir):
                entries += self._runs(text)
            else:
                player = find_player(text, self.results_dir, self.checkpoint, import_paths, self.behavior)
                entries.append(Entry(player))
        return entries

    def _runs(self, name: str) -> list[Entry]:
        """A run, or those in a folder that have the checkpoint."""
        runs = [run for run in open_runs(name, self.results_dir) if RunFolder(run.path).is_run()]
        entries, lacks = [], []
        for run in runs:
            try:
                entries.append(Entry(self._player(run.id, run.path), run))
            except RunStateError as lack:
                lacks.append(lack)
        if not entries:
            raise lacks[0] if lacks else RunStateError(f"{name} holds no run with a checkpoint.")
        for each in lacks:
            log.warning("%s It is left out.", each)
        return entries

    def _player(self, name: str, run: str | Path) -> NamedPlayer:
        if self.behavior is None:
            return NamedPlayer(name, *find_policies(run, self.results_dir, self.checkpoint)[0])
        return NamedPlayer(name, *find_policy(run, self.results_dir, self.checkpoint, self.behavior))


def holds_runs(name: str, results_dir: str) -> bool:
    places = (Path(name), Path(results_dir, name)) if name else ()
    return any(next(walk_runs(place), None) for place in places)


def told_apart(entries: Sequence[Entry]) -> list[NamedPlayer]:
    """Runs in two folders may have one id. Those go by their paths."""
    uses = Counter(name for name, _ in {(player.name, run) for player, run in entries})
    return [
        player._replace(name=str(run.path)) if run and uses[player.name] > 1 else player
        for player, run in entries
    ]


def seed_groups(entries: Sequence[Entry]) -> list[Seeds]:
    places: dict[Run, int] = {}
    for place, (_, run) in enumerate(entries):
        if run:
            places.setdefault(run, place)
    groups = group_by_seed(places) if len(places) > 1 else []
    return [
        Seeds(label, [places[run] for run in group.runs])
        for group, label in zip(groups, group_labels(groups), strict=True)
        if len(group.runs) > 1
    ]
