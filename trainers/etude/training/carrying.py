"""Taking up again what an earlier resume's settings had no place for."""

import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

from etude.inference.saved import SavedPolicy
from etude.runs.archive import Damaged
from etude.runs.checkpoints import Checkpoint, read_checkpoint, set_aside
from etude.runs.folder import RunFolder
from etude.settings import Settings
from etude.training.changes import is_same_task
from etude.training.state import Best
from etude.training.writer import RunWriter

log = logging.getLogger(__name__)


def best_for_task(
    best: Best | None, saved: SavedPolicy, writer: RunWriter, settings: Settings
) -> tuple[Best | None, list[dict[str, Any]]]:
    """The behavior's best result on the task of today's settings, and the other bests as they are stored."""
    others = list(writer.earlier_bests)
    if best and is_same_task(saved.settings, settings):
        return best, others
    if best:
        policy = replace(saved, behaviors=best.behaviors).to_data(writer.home)
        others.append({"behavior": saved.name, "metric": best.metric, "score": best.score, "policy": policy})
    for number, other in enumerate(others):
        earlier = SavedPolicy.from_data(other["policy"], writer.folder.path)
        if other["behavior"] == saved.name and is_same_task(earlier.settings, settings):
            log.warning("The task is an earlier one again, so step %d is again the best.", earlier.steps)
            del others[number]
            return Best(other["metric"], other["score"], earlier.behaviors), others
    if best:
        log.warning(
            "The task has changed, so the best checkpoint is chosen anew from here on. The best so far, at "
            "step %d, stays in %s, and counts again if the task is changed back.",
            best.steps,
            writer.folder.checkpoints_set_aside,
        )
    return None, others


def with_replay(checkpoint: Checkpoint, folder: RunFolder, settings: Settings) -> Checkpoint:
    """If `save_replay_buffer` was turned off and now on again, with the replay from before."""

    for name, behavior in settings.trained.items():
        if (
            getattr(behavior.hyperparameters, "save_replay_buffer", False)
            and not _trainer(checkpoint, name)["replay"]
        ):
            _take_older_replay(checkpoint, folder, name)
    return checkpoint


def _take_older_replay(checkpoint: Checkpoint, folder: RunFolder, name: str) -> None:
    for path in (it for it in set_aside(folder) if int(it.stem) <= checkpoint.policy["steps"]):
        with suppress(Damaged):
            if replay := _trainer(read_checkpoint(path), name)["replay"]:
                log.warning("This resume is not exact: its replay buffer is the older one of %s.", path)
                _trainer(checkpoint, name)["replay"] = replay | {"continues": False}
                checkpoint.resume["exact"] = False
                return


def _trainer(checkpoint: Checkpoint, name: str) -> Any:
    return checkpoint.resume["behaviors"][name]["trainer"]
