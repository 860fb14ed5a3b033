"""How a run treats the spaces that an environment declares. It is chosen once, and saved with the policy."""

from dataclasses import replace
from typing import Any

import numpy as np

from etude.core.spaces import SMALLEST_SIDE, Array, Leaf, Spaces
from etude.settings.behavior import NetworkSettings

_LARGE = 2**14  # from here up, float32 is too coarse to tell thousandths apart
_BRIGHTEST = 255


def treated(declared: Spaces, env: Any, first: Any, network: NetworkSettings) -> tuple[Spaces, list[str]]:
    """The spaces of a new run, and any warnings. `first` is an observation of `env`."""
    observations, warnings = [], []
    for leaf in declared.observations:
        if leaf.kind in ("continuous", "image"):
            values = _values(leaf, first)
            if leaf.kind == "image" and _is_table(leaf, values, network):
                leaf = replace(leaf, kind="continuous")
            if network.encoder and not leaf.is_measurement:
                leaf = _in_32_bits(leaf)
            else:
                if leaf.kind == "continuous":
                    leaf = _precise(leaf, str(leaf.pick(env.observation_space).dtype), values, network)
                warnings += _scale_warnings(leaf, values, network)
        observations.append(leaf)
    actions = [_opened(leaf, leaf.pick(env.action_space)) for leaf in declared.actions]
    return Spaces(tuple(observations), tuple(actions)), warnings


def verbatim(spaces: Spaces, env: Any) -> Spaces:
    """For a script, to which all must come, and from which all must go, exactly as it is."""

    def own_type(leaf: Leaf) -> Leaf:
        if leaf.kind == "mask":
            dtype = leaf.pick(env.observation_space).dtype if leaf.path else None
            return replace(leaf, given="" if dtype is None else str(dtype))
        return replace(leaf, dtype=str(leaf.pick(env.observation_space).dtype), given="", origin=())

    return Spaces(tuple(map(own_type, spaces.observations)), spaces.actions, verbatim=True)


def fits(declared: Spaces, trained: Spaces) -> bool:
    """Whether the trained spaces are a treatment of the declared ones."""
    return _untreated(declared) == _untreated(trained)


def has_same_sensors(declared: Spaces, trained: Spaces) -> bool:
    """As `fits`, for Unity, where a camera is the same whether or not it is compressed."""
    forms = [[(leaf.kind, leaf.shape) for leaf in it.observations] for it in (declared, trained)]
    return forms[0] == forms[1] and declared.actions == trained.actions


def _untreated(spaces: Spaces) -> list[list[Any]]:
    def form(leaf: Leaf) -> Any:
        kind = "continuous" if leaf.kind == "image" else leaf.kind
        dtype = leaf.dtype if leaf.given in ("", "float64") else leaf.given
        return leaf.path, kind, leaf.shape, dtype, leaf.low, leaf.high

    return [list(map(form, parts)) for parts in (spaces.observations, spaces.actions)]


def _values(leaf: Leaf, observation: Any) -> Array:
    try:
        values = np.asarray(leaf.pick(observation), np.float64).reshape(leaf.size)
    except (LookupError, TypeError, ValueError, OverflowError):  # sampling says what is wrong with it
        return np.zeros(leaf.size)
    return np.where(np.isfinite(values), values, 0)


def _is_picture(leaf: Leaf) -> bool:
    """Whether its bounds are those of brightness, or of the pieces on a board."""
    extent = max(-leaf.low[0], leaf.high[0])
    whole = np.dtype(leaf.dtype).kind != "f"
    return extent <= 1 or (whole and extent <= _BRIGHTEST) or (leaf.low[0], leaf.high[0]) == (0, _BRIGHTEST)


def _is_table(leaf: Leaf, values: Array, network: NetworkSettings) -> bool:
    encoder = network.vis_encode_type
    if encoder == "simple" and leaf.dtype != "uint8" and min(leaf.image_sides) < SMALLEST_SIDE[encoder]:
        return True
    needs_scaling = encoder == "fully_connected" or np.abs(values).max() > _BRIGHTEST
    return bool(network.normalize and needs_scaling and not _is_picture(leaf))


def _precise(leaf: Leaf, dtype: str, values: Array, network: NetworkSettings) -> Leaf:
    """JAX cuts numbers to 32 bits. Integers would wrap, and a large offset would swallow what varies."""
    large = np.abs(values) >= _LARGE
    if network.normalize and large.any() and dtype in ("float64", "int64", "uint64", "int32", "uint32"):
        return replace(leaf, dtype="float32", given=dtype, origin=tuple(np.where(large, values, 0).tolist()))
    return replace(leaf, dtype="float32", given=dtype) if dtype in ("int64", "uint64") else leaf


def _in_32_bits(leaf: Leaf) -> Leaf:
    """For an encoder, which gets whole numbers as they are unless they might wrap."""
    if leaf.kind == "image" or leaf.dtype not in ("int64", "uint64"):
        return leaf
    fits = max(abs(bound) for side in leaf.limits or (leaf.low, leaf.high) for bound in side) < 2**31
    return replace(leaf, dtype="int32" if fits else "float32", given=leaf.dtype)


def _scale_warnings(leaf: Leaf, values: Array, network: NetworkSettings) -> list[str]:
    if not network.normalize and (largest := np.abs(values).max(initial=0)) >= _LARGE:
        return [
            f"The {leaf.label} holds values as large as {largest:.3g}. A network learns poorly from those, "
            "and float32 may lose their precision. Set network_settings.normalize: true."
        ]
    if network.normalize and leaf.kind == "image" and not _is_picture(leaf):
        return [
            f"The {leaf.label} is read as an image, so `normalize` does not apply to it. If it is a table, "
            "set network_settings.vis_encode_type: fully_connected."
        ]
    return []


def _opened(leaf: Leaf, space: Any) -> Leaf:
    if leaf.kind != "continuous":
        return leaf
    # Gymnasium stores an infinite end as the limit of an integer type, and some users write that limit.
    bounded = np.ravel(space.bounded_below & space.bounded_above) & leaf.bounded
    if space.dtype.kind in "iu" and space.dtype.itemsize >= 4:
        limits = np.iinfo(space.dtype)
        bounded &= np.ravel((space.high < limits.max) & ((space.low > limits.min) | (space.low == 0)))
    return leaf if bounded.all() else replace(leaf, open_ended=tuple((~bounded).tolist()))
