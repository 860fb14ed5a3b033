"""A run that is stopped and resumed is the run that was not, or says that it is not."""

import csv
import shutil
import signal
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import etude
from etude.runs.archive import read_archive
from tests.resume.stateful import RUN, SABOTEUR, interrupted, outcome, stateful
from tests.support.faults import arm
from tests.support.running import ON_POLICY, command, rows, status, support, tiny, write
from tests.support.trainers import EACH_TRAINER


def newest_state():
    return read_archive(etude.Run(RUN).checkpoints[-1] / "resume")[1]


def is_mid_episode():
    return any(log["ticks"] for log in newest_state()["sampler"]["environments"])


@pytest.mark.parametrize("trainer", EACH_TRAINER)
def test_sigterm_and_then_kill_9_change_nothing(trainer, unbroken):
    expected = outcome(unbroken(trainer))
    assert [row[next(key for key in row if "lesson/" in key)] for row in expected["rows"]] == [0, 1, 2, 2]

    arm("SIGTERM", at=45)
    command("learn", write(stateful(trainer)), status=143)
    assert rows(RUN) == [] and is_mid_episode()  # half a summary and half a lesson's window are at stake

    arm("SIGKILL", at=130 if trainer in ON_POLICY else 111)
    command("learn", "--resume", status=-signal.SIGKILL)
    assert etude.Run(RUN).status == "killed" and is_mid_episode()
    if trainer not in ON_POLICY:
        assert newest_state()["behaviors"]["Agent"]["trainer"]["replay"]["start"] > 0  # it has wrapped
        assert len(rows(RUN)) > newest_state()["rows"]

    etude.learn(resume=True)
    assert outcome() == expected
    steps = [256, 512, 768, 1024]
    with (RUN / "progress.csv").open() as file:
        assert [int(row["timesteps_total"]) for row in csv.DictReader(file)] == steps
    events = EventAccumulator(str(RUN / "Agent")).Reload()
    assert [point.step for point in events.Scalars("Environment/Cumulative Reward")] == steps
    times = [row["time_total_s"] for row in rows(RUN)]
    assert times == sorted(times) and etude.Run(RUN).resumed


def test_the_comparison_notices_lost_state(unbroken, caplog):
    """The control: the callback's state alone is left behind."""
    expected = outcome(unbroken())
    interrupted(stateful(), at=100)
    etude.learn(stateful(callbacks=[]), resume=True)
    assert outcome()["rows"] != expected["rows"] and outcome()["weights"] == expected["weights"]
    assert "The callback Odometer is no longer given" in caplog.text


class Archivist:
    """Counts episodes, and notes the count at each checkpoint."""

    def __init__(self, stop_after=None):
        self.episodes, self.notes, self.stop_after = 0, {}, stop_after

    def on_episode_end(self, episode):
        self.episodes += 1
        if self.episodes == self.stop_after:
            raise KeyboardInterrupt

    def on_checkpoint(self, path):
        self.notes[int(path.name)] = self.episodes

    def get_state(self):
        return self.episodes, self.notes

    def set_state(self, state):
        self.episodes, self.notes = state


@pytest.mark.parametrize("stopped_at", [256, 384])  # just after a checkpoint, and between two
def test_what_on_checkpoint_changes_is_saved_and_a_dropped_iteration_is_not(stopped_at):
    config, whole = tiny(behavior={"summary_freq": 128, "checkpoint_interval": 256}), Archivist()
    unbroken = etude.learn(config, run_id="unbroken", callbacks=[whole])
    episodes = {row["timesteps_total"]: row["episodes_total"] for row in unbroken.results}
    with pytest.raises(KeyboardInterrupt):
        etude.learn(config, callbacks=[Archivist(stop_after=episodes[stopped_at] + 2)])
    assert status(RUN)["timesteps_total"] == stopped_at
    etude.learn(config, resume=True, callbacks=[resumed := Archivist()])
    assert resumed.notes == whole.notes | {stopped_at: episodes[stopped_at]}


def test_memory_curiosity_scaled_rewards_and_adaptive_ranges_resume_exactly():
    ranges = {"start": 0.5, "min_value": 0.1, "max_value": 1.0, "step": 0.02, "episodes": 3}
    adaptive = {
        "sampler_type": "adaptive",
        "sampler_parameters": ranges | {"widen_above": 15, "narrow_below": 12},
    }
    behavior = {
        "hyperparameters": {"normalize_reward": True},
        "network_settings": {"memory": {"memory_size": 8, "sequence_length": 8}},
        "reward_signals": {"extrinsic": {}, "curiosity": {"network_settings": {"hidden_units": 8}}},
    }
    config = stateful(behavior=behavior, environment_parameters={"length": adaptive})
    expected = outcome(etude.learn(config, run_id="unbroken").path)
    assert len({row["parameters/length/high"] for row in expected["rows"]}) > 1
    interrupted(config, at=110)
    etude.learn(config, resume=True)
    assert outcome() == expected


