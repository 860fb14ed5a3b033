"""An on-policy trainer's steps that wait until there are enough for an update, in their stored form."""

from typing import Any

from etude.core.trajectory import Mates, Trajectory


def backlog_to_data(steps: Trajectory) -> dict[str, Any]:
    return {
        "observations": list(steps.observations),
        "actions": steps.actions,
        "rewards": steps.rewards,
        "terminated": steps.terminated,
        "truncated": steps.truncated,
        "next_observations": list(steps.next_observations),
        "episode_steps": steps.episode_steps,
        "memory": steps.memory,
        "valid": steps.valid,
    } | ({"mates": _mates_to_data(steps.mates)} if steps.mates else {})


def backlog_from_data(data: dict[str, Any]) -> Trajectory:
    return Trajectory(
        observations=tuple(data["observations"]),
        actions=data["actions"],
        rewards=data["rewards"],
        terminated=data["terminated"],
        truncated=data["truncated"],
        next_observations=tuple(data["next_observations"]),
        episode_steps=data["episode_steps"],
        memory=data["memory"],
        valid=data["valid"],
        mates=_mates_from_data(data["mates"]) if "mates" in data else None,
    )


def _mates_to_data(mates: Mates) -> dict[str, Any]:
    return {
        "observations": list(mates.observations),
        "actions": mates.actions,
        "present": mates.present,
        "next_observations": list(mates.next_observations),
        "next_present": mates.next_present,
    }


def _mates_from_data(data: dict[str, Any]) -> Mates:
    now, later = tuple(data["observations"]), tuple(data["next_observations"])
    return Mates(now, data["actions"], data["present"], later, data["next_present"])
