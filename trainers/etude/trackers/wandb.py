"""Weights & Biases."""

import inspect
import os
from pathlib import PurePosixPath
from typing import Any

from etude.analysis.run import Run
from etude.errors import SettingsError
from etude.text.messages import did_you_mean
from etude.trackers.tracker import Tracker

_OURS = {"id", "resume", "reinit", "config", "allow_val_change"}
_VARIABLES = {"project": "WANDB_PROJECT", "name": "WANDB_NAME", "group": "WANDB_RUN_GROUP"}
_SETTINGS = {
    "console": "off",  # capturing it would garble the live panel
    "quiet": True,
    "finish_timeout": 300,  # seconds; by default it waits for ever for a server that has gone
}


class Wandb(Tracker):
    """Takes the keywords of `wandb.init`, such as `project`, `entity`, `tags` and `mode`."""

    package = "wandb"

    def __init__(self, **options: Any) -> None:
        super().__init__()
        import wandb

        known = inspect.signature(wandb.init).parameters.keys() - _OURS
        for name in options.keys() - known:
            why = "Etude sets it." if name in _OURS else f"wandb.init has none.{did_you_mean(name, known)}"
            raise SettingsError(f"etude.trackers:Wandb takes no {name!r}: {why}")
        self._options = options

    def _open(self, run: Run, identity: str, settings: dict[str, Any]) -> int:
        import wandb

        folder = PurePosixPath(run.id).parent
        defaults = {"project": "etude", "name": run.id, "group": str(folder) if folder.parts else None}
        defaults = {key: it for key, it in defaults.items() if _VARIABLES[key] not in os.environ}
        options: dict[str, Any] = defaults | self._options
        options["settings"] = _SETTINGS | dict(self._options.get("settings", {}))
        wandb.setup(wandb.Settings(login_timeout=1))  # nobody may be there to answer a prompt for a key
        self._tracked = wandb.init(
            id=identity,
            resume="allow",
            reinit="create_new",
            config=settings,
            allow_val_change=True,
            **options,
        )
        if self._tracked.offline or self._tracked.disabled:  # with no server to ask, a kill may lose any row
            return int(self._read_note(run).get("closed_at", 0))
        return int(self._tracked.step) - 1

    def _log(self, values: dict[str, Any], step: int) -> None:
        self._tracked.log(values, step=step, commit=True)

    def _close(self, run: Run) -> None:
        is_offline = self._tracked.offline
        self._tracked.finish(exit_code=int(run.status == "failed"))
        if is_offline:
            self._write_note(run, self._read_note(run) | {"closed_at": self._sent})
