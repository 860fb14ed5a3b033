"""A task about a set of things, and an encoder that treats them as one."""

import gymnasium as gym
import numpy as np

MOST, COLOURS = 16, 4


class Nearest(gym.Env):
    """Name the colour of the beacon that is nearest to the agent. There are 4 to 16, in no order."""

    observation_space = gym.spaces.Dict(
        position=gym.spaces.Box(-1, 1, (2,)),
        beacons=gym.spaces.Box(-1, 1, (MOST, 2)),
        colours=gym.spaces.MultiDiscrete([COLOURS + 1] * MOST),  # 0 marks a row that holds no beacon
    )
    action_space = gym.spaces.Discrete(COLOURS)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng = self.np_random
        present = rng.permutation(MOST) < rng.integers(4, MOST + 1)
        position, beacons = rng.uniform(-1, 1, 2), rng.uniform(-1, 1, (MOST, 2)) * present[:, None]
        colours = rng.integers(1, COLOURS + 1, MOST) * present
        distances = np.where(present, np.linalg.norm(beacons - position, axis=1), np.inf)
        self.answer = colours[distances.argmin()] - 1
        self.seen = {
            "position": position.astype(np.float32),
            "beacons": beacons.astype(np.float32),
            "colours": colours,
        }
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.answer), True, False, {}


def attention(layers, observations, width=32):
    """Give each beacon a score, by where it lies from the agent, and read the colours with those weights."""
    offsets = observations["beacons"] - observations["position"][:, None]  # [batch, beacons, 2]
    places = layers.activate("relu", layers.dense("place", offsets, width))
    scores = 4 * layers.dense("score", places, 1)[..., 0]
    weights = layers.softmax(layers.xp.where(observations["colours"] > 0, scores, -1e9))
    colours = layers.embed("colour", observations["colours"], COLOURS + 1, width)
    return (weights[..., None] * colours).sum(1)
