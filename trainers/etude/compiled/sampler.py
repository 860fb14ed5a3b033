"""Sampling a JAX environment: one compiled call takes the steps, and the host prepares and reads them."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import Any, cast

import jax
import numpy as np

from etude.compiled.episodes import Episodes, Running
from etude.compiled.rollout import Draws, Lanes, Starts, begun, rollout
from etude.core.seeding import Stream
from etude.environments.adapters.jax import JaxAdapter
from etude.environments.checks import first_fault
from etude.environments.lanes import EnvSpec
from etude.environments.making import Environment
from etude.environments.privileged import parameter_row
from etude.environments.watching import blank_columns
from etude.errors import SettingsError, user_traceback
from etude.networks.actor import Actor
from etude.sampling.episode_log import EpisodeLog
from etude.sampling.local import failure
from etude.sampling.records import EpisodePlan, LaneState, Player, Request, Sample, SamplerState


class CompiledSampler:
    """A `Sampler`. Episodes are numbered through all copies, in the order in which they begin.

    The host draws their parameters in advance, so every kind of sampler works and a lesson compiles nothing.
    If a call begins more episodes than were drawn, it is made again with more, which changes no result.
    """

    _lanes: Lanes  # on the device, as of the state that was returned last

    def __init__(
        self, spec: EnvSpec, actors: Mapping[str, Actor], count: int, watch: Callable[[], None]
    ) -> None:
        self.exact = True
        ((self._behavior, self._actor),) = actors.items()
        self._spec = spec
        self._count = count
        self._watch = watch
        self._env = cast(JaxAdapter, Environment(spec.env_config).adapter)
        self._noise = Stream(spec.seed, "acting")
        self._limit = self._env.limit or math.inf  # or the length of the latest truncated episode
        self._early = count  # how many episodes of the latest call ended before it
        self._begun = jax.jit(partial(begun, self._env, self._actor))
        self._rollout = jax.jit(partial(rollout, self._env, self._actor), static_argnums=0)

    def begin(self, plan: EpisodePlan, steps: int, after: SamplerState | None = None) -> SamplerState:
        first = after.batch["episodes"] if after and after.batch else 0
        logs = _drawn(plan, range(first, first + self._count), steps)
        self._lanes = self._traced(self._begun, self._starts(logs, self._count))
        return self._state(
            after.ticks if after else 0, first + self._count, Running(logs, np.zeros(self._count), {})
        )

    def restore(self, state: SamplerState, plan: EpisodePlan, steps: int) -> SamplerState:
        assert state.batch is not None
        own, fresh = state.lanes[self._behavior], self.begin(plan, steps, state)
        forms = [
            [(it.shape, it.dtype) for it in leaves] for leaves in (state.batch["state"], self._lanes.state)
        ]
        values = [log.draw.values for log in state.logs]
        fits = values[0].keys() == fresh.logs[0].draw.values.keys() and self._env.fields.can_hold(values)
        if forms[0] != forms[1] or not fits:
            self.exact = False
            return fresh
        starts = self._starts(state.logs, self._count)
        self._lanes = jax.device_put(
            Lanes(starts, state.batch["state"], own.observations, own.memory, own.lengths)
        )
        return state

    def sample(self, state: SamplerState, request: Request) -> Sample:
        assert state.batch is not None
        ticks = math.ceil(request.steps_wanted[self._behavior] / self._count)
        player, first = request.players[self._behavior], state.batch["episodes"]
        draws, most = self._draws(player, state.ticks, ticks), ticks * self._count
        supply: list[EpisodeLog] = []
        own = state.lanes[self._behavior]
        due = int(np.count_nonzero(own.lengths + ticks >= self._limit))
        used, seconds = max(1, due + self._early), 0.0
        while used > len(supply):
            wanted = min(most, used + used // 8 + 4 * math.isqrt(used))
            supply += _drawn(request.plan, range(first + len(supply), first + wanted), request.steps)
            starts, began = self._starts(supply, most), perf_counter()
            lanes, *outputs = self._traced(self._rollout, ticks, player.weights, self._lanes, draws, starts)
            steps, info = jax.tree.map(np.asarray, outputs)
            seconds += perf_counter() - began
            used = int(np.count_nonzero(steps.terminated | steps.truncated))
            self._watch()
        self._lanes, self._early = lanes, max(0, used - due)
        if used and steps.truncated.any():
            self._limit = steps.episode_steps[steps.truncated].max() + 1

        steps = steps._replace(rewards=steps.rewards.astype(np.float64), memory=own.memory)
        episodes = Episodes(steps, state.logs, supply[:used])
        if found := first_fault(self._actor.spaces, steps):
            tick, fault = found
            log, age = episodes.log_at(tick, fault.index), steps.episode_steps.item(tick, fault.index) + 1
            raise failure(self._spec, fault.index, fault, log, age, request.steps + (tick + 1) * self._count)
        watched = blank_columns(self._spec.watched_keys & info.keys(), self._count)
        watched |= {key: rows for key, rows in state.batch["watched"].items() if key in watched}
        reports, running = episodes.added_up(self._behavior, info, own.rewards, watched)
        after = self._state(state.ticks + ticks, first + used, running)
        return Sample({self._behavior: steps}, reports, after, seconds)

    def close(self) -> None:
        """Pure functions hold nothing."""

    def _state(self, ticks: int, episodes: int, running: Running) -> SamplerState:
        state, observations, memory, lengths = jax.tree.map(np.asarray, self._lanes[1:])
        lanes = LaneState(observations, memory, running.rewards, lengths, None)
        batch = {
            "backend": self._spec.batched,
            "state": state,
            "episodes": episodes,
            "watched": running.watched,
        }
        return SamplerState(ticks, tuple(running.logs), {self._behavior: lanes}, batch)

    def _starts(self, logs: Sequence[EpisodeLog], rows: int) -> Starts:
        """Always with as many rows as a call could need, so that its shapes never change."""
        values, leaf = [log.draw.values for log in logs], self._actor.spaces.parameters
        seeds, shown = np.zeros(rows, np.uint32), None
        seeds[: len(logs)] = [log.seed for log in logs]
        if leaf:
            shown = np.zeros((rows, leaf.size), np.float32)
            shown[: len(logs)] = [parameter_row(leaf, own) for own in values]
        return Starts(seeds, self._env.fields.table(values, rows), shown)

    def _draws(self, player: Player, first_tick: int, ticks: int) -> Draws:
        actor, rng, shape = self._actor, self._noise.at(first_tick * self._count), (ticks, self._count)
        is_noisy = not (player.deterministic or actor.torso.settings.deterministic or actor.is_greedy)
        noise = actor.draw_noise(rng, *shape) if is_noisy else None
        if not (exploration := player.exploration if player.weights else 1.0):
            return Draws(noise, None, None)
        return Draws(noise, rng.random(shape) < exploration, actor.draw_uniforms(rng, *shape))

    def _traced(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Users' code runs only while a call is traced."""
        try:
            return function(*arguments)
        except Exception as error:
            name = self._spec.env_config.env
            raise SettingsError(
                f"JAX could not run {self._count} copies of {name} at once.\n{user_traceback(error)}"
            ) from error


def _drawn(plan: EpisodePlan, numbers: range, steps: int) -> list[EpisodeLog]:
    starts = ((number, plan.start(0, number, steps)) for number in numbers)
    return [EpisodeLog(number, *start, None, 0, {}) for number, start in starts if start]
