"""What reaches a trainer: no step lost, repeated or joined across episodes."""

import numpy as np
import pytest

import etude
from etude.learning import batches
from etude.learning.off_policy import OffPolicyTrainer
from etude.learning.replay import Replay
from tests.support.probes import Counting
from tests.support.running import TRAINERS, clockless, support, tiny, weights
from tests.support.trainers import CLASSES, spy

COUNTING = support("probes.py:Counting")
CUT_SHORT_TWICE = {
    "unused": {
        "target": "options.unused",
        "curriculum": [
            *(
                {
                    "name": f"to {end}",
                    "value": 0,
                    "completion_criteria": {"measure": "progress", "threshold": end, "require_reset": True},
                }
                for end in (0.7, 0.8)
            ),
            {"name": "last", "value": 0},
        ],
    }
}


def is_unbroken(observations, next_observations, rewards, terminated, truncated):
    """Whether one environment's steps, [T, ...], count through whole episodes."""
    names, steps = observations.T.astype(int)
    over = steps + 1 == Counting.length(names)
    return (
        steps[0] == 0
        and np.array_equal(steps[1:], np.where(over, 0, steps + 1)[:-1])
        and np.array_equal(names[1:] != names[:-1], over[:-1])
        and np.array_equal(next_observations - observations, np.tile([0, 1], (len(steps), 1)))
        and np.array_equal(rewards, steps + 1)
        and np.array_equal(terminated, over & Counting.terminates(names))
        and np.array_equal(truncated, over & ~terminated)
    )


@pytest.mark.parametrize("trainer", TRAINERS)
def test_rollouts_count_through_every_episode(monkeypatch, trainer):
    calls = spy(monkeypatch, CLASSES[trainer], "learn")
    last = etude.learn(tiny(trainer, COUNTING, {"network_settings": {"normalize": True}})).results[-1]
    rollouts = [arguments[2] for arguments, _ in calls]
    columns = zip(
        *(
            (r.observations[0], r.next_observations[0], r.rewards, r.terminated, r.truncated)
            for r in rollouts
        ),
        strict=True,
    )
    arrays = [np.concatenate(column) for column in columns]
    assert arrays[2].size == last["timesteps_total"] == 1024
    assert (arrays[3] | arrays[4]).sum() == last["episodes_total"]
    for index in range(4):
        own = [array[:, index] for array in arrays]
        assert is_unbroken(*own)
        assert not is_unbroken(*(np.delete(array, own[0][:, 1].argmax(), axis=0) for array in own))
        assert not is_unbroken(*(np.insert(array, 100, array[100], axis=0) for array in own))
        assert not is_unbroken(own[0], np.roll(own[0], -1, axis=0), *own[2:])


@pytest.mark.parametrize(("trainer", "n_step"), [("sac", 1), ("sac", 3), ("dqn", 1), ("dqn", 3)])
def test_replay_never_joins_two_episodes(monkeypatch, trainer, n_step):
    """The ring wraps, and two lesson changes cut episodes short."""
    calls = spy(monkeypatch, batches, "Batch")
    behavior = {
        "hyperparameters": {"n_step": n_step},
        "network_settings": {"normalize": True},
        "reward_signals": {"extrinsic": {"gamma": 0.5}},
    }
    run = etude.learn(tiny(trainer, COUNTING, behavior, environment_parameters=CUT_SHORT_TWICE))
    assert (run.results[-1]["lesson/unused"], run.results[-1]["learner/replay_size"]) == (2, 400)
    spans = set()
    for _, batch in calls:
        for (name, step), total, discount, (next_name, end) in zip(
            batch.observations[0], batch.returns, batch.discounts, batch.next_observations[0], strict=True
        ):
            if discount == 0:
                assert Counting.terminates(name)
                end = Counting.length(name)
            else:
                assert (next_name, discount) == (name, 0.5 ** (end - step))
                assert end < Counting.length(name) or not Counting.terminates(name)
            assert total == sum(0.5**k * paid for k, paid in enumerate(range(int(step) + 1, int(end) + 1)))
            spans.add(end - step)
    assert spans == set(range(1, n_step + 1))


def several_updates(trainer, **options):
    """The ring wraps, lessons cut episodes short, and DQN's target is copied."""
    hyperparameters = {"batch_size": 8, "train_freq": 16, "steps_per_update": 3}
    behavior = {"hyperparameters": hyperparameters, "network_settings": {"normalize": True}}
    run = etude.learn(tiny(trainer, COUNTING, behavior, environment_parameters=CUT_SHORT_TWICE), **options)
    return weights(run.path), clockless(run.path)


