"""The hyperparameters of each algorithm."""

import math
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import ConfigDict, Field, PrivateAttr, ValidationInfo, field_validator

from etude.settings.base import NO_EFFECT, Section, setting
from etude.settings.imitation import DemonstrationsInReplay
from etude.settings.values import (
    ANY_CASE,
    WHOLE,
    Count,
    Flag,
    Fraction,
    FreeForm,
    Natural,
    NonNegative,
    Number,
    Positive,
    flag,
    name,
    number,
    whole,
)

Schedule = Annotated[Literal["linear", "constant"], ANY_CASE]

_READERS: dict[Any, Any] = {float: number, int: whole, bool: flag, str: name}
_MOST_CRITICS = 100  # each is compiled apart
_LONGEST_DELAY = 10**9  # compiled code counts in 32 bits


def _like_the_learning_rate(subject: str) -> Any:
    return Field(
        default_factory=lambda given: given.get("learning_rate_schedule"),
        description=f"How `{subject}` changes. Default: as `learning_rate_schedule`",
    )


class Hyperparameters(Section):
    if TYPE_CHECKING:  # each algorithm gives these its own defaults
        batch_size: int
        buffer_size: int
        learning_rate: float

    @property
    def torsos(self) -> int:
        """How many networks of `network_settings` are trained."""
        return 1

    @classmethod
    def elsewhere(cls, key: str) -> str:
        from etude.settings.trainers import hint_for  # which lists these classes

        return hint_for(key, cls)

    @field_validator("*", mode="before")
    @classmethod
    def _as_etudes_own(cls, value: Any, info: ValidationInfo) -> Any:
        """A plugin declares plain types, whose values are read as those of any other setting."""
        declared = cls.model_fields[str(info.field_name)].annotation
        kinds = set(get_args(declared)) - {NoneType} if isinstance(declared, UnionType) else {declared}
        if len(kinds) > 1 or (value is None and isinstance(declared, UnionType)):
            return value
        return _READERS.get(kinds.pop(), lambda it: it)(value)


class UnreadHyperparameters(Hyperparameters):
    """A plugin's, before its code is imported. `written` holds them with the places where they stand."""

    model_config = ConfigDict(extra="allow")

    __pydantic_extra__: dict[str, FreeForm]
    demonstrations: DemonstrationsInReplay | None = None  # whose path depends on the file that it is in
    _written: Any = PrivateAttr(None)

    @property
    def written(self) -> Any:
        return self._written

    @classmethod
    def of(cls, written: Any) -> "UnreadHyperparameters":
        unread = cls.model_validate(written)
        unread._written = written
        return unread


class OnPolicyHyperparameters(Hyperparameters):
    batch_size: Count = setting(1024, "Steps in each gradient step")
    buffer_size: Count = setting(10240, "Steps sampled for each update")
    learning_rate: NonNegative = setting(3e-4, "Adam's step size at the start")
    learning_rate_schedule: Schedule = setting("linear", "`linear` reaches 0 at `max_steps`")
    num_epoch: Count = setting(3, "Passes over the buffer in each update")
    target_kl: Positive | None = setting(None, "The passes end once `approx_kl` is above 1.5 times this")
    normalize_reward: Flag = setting(False, "Divide rewards by the running deviation of the return")


class PPOHyperparameters(OnPolicyHyperparameters):
    beta: NonNegative = setting(5e-3, "Weight of the entropy bonus")
    beta_schedule: Schedule = _like_the_learning_rate("beta")
    epsilon: NonNegative = setting(0.2, "How far the probability ratio may move before it is clipped")
    epsilon_schedule: Schedule = _like_the_learning_rate("epsilon")
    epsilon_final: NonNegative = Field(
        default_factory=lambda given: min(0.1, given.get("epsilon", 0.1)),
        description="Where a linear `epsilon` ends. Default: the smaller of 0.1 and `epsilon`",
    )
    lambd: Fraction = setting(0.95, "The lambda of generalized advantage estimation")
    shared_critic: Flag = setting(False, "Whether the policy and the value share their hidden layers")
    value_coef: NonNegative = setting(0.5, "Weight of the value loss")
    max_grad_norm: Positive = setting(0.5, "Gradients are scaled down to this norm")
    log_std_init: Number = setting(math.log(1 / 3), "Log of the first action noise, for actions in [-1, 1]")

    @property
    def torsos(self) -> int:
        return 1 if self.shared_critic else 2


class HindsightSettings(Section):
    strategy: Annotated[Literal["future", "final", "episode"], ANY_CASE] = setting(
        "future", "Which step of the episode gives the new goal"
    )
    goals: Count = setting(4, "Steps that are drawn with a new goal, for each that keeps its own")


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
    n_step: Count = setting(1, "Rewards summed before bootstrapping")
    hindsight: HindsightSettings | None = setting(None, "Also learn as if what was reached had been the goal")
    demonstrations: DemonstrationsInReplay | None = setting(None, "Draw a part of each batch from these")
    save_replay_buffer: Flag = setting(True, "Keep the replay buffer in checkpoints")
    reward_signal_steps_per_update: Annotated[Number | None, NO_EFFECT] = None


class SACHyperparameters(OffPolicyHyperparameters):
    tau: Fraction = setting(0.005, "How far the target critics move at each gradient step")
    init_entcoef: Positive = setting(1.0, "The entropy weight at the start; it is then learned")
    n_critics: Annotated[int, Field(ge=1, le=_MOST_CRITICS), WHOLE] = setting(
        2, "How many critics are trained"
    )
    policy_delay: Annotated[int, Field(ge=1, le=_LONGEST_DELAY), WHOLE] = setting(
        1, "Gradient steps of the critics for each of the actor"
    )
    critic_dropout: Fraction = setting(0.0, "The chance that a critic's hidden unit is dropped")

    @field_validator("critic_dropout")
    @classmethod
    def _keeps_some(cls, rate: float) -> float:
        if rate == 1:
            raise ValueError("Must be less than 1, which would drop every unit.")
        return rate

    @property
    def torsos(self) -> int:
        return 1 + self.n_critics


class TQCHyperparameters(SACHyperparameters):
    n_quantiles: Count = setting(25, "Quantiles of the return that each critic gives")
    top_quantiles_to_drop: Natural = Field(
        default=2,
        validate_default=True,
        description="The highest quantiles that targets leave out, for each critic",
    )

    @field_validator("top_quantiles_to_drop")
    @classmethod
    def _keeps_one(cls, dropped: int, info: ValidationInfo) -> int:
        if dropped >= (count := info.data.get("n_quantiles", dropped + 1)):
            raise ValueError(f"top_quantiles_to_drop ({dropped}) must be less than n_quantiles ({count}).")
        return dropped


class DQNHyperparameters(OffPolicyHyperparameters):
    steps_per_update: Positive = setting(4.0, "Environment steps for each gradient step")
    exploration_initial_eps: Fraction = setting(1.0, "Chance of a random action at the start")
    exploration_final_eps: Fraction = setting(0.05, "Chance of a random action in the end")
    exploration_fraction: Fraction = setting(0.1, "The part of `max_steps` over which that chance falls")
    target_update_interval: Count = setting(1000, "Environment steps between copies to the target network")
    double_q: Flag = setting(True, "Choose the next action with the online network")
    dueling: Flag = setting(False, "Make action values of a state's value and each action's advantage")
    loss: Annotated[Literal["huber", "squared"], ANY_CASE] = setting("huber", "The loss of an action value")
    munchausen: Flag = setting(False, "Use Munchausen's soft targets, in place of `double_q`")
    max_grad_norm: Positive = setting(10.0, "Gradients are scaled down to this norm")
