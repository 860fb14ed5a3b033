"""Older checkpoints' plain data in today's format. Nothing else knows of them, and no file is rewritten."""

from typing import Any

import numpy as np

Data = dict[str, Any]

_NO_LINK = np.iinfo(np.int64).max


def migrated_policy(version: int, policy: Data) -> Data:
    if version == 1:
        (behavior,) = policy["behaviors"].values()
        behavior["steps"] = policy["steps"]
    return policy


def migrated_resume(version: int, resume: Data, policy: Data) -> Data:
    """`policy` is of the same checkpoint. Format 1 had one behavior, and a lane for each environment."""
    if version > 1:
        return resume
    ((name, old),) = resume["behaviors"].items()
    if replay := old["trainer"].get("replay"):
        strength = policy["settings"]["behaviors"][name]["reward_signals"]["extrinsic"]["strength"]
        old["trainer"]["replay"] = _linked(replay, strength)
    summary = dict(old["period"])
    summary["statistics"] = summary.pop("tallies")
    best = old["best"]
    if best:
        best["behaviors"] = {name: {"steps": best["steps"], "weights": best.pop("weights")}}
    for earlier in resume.get("earlier_bests", ()):
        earlier |= {"behavior": name, "policy": migrated_policy(1, earlier["policy"])}
    resume["behaviors"][name] = {
        "counters": old["totals"],
        "summary": summary,
        "trainer": old["trainer"],
        "best": best,
    }
    resume["sampler"] = _sampler(resume.pop("environments"), name, old)
    return resume


def _sampler(environments: Data, name: str, behavior: Data) -> Data:
    histories = environments["histories"]
    logs = [
        {key: it[key] for key in ("number", "seed", "draw", "env_state")}
        | {"ticks": it["length"], "behaviors": {name: {"actions": it["actions"], "digest": it["digest"]}}}
        for it in histories
    ]
    lanes = {
        "observations": environments["observations"],
        "memory": behavior["memory"],
        "rewards": np.array([it["reward"] for it in histories], np.float64),
        "lengths": np.array([it["length"] for it in histories], np.int64),
        "open_steps": None,
    }
    return {
        "ticks": behavior["totals"]["steps"] // len(histories),
        "environments": logs,
        "lanes": {name: lanes},
    }


def _linked(old: Data, strength: float) -> Data:
    """Rows of every environment become linked steps. Block by block, as replay may fill the machine."""
    lanes = len(old["latest"][0])
    first = start = old["start"] * lanes
    steps: list[Data] = []
    finals: list[Data] = []
    count = 0  # of final observations
    while old["blocks"]:
        block = {name: it.reshape(-1, *it.shape[2:]) for name, it in old["blocks"].pop(0).items()}
        ids = np.arange(first, first + len(block["rewards"]))
        ended = block["terminated"] | block["truncated"]
        finals.append(_finals(old, ids[ended]))
        links = ids + lanes
        if not old["blocks"]:
            links[-lanes:] = _NO_LINK
        links[ended] = ~np.arange(count, count := count + int(ended.sum()))
        rewards = block["rewards"].astype(np.float64)  # they were stored after clipping and scaling
        steps.append(block | {"rewards": rewards / strength if strength else rewards * 0, "next": links})
        first += len(ids)
    newest = np.where(ended[-lanes:], -1, ids[-lanes:]) if steps else np.full(lanes, -1)
    return {
        "start": start,
        "steps": steps,
        "first_final": 0,
        "finals": finals,
        "newest": newest,
        "latest": old["latest"],
    }


def _finals(old: Data, ids: np.ndarray) -> Data:
    """Episodes that terminated kept none, and get zeros, which only a discount of 0 meets."""
    _, places, kept = np.intersect1d(ids, old["last_slots"], assume_unique=True, return_indices=True)
    finals = {"steps": ids}
    for number, leaf in enumerate(old["latest"]):
        observations = finals[f"observations{number}"] = np.zeros((len(ids), *leaf.shape[1:]), leaf.dtype)
        if len(kept):
            observations[places] = old["last_observations"][number][kept]
    return finals
