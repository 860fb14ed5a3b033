"""The rows of `--episodes-out` and `--trace`."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from etude.core.info import DEEPEST, number
from etude.core.measure_names import GROUP_REWARD
from etude.core.measures import measured
from etude.core.spaces import Leaf
from etude.inference.steps import Step
from etude.runs.rows import Row
from etude.scoring.playing import Match
from etude.scoring.score import Score

_OUTCOMES = {1: "win", 0: "draw", -1: "loss"}


def episode_rows(score: Score) -> Iterator[Row]:
    for seed, game in enumerate(score.games, score.first_seed):
        for report in game:
            episode = report.episode
            row = {
                "run": score.player.name,
                "seed": seed,
                **_who(score.behavior, report.agent),
                "reward": episode.reward,
                "length": episode.length,
                "terminated": episode.terminated,
                "truncated": episode.truncated,
                **_team(score, seed - score.first_seed),
                **_parameters(episode.parameters),
                **_scalars(episode.info, "info"),
            }
            for measure in (it for it in score.reported if it != GROUP_REWARD):
                value = number(measured(report, measure))
                is_zero = measure in score.tallies and score.tallies[measure].zero_if_absent
                row.setdefault(measure, 0.0 if value is None and is_zero else value)
            yield row


def step_row(match: Match, step: Step, names_the_run: bool) -> Row:
    return {
        **({"run": match.player.name} if names_the_run else {}),
        **_parameters(match.parameters),
        "episode": step.episode,
        **_who(match.contest.named_behavior, step.agent),
        "step": step.number,
        **_elements(step.spaces.observations, step.observation, "observation"),
        **_elements(step.spaces.actions, step.action, "action"),
        "reward": step.reward,
        **_scalars(step.info, "info"),
    }


def _who(behavior: str | None, agent: object) -> Row:
    return {key: str(it) for key, it in (("behavior", behavior), ("agent", agent)) if it is not None}


def _team(score: Score, game: int) -> Row:
    """How the game went for the scored agents, if they are all on one team."""
    row: Row = {}
    if len(teams := score.teams[game]) == 1:
        if score.has_opponent:
            row["outcome"] = _OUTCOMES[teams[0].outcome]
        if GROUP_REWARD in score.tallies:
            row[GROUP_REWARD] = teams[0].group_reward or 0.0
    return row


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
