"""What the critic sees and the policy does not: keys of the observation, and the episode's parameters."""

from collections.abc import Mapping
from typing import Any

from etude.core.info import number
from etude.core.spaces import Leaf, Spaces
from etude.environments.targets import Target
from etude.errors import SettingsError
from etude.settings.behavior import NetworkSettings
from etude.settings.parameters import Parameter
from etude.text.messages import did_you_mean


def privileged(
    spaces: Spaces, network: NetworkSettings, parameters: Mapping[str, Parameter], trained: Leaf | None
) -> Spaces:
    """The spaces that the critic needs. `trained` is how a saved critic saw the parameters, if it did."""
    _check_keys(spaces, network.critic_only)
    if not network.critic_parameters:
        return spaces.with_parameters(None)
    spans = parameter_spans(parameters)
    if not spans:
        raise SettingsError(
            "network_settings.critic_parameters is true, but no entry of environment_parameters is one "
            "number for each episode. Add one, or remove the setting."
        )
    low, high = zip(*spans.values(), strict=True)
    new = Leaf(tuple(spans), "parameters", (len(spans),), "float32", low, high)
    return spaces.with_parameters(trained if trained and trained.path == new.path else new)


def parameter_spans(parameters: Mapping[str, Parameter]) -> dict[str, tuple[float, float]]:
    """The lowest and highest value, over all lessons, of each parameter that is one number."""
    spans = {}
    for name, parameter in sorted(parameters.items()):
        examples = [] if parameter.elementwise else Target(name, parameter, name).examples()
        if values := [float(one) for one in map(number, examples) if one is not None]:
            spans[name] = min(values), max(values)
    return spans


def parameter_row(leaf: Leaf, values: Mapping[str, Any]) -> list[float]:
    """One episode's. A value that is no number, as in some lesson it may be, reads as the lowest."""
    found = [number(values.get(str(name))) for name in leaf.path]
    return [low if one is None else one for one, low in zip(found, leaf.low, strict=True)]


def _check_keys(spaces: Spaces, hidden: tuple[str, ...]) -> None:
    keys = list(
        dict.fromkeys(key for leaf in spaces.sensors for key in leaf.path[:1] if isinstance(key, str))
    )
    for key in hidden:
        if not keys:
            problem = "the observation is not a Dict. Give the environment one, or remove the setting."
        elif key not in keys:
            problem = f"the keys that can be hidden are {', '.join(keys)}.{did_you_mean(key, keys)}"
        elif set(keys) <= set(hidden):
            problem = "that leaves the policy nothing to see. Take a key off the list."
        else:
            continue
        raise SettingsError(f"network_settings.critic_only lists {key!r}, but {problem}")
