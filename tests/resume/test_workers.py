"""Workers change nothing but the speed, and never outlive the run."""

import logging
import multiprocessing
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import etude
from tests.resume.stateful import RUN, SABOTEUR, has_ended, interrupted, outcome, stateful
from tests.support.faults import arm
from tests.support.running import learning, status, support, tiny, write
from tests.support.trainers import EACH_TRAINER
from tests.support.waiting import wait_for_the_fault, wait_until


def with_workers(workers, trainer="ppo", **env_settings):
    return stateful(trainer, env_settings={"num_workers": workers, **env_settings})


@pytest.fixture(autouse=True)
def no_worker_is_left():
    yield
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("trainer", EACH_TRAINER)
def test_any_number_of_workers_gives_the_same_run_and_may_change_at_a_resume(trainer, unbroken):
    expected = outcome(unbroken(trainer))
    arm("nan reward", at=150)
    with pytest.raises(etude.TrainingError, match=r"Environment [02] .* gave a non-finite reward"):
        etude.learn(with_workers(2, trainer))
    etude.learn(with_workers(1, trainer), resume=True)
    assert outcome() == expected


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("SIGKILL", "was killed by SIGKILL"),
        ("os._exit", "exited with status 9"),
        (
            "sleep",
            r"was silent for 2 s \(timeout_wait\). It was at:\n(?s:.*)faults.py.*\n +time.sleep\(1000\)",
        ),
    ],
)
def test_a_lost_worker_is_reported_and_replaced_and_the_run_stays_exact(
    fault, report, unbroken, caplog, monkeypatch
):
    monkeypatch.setattr("etude.environments.pool._SECONDS_TO_ANSWER_LAST_REQUESTS", 3)  # for a busy machine
    expected = outcome(unbroken())
    arm(fault, at=200)
    etude.learn(with_workers(1, timeout_wait=2 if fault == "sleep" else 60))
    assert re.search(rf"Worker 0 \(environments 0 to 3\) {report}", caplog.text)
    assert outcome() == expected


def test_a_lost_worker_whose_world_outlived_its_episodes_ends_exactness(caplog):
    arm("os._exit", at=200)
    own = {"wrappers": [SABOTEUR], "max_episode_steps": 60, "num_workers": 1}
    etude.learn(tiny(env="BipedalWalker-v3", env_settings=own))
    assert "no longer exact" in caplog.text and status(RUN)["exact_resume"] is False


def test_restarts_are_bounded_and_the_run_is_saved(unbroken):
    expected = outcome(unbroken())
    arm("os._exit", at=110, times=2)
    with pytest.raises(etude.TrainingError, match=r"status 9.\nGiving up: max_lifetime_restarts is 1"):
        etude.learn(with_workers(1, max_lifetime_restarts=1))
    assert status(RUN)["status"] == "failed" and status(RUN)["timesteps_total"] > 384
    etude.learn(with_workers(0), resume=True)
    assert outcome() == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wrappers", "at", "times", "why"),
    [
        ([support("faults.py:Drift"), SABOTEUR], 200, 1, "could not be put back"),
        ([SABOTEUR], 5, 2, "lost twice in the same steps"),
    ],
)
def test_a_lost_worker_that_costs_exactness_says_so(wrappers, at, times, why, caplog):
    arm("os._exit", at, times)
    etude.learn(with_workers(1, wrappers=wrappers))
    assert re.search(f"The run is no longer exact: .*{why}", caplog.text)
    assert (status(RUN)["status"], status(RUN)["exact_resume"]) == ("finished", False)


def test_a_workers_exception_comes_with_the_users_traceback():
    interrupted(stateful(), at=40)
    arm("exception", at=60)
    with pytest.raises(etude.TrainingError, match=r'(?s)faults.py", line .* licence has expired'):
        etude.learn(with_workers(1), resume=True)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_kill_9_of_the_main_process_leaves_no_worker_and_no_shared_memory():
    arm("stuck holding the GIL", at=10)
    with learning(write(with_workers(2))) as process:
        wait_for_the_fault()
        children = psutil.Process(process.pid).children(recursive=True)
        maps = [Path(f"/proc/{child.pid}/maps").read_text() for child in children]
        process.kill()
        wait_until(lambda: all(map(has_ended, children)))
    blocks = [line for text in maps for line in text.splitlines() if "pym-" in line]
    assert len(blocks) >= 2 and all(line.endswith("(deleted)") for line in blocks)
    assert not any("jaxlib" in text for text in maps)


def test_a_script_without_a_main_guard_is_told_so():
    Path("train.py").write_text(f"import etude\netude.learn({tiny(env_settings={'num_workers': 1})!r})\n")
    done = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True, timeout=120)
    assert 'must do so under `if __name__ == "__main__":`' in done.stderr.splitlines()[-1]
    assert not Path("results").exists()


@pytest.mark.parametrize(("cores", "step_seconds", "advised"), [(2, 1e-3, 1), (1, 1e-3, 0), (2, 1e-5, 0)])
def test_workers_are_suggested_once_if_steps_are_slow_and_cores_free(
    cores, step_seconds, advised, monkeypatch, caplog
):
    def total(self, path):
        return {"sample/environment": 1024 * step_seconds, "sample": 1100 * step_seconds}.get(path, 0)

    monkeypatch.setattr("etude.training.advice.usable_cores", lambda: cores)
    monkeypatch.setattr("etude.runs.timers.Timers.total", total)
    caplog.set_level(logging.INFO, "etude")
    etude.learn(stateful())
    assert caplog.text.count("--num-workers 2 may be faster") == advised
