"""Whatever it is given, `load` either refuses cleanly or gives settings whose dump is a fixed point."""

import json
import os
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from etude.errors import SettingsError
from etude.settings import dump, load, parse_assignments, to_plain
from etude.text.dotted import flatten
from etude.text.messages import printable

TODAY = Path(__file__).with_name("everything.yaml").read_bytes()
OLD = b"""
default: {trainer: sac, batch_size: 64, use_recurrent: true, gamma: 0.9, use_curiosity: true, num_update: 2}
A: {trainer: ppo, reward_signals: {extrinsic: {gamma: 0.5}}, self_play: {window: 2}}
B: A
curriculum: {A: {measure: reward, thresholds: [1], parameters: {h: [1, 2]}}}
parameter_randomization: {resampling-interval: 5, m: {sampler-type: uniform, min_value: 0}}
environment_parameters: {k: {curriculum: [{Lesson0: {value: 1}}]}}
"""
PATHS = sorted(flatten(to_plain(load(TODAY))))
KEYS = sorted({step for path in PATHS + list(flatten(yaml.safe_load(OLD))) for step in path.split(".")})
ODD = [
    "",
    "007",
    "1e3",
    "no",
    "null",
    "~",
    "0,5",
    "<<",
    "<= 1",
    "a.py:B",
    ".inf",
    "-1",
    "[",
    "*a",
    "&a",
    "\t",
    "!x",
]

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("ETUDE_EXAMPLES", 120)),
    suppress_health_check=list(HealthCheck),
)
texts = st.sampled_from(KEYS) | st.sampled_from(ODD) | st.text(st.characters(), max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


def holds(config, assignments=()):
    try:
        loaded = load(config, parse_assignments(assignments))
    except SettingsError as error:
        assert str(error) == printable(str(error), keep="\n")
        return
    written = dump(loaded)
    assert written == printable(written, keep="\n")
    assert load(written.encode()) == loaded == load(to_plain(loaded))
    assert dump(load(written.encode())) == written


def places(node):
    for step in node if isinstance(node, dict) else range(len(node)):
        yield node, step
        if isinstance(node[step], dict | list):
            yield from places(node[step])


@pytest.mark.slow
@pytest.mark.parametrize(
    "original", [json.dumps(yaml.safe_load(text)) for text in (TODAY, OLD)], ids=["today", "old"]
)
@seeded
@given(data=st.data())
def test_any_value_or_key_in_any_place(original, data):
    tree = json.loads(original)
    spots = list(places(tree))
    node, step = spots[data.draw(st.integers(0, len(spots) - 1))]
    if isinstance(node, dict) and data.draw(st.booleans()):
        node[data.draw(texts)] = node.pop(step)
    else:
        node[step] = data.draw(values)
    holds(tree)


@seeded
@given(
    st.sampled_from([TODAY, OLD]),
    st.floats(0, 1),
    st.integers(0, 9),
    st.binary(max_size=3) | st.sampled_from(ODD),
)
def test_any_damage_to_the_bytes(original, where, removed, inserted):
    position = int(where * len(original))
    inserted = inserted.encode() if isinstance(inserted, str) else inserted
    holds(original[:position] + inserted + original[position + removed :])


@seeded
@given(st.sampled_from(PATHS), st.integers(1, 7), st.lists(texts, max_size=1), texts | values.map(json.dumps))
def test_any_assignment(path, kept, added, value):
    holds(TODAY, [f"{'.'.join(path.split('.')[:kept] + added)}={value}"])


@seeded
@given(texts, values)
def test_any_name_and_any_free_form_value(name, value):
    constant = {"sampler_type": "constant", "sampler_parameters": {"value": value}}
    holds({"env_settings": {"env_kwargs": {name: value}}, "environment_parameters": {name: constant}})
