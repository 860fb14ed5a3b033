"""One round of each comparison. Each yields (what was measured, Etude's figure, the other's figure)."""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.timing import Timing, timed
from benchmarks.speed.workloads import RANDOMIZED, WORKLOADS, Workload, etude_config
from benchmarks.training import LEARN, ROOT

PEER_NAMES = {"sb3": "Stable-Baselines3", "sbx": "SBX", "rltools": "RLtools", "rejax": "rejax"}
CORES = sorted(os.sched_getaffinity(0))
SLOW_ENV = [sys.executable, "-m", "benchmarks.speed.slow_env"]


class Figure(NamedTuple):
    what: str
    unit: str
    against: str
    etude: float
    other: float

    @property
    def ratio(self) -> float:
        """Above 1, Etude is ahead."""
        return self.etude / self.other if self.unit == "steps/s" else self.other / self.etude


class Contests:
    def __init__(self, peers_python: Path, seconds: float) -> None:
        self.threads: dict[tuple[str, str], int] = {}  # each peer's best, found in the first round
        self.phases: dict[str, list[list[float]]] = {}  # Etude's microseconds a step, in each round
        self._python = peers_python
        self._seconds = seconds

    def workload(self, name: str) -> Iterator[Figure]:
        work = WORKLOADS[name]
        if (name, work.peers[0]) not in self.threads:
            self._etude(work, seconds=0)  # fills the cache
        own = self._etude(work)
        phases = [1e6 / _throughput(own, phase) for phase in ("sample", "learn")]
        self.phases.setdefault(name, []).append([*phases, 1e6 / own.steps_per_second - sum(phases)])
        bare = timed([sys.executable, "-m", "benchmarks.speed.updates", name], self._seconds / 2)
        yield Figure(f"`{name}`", "steps/s", "a bare JAX loop", own.steps_per_second, bare.steps_per_second)
        for peer in work.peers:
            # A shared machine's speed drifts, so Etude runs both before and after each peer.
            before, other, own = own, self._peer(peer, work), self._etude(work)
            rate, against = (before.steps_per_second + own.steps_per_second) / 2, PEER_NAMES[peer]
            yield Figure(f"`{name}`", "steps/s", against, rate, other.steps_per_second)
            if peer == "rejax":
                varied = self._etude(work, f"--set=environment_parameters={json.dumps(RANDOMIZED)}")
                rates = varied.steps_per_second, own.steps_per_second
                yield Figure(f"`{name}`, randomized and with lessons", "steps/s", "itself without", *rates)
            if name == "sac-small":
                rate = self._etude(work, "--set=hyperparameters.train_freq=8").steps_per_second
                yield Figure(
                    "`sac-small` with `train_freq: 8`", "steps/s", against, rate, other.steps_per_second
                )
            if name == "ppo-small":
                yield Figure("Peak memory on `ppo-small`", "MB", against, own.megabytes, other.megabytes)
                state, first = "warm", own.first_result
                if peer == "sbx":
                    with tempfile.TemporaryDirectory() as cache:
                        state, first = "cold", self._etude(work, seconds=0, cache=cache).first_result
                yield Figure(f"Start to first result, cache {state}", "s", against, first, other.first_result)

    def whole(self) -> Iterator[Figure]:
        with tempfile.TemporaryDirectory() as results:
            command = [
                *LEARN,
                ROOT / "configs/ppo/CartPole.yaml",
                "--results-dir",
                results,
                "--seed=1",
                "--json",
            ]
            timed([*command, "--set=max_steps=256"], None)  # fills the cache
            own = timed([*command, "--force"], None)
        threads = self.threads.get(("ppo-small", "sb3"), 1)
        other = timed([self._python, "-m", "benchmarks.speed.peer", "sb3", "whole", threads], None)
        _require_solved(own, other)
        yield Figure("`whole`, start to exit", "s", PEER_NAMES["sb3"], own.total, other.total)

    def solved(self) -> Iterator[Figure]:
        """Both compile from nothing. The time that rejax spends on finding out its reward is left out."""
        with tempfile.TemporaryDirectory() as folder:
            config = ROOT / "configs/batched/CartPole-gymnax.yaml"
            command = [*LEARN, config, "--results-dir", folder, "--seed=1", "--json"]
            own = timed(command, None, environment={"ETUDE_CACHE_DIR": f"{folder}/cache"})
        other = timed([self._python, "-m", "benchmarks.speed.peer", "rejax", "solved", len(CORES)], None)
        _require_solved(own, other)
        theirs = other.total - other.rows[-1]["evaluating_seconds"]
        yield Figure("Start to solved on gymnax, cache cold", "s", "rejax", own.total, theirs)

    def many(self) -> Iterator[Figure]:
        """As `jax-wide-1`, with 16 times the environments, and so 16 times the steps in an iteration."""
        few = WORKLOADS["jax-wide-1"]
        many = few._replace(num_envs=16384, per_iteration=2**19, updates=512, report_every=2**19)
        frozen = "--set=hyperparameters.learning_rate=1e-12"  # so that episodes are equally long in both
        own, other = (self._etude(work, frozen) for work in (many, few))
        yield Figure(
            "16,384 JAX environments", "steps/s", "1,024", own.steps_per_second, other.steps_per_second
        )
        yield Figure("Peak memory with 16,384", "MB", "1,024", own.megabytes, other.megabytes)

    def sampling(self) -> Iterator[Figure]:
        """The policy is kept random, so that episodes end as often as they do in the bare loop."""
        frozen = "--set=hyperparameters.learning_rate=1e-12", "--set=hyperparameters.num_epoch=1"
        own, bare, seconds = [], [], self._seconds / 4
        for _ in range(4):  # short turns, as both are quick to start
            own.append(_throughput(self._etude(WORKLOADS["ppo-wide"], *frozen, seconds=seconds), "sample"))
            bare.append(timed([*SLOW_ENV, 64, "fast", 8192], seconds).steps_per_second)
        yield Figure(
            "Sampling alone, 64 CartPoles", "steps/s", "a bare loop", *map(statistics.mean, (own, bare))
        )

    def reporting(self) -> Iterator[Figure]:
        """Both give the same `info` at every step. The turns are short, since the difference is small."""
        informing = f"--set=env_settings.wrappers=[{SLOW_ENV[-1]}:Informing]"
        rates: dict[str, list[float]] = {"[info_sum/cost, info_mean/stock]": [], "[]": []}
        for report in [*rates, *reversed(rates)] * 2:
            timing = self._etude(
                WORKLOADS["ppo-small"], informing, f"--set=report={report}", seconds=self._seconds / 2
            )
            rates[report].append(timing.steps_per_second)
        own, other = map(statistics.mean, rates.values())
        yield Figure("`ppo-small` reporting two measures", "steps/s", "itself without", own, other)

    def workers(self) -> Iterator[Figure]:
        work = WORKLOADS["ppo-small"]._replace(num_envs=16, per_iteration=512, report_every=512, updates=8)
        slow = f"--set=env_settings.wrappers=[{SLOW_ENV[-1]}:Slow]"
        one, two = (_throughput(self._etude(work, slow, f"--num-workers={n}"), "sample") for n in (0, 2))
        yield Figure("Sampling with two workers, 1 ms a step", "steps/s", "no workers", two, one)
        with ThreadPoolExecutor() as pool:
            plain = pool.map(lambda _: timed([*SLOW_ENV, 8, "slow", 512], self._seconds / 2), range(2))
            both = sum(timing.steps_per_second for timing in plain)
        yield Figure("Sampling with two workers, 1 ms a step", "steps/s", "two plain processes", two, both)

    def side_by_side(self) -> Iterator[Figure]:
        for name in ("ppo-small", "sac", "sac-small"):
            rates = []
            for cores in ([None, None], CORES[:2]):
                with ThreadPoolExecutor() as pool:
                    pair = [pool.submit(self._etude, WORKLOADS[name], core=core) for core in cores]
                    rates.append(min(run.result().steps_per_second for run in pair))
            yield Figure(f"Two `{name}` runs side by side", "steps/s", "each pinned to a core", *rates)

    def _etude(
        self,
        work: Workload,
        *flags: str,
        seconds: float | None = None,
        cache: str = "",
        core: int | None = None,
    ) -> Timing:
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder) / "config.json"
            config.write_text(json.dumps(etude_config(work)))
            pinned = [] if core is None else ["taskset", "--cpu-list", core]
            command = [*pinned, *LEARN, config, "--results-dir", Path(folder) / "results", "--json", *flags]
            environment = {"ETUDE_CACHE_DIR": cache} if cache else {}
            return timed(
                command, self._seconds if seconds is None else seconds, work.warm_up + 1, environment
            )

    def _peer(self, peer: str, work: Workload) -> Timing:
        known = self.threads.get((work.name, peer))
        command = [self._python, "-m", "benchmarks.speed.peer", peer, work.name]
        tried = {
            n: timed([*command, n], self._seconds, work.warm_up + 1)
            for n in ([known] if known else {1, len(CORES)})
        }
        best = self.threads[work.name, peer] = max(tried, key=lambda n: tried[n].steps_per_second)
        return tried[best]


def _throughput(timing: Timing, phase: str) -> float:
    return statistics.harmonic_mean([row[f"timers/{phase}_throughput"] for row in timing.rows])


def _require_solved(*timings: Timing) -> None:
    rewards = [timing.rows[-1]["episode_reward_last100"] for timing in timings]
    if min(rewards) < 475:
        raise RuntimeError(f"Both must reach a reward of 475, but they reached {rewards}.")
