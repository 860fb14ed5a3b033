"""Vector environments whose right answers are known, in each autoreset mode."""

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space

from tests.support.games import Alone
from tests.support.probes import Endless


def ledgers(num_envs, mode, folder=None):
    """Only the first reset has a seed, so each copy draws its later ones."""

    class Reseeding(Alone):
        def reset(self, *, seed=None, options=None):
            self.seeds = self.seeds if seed is None else np.random.default_rng(seed)
            return super().reset(seed=int(self.seeds.integers(2**23)))

        def step(self, action):
            return super().step(int(action))

    return SyncVectorEnv([lambda: Reseeding(folder)] * num_envs, autoreset_mode=mode)


def endless(num_envs, mode, max_episode_steps):
    from gymnasium.wrappers import TimeLimit

    return SyncVectorEnv([lambda: TimeLimit(Endless(), max_episode_steps)] * num_envs, autoreset_mode=mode)


class Wages(VectorEnv):
    """Each step pays its copy's `wage` plus the shared `bonus`. An episode lasts 2 to 4 steps.

    It observes (step, wage). The action of the step's parity is forbidden. Its filler steps pay a fortune.
    """

    def __init__(self, num_envs, mode="NextStep", tip=0.0, breaks_at=None, render_mode=None):
        self.metadata = {"autoreset_mode": AutoresetMode(mode)}
        self.num_envs, self.tip, self.breaks_at = num_envs, tip, breaks_at
        self.single_observation_space = spaces.Box(0, np.inf, (2,))
        self.single_action_space = spaces.Discrete(3)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.wage, self.bonus = np.ones(num_envs), 0.0
        self.steps, self.lengths = np.zeros(num_envs, int), np.zeros(num_envs, int)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.restart(options["reset_mask"] if options else np.ones(self.num_envs, bool))
        return self.observe(), {}

    def restart(self, which):
        self.steps[which], self.lengths[which] = 0, self.np_random.integers(2, 5, which.sum())

    def observe(self):
        return np.stack([self.steps, self.wage], -1).astype(np.float32)

    def action_masks(self):
        return np.arange(3) != (self.steps % 2)[:, None]

    def step(self, actions):
        filler = self.steps == self.lengths
        assert (filler | (actions != self.steps % 2)).all()
        self.steps += 1
        self.restart(filler)
        ended, rewards = self.steps == self.lengths, np.where(filler, 1e6, self.wage + self.bonus + self.tip)
        if self.breaks_at:
            rewards[-1] = np.nan if self.steps[-1] == self.breaks_at else 0
        info = {"cost": {"fuel": np.where(filler, 1e6, 2.0)}, "odd": self.steps % 2 == 1}
        info |= {"last": self.steps.copy(), "_last": ended}
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            info |= {"final_obs": self.observe(), "final_info": dict(info)}
            self.restart(ended)
        return self.observe(), rewards, ended, np.zeros_like(ended), info

    def render(self):
        return [np.full((8, 8, 3), 60 * step, np.uint8) for step in self.steps]


class SavedWages(Wages):
    def get_state(self):
        return self.steps, self.lengths  # and not `np_random`, which Etude saves

    def set_state(self, state):
        self.steps, self.lengths = state


class OddWages(SavedWages):
    """With one habit that is unusual, or one mistake."""

    def __init__(self, num_envs, habit=None, mode="NextStep"):
        super().__init__(num_envs)
        self.habit, self.metadata = habit, {"autoreset_mode": mode}
        self.tables, self.pension = [np.zeros((2, 2)), np.zeros((2, 3))], np.ones(num_envs)

    def reset(self, **arguments):
        if self.habit == "forgets":
            self.wage = np.ones(self.num_envs)
        return super().reset(**arguments)

    def step(self, actions):
        was_over = self.steps == self.lengths
        *returned, info = super().step(actions)
        match self.habit:
            case "lists":
                return *returned, [{"cost": {"fuel": 2.0}, "last": step} for step in self.steps]
            case "shares":
                info |= {"bounds": np.zeros(2), "notes": []}
            case "columns":
                returned[1:] = [it[:, None] for it in returned[1:]]
            case "stays over":
                returned[2] = returned[2] | was_over
            case "final":
                info["final_obs"] = returned[0]
            case "four":
                del returned[3]
        return *returned, info


def four_wages():
    return Wages(4)


class ToldWages(SavedWages):
    def set_parameters(self, values, indices):
        self.wage[indices] = values["salary"]
