"""Trials that the machine fails, and trials that would never end."""

import errno
import os
import signal
from pathlib import Path

import pytest

import etude
from etude.settings import for_training, load
from etude.sweeps import jobs, launch
from etude.sweeps.faults import is_the_machines
from etude.sweeps.jobs import Exit, Job, JobProcess, JobResult
from etude.training import writer
from tests.support.running import clockless, tiny
from tests.support.waiting import wait_until
from tests.sweeps.plans import LENGTH, plan_of, sweep

CALLBACKS = """
import os, pathlib, signal, stat, threading, time

class Input:
    def on_train_start(self, run):
        pathlib.Path("input").write_text(f"{stat.S_ISFIFO(os.fstat(0).st_mode)} {os.read(0, 1)}")
        pathlib.Path("gpu").write_text(os.environ["CUDA_VISIBLE_DEVICES"])

class Lingering:
    def on_train_start(self, run):
        threading.Thread(target=threading.Event().wait).start()

class Deaf:
    def __init__(self):
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        pathlib.Path("stuck").touch()
        time.sleep(600)
"""


def test_a_trial_that_met_a_full_disk_is_finished_by_a_resume(started, monkeypatch, caplog):
    write_checkpoint = writer.write_checkpoint

    def on_a_full_disk(folder, steps, *parts):
        if steps and folder.path.name == "1-seed1":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_checkpoint(folder, steps, *parts)

    with monkeypatch.context() as patch:
        patch.setattr(writer, "write_checkpoint", on_a_full_disk)
        plan = plan_of(metric="episode_len_mean", parameters={LENGTH: [2, 8]})
        assert [it.outcome for it in sweep(plan)] == ["finished", "failed"]
    best = Path("results/s/best.yaml")
    for text in (caplog.text, best.read_text()):
        assert "The winner is provisional" in text and "missing: 1-seed1." in text
    assert load(best).env_settings.env_kwargs == {"length": 2}

    assert [it.outcome for it in sweep(None, resume=True)] == ["finished", "finished"]
    assert [job.folder.path.name for job in started] == ["0-seed1", "1-seed1", "1-seed1"]
    assert load(best).env_settings.env_kwargs == {"length": 8} and "provisional" not in best.read_text()
    assert clockless("results/s/1-seed1") == clockless(etude.learn(best).path)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("Cannot write to /r/s/0-seed1: Permission denied. The earlier checkpoints are whole.", True),
        (f"The callback Log failed.\nOSError: [Errno 24] {os.strerror(errno.EMFILE)}", True),
        ("jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: while trying to allocate 8 bytes", True),
        ("Traceback (most recent call last):\nMemoryError", True),
        ("Its process was killed by signal 9.", True),
        ("Its node or its actor died.", True),
        ("The environment failed.\nFileNotFoundError: [Errno 2] No such file or directory: 'map'", False),
        ("The environment failed.\nValueError: Cannot read the map", False),
        ("No run has a finite value of 'info/cost'.", False),
    ],
)
def test_whose_fault_an_error_is(error, expected):
    assert is_the_machines(error) is expected


@pytest.mark.parametrize(
    ("ending", "starts"), [(JobResult(Exit.LOST, "It died."), 11), (JobResult(Exit.FAILED), 1)]
)
def test_a_trial_that_gets_nowhere_is_given_up(started, monkeypatch, ending, starts):
    class Hopeless:
        def __init__(self, job):
            started.append(job)
            assert len(started) < 50

        def poll(self):
            return ending

        def stop(self):
            pass

    monkeypatch.setattr(launch, "JobProcess", Hopeless)
    with pytest.raises(etude.EtudeError, match="No combination finished"):
        sweep(plan_of(parameters={"env_settings.max_lifetime_restarts": [-1]}))
    assert len(started) == starts


def start(callback, gpu=None):
    Path("hooks.py").write_text(CALLBACKS)
    config = tiny(behavior={"max_steps": 128}, callbacks=[f"hooks.py:{callback}"], device="cpu")
    return JobProcess(Job(for_training(load(config)), 1, "episode_reward_mean", None, gpu))


def ending_of(process):
    endings = []
    wait_until(lambda: endings.append(process.poll()) or endings[-1])
    return endings[-1]


def test_a_trial_sees_its_own_gpu_and_an_empty_input(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    assert ending_of(start("Input", gpu="5")) == JobResult(Exit.DONE)
    assert (Path("input").read_text(), Path("gpu").read_text()) == ("False b''", "5")


@pytest.mark.slow
def test_a_trial_ends_though_its_code_leaves_a_thread_running():
    assert ending_of(start("Lingering")) == JobResult(Exit.DONE)


@pytest.mark.skipif(not hasattr(signal, "pthread_sigmask"), reason="It blocks POSIX signals.")
def test_a_trial_that_does_not_obey_is_killed(monkeypatch):
    monkeypatch.setattr(jobs, "_SECONDS_TO_OBEY", 0)
    process = start("Deaf")
    wait_until(Path("stuck").exists)
    assert process.poll() is None and process.poll() is None
    process.stop()
    assert ending_of(process) == JobResult(Exit.LOST, "Its process was killed by signal 9.")
