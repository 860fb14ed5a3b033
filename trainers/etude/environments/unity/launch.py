"""What the settings say of how Unity players are started."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from etude.settings.engine import EngineSettings
from etude.settings.schema import Settings
from etude.settings.unity import executable

_EDITOR_PORT = 5004
_BUILDS_PORT = 5005  # ML-Agents' default, which the configs that it saves hold, and which its editor ignores


class Launch(NamedTuple):
    """Of one player."""

    name: str  # such as "Player-0"
    build: Path | None  # None is the editor
    arguments: Sequence[str]
    port: int  # 0 is any free one
    log: Path | None  # None is a temporary file
    engine: EngineSettings
    num_areas: int
    timeout: float


def for_training(settings: Settings, logs: Path | None) -> list[Launch]:
    """`logs` is the folder for the players' own."""
    own, launches = settings.env_settings, []
    for number in range(own.num_envs):
        launch = _launch(settings, f"Player-{number}", logs, is_first=not number)
        launches.append(launch._replace(port=own.base_port + number) if own.base_port and own.env else launch)
    return launches


def for_evaluation(settings: Settings, logs: Path | None, is_watched: bool) -> Launch:
    """A build takes a free port, since training may hold those of the settings."""
    if not is_watched:
        return _launch(settings, "Player-evaluation", logs, is_first=logs is None)
    shown = {"no_graphics": False, "time_scale": 1.0, "capture_frame_rate": 0}
    engine = (settings.engine_settings or EngineSettings()).model_copy(update=shown)
    return _launch(settings.model_copy(update={"engine_settings": engine}), "Player-evaluation", logs, True)


def _launch(settings: Settings, name: str, logs: Path | None, is_first: bool) -> Launch:
    own, engine = settings.env_settings, settings.engine_settings or EngineSettings()
    engine = engine.model_copy(
        update={"no_graphics": engine.no_graphics or (engine.no_graphics_monitor and not is_first)}
    )
    editors_port = own.base_port if own.base_port and own.base_port != _BUILDS_PORT else _EDITOR_PORT
    return Launch(
        name,
        executable(own.env) if own.env else None,
        own.env_args,
        0 if own.env else editors_port,
        logs and logs / f"{name}.log",
        engine,
        own.num_areas or 1,
        own.timeout_wait,
    )
