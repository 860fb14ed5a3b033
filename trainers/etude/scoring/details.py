"""The rows of `--episodes-out` and `--trace`."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from etude.core.info import DEEPEST, number
from etude.core.measures import measured
from etude.core.spaces import Leaf
from etude.inference.steps import Step
from etude.runs.rows import Row
from etude.scoring.playing import Match
from etude.scoring.score import Score


def episode_rows(score: Score) -> Iterator[Row]:
    for seed, game in enumerate(score.games, score.first_seed):
        for report in game:
            episode = report.episode
            row = {
                "run": score.player.name,
                "seed": seed,
                **_agent(report.agent),
                "reward": episode.reward,
                "length": episode.length,
                "terminated": episode.terminated,
                "truncated": episode.truncated,
                **_parameters(episode.parameters),
                **_scalars(episode.info, "info"),
            }
            for measure in score.reported:
                value = number(measured(report, measure))
                is_zero = measure in score.tallies and score.tallies[measure].zero_if_absent
                row.setdefault(measure, 0.0 if value is None and is_zero else value)
            yield row


def step_row(match: Match, step: Step, names_the_run: bool) -> Row:
    return {
        **({"run": match.player.name} if names_the_run else {}),
        **_parameters(match.parameters),
        "episode": step.episode,
        **_agent(step.agent),
        "step": step.number,
        **_elements(step.spaces.observations, step.observation, "observation"),
        **_elements(step.spaces.actions, step.action, "action"),
        "reward": step.reward,
        **_scalars(step.info, "info"),
    }


def _agent(agent: object) -> Row:
    return {} if agent is None else {"agent": str(agent)}


def _parameters(values: Mapping[str, Any]) -> Row:
    """A value may be an infinity or a date, which JSON lacks."""
    strict = json.loads(json.dumps(dict(values), default=str, skipkeys=True), parse_constant=str)
    return {f"parameters/{name}": value for name, value in strict.items()}


def _elements(leaves: Sequence[Leaf], whole: Any, prefix: str) -> Row:
    row: Row = {}
    for leaf in leaves:
        if leaf.kind != "image" and leaf.is_observed:
            name, values = "/".join(map(str, (prefix, *leaf.path))), np.ravel(leaf.pick(whole))
            if values.dtype == np.float32:
                values = values.astype(str).astype(float)  # 0.1, and not 0.10000000149011612
            elif values.dtype == bool:
                values = values.astype(int)  # as a mask is, whoever plays
            row |= {f"{name}/{index}": value for index, value in enumerate(values.tolist())}
    return row


def _scalars(info: Mapping[Any, Any], prefix: str, depth: int = DEEPEST) -> Row:
    """Each finite number, boolean and text, under the key that results would give it."""
    row: Row = {}
    for key, value in info.items():
        if isinstance(value, np.generic | np.ndarray) and value.size == 1:
            value = value.item()
        if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
            row[f"{prefix}/{key}"] = value
        elif depth and isinstance(value, Mapping):
            for inner, one in _scalars(value, f"{prefix}/{key}", depth - 1).items():
                row.setdefault(inner, one)
    return row
