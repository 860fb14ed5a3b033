"""The types of single settings, and how each is read from text."""

import math
import os
import re
import unicodedata
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo

from etude.host.builds import find_build
from etude.settings.tree import Report, Text, is_blank, shorten

_LARGEST_WHOLE = 2**63 - 1
RANDOM = "random"  # the player that acts by chance

_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
_WHOLE = re.compile(rf"[-+]?{_DIGITS}")
_HEXADECIMAL = re.compile(r"0x[0-9a-fA-F]{1,16}")
_NUMBER = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]{{1,4}})?")
_WITH_COMMA = re.compile(r"[-+]?[0-9][0-9.]*+(?:,[0-9.]++)+(?:[eE][-+]?[0-9]+)?")
_INFINITIES = {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}
_BOOLEANS = {"true": True, "false": False}
_OLD_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}
_LONGEST_WHOLE = 1000  # digits; Python refuses to convert many more


def expected(kind: str, value: object) -> ValueError:
    if is_blank(value):
        return ValueError(f"This has no value. Give {kind}, or remove the key.")
    return ValueError(f"Expected {kind}, not {described(value)}.")


def described(value: object) -> str:
    if isinstance(value, dict | list):
        return "a section of keys" if isinstance(value, dict) else "a list"
    return repr(shorten(value)) if isinstance(value, str) else shorten(repr(value))


def folded(text: str) -> str:
    """A word or number without the differences that keyboards make: case, width, spaces around it."""
    return unicodedata.normalize("NFKC", text).strip().lower().replace("\N{MINUS SIGN}", "-")


def _refuse_comma(text: str) -> None:
    if _WITH_COMMA.fullmatch(text):
        raise ValueError(f"{described(text)} has a comma. Write a decimal point, and no thousands separator.")


def _decimal(value: object, kind: str) -> Decimal:
    if isinstance(value, str):
        text = folded(value)
        _refuse_comma(text)
        if _HEXADECIMAL.fullmatch(text):
            return Decimal(int(text, 16))
        if _NUMBER.fullmatch(text):
            return Decimal(text)
    elif hasattr(value, "__float__") and not isinstance(value, bool):
        exact = Decimal(value if isinstance(value, int) else float(value))
        if exact.is_finite():
            return exact
    raise expected(kind, value)


def number(value: object) -> float:
    result = float(_decimal(value, "a number"))
    if not math.isfinite(result):
        raise expected("a finite number", value)
    return result


def whole(value: object) -> int:
    exact = _decimal(value, "a whole number")
    if isinstance(value, str) and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", value):
        raise ValueError(f"In '{value}' the point may mark decimals or thousands. Write it with no point.")
    if exact.copy_abs() > _LARGEST_WHOLE:
        raise expected("a whole number below 2**63", value)
    if exact != int(exact):
        raise expected("a whole number", value)
    return int(exact)


def flag(value: object) -> bool:
    spellings = _BOOLEANS | _OLD_BOOLEANS | {"1": True, "0": False}
    word = folded(str(value))
    if word not in spellings:
        raise expected("true or false", value)
    return spellings[word]


def name(value: object) -> str:
    if is_blank(value) or value == "" or not isinstance(value, str | int | float | Path):
        raise expected("some text", value)
    return _storable(str(value))


def _storable(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):
        raise ValueError(f"{described(text)} is not valid Unicode, so it could not be saved with the run.")
    return str(text)


def choice(value: object) -> str:
    if is_blank(value):
        raise expected("one of its choices", value)
    return folded(name(value))


def absolute(path: str, written: object) -> str:
    """A path made absolute, from the folder that applies where it was written."""
    folder = written.place.folder if isinstance(written, Text) else Path()
    if "\0" in path:
        raise expected("a path", path)
    home = os.path.expanduser(path)  # noqa: PTH111 - Path's own raises on an unknown user
    return os.path.normpath((folder / home).absolute())


def _file_path(value: object) -> str:
    return absolute(name(value), value)


