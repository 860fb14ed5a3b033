"""What a resume does with changed settings, a finished run and a damaged checkpoint."""

import json
import logging
import re
import shutil
from pathlib import Path

import psutil
import pytest

import etude
from tests.resume.stateful import RUN, contents, interrupted, outcome, stateful
from tests.support.running import rows, status, weights, write


@pytest.fixture
def finished(unbroken):
    shutil.copytree(unbroken(), RUN)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)


def test_the_same_call_starts_continues_and_then_changes_no_byte(unbroken, caplog):
    expected = outcome(unbroken())
    with pytest.raises(etude.RunStateError, match="There is no run 'ppo'"):
        etude.learn(stateful(), resume=True)
    assert not Path("results").exists()
    interrupted(stateful(), at=100, resume_or_start=True)
    etude.learn(stateful(), resume_or_start=True)
    assert outcome() == expected
    before = contents()
    etude.learn(stateful(), resume_or_start=True)
    etude.learn(resume=True)
    etude.learn(stateful(), resume=True, force=True)
    assert "Resuming wins" in caplog.text
    etude.learn(resume=True, overrides={"max_steps": 512, "hyperparameters.beta": 0.1})
    assert contents() == before


def test_a_config_with_no_seed_resumes_with_the_saved_one_and_changes_are_reported(caplog):
    config = stateful(env_settings={"seed": -1})
    interrupted(config, at=100)
    seed = etude.Run(RUN).settings["env_settings"]["seed"]
    run = etude.learn(config, resume=True, overrides={"hyperparameters.beta": 0.25})
    assert run.settings["env_settings"]["seed"] == seed >= 0 and status(RUN)["exact_resume"]
    assert run.settings["behaviors"]["Agent"]["hyperparameters"]["beta"] == 0.25
    assert [message for message in caplog.messages if "Changed" in message] == [
        "Changed since the checkpoint: behaviors.Agent.hyperparameters.beta was 0.005 and is now 0.25."
    ]


def test_raising_max_steps_grows_replay_stretches_schedules_and_keeps_lessons():
    hyper = {"buffer_size": 5000, "learning_rate": 1e-3, "learning_rate_schedule": "linear"}
    first = etude.learn(stateful("dqn", {"hyperparameters": hyper, "max_steps": 768})).results
    after = etude.learn(resume=True, overrides={"max_steps": 4096}).results
    assert after[:3] == first and first[-1]["lesson/length"] == 2
    assert {row["lesson/length"] for row in after[3:]} == {2}  # though progress fell back to a quarter
    assert after[3]["learner/learning_rate"] == pytest.approx(0.75e-3)
    assert after[-1]["learner/replay_size"] == 4096 and status(RUN)["exact_resume"]


def test_a_run_that_met_its_stop_rule_goes_on_only_if_the_rule_changes(unbroken):
    etude.learn(stateful(stop={"timesteps_total": 500}))
    before = contents()
    etude.learn(resume=True)
    assert contents() == before and len(rows(RUN)) == 2
    etude.learn(stateful(), resume=True)
    assert weights(RUN) == weights(unbroken()) and status(RUN)["reason"] == "max_steps"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"network_settings.hidden_units": 32}, r"hidden_units and num_layers was \[16, 16\] and is now"),
        ({"network_settings.normalize": False}, "normalize was True and is now False"),
        ({"env_settings.num_envs": 2}, "num_envs was 4 and is now 2"),
        ({"reward_signals.rnd.strength": 0.1}, "reward_signals was"),
        ({"env_settings.wrappers": []}, "Restore the wrappers"),
        ({"environment_parameters.length.curriculum.2.name": "other"}, "had reached lesson 'third'"),
        ({"stop.episode_rewrd_mean": 1, "callbacks": []}, "no result will have the key"),
    ],
)
def test_a_setting_that_cannot_fit_is_refused_by_name_and_changes_nothing(finished, change, message):
    before = contents()
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(resume=True, overrides={"max_steps": 2048, **change})
    assert contents() == before


def test_another_trainer_or_other_spaces_are_refused(finished):
    before = contents()
    with pytest.raises(etude.SettingsError, match="trainer_type was ppo and is now dqn"):
        etude.learn(stateful("dqn", {"max_steps": 2048}), resume=True)
    other = stateful("ppo", {"max_steps": 2048}, {"env": "Acrobot-v1"}, environment_parameters={})
    with pytest.raises(etude.SettingsError, match="other observations or actions"):
        etude.learn(other, resume=True)
    assert contents() == before


