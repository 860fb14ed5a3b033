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
from etude.compiled import backend
from etude.core.trajectory import Trajectory
from etude.environments.layout import describe
from etude.learning.trainer import make_trainer
from etude.settings import load


def main(name: str) -> None:
    work = WORKLOADS[name]
    repeats = max(1, work.report_every // work.per_iteration) if work.trainer == "sac" else 1
    work = work._replace(per_iteration=work.per_iteration * repeats, updates=work.updates * repeats)
    work = work._replace(warm_up=0)
    spaces = describe(gym.make(work.env), {})
    trainer = make_trainer(load(etude_config(work)).behaviors[work.env], spaces, work.num_envs, 1)
    shape, rng = (work.per_iteration // work.num_envs, work.num_envs), np.random.default_rng(0)
    seen = tuple(rng.standard_normal((*shape, *leaf.shape), np.float32) for leaf in spaces.observations)
    actions, never = rng.integers(0, 2, (*shape, 1)).astype(np.float32), np.zeros(shape, bool)
    memory = trainer.actor.blank_memory(work.num_envs)
    rollout = Trajectory(seen, actions, rng.random(shape), never, never, seen, np.ones(shape, int), memory)

    def iterate(state, steps):
        return trainer.learn(state, rollout, steps, trainer.begin(state, steps))[0]

    with backend.running_on("cpu", backend.choose_threads(trainer.multiplications)):
        state = trainer.start(None)
        for steps in range(0, work.batch, work.per_iteration):  # replay must first hold a batch
            state = iterate(state, steps)
        with patch.object(trainer, "_compiled_updates", wraps=trainer._compiled_updates) as recorded:
            iterate(state, steps + work.per_iteration)
        calls = [jax.device_put(call.args) for call in recorded.call_args_list]
        for iteration in count(1):
            jax.block_until_ready([trainer._compiled_updates(*arguments) for arguments in calls])
            report(iteration * work.per_iteration)


if __name__ == "__main__":
    main(sys.argv[1])
