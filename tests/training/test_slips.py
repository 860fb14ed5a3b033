"""Users' slips that must not pass in silence, or cost them files."""

from pathlib import Path

import pytest

import etude
from tests.support.running import status, support, tiny

CARELESS = support("probes.py:Careless")


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [("bytes", "nan", "does not fit"), ("bytes", 300, "does not fit"), ("choice", 3, "outside the space")],
)
def test_an_observation_outside_a_space_of_whole_numbers_is_a_fault(space, value, message):
    with pytest.raises(etude.TrainingError, match=message):
        etude.learn(tiny(env=CARELESS, env_settings={"env_kwargs": {"space": space, "value": value}}))


def test_failing_to_close_is_only_a_warning(caplog):
    assert (
        etude.learn(tiny(env=CARELESS, env_settings={"env_kwargs": {"space": "bytes"}})).status == "finished"
    )
    assert "no window" in caplog.text


def test_a_draw_that_the_constructor_refuses_part_way_is_a_failure_of_the_run():
    size = {
        "target": "kwargs.size",
        "sampler_type": "gaussian",
        "sampler_parameters": {"mean": 0, "st_dev": 0.45},
    }
    config = tiny(
        env=CARELESS, env_settings={"env_kwargs": {"space": "bytes"}}, environment_parameters={"size": size}
    )
    with pytest.raises(etude.TrainingError):
        etude.learn(config)
    assert status("results/ppo")["status"] == "failed"


def test_time_limits_beat_a_factorys_own_and_evaluation_has_its_own():
    evaluation = {"episodes": 1, "env_kwargs": {"max_episode_steps": 230}}
    config = tiny(
        env=support("probes.py:mountain_car"), env_settings={"max_episode_steps": 210}, evaluation=evaluation
    )
    last = etude.learn(config).results[-1]
    assert (last["episode_len_mean"], last["evaluation/episode_len_mean"]) == (210, 230)


def test_resuming_never_writes_over_another_programs_run():
    Path("results/ppo/run_logs").mkdir(parents=True)
    Path("results/ppo/Agent.onnx").write_text("theirs")
    with pytest.raises(etude.RunStateError, match="no checkpoint to resume"):
        etude.learn(tiny(), resume_or_start=True)
    assert Path("results/ppo/Agent.onnx").read_text() == "theirs"


def test_a_resume_on_another_task_chooses_its_best_anew_and_keeps_others_event_files():
    config = tiny(evaluation={"interval": 256, "episodes": 2})
    etude.learn(config)
    theirs = Path("results/ppo/Agent/events.out.tfevents.1.mine")
    theirs.touch()
    etude.learn(config, resume=True, overrides={"max_steps": 1280, "env_settings.max_episode_steps": 3})
    assert status("results/ppo")["behaviors"]["Agent"]["best_checkpoint"] == 1280
    assert theirs.exists()


def test_weights_are_not_taken_from_a_deeper_network():
    etude.learn(tiny(), run_id="deep")
    with pytest.raises(etude.SettingsError, match="no place for actor/layer1"):
        etude.learn(tiny(behavior={"network_settings": {"num_layers": 1}}), initialize_from="deep")
