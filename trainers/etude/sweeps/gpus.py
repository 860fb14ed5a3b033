"""The GPUs that a sweep deals to its jobs. Nothing here starts CUDA, which would hold memory on each."""

import importlib.util
import itertools
import logging
import os
import re
import subprocess
from collections.abc import Sequence

from etude.errors import SettingsError
from etude.settings import Settings
from etude.text.messages import printable

log = logging.getLogger(__name__)

VARIABLE = "CUDA_VISIBLE_DEVICES"

_NAME = re.compile(r"[0-9]+|(GPU|MIG)-[\w/-]+")
_SECONDS_TO_LIST = 60


def learns_on_gpus(examples: Sequence[Settings]) -> bool:
    """Whether some trial would use a GPU that it sees. JAX does so only through a plugin."""
    devices = {settings.device for settings in examples}
    return "gpu" in devices or ("auto" in devices and importlib.util.find_spec("jax_plugins") is not None)


def visible_gpus() -> list[str]:
    """By the names that CUDA_VISIBLE_DEVICES takes. CUDA reads that list up to the first that is none."""
    if VARIABLE in os.environ:
        names = os.environ[VARIABLE].split(",")
    else:
        query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
        try:
            done = subprocess.run(query, capture_output=True, text=True, timeout=_SECONDS_TO_LIST, check=True)
        except (OSError, subprocess.SubprocessError):  # there is no driver
            return []
        names = done.stdout.splitlines()
    return list(itertools.takewhile(_NAME.fullmatch, map(str.strip, names)))


def gpus_to_deal(asked: Sequence[str] | None, examples: Sequence[Settings]) -> tuple[str, ...]:
    if asked is None:
        return tuple(visible_gpus()) if any(settings.device != "cpu" for settings in examples) else ()
    visible, is_confined = visible_gpus(), VARIABLE in os.environ
    for name in asked:
        if not _NAME.fullmatch(name):
            raise SettingsError(f"--gpus: {name!r} is not a GPU's number or UUID. Write it like --gpus 0,1.")
        if name not in visible and (is_confined or (visible and name.isdecimal())):
            source = VARIABLE if is_confined else "nvidia-smi"
            listed = printable(", ".join(visible)) or "none"
            raise SettingsError(f"--gpus: There is no GPU {name} to use. {source} lists {listed}.")
    if not visible:
        log.warning("--gpus was given, but nvidia-smi lists no GPU, so the trials may learn on the CPU.")
    return tuple(dict.fromkeys(asked))
