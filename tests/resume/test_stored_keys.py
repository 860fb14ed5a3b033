"""Every key that a checkpoint of format 2 stores. Old runs hold these, so none may be renamed or removed.

Add a key here only if reading does without it. Any other change is a new format, and needs a migration.
"""

import re
from collections.abc import Mapping

import pytest

import etude
from etude.runs.archive import read_archive
from etude.training.state import Summary
from etude.training.stored import _summary_to_data
from tests.resume.stateful import RUN, interrupted, stateful
from tests.support.features import BITS, CUE
from tests.support.running import tiny
from tests.support.several import several

LEAF = "path, kind, shape, dtype, low, high, given, origin, open_ended, limits"
TIMER = "name, total, count, self, children"
ADAM = "mean, variance, updates"
COMMON = {
    "policy": "steps, folder, settings, behaviors",
    "policy.behaviors.*": "steps, head, spaces, weights",
    "policy.behaviors.*.spaces": "observations, actions",
    "policy.behaviors.*.spaces.observations[]": LEAF,
    "policy.behaviors.*.spaces.actions[]": LEAF,
    "resume": "behaviors, sampler, curriculum, callbacks, rows, finished, rotation, timers, exact, "
    "platforms, earlier_bests",
    "resume.behaviors.*": "counters, summary, trainer, best",
    "resume.behaviors.*.counters": "steps, iterations, episodes, latest_rewards, info_keys",
    "resume.behaviors.*.summary": "first_step, first_second, iterations, sample_seconds, learn_seconds, "
    "learning_iterations, loss_sums, statistics",
    "resume.behaviors.*.summary.statistics.*": "samples, total, squares, low, high, boolean",
    "resume.behaviors.*.best": "metric, score, steps, behaviors",
    "resume.behaviors.*.best.behaviors.*": "steps, weights",
    "resume.sampler": "ticks, environments, lanes",
    "resume.sampler.environments[]": "number, seed, draw, env_state, ticks, behaviors",
    "resume.sampler.environments[].draw": "values, generation, pinned",
    "resume.sampler.environments[].behaviors.*": "actions, digest",
    "resume.sampler.lanes.*": "observations, memory, rewards, lengths, open_steps",
    "resume.curriculum": "generation, episodes_since_change, parameters, dormant",
    "resume.curriculum.parameters.*": "number, lesson, criterion, range",
    "resume.curriculum.parameters.*.criterion": "measure, episodes, window, smoothed",
    "resume.curriculum.parameters.*.range": "measure, ends, scores",
    "resume.curriculum.parameters.*.range.ends": "low, high",
    "resume.curriculum.parameters.*.range.scores": "low, high",
    "resume.timers": TIMER,
    "resume.timers.children.*": TIMER,
    "resume.platforms[]": "from_step, device, CPU, threads, Ray workers, "
    "etude, python, gymnasium, numpy, jax, jaxlib, optax",
    "resume.earlier_bests[]": "behavior, metric, score, policy",
}
PPO = {
    "policy.behaviors.*.weights": "actor/*, critic/*, normalizer/*",
    "resume.behaviors.*.best.behaviors.*.weights": "actor/*, critic/*, normalizer/*",
    "resume.behaviors.*.trainer": "optimizers, target, return_moments, return_sums, critic_memory",
    "resume.behaviors.*.trainer.optimizers": "policy",
    "resume.behaviors.*.trainer.optimizers.policy": ADAM,
    "resume.behaviors.*.trainer.optimizers.policy.mean": "actor/*, critic/*",
    "resume.behaviors.*.trainer.optimizers.policy.variance": "actor/*, critic/*",
    "resume.behaviors.*.trainer.return_moments": "samples, mean, variance",
}
SAC = {
    "policy.behaviors.*.weights": "actor/*, critic1/*, critic2/*, entropy/*, normalizer/*",
    "resume.behaviors.*.best.behaviors.*.weights": "actor/*, critic1/*, critic2/*, entropy/*, normalizer/*",
    "resume.behaviors.*.trainer": "optimizers, target, updates, replay",
    "resume.behaviors.*.trainer.optimizers": "actor, critics, entropy",
    "resume.behaviors.*.trainer.optimizers.actor": ADAM,
    "resume.behaviors.*.trainer.optimizers.actor.mean": "actor/*",
    "resume.behaviors.*.trainer.optimizers.actor.variance": "actor/*",
    "resume.behaviors.*.trainer.optimizers.critics": ADAM,
    "resume.behaviors.*.trainer.optimizers.critics.mean": "critic1/*, critic2/*",
    "resume.behaviors.*.trainer.optimizers.critics.variance": "critic1/*, critic2/*",
    "resume.behaviors.*.trainer.optimizers.entropy": ADAM,
    "resume.behaviors.*.trainer.optimizers.entropy.mean": "entropy/*",
    "resume.behaviors.*.trainer.optimizers.entropy.variance": "entropy/*",
    "resume.behaviors.*.trainer.target": "critic1/*, critic2/*",
    "resume.behaviors.*.trainer.replay": "start, steps, first_final, finals, newest, latest",
    "resume.behaviors.*.trainer.replay.steps[]": "observations0, actions, rewards, terminated, truncated, "
    "next",
    "resume.behaviors.*.trainer.replay.finals[]": "observations0, steps",
}

# Mappings by names that come from the settings or the environment, by weights' names, and of others' data.
NAMED = re.compile(r"\.(behaviors|fixed|opponents|lanes|parameters|statistics|children)$")
WEIGHTS = re.compile(r"\.(weights|mean|variance|target)$")
OPAQUE = re.compile(
    r"\.(settings|network_settings|callbacks|env_state|values|info_keys|loss_sums|children\.\*\.children)$"
)
OPTIONAL_LIBRARIES = {"mujoco", "box2d", "ale-py", "envpool", "gymnax"}  # a platform names those imported


