"""Stand-ins for Unity builds."""

import json
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def build(game, path="builds/Game.x86_64", **options):
    """Write an executable that plays this game, and return its path. `options` are the game's."""
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    call = f"main({game!r}, {str(path.parent)!r}, sys.argv[1:], **{options!r})"
    lines = [f"#!{sys.executable}", "import sys", f"sys.path.insert(0, {str(ROOT)!r})"]
    path.write_text("\n".join([*lines, "from tests.support.unity.player import main", call, ""]))
    path.chmod(0o755)
    return str(path)


def journals(folder="builds"):
    """What each player that was started has noted, in the order of their starts."""
    every = [
        list(map(json.loads, file.read_text().split("\n")[:-1])) for file in Path(folder).glob("*.jsonl")
    ]
    return sorted(filter(None, every), key=lambda events: events[0]["time"])


def noted(journal, event):
    return [it for it in journal if it["event"] == event]
