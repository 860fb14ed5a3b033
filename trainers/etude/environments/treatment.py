"""How a run treats the spaces that an environment declares. It is chosen once, and saved with the policy."""

from dataclasses import replace
from typing import Any

import numpy as np

from etude.core.spaces import SMALLEST_SIDE, Array, Part, Spaces
from etude.settings.behavior import NetworkSettings

_LARGE = 2**14  # from here up, float32 is too coarse to tell thousandths apart
_BRIGHTEST = 255


def treated(declared: Spaces, env: Any, first: Any, network: NetworkSettings) -> tuple[Spaces, list[str]]:
    """The spaces of a new run, and any warnings. `first` is an observation of `env`."""
    observations, warnings = [], []
    for part in declared.observations:
        if part.kind in ("continuous", "image"):
            values = _values(part, first)
            if part.kind == "image" and _is_table(part, values, network):
                part = replace(part, kind="continuous")
            if part.kind == "continuous":
                part = _precise(part, str(part.pick(env.observation_space).dtype), values, network)
            warnings += _scale_warnings(part, values, network)
        observations.append(part)
    actions = [_opened(part, part.pick(env.action_space)) for part in declared.actions]
    return Spaces(tuple(observations), tuple(actions)), warnings


def fits(declared: Spaces, trained: Spaces) -> bool:
    """Whether the trained spaces are a treatment of the declared ones."""
    return _untreated(declared) == _untreated(trained)


def _untreated(spaces: Spaces) -> list[list[Any]]:
    def form(part: Part) -> Any:
        kind = "continuous" if part.kind == "image" else part.kind
        dtype = part.dtype if part.given in ("", "float64") else part.given
        return part.path, kind, part.shape, dtype, part.low, part.high

    return [list(map(form, parts)) for parts in (spaces.observations, spaces.actions)]


def _values(part: Part, observation: Any) -> Array:
    try:
        values = np.asarray(part.pick(observation), np.float64).reshape(part.size)
    except (LookupError, TypeError, ValueError, OverflowError):  # sampling says what is wrong with it
        return np.zeros(part.size)
    return np.where(np.isfinite(values), values, 0)


def _is_picture(part: Part) -> bool:
    """Whether its bounds are those of brightness, or of the pieces on a board."""
    extent = max(-part.low[0], part.high[0])
    whole = np.dtype(part.dtype).kind != "f"
    return extent <= 1 or (whole and extent <= _BRIGHTEST) or (part.low[0], part.high[0]) == (0, _BRIGHTEST)


def _is_table(part: Part, values: Array, network: NetworkSettings) -> bool:
    encoder = network.vis_encode_type
    if encoder == "simple" and part.dtype != "uint8" and min(part.image_sides) < SMALLEST_SIDE[encoder]:
        return True
    needs_scaling = encoder == "fully_connected" or np.abs(values).max() > _BRIGHTEST
    return bool(network.normalize and needs_scaling and not _is_picture(part))


def _precise(part: Part, dtype: str, values: Array, network: NetworkSettings) -> Part:
    """JAX cuts numbers to 32 bits. Integers would wrap, and a large offset would swallow what varies."""
    large = np.abs(values) >= _LARGE
    if network.normalize and large.any() and dtype in ("float64", "int64", "uint64", "int32", "uint32"):
        return replace(part, dtype="float32", given=dtype, origin=tuple(np.where(large, values, 0).tolist()))
    return replace(part, dtype="float32", given=dtype) if dtype in ("int64", "uint64") else part


def _scale_warnings(part: Part, values: Array, network: NetworkSettings) -> list[str]:
    if not network.normalize and (largest := np.abs(values).max(initial=0)) >= _LARGE:
        return [
            f"The {part.label} holds values as large as {largest:.3g}. A network learns poorly from those, "
            "and float32 may lose their precision. Set network_settings.normalize: true."
        ]
    if network.normalize and part.kind == "image" and not _is_picture(part):
        return [
            f"The {part.label} is read as an image, so `normalize` does not apply to it. If it is a table, "
            "set network_settings.vis_encode_type: fully_connected."
        ]
    return []


def _opened(part: Part, space: Any) -> Part:
    if part.kind != "continuous":
        return part
    # Gymnasium stores an infinite end as the limit of an integer type, and some users write that limit.
    bounded = np.ravel(space.bounded_below & space.bounded_above) & part.bounded
    if space.dtype.kind in "iu" and space.dtype.itemsize >= 4:
        limits = np.iinfo(space.dtype)
        bounded &= np.ravel((space.high < limits.max) & ((space.low > limits.min) | (space.low == 0)))
    return part if bounded.all() else replace(part, open_ended=tuple((~bounded).tolist()))
