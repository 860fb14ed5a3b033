import jax.numpy as jnp
import numpy as np
import pytest

from etude.algorithms.distributions import log_prob_and_entropy, squashed_log_prob
from etude.compiled.model import Model, Packing, TrainState
from etude.core.spaces import Leaf, Spaces
from etude.learning.returns import RewardScale, explained_variance, generalized_advantages, n_step_returns
from etude.learning.sequences import values_after
from etude.networks.actor import PolicyOutput
from etude.networks.normalizer import Moments


@pytest.mark.parametrize(
    ("discounts", "cuts", "expected"),
    [
        ([0.5, 0.5, 0.5], [0, 0, 0], [1.40625, 1.625, 2.5]),
        ([0.5, 0.0, 0.5], [0, 1, 0], [1.0, 0.0, 2.5]),  # terminated
        ([0.5, 0.5, 0.5], [0, 1, 0], [1.25, 1.0, 2.5]),  # a time limit
    ],
)
def test_generalized_advantages(discounts, cuts, expected):
    rewards, values, next_values = np.array([[1.0, 2, 3], [1, 2, 2], [2, 2, 3]])
    advantages = generalized_advantages(
        rewards, values, next_values, np.array(discounts), np.array(cuts, bool), 0.5
    )
    assert advantages.tolist() == expected


def test_n_step_returns():
    # The columns: three whole steps; terminated in the second; cut in the second; terminated in the first.
    rewards = np.array([[1.0] * 4, [2.0] * 4, [4.0] * 4])
    terminated = np.array([[0, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]], bool)
    cuts = np.array([[0, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]], bool)
    returns, discounts = n_step_returns(rewards, terminated, cuts, 0.5)
    assert returns.tolist() == [3, 2, 2, 1]
    assert discounts.tolist() == [0.125, 0, 0.25, 0]


@pytest.mark.parametrize(
    ("mean", "log_std", "noise", "squashed", "expected"),
    [
        (0.0, 0.0, 0.0, True, -0.9189385),
        (0.5, np.log(0.5), 1.0, True, 0.1417703),
        (0.5, np.log(0.5), 1.0, False, -0.7257914),
        (30.0, 0.0, 0.0, True, 57.6947671),  # where tanh is 1 in float32
    ],
)
def test_squashed_log_probability(mean, log_std, noise, squashed, expected):
    arguments = (np.array([[value]]) for value in (mean, log_std, noise, squashed))
    assert squashed_log_prob(*arguments).item() == pytest.approx(expected, rel=1e-5)


def test_log_probability_and_entropy_are_of_the_whole_action():
    actions = (
        Leaf((0,), "continuous", (2,), "float32", (-1, -1), (1, 1)),
        Leaf((1,), "discrete", (2,), "int64", (0, 0), (1, 3)),
    )
    output = PolicyOutput(np.zeros((1, 2)), np.zeros(2), np.log([[0.25, 0.75, 0.25, 0.25, 0.25, 0.25]]))
    log_prob, entropy = log_prob_and_entropy(Spaces((), actions), output, np.array([[0, 1, 1, 3.0]]))
    assert log_prob.item() == pytest.approx(-4.0118535)
    assert entropy.item() == pytest.approx(4.7865066)


def test_moments_of_batches_are_those_of_all_the_data():
    data = np.random.default_rng(0).normal(1000, 0.01, (100, 2)).astype(np.float32)
    moments = Moments.empty(2).including(data[:1]).including(data[1:70]).including(data[70:])
    assert moments.mean == pytest.approx(data.astype(float).mean(0))
    assert moments.variance == pytest.approx(data.astype(float).var(0))


def test_reward_scale_restarts_its_sum_with_each_episode():
    first = np.array([[True], [False], [True], [False]])
    scale = RewardScale(Moments.empty(), np.array([99.0])).including(np.full((4, 1), 2.0), first, 0.5)
    assert scale.sums.tolist() == [3]
    assert scale.apply(np.array([2.0, 100.0])) == pytest.approx([4, 10])


@pytest.mark.parametrize(
    ("values", "returns", "expected"),
    [
        ([1, 3, 9], [1, 3, 0], 1),
        ([5, 5, 9], [1, 3, 0], 0),
        ([0, 1, 9], [0, 2, 0], 0.75),
        ([1, 2, 9], [4, 4, 0], 0),
    ],
)
def test_explained_variance_leaves_out_padding(values, returns, expected):
    assert explained_variance(np.float32(values), np.float32(returns), np.array([1, 1, 0], bool)) == expected


@pytest.mark.parametrize("most", [None, 1.0])
def test_the_gradients_norm_is_that_before_clipping(most):
    packing, zeros = Packing({"w": np.zeros(2)}), np.zeros(2, np.float32)
    model = Model({"net": TrainState(zeros, zeros, zeros, np.int32(0))}, {}, {}, (("net", packing),))
    model, metrics = model.minimize(
        "net", lambda layers: (layers.weights["w"] @ np.float32([3, 4]), {}), 0.1, most
    )
    assert metrics == {"grad_norm": 5}
    assert model.states["net"].mean == pytest.approx([0.06, 0.08] if most else [0.3, 0.4])


@pytest.mark.parametrize("count", [0, 1, 64, 65, 150])
def test_only_the_values_after_an_end_are_computed_and_the_rest_are_the_next_rows(count):
    values, seen = np.arange(150.0).reshape(50, 3, 1), np.arange(150.0).reshape(50, 3)
    ends = np.sort(np.random.default_rng(count).permutation(150)[:count])
    expected = np.roll(values, -1, 0).ravel()
    expected[ends] = -ends
    padded = np.concatenate([ends, np.full(150 - count, 150)])
    found = values_after(jnp.array(values), jnp.array(padded), lambda x: -x[:, None], jnp.array(seen))
    assert found.ravel().tolist() == expected.tolist()
