"""Writing episodes as a Minari dataset."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import minari
import numpy as np
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from etude.core.spaces import Array, Leaf, Spaces, nested
from etude.environments.games import SpacePair
from etude.errors import EtudeError, RunStateError, SettingsError
from etude.text.messages import printable

_FILES = {"metadata.json", "main_data.hdf5"}
_DRAFT = ".recording-"


class Dataset:
    """It is written beside its place, and takes that only at `save`. Images are kept lossless."""

    def __init__(self, folder: Path, force: bool) -> None:
        self._folder, self._force = folder, force
        self._check_place()
        self._storage: MinariStorage | None = None
        nearest = next(it for it in (folder.absolute(), *folder.absolute().parents) if it.exists())
        with self._writing():
            self._draft = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=nearest))

    def add(
        self,
        declared: SpacePair,
        observations: Sequence[Any],
        actions: Sequence[Any],
        rewards: Sequence[float],
        ending: tuple[bool, bool],
        masks: Array | None,
    ) -> None:
        """One episode. `ending` says whether it terminated, and whether it was truncated."""
        terminations, truncations = ([False] * (len(rewards) - 1) + [it] for it in ending)
        episode = EpisodeBuffer(
            observations=_stacked(declared[0], observations),
            actions=_stacked(declared[1], actions),
            rewards=list(rewards),
            terminations=terminations,
            truncations=truncations,
            infos={} if masks is None else {"action_mask": masks},
        )
        with self._writing():
            self._storage = self._storage or MinariStorage.new(
                self._draft / "data", *declared, jpeg_encoding=False
            )
            self._storage.update_episodes([episode])

    def save(self, algorithm: str) -> None:
        with self._writing():
            assert self._storage is not None
            name = re.sub(r"[^-\w]", "_", self._folder.absolute().name)
            self._storage.update_metadata(
                {
                    "dataset_id": name if re.search(r".-v\d+$", name) else f"{name}-v0",
                    "minari_version": minari.__version__,
                    "algorithm_name": algorithm,
                }
            )
            self._check_place()
            self._folder.mkdir(parents=True, exist_ok=True)
            if (data := self._folder / "data").exists():
                data.rename(self._draft / "replaced")
            (self._draft / "data").rename(data)

    def _check_place(self) -> None:
        folder, data = self._folder, self._folder / "data"
        if folder.exists() and not (self._force or (folder.is_dir() and not _names(folder))):
            raise RunStateError(
                f"{folder} already exists. Replace it with --force, or choose another folder."
            )
        if folder.is_file() or (data.exists() and not (data.is_dir() and _names(data) == _FILES)):
            raise RunStateError(
                f"{folder if folder.is_file() else data} holds something other than a recorded dataset, "
                "so not even --force replaces it."
            )

    def close(self) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise EtudeError(f"Cannot write {self._folder}: {error.strerror or error}.") from error


def _names(folder: Path) -> set[str]:
    return {it.name for it in folder.iterdir() if not it.name.startswith(_DRAFT)}


def gymnasium_spaces(own: Spaces) -> SpacePair:
    """For an environment that has none, as Unity has not."""
    observed = [leaf for leaf in own.observations if leaf.is_observed]
    observations, actions = (nested([(it.path, it) for it in leaves]) for leaves in (observed, own.actions))
    return _space(observations), _space(actions)


def _space(part: Any) -> spaces.Space[Any]:
    if isinstance(part, dict):
        return spaces.Dict({key: _space(it) for key, it in part.items()})
    if not isinstance(part, Leaf):
        return spaces.Tuple(map(_space, part))
    if part.kind == "discrete":
        return spaces.MultiDiscrete(list(part.choices)) if part.shape else spaces.Discrete(part.choices[0])
    low, high = (part.low[0], part.high[0]) if part.low else (-np.inf, np.inf)
    return spaces.Box(low, high, part.shape, np.dtype(part.dtype).type)


def _stacked(space: spaces.Space[Any], members: Sequence[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        for key in space:
            if not isinstance(key, str) or key in ("", ".") or "/" in key:
                raise SettingsError(
                    printable(f"--record: Minari cannot store the key {key!r}. It takes names with no slash.")
                )
        return {key: _stacked(part, [it[key] for it in members]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        if isinstance(members[0], np.ndarray):  # a mask, whose branches were joined
            members = [np.split(it, np.cumsum([spaces.flatdim(part) for part in space])) for it in members]
        return tuple(_stacked(part, [it[index] for it in members]) for index, part in enumerate(space))
    return np.array(members, space.dtype).reshape(-1, *(space.shape or ()))
