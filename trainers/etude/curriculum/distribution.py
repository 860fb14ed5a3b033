"""What every parameter is drawn from, at one moment of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from etude.core.episode import ParameterDraw
from etude.core.seeding import uniform
from etude.curriculum.quantiles import RandomSampler, quantile
from etude.settings.parameters import Adaptive, Constant, Parameter, Uniform

PINNED_SHARE = 0.5  # of episodes; the "boundary sampling probability" of arXiv 1910.07113


class Source(NamedTuple):
    """Where one parameter's values come from."""

    name: str
    sampler: Constant | RandomSampler
    integer: bool
    resampling_interval: int | None


class Pin(NamedTuple):
    """An end of an adaptive range, at which an episode may be held to test it."""

    name: str
    side: str
    value: float


@dataclass(frozen=True, slots=True)
class ParameterDistribution:
    """A draw depends on its arguments alone, so there is no random state to share with workers or to save."""

    seed: int
    purpose: str
    sources: tuple[Source, ...]
    pins: tuple[Pin, ...] = ()
    generation: int = 0

    def draw(self, env_index: int, episode_number: int, step: int) -> ParameterDraw:
        """The values for the episode that an environment begins when the run is at `step`."""
        values = {}
        for name, sampler, integer, interval in self.sources:
            if isinstance(sampler, Constant):
                values[name] = sampler.value
                continue
            seed = self.seed if sampler.seed == -1 else sampler.seed
            index, number = (-1, step // interval) if interval else (env_index, episode_number)
            values[name] = quantile(sampler, uniform(seed, f"{self.purpose}/{name}", index, number), integer)
        if self.pins and (u := uniform(self.seed, "pin", env_index, episode_number)) < PINNED_SHARE:
            pin = self.pins[int(u / PINNED_SHARE * len(self.pins))]
            values[pin.name] = pin.value
            return ParameterDraw(values, self.generation, (pin.name, pin.side))
        return ParameterDraw(values, self.generation)


def final_distribution(parameters: Mapping[str, Parameter], seed: int) -> ParameterDistribution:
    """The task that training leads up to: each parameter at its last lesson or full range."""
    sources = []
    for name, parameter in parameters.items():
        sampler = parameter.curriculum[-1].value
        if isinstance(sampler, Adaptive):
            sampler = Uniform(min_value=sampler.min_value, max_value=sampler.max_value)
        sources.append(Source(name, sampler, parameter.integer, resampling_interval=None))
    return ParameterDistribution(seed, "evaluation parameter", tuple(sources))
