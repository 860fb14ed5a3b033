"""What people build with an encoder of their own, each beside the dense network or another control."""

import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import etude
from etude.inference.finding import find_policy
from etude.inference.players import find_player
from etude.networks.layers import Layers
from tests.inference.test_onnx import answer, columns_of, feed_of, session
from tests.support import encoders
from tests.support.invoking import invoke, put
from tests.support.plugins import encoded
from tests.support.running import ROOT, TRAINERS, assert_resumes_exactly, command, support, weights
from tests.support.several import several

QUICK = {"learning_rate": 0.01, "learning_rate_schedule": "constant"}


def questions(env, count=200):
    return zip(*(env.question(np.random.default_rng(n)) for n in range(count)), strict=True)


def accuracy(run, env):
    policy = etude.load_policy(run.path, trust_code=True)
    return np.mean([policy.act(seen) == right for seen, right in zip(*questions(env), strict=True)])


def assert_exported(run, env):
    (seen, _), policy = questions(env), etude.load_policy(run.path, trust_code=True)
    runtime = session(next(run.path.glob("*.onnx")).read_bytes())
    outputs = answer(runtime, feed_of(runtime, seen))
    for name, expected in columns_of(runtime, [policy.act(it) for it in seen]).items():
        np.testing.assert_allclose(outputs[f"deterministic_{name}"], expected, atol=1e-5)
        assert np.ptp(expected) > 0, "a policy that always does the same proves nothing"


@pytest.mark.slow
def test_a_convolution_finds_a_pattern_at_offsets_unseen_in_training():
    own, dense = (
        etude.learn(encoded(it, env="Scan", hyper=QUICK, behavior={"max_steps": 2048}), run_id=str(it))
        for it in ("convolution", None)
    )
    unseen = encoders.Scan(offsets=(16, 30))
    assert accuracy(own, unseen) > 0.95 and accuracy(dense, unseen) < 0.7 < accuracy(dense, encoders.Scan())
    assert_exported(own, unseen)
    assert '"episode_reward_mean"' in command("etude", "eval", own.path, "--json", "--episodes=3").stdout


def test_attention_ignores_order_and_padding():
    def features(encoder, things):
        saved = find_policy(str(encoder), "results")[1]
        seen = list(saved.actor.spaces.empty_observations(1))
        seen[[leaf.path for leaf in saved.actor.spaces.observations].index(("things",))] = things[None]
        return saved.actor.torso.features(Layers(saved.weights), seen)

    network = {"normalize": True, "vis_encode_type": "fully_connected"}
    own, _ = (
        etude.learn(
            encoded(it, env="Everything", network=network, behavior={"max_steps": 128}), run_id=str(it)
        )
        for it in ("attention", None)
    )
    things = np.float32(np.random.default_rng(0).normal(size=(5, 3)) * [[1], [1], [1], [0], [0]])
    for same in (things[[3, 2, 0, 4, 1]], things[:3], np.vstack([things, np.zeros((4, 3), np.float32)])):
        np.testing.assert_allclose(features("attention", same), features("attention", things), atol=1e-5)
    assert not np.allclose(features("attention", things[:2]), features("attention", things), atol=1e-3)
    assert not np.allclose(features(None, things[::-1]), features(None, things), atol=1e-3)
    assert np.isfinite(features("attention", things * 0)).all()
    assert_exported(own, encoders.Everything())


def test_an_embedding_builds_no_one_hot():
    network = {"normalize": True, "hidden_units": 2**13, "num_layers": 1}
    run = etude.learn(encoded("embedding", env="Catalogue", hyper=QUICK, network=network))
    assert accuracy(run, encoders.Catalogue()) == 1
    assert_exported(run, encoders.Catalogue())
    with pytest.raises(etude.SettingsError, match="The networks would take"):
        etude.learn(encoded(None, env="Catalogue", network=network | {"hidden_units": 2**24}), run_id="b")


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "sac", "dqn"])
def test_an_auxiliary_loss_is_trained_by_its_weight(trainer):
    def errors(weight):
        encoder = {"class": support("encoders.py:Probed"), "kwargs": {"weight": weight}}
        rows = etude.learn(encoded(encoder, trainer, hyper=QUICK), run_id=str(weight)).results
        assert rows[-1]["learner/encoder_loss"] == pytest.approx(weight * rows[-1]["learner/encoder_error"])
        assert rows[-1]["learner/encoder_change"] > 0
        return rows[-1]["learner/encoder_error"]

    assert errors(2) < 0.2 and errors(0) > 0.5


