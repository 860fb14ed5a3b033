"""One run, as its folder has it now."""

import copy
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from etude.analysis import tune
from etude.analysis.results import last_result, read_results
from etude.errors import RunStateError, missing_extra
from etude.runs.behaviors import chosen_behavior
from etude.runs.folder import RunFolder
from etude.runs.rows import Row, row_owner
from etude.runs.status import Status

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def is_readable_run(path: Path) -> bool:
    """A run, a trial, or result files copied out of one; not a folder of runs with a stray CSV in it."""
    folder = RunFolder(path)
    if folder.is_run():
        return True
    if not (folder.results.is_file() or folder.progress.is_file()):
        return False
    has_settings = folder.configuration.is_file() or tune.has_params(path)
    return has_settings or not any(child.is_dir() for child in path.iterdir())


class Run:
    """A read-only view of a run's folder, or of a Ray Tune trial's. Every attribute is read afresh.

    With `behavior`, the results are only that one's.
    """

    def __init__(self, path: str | os.PathLike[str], *, behavior: str | None = None) -> None:
        self._folder = RunFolder(Path(path).resolve())
        self._id: str | None = None
        self._kept_settings: dict[str, Any] | None = None
        if not is_readable_run(self.path):
            raise RunStateError(f"{path} is not a run: it holds no run_logs, result.json or progress.csv.")
        self._is_trial = tune.is_trial(self._folder)
        self._behavior = None if behavior is None else chosen_behavior(behavior, self.behaviors)

    def __repr__(self) -> str:
        chosen = f", behavior={self.behavior!r}" if self.behavior else ""
        return f"Run({str(self.path)!r}{chosen})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and (other.path, other.behavior) == (self.path, self.behavior)

    def __hash__(self) -> int:
        return hash(self.path)

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def id(self) -> str:
        """The run's place in the folder that was searched, else the id that it was trained under."""
        if self._id:
            return self._id
        saved = Status.read(self._folder)
        still_there = saved and self.path.as_posix().endswith(f"/{saved.run_id}")
        return saved.run_id if saved and still_there else self.path.name

    @property
    def settings(self) -> dict[str, Any]:
        """configuration.yaml, or a trial's params.json, as plain data; empty if there is none."""
        if self._kept_settings is not None:
            return self._kept_settings
        try:
            if self._is_trial:
                settings = tune.read_params(self.path)
            else:
                settings = yaml.load(self._folder.configuration.read_bytes(), _LOADER)
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
            log.warning("Cannot read the settings of %s: %s", self.path, " ".join(str(error).split()))
            return {}
        return settings if isinstance(settings, dict) else {}

    @property
    def behaviors(self) -> list[str]:
        """Those that the run trains."""
        if saved := Status.read(self._folder):
            return list(saved.behaviors)
        rows = read_results(self.path) if "behavior" in last_result(self.path) else ()
        return list({name: None for row in rows if isinstance(name := row.get("behavior"), str)})

    @property
    def behavior(self) -> str | None:
        """The one that was chosen, if any."""
        return self._behavior

    @property
    def results(self) -> list[Row]:
        return list(rows_of(self))

    @property
    def checkpoints(self) -> list[Path]:
        """The checkpoints' folders, oldest first."""
        if self._is_trial:
            return sorted(path for path in self.path.glob("checkpoint_[0-9]*") if path.is_dir())
        return [self._folder.checkpoint(steps) for steps in self._folder.checkpoint_steps()]

    @property
    def resumed(self) -> bool:
        saved = Status.read(self._folder)
        return saved is not None and saved.resumed

    @property
    def status(self) -> str:
        """running, finished, interrupted, failed or killed; unknown if another program left no sign."""
        if self._is_trial:
            if (self.path / "error.txt").exists():
                return "failed"
            return "finished" if self._is_done() else "unknown"

        from etude.runs.locks import is_locked  # slow to import, and only wanted here

        saved = Status.read(self._folder)
        if saved and saved.status != "running":
            return saved.status
        if is_locked(self._folder):
            return "running"
        if saved := Status.read(self._folder):  # again, as it may have ended just before the probe
            return "killed" if saved.status == "running" else saved.status
        if self._is_done():
            return "finished"
        is_foreign = self._folder.status.exists() and not self._folder.results.exists()
        return "unknown" if is_foreign else "killed"

    def dataframe(self) -> "pandas.DataFrame":
        """The results, with a column for each key."""
        try:
            import pandas
        except ImportError:
            raise missing_extra("plot", "Run.dataframe()") from None
        return pandas.DataFrame(self.results)

    def _is_done(self) -> bool:
        return last_result(self.path).get("done") is True


def of_behavior(run: Run, behavior: str | None) -> Run:
    """The same run, with only this behavior's results. It need not have begun."""
    chosen = copy.copy(run)
    chosen._behavior = behavior
    return chosen


def keeping_settings(run: Run) -> Run:
    """The same run, for a command that asks for its settings often. They are slow to read."""
    kept = copy.copy(run)
    kept._kept_settings = run.settings
    return kept


def rows_of(run: Run, newest_first: bool = False) -> Iterator[Row]:
    rows = read_results(run.path, newest_first)
    if run.behavior is None or not (names := run.behaviors):
        return rows
    return (row for row in rows if row_owner(row, names) == run.behavior)


def last_row(run: Run) -> Row:
    """Empty if there is none yet."""
    return next(rows_of(run, newest_first=True), {})


def titled(name: str, behavior: str | None) -> str:
    return f"{name} ({behavior})" if behavior else name


def run_below(folder: Path, path: Path) -> Run:
    """The run at `path`, with its place in `folder` as its id."""
    run = Run(path)
    if path != folder:
        run._id = path.relative_to(folder).as_posix()
    return run
