"""Each older generation equals the file that says the same in today's format."""

import json

import pytest

from etude.settings import dump, for_training
from tests.support.behaviors import only_behavior

OLD_CURRICULUM = {
    "measure": "progress",
    "thresholds": [0.5],
    "min_lesson_length": 9,
    "parameters": {"h": [1, 2]},
}
OLD_SAMPLERS = {"resampling-interval": 50, "m": {"sampler-type": "multirange_uniform", "intervals": [[1, 2]]}}
TODAY = """
    behaviors: {A: {hyperparameters: {batch_size: 64}}}
    environment_parameters:
      h:
        curriculum:
          - name: Lesson0
            value: 1
            completion_criteria:
              {behavior: A, measure: progress, threshold: 0.5, min_lesson_length: 9, require_reset: true}
          - {name: Lesson1, value: 2}
      m: {sampler_type: multirangeuniform, sampler_parameters: {intervals: [[1, 2]]}, resampling_interval: 50}
"""
NESTED = {"hyperparameters": {"batch_size": 64}}
CRITERIA = {
    "behavior": "A",
    "measure": "progress",
    "threshold": 0.5,
    "min_lesson_length": 9,
    "require_reset": 1,
}
NEW_SAMPLER = {
    "sampler_type": "multirangeuniform",
    "sampler_parameters": {"intervals": [[1, 2]]},
    "resampling_interval": 50,
}
KEYED_LESSONS = [{"Lesson0": {"value": 1, "completion_criteria": CRITERIA}}, {"Lesson1": None, "value": 2}]


@pytest.mark.parametrize(
    ("generation", "old"),
    [
        (
            "release 3",
            {
                "behaviors": {"A": NESTED | {"output_path": "default"}},
                "curriculum": {"A": OLD_CURRICULUM},
                "parameter_randomization": OLD_SAMPLERS,
            },
        ),
        (
            "flat format",
            {
                "behaviors": {"A": {"trainer": "ppo", "batch_size": 64, "curriculum": OLD_CURRICULUM}},
                "parameter_randomization": OLD_SAMPLERS,
            },
        ),
        (
            "in-between",
            {
                "behaviors": {"A": NESTED},
                "curriculum": {"A": OLD_CURRICULUM},
                "parameter_randomization": {"m": NEW_SAMPLER},
            },
        ),
        (
            "in-between",
            {
                "behaviors": {"A": NESTED},
                "environment_parameters": {"h": {"curriculum": KEYED_LESSONS}, "m": NEW_SAMPLER},
            },
        ),
    ],
)
def test_generations(read, caplog, generation, old):
    settings = read(json.dumps(old))
    assert generation in caplog.messages[0]
    assert settings == read(TODAY)


@pytest.mark.parametrize("curriculum", ["lessons.yaml", "folder/A.json", "folder"])
def test_side_files(read, tmp_path, curriculum):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/A.json").write_text(json.dumps(OLD_CURRICULUM))
    (tmp_path / "lessons.yaml").write_text(json.dumps({"A": OLD_CURRICULUM}))
    (tmp_path / "samplers.yaml").write_text(json.dumps(OLD_SAMPLERS))
    assert read("A: {trainer: ppo, batch_size: 64}", curriculum=curriculum, sampler="samplers.yaml") == read(
        TODAY
    )


@pytest.mark.parametrize(
    ("flag", "block"),
    [("curriculum", OLD_CURRICULUM), ("curriculum", {"A": OLD_CURRICULUM}), ("sampler", OLD_SAMPLERS)],
)
def test_a_side_file_as_the_config_says_how_to_merge_it(refusal, flag, block):
    assert f"etude check CONFIG --{flag} c.yaml" in refusal(json.dumps(block))


@pytest.mark.parametrize("flag", ["curriculum", "sampler"])
def test_a_config_as_a_side_file_is_refused(refusal, flag):
    assert f"not a {flag} file" in refusal(TODAY, **{flag: "c.yaml"})


