"""`training_status.json`: where a run stands, and why it stopped."""

import functools
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from etude.runs.files import write_whole
from etude.runs.folder import RunFolder

State = Literal["running", "finished", "interrupted", "failed"]


@functools.cache
def versions() -> dict[str, str]:
    from importlib.metadata import version  # slow to import, and readers never need it

    packages = ("etude", "jax", "gymnasium", "numpy")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


@dataclass(frozen=True)
class BehaviorStatus:
    checkpoints: list[int] = field(default_factory=list)  # their steps
    best_checkpoint: int | None = None


@dataclass(frozen=True)
class LessonRecord:
    lesson_num: int
    name: str
    waiting_for: str = ""  # empty on the last lesson


@dataclass(frozen=True)
class Status:
    """A process that is killed cannot record it: its run stays `running`, and nobody holds the lock."""

    status: State
    reason: str | None = None
    run_id: str = ""
    timesteps_total: int = 0
    resumed: bool = False
    exact_resume: bool = True
    behaviors: Mapping[str, BehaviorStatus] = field(default_factory=dict)
    lessons: Mapping[str, LessonRecord] = field(default_factory=dict)
    format_version: int = 1  # of this file, and of those in the run's folder that cannot hold a version
    versions: Mapping[str, str] = field(default_factory=versions)
    platforms: Sequence[Mapping[str, Any]] = field(default_factory=list)  # each with its first step

    def write(self, folder: RunFolder) -> None:
        data = {
            "status": self.status,
            "reason": self.reason,
            "run_id": self.run_id,
            "timesteps_total": self.timesteps_total,
            "resumed": self.resumed,
            "exact_resume": self.exact_resume,
            "behaviors": {
                name: {"checkpoints": it.checkpoints, "best_checkpoint": it.best_checkpoint}
                for name, it in self.behaviors.items()
            },
            "lessons": {
                name: {"lesson_num": it.lesson_num, "name": it.name}
                | ({"waiting_for": it.waiting_for} if it.waiting_for else {})
                for name, it in self.lessons.items()
            },
            "format_version": self.format_version,
            "versions": self.versions,
            "platforms": self.platforms,
        }
        write_whole(folder.status, f"{json.dumps(data, indent=2)}\n".encode())

    @classmethod
    def read(cls, folder: RunFolder) -> Self | None:
        """The run's status, or None if the file is missing, damaged or ML-Agents' own.

        A key that is absent takes its default, so that a release can add one and still read older runs.
        """
        try:
            saved = json.loads(folder.status.read_bytes())
            status = cls(
                status=saved["status"],
                reason=saved.get("reason"),
                run_id=saved.get("run_id", ""),
                timesteps_total=saved.get("timesteps_total", 0),
                resumed=saved.get("resumed", False),
                exact_resume=saved.get("exact_resume", True),
                behaviors={
                    name: BehaviorStatus(it.get("checkpoints", []), it.get("best_checkpoint"))
                    for name, it in saved["behaviors"].items()
                },
                lessons={
                    name: LessonRecord(it["lesson_num"], it["name"], it.get("waiting_for", ""))
                    for name, it in saved["lessons"].items()
                },
                format_version=saved.get("format_version", 1),
                versions=saved.get("versions", {}),
                platforms=saved.get("platforms", []),
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None
        return status if status.status in get_args(State) and type(status.timesteps_total) is int else None