def test_updates_start_before_sampling_once_replay_holds_a_batch(monkeypatch):
    calls = spy(monkeypatch, OffPolicyTrainer, "begin")
    several_updates("sac")
    begun = {steps: started for (_, _, steps), started in calls}
    assert begun.pop(0) is None and len(begun) == 63
    assert all(started.draws.ids.max() < steps for steps, started in begun.items())


def test_the_size_of_a_compiled_call_changes_no_batch(monkeypatch):
    drawn = []
    for most in (1024, 2):
        with monkeypatch.context() as patch:
            patch.setattr("etude.compiled.repeating._MOST_UPDATES_PER_CALL", most)
            calls = spy(patch, Replay, "draw")
            learned, _ = several_updates("dqn", force=True)
            drawn.append((np.concatenate([ids for _, ids in calls]), learned["actor/logits/weight"]))
    (ids, learned), (other_ids, other) = drawn
    assert ids.tolist() == other_ids.tolist()
    np.testing.assert_allclose(np.frombuffer(learned, "f4"), np.frombuffer(other, "f4"), atol=1e-5)


def test_an_iteration_can_be_dropped_while_its_updates_run(monkeypatch):
    unbroken, begin = several_updates("sac", run_id="unbroken"), OffPolicyTrainer.begin

    def interrupted(trainer, state, steps):
        if (started := begin(trainer, state, steps)) and steps > 600:
            raise KeyboardInterrupt
        return started

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(OffPolicyTrainer, "begin", interrupted)
        several_updates("sac")
    assert several_updates("sac", resume=True) == unbroken


@pytest.mark.parametrize("trainer", ["sac", "dqn"])
@pytest.mark.parametrize(
    ("steps_per_update", "num_envs", "updates"), [(0.4, 1, 400), (2.5, 4, 64), (16, 5, 10)]
)
def test_steps_per_update_holds_for_any_number_of_environments(trainer, steps_per_update, num_envs, updates):
    hyperparameters = {"steps_per_update": steps_per_update, "train_freq": None, "buffer_init_steps": 40}
    behavior = {"max_steps": 200, "summary_freq": 20, "hyperparameters": hyperparameters}
    first, *_, last = etude.learn(tiny(trainer, "CartPole-v1", behavior, {"num_envs": num_envs})).results
    assert (first["learner/updates"], first["learner/value_loss"]) == (0, None)
    assert (last["timesteps_total"], last["learner/updates"]) == (200, updates)


def test_dqn_refuses_actions_that_are_not_one_choice():
    with pytest.raises(etude.SettingsError, match="dqn needs one Discrete action"):
        etude.learn(tiny("dqn", "Pendulum-v1"))


def test_dqn_explores_by_its_schedule():
    hyperparameters = {"exploration_fraction": 0.5, "exploration_final_eps": 0.2}
    run = etude.learn(tiny("dqn", behavior={"hyperparameters": hyperparameters}))
    assert [row["learner/epsilon"] for row in run.results] == pytest.approx([0.6, 0.2, 0.2, 0.2])


def test_ppo_schedules_follow_lifetime_steps():
    run = etude.learn(
        tiny(behavior={"hyperparameters": {"learning_rate": 4e-4, "beta_schedule": "constant"}})
    )
    assert [row["learner/learning_rate"] for row in run.results] == pytest.approx([3e-4, 2e-4, 1e-4, 0])
    assert [row["learner/epsilon"] for row in run.results] == pytest.approx([0.175, 0.15, 0.125, 0.1])
    assert {row["learner/beta"] for row in run.results} == {0.005}


@pytest.mark.parametrize(
    "change",
    [
        {"time_horizon": 2},
        {"hyperparameters": {"shared_critic": True}},
        {"hyperparameters": {"normalize_reward": True}},
        {"network_settings": {"normalize": True}},
        {"reward_signals": {"extrinsic": {"clip": 0.5}}},
    ],
    ids=str,
)
def test_ppo_options_change_what_is_learned_but_not_what_is_reported(change):
    one_iteration = {"max_steps": 128}
    [plain] = etude.learn(tiny(behavior=one_iteration), run_id="plain").results
    [changed] = etude.learn(tiny(behavior=one_iteration | change), run_id="changed").results
    assert changed["episode_reward_mean"] == changed["episode_len_mean"]
    assert changed["learner/value_loss"] != plain["learner/value_loss"]
