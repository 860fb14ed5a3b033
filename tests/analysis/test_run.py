import shutil

import pytest

from etude.analysis import Analysis, Run
from etude.errors import RunStateError, SettingsError
from etude.runs.claim import Claim
from etude.runs.status import Status
from tests.analysis.made_runs import NAN, REWARD, make_run, make_trial, settings


def test_a_run_follows_its_folder_while_it_trains(tmp_path):
    with Claim(tmp_path, "a/b"):
        folder = make_run(tmp_path / "a/b", [1], status="running")
        run = Run(folder.path)
        assert (run.status, run.resumed, run.checkpoints, len(run.results)) == ("running", False, [], 1)
        with folder.results.open("a") as file:
            file.write('{"timesteps_total": 2000}\n{"timesteps_to')
        for steps in (1000, 200):
            folder.checkpoint(steps).mkdir(parents=True)
        Status("running", run_id="a/b", resumed=True).write(folder)
    assert (run.id, run.status, run.resumed, run.settings) == ("a/b", "killed", True, settings())
    assert run.checkpoints == [folder.checkpoint(200), folder.checkpoint(1000)]
    assert run.dataframe()["timesteps_total"].tolist() == [1000, 2000]


@pytest.mark.parametrize("name", ["id", "path", "settings", "results", "checkpoints", "resumed", "status"])
def test_a_run_is_read_only(tmp_path, name):
    with pytest.raises(AttributeError):
        setattr(Run(make_run(tmp_path / "a").path), name, None)


def test_a_renamed_run_goes_by_its_new_name(tmp_path):
    assert Run(make_run(tmp_path / "a").path.rename(tmp_path / "b")).id == "b"


def test_what_is_not_there_is_refused(tmp_path):
    with pytest.raises(RunStateError, match="not a run"):
        Run(tmp_path)
    with pytest.raises(SettingsError, match="no folder"):
        Analysis(tmp_path / "missing")
    with pytest.raises(SettingsError, match="last-5-avg"):
        Analysis(tmp_path).best(scope="best")


def test_runs_are_found_once_at_any_depth_but_not_in_the_trash(tmp_path):
    for run_id in ("b", "a/deep/er", ".trash/b/1"):
        make_run(tmp_path / run_id)
    (tmp_path / "a" / "circle").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(tmp_path / "b")
    (tmp_path / "progress.csv").write_text("a stray file\n")
    assert [run.id for run in Analysis(tmp_path).runs] == ["a/deep/er", "b"]


def test_a_run_copied_without_its_logs_is_still_read(tmp_path):
    shutil.rmtree(make_run(tmp_path / "a", [5]).logs)
    assert Analysis(tmp_path).best().settings == settings()


def test_rllibs_nested_keys_are_read_as_reward_and_steps(tmp_path):
    row = {
        "env_runners": {"episode_return_mean": 21.5},
        "evaluation": {"env_runners": {"episode_return_mean": 30}},
        "num_env_steps_sampled_lifetime": 4000,
        "done": True,
    }
    run = Run(make_trial(tmp_path / "PPO_1", [row], lr=0.1))
    (run.path / "checkpoint_000000").mkdir()
    (read,) = run.results
    assert read[REWARD] == read["env_runners/episode_return_mean"] == 21.5
    assert (read[f"evaluation/{REWARD}"], read["timesteps_total"]) == (30, 4000)
    assert "config/lr" not in read
    assert (run.settings, run.status, len(run.checkpoints)) == ({"lr": 0.1}, "finished", 1)
    (run.path / "error.txt").touch()
    assert run.status == "failed"


@pytest.mark.parametrize("has_empty_json", [False, True])
def test_progress_csv_stands_in_for_result_json(tmp_path, has_empty_json):
    trial = make_trial(tmp_path / "a", [])
    if not has_empty_json:
        (trial / "result.json").unlink()
    lines = [
        "done,trial_id,env_runners/episode_return_mean",
        "False,12_001,7.5",
        "False,12_001,nan",
        "False,12_001,9",
    ]
    (trial / "progress.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))  # the 9 may be half of 95
    rows = Run(trial).results
    assert [row[REWARD] for row in rows] == pytest.approx([7.5, NAN], nan_ok=True)
    assert (rows[0]["done"], rows[0]["trial_id"]) == (False, "12_001")
