"""Finding a saved policy, and acting with it."""

import numpy as np
import pytest

import etude
from etude.inference.finding import find_policy
from tests.support.running import tiny
from tests.support.scoring import as_run, at_step, untrained


@pytest.fixture
def run():
    saved = untrained(tiny())
    as_run(at_step(saved, 50_000))
    return as_run(at_step(saved, 100_000))


@pytest.mark.parametrize(
    ("choice", "steps"), [("last", 100_000), (50_000, 50_000), ("50000", 50_000), ("1e5", 100_000)]
)
def test_choosing_a_checkpoint(run, choice, steps):
    assert find_policy("a", "results", choice)[1].steps == steps


@pytest.mark.parametrize(
    ("below", "choice", "error", "message"),
    [
        ("", 7, etude.RunStateError, "has checkpoints at 50000, 100000, not at 7"),
        ("", "bset", etude.SettingsError, "'last', 'best' or a number of steps"),
        ("checkpoints/50000", "best", etude.SettingsError, "is the checkpoint at step 50000"),
    ],
)
def test_a_choice_that_cannot_be_met(run, below, choice, error, message):
    with pytest.raises(error, match=message):
        etude.load_policy(run / below, choice)


def test_a_damaged_checkpoint_gives_way_to_the_one_before_unless_it_was_named(run, caplog):
    for path in (run / "checkpoints/100000/policy").glob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:-1])
    assert find_policy(run, "results")[1].steps == 50_000
    assert "Trying the checkpoint before it" in caplog.text
    with pytest.raises(etude.RunStateError):
        etude.load_policy(run, 100_000)


def test_acting_is_deterministic_unless_asked(run):
    policy = etude.load_policy(run)
    assert len({policy.act([0, 0, 0, 0]) for _ in range(100)}) == 1
    assert {policy.act([0, 0, 0, 0], deterministic=False) for _ in range(100)} == {0, 1}


@pytest.mark.parametrize(
    ("observation", "mask", "message"),
    [
        (np.zeros((2, 4)), None, r"has shape \(2, 4\), but the policy needs \(4,\)"),
        ([0, 0, np.nan, 0], None, "not finite"),
        (np.zeros(4), [1, 0], "trained without action masks"),
    ],
)
def test_unusable_input_is_refused(run, observation, mask, message):
    with pytest.raises(ValueError, match=message):
        etude.load_policy(run).act(observation, action_mask=mask)
