"""What the agents of one behavior observe and do, between Unity's messages and Etude's arrays."""

import io
import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from PIL import Image

from etude.core.spaces import Array, Leaf, Observations, Spaces, surely_finite
from etude.environments.unity.errors import Malformed
from etude.environments.unity.protocol import Proto

_MOST_NUMBERS = 2**24  # in one agent's observation
_MOST_ACTIONS = 2**16  # continuous values, and choices in all branches

_PLAIN, _SPATIAL, _VARIABLE = 1, 2, 4
_PNG = 1
_END_OF_PNG = b"\0\0\0\0IEND\xaeB`\x82"
_FEW = 48  # floats, up to which a list is quicker to convert than protobuf's own array


class Brain:
    """Observations are a tuple with an array for each sensor, or the only sensor's array.

    Whatever Unity sends, an image has its channels first. It holds bytes if it came as PNG.
    """

    def __init__(
        self, brain: Proto, first: Proto, api_version: tuple[int, ...], package_version: tuple[int, ...]
    ) -> None:
        """`first` is the AgentInfo of one of its agents."""
        sensors = list(first.observations)
        self._shapes = [tuple(sensor.shape) for sensor in sensors]
        self._labels = [f"sensor {it.name or number!r:.100}" for number, it in enumerate(sensors)]
        sizes = [math.prod(shape) if 1 <= len(shape) <= 3 and min(shape) > 0 else 0 for shape in self._shapes]
        if not (sizes and all(sizes) and sum(sizes) <= _MOST_NUMBERS):
            raise Malformed(
                f"observations of the shapes {self._shapes!r:.200}. An agent needs a sensor, each sensor "
                f"needs from one to three axes, and the limit is {_MOST_NUMBERS:,} numbers in all"
            )
        self._is_turned = [len(it.shape) == 3 and _has_channels_last(it, package_version) for it in sensors]
        leaves = [
            _leaf((number,) if sensors[1:] else (), sensor, self._is_turned[number])
            for number, sensor in enumerate(sensors)
        ]
        continuous, branches = _action_sizes(brain)
        self._is_old = api_version < (1, 3) or not brain.HasField("actions")
        mask = [Leaf((), "mask", (sum(branches),), "bool")] if branches else []
        self.spaces = Spaces((*leaves, *mask), _action_leaves(continuous, branches))

    def read(self, infos: Sequence[Proto], buffers: Observations, lanes: Array) -> None:
        """Write these agents' observations and masks into these rows."""
        observed = [info.observations for info in infos]
        if counts := set(map(len, observed)) - {len(self._shapes)}:
            raise Malformed(f"{counts.pop()} observations for an agent, after {len(self._shapes)} at first")
        for number, buffer in enumerate(buffers[: len(self._shapes)]):
            own = [each[number] for each in observed]
            if len(self._shapes[number]) < 3:
                buffer[lanes] = self._floats(number, own)
            else:
                for lane, observation in zip(lanes, own, strict=True):
                    buffer[lane] = self._image(number, observation, buffer.dtype == np.uint8)
        if self.spaces.masked:
            buffers[-1][lanes] = self.allowed(infos)

    def allowed(self, infos: Sequence[Proto]) -> Array:
        """An agent that is done is allowed everything, as the value of its last observation needs."""
        masks = np.ones((len(infos), self.spaces.choices), bool)
        for row, info in enumerate(infos):
            if (forbidden := info.forbidden) and not info.done:
                if len(forbidden) != self.spaces.choices:
                    raise Malformed(f"a mask of {len(forbidden)} entries for {self.spaces.choices} choices")
                masks[row] = np.logical_not(forbidden[:])
        return masks

    def write(self, actions: Array, into: Proto) -> None:
        """Add an Action for each row."""
        add, split = into.actions.add, self.spaces.continuous
        values = np.minimum(np.maximum(actions[:, :split], -1), 1).tolist() if split else None
        choices = actions[:, split:].astype(int).tolist() if self.spaces.branches else None
        for continuous, discrete in zip_longest(values or (), choices or ()):
            if self._is_old:
                add(old_values=continuous or discrete)
            else:
                add(continuous=continuous, discrete=discrete)

    def _floats(self, number: int, observations: Sequence[Proto]) -> Array:
        shape, rows = self._shapes[number], [it.floats.values for it in observations]
        if sizes := set(map(len, rows)) - {size := math.prod(shape)}:
            raise Malformed(f"{sizes.pop()} numbers for the {self._labels[number]}, whose shape is {shape}")
        batch = np.array([row[:] for row in rows] if size <= _FEW else rows, np.float32)
        if not (surely_finite(batch) or np.isfinite(batch).all()):
            raise Malformed(f"a non-finite observation for the {self._labels[number]}")
        return batch.reshape(-1, *shape)

    def _image(self, number: int, observation: Proto, as_bytes: bool) -> Array:
        if not observation.compression:
            (image,) = self._floats(number, [observation])
            image = np.moveaxis(image, -1, 0) if self._is_turned[number] else image
            return np.asarray((image.clip(0, 1) * 255).round() if as_bytes else image)
        if observation.compression != _PNG:
            raise Malformed(f"the unknown compression {observation.compression}")
        try:
            image = _decoded(observation, *self.spaces.observations[number].shape)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise Malformed(f"an unusable PNG for the {self._labels[number]}: {error}") from None
        return image.round() if as_bytes else image / 255


