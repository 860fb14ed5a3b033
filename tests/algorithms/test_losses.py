"""Each loss and target, on numbers small enough to check by hand."""

import jax
import numpy as np
import pytest

from etude.algorithms import dqn, ppo, sac, tqc
from etude.core.spaces import Leaf, Spaces
from etude.learning.signals import curiosity, rnd
from etude.networks.actor import FORBIDDEN
from etude.settings.hyperparameters import DQNHyperparameters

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
    value, gradient = jax.value_and_grad(ppo.clipped_surrogate)(np.log(ratio), advantage, 0.2)
    assert value == pytest.approx(loss) and bool(gradient) == pushes


def test_ppo_reports_how_far_the_policy_moved():
    assert ppo.movement(np.log([1.0, 2.0]), 0.2) == pytest.approx(
        {"approx_kl": 0.1534264, "clip_fraction": 0.5}
    )


def test_ppo_value_loss_and_standardized_advantages():
    assert ppo.PPO.value_loss(None, A([[1.0, 2], [3, 4]]), A([[1.0, 0], [0, 3]]), None).tolist() == [
        [0, 4],
        [9, 1],
    ]
    assert ppo.standardized(A([1.0, 5])) == pytest.approx([-1, 1])


def test_dqn_values_the_action_that_the_chooser_prefers():
    next_q = A([[[2.0, 8]]])
    assert dqn.greedy_value(next_q, next_q).tolist() == [[8]]
    assert dqn.greedy_value(next_q, -next_q).tolist() == [[2]]


def test_dqn_chooses_one_action_for_all_signals():
    next_q = A([[[2.0, 8], [9, 1]]])
    assert dqn.greedy_value(next_q, next_q).tolist() == [[2, 9]]


def test_dqn_gives_no_value_where_no_action_is_allowed():
    given = A([[1.0], [1], [1]]), A([[0.5], [0], [0.5]]), A([[8.0]] * 3)
    assert dqn.q_targets(*given, None).tolist() == [[5], [1], [5]]
    assert dqn.q_targets(*given, A([[True, True], [True, True], [False, False]])).tolist() == [[5], [1], [1]]


def test_hubers_loss_is_the_squared_one_up_to_an_error_of_one_and_then_linear():
    given = None, A([[0.5], [-1]]), A([[0.0], [2]])
    assert dqn.DQN.value_loss(*given, DQNHyperparameters(loss="huber")).tolist() == [[0.125], [2.5]]
    assert dqn.DQN.value_loss(*given, DQNHyperparameters(loss="squared")).tolist() == [[0.125], [4.5]]


def test_munchausens_terms_leave_out_forbidden_actions():
    q = A([[[1.0, 1, FORBIDDEN]], [[0.0, 5, 0]]], np.float32)
    assert dqn.soft_value(q)[:, 0] == pytest.approx([1.0207944, 5])  # 1 + 0.03 ln 2
    assert dqn.munchausen_bonus(q, A([0, 0])) == pytest.approx([-0.01871497, -0.9])  # the second is clipped


def test_sac_adds_each_weighted_entropy_to_the_first_signal_alone():
    bonus = sac.entropy_bonus(A([[2.0, 1], [-2, 3]]), A([0.5, 0.25]))
    q, ones = A([[1.0, 10], [4, 20]]), np.ones((2, 2))
    assert sac.soft_targets(ones, ones / 2, q, bonus).tolist() == [[2.125, 6], [2.875, 11]]
    assert sac.SAC.policy_loss(None, A([11.0, 24]), bonus, None).tolist() == [-12.25, -23.75]


def test_sac_critic_loss():
    q, targets = A([[1.0, 0], [3, 5]]), np.ones((2, 2))
    assert sac.SAC.critic_loss(None, q, targets, None).tolist() == [[0, 1], [4, 16]]


def test_tqc_drops_the_highest_quantiles_of_all_critics_together():
    critics = [np.arange(1.0, 26), np.arange(26.0, 51)]
    assert tqc.truncated(critics, 2).mean() == 23.5
    assert np.mean([tqc.truncated([one], 2) for one in critics]) == 24.5


def test_tqc_weighs_an_error_by_its_side_of_each_quantile():
    """The quantiles are those of 1/4 and 3/4."""
    assert tqc.quantile_loss(A([[[0.0, 4]]]), A([[[0.5, 3]]])).item() == pytest.approx(
        (0.25 * 0.125 + 0.25 * 2.5 + 0.25 * 3 + 0.25 * 0.5) / 4
    )
    assert tqc.quantile_loss(A([[[4.0, 0]]]), A([[[2.0]]])) == 0.75 * 1.5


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
