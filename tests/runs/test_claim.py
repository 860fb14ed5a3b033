import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from etude.errors import RunStateError, SettingsError, TrainingError
from etude.runs import locks
from etude.runs.claim import Claim
from etude.runs.folder import RunFolder
from etude.runs.locks import is_locked
from etude.runs.search import find_run
from etude.runs.status import Status


def force(results, run_id, steps=0):
    with Claim(results, run_id) as claim:
        claim.trash()
        claim.create()
        Status("finished", timesteps_total=steps).write(claim.folder)
    return claim.folder


def trashed_steps(shelf):
    return sorted(Status.read(RunFolder(path)).timesteps_total for path in shelf.glob("[0-9]*"))


@pytest.mark.parametrize(
    "run_id",
    ["", " ", ".", "..", "a/../b", "/tmp/a", ".trash", "a/.b", "a\nb", "a\x1b[1m", "a/run_logs", "x" * 256],
)
def test_a_bad_id_is_refused_and_creates_nothing(tmp_path, run_id):
    with pytest.raises(SettingsError, match="run id") as refusal:
        Claim(tmp_path / "results", run_id)
    assert str(refusal.value).isprintable()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("results", "run_id"), [("", "a/b"), ("", "a/checkpoints/c"), ("a", "b")])
def test_a_place_inside_a_run_is_refused(tmp_path, results, run_id):
    force(tmp_path, "a")
    with pytest.raises(SettingsError, match="inside the run"):
        Claim(tmp_path / results, run_id)


def test_asking_creates_nothing(tmp_path):
    claim = Claim(tmp_path / "results", "a/b")
    assert not claim.exists()
    assert not is_locked(claim.folder)
    assert not list(tmp_path.iterdir())


def test_an_empty_folder_is_free_and_a_run_is_not(tmp_path):
    (tmp_path / "a").mkdir()
    assert not Claim(tmp_path, "a").exists()
    force(tmp_path, "a")
    assert Claim(tmp_path, "a").exists()


@pytest.mark.parametrize(
    ("run_id", "cause"),
    [
        ("notes", "neither empty nor a run"),
        ("sweep", "neither"),
        ("file", "is a file"),
        ("file/a", "is a file"),
    ],
)
def test_force_replaces_nothing_but_a_run(tmp_path, run_id, cause):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "thesis.tex").touch()
    (tmp_path / "file").touch()
    force(tmp_path, "sweep/1")
    with pytest.raises(RunStateError, match=cause):
        force(tmp_path, run_id)
    assert not (tmp_path / ".trash").exists()


@pytest.mark.parametrize(("target", "run_id"), [("a", "link"), ("nowhere", "link"), ("empty", "link/b")])
def test_a_link_is_refused(tmp_path, target, run_id):
    force(tmp_path, "a")
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / target)
    with pytest.raises(RunStateError, match="is a link"):
        force(tmp_path, run_id)


def test_a_results_folder_that_cannot_be_made_gives_the_cause(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TrainingError, match=r"Cannot write to .*Errno"):
        force(tmp_path / "file", "a")


def test_a_sweep_is_not_taken_for_a_run(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "sweep.json").touch()
    with pytest.raises(RunStateError, match="is a sweep, not a run"):
        force(tmp_path, "a")


def test_force_moves_the_whole_run_and_says_where(tmp_path, caplog):
    folder = force(tmp_path, "a")
    folder.results.write_text("old")
    force(tmp_path, "a")
    (place,) = (tmp_path / ".trash" / "a").iterdir()
    assert not folder.results.exists()
    assert RunFolder(place).results.read_text() == "old"
    assert [(it.levelname, str(place) in it.getMessage()) for it in caplog.records] == [("WARNING", True)]


def test_the_trash_keeps_the_newest_two_and_the_longest_of_each_id(tmp_path):
    for steps in (7, 8):
        force(tmp_path, "other", steps)
    for steps in (5, 9000, *range(100, 88, -1)):
        force(tmp_path, "a/b", steps)
    assert trashed_steps(tmp_path / ".trash" / "a" / "b") == [90, 91, 9000]
    assert trashed_steps(tmp_path / ".trash" / "other") == [7]


def test_the_trash_knows_how_long_ml_agents_trained(tmp_path):
    (tmp_path / "a" / "run_logs").mkdir(parents=True)
    (tmp_path / "a" / "3DBall").mkdir()
    (tmp_path / "a" / "3DBall" / "3DBall-499984.pt").touch()
    for _ in range(5):
        force(tmp_path, "a", 1000)
    assert list(tmp_path.glob(".trash/a/*/3DBall/3DBall-499984.pt"))


@pytest.mark.parametrize(("results", "run_id"), [("", "a/b"), ("", "a/./b/"), ("", "a//b"), ("a", "b")])
def test_one_folder_has_one_holder_however_it_is_spelt(tmp_path, results, run_id):
    with Claim(tmp_path, "a/b") as claim, ThreadPoolExecutor(1) as pool:
        assert is_locked(claim.folder)
        with pytest.raises(RunStateError, match="in use"):
            pool.submit(force, tmp_path / results, run_id).result()
        force(tmp_path, "a/c")
    assert not is_locked(claim.folder)
    assert force(tmp_path / results, run_id) == claim.folder


def test_another_process_holds_the_id_until_it_is_killed(tmp_path):
    script = (
        "import sys; from etude.runs.claim import Claim\n"
        "with Claim(sys.argv[1], 'a'): print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as holder:
        assert holder.stdout.readline()
        with pytest.raises(RunStateError, match="in use"):
            force(tmp_path, "a")
        holder.kill()
    assert force(tmp_path, "a").is_run()


def test_a_start_waits_for_a_reader_in_the_middle_of_its_probe(tmp_path, monkeypatch):
    folder = force(tmp_path, "a")
    probing, take = threading.Event(), locks._try

    def slow_probe(path, held):
        lock = take(path, held)
        if not probing.is_set():
            probing.set()
            threading.Event().wait(0.2)
        return lock

    monkeypatch.setattr(locks, "_try", slow_probe)
    with ThreadPoolExecutor(1) as pool:
        probe = pool.submit(is_locked, folder)
        assert probing.wait(30)
        force(tmp_path, "a")
        assert probe.result() is False


def test_a_run_is_found_by_id_or_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = force(tmp_path / "results", "tuning/first")
    for name in ("tuning/first", "results/tuning/first/", folder.path):
        assert find_run(name, "results") == folder
    for name, hint in [
        ("tuning/frist", "Did you mean 'tuning/first'"),
        ("tuning", "folder of runs"),
        ("", "lists"),
    ]:
        with pytest.raises(RunStateError, match=hint):
            find_run(name, "results")
