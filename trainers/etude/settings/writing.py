"""Settings as plain data and as YAML, in today's format."""

import json
import re
from collections.abc import Collection
from typing import Any

import yaml

from etude.settings.base import NO_EFFECT, Section
from etude.settings.parameters import Parameter
from etude.settings.references import Reference
from etude.settings.samplers import SAMPLERS, Constant
from etude.settings.schema import START_KEYS, CheckpointSettings, EvaluationSettings, Settings, StopRule
from etude.settings.sweep import SweepRange
from etude.settings.tree import section
from etude.settings.values import needs_quotes
from etude.text.dotted import changes
from etude.text.messages import printable

_SAMPLER_NAMES = {model: name for name, model in SAMPLERS.items()}
_NOT_IN_YAML = "\ufeff\ufffe\uffff"
_NOT_SAVED = ("run_id", "results_dir", *START_KEYS)
# Written only where they say something: elsewhere they would be noise, or tie a saved config to one run.
_ONLY_IF_SET = {*_NOT_SAVED, "init_path", "env_args", "self_play", "behavioral_cloning", "gail", "sweep"}
_ONLY_IF_SET |= {"regression_criteria", "policy", "agents", "teams", "opponent", "encoder"}
_ONLY_IF_SET |= {"demonstrations", "base_port", "num_areas", "engine_settings", "population"}


def to_plain(settings: Settings) -> dict[str, Any]:
    """The settings as dicts, lists and scalars, which `load` reads back to the same settings."""
    plain = _fields(settings)
    defaults = section(plain["default_settings"])
    for behavior in plain["behaviors"].values():  # what is off must say so, or it would be inherited
        for own, inherited in (
            (behavior, defaults),
            (behavior["reward_signals"], defaults.get("reward_signals")),
        ):
            own.update({key: None for key in section(inherited) if key not in own})
    return plain


def dump(settings: Settings) -> str:
    """The settings as a YAML file."""
    return yaml.dump(to_plain(settings), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


def dump_json(settings: Settings) -> str:
    """The settings as strict JSON that is also YAML, and so can be piped back in."""

    def respell(token: re.Match[str]) -> str:
        if token[0] == "Infinity":
            return "1e999"
        return "".join(
            c if printable(c) == c and c not in _NOT_IN_YAML else json.dumps(c)[1:-1] for c in token[0]
        )

    text = json.dumps(to_plain(settings), indent=2, ensure_ascii=False)
    return re.sub(r'"(?:[^"\\]|\\.)*+"|Infinity', respell, text) + "\n"


def for_saving(settings: Settings) -> Settings:
    """The settings without what says where a run goes and how it starts, so that they can start another.

    `init_path` stays, since a run that began with trained weights is repeated only from the same ones.
    """
    unset = {key: CheckpointSettings.model_fields[key].default for key in _NOT_SAVED}
    return settings.changed("checkpoint_settings", **unset).model_copy(update={"debug": False})


def differences(old: Settings, new: Settings) -> dict[str, tuple[object, object]]:
    """The old and new value of each setting that differs, by dotted path."""
    return changes(to_plain(old), to_plain(new))


def _fields(model: Section, *, changed_only: bool = False) -> dict[str, Any]:
    return {
        key: _plain(getattr(model, key))
        for key, field in type(model).model_fields.items()
        if NO_EFFECT not in field.metadata
        and not ((changed_only or key in _ONLY_IF_SET) and getattr(model, key) == field.default)
    } | {key: _plain(value) for key, value in (model.model_extra or {}).items()}


def _plain(value: Any, name: object = None) -> Any:
    match value:
        case Parameter():
            return _parameter(value, name)
        case EvaluationSettings():  # its parameters inherit training's keys, so a written default counts
            own = {key: _parameter(it, key, it.model_fields_set) for key, it in value.parameters.items()}
            return _fields(value) | {"parameters": own}
        case Constant(value=constant) if constant is not None and not _holds_sections(constant):
            return _plain(constant)
        case Section() if type(value) in _SAMPLER_NAMES:
            given = {key: it for key, it in _fields(value).items() if it is not None or key == "value"}
            return {"sampler_type": _SAMPLER_NAMES[type(value)], "sampler_parameters": given}
        case Reference():
            return {"class": value.name, "kwargs": _plain(value.kwargs)} if value.kwargs else value.name
        case StopRule():
            return value.threshold if value.comparison == ">=" else f"{value.comparison} {value.threshold}"
        case SweepRange():
            return _plain(value.values) or _fields(value, changed_only=True)
        case Section():
            return _fields(value)
        case dict():
            return {key: _plain(item, key) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
    return value


def _holds_sections(value: object) -> bool:
    """Whether a constant, written bare, could be taken for a sampler or for lessons."""
    return any(isinstance(item, dict) for item in (value if isinstance(value, list) else [value]))


def _parameter(parameter: Parameter, name: object, written: Collection[str] = ()) -> Any:
    keys = _fields(parameter, changed_only=True)
    keys |= {key: value for key, value in _fields(parameter).items() if key in written}
    first, *others = keys["curriculum"]
    if others or first["name"] != name or first["completion_criteria"] or "regression_criteria" in first:
        return keys
    del keys["curriculum"]
    if isinstance(first["value"], dict):
        return first["value"] | keys
    return {"value": first["value"]} | keys if keys else first["value"]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    """Quote what would be read back as something else. Double quotes also spell out control characters."""
    odd_start = not text[:1].isalnum() and not text.startswith(("/", "_"))
    quoted = needs_quotes(text) or odd_start or not text.isprintable()
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if quoted else None)


def _represent_list(dumper: yaml.SafeDumper, items: list[Any]) -> yaml.Node:
    on_one_line = all(isinstance(item, int | float) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=on_one_line)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(list, _represent_list)
