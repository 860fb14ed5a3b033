"""`extends`, through `etude check`."""

from pathlib import Path

import jsonschema
import pytest
import yaml

from etude.settings import for_training, load
from etude.settings.json_schema import json_schema
from tests.support.invoking import checked, invoke, put, refused

BASE = """
behaviors:
  A:
    max_steps: 20000
    hyperparameters: {batch_size: 64, beta: 0.1}
    network_settings: {hidden_units: [8, 8, 8], memory: {sequence_length: 8}}
  B: {max_steps: 30000}
env_settings:
  env_path: CartPole-v1
  env_kwargs: {a: 1, b: {c: 2, d: 3}}
  wrappers: {class: "m:First", kwargs: {x: 1}}
environment_parameters:
  mass: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 2}, mode: scale}
  wind: 3
  length: 4
evaluation: {episodes: 5}
stop: {episode_reward_mean: 10, episodes_total: 99}
sweep: {parameters: {hyperparameters.beta: {uniform: [0, 1]}}}
"""
CHILD = """
extends: base.yaml
behaviors:
  A:
    hyperparameters: {beta: 0.2}
    network_settings: {hidden_units: [4], memory: null}
  B: null
env_settings:
  env: Acrobot-v1
  env_kwargs: {b: {d: null}}
  wrappers: {class: "m:Second"}
environment_parameters:
  length: 5
  mass: {value: 7}
  wind: null
evaluation: null
stop: {episodes_total: null}
sweep: {parameters: {hyperparameters.beta: {log_uniform: [0.1, 1]}}}
"""
FLATTENED = """
behaviors:
  A: {max_steps: 20000, hyperparameters: {batch_size: 64, beta: 0.2}, network_settings: {hidden_units: [4]}}
env_settings: {env: Acrobot-v1, env_kwargs: {a: 1, b: {c: 2, d: null}}, wrappers: ["m:Second"]}
environment_parameters: {mass: 7, length: 5}
stop: {episode_reward_mean: 10}
sweep: {parameters: {hyperparameters.beta: {log_uniform: [0.1, 1]}}}
"""
OLD = "default: {trainer: sac, tau: 0.5, use_recurrent: true}\nA: {use_recurrent: false, max_steps: 9000}\n"


def test_the_result_is_the_file_that_one_would_write_by_hand():
    put("base.yaml", BASE)
    result = invoke("check", put("c.yaml", CHILD))
    assert result.stdout == invoke("check", put("flat.yaml", FLATTENED)).stdout and not result.stderr


def test_the_json_schema_takes_both_files():
    validator = jsonschema.Draft202012Validator(json_schema())
    for text in (BASE, CHILD, "extends: [a.yaml, b.yaml]"):
        validator.validate(yaml.safe_load(text))
    assert not validator.is_valid({"extends": {"a": 1}})


@pytest.mark.parametrize("rest", ["", "evaluation:", "behaviors: {A: }", "stop: {}"])
def test_an_empty_section_changes_nothing(rest):
    expected = checked(put("base.yaml", BASE))
    assert checked(put("c.yaml", f"extends: base.yaml\n{rest}")) == expected


def test_later_files_win_and_a_shared_base_does_not_undo_an_earlier_one():
    put("root.yaml", "env_settings: {seed: 1, num_envs: 1, num_workers: 1, max_episode_steps: 1}")
    put("a.yaml", "extends: root.yaml\nenv_settings: {seed: 2, num_envs: 2, num_workers: 2}")
    put("b.json", '{"extends": "./root.yaml", "env_settings": {"num_envs": 3, "num_workers": 3}}')
    put("c.yaml", "extends: [a.yaml, b.json]\nenv_settings: {num_workers: 4, timeout_wait: 4}")
    own = checked("c.yaml", "--set", "env_settings.timeout_wait=5")["env_settings"]
    keys = ("max_episode_steps", "seed", "num_envs", "num_workers", "timeout_wait")
    assert [own[key] for key in keys] == [1, 2, 3, 4, 5]


