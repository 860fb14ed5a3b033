"""Where everything lies in a run's folder."""

import re
from dataclasses import dataclass
from pathlib import Path

SWEEP_RECORD = "sweep.json"  # marks a folder of runs as a sweep
SCHEDULE = "schedule"  # in a sweep: the results that led to a population's winner, which are no further run
LOCATION = "location.json"  # where a run or a sweep was when its settings were saved

_REFUSED_BY_A_FILE_SYSTEM = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f-\x9f]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_OWN_NAMES = {"checkpoints", "run_logs", "configuration.yaml", "result.json", "progress.csv"}
_LONGEST_NAME = 200  # bytes; file systems allow 255, and a suffix must fit


def suits_windows(name: str) -> bool:
    """Whether Windows takes this part of a path as it is."""
    return not (_REFUSED_BY_A_FILE_SYSTEM.search(name) or _WINDOWS_DEVICE.fullmatch(name))


def file_name(behavior: str) -> str:
    """A behavior's name as one part of a path, on any system."""
    name = behavior.encode()[:_LONGEST_NAME].decode(errors="ignore")
    name = _REFUSED_BY_A_FILE_SYSTEM.sub("_", name)
    return f"_{name}" if not name or name.lower() in _OWN_NAMES or _WINDOWS_DEVICE.fullmatch(name) else name


def is_sweep(path: Path) -> bool:
    return (path / SWEEP_RECORD).is_file()


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def configuration(self) -> Path:
        return self.path / "configuration.yaml"

    @property
    def results(self) -> Path:
        return self.path / "result.json"

    @property
    def progress(self) -> Path:
        return self.path / "progress.csv"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def logs(self) -> Path:
        return self.path / "run_logs"

    @property
    def status(self) -> Path:
        return self.logs / "training_status.json"

    @property
    def timers(self) -> Path:
        return self.logs / "timers.json"

    @property
    def log(self) -> Path:
        return self.logs / "learn.log"

    @property
    def location(self) -> Path:
        return self.logs / LOCATION

    @property
    def provenance(self) -> Path:
        return self.logs / "provenance.json"

    @property
    def checkpoints_set_aside(self) -> Path:
        return self.checkpoints / "set-aside"

    @property
    def rows_set_aside(self) -> Path:
        return self.logs / "set-aside"

    def events(self, behavior: str) -> Path:
        return self.path / file_name(behavior)

    def onnx(self, behavior: str) -> Path:
        return self.path / f"{file_name(behavior)}.onnx"

    def is_run(self) -> bool:
        """Whether Etude or ML-Agents wrote this folder. Both make `run_logs` before anything else."""
        return self.logs.is_dir()

    def checkpoint_steps(self) -> list[int]:
        """The steps of the complete checkpoints, oldest first."""
        return sorted(int(path.name) for path in self.checkpoints.glob("*") if path.name.isdecimal())

    def checkpoint(self, steps: int) -> Path:
        return self.checkpoints / str(steps)
