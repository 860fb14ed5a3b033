"""The settings of one behavior: its trainer, networks and reward signals."""

import functools
import operator
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from etude.host import plugins
from etude.settings.base import NO_EFFECT, Section, setting
from etude.settings.foreign import translation
from etude.settings.hyperparameters import Hyperparameters, UnreadHyperparameters
from etude.settings.imitation import BehavioralCloning, demo_path
from etude.settings.references import EncoderReference, plugin_name, without_folder
from etude.settings.trainers import DEFAULT, HYPERPARAMETERS, TRAINERS, TrainerType, trainers_with
from etude.settings.tree import is_blank, renamed
from etude.settings.values import (
    ANY_CASE,
    ONE_OR_MORE,
    WHOLE,
    Count,
    DataPath,
    FilePath,
    Flag,
    Fraction,
    Name,
    Natural,
    NonNegative,
    Number,
    PlayerName,
    Positive,
    Whole,
    choice,
    code_reference,
    expected,
    whole,
)

_MAX_LAYERS = 1000

if TYPE_CHECKING:
    AnyHyperparameters = Hyperparameters
else:
    AnyHyperparameters = (
        functools.reduce(operator.or_, HYPERPARAMETERS.values()) | SkipJsonSchema[Hyperparameters]
    )


class MemorySettings(Section):
    lenient = True

    sequence_length: Count = setting(64, "Steps in each sequence that is trained on")
    memory_size: Count = setting(128, "Numbers carried between steps; even, as the LSTM is half as wide")

    @field_validator("memory_size")
    @classmethod
    def _even(cls, size: int) -> int:
        if size % 2:
            raise expected("an even number", size)
        return size


def _checked_widths(value: Any) -> Any:
    """One message for a bad width, not one from each side of the union."""
    many = isinstance(value, list | tuple)
    if many and len(value) > _MAX_LAYERS:
        raise ValueError(f"A network has at most {_MAX_LAYERS} layers.")
    widths = tuple(map(whole, value if many else [value]))
    if min(widths, default=1) < 1:
        raise expected("a width of at least 1", min(widths))
    return widths if many else widths[0]


Widths = Annotated[Count | tuple[Count, ...], BeforeValidator(_checked_widths)]
Depth = Annotated[int, Field(ge=0, le=_MAX_LAYERS), WHOLE]
Activation = Annotated[Literal["swish", "tanh", "relu"], ANY_CASE]


class CriticSettings(Section):
    hidden_units: Widths | None = setting(None, "The width of every hidden layer, or a list of widths")
    num_layers: Depth | None = setting(None, "Hidden layers, unless `hidden_units` is a list")
    activation: Activation | None = setting(None, "The hidden layers' activation")
    layer_norm: Flag | None = setting(None, "Standardize each hidden layer before its activation")


class NetworkSettings(Section):
    lenient = True

    normalize: Flag = setting(False, "Standardize vector observations by their running mean and variance")
    hidden_units: Widths = setting(128, "The width of every hidden layer, or a list of widths")
    num_layers: Depth = setting(2, "Hidden layers, unless `hidden_units` is a list")
    activation: Activation = setting("swish", "The hidden layers' activation")
    layer_norm: Flag = setting(False, "Standardize each hidden layer before its activation")
    weight_init: Annotated[Literal["orthogonal", "lecun"], ANY_CASE] = setting(
        "orthogonal", "How the first weights are drawn"
    )
    vis_encode_type: Annotated[
        Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"], ANY_CASE
    ] = setting("simple", "The encoder of images")
    encoder: EncoderReference | None = setting(None, "Your own network, which reads the observations")
    memory: MemorySettings | None = setting(None, "An LSTM")
    critic: CriticSettings | None = setting(None, "What differs in the critic's network")
    critic_only: Annotated[tuple[Name, ...], ONE_OR_MORE] = setting(
        (), "Keys of a Dict observation that the critic sees, and the policy does not"
    )
    critic_parameters: Flag = setting(False, "Show the critic the episode's numeric parameters")
    deterministic: Flag = setting(False, "Take the most likely action instead of sampling one")
    goal_conditioning_type: Annotated[Annotated[Literal["hyper", "none"], ANY_CASE] | None, NO_EFFECT] = None

    @classmethod
    def elsewhere(cls, key: str) -> str:
        return translation(key)

    @field_validator("memory", mode="before")
    @classmethod
    def _off(cls, value: Any) -> Any:
        return None if isinstance(value, str | bool) and str(value).lower() in ("false", "none") else value

    @field_validator("critic")
    @classmethod
    def _depth_has_an_effect(
        cls, critic: CriticSettings | None, info: ValidationInfo
    ) -> CriticSettings | None:
        inherits_list = (
            critic and critic.hidden_units is None and isinstance(info.data.get("hidden_units"), tuple)
        )
        if critic and inherits_list and critic.num_layers is not None:
            raise ValueError("hidden_units is a list, so give the critic its own beside its num_layers.")
        return critic

    @property
    def critic_keys(self) -> list[str]:
        """Those of its keys that are set, and that only a critic apart from the policy can follow."""
        keys = [key for key in ("critic_only", "critic_parameters") if getattr(self, key)]
        return keys + ["`critic`"] * bool(self.critic)

    @property
    def of_critic(self) -> "NetworkSettings":
        own = {key: value for key, value in self.critic or () if value is not None}
        return self.model_copy(update=own | {"critic": None})

    @property
    def widths(self) -> tuple[int, ...]:
        """The width of each hidden layer."""
        if isinstance(self.hidden_units, int):
            return (self.hidden_units,) * self.num_layers
        return self.hidden_units


