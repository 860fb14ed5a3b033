"""From a case to a config that trains in moments."""

from pathlib import Path
from typing import Any

from benchmarks.combinations import unity
from benchmarks.combinations.features import Case
from benchmarks.combinations.toys import AGENTS

Config = dict[str, Any]
STEPS = 288
_HERE = Path(__file__).parent
_TOYS = {
    "gymnasium": "toys.py:Single",
    "vector": "toys.py:Vector",
    "parallel": "toys.py:Parallel",
    "turns": "toys.py:Turns",
    "jax": "pure.py:Pure",
    "gymnax": "pure.py:Gymnax",
}
# By whether it has images, and continuous actions.
_POOL_TASKS = {(0, 0): "CartPole-v1", (0, 1): "Pendulum-v1", (1, 0): "Pong-v5", (1, 1): "CarRacing-v3"}
_ON_POLICY = {"batch_size": 16, "buffer_size": 32, "num_epoch": 1}
_OFF_POLICY = {"batch_size": 16, "buffer_size": 120, "steps_per_update": 8, "train_freq": 16}
_SMALL = {"hidden_units": 8, "num_layers": 1}
_EAGER = {"step": 0.01, "widen_above": -1e4, "narrow_below": -2e4, "episodes": 1}


def config_of(case: Case, folder: Path) -> Config:
    """A Unity case's build is written into the folder, and demonstrations are sought there."""
    behaviors = {"Walker": _behavior(case, str(folder / "demos"))}
    seats = dict.fromkeys(AGENTS, "Walker")
    if case["behaviors"] == "two":  # a team each
        behaviors["Other"] = _plain("ppo", case)
        seats |= {"blue_0": "Other", "blue_1": "Other"}
    if case["behaviors"] == "fixed":  # one in each team
        behaviors["Other"] = {"policy": "random"}
        seats |= {"red_1": "Other", "blue_1": "Other"}
    return {
        "behaviors": behaviors,
        "env_settings": _environment(case, seats, folder),
        "environment_parameters": {"wind": _parameter(case)},
        "evaluation": {"interval": 2 * STEPS // 3, "episodes": 2},
        "threads": 1,
    }


def _plain(trainer: str, case: Case) -> Config:
    return {
        "trainer_type": f"{_HERE}/plugins.py:Robust" if trainer == "plugin" else trainer,
        "hyperparameters": dict(_ON_POLICY if trainer in ("ppo", "poca") else _OFF_POLICY),
        "network_settings": _SMALL | {"normalize": True},
        "reward_signals": {"extrinsic": {}},
        "self_play": {"save_steps": 40, "swap_steps": 30, "team_change": 60}
        if case["self_play"] == "on"
        else None,
        "max_steps": STEPS,
        "summary_freq": 32,
        "checkpoint_interval": 75,
    }


def _behavior(case: Case, demos: str) -> Config:
    behavior = _plain(case["trainer"], case)
    hyper, network, signals = (
        behavior[it] for it in ("hyperparameters", "network_settings", "reward_signals")
    )
    signal = {"strength": 0.1, "network_settings": _SMALL}
    for value, (section, key, setting) in {
        ("memory", "on"): (network, "memory", {"sequence_length": 4, "memory_size": 8}),
        ("encoder", "portable"): (network, "encoder", f"{_HERE}/plugins.py:Portable"),
        ("encoder", "jax"): (network, "encoder", f"{_HERE}/plugins.py:InJax"),
        ("critic", "keys"): (network, "critic_only", ["secret"]),
        ("critic", "parameters"): (network, "critic_parameters", True),
        ("hindsight", "on"): (hyper, "hindsight", {"strategy": "future"}),
        ("n_step", "on"): (hyper, "n_step", 3),
        ("signal", "curiosity"): (signals, "curiosity", signal),
        ("signal", "rnd"): (signals, "rnd", signal),
        ("imitation", "gail"): (signals, "gail", signal | {"demo_path": demos, "use_actions": True}),
        ("imitation", "replay"): (hyper, "demonstrations", {"demo_path": demos}),
        ("imitation", "cloning"): (behavior, "behavioral_cloning", {"demo_path": demos, "pretrain_steps": 2}),
    }.items():
        if value in case.items():
            section[key] = setting
    return behavior


def _environment(case: Case, seats: dict[str, str], folder: Path) -> Config:
    backend, continuous = case["backend"], case["actions"] == "continuous"
    form = {"continuous": continuous, "images": case["images"] == "on", "masks": case["masks"] == "on"}
    own: Config = {"seed": 1, "num_envs": 2, "num_workers": 2 * (case["workers"] == "on")}
    if backend == "unity":
        return own | {"env": unity.build(folder / "Toy.x86_64", seats, form), "num_envs": 1}
    if backend in ("parallel", "turns"):
        own["teams"] = [["red_*"], ["blue_*"]]
    if case["behaviors"] != "one":
        own["agents"] = seats
    if form["masks"]:
        own["action_mask_key"] = "action_mask"
    if backend == "envpool":
        task = _POOL_TASKS[form["images"], continuous]
        return own | {"env": task, "backend": backend}
    return own | {"env": f"{_HERE}/{_TOYS[backend]}", "env_kwargs": form}


def _parameter(case: Case) -> Config:
    is_pool = case["backend"] == "envpool"  # which has no physics to set, and one value for all its copies
    low, middle, high = (6, 7, 9) if is_pool else (0.0, 0.1, 0.2)
    span = {"min_value": low, "max_value": high}

    def sampler(kind: str, **parameters: Any) -> Config:
        return {"sampler_type": kind, "sampler_parameters": parameters}

    def lesson(value: float, **criteria: Any) -> Config:
        return {"name": f"wind of {value}", "value": value, "completion_criteria": criteria or None}

    lessons = [
        lesson(low, measure="reward", threshold=-1e4, min_lesson_length=3),
        lesson(middle, measure="progress", threshold=0.6, require_reset=True),
        lesson(high),
    ]
    parameter = {
        "constant": {"value": middle},
        "uniform": sampler("uniform", **span),
        "lessons": {"curriculum": lessons},
        "ramp": sampler("ramp", start_value=low, end_value=high),
        "adaptive": sampler("adaptive", start=middle, **span, **_EAGER),
        "prioritized": sampler("prioritized", **span),
    }[case["sampler"]]
    if is_pool:
        held = {"resampling_interval": 64} if case["sampler"] in ("uniform", "ramp") else {}
        return parameter | held | {"target": "kwargs.max_episode_steps", "integer": True}
    return parameter
