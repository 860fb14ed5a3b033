"""Splitting a sampler's state among several that each have a share of the environments, and joining again."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from etude.core.trajectory import Trajectory, joined
from etude.environments.lanes import EnvSpec
from etude.sampling.records import LaneState, Sample, SamplerState, joined_lanes


def share_of(state: SamplerState, spec: EnvSpec, share: range) -> SamplerState:
    def own(name: str) -> LaneState:
        return joined_lanes([state.lanes[name]], lambda arrays: arrays[0][spec.lanes(name, share)])

    lanes = {name: own(name) for name in state.lanes}
    return SamplerState(state.ticks, state.logs[share.start : share.stop], lanes)


def joined_states(states: Sequence[SamplerState]) -> SamplerState:
    lanes = {
        name: joined_lanes([it.lanes[name] for it in states], np.concatenate) for name in states[0].lanes
    }
    logs = tuple(log for state in states for log in state.logs)
    return SamplerState(max(state.ticks for state in states), logs, lanes)


def joined_samples(samples: Sequence[Sample]) -> Sample:
    return Sample(
        {name: _side_by_side([it.rollouts[name] for it in samples]) for name in samples[0].rollouts},
        sorted((report for sample in samples for report in sample.episodes), key=lambda report: report.tick),
        joined_states([sample.state for sample in samples]),
        max(sample.stepping_seconds for sample in samples),
        sorted((report for sample in samples for report in sample.teams), key=lambda report: report.tick),
        {name: sum(it.opponent_steps[name] for it in samples) for name in samples[0].opponent_steps},
    )


def _side_by_side(parts: Sequence[Trajectory]) -> Trajectory:
    rows = max(len(part.rewards) for part in parts)
    return joined(
        [part.padded(rows) for part in parts],
        partial(np.concatenate, axis=1),
        np.concatenate([part.memory for part in parts]),
    )