def paths(tree, path):
    """`[]` stands for each item of a list, `*` for each name, and `actor/*` for that network's weights."""
    if OPAQUE.search(path):
        return
    if isinstance(tree, list | tuple):
        for item in tree:
            yield from paths(item, f"{path}[]")
    elif not isinstance(tree, Mapping):
        return
    elif WEIGHTS.search(path):
        yield from (f"{path}.{key.partition('/')[0]}/*" for key in tree)
    elif NAMED.search(path):
        for value in tree.values():
            yield from paths(value, f"{path}.*")
    else:
        for key in tree.keys() - OPTIONAL_LIBRARIES:
            yield f"{path}.{key}"
            yield from paths(tree[key], f"{path}.{key}")


def stored():
    found = set()
    for name in ("policy", "resume"):
        version, tree = read_archive(etude.Run(RUN).checkpoints[-1] / name)
        assert version == 2
        found |= {path.replace("resume.earlier_bests[].policy.", "policy.") for path in paths(tree, name)}
    return found


def listed(*tables):
    return {f"{path}.{key}" for table in tables for path, keys in table.items() for key in keys.split(", ")}


@pytest.mark.parametrize(("trainer", "gravity", "own"), [("ppo", "gravity", PPO), ("sac", "g", SAC)])
def test_a_checkpoint_stores_these_keys(trainer, gravity, own):
    config = stateful(trainer)
    limits = {"start": 9, "min_value": 8, "max_value": 10, "step": 0.5, "widen_above": 1, "narrow_below": 0}
    config["environment_parameters"][gravity] = {"sampler_type": "adaptive", "sampler_parameters": limits}
    interrupted(config, at=170)  # between two results, in a lesson that has a criterion
    found = stored()
    etude.learn(config, resume=True, overrides={"env_settings.max_episode_steps": 20})  # another task
    assert found | stored() == listed(COMMON, own)


@pytest.mark.parametrize(
    ("env", "behavior", "keys"),
    [
        (CUE, {"network_settings": {"memory": {"sequence_length": 4}}}, {"previous", "memory"}),
        (BITS, {"hyperparameters": {"hindsight": {}}}, {"previous"}),
    ],
    ids=["memory", "hindsight"],
)
def test_these_add_keys_to_replay(env, behavior, keys):
    run = etude.learn(tiny("dqn", env, behavior | {"max_steps": 32}))
    replay = read_archive(run.checkpoints[-1] / "resume")[1]["behaviors"]["Agent"]["trainer"]["replay"]
    usual = SAC["resume.behaviors.*.trainer.replay.steps[]"].split(", ")
    assert replay["steps"][0].keys() - {*usual, "observations1"} == keys


def test_pretraining_adds_a_key_to_the_summary():
    keys = _summary_to_data(Summary(pretraining={"cloning_loss": 0.5})).keys()
    assert keys == {*COMMON["resume.behaviors.*.summary"].split(", "), "pretraining"}


MATES = "observations, actions, present"
GAME = {
    "policy": "fixed",
    "policy.fixed.*": "steps, head, spaces, weights, network_settings",
    "resume": "league",
    "resume.league": "side, behaviors",
    "resume.league.behaviors.*": "rating, snapshots, window, opponent, taken, draws, saved_at, "
    "turn_began_at, opponent_steps",
    "resume.league.behaviors.*.snapshots[]": "number, rating, weights",
    "resume.sampler.environments[]": "pairing",
    "resume.sampler.environments[].pairing": "team, opponents",
    "resume.sampler.lanes.*.open_steps": "is_open, actions, rewards, memory, mates",
    "resume.sampler.lanes.*.open_steps.mates": MATES,
    "resume.behaviors.*.trainer": "backlog",
    "resume.behaviors.*.trainer.backlog": "observations, actions, rewards, terminated, truncated, "
    "next_observations, episode_steps, memory, valid, mates",
    "resume.behaviors.*.trainer.backlog.mates": f"{MATES}, next_observations, next_present",
}


def test_a_game_adds_these_keys():
    game = {
        "env_kwargs": {"lives": {name: [0, 3] for name in ("A_0", "A_1", "B")}},
        "teams": [["A_0"], ["*"]],
    }
    etude.learn(several("Scripted", {"old": {"max_steps": 1}}, game), run_id="old")
    learner = {"trainer_type": "poca", "summary_freq": 8, "self_play": {"swap_steps": 1}}
    etude.learn(
        several("Scripted", {"A": learner, "B": {"policy": "old"}}, game, stop={"timesteps_total": 8})
    )
    found = {path for path in stored() if not re.search(r"\.(weights|spaces)\.", path)}
    assert found - listed(COMMON, PPO) == listed(GAME)


@pytest.mark.parametrize(
    ("backend", "keys"), [("vector", {"deciding", "shared"}), ("gymnax", {"episodes"})], ids=["vector", "jax"]
)
def test_a_batched_backend_adds_these_keys(backend, keys):
    run = etude.learn(tiny(behavior={"max_steps": 128}, env_settings={"backend": backend}))
    sampler = read_archive(run.checkpoints[-1] / "resume")[1]["sampler"]
    assert sampler.keys() == {"ticks", "lanes", "batch", "starts"}
    assert sampler["batch"].keys() == {"backend", "state", "watched", *keys}
    assert sampler["starts"].keys() == {"numbers", "seeds", "generations", "values", "pinned"}
