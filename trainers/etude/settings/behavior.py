"""The settings of one behavior: its trainer, networks and reward signals."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from etude.settings.base import NO_EFFECT, Section, chosen_by, setting
from etude.settings.foreign import translation
from etude.settings.tree import is_blank, renamed
from etude.settings.unbuilt import BehavioralCloning, SelfPlay
from etude.settings.values import (
    ANY_CASE,
    WHOLE,
    Count,
    FilePath,
    Flag,
    Fraction,
    Name,
    Natural,
    NonNegative,
    Number,
    Positive,
    Whole,
    expected,
    whole,
)

Schedule = Annotated[Literal["linear", "constant"], ANY_CASE]

MAX_LAYERS = 1000


def _like_the_learning_rate(subject: str) -> Any:
    return Field(
        default_factory=lambda given: given.get("learning_rate_schedule"),
        description=f"How `{subject}` changes. Default: as `learning_rate_schedule`",
    )


def _trainers_with(key: str) -> list[str]:
    return [trainer for trainer, model in HYPERPARAMETERS.items() if key in model.model_fields]


class Hyperparameters(Section):
    @property
    def torsos(self) -> int:
        """How many networks of `network_settings` are trained."""
        return 1

    @classmethod
    def elsewhere(cls, key: str) -> str:
        trainer = next(name for name, model in HYPERPARAMETERS.items() if model is cls)
        if hint := translation(key, trainer):
            return hint
        if trainers := _trainers_with(key):
            return f" It is for a trainer_type of {' or '.join(trainers)}."
        return f" Etude's {trainer} has no such setting." if translation(key) else ""


class PPOHyperparameters(Hyperparameters):
    batch_size: Count = setting(1024, "Steps in each gradient step")
    buffer_size: Count = setting(10240, "Steps sampled for each update")
    learning_rate: NonNegative = setting(3e-4, "Adam's step size at the start")
    learning_rate_schedule: Schedule = setting("linear", "`linear` reaches 0 at `max_steps`")
    beta: NonNegative = setting(5e-3, "Weight of the entropy bonus")
    beta_schedule: Schedule = _like_the_learning_rate("beta")
    epsilon: NonNegative = setting(0.2, "How far the probability ratio may move before it is clipped")
    epsilon_schedule: Schedule = _like_the_learning_rate("epsilon")
    epsilon_final: NonNegative = Field(
        default_factory=lambda given: min(0.1, given.get("epsilon", 0.1)),
        description="Where a linear `epsilon` ends. Default: the smaller of 0.1 and `epsilon`",
    )
    lambd: Fraction = setting(0.95, "The lambda of generalized advantage estimation")
    num_epoch: Count = setting(3, "Passes over the buffer in each update")
    shared_critic: Flag = setting(False, "Whether the policy and the value share their hidden layers")
    value_coef: NonNegative = setting(0.5, "Weight of the value loss")
    max_grad_norm: Positive = setting(0.5, "Gradients are scaled down to this norm")
    normalize_reward: Flag = setting(False, "Divide rewards by the running deviation of the return")
    log_std_init: Number = setting(math.log(1 / 3), "Log of the first action noise, for actions in [-1, 1]")

    @property
    def torsos(self) -> int:
        return 1 if self.shared_critic else 2


class OffPolicyHyperparameters(Hyperparameters):
    batch_size: Count = setting(128, "Steps in each gradient step")
    buffer_size: Count = setting(50000, "Steps that the replay buffer holds")
    learning_rate: NonNegative = setting(3e-4, "Adam's step size at the start")
    learning_rate_schedule: Schedule = setting("constant", "`linear` reaches 0 at `max_steps`")
    buffer_init_steps: Natural = setting(0, "Steps of random actions before learning starts")
    steps_per_update: Positive = setting(1.0, "Environment steps for each gradient step")
    train_freq: Count | None = setting(
        None, "Steps in each iteration; null is the fewest that earn an update"
    )
    save_replay_buffer: Flag = setting(True, "Keep the replay buffer in checkpoints")
    reward_signal_steps_per_update: Annotated[Number | None, NO_EFFECT] = None


class SACHyperparameters(OffPolicyHyperparameters):
    tau: Fraction = setting(0.005, "How far the target critics move at each gradient step")
    init_entcoef: Positive = setting(1.0, "The entropy weight at the start; it is then learned")

    @property
    def torsos(self) -> int:
        return 3


class DQNHyperparameters(OffPolicyHyperparameters):
    steps_per_update: Positive = setting(4.0, "Environment steps for each gradient step")
    exploration_initial_eps: Fraction = setting(1.0, "Chance of a random action at the start")
    exploration_final_eps: Fraction = setting(0.05, "Chance of a random action in the end")
    exploration_fraction: Fraction = setting(0.1, "The part of `max_steps` over which that chance falls")
    target_update_interval: Count = setting(1000, "Environment steps between copies to the target network")
    double_q: Flag = setting(True, "Choose the next action with the online network")
    n_step: Count = setting(1, "Rewards summed before bootstrapping")
    max_grad_norm: Positive = setting(10.0, "Gradients are scaled down to this norm")


HYPERPARAMETERS: dict[str, type[Section]] = {
    "ppo": PPOHyperparameters,
    "sac": SACHyperparameters,
    "dqn": DQNHyperparameters,
    "poca": PPOHyperparameters,
}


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


class NetworkSettings(Section):
    lenient = True

    normalize: Flag = setting(False, "Standardize vector observations by their running mean and variance")
    hidden_units: Count | tuple[Count, ...] = setting(
        128, "The width of every hidden layer, or a list of widths"
    )
    num_layers: Annotated[int, Field(ge=0, le=MAX_LAYERS), WHOLE] = setting(
        2, "Hidden layers, unless `hidden_units` is a list"
    )
    activation: Annotated[Literal["swish", "tanh", "relu"], ANY_CASE] = setting(
        "swish", "The hidden layers' activation"
    )
    weight_init: Annotated[Literal["orthogonal", "lecun"], ANY_CASE] = setting(
        "orthogonal", "How the first weights are drawn"
    )
    vis_encode_type: Annotated[
        Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"], ANY_CASE
    ] = setting("simple", "The encoder of images")
    memory: MemorySettings | None = setting(None, "An LSTM, for PPO")
    deterministic: Flag = setting(False, "Take the most likely action instead of sampling one")
    goal_conditioning_type: Annotated[Annotated[Literal["hyper", "none"], ANY_CASE] | None, NO_EFFECT] = None

    @classmethod
    def elsewhere(cls, key: str) -> str:
        return translation(key)

    @field_validator("hidden_units", mode="before")
    @classmethod
    def _widths(cls, value: Any) -> Any:
        """One message for a bad width, not one from each side of the union."""
        many = isinstance(value, list | tuple)
        if many and len(value) > MAX_LAYERS:
            raise ValueError(f"A network has at most {MAX_LAYERS} layers.")
        widths = tuple(map(whole, value if many else [value]))
        if min(widths, default=1) < 1:
            raise expected("a width of at least 1", min(widths))
        return widths if many else widths[0]

    @field_validator("memory", mode="before")
    @classmethod
    def _off(cls, value: Any) -> Any:
        return None if isinstance(value, str | bool) and str(value).lower() in ("false", "none") else value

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
    demo_path: Name
    use_actions: Flag = False
    use_vail: Flag = False


class RewardSignals(Section):
    extrinsic: ExtrinsicSignal | None = setting(None, "The environment's reward")
    curiosity: CuriositySignal | None = setting(None, "Reward for surprising transitions, for PPO")
    rnd: RNDSignal | None = setting(None, "Reward for rarely seen observations, for PPO")
    gail: GAILSignal | None = setting(None, "Not built: `learn` refuses it")

    @classmethod
    def spell_out(cls, data: Any) -> Any:
        """A signal named with nothing under it is on, with its defaults; only `null` turns it off."""
        if not isinstance(data, dict):
            return data
        signals = data or {"extrinsic": {}}
        return {key: {} if is_blank(value) and value is not None else value for key, value in signals.items()}


class BehaviorSettings(Section):
    trainer_type: Annotated[Literal["ppo", "sac", "dqn", "poca"], ANY_CASE] = setting(
        "ppo", "The algorithm; `poca` is not built"
    )
    hyperparameters: Annotated[
        PPOHyperparameters | SACHyperparameters | DQNHyperparameters,
        chosen_by("trainer_type", HYPERPARAMETERS),
    ] = Field(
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
    self_play: SelfPlay | None = setting(None, "Not built: `learn` refuses it")
    behavioral_cloning: BehavioralCloning | None = setting(None, "Not built: `learn` refuses it")
    threaded: Annotated[Flag | None, NO_EFFECT] = None

    @classmethod
    def elsewhere(cls, key: str) -> str:
        if _trainers_with(key):
            return " It belongs under 'hyperparameters'."
        if key in NetworkSettings.model_fields:
            return " It belongs under 'network_settings'."
        return translation(key)

    @field_validator("checkpoint_interval")
    @classmethod
    def _evenly(cls, interval: int, info: ValidationInfo) -> int:
        keep = info.data.get("keep_checkpoints", 0)
        if info.data.get("even_checkpoints") and keep > 0:
            return int(max(1, info.data.get("max_steps", 0) // keep))
        return interval

    @model_validator(mode="after")
    def _sequences_fit(self) -> Self:
        memory, batch_size = self.network_settings.memory, self.hyperparameters.batch_size
        if memory and memory.sequence_length > batch_size:
            raise ValueError(
                f"sequence_length ({memory.sequence_length}) must not exceed batch_size ({batch_size})."
            )
        return self
