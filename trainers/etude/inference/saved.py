"""A checkpoint's `policy/`: all that it takes to act, to score and to export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from etude.core.spaces import Leaf, Spaces
from etude.networks.actor import Actor
from etude.networks.layers import Weights
from etude.runs.behaviors import chosen_behavior
from etude.runs.checkpoints import read_policy
from etude.runs.code_copy import warn_of_changes
from etude.runs.location import enclosing, followed
from etude.settings import Settings, for_saving, to_plain
from etude.settings.behavior import BehaviorSettings, NetworkSettings
from etude.settings.loading import load_saved


class SavedBehavior(NamedTuple):
    steps: int
    actor: Actor
    weights: Weights


@dataclass(frozen=True)
class SavedPolicy:
    """Every trained behavior of a run at one moment, and which of them is meant."""

    settings: Settings
    behaviors: Mapping[str, SavedBehavior]
    name: str
    fixed: Mapping[str, SavedBehavior] = field(default_factory=dict)  # other runs', that played as a `policy`

    @property
    def steps(self) -> int:
        """The run's, which name its checkpoints."""
        return sum(own.steps for own in self.behaviors.values())

    @property
    def spaces(self) -> dict[str, Spaces]:
        return {name: own.actor.spaces for name, own in self.behaviors.items()}

    @property
    def behavior(self) -> BehaviorSettings:
        return self.settings.behaviors[self.name]

    @property
    def actor(self) -> Actor:
        return self.behaviors[self.name].actor

    @property
    def weights(self) -> Weights:
        return self.behaviors[self.name].weights

    def of(self, name: str) -> "SavedPolicy":
        """With the behavior meant that is to act for this one: its namesake, or else the only one."""
        return self.chosen(name if len(self.behaviors) > 1 else None)

    def chosen(self, name: str | None) -> "SavedPolicy":
        """With this behavior meant. Of several, one must be named."""
        return replace(self, name=chosen_behavior(name, list(self.behaviors)))

    def to_data(self, folder: Path) -> dict[str, Any]:
        """`folder` is the run's, from which the settings' paths are found again after a move."""
        return {
            "steps": self.steps,
            "folder": str(folder),
            "settings": to_plain(for_saving(self.settings)),
            "behaviors": {name: _behavior_to_data(own) for name, own in self.behaviors.items()},
        } | ({"fixed": {name: _fixed_to_data(own) for name, own in self.fixed.items()}} if self.fixed else {})

    @classmethod
    def read(cls, archive: Path) -> "SavedPolicy":
        saved = cls.from_data(read_policy(archive), enclosing(archive), say=True)
        if any(own.actor.torso.encoder for own in saved.behaviors.values()):  # which runs as it is now
            warn_of_changes(archive, only_code=True)
        return saved

    @classmethod
    def from_data(cls, data: dict[str, Any], folder: Path | None, say: bool = False) -> "SavedPolicy":
        """`folder` is where its run is now, if it lies in one. The first behavior is meant."""
        plain = followed(data["settings"], data.get("folder"), folder, say) if folder else data["settings"]
        settings = load_saved(plain)
        behaviors = {
            name: _behavior_from_data(data["behaviors"][name], own.network_settings, settings.import_paths)
            for name, own in settings.trained.items()
        }
        fixed = {}
        for name, own in data.get("fixed", {}).items():
            code = {"network": own["network_settings"], "import_paths": list(own.get("import_paths", ()))}
            code = followed(code, data.get("folder"), folder, say) if folder else code
            fixed[name] = _behavior_from_data(
                own, NetworkSettings.model_validate(code["network"]), code["import_paths"]
            )
        return cls(settings, behaviors, next(iter(behaviors)), fixed)


def _fixed_to_data(own: SavedBehavior) -> dict[str, Any]:
    network = own.actor.torso.settings.model_dump(mode="json", exclude_none=True)
    paths = {"import_paths": list(own.actor.import_paths)} if own.actor.torso.encoder else {}
    return _behavior_to_data(own) | {"network_settings": network} | paths


def _behavior_to_data(own: SavedBehavior) -> dict[str, Any]:
    spaces = {
        "observations": tuple(map(_leaf_to_data, own.actor.spaces.observations)),
        "actions": tuple(map(_leaf_to_data, own.actor.spaces.actions)),
    }
    return {"steps": own.steps, "head": own.actor.head, "spaces": spaces, "weights": own.weights}


def _behavior_from_data(
    data: dict[str, Any], network: NetworkSettings, import_paths: Sequence[str]
) -> SavedBehavior:
    spaces = Spaces(
        *(tuple(map(_leaf_from_data, data["spaces"][key])) for key in ("observations", "actions"))
    )
    return SavedBehavior(
        data["steps"], Actor(spaces, network, data["head"], import_paths=import_paths), data["weights"]
    )


def _leaf_to_data(leaf: Leaf) -> dict[str, Any]:
    return {
        "path": leaf.path,
        "kind": leaf.kind,
        "shape": leaf.shape,
        "dtype": leaf.dtype,
        "low": leaf.low,
        "high": leaf.high,
        "given": leaf.given,
        "origin": leaf.origin,
        "open_ended": leaf.open_ended,
        "limits": leaf.limits,
    } | ({"channels_first": True} if leaf.channels_first else {})


def _leaf_from_data(data: dict[str, Any]) -> Leaf:
    declared = data["path"], data["kind"], data["shape"], data["dtype"], data["low"], data["high"]
    treatment = data.get("given", ""), data.get("origin", ()), data.get("open_ended", ())
    return Leaf(*declared, *treatment, data.get("channels_first", False), data.get("limits", ()))
