"""An evaluation's steps one by one, each with its `info`."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from etude.core.spaces import Array, Spaces
from etude.core.trajectory import Trajectory
from etude.environments.games import SpacePair
from etude.environments.lanes import EnvSpec
from etude.environments.serial import SerialEnvironments
from etude.sampling.records import Sample


class Step(NamedTuple):
    """The observation that was acted on, the action, and what followed, in the environment's own forms."""

    episode: int  # counted from 0 within the evaluation; the agents of a game share it
    behavior: str
    agent: Hashable | None  # in a game
    number: int  # counted from 0 within the agent's episode
    spaces: Spaces
    observation: Any
    action: Any
    reward: float
    info: Mapping[str, Any]  # the environment may change it at its next step
    next_observation: Any
    terminated: bool
    truncated: bool
    masks: Array | None  # [2, choices]: the observation's and the next one's, if they lie beside those
    declared: SpacePair | None  # the environment's own spaces, if it has Gymnasium's


def step_in(
    rollout: Trajectory,
    lane: int,
    spaces: Spaces,
    who: tuple[int, str, Hashable | None],
    info: Mapping[str, Any],
    declared: SpacePair | None,
) -> Step:
    """A lane's first. `who` is the episode, the behavior and the agent."""
    pairs = zip(rollout.observations, rollout.next_observations, strict=True)
    both = tuple(np.stack([before[0, lane], after[0, lane]]) for before, after in pairs)
    observation, next_observation = spaces.env_observations(both)
    return Step(
        *who,
        rollout.episode_steps.item(0, lane),
        spaces,
        observation,
        spaces.env_actions(rollout.actions[0, lane : lane + 1])[0],
        rollout.rewards.item(0, lane),
        info,
        next_observation,
        rollout.terminated.item(0, lane),
        rollout.truncated.item(0, lane),
        both[-1] if spaces.masked and not spaces.observations[-1].path else None,
        declared,
    )


def completed_steps(
    episode: int, sample: Sample, spec: EnvSpec, environments: SerialEnvironments
) -> Iterator[Step]:
    """Those of one environment's sample, which stopped at the first tick that completed any."""
    last_infos = {(report.behavior, report.agent): report.episode.info for report in sample.episodes}
    (own,) = environments.environments
    for name, rollout in sample.rollouts.items():
        for lane, agent in enumerate(spec.agents.get(name, [None]) if rollout.steps else ()):
            if rollout.valid is None or rollout.valid[0, lane]:
                info = (
                    last_infos[name, agent] if (name, agent) in last_infos else environments.info(name, lane)
                )
                declared = (
                    own.agents[agent] if spec.agents else (own.env.observation_space, own.env.action_space)
                )
                yield step_in(rollout, lane, spec.spaces[name], (episode, name, agent), info or {}, declared)
