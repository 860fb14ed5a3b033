"""Acting: a pure function of weights, observations, memory and noise."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from etude.core.spaces import Array, Spaces
from etude.errors import SettingsError
from etude.networks.initializer import Initializer
from etude.networks.layers import Layers, Tensor, Weights
from etude.networks.normalizer import Moments
from etude.networks.torso import Torso
from etude.settings.behavior import NetworkSettings

Head = Literal["gaussian", "squashed", "greedy", "dueling"]

FORBIDDEN = -1e30  # the logit of a masked action; finite, so that probability * logit is 0 and not NaN
_LOG_STD_RANGE = (-20.0, 2.0)


class PolicyOutput(NamedTuple):
    """A Gaussian over the continuous values and logits over the branches; None for a part that is absent."""

    mean: Tensor  # [batch, continuous]
    log_std: Tensor  # [batch, continuous], or [continuous] if it does not depend on the observation
    logits: Tensor  # [batch, choices]; action values under a greedy head


class Noise(NamedTuple):
    normal: Tensor  # [batch, continuous]
    gumbel: Tensor  # [batch, choices]: the largest of logits + gumbel is a sample of their softmax

    def at(self, index: int | Array) -> "Noise":
        """These rows of the first axis."""
        normal, gumbel = self
        return Noise(None if normal is None else normal[index], None if gumbel is None else gumbel[index])


class Actor:
    """The policy network.

    Heads: `gaussian` has one learned spread per action value; `squashed` computes the spread from the
    observation and bounds the sample with tanh; `greedy` takes the branch's best action and uses no noise.
    `dueling` is greedy too, with action values made of a state's value and advantages (Wang et al. 2016).
    """

    def __init__(
        self,
        spaces: Spaces,
        settings: NetworkSettings,
        head: Head,
        log_std_init: float = 0,
        *,
        import_paths: Sequence[str] = (),
    ) -> None:
        if head not in get_args(Head):
            raise ValueError(f"The head is one of {', '.join(get_args(Head))}, not {head!r}.")
        self.import_paths = import_paths  # where its encoder is found, if it is not this run's own
        self.spaces = spaces
        self.head = head
        self.is_greedy = head in ("greedy", "dueling")
        self._log_std_init = log_std_init
        self.torso = Torso("actor", spaces, settings, import_paths=import_paths)
        self.bounded = spaces.action_range.bounded[: spaces.continuous]
        self._all_bounded = bool(self.bounded.all())

    def sampling(self) -> "Actor":
        """One that samples, even if this was trained with `network_settings.deterministic`."""
        settings = self.torso.settings.model_copy(update={"deterministic": False})
        return Actor(self.spaces, settings, self.head, import_paths=self.import_paths)

    def create(self, layers: Layers, observations: Sequence[Tensor]) -> object:
        """Run each of its layers once."""
        return self.act(layers, observations, self.blank_memory(1), None)

    def check_fit(self, weights: Weights) -> None:
        """An encoder's file may have been edited since these were trained."""
        for name, shape in self._needed.items():
            if name not in weights or weights[name].shape != shape:
                assert self.torso.encoder
                raise SettingsError(
                    f"The saved weights do not fit the encoder {self.torso.encoder.title}, which now needs "
                    f"{name} of shape {shape}. The code that trained them is in the run's run_logs/code."
                )

    @cached_property
    def _needed(self) -> dict[str, tuple[int, ...]]:
        if not self.torso.encoder:
            return {}
        normalized = sum(it.size for it in self.spaces.observations if it.kind == "continuous")
        given = Moments.empty(normalized).weights()
        with np.errstate(all="ignore"):
            self.create(layers := Initializer(0, "lecun", given), self.spaces.blank_observations())
        return {name: it.shape for name, it in layers.weights.items() if name not in given}

    def act(
        self, layers: Layers, observations: Sequence[Tensor], memory: Tensor, noise: Noise | None
    ) -> tuple[Tensor, Tensor]:
        """Actions, [batch, action_width], and the next memory. With no noise, the likeliest actions."""
        output, memory = self.forward(layers, observations, memory)
        return self.choose(layers, output, noise), memory

    def forward(
        self, layers: Layers, observations: Sequence[Tensor], memory: Tensor
    ) -> tuple[PolicyOutput, Tensor]:
        features, memory = self.torso.remember(layers, self.torso.features(layers, observations), memory)
        return self.output(layers, features, observations), memory

    def output(self, layers: Layers, features: Tensor, observations: Sequence[Tensor]) -> PolicyOutput:
        mean = log_std = logits = None
        if size := self.spaces.continuous:
            mean = layers.dense("actor/mean", features, size, gain=0.01)
            if self.head == "squashed":
                log_std = layers.dense("actor/log_std", features, size, gain=0.01)
                log_std = layers.clip(log_std, *_LOG_STD_RANGE)
            else:
                log_std = layers.vector("actor/log_std", size, self._log_std_init)
        if self.spaces.choices:
            logits = layers.dense("actor/logits", features, self.spaces.choices, gain=0.01)
            if self.head == "dueling":
                logits = logits - layers.mean(logits) + layers.dense("actor/value", features, 1, gain=0.01)
            logits = self.mask(layers, logits, observations)
        return PolicyOutput(mean, log_std, logits)

    def choose(self, layers: Layers, output: PolicyOutput, noise: Noise | None) -> Tensor:
        x, log_std, logits = output
        columns = []
        if x is not None:
            if noise is not None:
                x = x + layers.xp.exp(log_std) * noise.normal
            columns.append(self.squash(layers, x) if self.head == "squashed" else x)
        if logits is not None:
            if noise is not None and not self.is_greedy:
                logits = logits + noise.gumbel
            columns += [layers.argmax(logits[:, branch]) for branch in self.spaces.branches]
        return layers.join(columns)

    def squash(self, layers: Layers, x: Tensor) -> Tensor:
        squashed = layers.xp.tanh(x)
        return squashed if self._all_bounded else layers.xp.where(self.bounded, squashed, x)

    def mask(self, layers: Layers, logits: Tensor, observations: Sequence[Tensor]) -> Tensor:
        return layers.xp.where(observations[-1], logits, FORBIDDEN) if self.spaces.masked else logits

    def draw_noise(self, rng: np.random.Generator, *shape: int) -> Noise:
        continuous, choices = self.spaces.continuous, self.spaces.choices
        return Noise(
            rng.standard_normal((*shape, continuous), np.float32) if continuous else None,
            rng.gumbel(size=(*shape, choices)).astype(np.float32) if choices else None,
        )

    def random_actions(self, rng: np.random.Generator, observations: Sequence[Array]) -> Array:
        """Uniform over [-1, 1] and over each branch's allowed actions."""
        draws = self.draw_uniforms(rng, len(observations[0]))
        return np.asarray(self.uniform_actions(Layers({}), observations, *draws))

    def draw_uniforms(self, rng: np.random.Generator, *shape: int) -> tuple[Array, Array]:
        """For `uniform_actions`: the continuous values, and a score for each choice."""
        continuous = rng.random((*shape, self.spaces.continuous), np.float32) * 2 - 1
        return continuous, rng.random((*shape, self.spaces.choices))

    def uniform_actions(
        self, layers: Layers, observations: Sequence[Tensor], continuous: Tensor, scores: Tensor
    ) -> Tensor:
        scores = self.mask(layers, scores, observations)
        return layers.join([continuous, *(layers.argmax(scores[:, it]) for it in self.spaces.branches)])

    def blank_memory(self, batch: int) -> Array:
        return np.zeros((batch, self.torso.memory_size), np.float32)
