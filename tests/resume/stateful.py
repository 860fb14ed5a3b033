"""A config in which every part has state to lose, and how to compare its runs."""

from pathlib import Path

import psutil
import pytest

import etude
from tests.support.faults import arm
from tests.support.running import clockless, status, support, tiny, weights

RUN = Path("results/ppo")
SABOTEUR, DRIFT = support("faults.py:Saboteur"), support("faults.py:DeclaredDrift")


def uniform(low, high):
    return {"sampler_type": "uniform", "sampler_parameters": {"min_value": low, "max_value": high}}


def stateful(trainer="ppo", behavior=None, env_settings=None, **top):
    """Four environments take 256 steps each. Replay wraps at step 400, and the last lesson starts at 768."""
    env, mass, length = (
        ("Pendulum-v1", "m", "l") if trainer == "sac" else ("CartPole-v1", "masspole", "length")
    )
    by_reward = {"measure": "reward", "threshold": -1e6, "min_lesson_length": 16}
    by_progress = {"measure": "progress", "threshold": 0.74, "require_reset": True}
    lessons = [
        {"name": "first", "value": 1.0, "completion_criteria": by_reward},
        {"name": "second", "value": uniform(0.6, 0.9), "completion_criteria": by_progress},
        {"name": "third", "value": 0.5},
    ]
    evaluating = {"class": SABOTEUR, "kwargs": {"stage": "evaluation"}}
    return tiny(
        trainer,
        env,
        {"checkpoint_interval": 200, "network_settings": {"normalize": True}, **(behavior or {})},
        {"max_episode_steps": 23, "wrappers": [DRIFT, SABOTEUR], **(env_settings or {})},
        **{
            "environment_parameters": {mass: uniform(0.1, 0.5), length: {"curriculum": lessons}},
            "evaluation": {"interval": 256, "episodes": 2, "wrappers": [evaluating]},
            "callbacks": [support("faults.py:Odometer")],
            **top,
        },
    )


def interrupted(config, at, **options):
    arm("KeyboardInterrupt", at)
    with pytest.raises(KeyboardInterrupt):
        etude.learn(config, **options)
    assert status(RUN)["status"] == "interrupted"


def outcome(folder=RUN):
    """All that must not depend on how a run was stopped."""
    saved = status(folder)
    return {
        "rows": clockless(folder),
        "weights": weights(folder),
        "best weights": weights(folder, "best"),
        "status": [saved[key] for key in ("status", "reason", "exact_resume", "lessons")],
    }


def contents(folder="results"):
    """Every folder and file, with its bytes and the time it was written."""
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)
        for path in Path(folder).rglob("*")
        if ".locks" not in path.parts
    }


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
