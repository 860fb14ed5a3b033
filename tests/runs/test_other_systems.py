"""Cluster file systems, Windows and macOS, each imitated on this machine."""

import errno
import fcntl
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import etude
from etude.runs import files, locks, owners
from etude.runs.claim import Claim
from etude.runs.locks import is_locked
from etude.runs.rows import read_csv
from tests.support.running import clockless, rows, status, tiny, weights

HOLDER = """
import fcntl, socket, sys
from etude.runs import owners
from etude.runs.claim import Claim
fcntl.flock = lambda *_: None
socket.gethostname = lambda: sys.argv[1]
owners.HEARTBEAT_SECONDS = 0.05
with Claim("results", "a"):
    print(flush=True)
    sys.stdin.read()
"""


@contextmanager
def held_on(host):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, host], **pipes) as holder:
        assert holder.stdout.readline()
        yield
        holder.kill()


@pytest.mark.parametrize("host", ["node7", socket.gethostname()])
@pytest.mark.parametrize("number", [None, errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP])
def test_without_locks_a_living_holder_is_named_and_a_killed_one_replaced(host, number, monkeypatch):
    def flock(*arguments):
        if number:
            raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    claim = Claim(Path("results"), "a")
    with held_on(host):
        assert is_locked(claim.folder)
        with pytest.raises(etude.RunStateError, match=rf"in use.* on {host}, as .*\.owner says"):
            claim.hold()
    monkeypatch.setattr(owners, "STALE_SECONDS", 0.3)
    with claim:
        assert is_locked(claim.folder)
    assert not is_locked(claim.folder)


def test_a_holder_that_was_taken_for_dead_writes_no_more(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    with Claim(Path("results"), "a") as suspended:
        suspended.create()
        monkeypatch.setattr(socket, "gethostname", lambda: "node7")
        monkeypatch.setattr(owners, "STALE_SECONDS", 0)
        with Claim(Path("results"), "a") as requeued:
            with pytest.raises(etude.TrainingError, match="taken over"):
                suspended.confirm()
            suspended.release()
            assert not requeued.is_lost()


@pytest.mark.parametrize("ignores_case", [True, False])
def test_the_lock_ignores_case_where_the_file_system_does(ignores_case):
    Path("results/.locks").mkdir(parents=True)
    if ignores_case:
        Path("results/.LOCKS").mkdir(exist_ok=True)
    ignores_case = Path("results/.LOCKS").exists()
    first, second = (locks._lock_file(Path("results"), name) for name in ("Test", "test"))
    assert (first == second) == ignores_case


@pytest.mark.parametrize("run_id", ["con", "tuning/NUL.txt", "exp:1", "a.", "a /b"])
def test_only_windows_refuses_the_ids_that_it_would_change(run_id, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    assert Claim(Path("results"), run_id).run_id == run_id
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(etude.SettingsError, match="Windows"):
        Claim(Path("results"), run_id)


def test_macos_is_asked_to_empty_the_cache_of_its_drive(monkeypatch):
    asked = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, request: asked.append(request))
    files.write_whole(Path("file"), b"data")
    assert asked == [51]


def refuse(monkeypatch, when):
    """Have each replacement, rename and deletion in `results` fail if `when` holds for its paths."""
    for name in ("replace", "rename", "unlink"):
        act = getattr(os, name)

        def refusing(*paths, act=act, **options):
            if "results" in str(paths[0]) and when(*map(str, paths)):
                raise PermissionError(errno.EACCES, "Access is denied")
            return act(*paths, **options)

        monkeypatch.setattr(os, name, refusing)
    monkeypatch.setattr(files, "_PAUSES", (0, 0))


def start_and_resume():
    config = tiny(behavior={"max_steps": 512, "checkpoint_interval": 128, "keep_checkpoints": 2})
    etude.learn(config, force=True)
    return etude.learn(config, resume=True, overrides={"max_steps": 1024, "hyperparameters.beta": 0}).path


def test_a_reader_that_is_in_the_way_for_a_moment_changes_nothing(monkeypatch):
    run = start_and_resume()
    expected, refused = (clockless(run), weights(run), status(run), sorted(run.glob("checkpoints/*"))), []

    def at_first(*paths):
        again = bool(refused) and refused[-1] == paths
        refused.append(None if again else paths)
        return not again

    refuse(monkeypatch, at_first)
    start_and_resume()
    assert (clockless(run), weights(run), status(run), sorted(run.glob("checkpoints/*"))) == expected
    assert len(refused) > 50


@pytest.mark.slow
@pytest.mark.parametrize("name", ["training_status.json", "timers.json", "progress.csv", ".onnx", ".removed"])
def test_a_file_that_stays_open_elsewhere_does_not_end_the_run(name, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        refuse(patch, lambda *paths: paths[-1].endswith(name))
        run = start_and_resume()
    assert rows(run)[-1]["timesteps_total"] == 1024 and "Close any program" in caplog.text
    etude.learn(resume=True, overrides={"max_steps": 1280})
    assert [row["timesteps_total"] for row in read_csv(run / "progress.csv")] == [256, 512, 768, 1024, 1280]
    assert status(run)["status"] == "finished" and (run / "Agent.onnx").exists()
