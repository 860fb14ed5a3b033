"""Sampling with the policy in this process."""

from collections.abc import Callable, Iterable, Sequence
from time import perf_counter

import numpy as np

from etude.core.episode import Episode, EpisodeReport
from etude.core.seeding import Stream, reset_seed
from etude.core.spaces import Array, Observations
from etude.core.trajectory import Trajectory
from etude.curriculum import ParameterDistribution
from etude.environments.checks import Fault
from etude.environments.serial import Environments, EnvSpec, EpisodeStart
from etude.errors import TrainingError
from etude.networks.actor import Actor, Noise
from etude.networks.layers import Layers
from etude.sampling.episode_log import EpisodeLog, extend_digest
from etude.sampling.records import Request, Sample, SamplerState


class LocalSampler:
    """A `Sampler` over `share` of a run's `total` environments. It does their resets itself."""

    def __init__(
        self,
        environments: Environments,
        spec: EnvSpec,
        actor: Actor,
        seed: int,
        share: range,
        total: int,
        check_interrupt: Callable[[], None],
    ) -> None:
        self.exact = True
        self._environments = environments
        self._env_config = spec.env_config
        self._spaces = spec.spaces
        self._actor = actor
        self._seed = seed
        self._share = share
        self._total = total
        self._check_interrupt = check_interrupt
        self._deterministic = actor.torso.settings.deterministic
        self._noise = Stream(seed, "acting", share.start)
        self._blank_digest = (0,) * (len(self._spaces.observations) + 1)

    def begin(
        self, distribution: ParameterDistribution, steps: int, after: SamplerState | None = None
    ) -> SamplerState:
        numbers = [episode_log.number + 1 for episode_log in after.logs] if after else [0] * len(self._share)
        logs = self._reset(enumerate(numbers), distribution, steps)
        return self._position(list(logs.values()), self._actor.blank_memory(len(numbers)))

    def restore(
        self, position: SamplerState, distribution: ParameterDistribution, steps: int
    ) -> SamplerState:
        logs, memory = list(position.logs), position.memory.copy()
        if lost := sorted(set(range(len(logs))) - self._play_again(position, steps)):
            self.exact = False
            memory[lost] = 0
            numbers = [(index, logs[index].number + 1) for index in lost]
            for index, episode_log in self._reset(numbers, distribution, steps).items():
                logs[index] = episode_log
        return self._position(logs, memory)

    def sample(self, position: SamplerState, request: Request) -> Sample:
        buffers, rows, count = self._environments.buffers, request.rows, len(self._share)
        rollout = self._empty_rollout(rows, position.memory)
        layers, rng = Layers(request.weights), self._noise.at(request.steps)
        noise = [None] * rows if self._deterministic else self._actor.draw_noise(rng, rows, count)
        logs, memory = list(position.logs), position.memory.copy()
        returns = np.array([episode_log.reward for episode_log in logs])
        episode_steps = np.array([episode_log.length for episode_log in logs])
        reports: list[EpisodeReport] = []
        stepping = 0.0
        for t in range(rows):
            self._check_interrupt()
            steps = request.steps + (t + 1) * self._total
            _copy_row(buffers.observations, rollout.observations, t)
            rollout.episode_steps[t] = episode_steps
            try:
                actions, memory = self._act(layers, memory, noise[t], request.exploration, rng)
                rollout.actions[t] = buffers.actions[:] = actions
                started = perf_counter()
                endings = self._environments.step()
            except Fault as fault:
                raise self._failure(
                    fault, logs[fault.index], episode_steps[fault.index] + 1, steps
                ) from fault
            _copy_row(buffers.observations, rollout.next_observations, t)
            rollout.rewards[t] = buffers.rewards
            returns += buffers.rewards
            episode_steps += 1
            if endings:
                rollout.terminated[t], rollout.truncated[t] = buffers.terminated, buffers.truncated
                for index, (info, info_max) in endings.items():
                    draw = logs[index].draw
                    flags = buffers.terminated.item(index), buffers.truncated.item(index)
                    counters = returns.item(index), episode_steps.item(index)
                    episode = Episode(*counters, *flags, info, draw.values, self._share[index])
                    reports.append(EpisodeReport(episode, draw, info_max))
                    returns[index] = episode_steps[index] = memory[index] = 0
                numbers = [(index, logs[index].number + 1) for index in endings]
                for index, episode_log in self._reset(numbers, request.distribution, steps).items():
                    logs[index] = episode_log
            stepping += perf_counter() - started
        for index, (episode_log, age) in enumerate(zip(logs, episode_steps.tolist(), strict=True)):
            if age:
                since = slice(max(0, rows - age), None), index
                seen = [array[since] for array in (*rollout.observations, rollout.rewards)]
                logs[index] = episode_log.extended(rollout.actions[since], seen, float(returns[index]))
        return Sample(rollout, reports, self._position(logs, memory), stepping)

    def close(self) -> None:
        self._environments.close()

    def _act(
        self, layers: Layers, memory: Array, noise: Noise | None, exploration: float, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        observations = self._environments.buffers.observations
        if exploration >= 1:
            return self._actor.random_actions(rng, observations), memory
        actions, memory = self._actor.act(layers, observations, memory, noise)
        if exploration and min(chances := rng.random(len(actions)).tolist()) < exploration:
            explores = np.less(chances, exploration)[:, None]
            actions = np.where(explores, self._actor.random_actions(rng, observations), actions)
        return actions, memory

    def _reset(
        self, numbers: Iterable[tuple[int, int]], distribution: ParameterDistribution, steps: int
    ) -> dict[int, EpisodeLog]:
        """Start the episodes with these (index, episode number)."""
        logs = {}
        for index, number in numbers:
            seed = reset_seed(self._seed, "training", self._share[index], number)
            draw = distribution.draw(self._share[index], number, steps)
            logs[index] = EpisodeLog(number, seed, draw, None, 0, 0.0, bytearray(), self._blank_digest)
        try:
            states = self._environments.reset(
                {index: episode_log.start for index, episode_log in logs.items()}
            )
        except Fault as fault:
            raise self._failure(fault, logs[fault.index], 0, steps) from fault
        for index, state in states.items():
            if state is not None:
                logs[index] = logs[index]._replace(env_state=state)
        return logs

    def _play_again(self, position: SamplerState, steps: int) -> set[int]:
        """Repeat the running episodes' resets and actions; return those that went as they did before."""
        buffers, logs, known = self._environments.buffers, position.logs, self._env_config.parameters
        actions = {
            index: rows
            for index, episode_log in enumerate(logs)
            if episode_log.draw.values.keys() == known.keys()
            and (rows := episode_log.action_rows(self._spaces.action_width)) is not None
        }
        digests = dict.fromkeys(actions, self._blank_digest)
        starts = {
            index: EpisodeStart(
                seed, {name: draw.values[name] for name in known if name in draw.values}, state
            )
            for index, (_, seed, draw, state, *_) in enumerate(logs)
        }
        t = 0
        try:
            self._environments.reset(starts)
            while playing := [index for index in digests if t < len(actions[index])]:
                self._check_interrupt()
                before = [part.copy() for part in buffers.observations]
                buffers.actions[playing] = [actions[index][t] for index in playing]
                t += 1
                endings = self._environments.step(playing)
                for index in playing:
                    seen = [array[index] for array in (*before, buffers.rewards)]
                    digests[index] = extend_digest(digests[index], seen)
                    if index in endings:
                        del digests[index]
        except Fault as fault:
            raise self._failure(fault, logs[fault.index], t, steps) from fault
        parts = list(zip(buffers.observations, position.observations, strict=True))
        return {
            index
            for index, digest in digests.items()
            if digest == logs[index].digest
            and all(np.array_equal(now[index], then[index]) for now, then in parts)
        }

    def _position(self, logs: Sequence[EpisodeLog], memory: Array) -> SamplerState:
        observations = tuple([part.copy() for part in self._environments.buffers.observations])
        return SamplerState(tuple(logs), observations, memory)

    def _empty_rollout(self, rows: int, memory: Array) -> Trajectory:
        shape = rows, len(self._share)
        return Trajectory(
            observations=self._spaces.empty_observations(*shape),
            actions=np.zeros((*shape, self._spaces.action_width), np.float32),
            rewards=np.zeros(shape),
            terminated=np.zeros(shape, bool),
            truncated=np.zeros(shape, bool),
            next_observations=self._spaces.empty_observations(*shape),
            episode_steps=np.zeros(shape, np.int64),
            memory=memory,
        )

    def _failure(self, fault: Fault, episode_log: EpisodeLog, age: int, steps: int) -> TrainingError:
        return TrainingError(
            f"Environment {self._share[fault.index]} ({self._env_config.env}) {fault.what}\n"
            f"This was at step {steps} of the run, step {age} of episode {episode_log.number}, with seed "
            f"{episode_log.seed} and parameters {episode_log.draw.values}.\n{fault.details}".rstrip()
        )


def _copy_row(sources: Observations, destinations: Observations, t: int) -> None:
    for index, source in enumerate(sources):
        destinations[index][t] = source