def test_an_encoder_with_an_auxiliary_loss_exports():
    config = encoded(
        "Probed",
        env="Scan",
        hyper=QUICK,
        env_settings={"wrappers": ["gymnasium.wrappers:FlattenObservation"]},
    )
    env = encoders.Scan()
    flat = SimpleNamespace(question=lambda rng: (env.question(rng)[0]["scan"], None))
    assert_exported(etude.learn(config), flat)


@pytest.mark.slow
@pytest.mark.parametrize("trainer", TRAINERS)
def test_one_encoder_serves_every_trainer(trainer):
    kwargs = {"continuous": trainer != "dqn"}
    config = encoded(
        "everything",
        trainer,
        "Everything",
        network={"normalize": True},
        behavior={"max_steps": 128},
        env_settings={"env_kwargs": kwargs},
    )
    assert_exported(etude.learn(config), encoders.Everything(**kwargs))


def test_it_sees_each_part_with_its_own_shape_and_type_and_only_vectors_normalized():
    put("spy.py", "def encode(layers, seen):\n    global last\n    last = seen\n    return seen['speed']")
    network = {"normalize": True, "critic_only": ["things"]}
    run = etude.learn(
        encoded("spy.py:encode", env="Everything", network=network, behavior={"max_steps": 256})
    )
    assert (
        "encode gets observation['speed'] standardized, and observation['flags'], observation['item'], "
        "observation['nested'][0], observation['nested'][1] unchanged. If it subtracts"
    ) in (run.path / "run_logs/learn.log").read_text()
    policy, given = etude.load_policy(run.path, trust_code=True), encoders.Everything().reset(seed=1)[0]
    policy.act(given | {"item": np.array([99_999, 7])})
    seen = policy._actor.torso.encoder.code.__globals__["last"]
    assert seen.keys() == {"speed", "flags", "item", "nested"} and np.abs(seen["speed"]).max() < 2
    assert seen["item"].tolist() == [[99_999, 7]] and seen["item"].dtype.kind == "i"
    for found, value in zip(
        (seen["flags"], *seen["nested"]), (given["flags"], *given["nested"]), strict=True
    ):
        assert found.dtype == value.dtype and found.tolist() == [value.tolist()]
    shapes = {name: it.shape for name, it in find_policy(run.path, "results")[1].weights.items()}
    assert (shapes["actor/layer0/weight"][0], shapes["critic/layer0/weight"][0]) == (2, 2 + 15)


@pytest.mark.slow
def test_it_works_with_memory_workers_and_a_signal_of_its_own():
    signals = {"extrinsic": {}, "rnd": {"network_settings": {"encoder": support("encoders.py:Probed")}}}
    network = {"memory": {"sequence_length": 4, "memory_size": 8}}
    config = encoded("Probed", "dqn", network=network, behavior={"reward_signals": signals, "max_steps": 512})
    assert_resumes_exactly(config)
    run = etude.learn(config, run_id="workers", overrides={"env_settings.num_workers": 1})
    assert weights(run.path) == weights("results/whole") and "rnd/target/encoder/features/bias" in weights(
        run.path
    )


@pytest.mark.slow
def test_a_flax_module_learns_and_acts_but_is_not_exported(caplog):
    assert_resumes_exactly(encoded("InFlax", evaluation={"episodes": 3}))
    assert "encoders.py:InFlax has uses_jax" in caplog.text and not list(Path("results").rglob("*.onnx"))
    early = etude.learn(encoded("InFlax", behavior={"max_steps": 128}), run_id="early")
    name = "actor/encoder/flax/params/layers_0/kernel"
    assert weights(early.path)[name] != weights("results/whole")[name]
    assert "encoders.py:InFlax has uses_jax" in invoke("export", "whole", status=2).stderr
    assert "Reward" in command("etude", "eval", "whole", "--episodes=3").stdout


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ["Probed", "InFlax"])
def test_it_acts_in_a_game_under_self_play(encoder):
    own = {"network_settings": {"encoder": support(f"encoders.py:{encoder}")}, "max_steps": 512}
    assert_resumes_exactly(several("Nim", {"A": own | {"self_play": {"save_steps": 100, "swap_steps": 50}}}))


