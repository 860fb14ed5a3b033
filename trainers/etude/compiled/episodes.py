"""Adding a whole rollout's steps up into episodes, with no loop over its steps or lanes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from etude.core.episode import Episode, EpisodeReport
from etude.core.spaces import Array
from etude.core.trajectory import Trajectory
from etude.environments.watching import Columns, blank_columns, take_watched, watch_many
from etude.sampling.episode_log import EpisodeLog


class Running(NamedTuple):
    """Each lane's episode so far."""

    logs: Sequence[EpisodeLog]
    rewards: Array
    watched: Columns


class Episodes:
    """Those that a dense rollout touches: first each lane's running one, then one for each that ends."""

    def __init__(self, steps: Trajectory, running: Sequence[EpisodeLog], new: Sequence[EpisodeLog]) -> None:
        self._steps, self._running, self._new = steps, running, new
        self._count = len(running) + len(new)
        self._ends = ticks, lanes = (steps.terminated | steps.truncated).nonzero()
        numbers = np.zeros((len(steps.rewards) + 1, len(running)), int)
        numbers[0], numbers[ticks + 1, lanes] = np.arange(len(running)), np.arange(len(running), self._count)
        np.maximum.accumulate(numbers, out=numbers)
        self._of_steps, self._afterwards = numbers[:-1], numbers[-1]

    def log_at(self, tick: int, lane: int) -> EpisodeLog:
        return [*self._running, *self._new][int(self._of_steps[tick, lane])]

    def added_up(
        self, behavior: str, info: Mapping[str, Array], rewards: Array, watched: Columns
    ) -> tuple[list[EpisodeReport], Running]:
        """The episodes that ended, and those that now run. The last two arguments are from before."""
        steps, ends, numbers = self._steps, self._ends, self._of_steps.ravel()
        totals = np.concatenate([rewards, np.zeros(len(self._new))])
        np.add.at(totals, numbers, steps.rewards.ravel())
        columns = blank_columns(watched, self._count)
        for key, before in watched.items():
            columns[key][: len(before)] = before
            watch_many(columns, key, numbers, info[key].ravel())

        logs, reports, ended = list(self._running), [], self._of_steps[ends]
        fields = totals[ended], steps.episode_steps[ends] + 1, steps.terminated[ends], steps.truncated[ends]
        infos = {key: values[ends].tolist() for key, values in info.items()}
        rows = zip(*(column.tolist() for column in (*ends, ended, *fields)), strict=True)
        for row, (tick, lane, number, reward, length, terminated, truncated) in enumerate(rows):
            draw, logs[lane] = logs[lane].draw, self._new[row]
            last = {key: values[row] for key, values in infos.items()}
            episode = Episode(reward, length, terminated, truncated, last, draw.values, lane, behavior)
            reports.append(EpisodeReport(episode, draw, take_watched(columns, number), tick + 1))
        still = self._afterwards
        return reports, Running(logs, totals[still], {key: rows[still] for key, rows in columns.items()})
