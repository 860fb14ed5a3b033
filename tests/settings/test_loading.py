"""What today's format resolves to, and what is said about its mistakes."""

from pathlib import Path

import pytest

from etude.errors import SettingsError
from etude.settings import for_training, load
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import DQNHyperparameters, PPOHyperparameters
from etude.settings.parameters import Lesson
from etude.settings.references import Reference
from etude.settings.samplers import Constant, MultiRangeUniform, Uniform
from etude.settings.schema import StopRule
from tests.support.behaviors import only_behavior

EVERYTHING = Path(__file__).with_name("everything.yaml")


def behavior(keys):
    return f"behaviors: {{A: {{{keys}}}}}"


def lessons(criteria):
    first = f"{{name: a, value: 1, completion_criteria: {{{criteria}}}}}"
    return f"environment_parameters: {{x: {{curriculum: [{first}, {{name: b, value: 2}}]}}}}"


def test_short_forms_resolve_to_one_shape():
    settings = load(EVERYTHING)
    parameters = settings.environment_parameters
    assert parameters["gravity"].curriculum == (Lesson(name="gravity", value=Constant(value=9.8)),)
    assert (parameters["force"].target, parameters["force"].mode) == (("force_mag",), "scale")
    assert parameters["masspole"].curriculum[0].value == Uniform(min_value=0.05, max_value=0.5)
    assert parameters["length"].curriculum[1].value == MultiRangeUniform(intervals=((0.25, 0.5), (0.75, 1)))
    assert settings.env_settings.env == "CartPole-v1"
    assert settings.env_settings.wrappers[1].kwargs == {"stack_size": 4}
    assert settings.stop["learner/entropy"] == StopRule(comparison="<=", threshold=0.1)
    assert settings.behaviors["Acrobot-v1"].hyperparameters == DQNHyperparameters(n_step=3)
    assert settings.behaviors["CartPole-v1"].reward_signals.curiosity.network_settings.widths == (64, 64)
    assert settings.sweep.parameters["network_settings.hidden_units"].values == (64, 128)


def test_derived_defaults(read):
    keys = "hyperparameters: {epsilon: 0.05, learning_rate_schedule: constant, beta_schedule: linear}"
    resolved = only_behavior(
        read(behavior(f"{keys}, max_steps: 1000, keep_checkpoints: 4, even_checkpoints: true"))
    )
    given = resolved.hyperparameters
    assert (given.epsilon_final, given.epsilon_schedule, given.beta_schedule) == (0.05, "constant", "linear")
    assert resolved.checkpoint_interval == 250
    assert PPOHyperparameters().epsilon_final == 0.1


def test_default_settings_merge_as_in_ml_agents(read):
    behaviors = read("""
        default_settings: {hyperparameters: {beta: 0.1, batch_size: 32}, network_settings: {num_layers: 3}}
        behaviors:
          A:
            hyperparameters: {learning_rate_schedule: constant}
            network_settings: {hidden_units: 8}
            reward_signals: {rnd: }
          B: {trainer_type: sac}
    """).behaviors
    assert behaviors["A"].network_settings.widths == (8, 8, 8)
    assert (behaviors["A"].hyperparameters.beta, behaviors["A"].hyperparameters.beta_schedule) == (
        0.1,
        "linear",
    )
    assert [name for name, signal in behaviors["A"].reward_signals if signal] == ["extrinsic", "rnd"]
    assert behaviors["B"].hyperparameters.batch_size == 32


def test_empty_sections_are_defaults(read):
    settings = read("""
        behaviors:
          A:
          B:
            hyperparameters:
            network_settings: {memory: None}
            reward_signals:
              extrinsic:
        env_settings:
        environment_parameters:
        callbacks:
    """)
    assert settings.behaviors == {"A": BehaviorSettings(), "B": BehaviorSettings()}


def test_free_form_values_keep_the_type_they_are_written_with(read, caplog):
    written = "{a: 3e-4, b: 5, c: True, d: '5', e: 1:30, f: 2024-13-45, g: ~, h: 010, i: {1: no}, j: 5.0}"
    kwargs = read(f"env_settings: {{env_kwargs: {written}}}").env_settings.env_kwargs
    assert repr(list(kwargs.values())) == repr(
        [3e-4, 5, True, "5", "1:30", "2024-13-45", None, 10, {1: "no"}, 5.0]
    )
    assert "'no' is read as text" in caplog.text


