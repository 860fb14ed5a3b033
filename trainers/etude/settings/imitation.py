"""The settings of learning from demonstrations."""

from typing import Any

from pydantic import Field

from etude.settings.base import Section, setting
from etude.settings.values import Count, DataPath, Fraction, Natural, NonNegative


def demo_path() -> Any:
    return Field(description="A Minari dataset's folder, a `.demo` file, or a folder of those files")


class BehavioralCloning(Section):
    lenient = True

    demo_path: DataPath = demo_path()
    pretrain_steps: Natural = setting(0, "Gradient steps before any sampling")
    steps: Natural = setting(
        0, "Steps of the run over which its learning rate falls to 0; 0 keeps it for ever"
    )
    strength: NonNegative = setting(1.0, "Its learning rate, as a multiple of the trainer's first")
    batch_size: Count | None = setting(None, "Steps in each gradient step; null is the trainer's")
    num_epoch: Count | None = setting(None, "Passes after each update of PPO or POCA; null is 3")
    samples_per_update: Natural = setting(0, "The most steps in each pass; 0, or less than a batch, is all")


class DemonstrationsInReplay(Section):
    demo_path: DataPath = demo_path()
    share: Fraction = setting(0.5, "The part of each batch that is drawn from them")
