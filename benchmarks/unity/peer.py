"""Run under mlagents-envs' own Python: time its exchanges, or check the stand-ins with it."""

import json
import sys
import time
from collections import Counter

import numpy as np
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfig, EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel


def exchanges(build, count):
    env = UnityEnvironment(build)
    env.reset()
    (name,), actions = env.behavior_specs, ActionTuple(np.zeros((12, 2), np.float32))
    for repeats in (200, int(count)):
        began = time.perf_counter(), time.process_time()
        for _ in range(repeats):
            env.set_actions(name, actions)
            env.step()
            env.get_steps(name)
    seconds = time.perf_counter() - began[0], time.process_time() - began[1]
    env.close()
    return seconds


def play(build, count):
    """What it makes of a game, which it plays by the first allowed actions."""
    engine, parameters, stats = (
        EngineConfigurationChannel(),
        EnvironmentParametersChannel(),
        StatsSideChannel(),
    )
    engine.set_configuration(EngineConfig.default_config())
    parameters.set_float_parameter("level", 3)
    parameters.set_uniform_sampler_parameters("mass", 4, 5, 1)
    env = UnityEnvironment(build, seed=7, no_graphics=True, side_channels=[engine, parameters, stats])
    env.reset()
    seen, groups, brightest = Counter(), set(), 0.0
    for _ in range(int(count)):
        for name, spec in env.behavior_specs.items():
            deciding, ended = env.get_steps(name)
            actions = spec.action_spec.empty_action(len(deciding))
            for branch, forbidden in enumerate(deciding.action_mask or ()):
                actions.discrete[:, branch] = forbidden.argmin(1)
            env.set_actions(name, actions)
            seen.update(decisions=len(deciding), endings=len(ended), time_outs=int(ended.interrupted.sum()))
            groups.update(deciding.group_id)
            brightest = max([brightest, *(float(it.max(initial=0)) for it in deciding.obs if it.ndim == 4)])
        env.step()
    behaviors = {
        name: [[it.shape for it in spec.observation_specs], *spec.action_spec]
        for name, spec in env.behavior_specs.items()
    }
    env.close()
    found = {
        "groups": len(groups - {0}),
        "brightest": brightest,
        "stats": sorted(stats.get_and_reset_stats()),
    }
    return {"behaviors": behaviors, **seen, **found}


if __name__ == "__main__":
    print(json.dumps({"exchanges": exchanges, "play": play}[sys.argv[1]](*sys.argv[2:])))