class RewardSignal(Section):
    gamma: Fraction = setting(0.99, "The discount")
    strength: Number = setting(1.0, "What the signal's rewards are multiplied by")
    network_settings: NetworkSettings = setting(NetworkSettings(), "The signal's own network, if it has one")

    @field_validator("network_settings")
    @classmethod
    def _has_no_critic(cls, network: NetworkSettings) -> NetworkSettings:
        for key in network.critic_keys:
            raise ValueError(f"A reward signal has no {key}. Set it in the behavior's network_settings.")
        return network


class ExtrinsicSignal(RewardSignal):
    clip: Positive | None = setting(None, "Bound the reward that is learned from, not the one reported")


class LearnedSignal(RewardSignal):
    learning_rate: NonNegative = setting(3e-4, "Adam's step size for the signal's network")

    @classmethod
    def spell_out(cls, data: Any) -> Any:
        """`encoding_size` is the older name of the network's width; `network_settings` beats it."""
        if not isinstance(data, dict):
            return data
        rest = {key: value for key, value in data.items() if key != "encoding_size"}
        for key, value in data.items():
            if key == "encoding_size" and not is_blank(value) and is_blank(data.get("network_settings")):
                rest["network_settings"] = {renamed(key, "hidden_units"): value}
        return rest


class CuriositySignal(LearnedSignal):
    pass


class RNDSignal(LearnedSignal):
    learning_rate: NonNegative = setting(1e-4, "Adam's step size for the signal's network")


class GAILSignal(LearnedSignal):
    demo_path: DataPath = demo_path()
    use_actions: Flag = setting(False, "Judge the action too, and not only the observation")
    use_vail: Flag = setting(False, "Limit what the discriminator can tell, by a variational bottleneck")


class RewardSignals(Section):
    extrinsic: ExtrinsicSignal | None = setting(None, "The environment's reward")
    curiosity: CuriositySignal | None = setting(None, "Reward for surprising transitions")
    rnd: RNDSignal | None = setting(None, "Reward for rarely seen observations")
    gail: GAILSignal | None = setting(None, "Reward for steps that look like demonstrations")

    @classmethod
    def spell_out(cls, data: Any) -> Any:
        """A signal named with nothing under it is on, with its defaults; only `null` turns it off."""
        if not isinstance(data, dict):
            return data
        signals = data or {"extrinsic": {}}
        return {key: {} if is_blank(value) and value is not None else value for key, value in signals.items()}

    @property
    def names(self) -> list[str]:
        """Of those that are on, in the order of their values."""
        return [name for name, signal in self if signal]

    @property
    def value_names(self) -> list[str]:
        """What results call the mean of each one's value."""
        return [f"{name}_value_mean".removeprefix("extrinsic_") for name in self.names]


class SelfPlay(Section):
    lenient = True

    save_steps: Natural = setting(20000, "Steps between snapshots of the policy")
    team_change: Natural | None = setting(
        None, "Steps until the next team learns, if teams have different behaviors; null is 5 * `save_steps`"
    )
    swap_steps: Natural = setting(2000, "Steps that this behavior plays as an opponent between draws of one")
    window: Natural = setting(10, "How many of the newest snapshots can be drawn")
    play_against_latest_model_ratio: Fraction = setting(
        0.5, "The chance that a draw takes the latest weights"
    )
    initial_elo: Number = setting(1200.0, "The first rating")


def _trainer_name(value: object, info: ValidationInfo) -> str:
    if (name := choice(value)) in TRAINERS:
        return name
    return plugin_name(code_reference(value), plugins.TRAINERS, info, TRAINERS)


def _hyperparameters(value: Any, info: ValidationInfo) -> Hyperparameters:
    if isinstance(value, Hyperparameters):
        return value
    if (model := HYPERPARAMETERS.get(info.data.get("trainer_type", ""))) is None:
        return UnreadHyperparameters.of(value)
    return model.model_validate(value, context=info.context)


