"""Finding the checkpoint that a user means, and loading its policy."""

import logging
import os
from pathlib import Path

from etude.errors import RunStateError, SettingsError
from etude.host.results_dir import default_results_dir
from etude.inference.policy import Policy
from etude.inference.saved import SavedPolicy
from etude.runs.archive import Damaged
from etude.runs.behaviors import chosen_behavior
from etude.runs.folder import RunFolder
from etude.runs.search import find_run
from etude.runs.status import Status
from etude.settings.values import whole

log = logging.getLogger(__name__)


def load_policy(
    run: str | os.PathLike[str],
    checkpoint: str | int = "last",
    *,
    behavior: str | None = None,
    trust_code: bool = False,
) -> Policy:
    """The policy in a run's or a checkpoint's folder. `checkpoint` is "last", "best" or its steps.

    `behavior` chooses one, where the run has trained several. `trust_code` lets it import the encoder that
    the run names, if it has one of its own.
    """
    saved = find_policy(run, default_results_dir(), checkpoint, behavior)[1].chosen(behavior)
    if (encoder := saved.actor.torso.encoder) and not (trust_code and encoder.code):
        raise SettingsError(
            f"This policy has an encoder of its own, and loading it runs the code of "
            f"{encoder.reference.name!r}. If you trust that, pass trust_code=True."
        )
    return Policy(saved.actor, saved.weights)


def find_policy(
    run: str | os.PathLike[str],
    results_dir: str | os.PathLike[str],
    checkpoint: str | int = "last",
    behavior: str | None = None,
) -> tuple[Path, SavedPolicy]:
    """A saved policy and the folder of its checkpoint. `run` may also be such a folder, or its `policy/`.

    Each behavior has its own best checkpoint, so where there are several, "best" needs a `behavior`.
    """
    choice = _choice(checkpoint)
    if archive := _archive_at(Path(run)):
        saved = SavedPolicy.read(archive)
        if choice not in ("last", saved.steps):
            raise SettingsError(
                f"{run} is the checkpoint at step {saved.steps}. To choose {choice}, name its run."
            )
        return Path(run).resolve(), saved
    *newer, oldest = _candidates(find_run(run, results_dir), choice, behavior)
    for path in newer:
        try:
            return path, SavedPolicy.read(path / "policy")
        except Damaged as damage:
            log.warning("%s. Trying the checkpoint before it.", damage)
    return oldest, SavedPolicy.read(oldest / "policy")


def find_policies(
    run: str | os.PathLike[str],
    results_dir: str | os.PathLike[str],
    checkpoint: str | int = "last",
    behavior: str | None = None,
) -> list[tuple[Path, SavedPolicy]]:
    """As `find_policy`, with each behavior meant in turn, or only this one."""
    if checkpoint == "best" and behavior is None and not _archive_at(Path(run)):
        status = Status.read(find_run(run, results_dir))
        if status and status.behaviors:
            return [it for name in status.behaviors for it in find_policies(run, results_dir, "best", name)]
    path, saved = find_policy(run, results_dir, checkpoint, behavior)
    return [(path, saved.chosen(name)) for name in (saved.behaviors if behavior is None else [behavior])]


def _archive_at(folder: Path) -> Path | None:
    for place in (folder / "policy", folder):
        if os.path.isfile(place / "manifest.json"):  # noqa: PTH113  Path.is_file raises on a long name
            return place
    return None


def _choice(checkpoint: str | int) -> str | int:
    if checkpoint in ("last", "best"):
        return checkpoint
    try:
        return whole(checkpoint)
    except ValueError:
        raise SettingsError(
            f"A checkpoint is 'last', 'best' or a number of steps such as 50000, not {checkpoint!r}."
        ) from None


def _candidates(folder: RunFolder, choice: str | int, behavior: str | None) -> list[Path]:
    steps = folder.checkpoint_steps()
    if not steps and any(folder.path.glob("*/*.pt")):
        raise pytorch_refusal(folder.path)
    if not steps:
        raise RunStateError(f"{folder.path} has no checkpoint.")
    if choice == "last":
        return [folder.checkpoint(step) for step in reversed(steps)]
    if choice == "best":
        status = Status.read(folder)
        names, best = list(status.behaviors) if status else [], None
        if status and names:
            best = status.behaviors[chosen_behavior(behavior if names[1:] else None, names)].best_checkpoint
        if best is None:
            raise RunStateError(
                f"{folder.path} has no best checkpoint, as no result had a value. Use 'last'."
            )
        choice = best
    if choice not in steps:
        raise RunStateError(
            f"{folder.path} has checkpoints at {', '.join(map(str, steps))}, not at {choice}."
        )
    return [folder.checkpoint(int(choice))]


def pytorch_refusal(path: Path) -> SettingsError:
    return SettingsError(
        f"{path} holds ML-Agents' PyTorch weights (.pt), which Etude cannot load. Start a new run."
    )
