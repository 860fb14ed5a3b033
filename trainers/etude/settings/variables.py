"""Filling environment variables into a value that is tagged `!env`."""

import os
import re
from collections.abc import Iterator

from etude.settings.tree import Place, Report, refuse, shorten

TAG = "!env"

_VARIABLE = re.compile(r"\$\{(?P<name>[A-Za-z_]\w*+)(?::-(?P<default>(?:[^$}]|\$(?!\{))*+))?\}", re.ASCII)
_PIECE = re.compile(rf"(?P<escaped>\$\$\{{)|{_VARIABLE.pattern}|(?P<broken>\$\{{)|[^$]++|\$", re.ASCII)
_FORMS = "Write ${NAME} or ${NAME:-default}"


def filled_in(template: str, place: Place) -> Iterator[str]:
    """The value piece by piece, so that the caller can stop one that grows too long."""
    if "${" not in template:
        refuse(place, f"{TAG} finds no variable in '{shorten(template)}'. {_FORMS}, in quotes.")
    for piece in _PIECE.finditer(template):
        if piece["broken"]:
            rest = shorten(template[piece.start() :])
            refuse(place, f"'{rest}' is not a variable. {_FORMS}, or $${{ for the text itself.")
        elif piece["name"]:
            yield _value(piece["name"], piece["default"], place)
        else:
            yield "${" if piece["escaped"] else piece[0]


def _value(name: str, default: str | None, place: Place) -> str:
    """As in a shell, the default also stands in for an empty value."""
    value = os.environ.get(name, "").rstrip("\r")  # left by sourcing a file that has Windows' line ends
    if default is None and name not in os.environ:
        refuse(
            place,
            f"The environment variable {name} is not set. Set it, or give a default: ${{{name}:-VALUE}}.",
        )
    return value or default or ""


def warn_if_untagged(text: str, place: Place, report: Report) -> None:
    if "${" in text and (variable := _VARIABLE.search(text)):
        report.warn(
            place, f"{shorten(variable[0])} stays text. To fill it in, write {TAG} before it, in YAML."
        )
