"""Finding out whether two copies of an environment in one process disturb each other."""

from collections.abc import Callable, Mapping
from contextlib import closing

import numpy as np

from etude.environments.checks import Fault
from etude.environments.constructors import env_constructor
from etude.environments.generators import globals_kept
from etude.environments.lanes import Environments, EnvSpec, EpisodeStart
from etude.environments.pool import WorkerLost
from etude.environments.source import may_share_state
from etude.errors import SettingsError
from etude.networks.actor import Actor

_TRIAL_TICKS = 12


def copies_interfere(
    spec: EnvSpec, actors: Mapping[str, Actor], start: EpisodeStart, open_two: Callable[[], Environments]
) -> bool:
    """Whether steps that repeat by themselves go differently beside a second copy, or there can be none."""
    config = spec.env_config
    if not may_share_state(env_constructor(config.env, config.import_paths, backend=config.backend).factory):
        return False
    with globals_kept():
        try:
            two = open_two()
        except SettingsError:
            return True
        with closing(two):
            try:
                alone = _trial(two, spec, actors, [start])
                if alone != _trial(two, spec, actors, [start]):
                    return False
                beside = _trial(two, spec, actors, [start, start._replace(seed=start.seed ^ 1)])
                return beside != alone == _trial(two, spec, actors, [start])
            except (Fault, SettingsError, WorkerLost):  # training reports it, with its step
                return False


def _trial(
    two: Environments, spec: EnvSpec, actors: Mapping[str, Actor], starts: list[EpisodeStart]
) -> list[bytes]:
    """What the first copy observes and earns by random actions."""
    rng, playing = np.random.default_rng(0), list(range(len(starts)))
    seen: list[bytes] = []
    two.reset(dict(enumerate(starts)))
    while 0 in playing and len(seen) < _TRIAL_TICKS:
        for name, buffers in two.buffers.items():
            buffers.actions[:] = actors[name].random_actions(rng, buffers.observations)
        over = two.step(playing).over
        playing = [index for index in playing if index not in over]
        own = [buffers.rows(spec.lanes_of(name, 0)) for name, buffers in two.buffers.items()]
        seen.append(b"".join(array.tobytes() for it in own for array in (*it.observations, it.rewards)))
    return seen
