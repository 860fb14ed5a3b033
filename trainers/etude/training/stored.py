"""The stored form of a run's state. Each key is spelled out, so that no rename in the code can change it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from etude.core.episode import Pairing, ParameterDraw
from etude.core.spaces import Spaces
from etude.core.statistics import RunningStats
from etude.inference.saved import SavedBehavior
from etude.league.state import LeagueState
from etude.runs.checkpoints import Checkpoint
from etude.sampling.episode_log import Decisions, EpisodeLog
from etude.sampling.records import LaneState, OpenSteps, SamplerState
from etude.training.behavior import BehaviorRun
from etude.training.history import History
from etude.training.state import BehaviorState, Best, Counters, RunState, Summary

Data = dict[str, Any]
Runs = Mapping[str, BehaviorRun]


def state_to_data(state: RunState, runs: Runs, spaces: Mapping[str, Spaces]) -> Data:
    """All but the weights, which are in the checkpoint's policy."""
    return {
        "behaviors": {name: _behavior_to_data(own, runs[name]) for name, own in state.behaviors.items()},
        "sampler": _sampler_to_data(state.sampler, spaces),
        "curriculum": state.curriculum,
        "callbacks": state.callbacks,
        "rows": state.rows,
        "finished": state.finished,
    } | ({"league": state.league.to_data()} if state.league else {})


def state_from_data(checkpoint: Checkpoint, runs: Runs, history: History) -> RunState:
    """Its environments, curriculum and callbacks are yet to be restored. `history` is told of any loss."""
    data = checkpoint.resume
    return RunState(
        behaviors={name: _behavior_from_data(checkpoint, name, runs, history) for name in runs},
        sampler=_sampler_from_data(data["sampler"]),
        curriculum=data["curriculum"],
        callbacks=data["callbacks"],
        rows=data["rows"],
        finished=data["finished"],
        league=LeagueState.from_data(data["league"]) if "league" in data else None,
    )


def history_to_data(history: History) -> Data:
    return {"exact": history.exact, "platforms": history.platforms, "earlier_bests": history.earlier_bests}


def history_from_data(data: Data) -> History:
    return History(data["exact"], data.get("platforms", []), data.get("earlier_bests", []))


def _behavior_to_data(own: BehaviorState, run: BehaviorRun) -> Data:
    return {
        "counters": _counters_to_data(own.counters),
        "summary": _summary_to_data(own.summary),
        "trainer": run.trainer.save(own.trainer),
        "best": own.best and _best_to_data(own.best),
    } | ({"demonstrations": run.digests} if run.digests else {})


def _behavior_from_data(checkpoint: Checkpoint, name: str, runs: Runs, history: History) -> BehaviorState:
    run, data = runs[name], checkpoint.resume["behaviors"][name]
    trainer, whole = run.trainer.load(checkpoint.policy["behaviors"][name]["weights"], data["trainer"])
    if not whole:
        history.not_exact("the checkpoint holds only part of the trainer's state")
    for section, digest in data.get("demonstrations", {}).items():
        if run.digests.get(section, digest) != digest:
            history.not_exact(f"the demonstrations in {run.settings.demo_paths[section]} have changed")
    return BehaviorState(
        counters=_counters_from_data(data["counters"]),
        summary=_summary_from_data(data["summary"]),
        trainer=trainer,
        best=data["best"] and _best_from_data(data["best"], runs),
    )


def _counters_to_data(counters: Counters) -> Data:
    return {
        "steps": counters.steps,
        "iterations": counters.iterations,
        "episodes": counters.episodes,
        "latest_rewards": counters.latest_rewards,
        "info_keys": counters.info_keys,
    }


def _counters_from_data(data: Data) -> Counters:
    counts = data["steps"], data["iterations"], data["episodes"]
    return Counters(*counts, data["latest_rewards"], data.get("info_keys", {}))


def _summary_to_data(summary: Summary) -> Data:
    optional = {
        "stats": {name: list(it) for name, it in summary.stats.items()},
        "pretraining": summary.pretraining,
    }
    return {
        "first_step": summary.first_step,
        "first_second": summary.first_second,
        "iterations": summary.iterations,
        "sample_seconds": summary.sample_seconds,
        "learn_seconds": summary.learn_seconds,
        "learning_iterations": summary.learning_iterations,
        "loss_sums": summary.loss_sums,
        "statistics": {key: _stats_to_data(it) for key, it in summary.tallies.items()},
    } | {key: it for key, it in optional.items() if it}


def _summary_from_data(data: Data) -> Summary:
    return Summary(
        first_step=data["first_step"],
        first_second=data["first_second"],
        iterations=data["iterations"],
        sample_seconds=data["sample_seconds"],
        learn_seconds=data["learn_seconds"],
        learning_iterations=data["learning_iterations"],
        loss_sums=data["loss_sums"],
        tallies={key: _stats_from_data(it) for key, it in data["statistics"].items()},
        stats={name: (total, count) for name, (total, count) in data.get("stats", {}).items()},
        pretraining=data.get("pretraining", {}),
    )


def _stats_to_data(stats: RunningStats) -> Data:
    return {
        "samples": stats.samples,
        "total": stats.total,
        "squares": stats.squares,
        "low": stats.low,
        "high": stats.high,
        "boolean": stats.zero_if_absent,
    }


