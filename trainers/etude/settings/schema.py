"""The whole settings file."""

from typing import Any, Literal

from etude.settings.base import Section
from etude.settings.behavior import BehaviorSettings
from etude.settings.parameters import Parameter


class Reference(Section):
    """A class or factory, as `file.py:Name` or `package.module:Name`, and its arguments."""

    name: str
    kwargs: dict[str, Any] = {}


class EnvSettings(Section):
    env: str | None = None
    env_kwargs: dict[str, Any] = {}
    max_episode_steps: int | None = None
    wrappers: tuple[Reference, ...] = ()
    num_envs: int = 1
    num_workers: int = 0
    seed: int = -1
    timeout_wait: float = 60
    max_lifetime_restarts: int = 10


class CheckpointSettings(Section):
    run_id: str = "ppo"
    results_dir: str = "results"
    resume: bool = False
    force: bool = False
    inference: bool = False
    initialize_from: str | None = None
    checkpoint_minutes: float = 10


class EvaluationSettings(Section):
    interval: int | None = None
    episodes: int = 10
    metric: str = "episode_reward_mean"
    parameters: dict[str, Parameter] = {}
    wrappers: tuple[Reference, ...] | None = None
    env_kwargs: dict[str, Any] = {}


class StopRule(Section):
    comparison: Literal[">=", "<="] = ">="
    threshold: float


class Settings(Section):
    default_settings: BehaviorSettings | None = None
    behaviors: dict[str, BehaviorSettings] = {}
    env_settings: EnvSettings = EnvSettings()
    environment_parameters: dict[str, Parameter] = {}
    checkpoint_settings: CheckpointSettings = CheckpointSettings()
    evaluation: EvaluationSettings | None = None
    stop: dict[str, StopRule] = {}
    callbacks: tuple[Reference, ...] = ()
    import_paths: tuple[str, ...] = ()
    device: Literal["auto", "cpu", "gpu"] = "auto"
    threads: int | None = None
    debug: bool = False

    @property
    def behavior_name(self) -> str:
        """The name of the behavior to train, once `for_training` has left only one."""
        (name,) = self.behaviors
        return name

    @property
    def behavior(self) -> BehaviorSettings:
        """The behavior to train, once `for_training` has left only one."""
        return self.behaviors[self.behavior_name]
