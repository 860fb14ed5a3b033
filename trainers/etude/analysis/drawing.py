"""What all of Etude's figures share: colours, titles, legends and file formats."""

import io
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from etude.analysis.curves import STEPS
from etude.errors import missing_extra
from etude.text.messages import printable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")

# Okabe and Ito's colours, which colour-blind readers can tell apart, without the yellow
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LETTERS_AN_INCH = 14.6
_DASHES = ("-", "--", "-.", ":")
_AXIS_TITLES = {
    STEPS: "Environment steps",
    "training_iteration": "Training iteration",
    **{unit: f"Training time ({unit})" for unit in ("seconds", "minutes", "hours")},
    "episode_reward_mean": "Episode reward",
    "episode_reward_last100": "Episode reward (latest 100)",
    "episode_len_mean": "Episode length",
    "evaluation/episode_reward_mean": "Evaluation reward",
}


def require_matplotlib(path: Path) -> None:
    if not find_spec("matplotlib"):
        raise missing_extra("plot", f"A {path.suffix[1:].upper()} file")


def picture(path: Path, draw: Callable[["Figure"], None]) -> bytes:
    """What `draw` puts on a new figure, in the format that the file's name asks for."""
    require_matplotlib(path)
    import matplotlib
    from matplotlib.figure import Figure

    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with matplotlib.rc_context({"font.size": 9, "pdf.fonttype": 42, "text.usetex": False}):
        figure, data = Figure(figsize=(5.5, 3.2), layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(data, format=path.suffix.lower()[1:], dpi=300, bbox_inches="tight")
    return data.getvalue()


def line_style(index: int) -> tuple[str, str]:
    """A colour and a pattern of dashes."""
    turn, place = divmod(index, len(_COLOURS))
    return _COLOURS[place], _DASHES[turn % len(_DASHES)]


def plain(text: str) -> str:
    """To matplotlib, `$` opens a formula and a leading `_` hides a label."""
    text = printable(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def axis_title(key: str) -> str:
    return plain(_AXIS_TITLES.get(key, key))


def label_intervals(axes: "Axes") -> None:
    axes.fill_between([], [], color="0.3", alpha=0.16, linewidth=0, label="95% interval")


def tidy(axes: "Axes") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)


def legend_below(figure: "Figure", handles: Mapping[str, "Artist"]) -> None:
    """There it hides nothing, and the page grows to hold it."""
    columns = max(1, int(figure.get_figwidth() * _LETTERS_AN_INCH) // (max(map(len, handles)) + 8))
    figure.legend(
        handles.values(), handles, loc="upper center", bbox_to_anchor=(0.53, 0), ncols=columns, frameon=False
    )


def labelled(figure: "Figure") -> dict[str, "Artist"]:
    """The artists that belong in a legend, by label. Panels share those of one label."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    return {label: artist for own in pairs for artist, label in own}
