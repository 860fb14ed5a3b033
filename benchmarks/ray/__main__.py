"""What Ray adds to an iteration, and an estimate of where one learner stops scaling.

    python -m benchmarks.ray

Ray runs in a network namespace that has only loopback, so this needs Linux, and measures no network.
"""

import pickle
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from etude.cluster.connection import connected
from etude.runs.claim import Claim
from etude.runs.timers import Timers
from etude.sampling.records import Request
from etude.sampling.remote import for_actors
from etude.settings import for_training, load
from etude.training.interrupts import Interrupter
from etude.training.parts import assembled
from tests.support import cluster

NAME = "CartPole-v1"
ENVS, ROWS = 8, 128  # for each actor and iteration
WIDTHS, MANY = (64, 256), 2
REPEATS = 20
ACTORS, STEP_MS = (16, 128, 1024), (0, 1, 10)


class Cost(NamedTuple):
    wall: float  # median milliseconds
    own: float  # mean CPU milliseconds of this process
    cpu: float  # and with those of the actors

    def __str__(self):
        return f"{self.wall:.1f} ({self.cpu:.1f})"

    def __sub__(self, other):
        return Cost(*(mine - theirs for mine, theirs in zip(self, other, strict=True)))


def actor_processes():
    return [it for it in psutil.process_iter(["name"]) if it.info["name"].startswith("ray::Rollout")]


def cost(work, repeats):
    work()
    actors = actor_processes()

    def clocks():
        own = time.process_time()
        return own, own + sum(sum(actor.cpu_times()[:2]) for actor in actors)

    before, walls = clocks(), []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        walls.append(time.perf_counter() - started)
    spent = [1000 * (end - start) / repeats for start, end in zip(before, clocks(), strict=True)]
    return Cost(1000 * statistics.median(walls), *spent)


def measure(width, actors):
    """With no actors, one actor's work in this process."""
    psutil.wait_procs(actor_processes(), timeout=30)  # those of the measurement before take a moment to exit
    copies = max(1, actors)
    behavior = {
        "hyperparameters": {"batch_size": 256, "buffer_size": ENVS * ROWS * copies},
        "network_settings": {"hidden_units": width},
    }
    environment = {
        "num_envs": ENVS * copies,
        "num_workers": actors,
        "seed": 1,
        "ray": "local" if actors else None,
    }
    settings = for_training(load({"behaviors": {NAME: behavior}, "env_settings": environment, "threads": 1}))
    with assembled(settings, {}, {}, Claim(Path("results"), "unused"), (), Interrupter(), Timers()) as parts:
        trainer, lanes = parts.behaviors[NAME].trainer, ENVS * copies
        state = trainer.start(None)
        request = Request({NAME: trainer.acting(state, 0)}, parts.plan(None), 0, {NAME: lanes * ROWS})
        latest = parts.sampler.sample(parts.sampler.begin(request.plan, 0), request)

        def sample(rows):
            nonlocal latest
            latest = parts.sampler.sample(latest.state, request._replace(steps_wanted={NAME: lanes * rows}))

        found = {"row": cost(lambda: sample(1), 5 * REPEATS), "sample": cost(lambda: sample(ROWS), REPEATS)}
        if not actors:
            found["learn"] = cost(lambda: trainer.learn(state, latest.rollouts[NAME], 0, None), REPEATS // 2)
        return found | {"out": len(pickle.dumps(for_actors(request))), "back": len(pickle.dumps(latest))}


def table(heading, *rows):
    for row in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def report():
    with connected("local", MANY):
        results = [[measure(width, actors) for actors in (0, 1, MANY)] for width in WIDTHS]
    lines = {
        "Bytes to an actor": lambda here, one, many: f"{one['out']:,}",
        "Bytes back": lambda here, one, many: f"{one['back']:,}",
        "Sampling without Ray, ms (CPU ms)": lambda here, one, many: here["sample"],
        "Added by one actor": lambda here, one, many: one["sample"] - here["sample"],
        "Added to a trip for a single step": lambda here, one, many: one["row"] - here["row"],
        "Learning from one actor's steps": lambda here, one, many: here["learn"],
        "The learner's CPU ms for each actor's trip": lambda here, one, many: (
            f"{many['sample'].own / MANY:.1f}"
        ),
    }
    heading = [f"For {ENVS * ROWS:,} steps", *(f"2 x {width} units" for width in WIDTHS)]
    table(heading, *([name, *(cell(*it) for it in results)] for name, cell in lines.items()))

    here, _, many = results[0]
    serial = many["sample"].own / MANY + here["learn"].cpu  # for each actor
    rows = []
    for step in STEP_MS:
        parallel = here["sample"].cpu + step * ENVS * ROWS
        speeds = [f"{1000 * ENVS * ROWS * n / (parallel + n * serial):,.0f}" for n in ACTORS]
        rows.append([f"{step} ms", *speeds, f"{parallel / serial:,.0f}"])
    print(
        f"Estimated steps a second, with {heading[1]}; the ceiling is {1000 * ENVS * ROWS / serial:,.0f}.\n"
    )
    table(
        [
            "A step takes CartPole's time plus",
            *(f"{n:,} actors" for n in ACTORS),
            "Actors for half the ceiling",
        ],
        *rows,
    )


if __name__ == "__main__":
    if reason := cluster.why_not():
        sys.exit(reason)
    cluster.isolated(report)