def test_paths_start_from_where_they_were_written(read, tmp_path):
    text = "callbacks: [hooks.py:Mine]\nbehaviors: {A: {init_path: ../w}}"
    settings = read(text, "env_settings.env=env.py:Maze", name="configs/c.yaml")
    assert settings.callbacks == (Reference(name=f"{tmp_path / 'configs' / 'hooks.py'}:Mine"),)
    assert settings.env_settings.env == f"{tmp_path / 'env.py'}:Maze"
    assert only_behavior(settings).init_path == str(tmp_path / "w")
    assert settings.import_paths == (str(tmp_path / "configs"), str(tmp_path))
    assert read("env_settings: {env: CartPole-v1}").import_paths == ()


def test_all_mistakes_are_reported_at_once_and_each_once(refusal):
    message = refusal("""
        default_settings:
          time_horizon: soon
        behaviors:
          A:
            hyperparameters:
              btach_size: 64
              lambd: 2
          B:
            max_steps: 1
            max_steps: 2
        environment_parameters:
          mass:
            sampler_type: unifrom
            sampler_parameters: {}
    """)
    assert [line.strip() for line in message.splitlines()] == [
        "5 mistakes in the settings:",
        "c.yaml:2: default_settings.time_horizon: Expected a whole number, not 'soon'.",
        "c.yaml:6: behaviors.A.hyperparameters.btach_size: Unknown key. Did you mean 'batch_size'?",
        "c.yaml:7: behaviors.A.hyperparameters.lambd: Must be at most 1, not 2.0.",
        "c.yaml:10: behaviors.B.max_steps: Duplicate key: it is given twice, "
        "on line 9 and on line 10. Keep one.",
        "c.yaml:13: environment_parameters.mass.sampler_type: 'unifrom' is not one of constant, uniform, "
        "log_uniform, gaussian, multirangeuniform, choice, ramp, adaptive, prioritized. "
        "Did you mean 'uniform' or 'log_uniform'?",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (behavior("max_steps: "), "max_steps: This has no value"),
        (behavior("max_steps: 64.5"), "Expected a whole number"),
        (behavior("max_steps: 1e9999"), "below 2**63"),
        (behavior("max_steps: true"), "Expected a whole number"),
        (behavior("hyperparameters: {beta: .nan}"), "Expected a number"),
        (behavior("even_checkpoints: flase"), "Expected true or false"),
        (behavior("trainer_type: ppo, batch_size: 1"), "belongs under 'hyperparameters'"),
        (behavior("trainer_type: sac, hyperparameters: {beta: 1}"), "trainer_type of ppo"),
        (behavior("network_settings: {hidden_units: [8, 0]}"), "a width of at least 1"),
        (behavior("network_settings: {memory: {memory_size: 7}}"), "an even number"),
        (behavior("network_settings: {memory: {sequence_length: 9999}}"), "must not exceed batch_size"),
        (behavior("reward_signals: {gail: {gamma: 0.9}}"), "'demo_path' is required"),
        ("behaviours: {A: {max_steps: 1}}", "Did you mean 'behaviors'"),
        ("max_steps: 1", "belongs under a behavior"),
        ("env_settings: {threads: 1}", "It belongs at the top level"),
        ("env_settings: {extends: base.yaml}", "It belongs at the top level"),
        (behavior("evaluation: {episodes: 1}"), "It belongs at the top level"),
        (behavior("hyperparameters: {device: cpu}"), "It belongs at the top level"),
        ("environment_parameters: {x: {value: 1, report: a}}", "It belongs at the top level"),
        ("env_settings: {env: a, env_path: b}", "another name for 'env'"),
        ("engine_settings: {widht: 1}", "Did you mean 'width'"),
        ("callbacks: [hooks.Mine]", "'file.py:Name'"),
        ("callbacks:\n- hooks.py: Mine", "no space after the colon"),
        ("stop: {loss: < 1}", '"<= 0.1"'),
        ("environment_parameters: {x: }", "environment_parameters.x: This has no value"),
        ("environment_parameters: {x: {curiculum: []}}", "Did you mean 'curriculum'"),
        ("environment_parameters: {x: [{name: a, value: 1}]}", "under the key 'curriculum'"),
        ("environment_parameters: {x: {sampler_type: uniform, min_value: 1}}", "under 'sampler_parameters'"),
        ("environment_parameters: {x: {sampler_type: uniform, sampler_parameters: {min_value: 2}}}", "order"),
        (
            "environment_parameters: {x: {curriculum: [{name: a, value: 1}, {name: b, value: 2}]}}",
            "but the last",
        ),
        (lessons("measure: progress, threshold: 30"), "0 to 1"),
        (lessons("measure: rewards"), "Did you mean 'reward'"),
        ("sweep: {parameters: {max_steps: {uniform: [2, 1]}}}", "lowest value first"),
    ],
)
def test_a_mistake_is_explained_with_its_line(refusal, text, words):
    message = refusal(text)
    assert words in message
    assert f"c.yaml:{len(text.splitlines())}: " in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (behavior("network_settings: {vis_encoder_type: simple}"), "Did you mean 'vis_encode_type'"),
        (behavior("network_settings: {memory: {memory_sise: 2}}"), "Did you mean 'memory_size'"),
        (behavior("self_play: {windw: 2}"), "Did you mean 'window'"),
        (behavior("behavioral_cloning: {demo_path: a, step: 2}"), "Did you mean 'steps'"),
        ("torch_settings: {devise: cpu}", "Did you mean 'device'"),
        ("environment_parameters: {gravity: '9.8'}", "'9.8' is in quotes, so it is text"),
        ("env_settings: {env_kwargs: {g: '9.8'}}", "env_kwargs.g: '9.8' is in quotes"),
        ("evaluation: {env_kwargs: {sizes: [4, '8']}}", "sizes.1: '8' is in quotes"),
        ("callbacks: {class: 'a:B', kwargs: {loud: 'false'}}", "kwargs.loud: 'false' is in quotes"),
        (lessons("treshold: 2"), "Did you mean 'threshold'"),
        (behavior("hyperparameters: {batch_size: 64, buffer_size: 32}"), "larger than buffer_size"),
        (behavior("trainer_type: sac, max_steps: 9, hyperparameters: {buffer_init_steps: 10}"), "warm-up"),
        (behavior("reward_signals: {rnd: }"), "no 'extrinsic' signal"),
        (behavior("policy: random, self_play: {}"), "`learn` refuses this: A behavior with a `policy`"),
        ("env_settings: {agents: {a: Runer}}\nbehaviors: {Runner: }", "no behavior 'Runer' among 'Runner'"),
        (lessons("measure: progress, threshold: 1"), "can never be left"),
        (lessons("behavior: C") + "\nbehaviors: {A: , B: }", "there is no behavior 'C'"),
        (lessons("min_lesson_length: 1e9") + "\nbehaviors: {A: }", "more episodes than max_steps"),
    ],
)
def test_warnings(read, caplog, text, words):
    read(text)
    assert any(words in message and message.startswith("c.yaml:1: ") for message in caplog.messages)


