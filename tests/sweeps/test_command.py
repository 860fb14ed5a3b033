"""`etude sweep` with real processes."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import etude
from etude.analysis.groups import group_by_seed
from etude.sweeps.launch import launch_sweep
from etude.sweeps.state import SweepClaim
from tests.support.faults import arm
from tests.support.running import BIN, clockless, command, status, support, tiny, weights, write
from tests.support.waiting import wait_until

posix_only = pytest.mark.skipif(os.name != "posix", reason="It sends POSIX signals.")


@pytest.fixture
def start_sweep():
    """Start a sweep in a process group of its own, of which nothing outlives the test."""
    started = []

    def start(*arguments, **options):
        options |= {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        started.append(subprocess.Popen([BIN / "etude", "sweep", *arguments], **options))
        return started[-1]

    yield start
    for sweep in started:
        with suppress(ProcessLookupError):
            os.killpg(sweep.pid, signal.SIGKILL)


@pytest.fixture
def held(start_sweep):
    """Start a sweep, and wait until these trials are half-way."""

    def held(names, *arguments):
        Path("hold").write_text(" ".join(names))
        sweep = start_sweep(*arguments)
        wait_until(lambda: all(Path(f"held-{name}").exists() for name in names), sweep)
        return sweep

    return held


@pytest.mark.slow
@posix_only
def test_a_grid_that_is_interrupted_and_killed_ends_with_the_runs_that_learn_makes(held):
    gate = {"class": support("sweeping.py:Gate"), "kwargs": {"folder": str(Path.cwd()), "steps": 768}}
    config = write(tiny(behavior={"checkpoint_interval": 512}, callbacks=[gate]))
    start = [config, "--seeds", "2", "--grid", "hyperparameters.learning_rate=1e-4,1e-2"]
    common, folder = ["--run-id", "s", "--jobs", "2"], Path("results/s").resolve()

    sweep = held(["0-seed2", "1-seed1"], *start, *common)
    with pytest.raises(etude.RunStateError, match="in use"):
        launch_sweep(None, SweepClaim(Path("results"), "s"), resume=True)
    os.killpg(sweep.pid, signal.SIGINT)
    assert "Resume with: etude sweep --run-id s --resume --jobs=2" in sweep.communicate()[1]
    assert sweep.returncode == 130
    assert [run.status for run in etude.Analysis(folder).runs] == ["finished", "interrupted", "interrupted"]

    write(tiny(behavior={"max_steps": 128}))  # an edit that must reach no trial
    sweep = held(["1-seed2"], *common, "--resume")
    wait_until(lambda: [run.status for run in etude.Analysis(folder).runs].count("finished") == 3, sweep)
    os.killpg(sweep.pid, signal.SIGKILL)
    sweep.communicate()
    Path("hold").unlink()
    done = command("etude", "sweep", *start, *common, "--resume")

    assert done.stdout == f"{folder}\n"
    assert "1 of 4 trials left" in done.stderr
    assert "These now differ: behaviors.Agent.max_steps" in done.stderr
    names = [f"{number}-seed{seed}" for number in (0, 1) for seed in (1, 2)]
    starts = [*(f"{name} 0" for name in names), "0-seed2 768", "1-seed1 768", "1-seed2 512"]
    assert sorted(Path("starts").read_text().splitlines()) == sorted(starts)
    runs = etude.Analysis(folder).runs
    assert [run.id for run in runs] == names
    for run in runs:
        alone = etude.learn(run.path / "configuration.yaml", run_id=f"alone/{run.id}")
        assert (clockless(run.path), weights(run.path)) == (clockless(alone.path), weights(alone.path))

    groups = group_by_seed(runs)
    totals = [sum(run.results[-1]["episode_reward_last100"] for run in group.runs) for group in groups]
    winner = totals.index(max(totals))
    table = [line.split() for line in done.stderr.splitlines() if "  finished  " in line]
    assert [row[:2] + row[4:5] for row in table] == [["1", str(winner), "2"], ["2", str(1 - winner), "2"]]
    assert float(table[0][6]) < float(table[0][5]) < float(table[0][8])
    assert float(table[0][5]) == pytest.approx(max(totals) / 2, abs=0.01)
    best = etude.learn(folder / "best.yaml", run_id="best")
    assert weights(best.path) == weights(groups[winner].runs[0].path)


@pytest.mark.slow
def test_a_crashed_trial_is_restarted_up_to_the_limit_and_its_output_is_kept():
    environment = {"max_lifetime_restarts": 1}
    config = write(tiny(env=support("sweeping.py:Lever"), env_settings=environment))
    grid = "env_settings.env_kwargs.fault=crash"
    done = command("etude", "sweep", config, "--run-id", "s", "--grid", grid, status=1)
    assert done.stdout == ""
    assert "No combination finished" in done.stderr
    (combination,) = json.loads(Path("results/s/sweep.json").read_text())["combinations"]
    assert "exited with status 3" in combination["trials"][0]["error"]
    assert Path("results/s/0-seed1/run_logs/output.log").read_text().count("about to crash") == 2
    assert not Path("results/s/best.yaml").exists()


@posix_only
def test_a_trial_stuck_in_a_step_saves_and_ends_when_a_sweep_in_the_background_is_killed(start_sweep):
    arm("sleep", at=150)
    config = write(tiny(env_settings={"wrappers": [support("faults.py:Saboteur")]}))
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a shell does for `COMMAND &`
    try:
        sweep = start_sweep(config, "--run-id=s", "--seeds=2", "--jobs=1")
    finally:
        signal.signal(signal.SIGINT, before)
    wait_until(Path("armed/struck").exists, sweep)
    sweep.kill()
    sweep.communicate()
    run = etude.Run("results/s/seed1")
    wait_until(lambda: run.status != "running", seconds=60)
    assert (run.status, status(run.path)["reason"]) == ("interrupted", "the sweep stopped")
    assert status(run.path)["timesteps_total"] == 512
