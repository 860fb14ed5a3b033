"""Recording demonstrations, and reading them."""

import io
import json
import tracemalloc
from pathlib import Path

import gymnasium as gym
import h5py
import minari
import numpy as np
import pytest
from gymnasium import spaces as gym_spaces
from PIL import Image

import etude
from etude.core.spaces import Leaf, Spaces
from etude.demonstrations.reading import recordings_for
from etude.demonstrations.writing import Dataset
from etude.environments.layout import declared_spaces
from etude.errors import RunStateError, SettingsError
from etude.learning.demonstrations import shown_to
from etude.learning.signals.gail import as_taken
from etude.settings import for_training, load
from etude.settings.behavior import BehaviorSettings
from etude.training.parts import probe_first_episode
from tests.support.recording import on_line, record, write_demo
from tests.support.running import support, tiny, write
from tests.support.scoring import as_run, invoke, untrained
from tests.support.teaching import Riddle
from tests.support.unity.academy import camera, vector
from tests.support.unity.running import on_unity

HYBRID = Spaces(
    (Leaf((), "continuous", (1,), "float32"), Leaf((), "mask", (3,), "bool")),
    (
        Leaf((0,), "continuous", (1,), "float32", (-1.0,), (1.0,)),
        Leaf((1,), "discrete", (), "int64", (0.0,), (2.0,)),
    ),
)


def spaces_of(config):
    return next(iter(probe_first_episode(for_training(load(config)), 1)[0].spaces.values()))


def read(path, spaces):
    return recordings_for(BehaviorSettings(behavioral_cloning={"demo_path": path}), spaces).popitem()[1]


def step(seen, action=0.0, choice=0, **info):
    return {"observations": [vector([seen])], **info}, {"continuous": [action], "discrete": [choice]}


def test_minari_opens_a_recording_that_holds_exactly_what_the_environment_gave(monkeypatch):
    config = tiny(env=support("teaching.py:Riddle"))
    record(config, "Solver", "sets/riddle-v0", "--episodes=2", "--seed=5")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("sets").absolute()))
    dataset, env = minari.load_dataset("riddle-v0"), Riddle()
    assert (dataset.total_episodes, dataset.total_steps, dataset.spec.dataset_name) == (2, 6, "riddle")
    assert (dataset.observation_space, dataset.action_space) == (env.observation_space, env.action_space)
    for seed, episode in enumerate(dataset, 5):
        given = [env.reset(seed=seed), *(env.step({"say": 0, "lean": [0]})[::4] for _ in range(3))]
        np.testing.assert_array_equal(episode.observations["eye"], [it["eye"] for it, _ in given])
        np.testing.assert_array_equal(episode.infos["action_mask"], [it["action_mask"] for _, it in given])
        assert episode.actions["lean"].tolist() == [[3 + 4 * env.answer]] * 3
        assert (episode.terminations.tolist(), episode.truncations.any()) == ([False, False, True], False)
    *_, last = read("sets/riddle-v0", spaces_of(config)).episodes
    np.testing.assert_allclose(last.actions, [[0.4 if env.answer else -0.4, env.answer]] * 3)
    assert last.terminated and last.observations[-1][:, 2].tolist() == [False, True, False, True]
    assert [it.name for it in Path().iterdir() if it.name.startswith(".")] == []


def test_a_dataset_that_minari_collected_is_read(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("sets").absolute()))
    env = minari.DataCollector(gym.make("Pendulum-v1", max_episode_steps=3))
    first, _ = env.reset(seed=1)
    rewards = [env.step(np.float32([torque]))[1] for torque in (-2, 0, 1)]
    with pytest.warns(UserWarning):
        env.create_dataset("swing-v0")
    (episode,) = read("sets/swing-v0", spaces_of(tiny(env="Pendulum-v1"))).episodes
    assert episode.actions.ravel().tolist() == [-1, 0, 0.5] and not episode.terminated
    assert (episode.rewards.tolist(), episode.observations[0][0].tolist()) == (rewards, first.tolist())


def test_a_folder_is_replaced_only_with_force_and_only_its_dataset():
    record(on_line(), "gently_left", "demos", "--episodes=1")
    Path("demos/notes").touch()
    assert "--force" in record(on_line(), "gently_right", status=3).stderr
    assert minari.MinariDataset("demos/data").total_episodes == 1
    record(on_line(), "gently_right", "demos", "--force", "--episodes=2")
    assert minari.MinariDataset("demos/data").total_episodes == 2 and Path("demos/notes").exists()
    Path("demos/data/prices.csv").touch()
    assert "not even --force" in record(on_line(), "gently_right", "demos", "--force", status=3).stderr
    assert "one player's" in record(on_line(), "random", "new", "--policy=random", status=2).stderr


