"""What the arguments of `etude eval` name: one task, and for each behavior the players to score on it."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from etude.analysis import objective
from etude.analysis.behaviors import agreed
from etude.analysis.finding import open_runs
from etude.analysis.groups import group_by_seed
from etude.analysis.labels import group_labels
from etude.analysis.objective import Objective
from etude.analysis.run import Run
from etude.core.measure_names import is_over_steps
from etude.core.statistics import OUTCOME_KEYS
from etude.errors import RunStateError, SettingsError
from etude.host.results_dir import default_results_dir
from etude.inference.evaluation import opponent_of
from etude.inference.overriding import overridden
from etude.inference.players import Lineup, NamedPlayer, find_player, fixed_players
from etude.inference.saved import find_policies, find_policy
from etude.runs.behaviors import chosen_behavior
from etude.runs.code_copy import warn_of_changes
from etude.runs.config import read_config
from etude.runs.folder import RunFolder
from etude.runs.search import walk_runs
from etude.scoring.score import check_metric, result_key
from etude.settings import Settings, to_plain
from etude.settings.unity import is_unity, named_in_advance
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
    behavior: str  # the one that is scored
    seats: Sequence[str]  # the behaviors that each player acts for
    stand_in: NamedPlayer  # acts for the other trained ones
    fixed: Lineup  # those that have a `policy`
    opponent: NamedPlayer | None  # acts for the other teams, in place of all these

    @property
    def named_behavior(self) -> str | None:
        """For outputs, which name it only where there are several."""
        return self.behavior if len(self.task.behaviors) > 1 else None

    def lineup(self, player: NamedPlayer, stochastic: bool) -> Lineup:
        others = [name for name in self.task.trained if name not in self.seats]
        rest = self.fixed.beside(self.stand_in.lineup(others, stochastic))
        return rest.beside(player.lineup(self.seats, stochastic))


class _Entry(NamedTuple):
    player: NamedPlayer
    run: Run | None = None  # if it was named as a run, and not as a checkpoint


class _Search(NamedTuple):
    """Where and which checkpoints are sought."""

    results_dir: str
    checkpoint: str
    behavior: str | None  # whose best one is meant; None is the first's

    def player(self, name: str, run: str | Path) -> NamedPlayer:
        if self.behavior is None:
            return NamedPlayer(name, *find_policies(run, self.results_dir, self.checkpoint)[0])
        return NamedPlayer(name, *find_policy(run, self.results_dir, self.checkpoint, self.behavior))


def find_contests(
    runs: Sequence[str],
    policies: Sequence[str],
    results_dir: str | None,
    checkpoint: str,
    overrides: Mapping[str, object],
    metric: str | None,
    behavior: str | None = None,
    opponent: str | None = None,
) -> list[Contest]:
    """One for each trained behavior of the first run's task, or only for the one that is asked for.

    The policies play instead of a lone run, or after several. With no `results_dir`, runs are sought where
    the config, if there is one, would put them.
    """
    folder = results_dir or default_results_dir()
    config = read_config(runs[0], {}).settings if _is_config(runs[0], folder) else None
    results_dir = config.checkpoint_settings.results_dir if config and not results_dir else folder
    named = runs[1:] if config else runs
    if not (named or policies):
        raise SettingsError(
            f"{runs[0]} is a config, which holds no policy. Add one, such as --policy random."
        )
    search = _Search(results_dir, checkpoint, behavior)
    entries = _entries(named, search)
    first = None if config else entries[0]
    task = overridden(_cast(config, behavior) if config else _settings_of(entries[0].player), overrides)
    if metric is not None:
        owner, metric = task.owner_and_key(metric)
        behavior = agreed(behavior, owner)
        check_metric(metric)
    scored = list(task.trained) if behavior is None else [chosen_behavior(behavior, list(task.trained))]
    chosen = _objective(task, first.run if first else None, metric)
    if is_over_steps(chosen.metric):
        task = task.model_copy(update={"report": (*task.report, chosen.metric)})
    opponents = {name: opponent or opponent_of(task, name) for name in scored}
    if chosen.metric in OUTCOME_KEYS and not any(opponents.values()):
        raise SettingsError(
            f"The metric {chosen.metric} needs an opponent. Add one, such as --opponent random."
        )
    saved = first.player.saved if first else None
    fixed, _ = fixed_players(task, results_dir, saved.fixed if saved else {})

    contests = []
    for name, against in opponents.items():
        search = search._replace(behavior=name)
        if checkpoint == "best" and len(task.trained) > 1:
            entries = _entries(named, search)
        is_replaced = policies and len(entries) == 1 and not config
        playing = ([] if is_replaced else entries) + _policies(policies, search, task)
        contests.append(
            Contest(
                task,
                first.player.name if first else runs[0],
                _told_apart(playing),
                _seed_groups(playing),
                chosen,
                behavior=name,
                seats=scored,
                stand_in=NamedPlayer(RANDOM) if config else entries[0].player,
                fixed=fixed,
                opponent=find_player(against, results_dir, "last", task.import_paths) if against else None,
            )
        )
    return contests


def _cast(config: Settings, behavior: str | None) -> Settings:
    """A game keeps all its behaviors. Any other environment has one, which may have to be chosen."""
    if is_unity(config):
        return named_in_advance(cast_behaviors(config), "Scoring a config")
    if behavior in config.behaviors and not config.env_settings.agents:
        with suppress(SettingsError):
            if behavior in (cast := cast_behaviors(config)).behaviors:
                return cast
        return cast_behaviors(config, behavior)
    return cast_behaviors(config)


def _policies(texts: Sequence[str], search: _Search, task: Settings) -> list[_Entry]:
    results_dir, checkpoint, behavior = search
    entries = []
    for text in texts:
        if text != RANDOM and _holds_runs(text, results_dir):
            entries += _runs_named(text, search)
        else:
            entries.append(_Entry(find_player(text, results_dir, checkpoint, task.import_paths, behavior)))
    return entries


def _is_config(name: str, results_dir: str) -> bool:
    """A missing one is known by its name, so that the error is about a file."""
    is_file = os.path.isfile(name) or name.lower().endswith((".yaml", ".yml"))  # noqa: PTH113  on long names
    return is_file and not _holds_runs(name, results_dir)


def _entries(names: Sequence[str], search: _Search) -> list[_Entry]:
    entries = []
    for name in names:
        is_a_checkpoint = not _holds_runs(name, search.results_dir)
        entries += [_Entry(search.player(name, name))] if is_a_checkpoint else _runs_named(name, search)
    return entries


def _holds_runs(name: str, results_dir: str) -> bool:
    places = (Path(name), Path(results_dir, name)) if name else ()
    return any(next(walk_runs(place), None) for place in places)


def _runs_named(name: str, search: _Search) -> list[_Entry]:
    """A run, or those in a folder that have the checkpoint."""
    runs = [run for run in open_runs(name, search.results_dir) if RunFolder(run.path).is_run()]
    entries, lacks = [], []
    for run in runs:
        try:
            entries.append(_Entry(search.player(run.id, run.path), run))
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
    key = result_key(chosen.metric)
    return Objective(key, "min" if key == "loss_rate" else chosen.mode)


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
