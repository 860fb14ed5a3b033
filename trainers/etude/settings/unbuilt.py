"""ML-Agents' sections that Etude reads and checks, but that have no effect or that `learn` refuses."""

from etude.settings.base import Section
from etude.settings.values import Count, Flag, Name, Natural, NonNegative, Number, Whole


class EngineSettings(Section):
    width: Whole = 84
    height: Whole = 84
    quality_level: Whole = 5
    time_scale: Number = 20.0
    target_frame_rate: Whole = -1
    capture_frame_rate: Whole = 60
    no_graphics: Flag = False
    no_graphics_monitor: Flag = False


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