@pytest.mark.parametrize("evaluation", [{}, {"seed": 0}])
def test_the_episodes_that_a_run_is_evaluated_on_are_not_the_ones_recorded(evaluation):
    config = on_line() | {"evaluation": evaluation}
    recorded = json.loads(record(config, "random", "demos", "--json").stdout)
    scored = json.loads(invoke("eval", write(config), "--policy=random", "--json").stdout)
    assert abs(recorded["seed"] - scored["seed"]) > 100_000


def test_a_run_is_recorded_with_its_clipped_actions():
    as_run(untrained(on_line()))
    invoke("eval", "a", "--record=demos", "--stochastic", "--trace=trace.jsonl", "--episodes=3")
    traced = [json.loads(line)["action/0"] for line in Path("trace.jsonl").read_text().splitlines()]
    recorded = np.concatenate([it.actions for it in minari.MinariDataset("demos/data")]).ravel()
    np.testing.assert_allclose(recorded, traced, rtol=1e-6)
    assert np.abs(recorded).max() == 4


def test_each_agent_of_a_game_gives_an_episode_and_a_behavior_can_be_cloned_from_them():
    config = tiny("sac", "pettingzoo.classic.tictactoe_v3:env", {"max_steps": 8})
    own = config["behaviors"]["Agent"]
    config["behaviors"] = {"player_1": own, "player_2": own}
    assert "with --behavior" in record(config, "random", status=2).stderr
    record(config, "random", "demos", "--behavior=player_2", "--episodes=3")
    for episode in minari.MinariDataset("demos/data"):
        assert (
            episode.observations["observation"][:-1].sum((1, 2, 3)).tolist() == [1, 3, 5, 7][: len(episode)]
        )
    config["behaviors"]["player_2"] = own | {
        "behavioral_cloning": {"demo_path": "demos", "pretrain_steps": 1}
    }
    keys = {row["behavior"]: "learner/cloning_loss" in row for row in etude.learn(config).results}
    assert keys == {"player_1": False, "player_2": True}


def test_unity_is_recorded_too():
    config = on_unity("Visual3DBall", ["Visual3DBall"], "sac", {"max_steps": 8}, side=24)
    record(config, "random", "demos", "--episodes=3")
    dataset = minari.MinariDataset("demos/data")
    assert dataset.total_episodes == 3 and set(np.unique(dataset[0].observations)) == {0, 255}
    config["behaviors"]["Visual3DBall"]["hyperparameters"]["demonstrations"] = {"demo_path": "demos"}
    assert etude.learn(config).status == "finished"


def test_a_demo_pairs_each_observation_with_the_next_records_action():
    records = [step(0, 9), step(1, 0.1, 1, reward=1), step(2, 0.2, 2, reward=2, group_reward=1, done=True)]
    records += [
        step(3, done=True),
        step(4, forbidden=[True, True, False]),
        step(5, 0.5, 1, done=True, timed_out=True),
    ]
    records += [step(6), step(7, 3.0), step(8)]  # the last is beyond its count of steps
    episodes = read(write_demo("a.demo", records, 1, [3], steps=8), HYBRID).episodes
    assert [it.observations[0].ravel().tolist() for it in episodes] == [[0, 1, 2], [4, 5], [6, 7]]
    np.testing.assert_allclose(
        np.vstack([it.actions for it in episodes]), [[0.1, 1], [0.2, 2], [0.5, 1], [1, 0]]
    )
    assert [(it.rewards.tolist(), it.terminated) for it in episodes] == [
        ([1, 3], True),
        ([0], False),
        ([0], False),
    ]
    assert episodes[1].observations[1].tolist() == [[False, True, True], [True] * 3]


