import json
from pathlib import Path

from etude.settings import differences, dump, dump_json, for_saving, load, to_plain

EVERYTHING = Path(__file__).with_name("everything.yaml")


def test_every_form_reads_back():
    settings = load(EVERYTHING)
    assert load(dump(settings).encode()) == settings
    assert load(dump_json(settings).encode()) == settings
    assert load(json.loads(json.dumps(to_plain(settings)))) == settings


def test_text_that_looks_like_something_else_reads_back():
    texts = ["007", "1e3", "no", "null", "0,5", "<<", "\u201ca", "\x1b[1m", "=1", " a", "\N{ROCKET}"]
    settings = load({"behaviors": dict.fromkeys(texts), "env_settings": {"env_kwargs": {"texts": texts}}})
    for written in (dump(settings), dump_json(settings)):
        assert "\x1b" not in written
        assert load(written.encode()) == settings


def test_only_an_evaluations_parameter_keeps_a_default_that_was_written():
    parameters = {"length": {"value": 2, "mode": "set"}, "mass": 3}
    plain = to_plain(load({"environment_parameters": parameters, "evaluation": {"parameters": parameters}}))
    assert plain["evaluation"]["parameters"] == parameters
    assert plain["environment_parameters"] == {"length": 2, "mass": 3}


def test_json_is_strict_about_infinity(read):
    settings = read("env_settings: {env_kwargs: {limit: -.inf}}")
    assert "Infinity" not in dump_json(settings)
    assert read(dump_json(settings), name="c.json") == settings


def test_saved_settings_do_not_say_where_or_how_to_start():
    start = {"run_id": "a", "results_dir": "b", "force": True, "resume": True, "initialize_from": "c"}
    overrides = {f"checkpoint_settings.{key}": value for key, value in start.items()}
    settings = load(EVERYTHING, overrides | {"init_path": "d"})
    saved = dump(for_saving(settings))
    assert to_plain(settings)["checkpoint_settings"].items() >= start.items()
    assert to_plain(for_saving(settings))["checkpoint_settings"].keys() == {"checkpoint_minutes"}
    assert load(saved.encode()) == load(EVERYTHING, {"init_path": "d"})


def test_differences_are_by_the_paths_that_overrides_take():
    changes = {
        "behaviors.Acrobot-v1.hyperparameters.n_step": (3, 4),
        "environment_parameters.length.curriculum.0.value": (1.0, 2.0),
        "environment_parameters.masspole.sampler_parameters.max_value": (0.5, 0.75),
        "stop.episodes_total": (None, 9),
    }
    changed = load(EVERYTHING, {path: new for path, (_, new) in changes.items()})
    assert differences(load(EVERYTHING), changed) == changes
