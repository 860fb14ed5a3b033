from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple
from gymnasium.utils.env_checker import check_env

import etude
from etude.wrappers import ActionDelay, ActionNoise, ObservationDelay, ObservationNoise
from tests.support.running import clockless, tiny, weights

WRAPPERS = ObservationNoise, ActionNoise, ObservationDelay, ActionDelay


class Echo(gymnasium.Env):
    """It shows the step's number in an array that it reuses, and keeps the actions that it got."""

    observation_space = Box(-1e6, 1e6, (2,), np.float64)

    def __init__(self, action_space=None):
        self.action_space = action_space or Box(-100, 100, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen, self.got = np.zeros(2), []
        return self.seen, {}

    def step(self, action):
        self.seen += 1
        self.got.append(action)
        return self.seen, 0.0, False, False, {}


class Still(gymnasium.Env):
    action_space = Discrete(2)

    def __init__(self, space, observation):
        self.observation_space, self.observation = space, observation

    def reset(self, *, seed=None, options=None):
        return self.observation, {}


def observations(env, steps, seed=1):
    first = env.reset(seed=seed)[0].copy()
    return np.array([first, *(env.step(np.zeros(2, np.float32))[0].copy() for _ in range(steps))])


@pytest.mark.parametrize(("deviation", "expected"), [(0.5, [0.5, 0.5]), ([0, 3], [0, 3])])
def test_noise_has_the_deviation_that_is_asked_for(deviation, expected):
    seen = observations(ObservationNoise(Echo(), deviation), 4000) - np.arange(4001)[:, None]
    observations(ActionNoise(echo := Echo(), deviation), 4000)
    for noise in (seen, np.array(echo.got)):
        assert noise.std(0) == pytest.approx(expected, rel=0.05)
        assert noise.mean(0) == pytest.approx([0, 0], abs=0.15)
    assert abs(np.corrcoef(seen[:-1, 1], np.array(echo.got)[:, 1])[0, 1]) < 0.05


def test_noise_follows_the_episodes_seed_and_leaves_the_environments_draws_alone():
    env = ObservationNoise(Echo(), 1.0)
    first, other, again = (observations(env, 5, seed) for seed in (1, 2, 1))
    assert (first == again).all() and (first != other).all()
    assert env.np_random.random() == np.random.default_rng(1).random()


def test_noise_keeps_to_the_space_and_spares_what_is_no_measurement():
    space = Dict(
        action_mask=Box(0, 1, (2,)), eye=Box(0, 255, (50,), np.uint8), pair=Tuple([Discrete(9), Box(0, 1)])
    )
    clean = {"action_mask": np.float32([0, 1]), "eye": np.zeros(50, np.uint8), "pair": (4, np.float32([0.5]))}
    noisy = ObservationNoise(Still(space, clean), 20.0).reset(seed=1)[0]
    assert noisy in space and noisy["action_mask"].tolist() == [0, 1] and noisy["pair"][0] == 4
    assert 10 < noisy["eye"].max() < 100 and noisy["pair"][1][0] in (0, 1)


@pytest.mark.parametrize(
    ("delay", "expected"), [(0, [0, 1, 2, 3, 4]), (2, [0, 0, 0, 1, 2]), (0.8, [0, 0, 1, 2, 3])]
)
def test_a_late_observation_is_never_of_an_earlier_episode(delay, expected):
    env = ObservationDelay(Echo(), delay)
    assert [observations(env, 4)[:, 0].tolist() for _ in range(2)] == [expected] * 2


@pytest.mark.parametrize(
    ("space", "idle"), [(Box(-9, 9), 0), (Box(0.5, 9), 0.5), (Discrete(9, start=-2), 0), (MultiBinary(1), 0)]
)
def test_a_late_action_follows_idle_ones(space, idle):
    env = ActionDelay(echo := Echo(space), 2)
    for _ in range(2):
        env.reset(seed=1)
        for action in (1, 2, 3, 4):
            env.step(np.array([action]))
        assert np.hstack(echo.got).tolist() == [idle, idle, 1, 2]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("wrapper", [ActionDelay, ObservationDelay])
@pytest.mark.parametrize(("delay", "message"), [([1, 2], "one number of steps"), (-1, "0 or more")])
def test_a_delay_is_one_number_of_steps(wrapper, delay, message):
    with pytest.raises(etude.SettingsError, match=message):
        wrapper(Echo(), delay).reset()


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_each_passes_gymnasiums_checks(wrapper):
    env = wrapper(gymnasium.make("Pendulum-v1"), 1)
    check_env(env, skip_render_check=True)
    assert type(gymnasium.make(env.spec)) is wrapper


def disturbed(wrappers=WRAPPERS, env="Pendulum-v1", env_settings=None, **parameters):
    names = [f"etude.wrappers:{it.__name__}" for it in wrappers]
    own = {"wrappers": names, **(env_settings or {})}
    return tiny(env=env, env_settings=own, environment_parameters=parameters)


def uniform(high):
    return {"sampler_type": "uniform", "sampler_parameters": {"min_value": 0, "max_value": high}}


@pytest.mark.slow
def test_parameters_drive_them_the_same_with_workers_and_a_resume_and_not_at_all_at_zero(caplog):
    config = disturbed(
        observation_noise=[0.1, 0.1, 1], action_noise=uniform(1), observation_delay=uniform(3), action_delay=2
    )
    etude.learn(config, run_id="whole")
    assert "WARNING" not in caplog.text
    etude.learn(config, run_id="cut", overrides={"stop.timesteps_total": 512, "env_settings.num_workers": 2})
    assert etude.learn(config, run_id="cut", resume=True).resumed
    assert weights("results/cut") == weights("results/whole")
    etude.learn(disturbed(), run_id="zero")
    etude.learn(disturbed(()), run_id="plain")
    assert clockless("results/zero") == clockless("results/plain")
    assert weights("results/zero") != weights("results/whole")


def test_a_mask_under_any_key_stays_true():
    Path("lamps.py").write_text(LAMPS)
    own = {"action_mask_key": "legal"}
    config = disturbed(WRAPPERS[::2], "lamps.py:Lamps", own, observation_noise=1.0, observation_delay=1)
    assert etude.learn(config, run_id="a").results[-1]["episode_reward_min"] == 6


def test_they_are_driven_although_the_environment_takes_its_own_parameters():
    Path("lamps.py").write_text(f"{LAMPS}\n    def set_parameters(self, values):\n        pass\n")
    for noise in (0.0, 1.0):
        config = disturbed([ObservationNoise], "lamps.py:Lamps", observation_noise=noise, hue=1)
        etude.learn(config, run_id=f"at{noise:g}")
    assert weights("results/at0") != weights("results/at1")


LAMPS = """
import gymnasium as gym, numpy as np

class Lamps(gym.Env):
    observation_space = gym.spaces.Dict(legal=gym.spaces.Box(0, 1, (2,)), x=gym.spaces.Box(-9, 9))
    action_space = gym.spaces.Discrete(2)

    def seen(self):
        return {"legal": np.eye(2, dtype="f")[self.t % 2], "x": np.zeros(1, "f")}

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self.seen(), {}

    def step(self, action):
        reward, self.t = float(action == self.t % 2), self.t + 1
        return self.seen(), reward, self.t == 6, False, {}
"""


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (disturbed([ActionNoise], "CartPole-v1"), "ActionNoise needs a Box to add noise to"),
        (disturbed([ActionDelay], "Taxi-v4"), "ActionDelay cannot be used with action masks"),
        (disturbed([ActionDelay], "pettingzoo.classic.rps_v2:env"), "wraps one Gymnasium environment"),
        (disturbed(observation_noise=[1, 2]), "has 2 numbers. Give one, or one for each of 3"),
        (disturbed(action_delay=-1), "action_delay must be 0 or more, not -1"),
    ],
)
def test_what_cannot_work_is_refused(config, message):
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(config, run_id="a")
