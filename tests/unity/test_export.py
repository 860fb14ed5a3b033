"""The form of ONNX file that Unity's importer checks for, held in Python."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

import etude
from etude.core.spaces import Leaf, Spaces
from etude.errors import SettingsError
from etude.inference.export import to_onnx
from etude.inference.policy import Policy
from etude.networks.actor import Actor
from etude.networks.initializer import Initializer
from etude.networks.layers import Layers
from etude.settings.behavior import NetworkSettings
from tests.support.running import support, tiny
from tests.support.scoring import OBSERVATIONS, as_run, invoke, untrained
from tests.support.unity.running import on_unity


def shaped(observe="vector", act="discrete", trainer="ppo", **network):
    own = {"env_kwargs": {"observe": observe, "act": act}}
    return untrained(tiny(trainer, support("scoring.py:Shaped"), {"network_settings": network}, own))


def imported(model, sensors, continuous=0, branches=(), memory=0):
    """Check the file as Unity does, and return a function from its inputs to its outputs."""
    proto = onnx.load_from_string(model)
    onnx.checker.check_model(proto, full_check=True)
    assert 7 <= proto.opset_import[0].version <= 15
    assert onnx.TensorProto.DOUBLE not in [it.data_type for it in proto.graph.initializer]
    runtime = onnxruntime.InferenceSession(model)
    inputs = {f"obs_{number}": shape for number, shape in enumerate(sensors)}
    inputs |= {"action_masks": [sum(branches)]} if branches else {}
    inputs |= {"recurrent_in": [1, memory]} if memory else {}
    assert {it.name: (it.type, it.shape) for it in runtime.get_inputs()} == {
        name: ("tensor(float)", ["batch", *shape]) for name, shape in inputs.items()
    }

    def run(**fed):
        feed = {
            name: np.asarray(fed.get(name, np.zeros((1, *it))), np.float32) for name, it in inputs.items()
        }
        return dict(zip((it.name for it in runtime.get_outputs()), runtime.run(None, feed), strict=True))

    expected = {"version_number": ("f", (1,), [3]), "memory_size": ("f", (1,), [memory])}
    if continuous:
        expected["continuous_action_output_shape"] = "f", (1,), [continuous]
        expected |= {f"{it}continuous_actions": ("f", (1, continuous), None) for it in ("", "deterministic_")}
    if branches:
        expected["discrete_action_output_shape"] = "f", (1, len(branches)), [list(branches)]
        expected |= {
            f"{it}discrete_actions": ("i", (1, len(branches)), None) for it in ("", "deterministic_")
        }
    expected |= {"recurrent_out": ("f", (1, 1, memory), None)} if memory else {}
    on_zeros = run()
    assert on_zeros.keys() == expected.keys()
    for name, (kind, shape, values) in expected.items():
        assert (on_zeros[name].dtype.kind, on_zeros[name].shape) == (kind, shape)
        assert np.isfinite(on_zeros[name]).all() and values in (None, on_zeros[name].tolist())
    return run


FED = {  # how a game would feed each space
    "vector": lambda it: it,
    "scalar": lambda it: np.reshape(it, 1),
    "matrix": lambda it: it,
    "discrete": lambda it: np.reshape(it, 1),
    "multi_discrete": np.ravel,
    "multi_binary": lambda it: it,
    "image": lambda it: np.moveaxis(it, -1, 0) / 255,
    "channels_first": lambda it: it,
    "gray": lambda it: it[None] / 255,
    "stacked": lambda it: np.moveaxis(it, -1, 1).reshape(6, 20, 20) / 255,
}


@pytest.mark.parametrize("observe", FED)
def test_any_observation_is_fed_as_floats_with_images_channels_first(observe):
    saved, space = shaped(observe, "box"), OBSERVATIONS[observe]
    space.seed(0)
    seen = [space.sample() for _ in range(20)]
    fed = np.stack([FED[observe](it) for it in seen])
    run = imported(to_onnx(saved, unity=True), [fed.shape[1:]], continuous=3)
    wanted = [Policy(saved.actor, saved.weights).act(it) for it in seen]
    np.testing.assert_allclose(run(obs_0=fed)["deterministic_continuous_actions"], wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("trainer", "act", "branches"), [("dqn", "discrete", [4]), ("ppo", "multi_discrete", [2, 3, 4])]
)
def test_choices_count_from_zero_and_obey_the_games_masks(trainer, act, branches):
    saved, seen = shaped(act=act, trainer=trainer), np.random.default_rng(0).normal(size=(50, 5))
    run = imported(to_onnx(saved, unity=True), [[5]], branches=branches)
    starts = saved.actor.spaces.actions[0].low
    wanted = np.reshape([Policy(saved.actor, saved.weights).act(it) for it in seen], (50, -1)) - starts
    free = run(obs_0=seen, action_masks=np.ones((50, sum(branches))))["deterministic_discrete_actions"]
    np.testing.assert_array_equal(free, wanted)
    assert (free != 1).any()
    only_seconds = np.tile(np.concatenate([np.eye(size)[1] for size in branches]), (50, 1))
    masked = run(obs_0=seen, action_masks=only_seconds)
    assert (masked["discrete_actions"] == 1).all() and (masked["deterministic_discrete_actions"] == 1).all()


def test_the_command_writes_a_second_file_and_leaves_the_usual_one_as_it_was():
    saved = shaped("nested", "nested", memory={"memory_size": 8, "sequence_length": 4})
    folder = as_run(saved)
    assert invoke("export", "a", "--unity").stdout.strip().endswith("Agent-100-unity.onnx")
    imported((folder / "Agent-100-unity.onnx").read_bytes(), [[1, 20, 20], [3], [1], [2]], 2, [3, 2, 2], 8)
    invoke("export", "a")
    usual = onnxruntime.InferenceSession((folder / "Agent-100.onnx").read_bytes()).get_inputs()
    assert "action_masks" not in [it.name for it in usual] and "tensor(uint8)" in [it.type for it in usual]


def test_values_that_float32_cannot_hold_are_refused():
    saved = shaped()
    spaces = saved.actor.spaces
    large = Spaces((replace(spaces.observations[0], given="float64", origin=(1e9,) * 5),), spaces.actions)
    own = saved.behaviors["Agent"]._replace(actor=Actor(large, saved.behavior.network_settings, "gaussian"))
    with pytest.raises(SettingsError, match="too large for float32"):
        to_onnx(replace(saved, behaviors={"Agent": own}), unity=True)


UNTRAINED = {"max_steps": 32, "hyperparameters": {"buffer_init_steps": 999}}  # so that nothing is compiled


def test_a_run_in_unity_writes_that_form_for_a_camera():
    options = {"side": 24, "options": {"channels_last": True}, "package": "2.3.0"}
    run = etude.learn(on_unity("Visual3DBall", ["Visual3DBall"], "sac", UNTRAINED, **options), run_id="r")
    model = (run.path / "Visual3DBall.onnx").read_bytes()
    image = np.random.default_rng(0).integers(0, 256, (2, 24, 24), np.uint8)
    given = imported(model, [[2, 24, 24]], continuous=2)(obs_0=image[None] / 255)
    np.testing.assert_allclose(
        given["deterministic_continuous_actions"][0], etude.load_policy(run.path).act(image), atol=1e-6
    )
    assert str(run.path.parents[1]).encode() not in model


def test_a_run_in_unity_writes_that_form_for_a_buffer_sensor():
    run = etude.learn(on_unity("Sorter", ["Sorter"], "sac", UNTRAINED), run_id="r")
    play = imported((run.path / "Sorter.onnx").read_bytes(), [[20, 11], [1]], branches=[3, 3, 3])
    rng, policy = np.random.default_rng(0), etude.load_policy(run.path)
    rows, own = rng.normal(size=(40, 20, 11)) * (rng.random((40, 20, 1)) < 0.2), rng.normal(size=(40, 1))
    given = play(obs_0=rows, obs_1=own, action_masks=np.ones((40, 9)))["deterministic_discrete_actions"]
    np.testing.assert_array_equal(given, [policy.act(it) for it in zip(rows, own, strict=True)])
    assert len(np.unique(given, axis=0)) > 3


def test_a_set_is_the_same_in_any_order_and_with_any_padding():
    def output(rows, layers):
        action = Leaf((), "continuous", (1,), "float32", (-1.0,), (1.0,))
        spaces = Spaces((Leaf((), "entities", rows.shape, "float32"),), (action,))
        return Actor(spaces, NetworkSettings(hidden_units=8), "gaussian").act(
            layers, (rows[None],), None, None
        )[0]

    rows = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
    first = output(rows, made := Initializer(0, "orthogonal", {}))
    layers, padding = Layers(made.weights), np.full((2, 4), 0.01, np.float32)
    np.testing.assert_allclose(output(np.vstack([padding, rows[::-1]]), layers), first, atol=1e-7)
    assert abs(output(rows[:2], layers) - first) > 1e-5
    assert np.isfinite(output(0 * rows, layers)).all()
