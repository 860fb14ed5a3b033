"""Turning JSON into a tree whose keys know their lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from etude.settings.syntax import LOOKALIKES, add_key, refuse_byte, say_pasted
from etude.settings.tree import TOO_DEEP, Budget, Place, Report, Text, Tree, refuse, text_at
from etude.settings.variables import warn_if_untagged

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"(\s*:)?')


def read_json(data: bytes, start: Place, report: Report, budget: Budget) -> Any:
    def number(digits: str) -> Text:
        return text_at(digits, start, bare=True)

    try:
        text = data.decode(json.detect_encoding(data))
        parsed = json.loads(text, object_pairs_hook=tuple, parse_int=number, parse_float=number)
    except UnicodeDecodeError as error:
        refuse_byte(data, error.start, start)
    except json.JSONDecodeError as error:
        odd = LOOKALIKES.match(error.doc, error.pos)
        message = f"Not valid JSON at column {error.colno}: {error.msg}."
        message = (
            say_pasted(odd[0]) if odd else f"{message} JSON allows no comments, fences or trailing commas."
        )
        refuse(replace(start, line=error.lineno), message)
    except RecursionError:
        refuse(start, TOO_DEEP)
    key_lines = _json_key_lines(text)

    def convert(value: Any, place: Place) -> Any:
        budget.spend(1, len(place.path), place)
        if isinstance(value, list):
            return [convert(item, place.below(index)) for index, item in enumerate(value)]
        if isinstance(value, tuple):
            mapping: Tree = {}
            seen: dict[str, int] = {}
            for name, item in value:
                key = text_at(name, replace(place, line=next(key_lines)).below(name))
                add_key(mapping, seen, key, convert(item, key.place), report)
            return mapping
        if not isinstance(value, str):
            return value
        warn_if_untagged(value, place, report)
        return text_at(value, place, bare=isinstance(value, Text))

    return convert(parsed, start)


def _json_key_lines(text: str) -> Iterator[int]:
    """The line of each key of valid JSON, in order. The `json` module does not keep them."""
    line, position = 1, 0
    for string in _JSON_STRING.finditer(text):
        if string[1]:
            line += text.count("\n", position, string.start())
            position = string.start()
            yield line
