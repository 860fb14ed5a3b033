"""Run in the peers' environment: train one workload, and print a JSON line at each report, as Etude does.

python -m benchmarks.speed.peer PEER WORKLOAD THREADS
"""

import json
import os
import statistics
import sys
import time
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
    name = f"sac_{work.width}_{work.batch}"
    sizes["N_WARMUP_STEPS"] = work.warm_up
    state = SAC(make, enable_evaluation=False, interface_name=name, STEP_LIMIT=REPLAY_STEPS, **sizes).State(1)
    for steps in range(1, REPLAY_STEPS):
        state.step()
        if steps % work.report_every == 0:
            report(steps)


def compiled_ppo(steps_per_call: int, **options: Any) -> tuple[Any, Any, Any]:
    """rejax's PPO on gymnax's CartPole, its first state, and a compiled call that does not evaluate."""
    import jax
    import rejax

    lengths = {
        "total_timesteps": steps_per_call,
        "eval_freq": steps_per_call,
        "skip_initial_evaluation": True,
    }
    ppo = rejax.PPO.create(env="CartPole-v1", agent_kwargs={"activation": "tanh"}, **lengths, **options)
    quiet = ppo.replace(eval_callback=lambda *_: None)
    state = quiet.init_state(jax.random.PRNGKey(1))
    return ppo, state, jax.jit(lambda it: quiet.train(train_state=it)[0]).lower(state).compile()


def rejax(work: Workload) -> None:
    counts = {
        "num_steps": work.per_iteration // work.num_envs,
        "num_minibatches": work.updates // work.epochs,
    }
    _, state, train = compiled_ppo(
        work.report_every, num_envs=work.num_envs, num_epochs=work.epochs, **counts
    )
    while True:
        state = train(state)
        report(int(state.global_step))


def solved() -> None:
    """configs/batched/CartPole-gymnax.yaml's recipe. rejax reports no reward but by evaluating."""
    import jax

    counts = {"num_envs": 16, "num_steps": 64, "num_epochs": 10, "num_minibatches": 4}
    recipe = {"learning_rate": 1e-3, "gamma": 0.98, "gae_lambda": 0.9, "ent_coef": 0.0}
    ppo, state, train = compiled_ppo(5120, **counts, **recipe)
    evaluate, evaluating, reward = jax.jit(lambda it: ppo.eval_callback(ppo, it, it.rng)[1].mean()), 0.0, 0.0
    while reward < 475 and state.global_step < 400_000:
        state = jax.block_until_ready(train(state))
        began = time.perf_counter()
        reward = float(evaluate(state))
        evaluating += time.perf_counter() - began
    report(int(state.global_step), episode_reward_last100=reward, evaluating_seconds=evaluating)


def main(peer: str, workload: str, threads: str) -> None:
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"], threads)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if workload == "whole":
        whole()
    elif workload == "solved":
        solved()
    elif peer in ("rltools", "rejax"):
        {"rltools": rltools, "rejax": rejax}[peer](WORKLOADS[workload])
    else:
        baselines(peer, WORKLOADS[workload])


if __name__ == "__main__":
    main(*sys.argv[1:])
