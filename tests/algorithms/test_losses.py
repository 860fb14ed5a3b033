"""Each loss and target, on numbers small enough to check by hand."""

import jax
import numpy as np
import pytest

from etude.algorithms import dqn, ppo, sac
from etude.core.spaces import Leaf, Spaces
from etude.learning.signals import curiosity, rnd

A = np.array


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "pushes"),
    [
        (1.1, 2.0, -2.2, True),
        (1.5, 2.0, -2.4, False),  # it has gained all that the clipping allows
        (1.5, -2.0, 3.0, True),  # a move the wrong way is never clipped
        (0.5, -2.0, 1.6, False),
        (0.5, 2.0, -1.0, True),
    ],
)
def test_ppo_clips_only_what_would_gain(ratio, advantage, loss, pushes):
    (value, _), gradient = jax.value_and_grad(ppo.clipped_policy_loss, has_aux=True)(
        np.log([ratio]), A([advantage]), 0.2
    )
    assert value == pytest.approx(loss) and bool(gradient[0]) == pushes


def test_ppo_reports_how_far_the_policy_moved():
    _, metrics = ppo.clipped_policy_loss(np.log([1.0, 2.0]), A([1.0, 1.0]), 0.2)
    assert metrics == pytest.approx({"policy_loss": -1.1, "approx_kl": 0.1534264, "clip_fraction": 0.5})


def test_ppo_value_loss_and_standardized_advantages():
    assert ppo.value_loss(A([[1.0, 2], [3, 4]]), A([[1.0, 0], [0, 3]])) == 3.5
    assert ppo.standardized(A([1.0, 5])) == pytest.approx([-1, 1])


def test_dqn_values_the_action_that_the_chooser_prefers():
    returns, discounts, next_q = A([1.0, 1, 1]), A([0.5, 0, 0.5]), A([[2.0, 8]] * 3)
    assert dqn.q_targets(returns, discounts, next_q, next_q, None).tolist() == [5, 1, 5]
    assert dqn.q_targets(returns, discounts, next_q, -next_q, None).tolist() == [2, 1, 2]
    allowed = A([[True, True], [True, True], [False, False]])
    assert dqn.q_targets(returns, discounts, next_q, next_q, allowed).tolist() == [5, 1, 1]


def test_dqn_loss_is_quadratic_up_to_an_error_of_one_and_then_linear():
    assert dqn.q_loss(A([0.5]), A([0.0])) == 0.125
    assert dqn.q_loss(A([0.5, -1]), A([0.0, 2])) == (0.125 + 2.5) / 2


def test_sac_takes_the_lower_critic_and_adds_each_weighted_entropy():
    given = A([1.0, 6]), A([2.0, 4]), A([[2.0, 1], [-2, 3]]), A([0.5, 0.25])
    assert sac.soft_value(*given).tolist() == [2.25, 3.75]
    assert sac.actor_loss(*given) == -3


def test_sac_critic_loss():
    loss, metrics = sac.critic_loss(A([1.0, 3]), A([0.0, 5]), A([1.0, 1]))
    assert loss == 5.25 and metrics == {"q1_loss": 2, "q2_loss": 8.5, "value_loss": 5.25, "value_mean": 2}


def test_sac_lowers_alpha_where_entropy_is_above_its_target():
    loss, gradient = jax.value_and_grad(sac.alpha_loss)(A([1.0, 2]), A([0.5, -3]), A([-1.0, -1]))
    assert loss == -2.5 and gradient.tolist() == [1.5, -2]


def test_curiosity_losses():
    assert curiosity.forward_error(A([[1.0, 2], [0, 0]]), A([[0.0, 0], [0, 1]])).tolist() == [2.5, 0.5]
    actions = (
        Leaf((0,), "continuous", (1,), "float32", (-1,), (1,)),
        Leaf((1,), "discrete", (), "int64", (0,), (1,)),
    )
    guess = A([[0.5, np.log(0.75), np.log(0.25)]])
    loss = curiosity.inverse_loss(Spaces((), actions), guess, A([[-0.5, 1]]))
    assert loss == pytest.approx(2.3862944)


def test_distillation_trains_only_the_predictor():
    target, prediction = A([[1.0, 2]]), A([[2.0, 0]])
    assert rnd.distillation_error(target, prediction).tolist() == [5]
    gradients = jax.grad(lambda *both: rnd.distillation_error(*both).sum(), (0, 1))(target, prediction)
    assert [it.tolist() for it in gradients] == [[[0, 0]], [[2, -4]]]
