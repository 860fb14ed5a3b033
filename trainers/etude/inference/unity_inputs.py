"""Observations as Unity feeds them: float32, with an image's channels first and its values from 0 to 1."""

import math
from dataclasses import replace

import numpy as np

from etude.core.spaces import Leaf
from etude.errors import SettingsError
from etude.networks.graph import Value


def as_fed(leaf: Leaf) -> Leaf:
    """The sensor that gives this part of an observation."""
    if leaf.origin:
        raise SettingsError(
            f"The {leaf.label} holds values too large for float32, which is all that Unity feeds. Train with "
            "a wrapper that takes their offset away, or export without --unity."
        )
    leaf = replace(leaf, dtype="float32", given="")
    if leaf.kind == "image":
        height, width = leaf.image_sides
        low, high = ((it[0] / _brightest(leaf),) for it in (leaf.low, leaf.high))
        return replace(leaf, shape=(leaf.size // (height * width), height, width), low=low, high=high)
    return (
        leaf if len(leaf.shape) in (1, 2) and leaf.kind != "discrete" else replace(leaf, shape=(leaf.size,))
    )


def as_trained(leaf: Leaf, fed: Value) -> Value:
    """What a sensor gives, in the shape and units of this part."""
    if leaf.kind != "image":
        return fed if as_fed(leaf).shape == leaf.shape else fed.reshape(-1, *leaf.shape)
    order = [axis for axis in range(len(leaf.shape)) if axis not in leaf.image_axes] + [*leaf.image_axes]
    x: Value = (fed * _brightest(leaf)).reshape(-1, *(leaf.shape[axis] for axis in order))
    return x.transpose(0, *(np.argsort(order) + 1))


def _brightest(image: Leaf) -> float:
    """The value that 1 stands for. An image whose values are no brightness is fed as it is."""
    return image.high[0] if image.low[0] == 0 and 1 < image.high[0] < math.inf else 1.0
