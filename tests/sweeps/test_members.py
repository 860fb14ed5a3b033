"""Populations of real runs. Numbers with # are reports on Ray Tune's."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import etude
from etude.inference.finding import find_policy
from etude.runs.checkpoints import newest_resumable
from etude.runs.claim import Claim
from etude.runs.folder import RunFolder
from etude.settings import load
from etude.sweeps import runner
from etude.sweeps.plan import Plan
from etude.sweeps.state import SweepState
from etude.training.casting import cast_behaviors
from etude.training.inheriting import inherit
from etude.training.interrupts import Interrupted
from tests.agents.test_commands import REWARD, chase
from tests.support.running import clockless, rows, status, support, tiny, weights
from tests.support.scoring import invoke
from tests.support.several import several
from tests.sweeps.plans import RATE, sweep

pytestmark = pytest.mark.usefixtures("started")

SHOWN = f"population/{RATE}"


def population(config, rates, **own):
    return Plan.of(cast_behaviors(load(config, {"sweep.population": own, f"sweep.parameters.{RATE}": rates})))


def record(run_id="s"):
    return SweepState.read(Path("results", run_id, "sweep.json"))


def distance(first, second):
    one, two = (find_policy(it, "results")[1].weights for it in (first, second))
    return max(np.abs(one[name] - two[name]).max() for name in one)


@pytest.mark.slow
def test_poor_members_take_over_from_the_one_that_learns(monkeypatch):
    """Three of the four rates are too low to learn. In the control, nobody copies."""

    def copying(claim, source, settings):
        assert weights(claim.folder.path) != weights(source.path)
        inherit(claim, source, settings)
        assert weights(claim.folder.path) == weights(source.path)

    monkeypatch.setattr(runner, "inherit", copying)
    own = {"max_steps": 6144, "summary_freq": 128, "checkpoint_interval": 4224, "keep_checkpoints": 0}
    own["hyperparameters"] = {"learning_rate_schedule": "constant"}
    for run_id, quantile in (("s", 0.5), ("control", 0)):
        rates = [1e-9, 2e-9, 3e-9, 3e-3]
        sweep(population(tiny(behavior=own), rates, size=4, interval=4096, quantile=quantile), run_id)

    control = {it.values[RATE]: it.trials[0].value for it in record("control").combinations}
    assert control.pop(3e-3) > 40 and all(15 < value < 30 for value in control.values())
    members = [Path("results/s", it.trials[0].name) for it in record().combinations]
    [copy] = [it for it in record().exploits if rows(members[it.source])[0][SHOWN] == 3e-3]
    heir, source = members[copy.member], members[copy.source]
    assert rows(heir)[0][SHOWN] < 1e-8 and rows(heir)[-1]["episode_reward_last100"] > 40

    # A step of Adam is about as long as its rate, whatever a row may say.
    assert rows(heir)[32][SHOWN] == rows(heir)[32]["learner/learning_rate"] == copy.values[RATE] < 1e-8
    moved = [distance(it / "checkpoints/4096", it / "checkpoints/4224") for it in (heir, source)]
    assert moved[0] < 1e-6 and moved[1] > 1e-3
    # The count of steps goes on.
    assert [row["timesteps_total"] for row in rows(heir)] == list(range(128, 6145, 128))


LESSONS = [
    {
        "name": "first",
        "value": 0.5,
        "completion_criteria": {"measure": "reward", "threshold": 1, "min_lesson_length": 2},
    },
    {"name": "second", "value": 0.6},
]
PPO = {"network_settings": {"normalize": True}, "hyperparameters": {"normalize_reward": True}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "new"),
    [
        (
            tiny(behavior=PPO, environment_parameters={"length": {"curriculum": LESSONS}}),
            {"hyperparameters.epsilon": 0.01, "hyperparameters.lambd": 0.5},
        ),
        (tiny("dqn", env=support("pure.py:Recall")), {"reward_signals.extrinsic.gamma": 0.5}),
    ],
    ids=["lessons and normalizers", "replay and JAX"],
)
def test_an_heir_learns_just_as_its_source_would_with_the_new_values(config, new):
    """Only for this comparison do the two have one seed."""
    short, stop, other = {"max_steps": 512}, {"stop.timesteps_total": 256}, {RATE: 1e-9}
    if "environment_parameters" in config:
        other["environment_parameters.length.curriculum.0.completion_criteria.threshold"] = 1000
    source = etude.learn(config, run_id="source", overrides=short | stop)
    heir = etude.learn(config, run_id="heir", overrides=short | stop | other)
    assert [run.results[-1].get("lesson/length") for run in (source, heir)] in ([1, 0], [None, None])
    inherit(
        Claim(Path("results"), "heir"),
        RunFolder(source.path),
        cast_behaviors(load(config, short | new | stop)),
    )
    shutil.copytree(source.path, "results/unchanged")
    for run_id, changes in (("heir", new), ("source", new), ("unchanged", {})):
        etude.learn(config, run_id=run_id, resume=True, overrides=short | changes)
    assert weights(heir.path) == weights(source.path) != weights("results/unchanged")
    last, expected = (clockless(it.path)[-1] | {"episodes_total": 0} for it in (heir, source))
    assert last == expected and status(heir.path)["exact_resume"]


def ends(run_id):
    runs = etude.Analysis(f"results/{run_id}").runs
    return record(run_id).exploits, [(run.path.name, clockless(run.path), weights(run.path)) for run in runs]


@pytest.mark.slow
def test_neither_jobs_nor_kills_change_the_end_and_the_winners_schedule_is_saved(monkeypatch):
    rates = {"log_uniform": [1e-4, 1e-1]}
    own = {"max_steps": 384, "keep_checkpoints": 1, "checkpoint_interval": 10**6}
    plan = population(tiny(env=support("sweeping.py:Lever"), behavior=own), rates, size=2, interval=128)
    sweep(plan, "whole", jobs=2)

    def dying(*arguments):
        inherit(*arguments)
        raise Interrupted

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(runner, "inherit", dying)
        sweep(plan)
    assert [it.copied for it in record().exploits] == [False]
    with pytest.raises(etude.SettingsError, match="cannot gain seeds"):
        sweep(None, resume=True, seeds=2)

    def kill_at_the_second_pause(running):
        """Between the checkpoint and the status."""
        for file in Path("results/s").glob("*/run_logs/training_status.json"):
            if (saved := json.loads(file.read_text()))["timesteps_total"] == 256:
                file.write_text(json.dumps(saved | {"status": "running"}))
                raise Interrupted

    with pytest.raises(Interrupted):
        sweep(None, resume=True, watch=kill_at_the_second_pause)
    members = sweep(None, resume=True)
    assert ends("s") == ends("whole") and len(record().exploits) == 2

    number = max(members, key=lambda it: it.trials[0].value).number
    assert (
        load("results/s/best.yaml").behaviors["Agent"].hyperparameters.learning_rate
        == members[number].values[RATE]
    )
    # Of two members, both descend from the last source.
    first, second = (it.source for it in record().exploits)
    own = [rows(f"results/s/{it.trials[0].name}") for it in members]
    assert rows("results/s/schedule") == [
        own[n][at] | {"member": n} for at, n in enumerate([first, second, number])
    ]
    assert len(etude.Analysis("results").runs) == 4
    assert SHOWN in invoke("plot", "s/schedule", "--metric", SHOWN).stdout


NIM = several("Nim", {"player": {"self_play": {"save_steps": 50, "swap_steps": 50}, "max_steps": 256}})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "section"),
    [(NIM, {"seeds": 2}), (chase(), {"metric": f"Runner/{REWARD}"})],
    ids=["self-play", "several behaviors"],
)
def test_a_game_is_copied_whole_and_each_behavior_keeps_its_steps(config, section, monkeypatch):
    copied = []

    def copying(claim, source, settings):
        before, theirs = newest_resumable(claim.folder), newest_resumable(source)
        inherit(claim, source, settings)
        after = newest_resumable(claim.folder)
        copied.append((claim.folder.path.name, source.path.name))
        for name, own in after.policy["behaviors"].items():
            np.testing.assert_equal(own["weights"], theirs.policy["behaviors"][name]["weights"])
            assert own["steps"] == before.policy["behaviors"][name]["steps"]
            best = after.resume["behaviors"][name]["best"]
            assert not best or best["steps"] < after.policy["steps"]  # it names no weights that have gone
        if "league" in theirs.resume:
            mine, other = (it.resume["league"]["behaviors"]["player"] for it in (after, theirs))
            np.testing.assert_equal(mine["snapshots"], other["snapshots"])
            assert after.policy["steps"] - mine["saved_at"] == theirs.policy["steps"] - other["saved_at"]

    monkeypatch.setattr(runner, "inherit", copying)
    interval = next(iter(config["behaviors"].values()))["max_steps"] // 2
    members = sweep(population(config | {"sweep": section}, [1e-3, 1e-2], size=2, interval=interval))
    [copy] = record().exploits
    pairs = zip(members[copy.member].trials, members[copy.source].trials, strict=True)
    assert copied == [(heir.name, source.name) for heir, source in pairs]
    assert [it.outcome for it in members] == ["finished"] * 2
    assert all(status(run.path)["exact_resume"] for run in etude.Analysis("results/s").runs)
