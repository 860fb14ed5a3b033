"""How many threads a run's maths get, before and after its networks are known."""

import os
from contextlib import AbstractContextManager
from itertools import pairwise

from etude.host import xla
from etude.settings import Settings
from etude.settings.behavior import BehaviorSettings


def in_case_jax_starts(settings: Settings) -> AbstractContextManager[None]:
    """For making the environment, with a guess that needs none of its spaces."""
    multiplications = max(
        it.hyperparameters.batch_size
        * it.hyperparameters.torsos
        * sum(before * after for before, after in pairwise(it.network_settings.widths))
        for own in settings.trained.values() or [settings.default_settings or BehaviorSettings()]
        for it in [BehaviorSettings() if own.is_unread else own]
    )
    guess = settings.threads or within_share(xla.threads_for(multiplications))
    return xla.in_case_jax_starts(settings.device, guess)


def within_share(threads: int) -> int:
    """A sweep tells each trial its share of the cores."""
    return min(threads, int(os.environ.get("ETUDE_MAX_THREADS", threads)))
