"""Projects that are moved or copied, and results that are moved or removed under a living run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import etude
from etude.runs.location import followed
from tests.resume.stateful import RUN, contents, has_ended
from tests.support.running import BIN, command, rows, status, support, tiny, write
from tests.support.waiting import wait_until

WAGE = """
from gymnasium.envs.classic_control import CartPoleEnv

class Wage(CartPoleEnv):
    def step(self, action):
        return super().step(action)[0], {pay}, True, False, {{}}
"""


def enter(folder, pay=None):
    """Go to a project, as a new process would."""
    os.chdir(folder)
    sys.path[:] = [path for path in sys.path if not path.startswith(str(Path.cwd().parent))]
    sys.modules.pop("wage", None)
    if pay:
        Path("code").mkdir(exist_ok=True)
        Path("code/wage.py").write_text(WAGE.format(pay=pay))


def train_in(folder, env="wage.py:Wage"):
    Path(folder).mkdir(exist_ok=True)
    enter(folder, pay=1.0)
    etude.learn(write(tiny(env=env, behavior={"max_steps": 256}), "code/c.yaml"))
    os.chdir("..")


def reward_on_resuming():
    return etude.learn(resume=True, overrides={"max_steps": 512}).results[-1]["episode_reward_mean"]


@pytest.mark.parametrize("env", ["wage.py:Wage", "wage:Wage"])
@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_run_resumes_with_the_code_beside_it(env, carry, caplog):
    train_in("first", env)
    carry("first", "second")
    enter("second", pay=30.0)
    assert reward_on_resuming() == 30
    code, steps = caplog.messages
    assert f"The code has changed since training: {Path('code/wage.py').resolve()}." in code
    assert "max_steps" in steps
    assert etude.Run(RUN).settings["import_paths"][0] == str(Path("code").resolve())


@pytest.mark.slow
def test_eval_and_a_saved_config_follow_a_copy_from_anywhere():
    train_in("first")
    shutil.copytree("first", "second")
    Path("second/code/wage.py").write_text(WAGE.format(pay=30.0))
    run = Path("second/results/ppo").rename("second/results/renamed")
    for name, pay in ((run, 30), (run / "checkpoints/256", 30), ("first/results/ppo", 1)):
        assert json.loads(command("etude", "eval", name, "--json").stdout)["episode_reward_mean"] == pay
    both = command("etude", "eval", run / "configuration.yaml", f"--policy={run}", "--json")
    assert json.loads(both.stdout)["episode_reward_mean"] == 30
    assert both.stderr.count("The project was in") == 1
    assert etude.learn(run / "configuration.yaml").results[-1]["episode_reward_mean"] == 30


@pytest.mark.parametrize("env", ["wage.py:Wage", "wage:Wage"])
def test_results_that_moved_alone_keep_their_code(env):
    train_in("first", env)
    Path("backup").mkdir()
    shutil.move("first/results", "backup")
    enter("backup")
    assert reward_on_resuming() == 1


def test_a_project_moves_while_its_linked_results_stay():
    for folder in ("scratch", "first"):
        Path(folder).mkdir()
    Path("first/results").symlink_to(Path("scratch").resolve())
    train_in("first")
    shutil.move("first", "second")
    enter("second", pay=30.0)
    assert reward_on_resuming() == 30


def test_runs_from_before_and_after_a_move_are_one_group():
    train_in("first")
    enter(shutil.move("first", "second"))
    etude.learn("code/c.yaml", run_id="other", overrides={"env_settings.seed": 2})
    (group,) = command("etude", "runs", "--group", "--json").stdout.splitlines()
    assert json.loads(group)["n"] == 2


@pytest.mark.slow
def test_a_copied_sweep_goes_on_with_the_code_beside_it():
    Path("first").mkdir()
    enter("first", pay=1.0)
    sweep = {"parameters": {"env_settings.env": ["wage.py:Wage", "CartPole-v1"]}}
    config = write(tiny(behavior={"max_steps": 256}, sweep=sweep), "code/c.yaml")
    command("etude", "sweep", config, "--run-id", "s")
    record = json.loads(Path("results/s/sweep.json").read_text())
    record["combinations"][0] |= {"outcome": None, "trials": [{"name": "0-seed1", "seed": 1}]}
    Path("results/s/sweep.json").write_text(json.dumps(record))
    shutil.rmtree("results/s/0-seed1")
    enter(shutil.copytree(".", "../second"), pay=300.0)
    command("etude", "sweep", "--run-id", "s", "--resume")
    assert rows("results/s/0-seed1")[-1]["episode_reward_mean"] == 300
    enter(shutil.copytree(".", "../third"), pay=7000.0)
    assert etude.learn("results/s/best.yaml").results[-1]["episode_reward_mean"] == 7000


def test_a_sweep_whose_results_are_removed_writes_nowhere():
    Path("hold").write_text("seed1")
    gate = {"class": support("sweeping.py:Gate"), "kwargs": {"folder": str(Path.cwd()), "steps": 256}}
    config = write(tiny(callbacks=[gate], sweep={"seeds": 2}))
    arguments = [BIN / "etude", "sweep", config, "--run-id", "s", "--jobs", "1"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as sweep:
        wait_until(Path("held-seed1").exists, sweep)
        runner = psutil.Process(sweep.pid)
        (trial,) = runner.children()
        runner.suspend()  # or it mends its lock while the run's folder is still there, and the removal fails
        wait_until(lambda: runner.status() == psutil.STATUS_STOPPED)
        shutil.rmtree("results")
        runner.resume()
        assert "moved, removed or taken over" in sweep.communicate()[1] and sweep.returncode == 1
    wait_until(lambda: has_ended(trial))
    assert not Path("results").exists()


def test_a_project_from_windows_is_found(tmp_path):
    Path("data").mkdir()
    for name in ("wage.py", "data/prices.csv"):
        Path(name).touch()
    saved = {
        "env": r"C:\me\p\wage.py:Wage",
        "kwargs": [r"C:\me\p\data\prices.csv", r"C:\me\other.csv", "a:b"],
    }
    assert followed(saved, r"C:\me\p\results\a", tmp_path / "results/a") == {
        "env": f"{tmp_path / 'wage.py'}:Wage",
        "kwargs": [str(tmp_path / "data/prices.csv"), r"C:\me\other.csv", "a:b"],
    }


@pytest.mark.parametrize("slip", ["results removed", "results renamed", "run removed"])
def test_a_run_whose_folder_has_gone_writes_nowhere(slip):
    left = {}

    class Slip:
        def on_result_logged(self, result):
            if slip == "results renamed":
                Path("results").rename("old")
            else:
                shutil.rmtree("results" if slip == "results removed" else RUN)
            (RUN / "run_logs").mkdir(parents=True)
            (RUN / "result.json").write_text("another run's")
            left.update(contents())

        def on_train_end(self, run):
            (run.path / "summary").touch()

    with pytest.raises(etude.TrainingError, match="moved, removed or taken over"):
        etude.learn(tiny(), callbacks=[Slip()])
    assert contents() == left
    if slip == "results renamed":
        assert len(etude.learn(resume=True, results_dir="old").results) == 4


def test_a_run_outlives_the_removal_of_its_lock():
    class Tidy:
        def on_result_logged(self, result):
            shutil.rmtree("results/.locks")

    etude.learn(tiny(), callbacks=[Tidy()])
    assert status(RUN)["status"] == "finished" and len(rows(RUN)) == 4