def test_a_damaged_checkpoint_gives_way_to_the_one_before_even_if_one_is_kept(unbroken, caplog):
    expected = outcome(unbroken())
    config = stateful(behavior={"keep_checkpoints": 1})
    interrupted(config, at=200)
    flip_a_bit(RUN / "checkpoints/768/resume/arrays-0.safetensors")
    before = contents()
    with pytest.raises(etude.SettingsError):
        etude.learn(config, resume=True, overrides={"env_settings.num_envs": 2})
    assert contents() == before

    etude.learn(config, resume=True)
    assert "768/resume is damaged: arrays-0.safetensors does not match its checksum" in caplog.text
    assert outcome() == expected
    etude.load_policy(RUN / "checkpoints/set-aside/768")
    kept = status(RUN)["behaviors"]["Agent"]
    assert {int(path.name) for path in etude.Run(RUN).checkpoints} == {1024, kept["best_checkpoint"]}


def test_a_run_with_no_sound_checkpoint_or_a_newer_format_is_refused(finished):
    manifest = RUN / "checkpoints/1024/policy/manifest.json"
    manifest.write_text(json.dumps({"format_version": 3}))
    before = contents()
    with pytest.raises(etude.RunStateError, match="has format 3, from a newer Etude"):
        etude.learn(resume=True)
    assert contents() == before

    manifest.write_text("")
    flip_a_bit(RUN / "checkpoints/896/resume/state.json")
    with pytest.raises(etude.RunStateError, match=r"No checkpoint in .* can be resumed"):
        etude.learn(resume=True)
    shutil.rmtree(RUN / "checkpoints")
    with pytest.raises(etude.RunStateError, match="has no checkpoint to resume"):
        etude.learn(resume=True)
    assert len(rows(RUN)) == 4


def test_a_run_that_was_killed_before_its_first_checkpoint_starts_again(unbroken):
    (RUN / "run_logs").mkdir(parents=True)
    (RUN / "checkpoints/.partial/policy").mkdir(parents=True)
    with pytest.raises(etude.RunStateError, match="has no saved settings"):
        etude.learn(resume=True)
    etude.learn(stateful(), resume=True)
    assert outcome() == outcome(unbroken())


@pytest.mark.parametrize("way", ["initialize_from", "init_path"])
def test_a_new_run_can_start_from_the_weights_and_normalizer_of_another(finished, way):
    class Stop:
        def on_train_start(self, run):
            raise KeyboardInterrupt

    config = stateful(behavior={"init_path": "results/ppo/checkpoints/896"} if way == "init_path" else None)
    source = {"initialize_from": "ppo"} if way == "initialize_from" else {}
    with pytest.raises(KeyboardInterrupt):
        etude.learn(write(config), run_id="next", callbacks=[Stop()], **source)
    started = weights("results/next")
    assert started == weights(RUN, "896" if way == "init_path" else "last") and "normalizer/mean" in started

    shutil.rmtree(RUN)  # the new run no longer needs it
    first = etude.learn(run_id="next", resume=True).results[0]
    assert (first["timesteps_total"], first["learner/updates"], first["lesson/length"]) == (256, 16, 0)


def test_a_source_that_is_missing_or_does_not_fit_is_refused(finished):
    before = contents()
    with pytest.raises(etude.RunStateError, match="cannot replace the run it starts from"):
        etude.learn(stateful(), initialize_from="ppo", force=True)
    with pytest.raises(etude.RunStateError, match="absent"):
        etude.learn(stateful(), run_id="next", initialize_from="absent")
    for key, value, message in [
        ("hidden_units", 8, "has shape"),
        ("activation", "relu", "activation: swish"),
    ]:
        with pytest.raises(etude.SettingsError, match=message):
            etude.learn(
                stateful(), run_id="next", initialize_from="ppo", overrides={f"network_settings.{key}": value}
            )
    assert contents() == before


def test_ml_agents_weights_are_refused_by_name():
    for folder in ("run_logs", "Agent"):
        (RUN / folder).mkdir(parents=True)
    (RUN / "Agent/checkpoint.pt").touch()
    with pytest.raises(etude.SettingsError, match="ML-Agents' PyTorch weights"):
        etude.learn(stateful(), resume=True)


def test_the_clock_brings_checkpoints_too():
    minutes = {"checkpoint_settings.checkpoint_minutes": 1e-9}
    run = etude.learn(
        stateful(behavior={"checkpoint_interval": 10**6, "keep_checkpoints": 0}), overrides=minutes
    )
    assert [int(path.name) for path in run.checkpoints] == list(range(128, 1025, 128))


def test_the_log_has_info_lines_that_the_program_did_not_ask_to_see(finished, caplog):
    etude.learn(resume=True, overrides={"max_steps": 1100})
    log = (RUN / "run_logs/learn.log").read_text()
    for line in (
        "INFO Training 'ppo'",
        "is now on lesson",
        "WARNING Changed",
        "INFO Finished at step 1,152",
    ):
        assert line in log
    logged = re.search(r"Saved step 1,152\. Memory in use: (\d+) MiB", log)
    assert int(logged[1]) * 2**20 == pytest.approx(psutil.Process().memory_info().rss, rel=0.2)
    assert {record.levelname for record in caplog.records} == {"WARNING"}
    assert not logging.getLogger("etude").handlers and logging.getLogger("etude").propagate
