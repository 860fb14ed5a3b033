"""The live panel that `learn` shows on a terminal."""

import time
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from etude.core.measure_names import ELO
from etude.runs.rows import row_owner
from etude.training.loop import Loop
from etude.training.state import Counters
from etude_cli.answers import plain
from etude_cli.lines import lesson_text
from etude_cli.numbers import duration, number, of_games

_BLOCKS = "▁▂▃▄▅▆▇█"
_EVALUATION = "evaluation/episode_reward_mean"
_TREND_WIDTH = 32
_TREND_POINTS = 1024  # thinned beyond this, so that a long run takes no more memory
_SPEED_SAMPLES = 40  # one per refresh


class _History:
    """What one behavior's rows have held. Another thread reads it, so each part is replaced whole."""

    def __init__(self) -> None:
        self.trends: dict[str, list[float]] = {"episode_reward_mean": [], ELO: []}
        self.latest: dict[str, float] = {}
        self.evaluated_at = 0

    def add(self, row: Mapping[str, Any]) -> None:
        numbers = {key: value for key, value in row.items() if isinstance(value, int | float)}
        for key in self.trends.keys() & numbers.keys():
            trend = self.trends[key]
            self.trends[key] = [*(trend[::2] if len(trend) >= _TREND_POINTS else trend), numbers[key]]
        if _EVALUATION in numbers:
            self.evaluated_at = row.get("timesteps_total", 0)
        self.latest = self.latest | numbers

    def lines(self, counters: Counters) -> dict[str, Text]:
        lines, latest = {"Reward": Text("no episode has ended yet", "dim")}, self.latest
        if counters.reward_last100 is not None:
            note = f" over the last {len(counters.latest_rewards)} episodes  "
            trend = _trend(self.trends["episode_reward_mean"])
            lines["Reward"] = Text.assemble(number(counters.reward_last100), (note, "dim"), (trend, "green"))
        when = (f" at step {self.evaluated_at:,}", "dim")
        if _EVALUATION in latest:
            lines["Evaluation"] = Text.assemble(number(latest[_EVALUATION]), when)
        notes = {"Elo": (f"  {_trend(self.trends[ELO])}", "green"), "Win rate": when}
        return lines | {name: Text.assemble(it, notes.get(name, "")) for name, it in of_games(latest).items()}


class LivePanel:
    """Drawn from rich's own thread, from the loop's latest state, which is never changed in place."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._histories = defaultdict[str, _History](_History)
        self._pace: deque[tuple[float, int]] = deque(maxlen=_SPEED_SAMPLES)

    def add(self, row: Mapping[str, Any]) -> None:
        self._histories[row_owner(row, list(self._loop.parts.behaviors))].add(row)

    def __rich__(self) -> RenderableType:
        parts, state = self._loop.parts, self._loop.state
        settings, has_several = parts.settings, len(parts.behaviors) > 1
        rows = Table.grid(padding=(0, 2), expand=True)
        rows.add_column(style="bold", no_wrap=True)
        rows.add_column(ratio=1)
        speed = self._speed(state.steps)
        # A behavior's last iteration may overshoot, which brings no other nearer to its end.
        left = sum(
            max(0, it.max_steps - state.behaviors[name].counters.steps)
            for name, it in settings.trained.items()
        )
        note = f"  {duration(left / speed)} left" if speed and not state.finished else ""
        rows.add_row("Steps", _progress(state.steps, settings.max_steps, note))
        for name in parts.behaviors:
            counters, history = state.behaviors[name].counters, self._histories[name]
            if has_several:
                rows.add_row(
                    plain(name, "cyan"), _progress(counters.steps, settings.behaviors[name].max_steps)
                )
            for heading, line in history.lines(counters).items():
                rows.add_row("  " * has_several + heading, line)
        for place, lesson in enumerate(parts.curriculum.lessons()):
            rows.add_row("" if place else "Lesson", plain(lesson_text(lesson)))
        shares = [
            f"{name} {seconds / parts.timers.elapsed:.0%}"
            for name in ("sample", "learn", "evaluate", "checkpoint")
            if (seconds := parts.timers.total(name)) > 0.01 * parts.timers.elapsed
        ]
        rows.add_row(
            "Speed",
            Text.assemble(
                f"{speed:,.0f} steps/s" if speed else "starting", ("  " + ", ".join(shares), "dim")
            ),
        )
        trainers = ", ".join(
            f"{own.trainer_title} {'for' if has_several else 'on'} {name}"
            for name, own in settings.trained.items()
        )
        title = f"{settings.checkpoint_settings.run_id}: {trainers}"
        return Panel(rows, title=plain(title), title_align="left", border_style="cyan")

    def _speed(self, steps: int) -> float | None:
        if not self._pace or self._pace[-1][1] != steps:
            self._pace.append((time.monotonic(), steps))
        (then, before), (now, after) = self._pace[0], self._pace[-1]
        return (after - before) / (now - then) if now > then else None


def _progress(steps: int, total: int, note: str = "") -> RenderableType:
    line = Table.grid(padding=(0, 2), expand=True)
    line.add_column(ratio=1)
    line.add_column(no_wrap=True)
    line.add_row(ProgressBar(total, steps, complete_style="cyan"), f"{steps:,} of {total:,}{note}")
    return line


def _trend(values: Sequence[float]) -> str:
    """The whole run so far, as a line of blocks."""
    width = min(len(values), _TREND_WIDTH)
    pieces = [values[len(values) * n // width : len(values) * (n + 1) // width] for n in range(width)]
    means = [sum(piece) / len(piece) for piece in pieces]
    low, high = min(means, default=0), max(means, default=0)
    return "".join(_BLOCKS[round((mean - low) / ((high - low) or 1) * (len(_BLOCKS) - 1))] for mean in means)
