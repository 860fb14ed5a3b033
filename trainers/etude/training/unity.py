"""Meeting a Unity game. A run is built from what it shows first, and grows as it shows more."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from etude.curriculum import Curriculum
from etude.environments.lanes import Scene
from etude.environments.unity import launch
from etude.host.imports import import_extra
from etude.sampling.records import TrainingPlan
from etude.settings import Settings
from etude.settings.unity import with_behaviors
from etude.text.messages import listed, printable

if TYPE_CHECKING:
    from etude.environments.backends.unity import UnityEnvironments

log = logging.getLogger(__name__)


class UnityGame(NamedTuple):
    environments: "UnityEnvironments"
    config: Settings  # with every behavior that the game may have
    scene: Scene  # at the start

    @property
    def settings(self) -> Settings:
        return _settings_of(self.config, self.scene)


@contextmanager
def opened(config: Settings, logs: Path | None, stored: Scene | None = None) -> Iterator[UnityGame]:
    """`config` has its seed. The players start now, unless the scene is known from a checkpoint."""
    for module in ("grpc", "PIL"):
        import_extra(module, "unity", "Unity")
    from etude.environments.backends.unity import UnityEnvironments
    from etude.environments.unity.pool import PlayerPool
    from etude.sampling.unity import discover

    def has_a_learner(scene: Scene) -> bool:
        return bool(_settings_of(config, scene).trained)

    own, parameters = config.env_settings, config.environment_parameters
    players = PlayerPool(launch.for_training(config, logs), own.max_lifetime_restarts, own.max_episode_steps)
    with closing(UnityEnvironments(players)) as unity:
        plan = TrainingPlan(own.seed, Curriculum(parameters, own.seed, config.max_steps or 1).distribution)
        yield UnityGame(
            unity, config, stored or discover(unity, plan, parameters, has_a_learner, own.timeout_wait)
        )


def warn_of_absent(config: Settings, settings: Settings) -> None:
    """At the end of a run."""
    if absent := [name for name in config.trained if name not in settings.behaviors]:
        log.warning("No agent of the game had these behaviors: %s.", printable(listed(absent)))


def _settings_of(config: Settings, scene: Scene) -> Settings:
    """In the config's order, as the game's is that of chance."""
    return with_behaviors(config, [*(name for name in config.trained if name in scene), *scene])
