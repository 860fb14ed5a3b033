import json
import os
import shutil
from pathlib import Path

import pytest

import etude
from etude.runs.checkpoints import copy_aside, write_checkpoint
from etude.runs.claim import Claim
from etude.runs.folder import RunFolder
from etude.runs.status import BehaviorStatus, Status
from etude.runs.trash import move_to_trash
from etude.sweeps.state import SweepClaim
from tests.support.running import ROOT, clockless, status, tiny, weights
from tests.support.scoring import invoke

ALL = [100, 200, 300, 400]


def made(run_id, state="finished", results="results"):
    """A run whose best checkpoint is at 200. The files of those at 100 and 300 hold 1,000 and 3,000 bytes."""
    run = RunFolder(Path(results, run_id).resolve())
    run.logs.mkdir(parents=True)
    for steps in (200, 400):
        write_checkpoint(run, steps, {"steps": steps}, {"rows": 1})
    for steps in (100, 300):
        (run.checkpoint(steps) / "policy").mkdir(parents=True)
        (run.checkpoint(steps) / "policy/state.json").write_bytes(b"x" * 10 * steps)
    Status(state, None, run_id, 400, behaviors={"Agent": BehaviorStatus(ALL, 200)}).write(run)
    return run


def made_sweep(name):
    trials = made(f"{name}/seed1"), made(f"{name}/seed2", "interrupted")
    Path("results", name, "sweep.json").write_text("{}")
    return trials


def files(folder="."):
    found = (path for path in Path(folder).rglob("*") if ".locks" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in found}


def listed(result):
    pairs = (line.strip().split("  ") for line in result.stdout.splitlines())
    return {Path(path).relative_to(Path("results").resolve()).as_posix(): size for size, path in pairs}


def test_it_lists_what_goes_and_deletes_only_with_force():
    run, before = made("a"), files()
    result = invoke("prune")
    assert listed(result) == {"a/checkpoints/100": "1.0 kB", "a/checkpoints/300": "3.0 kB"}
    assert "free 4.0 kB" in result.stderr and files() == before

    forced = invoke("prune", "--force")
    assert (forced.stdout, forced.stderr) == (result.stdout, "Freed 4.0 kB.\n")
    assert sorted(path.name for path in run.checkpoints.iterdir()) == ["200", "400"]
    assert status(run.path)["behaviors"] == {"Agent": {"checkpoints": [200, 400], "best_checkpoint": 200}}
    assert "nothing to prune" in invoke("prune").stderr


def test_it_looks_only_where_it_is_told():
    a, b, far = made("tuning/a"), made("b"), made("far", results="other")
    invoke("prune", "tuning", "--force")
    assert [it.checkpoint_steps() for it in (a, b, far)] == [[200, 400], ALL, ALL]
    invoke("prune", "far", "--results-dir", "other", "--force")
    assert [it.checkpoint_steps() for it in (b, far)] == [ALL, [200, 400]]
    assert "no folder" in invoke("prune", "missing", "--force", status=2).stderr


@pytest.mark.parametrize("state", ["running", "interrupted", "failed"])
def test_an_unfinished_run_keeps_everything(state):
    run = made("a", state)
    assert not invoke("prune", "--force").stdout and run.checkpoint_steps() == ALL


def test_a_run_in_use_is_left():
    busy, idle = made("a"), made("b")
    with Claim(Path("results"), "a"):  # as a resume holds it, before it has written a new status
        assert "in use" in invoke("prune", "--force").stderr
    assert (busy.checkpoint_steps(), idle.checkpoint_steps()) == (ALL, [200, 400])


def test_a_sweeps_finished_trials_are_pruned_once_it_is_not_running():
    finished, paused = made_sweep("grid")
    with SweepClaim(Path("results"), "grid"):
        assert not invoke("prune", "grid/seed1", "--force").stdout
    assert finished.checkpoint_steps() == ALL
    invoke("prune", "--force")
    assert (finished.checkpoint_steps(), paused.checkpoint_steps()) == ([200, 400], ALL)
    assert not Path("results/grid/.locks").exists()


@pytest.mark.parametrize("damaged", ["policy/state.json", "resume/state.json", "resume", ""])
def test_a_run_whose_last_checkpoint_is_damaged_keeps_those_before(damaged):
    path = made("a").checkpoint(400) / damaged
    shutil.rmtree(path) if path.is_dir() else path.write_text("{}")
    before = files()
    assert "cannot be resumed" in invoke("prune", "--force").stderr
    assert files() == before


