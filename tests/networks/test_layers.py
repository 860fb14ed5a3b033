"""Layer norm, the dueling head and a critic with layers of its own."""

import numpy as np
import pytest

import etude
from etude.inference.export import to_onnx
from etude.inference.finding import find_policy
from etude.networks.actor import Actor
from etude.networks.layers import Layers
from tests.inference.test_onnx import check, shaped
from tests.support.running import tiny
from tests.support.scoring import untrained

SEEN = [np.random.default_rng(0).normal(size=(7, 5)).astype(np.float32)]


def dueling(**network):
    config = shaped("dqn", act="discrete", choices=4, **network)
    config["behaviors"]["Agent"]["hyperparameters"]["dueling"] = True
    return config


def test_layer_norm_on_literal_numbers():
    layers = Layers({"n/scale": np.array([1.0, 3]), "n/bias": np.array([0.0, 1])})
    normed = layers.layer_norm("n", np.array([[10.0, 30], [5, 5]]), 2)
    np.testing.assert_allclose(normed, [[-1, 4], [0, 1]], atol=1e-6)


@pytest.mark.parametrize("layer_norm", [True, False])
def test_layer_norm_undoes_the_scale_of_a_layers_weights(layer_norm):
    saved = untrained(shaped(layer_norm=layer_norm))
    larger = {key: 10 * saved.weights[key] for key in ("actor/layer0/weight", "actor/layer0/bias")}
    before, after = (
        saved.actor.torso.features(Layers(saved.weights | change), SEEN) for change in ({}, larger)
    )
    assert np.allclose(before, after, atol=1e-3) == layer_norm


@pytest.mark.parametrize(("head", "changes"), [("dueling", False), ("greedy", True)])
def test_a_constant_added_to_the_advantages_changes_no_action_value(head, changes):
    saved = untrained(dueling())
    actor, seen = Actor(saved.actor.spaces, saved.behavior.network_settings, head), [*SEEN, True]

    def q_values(bias):
        weights = saved.weights | {bias: saved.weights[bias] + 3}
        return actor.forward(Layers(weights), seen, None)[0].logits

    plain = actor.forward(Layers(saved.weights), seen, None)[0].logits
    np.testing.assert_allclose(q_values("actor/logits/bias"), plain + 3 * changes, atol=1e-5)
    np.testing.assert_allclose(q_values("actor/value/bias"), plain + 3 * (not changes), atol=1e-5)


def test_they_export():
    check(shaped(layer_norm=True))
    check(dueling(layer_norm=True))
    assert b"Random" not in to_onnx(untrained(dueling()))


@pytest.mark.parametrize(("trainer", "critic"), [("ppo", "critic"), ("poca", "critic"), ("sac", "critic2")])
def test_the_critic_has_its_own_layers_and_keeps_them(trainer, critic):
    network = {"critic": {"hidden_units": 8, "num_layers": 3, "layer_norm": True}}
    config = tiny(trainer, behavior={"max_steps": 128, "network_settings": network})
    weights = find_policy(etude.learn(config).path, "results")[1].weights
    assert weights[f"{critic}/layer2/weight"].shape == (8, 8)
    assert (weights[f"{critic}/layer2/norm/scale"] != 1).any()
    assert weights["actor/layer1/weight"].shape == (16, 16)
    assert not {"actor/layer2/weight", "actor/layer0/norm/scale"} & weights.keys()
    with pytest.raises(etude.SettingsError, match=r"network_settings.critic was .* is now .*tanh"):
        etude.learn(
            config, resume=True, overrides={"network_settings.critic.activation": "tanh", "max_steps": 256}
        )


@pytest.mark.parametrize(
    ("trainer", "behavior", "message"),
    [
        ("dqn", {"network_settings": {"critic": {"num_layers": 1}}}, "`critic` needs a critic, and dqn"),
        (
            "ppo",
            {"network_settings": {"critic": {"num_layers": 1}}, "hyperparameters": {"shared_critic": True}},
            "`critic` needs a critic apart",
        ),
        ("sac", {"network_settings": {"hidden_units": [8], "critic": {"num_layers": 3}}}, "is a list"),
        ("sac", {"network_settings": {"critic": {"hidden_units": [8, 0]}}}, "a width of at least 1"),
        ("sac", {"network_settings": {"critic": {"normalize": True}}}, "normalize: Unknown key"),
    ],
)
def test_a_critic_section_that_would_have_no_effect_is_refused(trainer, behavior, message):
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(tiny(trainer, behavior=behavior))
