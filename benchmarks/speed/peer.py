"""Run in the peers' environment: train one workload, and print a JSON line at each report, as Etude does.

python -m benchmarks.speed.peer PEER WORKLOAD THREADS
"""

import json
import os
import statistics
import sys
from typing import Any

from benchmarks.speed.workloads import REPLAY_STEPS, WHOLE_STEPS, WORKLOADS, Workload


def report(steps: int, **more: float) -> None:
    print(json.dumps({"timesteps_total": steps, **more}), flush=True)


def baselines(peer: str, work: Workload) -> None:
    """Stable-Baselines3 and SBX share their interface."""
    from stable_baselines3.common.env_util import make_vec_env

    network = {"net_arch": [work.width] * 2}
    if peer == "sbx":
        import sbx as library
    else:
        import stable_baselines3 as library

    if work.trainer == "ppo":
        options: dict[str, Any] = {"n_steps": work.per_iteration // work.num_envs, "n_epochs": work.epochs}
    else:
        options = {"train_freq": work.per_iteration, "gradient_steps": work.updates}
        options |= {"buffer_size": REPLAY_STEPS, "learning_starts": work.warm_up}
    if work.trainer == "dqn":
        options |= {"exploration_fraction": 1e-9, "target_update_interval": 1000}
    env = make_vec_env(work.env, work.num_envs, seed=1)
    model = getattr(library, work.trainer.upper())(
        "MlpPolicy", env, batch_size=work.batch, policy_kwargs=network, seed=1, **options
    )

    def on_step(*_: object) -> bool:
        """The first step after a multiple, so that the iteration's learning is in, as it is for Etude."""
        done = model.num_timesteps - work.num_envs
        if done and done % work.report_every == 0:
            report(done)
        return True

    model.learn(10_000_000, callback=on_step)


def whole() -> None:
    """RL Zoo's recipe for PPO on CartPole, which configs/ppo/CartPole.yaml also follows."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    recipe = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
    schedules = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
    model = PPO("MlpPolicy", make_vec_env("CartPole-v1", 8, seed=1), seed=1, **recipe, **schedules)
    model.learn(WHOLE_STEPS)
    report(
        WHOLE_STEPS, episode_reward_last100=statistics.mean(episode["r"] for episode in model.ep_info_buffer)
    )


def rltools(work: Workload) -> None:
    import gymnasium as gym
    from rltools import SAC

    def make() -> gym.Env:
        env = gym.wrappers.RescaleAction(gym.make(work.env), -1, 1)
        env.reset(seed=1)
        return env

    sizes = {
        f"{net}_{key}": size
        for net in ("ACTOR", "CRITIC")
        for key, size in (("BATCH_SIZE", work.batch), ("HIDDEN_DIM", work.width))
    }
    name = work.name.replace("-", "_")
    sizes["N_WARMUP_STEPS"] = work.warm_up
    state = SAC(make, enable_evaluation=False, interface_name=name, STEP_LIMIT=REPLAY_STEPS, **sizes).State(1)
    for steps in range(1, REPLAY_STEPS):
        state.step()
        if steps % work.report_every == 0:
            report(steps)


def main(peer: str, workload: str, threads: str) -> None:
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"], threads)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if workload == "whole":
        whole()
    elif peer == "rltools":
        rltools(WORKLOADS[workload])
    else:
        baselines(peer, WORKLOADS[workload])


if __name__ == "__main__":
    main(*sys.argv[1:])
