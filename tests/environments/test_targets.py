"""What each kind of target really delivers to an environment."""

import copy
from typing import ClassVar

import gymnasium
import numpy as np
import pytest

from etude.environments.making import EnvConfig, Environment
from etude.errors import SettingsError
from etude.settings.parameters import Lesson, Parameter
from etude.settings.references import Reference
from etude.settings.samplers import Constant, Uniform

MODULE_CONFIG = {"lanes": 2}


class Probe(gymnasium.Env):
    """Its reset reports all that it holds."""

    action_space = gymnasium.spaces.Discrete(2)
    torques: ClassVar = [1.0, 2.0]

    def __init__(self, size=4, width=1, config=None):
        self.observation_space = gymnasium.spaces.Box(0, size, (width,))
        self.size = size
        self.speed = 2.0
        self.position = 0.0
        self.config = config or {"lanes": 3, "road": {"grip": 1.0}}
        self.common = MODULE_CONFIG
        self.grid = np.array([[1.0, 2.0], [3.0, 4.0]])
        self.counts = np.array([1, 2])
        self.goal = (5.0, 6.0)

    @property
    def area(self):
        return self.size**2

    def reset(self, *, seed=None, options=None):
        self.position = 0.0
        held = {**vars(self), "torques": self.torques, "grid": self.grid.tolist(), "options": options}
        return np.zeros(1), copy.deepcopy(held)


class Receiver(Probe):
    def set_parameters(self, values):
        self.received = values


class Counting(gymnasium.Wrapper):
    """Counts episodes, and forwards unknown names as wrappers written for the older Gym do."""

    def __init__(self, env):
        super().__init__(env)
        self.episodes = [0]
        self.noise = 0.0

    def __getattr__(self, name):
        return getattr(self.env, name)

    def reset(self, **kwargs):
        self.episodes[0] += 1
        observation, info = self.env.reset(**kwargs)
        return observation, info | {"episodes": self.episodes[0], "noise": self.noise}

    def get_state(self):
        return self.episodes

    def set_state(self, state):
        self.episodes = state


COUNTING = (Reference(name=f"{__file__}:Counting"),)


def parameter(*targets, values=(1,), **options):
    samplers = [value if isinstance(value, Uniform) else Constant(value=value) for value in values]
    return Parameter(
        curriculum=[
            Lesson(name=str(i), value=each, completion_criteria={}) for i, each in enumerate(samplers)
        ],
        target=targets,
        **options,
    )


def make(env="Probe", wrappers=(), env_kwargs=None, **parameters):
    return Environment(
        EnvConfig(f"{__file__}:{env}", env_kwargs or {}, wrappers=wrappers, parameters=parameters)
    )


def held(environment, **values):
    return environment.reset(0, values)[1]


def warnings(environment, **values):
    environment.reset(0, values)
    return environment.warnings(values)


@pytest.mark.parametrize(
    ("target", "mode", "value", "key", "expected"),
    [
        ("speed", "set", 7.0, "speed", 7.0),
        ("speed", "scale", 1.5, "speed", 3.0),
        ("size", "scale", 2, "size", 8),
        ("config.road.grip", "set", 0.5, "config", {"lanes": 3, "road": {"grip": 0.5}}),
        ("config['lanes']", "set", 5, "config", {"lanes": 5, "road": {"grip": 1.0}}),
        ("grid", "set", 9, "grid", [[9, 9], [9, 9]]),
        ("grid", "scale", 2.0, "grid", [[2, 4], [6, 8]]),
        ("grid[:,0]", "scale", 10, "grid", [[10, 2], [30, 4]]),
        ("grid[-1]", "set", [7, 8], "grid", [[1, 2], [7, 8]]),
        ("grid[0][1]", "set", 0.5, "grid", [[1, 0.5], [3, 4]]),
        ("goal[1]", "scale", 2.0, "goal", (5.0, 12.0)),
        ("goal", "scale", 2.0, "goal", (10.0, 12.0)),
        ("torques", "scale", 3.0, "torques", [3.0, 6.0]),
        ("torques[0:1]", "set", 3.0, "torques", [3.0, 2.0]),
        ("options.config.lanes", "set", 5, "options", {"config": {"lanes": 5}}),
        ("kwargs.size", "set", 9, "size", 9),
        ("kwargs.size", "scale", 3, "size", 12),
        ("kwargs.config.lanes", "set", 5, "config", {"lanes": 5}),
    ],
)
def test_a_value_arrives_does_not_compound_and_is_undone_when_left_out(target, mode, value, key, expected):
    environment = make(x=parameter(target, mode=mode))
    for _ in range(2):
        arrived = held(environment, x=value)[key]
        assert arrived == expected and type(arrived) is type(expected)
    assert held(environment)[key] == held(make())[key]


