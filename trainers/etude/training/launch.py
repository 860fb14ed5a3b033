"""Starting a run: deciding how, proving that it can work, and only then touching its folder."""

import logging
import os
import secrets
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path
from typing import Any

from etude.analysis import Run
from etude.cluster.shipping import ROOT_VARIABLE
from etude.environments.unity.errors import Quit
from etude.errors import RunStateError
from etude.runs.claim import Claim
from etude.runs.code_copy import warn_of_changes
from etude.runs.logbook import keeping_a_log
from etude.runs.timers import Timers
from etude.settings import Settings
from etude.settings.unity import is_unity
from etude.training.changes import with_seed
from etude.training.interrupts import Interrupter
from etude.training.loop import Loop
from etude.training.parts import Parts, assembled
from etude.training.platforms import current_platform
from etude.training.plugins import with_plugins
from etude.training.provenance import Invocation, record_start
from etude.training.resuming import Resume
from etude.training.starting import Fresh, refuse_replacing_its_source
from etude.training.state import RunState
from etude.training.unity import opened, warn_of_absent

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
    settings = with_plugins(settings)
    claim = Claim(Path(settings.checkpoint_settings.results_dir), settings.checkpoint_settings.run_id)
    with claim.if_it_exists(), keeping_a_log() as logbook, ExitStack() as stack:
        resumes = _resumes(claim, settings, or_start)
        if settings.checkpoint_settings.resume and settings.checkpoint_settings.force:
            log.warning("Both resuming and --force were asked for. Resuming wins.")
        resume = Resume.find(claim.folder, settings) if resumes else None
        if resume and resume.has_nothing_to_do():
            log.info("'%s' has already finished (%s).", claim.run_id, resume.finished)
            return Run(claim.folder.path)

        if resume and ROOT_VARIABLE not in os.environ:  # a sweep's node has only copies; its driver warns
            warn_of_changes(claim.folder.path)
        take_folder, game = cache(partial(_take_folder, claim, settings, or_start, resumes)), None
        if is_unity(settings):
            if settings.env_settings.env and not resumes:  # a build writes its log there from its start
                refuse_replacing_its_source(settings, claim)
                stack.enter_context(claim.provisionally())
                with interrupter.deferring():
                    take_folder()
            seed = resume.settings().env_settings.seed if resume else secrets.randbits(31)
            logs = claim.folder.logs if settings.env_settings.env else None
            game = stack.enter_context(
                opened(with_seed(settings, seed), logs, resume.scene() if resume else None)
            )
        origin = resume or Fresh(game.settings if game else settings, claim)
        with assembled(
            origin.settings(), origin.saved, origin.kept, claim, callbacks, interrupter, timers, game
        ) as parts:
            state = origin.state(parts)
            parts.writer.history.note_platform(current_platform(parts.settings), state.steps)
            parts.check_keys(state, parts.behaviors)
            interrupter.check()

            # No change so far is final. From here on, only the loop lets a request to stop through.
            interrupter.saving = True
            with closing(parts.writer):
                take_folder()
                claim.keep()
                logbook.open(claim.folder.log)
                _announce(parts, claim.run_id, state)
                steps = state.steps if resume else None
                record_start(claim.folder, invocation or Invocation(), parts.settings, steps)
                timers.add_untimed("setup")
                parts.writer.open(state, parts.curriculum.lessons(), resume.changed_from if resume else None)
                interrupter.resumable.set()

                loop = Loop(parts, state, monitor.result)
                monitor.started(loop)
                _run(loop)
    return Run(claim.folder.path)


def _take_folder(claim: Claim, settings: Settings, or_start: bool, resumes: bool) -> None:
    claim.hold()
    if _resumes(claim, settings, or_start) != resumes:
        raise RunStateError(f"Another process has just started the run '{claim.run_id}'.")
    if not resumes:
        claim.trash()
    claim.create()


def _run(loop: Loop) -> None:
    try:
        loop.run()
    except Quit as ending:  # the usual way to end a run in the editor
        log.warning("%s, and the run is saved at step %s. --resume goes on.", ending, f"{loop.state.steps:,}")
        return
    if game := loop.parts.game:
        warn_of_absent(game.config, loop.parts.settings)
    log.info("Finished at step %s: %s.", f"{loop.state.steps:,}", loop.state.finished)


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


def _announce(parts: Parts, run_id: str, state: RunState) -> None:
    settings, resumed = parts.settings, parts.writer.resumed
    log.info(
        "%s '%s': %s on %s, seed %d, %sto %s steps.",
        "Resuming" if resumed else "Training",
        run_id,
        " and ".join(
            own.trainer_title + f" for {name}" * (len(settings.behaviors) > 1)
            for name, own in settings.trained.items()
        ),
        settings.env_settings.title,
        settings.env_settings.seed,
        f"from {state.steps:,} " if resumed else "",
        f"{settings.max_steps:,}",
    )
