"""Numbers as people read them."""

from collections.abc import Callable, Mapping


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.1f}" if 100 <= abs(value) < 1e9 else f"{value:.4g}"


def of_games(values: Mapping[str, float]) -> dict[str, str]:
    """Those results that only games have, by their headings."""
    forms: dict[str, tuple[str, Callable[[float], str]]] = {
        "Group reward": ("group_reward_mean", number),
        "Elo": ("self_play/elo", "{:,.0f}".format),
        "Win rate": ("evaluation/win_rate", "{:.0%}".format),
    }
    return {heading: form(values[key]) for heading, (key, form) in forms.items() if key in values}


def span(low: float | None, high: float | None) -> str:
    return "-" if low is None else f"{number(low)} to {number(high)}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
