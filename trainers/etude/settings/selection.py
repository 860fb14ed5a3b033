"""Narrowing settings down to the one behavior that a run trains."""

import logging
import re
from pathlib import Path

from etude.errors import SettingsError
from etude.settings.advice import environment_refusals, refusals
from etude.settings.behavior import BehaviorSettings
from etude.settings.parameters import Parameter
from etude.settings.schema import Settings
from etude.settings.tree import Place, Report, text_at
from etude.settings.values import code_reference
from etude.text.messages import did_you_mean, printable

log = logging.getLogger(__name__)


def for_training(settings: Settings, behavior: str | None = None) -> Settings:
    """The settings with one behavior and an environment, or an error that names what `learn` cannot do."""
    name = _choose(settings, behavior)
    chosen = settings.behaviors.get(name) or settings.default_settings or BehaviorSettings()
    report = Report()
    for path, why in refusals(chosen):
        report.error(Place(path=("behaviors", name, *path)), why)
    for path, why in environment_refusals(settings):
        report.error(Place(path=path), why)
    report.raise_errors()
    folder = Path(*settings.import_paths[:1])  # the config's
    env = settings.env_settings.env or code_reference(text_at(name, Place(folder=folder)))
    return settings.model_copy(
        update={
            "default_settings": None,
            "behaviors": {name: chosen},
            "env_settings": settings.env_settings.model_copy(update={"env": env}),
            "environment_parameters": {
                key: _watching(key, parameter, name, settings)
                for key, parameter in settings.environment_parameters.items()
            },
        }
    )


def _choose(settings: Settings, asked: str | None) -> str:
    names, env = list(settings.behaviors), settings.env_settings.env
    open_ended = settings.default_settings is not None or not names
    if len(names) == 1:
        if asked not in (None, names[0]):
            log.warning("There is no behavior %r, so the only one, %r, is trained.", asked, names[0])
        return names[0]
    if asked:
        if asked in names or open_ended:
            return asked
        raise SettingsError(
            printable(f"There is no behavior '{asked}' among {', '.join(names)}.{did_you_mean(asked, names)}")
        )
    if env:
        short = env.rpartition(":")[2] or env
        for name in (env, short, re.sub(r"-v\d+$", "", short)):
            if name in names:
                return name
        if open_ended:
            return short
    if not names:
        raise SettingsError("No environment is named. Give one with --env, such as --env CartPole-v1.")
    raise SettingsError(
        printable(f"The settings have several behaviors: {', '.join(names)}. Choose one with --behavior.")
    )


def _watching(key: str, parameter: Parameter, trained: str, settings: Settings) -> Parameter:
    """The parameter with every criterion on the trained behavior, up to a lesson that waits for another."""
    lessons = []
    strangers = set()
    for lesson in parameter.curriculum:
        if (back := lesson.regression_criteria) and back.behavior not in (None, trained):
            if len(settings.behaviors) > 1:
                message = "%r never goes back from %r, which watches the behavior %r; only %r is trained."
                log.warning(message, key, lesson.name, back.behavior, trained)
                back = None
            else:
                strangers.add(str(back.behavior))
        back = back and back.model_copy(update={"behavior": trained})
        lesson = lesson.model_copy(update={"regression_criteria": back})
        criteria = lesson.completion_criteria
        if criteria and criteria.behavior not in (None, trained):
            if len(settings.behaviors) > 1:
                message = "%r stays at its lesson %r, which waits for the behavior %r; only %r is trained."
                log.warning(message, key, lesson.name, criteria.behavior, trained)
                lessons.append(lesson.model_copy(update={"completion_criteria": None}))
                break
            strangers.add(str(criteria.behavior))
        criteria = criteria and criteria.model_copy(update={"behavior": trained})
        lessons.append(lesson.model_copy(update={"completion_criteria": criteria}))
    for stranger in sorted(strangers):
        log.warning("The lessons of %r name no behavior (%r), so they follow %r.", key, stranger, trained)
    return parameter.model_copy(update={"curriculum": tuple(lessons)})
