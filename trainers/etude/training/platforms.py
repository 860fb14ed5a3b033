"""What a run's bits depend on, besides its settings and its code."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from etude.host.cores import processor
from etude.runs.status import Status, versions
from etude.settings import Settings

Platform = Mapping[str, Any]

# Besides those that every status names. Each module, with its distribution, counts if it has been imported.
_LIBRARIES = {"Box2D": "box2d", "ale_py": "ale-py"} | {
    name: name for name in ("jaxlib", "optax", "mujoco", "envpool", "gymnax")
}


def current_platform(settings: Settings) -> Platform:
    """Call it once JAX has started and an environment has been made."""
    return {**hardware(), "Ray workers": _ray_workers(settings), **library_versions()}


def hardware() -> Platform:
    from etude.compiled import backend

    return {"device": backend.device_name(), "CPU": processor(), "threads": backend.started_threads()}


def library_versions() -> dict[str, str]:
    libraries = {}
    for name in (name for module, name in _LIBRARIES.items() if module in sys.modules):
        with suppress(PackageNotFoundError):
            libraries[name] = version(name)
    return versions() | libraries


def unrecorded_platform(settings: Settings, status: Status | None) -> Platform:
    """As much as is known of a checkpoint that names no platform."""
    known = {"from_step": 0, "threads": settings.threads, "Ray workers": _ray_workers(settings)}
    return {**known, **(status.versions if status else {})}


def platform_changes(before: Platform, now: Platform) -> list[str]:
    return [
        f"{key} was {before[key]} and is now {value}"
        for key, value in now.items()
        if before.get(key) not in (None, value)
    ]


def _ray_workers(settings: Settings) -> int:
    """Each draws its own action noise. One draws as the main process does."""
    return settings.env_settings.num_workers if settings.env_settings.ray else 1
