"""What is learned from demonstrations. Each teacher is the control of its opposite."""

import math
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import etude
from etude.core.spaces import Leaf, Spaces
from etude.errors import SettingsError
from etude.learning.batches import Mixture
from etude.learning.cloning import cloning_errors
from etude.learning.signals.gail import bottleneck_kl, discriminator_loss, gail_reward, gradient_penalty
from etude.networks.actor import Actor, PolicyOutput
from etude.networks.layers import Layers
from etude.settings.behavior import NetworkSettings
from tests.support.recording import on_line, record, write_demo
from tests.support.running import ROOT, TRAINERS, clockless, status, support, tiny, weights
from tests.support.scoring import invoke
from tests.support.unity.academy import vector
from tests.support.unity.running import on_unity

pytestmark = pytest.mark.slow

CLONING = {"demo_path": "demos", "pretrain_steps": 300, "strength": 30}
GAIL = {"demo_path": "demos", "gamma": 0.9, "learning_rate": 3e-3, "network_settings": {"hidden_units": 16}}
SECTIONS = {
    "VaultCloning": "behavioral_cloning",
    "VaultGAIL": "reward_signals.gail",
    "VaultReplay": "hyperparameters.demonstrations",
}
PLACES = np.linspace(-0.2, 0.2, 5, dtype=np.float32)[:, None]


def test_the_losses_on_literal_numbers():
    assert gail_reward(jnp.array([0.0, 99, -99])).tolist() == pytest.approx(
        [math.log(2), 16.118, 0], abs=1e-3
    )
    assert discriminator_loss(jnp.zeros(1), jnp.log(jnp.array([3.0]))) == pytest.approx(math.log(2 * 4 / 3))
    assert gradient_penalty(jnp.array([[3.0, 4], [0, 0]])) == pytest.approx(8)
    assert bottleneck_kl(jnp.array([[2.0]]), jnp.array([[4.0]]), jnp.ones(1)) == pytest.approx(10)

    def errors(head, actions, output, taken):
        spaces = Spaces((Leaf((), "continuous", (1,), "float32"),), actions)
        return cloning_errors(
            Actor(spaces, NetworkSettings(), head), Layers({}), output, jnp.array([taken])
        ).item()

    box, choice = (
        Leaf((0,), "continuous", (1,), "float32", (-1.0,), (1.0,)),
        Leaf((1,), "discrete", (), "int64", (0.0,), (1.0,)),
    )
    logits = jnp.log(jnp.array([[1.0, 3]]))
    hybrid = PolicyOutput(np.array([[1.0]]), None, logits)
    assert errors("gaussian", (box, choice), hybrid, [0.5, 0]) == pytest.approx(0.25 + math.log(4))
    assert errors("squashed", (box, choice), hybrid, [math.tanh(1), 0]) == pytest.approx(math.log(4))
    assert errors("greedy", (choice,), PolicyOutput(None, None, logits), [0]) == pytest.approx(
        math.log(3) + 0.8
    )
    assert errors("greedy", (choice,), PolicyOutput(None, None, logits), [1]) == 0


@pytest.mark.parametrize("trainer", TRAINERS)
def test_cloning_copies_opposite_teachers_and_the_size_of_their_actions(trainer):
    is_discrete = trainer == "dqn"
    config = on_line(trainer, is_discrete, behavioral_cloning=CLONING, max_steps=128, summary_freq=128)
    for teacher, action in (
        {"left": -1, "right": 1}.items()
        if is_discrete
        else {"gently_left": -0.8, "gently_right": 0.8}.items()
    ):
        record(config, teacher, "demos", "--force")
        run = etude.learn(config, run_id=teacher)
        np.testing.assert_allclose([etude.load_policy(run.path).act(it) for it in PLACES], action, atol=0.2)
        assert 0 <= run.results[-1]["learner/cloning_loss"] < 0.05


@pytest.mark.parametrize(
    ("trainer", "options"),
    [("ppo", {}), ("ppo", {"use_actions": True, "use_vail": True}), ("dqn", {"use_actions": True})],
)
def test_gail_copies_opposite_teachers_with_no_reward_from_the_task(trainer, options):
    own = {"reward_signals": {"gail": GAIL | options}, "hyperparameters": {"learning_rate": 3e-3}}
    config = on_line(trainer, True, max_steps=4096, summary_freq=512, **own)
    for teacher, side in (("left", -1), ("right", 1)):
        record(config, teacher, "demos", "--force")
        first, *_, last = etude.learn(config, run_id=teacher).results
        assert side * last["info/place"] > 0.8
        assert 0 < first["learner/gail_policy_estimate"] < first["learner/gail_expert_estimate"] < 1
        assert last["learner/gail_loss"] > 0 and last["learner/gail_reward"] > 0
        if options.get("use_vail"):
            assert np.frombuffer(weights(f"results/{teacher}")["gail/beta"], np.float32) >= 0


