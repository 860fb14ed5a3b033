"""A sweep's folder, and `sweep.json`: its plan and every decision made. Progress is in the trials' files."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from etude.errors import RunStateError
from etude.runs.claim import Claim
from etude.runs.files import write_whole
from etude.runs.folder import SWEEP_RECORD
from etude.runs.location import followed, recorded_location
from etude.sweeps.faults import is_the_machines
from etude.sweeps.plan import Plan, Values

_FORMAT_VERSION = 1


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
class SweepState:
    plan: Plan
    combinations: list[Combination] = field(default_factory=list)

    def add(self, values: Values) -> Combination:
        number, width = len(self.combinations), len(str(self.plan.count - 1))
        prefix = f"{number:0{width}}-" if values else ""
        trials = [Trial(f"{prefix}seed{seed}", seed) for seed in self.plan.seeds]
        self.combinations.append(Combination(number, values, trials))
        return self.combinations[-1]

    def cut_short(self) -> list[Trial]:
        """The trials that failed through no fault of their own."""
        return [trial for it in self.combinations for trial in it.trials if is_the_machines(trial.error)]

    def reopen(self) -> None:
        """Have those trials run again, and their combinations judged again."""
        for combination in self.combinations:
            for trial in combination.trials:
                if is_the_machines(trial.error):
                    trial.error = combination.outcome = None

    def write(self, path: Path) -> None:
        plan = {"config": self.plan.config, "folders": self.plan.folders, "strict": self.plan.strict}
        plan |= {"configs": self.plan.configs} if self.plan.configs else {}
        combinations = list(map(_combination_to_data, self.combinations))
        text = json.dumps(
            {"format_version": _FORMAT_VERSION, "plan": plan, "combinations": combinations}, indent=2
        )
        write_whole(path, f"{text}\n".encode())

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
            return cls(plan, list(map(_combination_from_data, saved["combinations"])))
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


class SweepClaim(Claim):
    """A run id whose folder holds a sweep. It has the same lock and the same trash as a run."""

    @property
    def record(self) -> Path:
        return self.folder.path / SWEEP_RECORD

    @property
    def best(self) -> Path:
        return self.folder.path / "best.yaml"

    def save(self, record: SweepState) -> None:
        self.confirm()
        record.write(self.record)

    def _make_folder(self) -> None:
        self.folder.path.mkdir(parents=True, exist_ok=True)

    def exists(self) -> bool:
        if self.record.is_file() and self.folder.path.resolve() == self.folder.path:
            return True
        if super().exists():
            raise RunStateError(f"'{self.run_id}' is a single run, not a sweep. Choose another --run-id.")
        return False
