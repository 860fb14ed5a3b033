"""`!env`, through `etude check`."""

from pathlib import Path

import pytest

from tests.support.invoking import checked, invoke, put, refused


def config(value):
    return put("c.yaml", f"env_settings:\n  env_kwargs:\n    x: {value}\n")


@pytest.fixture(autouse=True)
def unset(monkeypatch):
    monkeypatch.delenv("ABSENT", raising=False)


@pytest.mark.parametrize(
    ("written", "variable", "expected"),
    [
        ('"${V}/prices.csv"', "/data", "/data/prices.csv"),
        ("${V}", "3e-4", 0.0003),
        ("${V}", "true", True),
        ("${V}", "null", None),
        ("${V}", "'true story'", "true story"),
        ("${V}", "[64, {a: 1}]", [64, {"a": 1}]),
        ('"[${V}, ${V}]"', "8", [8, 8]),
        ("${V}", "a: b # c\nd: *e", "a: b # c\nd: *e"),
        ("${V}", "${ABSENT}", "${ABSENT}"),
        ("${V}", r"C:\1\new", r"C:\1\new"),
        ('"${V:-x}/y"', "7\r", "7/y"),
        ('"${V:-1}"', "2", 2),
        ('"${V:-1}"', "", 1),
        ('"${ABSENT:-http://a:1}"', "", "http://a:1"),
        ('"a${ABSENT:-}b"', "", "ab"),
        ('"$5 $${V} ${V}"', "x", "$5 ${V} x"),
    ],
)
def test_a_value_is_read_as_if_typed(written, variable, expected, monkeypatch):
    monkeypatch.setenv("V", variable)
    value = checked(config(f"!env {written}"))["env_settings"]["env_kwargs"]["x"]
    assert value == expected and type(value) is type(expected)


def test_bases_names_paths_anchors_old_formats_and_set(monkeypatch):
    monkeypatch.setenv("V", "007")
    put("007/old.yaml", "default: {trainer: ppo}\nA:\n  init_path: !env ${V}\n  time_horizon: !env ${V}")
    put("c.yaml", "extends: !env ${V}/old.yaml\nthreads: &n !env ${V}\nenv_settings: {seed: *n}")
    settings = checked("c.yaml", "--set", "checkpoint_settings.run_id=!env run${V}")
    own = settings["behaviors"]["A"]
    assert (own["time_horizon"], settings["env_settings"]["seed"]) == (7, 7)
    assert own["init_path"] == str(Path("007/007").absolute())
    assert settings["checkpoint_settings"]["run_id"] == "run007"


@pytest.mark.parametrize(
    ("written", "variable", "words"),
    [
        ('!env "${V}/${ABSENT}"', "", "The environment variable ABSENT is not set."),
        ("!env $V", "", "finds no variable"),
        ('!env "${V-1}"', "", "'${V-1}' is not a variable"),
        ('!env "${ABSENT:-${V}}"', "", "is not a variable"),
        ("!env \u201c${V}\u201d", "", "smart"),
        ("!ENV ${V}", "", "in lower case"),
        ("!env [a]", "", "a single value"),
        ("[!env ${V}]", "", "in quotes"),
        ("[${V}]", "", "needs quotes"),
        ("!env ${V}", "0,5", "has a comma"),
        ("!env ${V}", "[1,\n2", "!env gave"),
        ("!env ${V}", '[!env "${V}"]', "in the file"),
        ("!env ${V}", "[" * 48 + "]" * 48, "nested more than 50"),
        ("!env " + "${V}" * 1000, "x" * 20_000, "100,000 nodes"),
    ],
    ids=lambda it: it[:20],
)
def test_a_mistake_has_the_file_and_line(written, variable, words, monkeypatch):
    monkeypatch.setenv("V", variable)
    config(written)
    said = refused(put("top.yaml", "extends: c.yaml"))
    assert "c.yaml:3:" in said and words in said


@pytest.mark.parametrize("name", ["c.yaml", "c.json"])
def test_an_untagged_variable_stays_text_with_a_warning(name, monkeypatch):
    monkeypatch.setenv("V", "1")
    put(name, '{"env_settings":\n {"env_kwargs": {"x": "${V}/a"}}}')
    assert checked(name)["env_settings"]["env_kwargs"] == {"x": "${V}/a"}
    assert f"{name}:2: env_settings.env_kwargs.x: ${{V}} stays text" in invoke("check", name).stderr
