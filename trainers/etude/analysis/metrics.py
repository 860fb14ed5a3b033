"""One number for a run: which key, and which of its values."""

import logging
import statistics
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from etude.analysis import tune
from etude.analysis.run import Run, rows_of, titled
from etude.core.measure_names import ELO, OVER_STEPS
from etude.errors import RunStateError, SettingsError
from etude.runs.rows import Row
from etude.text.messages import did_you_mean, first_few, printable

log = logging.getLogger(__name__)

MODES = ("max", "min")
# How many of the latest finite values each scope looks at; None is all of them.
SCOPES = {"last": 1, "all": None, "avg": None, "last-5-avg": 5, "last-10-avg": 10}
DEFAULT_METRICS = ("evaluation/episode_reward_mean", ELO, "episode_reward_last100", "episode_reward_mean")

_LARGEST = sys.float_info.max
_OF_TRAINING_EPISODES = (
    *("episode_", "env_runners/episode_", "group_reward", "info/"),
    *(f"{kind}/" for kind in OVER_STEPS),
)


def finite(value: object) -> float | None:
    """A finite number as a float, with booleans as 0 and 1; None for anything else."""
    return float(value) if isinstance(value, int | float) and -_LARGEST <= value <= _LARGEST else None


def check_choices(scope: str, mode: str) -> None:
    for name, value, known in (("scope", scope, SCOPES), ("mode", mode, MODES)):
        if value not in known:
            raise SettingsError(f"The {name} {value!r} is not one of {', '.join(known)}.")


def reduce_values(values: Iterable[object], scope: str = "last", mode: str = "max") -> float | None:
    """The number that stands for a series, oldest value first; None if no value is finite."""
    check_choices(scope, mode)
    numbers = [number for number in map(finite, values) if number is not None]
    if not numbers:
        return None
    if scope == "all":
        return max(numbers) if mode == "max" else min(numbers)
    return mean(numbers[-(SCOPES[scope] or len(numbers)) :])


def mean(numbers: Sequence[float]) -> float:
    try:
        return statistics.fmean(numbers)
    except OverflowError:
        return statistics.mean(numbers)  # exact, and slow


def lessons_in(row: Row) -> dict[str, int]:
    """The lesson of each parameter."""
    return {
        key.removeprefix("lesson/"): int(value)
        for key, value in row.items()
        if key.startswith("lesson/") and finite(value) is not None
    }


@dataclass(frozen=True)
class Score:
    run: Run
    value: float
    lessons: dict[str, tuple[int, int]]  # each parameter's first and last lesson among the rows that counted
    peak_steps: float | None  # where the value was reached, with the scope `all`

    @property
    def checkpoint(self) -> Path | None:
        """The checkpoint that goes with the value: the nearest to a peak, else the newest."""
        kept, peak = self.run.checkpoints, self.peak_steps
        if peak is None or not all(path.name.isdecimal() for path in kept):
            return kept[-1] if kept else None
        return min(reversed(kept), key=lambda path: abs(self._steps_at(path) - peak), default=None)

    def _steps_at(self, checkpoint: Path) -> float:
        """Its name is the sum of all behaviors' steps, so one behavior's must be read from it."""
        if self.run.behavior is None:
            return int(checkpoint.name)
        from etude.runs.checkpoints import read_policy  # NumPy is slow to import

        try:
            return int(read_policy(checkpoint / "policy")["behaviors"][self.run.behavior]["steps"])
        except (RunStateError, OSError):
            return float("inf")


def score(run: Run, metric: str, scope: str = "last", mode: str = "max") -> Score | None:
    """Read only as many rows as the scope needs, and hold three at most."""
    check_choices(scope, mode)
    rows = (row for row in rows_of(run, newest_first=True) if finite(row.get(metric)) is not None)
    values: list[float] = []
    newest: Row = {}
    oldest, peak, sign = newest, newest, 1 if mode == "max" else -1
    for oldest in islice(rows, SCOPES[scope]):
        values.append(oldest[metric])
        newest = newest or oldest
        if not peak or sign * oldest[metric] >= sign * peak[metric]:
            peak = oldest
    value = reduce_values(reversed(values), scope, mode)
    if value is None:
        return None
    if scope == "all":
        oldest = newest = peak
    first = lessons_in(oldest)
    lessons = {name: (first.get(name, 0), last) for name, last in lessons_in(newest).items()}
    return Score(run, value, lessons, finite(peak.get("timesteps_total")) if scope == "all" else None)


def default_metric(runs: Sequence[Run]) -> str:
    """The first of DEFAULT_METRICS that every run reports. A run that reports none has no say."""
    # A trial's training reward is its headline figure, and Tune drops late keys from progress.csv.
    is_tune = any(tune.has_params(run.path) for run in runs)
    voters = [run for run in runs if reports(run, *DEFAULT_METRICS)]
    for metric in reversed(DEFAULT_METRICS) if is_tune else DEFAULT_METRICS:
        if voters and all(reports(run, metric) for run in voters):
            return metric
    return DEFAULT_METRICS[-1]


def reports(run: Run, *keys: str) -> bool:
    return any(key in row for row in rows_of(run, newest_first=True) for key in keys)


def why_no_value(runs: Sequence[Run], metric: str) -> str:
    """Why none of these runs has a finite value of the metric."""
    known: set[str] = set()
    for run in runs:
        for row in rows_of(run):
            known.update(row)
    if not known:
        return "No run has a result yet."
    if metric in known:
        return printable(f"No run has a finite value of '{metric}'.")
    ending_alike = sorted(key for key in known if key.endswith(f"/{metric}"))
    hint = f" Did you mean '{ending_alike[0]}'?" if ending_alike else did_you_mean(metric, known)
    return printable(f"No run reports '{metric}'.{hint or ' The keys are: ' + ', '.join(sorted(known))}")


def warn_of_left_out(runs: Sequence[Run], metric: str) -> None:
    if runs:
        log.warning("Left out, with no finite value of %s: %s", printable(metric), some_ids(runs))


def warn_of_mixed_lessons(scores: Sequence[Score], metric: str) -> None:
    """A training reward from an easy lesson says nothing about one from a hard lesson."""
    if not metric.startswith(_OF_TRAINING_EPISODES):
        return
    seen: dict[str, dict[tuple[int, int], Run]] = {}
    for entry in scores:
        for parameter, span in entry.lessons.items():
            seen.setdefault(parameter, {}).setdefault(span, entry.run)
    for parameter, spans in seen.items():
        if len(spans) > 1:
            examples = ", ".join(
                f"{run.id} in lesson{f' {last + 1}' if first == last else f's {first + 1} to {last + 1}'}"
                for (first, last), run in islice(spans.items(), 3)
            )
            log.warning(
                "These values of %s come from different lessons of '%s' (%s), so they may not be comparable. "
                "Rank by the metric evaluation/episode_reward_mean: an `evaluation` section scores every run "
                "on the last lesson.",
                *map(printable, (metric, parameter, examples)),
            )


def some_ids(runs: Sequence[Run]) -> str:
    return printable(first_few(titled(run.id, run.behavior) for run in runs))
