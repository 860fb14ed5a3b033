"""Parameters that would give one of `etude.wrappers` a noise or delay that it cannot take.

The wrappers check each value too, but a bad one may not be drawn until late in a run.
"""

from collections.abc import Mapping, Sequence

from etude.settings.parameters import Parameter
from etude.settings.references import Reference
from etude.settings.samplers import Gaussian, Sampler, extreme_numbers, listed_values
from etude.settings.schema import Settings
from etude.settings.tree import Remarks, Steps

ATTRIBUTES = {
    "etude.wrappers:ObservationNoise": "observation_noise",
    "etude.wrappers:ActionNoise": "action_noise",
    "etude.wrappers:ObservationDelay": "observation_delay",
    "etude.wrappers:ActionDelay": "action_delay",
}


def mistakes(settings: Settings) -> Remarks:
    wrappers = settings.env_settings.wrappers
    yield from _mistakes(("environment_parameters",), settings.environment_parameters, wrappers)
    if evaluation := settings.evaluation:
        used = wrappers if evaluation.wrappers is None else evaluation.wrappers
        yield from _mistakes(("evaluation", "parameters"), evaluation.parameters, used)


def _mistakes(prefix: Steps, parameters: Mapping[str, Parameter], wrappers: Sequence[Reference]) -> Remarks:
    kwargs = {ATTRIBUTES[it.name]: it.kwargs for it in wrappers if it.name in ATTRIBUTES}
    for name, parameter in parameters.items():
        for target in filter(kwargs.__contains__, parameter.target or (name,)):
            if parameter.mode == "scale" and not kwargs[target].get(target):
                yield (
                    (*prefix, name, "mode"),
                    f"{target} is 0, so scaling it has no effect. "
                    "Give the wrapper another in its kwargs, or use `mode: set`.",
                )
            for index, sampler in enumerate(parameter.samplers):
                if mistake := _mistake(target, sampler):
                    yield (*prefix, name, "curriculum", index, "value"), mistake


def _mistake(target: str, sampler: Sampler) -> str | None:
    if isinstance(sampler, Gaussian) and sampler.min_value is None and sampler.st_dev:
        return f"{target} must be 0 or more, and a gaussian can draw less. Give it `min_value: 0`."
    for value in (*listed_values(sampler), *extreme_numbers(sampler)):
        if target.endswith("_delay") and isinstance(value, list):
            return f"{target} must be one number of steps, not {value}."
        if not _is_amount(value):
            return f"{target} must be 0 or more, not {value!r}."
    return None


def _is_amount(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_amount, value))
    return isinstance(value, int | float) and not isinstance(value, bool) and value >= 0
