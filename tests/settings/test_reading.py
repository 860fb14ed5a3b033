"""Files as they are saved and typed, and the limits on them."""

import json

import pytest

from etude.errors import SettingsError
from etude.settings import load
from etude.settings.tree import MAX_BYTES

CLEAN = """\
behaviors:  # 行動
  Мяч:
    trainer_type: sac
    max_steps: 1000000
    network_settings: {normalize: true}
    hyperparameters:
      learning_rate: 0.0003
"""
AS_DATA = {
    "behaviors": {
        "Мяч": {
            "trainer_type": "sac",
            "max_steps": 1e6,
            "network_settings": {"normalize": True},
            "hyperparameters": {"learning_rate": 3e-4},
        }
    }
}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        f"---\n{CLEAN}---\n",
        *(
            CLEAN.replace("1000000", typed)
            for typed in ("1e6", "1.0E+6", "1_000_000", '"1000000"', "01000000")
        ),
        *(CLEAN.replace("0.0003", typed) for typed in ("3e-4", "'3e-4'", ".0003", "!!float 3e-4")),
        *(CLEAN.replace("true", typed) for typed in ("True", "tRUE", "yes", "'true'")),
        CLEAN.replace("sac", "SAC"),
        CLEAN.replace("sac", "\uff53\uff41\uff43").replace("1000000", "\uff11e\uff16"),
        json.dumps(AS_DATA, indent="\t"),
    ],
)
def test_another_way_to_save_or_type_it_gives_the_same_settings(read, saved):
    assert read(saved) == read(CLEAN) == load(AS_DATA)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json(read, encoding):
    assert read(json.dumps(AS_DATA).encode(encoding), name="c.json") == read(CLEAN)


def test_mistakes_in_json_have_lines(refusal):
    text = '{"behaviors": {\n"a\\": b": {},\n"A": {"max_step": 1},\n"A": {}}}'
    message = refusal(text, name="c.json")
    assert "c.json:3: behaviors.A.max_step: Unknown key" in message
    assert "on line 3 and on line 4" in message
    assert "c.json:2: Not valid JSON" in refusal('{"debug": true,\n}', name="c.json")


def test_anchors_and_merge_keys(read):
    behaviors = read(
        """
        common: &common {max_steps: 7, time_horizon: 8}
        behaviors:
          A: &a {time_horizon: 9, <<: *common}
          B: {<<: [*a, *common], summary_freq: 10}
          C: *a
    """,
        "behaviors.C.max_steps=11",
    ).behaviors
    assert [(own.max_steps, own.time_horizon) for own in behaviors.values()] == [(7, 9), (7, 9), (11, 9)]


def test_names_stay_as_typed(read):
    settings = read("behaviors: {007: , 1.10: , no: , null: }\ncheckpoint_settings: {run_id: 2024-01-01}")
    assert list(settings.behaviors) == ["007", "1.10", "no", "null"]
    assert settings.checkpoint_settings.run_id == "2024-01-01"


@pytest.mark.parametrize(
    ("saved", "line", "cause"),
    [
        (CLEAN.replace("    max", "\tmax"), 4, "tab"),
        (CLEAN.replace("    max", "\tmax").replace("\n", "\r\n").encode("utf-16"), 4, "tab"),
        (CLEAN.replace("0.0003", "0,0003"), 7, "comma"),
        (CLEAN.replace("1000000", "1,000,000"), 4, "comma"),
        (CLEAN.replace("1000000", "500.000"), 4, "thousands"),
        (CLEAN.replace("normalize: true", "num_layers: 2,5"), 5, "comma"),
        ("environment_parameters:\n  mass: 0,5", 2, "comma"),
        (CLEAN.replace("sac", "\u201csac\u201d"), 3, "smart"),
        (CLEAN.replace("    max", "\u00a0\u00a0\u00a0\u00a0max"), 4, "no-break space"),
        (CLEAN.replace("max_steps: ", "max_steps:\u00a0"), 4, "no-break space"),
        (CLEAN.replace("rate: ", "rate:"), 6, "a colon and a space"),
        (CLEAN.replace("    max", "     max"), 4, "indentation"),
        (b"debug: true\n# caf\xe9 au lait\n", 2, "UTF-8"),
        (f"{CLEAN}---\ndebug: true", 9, "second document"),
        (f"```yaml\n{CLEAN}```", 1, "Markdown"),
        ("debug: &a [*a]", 1, "anchor"),
        ("debug: !!python/object/apply:os.getcwd []", 1, "tag !!python/object"),
    ],
)
def test_a_slip_of_the_hand_is_named_with_its_line(refusal, saved, line, cause):
    message = refusal(saved)
    assert f"c.yaml:{line}: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("saved", "words"), [("", "no settings"), ("# a", "no settings"), ("- a", "not a list")]
)
def test_a_file_that_is_no_config(refusal, saved, words):
    assert words in refusal(saved)


def test_a_missing_file(tmp_path):
    with pytest.raises(SettingsError, match=r"none\.yaml: Cannot read"):
        load(tmp_path / "none.yaml")


def test_size_limit(read, refusal):
    full = "debug: true\n".ljust(MAX_BYTES, "#")
    assert read(full).debug
    assert "1 MiB" in refusal(full + "#")


@pytest.mark.parametrize("name", ["c.yaml", "c.json"])
def test_depth_limit(read, refusal, name):
    def nested(depth):
        return '{"env_settings": {"env_kwargs": {"a": ' + "[" * (depth - 3) + "1" + "]" * (depth - 3) + "}}}"

    assert read(nested(50), name=name).env_settings.env_kwargs
    assert "50 deep" in refusal(nested(51), name=name)
    assert "50 deep" in refusal(nested(100_000), name=name)


def test_aliases_cannot_get_round_the_limits(refusal):
    def chain(levels, width):
        return "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * width}]\n" for n in range(levels))

    assert "100,000 nodes" in refusal("a0: &a0 x\n" + chain(30, 9))
    assert "100,000 nodes" in refusal(f"a0: &a0 {'x' * 500_000}\n" + chain(1, 1000))
    assert "50 deep" in refusal("a0: &a0 x\n" + chain(60, 1))
