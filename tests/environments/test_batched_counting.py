"""On the batched backends too, no step is lost, repeated or given to another copy, and no filler is kept."""

from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from etude.networks.actor import Actor
from etude.settings import for_training, load
from etude.training.parts import probe_first_episode
from etude.training.placement import sampler_factory
from tests.environments.test_lanes import PLAN, WANTED, has_ended, in_order, ledger, sampled
from tests.support.running import support, tiny


def sampler(env, **env_settings):
    settings = for_training(load(tiny(env=env, env_settings={"num_envs": 3, **env_settings})))
    spec, _ = probe_first_episode(settings, 1)
    actors = {"Agent": Actor(spec.spaces["Agent"], settings.behaviors["Agent"].network_settings, "gaussian")}
    with sampler_factory(settings, spec, actors, None, None, lambda: None) as make:
        return closing(make())


def episodes_of(samples):
    """Each lane's episodes, as lists of steps. They must be whole, and be the ones that were reported."""
    lanes = [[[]] for _ in range(3)]
    for it in (sample.rollouts["Agent"] for sample in samples):
        for at in zip(*np.nonzero(np.ones_like(it.rewards) if it.valid is None else it.valid), strict=True):
            running = lanes[at[1]][-1]
            step = {
                "observation": it.observations[0][at].tolist(),
                "action": it.actions[at].item(),
                "reward": it.rewards[at],
                "next": it.next_observations[0][at].tolist(),
                "terminated": it.terminated[at],
                "truncated": it.truncated[at],
            }
            assert it.episode_steps[at] == len(running)
            assert not running or running[-1]["next"] == step["observation"]
            running.append(step)
            lanes[at[1]] += [[]] * int(has_ended(step))
    reported = [report.episode for sample in samples for report in sample.episodes]
    for index, own in enumerate(lanes):
        assert len(own) > 3
        assert [(it.reward, it.length, it.terminated) for it in reported if it.env_index == index] == [
            (sum(step["reward"] for step in steps), len(steps), steps[-1]["terminated"]) for steps in own[:-1]
        ]
    for sample, count in zip(samples, WANTED, strict=True):
        assert count <= sample.rollouts["Agent"].steps < count + 3
    return [steps for own in lanes for steps in own if steps]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_vector_environment_gives_the_steps_that_its_copies_took(mode):
    Path("ledger").mkdir()
    with sampler(support("batches.py:ledgers"), env_kwargs={"mode": mode, "folder": "ledger"}) as made:
        episodes = episodes_of(sampled(made))
    assert in_order(step for steps in episodes for step in steps) == in_order(ledger())


@pytest.mark.parametrize("kind", ["Counting", "OldGymnax", "NewGymnax"])
def test_a_jax_environment_gives_the_steps_that_follow_from_its_rules(kind):
    with sampler(support(f"pure.py:{kind}")) as made:
        episodes = episodes_of(sampled(made))
    assert len({steps[0]["observation"][0] for steps in episodes}) == len(episodes)
    for steps in episodes:
        name = steps[0]["observation"][0]
        for number, step in enumerate(steps, 1):
            assert (step["observation"], step["next"]) == ([name, number - 1], [name, number])
            assert step["reward"] == 10 * number + step["action"] + 1
            assert step["terminated"] == (number == name % 8 + 1)
            assert has_ended(step) == (number == min(5, name % 8 + 1))


@pytest.mark.parametrize("backend", ["vector", "envpool", "gymnax"])
def test_each_step_of_a_librarys_cartpole_obeys_its_physics(backend):
    with sampler("CartPole-v1", backend=backend, max_episode_steps=15) as made:
        episodes = episodes_of(sampled(made))
    for steps in episodes:
        assert np.abs(steps[0]["observation"]).max() <= 0.05
        for number, step in enumerate(steps, 1):
            (x, speed, *_), after = step["observation"], step["next"]
            assert after[0] == pytest.approx(x + 0.02 * speed, abs=1e-6)
            assert (after[1] > speed, step["reward"]) == (step["action"] == 1, 1)
            assert has_ended(step) == (abs(after[2]) > np.radians(12) or number == 15)
            assert number == 15 or not step["truncated"]
    assert {(steps[-1]["terminated"], steps[-1]["truncated"]) for steps in episodes} >= {(1, 0), (0, 1)}


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_atari_episodes_are_whole_and_their_rewards_unclipped(mode):
    kwargs = {"autoreset_mode": mode, "max_num_frames_per_episode": 200, "img_height": 20, "img_width": 20}
    with sampler("ALE/Asterix-v5", backend="vector", env_kwargs=kwargs | {"noop_max": 0}) as made:
        episodes = episodes_of(sampled(made))
    assert len({len(steps) for steps in episodes if has_ended(steps[-1])}) == 1
    assert max(step["reward"] for steps in episodes for step in steps) >= 50


def test_how_many_episodes_were_drawn_in_advance_changes_nothing():
    outcomes = []
    for expected in (1, 1000):
        with sampler(support("pure.py:Counting")) as made:
            state = made.begin(PLAN, 0)
            made._early = expected
            (sample,) = sampled(made, [300], state)
        outcomes.append((sample.rollouts["Agent"].observations[0].tolist(), sample.episodes))
    assert outcomes[0] == outcomes[1]
    assert all(first.tick <= second.tick for first, second in pairwise(outcomes[0][1]))
