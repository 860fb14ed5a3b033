"""How settings name a user's code."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from etude.host.plugins import ENCODERS, registered
from etude.settings.base import Section, setting
from etude.settings.tree import Report, renamed
from etude.settings.values import ONE_OR_MORE, FreeForm, Name, code_reference, described, expected
from etude.text.messages import did_you_mean

Code = Annotated[str, BeforeValidator(code_reference)]


class Reference(Section):
    """A class or factory, as `file.py:Name` or `package.module:Name`, and its arguments."""

    name: Code = Field(description="`file.py:Name` or `package.module:Name`")
    kwargs: dict[Name, FreeForm] = setting({}, "Its keyword arguments")

    @classmethod
    def spell_out(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {"name": data}
        if ("class" in data) == ("name" in data):
            raise ValueError(
                "Write 'file.py:Name', with no space after the colon, or {class: ..., kwargs: ...}."
            )
        return {renamed(key, "name") if key == "class" else key: value for key, value in data.items()}

    @field_validator("name")
    @classmethod
    def _is_whole(cls, reference: str, info: ValidationInfo) -> str:
        return _with_both_parts(reference)


References = Annotated[tuple[Reference, ...], ONE_OR_MORE]


class EncoderReference(Reference):
    """A `Reference`, or a name that a package has registered."""

    @field_validator("name")
    @classmethod
    def _is_whole(cls, reference: str, info: ValidationInfo) -> str:
        return plugin_name(reference, ENCODERS, info)


def plugin_name(name: str, group: str, info: ValidationInfo, built_in: Collection[str] = ()) -> str:
    """A saved policy's name is not looked up, so that it opens after its package has been removed."""
    if ":" in name or name.endswith(".py"):
        return _with_both_parts(name)
    if isinstance(info.context, Report) and not info.context.is_saved and name not in registered(group):
        known = [*built_in, *registered(group)]
        problem = f"is not one of {', '.join(known)}" if known else "is registered by no installed package"
        hint = did_you_mean(name.lower(), known) or " Write your own as 'file.py:Name'."
        raise ValueError(f"{described(name)} {problem}.{hint}")
    return name


def _with_both_parts(reference: str) -> str:
    source, _, attribute = reference.rpartition(":")
    if not source or not attribute:
        raise expected("'file.py:Name' or 'package.module:Name'", reference)
    return reference


def without_folder(reference: str) -> str:
    source, _, name = reference.rpartition(":")
    if source.endswith(".py"):
        return f"{Path(source).name}:{name}"
    return Path(reference).name if Path(reference).is_absolute() else reference
