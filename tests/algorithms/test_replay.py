"""Replay against a plain list of the same steps, through wrapping, dropped iterations, saving and loading."""

import copy

import numpy as np
import pytest

from etude.core.spaces import Leaf, Spaces
from etude.core.trajectory import Trajectory
from etude.learning.replay import Replay

SPACES = Spaces((Leaf((), "continuous", (1,), "float32"),), (Leaf((), "discrete", (), "int64", (0,), (1,)),))
LANES, MOST_ROWS = 3, 4


class Lanes:
    """Each observation is a new number, and each step pays the number that it was taken at."""

    def __init__(self, rng, ending):
        self.rng, self.ending, self.count = rng, ending, 0
        self.at, self.age = [self.fresh() for _ in range(LANES)], [0] * LANES
        self.led_to = {}

    def fresh(self):
        self.count += 1
        return self.count

    def rollout(self):
        rows = int(self.rng.integers(1, MOST_ROWS + 1))
        seen, after, ended, ages = np.zeros((4, rows, LANES), int)
        for lane in range(LANES):
            if self.rng.random() < 0.1:  # abandoned between two rollouts
                self.at[lane], self.age[lane] = self.fresh(), 0
            for row in range(rows):
                seen[row, lane], ages[row, lane] = self.at[lane], self.age[lane]
                after[row, lane] = self.led_to[self.at[lane]] = self.fresh()
                ended[row, lane] = over = self.rng.random() < self.ending
                self.at[lane], self.age[lane] = (
                    (self.fresh(), 0) if over else (self.count, self.age[lane] + 1)
                )
        observed, led_to = ((np.float32(it)[..., None],) for it in (seen, after))
        flags = (ended > 0) & (seen % 2 == 0), (ended > 0) & (seen % 2 == 1)
        return Trajectory(
            observed, np.zeros((rows, LANES, 1)), seen * 1.0, *flags, led_to, ages, np.zeros((LANES, 0))
        )


@pytest.mark.parametrize("ending", [0, 0.2, 1])
@pytest.mark.parametrize("seed", range(3))
def test_each_run_follows_one_agent_to_what_it_really_saw(seed, ending):
    rng = np.random.default_rng(seed)

    def make():
        return Replay(SPACES, LANES, 30, MOST_ROWS * LANES, 10**6)

    lanes, replay = Lanes(rng, ending), make()
    state, added = replay.start(), []
    for _ in range(60):
        if rng.random() < 0.3:
            replay.add(state, copy.deepcopy(lanes).rollout())  # and dropped
            rng.random()
        else:
            rollout = lanes.rollout()
            state = replay.add(state, rollout)
            added += rollout.rewards.ravel().tolist()
        if rng.random() < 0.2:
            saved, replay = copy.deepcopy(replay.save(state)), make()
            state = replay.load(saved)
        runs = replay.gather(state, np.arange(state.start, state.stop), 3)
        assert runs.observations[0].ravel().tolist() == added[-30:]
        for first, rewards, last in zip(
            added[-30:], runs.rewards.T, runs.next_observations[0].ravel(), strict=True
        ):
            chain = [first]
            while len(chain) < 3 and lanes.led_to[chain[-1]] in added:
                chain.append(lanes.led_to[chain[-1]])
            assert (
                rewards.tolist() == chain + chain[-1:] * (3 - len(chain)) and last == lanes.led_to[chain[-1]]
            )
    assert replay._finals._ring.size < 100


def test_an_older_replay_fits_a_run_that_has_gained_lanes():
    narrow, wide = (Replay(SPACES, lanes, 30, MOST_ROWS * LANES, 10**6) for lanes in (1, LANES))
    steps = Lanes(np.random.default_rng(0), 0).rollout()
    state = wide.load(narrow.save(narrow.start()) | {"continues": False})
    assert len(state.newest) == len(state.latest[0]) == LANES
    assert wide.add(state, steps._replace(valid=np.ones(steps.rewards.shape, bool))).stop == steps.steps