def test_each_path_starts_from_the_file_that_holds_it():
    put("common/deep/root.yaml", "default_settings: {init_path: weights}")
    put("common/base.yaml", "extends: deep/root.yaml\nenv_settings: {env: 'env.py:Mine'}")
    settings = checked(put("mine/c.yaml", "extends: ../common/base.yaml\ncallbacks: ['hooks:Mine']"))
    here = Path.cwd()
    assert settings["default_settings"]["init_path"] == str(here / "common/deep/weights")
    assert settings["env_settings"]["env"] == f"{here / 'common/env.py'}:Mine"
    assert settings["import_paths"] == [str(here / "common"), str(here / "mine"), str(here)]


def test_a_behavior_that_is_named_after_code_finds_it_beside_its_base():
    put("common/base.yaml", "behaviors: {'env.py:Mine': {}}")
    config = put("c.yaml", "extends: common/base.yaml\ncallbacks: ['hooks:Mine']")
    assert for_training(load(config)).env_settings.env == f"{Path('common/env.py').absolute()}:Mine"


def test_standard_input_and_a_dict_extend_from_the_working_folder():
    put("base.yaml", "threads: 3")
    assert checked("-", stdin="extends: base.yaml")["threads"] == 3
    assert load({"extends": [Path("base.yaml")]}).threads == 3


def test_another_trainer_leaves_the_first_ones_keys_behind_and_a_signal_keeps_the_reward():
    put("base.yaml", "behaviors: {A: {hyperparameters: {batch_size: 64, beta: 0.1}}}")
    own = checked(put("c.yaml", "extends: base.yaml\nbehaviors: {A: {trainer_type: sac}}"))["behaviors"]["A"]
    assert own["hyperparameters"]["batch_size"] == 64 and "beta" not in own["hyperparameters"]
    put("c.yaml", "extends: base.yaml\nbehaviors: {A: {reward_signals: {rnd: {}}}}")
    signals = checked("c.yaml")["behaviors"]["A"]["reward_signals"]
    assert [name for name in signals if signals[name]] == ["extrinsic", "rnd"]


@pytest.mark.parametrize(
    ("base", "own"),
    [
        (OLD, "behaviors: {A: {hyperparameters: {init_entcoef: 0.25}}}"),
        (OLD, "A: {init_entcoef: 0.25}"),
        (OLD, "default: {init_entcoef: 0.25}"),
        ("behaviors: {A: {trainer: sac, tau: 0.5, max_steps: 9000}}", "behaviors: {A: {init_entcoef: 0.25}}"),
    ],
)
def test_a_base_in_an_old_format_takes_changes_in_its_own_or_in_todays(base, own):
    put("old.yaml", base)
    result = checked(put("c.yaml", f"extends: old.yaml\n{own}"))["behaviors"]["A"]
    given = result["hyperparameters"]
    assert (given["tau"], given["init_entcoef"], result["max_steps"]) == (0.5, 0.25, 9000)
    assert result["network_settings"]["memory"] is None


def test_an_old_default_reaches_new_behaviors_and_new_defaults_say_what_they_miss():
    put("old.yaml", OLD)
    put("c.yaml", "extends: old.yaml\ndefault_settings: {summary_freq: 7}\nbehaviors: {B: {}}")
    new = checked("c.yaml")["behaviors"]["B"]
    assert (new["trainer_type"], new["summary_freq"]) == ("sac", 7)
    said = invoke("check", "c.yaml").stderr
    assert "c.yaml:2: default_settings: This does not reach A" in said and "old.yaml: Read as" in said


def test_a_parameter_beats_an_old_curriculum():
    put("old.yaml", "behaviors: {A: {}}\ncurriculum: {A: {thresholds: [1], parameters: {h: [1, 2]}}}")
    config = put("c.yaml", "extends: old.yaml\nenvironment_parameters: {h: 9}")
    assert checked(config)["environment_parameters"] == {"h": 9}


