"""Every way of asking a run to stop. A step that sleeps for 1000 s stands for a long sampling phase."""

import os
import pty
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

import etude
from etude.runs import checkpoints
from etude.settings import for_training, load
from etude.training.interrupts import Interrupted, Interrupter
from etude.training.launch import Monitor, launch
from tests.resume.stateful import RUN, contents, has_ended, interrupted, outcome, stateful
from tests.support.faults import arm
from tests.support.running import command, learning, rows, status, write
from tests.support.waiting import wait_for_the_fault, wait_until


@pytest.fixture
def resumes_exactly(unbroken):
    expected = outcome(unbroken())

    def check():
        etude.learn(resume=True)
        assert outcome() == expected

    return check


def stopped_by(reason, steps):
    saved = status(RUN)
    return (saved["status"], saved["reason"], saved["timesteps_total"]) == ("interrupted", reason, steps)


def test_ctrl_c_reaches_the_whole_group_and_leaves_no_worker(resumes_exactly):
    arm("sleep", at=110)
    with learning(write(stateful()), "--num-workers", "2") as process:
        wait_for_the_fault()
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        output, errors = process.communicate(timeout=60)
        wait_until(lambda: all(map(has_ended, children)))
    assert (process.returncode, output, "Traceback" in errors) == (130, "", False)
    assert "Stopped by SIGINT, and saved at step 384." in errors and stopped_by("SIGINT", 384)
    assert (RUN / "Agent.onnx").exists()
    resumes_exactly()


@pytest.mark.slow
def test_nohup_is_respected_and_the_printed_command_resumes_with_every_flag(unbroken):
    expected = outcome(unbroken())
    flags = [
        "--run-id",
        "it's/a run",
        "--results-dir",
        "my results",
        "--seed",
        "1",
        "--set",
        "max_steps=1024",
    ]
    config = write(stateful(behavior={"max_steps": 10**6}, env_settings={"seed": 2}))
    arm("sleep", at=110)
    with learning(config, *flags, "--json", "--quiet", "--time-limit", "1h", under=["nohup"]) as process:
        wait_for_the_fault()
        process.send_signal(signal.SIGHUP)
        for _ in range(200):  # more of them must not disturb the save
            process.send_signal(signal.SIGUSR1)
        first, errors = process.communicate(timeout=60)
    # One that is held up until Python has put the default handlers back kills it, with the same shell status.
    assert process.returncode in (128 + signal.SIGUSR1, -signal.SIGUSR1) and "Stopped by SIGUSR1" in errors

    Path(config).unlink()
    again = shlex.split(errors.partition("Resume with: ")[2])
    done = command(*again)
    assert "3600s" in again and done.stderr == "" and len((first + done.stdout).splitlines()) == 4
    assert outcome("my results/it's/a run") == expected


@pytest.mark.slow
def test_a_terminal_that_closes(resumes_exactly):
    arm("chatter", at=110)
    window, terminal = pty.openpty()
    options = dict.fromkeys(("stdin", "stdout", "stderr"), terminal) | {"env": os.environ | {"TERM": "xterm"}}
    adopt = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    with learning(write(stateful()), under=[sys.executable, "-c", adopt], **options) as process:
        os.close(terminal)
        shown = b""
        while b"still here" not in shown:
            shown += os.read(window, 65536)
        os.close(window)
        assert process.wait(60) == 129
    assert stopped_by("SIGHUP", 384)
    resumes_exactly()


@pytest.mark.slow
@pytest.mark.parametrize(("stream", "fault"), [("stdout", "sleep"), ("stderr", "chatter")])
def test_a_reader_that_leaves(stream, fault, resumes_exactly):
    arm(fault, at=110)
    with learning(write(stateful()), "--json") as process:
        wait_for_the_fault()
        getattr(process, stream).close()
        assert process.wait(60) == 141
    assert stopped_by("a closed output pipe", 384)
    resumes_exactly()


