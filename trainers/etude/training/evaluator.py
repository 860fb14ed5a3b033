"""Evaluating during a run, beside training's environments or in turns with them."""

import logging
from collections.abc import Callable, Mapping

from etude.errors import SettingsError
from etude.inference.evaluation import Evaluation, Played, opponent_of
from etude.inference.players import Lineup, find_player
from etude.inference.saved import SavedBehavior
from etude.inference.seating import Versus
from etude.settings import Settings

log = logging.getLogger(__name__)


class Evaluator:
    def __init__(
        self,
        evaluation: Evaluation,
        fixed: Lineup,
        matches: Mapping[str, Versus],
        takes_turns: bool,
        check_interrupt: Callable[[], None],
    ) -> None:
        """`matches` are those of the behaviors that have an opponent.

        With `takes_turns`, training's environments are closed meanwhile.
        """
        self._evaluation = evaluation
        self._fixed = fixed
        self._matches = matches
        self._takes_turns = takes_turns
        self._check_interrupt = check_interrupt

    def having(self, matches: Mapping[str, Versus]) -> "Evaluator":
        return Evaluator(self._evaluation, self._fixed, matches, self._takes_turns, self._check_interrupt)

    def play(
        self, name: str, behaviors: Mapping[str, SavedBehavior], close_training: Callable[[], None]
    ) -> list[Played]:
        """What the behavior with this name did."""
        if self._evaluation.env_config.backend == "unity":  # whose player has a process of its own
            return self._play(name, behaviors)
        if not self._takes_turns:
            try:
                return self._play(name, behaviors)
            except SettingsError:  # it started before training did, so training's copies are in its way
                log.info("Evaluation cannot start beside training's environments, so they will take turns.")
                self._takes_turns = True
        close_training()
        return self._play(name, behaviors)

    def _play(self, name: str, behaviors: Mapping[str, SavedBehavior]) -> list[Played]:
        lineup, versus = Lineup.of(behaviors).beside(self._fixed), self._matches.get(name)
        games = self._evaluation.play(
            lineup, watch=lambda _: self._check_interrupt(), versus=versus, behavior=name
        )
        return [game.of(name) for game in games]


def matches_of(settings: Settings, results_dir: str) -> dict[str, Versus]:
    opponents = {name: opponent_of(settings, name) for name in settings.trained}
    return {
        name: Versus(name, find_player(opponent, results_dir, import_paths=settings.import_paths))
        for name, opponent in opponents.items()
        if opponent
    }