def test_a_folder_of_old_demos_is_read_in_order_and_no_deeper():
    planes = np.random.default_rng(0).integers(0, 256, (3, 4, 5), np.uint8)
    info = {"observations": [camera(planes, channels_last=True) | {"axes": []}]}
    for name, value in (("d/b.demo", 0.5), ("d/a.demo", 0.25), ("d/deeper/c.demo", 1)):
        write_demo(name, [(info, {"old_values": [value]})] * 2, continuous=1)
    Path("d/a.demo.meta").touch()
    eye = Leaf((), "image", (3, 4, 5), "uint8", (0.0,), (255.0,), channels_first=True)
    episodes = read("d", Spaces((eye,), HYBRID.actions[:1])).episodes
    assert [it.actions.item() for it in episodes] == [0.25, 0.5]
    np.testing.assert_array_equal(episodes[0].observations[0][0], planes)


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        ([], {}, "is empty"),
        ([step(0), step(1)], {"steps": 3}, "is damaged or cut short at step 2 of 3"),
        ([step(0), step(np.nan)], {}, "has a non-finite observation"),
        ([step(0), step(1, np.inf)], {}, "has a non-finite action"),
        ([step(0), step(1, reward=np.nan)], {}, "has a non-finite reward"),
        ([step(0), step(1, choice=3)], {}, "outside the action space"),
        ([step(0), step(1)], {"branches": [4]}, r"its branches are \[4\], and the environment's are \[3\]"),
        ([({"observations": [vector([1, 2])]}, {})], {}, r"its observations' shapes are \[\[2\]\]"),
    ],
)
def test_an_unusable_demo_is_named_with_its_fault(records, options, message):
    with pytest.raises(SettingsError, match=f"a.demo .*{message}"):
        read(write_demo("a.demo", records, **{"continuous": 1, "branches": [3]} | options), HYBRID)


def test_a_demo_that_is_cut_anywhere_is_refused():
    whole = Path(write_demo("a.demo", [step(0), step(1, 0.5, 1)], 1, [3])).read_bytes()
    for size in range(len(whole)):
        Path("a.demo").write_bytes(whole[:size])
        with pytest.raises(SettingsError, match="cut short"):
            read("a.demo", HYBRID)


def edit_metadata(**changes):
    path = Path("demos/data/metadata.json")
    path.write_text(
        json.dumps(
            {key: it for key, it in (json.loads(path.read_text()) | changes).items() if it is not None}
        )
    )


def edit_episode(change):
    with h5py.File("demos/data/main_data.hdf5", "a") as file:
        change(file["episode_1"])


def cut_file():
    path = Path("demos/data/main_data.hdf5")
    path.write_bytes(path.read_bytes()[:3000])


@pytest.mark.parametrize(
    ("spoil", "env", "message"),
    [
        (
            None,
            {"env_kwargs": {"discrete": True}},
            "its action is a Box .* from -4 to 4, and the environment's is discrete",
        ),
        (
            None,
            {"env": "Pendulum-v1", "env_kwargs": {}},
            r"its observation is a Box of shape \(1,\), and .* \(3,\)",
        ),
        (cut_file, {}, "is damaged or cut short"),
        (lambda: edit_metadata(total_episodes=0), {}, "is empty"),
        (lambda: edit_metadata(total_episodes=3), {}, "is damaged or cut short"),
        (lambda: edit_episode(lambda it: it["observations"].resize(5, 0)), {}, "is cut short.* in episode 1"),
        (
            lambda: edit_episode(lambda it: it["rewards"].__setitem__(2, np.nan)),
            {},
            "non-finite reward, in episode 1",
        ),
        (
            lambda: edit_metadata(action_space=None, env_spec='{"entry_point": "a:b"}'),
            {},
            "would run the code",
        ),
    ],
)
def test_an_unusable_dataset_is_named_before_anything_is_written(spoil, env, message):
    record(on_line(), "gently_left", "demos", "--episodes=2")
    if spoil:
        spoil()
    config = on_line(behavioral_cloning={"demo_path": "demos"})
    config["env_settings"] |= env
    with pytest.raises(SettingsError, match=f"demos/data .*{message}"):
        etude.learn(config)
    assert not Path("results").exists()


def test_a_path_is_sought_beside_the_config_and_then_in_the_working_folder():
    def found():
        return load("a/c.yaml").behaviors["Agent"].demo_paths["behavioral_cloning"]

    write(on_line(behavioral_cloning={"demo_path": "demos"}), "a/c.yaml")
    with pytest.raises(SettingsError, match="there is no demos, from the config's folder or"):
        etude.learn("a/c.yaml")
    for folder in ("demos", "a/demos"):
        Path(folder).mkdir()
        assert found() == str(Path(folder).absolute())
    with pytest.raises(SettingsError, match=r"is no \.demo file"):
        etude.learn("a/c.yaml")


def test_each_observation_is_kept_once_however_many_sections_use_it():
    config = tiny("sac", support("teaching.py:Riddle"), {"behavioral_cloning": {"demo_path": "demos"}})
    record(config, "Solver", "demos", "--episodes=100")
    config["behaviors"]["Agent"]["reward_signals"] = {"gail": {"demo_path": "demos"}}
    own, spaces = load(config).behaviors["Agent"], spaces_of(config)
    tracemalloc.start()
    shown = shown_to(own, spaces, recordings_for(own, spaces))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert shown["gail"] is shown["behavioral_cloning"] and kept < 1.4 * 100 * 4 * 32 * 32 * 3


