"""Reading a Minari dataset."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from minari.dataset.minari_storage import MinariStorage
from PIL import Image

from etude.core.spaces import Array, Leaf, Spaces, subscripts
from etude.demonstrations.episodes import Recorded, Unusable, checked, stored
from etude.environments.layout import declared_spaces
from etude.errors import SettingsError
from etude.text.messages import printable

log = logging.getLogger(__name__)


def read_minari(data: Path, spaces: Spaces) -> list[Recorded]:
    """`data` is the folder that holds `metadata.json`."""
    try:
        with _only_jpeg():
            return list(_episodes(data, spaces))
    except Unusable:
        raise
    except SettingsError as error:
        raise Unusable(f"has spaces that cannot be used. {error}".rstrip(".")) from None
    except Exception as error:  # Minari and HDF5 have errors of many kinds for a damaged file
        raise Unusable(
            f"is damaged or cut short: Minari cannot read it ({type(error).__name__}: {error})"
        ) from None


@contextmanager
def _only_jpeg() -> Iterator[None]:
    """Minari lets Pillow tell each frame's format, and Pillow would hand PostScript to Ghostscript."""
    Image.init()
    formats, Image.ID[:] = Image.ID[:], ["JPEG"]
    try:
        yield
    finally:
        Image.ID[:] = formats


def _episodes(data: Path, spaces: Spaces) -> Iterator[Recorded]:
    if not {"observation_space", "action_space"} <= MinariStorage.read_raw_metadata(data).keys():
        raise Unusable("does not state its spaces. Minari would run the code that it names to find them")
    storage = MinariStorage.read(data)
    _compare(declared_spaces(storage.observation_space, storage.action_space), spaces)
    for number, episode in enumerate(storage.get_episodes(range(storage.total_episodes))):
        lacks_masks = not spaces.observations[-1].is_observed and "action_mask" not in (
            episode["infos"] or {}
        )
        if number == 0 and spaces.masked and lacks_masks:
            log.warning(
                "%s has no action_mask in its infos, so every action counts as allowed there.",
                printable(str(data)),
            )
        try:
            if len(episode["rewards"]):
                yield _recorded(episode, spaces)
        except Unusable as error:
            raise Unusable(f"{error}, in episode {number}") from None


def _compare(declared: Spaces, spaces: Spaces) -> None:
    observed = [leaf for leaf in spaces.observations if leaf.is_observed]
    for role, theirs, ours in (
        ("observation", declared.observations, observed),
        ("action", declared.actions, spaces.actions),
    ):
        given, wanted = {leaf.path: leaf for leaf in theirs}, {leaf.path: leaf for leaf in ours}
        masks = [leaf.path for leaf in ours if leaf.kind == "mask"]
        for path in {**wanted, **given}:
            label = role + subscripts(path)
            if [path[:1]] == masks and any(it[:1] == path[:1] for it in given):
                continue
            pair = given.get(path), wanted.get(path)
            is_scaled = role == "action" or all(it and it.kind == "image" for it in pair)
            there, here = (_form(it, is_scaled) for it in pair)
            if there != here:
                raise Unusable(f"does not fit: its {label} is {there}, and the environment's is {here}")


def _form(leaf: Leaf | None, is_scaled: bool) -> str:
    """What must agree. `is_scaled` is for an action or an image, whose bounds give its scale."""
    if leaf is None:
        return "absent"
    form = f"{'discrete' if leaf.kind == 'discrete' else 'a Box'} of shape {leaf.shape}"
    if leaf.low and (leaf.kind == "discrete" or is_scaled):
        form += f", from {_ends(leaf.low)} to {_ends(leaf.high)}"
    return f"{form}, of bytes" if leaf.dtype == "uint8" and len(leaf.shape) > 1 else form


def _ends(values: tuple[float, ...]) -> str:
    return ", ".join(f"{it:g}" for it in (values[:1] if len(set(values)) == 1 else values))


def _recorded(episode: dict[str, Any], spaces: Spaces) -> Recorded:
    steps, observations = len(episode["rewards"]), []
    for leaf in spaces.observations:
        if leaf.is_observed:
            given = leaf.pick(episode["observations"])
        else:  # a mask beside the observations, or the parameters, which no demonstration has
            given = (episode["infos"] or {}).get("action_mask") if leaf.kind == "mask" else None
            given = np.ones((steps + 1, *leaf.shape), leaf.dtype) if given is None else given
        given = np.hstack(given) if isinstance(given, tuple) else given  # a mask's branches
        values = _shaped(given, steps + 1, leaf.shape, leaf.label)
        observations.append(values != 0 if leaf.kind == "mask" else stored(leaf, values))
    parts = [
        _shaped(it.pick(episode["actions"]), steps, (it.size,), "action") for it in spaces.actions_by_column
    ]
    actions = spaces.action_range.rows(np.hstack(parts))
    terminated = _shaped(episode["terminations"], steps, (), "termination")[-1]
    rewards = _shaped(episode["rewards"], steps, (), "reward")
    return checked(spaces, tuple(observations), actions, rewards, bool(terminated))


def _shaped(given: Any, rows: int, shape: tuple[int, ...], label: str) -> Array:
    values = np.asarray(given)
    if len(values) != rows:
        raise Unusable(f"is cut short: it has {len(values)} of its {label}s where {rows} are needed")
    if values[0].size != np.prod(shape):
        raise Unusable(f"does not fit: its {label} has the shape {values.shape[1:]}, and not {shape}")
    return values.reshape(rows, *shape)
