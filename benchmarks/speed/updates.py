"""A bare JAX loop: a workload's gradient steps on fixed batches, many to a compiled call, and nothing else.

python -m benchmarks.speed.updates WORKLOAD
"""

import sys
from itertools import count
from unittest.mock import patch

import gymnasium as gym
import jax
import numpy as np

from benchmarks.speed.peer import report
from benchmarks.speed.workloads import WORKLOADS, etude_config
from etude.algorithms.catalog import TRAINERS
from etude.compiled import backend
from etude.environments.layout import describe
from etude.sampling.records import Rollout
from etude.settings import load


def main(name: str) -> None:
    work = WORKLOADS[name]
    repeats = max(1, work.report_every // work.per_iteration) if work.trainer == "sac" else 1
    work = work._replace(per_iteration=work.per_iteration * repeats, updates=work.updates * repeats)
    work = work._replace(warm_up=0)
    spaces = describe(gym.make(work.env), {})
    trainer = TRAINERS[work.trainer](load(etude_config(work)).behavior, spaces, work.num_envs, 1)
    shape, rng = (trainer.rows, work.num_envs), np.random.default_rng(0)
    seen = tuple(rng.standard_normal((*shape, *part.shape), np.float32) for part in spaces.observations)
    actions, never = rng.integers(0, 2, (*shape, 1)).astype(np.float32), np.zeros(shape, bool)
    memory = trainer.actor.blank_memory(work.num_envs)
    rollout = Rollout(seen, actions, rng.random(shape), never, never, seen, np.ones(shape, int), memory)
    with backend.running_on("cpu", backend.choose_threads(trainer.multiplications)):
        state = trainer.start(None)
        for steps in range(0, work.batch, work.per_iteration):  # replay must first hold a batch
            state, _ = trainer.learn(state, rollout, steps)
        with patch.object(trainer, "_compiled_updates", wraps=trainer._compiled_updates) as recorded:
            trainer.learn(state, rollout, 10**9)  # past max_steps, so that no later updates start early
        calls = [jax.device_put(call.args) for call in recorded.call_args_list]
        for iteration in count(1):
            jax.block_until_ready([trainer._compiled_updates(*arguments) for arguments in calls])
            report(iteration * work.per_iteration)


if __name__ == "__main__":
    main(sys.argv[1])
