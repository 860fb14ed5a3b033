"""How today's settings fit those under which a checkpoint was saved."""

import logging
from dataclasses import replace
from pathlib import Path

from etude.environments.making import EnvConfig
from etude.environments.privileged import parameter_spans
from etude.errors import SettingsError
from etude.inference.overriding import evaluated_config
from etude.settings import Settings, differences, for_saving
from etude.settings.behavior import BehaviorSettings, NetworkSettings
from etude.settings.code import code_files, with_code
from etude.settings.references import without_folder

log = logging.getLogger(__name__)

# A resume that changes only these, whether rightly or not, loses nothing that is stored.
_HARMLESS_SECTIONS = ("stop.", "checkpoint_settings.", "device", "threads", "sweep", "engine_settings")
_HARMLESS_KEYS = (
    *(".max_steps", ".summary_freq", ".checkpoint_interval"),
    *(
        f"env_settings.{key}"
        for key in ("num_workers", "ray", "timeout_wait", "max_lifetime_restarts", "base_port")
    ),
)
_STRUCTURAL_HYPERPARAMETERS = ("shared_critic", "dueling", "n_critics", "n_quantiles")


def with_seed(settings: Settings, seed: int) -> Settings:
    """The settings with this seed, unless they name their own."""
    if settings.env_settings.seed != -1:
        return settings
    return settings.changed("env_settings", seed=seed)


def refuse_other_structure(saved: Settings, settings: Settings) -> None:
    before, now = _structure(saved), _structure(settings)
    for key in (key for key in before.keys() & now.keys() if key.rpartition(".")[2] == "policy"):
        if _is_a_player_that_has_gone(str(before[key]), str(now[key])):
            del before[key]
    if misfits := [
        f"{key} was {value} and is now {now.get(key)}"
        for key, value in before.items()
        if value != now.get(key, value)
    ]:
        raise SettingsError(
            f"These settings cannot change when a run is resumed: {'; '.join(misfits)}. "
            "Change them back, or start a new run, perhaps with --initialize-from."
        )


def _is_a_player_that_has_gone(before: str, now: str) -> bool:
    """A script may have moved. A run that was removed is still named, but by a path that was not resolved."""
    if (script := before.rpartition(":")[0]).endswith(".py"):
        return not Path(script).exists() and Path(before).name == Path(now).name
    named = tuple(part for part in Path(now).parts if part != "..")
    return (
        Path(before).is_absolute()
        and not Path(before).exists()
        and Path(before).parts[-len(named) :] == named
    )


def report_changes(saved: Settings, settings: Settings) -> bool:
    """Warn of each setting that differs, and return whether any of them might lose what is stored."""
    changes = differences(saved, for_saving(settings))
    changes.pop("import_paths", None)
    for key, (before, now) in changes.items():
        log.warning("Changed since the checkpoint: %s was %s and is now %s.", key, before, now)
    return not all(key.startswith(_HARMLESS_SECTIONS) or key.endswith(_HARMLESS_KEYS) for key in changes)


def is_same_task(saved: Settings, settings: Settings) -> bool:
    """Whether their scores compare. A file that has gone is taken to be today's file of that name."""
    today = {Path(file).name: file for file in code_files(settings)}
    gone = {file: today.get(Path(file).name, file) for file in code_files(saved) if not Path(file).exists()}
    return _scored_task(with_code(saved, lambda file: gone.get(file, file))) == _scored_task(settings)


def _scored_task(settings: Settings) -> object:
    """What a result's score depends on, besides the policy."""
    if settings.evaluation is None:
        # Lessons may be edited, since a result is ranked by its lesson first.
        fixed = {name: it for name, it in settings.environment_parameters.items() if len(it.curriculum) == 1}
        with_lessons = settings.environment_parameters.keys() - fixed.keys()
        return replace(EnvConfig.of(settings), import_paths=(), parameters=fixed), with_lessons
    env_config = evaluated_config(settings)
    last = {
        name: it.model_copy(update={"curriculum": it.curriculum[-1:]})
        for name, it in env_config.parameters.items()
    }
    return (
        replace(env_config, import_paths=(), parameters=last),
        settings.evaluation.episodes,
        settings.evaluation.metric,
        settings.evaluation.mode,
        settings.evaluation.seed,
        settings.evaluation.opponent,
    )


def _structure(settings: Settings) -> dict[str, object]:
    """The settings that decide which arrays a checkpoint holds, and what they mean."""
    structure: dict[str, object] = {
        "the behavior's name": ", ".join(settings.behaviors),
        "env_settings.agents": list(settings.env_settings.agents.items()),
        "env_settings.teams": [list(team) for team in settings.env_settings.teams],
    }
    if settings.env_settings.backend != "unity":  # whose lanes belong to no one player
        structure["num_envs"] = settings.env_settings.num_envs
    for name, behavior in settings.behaviors.items():
        prefix = f"{name}." if len(settings.behaviors) > 1 else ""
        structure[f"{prefix}policy"] = behavior.policy
        if behavior.policy:
            continue
        structure |= {prefix + key: value for key, value in _behavior_structure(behavior).items()}
        shown = settings.environment_parameters if behavior.network_settings.critic_parameters else {}
        structure[f"{prefix}the critic's environment_parameters"] = list(parameter_spans(shown))
    return structure


def _behavior_structure(behavior: BehaviorSettings) -> dict[str, object]:
    hyper = behavior.hyperparameters
    structure: dict[str, object] = {
        "trainer_type": without_folder(behavior.trainer_type),
        "self_play": "on" if behavior.self_play else "off",
        **{key: getattr(hyper, key) for key in _STRUCTURAL_HYPERPARAMETERS if hasattr(hyper, key)},
        "hindsight": "on" if getattr(hyper, "hindsight", None) else "off",
        "reward_signals": behavior.reward_signals.names,
        "network_settings.critic_only": sorted(set(behavior.network_settings.critic_only)),
        "network_settings.critic_parameters": behavior.network_settings.critic_parameters,
    }
    if gail := behavior.reward_signals.gail:
        structure |= {"gail.use_actions": gail.use_actions, "gail.use_vail": gail.use_vail}
    for name, network in behavior.networks.items():
        structure[f"{name}.encoder"] = network.encoder and without_folder(network.encoder.name)
        structure |= _layers(name, network)
        structure |= {f"{name}.{key}": getattr(network, key) for key in ("normalize", "vis_encode_type")}
        structure[f"{name}.memory.memory_size"] = network.memory and network.memory.memory_size
    network = behavior.network_settings
    own, critic = _layers("", network), _layers("", network.of_critic)
    structure["network_settings.critic"] = {key[1:]: it for key, it in critic.items() if it != own[key]}
    return structure


def _layers(name: str, network: NetworkSettings) -> dict[str, object]:
    return {
        f"{name}.hidden_units and num_layers": list(network.widths),
        f"{name}.activation": network.activation,
        f"{name}.layer_norm": network.layer_norm,
    }
