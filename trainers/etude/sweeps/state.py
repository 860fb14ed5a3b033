"""A sweep's folder, and `sweep.json`: its plan and every decision made. Progress is in the trials' files."""

import json
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from etude.errors import RunStateError
from etude.runs.claim import Claim
from etude.runs.files import write_whole
from etude.runs.folder import SCHEDULE, SWEEP_RECORD, RunFolder
from etude.runs.location import followed, recorded_location
from etude.sweeps.faults import is_the_machines
from etude.sweeps.plan import Plan, Values

_FORMAT_VERSION = 1
_EXPLOIT_KEYS = ("member", "steps", "source", "source_steps", "values", "copied")


@dataclass
class Trial:
    name: str  # of its run's folder
    seed: int
    steps: int = 0
    value: float | None = None  # the latest finite one of the metric
    error: str | None = None


@dataclass
class Combination:
    number: int
    values: Values
    trials: list[Trial]
    rung_means: list[float] = field(default_factory=list)  # at each rung that it has reached
    outcome: Literal["finished", "stopped early", "failed"] | None = None


@dataclass
class Exploit:
    """A member of a population goes on from another's state. The steps are those of their first trials."""

    member: int
    steps: int
    source: int
    source_steps: int
    values: Values  # the member's, from then on
    copied: bool = False  # no trial starts before this is so


@dataclass
class SweepState:
    plan: Plan
    combinations: list[Combination] = field(default_factory=list)
    exploits: list[Exploit] = field(default_factory=list)
    paused_at: int = 0  # the most steps that any member had when a population was last ranked

    def add(self, values: Values) -> Combination:
        number = len(self.combinations)
        self.combinations.append(Combination(number, values, self._trials(number, values)))
        return self.combinations[-1]

    def _trials(self, number: int, values: Values) -> list[Trial]:
        prefix = f"{number:0{len(str(self.plan.count - 1))}}-" if values else ""
        seeds = list(self.plan.seeds)
        if self.plan.sweep.population:  # or a member would take the very steps of the one that it copied
            seeds = [seed * self.plan.count + number for seed in seeds]
        return [Trial(f"{prefix}seed{seed}", seed) for seed in seeds]

    def add_seeds(self, seeds: int) -> None:
        """Raise their number to this, in every combination that was not stopped early."""
        self.plan = self.plan.with_seeds(seeds)
        for it in self.combinations:
            if it.outcome != "stopped early":
                it.trials += self._trials(it.number, it.values)[len(it.trials) :]
                it.outcome = None

    def cut_short(self) -> list[Trial]:
        """The trials that failed through no fault of their own."""
        return [trial for it in self.combinations for trial in it.trials if is_the_machines(trial.error)]

    def reopen(self, all_failed: bool = False) -> None:
        """Have those trials, or all that failed, run again, and their combinations judged again."""
        for combination in self.combinations:
            for trial in combination.trials:
                if is_the_machines(trial.error) or (all_failed and trial.error):
                    trial.error = combination.outcome = None

    def write(self, path: Path) -> None:
        plan = {"config": self.plan.config, "folders": self.plan.folders, "strict": self.plan.strict}
        plan |= {"configs": self.plan.configs} if self.plan.configs else {}
        combinations = list(map(_combination_to_data, self.combinations))
        data = {"format_version": _FORMAT_VERSION, "plan": plan, "combinations": combinations}
        if self.plan.sweep.population:
            data |= {"paused_at": self.paused_at, "exploits": list(map(_exploit_to_data, self.exploits))}
        write_whole(path, f"{json.dumps(data, indent=2)}\n".encode())

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_bytes())
            if saved["format_version"] > _FORMAT_VERSION:
                raise ValueError("a newer version of Etude wrote it")
            folders = list(saved["plan"]["folders"].values())  # where the code that is swept over lies
            whole = {"import_paths": folders, "record": saved}
            saved = followed(whole, recorded_location(path.parent), path.parent)["record"]
            own = saved["plan"]
            plan = Plan(own["config"], own["folders"], own.get("strict", False), own.get("configs", {}))
            combinations = list(map(_combination_from_data, saved["combinations"]))
            exploits = list(map(_exploit_from_data, saved.get("exploits", ())))
            return cls(plan, combinations, exploits, saved.get("paused_at", 0))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RunStateError(
                f"Cannot resume from {path}: {error!r}. --force starts the sweep again."
            ) from error


def _combination_to_data(combination: Combination) -> dict[str, Any]:
    return {
        "number": combination.number,
        "values": combination.values,
        "trials": [
            {"name": it.name, "seed": it.seed, "steps": it.steps, "value": it.value, "error": it.error}
            for it in combination.trials
        ],
        "rung_means": combination.rung_means,
        "outcome": combination.outcome,
    }


def _combination_from_data(data: dict[str, Any]) -> Combination:
    trials = [
        Trial(it["name"], it["seed"], it.get("steps", 0), it.get("value"), it.get("error"))
        for it in data["trials"]
    ]
    return Combination(data["number"], data["values"], trials, data["rung_means"], data["outcome"])


def _exploit_to_data(exploit: Exploit) -> dict[str, Any]:
    return dict(zip(_EXPLOIT_KEYS, astuple(exploit), strict=True))


def _exploit_from_data(data: dict[str, Any]) -> Exploit:
    return Exploit(*(data[key] for key in _EXPLOIT_KEYS))


class SweepClaim(Claim):
    """A run id whose folder holds a sweep. It has the same lock and the same trash as a run."""

    @property
    def record(self) -> Path:
        return self.folder.path / SWEEP_RECORD

    @property
    def best(self) -> Path:
        return self.folder.path / "best.yaml"

    @property
    def schedule(self) -> RunFolder:
        return RunFolder(self.folder.path / SCHEDULE)

    def save(self, state: SweepState) -> None:
        self.confirm()
        state.write(self.record)

    def _make_folder(self) -> None:
        self.folder.path.mkdir(parents=True, exist_ok=True)

    def exists(self) -> bool:
        if self.record.is_file() and self.folder.path.resolve() == self.folder.path:
            return True
        if super().exists():
            raise RunStateError(f"'{self.run_id}' is a single run, not a sweep. Choose another --run-id.")
        return False
