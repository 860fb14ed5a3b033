"""Configs for the stand-ins, and runs that listen for them on a chosen port."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from etude.environments.unity.server import Server
from etude.errors import SettingsError
from tests.support.running import learning, tiny
from tests.support.unity import build
from tests.support.waiting import wait_until


def on_unity(
    game="Ledger", names=("Clerk",), trainer="ppo", behavior=None, env_settings=None, top=None, **options
):
    """A config that trains these behaviors in moments, on a new build. `options` are the game's."""
    own = {"max_steps": 256, "summary_freq": 128, **(behavior or {})}
    environment = {"num_envs": 1, "timeout_wait": 30, **(env_settings or {})}
    config = tiny(trainer, build(game, **options), own, environment, **(top or {}))
    return config | {"behaviors": dict.fromkeys(names, config["behaviors"]["Agent"])}


def free_port():
    """Below the ports that systems hand out, any of which another socket may get before the run listens."""
    for port in range(7000 + os.getpid() % 2000, 10000):  # each process of tests has its own
        with suppress(SettingsError):
            Server(port).close()
            return port
    raise AssertionError("No port is free.")


@contextmanager
def listening(*arguments):
    """`learn` on the run `r`, with its standard error in the file `talk`."""
    with Path("talk").open("w") as talk, learning(*arguments, "--run-id=r", stderr=talk) as process:
        yield process


def press_play(game, port, process):
    """Play `game` as the editor would, once the process of `listening` asks for it."""
    wait_until(lambda: "Press Play" in Path("talk").read_text(), process, "talk")
    subprocess.run([game, "--mlagents-port", str(port)], check=True)
