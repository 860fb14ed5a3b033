"""The walk in docs/agents.md, from a game to playing against its policy."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.test_docs import SHORTENED, blocks, commands, run
from tests.support.running import ROOT, rows

PAGE = ROOT / "docs/agents.md"


@pytest.mark.slow
def test_a_reader_trains_tic_tac_toe_and_plays_a_game():
    Path("noughts.yaml").write_text(blocks(PAGE, "yaml")[0])
    Path("play.py").write_text(blocks(PAGE, "python")[0])
    run(["sh", "-ex"], SHORTENED + commands(PAGE))
    assert {"self_play/elo", "evaluation/win_rate"} <= rows("results/noughts")[-1].keys()
    assert Path("elo.png").read_bytes().startswith(b"\x89PNG")
    moves = "\n".join(["X", *"012345678"])
    played = subprocess.run(
        [sys.executable, "play.py"], input=moves, capture_output=True, text=True, check=True
    )
    assert played.stdout.startswith("0 1 2\n3 4 5\n6 7 8\nYour move: Type the number")
    assert re.search(r"(You win|A draw|You lose)\.\n$", played.stdout)
