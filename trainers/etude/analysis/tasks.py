"""What a run's score depends on besides its policy, from its plain settings."""

from collections.abc import Mapping
from typing import Any

Task = dict[str, Any]  # by the name that a message gives

_OWN_IDS = ("vector", "envpool", "gymnax")  # these backends have simulators of their own for an id
_RANGE_KEYS = ("min_value", "max_value")
_APPLYING_KEYS = ("target", "mode", "integer", "elementwise")


def task_of(settings: Mapping[str, Any], evaluated: bool) -> Task:
    """The environment and its final parameters, in training or in evaluation."""
    own = _section(settings, "env_settings")
    evaluation = _section(settings, "evaluation") if evaluated else {}
    kwargs = {
        "max_episode_steps": own.get("max_episode_steps"),
        **_section(settings, "env_config"),  # RLlib's
        **_section(own, "env_kwargs"),
        **_section(evaluation, "env_kwargs"),
    }
    parameters = {name: _final(it) for name, it in _section(settings, "environment_parameters").items()}
    for name, written in _section(evaluation, "parameters").items():
        given = _final(written)
        parameters[name] = given if given.get("target") else parameters.get(name, {}) | given
    wrappers = evaluation.get("wrappers")
    behaviors = {name: it for name, it in _section(settings, "behaviors").items() if isinstance(it, dict)}
    is_rated = any(it.get("self_play") for it in behaviors.values())
    task = {
        "env": own.get("env") or settings.get("env") or next(iter(_section(settings, "behaviors")), None),
        "backend": own.get("backend") if own.get("backend") in _OWN_IDS else None,
        "wrappers": (own.get("wrappers") if wrappers is None else wrappers) or None,
        "the opponent": evaluation.get("opponent") or ("random" if evaluation and is_rated else None),
        **{f"the policy of {name}": it.get("policy") for name, it in behaviors.items()},
        **{f"the argument {name}": value for name, value in kwargs.items()},
        **{f"the parameter {name}": _as_drawn(parameter) for name, parameter in parameters.items()},
    }
    return {key: value for key, value in task.items() if value is not None}


def _section(tree: Any, key: str) -> dict[str, Any]:
    value = tree.get(key) if isinstance(tree, Mapping) else None
    return value if isinstance(value, dict) else {}


def _final(written: Any) -> dict[str, Any]:
    """A parameter in any of its saved forms, as its last `value` and the keys that apply it."""
    if not isinstance(written, dict):
        return {"value": written}
    lessons = written.get("curriculum")
    last = lessons[-1] if isinstance(lessons, list) and lessons else written
    value = last.get("value", last) if isinstance(last, dict) else last
    if isinstance(value, dict) and "sampler_type" in value:
        kind, given = value["sampler_type"], _section(value, "sampler_parameters")
        if kind == "prioritized" and "values" in given:
            kind, given = "choice", {"values": given["values"]}
        elif kind in ("adaptive", "prioritized"):  # which lead up to the full range
            kind, given = "uniform", {key: given.get(key) for key in _RANGE_KEYS}
        elif kind == "ramp" and isinstance(end := given.get("end_value"), list):
            kind, given = "uniform", dict(zip(_RANGE_KEYS, end, strict=False))
        value = {str(kind): {key: item for key, item in given.items() if key != "seed"}}
        value = given.get("end_value") if kind == "ramp" else value
    return {"value": value} | {key: written[key] for key in _APPLYING_KEYS if key in written}


def _as_drawn(parameter: dict[str, Any]) -> Any:
    applied = {key: it for key, it in parameter.items() if key != "value" and it and it != "set"}
    return {"value": parameter["value"], **applied} if applied else parameter["value"]
