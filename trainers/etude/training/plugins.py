"""Importing the trainers that are plugins, which gives their hyperparameters types and defaults."""

import inspect
import json
import logging
import os
import sys
from dataclasses import replace

from pydantic import ValidationError

from etude.cluster.shipping import ROOT_VARIABLE, relocated
from etude.errors import SettingsError
from etude.host import plugins, xla
from etude.host.imports import make_importable
from etude.host.plugins import before_training, blaming, load_plugin
from etude.settings import Settings, advice
from etude.settings.base import explain
from etude.settings.behavior import BehaviorSettings, lack_of_a_critic
from etude.settings.hyperparameters import UnreadHyperparameters
from etude.settings.trainers import TRAINERS, TrainerType
from etude.settings.tree import Place, Report, in_order, place_of

log = logging.getLogger(__name__)


def with_plugins(settings: Settings) -> Settings:
    """Raise a SettingsError that lists the mistakes in their hyperparameters, as for a built-in trainer."""
    here, report = relocated(settings, os.environ.get(ROOT_VARIABLE)), Report()
    if here.import_paths:
        make_importable(here.import_paths)  # for the encoders, which are imported when they first run

    def read(own: BehaviorSettings, moved: BehaviorSettings) -> BehaviorSettings:
        if own.policy or not own.is_unread:
            return own
        with xla.in_case_jax_starts(settings.device, settings.threads or 1), before_training():
            return _read(own, load_plugin(moved.trainer_type, plugins.TRAINERS, here.import_paths), report)

    behaviors = {name: read(own, here.behaviors[name]) for name, own in settings.behaviors.items()}
    defaults = settings.default_settings
    if defaults and here.default_settings:
        defaults = read(defaults, here.default_settings)
    for warning in in_order(report.warnings):
        log.warning("%s", warning)
    report.raise_errors()
    return settings.model_copy(update={"behaviors": behaviors, "default_settings": defaults})


def _read(own: BehaviorSettings, trainer: object, report: Report) -> BehaviorSettings:
    if not isinstance(trainer, TrainerType):
        beside = inspect.getmembers(sys.modules.get(getattr(trainer, "__module__", "")))
        names = " or ".join(name for name, it in beside if isinstance(it, TrainerType))
        choice = names or 'one that is made as TrainerType(Hyperparameters, Algorithm, "rollouts")'
        raise SettingsError(
            f"trainer_type must name a TrainerType, which {own.trainer_title} is not. Name {choice}."
        )
    assert isinstance(own.hyperparameters, UnreadHyperparameters)
    written = own.hyperparameters.written
    place = place_of(written) or Place()
    with blaming(f"Reading the hyperparameters of {own.trainer_title}", trainer.hyperparameters):
        try:
            hyper = trainer.hyperparameters.model_validate(written, context=report)
        except ValidationError as error:
            for mistake in (it for it in error.errors() if it["type"] != "reported"):
                report.error(place, explain(mistake))
            return own
        # As a resume reads them, which also gives each default its declared type.
        hyper = trainer.hyperparameters.model_validate(json.loads(json.dumps(hyper.model_dump())))
    trainer = _with_inherited_limits(trainer)
    own = own.with_plugin(trainer, hyper)
    lack = lack_of_a_critic(own.network_settings, own.trainer_title, trainer, hyper)
    for message in filter(None, (own.misfit(), lack, *(message for _, message in advice.refusals(own)))):
        report.error(place, message)
    for _, message in advice.doubts(own):
        report.warn(place, message)
    return own


def _with_inherited_limits(trainer: TrainerType) -> TrainerType:
    """One that extends a built-in algorithm cannot do more than that does."""
    bases = [f"{it.__module__}:{it.__name__}" for it in getattr(trainer.algorithm, "__mro__", ())]
    for base in (it for it in TRAINERS.values() if it.algorithm in bases):
        has_critic = trainer.has_critic and base.has_critic
        trainer = replace(trainer, needs={*trainer.needs, *base.needs}, has_critic=has_critic)
    return trainer
