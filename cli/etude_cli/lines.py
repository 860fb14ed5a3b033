"""A run's progress as plain text, for pipes and log files."""

from collections.abc import Mapping, Sequence
from typing import Any

from etude.curriculum.lessons import LessonStatus, times
from etude.text.messages import printable
from etude_cli.numbers import duration, number, of_games


def result_line(
    row: Mapping[str, Any], max_steps: int, lessons: Sequence[LessonStatus], behavior: str | None = None
) -> str:
    """`behavior` is given where there are several. Callbacks may have changed or removed any key."""
    numbers = {key: value for key, value in row.items() if isinstance(value, int | float)}
    pieces = [
        *([printable(behavior)] if behavior else []),
        f"Step {numbers.get('timesteps_total', 0):,} of {max_steps:,}",
        duration(numbers.get("time_total_s", 0)),
    ]
    if "episode_reward_mean" in numbers:
        episodes = numbers.get("episodes_this_iter", 0)
        pieces.append(f"reward {number(numbers['episode_reward_mean'])} over {episodes:,} episodes")
    else:
        pieces.append("no episode has ended since the last result")
    if "evaluation/episode_reward_mean" in numbers:
        pieces.append(f"evaluation {number(numbers['evaluation/episode_reward_mean'])}")
    for heading, text in of_games(numbers).items():
        pieces.append(f"{heading if heading == 'Elo' else heading.lower()} {text}")
    if sampling := numbers.get("timers/sample_throughput"):
        learning = numbers.get("timers/learn_throughput") or float("inf")
        pieces.append(f"{1 / (1 / sampling + 1 / learning):,.0f} steps/s")
    return " | ".join([*pieces, *map(lesson_text, lessons)])


def lesson_text(lesson: LessonStatus) -> str:
    waiting = f"waiting for {lesson.waiting_for}" if lesson.waiting_for else "the last"
    pieces = [f"{lesson.parameter}: {lesson.name} ({lesson.number + 1} of {lesson.count}), {waiting}"]
    if lesson.goes_back_on:
        pieces.append(f"goes back on {lesson.goes_back_on}")
    if lesson.regressions:
        pieces.append(f"has gone back {times(lesson.regressions)}")
    return "; ".join(pieces)
