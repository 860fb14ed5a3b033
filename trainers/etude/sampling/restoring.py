"""Restoring environments by playing their running episodes again."""

from collections.abc import Callable

import numpy as np

from etude.core.spaces import Array
from etude.environments.lanes import Environments, EnvSpec
from etude.sampling.episode_log import extend_digest, tick_record
from etude.sampling.records import SamplerState


class Replayer:
    def __init__(self, environments: Environments, spec: EnvSpec, state: SamplerState) -> None:
        self.ticks = 0
        self._environments = environments
        self._spec = spec
        self._state = state
        self._actions: dict[int, dict[str, Array]] = {}  # still to play, of episodes that may yet repeat
        self._digests: dict[tuple[int, str], tuple[int, ...]] = {}
        for index, log in enumerate(state.logs):
            rows = {name: it.rows(spec.spaces[name]) for name, it in log.decisions.items()}
            kept = {name: it for name, it in rows.items() if it is not None}
            if kept.keys() == rows.keys() and log.draw.values.keys() == spec.env_config.parameters.keys():
                self._actions[index] = kept
                self._digests |= {(index, name): (0,) * len(it.digest) for name, it in log.decisions.items()}

    def play(self, watch: Callable[[], None]) -> list[int]:
        """Repeat the resets and the actions. Return the environments that did not go as they did before."""
        logs, known = self._state.logs, self._spec.env_config.parameters
        starts = {}
        for index, log in enumerate(logs):
            values = {name: log.draw.values[name] for name in known if name in log.draw.values}
            starts[index] = log.start._replace(parameters=values)
        self._environments.reset(starts)
        while playing := [index for index in self._actions if self.ticks < logs[index].ticks]:
            watch()
            self._tick(playing)
        return [
            index for index in range(len(logs)) if not (index in self._actions and self._is_as_before(index))
        ]

    def _tick(self, playing: list[int]) -> None:
        buffers, seen = self._environments.buffers, {}
        for index in playing:
            for name, rows in self._actions[index].items():
                own = buffers[name].rows(self._spec.lanes_of(name, index))
                deciding = np.ones(1, bool) if own.deciding is None else own.deciding
                count = int(deciding.sum())
                seen[index, name] = [leaf[deciding] for leaf in own.observations]
                if count > len(rows):  # more agents decide than did before
                    del self._actions[index]
                    return
                own.actions[deciding] = rows[:count]
        for (index, name), observations in seen.items():
            self._actions[index][name] = self._actions[index][name][len(observations[0]) :]
        self.ticks += 1
        over = self._environments.step(playing).over
        for (index, name), observations in seen.items():
            record = tick_record(buffers[name].rows(self._spec.lanes_of(name, index)))
            self._digests[index, name] = extend_digest(self._digests[index, name], [*observations, record])
        for index in over:
            del self._actions[index]

    def _is_as_before(self, index: int) -> bool:
        for name, decisions in self._state.logs[index].decisions.items():
            lanes = self._spec.lanes_of(name, index)
            pairs = zip(
                self._environments.buffers[name].observations,
                self._state.lanes[name].observations,
                strict=True,
            )
            if self._digests[index, name] != decisions.digest:
                return False
            if not all(np.array_equal(now[lanes], then[lanes]) for now, then in pairs):
                return False
        return True