def drafted(space, observation, folder="demos"):
    dataset = Dataset(Path(folder), force=False)
    dataset.add(
        (space, gym_spaces.MultiDiscrete([2, 3])), [observation] * 2, [[0, 1]], [0.0], (True, False), None
    )
    return dataset


def seeing(space):
    return declared_spaces(space, gym_spaces.MultiDiscrete([2, 3]))


def test_the_second_of_two_recordings_into_one_folder_is_refused():
    Path("demos").mkdir()
    first, second = (drafted(gym_spaces.Discrete(2), it) for it in (0, 1))
    first.save("first")
    with pytest.raises(RunStateError, match="already exists"):
        second.save("second")
    assert minari.MinariDataset("demos/data")[0].observations.tolist() == [0, 0]


def test_a_key_that_minari_would_lose_is_refused():
    with pytest.raises(SettingsError, match="cannot store the key 'walker/pos'"):
        drafted(gym_spaces.Dict({"walker/pos": gym_spaces.Discrete(2)}), {"walker/pos": 0})


def test_a_mask_in_branches_is_recorded_and_read():
    branches = gym_spaces.Tuple([gym_spaces.MultiBinary(2), gym_spaces.MultiBinary(3)])
    mask = [True, False, False, True, True]
    drafted(gym_spaces.Dict(a=gym_spaces.Discrete(2), m=branches), {"a": 0, "m": np.array(mask)}).save("")
    plain = seeing(gym_spaces.Dict(a=gym_spaces.Discrete(2)))
    masked = Spaces((*plain.observations, Leaf(("m",), "mask", (5,), "bool")), plain.actions)
    assert read("demos", masked).episodes[0].observations[1].tolist() == [mask] * 2


def test_a_dataset_with_no_masks_is_warned_of(caplog):
    drafted(gym_spaces.Discrete(2), 0).save("")
    plain = seeing(gym_spaces.Discrete(2))
    masked = Spaces((*plain.observations, Leaf((), "mask", (5,), "bool")), plain.actions)
    assert read("demos", masked).episodes[0].observations[1].all() and "has no action_mask" in caplog.text


def test_images_on_another_scale_do_not_fit():
    drafted(gym_spaces.Box(0, 255, (32, 32, 3)), np.zeros((32, 32, 3))).save("")
    with pytest.raises(SettingsError, match=r"from 0 to 255, and the environment's .* from 0 to 1"):
        read("demos", seeing(gym_spaces.Box(0, 1, (32, 32, 3))))


def test_encoded_frames_are_read_only_as_jpeg():
    space, frame = gym_spaces.Box(0, 255, (32, 32, 3), np.uint8), np.full((32, 32, 3), 128, np.uint8)
    drafted(space, frame).save("")
    edit_metadata(jpeg_encoding=True)

    def read_as(kind):
        Image.fromarray(frame).save(encoded := io.BytesIO(), kind)
        with h5py.File("demos/data/main_data.hdf5", "a") as file:
            del file["episode_0/observations"]
            file["episode_0/observations"] = [np.frombuffer(encoded.getvalue(), np.uint8)] * 2
        return read("demos", seeing(space)).episodes[0].observations[0]

    assert (read_as("JPEG") == 128).all()
    for kind in ("EPS", "PNG"):
        with pytest.raises(SettingsError, match="cannot identify image"):
            read_as(kind)
    assert "PNG" in Image.ID


def test_the_discriminator_sees_actions_as_the_environment_gets_them():
    parts = [gym_spaces.Box(0, np.inf, (1,)), gym_spaces.Box(0, 4, (1,), int), gym_spaces.Box(-2, 2, (1,))]
    own = declared_spaces(gym_spaces.Discrete(2), gym_spaces.Tuple([*parts, gym_spaces.Discrete(3, start=5)]))
    rows = np.float32([[-3, 0.4, 7, 2], [9, -5, 0.25, 0]])
    np.testing.assert_allclose(as_taken(own, rows), [[0, 0.5, 1, 2], [9, -1, 0.25, 0]])


def test_cloning_with_no_strength_changes_nothing():
    record(on_line(), "gently_left", "demos", "--episodes=1")
    idle = on_line(behavioral_cloning={"demo_path": "demos", "pretrain_steps": 2, "strength": 0})
    plain, cloned = (etude.learn(it, run_id=name) for name, it in {"a": on_line(), "b": idle}.items())
    assert cloned.results[-1]["learner/policy_loss"] == plain.results[-1]["learner/policy_loss"]