def test_a_kill_at_any_point_of_a_save_leaves_a_sound_run(monkeypatch):
    """The folder is copied before each rename, which is how a kill there would leave it."""

    class Sinking:
        def on_train_result(self, result):
            result["evaluation/episode_reward_mean"] = -abs(result["timesteps_total"] - 768)

    config = stateful(behavior={"checkpoint_interval": 512, "keep_checkpoints": 1})
    copies = []

    def copying(rename):
        def copy_and_rename(path, target):
            if (RUN / "result.json").exists() and len(rows(RUN)) == 4:
                copies.append(shutil.copytree(RUN, f"copies/{len(copies)}"))
            return rename(path, target)

        return copy_and_rename

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", copying(Path.rename))
        patch.setattr(Path, "replace", copying(Path.replace))
        etude.learn(config, callbacks=[Sinking()])
    expected = outcome()
    assert status(RUN)["behaviors"]["Agent"] == {"checkpoints": [768, 1024], "best_checkpoint": 768}
    assert len(copies) >= 8
    for copy in map(Path, copies):
        etude.load_policy(copy, "best")
        run = etude.learn(config, results_dir="copies", run_id=copy.name, resume=True, callbacks=[Sinking()])
        assert outcome(copy) == expected
        assert [path.name for path in run.checkpoints] == ["768", "1024"]
        assert (copy / "Agent.onnx").read_bytes() == (RUN / "Agent.onnx").read_bytes()


def assert_trains_on_inexactly(config, caplog):
    etude.learn(config, resume=True)
    assert "This resume is not exact" in caplog.text
    assert "This resume is not exact" in (RUN / "run_logs/learn.log").read_text()
    assert (status(RUN)["status"], status(RUN)["exact_resume"]) == ("finished", False)
    assert [row["timesteps_total"] for row in rows(RUN)] == [256, 512, 768, 1024]


@pytest.mark.parametrize("trainer", ["sac", "dqn"])
def test_an_unsaved_replay_buffer_is_refilled_before_the_next_update(trainer, caplog):
    config = stateful(trainer, {"hyperparameters": {"save_replay_buffer": False, "buffer_init_steps": 200}})
    interrupted(config, at=165)
    assert_trains_on_inexactly(config, caplog)
    _, before, refilling, last = rows(RUN)
    assert (before["learner/replay_size"], refilling["learner/replay_size"]) == (400, 768 - 640)
    assert refilling["learner/updates"] == (640 - 200) // 4 < last["learner/updates"]


@pytest.mark.parametrize("trainer", EACH_TRAINER)
def test_a_wrapper_with_hidden_state(trainer, caplog):
    config = stateful(trainer, env_settings={"wrappers": [support("faults.py:Drift"), SABOTEUR]})
    interrupted(config, at=110)
    assert_trains_on_inexactly(config, caplog)


@pytest.mark.parametrize(("wrapper", "exact"), [("Drift", False), ("DeclaredDrift", True)])
def test_hidden_state_is_found_even_if_every_episode_has_just_begun(wrapper, exact, unbroken):
    expected = outcome(unbroken())
    config = stateful(env_settings={"wrappers": [support(f"faults.py:{wrapper}"), SABOTEUR]})
    interrupted(config, at=200)
    assert not is_mid_episode()
    etude.learn(config, resume=True)
    assert status(RUN)["exact_resume"] == (outcome() == expected) == exact


def test_lunar_lander_whose_world_is_new_in_each_episode_resumes_exactly():
    config = tiny(env="LunarLander-v3", env_settings={"wrappers": [SABOTEUR]})
    expected = outcome(etude.learn(config, run_id="unbroken").path)
    interrupted(config, at=200)
    etude.learn(config, resume=True)
    assert outcome() == expected


def test_bipedal_walker_whose_world_outlives_its_episodes(caplog):
    config = tiny(env="BipedalWalker-v3", env_settings={"wrappers": [SABOTEUR], "max_episode_steps": 60})
    interrupted(config, at=200)
    assert_trains_on_inexactly(config, caplog)


def test_an_episode_that_is_too_long_to_keep_and_the_run_stays_marked(caplog, monkeypatch):
    monkeypatch.setattr("etude.sampling.episode_log.LONGEST_KEPT", 2)
    interrupted(stateful(), at=110)
    monkeypatch.setattr("etude.sampling.episode_log.LONGEST_KEPT", 1000)
    interrupted(stateful(), at=70, resume=True)
    assert "This resume is not exact" in caplog.text
    caplog.clear()
    etude.learn(stateful(), resume=True)
    assert "not exact" not in caplog.text and status(RUN)["exact_resume"] is False
