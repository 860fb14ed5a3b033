"""Training from Python."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from etude.analysis import Run
from etude.errors import RunStateError, SettingsError
from etude.runs.claim import Claim
from etude.runs.config import read_config
from etude.settings import to_plain
from etude.settings.bases import Config
from etude.settings.loading import Loaded
from etude.training.casting import cast_behaviors

log = logging.getLogger(__name__)


def learn(
    config: Config = None,
    *,
    run_id: str | None = None,
    results_dir: str | os.PathLike[str] | None = None,
    force: bool = False,
    resume: bool = False,
    resume_or_start: bool = False,
    initialize_from: str | os.PathLike[str] | None = None,
    behavior: str | None = None,
    overrides: Mapping[str, object] | None = None,
    callbacks: Sequence[object] = (),
) -> Run:
    """Train, as the `learn` command does, and return the finished run.

    `config` is a file or a dict, and `overrides` are `--set`'s dotted paths. `callbacks` run after those
    of the config. On KeyboardInterrupt the run is saved, and the exception goes on.
    """
    from etude.training.launch import launch
    from etude.training.provenance import Invocation

    start = {
        "run_id": run_id,
        "results_dir": results_dir and os.fspath(results_dir),
        "force": force or None,
        "resume": resume or resume_or_start or None,
        "initialize_from": initialize_from and os.fspath(initialize_from),
    }
    given = {f"checkpoint_settings.{key}": value for key, value in start.items() if value is not None}
    loaded = read_settings(config, {**(overrides or {}), **given})
    settings = cast_behaviors(loaded.settings, behavior)
    if settings.checkpoint_settings.inference:
        raise SettingsError(
            "etude.learn only trains. Remove checkpoint_settings.inference, or use `etude eval`."
        )
    return launch(
        settings, invocation=Invocation(loaded.files), or_start=resume_or_start, callbacks=callbacks
    )


def read_settings(config: Config, overrides: Mapping[str, object]) -> Loaded:
    """The config's settings or, to resume without one, those that the run saved."""
    if config is None and overrides.get("checkpoint_settings.resume"):
        return read_config(_saved_config(overrides), overrides)._replace(files=None)
    return read_config(config, overrides)


def _saved_config(overrides: Mapping[str, object]) -> Config:
    own = {key: it for key, it in overrides.items() if key.startswith("checkpoint_settings.")}
    start = read_config(None, own).settings.checkpoint_settings
    claim = Claim(Path(start.results_dir), start.run_id)
    if claim.exists() and claim.folder.configuration.is_file():
        return claim.folder.configuration
    if claim.exists() and claim.folder.checkpoint_steps():
        from etude.inference.finding import find_policy  # NumPy is slow to import

        path, saved = find_policy(claim.folder.path, claim.results_dir)
        log.warning("%s is missing, so the settings are those of %s.", claim.folder.configuration, path)
        return to_plain(saved.settings)
    if "env_settings.env" not in overrides:
        lack = "has no saved settings" if claim.exists() else "does not exist"
        raise RunStateError(
            f"There is no run to resume without a config: '{claim.run_id}' in {claim.results_dir} {lack}."
        )
    return None
