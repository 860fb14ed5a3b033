"""From a `demo_path` to episodes that fit a behavior."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from etude.core.spaces import Spaces
from etude.demonstrations.episodes import Recorded, Unusable
from etude.errors import SettingsError
from etude.host.imports import import_extra
from etude.settings.behavior import BehaviorSettings
from etude.text.messages import printable

Reader = Callable[[Path, Spaces], list[Recorded]]


class Recordings(NamedTuple):
    episodes: list[Recorded]
    digest: str  # of what is learned from, so that it does not depend on the files' names or format


def recordings_for(behavior: BehaviorSettings, spaces: Spaces) -> dict[str, Recordings]:
    """By path, so that sections which name the same one share it."""
    return {path: _read(path, spaces) for path in dict.fromkeys(behavior.demo_paths.values())}


def _read(demo_path: str, spaces: Spaces) -> Recordings:
    episodes = []
    for path, reader in _sources(demo_path):
        try:
            if not (own := reader(path, spaces)):
                raise Unusable("is empty: it holds no step")
        except (Unusable, OSError) as error:
            why = error if isinstance(error, Unusable) else f"cannot be read: {error.strerror}"
            raise SettingsError(printable(f"demo_path: {path} {why}.")) from None
        episodes += own
    digest = hashlib.sha256()
    for episode in episodes:
        for array in (*episode.observations, episode.actions, episode.rewards):
            digest.update(array.tobytes())
        digest.update(bytes([episode.terminated]))
    return Recordings(episodes, digest.hexdigest())


def _sources(demo_path: str) -> Iterator[tuple[Path, Reader]]:
    path = Path(demo_path)
    if not os.path.exists(path):  # noqa: PTH110  Path.exists raises on a long name
        sought = "" if path.is_absolute() else ", from the config's folder or from the working folder"
        raise SettingsError(
            printable(f"demo_path: there is no {path}{sought}. `etude eval --record` makes demonstrations.")
        )
    for data in (path / "data", path):
        if (data / "metadata.json").is_file():
            import_extra("minari", "minari", "A Minari dataset")
            from etude.demonstrations.minari import read_minari

            yield data, read_minari
            return
    files = [
        it for it in (sorted(path.iterdir()) if path.is_dir() else [path]) if it.suffix.lower() == ".demo"
    ]
    if not files:
        raise SettingsError(
            printable(
                f"demo_path: {path} is no .demo file, no folder of them, and no Minari dataset's folder."
            )
        )
    import_extra("PIL", "unity", "A .demo file")
    from etude.demonstrations.unity import read_demo

    yield from ((file, read_demo) for file in files)
