"""Curves drawn in the terminal."""

import math
from collections.abc import Callable, Sequence

import plotext
from rich.console import Group
from rich.text import Text

from etude.analysis.curves import Curve, short_number
from etude_cli import answers

_COLOURS = (4, 1, 2, 5, 3, 6)  # the terminal's own blue, red, green, magenta, yellow and cyan
_SYMBOLS = "•x+o*#"  # to tell curves apart where there is no colour
_LESSON_MARKS = {False: ("◆", "lesson change"), True: ("▼", "back a lesson")}
_WIDEST = 120


def chart(curves: Sequence[Curve], metric: str, x: str, height: int = 18) -> Group:
    coloured = answers.has_colour()
    figure = plotext.figure
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.theme("colorless")
    figure.plot_size(min(answers.width(), _WIDEST), height)

    def draw(steps: Sequence[float], values: Sequence[float], symbol: str, colour: int, joined: bool) -> None:
        marker = plotext.marker(symbol, pixel=plotext.pixel(colour))
        figure.draw(figure.signal(list(steps), list(values), marker=marker).lines(joined))

    legend, heights = [], []
    for index, curve in enumerate(curves):
        colour = _COLOURS[index % len(_COLOURS)]
        turn = index // len(_COLOURS)
        is_fine = len(curves) == 1 or (coloured and not turn)
        symbol = "braille" if is_fine else _SYMBOLS[(index + turn) % len(_SYMBOLS)]
        for edge in curve.band or ():
            draw(curve.steps.tolist(), edge.tolist(), "·", colour, joined=False)
            heights += [edge.min(), edge.max()]
        for line in (*curve.tails, curve):
            draw(line.steps.tolist(), line.values.tolist(), symbol, colour, joined=line is curve)
            heights += [line.values.min(), line.values.max()]
        key = Text("━━" if is_fine else symbol * 2, style=f"color({colour})")
        note = f" (mean of {curve.n}; dots mark its 95% interval)" if curve.band else ""
        legend.append(Text.assemble(key, " ", answers.plain(curve.label), (note, "dim")))
    for back, (symbol, meaning) in _LESSON_MARKS.items():
        marked = [[change.steps for change in curve.lessons if change.back == back] for curve in curves]
        for index, (curve, at) in enumerate(zip(curves, marked, strict=True)):
            if at:
                draw(
                    at,
                    [curve.value_at(steps) for steps in at],
                    symbol,
                    _COLOURS[index % len(_COLOURS)],
                    False,
                )
        if any(marked):
            legend.append(Text(f"{symbol}  {meaning}", style="dim"))

    end = max(float(line.steps[-1]) for curve in curves for line in (curve, *curve.tails))
    _rule("x", 0, end, short_number)
    _rule("y", float(min(heights)), float(max(heights)), lambda value: f"{value:.6g}")
    drawing = Text.from_ansi(figure.build().string().rstrip("\n"), no_wrap=True)
    return Group(Text.assemble(answers.plain(metric, "bold"), (f" by {x}", "dim")), drawing, *legend)


def _rule(axis: str, low: float, high: float, label: Callable[[float], str]) -> None:
    """Put the ticks at round numbers."""
    if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-30):
        margin = abs(low) / 10 or 1
        low, high = low - margin, high + margin
    rough = high / 6 - low / 6
    unit = 10.0 ** math.floor(math.log10(rough))
    gap = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough)
    ticks = [gap * count for count in range(math.ceil(low / gap), math.floor(high / gap) + 1)]
    ruler = plotext.figure.ruler(axis)
    ruler.lim(low, high)
    ruler.ticks(ticks, [label(tick) for tick in ticks])
