"""Training from Python."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from etude.analysis import Run
from etude.errors import RunStateError, SettingsError
from etude.runs.claim import Claim
from etude.runs.location import enclosing, followed, recorded_location
from etude.settings import Settings, for_training, load, to_plain
from etude.settings.reading import read_file
from etude.settings.tree import Report

log = logging.getLogger(__name__)

Config = str | os.PathLike[str] | bytes | Mapping[str, Any] | None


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

    start = {
        "run_id": run_id,
        "results_dir": results_dir and os.fspath(results_dir),
        "force": force or None,
        "resume": resume or resume_or_start or None,
        "initialize_from": initialize_from and os.fspath(initialize_from),
    }
    given = {f"checkpoint_settings.{key}": value for key, value in start.items() if value is not None}
    settings = for_training(read_settings(config, {**(overrides or {}), **given}), behavior)
    if settings.checkpoint_settings.inference:
        raise SettingsError(
            "etude.learn only trains. Remove checkpoint_settings.inference, or use `etude eval`."
        )
    return launch(settings, or_start=resume_or_start, callbacks=callbacks)


def read_settings(config: Config, overrides: Mapping[str, object]) -> Settings:
    """The config's settings or, to resume without one, those that the run saved."""
    if config is None and overrides.get("checkpoint_settings.resume"):
        config = _saved_config(overrides)
    return load(_in_its_project(config) if isinstance(config, str | os.PathLike) else config, overrides)


def _saved_config(overrides: Mapping[str, object]) -> Config:
    start = load(None, {key: it for key, it in overrides.items() if key.startswith("checkpoint_settings.")})
    claim = Claim(Path(start.checkpoint_settings.results_dir), start.checkpoint_settings.run_id)
    if claim.exists() and claim.folder.configuration.is_file():
        return claim.folder.configuration
    if claim.exists() and claim.folder.checkpoint_steps():
        from etude.inference.saved import find_policy  # NumPy is slow to import

        path, saved = find_policy(claim.folder.path, claim.results_dir)
        log.warning("%s is missing, so the settings are those of %s.", claim.folder.configuration, path)
        return to_plain(saved.settings)
    if "env_settings.env" not in overrides:
        lack = "has no saved settings" if claim.exists() else "does not exist"
        raise RunStateError(
            f"There is no run to resume without a config: '{claim.run_id}' in {claim.results_dir} {lack}."
        )
    return None


def _in_its_project(config: str | os.PathLike[str]) -> Config:
    """A config that a run or a sweep saved follows its project to wherever that now is."""
    if not os.path.isfile(config) or (folder := enclosing(Path(config))) is None:  # noqa: PTH113  long names
        return config
    written = read_file(Path(config), Report()).tree
    now = followed(written, recorded_location(folder), folder)
    return config if now == written else now
