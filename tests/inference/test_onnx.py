"""The exported graph, run by onnxruntime, against `load_policy`."""

import json

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

import etude
from etude.inference.export import to_onnx
from tests.support.running import TRAINERS, status, support, tiny
from tests.support.scoring import ACTIONS, OBSERVATIONS, as_run, invoke, untrained

COUNT = 1000
TOLERANCE = {"atol": 1e-5, "rtol": 0}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1, "blas"):
        yield


def shaped(trainer="ppo", observe="vector", act="box", choices=0, **network):
    own = {"env_kwargs": {"observe": observe, "act": act, "choices": choices}}
    network = {"network_settings": {"normalize": True} | network}
    return tiny(trainer, support("scoring.py:Shaped"), network, own)


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def metadata(runtime):
    return {key: json.loads(text) for key, text in runtime.get_modelmeta().custom_metadata_map.items()}


def answer(runtime, feed):
    return dict(zip((it.name for it in runtime.get_outputs()), runtime.run(None, feed), strict=True))


def at(nest, keys):
    return at(nest[keys[0]], keys[1:]) if keys else nest


def sample(space, rng, size):
    """A member of the space. Unbounded numbers are about `size`; unless that is 1, others are at an end."""
    if isinstance(space, gym.spaces.Dict):
        return {key: sample(part, rng, size) for key, part in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(sample(part, rng, size) for part in space)
    if isinstance(space, gym.spaces.Box) and not space.is_bounded():
        return np.asarray(rng.normal(size=space.shape) * size, space.dtype)
    if isinstance(space, gym.spaces.Box) and size != 1:
        return np.where(rng.random(space.shape) < rng.choice([0, 0.5, 1]), space.low, space.high)
    space.seed(int(rng.integers(2**31)))
    return space.sample()


def observations(space, largest):
    rng = np.random.default_rng(0)
    sizes = [0, 1e-30, *np.geomspace(2, largest, COUNT // 4)]
    return [sample(space, rng, size) for size in sizes + [1] * (COUNT - len(sizes))]


def feed_of(runtime, batch):
    """Built from the file's metadata alone."""
    inputs = metadata(runtime)["observations"]
    return {
        name: np.array([at(each, it["key"]) for each in batch], it["dtype"]) for name, it in inputs.items()
    }


def columns_of(runtime, actions):
    """The environment's actions, laid out as the metadata says that the outputs are."""
    outputs = {}
    for part in metadata(runtime)["actions"]:
        outputs.setdefault(part["output"], []).append([np.ravel(at(each, part["key"])) for each in actions])
    return {name: np.hstack(parts) for name, parts in outputs.items()}


def assert_agree(run, model, space, choices=0, largest=1e30):
    onnx.checker.check_model(onnx.load_from_string(model), full_check=True)
    runtime, policy, batch = session(model), etude.load_policy(run), observations(space, largest)
    feed, masks = feed_of(runtime, batch), [None] * COUNT
    if choices:
        masks = feed["action_masks"] = (np.random.default_rng(1).random((COUNT, choices)) < 0.6).astype("f")
    outputs = answer(runtime, feed)
    actions = [policy.act(each, action_mask=mask) for each, mask in zip(batch, masks, strict=True)]
    for name, expected in columns_of(runtime, actions).items():
        np.testing.assert_allclose(outputs[f"deterministic_{name}"], expected, **TOLERANCE)
        assert np.ptp(expected, axis=0).max() > 0.01, "a policy that always does the same proves nothing"
    return outputs, masks


def check(config, **options):
    saved, kwargs = untrained(config), config["env_settings"]["env_kwargs"]
    return assert_agree(
        as_run(saved), to_onnx(saved), OBSERVATIONS[kwargs["observe"]], kwargs["choices"], **options
    )


@pytest.mark.parametrize(
    ("trainer", "act"),
    [("dqn", "discrete"), *((trainer, act) for trainer in ("ppo", "sac") for act in ACTIONS)],
)
def test_every_kind_of_action(trainer, act):
    check(shaped(trainer, act=act))


@pytest.mark.parametrize(("trainer", "act"), [("ppo", "box"), ("sac", "box"), ("dqn", "discrete")])
@pytest.mark.parametrize(
    "observe", ["scalar", "matrix", "discrete", "multi_discrete", "multi_binary", "nested"]
)
def test_every_kind_of_observation(trainer, act, observe):
    check(shaped(trainer, observe, act))


@pytest.mark.parametrize(
    ("observe", "encoder"),
    [
        ("channels_first", "simple"),
        ("gray", "simple"),
        ("stacked", "simple"),
        ("image", "nature_cnn"),
        ("small_image", "resnet"),
        ("board", "match3"),
        ("board", "fully_connected"),
    ],
)
def test_every_image_encoder(observe, encoder):
    check(shaped(observe=observe, vis_encode_type=encoder))


@pytest.mark.parametrize("activation", ["swish", "tanh", "relu"])
@pytest.mark.parametrize("normalize", [True, False])
def test_every_activation(activation, normalize):
    check(shaped(activation=activation, normalize=normalize))


@pytest.mark.parametrize("trainer", TRAINERS)
def test_masks_hold_for_sampled_actions_too(trainer):
    outputs, masks = check(shaped(trainer, act="discrete", choices=4))
    chosen = outputs["discrete_actions"][:, 0] - ACTIONS["discrete"].start
    np.testing.assert_array_equal(masks[np.arange(COUNT), chosen], masks.max(axis=1))


def test_masks_over_several_branches():
    check(shaped(act="multi_discrete", choices=9))


def test_memory_is_carried_by_the_caller():
    saved = untrained(shaped(memory={"memory_size": 12, "sequence_length": 8}))
    runtime, policy = session(to_onnx(saved)), etude.load_policy(as_run(saved))
    episodes = np.reshape(observations(OBSERVATIONS["vector"], 1e30), (10, -1, 5))
    expected = []
    for episode in episodes:
        policy.reset()
        expected.append([policy.act(observation) for observation in episode])

    def replay(carry):
        memory = np.zeros((len(episodes), 1, 12), np.float32)
        for step in episodes.swapaxes(0, 1):
            outputs = answer(runtime, {"obs_0": step, "recurrent_in": memory})
            memory = outputs["recurrent_out"] * carry
            assert outputs["memory_size"].tolist() == [12]
            yield outputs["deterministic_continuous_actions"]

    np.testing.assert_allclose(np.stack(list(replay(True)), 1), expected, **TOLERANCE)
    assert not np.allclose(np.stack(list(replay(False)), 1), expected, atol=0.01)


@pytest.mark.parametrize(
    ("trainer", "env"),
    [*((name, "CartPole-v1") for name in TRAINERS), ("ppo", "Pendulum-v1"), ("sac", "Pendulum-v1")],
)
def test_the_file_that_training_writes(trainer, env):
    run = etude.learn(tiny(trainer, env)).path
    space = gym.spaces.Box(-np.inf, np.inf, gym.make(env).observation_space.shape)
    assert_agree(run, (run / "Agent.onnx").read_bytes(), space)


def test_a_run_that_is_stopped_writes_it_too():
    class Stops(etude.Callback):
        def on_episode_end(self, episode):
            if episode.length > 40:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        etude.learn(tiny(behavior={"max_steps": 1e6}), callbacks=[Stops()])
    run = etude.Run("results/ppo").path
    assert metadata(session(run / "Agent.onnx"))["steps"] == status(run)["timesteps_total"]
    assert_agree(run, (run / "Agent.onnx").read_bytes(), gym.spaces.Box(-np.inf, np.inf, (4,)))


def test_cartpole_played_by_onnxruntime_alone_scores_what_eval_reports():
    behavior = {"max_steps": 6000, "hyperparameters": {"learning_rate": 3e-3}}
    run = etude.learn(tiny(behavior=behavior)).path
    runtime, env, rewards = session(run / "Agent.onnx"), gym.make("CartPole-v1"), []
    for seed in range(20, 30):
        (observation, _), total, over = env.reset(seed=seed), 0, False
        while not over:
            (action,) = runtime.run(["deterministic_discrete_actions"], {"obs_0": observation[None]})
            observation, reward, terminated, truncated, _ = env.step(action.item())
            total, over = total + reward, terminated or truncated
        rewards.append(total)
    reported = json.loads(invoke("eval", run, "--seed", 20, "--json").stdout)
    assert [reported[f"episode_reward_{key}"] for key in ("mean", "min", "max")] == [
        np.mean(rewards),
        min(rewards),
        max(rewards),
    ]
    assert 30 < min(rewards) < max(rewards)


@pytest.mark.parametrize("trainer", ["ppo", "sac"])
def test_sampled_outputs_follow_the_policys_distribution(trainer):
    saved = untrained(shaped(trainer, act="nested"))
    onnxruntime.set_seed(0)
    runtime, policy = session(to_onnx(saved)), etude.load_policy(as_run(saved))
    policy._rng = np.random.default_rng(0)

    def sampled(observation):
        outputs = answer(runtime, {"obs_0": np.tile(observation, (20_000, 1))})
        return np.hstack([outputs["continuous_actions"], outputs["discrete_actions"]])

    here, elsewhere = np.float32([1, -1, 2, 0, 1]), np.float32([-2, 2, -2, 2, -2])
    own = columns_of(runtime, [policy.act(here, deterministic=False) for _ in range(4000)])
    expected, drawn = np.hstack([own["continuous_actions"], own["discrete_actions"]]), sampled(here)
    assert stats.ks_2samp(drawn, expected).pvalue.min() > 1e-3
    assert stats.ks_2samp(sampled(elsewhere), expected).pvalue.min() < 1e-9
    assert np.abs(np.corrcoef(drawn.T) - np.eye(5)).max() < 0.03, "each part has noise of its own"
    assert not np.array_equal(drawn, sampled(here))


@pytest.mark.parametrize(
    ("trainer", "act", "deterministic", "random"),
    [
        ("ppo", "nested", False, True),
        ("ppo", "nested", True, False),
        ("sac", "nested", True, False),
        ("dqn", "discrete", False, False),
    ],
)
def test_random_operators_are_there_only_if_needed(trainer, act, deterministic, random):
    model = to_onnx(untrained(shaped(trainer, act=act)), deterministic)
    assert (
        any(node.op_type.startswith("Random") for node in onnx.load_from_string(model).graph.node) == random
    )
    outputs = answer(session(model), {"obs_0": np.ones((100, 5), np.float32)})
    assert np.array_equal(outputs["discrete_actions"], outputs["deterministic_discrete_actions"]) != random


def test_names_and_shapes_are_ml_agents():
    config = shaped(
        observe="nested", act="nested", choices=7, memory={"memory_size": 8, "sequence_length": 8}
    )
    runtime = session(to_onnx(untrained(config)))
    assert {it.name: it.shape for it in runtime.get_inputs()} == {
        "obs_0": ["batch", 20, 20, 1],
        "obs_1": ["batch", 3],
        "obs_2": ["batch"],
        "obs_3": ["batch", 2],
        "action_masks": ["batch", 7],
        "recurrent_in": ["batch", 1, 8],
    }
    feed = feed_of(runtime, [OBSERVATIONS["nested"].sample()])
    outputs = answer(
        runtime, feed | {"action_masks": np.ones((1, 7), "f"), "recurrent_in": np.zeros((1, 1, 8), "f")}
    )
    constants = {
        "version_number": [3],
        "memory_size": [8],
        "continuous_action_output_shape": [2],
        "discrete_action_output_shape": [[3, 2, 2]],
    }
    assert {name: outputs.pop(name).tolist() for name in constants} == constants
    assert {name: array.shape for name, array in outputs.items()} == {
        "continuous_actions": (1, 2),
        "deterministic_continuous_actions": (1, 2),
        "discrete_actions": (1, 3),
        "deterministic_discrete_actions": (1, 3),
        "recurrent_out": (1, 1, 8),
    }


def test_metadata_names_the_wrappers_outside_the_graph():
    stack = {"class": "gymnasium.wrappers:FrameStackObservation", "kwargs": {"stack_size": 3}}
    found = metadata(session(to_onnx(untrained(tiny(env_settings={"wrappers": [stack]})))))
    assert found["wrappers"] == [stack]
    assert found["observations"]["obs_0"]["shape"] == [3, 4]


def test_metadata_has_a_version_and_none_of_the_authors_folders():
    config = tiny(env=support("scoring.py:Paying"), env_settings={"wrappers": [support("faults.py:Drift")]})
    found = metadata(session(to_onnx(untrained(config))))
    assert (found["format_version"], found["env"]) == (1, "scoring.py:Paying")
    assert found["wrappers"] == [{"class": "faults.py:Drift", "kwargs": {}}]