def _stats_from_data(data: Data) -> RunningStats:
    sums = data["samples"], data["total"], data["squares"]
    return RunningStats(*sums, data["low"], data["high"], data.get("boolean", False))


def _best_to_data(best: Best) -> Data:
    behaviors = {name: {"steps": own.steps, "weights": own.weights} for name, own in best.behaviors.items()}
    return {"metric": best.metric, "score": best.score, "steps": best.steps, "behaviors": behaviors}


def _best_from_data(data: Data, runs: Runs) -> Best:
    stored = data["behaviors"]
    behaviors = {
        name: SavedBehavior(stored[name]["steps"], run.trainer.actor, stored[name]["weights"])
        for name, run in runs.items()
    }
    return Best(data["metric"], data["score"], behaviors)


def _sampler_to_data(state: SamplerState, spaces: Mapping[str, Spaces]) -> Data:
    data = {
        "ticks": state.ticks,
        "lanes": {name: _lanes_to_data(lanes) for name, lanes in state.lanes.items()},
    }
    if state.batch:
        return data | {"batch": state.batch, "starts": _starts_to_data(state.logs)}
    return data | {"environments": [_log_to_data(log, spaces) for log in state.logs]}


def _sampler_from_data(data: Data) -> SamplerState:
    lanes = {name: _lanes_from_data(it) for name, it in data["lanes"].items()}
    logs = _starts_from_data(data["starts"]) if "batch" in data else map(_log_from_data, data["environments"])
    return SamplerState(data["ticks"], tuple(logs), lanes, data.get("batch"))


def _starts_to_data(logs: Sequence[EpisodeLog]) -> Data:
    """A batched backend's logs, which hold no steps. There may be thousands, so they go in columns."""
    draws = [log.draw for log in logs]
    return {
        "numbers": np.array([log.number for log in logs]),
        "seeds": np.array([log.seed for log in logs]),
        "generations": np.array([draw.generation for draw in draws]),
        "values": {name: [draw.values[name] for draw in draws] for name in draws[0].values},
        "pinned": {index: draw.pinned for index, draw in enumerate(draws) if draw.pinned},
    }


def _starts_from_data(data: Data) -> Iterator[EpisodeLog]:
    columns = (data[key].tolist() for key in ("numbers", "seeds", "generations"))
    for index, (number, seed, generation) in enumerate(zip(*columns, strict=True)):
        values = {name: column[index] for name, column in data["values"].items()}
        yield EpisodeLog(
            number, seed, ParameterDraw(values, generation, data["pinned"].get(index)), None, 0, {}
        )


def _lanes_to_data(lanes: LaneState) -> Data:
    return {
        "observations": list(lanes.observations),
        "memory": lanes.memory,
        "rewards": lanes.rewards,
        "lengths": lanes.lengths,
        "open_steps": lanes.open_steps and _open_steps_to_data(lanes.open_steps),
    }


def _lanes_from_data(data: Data) -> LaneState:
    open_steps = data["open_steps"] and _open_steps_from_data(data["open_steps"])
    return LaneState(
        tuple(data["observations"]), data["memory"], data["rewards"], data["lengths"], open_steps
    )


def _open_steps_to_data(steps: OpenSteps) -> Data:
    mates = steps.mates
    return {
        "is_open": steps.is_open,
        "actions": steps.actions,
        "rewards": steps.rewards,
        "memory": steps.memory,
    } | (
        {"mates": {"observations": list(mates[0]), "actions": mates[1], "present": mates[2]}} if mates else {}
    )


def _open_steps_from_data(data: Data) -> OpenSteps:
    stored = data.get("mates")
    mates = (tuple(stored["observations"]), stored["actions"], stored["present"]) if stored else None
    return OpenSteps(data["is_open"], data["actions"], data["rewards"], data["memory"], mates)


def _log_to_data(log: EpisodeLog, spaces: Mapping[str, Spaces]) -> Data:
    draw, pairing = log.draw, log.pairing
    return {
        "number": log.number,
        "seed": log.seed,
        "draw": {
            "values": draw.values,
            "generation": draw.generation,
            "pinned": draw.pinned and list(draw.pinned),
        },
        "env_state": log.env_state,
        "ticks": log.ticks,
        "behaviors": {
            name: {"actions": own.rows(spaces[name]), "digest": list(own.digest)}
            for name, own in log.decisions.items()
        },
    } | ({"pairing": {"team": pairing.team, "opponents": pairing.opponents}} if pairing else {})


def _log_from_data(data: Data) -> EpisodeLog:
    draw = data["draw"]
    return EpisodeLog(
        number=data["number"],
        seed=data["seed"],
        draw=ParameterDraw(draw["values"], draw["generation"], draw["pinned"] and tuple(draw["pinned"])),
        env_state=data["env_state"],
        ticks=data["ticks"],
        decisions={name: _decisions_from_data(it) for name, it in data["behaviors"].items()},
        pairing=Pairing(data["pairing"]["team"], data["pairing"]["opponents"]) if "pairing" in data else None,
    )


def _decisions_from_data(data: Data) -> Decisions:
    actions = None if data["actions"] is None else bytearray(data["actions"].tobytes())
    return Decisions(actions, len(actions or b""), tuple(data["digest"]))