def test_a_time_limit_that_ends_during_set_up_still_leaves_a_saved_run(resumes_exactly):
    arm("sleep", at=1)
    done = command("learn", write(stateful()), "--time-limit", "0.01s", status=75)
    assert "Stopped by --time-limit, and saved at step 0." in done.stderr and stopped_by("--time-limit", 0)
    for shot in Path("armed").glob("shot*"):
        shot.unlink()
    resumes_exactly()


@pytest.mark.slow
def test_a_second_ctrl_c_exits_even_from_compiled_code(resumes_exactly):
    arm("stuck in C", at=150)
    with learning(write(stateful())) as process:
        wait_until(Path("armed", "deaf").exists)
        wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)  # now it is in C
        process.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert etude.Run(RUN).status == "killed"
    resumes_exactly()


def test_a_signal_during_set_up_changes_nothing():
    interrupted(stateful(), at=110)
    before = contents()
    arm("SIGTERM", at=1)  # while the running episodes are played again
    assert "Stopped by SIGTERM before training began" in command("learn", "--resume", status=143).stderr
    assert contents() == before


def launch_with(interrupter, **options):
    return launch(for_training(load(stateful(), {})), interrupter=interrupter, **options)


@pytest.mark.parametrize(("steps", "ends"), [(0, False), (512, False), (1024, True)])
def test_a_save_is_left_to_finish(steps, ends, resumes_exactly, monkeypatch):
    interrupter, write_archive, written = Interrupter(), checkpoints.write_archive, []

    def write_and_signal(folder, tree):
        written.append(tree.get("steps"))
        if tree.get("steps") == steps:
            interrupter.interrupt("SIGTERM", 143)
        write_archive(folder, tree)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "write_archive", write_and_signal)
        if ends:
            assert launch_with(interrupter).status == "finished"
        else:
            with pytest.raises(Interrupted):
                launch_with(interrupter)
            assert stopped_by("SIGTERM", steps)
    assert written.count(steps) == 1
    resumes_exactly()


def test_a_signal_just_after_the_last_row_finds_the_run_finished(unbroken):
    interrupter = Interrupter()

    class Late(Monitor):
        def result(self, row):
            if row["done"]:
                interrupter.interrupt("SIGTERM", 143)

    launch_with(interrupter, monitor=Late())
    assert interrupter.request and outcome() == outcome(unbroken())


@pytest.mark.parametrize("handling", ["swallowed", "turned into another exception"])
def test_a_request_gets_past_users_code(handling, resumes_exactly):
    interrupter = Interrupter()

    class Careless:
        def on_train_result(self, result):
            try:
                interrupter.interrupt("SIGTERM", 143)
            except BaseException as error:
                if handling != "swallowed":
                    raise RuntimeError from error

    with pytest.raises(Interrupted):
        launch_with(interrupter, callbacks=[Careless()])
    assert stopped_by("SIGTERM", 256)
    resumes_exactly()


def test_an_interrupted_evaluation_adds_no_row_and_is_repeated(resumes_exactly):
    arm("KeyboardInterrupt", at=3, stage="evaluation")
    with pytest.raises(KeyboardInterrupt):
        etude.learn(stateful())
    assert stopped_by("KeyboardInterrupt", 256) and rows(RUN) == []
    resumes_exactly()


def test_python_installs_no_handler_and_repeats_a_last_save_that_ctrl_c_broke(unbroken, monkeypatch):
    expected, write_archive, seen = outcome(unbroken()), checkpoints.write_archive, []

    def look():
        return signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)

    def break_once(folder, tree):
        if tree.get("finished") and not seen:
            seen.append(look())
            raise KeyboardInterrupt
        write_archive(folder, tree)

    threads = set(threading.enumerate())
    monkeypatch.setattr(checkpoints, "write_archive", break_once)
    with pytest.raises(KeyboardInterrupt):
        etude.learn(stateful())
    assert outcome() == expected and seen == [look()] and set(threading.enumerate()) <= threads
