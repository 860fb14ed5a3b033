"""The stored form of a run's state. Each key is spelled out, so that no rename in the code can change it."""

from typing import Any

import numpy as np

from etude.core.episode import ParameterDraw
from etude.core.statistics import RunningStats
from etude.sampling.episode_log import EpisodeLog
from etude.sampling.records import SamplerState
from etude.training.state import Best, Counters, Summary

Data = dict[str, Any]


def counters_to_data(counters: Counters) -> Data:
    return {
        "steps": counters.steps,
        "iterations": counters.iterations,
        "episodes": counters.episodes,
        "latest_rewards": counters.latest_rewards,
        "info_keys": counters.info_keys,
    }


def counters_from_data(data: Data) -> Counters:
    counts = data["steps"], data["iterations"], data["episodes"]
    return Counters(*counts, data["latest_rewards"], data.get("info_keys", {}))


def summary_to_data(summary: Summary) -> Data:
    return {
        "first_step": summary.first_step,
        "first_second": summary.first_second,
        "iterations": summary.iterations,
        "sample_seconds": summary.sample_seconds,
        "learn_seconds": summary.learn_seconds,
        "learning_iterations": summary.learning_iterations,
        "loss_sums": summary.loss_sums,
        "statistics": {key: _stats_to_data(it) for key, it in summary.tallies.items()},
    }


def summary_from_data(data: Data) -> Summary:
    return Summary(
        first_step=data["first_step"],
        first_second=data["first_second"],
        iterations=data["iterations"],
        sample_seconds=data["sample_seconds"],
        learn_seconds=data["learn_seconds"],
        learning_iterations=data["learning_iterations"],
        loss_sums=data["loss_sums"],
        tallies={key: _stats_from_data(it) for key, it in data["statistics"].items()},
    )


def _stats_to_data(stats: RunningStats) -> Data:
    return {
        "samples": stats.samples,
        "total": stats.total,
        "squares": stats.squares,
        "low": stats.low,
        "high": stats.high,
        "boolean": stats.boolean,
    }


def _stats_from_data(data: Data) -> RunningStats:
    sums = data["samples"], data["total"], data["squares"]
    return RunningStats(*sums, data["low"], data["high"], data.get("boolean", False))


def best_to_data(best: Best, name: str) -> Data:
    behaviors = {name: {"steps": best.steps, "weights": best.weights}}
    return {"metric": best.metric, "score": best.score, "steps": best.steps, "behaviors": behaviors}


def best_from_data(data: Data, name: str) -> Best:
    return Best(data["metric"], data["score"], data["steps"], data["behaviors"][name]["weights"])


def sampler_to_data(position: SamplerState, name: str, width: int, steps: int) -> Data:
    lanes = {
        "observations": list(position.observations),
        "memory": position.memory,
        "rewards": np.array([it.reward for it in position.logs], np.float64),
        "lengths": np.array([it.length for it in position.logs], np.int64),
        "open_steps": None,
    }
    logs = [_log_to_data(it, name, width) for it in position.logs]
    return {"ticks": steps // len(logs), "environments": logs, "lanes": {name: lanes}}


def sampler_from_data(data: Data, name: str) -> SamplerState:
    lanes = data["lanes"][name]
    logs = zip(data["environments"], lanes["rewards"].tolist(), strict=True)
    return SamplerState(
        tuple(_log_from_data(it, name, reward) for it, reward in logs),
        tuple(lanes["observations"]),
        lanes["memory"],
    )


def _log_to_data(log: EpisodeLog, name: str, width: int) -> Data:
    draw = log.draw
    return {
        "number": log.number,
        "seed": log.seed,
        "draw": {
            "values": draw.values,
            "generation": draw.generation,
            "pinned": draw.pinned and list(draw.pinned),
        },
        "env_state": log.env_state,
        "ticks": log.length,
        "behaviors": {name: {"actions": log.action_rows(width), "digest": list(log.digest)}},
    }


def _log_from_data(data: Data, name: str, reward: float) -> EpisodeLog:
    draw, own = data["draw"], data["behaviors"][name]
    return EpisodeLog(
        number=data["number"],
        seed=data["seed"],
        draw=ParameterDraw(draw["values"], draw["generation"], draw["pinned"] and tuple(draw["pinned"])),
        env_state=data["env_state"],
        length=data["ticks"],
        reward=reward,
        actions=None if own["actions"] is None else bytearray(own["actions"].tobytes()),
        digest=tuple(own["digest"]),
    )
