"""The stored form of a run's state. Each key is spelled out, so that no rename in the code can change it."""

from typing import Any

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
        "tallies": {key: _stats_to_data(it) for key, it in summary.tallies.items()},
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
        tallies={key: _stats_from_data(it) for key, it in data["tallies"].items()},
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


def best_to_data(best: Best) -> Data:
    return {"metric": best.metric, "score": best.score, "steps": best.steps, "weights": best.weights}


def best_from_data(data: Data) -> Best:
    return Best(data["metric"], data["score"], data["steps"], data["weights"])


def sampler_to_data(position: SamplerState, width: int) -> Data:
    return {
        "histories": [_log_to_data(episode_log, width) for episode_log in position.logs],
        "observations": list(position.observations),
    }


def sampler_from_data(data: Data, memory: Any) -> SamplerState:
    return SamplerState(tuple(map(_log_from_data, data["histories"])), tuple(data["observations"]), memory)


def _log_to_data(episode_log: EpisodeLog, width: int) -> Data:
    draw = episode_log.draw
    return {
        "number": episode_log.number,
        "seed": episode_log.seed,
        "draw": {
            "values": draw.values,
            "generation": draw.generation,
            "pinned": draw.pinned and list(draw.pinned),
        },
        "env_state": episode_log.env_state,
        "length": episode_log.length,
        "reward": episode_log.reward,
        "actions": episode_log.action_rows(width),
        "digest": list(episode_log.digest),
    }


def _log_from_data(data: Data) -> EpisodeLog:
    draw, actions = data["draw"], data["actions"]
    return EpisodeLog(
        number=data["number"],
        seed=data["seed"],
        draw=ParameterDraw(draw["values"], draw["generation"], draw["pinned"] and tuple(draw["pinned"])),
        env_state=data["env_state"],
        length=data["length"],
        reward=data["reward"],
        actions=None if actions is None else bytearray(actions.tobytes()),
        digest=tuple(data["digest"]),
    )
