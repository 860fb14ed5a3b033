"""Parameters are judged by what they do to a trajectory, never by reading an attribute back."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from etude.environments.making import EnvConfig, Environment
from etude.environments.starter import catalogue
from etude.errors import SettingsError
from etude.settings.parameters import Lesson, Parameter
from etude.settings.samplers import Constant


def make(env, values, mode="set", **env_kwargs):
    """Each key of `values` is a target."""
    parameters = {
        target: Parameter(curriculum=[Lesson(name="only", value=Constant(value=value))], mode=mode)
        for target, value in values.items()
    }
    return Environment(EnvConfig(env, env_kwargs, parameters=parameters))


def trajectory(environment, values, steps=40):
    observations = [environment.reset(1, values)[0]]
    environment.env.action_space.seed(1)
    for _ in range(steps):
        observation, _, terminated, _, _ = environment.env.step(environment.env.action_space.sample())
        observations.append(observation)
        if terminated:
            break
    return np.array(observations).tolist()


def run(env, values, mode="set", **env_kwargs):
    return trajectory(make(env, values, mode, **env_kwargs), values)


def warnings(env, values, mode="set", **env_kwargs):
    environment = make(env, values, mode, **env_kwargs)
    environment.reset(1, values)
    return environment.warnings(values)


@pytest.mark.parametrize(
    ("env", "env_kwargs"),
    [
        ("CartPole-v1", {}),
        ("Pendulum-v1", {}),
        ("Acrobot-v1", {}),
        ("MountainCar-v0", {}),
        ("MountainCarContinuous-v0", {}),
        ("LunarLander-v3", {"enable_wind": True}),
        ("Hopper-v5", {}),
    ],
)
def test_every_listed_attribute_changes_the_trajectory_and_leaves_no_trace(env, env_kwargs):
    plain = run(env, {}, **env_kwargs)
    listed = catalogue.attributes(make(env, {}, **env_kwargs))
    # These are switches or zeros, or matter only at the goal, which is therefore brought near.
    special = {
        "enable_wind": {"enable_wind": False},
        "torque_noise_max": {"torque_noise_max": 0.5},
        "goal_position": {"goal_position": -1.0, "goal_velocity": -1.0},
    }
    assert len(listed) >= 3
    for target in listed.keys() - {"goal_velocity"}:
        values, mode = (special[target], "set") if target in special else ({target: 0.5}, "scale")
        environment = make(env, values, mode, **env_kwargs)
        changed = trajectory(environment, values)
        assert changed != plain, target
        assert environment.warnings({}) == [], target
        assert trajectory(environment, {}) == plain, target
        assert trajectory(environment, values) == changed, target


def test_cartpoles_derived_masses_follow():
    """Doubling every mass and the force changes no acceleration, unless a derived mass is stale."""
    doubled = {"masspole": 2.0, "masscart": 2.0, "force_mag": 2.0}
    assert run("CartPole-v1", doubled, "scale") == run("CartPole-v1", {})
    for stale in ("total_mass", "polemass_length"):
        assert run("CartPole-v1", doubled | {stale: 1.0}, "scale") != run("CartPole-v1", {})


def test_cartpoles_pole_mass_times_length_follows_the_length():
    longer = run("CartPole-v1", {"length": 1.0})
    assert longer == run("CartPole-v1", {"length": 1.0, "polemass_length": 0.1})
    assert longer != run("CartPole-v1", {"length": 1.0, "polemass_length": 0.05})


@pytest.mark.parametrize(
    ("env", "name", "value"), [("Pendulum-v1", "g", 3.0), ("LunarLander-v3", "gravity", -3.0)]
)
def test_an_attribute_and_an_argument_act_as_the_constructor_does(env, name, value):
    assert run(env, {name: value}) == run(env, {f"kwargs.{name}": value}) == run(env, {}, **{name: value})


def test_reset_options_reach_every_episode():
    values = {"options.low": 0.125, "options.high": 0.125}
    environment = make("CartPole-v1", values)
    assert [trajectory(environment, values)[0] for _ in range(2)] == [[0.125] * 4] * 2


def test_one_acrobots_torques_are_not_anothers():
    plain = run("Acrobot-v1", {})
    assert run("Acrobot-v1", {"AVAIL_TORQUE[0]": -3.0}) != plain == run("Acrobot-v1", {})


def test_a_mujoco_mass_acts_as_if_the_model_had_been_compiled_with_it(tmp_path):
    xml = (Path(gymnasium.__file__).parent / "envs/mujoco/assets/half_cheetah.xml").read_text()
    (tmp_path / "heavy.xml").write_text(xml.replace('settotalmass="14"', 'settotalmass="28"'))
    compiled = np.array(run("HalfCheetah-v5", {}, xml_file=str(tmp_path / "heavy.xml")))
    assert np.allclose(run("HalfCheetah-v5", {"model.body_mass": 2.0}, "scale"), compiled, atol=1e-6)
    mass_alone = run("HalfCheetah-v5", {"model.body_mass": 2.0, "model.body_inertia": 1.0}, "scale")
    assert not np.allclose(mass_alone, compiled, atol=1e-2)


def test_a_body_may_be_named_indexed_or_sliced():
    targets = ['model.body("torso").mass', "model.body(1).mass", "model.body_mass[1]", "model.body_mass[1:2]"]
    first, *others = (run("Hopper-v5", {target: 9.0}) for target in targets)
    assert others == [first] * 3 and first != run("Hopper-v5", {})


def test_mujocos_own_set_state_is_not_taken_for_saved_state():
    assert make("Hopper-v5", {}).get_state() is None


@pytest.mark.parametrize(
    ("env", "target", "mode", "message"),
    [
        ("Acrobot-v1", "LINK_LENGTH_2", "scale", "only changes the drawing"),
        ("LunarLander-v3", "wind_power", "scale", "wind is off"),
        ("LunarLander-v3", "kwargs.turbulence_power", "set", "wind is off"),
        ("Hopper-v5", 'model.geom("floor").friction[0]', "scale", "larger friction"),
        ("Hopper-v5", "model.opt.wind", "scale", "It is 0 in this model"),
        ("Hopper-v5", "data.qpos[1]", "set", "reset overwrites it"),
    ],
)
def test_a_target_that_does_nothing_gets_a_warning(env, target, mode, message):
    assert run(env, {target: 0.5}, mode) == run(env, {})
    (warning,) = warnings(env, {target: 0.5}, mode)
    assert message in warning and target in warning


@pytest.mark.parametrize(
    ("env", "target", "message"),
    [
        ("Pendulum-v1", "max_torque", "action space keeps its bounds"),
        ("MountainCar-v0", "goal_position", "cannot be reached"),
        ("Hopper-v5", 'model.geom("foot_geom").size[0]', "only when it compiles"),
    ],
)
def test_a_target_that_does_half_its_job_gets_a_warning(env, target, message):
    (warning,) = warnings(env, {target: 2.0}, "scale")
    assert message in warning


@pytest.mark.parametrize(
    ("env", "values"),
    [
        ("LunarLander-v3", {"enable_wind": True, "wind_power": 20.0}),
        ("Hopper-v5", {'model.geom("floor").friction[0]': 5.0}),
    ],
)
def test_no_warning_once_the_target_works(env, values):
    assert run(env, values) != run(env, {})
    assert warnings(env, values) == []


@pytest.mark.parametrize(
    ("env", "target", "message"),
    [
        ("CartPole-v1", "lenght", "Did you mean 'length'"),
        ("CartPole-v1", "options.length", "no reset option 'length'. It reads low and high"),
        ("FrozenLake-v1", "is_slippery", "target: kwargs.is_slippery"),
        ("Hopper-v5", "ctrl_cost_weight", "Did you mean '_ctrl_cost_weight'"),
        ("Hopper-v5", "model.body_mas", "Did you mean 'body_mass'"),
        ("Hopper-v5", 'model.body("toros").mass', "no body 'toros'. Did you mean 'torso'"),
        ("Hopper-v5", 'model.body("torso")', "not a value"),
    ],
)
def test_an_unknown_target_is_refused_with_the_nearest_names(env, target, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        make(env, {target: 1.0})
