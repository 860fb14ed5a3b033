"""ML-Agents' sections that Etude reads and checks, but that have no effect or that `learn` refuses."""

from etude.settings.base import Section
from etude.settings.values import Count, Name, Natural, NonNegative


class TorchSettings(Section):
    lenient = True

    device: Name | None = None


class BehavioralCloning(Section):
    lenient = True

    demo_path: Name
    steps: Natural = 0
    strength: NonNegative = 1.0
    samples_per_update: Natural = 0
    num_epoch: Count | None = None
    batch_size: Count | None = None
