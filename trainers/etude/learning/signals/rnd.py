"""Random network distillation: the error in imitating a fixed random network (Burda et al. 2019)."""

import jax

from etude.compiled.model import Metrics
from etude.core.spaces import Observations, Spaces
from etude.learning.signals.batch import SignalBatch
from etude.networks.layers import Layers, Tensor
from etude.networks.torso import Torso
from etude.settings.behavior import RNDSignal

_SECTION = "reward_signals.rnd.network_settings"


def distillation_error(target: Tensor, prediction: Tensor) -> Tensor:
    """[batch, features] each -> [batch]. No gradient reaches the target."""
    return ((prediction - jax.lax.stop_gradient(target)) ** 2).sum(-1)


class RandomNetworkDistillation:
    episodic = False  # section 2.3
    metric_names: tuple[str, ...] = ("rnd_loss",)
    carried: tuple[str, ...] = ()

    def __init__(self, settings: RNDSignal, spaces: Spaces) -> None:
        self._target = Torso("rnd/target", spaces, settings.network_settings, _SECTION)
        self._predictor = Torso("rnd/predictor", spaces, settings.network_settings, _SECTION)

    def create(self, layers: Layers, observations: Observations) -> tuple[Tensor, Tensor]:
        return self._target.features(layers, observations), self._predictor.features(layers, observations)

    def reward(self, layers: Layers, before: Observations, actions: Tensor, after: Observations) -> Tensor:
        return distillation_error(*self.create(layers, after))

    def loss(self, layers: Layers, batch: SignalBatch) -> tuple[Tensor, Metrics]:
        before, actions, after, valid, _ = batch
        error = self.reward(layers, before, actions, after).mean(where=valid)
        return error, {"rnd_loss": error}