def test_each_mistake_names_its_own_file():
    put("s/base.yaml", "env_settings:\n  seed: one\n  num_envs: two\nbehaviors: {A: {time_horizon: 8}}")
    put("c.yaml", "extends: s/base.yaml\nenv_settings:\n  timeout_wait: soon\n  num_envs: 0")
    said = refused("c.yaml")
    assert "3 mistakes" in said and "s/base.yaml:2: env_settings.seed:" in said
    assert "c.yaml:3: env_settings.timeout_wait:" in said and "c.yaml:4: env_settings.num_envs:" in said


def test_keys_that_do_not_fit_together_are_traced_to_the_later_file():
    put("base.yaml", "behaviors: {A: {hyperparameters: {batch_size: 8}}}")
    put("c.yaml", "extends: base.yaml\nbehaviors: {A: {network_settings: {memory: {sequence_length: 16}}}}")
    assert "c.yaml:2: behaviors.A: sequence_length (16)" in refused("c.yaml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("extends: bsae.yaml", "c.yaml:2: extends: There is no file bsae.yaml. Did you mean 'base.yaml'"),
        ("extends:\n- base.yaml\n- no/x.yaml", "c.yaml:4: extends.1: There is no file no/x.yaml."),
        ("extends: base.yaml, s/b.yaml", "write a list"),
        ("extends: s", "c.yaml:2: extends: s is not a file."),
        ('extends: "a\\0b"', "c.yaml:2: extends: There is no file"),
        (f"extends: {'x' * 5000}", "c.yaml:2: extends: There is no file"),
        ("extends: {a: 1}", "c.yaml:2: extends: Expected a file's path"),
        ("extends: [base.yaml, null]", "c.yaml:2: extends: This has no value."),
        ("extend: base.yaml", "c.yaml:2: extend: Unknown key. Did you mean 'extends'?"),
        ("extends: c.yaml", "c.yaml:2: extends: The files extend each other in a cycle: c.yaml -> c.yaml."),
        ("extends: s/b.yaml", "s/b.yaml:1: extends: The files extend each other in a cycle: c.yaml -> s/b"),
        ("extends: list.yaml", "list.yaml: Expected keys"),
        ("extends: broken.yaml", "broken.yaml:2: YAML cannot indent with a tab"),
    ],
)
def test_a_base_that_cannot_be_used(text, words):
    put("base.yaml", "threads: 1")
    put("s/b.yaml", "extends: ../c.yaml")
    put("list.yaml", "- 1")
    put("broken.yaml", "stop:\n\ta: 1")
    assert words in refused(put("c.yaml", f"debug: false\n{text}"))


def test_set_cannot_add_a_base():
    assert "only stand in the config" in refused(put("c.yaml", "threads: 1"), "--set", "extends=c.yaml")


def test_diamonds_are_read_once():
    """Followed link by link, these 80 files would be read 2**40 times."""
    for level in range(40):
        for side in "ab":
            put(f"{side}{level}.yaml", f"extends: [a{level + 1}.yaml, b{level + 1}.yaml]")
    put("a40.yaml", "threads: 3")
    put("b40.yaml", "device: cpu")
    assert checked("a0.yaml")["threads"] == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("threads: 1\n#" + "x" * 600_000, "larger than 1 MiB"),
        (f"env_settings: {{env_kwargs: {{a: &a {[0] * 250}, b: [{'*a, ' * 250}]}}}}", "100,000 nodes"),
    ],
    ids=["bytes", "nodes"],
)
def test_the_limits_hold_over_all_the_files(text, words):
    load(put("base.yaml", text))
    assert words in refused(put("c.yaml", f"extends: base.yaml\n{text}"))


def test_too_many_bases():
    for number in range(101):
        put(f"{number}.yaml", f"extends: {number + 1}.yaml")
    assert "49.yaml:1: extends: The bases are nested more than 50 deep" in refused("0.yaml")
    names = [put(f"{number}.yaml", "threads: 1") for number in range(101)]
    assert "more than 100 bases" in refused(put("c.yaml", f"extends: {names}"))
