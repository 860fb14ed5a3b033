"""Filming a policy as a GIF or an MP4, with no display."""

import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from ctypes.util import find_library
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from etude.core.spaces import Array
from etude.environments.wrapping import Env
from etude.errors import EtudeError, SettingsError
from etude.host.imports import import_extra
from etude.runs.files import write_output
from etude.scoring.places import check_suffix
from etude.scoring.playing import Match

_DEFAULT_FPS = 30
_ENCODINGS = {
    # Browsers slow down a GIF of over 50 frames a second. One palette for all would hold them all in memory.
    # With a palette for each, FFmpeg's flags for storing only what changed would drop real changes.
    ".gif": "-vf fps=min(source_fps\\,50),split[a][b];[a]palettegen=stats_mode=single[p];"
    "[b][p]paletteuse=new=1:dither=none -gifflags 0",
    # Players need yuv420p, which needs even sides.
    ".mp4": "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -c:v libx264 -pix_fmt yuv420p",
}


def prepare_filming(path: Path) -> None:
    """Call this before any environment is imported, since drawing libraries choose their backend then."""
    check_suffix(path, list(_ENCODINGS))
    _ffmpeg()
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    # MuJoCo's default needs a window. Naming a library that is not there would fail its import.
    if sys.platform == "linux" and not os.environ.get("DISPLAY") and find_library("EGL"):
        os.environ.setdefault("MUJOCO_GL", "egl")


def film(matches: Iterable[Match], path: Path) -> None:
    """Write the first episode of each, one after another."""
    with TemporaryDirectory() as folder:
        draft = Path(folder, f"video{path.suffix.lower()}")
        with closing(_Camera(draft)) as camera:
            for match in matches:
                match.evaluation.play(match.lineup, 1, camera.shoot, "rgb_array", versus=match.versus)
        write_output(path, draft.read_bytes())


class _Camera:
    """Hands each frame to FFmpeg at once, so that memory does not grow with the video's length."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._encoder: subprocess.Popen[bytes] | None = None
        self._size = 0, 0

    def shoot(self, env: Env) -> None:
        frame = _frame(env)
        if self._encoder is None:
            height, width = self._size = frame.shape[:2]
            fps = env.metadata.get("render_fps") or _DEFAULT_FPS
            source = f"-v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -"
            arguments = [_ffmpeg(), *source.split(), *_ENCODINGS[self._path.suffix].split(), str(self._path)]
            self._encoder = subprocess.Popen(arguments, stdin=subprocess.PIPE)
        if frame.shape[:2] != self._size:  # a parameter may change the size of a map
            rows, columns = (np.arange(n) * had // n for n, had in zip(self._size, frame.shape, strict=False))
            frame = frame[np.ix_(rows, columns)]
        assert self._encoder.stdin is not None
        with suppress(BrokenPipeError):  # `close` reports it
            self._encoder.stdin.write(frame.tobytes())

    def close(self) -> None:
        if self._encoder is not None:
            self._encoder.communicate()
            if self._encoder.returncode and sys.exception() is None:
                raise EtudeError(
                    f"FFmpeg could not encode the video, and exited with {self._encoder.returncode}."
                )


def _frame(env: Env) -> Array:
    try:
        frame = np.asarray(env.render())
    except NotImplementedError:
        raise SettingsError("The environment has no render method.") from None
    if frame.ndim != 3 or frame.shape[2] not in (3, 4) or frame.dtype != np.uint8:
        raise SettingsError(
            f"render() gave {frame.dtype} of shape {frame.shape}, not uint8 of shape (height, width, 3)."
        )
    return frame[..., :3]


def _ffmpeg() -> str:
    return str(import_extra("imageio_ffmpeg", "video", "A video").get_ffmpeg_exe())
