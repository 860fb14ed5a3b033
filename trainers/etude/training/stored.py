"""The stored form of a run's state. Each key is spelled out, so that no rename in the code can change it."""

from typing import Any

from etude.core.episode import Draw
from etude.core.statistics import Tally
from etude.sampling.episode_log import History
from etude.sampling.records import Position
from etude.training.state import Best, Period, Totals

Data = dict[str, Any]


def counters_to_data(totals: Totals) -> Data:
    return {
        "steps": totals.steps,
        "iterations": totals.iterations,
        "episodes": totals.episodes,
        "latest_rewards": totals.latest_rewards,
        "info_keys": totals.info_keys,
    }


def counters_from_data(data: Data) -> Totals:
    counts = data["steps"], data["iterations"], data["episodes"]
    return Totals(*counts, data["latest_rewards"], data.get("info_keys", {}))


def summary_to_data(period: Period) -> Data:
    return {
        "first_step": period.first_step,
        "first_second": period.first_second,
        "iterations": period.iterations,
        "sample_seconds": period.sample_seconds,
        "learn_seconds": period.learn_seconds,
        "learning_iterations": period.learning_iterations,
        "loss_sums": period.loss_sums,
        "tallies": {key: _stats_to_data(it) for key, it in period.tallies.items()},
    }


def summary_from_data(data: Data) -> Period:
    return Period(
        first_step=data["first_step"],
        first_second=data["first_second"],
        iterations=data["iterations"],
        sample_seconds=data["sample_seconds"],
        learn_seconds=data["learn_seconds"],
        learning_iterations=data["learning_iterations"],
        loss_sums=data["loss_sums"],
        tallies={key: _stats_from_data(it) for key, it in data["tallies"].items()},
    )


def _stats_to_data(stats: Tally) -> Data:
    return {
        "samples": stats.samples,
        "total": stats.total,
        "squares": stats.squares,
        "low": stats.low,
        "high": stats.high,
        "boolean": stats.boolean,
    }


def _stats_from_data(data: Data) -> Tally:
    sums = data["samples"], data["total"], data["squares"]
    return Tally(*sums, data["low"], data["high"], data.get("boolean", False))


def best_to_data(best: Best) -> Data:
    return {"metric": best.metric, "score": best.score, "steps": best.steps, "weights": best.weights}


def best_from_data(data: Data) -> Best:
    return Best(data["metric"], data["score"], data["steps"], data["weights"])


def sampler_to_data(position: Position, width: int) -> Data:
    return {
        "histories": [_log_to_data(history, width) for history in position.histories],
        "observations": list(position.observations),
    }


def sampler_from_data(data: Data, memory: Any) -> Position:
    return Position(tuple(map(_log_from_data, data["histories"])), tuple(data["observations"]), memory)


def _log_to_data(history: History, width: int) -> Data:
    draw = history.draw
    return {
        "number": history.number,
        "seed": history.seed,
        "draw": {
            "values": draw.values,
            "generation": draw.generation,
            "pinned": draw.pinned and list(draw.pinned),
        },
        "env_state": history.env_state,
        "length": history.length,
        "reward": history.reward,
        "actions": history.action_rows(width),
        "digest": list(history.digest),
    }


def _log_from_data(data: Data) -> History:
    draw, actions = data["draw"], data["actions"]
    return History(
        number=data["number"],
        seed=data["seed"],
        draw=Draw(draw["values"], draw["generation"], draw["pinned"] and tuple(draw["pinned"])),
        env_state=data["env_state"],
        length=data["length"],
        reward=data["reward"],
        actions=None if actions is None else bytearray(actions.tobytes()),
        digest=tuple(data["digest"]),
    )
