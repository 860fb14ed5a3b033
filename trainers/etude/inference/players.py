"""Players as users name them: `random`, a run or a checkpoint, or `file.py:Name`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from etude.core.spaces import Spaces
from etude.environments.probing import Reader
from etude.errors import SettingsError
from etude.inference.finding import find_policy
from etude.inference.saved import SavedBehavior, SavedPolicy
from etude.networks.actor import Actor
from etude.sampling.records import Player, Script
from etude.sampling.scripts import load_script
from etude.settings import Settings
from etude.settings.behavior import NetworkSettings
from etude.settings.values import RANDOM


class Lineup(NamedTuple):
    """Who acts for each behavior."""

    players: Mapping[str, Player]
    actors: Mapping[str, Actor] = {}  # of the players that have weights

    @classmethod
    def of(cls, behaviors: Mapping[str, SavedBehavior], stochastic: bool = False) -> "Lineup":
        for own in behaviors.values():
            own.actor.check_fit(own.weights)
        return cls(
            {name: Player(own.weights, deterministic=not stochastic) for name, own in behaviors.items()},
            {name: own.actor.sampling() if stochastic else own.actor for name, own in behaviors.items()},
        )

    def beside(self, other: "Lineup") -> "Lineup":
        """With the other's players too, in place of any of its own for the same behaviors."""
        actors = {name: actor for name, actor in self.actors.items() if name not in other.players}
        return Lineup({**self.players, **other.players}, {**actors, **other.actors})

    @property
    def readers(self) -> dict[str, Reader]:
        return {name: "script" if player.script else None for name, player in self.players.items()}

    @property
    def spaces(self) -> dict[str, Spaces]:
        """Those that its weights were trained on."""
        return {name: actor.spaces for name, actor in self.actors.items()}

    def actor(self, behavior: str, spaces: Spaces) -> Actor:
        """A player with no weights gets one that has no memory, and takes images of any size."""
        return self.actors.get(behavior) or Actor(
            spaces, NetworkSettings(vis_encode_type="fully_connected"), "greedy"
        )


class NamedPlayer(NamedTuple):
    """With neither a saved policy nor a script, it acts at random."""

    name: str
    checkpoint: Path | None = None
    saved: SavedPolicy | None = None
    script: Script | None = None

    def lineup(self, behaviors: Iterable[str], stochastic: bool = False) -> Lineup:
        """With it in every seat. A run's behavior need not have the name of the one that it plays."""
        if self.saved:
            return Lineup.of({name: self.saved_for(name) for name in behaviors}, stochastic)
        return Lineup(
            dict.fromkeys(behaviors, Player({}, deterministic=bool(self.script), script=self.script))
        )

    def saved_for(self, behavior: str) -> SavedBehavior:
        assert self.saved is not None
        if len(self.saved.behaviors) > 1 and behavior not in self.saved.behaviors:
            names = ", ".join(self.saved.behaviors)
            raise SettingsError(f"{self.name} has several behaviors ({names}), and none named {behavior!r}.")
        return self.saved.behaviors[self.saved.of(behavior).name]


def find_player(
    text: str,
    results_dir: str,
    checkpoint: str | int = "last",
    import_paths: tuple[str, ...] = (),
    behavior: str | None = None,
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
    return NamedPlayer(text, *find_policy(text, results_dir, checkpoint, behavior))


def fixed_players(
    settings: Settings, results_dir: str, kept: Mapping[str, SavedBehavior]
) -> tuple[Lineup, dict[str, SavedBehavior]]:
    """Those of the behaviors that have a `policy`, and the weights among them.

    `kept` are weights that the run has stored, so that it does not depend on what becomes of other runs.
    """
    lineup, weights = Lineup({}), {}
    for name, behavior in settings.behaviors.items():
        if behavior.policy and name in kept:
            weights[name] = kept[name]
        elif behavior.policy:
            player = find_player(behavior.policy, results_dir, import_paths=settings.import_paths)
            if player.saved:
                weights[name] = player.saved_for(name)
            else:
                lineup = lineup.beside(player.lineup([name]))
    return lineup.beside(Lineup.of(weights)), weights
