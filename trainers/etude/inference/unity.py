"""Evaluating in Unity, where no episode can be started by itself."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from etude.environments.generators import globals_kept, seed_globals
from etude.environments.unity import launch
from etude.environments.unity.errors import Quit
from etude.environments.wrapping import Env
from etude.errors import SettingsError, TrainingError
from etude.host.imports import import_extra
from etude.inference.evaluation import LONGEST_EPISODE, Evaluation, Played, Watcher
from etude.inference.players import Lineup
from etude.inference.seating import Versus
from etude.inference.steps import Step
from etude.sampling.records import TrainingPlan
from etude.sampling.scripts import ScriptFailure
from etude.settings import Settings
from etude.settings.parameters import Parameter
from etude.settings.tree import Place
from etude.settings.unity import is_unity, parameter_refusals, refusals

if TYPE_CHECKING:
    from etude.environments.backends.unity import UnityEnvironments


class Editor:
    """Keeps Unity's editor in Play from one evaluation to the next."""

    environments: "UnityEnvironments | None" = None

    def close(self) -> None:
        if self.environments:
            self.environments.close()


def evaluation_of(
    settings: Settings,
    first_seed: int | None = None,
    parameters: Mapping[str, Parameter] = {},
    logs: Path | None = None,
    editor: Editor | None = None,
) -> Evaluation:
    """Of the kind that the environment needs. `logs` is a run's, while it trains."""
    if is_unity(settings):
        return UnityEvaluation(settings, first_seed, parameters, logs, editor)
    return Evaluation(settings, first_seed, parameters)


class UnityEvaluation(Evaluation):
    """Each `play` starts a player with the first seed, and scores the first games that begin in it."""

    def __init__(
        self,
        settings: Settings,
        first_seed: int | None,
        parameters: Mapping[str, Parameter],
        logs: Path | None,
        editor: Editor | None,
    ) -> None:
        super().__init__(settings, first_seed, parameters)
        self._settings = settings
        self._logs = logs
        self._editor = editor

    def check(self, lineup: Lineup, versus: Versus | None = None) -> list[str]:
        """Only what needs no player, as the editor's Play starts just one."""
        for module in ("grpc", "PIL"):
            import_extra(module, "unity", "Unity")
        alone = self._settings.env_settings.model_copy(update={"num_envs": 1, "env_args": ()})
        for path, why in refusals(
            self._settings.model_copy(update={"env_settings": alone, "evaluation": None})
        ):
            raise SettingsError(Place(path=path).say(why))
        for name, why in parameter_refusals(self.env_config.parameters):
            raise SettingsError(Place(path=("environment_parameters", name)).say(why))
        return []

    def play(
        self,
        lineup: Lineup,
        episodes: int | None = None,
        watch: Watcher = lambda _: None,
        render_mode: str | None = None,
        on_step: Callable[[Step], None] | None = None,
        versus: Versus | None = None,
        behavior: str | None = None,
    ) -> list[Played]:
        """There are fewer if the behavior stops taking part."""
        from etude.environments.backends.unity import UnityEnvironments
        from etude.environments.unity.pool import PlayerPool
        from etude.inference.unity_games import Games

        if render_mode == "rgb_array":
            raise SettingsError("Unity gives Etude no frames. --render shows the game in its own window.")
        assert behavior is not None
        own, count = self._settings.env_settings, episodes or self.episodes
        player = launch.for_evaluation(self._settings, self._logs, render_mode == "human")
        pool = PlayerPool([player], own.max_lifetime_restarts, own.max_episode_steps or LONGEST_EPISODE)
        plan = TrainingPlan(self.first_seed, replace(self._distribution, seed=self.first_seed))
        pool.has_played = self._logs is not None  # training's players have shown that the build works
        with globals_kept(), ExitStack() as stack:
            unity = UnityEnvironments(pool)
            if self._editor and not player.build:
                unity = self._editor.environments = self._editor.environments or unity
            else:
                stack.callback(unity.close)
            seed_globals(self.first_seed)
            games = Games(
                unity, self.env_config, plan, own.timeout_wait, lambda: watch(cast(Env, None)), bool(on_step)
            )
            played = []
            try:
                for number, (game, steps) in enumerate(games.play(lineup, behavior, count, versus)):
                    played.append(game)
                    self.played += 1
                    if on_step:
                        for step in steps:
                            on_step(step._replace(episode=number))
            except Quit as ending:
                if self._logs:
                    raise
                raise TrainingError(f"{ending}, before the evaluation was over.") from None
            except ScriptFailure as error:
                raise TrainingError(f"The player failed in an evaluation. {error}") from error
        return played
