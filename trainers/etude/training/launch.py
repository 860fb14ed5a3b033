"""Starting a run: deciding how, proving that it can work, and only then touching its folder."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from etude.analysis import Run
from etude.cluster.shipping import ROOT_VARIABLE
from etude.errors import RunStateError
from etude.runs.claim import Claim
from etude.runs.code_copy import warn_of_changes
from etude.runs.logbook import keeping_a_log
from etude.runs.timers import Timers
from etude.settings import Settings
from etude.training.interrupts import Interrupter
from etude.training.loop import Loop
from etude.training.parts import Parts, assembled
from etude.training.platforms import current_platform, platform_changes
from etude.training.provenance import Invocation, record_start
from etude.training.resuming import Resume
from etude.training.starting import Fresh
from etude.training.state import RunState

log = logging.getLogger(__name__)


class Monitor:
    """Watches a run for a display. Unlike a callback, it has no say in the run."""

    def started(self, loop: Loop) -> None: ...

    def result(self, row: Mapping[str, Any]) -> None: ...


def launch(
    settings: Settings,
    *,
    invocation: Invocation | None = None,
    or_start: bool = False,
    callbacks: Sequence[object] = (),
    monitor: Monitor | None = None,
    interrupter: Interrupter | None = None,
) -> Run:
    """Train what `cast_behaviors` has chosen. With `or_start`, a resume that finds no run starts one."""
    timers, monitor, interrupter = Timers(), monitor or Monitor(), interrupter or Interrupter()
    claim = Claim(Path(settings.checkpoint_settings.results_dir), settings.checkpoint_settings.run_id)
    with claim.if_it_exists(), keeping_a_log() as logbook:
        resumes = _resumes(claim, settings, or_start)
        if settings.checkpoint_settings.resume and settings.checkpoint_settings.force:
            log.warning("Both resuming and --force were asked for. Resuming wins.")
        resume = Resume.find(claim.folder, settings) if resumes else None
        if resume and resume.has_nothing_to_do():
            log.info("'%s' has already finished (%s).", claim.run_id, resume.finished)
            return Run(claim.folder.path)

        if resume and ROOT_VARIABLE not in os.environ:  # a sweep's node has only copies; its driver warns
            warn_of_changes(claim.folder.path)
        origin = resume or Fresh(settings, claim)
        with assembled(
            origin.settings(), origin.saved, origin.kept, claim, callbacks, interrupter, timers
        ) as parts:
            state = origin.state(parts)
            _note_platform(parts, state)
            known = {name: run.reporter.keys(state.behaviors[name]) for name, run in parts.behaviors.items()}
            for run in parts.behaviors.values():
                run.reporter.check_keys(known, parts.callbacks.defines("on_train_result"))
            interrupter.check()

            # Nothing has been changed so far. From here on, only the loop lets a request to stop through.
            interrupter.saving = True
            with closing(parts.writer):
                claim.hold()
                if _resumes(claim, settings, or_start) != resumes:
                    raise RunStateError(f"Another process has just started the run '{claim.run_id}'.")
                if not resumes:
                    claim.trash()
                claim.create()
                logbook.open(claim.folder.log)
                _announce(parts, claim.run_id, state)
                steps = state.steps if resume else None
                record_start(claim.folder, invocation or Invocation(), parts.settings, steps)
                timers.add_untimed("setup")
                parts.writer.open(state, parts.curriculum.lessons(), resume.changed_from if resume else None)
                interrupter.resumable.set()

                loop = Loop(parts, state, monitor.result)
                monitor.started(loop)
                loop.run()
                log.info("Finished at step %s: %s.", f"{loop.state.steps:,}", loop.state.finished)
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


def _note_platform(parts: Parts, state: RunState) -> None:
    writer, now = parts.writer, current_platform(parts.settings)
    changes = platform_changes(writer.platforms[-1], now) if writer.platforms else []
    if changes:
        writer.exact = False
        log.warning("This resume is not exact: %s.", "; ".join(changes))
    if not writer.platforms or changes or now.keys() - writer.platforms[-1].keys():
        writer.platforms = [*writer.platforms, {"from_step": state.steps, **now}]


def _announce(parts: Parts, run_id: str, state: RunState) -> None:
    settings, resumed = parts.settings, parts.writer.resumed
    log.info(
        "%s '%s': %s on %s, seed %d, %sto %s steps.",
        "Resuming" if resumed else "Training",
        run_id,
        " and ".join(
            own.trainer_type.upper() + f" for {name}" * (len(settings.behaviors) > 1)
            for name, own in settings.trained.items()
        ),
        settings.env_settings.env,
        settings.env_settings.seed,
        f"from {state.steps:,} " if resumed else "",
        f"{settings.max_steps:,}",
    )
