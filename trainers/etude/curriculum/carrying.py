"""Keeping a parameter's progress through a resume whose settings have no place for it."""

import logging
from collections.abc import Mapping
from typing import Any

from etude.settings.parameters import Parameter
from etude.settings.samplers import Adaptive

log = logging.getLogger(__name__)


def carried_over(state: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """A curriculum's saved state for these parameters. What they cannot hold lies dormant until some can."""
    active, dormant = dict(state["parameters"]), dict(state.get("dormant", {}))
    for name, saved in list(dormant.items()):
        if _holds(parameters.get(name), saved):
            del dormant[name]
            if name not in active or active[name]["number"] <= saved["number"]:
                active[name] = saved
    for name, saved in active.items():
        has_progress = saved["number"] or saved["range"]
        is_furthest = name not in dormant or dormant[name]["number"] < saved["number"]
        if has_progress and is_furthest and not _holds(parameters.get(name), saved):
            dormant[name] = saved
            log.warning("The lesson or range that %s had reached is kept for a later resume.", name)
    return {**state, "parameters": active, "dormant": dormant}


def _holds(parameter: Parameter | None, saved: Mapping[str, Any]) -> bool:
    values = [it.value for it in parameter.curriculum if it.name == saved["lesson"]] if parameter else []
    if not saved["range"]:
        return bool(values)
    low, high = saved["range"]["ends"]["low"], saved["range"]["ends"]["high"]
    return any(
        isinstance(it, Adaptive) and it.min_value <= low <= it.start <= high <= it.max_value for it in values
    )
