"""Attention over a set of entities, some of which are absent. It gives the same for any order of them."""

import math

from etude.networks.layers import Layers, Tensor

HEADS = 4
_ABSENT = -1e9  # the score of an entity that is not there


def attend(layers: Layers, name: str, entities: Tensor, present: Tensor) -> Tensor:
    """[batch, entities, width] and [batch, entities] -> [batch, width]: residual self-attention, pooled."""
    xp, (batch, count, width) = layers.xp, entities.shape
    size = math.ceil(width / HEADS)  # of a head
    x = layers.standardize(entities).reshape(batch * count, width)
    queries, keys, values = (
        xp.transpose(
            layers.dense(f"{name}/{part}", x, HEADS * size, gain=0.35).reshape(batch, count, HEADS, size),
            (0, 2, 1, 3),
        )
        for part in ("query", "key", "value")
    )
    scores = xp.where(
        present[:, None, None], queries @ xp.transpose(keys, (0, 1, 3, 2)) / math.sqrt(width), _ABSENT
    )
    weights = xp.exp(scores - scores.max(-1, keepdims=True))
    mixed = xp.transpose(weights / weights.sum(-1, keepdims=True) @ values, (0, 2, 1, 3))
    x = x + layers.dense(f"{name}/output", mixed.reshape(batch * count, HEADS * size), width, gain=0.35)
    shares = layers.floats(present) / xp.maximum(layers.floats(present).sum(-1, keepdims=True), 1)
    return (layers.standardize(x).reshape(entities.shape) * shares[..., None]).sum(1)
