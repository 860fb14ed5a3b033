"""No step is lost, repeated or given to another agent, whatever kind of environment it came from."""

import json
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from etude.curriculum import Curriculum
from etude.environments.backends import open_environments
from etude.environments.pool import WorkerPool
from etude.learning.replay import Replay
from etude.networks.actor import Actor
from etude.sampling.local import LocalSampler
from etude.sampling.records import Player, Request, TrainingPlan
from etude.sampling.shares import joined_samples
from etude.settings import for_training, load
from etude.training.parts import probe_first_episode
from tests.support.running import support, tiny

KINDS = ["Alone", "Together", "InTurns"]
WANTED = [1, 50, 7, 200, 2, 2, 33, 300]
PLAN = TrainingPlan(1, Curriculum({}, 1).distribution)


def sampler(kind, workers=0, share=range(3), **env_settings):
    Path("ledger").mkdir(exist_ok=True)
    own = {"env_kwargs": {"folder": str(Path("ledger").absolute())}, **env_settings}
    settings = for_training(load(tiny(env=support(f"games.py:{kind}"), env_settings=own)))
    spec, _ = probe_first_episode(settings, 1)
    actors = {"Agent": Actor(spec.spaces["Agent"], settings.behaviors["Agent"].network_settings, "gaussian")}
    environments = WorkerPool(spec, 3, workers, 60) if workers else open_environments(spec, share)
    return closing(LocalSampler(environments, spec, actors, share, 3, lambda: None)), spec


def sampled(made, wanted=WANTED, state=None):
    state, samples = state or made.begin(PLAN, 0), []
    for count in wanted:
        samples.append(made.sample(state, Request({"Agent": Player({})}, PLAN, 0, {"Agent": count})))
        state = samples[-1].state
    return samples


def columns(samples):
    """Each lane's steps, in the ledger's form."""
    found = defaultdict(list)
    for it in (sample.rollouts["Agent"] for sample in samples):
        valid = np.ones(it.rewards.shape, bool) if it.valid is None else it.valid
        assert (valid[:-1] >= valid[1:]).all()  # padding lies only below
        for at in zip(*valid.nonzero(), strict=True):
            assert it.episode_steps[at] == it.observations[0][at][2]
            found[at[1]].append(
                {
                    "observation": it.observations[0][at].tolist(),
                    "action": it.actions[at].item(),
                    "reward": it.rewards[at],
                    "next": it.next_observations[0][at].tolist(),
                    "terminated": it.terminated[at],
                    "truncated": it.truncated[at],
                }
            )
    return found


def ledger():
    return [json.loads(line) for path in Path("ledger").iterdir() for line in path.read_text().splitlines()]


def in_order(steps):
    return sorted(steps, key=lambda step: step["observation"])