def test_sound_settings_get_no_warning(caplog):
    load(EVERYTHING)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_unity_settings_change_nothing_elsewhere_and_are_named(read, caplog):
    unity = read(
        "behaviors: {A: {threaded: true}}\nenv_settings: {base_port: 1}\nengine_settings: {width: 9}"
    )
    assert "no effect here: threaded" in caplog.text
    assert for_training(unity) == for_training(read("behaviors: {A: }"))
    assert "are for Unity, and have no effect here: base_port, engine_settings" in caplog.text


def test_only_a_flag_forces(read, caplog):
    assert not read("checkpoint_settings: {force: true}").checkpoint_settings.force
    assert "only --force" in caplog.text
    text = "checkpoint_settings: {resume: true, initialize_from: b}\nbehaviors: {A: {init_path: w}}"
    assert read(text).checkpoint_settings.resume
    forced = read(text, "checkpoint_settings.force=true")
    start = forced.checkpoint_settings
    assert (start.force, start.resume, start.initialize_from, only_behavior(forced).init_path) == (
        True,
        False,
        None,
        None,
    )


def test_mistakes_in_a_dict_have_their_path():
    with pytest.raises(SettingsError, match=r"^behaviors\.A\.max_steps: Must be at least 1"):
        load({"behaviors": {"A": {"max_steps": 0}}})
    with pytest.raises(SettingsError, match=r"env_kwargs\.f: A function cannot be saved"):
        load({"env_settings": {"env_kwargs": {"f": behavior}}})
    endless = {}
    endless["stop"] = endless
    with pytest.raises(SettingsError, match="nested"):
        load(endless)


def test_a_message_spells_out_control_characters(refusal):
    assert "behaviors.\\x1b[31m.max_steps" in refusal('behaviors: {"\\e[31m": {max_steps: x}}')


def test_a_script_that_only_the_defaults_name_is_found_beside_the_config(read, tmp_path):
    settings = read("default_settings: {policy: 'rules:chase'}", name="configs/c.yaml")
    assert settings.import_paths == (str(tmp_path / "configs"), str(tmp_path))
