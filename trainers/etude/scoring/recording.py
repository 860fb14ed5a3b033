"""`--record`: an evaluation's episodes as demonstrations."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from etude.core.seeding import reset_seed
from etude.errors import SettingsError
from etude.host.imports import import_extra
from etude.inference.steps import Step
from etude.scoring.contest import Contest
from etude.text.messages import listed, printable


class Recording:
    """Each agent's episode is written when it ends."""

    def __init__(self, folder: Path, force: bool, contests: Sequence[Contest]) -> None:
        if contests[1:]:
            names = printable(listed(contest.behavior for contest in contests))
            raise SettingsError(
                f"--record takes one behavior's episodes. Choose one of {names} with --behavior."
            )
        if contests[0].players[1:]:
            raise SettingsError("--record takes one player's episodes. Name one run, or one --policy.")
        import_extra("minari", "minari", "--record")
        from etude.demonstrations.writing import Dataset

        self._dataset = Dataset(folder, force)
        self._player = Path(contests[0].players[0].name).name
        self._running: dict[Hashable, list[Step]] = {}  # by agent
        self.episodes = 0
        # Not the evaluation's, or a run would be scored on what it learned from. Halved, to count up from.
        self.default_seed = reset_seed(contests[0].task.env_settings.seed, "recording", 0, 0) // 2

    def add(self, step: Step) -> None:
        from etude.demonstrations.writing import gymnasium_spaces

        steps = self._running[step.agent] = self._running.get(step.agent, []) if step.number else []
        steps.append(step._replace(info={}, next_observation=None))
        if step.terminated or step.truncated:
            masks = [it.masks[0] for it in steps if it.masks is not None]
            self._dataset.add(
                step.declared or gymnasium_spaces(step.spaces),
                [*(it.observation for it in steps), step.next_observation],
                [it.action for it in steps],
                [it.reward for it in steps],
                (step.terminated, step.truncated),
                None if step.masks is None else np.stack([*masks, step.masks[1]]),
            )
            del self._running[step.agent]
            self.episodes += 1

    def save(self) -> None:
        if not self.episodes:
            raise SettingsError(
                "--record: no episode of that behavior was played, so there is nothing to save."
            )
        self._dataset.save(self._player)

    def close(self) -> None:
        self._dataset.close()
