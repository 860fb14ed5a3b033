"""Putting users' own words into messages."""

import difflib
import unicodedata
from collections.abc import Iterable

_BIDI_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def printable(text: str, keep: str = "") -> str:
    """Spell out the characters that a terminal would obey rather than show, except those in `keep`."""
    return "".join(
        ascii(character)[1:-1] if character not in keep and _is_control(character) else character
        for character in text
    )


def _is_control(character: str) -> bool:
    return (
        unicodedata.category(character) in {"Cc", "Cs", "Zl", "Zp"}
        or unicodedata.bidirectional(character) in _BIDI_CONTROLS
    )


def first_few(texts: Iterable[str], most: int = 5) -> str:
    """The texts in a line, which ends by counting those that it leaves out."""
    every = list(texts)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def listed(names: Iterable[object]) -> str:
    """Users' names, each in quotes."""
    return first_few(map(repr, names), 20)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, naming what is nearest to `name`; empty if nothing is near."""
    nearest = difflib.get_close_matches(name, list(known), n=3)
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
