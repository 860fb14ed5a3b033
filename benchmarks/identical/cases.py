"""The configs. Together they reach each trainer, kind of space and feature that changes what is learned."""

from typing import Any

from benchmarks.training import ROOT

MAX_STEPS = 1024

_HYPERPARAMETERS = {
    "ppo": {"batch_size": 32, "buffer_size": 128, "num_epoch": 2},
    "sac": {"batch_size": 32, "buffer_size": 400, "steps_per_update": 4, "train_freq": 32},
    "dqn": {"batch_size": 32, "buffer_size": 400, "train_freq": 32, "target_update_interval": 100},
}
_MIXED = f"{ROOT}/benchmarks/identical/mixed.py:Mixed"
_CATCH = f"{ROOT}/configs/environments/catch.py:Catch"
_PIXELS = {
    "env_kwargs": {"render_mode": "rgb_array"},
    "wrappers": ["gymnasium.wrappers:AddRenderObservation"],
}
_SMALL = {"network_settings": {"hidden_units": 8, "num_layers": 1}}
_ODD = {"extrinsic": {"strength": 0.37, "clip": 4.1, "gamma": 0.9}}
_RESET = {"measure": "progress", "threshold": 0.3, "require_reset": True}
_UNIFORM = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 0.4, "max_value": 0.9}}
_LESSONS = {
    "environment_parameters": {
        "length": {
            "curriculum": [
                {"name": "fixed", "value": 1.0, "completion_criteria": _RESET},
                {"name": "drawn", "value": _UNIFORM},
            ]
        }
    },
    "evaluation": {"interval": 256, "episodes": 3},
}
_EVALUATED = {"evaluation": {"interval": 512, "episodes": 2}}


def _config(
    trainer: str,
    env: str,
    hyper: dict[str, Any] | None = None,
    network: dict[str, Any] | None = None,
    signals: dict[str, Any] | None = None,
    environment: dict[str, Any] | None = None,
    **top: Any,
) -> dict[str, Any]:
    behavior = {
        "trainer_type": trainer,
        "max_steps": MAX_STEPS,
        "summary_freq": 256,
        "time_horizon": 10,
        "hyperparameters": _HYPERPARAMETERS[trainer] | (hyper or {}),
        "network_settings": {"hidden_units": 16, **(network or {})},
        "reward_signals": signals or {"extrinsic": {}},
    }
    own = {"env": env, "num_envs": 4, "seed": 1, "max_episode_steps": 23, **(environment or {})}
    return {"behaviors": {"Agent": behavior}, "env_settings": own, "threads": 1, **top}


CASES = {
    "ppo-lessons": _config("ppo", "CartPole-v1", **_LESSONS),
    "ppo-normalize": _config("ppo", "Pendulum-v1", {"normalize_reward": True}, {"normalize": True}, _ODD),
    "ppo-memory": _config(
        "ppo", _MIXED, network={"memory": {"sequence_length": 4, "memory_size": 8}}, **_EVALUATED
    ),
    "ppo-signals": _config(
        "ppo", _MIXED, {"shared_critic": True}, signals=_ODD | {"curiosity": _SMALL, "rnd": _SMALL}
    ),
    "ppo-images": _config("ppo", _CATCH, environment=_PIXELS),
    "ppo-workers": _config("ppo", "CartPole-v1", environment={"num_workers": 2}, **_LESSONS),
    "sac-normalize": _config("sac", "Pendulum-v1", {"buffer_init_steps": 100}, {"normalize": True}, _ODD),
    "sac-each-step": _config(
        "sac", "Pendulum-v1", {"steps_per_update": 1, "train_freq": None}, environment={"num_envs": 1}
    ),
    "sac-masks": _config("sac", _MIXED, {"steps_per_update": 2.5}, **_EVALUATED),
    "dqn-n-step": _config("dqn", "CartPole-v1", {"n_step": 3}, signals=_ODD, **_LESSONS),
    "dqn-masks": _config("dqn", "Taxi-v4", {"double_q": False}),
    "dqn-workers": _config("dqn", "CartPole-v1", environment={"num_workers": 2}),
}
