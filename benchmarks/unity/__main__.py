"""Unity, on stand-ins: `python -m benchmarks.unity scores`, `exchange` or `fidelity`.

The last two install mlagents-envs, which listens on every interface. So they run it in a network namespace
that has only loopback, and need Linux with `unshare` and `ip`. They also need `python3.10`, or its path in
PEER_PYTHON: on a later Python, the old protobuf of mlagents-envs is pure Python, and five times as slow.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.training import OUT, ROOT, train
from etude.core.episode import ParameterDraw
from etude.environments.making import EnvConfig
from etude.environments.probing import spec_of_scene
from etude.settings import for_training, load
from etude.training.unity import opened
from tests.support.running import rows
from tests.support.unity import build, journals, noted

HERE, WORK = Path(__file__).parent, OUT / "unity"
LAST_LESSON = "environment_parameters.big_wall_height=8"
# For each run: its game and that game's options, any changes to the game's config, and what is scored.
TASKS = {
    "WallJump": ("WallJump", {"big_share": 1}, [], "BigWallJump", "episode_reward_mean"),
    "WallJump-no-lessons": (
        "WallJump",
        {"big_share": 1},
        [LAST_LESSON],
        "BigWallJump",
        "episode_reward_mean",
    ),
    "Visual3DBall": ("Visual3DBall", {"side": 24}, [], "Visual3DBall", "episode_reward_mean"),
    "SoccerTwos": ("SoccerTwos", {"fields": 8}, [], "SoccerTwos", "win_rate"),
    "Sorter": ("Sorter", {}, [], "Sorter", "episode_reward_mean"),
}
LEDGER = {"churn": True, "arrivals": [[9, "Late", 1, 5], [9, "Late", 1, 5]]}


def scores(options: argparse.Namespace) -> None:
    for name in options.only or TASKS:
        game, own, changes, behavior, key = TASKS[name]
        path, values = build(game, WORK / "builds" / name / "Game.x86_64", **own), []
        for seed in options.seeds:
            assignments = [f"env_settings.env={path}", *changes]
            folder = train(HERE / "configs" / f"{game}.yaml", WORK / "results", name, seed, assignments)
            values.append(
                [row for row in rows(folder) if row["behavior"] == behavior][-1][f"evaluation/{key}"]
            )
        print(name, key, *(f"{it:.2f}" for it in values), f"mean {statistics.fmean(values):.2f}", flush=True)


def exchange(options: argparse.Namespace) -> None:
    path = WORK / "builds" / "Instant.x86_64"
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"#!{sys.executable}", "import sys", f"sys.path.insert(0, {str(ROOT)!r})"]
    port = "sys.argv[sys.argv.index('--mlagents-port') + 1]"
    path.write_text("\n".join([*lines, "from benchmarks.unity.instant import main", f"main({port})"]))
    path.chmod(0o755)
    rounds = [(_own_exchanges(path, 3000), _peer("exchanges", path, 3000)) for _ in range(options.rounds)]
    for index, what in enumerate(("By the clock", "The trainer's CPU")):
        own, theirs = (statistics.median(it[side][index] for it in rounds) / 3000 * 1e6 for side in (0, 1))
        print(f"{what}: Etude {own:.0f} us, mlagents-envs {theirs:.0f} us, ratio {own / theirs:.2f}")


def fidelity(options: argparse.Namespace) -> None:
    games = [(name, {}) for name in ("3DBall", "WallJump", "Hallway", "Visual3DBall", "Sorter", "SoccerTwos")]
    games += [("Visual3DBall", {"side": 12, "options": {"compressed": False}}), ("Ledger", LEDGER)]
    games += [("Ledger", {"api": "1.0.0", "continuous": 0})]
    for game, own in games:
        shutil.rmtree(folder := WORK / "builds" / "fidelity", ignore_errors=True)
        print(game, own, _peer("play", build(game, folder / "Game.x86_64", **own), 60))
        (journal,) = journals(folder)
        assert [it["values"] for it in noted(journal, "engine")] == [[80, 80], [1], [20.0], [-1], [60]]
        assert [it.get("numbers", it.get("value")) for it in noted(journal, "parameter")] == [3, [4, 5]]
        assert noted(journal, "welcome")[0]["seed"] == 7 and journal[-1]["event"] in ("closed", "cut off")


def _own_exchanges(path: Path, count: int) -> tuple[float, float]:
    settings = for_training(load({"env_settings": {"env": str(path), "seed": 1}}))
    with opened(settings, None) as game:
        unity = game.environments
        unity.adopt(spec_of_scene(EnvConfig.of(settings), game.scene, {}, {}))
        unity.admit(lambda _: (ParameterDraw({}), None))
        for repeats in (200, count):
            began = time.perf_counter(), time.process_time()
            for _ in range(repeats):
                unity.step()
        return time.perf_counter() - began[0], time.process_time() - began[1]


def _peer(*arguments: object) -> object:
    python = WORK / "peer" / "bin" / "python"
    if not (WORK / "peer" / "installed").exists():
        subprocess.run([os.environ.get("PEER_PYTHON", "python3.10"), "-m", "venv", WORK / "peer"], check=True)
        for packages in (
            ["protobuf==3.20.3", "grpcio", "numpy", "pillow", "setuptools"],
            ["--no-deps", "--ignore-requires-python", "mlagents-envs==1.1.0"],
        ):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (WORK / "peer" / "installed").touch()
    apart = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*apart, python, HERE / "peer.py", *map(str, arguments)]
    environment = {name: it for name, it in os.environ.items() if not name.lower().endswith("_proxy")}
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment)
    *warnings, answer = done.stdout.splitlines()
    sys.stderr.writelines(f"{line}\n" for line in warnings)
    return json.loads(answer)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scores", "exchange", "fidelity"])
    parser.add_argument("--only", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(11, 16))
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    {"scores": scores, "exchange": exchange, "fidelity": fidelity}[given.what](given)
