"""The settings of Unity's engine."""

from typing import Annotated

from pydantic import Field

from etude.settings.base import Section, setting
from etude.settings.values import WHOLE, Flag, Number

_Int32 = Annotated[int, Field(ge=-1, le=2**31 - 1), WHOLE]


class EngineSettings(Section):
    width: _Int32 = setting(84, "Of a build's window, in pixels")
    height: _Int32 = setting(84, "Of a build's window, in pixels")
    quality_level: _Int32 = setting(5, "One of the project's quality levels")
    time_scale: Annotated[Number, Field(ge=0, le=1e6)] = setting(
        20.0, "How much faster than real time the game runs"
    )
    target_frame_rate: _Int32 = setting(-1, "The most frames in a second; -1 is no limit")
    capture_frame_rate: _Int32 = setting(60, "Frames in a second of the game's time; 0 follows the clock")
    no_graphics: Flag = setting(False, "Run builds with no window. Their cameras then see nothing")
    no_graphics_monitor: Flag = setting(False, "The same, for all players but the first")
