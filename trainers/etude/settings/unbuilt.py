"""ML-Agents' section that Etude reads and checks, but that has no effect."""

from etude.settings.base import Section
from etude.settings.values import Name


class TorchSettings(Section):
    lenient = True

    device: Name | None = None
