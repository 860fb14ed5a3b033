"""The mistakes of typing and saving that a file can have, whether it is YAML or JSON."""

import re
import unicodedata
from dataclasses import replace
from typing import NoReturn

from etude.settings.tree import Place, Report, Text, Tree, refuse

_SMART_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
LOOKALIKES = re.compile(f"[{_SMART_QUOTES}\u00a0\u200b\u3000\uff1a\u2013\u2014]")
PASTED = re.compile(f"^[{_SMART_QUOTES}\u00a0\u200b\u3000]|(?<=:)\u00a0|[\u00a0\u200b\u3000]$")


def refuse_byte(data: bytes, position: int, place: Place) -> NoReturn:
    refuse(
        replace(place, line=data.count(b"\n", 0, position) + 1),
        f"The byte at position {position} cannot be decoded. Save the file with the UTF-8 encoding.",
    )


def say_pasted(character: str) -> str:
    if character in _SMART_QUOTES:
        return f'{character} is a "smart" (curly) quote. Type a straight quote instead, or none.'
    name = unicodedata.name(character).lower()
    return f"This line has a pasted {name} (U+{ord(character):04X}). Type it again with plain characters."


def add_key(mapping: Tree, seen: dict[str, int], key: Text, value: object, report: Report) -> None:
    if key in seen:
        lines = f", on line {seen[key]} and on line {key.place.line}" if seen[key] else ""
        report.error(key, f"Duplicate key: it is given twice{lines}. Keep one.")
    else:
        seen[key] = key.place.line
        mapping[key] = value
