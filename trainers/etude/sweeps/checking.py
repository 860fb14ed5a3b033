"""Finding a sweep's mistakes before its first trial starts."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from etude.core.measure_names import ELO
from etude.core.statistics import EPISODE_KEYS, GROUP_KEY, OUTCOME_KEYS, parameter_results
from etude.curriculum import result_keys
from etude.demonstrations.reading import recordings_for
from etude.environments.lanes import EnvSpec
from etude.environments.making import EnvConfig
from etude.errors import RunStateError, SettingsError
from etude.host.imports import resolve
from etude.inference.evaluation import opponent_of
from etude.inference.finding import find_policy
from etude.inference.players import find_player
from etude.settings import Settings, differences
from etude.settings.sweep import SweepRange
from etude.settings.unity import is_unity, with_behaviors
from etude.sweeps.plan import CONFIG, Plan, Values
from etude.sweeps.state import SweepClaim
from etude.text.messages import did_you_mean
from etude.training.callbacks import Callback
from etude.training.changes import refuse_other_structure, with_seed
from etude.training.parts import hindsight_goals, probe_first_episode
from etude.training.sizes import needed_bytes
from etude.training.unity import opened

log = logging.getLogger(__name__)

_MOST_TRIALS = 10_000

_NOT_SWEPT = {
    "env_settings.seed": "Use --seeds, so that the seeds are averaged and not ranked.",
    "checkpoint_settings.run_id": "The sweep names its trials.",
    "checkpoint_settings.results_dir": "Every trial lies in the sweep's folder.",
    "sweep": "It describes the sweep, not a trial.",
}
_CHANGEABLE = re.compile(
    r"environment_parameters\.|(default_settings|behaviors\..+)\."
    r"(hyperparameters|reward_signals|self_play|behavioral_cloning|time_horizon)\b"
)
_AT_THE_START = (".log_std_init", ".init_entcoef", ".buffer_init_steps", ".initial_elo", ".pretrain_steps")
_TOTALS = ("training_iteration", "timesteps_total", "episodes_total", "time_total_s", "time_this_iter_s")


def check(plan: Plan, is_local: bool) -> tuple[list[Settings], int]:
    """Raise a SettingsError, or return the settings that were tried and the most memory that any needs.

    All of a grid's combinations are tried, or else the extremes. A trial on Ray checks its own memory.
    """
    _check_size(plan)
    if plan.sweep.population:
        _check_population(plan)
    is_grid = not (plan.sweep.trials or plan.sweep.population)
    tried: dict[str, tuple[Values, Settings]] = {}
    for values in plan.grid() if is_grid else _extremes(plan):
        settings = plan.settings(values)
        _check_metric(plan, settings)
        twin, _ = tried.setdefault(repr(settings), (values, settings))
        if twin is not values and is_grid:
            raise SettingsError(f"sweep: {twin} and {values} give the same settings. Leave one out.")
        if repr(twin) != repr(values):
            log.warning("sweep: %s and %s give the same settings, and the search may try both.", twin, values)
    every = [settings for _, settings in tried.values()]
    specs: dict[str, EnvSpec] = {}  # by `_probe_key`
    with_goals: set[tuple[str, str]] = set()  # those keys and behaviors whose goal interface works
    read: set[tuple[str, ...]] = set()  # demonstrations, after the environment and behavior that they fit
    most = 0
    for settings in every:
        if (key := _probe_key(settings)) not in specs:
            specs[key], warnings = _probed(settings, plan.seeds[0], is_local)
            for warning in warnings:
                log.warning("%s", warning)
        for name, own in settings.trained.items():
            if (key, name) not in with_goals and hindsight_goals(settings, specs[key], name):
                with_goals.add((key, name))
            if name in specs[key].spaces and (paths := (key, name, *own.demo_paths.values())) not in read:
                recordings_for(own, specs[key].spaces[name])
                read.add(paths)
        if plan.key.removeprefix("evaluation/") == GROUP_KEY and not specs[key].is_game:
            raise SettingsError(f"sweep.metric: {plan.key!r} needs a PettingZoo game.")
        if is_local:
            present = with_behaviors(settings, scene) if (scene := specs[key].scene) else settings
            most = max(most, needed_bytes(present, specs[key]))
        for callback in settings.callbacks:
            hook = resolve(callback.name, settings.import_paths)
            if check_installed := getattr(hook, "check_installed", None):  # a tracker's package
                check_installed()
    return every, most


def check_sources(examples: Sequence[Settings], claim: SweepClaim, is_local: bool) -> None:
    """Find the weights to start from, and each fixed player and opponent, now and not in every trial."""
    for source in {source for settings in examples for source in settings.initial_policies.values()}:
        if find_policy(source, claim.results_dir)[0].is_relative_to(claim.folder.path):
            raise RunStateError(f"A sweep cannot start from its own trial {source}. Choose another --run-id.")
    named = {
        (text, it.import_paths)
        for it in examples
        for name, own in it.behaviors.items()
        if (text := own.policy or (opponent_of(it, name) if it.evaluation else None))
    }
    for text, import_paths in sorted(named):
        checkpoint = find_player(text, str(claim.results_dir), import_paths=import_paths).checkpoint
        if checkpoint and checkpoint.is_relative_to(claim.folder.path):
            raise RunStateError(f"A sweep cannot play its own trial {text}. Choose another --run-id.")
        if checkpoint and not (is_local or Path(text).is_absolute()):
            raise SettingsError(
                f"With --ray, the run {text} is not sent to the nodes to play. Name it by an absolute path "
                "that every node can read."
            )


def _probe_key(settings: Settings) -> str:
    """All that decides what a probe finds or refuses. Combinations that agree in it share one."""
    own, evaluation = settings.env_settings, settings.evaluation
    networks = [it for behavior in settings.trained.values() for it in behavior.networks.values()]
    return repr(
        (
            EnvConfig.of(settings),
            (own.num_envs > 1, own.num_workers > 0, bool(evaluation and evaluation.opponent)),
            [it.trainer_type for it in settings.trained.values()],
            [(it.vis_encode_type, it.normalize, bool(it.encoder), it.critic_only) for it in networks],
        )
    )


def _probed(settings: Settings, seed: int, is_local: bool) -> tuple[EnvSpec, list[str]]:
    if not is_unity(settings):
        return probe_first_episode(settings, seed)
    if not is_local:
        raise SettingsError("A sweep on Ray cannot send a Unity build to its nodes. Run it on one machine.")
    with opened(with_seed(settings, seed), None) as game:
        return probe_first_episode(game.settings, seed, scene=game.scene)


def _check_size(plan: Plan) -> None:
    sweep = plan.sweep
    for key, space in sweep.parameters.items():
        for path, why in _NOT_SWEPT.items():
            if f"{key}.".startswith(f"{path}."):
                raise SettingsError(f"sweep: {key} cannot be swept. {why}")
        if not (space.values or sweep.trials or sweep.population):
            raise SettingsError(
                f"sweep: {key} is a range, and a grid needs lists. List its values, or set sweep.trials."
            )
    if not plan.axes and sweep.seeds == 1:
        raise SettingsError("There is nothing to sweep. Give --seeds or --grid, or add a `sweep` section.")
    if (sweep.trials or 0) > plan.possible:
        raise SettingsError(
            f"sweep.trials is {sweep.trials}, but the parameters allow only {plan.possible:.0f} "
            "combinations. Lower it, or leave it out for the full grid."
        )
    if plan.count * sweep.seeds > _MOST_TRIALS:
        raise SettingsError(
            f"This sweep has {plan.count * sweep.seeds:,} trials, and the limit is {_MOST_TRIALS:,}. "
            "Use fewer values or seeds, or search among them with sweep.trials."
        )


def _check_population(plan: Plan) -> None:
    sweep = plan.sweep
    if not sweep.parameters:
        raise SettingsError("sweep.population needs sweep.parameters, whose values it varies.")
    first, *others = _extremes(plan)
    usual = plan.settings(first)
    every = [usual, *map(plan.settings, others)]
    hyperparameters = [own.hyperparameters for it in every for own in it.trained.values()]
    for refused, given in {
        "sweep.trials: its size is the number of combinations": sweep.trials,
        "sweep.early_stopping: it replaces poor members instead": sweep.early_stopping,
        "several configs: a member cannot change its config": plan.configs,
        "a Unity game: a game's state cannot be copied": is_unity(usual),
        "save_replay_buffer: false, since every pause would empty replay": not all(
            getattr(it, "save_replay_buffer", True) for it in hyperparameters
        ),
    }.items():
        if given:
            raise SettingsError(f"sweep.population does not work with {refused}.")
    for values, settings in zip(others, every[1:], strict=True):
        if not _may_change_mid_run(usual, settings):
            keys = ", ".join(key for key in values if repr(values[key]) != repr(first[key]))
            raise SettingsError(
                f"sweep.population: {keys} cannot change in the middle of a run. Set it in the config, or "
                "sweep it without a population."
            )
    has_lessons = any(len(it.curriculum) > 1 for it in usual.environment_parameters.values())
    changes_task = any(key.startswith("environment_parameters") for key in sweep.parameters)
    if (has_lessons or changes_task) and not plan.key.startswith("evaluation/"):
        log.warning(
            "By %s, the population will favour members whose task is easy. Rank by an evaluation.", plan.key
        )


def _may_change_mid_run(before: Settings, after: Settings) -> bool:
    try:
        refuse_other_structure(before, after)
    except SettingsError:
        return False
    return all(
        _CHANGEABLE.match(key) and not key.endswith(_AT_THE_START) for key in differences(before, after)
    )


def _extremes(plan: Plan) -> Iterator[Values]:
    examples = {key: _examples(space) for key, space in plan.axes.items()}
    first = {key: values[0] for key, values in examples.items()}
    for base in [first | {CONFIG: name} for name in examples.pop(CONFIG)] if plan.configs else [first]:
        yield base
        for key, values in examples.items():
            yield from (base | {key: value} for value in values[1:])


def _examples(space: SweepRange) -> tuple[Any, ...]:
    if space.values or space.int_uniform:
        return space.values or space.bounds
    low, high = space.bounds
    return low, high, low + (high - low) / math.pi  # which a setting for whole numbers refuses


def _check_metric(plan: Plan, settings: Settings) -> None:
    metric, behavior = plan.key, plan.behavior or next(iter(settings.trained))
    if behavior not in settings.trained or (plan.behavior is None and len(settings.trained) > 1):
        raise SettingsError("sweep: its values change which behaviors are trained. Sweep those apart.")
    parameters = settings.environment_parameters
    of_episodes = (*EPISODE_KEYS, GROUP_KEY, *settings.reported)
    known = {*of_episodes, *_TOTALS, "episode_reward_last100"}
    known |= {*result_keys(parameters), *parameter_results({}, parameters)}
    known |= {ELO} if settings.behaviors[behavior].self_play else set()
    open_ended: tuple[str, ...] = ("info/", "learner/", "timers/", *["stats/"] * is_unity(settings))
    if settings.evaluation:
        outcomes = OUTCOME_KEYS if opponent_of(settings, behavior) else ()
        known |= {f"evaluation/{key}" for key in (*of_episodes, *outcomes)}
        open_ended += ("evaluation/info/",)
    if metric in known or metric.startswith(open_ended):
        return
    if metric.startswith("evaluation/") and not settings.evaluation:
        raise SettingsError(f"sweep.metric: {metric!r} needs an `evaluation` section.")
    if not any(_may_add_keys(resolve(it.name, settings.import_paths)) for it in settings.callbacks):
        raise SettingsError(
            f"sweep.metric: no result will have the key {metric!r}.{did_you_mean(metric, known)}"
        )


def _may_add_keys(make: object) -> bool:
    """Of a callback's class, or of a factory, which might make any callback."""
    idle = Callback.on_train_result
    return not isinstance(make, type) or getattr(make, "on_train_result", idle) is not idle
