"""Tiny configs with several behaviors, on the games of `teams.py`."""

from tests.support.running import support, tiny


def several(game, behaviors, env_settings=None, **top):
    """A tiny config. `behaviors` holds, for each name, a trainer or the behavior's own keys."""
    config = tiny(env=game if ":" in game else support(f"teams.py:{game}"), env_settings=env_settings, **top)
    config["behaviors"] = {}
    for name, own in behaviors.items():
        own = {"trainer_type": own} if isinstance(own, str) else own
        config["behaviors"][name] = tiny(own.get("trainer_type", "ppo"), behavior=own)["behaviors"]["Agent"]
    return config


def of(rows, behavior):
    return [row for row in rows if row["behavior"] == behavior]
