"""A population's decisions, as plain logic, and what it refuses. Numbers with # are reports on Ray Tune's."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import etude
from etude.settings import for_training, load
from etude.settings.sweep import SweepRange
from etude.sweeps.plan import Plan
from etude.sweeps.population import Population, varied
from etude.sweeps.scheduler import Arrival
from etude.sweeps.state import SweepState
from tests.support.running import command, tiny, write
from tests.sweeps.plans import LENGTH, RATE, plan_of, sweep

RATES = {RATE: {"log_uniform": [1e-8, 1]}}


def population(size, parameters=RATES, mode="max", seed=1, **own):
    section = {"size": size, "interval": 100, **own}
    top = {"env_settings": {"seed": seed}}
    record = SweepState(plan_of(top=top, population=section, parameters=parameters, mode=mode))
    scheduler = Population(record)
    for values in scheduler.first_values():
        record.add(values)
    return record, scheduler


def pause(record, scheduler, scores, steps=128):
    """Have members arrive, by number. Return, for each arrival, the numbers of those that go on."""
    arrivals = [(record.combinations[n], Arrival(score, [steps], [False])) for n, score in scores.items()]
    return [[it.number for it in scheduler.decide(*arrival)] for arrival in arrivals]


def test_the_first_values_leave_no_part_of_a_range_untried_and_each_member_has_its_own_seed():
    record, _ = population(8, RATES | {"hyperparameters.num_epoch": {"int_uniform": [1, 8]}, LENGTH: [2, 4]})
    rates, epochs, lengths = zip(*(it.values.values() for it in record.combinations), strict=True)
    assert sorted(np.floor(np.log10(rates))) == list(range(-8, 0))
    assert (sorted(epochs), sorted(lengths)) == (list(range(1, 9)), [2] * 4 + [4] * 4)
    both = record.combinations + population(8, seed=2)[0].combinations
    assert len({it.trials[0].seed for it in both}) == len({it.values[RATE] for it in both}) == 16


@pytest.mark.parametrize(("mode", "worst", "best"), [("max", {0, 1}, {6, 7}), ("min", {6, 7}, {0, 1})])
def test_the_worst_quarter_goes_on_from_the_best_once_all_have_paused(mode, worst, best):
    record, scheduler = population(8, mode=mode)
    before, sources = [it.values for it in record.combinations], set()
    for steps in range(128, 2048, 128):
        assert pause(record, scheduler, {n: n for n in range(8)}, steps) == [[]] * 7 + [list(range(8))]
        assert {it.member for it in record.exploits if it.steps == steps} == worst
        sources |= {it.source for it in record.exploits}
    assert sources == best
    assert {it.number for it in record.combinations if it.values != before[it.number]} == worst
    factors = [round(it.values[RATE] / before[it.source][RATE], 6) for it in record.exploits]
    assert len(factors) / 2 < factors.count(0.8) + factors.count(1.2) < len(factors)


def test_the_order_of_arrival_changes_nothing_even_with_ties():
    outcomes = set()
    for order in itertools.permutations({0: 5, 1: 1, 2: 5, 3: 1}.items()):
        record, scheduler = population(4, quantile=0.5)
        pause(record, scheduler, dict(order))
        outcomes.add(repr(record.exploits))
    assert len(outcomes) == 1 and len(record.exploits) == 2


def test_the_next_pause_is_ahead_of_every_member():
    record, scheduler = population(2)
    assert scheduler.next_pause(record.combinations[0], 1000) == 100
    pause(record, scheduler, {0: 1}, steps=128)
    pause(record, scheduler, {1: 2}, steps=300)
    assert scheduler.next_pause(record.combinations[0], 1000) == 400


@pytest.mark.parametrize("outcome", ["finished", "failed"])
def test_a_member_that_has_ended_holds_nobody_up(outcome):
    """It is the last to be heard of, and is neither copied nor replaced."""
    record, scheduler = population(3)
    pause(record, scheduler, {0: 1, 1: 2})
    last = record.combinations[2]
    last.outcome, arrival = ("failed", None) if outcome == "failed" else (None, Arrival(9, [0], [True]))
    assert scheduler.decide(last, arrival) == record.combinations[:2]
    assert (last.outcome, [(it.member, it.source) for it in record.exploits]) == (outcome, [(0, 1)])


def walk(key, value, **space):
    rng, values = np.random.default_rng(0), [value]
    for _ in range(500):
        values.append(varied(key, values[-1], SweepRange.model_validate(space), rng))
    return values[1:]


@pytest.mark.parametrize(
    ("space", "kind"),
    [
        ({"uniform": [0, 1]}, float),
        ({"uniform": [-2, -1]}, float),
        ({"log_uniform": [1, 2]}, float),
        ({"int_uniform": [0, 2]}, int),
    ],
)
def test_values_stay_in_range_keep_their_type_and_never_stick(space, kind):
    ((low, high),) = space.values()
    values = walk("hyperparameters.epsilon", kind(low), **space)
    assert (min(values) >= low, max(values) <= high, {*map(type, values)}) == (True, True, {kind})
    assert sum(a != b for a, b in itertools.pairwise(values)) > len(values) / 2


@pytest.mark.parametrize(
    ("key", "value", "space", "usual"),
    [
        ("hyperparameters.lambd", 0.97, {"uniform": [0, 1]}, {0.964, 0.976}),
        ("reward_signals.extrinsic.gamma", 0.99, {"uniform": [0, 1]}, {0.988, 0.992}),
        ("hyperparameters.epsilon", 0.9, {"uniform": [0, 1]}, {0.72, 1}),
        ("hyperparameters.num_epoch", 2, {"int_uniform": [1, 99]}, {1, 3}),
        ("hyperparameters.batch_size", 16, {"values": [2**n for n in range(12)]}, {8, 32}),
    ],
)
def test_most_changes_are_small(key, value, space, usual):
    rng = np.random.default_rng(0)
    values = [round(varied(key, value, SweepRange.model_validate(space), rng), 6) for _ in range(400)]
    assert all(120 < values.count(it) < 190 for it in usual)  # three in eight each


def test_members_are_scored_in_every_interval_on_the_same_episodes_and_threads():
    top = {"evaluation": {"episodes": 1}, "threads": None}
    settings = plan_of(top=top, population={"interval": 100}, parameters=RATES).settings({})
    assert (settings.behaviors["Agent"].summary_freq, settings.evaluation.interval) == (100, 100)
    assert settings.threads == 1 and settings.evaluation.seed is not None  # or each would derive its own


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("network_settings.hidden_units", [8, 16]),
        ("hyperparameters.shared_critic", [False, True]),
        ("hyperparameters.log_std_init", {"uniform": [-1, 0]}),
        ("hyperparameters", [{"log_std_init": 0}, {"log_std_init": -1}]),
        ("reward_signals.rnd", [None, {"strength": 0.1}]),
        ("env_settings.num_envs", [2, 4]),
        ("max_steps", [128, 256]),
        (LENGTH, [2, 4]),
    ],
)
def test_a_setting_that_cannot_change_mid_run_is_refused(key, values):
    with pytest.raises(etude.SettingsError, match=f": {key} cannot change in the middle of a run"):
        sweep(plan_of(population={"size": 2}, parameters=RATES | {key: values}))
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("configs", "section", "words"),
    [
        ([tiny()], {"parameters": {}, "seeds": 2}, "needs sweep.parameters"),
        ([tiny()], {"trials": 4}, "not work with sweep.trials"),
        ([tiny()], {"early_stopping": "asha"}, "not work with sweep.early_stopping"),
        ([tiny(), tiny("dqn")], {}, "not work with several configs"),
        ([tiny(env="Game", env_settings={"backend": "unity"})], {}, "not work with a Unity game"),
        (
            [tiny("dqn", behavior={"hyperparameters": {"save_replay_buffer": False}})],
            {},
            "save_replay_buffer",
        ),
    ],
)
def test_what_does_not_go_with_a_population_is_refused(configs, section, words):
    Path("Game.x86_64").touch(0o755)
    section = {"population": {"size": 2}, "parameters": RATES} | section
    settings = {f"{n}.yaml": for_training(load(it | {"sweep": section})) for n, it in enumerate(configs)}
    with pytest.raises(etude.SettingsError, match=words):
        sweep(Plan.of_several(settings))
    assert not Path("results").exists()


def test_the_command_refuses_with_status_2():
    flags = "--run-id=s", "--set=sweep.population.size=2", "--grid=network_settings.num_layers=1,2"
    assert "num_layers cannot change" in command("etude", "sweep", write(tiny()), *flags, status=2).stderr
    assert not Path("results").exists()
