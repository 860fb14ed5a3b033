"""Evaluating during a run, beside training's environments or in turns with them."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from etude.errors import SettingsError
from etude.inference.evaluation import Evaluation, Played, opponent_of
from etude.inference.players import Lineup, find_player
from etude.inference.saved import SavedBehavior
from etude.inference.seating import Versus
from etude.settings import Settings

log = logging.getLogger(__name__)


@dataclass
class Evaluator:
    evaluation: Evaluation
    fixed: Lineup
    matches: Mapping[str, Versus]  # of the behaviors that have an opponent
    takes_turns: bool  # whether training's environments are closed meanwhile
    check_interrupt: Callable[[], None]

    def play(
        self, name: str, behaviors: Mapping[str, SavedBehavior], close_training: Callable[[], None]
    ) -> list[Played]:
        """What the behavior with this name did."""
        if self.evaluation.env_config.backend == "unity":  # whose player has a process of its own
            return self._play(name, behaviors)
        if not self.takes_turns:
            try:
                return self._play(name, behaviors)
            except SettingsError:  # it started before training did, so training's copies are in its way
                log.info("Evaluation cannot start beside training's environments, so they will take turns.")
                self.takes_turns = True
        close_training()
        return self._play(name, behaviors)

    def _play(self, name: str, behaviors: Mapping[str, SavedBehavior]) -> list[Played]:
        lineup, versus = Lineup.of(behaviors).beside(self.fixed), self.matches.get(name)
        games = self.evaluation.play(
            lineup, watch=lambda _: self.check_interrupt(), versus=versus, behavior=name
        )
        return [game.of(name) for game in games]


def matches_of(settings: Settings, results_dir: str) -> dict[str, Versus]:
    opponents = {name: opponent_of(settings, name) for name in settings.trained}
    return {
        name: Versus(name, find_player(opponent, results_dir, import_paths=settings.import_paths))
        for name, opponent in opponents.items()
        if opponent
    }
