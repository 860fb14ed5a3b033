"""Settings that do not fit the environment that was probed. This needs no JAX, so a sweep can ask too."""

from etude.environments.generators import globals_kept
from etude.environments.lanes import EnvSpec
from etude.environments.making import Environment
from etude.environments.targets import targets_of
from etude.errors import SettingsError
from etude.inference.seating import require_a_game
from etude.networks.torso import Torso
from etude.settings import Settings
from etude.settings.references import without_folder
from etude.settings.trainers import TRAINERS


def refuse_misfits(settings: Settings, spec: EnvSpec) -> None:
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
    if settings.evaluation and settings.evaluation.opponent:
        require_a_game(spec)
    varies = any(it.varies_by_episode for it in targets_of(spec.env_config.parameters))
    if spec.batched == "vector" and varies:  # the probe's one copy cannot show what several would share
        with globals_kept():
            Environment(spec.env_config, settings.env_settings.num_envs).close()