def test_cloning_ends_at_its_steps_and_leaves_the_trainers_own_optimizer_alone():
    config = on_line(behavioral_cloning={"demo_path": "demos", "steps": 384})
    record(config, "gently_left")
    cloned, plain = etude.learn(config, run_id="a").results, etude.learn(on_line(), run_id="b").results
    assert [row["learner/cloning_loss"] is None for row in cloned] == [False, False, True, True]
    assert [row["learner/updates"] for row in cloned] == [row["learner/updates"] for row in plain]


def riddle(trainer, **behavior):
    network = {"memory": {"memory_size": 16, "sequence_length": 4}, "vis_encode_type": "fully_connected"}
    return tiny(
        trainer,
        support("teaching.py:Riddle"),
        {"network_settings": network, **behavior},
        evaluation={"episodes": 20},
    )


def test_cloning_works_with_dicts_images_masks_hybrid_actions_and_memory():
    config = riddle("sac", max_steps=4, behavioral_cloning=CLONING | {"strength": 10})
    record(config, "Solver", "demos", "--episodes=100", "--seed=1000")
    assert etude.learn(config, run_id="a").results[-1]["evaluation/info/right"] == 1
    forgetful = etude.learn(config, run_id="b", overrides={"network_settings.memory": None})
    assert forgetful.results[-1]["evaluation/info/right"] < 0.8


def test_demonstrations_keep_their_share_after_replay_has_wrapped(monkeypatch):
    shares, gather = [], Mixture.gather

    def spy(mixture, state, draws):
        batch = gather(mixture, state, draws)
        shares.extend((batch.actions.reshape(draws.updates, -1) == np.float32(-0.2)).mean(1))
        return batch

    monkeypatch.setattr(Mixture, "gather", spy)
    config = on_line("sac", hyperparameters={"demonstrations": {"demo_path": "demos", "share": 0.25}})
    record(config, "gently_left")
    last = etude.learn(config).results[-1]
    assert set(shares) == {0.25} and last["learner/replay_size"] == 400


@pytest.mark.parametrize("name", SECTIONS)
def test_one_episode_solves_a_task_that_the_control_does_not(name):
    folder = ROOT / "configs/imitation"
    invoke(
        "eval",
        folder / f"{name}.yaml",
        f"--policy={folder}/teachers.py:walk",
        "--episodes=1",
        "--record=demos/vault",
    )
    for run_id, change, score in (("a", {}, 1), ("control", {SECTIONS[name]: None}, 0)):
        run = etude.learn(
            folder / f"{name}.yaml", run_id=run_id, overrides={"env_settings.seed": 1, **change}
        )
        assert run.results[-1]["evaluation/episode_reward_mean"] == score


class Stop(etude.Callback):
    def __init__(self, at):
        self.at = at

    def on_train_result(self, result):
        if result["timesteps_total"] == self.at:
            raise KeyboardInterrupt


@pytest.mark.parametrize("trainer", ["ppo", "sac"])
def test_all_of_it_resumes_exactly_and_says_when_the_demonstrations_have_changed(trainer, caplog):
    gail = GAIL | {"use_actions": True, "use_vail": True, "network_settings": {"hidden_units": 8}}
    own = {"behavioral_cloning": {"demo_path": "demos", "steps": 300}, "max_steps": 384, "summary_freq": 128}
    own |= {"reward_signals": {"extrinsic": {}, "gail": gail}}
    own |= {"hyperparameters": {"demonstrations": {"demo_path": "demos"}}} if trainer == "sac" else {}
    config = riddle(trainer, **own)
    record(config, "Solver")
    etude.learn(config, run_id="whole", callbacks=[Stop(None)])
    with pytest.raises(KeyboardInterrupt):
        etude.learn(config, run_id="broken", callbacks=[Stop(256)])
    etude.learn(config, run_id="broken", resume=True, callbacks=[Stop(None)])
    assert weights("results/broken") == weights("results/whole")
    assert (
        clockless("results/broken") == clockless("results/whole") and status("results/broken")["exact_resume"]
    )

    record(config, "Solver", "demos", "--force", "--seed=99")
    etude.learn(config, run_id="broken", resume=True, overrides={"max_steps": 512})
    assert "the demonstrations in" in caplog.text and not status("results/broken")["exact_resume"]
    with pytest.raises(SettingsError, match="use_vail was True"):
        etude.learn(
            config,
            run_id="broken",
            resume=True,
            overrides={"max_steps": 640, "reward_signals.gail.use_vail": False},
        )


def test_a_unity_game_learns_from_a_demo():
    seen = {"observations": [vector([0, 0, 1]), vector([0, 0])]}
    write_demo("Demos/Expert.demo", [(seen, {"continuous": [0.5], "discrete": [1, 1]})] * 20, 1, [3, 2])
    own = {"behavioral_cloning": CLONING | {"demo_path": "Demos"}, "max_steps": 128}
    own["reward_signals"] = {"gail": GAIL | {"demo_path": "Demos/Expert.demo"}}
    run = etude.learn(on_unity(behavior=own))
    action = etude.load_policy(run.path).act(([0, 0, 1], [0, 0]))
    assert action["discrete"].tolist() == [1, 1] and action["continuous"] == pytest.approx(0.5, abs=0.1)
    assert run.results[-1]["learner/gail_loss"] > 0 and Path(run.path, "Clerk.onnx").exists()