def test_the_default_target_is_the_name_and_a_list_shares_one_value():
    info = held(make(speed=parameter(), x=parameter("size", "options.a")), speed=5.0, x=6, removed=1)
    assert (info["speed"], info["size"], info["options"]) == (5.0, 6, {"a": 6})


def test_two_parameters_may_scale_one_array():
    environment = make(all=parameter("grid", mode="scale"), row=parameter("grid[0]", mode="scale"))
    held(environment, all=7, row=7)
    assert held(environment, all=2, row=10)["grid"] == [[20, 40], [6, 8]]


def test_instances_share_neither_a_classs_list_nor_the_kwargs():
    parameters = {"x": parameter("torques[0]", "config.lanes")}
    first, second = (make(env_kwargs={"config": MODULE_CONFIG}, **parameters) for _ in range(2))
    assert warnings(first, x=9) == []
    _, info = second.env.reset()
    assert (info["torques"], info["config"]) == ([1.0, 2.0], {"lanes": 2})


def test_a_value_goes_to_the_layer_that_owns_it():
    info = held(make(wrappers=COUNTING, noise=parameter(), speed=parameter()), noise=0.1, speed=5.0)
    assert (info["noise"], info["speed"]) == (0.1, 5.0)


def test_set_parameters_receives_every_value_and_written_targets_still_apply():
    environment = make("Receiver", COUNTING, level=parameter(), speed=parameter(), x=parameter("size"))
    info = held(environment, level="hard", speed=9.0, x=7)
    assert info["received"] == {"level": "hard", "speed": 9.0, "x": 7}
    assert (info["speed"], info["size"]) == (2.0, 7)


def test_a_rebuild_happens_only_on_a_change_and_keeps_state_and_other_targets():
    environment = make(wrappers=COUNTING, x=parameter("kwargs.size"), speed=parameter(mode="scale"))
    held(environment, x=5, speed=2.0)
    before = environment.env
    held(environment, x=5, speed=2.0)
    assert environment.env is before
    info = held(environment, x=6, speed=2.0)
    assert (info["size"], info["speed"], info["episodes"]) == (6, 4.0, 3)


def test_a_state_is_a_snapshot_that_another_instance_can_take():
    first, second = make(wrappers=COUNTING), make(wrappers=COUNTING)
    held(first)
    state = first.get_state()
    held(first)
    second.set_state(state)
    assert held(second)["episodes"] == 2 and state == [[1]]
    assert make().get_state() is None
    with pytest.raises(SettingsError, match="Restore the wrappers"):
        make().set_state(state)


def test_an_argument_that_changes_the_spaces_is_refused_before_its_lesson():
    environment = make(x=parameter("kwargs.width", values=[1, 2]))
    with pytest.raises(SettingsError, match="changes its observation space"):
        warnings(environment, x=1)
    with pytest.raises(SettingsError, match="changes its observation space"):
        held(environment, x=2)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (parameter("sped"), r"environment_parameters\.x \(target sped\).*Did you mean 'speed'"),
        (parameter("width"), r"use `target: kwargs\.width`"),
        (parameter("config.lane"), "no key 'lane'. Did you mean 'lanes'"),
        (parameter("grid[5]"), "index does not fit"),
        (parameter("speed + 1"), "not a path"),
        (parameter("grid[0"), "not a path"),
        (parameter("config.__class__"), "not a path"),
        (parameter("config.pop('lanes').real"), "calls nothing but"),
        (parameter("reset"), "names a method"),
        (parameter("area"), "cannot be set"),
        (parameter("grid", values=[1, [1, 2, 3]]), r"\[1, 2, 3\] cannot replace"),
        (parameter("speed", values=["0,5"]), "text, not a number"),
        (parameter("counts[0]", values=[1, Uniform()]), "integer: true"),
        (parameter("config", mode="scale"), "multiplies numbers"),
        (parameter("options.a", mode="scale"), "no value to scale"),
        (parameter("kwargs.sise"), "no argument 'sise'. Did you mean 'size'"),
        (parameter("kwargs.config.lanes", mode="scale"), "no default to scale"),
    ],
)
def test_an_unusable_target_is_refused_when_the_environment_is_made(x, message):
    with pytest.raises(SettingsError, match=message):
        make(x=x)


@pytest.mark.parametrize(
    ("env", "x", "message"),
    [
        ("Probe", parameter("position"), "reset overwrites it"),
        ("Probe", parameter("common.lanes"), "All instances share"),
        ("Receiver", parameter(mode="scale"), "needs a `target`"),
    ],
)
def test_a_target_that_will_not_work_gets_a_warning(env, x, message):
    (warning,) = warnings(make(env, x=x), x=2)
    assert message in warning
