"""What a measure's name says. Settings need this, and are read without importing NumPy."""

from collections.abc import Iterable

OVER_STEPS = ("info_sum", "info_mean", "info_min", "info_max")
"""The kinds of measure that read every step's `info`, where `info/KEY` reads only the last."""


GROUP_REWARD, ELO = OF_TEAMS = "group_reward", "self_play/elo"
"""The measures that a team has once in a game, where the others are of each agent's episode."""


def is_over_steps(measure: str) -> bool:
    kind, _, key = measure.partition("/")
    return kind in OVER_STEPS and bool(key)


def watched_keys(measures: Iterable[str]) -> frozenset[str]:
    """The `info` keys that must be read at every step to give these measures."""
    return frozenset(measure.partition("/")[2] for measure in measures if is_over_steps(measure))
