"""Watching an environment's action mask from outside Etude."""

import gymnasium as gym


class Referee(gym.Wrapper):
    """Ends the run at the first forbidden action. With `hide_mask`, the control, it only counts them."""

    def __init__(self, env, hide_mask=False):
        super().__init__(env)
        self.hide_mask = hide_mask

    def reset(self, *, seed=None, options=None):
        observation, info = self.env.reset(seed=seed, options=options)
        self.forbidden = 0
        return observation, self._passed_on(info)

    def step(self, action):
        self.forbidden += not self.allowed[action]
        if self.forbidden and not self.hide_mask:
            raise ValueError(f"Action {action} is forbidden by the mask {self.allowed}.")
        *outcome, info = self.env.step(action)
        return *outcome, self._passed_on(info)

    def _passed_on(self, info):
        self.allowed = info["action_mask"]
        shown = {key: value for key, value in info.items() if key != "action_mask" or not self.hide_mask}
        return shown | {"forbidden": self.forbidden}
