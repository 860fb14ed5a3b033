"""Taking up again what an earlier resume's settings had no place for."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from etude.inference.saved import SavedPolicy
from etude.runs.archive import Damaged
from etude.runs.checkpoints import Checkpoint, read_checkpoint, set_aside
from etude.runs.folder import RunFolder
from etude.settings import Settings
from etude.training.changes import is_same_task
from etude.training.history import History
from etude.training.state import Best
from etude.training.writer import RunWriter

log = logging.getLogger(__name__)


def best_for_task(
    best: Best | None, saved: SavedPolicy, writer: RunWriter, settings: Settings
) -> Best | None:
    """The behavior's best result on the task of today's settings. That of another waits in the history."""
    if best and is_same_task(saved.settings, settings):
        return best
    others = writer.history.earlier_bests
    if best:
        policy = replace(saved, behaviors=best.behaviors).to_data(writer.home)
        others.append({"behavior": saved.name, "metric": best.metric, "score": best.score, "policy": policy})
    for number, other in enumerate(others):
        earlier = SavedPolicy.from_data(other["policy"], writer.folder.path)
        if other["behavior"] == saved.name and is_same_task(earlier.settings, settings):
            log.warning("The task is an earlier one again, so step %d is again the best.", earlier.steps)
            del others[number]
            return Best(other["metric"], other["score"], earlier.behaviors)
    if best:
        log.warning(
            "The task has changed, so the best checkpoint is chosen anew from here on. The best so far, at "
            "step %d, stays in %s, and counts again if the task is changed back.",
            best.steps,
            writer.folder.checkpoints_set_aside,
        )
    return None


def restore_older_replay(
    checkpoint: Checkpoint, folder: RunFolder, settings: Settings, history: History
) -> None:
    """If `save_replay_buffer` was turned off and now on again, give the checkpoint the replay from before."""
    for name, behavior in settings.trained.items():
        trainer = checkpoint.resume["behaviors"][name]["trainer"]
        is_lacking = getattr(behavior.hyperparameters, "save_replay_buffer", False) and not trainer["replay"]
        if is_lacking and (found := _older_replay(folder, name, checkpoint.policy["steps"])):
            path, replay = found
            history.not_exact(f"its replay buffer is the older one of {path}")
            trainer["replay"] = replay | {"continues": False}


def _older_replay(folder: RunFolder, name: str, steps: int) -> tuple[Path, dict[str, Any]] | None:
    for path in (it for it in set_aside(folder) if int(it.stem) <= steps):
        with suppress(Damaged):
            own = read_checkpoint(path).resume["behaviors"].get(name)
            if own and own["trainer"]["replay"]:  # a Unity game may have shown the behavior only later
                return path, own["trainer"]["replay"]
    return None
