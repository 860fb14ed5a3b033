"""The whole settings file."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field

from etude.core.measure_names import is_over_steps
from etude.settings.base import NO_EFFECT, Section, setting
from etude.settings.behavior import BehaviorSettings
from etude.settings.engine import EngineSettings
from etude.settings.foreign import translation
from etude.settings.measures import INFO_KINDS, EpisodeMeasure
from etude.settings.parameters import Parameters
from etude.settings.references import References
from etude.settings.sweep import SweepSettings
from etude.settings.tree import is_blank, renamed
from etude.settings.values import (
    ANY_CASE,
    ONE_OR_MORE,
    WHOLE,
    Count,
    FilePath,
    Flag,
    FreeForm,
    Name,
    Natural,
    NonNegative,
    Number,
    PlayerName,
    Positive,
    Seed,
    Whole,
    environment_name,
    expected,
)
from etude.text.dotted import owner_and_key

ENV_KEYS = ("env", "env_path")
"""Two names of one key of `env_settings`."""

START_KEYS = ("force", "resume", "inference", "initialize_from")
"""The keys of `checkpoint_settings` that choose how a run starts."""

_KEY_SECTIONS = ("evaluation", "learner", "timers", "lesson", "parameters", "self_play", "stats", *INFO_KINDS)

Backend = Literal["auto", "gymnasium", "pettingzoo", "vector", "envpool", "gymnax", "jax", "unity"]
BACKENDS: tuple[str, ...] = get_args(Backend)


class EnvSettings(Section):
    env: Annotated[str, BeforeValidator(environment_name)] | None = setting(
        None,
        "A Gymnasium id, `module:Id-v0`, `file.py:Name`, `package.module:Name` or a Unity build; null is the "
        "behavior's name, or Unity's editor. `env_path` is an alias",
    )
    backend: Annotated[Backend, ANY_CASE] = setting(
        "auto", "The kind of environment; `auto` takes an id as Gymnasium's, and knows a class by its type"
    )
    env_kwargs: dict[Name, FreeForm] = setting({}, "Keyword arguments for the environment")
    max_episode_steps: Count | None = setting(None, "A time limit for episodes; null keeps the environment's")
    wrappers: References = setting((), "References to wrappers, innermost first")
    action_mask_key: Name | None = setting(None, "The key of a Dict observation that is the action mask")
    agents: dict[Name, Name] = setting(
        {}, "The behavior of a game's agents, by names in which `*` is any text"
    )
    teams: tuple[Annotated[tuple[Name, ...], ONE_OR_MORE], ...] = setting(
        (), "The names in each team. Default: each behavior is one, or each agent under a lone `self_play`"
    )
    num_envs: Count = setting(1, "Copies of the environment, or Unity players")
    num_workers: Natural = setting(0, "Processes that step them; 0 steps them in the main one")
    ray: Name | None = setting(None, "A Ray cluster's address, or `local`, to run the workers on")
    seed: Seed = setting(-1, "The seed of the run; -1 draws one and saves it")
    timeout_wait: Positive = setting(60.0, "Seconds to wait for a worker or a Unity player")
    max_lifetime_restarts: Annotated[int, Field(ge=-1), WHOLE] = setting(
        10, "Restarts of failed environments to allow; -1 is no limit"
    )
    env_args: Annotated[tuple[Name, ...], ONE_OR_MORE] = setting((), "Further arguments for a Unity build")
    base_port: Annotated[int, Field(ge=1, le=65535), WHOLE] | None = setting(
        None, "The port of the first Unity player; null is any free ones, or the editor's 5004"
    )
    num_areas: Annotated[int, Field(ge=1, le=2**31 - 1), WHOLE] | None = setting(
        None, "Training areas in each Unity player, if its scene replicates them; null is 1"
    )
    restarts_rate_limit_n: Annotated[Whole | None, NO_EFFECT] = None
    restarts_rate_limit_period_s: Annotated[Number | None, NO_EFFECT] = None

    @property
    def title(self) -> str | None:
        """What messages call the environment."""
        return self.env or ("the Unity editor" if self.backend == "unity" else None)

    @classmethod
    def elsewhere(cls, key: str) -> str:
        return translation(key)

    @classmethod
    def spell_out(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "env_path" not in data:
            return data
        given = {key: value for key, value in data.items() if key in ENV_KEYS and not is_blank(value)}
        if len(given) > 1:
            raise ValueError("'env_path' is another name for 'env'. Keep one.")
        rest = {key: value for key, value in data.items() if key not in ENV_KEYS}
        return rest | {renamed(key, "env"): value for key, value in given.items()}


class CheckpointSettings(Section):
    run_id: Name = setting("ppo", "The run's folder under `results_dir`")
    results_dir: Name = setting("results", "The folder of all runs, from the working folder")
    resume: Flag = setting(False, "Continue the run")
    force: Flag = setting(False, "In a file this only gets a warning: `--force` replaces a run")
    inference: Flag = setting(False, "Evaluate the run instead of training")
    initialize_from: Name | None = setting(None, "A run whose weights to start from")
    checkpoint_minutes: NonNegative = setting(10.0, "Also save this often by the clock")
    load_model: Annotated[Flag | None, NO_EFFECT] = None
    train_model: Annotated[Flag | None, NO_EFFECT] = None


class EvaluationSettings(Section):
    interval: Count | None = setting(None, "Steps between evaluations; there is always one at `max_steps`")
    episodes: Count = setting(10, "Episodes in each evaluation")
    metric: Name = setting("episode_reward_mean", "The key that chooses the best checkpoint")
    mode: Annotated[Literal["max", "min"], ANY_CASE] = setting("max", "Which way `metric` is better")
    seed: Natural | None = setting(None, "The seed of its first episode; null derives it from the run's")
    opponent: PlayerName | None = setting(
        None,
        "The player of the other teams; null is `random` under `self_play`, and else their own behaviors",
    )
    parameters: Parameters = setting({}, "Parameters that override training's")
    wrappers: References | None = setting(None, "Wrappers instead of training's; null keeps those")
    env_kwargs: dict[Name, FreeForm] = setting({}, "Keyword arguments that override training's")

    @classmethod
    def elsewhere(cls, key: str) -> str:
        return translation(key)


class StopRule(Section):
    comparison: Literal[">=", "<="] = ">="
    threshold: Number

    @classmethod
    def spell_out(cls, data: Any) -> Any:
        if isinstance(data, dict) and "threshold" in data:
            return data
        if isinstance(data, str) and (rule := re.match(r"\s*([<>]=)(.*)", data)):
            return {"comparison": rule[1], "threshold": rule[2].strip()}
        if isinstance(data, dict | list) or str(data).startswith(("<", ">", "=")):
            raise expected('a number, or a rule such as "<= 0.1"', data or None)
        return {"threshold": data}


class TorchSettings(Section):
    lenient = True

    device: Name | None = None


class Settings(Section):
    default_settings: BehaviorSettings | None = setting(None, "What every behavior starts from")
    behaviors: dict[Name, BehaviorSettings] = setting({}, "How to train, by the behavior's name")
    env_settings: EnvSettings = setting(EnvSettings(), "The environment")
    environment_parameters: Parameters = setting({}, "A constant, a sampler or a curriculum for each name")
    checkpoint_settings: CheckpointSettings = setting(
        CheckpointSettings(), "Where the run goes, how it starts"
    )
    report: Annotated[tuple[EpisodeMeasure, ...], ONE_OR_MORE] = setting(
        (), "Measures to add to results, such as `info_sum/cost`"
    )
    evaluation: EvaluationSettings | None = setting(None, "Evaluation during training")
    stop: dict[Name, StopRule] = setting(
        {}, 'For a result key, a number to reach or a rule such as `"<= 0.1"`'
    )
    callbacks: References = setting((), "References to callbacks")
    sweep: SweepSettings | None = setting(None, "For `etude sweep`; `learn` ignores it")
    import_paths: Annotated[tuple[FilePath, ...], ONE_OR_MORE] = setting(
        (), "Folders to import from. Default, if any code is named: the config's and the working folder"
    )
    device: Annotated[Literal["auto", "cpu", "gpu"], ANY_CASE] = setting("auto", "Where to learn")
    threads: Count | None = setting(None, "Threads for the maths; null chooses from the size of the work")
    debug: Flag = setting(False, "Show full tracebacks")
    engine_settings: EngineSettings | None = setting(None, "How Unity runs; null is the defaults")
    torch_settings: Annotated[TorchSettings | None, NO_EFFECT] = None

    @classmethod
    def elsewhere(cls, key: str) -> str:
        for home, model in (
            ("a behavior", BehaviorSettings),
            ("'env_settings'", EnvSettings),
            ("'checkpoint_settings'", CheckpointSettings),
        ):
            if key in model.model_fields:
                return f" It belongs under {home}."
        return BehaviorSettings.elsewhere(key)

    def changed(self, section: Literal["env_settings", "checkpoint_settings"], **keys: object) -> Self:
        """A copy with other values in one section. They are not checked."""
        return self.model_copy(update={section: getattr(self, section).model_copy(update=keys)})

    @property
    def trained(self) -> dict[str, BehaviorSettings]:
        """The behaviors that have no `policy` to act for them."""
        return {name: behavior for name, behavior in self.behaviors.items() if behavior.policy is None}

    @property
    def max_steps(self) -> int:
        """The run's: a run's steps are the sum of its behaviors'."""
        return sum(behavior.max_steps for behavior in self.trained.values())

    @property
    def named_keys(self) -> list[str]:
        """The result keys on which a stop rule or a ranking depends, without any `evaluation/`."""
        metrics = [self.evaluation and self.evaluation.metric, self.sweep and self.sweep.metric]
        return [self.owner_and_key(it)[1].removeprefix("evaluation/") for it in (*self.stop, *metrics) if it]

    def owner_and_key(self, key: str) -> tuple[str | None, str]:
        """Of a result key that may begin with a behavior's name, as `Runner/episode_reward_mean` does."""
        return owner_and_key(key, self.behaviors.keys() - _KEY_SECTIONS)

    @property
    def reported(self) -> tuple[str, ...]:
        """The measures in results: those of `report`, and any that is named as a key."""
        return tuple(dict.fromkeys([*self.report, *filter(is_over_steps, self.named_keys)]))

    @property
    def initial_policies(self) -> dict[str, str]:
        """For each behavior that has one, the run or checkpoint whose weights it starts from."""
        shared = self.checkpoint_settings.initialize_from
        return {name: source for name, it in self.trained.items() if (source := shared or it.init_path)}
