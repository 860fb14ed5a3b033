"""Encoders as users write them, and one-step tasks that need them."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

IDS = 100_000


class Quiz(gym.Env):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen, self.answer = self.question(self.np_random)
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.answer), True, False, {}


class Scan(Quiz):
    """Is the step in the scan one up or one down? It lies at one of the `offsets`."""

    observation_space = spaces.Dict(scan=spaces.Box(-np.inf, np.inf, (32,)))
    action_space = spaces.Discrete(2)

    def __init__(self, offsets=(0, 14)):
        self.offsets = offsets

    def question(self, rng):
        scan, answer, offset = rng.normal(0, 0.05, 32), rng.integers(2), rng.integers(*self.offsets)
        scan[offset : offset + 2] += [1, -1] if answer else [-1, 1]
        return {"scan": np.float32(scan)}, answer


class Catalogue(Quiz):
    """Each of a few large ids has an answer of its own."""

    observation_space = spaces.Discrete(IDS, start=2 * IDS)
    action_space = spaces.Discrete(4)

    def question(self, rng):
        number = rng.integers(8)
        return 3 * IDS - 1 - 7 * number, number % 4


class Everything(Quiz):
    observation_space = spaces.Dict(
        speed=spaces.Box(100, 110, (2,)),
        flags=spaces.Box(0, 1, (3,)),
        things=spaces.Box(-1, 1, (5, 3)),
        item=spaces.Box(0, IDS, (2,), np.int64),
        nested=spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(0, 255, (6, 6, 2), np.uint8)]),
    )

    def __init__(self, continuous=True):
        self.action_space = spaces.Box(-1, 1, (2,)) if continuous else spaces.Discrete(3)

    def question(self, rng):
        self.observation_space.seed(int(rng.integers(2**31)))
        return self.observation_space.sample(), None

    def step(self, action):
        return self.seen, float(np.sum(action) * self.seen["flags"][0]), True, False, {}


def convolution(layers, observations):
    x = layers.conv1d("scan", observations["scan"][..., None], 8, 3, pad=1)
    return layers.activate("relu", x).max(1)


def attention(layers, observations):
    things = observations["things"]
    present = (things != 0).any(-1)
    return layers.pool(layers.attention("attention", layers.dense("thing", things, 8), present), present)


def embedding(layers, observations):
    return layers.embed("id", observations - 2 * IDS, IDS, 4)


def everything(layers, observations):
    number, picture = observations["nested"]
    picture = layers.max_pool(layers.conv("picture", picture / 255, 2, 3), 2, 2)
    items = layers.flatten(layers.embed("item", observations["item"] * 0 + number[:, None], 4, 2))
    x = layers.join([observations["speed"], observations["flags"], items, layers.flatten(picture)])
    x = layers.dense("input", layers.join([x, attention(layers, observations)]), 8)
    return x + layers.dense("block", layers.activate("swish", layers.layer_norm("norm", x)), 8)


def only(observations):
    """A game's is under a key, beside its mask."""
    return observations["observation"] if isinstance(observations, dict) else observations


class Probed:
    """The probe's target is hard to tell from features that were not trained for it."""

    def __init__(self, weight=1.0):
        self.weight = weight

    def __call__(self, layers, observations):
        return layers.activate("tanh", layers.dense("features", only(observations), 8))

    def loss(self, layers, features, observations, actions, next_observations):
        error = (layers.dense("probe", features, 1)[:, 0] - 1 - only(next_observations)[:, -1] / 10) ** 2
        change = ((self(layers.reuse(), next_observations) - features) ** 2).sum(-1)
        return self.weight * error, {"error": error, "change": change}


class InFlax:
    uses_jax = True

    def __call__(self, layers, observations):
        import flax.linen as nn

        module, x = nn.Sequential([nn.Dense(8), nn.gelu]), only(observations).at[:, 0].multiply(2)
        return layers.dense("own", module.apply(layers.pytree("flax", lambda key: module.init(key, x)), x), 8)
