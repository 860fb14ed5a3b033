"""What the arguments of `etude eval` name: one task, and the players to score on it."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from etude.analysis import objective
from etude.analysis.curves import group_labels
from etude.analysis.finding import open_runs
from etude.analysis.groups import group_by_seed
from etude.analysis.objective import Objective
from etude.analysis.run import Run
from etude.core.measure_names import is_over_steps
from etude.errors import RunStateError, SettingsError
from etude.host.results_dir import default_results_dir
from etude.inference.overriding import overridden
from etude.inference.players import NamedPlayer, find_player
from etude.inference.saved import find_policy
from etude.runs.code_copy import warn_of_changes
from etude.runs.config import read_config
from etude.runs.folder import RunFolder
from etude.runs.search import walk_runs
from etude.scoring.score import check_metric, result_key
from etude.settings import Settings, to_plain
from etude.settings.values import RANDOM
from etude.training.casting import cast_behaviors

log = logging.getLogger(__name__)


class Seeds(NamedTuple):
    """Players whose runs differ only in their training seed."""

    name: str
    members: Sequence[int]  # their places among the players


@dataclass(frozen=True)
class Contest:
    task: Settings
    source: str  # the name of the run or the config that the task is from
    players: Sequence[NamedPlayer]  # the others are compared with the first
    groups: Sequence[Seeds]
    objective: Objective  # its metric is a key of `Score.results`


class _Entry(NamedTuple):
    player: NamedPlayer
    run: Run | None = None  # if it was named as a run, and not as a checkpoint


def find_contest(
    runs: Sequence[str],
    policies: Sequence[str],
    results_dir: str | None,
    checkpoint: str,
    overrides: Mapping[str, object],
    metric: str | None,
) -> Contest:
    """The task is the first run's. The policies play instead of a lone run, or after several.

    With no `results_dir`, runs are sought where the config, if there is one, would put them.
    """
    if metric is not None:
        check_metric(metric)
    folder = results_dir or default_results_dir()
    config = read_config(runs[0], {}).settings if _is_config(runs[0], folder) else None
    results_dir = config.checkpoint_settings.results_dir if config and not results_dir else folder
    named = runs[1:] if config else runs
    if not (named or policies):
        raise SettingsError(
            f"{runs[0]} is a config, which holds no policy. Add one, such as --policy random."
        )
    entries = [entry for name in named for entry in _entries(name, results_dir, checkpoint)]
    first = None if config else entries[0]
    task = overridden(cast_behaviors(config) if config else _settings_of(entries[0].player), overrides)
    source = first.player.name if first else runs[0]
    chosen = _objective(task, first.run if first else None, metric)
    if is_over_steps(chosen.metric):
        task = task.model_copy(update={"report": (*task.report, chosen.metric)})

    if policies and len(entries) == 1 and not config:
        entries = []
    for text in policies:
        if text != RANDOM and _holds_runs(text, results_dir):
            entries += _runs_named(text, results_dir, checkpoint)
        else:
            entries.append(_Entry(find_player(text, results_dir, checkpoint, task.import_paths)))
    return Contest(task, source, _told_apart(entries), _seed_groups(entries), chosen)


def _is_config(name: str, results_dir: str) -> bool:
    """A missing one is known by its name, so that the error is about a file."""
    is_file = os.path.isfile(name) or name.lower().endswith((".yaml", ".yml"))  # noqa: PTH113  on long names
    return is_file and not _holds_runs(name, results_dir)


def _entries(name: str, results_dir: str, checkpoint: str) -> list[_Entry]:
    if _holds_runs(name, results_dir):
        return _runs_named(name, results_dir, checkpoint)
    return [_Entry(NamedPlayer(name, *find_policy(name, results_dir, checkpoint)))]


def _holds_runs(name: str, results_dir: str) -> bool:
    places = (Path(name), Path(results_dir, name)) if name else ()
    return any(next(walk_runs(place), None) for place in places)


def _runs_named(name: str, results_dir: str, checkpoint: str) -> list[_Entry]:
    """A run, or those in a folder that have the checkpoint."""
    runs = [run for run in open_runs(name, results_dir) if RunFolder(run.path).is_run()]
    entries, lacks = [], []
    for run in runs:
        try:
            entries.append(_Entry(NamedPlayer(run.id, *find_policy(run.path, results_dir, checkpoint)), run))
        except RunStateError as lack:
            lacks.append(lack)
    if not entries:
        raise lacks[0] if lacks else RunStateError(f"{name} holds no run with a checkpoint.")
    for each in lacks:
        log.warning("%s It is left out.", each)
    return entries


def _settings_of(player: NamedPlayer) -> Settings:
    assert player.saved and player.checkpoint
    warn_of_changes(player.checkpoint)
    return player.saved.settings


def _objective(task: Settings, run: Run | None, metric: str | None) -> Objective:
    swept = objective.of_sweep(run.path.parent) if run else []
    own = [it for it in swept if it.metric.startswith("evaluation/")] + objective.of_evaluation(
        to_plain(task)
    )
    chosen = objective.choose({"": own}, metric and result_key(metric))
    return chosen._replace(metric=result_key(chosen.metric))


def _told_apart(entries: Sequence[_Entry]) -> list[NamedPlayer]:
    """Runs in two folders may have one id. Those go by their paths."""
    uses = Counter(name for name, _ in {(player.name, run) for player, run in entries})
    return [
        player._replace(name=str(run.path)) if run and uses[player.name] > 1 else player
        for player, run in entries
    ]


def _seed_groups(entries: Sequence[_Entry]) -> list[Seeds]:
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