def code_reference(value: object) -> str:
    """`file.py:Name` with its path made absolute; anything else as it is."""
    source, _, attribute = name(value).rpartition(":")
    return f"{absolute(source, value)}:{attribute}" if source.endswith(".py") else name(value)


def environment_name(value: object) -> str:
    """As `code_reference`. A Unity build is sought from the config's folder, and then the working one."""
    text = name(value)
    for written in () if "\0" in text or text.endswith(".py") else (value, None):
        if build := find_build(absolute(text, written)):
            return str(build)
    return code_reference(value)


def _data_path(value: object) -> str:
    """Absolute, if it is found from the config's folder or else from the working one."""
    places = [absolute(name(value), written) for written in (value, None)]
    return next(filter(os.path.exists, places), name(value))


def _player_name(value: object) -> str:
    """A script, or a folder that is there, with its path made absolute. `random` and run ids stay."""
    if name(value) != RANDOM and os.path.isdir(folder := _file_path(value)):  # noqa: PTH112  on long names
        return folder
    return code_reference(value)


def typed(text: str) -> object:
    """What bare text is when no schema says: as in YAML 1.2, a number, a boolean, or text."""
    if _WHOLE.fullmatch(text) and len(text) < _LONGEST_WHOLE:
        return int(text)
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    if _NUMBER.fullmatch(text):
        return float(text)
    return (_BOOLEANS | _INFINITIES).get(text.lower(), str(text))


def _is_doubtful(text: str) -> bool:
    """Whether bare text looks like a value of another type, which YAML 1.1 or Python would make of it."""
    return text.lower() in {*_OLD_BOOLEANS, "none", ".nan", "nan", "inf", "-inf"}


def needs_quotes(text: str) -> bool:
    return typed(text) != text or _is_doubtful(text) or bool(_WITH_COMMA.fullmatch(text))


def _free_form(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict):
        return {_free_key(key): _free_form(item, info) for key, item in value.items()}
    if isinstance(value, list):
        return [_free_form(item, info) for item in value]
    if isinstance(value, float) and math.isnan(value):
        raise expected("a value that equals itself", value)
    if not isinstance(value, Text):
        return value
    if not value.bare:
        if typed(value) != value:
            _warn(info, value, "is in quotes, so it is text. Remove them if it should not be.")
        return _storable(value)
    _refuse_comma(value)
    if _is_doubtful(value):
        _warn(info, value, "is read as text. Write true, false, null or .inf if you mean one; else quote it.")
    return typed(_storable(value)) if value else None


def _warn(info: ValidationInfo, value: Text, remark: str) -> None:
    if isinstance(info.context, Report):
        info.context.warn(value, f"{described(value)} {remark}")


def _free_key(key: object) -> object:
    if isinstance(key, Text):
        return typed(_storable(key)) if key.bare else _storable(key)
    return key


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


ANY_CASE = BeforeValidator(choice)
ONE_OR_MORE = BeforeValidator(_listed)
WHOLE = BeforeValidator(whole)
NUMBER = BeforeValidator(number)

Whole = Annotated[int, WHOLE]
Natural = Annotated[int, Field(ge=0), WHOLE]
Count = Annotated[int, Field(ge=1), WHOLE]
Seed = Annotated[int, Field(ge=-1), WHOLE]
Number = Annotated[float, NUMBER]
NonNegative = Annotated[float, Field(ge=0), NUMBER]
Positive = Annotated[float, Field(gt=0), NUMBER]
Fraction = Annotated[float, Field(ge=0, le=1), NUMBER]
Flag = Annotated[bool, BeforeValidator(flag)]
Name = Annotated[str, BeforeValidator(name)]
FilePath = Annotated[str, BeforeValidator(_file_path)]
DataPath = Annotated[str, BeforeValidator(_data_path)]
PlayerName = Annotated[str, BeforeValidator(_player_name)]
FreeForm = Annotated[Any, BeforeValidator(_free_form)]
