"""Players as users name them: `random`, a run or a checkpoint, or `file.py:Name`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from etude.errors import SettingsError
from etude.inference.saved import SavedBehavior, SavedPolicy, find_policy
from etude.networks.actor import Actor
from etude.sampling.records import Player, Script
from etude.sampling.scripts import load_script

RANDOM = "random"


class Lineup(NamedTuple):
    """Who acts for each behavior."""

    players: Mapping[str, Player]
    actors: Mapping[str, Actor] = {}  # of the players that have weights

    @classmethod
    def of(cls, behaviors: Mapping[str, SavedBehavior], stochastic: bool = False) -> "Lineup":
        return cls(
            {name: Player(own.weights, deterministic=not stochastic) for name, own in behaviors.items()},
            {name: _sampling(own.actor) if stochastic else own.actor for name, own in behaviors.items()},
        )


class NamedPlayer(NamedTuple):
    """With neither a saved policy nor a script, it acts at random."""

    name: str
    checkpoint: Path | None = None
    saved: SavedPolicy | None = None
    script: Script | None = None

    def lineup(self, behaviors: Iterable[str], stochastic: bool = False) -> Lineup:
        """With it in every seat. A run's behavior need not have the name of the one that it plays."""
        if saved := self.saved:
            return Lineup.of({name: saved.behaviors[saved.of(name).name] for name in behaviors}, stochastic)
        return Lineup(
            dict.fromkeys(behaviors, Player({}, deterministic=bool(self.script), script=self.script))
        )


def find_player(
    text: str, results_dir: str, checkpoint: str | int = "last", import_paths: tuple[str, ...] = ()
) -> NamedPlayer:
    """A script is imported now, so that a mistake in it shows before anything is played."""
    if text == RANDOM:
        return NamedPlayer(text)
    if not any(map(os.path.isdir, (Path(text), Path(results_dir, text)))):
        if text.endswith(".py"):
            raise SettingsError(f"Name the player's function or class too, as in {text}:Name.")
        if ":" in text:
            load_script(script := Script(text, import_paths))
            return NamedPlayer(text, script=script)
    return NamedPlayer(text, *find_policy(text, results_dir, checkpoint))


def _sampling(actor: Actor) -> Actor:
    """Even if it was trained with `network_settings.deterministic`."""
    return Actor(actor.spaces, actor.torso.settings.model_copy(update={"deterministic": False}), actor.head)
