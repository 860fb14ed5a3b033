"""Settings that do not fit the environment that was probed. This needs no JAX, so a sweep can ask too."""

from collections.abc import Mapping

from etude.core.measure_names import GROUP_REWARD
from etude.core.spaces import Spaces
from etude.environments.generators import globals_kept
from etude.environments.lanes import EnvSpec
from etude.environments.making import Environment
from etude.environments.targets import targets_of
from etude.errors import SettingsError
from etude.inference.saved import SavedPolicy
from etude.inference.seating import require_a_game
from etude.networks.torso import Torso
from etude.settings import Settings
from etude.settings.references import without_folder
from etude.settings.trainers import TRAINERS
from etude.training.info_keys import measures_of


def refuse_misfits(
    settings: Settings, spec: EnvSpec, saved: Mapping[str, SavedPolicy], fixed: Mapping[str, Spaces]
) -> None:
    """`saved` are the policies that behaviors resume or start from, and `fixed` those that only play."""
    if spec.batched and (settings.env_settings.num_workers or settings.env_settings.ray):
        raise SettingsError(
            f"The {spec.batched} backend steps all its copies at once in the main process, so it takes no "
            "workers, on this machine or on Ray. Remove env_settings.num_workers and env_settings.ray."
        )
    _refuse_other_spaces(settings, spec, saved, fixed)
    _refuse_networks(settings, spec)
    if settings.evaluation and settings.evaluation.opponent:
        require_a_game(spec)
    varies = any(it.varies_by_episode for it in targets_of(spec.env_config.parameters))
    if spec.batched == "vector" and varies:  # the probe's one copy cannot show what several would share
        with globals_kept():
            Environment(spec.env_config, settings.env_settings.num_envs).close()
    if GROUP_REWARD in measures_of(settings) and not spec.is_game:
        raise SettingsError(
            f"{GROUP_REWARD} is a measure of a game's teams, and {spec.env_config.env} has only one agent."
        )


def _refuse_other_spaces(
    settings: Settings, spec: EnvSpec, saved: Mapping[str, SavedPolicy], fixed: Mapping[str, Spaces]
) -> None:
    for name, policy in saved.items():
        if spec.spaces[name].with_parameters(None) != policy.actor.spaces.with_parameters(None):
            raise SettingsError(
                f"The saved policy was trained on {policy.settings.env_settings.title} with other "
                "observations or actions. Check env_settings: env, env_kwargs, wrappers and action_mask_key."
            )
    for name, spaces in fixed.items():
        if spec.spaces.get(name, spaces) != spaces:
            player = settings.behaviors[name].policy
            raise SettingsError(f"{player} was trained with other observations or actions than {name!r} has.")


def _refuse_networks(settings: Settings, spec: EnvSpec) -> None:
    for name, own in settings.trained.items():
        if (spaces := spec.spaces.get(name)) is None:  # Unity has yet to show it
            continue
        if lack := own.trainer.lack(spaces):
            others = " or ".join(name for name, other in TRAINERS.items() if not other.lack(spaces))
            raise SettingsError(f"trainer_type {without_folder(own.trainer_type)} {lack}. Use {others}.")
        for place, network in own.networks.items():
            section = place if place == "network_settings" else f"reward_signals.{place}"
            if not network.encoder:  # which reads the images itself, and is rehearsed later
                Torso(name, spaces, network, section)  # which refuses an image that is too small
