"""The script in docs/scaling.md, treated as SLURM treats it."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.running import BIN, ROOT, status, tiny, write

[SCRIPT] = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/scaling.md").read_text(encoding="utf-8"), re.DOTALL)

_ANNOUNCING = """
import time

class Announcing:
    def on_result_logged(self, result):
        print("under way", flush=True)
        time.sleep(1000)
"""


def program(name, text):
    path = Path("bin", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@contextmanager
def job():
    """When the batch shell has exited, SLURM kills all that is left."""
    program("scontrol", 'echo "$@" >> requests')
    path = os.pathsep.join([str(Path("bin").resolve()), str(BIN), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "SLURM_ARRAY_JOB_ID": "41", "SLURM_ARRAY_TASK_ID": "3"}
    with subprocess.Popen(
        ["bash", "-c", SCRIPT], env=variables, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as shell:
        try:
            yield shell
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1"])
def test_a_signal_to_the_shell_alone_saves_the_run(name):
    Path("announcing.py").write_text(_ANNOUNCING)
    write(tiny(callbacks=["announcing.py:Announcing"]), "config.yaml")
    with job() as shell:
        assert "under way\n" in shell.stderr
        shell.send_signal(signal.Signals[name])
        assert shell.wait(120) == 143
    saved = status("results/paper/seed3")
    assert (saved["status"], saved["reason"], saved["timesteps_total"]) == ("interrupted", "SIGTERM", 256)
    assert not Path("requests").exists()


@pytest.mark.parametrize(("ending", "requests"), [(0, ""), (1, ""), (75, "requeue 41_3\n")])
def test_only_the_time_limit_requeues(ending, requests):
    program("learn", f"exit {ending}")
    Path("requests").touch()
    with job() as shell:
        assert shell.wait(120) == ending
    assert Path("requests").read_text() == requests
