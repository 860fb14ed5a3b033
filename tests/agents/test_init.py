"""`etude init` and `etude check` on games."""

from pathlib import Path

import pytest
import yaml

import etude
from tests.support.invoking import checked, put
from tests.support.running import support
from tests.support.scoring import invoke

GAMES = """
from tests.support.teams import Nim, Scripted

def sides():
    return Scripted(dict.fromkeys(["red_0", "red_1", "blue_0"], (0, 4)))

def uneven():
    return Scripted(dict.fromkeys(["bot_0", "bot_1", "bot_2"], (0, 4)), sizes={"bot_1": 3})

def team():
    return Scripted(dict.fromkeys(["ann", "bob"], (0, 4)))

def colours():
    return Nim(["red_0", "blue_0"])
"""


def starter(*arguments):
    put("mine.py", GAMES)
    Path("c.yaml").write_text(invoke("init", *arguments).stdout)
    return yaml.safe_load(Path("c.yaml").read_text())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "behaviors", "agents", "is_duel"),
    [
        (["mine.py:sides", "--trainer", "poca"], ["red", "blue"], None, False),
        (
            ["mine.py:uneven"],
            ["bot_0", "bot_1"],
            {"bot_0": "bot_0", "bot_2": "bot_0", "bot_1": "bot_1"},
            False,
        ),
        (["mine.py:team"], ["player"], None, False),
        (["mine.py:colours", "--trainer", "dqn"], ["player"], None, True),
        ([support("teams.py:Nim")], ["player"], None, True),
        (["classic/tictactoe_v3", "--backend", "pettingzoo"], ["player"], None, True),
    ],
)
def test_a_games_starter_trains_as_it_stands(arguments, behaviors, agents, is_duel):
    config = starter(*arguments)
    assert (list(config["behaviors"]), config["env_settings"].get("agents")) == (behaviors, agents)
    assert "terminations" not in Path("c.yaml").read_text()
    assert not invoke("check", "c.yaml").stderr
    resolved = checked("c.yaml")
    assert [bool(it.get("self_play")) for it in resolved["behaviors"].values()] == [is_duel] * len(behaviors)
    run = etude.learn("c.yaml", overrides={"max_steps": 1, "threads": 1})
    assert (run.status, run.behaviors) == ("finished", behaviors)
    assert ("evaluation/win_rate" in run.results[-1]) == is_duel


def test_the_comments_say_who_sees_what():
    starter("mine.py:uneven")
    assert Path("c.yaml").read_text().splitlines()[1:7] == [
        "# The behavior 'bot_0' acts for 'bot_0', 'bot_2'.",
        "# Observations: 2 continuous numbers, from 0 to 1000",
        "# Actions: 1 discrete value, from 0 to 2",
        "#",
        "# The behavior 'bot_1' acts for 'bot_1'.",
        "# Observations: 3 continuous numbers, from 0 to 1000",
    ]
