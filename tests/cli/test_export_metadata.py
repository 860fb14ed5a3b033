"""The metadata of an exported file, as a program with no Etude reads it."""

import json
import shutil
from pathlib import Path

import onnx

from tests.support.running import ROOT, tiny
from tests.support.scoring import as_run, invoke, untrained

SHOP = """
import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

class Shop(gym.Env):
    observation_space = Dict(
        day=Discrete(7, start=1),
        legal=gym.spaces.MultiBinary(7),
        shelf=Dict(stock=Box(0, np.float32([[5, 9], [np.inf, 2.5]])), trend=Box(-np.inf, np.inf, (3,))),
    )
    action_space = Dict(open=Discrete(2), price=Box(0.5, 4, (2,)), staff=MultiDiscrete([2, 3]))

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample() | {"legal": np.ones(7, np.int8)}, {}
"""


def exported(run):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    model = onnx.load(invoke("export", run).stdout.strip())
    return {entry.key: json.loads(entry.value, parse_constant=refuse) for entry in model.metadata_props}


def described(parts, *keys):
    return [tuple(part[key] for key in keys) for part in parts]


def test_each_part_has_its_key_type_and_bounds():
    Path("shop.py").write_text(SHOP)
    found = exported(as_run(untrained(tiny(env="shop.py:Shop", env_settings={"action_mask_key": "legal"}))))
    keys = "key", "shape", "dtype", "kind", "low", "high"
    assert described(found["observations"].values(), *keys) == [
        (["day"], [], "int64", "discrete", 1, 7),
        (["shelf", "stock"], [2, 2], "float32", "continuous", 0, [[5, 9], [None, 2.5]]),
        (["shelf", "trend"], [3], "float32", "continuous", None, None),
    ]
    assert described(found["actions"], *keys) == [
        (["open"], [], "int64", "discrete", 0, 1),
        (["price"], [2], "float32", "continuous", 0.5, 4),
        (["staff"], [2], "int64", "discrete", 0, [1, 2]),
    ]
    assert described(found["actions"], "output", "deterministic_output", "columns") == [
        ("discrete_actions", "deterministic_discrete_actions", [0, 1]),
        ("continuous_actions", "deterministic_continuous_actions", [0, 2]),
        ("discrete_actions", "deterministic_discrete_actions", [1, 3]),
    ]
    assert found["action_mask_key"] == "legal"


def test_a_game_names_its_mask_although_no_setting_does():
    found = exported(as_run(untrained(tiny(env="pettingzoo.classic.tictactoe_v3:env"))))
    assert found["action_mask_key"] == "action_mask"


def test_a_run_that_stored_no_bounds_claims_none():
    found = exported(shutil.copytree(ROOT / "tests/resume/format1/ppo", "old"))
    assert found["observations"]["obs_0"].keys() == {"key", "shape", "dtype", "kind"}
    assert {"low", "high", "deterministic_output"} < found["actions"][0].keys()
