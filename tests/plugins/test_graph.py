"""Each operation that the docs allow an encoder gives the same on NumPy, on JAX and in an ONNX file."""

import jax
import numpy as np
import onnx
import pytest

from etude.compiled.layers import JaxLayers
from etude.networks.graph_layers import GraphLayers
from etude.networks.initializer import Initializer
from tests.inference.test_onnx import session

RNG = np.random.default_rng(0)
GIVEN = {"x": np.float32(RNG.normal(size=(7, 6, 4))), "n": RNG.integers(5, size=(7, 6), dtype=np.int32)}
EXPRESSIONS = """
-x + 1 - 2 * x / 3 + 1 / (2 + x**2) - abs(x)
np.arange(4) * x + n[..., None] / 2
x @ np.ones((4, 2)) + x[..., :2] @ x[:, :2, :2]
((x > 0) & (x <= 1) | ~(x >= -1)) * x + (x < 0) + (n == 1)[..., None] + (n != 2)[:, :, None]
x[:, 0] + x[:, -1] + x[:, 1::2, ::-1].sum(1) + x[..., -2:, :][:, 0]
x[:, [2, 0]] + x[..., None, 3][:, :2] + x[:, 4:1:-2]
x.reshape(x.shape[0], -1)
x.reshape((x.shape[0], -1, 2)).swapaxes(1, 2).transpose(0, 2, 1)
x.reshape(x.shape[0] * x.shape[1], x.shape[2]).reshape(x.shape[0], 6, 4).reshape(-1, 24)
x.astype(int) + n.astype(np.float32)[..., None] + x.clip(-1, 0.5) + xp.clip(x, 0, 1)
x.sum(1) + x.mean(axis=1) + x.max(-2) + x.min(1) + (x > 2).any(1) + (x > 0).sum(1)
xp.sum(x, (1, 2), keepdims=True) + xp.mean(x, axis=-1, keepdims=True) + xp.max(n, 1)[:, None, None]
xp.where(n[..., None] > 2, x, -1e9) + xp.where(x > 0, 1, 0.5)
xp.stack([x[..., 0], n], -1) + xp.concatenate([n[..., None], x[..., :1]], axis=2)
xp.minimum(x, 0) + xp.maximum(n, 2)[..., None] + xp.abs(x) + xp.floor(x) + xp.sin(x) + xp.cos(x * xp.pi)
xp.exp(x) + xp.log(1 + n)[..., None] + xp.sqrt(x * x) + xp.tanh(x) + xp.linspace(0, 1, 4)
xp.transpose(xp.reshape(x, (-1, 4, 6)), (0, 2, 1)) + xp.swapaxes(x, 1, 2).reshape(-1, 6, 4)
layers.dense("a", n, 3) + layers.dense("b", n > 1, 3) + layers.reuse().dense("a", x[..., 0], 3)
xp.expand_dims(x[..., :1].squeeze(-1), 1) + xp.squeeze(x[:, :1], 1).sum(1)[:, None, None]
x.reshape(-1, 4).reshape(x.shape[0], -1, 8).mean(1)
(y := x.reshape(-1, 2)).reshape(y.shape[0], -1).reshape(-1, 3, 8)[:, 0]
x.clip(0, None) + x.clip(max=1) + xp.expand_dims(x[:, 0, 0], (1, 2)) + x[..., np.arange(4) == 2]
xp.sign(x) + xp.sign(n - 2)[..., None]
layers.conv1d("a", x, 3, 3, stride=2, pad=2)
layers.max_pool(layers.conv("a", n.reshape(-1, 3, 2, 1), 3, 2, pad=1), 2, 1)
layers.embed("a", n, 5, 4) + layers.vector("b", 4, 0.5) * layers.layer_norm("c", x) + layers.softmax(x)
layers.pool(layers.attention("a", x, n > 2, heads=3), n > 2) + layers.flatten(layers.sigmoid(x))[:, :4]
layers.pool(layers.attention("a", x, layers.floats(n > 2)), n > 2)
""".strip().splitlines()


def value(expression, layers, given):
    return layers.floats(eval(expression, {"layers": layers, "xp": layers.xp, "np": np, **given}))


def exported(expression, weights):
    layers = GraphLayers(weights)
    given = {name: layers.graph.input(name, it.dtype, ["batch", *it.shape[1:]]) for name, it in GIVEN.items()}
    found = layers.graph.node("Identity", value(expression, layers, given))
    return layers.graph.model(list(given.values()), [found.info]), found.shape


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_all_three_agree(expression):
    expected = value(expression, made := Initializer(1, "orthogonal", {}), GIVEN)
    in_jax = jax.jit(lambda given: value(expression, JaxLayers(made.weights), given))(GIVEN)
    model, shape = exported(expression, made.weights)
    onnx.checker.check_model(model, full_check=True)
    assert shape == (-1, *expected.shape[1:])
    for found in (in_jax, session(model.SerializeToString()).run(None, GIVEN)[0]):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5, strict=True)


def test_pooling_with_a_mask_picks_a_row_for_each_observation():
    model, _ = exported("layers.pool(x, n[:, 0][:, None] == xp.arange(6))", {})
    (found,) = session(model.SerializeToString()).run(None, GIVEN)
    np.testing.assert_array_equal(found, GIVEN["x"][np.arange(7), GIVEN["n"][:, 0]])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("xp.cumsum(x, 1)", "cannot export cumsum"),
        ("x.std(1)", "cannot export std"),
        ("n % 2", "cannot export remainder"),
        ("x[:, [0, 1], [1, 2]]", "cannot export indexing"),
        ("x.reshape(len(x), -1)", "write -1"),
        ("x if x.max(1) else x", "layers.xp.where"),
    ],
)
def test_anything_else_is_refused(expression, message):
    with pytest.raises(TypeError, match=message):
        exported(expression, {})
