"""What users' code leaves running neither holds a command up, nor changes its exit status."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.running import command, tiny, write

_PROGRAM = """
import atexit, concurrent.futures, multiprocessing, pathlib, sys, threading, time
from etude.host import exiting

def start(target, **options):
    threading.Thread(target=target, **options).start()

def chatter():
    while True:
        sys.stdout.write("x" * 10000)

def finish_late():
    threading.main_thread().join()
    pathlib.Path("late").touch()

exiting._SECONDS_TO_END = {patience}
with exiting.exiting_promptly():
    atexit.register(lambda: print("handled", file=sys.stderr))
    unclosed = open("unclosed", "w")
    unclosed.write("kept")
    {leftover}
    {ending}
"""

_POLLING = """
import threading
from gymnasium.envs.classic_control import CartPoleEnv

class Polling(CartPoleEnv):
    def __init__(self):
        super().__init__()
        threading.Thread(target=threading.Event().wait, name="sensor").start()
"""


def ended(leftover, patience, ending="sys.exit(75)"):
    script = _PROGRAM.format(leftover=leftover, patience=patience, ending=ending)
    done = subprocess.run(
        [sys.executable, "-c", script],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        timeout=120,
    )
    assert Path("unclosed").read_text() == "kept" and done.stderr.count("handled\n") == 1, done.stderr
    return done.returncode, done.stderr.replace("handled\n", "")


@pytest.mark.parametrize(
    "leftover",
    [
        "start(threading.Event().wait, name='stuck')",
        "concurrent.futures.ThreadPoolExecutor(1, 'stuck').submit(threading.Event().wait)",
        "multiprocessing.Process(target=time.sleep, args=(1000,), name='stuck').start()",
    ],
)
def test_what_never_ends_is_named_and_left(leftover):
    status, talk = ended(leftover, patience=0.2)
    assert status == 75 and "without waiting any longer for stuck" in talk


@pytest.mark.parametrize(
    "leftover",
    [
        "start(chatter, daemon=True)",
        "pool = concurrent.futures.ThreadPoolExecutor(); pool.submit(int)",
        "manager = multiprocessing.Manager()",
    ],
)
def test_what_python_would_end_is_not_waited_for(leftover):
    assert ended(leftover, patience=1000) == (75, "")


def test_a_thread_may_finish_its_work():
    assert ended("start(finish_late)", patience=1000) == (75, "")
    assert Path("late").exists()


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [("pass", 0, ""), ("sys.exit('no')", 1, "no"), ("1 / 0", 1, "ZeroDivisionError")],
)
def test_the_exit_status_is_kept(ending, status, words):
    code, talk = ended("start(threading.Event().wait, daemon=True)", 1000, ending)
    assert code == status and words in talk


@pytest.mark.slow
def test_commands_end_though_the_environment_leaves_a_thread():
    Path("polling.py").write_text(_POLLING)
    trained = command("learn", write(tiny(env="polling.py:Polling")), "--run-id", "a")
    assert trained.stdout == f"{Path('results/a').resolve()}\n" and "any longer for sensor" in trained.stderr
    assert "any longer for sensor" in command("etude", "eval", "a", "--episodes", 1).stderr


def test_ctrl_c_while_workers_import_prints_no_traceback():
    """A worker imports the main module again, which there presses Ctrl-C."""
    Path("main.py").write_text(
        "import os, signal, etude_cli.main\n"
        "etude_cli.main.learn() if __name__ == '__main__' else os.killpg(0, signal.SIGINT)"
    )
    arguments = [sys.executable, "main.py", write(tiny()), "--num-workers=1"]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120, start_new_session=True)
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)
