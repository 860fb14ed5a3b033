"""Small configs, and ways to run them."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import yaml

import etude
from etude.inference.finding import find_policy
from etude.settings import trainers

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
TRAINERS = list(trainers.TRAINERS)
ON_POLICY = [name for name, kind in trainers.TRAINERS.items() if kind.learns_from == "rollouts"]

_HYPERPARAMETERS = {
    "ppo": {"batch_size": 32, "buffer_size": 128, "num_epoch": 2},
    "sac": {"batch_size": 32, "buffer_size": 400, "steps_per_update": 4, "train_freq": 32},
    "dqn": {"batch_size": 32, "buffer_size": 400, "train_freq": 32, "target_update_interval": 100},
}
_HYPERPARAMETERS["poca"] = _HYPERPARAMETERS["ppo"]
_HYPERPARAMETERS["tqc"] = _HYPERPARAMETERS["sac"] | {"n_quantiles": 5, "top_quantiles_to_drop": 1}


def support(reference):
    """`support("probes.py:Counting")` is a reference to code in this folder."""
    return f"{Path(__file__).parent}/{reference}"


def tiny(trainer="ppo", env="CartPole-v1", behavior=None, env_settings=None, **top):
    """A config that trains in moments. Tests that keep its shapes share its compiled code."""
    own = {"trainer_type": trainer, "max_steps": 1024, "summary_freq": 256, **(behavior or {})}
    own["hyperparameters"] = _HYPERPARAMETERS[trainer] | own.get("hyperparameters", {})
    own["network_settings"] = {"hidden_units": 16} | own.get("network_settings", {})
    environment = {"env": env, "num_envs": 4, "seed": 1, **(env_settings or {})}
    return {"behaviors": {"Agent": own}, "env_settings": environment, "threads": 1, **top}


def write(config, name="c.yaml"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(yaml.safe_dump(config, sort_keys=False))
    return name


def command(program, *arguments, status=0, **options):
    """Run `learn` or `etude` in a new process, and check its exit status."""
    done = subprocess.run(
        [BIN / program, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stderr
    return done


@contextmanager
def learning(*arguments, under=(), **options):
    """`learn` in a process group of its own, which is killed if the test fails."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([*under, BIN / "learn", *arguments], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def rows(folder):
    return [json.loads(line) for line in (Path(folder) / "result.json").read_text().splitlines()]


def clockless(folder):
    """A run's rows without the keys that may differ between two runs of the same settings."""
    return [
        {key: value for key, value in row.items() if not key.startswith("time") or key == "timesteps_total"}
        for row in rows(folder)
    ]


def status(folder):
    return json.loads((Path(folder) / "run_logs" / "training_status.json").read_text())


def weights(folder, checkpoint="last"):
    """A run's weights, in a form that compares bit for bit."""
    saved = find_policy(folder, "results", checkpoint)[1].weights
    return {name: np.asarray(array).tobytes() for name, array in saved.items()}


def assert_resumes_exactly(config):
    whole = etude.learn(config, run_id="whole")
    cut = etude.learn(config, run_id="cut", overrides={"stop.timesteps_total": 256})
    assert weights(cut.path) != weights(whole.path)
    assert weights(etude.learn(config, run_id="cut", resume=True).path) == weights(whole.path)
