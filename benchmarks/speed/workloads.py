"""The work that every trainer is given. Both Etude's config and the peers' arguments follow from it."""

from typing import Any, NamedTuple


class Workload(NamedTuple):
    name: str
    trainer: str
    env: str
    num_envs: int
    width: int  # of both hidden layers
    batch: int
    per_iteration: int  # steps
    updates: int  # gradient steps per iteration
    report_every: int  # steps
    peers: tuple[str, ...] = ("sb3", "sbx")
    warm_up: int = 0  # steps before the first update
    backend: str = "auto"  # Etude's; every peer but rejax steps Gymnasium's environment

    @property
    def epochs(self) -> int:
        return self.updates * self.batch // self.per_iteration


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("ppo-small", "ppo", "CartPole-v1", 8, 64, 64, 2048, 320, 2048),
        Workload("ppo-wide", "ppo", "CartPole-v1", 64, 128, 1024, 8192, 24, 8192),
        Workload("sac", "sac", "Pendulum-v1", 1, 256, 256, 1, 1, 50, ("sb3", "sbx", "rltools"), 10_000),
        Workload("sac-small", "sac", "Pendulum-v1", 1, 64, 100, 1, 1, 500, ("rltools",), 10_000),
        Workload("dqn", "dqn", "CartPole-v1", 1, 256, 64, 256, 128, 512, warm_up=256),
        Workload("jax-small", "ppo", "CartPole-v1", 4, 64, 128, 512, 16, 16384, ("rejax",), 0, "gymnax"),
        Workload(
            "jax-wide", "ppo", "CartPole-v1", 1024, 64, 1024, 32768, 128, 32768, ("rejax",), 0, "gymnax"
        ),
        Workload(
            "jax-wide-1", "ppo", "CartPole-v1", 1024, 64, 1024, 32768, 32, 65536, ("rejax",), 0, "gymnax"
        ),
    ]
}
WORKLOADS |= {
    f"{name}-{backend}": WORKLOADS[name]._replace(name=f"{name}-{backend}", backend=backend, peers=(peer,))
    for name, backend, peer in [("ppo-wide", "vector", "sb3"), ("sac-small", "gymnax", "rltools")]
}
WHOLE_STEPS = 99_840
REPLAY_STEPS = 100_000

_MASSES = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 0.05, "max_value": 0.2}}
_PASSED = {"measure": "reward", "threshold": 100, "min_lesson_length": 100}
_LESSONS = [{"name": "long", "value": 0.6, "completion_criteria": _PASSED}, {"name": "usual", "value": 0.5}]
RANDOMIZED = {"masspole": _MASSES, "length": {"curriculum": _LESSONS}}  # CartPole's parameters


def etude_config(work: Workload) -> dict[str, Any]:
    hyperparameters: dict[str, Any] = {"batch_size": work.batch, "learning_rate_schedule": "constant"}
    if work.trainer == "ppo":
        hyperparameters |= {"buffer_size": work.per_iteration, "num_epoch": work.epochs, "beta": 0}
    else:
        hyperparameters |= {
            "buffer_size": REPLAY_STEPS,
            "buffer_init_steps": work.warm_up,
            "train_freq": work.per_iteration,
            "steps_per_update": work.per_iteration / work.updates,
        }
    if work.trainer == "dqn":  # as in the peers; and past exploring early, so that acting is timed too
        hyperparameters |= {"double_q": False, "exploration_fraction": 0}
    behavior = {
        "trainer_type": work.trainer,
        "max_steps": 10_000_000,
        "summary_freq": work.report_every,
        "time_horizon": work.per_iteration,
        "hyperparameters": hyperparameters,
        "network_settings": {
            "hidden_units": work.width,
            "activation": "tanh" if work.trainer == "ppo" else "relu",
        },
    }
    environment = {"num_envs": work.num_envs, "seed": 1}
    environment |= {} if work.backend == "auto" else {"backend": work.backend}
    return {"behaviors": {work.env: behavior}, "env_settings": environment}
