"""What every section of the settings has in common: its treatment of keys, and its messages."""

import re
from collections.abc import Collection, Mapping
from types import NoneType
from typing import Any, ClassVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from etude.settings.tree import Report, Text, Tree, is_blank, place_of
from etude.settings.values import described, expected
from etude.text.messages import did_you_mean

_KINDS = {"dict_type": "a section of keys", "model_type": "a section of keys", "tuple_type": "a list"}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most"}
_ALREADY_SAID = {"reported", "default_factory_not_called"}

NO_EFFECT = AfterValidator(lambda value: None)
"""Marks a key that is checked and then forgotten, so that it cannot make two runs' settings differ."""


def setting(default: Any, description: str) -> Any:
    """A field. Its description is the one in the JSON Schema and in the docs."""
    return Field(default, description=description)


class Section(BaseModel):
    """An immutable group of settings that refuses unknown keys and non-finite numbers.

    Given a Report as the validation context, a section records its mistakes there, each with its place.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    # ML-Agents ignores unknown keys in some sections, and real files depend on it. Overrides do not.
    lenient: ClassVar[bool] = False

    @classmethod
    def spell_out(cls, data: Any) -> Any:
        """Rewrite the short forms that a file may use as the section's own keys."""
        return data

    @classmethod
    def elsewhere(cls, key: str) -> str:
        """A sentence for a key that is no typo, as it belongs to another section or another library."""
        return ""

    @classmethod
    def unknown_key_hint(cls, key: str) -> str:
        return cls.elsewhere(key) or nearest(key, cls.model_fields)

    @classmethod
    def _hint(cls, key: str) -> str:
        from etude.settings.bases import EXTENDS
        from etude.settings.schema import Settings  # which is made of sections

        is_a_plural = key.removesuffix("s") in cls.model_fields  # `behaviors` for a criterion's `behavior`
        if cls is not Settings and key in (*Settings.model_fields, EXTENDS) and not is_a_plural:
            return " It belongs at the top level."
        return cls.unknown_key_hint(key)

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, data: Any, handler: ModelWrapValidatorHandler[Any], info: ValidationInfo) -> Any:
        if isinstance(data, BaseModel):
            return handler(data)
        data = cls.spell_out({} if is_blank(data) else data)
        report = info.context
        if not isinstance(data, dict) or not isinstance(report, Report):
            return handler(data)
        try:
            return handler(cls._known(data, report))
        except ValidationError as error:
            if place_of(data) is None:
                raise  # none of these keys was written, so the section around this one has the place
            for mistake in error.errors(include_url=False):
                if mistake["type"] not in _ALREADY_SAID:
                    report.error(place_of(data, mistake["loc"]), explain(mistake))
            raise PydanticCustomError("reported", "See the report") from None

    @classmethod
    def _known(cls, data: Tree, report: Report) -> Tree:
        """The keys that the section has. An empty list or section counts as not given."""
        known: Tree = {}
        for key, value in data.items():
            field = cls.model_fields.get(key)
            if field is None and cls.lenient and not (isinstance(key, Text) and key.place.strict):
                report.warn(key, f"Unknown key, which is ignored.{cls._hint(key)}")
            elif field is None:
                report.error(key, f"Unknown key.{cls._hint(key)}")
            elif not is_blank(value):
                known[str(key)] = value
                if NO_EFFECT in field.metadata:
                    report.without_effect.add(str(key))
            elif NoneType in get_args(field.annotation):
                known[str(key)] = None
            elif get_origin(field.annotation) not in (dict, tuple):
                known[str(key)] = value
        return known


def chosen_by(key: str, models: Mapping[str, type[Section]]) -> BeforeValidator:
    """Marks a section whose model is named by an earlier key."""

    def read(value: Any, info: ValidationInfo) -> Section:
        if key not in info.data:  # that mistake is reported, and there is nothing to hold these keys to
            return next(iter(models.values()))()
        return models[info.data[key]].model_validate(value, context=info.context)

    return BeforeValidator(read)


def nearest(key: str, known: Collection[str]) -> str:
    """A sentence that names the nearest valid names, or all of them if none is near."""
    return did_you_mean(key.lower()[:100], known) or f" Choose from: {', '.join(known)}."


def explain(mistake: ErrorDetails) -> str:
    """One of pydantic's errors in the words of a settings file."""
    kind, given, context = mistake["type"], mistake["input"], mistake.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        step = mistake["loc"][-1]
        return f"The key '{step}' is required." if isinstance(step, str) else "This list is too short."
    if kind == "literal_error":
        choices = re.findall(r"'(.*?)'", context["expected"])
        return f"{described(given)} is not one of {', '.join(choices)}.{did_you_mean(str(given), choices)}"
    if kind in _KINDS:
        glued = isinstance(given, Text) and re.match(r"\w+[:=]\S", given)
        return (
            f"{expected(_KINDS[kind], given)}{' A key needs a colon and a space after it.' if glued else ''}"
        )
    for bound, words in _BOUNDS.items():
        if bound in context:
            return f"Must be {words} {context[bound]:g}, not {given}."
    return f"{mistake['msg']}."
