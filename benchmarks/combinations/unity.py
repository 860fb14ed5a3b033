"""The toy task as a stand-in for a Unity build."""

import json
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.combinations.toys import AGENTS, LIMIT, Rules
from tests.support.unity.academy import Academy, Agent, Game, camera, vector


class Walker(Agent):
    def __init__(self, academy: Academy, rules: Rules, behavior: str, team: int, group: int) -> None:
        super().__init__(academy, team, group)
        self.rules, self.behavior, self.continuous = rules, behavior, int(rules.continuous)
        self.branches = (3,) if rules.masks or not rules.continuous else ()

    def begin(self) -> None:
        self.state = self.rules.start(self.academy.random.uniform(-3, 3))
        self.wind = self.academy.parameter("wind", 0.0)
        self._forbid()

    def observe(self) -> list[Any]:
        picture = self.rules.observe(self.state).get("camera")
        return [vector(self.state.tolist()), *([] if picture is None else [camera(picture.T)])]

    def act(self, continuous: list[float], discrete: list[int]) -> None:
        action = {"push": sum(continuous)} | ({"pick": discrete[0]} if discrete else {})
        self.state, reward, arrived = self.rules.step(self.state, action, self.wind)
        self.reward, self.group_reward = float(reward), 0.125
        self._forbid()
        if arrived or self.state[2] == LIMIT:
            self.end(timed_out=not arrived)

    def _forbid(self) -> None:
        self.forbidden = [not it for it in self.rules.observe(self.state).get("action_mask", ())]


def build(path: Path, behaviors: dict[str, str], form: dict[str, bool]) -> str:
    """Write an executable that plays with these behaviors, by agent."""
    lines = [f"#!{sys.executable}", "import sys", f"sys.path.insert(0, {str(Path(__file__).parents[2])!r})"]
    call = f"play({json.dumps(behaviors)}, {form!r})"
    path.write_text("\n".join([*lines, f"from {__name__} import play", call, ""]))
    path.chmod(0o755)
    return str(path)


def play(behaviors: dict[str, str], form: dict[str, bool]) -> None:
    def game(academy: Academy) -> Game:
        teams = {name: int(name.startswith("blue")) for name in AGENTS}
        return Game(
            academy, [Walker(academy, Rules(**form), behaviors[it], n, n + 1) for it, n in teams.items()]
        )

    Academy(int(dict(pairwise(sys.argv))["--mlagents-port"])).play(game)
