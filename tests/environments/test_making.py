import pickle
import random
import sys
from pathlib import Path

import gymnasium
import pytest

from etude.environments.making import EnvConfig, Environment
from etude.environments.starter import catalogue
from etude.errors import SettingsError
from etude.host.imports import resolve
from etude.settings.behavior import BehaviorSettings
from etude.settings.references import Reference
from etude.settings.schema import EnvSettings, Settings

CORRIDOR = """
import dataclasses

import gymnasium

class Corridor(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(100)

    def __init__(self, start=0):
        self.start = start

    def reset(self, *, seed=None, options=None):
        return self.start, {}

    def step(self, action):
        return action, 1.0, False, False, {}

class Times(gymnasium.ObservationWrapper):
    def __init__(self, env, factor=2, plus=0):
        super().__init__(env)
        self.observation = lambda observation: observation * factor + plus

class Spaceless(gymnasium.Env):
    pass

def make(start=0):
    return Corridor(start)

def limited():
    return Times(gymnasium.wrappers.TimeLimit(gymnasium.make("Corridor-v0"), 3))

def nested():
    env = gymnasium.make("Corridor-v0")
    for name, frozen in (("physics", False), ("fixed", True)):
        setattr(env.unwrapped, name, dataclasses.make_dataclass(name, ["mass"], frozen=frozen)(1.5))
    env.unwrapped.config = {"lanes": 2}
    return env

def broken():
    raise RuntimeError("no licence for the simulator")

def nothing():
    pass

gymnasium.register("Corridor-v0", Corridor, max_episode_steps=5)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder with corridor.py, whose imports and registrations are undone afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "corridor.py").write_text(CORRIDOR)
    yield tmp_path
    gymnasium.registry.pop("Corridor-v0", None)
    for name in ("corridor", "sibling"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "env",
    [
        "corridor.py:Corridor",
        "corridor.py:make",
        "corridor:Corridor",
        "corridor:Corridor-v0",
        "corridor.py:Corridor-v0",
    ],
)
def test_every_way_to_name_an_environment_takes_kwargs_and_a_time_limit(env):
    environment = Environment(EnvConfig(env, env_kwargs={"start": 7}, max_episode_steps=2))
    assert environment.reset(0, {}) == (7, {})
    assert [environment.env.step(0)[3] for _ in range(2)] == [False, True]


@pytest.mark.parametrize("steps", [2, 7])
def test_a_time_limit_replaces_every_one_that_a_factory_sets(steps):
    environment = Environment(EnvConfig("corridor.py:limited", max_episode_steps=steps))
    environment.reset(0, {})
    assert [environment.env.step(1)[::3] for _ in range(steps)] == [(2, False)] * (steps - 1) + [(2, True)]


def test_the_numbers_that_can_be_set_one_level_down_are_listed():
    found = catalogue.attributes(Environment(EnvConfig("corridor.py:nested")))
    assert found == {"start": 0, "physics.mass": 1.5, "config.lanes": 2}


def test_an_id_without_a_version_means_the_newest():
    assert Environment(EnvConfig("CartPole")).env.spec.id == "CartPole-v1"


def test_wrappers_apply_in_order():
    wrappers = (Reference(name="corridor.py:Times", kwargs={"plus": 1}), Reference(name="corridor.py:Times"))
    assert (
        Environment(EnvConfig("corridor.py:Corridor", {"start": 3}, wrappers=wrappers)).reset(0, {})[0] == 14
    )


@pytest.mark.parametrize(("env", "expected"), [(None, "CartPole-v1"), ("Acrobot-v1", "Acrobot-v1")])
def test_a_recipe_comes_from_the_settings_and_survives_pickling(env, expected):
    settings = Settings(behaviors={"CartPole-v1": BehaviorSettings()}, env_settings=EnvSettings(env=env))
    assert Environment(pickle.loads(pickle.dumps(EnvConfig.of(settings)))).env.spec.id == expected


@pytest.mark.parametrize(
    ("env_config", "message"),
    [
        (EnvConfig("Cartpole-v1"), "no Gymnasium environment 'Cartpole-v1'. Did you mean 'CartPole-v1'"),
        (EnvConfig("LunarLander-v2"), "Did you mean 'LunarLander-v3'"),
        (EnvConfig("3D Ball?team=0"), "no Gymnasium environment.*--env"),
        (EnvConfig("builds/3DBall.x86_64"), "3DBall.x86_64 is a Unity build"),
        (EnvConfig(r"C:\builds\3DBall.exe"), "is a Unity build"),
        (EnvConfig("corridor.py"), r"corridor\.py:Name"),
        (EnvConfig("coridor.py:Corridor"), r"no file .*Did you mean 'corridor\.py'"),
        (EnvConfig("coridor:Corridor"), "no module 'coridor'. Did you mean 'corridor'"),
        (EnvConfig("envs/corridor:Corridor"), "neither a .py file nor the name of a module"),
        (EnvConfig("corridor.py:Coridor"), "defines no 'Coridor'. Did you mean 'Corridor'"),
        (EnvConfig("corridor:Coridor-v0"), "Did you mean 'Corridor-v0'"),
        (EnvConfig("corridor.py:gymnasium"), "is a module"),
        (EnvConfig("corridor.py:nothing"), "made a NoneType"),
        (EnvConfig("corridor.py:Spaceless"), "must set self.observation_space"),
        (EnvConfig("corridor.py:broken"), r'(?s)corridor\.py", line \d+.*no licence'),
        (EnvConfig("corridor.py:make", {"strat": 1}), "no argument 'strat'. Did you mean 'start'"),
        (EnvConfig("Pendulum-v1", {"gravity": 1}), "no argument 'gravity'. It takes: render_mode, g"),
        (EnvConfig("FrozenLake-v1", {"map_name": "5x5"}), "(?s)with {'map_name': '5x5'} failed.*KeyError"),
        (
            EnvConfig("CartPole-v1", wrappers=(Reference(name="corridor:Times", kwargs={"factr": 1}),)),
            "Times takes no argument 'factr'. Did you mean 'factor'",
        ),
    ],
)
def test_what_cannot_be_made_is_refused_with_the_cause(env_config, message):
    with pytest.raises(SettingsError, match=message):
        Environment(env_config)


def test_a_unity_build_is_known_without_its_suffix():
    Path("Ball.x86_64").touch()
    with pytest.raises(SettingsError, match="Ball is a Unity build"):
        Environment(EnvConfig("Ball"))


@pytest.mark.parametrize(
    ("env", "library", "extra"), [("LunarLander-v3", "Box2D", "box2d"), ("Hopper-v5", "mujoco", "mujoco")]
)
def test_a_missing_simulator_names_its_extra(monkeypatch, env, library, extra):
    for name in list(sys.modules):
        if name.startswith(f"gymnasium.envs.{extra}"):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(SettingsError, match=rf'pip install "\.\[{extra}\]"'):
        Environment(EnvConfig(env))


def test_a_file_is_imported_once_however_it_is_spelt(folder):
    assert resolve("corridor.py:Corridor", []) is resolve(
        f"{folder}/../{folder.name}/corridor.py:Corridor", []
    )


def test_a_file_that_is_already_a_module_is_not_imported_again():
    assert resolve("corridor:Corridor", []) is resolve("corridor.py:Corridor", [])


def test_files_clash_neither_with_each_other_nor_with_libraries(folder):
    for name in ("a", "b"):
        (folder / name).mkdir()
        (folder / name / "random.py").write_text(f"import random\nfound = {name!r}, random.Random")
    assert [resolve(f"{name}/random.py:found", []) for name in "ab"] == [
        ("a", random.Random),
        ("b", random.Random),
    ]


def test_a_file_imports_its_neighbours_and_a_module_is_found_in_the_import_paths(folder):
    (elsewhere := folder / "elsewhere").mkdir()
    (elsewhere / "sibling.py").write_text("answer = 42")
    (elsewhere / "hooks.py").write_text("from sibling import answer")
    with pytest.raises(SettingsError, match="no module"):
        resolve("sibling:answer", [])
    assert resolve("elsewhere/hooks.py:answer", []) == resolve("sibling:answer", [str(elsewhere)]) == 42


@pytest.mark.parametrize("reference", ["sibling.py:X", "sibling:X"])
def test_a_failing_import_shows_the_users_own_traceback_each_time(folder, reference):
    (folder / "sibling.py").write_text("\nimport absent_simulator")
    for _ in range(2):
        with pytest.raises(SettingsError, match=r'(?s)sibling\.py", line 2.*absent_simulator') as caught:
            resolve(reference, [])
        assert "references.py" not in str(caught.value)
