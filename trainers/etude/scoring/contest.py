"""What the arguments of `etude eval` name: one task, and for each behavior the players to score on it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from etude.analysis import objective
from etude.analysis.behaviors import agreed
from etude.analysis.objective import Objective
from etude.analysis.run import Run
from etude.core.measure_names import is_over_steps
from etude.core.statistics import OUTCOME_KEYS
from etude.errors import SettingsError
from etude.host.results_dir import default_results_dir
from etude.inference.evaluation import opponent_of
from etude.inference.overriding import overridden
from etude.inference.players import Lineup, NamedPlayer, find_player, fixed_players
from etude.runs.behaviors import chosen_behavior
from etude.runs.code_copy import warn_of_changes
from etude.runs.config import read_config
from etude.scoring.entries import Search, Seeds, holds_runs, seed_groups, told_apart
from etude.scoring.score import check_metric, result_key
from etude.settings import Settings, to_plain
from etude.settings.unity import is_unity, named_in_advance
from etude.settings.values import RANDOM
from etude.training.casting import cast_behaviors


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
    search = Search(results_dir, checkpoint, behavior)
    entries = search.entries(named)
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
            entries = search.entries(named)
        is_replaced = policies and len(entries) == 1 and not config
        playing = ([] if is_replaced else entries) + search.policies(policies, task.import_paths)
        contests.append(
            Contest(
                task,
                first.player.name if first else runs[0],
                told_apart(playing),
                seed_groups(playing),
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


def _is_config(name: str, results_dir: str) -> bool:
    """A missing one is known by its name, so that the error is about a file."""
    is_file = os.path.isfile(name) or name.lower().endswith((".yaml", ".yml"))  # noqa: PTH113  on long names
    return is_file and not holds_runs(name, results_dir)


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
