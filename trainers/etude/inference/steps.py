"""An evaluation's steps one by one, each with its `info`."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from etude.core.spaces import Spaces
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


def completed_steps(
    episode: int, sample: Sample, spec: EnvSpec, environments: SerialEnvironments
) -> Iterator[Step]:
    """Those of one environment's sample, which stopped at the first tick that completed any."""
    last_infos = {(report.behavior, report.agent): report.episode.info for report in sample.episodes}
    for name, rollout in sample.rollouts.items():
        if not rollout.steps:
            continue
        spaces = spec.spaces[name]
        observations = spaces.env_observations(tuple(leaf[0] for leaf in rollout.observations))
        actions = spaces.env_actions(rollout.actions[0])
        for lane, agent in enumerate(spec.agents.get(name, [None])):
            if rollout.valid is None or rollout.valid[0, lane]:
                info = (
                    last_infos[name, agent] if (name, agent) in last_infos else environments.info(name, lane)
                )
                number, reward = rollout.episode_steps.item(0, lane), rollout.rewards.item(0, lane)
                yield Step(
                    episode,
                    name,
                    agent,
                    number,
                    spaces,
                    observations[lane],
                    actions[lane],
                    reward,
                    info or {},
                )