class BehaviorSettings(Section):
    trainer_type: Annotated[str, BeforeValidator(_trainer_name)] = setting(
        DEFAULT, f"The algorithm: {', '.join(f'`{it}`' for it in TRAINERS)}, or your own as `file.py:Name`"
    )
    hyperparameters: Annotated[SerializeAsAny[AnyHyperparameters], BeforeValidator(_hyperparameters)] = Field(
        default_factory=dict,
        validate_default=True,
        description="The keys depend on `trainer_type`",
    )
    network_settings: NetworkSettings = setting(NetworkSettings(), "The policy's and the critic's networks")
    reward_signals: RewardSignals = setting(
        RewardSignals(), "What is learned from. Default: `extrinsic` alone"
    )
    max_steps: Count = setting(500000, "Steps to train for, summed over all environments")
    time_horizon: Count = setting(64, "Steps after which PPO cuts a trajectory and bootstraps")
    summary_freq: Count = setting(50000, "Steps between results")
    keep_checkpoints: Whole = setting(5, "How many checkpoints to keep; 0 or less keeps all")
    even_checkpoints: Flag = setting(False, "Set `checkpoint_interval` to `max_steps / keep_checkpoints`")
    checkpoint_interval: Count = Field(
        default=500000, validate_default=True, description="Steps between checkpoints"
    )
    init_path: FilePath | None = setting(None, "A checkpoint whose weights to start from")
    self_play: SelfPlay | None = setting(None, "Learn against snapshots of past policies")
    policy: PlayerName | None = setting(None, "A player that acts for it, so that it is not trained")
    behavioral_cloning: BehavioralCloning | None = setting(None, "Also learn to act as demonstrations do")
    threaded: Annotated[Flag | None, NO_EFFECT] = None

    _plugin: TrainerType | None = PrivateAttr(None)

    @property
    def trainer(self) -> TrainerType:
        """A plugin's is there once `with_plugin` has given it."""
        trainer = self._plugin or TRAINERS.get(self.trainer_type)
        assert trainer is not None
        return trainer

    @property
    def is_unread(self) -> bool:
        """Whether its trainer is a plugin that has not been imported."""
        return isinstance(self.hyperparameters, UnreadHyperparameters)

    def with_plugin(self, trainer: TrainerType | None, hyperparameters: Hyperparameters) -> Self:
        changed = self.model_copy(update={"hyperparameters": hyperparameters})
        changed._plugin = trainer
        return changed

    def __getstate__(self) -> dict[Any, Any]:
        """Another process could not find a plugin's classes, and imports them itself if it needs them."""
        if self._plugin is None:
            return super().__getstate__()
        return self.with_plugin(
            None, UnreadHyperparameters.of(self.hyperparameters.model_dump())
        ).__getstate__()

    @property
    def trainer_title(self) -> str:
        return (
            self.trainer_type.upper() if self.trainer_type in TRAINERS else without_folder(self.trainer_type)
        )

    @property
    def networks(self) -> dict[str, NetworkSettings]:
        """Its own and those of its learned rewards, by where they stand."""
        signals = {name: it for name, it in self.reward_signals if isinstance(it, LearnedSignal)}
        named = {f"{name}.network_settings": it.network_settings for name, it in signals.items()}
        return {"network_settings": self.network_settings, **named}

    def misfit(self) -> str | None:
        """Of its hyperparameters and its network."""
        memory, hyper = self.network_settings.memory, self.hyperparameters
        if memory and memory.sequence_length > hyper.batch_size:
            return (
                f"sequence_length ({memory.sequence_length}) must not exceed batch_size ({hyper.batch_size})."
            )
        return None

    @property
    def demo_paths(self) -> dict[str, str]:
        """By the section that names each."""
        sections = {
            "behavioral_cloning": self.behavioral_cloning,
            "gail": self.reward_signals.gail,
            "demonstrations": getattr(self.hyperparameters, "demonstrations", None),
        }
        return {name: section.demo_path for name, section in sections.items() if section}

    @classmethod
    def elsewhere(cls, key: str) -> str:
        if trainers_with(key):
            return " It belongs under 'hyperparameters'."
        if key in NetworkSettings.model_fields:
            return " It belongs under 'network_settings'."
        return translation(key)

    @field_validator("network_settings")
    @classmethod
    def _has_a_critic_apart(cls, network: NetworkSettings, info: ValidationInfo) -> NetworkSettings:
        name, hyper = info.data.get("trainer_type", ""), info.data.get("hyperparameters")
        if name in TRAINERS and (lack := lack_of_a_critic(network, name, TRAINERS[name], hyper)):
            raise ValueError(lack)
        return network

    @field_validator("checkpoint_interval")
    @classmethod
    def _evenly(cls, interval: int, info: ValidationInfo) -> int:
        keep = info.data.get("keep_checkpoints", 0)
        if info.data.get("even_checkpoints") and keep > 0:
            return int(max(1, info.data.get("max_steps", 0) // keep))
        return interval

    @model_validator(mode="after")
    def _sequences_fit(self) -> Self:
        if not self.is_unread and (misfit := self.misfit()):
            raise ValueError(misfit)
        return self


def lack_of_a_critic(network: NetworkSettings, name: str, trainer: TrainerType, hyper: object) -> str | None:
    for key in network.critic_keys:
        if not trainer.has_critic:
            others = " or ".join(name for name, kind in TRAINERS.items() if kind.has_critic)
            return f"{key} needs a critic, and {name} has none. Use trainer_type {others}."
        if getattr(hyper, "shared_critic", False):
            return f"{key} needs a critic apart from the policy. Set shared_critic: false."
    return None
