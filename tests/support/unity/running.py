"""Configs for the stand-ins."""

from tests.support.running import tiny
from tests.support.unity import build


def on_unity(
    game="Ledger", names=("Clerk",), trainer="ppo", behavior=None, env_settings=None, top=None, **options
):
    """A config that trains these behaviors in moments, on a new build. `options` are the game's."""
    own = {"max_steps": 256, "summary_freq": 128, **(behavior or {})}
    environment = {"num_envs": 1, "timeout_wait": 30, **(env_settings or {})}
    config = tiny(trainer, build(game, **options), own, environment, **(top or {}))
    return config | {"behaviors": dict.fromkeys(names, config["behaviors"]["Agent"])}
