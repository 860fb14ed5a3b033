"""The names of measures, as settings spell them."""

from functools import partial
from typing import Annotated

from pydantic import BeforeValidator

from etude.core.measure_names import ELO, GROUP_REWARD, OVER_STEPS
from etude.settings.values import described, name
from etude.text.messages import did_you_mean

INFO_KINDS = ("info", *OVER_STEPS)


def _measure(plain: tuple[str, ...], value: object) -> str:
    kind, slash, key = name(value).partition("/")
    kind = kind.strip().lower()
    if (kind + slash + key).lower() in plain:
        return (kind + slash + key).lower()
    if not (kind in INFO_KINDS and key):
        kinds = [*plain, *(f"{it}/KEY" for it in INFO_KINDS)]
        hint = did_you_mean(kind + slash + key, [*plain, *(f"{it}/{key}" for it in INFO_KINDS if key)])
        raise ValueError(f"{described(value)} is not one of {', '.join(kinds)}.{hint}")
    return kind + slash + key


_OF_EPISODES = ("reward", "episode_length", GROUP_REWARD)
EpisodeMeasure = Annotated[str, BeforeValidator(partial(_measure, _OF_EPISODES))]
FallingMeasure = Annotated[str, BeforeValidator(partial(_measure, (*_OF_EPISODES, ELO)))]
Measure = Annotated[str, BeforeValidator(partial(_measure, ("reward", "progress", *_OF_EPISODES[1:], ELO)))]