def has_ended(step):
    return step["terminated"] or step["truncated"]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_every_step_is_recorded_once_for_its_own_agent(kind, workers):
    opened, spec = sampler(kind, workers)
    with opened as made:
        samples = sampled(made)
    lanes, seats = columns(samples), spec.seats("Agent")

    assert len(lanes) == 3 * seats
    assert in_order(step for steps in lanes.values() for step in steps) == in_order(ledger())
    for sample, count in zip(samples, WANTED, strict=True):
        assert count <= sample.rollouts["Agent"].steps < count + 3 * seats

    episodes = []
    for lane, steps in lanes.items():
        assert {step["observation"][1] for step in steps} == {lane % seats}
        running = []
        for step in steps:
            assert step["observation"] == running[-1]["next"] if running else step["observation"][2] == 0
            running.append(step)
            if has_ended(step):
                episodes.append(
                    (lane // seats, sum(it["reward"] for it in running), len(running), step["terminated"])
                )
                running = []
    reported = [report.episode for sample in samples for report in sample.episodes]
    assert sorted((it.env_index, it.reward, it.length, it.terminated) for it in reported) == sorted(episodes)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_the_games_have_agents_that_join_leave_and_wait(kind):
    with sampler(kind)[0] as made:
        sampled(made)
    steps = ledger()
    lengths = {
        seed: max(it["next"][3] for it in steps if it["next"][0] == seed)
        for seed in {it["next"][0] for it in steps}
    }
    assert any(it["observation"][2] == 0 and it["observation"][3] > 3 for it in steps)
    assert any(it["terminated"] and it["next"][3] < lengths[it["next"][0]] for it in steps)
    assert any(it["next"][3] - it["observation"][3] > 2 for it in steps)


@pytest.mark.parametrize("kind", KINDS)
def test_a_restored_sampler_goes_on_with_the_same_steps(kind):
    with sampler(kind)[0] as made:
        unbroken = sampled(made)
    for stop in (1, 3, 4, 6):
        with sampler(kind)[0] as made:
            first = sampled(made, WANTED[:stop])
        with sampler(kind)[0] as made:
            rest = sampled(made, WANTED[stop:], made.restore(first[-1].state, PLAN, 0))
            assert made.exact
        assert columns(first + rest) == columns(unbroken)


@pytest.mark.parametrize("kind", KINDS)
def test_shares_are_joined_side_by_side(kind):
    parts = []
    for share in (range(1), range(1, 3)):
        with sampler(kind, share=share)[0] as made:
            parts += sampled(made, [90])
    lanes = columns([joined_samples(parts)])
    assert in_order(step for steps in lanes.values() for step in steps) == in_order(ledger())


@pytest.mark.parametrize("kind", KINDS[1:])
def test_short_rollouts_join_into_one_without_gaps(kind):
    with sampler(kind)[0] as made:
        samples = sampled(made)
    whole = samples[0].rollouts["Agent"]
    for sample in samples[1:]:
        whole = whole.followed_by(sample.rollouts["Agent"])
    assert columns([samples[0]._replace(rollouts={"Agent": whole.padded(200)})]) == columns(samples)


@pytest.mark.parametrize("kind", KINDS)
def test_replay_links_each_step_to_the_same_agents_next(kind):
    opened, spec = sampler(kind)
    replay = Replay(spec.spaces["Agent"], 3 * spec.seats("Agent"), 90, 200, 10**6)
    state = replay.start()
    with opened as made:
        sample = None
        for wanted in [1, 2, 50, 1, 1, 150, 3] * 3:
            (sample,) = sampled(made, [wanted], sample and sample.state)
            state = replay.add(state, sample.rollouts["Agent"])
            steps = {tuple(step["observation"]): step for step in ledger()}
            runs = replay.gather(state, np.arange(state.start, state.stop), 2)
            assert len(np.unique(runs.observations[0], axis=0)) == min(90, len(steps))
            for row, observation in enumerate(runs.observations[0].tolist()):
                first = steps[tuple(observation)]
                second = first if has_ended(first) else steps.get(tuple(first["next"]), first)
                assert runs.rewards[:, row].tolist() == [first["reward"], second["reward"]]
                assert runs.next_observations[0][row].tolist() == second["next"]


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_time_limit_truncates_every_agent_that_has_acted(kind):
    with sampler(kind, max_episode_steps=4)[0] as made:
        lanes = columns(sampled(made))
    steps = [step for column in lanes.values() for step in column]
    assert max(step["next"][3] for step in steps) == 4
    assert all(has_ended(step) for step in steps if step["next"][3] == 4)
    for column in lanes.values():
        assert [step["observation"][2] == 0 for step in column[1:]] == list(map(has_ended, column[:-1]))


@pytest.mark.parametrize("again", [False, True])
def test_a_restore_is_exact_only_if_the_same_agents_decide(again):
    with sampler("Swapping", env_kwargs={})[0] as made:
        state = sampled(made, [3])[0].state
    with sampler("Swapping", env_kwargs={})[0] as made:
        for environment in made._environments.environments:
            environment.env.unwrapped.again = again
        made.restore(state, PLAN, 0)
        assert made.exact != again


def test_sampling_returns_when_nobody_decides():
    with sampler("Idle")[0] as made:
        (sample,) = sampled(made, [5])
    assert (sample.rollouts["Agent"].steps, sample.state.ticks) == (0, 1005)
