"""The live panel that `learn` shows on a terminal."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from etude.training.loop import Loop
from etude_cli.answers import plain
from etude_cli.lines import lesson_text
from etude_cli.numbers import duration, number

_BLOCKS = "▁▂▃▄▅▆▇█"
_TREND_WIDTH = 32
_TREND_POINTS = 1024  # thinned beyond this, so that a long run takes no more memory
_SPEED_SAMPLES = 40  # one per refresh


class LivePanel:
    """Drawn from rich's own thread, from the loop's latest state, which is never changed in place."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._rewards: list[float] = []
        self._evaluation: tuple[float, int] | None = None
        self._pace: deque[tuple[float, int]] = deque(maxlen=_SPEED_SAMPLES)

    def add(self, row: Mapping[str, Any]) -> None:
        if isinstance(reward := row.get("episode_reward_mean"), int | float):
            self._rewards = [
                *(self._rewards[::2] if len(self._rewards) >= _TREND_POINTS else self._rewards),
                reward,
            ]
        if isinstance(score := row.get("evaluation/episode_reward_mean"), int | float):
            self._evaluation = score, row.get("timesteps_total", 0)

    def __rich__(self) -> RenderableType:
        parts, state = self._loop.parts, self._loop.state
        settings, (name, *_) = parts.settings, parts.behaviors
        counters = state.behaviors[name].counters
        rows = Table.grid(padding=(0, 2), expand=True)
        rows.add_column(style="bold", no_wrap=True)
        rows.add_column(ratio=1)
        speed = self._speed(state.steps)
        rows.add_row("Steps", self._progress(state.steps, settings.max_steps, speed, bool(state.finished)))
        reward = Text("no episode has ended yet", "dim")
        if counters.reward_last100 is not None:
            note = f" over the last {len(counters.latest_rewards)} episodes  "
            reward = Text.assemble(
                number(counters.reward_last100), (note, "dim"), (_trend(self._rewards), "green")
            )
        rows.add_row("Reward", reward)
        if self._evaluation:
            score, steps = self._evaluation
            rows.add_row("Evaluation", Text.assemble(number(score), (f" at step {steps:,}", "dim")))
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
        run_id, trainer = settings.checkpoint_settings.run_id, settings.behaviors[name].trainer_type.upper()
        title = f"{run_id}: {trainer} on {name}"
        return Panel(rows, title=plain(title), title_align="left", border_style="cyan")

    def _speed(self, steps: int) -> float | None:
        if not self._pace or self._pace[-1][1] != steps:
            self._pace.append((time.monotonic(), steps))
        (then, before), (now, after) = self._pace[0], self._pace[-1]
        return (after - before) / (now - then) if now > then else None

    def _progress(self, steps: int, total: int, speed: float | None, finished: bool) -> RenderableType:
        left = f"  {duration(max(0, total - steps) / speed)} left" if speed and not finished else ""
        line = Table.grid(padding=(0, 2), expand=True)
        line.add_column(ratio=1)
        line.add_column(no_wrap=True)
        line.add_row(ProgressBar(total, steps, complete_style="cyan"), f"{steps:,} of {total:,}{left}")
        return line


def _trend(values: Sequence[float]) -> str:
    """The whole run so far, as a line of blocks."""
    width = min(len(values), _TREND_WIDTH)
    pieces = [values[len(values) * n // width : len(values) * (n + 1) // width] for n in range(width)]
    means = [sum(piece) / len(piece) for piece in pieces]
    low, high = min(means, default=0), max(means, default=0)
    return "".join(_BLOCKS[round((mean - low) / ((high - low) or 1) * (len(_BLOCKS) - 1))] for mean in means)