PRE_MERGE = """
    default:
      trainer: ppo
      beta: 0.1
      learning_rate_schedule: constant
      max_steps: 5.0e4
      use_recurrent: false
      memory_size: 256
      reward_signals: {extrinsic: {gamma: 0.5}, curiosity: {encoding_size: 8}}
    Hall:
      use_recurrent: true
      reward_signals: {extrinsic: {strength: 2}}
    Twin: Hall
    Ball: {trainer: sac, train_interval: 10, num_update: 4, hiden_units: 4}
"""


def test_pre_merge_files_merge_one_level_deep(read, caplog):
    settings = read(PRE_MERGE)
    hall, twin, ball = settings.behaviors.values()
    assert "pre-merge" in caplog.messages[0]
    assert hall == twin
    assert (hall.max_steps, hall.hyperparameters.beta, hall.hyperparameters.beta_schedule) == (
        50000,
        0.1,
        "constant",
    )
    assert (hall.reward_signals.extrinsic.gamma, hall.reward_signals.curiosity) == (0.99, None)
    assert (hall.network_settings.memory.memory_size, ball.network_settings.memory) == (256, None)
    assert ball.hyperparameters.steps_per_update == 2.5
    assert (
        "c.yaml:13: Ball.hiden_units: Unknown key, which is ignored. Did you mean 'hidden_units'?"
        in caplog.text
    )
    assert read(dump(settings)) == settings


def test_default_under_flat_behaviors_is_the_old_default(read):
    assert (
        only_behavior(read("behaviors: {default: {beta: 0.5}, A: {max_steps: 9}}")).hyperparameters.beta
        == 0.5
    )
    assert list(read("behaviors: {default: {max_steps: 9}, A: }").behaviors) == ["default", "A"]


def test_the_oldest_keys(read):
    keys = "gamma: 0.9, use_curiosity: true, curiosity_strength: 0.2, curiosity_enc_size: 16"
    signals = only_behavior(for_training(read(f"default: {{{keys}}}", "env_settings.env=E"))).reward_signals
    assert (signals.extrinsic.gamma, signals.curiosity.strength) == (0.9, 0.2)
    assert signals.curiosity.network_settings.hidden_units == 16
    playing = only_behavior(read("A: {trainer: ppo, self_play: {play_against_current_self_ratio: 0.1}}"))
    assert playing.self_play.play_against_latest_model_ratio == 0.1
    student = only_behavior(read("Student: {trainer: offline_bc, demo_path: a.demo, batches_per_epoch: 5}"))
    assert student.demo_paths == {"behavioral_cloning": "a.demo"}


def test_a_configuration_that_ml_agents_saved(read, caplog):
    settings = read("""
        default_settings: null
        behaviors:
          A:
            trainer_type: ppo
            network_settings: {memory: null, goal_conditioning_type: hyper}
            init_path: null
            self_play: null
            behavioral_cloning: null
            framework: pytorch
        env_settings: {env_path: null, env_args: null, base_port: 5005, num_areas: 1, seed: -1}
        engine_settings: {width: 84, no_graphics: false}
        environment_parameters:
          g:
            curriculum:
            - value: {sampler_type: constant, sampler_parameters: {seed: -1, value: 9.8}}
              name: g
              completion_criteria: null
        checkpoint_settings: {initialize_from: null, load_model: false, force: true, train_model: false}
        torch_settings: {device: null}
        debug: false
    """)
    assert "an ML-Agents run saved" in caplog.messages[0]
    assert for_training(settings) == for_training(read("behaviors: {A: }\nenvironment_parameters: {g: 9.8}"))


def test_mistakes_point_at_what_was_written(refusal):
    message = refusal("""
        default:
          batch_size: big
        A: Nobody
        B: {use_recurrent: maybe}
        curriculum:
          B:
            thresholds: [high]
            parameters:
              h: [1, 2]
              w: [1]
    """)
    assert [line.split(": ")[:2] for line in message.splitlines()[1:]] == [
        ["  c.yaml:2", "default.batch_size"],
        ["  c.yaml:3", "A"],
        ["  c.yaml:4", "B.use_recurrent"],
        ["  c.yaml:7", "curriculum.B.thresholds.0"],
        ["  c.yaml:10", "curriculum.B.parameters.w"],
    ]
