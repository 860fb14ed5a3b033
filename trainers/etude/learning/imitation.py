"""What demonstrations add to the start of either trainer, and to its checkpoints."""

from collections.abc import Mapping
from typing import Any

from etude.compiled.architecture import Architecture
from etude.compiled.model import Model, TrainState
from etude.learning.cloning import Cloning
from etude.learning.demonstrations import Shown
from etude.networks.actor import Actor
from etude.networks.normalizer import Moments
from etude.settings.behavior import BehaviorSettings


class Imitation:
    def __init__(
        self, settings: BehaviorSettings, actor: Actor, architecture: Architecture, shown: Shown, seed: int
    ) -> None:
        self._architecture, self._network = architecture, architecture.acting_network
        self._for_policy = list(dict.fromkeys(own for section, own in shown.items() if section != "gail"))
        cloned = shown.get("behavioral_cloning")
        self.cloning = Cloning(settings, actor, architecture, cloned, seed) if cloned else None

    def start(self, model: Model, moments: Moments) -> tuple[Model, Moments, TrainState | None]:
        """A new normalizer begins with what the policy is about to learn from. The last is cloning's Adam."""
        for own in () if moments.samples else self._for_policy:
            for observations in own.observations():
                moments = self._architecture.observe(moments, observations)
        if not (self.cloning and (adam := self.load({}))):
            return model, moments, None
        model, adam, _ = self.cloning.pretrained(model, adam, self._architecture.normalizer(moments))
        return model, moments, adam

    def save(self, adam: TrainState | None) -> dict[str, Any]:
        return {"cloning": self._architecture.save_adam(self._network, adam)} if adam else {}

    def load(self, saved: Mapping[str, Any]) -> TrainState | None:
        return self._architecture.load_adam(self._network, saved.get("cloning")) if self.cloning else None
