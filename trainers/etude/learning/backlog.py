"""An on-policy trainer's steps that wait until there are enough for an update."""

from typing import Any, NamedTuple

from etude.core.trajectory import Mates, Trajectory


class Backlog(NamedTuple):
    """Another behavior may end an iteration every few steps, so rollouts are joined only when needed."""

    rollouts: tuple[Trajectory, ...] = ()
    steps: int = 0

    def including(self, rollout: Trajectory) -> "Backlog":
        return Backlog((*self.rollouts, rollout), self.steps + steps) if (steps := rollout.steps) else self

    def joined(self) -> Trajectory:
        first, *later = self.rollouts
        return first.followed_by(*later) if later else first


def backlog_to_data(backlog: Backlog) -> dict[str, Any]:
    steps = backlog.joined()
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


def backlog_from_data(data: dict[str, Any]) -> Backlog:
    steps = Trajectory(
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
    return Backlog().including(steps)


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
