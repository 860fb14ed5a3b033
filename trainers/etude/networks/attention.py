"""Attention over a set of entities, some of which are absent. It gives the same for any order of them."""

import math

from etude.networks.layers import Layers, Tensor

HEADS = 4
_ABSENT = -1e9  # the score of an entity that is not there


def attend(layers: Layers, name: str, entities: Tensor, present: Tensor) -> Tensor:
    """[batch, entities, width] and [batch, entities] -> [batch, width]: residual self-attention, pooled."""
    xp, (_, count, width) = layers.xp, entities.shape
    size = math.ceil(width / HEADS)  # of a head
    x = xp.reshape(layers.standardize(entities), (-1, width))
    queries, keys, values = (
        xp.transpose(
            xp.reshape(layers.dense(f"{name}/{part}", x, HEADS * size, gain=0.35), (-1, count, HEADS, size)),
            (0, 2, 1, 3),
        )
        for part in ("query", "key", "value")
    )
    scores = queries @ xp.transpose(keys, (0, 1, 3, 2)) / math.sqrt(width)
    scores = xp.where(xp.reshape(present, (-1, 1, 1, count)), scores, _ABSENT)
    weights = xp.exp(scores - xp.max(scores, -1, keepdims=True))
    mixed = xp.transpose(weights / xp.sum(weights, -1, keepdims=True) @ values, (0, 2, 1, 3))
    x = x + layers.dense(f"{name}/output", xp.reshape(mixed, (-1, HEADS * size)), width, gain=0.35)
    shares = layers.floats(present) / xp.maximum(xp.sum(layers.floats(present), -1, keepdims=True), 1.0)
    return xp.sum(
        xp.reshape(layers.standardize(x), (-1, count, width)) * xp.reshape(shares, (-1, count, 1)), 1
    )
