"""`learn` and `etude sweep` on real Ray clusters. Each scenario runs in namespaces of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

import etude
from tests.support import cluster
from tests.support.running import BIN, clockless, command, status, support, tiny, weights, write
from tests.support.several import several
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

WHY_NOT = cluster.why_not()
GATE = Path("/dev/shm/gate")  # the only folder that the nodes share with the test
# Chance earns 4 of Lever's 8.
LEARNED = 7

MY_ENV = """
import enum, os, pathlib, time
from levers.sweeping import Lever

class Mood(enum.Enum):
    GLAD = 1

class Mine(Lever):
    def __init__(self, hang=None):
        super().__init__(length=int(pathlib.Path("project/length.txt").read_text()))
        self.hang = hang and pathlib.Path(hang)

    def step(self, action):
        if self.hang and not self.hang.exists():
            self.hang.touch()
            time.sleep(1000)
        *rest, _ = super().step(action)
        return *rest, {"on_a_node": "NODE" in os.environ, "mood": Mood.GLAD, "handle": (x for x in ())}
"""


@pytest.mark.skipif(WHY_NOT is not None, reason=str(WHY_NOT))
def test_learn_and_sweep_outlive_a_node():
    cluster.isolated(two_nodes)


@pytest.mark.skipif(WHY_NOT is not None, reason=str(WHY_NOT))
def test_a_local_cluster_samples_as_this_process_does_and_saves_on_sigterm():
    cluster.isolated(local_cluster)


@pytest.mark.skipif(WHY_NOT is not None, reason=str(WHY_NOT))
def test_a_missing_or_wrong_token_is_explained():
    cluster.isolated(without_the_token)


@pytest.mark.skipif(WHY_NOT is not None, reason=str(WHY_NOT))
def test_self_play_and_a_script_run_on_actors_and_resume_exactly():
    cluster.isolated(game_on_actors)


@pytest.mark.skipif(WHY_NOT is not None, reason=str(WHY_NOT))
def test_hindsight_memory_and_signals_learn_from_actors_and_resume_exactly():
    cluster.isolated(replay_on_actors)


@pytest.mark.skipif(WHY_NOT is not None, reason=str(WHY_NOT))
def test_plugins_learn_from_actors_and_resume_exactly():
    cluster.isolated(plugins_on_actors)


def plugins_on_actors():
    for file in (support("teams.py"), support("encoders.py")):
        shutil.copy(file, ".")
    Path("mine.py").write_text(
        "from etude.plugins import PPO, PPOHyperparameters, TrainerType\n"
        "class Own(PPOHyperparameters):\n    more: int = 1\n"
        "Mine = TrainerType(Own, PPO, 'rollouts')\n"
    )
    encoders = {"left": "encoders:Probed", "right": "encoders.py:InFlax"}
    behaviors = {name: {"network_settings": {"encoder": it}} for name, it in encoders.items()}
    config = several("teams.py:Nim", behaviors, {"ray": "local", "num_workers": 1})
    config["behaviors"]["left"]["trainer_type"] = "mine.py:Mine"
    command("learn", write(config), "--run-id=whole")
    command("learn", write(config), "--run-id=cut", "--set=stop.timesteps_total=512")
    command("learn", write(config), "--run-id=cut", "--resume")
    assert weights("results/cut") == weights("results/whole") and status("results/cut")["exact_resume"]


def replay_on_actors():
    shutil.copy(support("goals.py"), ".")
    remembering = {
        "trainer_type": "dqn",
        "network_settings": {"memory": {"sequence_length": 4, "memory_size": 8}},
        "reward_signals": {"extrinsic": {}, "rnd": {"network_settings": {"hidden_units": 8}}},
    }
    behaviors = {"a": {"trainer_type": "tqc", "hyperparameters": {"hindsight": {}}}, "b": remembering}
    config = write(several("goals.py:Roads", behaviors, {"ray": "local", "num_workers": 2}))
    command("learn", config, "--run-id=whole")
    command("learn", config, "--run-id=cut", "--set=stop.timesteps_total=512")
    command("learn", config, "--run-id=cut", "--resume")
    assert clockless("results/cut")[-1] == clockless("results/whole")[-1]
    assert clockless("results/cut")[-1]["learner/value_loss"] > 0 and status("results/cut")["exact_resume"]


def game_on_actors():
    shutil.copy(support("teams.py"), ".")
    Path("rule.py").write_text("import random\ndef act(observation):\n    return random.randrange(3)\n")
    lives = {f"A_{n}": [0, 3 + n % 2] for n in range(4)} | {"B": [1, 3]}
    game = {"lives": lives, "last": {"A_1": 1, "A_3": 1}, "group": {"A_1": 0.25, "A_3": 0.25}}
    own = {"env_kwargs": game, "teams": [["A_0", "A_1"], ["A_*"], ["B"]], "ray": "local", "num_workers": 2}
    learner = {"trainer_type": "poca", "self_play": {"save_steps": 100, "swap_steps": 50}}
    config = write(several("teams.py:Scripted", {"A": learner, "B": {"policy": "rule.py:act"}}, own))
    command("learn", config, "--run-id=whole")
    command("learn", config, "--run-id=cut", "--set=stop.timesteps_total=512")
    command("learn", config, "--run-id=cut", "--resume")
    last = clockless("results/whole")[-1]
    assert last["group_reward_mean"] == 1 and last["self_play/elo"] > 1200
    assert (clockless("results/cut")[-1], weights("results/cut")) == (last, weights("results/whole"))
    assert status("results/cut")["exact_resume"]


def held(names, *arguments):
    GATE.mkdir(exist_ok=True)
    (GATE / "hold").write_text(" ".join(names))
    process = subprocess.Popen(
        [BIN / "etude", *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: all((GATE / f"held-{name}").exists() for name in names), process)
    return process


def released(process, exit_status=0):
    (GATE / "hold").unlink()
    answer, talk = process.communicate()
    assert process.returncode == exit_status, talk
    return answer, talk


def two_nodes():
    Path("project/levers").mkdir(parents=True)
    shutil.copy(support("sweeping.py"), "project/levers")
    Path("project/mine.py").write_text(MY_ENV)
    Path("project/length.txt").write_text("8")
    behavior = {"max_steps": 3072, "checkpoint_interval": 512, "hyperparameters": {"learning_rate": 1e-2}}
    gate = {"class": "levers.sweeping:Gate", "kwargs": {"folder": str(GATE), "steps": 768}}
    write(tiny(env="mine.py:Mine", behavior=behavior, callbacks=[gate]), "project/base.yaml")
    config = write({"extends": "../project/base.yaml"}, "experiments/c.yaml")
    cluster.Node(cpus=1, head=True)

    # Each node has one CPU, so each has one actor.
    doomed = cluster.Node(cpus=1)
    learning = held(["a"], "learn", config, "--run-id=a", "--ray", cluster.ADDRESS, "--num-workers=2")
    doomed.kill()
    doomed = cluster.Node(cpus=1)
    assert released(learning)[1].count("was lost") == 1
    last = etude.Run("results/a").results[-1]
    assert last["episode_reward_mean"] > LEARNED
    assert last["info/on_a_node"] == 1
    assert status("results/a")["exact_resume"]

    names = ["seed1", "seed2"]
    sweeping = held(names, "sweep", config, "--run-id=s", "--seeds=2", "--ray", cluster.ADDRESS)
    wait_until(lambda: all(Path(f"results/s/{name}/checkpoints/512").exists() for name in names), sweeping)
    assert [(run.status, len(run.results) >= 2) for run in etude.Analysis("results/s").runs] == [
        ("running", True)
    ] * 2
    doomed.kill()
    answer, talk = released(sweeping)
    assert answer == f"{Path('results/s').resolve()}\n"
    assert talk.count("goes on from its last checkpoint") == 1
    starts = [
        line.split()[1] for line in (GATE / "starts").read_text().splitlines() if line.startswith("seed")
    ]
    assert starts == ["0", "0", "512"]
    assert json.loads(Path("results/s/sweep.json").read_text())["combinations"][0]["outcome"] == "finished"
    for run in etude.Analysis("results/s").runs:
        assert run.results[-1]["episode_reward_mean"] > LEARNED
        assert run.results[-1]["info/on_a_node"] == 1
        index = json.loads((run.path / "run_logs/code/copied-from.json").read_text())
        names = ["project/base.yaml", config, "project/levers/sweeping.py", "project/mine.py"]
        assert [it["path"] for it in index["files"]] == [str(Path(name).resolve()) for name in names]
        assert (run.path / "run_logs/code/project/mine.py").read_text() == MY_ENV
        assert not (run.path / "run_logs/code.2").exists()
        alone = etude.learn(run.path / "configuration.yaml", run_id=f"alone/{run.id}")
        assert (len(run.results), weights(run.path)) == (len(alone.results), weights(alone.path))

    # One CPU is left for two actors, and one of them hangs. Nothing of that may change the run.
    trouble = {
        "timeout_wait": 10,
        "env_kwargs.hang": str(GATE / "hung"),
        "ray": cluster.ADDRESS,
        "num_workers": 2,
    }
    again = etude.learn(config, overrides={f"env_settings.{key}": value for key, value in trouble.items()})
    log = (again.path / "run_logs" / "learn.log").read_text()
    assert "no free CPU" in log and "was lost" in log
    assert (clockless(again.path), weights(again.path)) == (clockless("results/a"), weights("results/a"))
    population_on_a_node()


def population_on_a_node():
    section = {"population": {"size": 2, "interval": 128}, "parameters": {"hyperparameters.beta": [0, 1]}}
    config = write(tiny(behavior={"max_steps": 256}, sweep=section), "population.yaml")
    ends = []
    for run_id, flags in (("here", []), ("there", ["--ray", cluster.ADDRESS])):
        command("etude", "sweep", config, "--run-id", run_id, *flags)
        runs = etude.Analysis(f"results/{run_id}").runs
        ends.append([(clockless(run.path), weights(run.path)) for run in runs])
    assert ends[0] == ends[1] and json.loads(Path("results/there/sweep.json").read_text())["exploits"]


def local_cluster():
    # Without the noise, which is drawn per actor, the actors must give exactly what one process does.
    criteria = {"measure": "progress", "threshold": 0.3, "require_reset": True}
    lengths = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 0.2, "max_value": 1}}
    lessons = [
        {"name": "one", "value": 0.5, "completion_criteria": criteria},
        {"name": "any", "value": lengths},
    ]
    gate = {"class": support("sweeping.py:Gate"), "kwargs": {"folder": str(GATE), "steps": 768}}
    config = write(
        tiny(
            behavior={"network_settings": {"deterministic": True}},
            environment_parameters={"length": {"curriculum": lessons}},
            callbacks=[gate],
        )
    )
    learning = held(["ppo"], "learn", config, "--ray=local", "--num-workers=3")
    learning.terminate()
    learning.wait()
    assert "Stopped by SIGTERM, and saved at step 768" in released(learning, 143)[1]
    wait_until(
        lambda: all(it.status() == psutil.STATUS_ZOMBIE for it in psutil.process_iter() if it.pid != 1)
    )

    run = etude.learn(resume=True, overrides={"env_settings.ray": None, "env_settings.num_workers": 0})
    alone = etude.learn(config, run_id="alone")
    assert run.results[1]["lesson/length"] == 1
    assert (clockless(run.path), weights(run.path)) == (clockless(alone.path), weights(alone.path))


def without_the_token():
    cluster.Node(cpus=1, head=True)
    config, elsewhere = write(tiny()), Path("other-home").resolve()
    elsewhere.mkdir()
    for subcommand, address, variables in [
        (["learn", "--num-workers=1"], cluster.ADDRESS, {"HOME": str(elsewhere)}),
        (["learn", "--num-workers=1"], cluster.ADDRESS, {"RAY_AUTH_TOKEN": "0" * 64}),
        (["learn", "--num-workers=1"], cluster.ADDRESS, {"RAY_AUTH_TOKEN_PATH": "absent"}),
        (["sweep", "--seeds=2"], "auto", {"RAY_AUTH_TOKEN": "0" * 64}),
    ]:
        arguments = [*subcommand, config, "--run-id=a", "--ray", address]
        talk = command("etude", *arguments, status=2, env=os.environ | variables).stderr
        assert f"at {address}: the token is missing or wrong" in talk
        assert "`ray get-auth-token` on the head node" in talk
        assert "versions of Python" not in talk and "Traceback" not in talk and "0" * 64 not in talk
        assert not Path("results/a").exists()
    assert not (elsewhere / ".ray").exists()
