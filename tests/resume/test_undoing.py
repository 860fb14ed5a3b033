"""A mistaken resume loses nothing, and the right one undoes it."""

import json
import shutil
from pathlib import Path

import pytest

import etude
from etude.learning import batches
from etude.runs.checkpoints import read_checkpoint
from etude.runs.rows import read_csv
from tests.resume.stateful import RUN, contents, interrupted, outcome, stateful
from tests.support.running import clockless, rows, status, tiny, weights
from tests.support.trainers import spy

ASIDE = RUN / "checkpoints/set-aside"


def replaying(**hyperparameters):
    return tiny("dqn", behavior={"hyperparameters": {"buffer_size": 5000, **hyperparameters}})


def resume(config, steps, **overrides):
    return etude.learn(config, resume=True, overrides={"max_steps": steps, **overrides}).results[-1]


def test_a_max_steps_below_the_checkpoint_costs_nothing(unbroken):
    expected = outcome(unbroken("dqn"))
    interrupted(stateful("dqn"), at=130)
    assert resume(stateful("dqn"), 102)["timesteps_total"] == 512 and status(RUN)["status"] == "finished"
    etude.learn(stateful("dqn"), resume=True)
    assert outcome() == expected


def test_a_smaller_buffer_draws_from_the_newest_steps_and_keeps_the_others():
    etude.learn(replaying())
    assert resume(replaying(buffer_size=100), 1056)["learner/replay_size"] == 100
    assert resume(replaying(), 1088)["learner/replay_size"] == 1024 + 32


def test_replay_that_was_no_longer_saved_comes_back(caplog):
    etude.learn(replaying())
    for steps in (1280, 1536, 1792):
        resume(replaying(save_replay_buffer=False), steps)
    assert resume(replaying(), 2048)["learner/replay_size"] == 1024 + 256
    assert "older one" in caplog.text and not status(RUN)["exact_resume"]


def test_all_of_replay_takes_a_new_reward_scale(monkeypatch):
    """CartPole pays 1 at every step."""
    etude.learn(replaying())
    calls = spy(monkeypatch, batches, "Batch")
    resume(replaying(), 1088, **{"reward_signals.extrinsic": {"strength": 3, "clip": 0.5}})
    assert {value for _, batch in calls for value in batch.returns.tolist()} == {1.5}


def test_lessons_and_a_callback_that_a_config_lacks_come_back(unbroken):
    shutil.copytree(unbroken(), RUN)
    before = read_checkpoint(RUN / "checkpoints/1024").resume
    assert "lesson/length" not in resume(stateful(environment_parameters={}, callbacks=[]), 1152)
    assert read_checkpoint(RUN / "checkpoints/1152").resume["callbacks"] == before["callbacks"] != {}
    assert resume(stateful(), 4096, **{"stop.timesteps_total": 1})["lesson/length"] == 2


@pytest.mark.parametrize("mistake", ["constant", "narrower"])
def test_an_adaptive_range_comes_back(mistake):
    def config(high, episodes=1):
        own = {"start": 0.5, "min_value": 0.5, "max_value": high, "step": 0.1, "episodes": episodes}
        own |= {"widen_above": 1, "narrow_below": 0}
        return tiny(
            environment_parameters={"length": {"sampler_type": "adaptive", "sampler_parameters": own}}
        )

    assert etude.learn(config(0.8)).results[-1]["parameters/length/high"] == 0.8
    resume(tiny(environment_parameters={"length": 0.5}) if mistake == "constant" else config(0.6), 1152)
    assert resume(config(0.8, episodes=1000), 1280)["parameters/length/high"] == 0.8


class Collapse:
    def on_train_result(self, result):
        for key in ("evaluation/episode_reward_mean", "episode_reward_last100"):
            result[key] = -result["timesteps_total"]


