"""Finding state that outlives an episode where playing the running episodes again would not show it."""

import sys
from contextlib import closing

from etude.curriculum import ParameterDistribution
from etude.environments.generators import globals_kept
from etude.environments.making import EnvConfig, Environment
from etude.sampling.records import Request, Sampler, SamplerState

_TRIAL_STEPS = 2


def rehearse(
    sampler: Sampler, position: SamplerState, distribution: ParameterDistribution, steps: int
) -> None:
    """If no running episode has both a past and steps to check, play a few random steps twice instead.

    Should they differ, `sampler.exact` turns false. Declared state is put back by the restore that follows.
    """
    later = [episode_log for episode_log in position.logs if episode_log.number]
    if later and not any(episode_log.length for episode_log in later):
        start = sampler.begin(distribution, steps, after=position)
        trial = sampler.sample(start, Request({}, 1.0, distribution, steps, _TRIAL_STEPS))
        sampler.restore(trial.position, distribution, steps)


def inherits_a_world(env_config: EnvConfig, position: SamplerState) -> bool:
    """Whether an episode runs in a Box2D world that an earlier one has used, as in BipedalWalker.

    Such a world orders contacts by its past, which may change the last bits only many episodes later.
    """
    later = [episode_log for episode_log in position.logs if episode_log.number]
    if not later or "Box2D" not in sys.modules:
        return False
    with globals_kept(), closing(Environment(env_config)) as environment:
        worlds = []
        for seed in range(2):
            environment.reset(seed, later[0].draw.values)
            worlds.append(getattr(environment.env.unwrapped, "world", None))
    return worlds[0] is worlds[1] and isinstance(worlds[0], sys.modules["Box2D"].b2World)
