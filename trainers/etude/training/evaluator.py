"""Evaluating during a run, beside training's environments or in turns with them."""

import logging
from collections.abc import Callable, Mapping

from etude.core.episode import EpisodeReport
from etude.errors import SettingsError
from etude.inference.evaluation import Evaluation
from etude.inference.players import Lineup
from etude.inference.saved import SavedBehavior

log = logging.getLogger(__name__)


class Evaluator:
    def __init__(
        self, evaluation: Evaluation, takes_turns: bool, check_interrupt: Callable[[], None]
    ) -> None:
        """With `takes_turns`, training's environments are closed meanwhile."""
        self._evaluation = evaluation
        self._takes_turns = takes_turns
        self._check_interrupt = check_interrupt

    def play(
        self, behaviors: Mapping[str, SavedBehavior], close_training: Callable[[], None]
    ) -> list[EpisodeReport]:
        if not self._takes_turns:
            try:
                return self._play(behaviors)
            except SettingsError:  # it started before training did, so training's copies are in its way
                log.info("Evaluation cannot start beside training's environments, so they will take turns.")
                self._takes_turns = True
        close_training()
        return self._play(behaviors)

    def _play(self, behaviors: Mapping[str, SavedBehavior]) -> list[EpisodeReport]:
        games = self._evaluation.play(Lineup.of(behaviors), watch=lambda _: self._check_interrupt())
        return [report for game in games for report in game]