def described(spaces: Spaces) -> str:
    shapes, branches = [list(leaf.shape) for leaf in spaces.sensors], spaces.branch_sizes
    return f"observations {shapes}, {spaces.continuous} continuous actions and the branches {branches}"


def _has_channels_last(sensor: Proto, package_version: tuple[int, ...]) -> bool:
    orders = {(_PLAIN, _SPATIAL, _SPATIAL): False, (_SPATIAL, _SPATIAL, _PLAIN): True}
    return orders.get(tuple(sensor.axes), package_version < (3,))


def _leaf(path: tuple[int, ...], sensor: Proto, is_turned: bool) -> Leaf:
    shape = tuple(sensor.shape)
    if len(shape) < 3:
        is_a_set = len(shape) == 2 and sensor.axes[:1] == [_VARIABLE]
        return Leaf(path, "entities" if is_a_set else "continuous", shape, "float32")
    dtype, high = ("uint8", 255.0) if sensor.compression else ("float32", 1.0)
    shape = (shape[2], *shape[:2]) if is_turned else shape
    return Leaf(path, "image", shape, dtype, (0.0,), (high,), channels_first=True)


def _action_sizes(brain: Proto) -> tuple[int, list[int]]:
    continuous, branches = brain.actions.continuous, list(brain.actions.branches)
    if not (continuous or branches):
        sizes = list(brain.old_sizes)
        continuous, branches = (sum(sizes), []) if brain.old_is_continuous else (0, sizes)
    if continuous < 0 or min(branches, default=1) < 1 or not 0 < continuous + sum(branches) <= _MOST_ACTIONS:
        raise Malformed(
            f"{continuous} continuous actions and the branches {branches!r:.200}. A behavior needs an "
            f"action, each branch needs a choice, and the limit is {_MOST_ACTIONS:,} in all"
        )
    return continuous, branches


def _action_leaves(continuous: int, branches: Sequence[int]) -> tuple[Leaf, ...]:
    """A Box, a Discrete or a MultiDiscrete, or else a Dict of `continuous` and `discrete`."""
    is_hybrid, leaves = bool(continuous and branches), []
    if continuous:
        bounds = (-1.0,) * continuous, (1.0,) * continuous
        leaves.append(Leaf(("continuous",) * is_hybrid, "continuous", (continuous,), "float32", *bounds))
    if branches:
        shape = (len(branches),) if branches[1:] else ()
        bounds = (0.0,) * len(branches), tuple(size - 1.0 for size in branches)
        leaves.append(Leaf(("discrete",) * is_hybrid, "discrete", shape, "int64", *bounds))
    return tuple(leaves)


def _decoded(observation: Proto, channels: int, height: int, width: int) -> Array:
    """[channels, height, width], from 0 to 255. The bytes are RGB pictures, end to end."""
    mapping = np.array(observation.channel_mapping[:] or ([0] * 3 if channels == 1 else range(channels)))
    if set(mapping.tolist()) - {-1} != set(range(channels)) or len(mapping) > 3 * channels + 3:
        raise ValueError(f"its channel mapping does not give {channels} channels")
    *pngs, _ = observation.pngs.split(_END_OF_PNG, count := math.ceil(len(mapping) / 3))
    if len(pngs) < count:
        raise ValueError(f"it holds {len(pngs)} whole pictures, and {count} are needed")
    planes = []
    for png in pngs:
        picture = Image.open(io.BytesIO(png + _END_OF_PNG), formats=["PNG"])
        if picture.size != (width, height):
            raise ValueError(f"it is {picture.width}x{picture.height}, and {width}x{height} was declared")
        planes.append(np.moveaxis(np.asarray(picture.convert("RGB")), -1, 0))
    sources = np.concatenate(planes)[: len(mapping)]
    if mapping[:channels].tolist() == list(range(channels)) and (mapping[channels:] < 0).all():
        return sources[:channels]
    return np.stack([sources[mapping == channel].mean(0, np.float32) for channel in range(channels)])