@pytest.mark.parametrize(
    ("task", "mistake"),
    [
        ({"evaluation": {"interval": 256, "episodes": 1}}, {"evaluation.episodes": 2}),
        ({"evaluation": {"interval": 256, "episodes": 1}}, {"evaluation": None}),
        ({}, {"environment_parameters.gravity": 1.0}),
    ],
)
def test_the_best_checkpoint_is_kept_and_counts_again(task, mistake):
    def train(steps, **overrides):
        config = tiny(behavior={"max_steps": steps, "keep_checkpoints": 1}, **task)
        etude.learn(config, resume_or_start=True, overrides=overrides, callbacks=[Collapse()])
        return status(RUN)["behaviors"]["Agent"]["best_checkpoint"]

    assert train(512) == 256
    best = weights(RUN, "best")
    assert train(768, **mistake) == 768 and weights(ASIDE / "256") == best
    assert train(1024) == 256 and weights(RUN, "best") == best


def test_changed_settings_leave_the_earlier_checkpoints_and_settings_aside():
    etude.learn(tiny(behavior={"checkpoint_interval": 256, "keep_checkpoints": 0}))
    stored = {steps: weights(RUN, steps) for steps in (256, 512, 768, 1024)}
    resume(None, 1280)
    assert not ASIDE.exists()
    resume(None, 1536, keep_checkpoints=1)
    assert {steps: weights(ASIDE / str(steps)) for steps in stored} == stored
    resume(ASIDE / "1280/configuration.yaml", 1792)
    assert etude.Run(RUN).settings["behaviors"]["Agent"]["keep_checkpoints"] == 0
    assert len(list(ASIDE.glob("256*"))) == 1


def test_the_copy_that_was_set_aside_discards_what_a_mistake_learned(unbroken):
    expected = outcome(unbroken())
    interrupted(stateful(), at=130)
    resume(stateful(), 1024, **{"hyperparameters.learning_rate": 0.1})
    for path in etude.Run(RUN).checkpoints:
        if int(path.name) >= 512:
            shutil.rmtree(path)
    (ASIDE / "512").rename(RUN / "checkpoints/512")
    etude.learn(stateful(), resume=True)
    assert outcome() == expected


@pytest.mark.parametrize("damage", ["garbled", "line deleted", "file deleted"])
def test_rows_that_result_json_has_lost_are_taken_from_the_table(damage, unbroken, caplog):
    config = stateful(behavior={"checkpoint_interval": 512})
    etude.learn(config)
    shutil.rmtree(RUN / "checkpoints/1024")
    (RUN / "run_logs/training_status.json").unlink()
    first, *others = (RUN / "result.json").read_text().splitlines(keepends=True)
    (RUN / "result.json").write_text("".join([first[:50] + "\n"] * (damage == "garbled") + others))
    if damage == "file deleted":
        (RUN / "result.json").unlink()
    etude.learn(config, resume=True)
    assert clockless(RUN) == clockless(unbroken()) and "were taken from progress.csv" in caplog.text
    assert len(list(read_csv(RUN / "run_logs/set-aside/progress.csv"))) == 4


def test_the_last_copy_of_rows_is_set_aside():
    etude.learn(tiny())
    (events,) = RUN.glob("Agent/events*")
    held = events.read_bytes()
    for name in ("result.json", "progress.csv"):
        (RUN / name).unlink()
    resume(None, 1280)
    assert [path.read_bytes() for path in RUN.glob("run_logs/set-aside/events*")] == [held]


def test_a_run_that_has_only_its_table_left_is_not_started_again():
    etude.learn(tiny())
    shutil.rmtree(RUN / "checkpoints")
    for name in ("result.json", "configuration.yaml", "Agent.onnx"):
        (RUN / name).unlink()
    before = contents()
    with pytest.raises(etude.RunStateError, match="no checkpoint"):
        etude.learn(tiny(), resume=True)
    assert contents() == before


def test_lost_settings_and_a_damaged_best_are_made_again_from_the_checkpoint():
    etude.learn(tiny(), callbacks=[Collapse()])
    best = weights(RUN, "best")
    Path(RUN, "checkpoints/256/policy/state.json").write_text(json.dumps({}))
    (RUN / "configuration.yaml").unlink()
    etude.learn(resume=True, overrides={"max_steps": 1280}, callbacks=[Collapse()])
    assert weights(RUN, "best") == best and len(rows(RUN)) == 5