def test_copies_set_aside_stay_and_the_files_that_they_share_free_nothing():
    run = made("a")
    aside = files(copy_aside(run, 300, resumable=False))
    for flags in ([], ["--force"]):
        sizes = listed(invoke("prune", *flags))
        assert sizes == {"a/checkpoints/100": "1.0 kB", "a/checkpoints/300": "0 bytes"}
    assert files(run.checkpoints_set_aside / "300") == aside


def test_a_file_that_two_spare_checkpoints_share_counts_once():
    run = made("a")
    os.link(run.checkpoint(100) / "policy/state.json", run.checkpoint(300) / "shared")
    assert "free 4.0 kB" in invoke("prune").stderr
    assert "Freed 4.0 kB" in invoke("prune", "--force").stderr


def test_trashed_runs_and_sweeps_go_whole():
    made("tuning/a", "interrupted"), made_sweep("grid")
    trashed = [move_to_trash(Path("results"), name) for name in ("grid", "tuning/a")]
    expected = [path.relative_to("results").as_posix() for path in trashed]
    assert list(listed(invoke("prune", "results/.trash"))) == expected
    assert list(listed(invoke("prune", "--force"))) == expected
    assert not Path("results/.trash").exists()


def test_a_run_that_is_resumed_in_the_trash_is_left():
    made_sweep("grid")
    entry, before = move_to_trash(Path("results"), "grid"), files()
    with Claim(entry, "seed2"):
        invoke("prune", "--force")
    assert files() == before


def test_no_link_is_followed():
    outside = [made(name, results="outside") for name in ("a", "b", "c", "d")]
    move_to_trash(Path("outside"), "d")
    linked, trashed = made("linked"), made("trashed")
    shutil.rmtree(linked.checkpoints)
    linked.checkpoints.symlink_to(outside[0].checkpoints)
    made("one").checkpoint(50).symlink_to(outside[1].checkpoint(100))
    Path("results/run").symlink_to(outside[2].path)
    Path("results/one/checkpoints/100/data").symlink_to(outside[2].path)
    (trashed.path / "data").symlink_to(outside[2].path)
    move_to_trash(Path("results"), "trashed")
    Path("results/.trash/d").symlink_to(Path("outside/.trash/d").resolve())
    before = files("outside")
    assert len(listed(invoke("prune", "--force"))) == 3  # one's 100 and 300, and the trashed run
    assert files("outside") == before


def test_other_programs_folders_stay():
    for name in (
        "tune/checkpoints/1",
        "tune/checkpoints/2",
        ".trash/notes/1_2026-01-01_00-00-00",
        ".trash/.removed-notes",
    ):
        Path("results", name).mkdir(parents=True)
    made("ml-agents").status.write_text('{"metadata": {"stats_format_version": "0.3.0"}}')
    before = files()
    assert not invoke("prune", "--force").stdout and files() == before


def test_a_failure_is_reported_and_the_next_pass_finishes_the_work(monkeypatch):
    run, _ = made("a"), made("b")
    move_to_trash(Path("results"), "b")

    def refuse(path):
        raise OSError("the disk has gone")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", refuse)
        result = invoke("prune", "--force", status=1)
    assert result.stderr.count("the disk has gone") == 2 and "Freed" not in result.stderr
    invoke("prune", "--force")
    assert {it.name for it in run.checkpoints.iterdir()} == {"200", "400"}
    assert not Path("results/.trash").exists()


@pytest.mark.parametrize("trainer", ["ppo", "dqn"])
def test_a_pruned_run_resumes_as_an_unpruned_one_does(trainer):
    config = tiny(trainer, behavior={"checkpoint_interval": 256})
    pruned = etude.learn(config, run_id="a").path
    whole = shutil.copytree(pruned, "whole/a")
    assert len(invoke("prune", "--force").stdout.splitlines()) >= 2
    assert json.loads(invoke("eval", "a", "--checkpoint", "best", "--episodes", 1, "--json").stdout)
    for results_dir in ("results", "whole"):
        etude.learn(config, run_id="a", results_dir=results_dir, resume=True, overrides={"max_steps": 1280})
    assert (clockless(pruned), weights(pruned)) == (clockless(whole), weights(whole))
    assert status(pruned)["timesteps_total"] == 1280 and status(pruned)["exact_resume"]


def test_a_run_of_the_first_release_is_pruned():
    run = RunFolder(
        shutil.copytree(ROOT / "tests/resume/format1/sweep/0-seed1", Path("results/old").resolve())
    )
    shutil.copytree(run.checkpoint(8192), run.checkpoint(1))
    invoke("prune", "--force")
    assert run.checkpoint_steps() == [8192]
