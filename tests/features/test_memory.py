import numpy as np
import pytest

import etude
from etude.algorithms.distributions import log_prob_and_entropy
from etude.learning.on_policy import OnPolicyTrainer
from etude.networks.actor import PolicyOutput
from etude.networks.layers import Layers
from tests.support.features import CUE
from tests.support.running import rows, tiny

MEMORY = {"sequence_length": 8, "memory_size": 16}


def cue(memory=MEMORY, max_steps=1024, **hyperparameters):
    """Episodes of five steps, so that they begin and end anywhere in the sequences and the rollouts."""
    behavior = {
        "max_steps": max_steps,
        "network_settings": {"memory": memory},
        "hyperparameters": hyperparameters,
    }
    return tiny(env=CUE, behavior=behavior, env_settings={"env_kwargs": {"lamps": 2, "delay": 4}})


def answers(policy, cues):
    """What the policy says at the bell, after each of these lamps."""
    said = []
    for lamp in cues:
        policy.reset()
        for observation in np.eye(3)[lamp], *np.zeros((3, 3)):
            policy.act(observation)
        said.append(policy.act([0, 0, 1]))
    return said


@pytest.mark.slow
def test_only_a_policy_with_memory_learns_the_cue():
    remembering = etude.learn(cue(max_steps=8192, learning_rate=1e-2), run_id="with")
    forgetting = etude.learn(cue(None, max_steps=8192, learning_rate=1e-2), run_id="without")
    assert rows(remembering.path)[-1]["episode_reward_last100"] > 0.9
    assert rows(forgetting.path)[-1]["episode_reward_last100"] < 0.65
    assert answers(etude.load_policy(remembering.path), [0, 1, 1, 0]) == [0, 1, 1, 0]


@pytest.mark.parametrize("shared_critic", [False, True])
def test_training_sees_the_memory_and_the_probabilities_that_acting_had(monkeypatch, shared_critic):
    """The rollout is acted again in NumPy, one step at a time, from a blank memory."""
    seen, learn = [], OnPolicyTrainer.learn

    def watched(self, state, rollout, steps, started):
        compiled = self._compiled_prepare

        def kept(*arguments):
            prepared = compiled(*arguments)
            seen.append((self.actor, self.acting(state, steps).weights, rollout, prepared[0]))
            return prepared

        with monkeypatch.context() as patch:
            patch.setattr(self, "_compiled_prepare", kept)
            return learn(self, state, rollout, steps, started)

    monkeypatch.setattr(OnPolicyTrainer, "learn", watched)
    etude.learn(cue(learning_rate=1e-2, shared_critic=shared_critic))

    def gaps(clearing):
        """For each rollout: from the sampler's memory, and from training's log-probabilities."""
        memory = np.zeros((4, 16), np.float32)
        for actor, weights, rollout, sequences in seen:
            carried = np.abs(rollout.memory - memory * (rollout.episode_steps[0] > 0)[:, None]).max()
            layers, logits = Layers(weights), []
            for observation, episode_steps in zip(
                rollout.observations[0], rollout.episode_steps, strict=True
            ):
                if clearing:
                    memory[episode_steps == 0] = 0
                features = actor.torso.features(layers, [observation])
                features, memory = actor.torso.remember(layers, features, memory)
                logits.append(actor.output(layers, features, [observation]).logits)
            preferences = PolicyOutput(None, None, np.concatenate(logits))
            acted, _ = log_prob_and_entropy(actor.spaces, preferences, rollout.actions.reshape(-1, 1))
            trained = np.asarray(sequences.targets.log_probs).reshape(8, -1, 4).swapaxes(0, 1).ravel()
            yield carried, np.abs(acted - trained).max()

    assert (np.max(list(gaps(clearing=True)), axis=0) < 1e-5).all()
    assert (np.max(list(gaps(clearing=False)), axis=0) > 1e-3).all()


def test_sequences_from_stored_memories_repeat_the_whole_rollout():
    """With frozen weights, any wrong starting memory would show as a probability ratio other than 1."""
    trained = etude.learn(cue(max_steps=4096, learning_rate=1e-2), run_id="trained")
    frozen = etude.learn(cue(learning_rate=0, epsilon=1e-4), run_id="frozen", initialize_from="trained")
    assert all(row["learner/clip_fraction"] == 0 for row in rows(frozen.path))
    assert max(row["learner/approx_kl"] for row in rows(trained.path)) > 1e-4