@pytest.mark.slow
def test_it_acts_inside_a_compiled_sampler():
    put(
        "e.py",
        "def encode(layers, seen):\n    return layers.dense('a', *seen.values(), 4)",
    )
    own = {"backend": "jax", "action_mask_key": "legal"}
    assert_resumes_exactly(encoded("e.py:encode", env=support("pure.py:Wages"), env_settings=own))


def test_loading_a_policy_runs_no_code_unasked():
    put("e.py", "open('ran', 'w').close()\ndef encode(layers, seen):\n    return seen")
    put("c.yaml", "behaviors: {CartPole-v1: {max_steps: 1, network_settings: {encoder: e.py:encode}}}")
    command("learn", "c.yaml", "--run-id=a", "--set=hyperparameters.buffer_size=8")
    Path("ran").unlink()
    for arguments in (["check", "c.yaml"], ["show", "a"], ["runs"]):
        invoke(*arguments)
    with pytest.raises(etude.SettingsError, match=r"e\.py:encode.*trust_code=True"):
        etude.load_policy("a")
    assert not Path("ran").exists()
    assert etude.load_policy("a", trust_code=True).act(np.zeros(4)) in (0, 1) and Path("ran").exists()


def test_each_use_of_a_saved_policy_warns_once_of_an_edited_encoder(caplog):
    code = "def encode(layers, seen):\n    return seen"
    put("e.py", code)
    etude.learn(encoded("e.py:encode", behavior={"max_steps": 128}), run_id="a")
    etude.load_policy("a", trust_code=True)
    assert "has changed" not in caplog.text
    warning = f"The code has changed since training: {Path('e.py').resolve()}."
    for number, arguments in enumerate((["export", "a"], ["eval", "a", "--episodes=1"])):
        put("e.py", f"{code} - {number}")
        assert invoke(*arguments).stderr.count(warning) == 1
    as_an_opponent = partial(find_player, "a", "results")
    for number, use in enumerate((partial(etude.load_policy, "a", trust_code=True), as_an_opponent)):
        put("e.py", f"{code} + {number}")
        caplog.clear()
        use()
        assert caplog.text.count(warning) == 1


def test_a_resume_cannot_change_it():
    etude.learn(encoded("Probed", behavior={"max_steps": 128}))
    with pytest.raises(etude.SettingsError, match=r"encoder was encoders\.py:Probed and is now None"):
        etude.learn(encoded(None), resume=True)


@pytest.mark.slow
def test_a_moved_project_finds_its_own_encoder_and_that_of_a_fixed_player(monkeypatch):
    put("old/e.py", "def encode(layers, seen):\n    return layers.dense('a', seen['observation'], 4)")
    shutil.copy(support("teams.py"), "old")
    monkeypatch.chdir("old")
    own = {"network_settings": {"encoder": "e.py:encode"}, "max_steps": 128}
    etude.learn(several("teams.py:Nim", {"A": own}), run_id="first")
    etude.learn(several("teams.py:Nim", {"left": own, "right": {"policy": "results/first"}}), run_id="second")
    shutil.rmtree("results/first")
    monkeypatch.chdir(Path.cwd().rename("../new").resolve())
    command("learn", "--run-id=second", "--resume", "--set=behaviors.left.max_steps=256")
    assert etude.Run("results/second").results[-1]["timesteps_total"] >= 256


@pytest.mark.slow
def test_the_example_solves_what_the_dense_network_does_not():
    shutil.copytree(ROOT / "configs", "configs")
    short = {"env_settings.seed": 1, "max_steps": 16384, "evaluation.episodes": 300}
    own, dense = (
        etude.learn("configs/plugins/Encoder.yaml", overrides=short | change, force=True).results[-1]
        for change in ({}, {"network_settings.encoder": None})
    )
    assert own["evaluation/episode_reward_mean"] > 0.9 and dense["evaluation/episode_reward_mean"] < 0.5
