"""From a file, standard input or a dict, with overrides, to checked settings."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from etude.settings import advice, disturbances, older
from etude.settings.base import explain
from etude.settings.bases import Adjustment, Config, read_layers
from etude.settings.code import with_import_paths
from etude.settings.defaults import inherit_defaults
from etude.settings.layering import combine
from etude.settings.overrides import apply_overrides
from etude.settings.schema import Settings
from etude.settings.start import settle_start
from etude.settings.tree import Place, Report, Tree, from_python, in_order, place_of, section
from etude.settings.typed_file import TypedFile
from etude.settings.values import absolute

log = logging.getLogger(__name__)

File = str | os.PathLike[str]


class Loaded(NamedTuple):
    settings: Settings
    files: tuple[TypedFile, ...] | None  # the bases, then the config; None for a run's saved settings
    sweep_folders: dict[str, str]  # for each swept setting, where a relative path among its values starts


def load(config: Config, overrides: Mapping[str, object] = {}) -> Settings:
    """Read settings of any generation, or raise a SettingsError that lists all their mistakes.

    `config` is a file, the bytes of standard input, a dict, or None for no file. `overrides` maps dotted
    paths to values that beat it.
    """
    return load_with_files(config, overrides).settings


def load_with_files(
    config: Config,
    overrides: Mapping[str, object] = {},
    *,
    curriculum: File | None = None,
    sampler: File | None = None,
    adjust: Adjustment | None = None,
) -> Loaded:
    """As `load`, and with where the settings came from.

    `curriculum` and `sampler` are ML-Agents' old side files. `adjust` may change each file's tree.
    """
    report = Report()
    layers = read_layers(config, report, adjust)
    tree, complete, notes = combine(layers, report)
    if curriculum is not None:
        tree = older.with_curriculum_file(tree, Path(curriculum), report)
    if sampler is not None:
        tree = older.with_sampler_file(tree, Path(sampler), report)
    tree = apply_overrides(settle_start(tree, overrides, report), overrides, report)
    settings = _validate(inherit_defaults(tree, complete, report), layers[-1].place, report)
    if settings and not report.errors:
        for path, message in advice.warnings(settings):
            report.warn(place_of(tree, path), message)
        for path, message in disturbances.mistakes(settings):
            report.error(place_of(tree, path), message)

    for note in notes:
        log.info("%s", note)
    for warning in in_order(report.warnings):
        log.warning("%s", warning)
    report.raise_errors()
    assert settings is not None
    if report.without_effect:
        log.info(
            "These ML-Agents settings have no effect here: %s.", ", ".join(sorted(report.without_effect))
        )
    swept = section(section(tree.get("sweep")).get("parameters"))
    return Loaded(
        with_import_paths(settings, tree, [layer.place for layer in layers]),
        tuple(layer.file for layer in layers if layer.file),
        {str(key): absolute(".", key) for key in swept},
    )


def _validate(tree: Tree, place: Place, report: Report) -> Settings | None:
    try:
        return Settings.model_validate(tree, context=report)
    except ValidationError as error:
        for mistake in error.errors():
            if mistake["type"] != "reported":
                report.error(place_of(tree, mistake["loc"]) or place, explain(mistake))
        return None


def load_saved(plain: Mapping[str, Any], overrides: Mapping[str, object] = {}) -> Settings:
    """The settings that a checkpoint holds. Their warnings were given when they were first read."""
    report = Report(is_saved=True)
    settings = _validate(apply_overrides(from_python(plain, Place()), overrides, report), Place(), report)
    for warning in in_order(report.warnings):
        if report.warnings[warning].strict:
            log.warning("%s", warning)
    report.raise_errors()
    assert settings is not None
    return settings
