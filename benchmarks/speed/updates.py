"""A workload's gradient steps alone, many to a compiled call: the most that Etude's own overhead could yield.

python -m benchmarks.speed.updates WORKLOAD
"""

import sys
from itertools import count

import gymnasium as gym
import numpy as np

from benchmarks.speed.peer import report
from benchmarks.speed.workloads import WORKLOADS, etude_config
from etude.algorithms import backend
from etude.algorithms.catalog import TRAINERS
from etude.environments.layout import describe
from etude.sampling.records import Rollout
from etude.settings import load


def main(name: str) -> None:
    work = WORKLOADS[name]
    repeats = max(1, work.report_every // work.per_iteration) if work.trainer == "sac" else 1
    work = work._replace(per_iteration=work.per_iteration * repeats, updates=work.updates * repeats)
    spaces = describe(gym.make(work.env), {})
    trainer = TRAINERS[work.trainer](load(etude_config(work)).behavior, spaces, work.num_envs, 1)
    shape, rng = (trainer.rows, work.num_envs), np.random.default_rng(0)
    seen = tuple(rng.standard_normal((*shape, *part.shape), np.float32) for part in spaces.observations)
    actions, never = rng.integers(0, 2, (*shape, 1)).astype(np.float32), np.zeros(shape, bool)
    memory = trainer.actor.blank_memory(work.num_envs)
    rollout = Rollout(seen, actions, rng.random(shape), never, never, seen, np.ones(shape, int), memory)
    with backend.running_on("cpu", backend.choose_threads(trainer.multiplications)):
        state = trainer.start(None)
        for steps in count(0, work.per_iteration):
            state, losses = trainer.learn(state, rollout, steps)
            if losses:
                report(steps + work.per_iteration)


if __name__ == "__main__":
    main(sys.argv[1])
