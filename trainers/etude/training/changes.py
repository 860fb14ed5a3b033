"""How today's settings fit those under which a checkpoint was saved."""

from dataclasses import replace

from etude.environments.making import Recipe
from etude.errors import SettingsError
from etude.inference.evaluation import Evaluation
from etude.settings import Settings


def with_seed(settings: Settings, seed: int) -> Settings:
    """The settings with this seed, unless they name their own."""
    if settings.env_settings.seed != -1:
        return settings
    seeded = settings.env_settings.model_copy(update={"seed": seed})
    return settings.model_copy(update={"env_settings": seeded})


def refuse_other_structure(saved: Settings, settings: Settings) -> None:
    before, now = _structure(saved), _structure(settings)
    if misfits := [
        f"{key} was {value} and is now {now.get(key)}"
        for key, value in before.items()
        if value != now.get(key)
    ]:
        raise SettingsError(
            f"These settings cannot change when a run is resumed: {'; '.join(misfits)}. "
            "Change them back, or start a new run, perhaps with --initialize-from."
        )


def scored_task(settings: Settings) -> object:
    """What a result's score depends on, besides the policy."""
    if settings.evaluation is None:
        return replace(Recipe.of(settings), import_paths=(), parameters={})
    recipe = Evaluation(settings).recipe
    last = {
        name: it.model_copy(update={"curriculum": it.curriculum[-1:]})
        for name, it in recipe.parameters.items()
    }
    return (
        replace(recipe, import_paths=(), parameters=last),
        settings.evaluation.episodes,
        settings.evaluation.metric,
        settings.evaluation.mode,
        settings.evaluation.seed,
    )


def _structure(settings: Settings) -> dict[str, object]:
    """The settings that decide which arrays a checkpoint holds, and what they mean."""
    behavior = settings.behavior
    structure: dict[str, object] = {
        "the behavior's name": settings.behavior_name,
        "trainer_type": behavior.trainer_type,
        "num_envs": settings.env_settings.num_envs,
        "shared_critic": getattr(behavior.hyperparameters, "shared_critic", False),
        "reward_signals": [name for name, signal in behavior.reward_signals if signal],
    }
    networks = {"network_settings": behavior.network_settings}
    for name in ("curiosity", "rnd"):
        if signal := getattr(behavior.reward_signals, name):
            networks[f"{name}.network_settings"] = signal.network_settings
    for name, network in networks.items():
        structure |= {
            f"{name}.{key}": getattr(network, key) for key in ("normalize", "activation", "vis_encode_type")
        }
        structure[f"{name}.hidden_units and num_layers"] = list(network.widths)
        structure[f"{name}.memory.memory_size"] = network.memory and network.memory.memory_size
    return structure
