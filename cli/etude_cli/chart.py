"""Curves drawn in the terminal."""

import math
from collections.abc import Callable, Sequence

import plotext
from rich.console import Group, RenderableType
from rich.text import Text

from etude.analysis.curves import short_number
from etude.analysis.panels import Panel, titles_of
from etude_cli import answers

_COLOURS = (4, 1, 2, 5, 3, 6)  # the terminal's own blue, red, green, magenta, yellow and cyan
_SYMBOLS = "•x+o*#"  # to tell curves apart where there is no colour
_LESSON_MARKS = {False: ("◆", "lesson change"), True: ("▼", "back a lesson")}
_REFERENCE, _GREY = "┄", 8
_BAND = "·"
_WIDEST = 120


def charts(panels: Sequence[Panel], title: str | None) -> list[RenderableType]:
    """One below the other, with blank lines between."""
    labels = list(dict.fromkeys(curve.label for panel in panels for curve in panel.curves))
    parts: list[RenderableType] = [answers.plain(title, "bold underline")] if title else []
    for panel, heading in zip(panels, titles_of(panels), strict=True):
        parts.append(chart(panel, 12 if panels[1:] else 18, heading, labels))
    return answers.spaced(parts)


def chart(panel: Panel, height: int, heading: str = "", labels: Sequence[str] = ()) -> Group:
    """Panels that are given the same `labels` draw the curves of one label alike."""
    panel, coloured = panel.as_drawn(), answers.has_colour()
    curves, end, is_logarithmic = panel.curves, max(it.end for it in panel.curves), panel.is_logarithmic
    places = [labels.index(it.label) if labels else place for place, it in enumerate(curves)]
    figure = plotext.figure
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.theme("colorless")
    figure.plot_size(min(answers.width(), _WIDEST), height)

    heights = [value for curve in curves for value in curve.extremes]  # what the axis must reach

    def draw(steps: Sequence[float], values: Sequence[float], symbol: str, colour: int, joined: bool) -> None:
        marker = plotext.marker(symbol, pixel=plotext.pixel(colour))
        drawn = list(map(math.log10, values) if is_logarithmic else values)
        heights.extend(() if symbol == _BAND else drawn)
        figure.draw(figure.signal(list(steps), drawn, marker=marker).lines(joined))

    for value in panel.lines:
        draw([0, end], [value] * 2, _REFERENCE, _GREY, joined=True)
    legend = []
    for index, curve in zip(places, curves, strict=True):
        colour = _COLOURS[index % len(_COLOURS)]
        turn = index // len(_COLOURS)
        is_fine = len(curves) == 1 or (coloured and not turn)
        symbol = "braille" if is_fine else _SYMBOLS[(index + turn) % len(_SYMBOLS)]
        for edge in curve.band or ():
            draw(curve.steps.tolist(), edge.tolist(), _BAND, colour, joined=False)
        for line in (*curve.tails, curve):
            draw(line.steps.tolist(), line.values.tolist(), symbol, colour, joined=line is curve)
        key = Text("━━" if is_fine else symbol * 2, style=f"color({colour})")
        note = f" (mean of {curve.n}; dots mark its 95% interval)" if curve.band else ""
        legend.append(Text.assemble(key, " ", answers.plain(curve.label), (note, "dim")))
    for back, (symbol, meaning) in _LESSON_MARKS.items():
        marked = [[change.steps for change in curve.lessons if change.back == back] for curve in curves]
        for index, curve, at in zip(places, curves, marked, strict=True):
            if at:
                on_curve = [curve.value_at(steps) for steps in at]
                draw(at, on_curve, symbol, _COLOURS[index % len(_COLOURS)], joined=False)
        if any(marked):
            legend.append(Text(f"{symbol}  {meaning}", style="dim"))
    legend += [Text(f"{_REFERENCE * 2} {value:.6g}", style="dim") for value in panel.lines]

    _rule("x", 0, end, short_number)
    if is_logarithmic:
        decades = math.floor(min(heights)), math.ceil(max(heights))
        _rule("y", *decades, lambda power: f"{10**power:.3g}", finest=1)
    else:
        _rule("y", min(heights), max(heights), lambda value: f"{value:.6g}")
    drawing = Text.from_ansi(figure.build().string().rstrip("\n"), no_wrap=True)
    name = answers.plain(f"{heading}: {panel.metric}" if heading else panel.metric, "bold")
    scale = ", on a logarithmic scale" if is_logarithmic else ""
    return Group(Text.assemble(name, (f" by {panel.x}{scale}", "dim")), drawing, *legend)


def _rule(axis: str, low: float, high: float, label: Callable[[float], str], finest: float = 0) -> None:
    """Put the ticks at round numbers."""
    if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-30):
        margin = abs(low) / 10 or 1
        low, high = low - margin, high + margin
    rough = max(high / 6 - low / 6, finest)
    unit = 10.0 ** math.floor(math.log10(rough))
    gap = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough)
    ticks = [gap * count for count in range(math.ceil(low / gap), math.floor(high / gap) + 1)]
    ruler = plotext.figure.ruler(axis)
    ruler.lim(low, high)
    ruler.ticks(ticks, [label(tick) for tick in ticks])
