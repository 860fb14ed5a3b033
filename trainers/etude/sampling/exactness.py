"""Finding state that outlives an episode where playing the running episodes again would not show it."""

import sys
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from etude.environments.generators import globals_kept
from etude.environments.making import EnvConfig, Environment
from etude.sampling.records import EpisodePlan, Player, Request, Sampler, SamplerState

_TRIAL_TICKS = 2


def rehearse(sampler: Sampler, state: SamplerState, plan: EpisodePlan, steps: int) -> None:
    """If no running episode has both a past and steps to check, play a few random steps twice instead.

    Should they differ, `sampler.exact` turns false. Declared state is put back by the restore that follows.
    """
    later = [log for log in state.logs if log.number]
    if later and not state.batch and not any(log.ticks for log in later):
        wanted = {name: _TRIAL_TICKS * len(lanes.lengths) for name, lanes in state.lanes.items()}
        request = Request(dict.fromkeys(wanted, Player({})), plan, steps, wanted)
        sampler.restore(sampler.sample(sampler.begin(plan, steps, after=state), request).state, plan, steps)


def keeps_one_world(env_config: EnvConfig, parameters: Mapping[str, Any]) -> bool:
    """Whether its episodes share one Box2D world, as BipedalWalker's do. Ask while no other copy is open.

    Such a world orders contacts by its past, which may change the last bits only many episodes later.
    """
    if "Box2D" not in sys.modules:
        return False
    with globals_kept(), closing(Environment(env_config)) as environment:
        worlds = [getattr(environment.env.unwrapped, "world", None)]
        if not isinstance(worlds[0], sys.modules["Box2D"].b2World):
            return False
        for seed in range(2):
            environment.reset(seed, parameters)
            worlds.append(getattr(environment.env.unwrapped, "world", None))
    return worlds[1] is worlds[2]
