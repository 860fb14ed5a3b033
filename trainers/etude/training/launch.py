"""Starting a run: deciding how, proving that it can work, and only then touching its folder."""

import logging
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from etude.analysis import Run
from etude.errors import RunStateError, SettingsError, TrainingError
from etude.inference.saved import SavedPolicy, find_policy, pytorch_refusal
from etude.runs.archive import check_storable
from etude.runs.checkpoints import Checkpoint, discard_newer
from etude.runs.claim import Claim
from etude.runs.files import write_whole
from etude.runs.folder import RunFolder
from etude.runs.status import Status
from etude.runs.timers import Timers
from etude.settings import Settings, dump, for_saving
from etude.text import printable
from etude.training import resuming
from etude.training.interrupts import Interrupter
from etude.training.loop import Loop
from etude.training.parts import Parts, assembled
from etude.training.state import Period, RunState, Totals

log = logging.getLogger(__name__)


class Monitor:
    """Watches a run for a display. Unlike a callback, it has no say in the run."""

    def started(self, loop: Loop) -> None: ...

    def result(self, row: Mapping[str, Any]) -> None: ...


def launch(
    settings: Settings,
    *,
    or_start: bool = False,
    callbacks: Sequence[object] = (),
    monitor: Monitor | None = None,
    interrupter: Interrupter | None = None,
) -> Run:
    """Train one behavior's settings. With `or_start`, a resume that finds no run starts one."""
    start, timers, monitor = settings.checkpoint_settings, Timers(), monitor or Monitor()
    claim = Claim(Path(start.results_dir), start.run_id)
    if start.resume and start.force:
        log.warning("Both resuming and --force were asked for. Resuming wins.")
    resumes = _resumes(claim, settings, or_start)
    with _naming_disk_faults(claim.folder), claim.if_it_exists():
        checkpoint = resuming.resumable(claim.folder) if resumes else None
        saved = checkpoint and SavedPolicy.from_data(checkpoint.policy)
        if checkpoint and saved:
            settings = resuming.inheriting(settings, saved.settings)
            if checkpoint.resume["finished"] and resuming.reopens(settings, saved):
                checkpoint.resume["finished"] = None
            elif checkpoint.resume["finished"] and _ended_cleanly(claim.folder):
                log.info("'%s' has already finished (%s).", claim.run_id, checkpoint.resume["finished"])
                return Run(claim.folder.path)
            resuming.refuse_misfits(settings, saved.settings)
        source = None if checkpoint else _initial_policy(settings, claim)

        with assembled(_seeded(settings), claim, callbacks, interrupter or Interrupter(), timers) as parts:
            state = _resumed(parts, checkpoint, saved) if checkpoint and saved else _fresh(parts, source)
            parts.reporter.check_keys(state, parts.callbacks.defines("on_train_result"))
            parts.interrupter.check()

            claim.hold()
            if _resumes(claim, settings, or_start) != resumes:
                raise RunStateError(f"Another process has just started or replaced the run '{claim.run_id}'.")
            if resumes:
                discard_newer(claim.folder, state.totals.steps)
            else:
                claim.trash()
            claim.create()
            write_whole(claim.folder.configuration, dump(for_saving(parts.settings)).encode())
            with _logging_to(claim.folder.log):
                if saved:
                    resuming.report_changes(parts.settings, saved.settings)
                _announce(parts, claim, state)
                loop = Loop(parts, state, monitor.result)
                timers.add_untimed("setup")
                monitor.started(loop)
                loop.run(already_saved=checkpoint is not None)
    return Run(claim.folder.path)


def _resumes(claim: Claim, settings: Settings, or_start: bool) -> bool:
    start, exists = settings.checkpoint_settings, claim.exists()
    if start.resume and not (exists or or_start):
        raise RunStateError(
            f"There is no run '{claim.run_id}' in {claim.results_dir} to resume. "
            "--resume-or-start starts one if there is none."
        )
    if exists and not (start.resume or start.force):
        raise RunStateError(
            f"The run '{claim.run_id}' already exists in {claim.results_dir}. Continue it with --resume, "
            "replace it with --force, or choose another --run-id."
        )
    return start.resume and exists


