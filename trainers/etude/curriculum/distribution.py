"""What every parameter is drawn from, at one moment of a run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from etude.core.episode import ParameterDraw
from etude.core.seeding import uniform
from etude.curriculum.quantiles import RandomSampler, quantile
from etude.curriculum.ramps import ramp_fraction, ramp_range
from etude.settings.parameters import Parameter
from etude.settings.samplers import Adaptive, Constant, Prioritized, Ramp, Uniform

PINNED_SHARE = 0.5  # of episodes; the "boundary sampling probability" of arXiv 1910.07113

Shape = tuple[int, ...]


class Source(NamedTuple):
    """Where one parameter's values come from."""

    name: str
    sampler: Constant | RandomSampler | Ramp
    integer: bool
    resampling_interval: int | None

    def at(self, step: int) -> Constant | RandomSampler:
        """The sampler at this step of the run. A ramp waits for the next resampling."""
        if not isinstance(self.sampler, Ramp):
            return self.sampler
        step -= step % (self.resampling_interval or 1)
        return ramp_range(self.sampler, ramp_fraction(self.sampler, step))


class Region(NamedTuple):
    """A cell of the prioritized parameters' box, to which an episode may be confined."""

    cumulative_chance: float  # its own and the earlier regions'
    spans: Mapping[str, tuple[float, float]]  # the quantiles between which a parameter is drawn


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
    regions: tuple[Region, ...] = ()
    shapes: Mapping[str, Shape] = field(default_factory=dict)  # of the elementwise parameters

    def draw(self, env_index: int, episode_number: int, step: int) -> ParameterDraw:
        """The values for the episode that an environment begins when the run is at `step`."""
        values = {}
        spans = self._spans(env_index, episode_number) if self.regions else {}
        for source in self.sources:
            name, _, integer, interval = source
            if isinstance(sampler := source.at(step), Constant):
                values[name] = sampler.value
                continue
            seed = self.seed if sampler.seed == -1 else sampler.seed
            index, number = (-1, step // interval) if interval else (env_index, episode_number)
            purpose = f"{self.purpose}/{name}"
            if shape := self.shapes.get(name):
                us = (uniform(seed, f"{purpose}[{it}]", index, number) for it in range(math.prod(shape)))
                values[name] = _nested([quantile(sampler, u, integer) for u in us], shape)
                continue
            u = uniform(seed, purpose, index, number)
            values[name] = quantile(sampler, _within(spans[name], u) if name in spans else u, integer)
        if self.pins and (u := uniform(self.seed, "pin", env_index, episode_number)) < PINNED_SHARE:
            pin = self.pins[int(u / PINNED_SHARE * len(self.pins))]
            values[pin.name] = pin.value
            return ParameterDraw(values, self.generation, (pin.name, pin.side))
        return ParameterDraw(values, self.generation)

    def _spans(self, env_index: int, episode_number: int) -> Mapping[str, tuple[float, float]]:
        """Those of the episode's region. The chance that the regions leave over is the whole box's."""
        u = uniform(self.seed, "region", env_index, episode_number)
        return next((region.spans for region in self.regions if u < region.cumulative_chance), {})


def _within(span: tuple[float, float], u: float) -> float:
    low, high = span
    return min(low + u * (high - low), math.nextafter(high, 0))


def _nested(elements: list[Any], shape: Shape) -> Any:
    return np.array(elements, object).reshape(shape).tolist()


def final_distribution(parameters: Mapping[str, Parameter], seed: int) -> ParameterDistribution:
    """The task that training leads up to: the last lessons, the ends of ramps, and whole ranges."""
    sources = []
    for name, parameter in parameters.items():
        sampler = parameter.curriculum[-1].value
        if isinstance(sampler, Adaptive):
            sampler = Uniform(min_value=sampler.min_value, max_value=sampler.max_value)
        elif isinstance(sampler, Prioritized):
            sampler = sampler.evenly
        elif isinstance(sampler, Ramp):
            sampler = ramp_range(sampler, 1)
        sources.append(Source(name, sampler, parameter.integer, resampling_interval=None))
    return ParameterDistribution(seed, "evaluation parameter", tuple(sources))
