"""Gymnasium: one lane in each environment, which decides at every tick."""

from collections.abc import Mapping, Sequence
from typing import Any

from etude.environments.checks import REWARD, Fault, check_choice, store
from etude.environments.lanes import Buffers, EnvSpec, Tick
from etude.environments.layout import action_mask
from etude.environments.serial import SerialEnvironments
from etude.environments.watching import watch
from etude.errors import user_traceback

_NOTHING_ENDED = Tick()


class GymnasiumEnvironments(SerialEnvironments):
    def __init__(self, spec: EnvSpec, buffers: Buffers, numbers: range) -> None:
        super().__init__(spec, buffers, numbers)
        ((self._behavior, self._spaces),) = spec.spaces.items()
        self._seat = (self._behavior, 0)
        self._own = buffers[self._behavior]

    def step(self, only: Sequence[int] | None = None) -> Tick:
        indices = self._all if only is None else only
        behavior, buffers, environments = self._behavior, self._own, self.environments
        check_choice(self._spaces, buffers.actions, buffers.observations[-1], indices)
        actions, watching = self._spaces.env_actions(buffers.actions), self._watched_keys
        observations, rewards, infos, ended, unobserved = [], [], [], {}, []
        buffers.terminated.fill(False)
        buffers.truncated.fill(False)
        try:
            for index in self._generators.stepping(indices):
                observation, reward, terminated, truncated, info = environments[index].env.step(
                    actions[index]
                )
                observations.append(observation)
                rewards.append(reward)
                infos.append(info)
                if watching and info:
                    watch(self._watched[index][self._seat], watching, info, index)
                if terminated or truncated:
                    buffers.terminated[index], buffers.truncated[index] = bool(terminated), bool(truncated)
                    ended[index] = info
                    if terminated and observation is None:  # no value is needed of it, so the last one stays
                        unobserved.append(index)
        except Fault:
            raise
        except Exception as error:
            raise Fault(index, _what_step_did(error), user_traceback(error)) from error
        store(REWARD, buffers.rewards, indices, rewards, "reward")
        if unobserved:
            rows = [row for row, index in enumerate(indices) if index not in unobserved]
            indices = [indices[row] for row in rows]
            observations, infos = [observations[row] for row in rows], [infos[row] for row in rows]
        if indices:
            self._store_observations(behavior, indices, observations, infos)
        if not ended:
            return _NOTHING_ENDED
        return Tick([self._final(index, behavior, 0, info) for index, info in ended.items()], list(ended))

    def _read_reset(self, index: int, returned: Any) -> Any:
        observation, info = returned
        return observation, info

    def _store_reset(self, firsts: Mapping[int, Any]) -> None:
        for index in firsts:
            self._watched[index][self._seat] = {}
        observations, infos = zip(*firsts.values(), strict=True)
        self._store_observations(self._behavior, list(firsts), list(observations), list(infos))

    def _mask(self, lane: int, info: Any) -> Any:
        return action_mask(self.environments[lane].env, info)


def _what_step_did(error: Exception) -> str:
    if "(expected 5, got 4)" in str(error):  # here, or in a wrapper
        return (
            "returned four values from step, as in the old Gym. Return (observation, reward, terminated, "
            "truncated, info), with truncated for a time limit and terminated for any other end."
        )
    return "raised an exception in step"
