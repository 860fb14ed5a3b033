"""Finding out whether two copies of an environment in one process disturb each other."""

from contextlib import closing

import numpy as np

from etude.environments.checks import Fault
from etude.environments.constructors import env_constructor
from etude.environments.generators import globals_kept
from etude.environments.serial import EnvSpec, EpisodeStart, LaneBuffers, SerialEnvironments
from etude.environments.source import may_share_state
from etude.errors import SettingsError
from etude.networks.actor import Actor

_TRIAL_STEPS = 12


def copies_interfere(spec: EnvSpec, actor: Actor, start: EpisodeStart) -> bool:
    """Whether steps that repeat by themselves go differently beside a second copy, or there can be none."""
    if not may_share_state(env_constructor(spec.env_config.env, spec.env_config.import_paths).factory):
        return False
    with globals_kept():
        try:
            group = SerialEnvironments(spec, LaneBuffers.allocate(spec.spaces, 2))
        except SettingsError:
            return True
        with closing(group):
            try:
                alone = _trial(group, actor, [start])
                if alone != _trial(group, actor, [start]):
                    return False
                beside = _trial(group, actor, [start, start._replace(seed=start.seed ^ 1)])
                return beside != alone == _trial(group, actor, [start])
            except (Fault, SettingsError):  # training reports it, with the step at which it happens
                return False


def _trial(group: SerialEnvironments, actor: Actor, starts: list[EpisodeStart]) -> list[bytes]:
    """What the first copy observes and earns by random actions."""
    buffers, rng = group.buffers, np.random.default_rng(0)
    seen: list[bytes] = []
    playing = list(range(len(starts)))
    group.reset(dict(enumerate(starts)))
    while 0 in playing and len(seen) < _TRIAL_STEPS:
        buffers.actions[:] = actor.random_actions(rng, buffers.observations)
        ended = group.step(playing)
        playing = [index for index in playing if index not in ended]
        seen.append(b"".join(array[0].tobytes() for array in (*buffers.observations, buffers.rewards)))
    return seen