def _ended_cleanly(folder: RunFolder) -> bool:
    status = Status.read(folder)
    return status is not None and status.status == "finished"


def _seeded(settings: Settings) -> Settings:
    if settings.env_settings.seed != -1:
        return settings
    drawn = settings.env_settings.model_copy(update={"seed": secrets.randbits(31)})
    return settings.model_copy(update={"env_settings": drawn})


def _initial_policy(settings: Settings, claim: Claim) -> SavedPolicy | None:
    source = settings.checkpoint_settings.initialize_from or settings.behavior.init_path
    if source is None:
        return None
    if source.endswith(".pt"):
        raise pytorch_refusal(Path(source))
    path, policy = find_policy(source, claim.results_dir)
    if path.is_relative_to(claim.folder.path):
        raise RunStateError(
            f"The run '{claim.run_id}' cannot replace the run it starts from. Choose another --run-id."
        )
    for key in ("normalize", "activation"):
        if (used := getattr(policy.settings.behavior.network_settings, key)) != getattr(
            settings.behavior.network_settings, key
        ):
            raise SettingsError(
                f"The weights in {path} were trained with network_settings.{key}: {used}. Use the same."
            )
    log.info("Starting from the weights in %s.", path)
    return policy


def _fresh(parts: Parts, source: SavedPolicy | None) -> RunState:
    if source:
        resuming.refuse_other_spaces(parts.trainer.actor.spaces, source)
    position = parts.sampler.begin(parts.curriculum.distribution, 0)
    try:
        check_storable([history.env_state for history in position.histories])
    except TypeError as error:
        raise SettingsError(f"In what the environment's get_state returned, {error}.") from error
    trainer = parts.trainer.start(source.weights if source else None)
    return RunState(
        Totals(), Period(), trainer, position, parts.curriculum.get_state(), parts.callbacks.get_state(0)
    )


def _resumed(parts: Parts, checkpoint: Checkpoint, saved: SavedPolicy) -> RunState:
    resuming.refuse_other_spaces(parts.trainer.actor.spaces, saved)
    state = parts.storage.load(checkpoint)
    parts.curriculum.set_state(state.curriculum)
    parts.callbacks.set_state(state.callbacks, saved.steps)
    position = parts.sampler.restore(state.position, parts.curriculum.distribution, saved.steps)
    parts.storage.exact &= parts.sampler.exact
    return state._replace(position=position, curriculum=parts.curriculum.get_state())


def _announce(parts: Parts, claim: Claim, state: RunState) -> None:
    settings, steps = parts.settings, state.totals.steps
    log.info(
        "%s '%s': %s on %s, seed %d, %sto %s steps.",
        "Resuming" if parts.storage.resumed else "Training",
        claim.run_id,
        settings.behavior.trainer_type.upper(),
        settings.env_settings.env,
        settings.env_settings.seed,
        f"from {steps:,} " if parts.storage.resumed else "",
        f"{settings.behavior.max_steps:,}",
    )
    if not parts.sampler.exact:
        log.warning(
            "This resume is not exact: some running episodes could not be played again, and start anew. An "
            "environment or wrapper whose state outlives an episode can define get_state and set_state."
        )


class _PlainText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record), keep="\n")


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    library, handler = logging.getLogger("etude"), logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(_PlainText("%(asctime)s %(levelname)s %(message)s"))
    handler.handleError = lambda record: None  # type: ignore[method-assign]  # a full disk is reported once, elsewhere
    library.addHandler(handler)
    try:
        yield
    except BaseException as error:
        handler.handle(logging.makeLogRecord({"levelname": "ERROR", "msg": f"Stopped: {error}"}))
        raise
    finally:
        library.removeHandler(handler)
        with suppress(OSError):
            handler.close()


@contextmanager
def _naming_disk_faults(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TrainingError(
            f"Cannot write to {folder.path}: {error}. The earlier checkpoints are whole: fix that and resume."
        ) from error
