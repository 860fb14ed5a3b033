"""The turn-based game in docs/environments.md, and what happens if its last line is left out."""

import sys
from pathlib import Path

import pytest

from tests.docs.test_docs import blocks
from tests.support.players import lines
from tests.support.running import ROOT, write
from tests.support.scoring import invoke

GAME, CHECK = (it for it in blocks(ROOT / "docs/environments.md", "python") if "Sticks" in it)
FORGETFUL = GAME.replace("self._accumulate_rewards()", "pass")
OWN_LAST = """
    def last(self):
        seen, _, *rest = super().last()
        return seen, self.rewards[self.agent_selection], *rest
"""


def arguments(name, source):
    Path(f"{name}.py").write_text(source)
    config = write({"env_settings": {"env": f"{name}.py:Sticks"}})
    return config, "--policy=random", "--opponent=random"


@pytest.mark.filterwarnings("ignore")  # PettingZoo's advice on style
def test_the_game_passes_pettingzoos_test_and_pays_its_winner(monkeypatch):
    (line,) = lines(*arguments("sticks", GAME))
    assert (line["episode_reward_min"], line["episode_reward_max"], line["draw_rate"]) == (-1, 1, 0)
    monkeypatch.syspath_prepend(".")
    exec(CHECK, {})
    del sys.modules["sticks"]


def test_rewards_that_reach_no_agent_are_refused():
    refused = invoke("eval", *arguments("forgetful", FORGETFUL), status=2)
    assert "must end with self._accumulate_rewards()" in " ".join(refused.stderr.split())


def test_a_game_with_its_own_last_need_not_accumulate():
    (line,) = lines(*arguments("own_last", FORGETFUL + OWN_LAST))
    assert line["episode_reward_min"] == -1
