"""ETUDE_RESULTS_DIR."""

import os
import shlex
from pathlib import Path

import pytest

import etude
from tests.support.invoking import invoke
from tests.support.running import command, tiny, write

SHORT = {"max_steps": 256}


@pytest.fixture(autouse=True)
def scratch(monkeypatch):
    monkeypatch.setenv("ETUDE_RESULTS_DIR", "my scratch")


def test_the_file_beats_it_and_an_argument_beats_both():
    in_file = tiny(behavior=SHORT, checkpoint_settings={"results_dir": "results"})
    assert etude.learn(tiny(behavior=SHORT)).path == Path("my scratch/ppo").resolve()
    assert etude.learn(in_file).path == Path("results/ppo").resolve()
    assert etude.learn(in_file, results_dir="other").path == Path("other/ppo").resolve()


def test_whatever_reads_runs_looks_there():
    path = etude.learn(tiny(behavior=SHORT), run_id="a").path
    assert etude.learn(run_id="a", resume=True, overrides={"max_steps": 512}).path == path
    assert "results_dir" not in (path / "configuration.yaml").read_text()
    assert invoke("best").stdout.strip() == str(path)
    for arguments in (["runs"], ["show", "a"], ["plot", "a"], ["export", "a"]):
        assert invoke(*arguments).stdout
    invoke("show", "a", "--results-dir", "results", status=3)


def test_so_does_python():
    path = etude.learn(tiny(behavior=SHORT), run_id="a").path
    assert [run.path for run in etude.Analysis().runs] == [path]
    assert etude.load_policy("a").act([0, 0, 0, 0]) in (0, 1)


@pytest.mark.parametrize(("flags", "folder"), [([], "my scratch"), (["--results-dir", "results"], "results")])
def test_the_printed_resume_command_needs_no_variable_and_is_misled_by_none(flags, folder):
    config = write(tiny(behavior={"max_steps": 10**9}))
    said = command("learn", config, "--time-limit", "0.01s", *flags, status=75).stderr
    words = shlex.split(said.rpartition("Resume with: ")[2].splitlines()[0])
    assert words[:5] == ["learn", "--run-id", "ppo", "--results-dir", folder]
    assert Path(folder, "ppo/checkpoints").is_dir()


def test_a_sweep_goes_there_and_an_empty_variable_is_unset():
    config = write(tiny())
    Path("my scratch/s").mkdir(parents=True)
    Path("my scratch/s/sweep.json").touch()
    said = command("etude", "sweep", config, "--run-id", "s", "--seeds", "2", status=3).stderr
    assert f"already exists in {Path('my scratch').resolve()}" in said
    unset = os.environ | {"ETUDE_RESULTS_DIR": ""}
    said = command("etude", "sweep", "--run-id", "s", "--resume", status=3, env=unset).stderr
    assert f"no sweep 's' in {Path('results').resolve()}" in said
