"""Narrowing settings down to the behaviors that a run has."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from etude.core.measure_names import ELO
from etude.errors import SettingsError
from etude.settings.advice import environment_refusals, refusals, unknown_behaviors
from etude.settings.behavior import BehaviorSettings
from etude.settings.parameters import Parameter
from etude.settings.roster import Agent, Roster, stem
from etude.settings.schema import Settings
from etude.settings.tree import Place, Report, refuse, text_at
from etude.settings.unity import executable, is_unity
from etude.settings.values import code_reference
from etude.text.messages import did_you_mean, listed, printable

log = logging.getLogger(__name__)


def for_training(settings: Settings, behavior: str | None = None, agents: Sequence[Agent] = ()) -> Settings:
    """The settings with the run's behaviors and environment, or an error that names what `learn` cannot do.

    `agents` are the game's, if they are known. Any other environment has one behavior.
    """
    if is_unity(settings):
        return _for_unity(settings, behavior)
    settings = _without_unitys(settings)
    own = settings.env_settings
    if behavior and own.agents:
        raise SettingsError(
            "--behavior chooses one behavior for all agents, and env_settings.agents names theirs. "
            "Remove one of the two. A behavior with a `policy` plays without being trained."
        )
    is_game = agents or own.agents or (own.backend == "pettingzoo" and settings.behaviors and own.env)
    names = _of_game(settings, agents) if is_game and not behavior else [_choose(settings, behavior)]
    chosen = {
        it: settings.behaviors.get(it) or settings.default_settings or BehaviorSettings() for it in names
    }
    folder = Path(*settings.import_paths[:1])  # the config's
    env = own.env or code_reference(text_at(names[0], Place(folder=folder)))
    narrowed = settings.model_copy(update={"default_settings": None, "behaviors": chosen})
    narrowed = narrowed.changed("env_settings", env=env)
    if len(names) > 1 and agents:  # so that these settings keep all their behaviors when they are read again
        narrowed = narrowed.changed("env_settings", backend="pettingzoo")
    _refuse(narrowed)
    return _with_lessons_watching(narrowed, settings)


def _for_unity(settings: Settings, behavior: str | None) -> Settings:
    """All behaviors stay, since only the running game can tell which it has."""
    if behavior:
        raise SettingsError("In Unity each agent has the behavior of its Behavior Name. Remove --behavior.")
    env = settings.env_settings.env
    settings = settings.changed("env_settings", backend="unity", env=env and str(executable(env)))
    if settings.default_settings or not settings.behaviors:
        others = settings.default_settings or BehaviorSettings()
        _refuse(settings.model_copy(update={"behaviors": {**settings.behaviors, "default_settings": others}}))
        return settings
    _refuse(settings)
    return _with_lessons_watching(settings, settings)


def _without_unitys(settings: Settings) -> Settings:
    """So that they cannot make two runs' settings differ."""
    own = settings.env_settings
    given = {
        "base_port": own.base_port,
        "engine_settings": settings.engine_settings,
        "num_areas": own.num_areas,
    }
    if not (unused := [key for key, value in given.items() if value]):
        return settings
    log.info("These settings are for Unity, and have no effect here: %s.", ", ".join(unused))
    settings = settings.changed("env_settings", base_port=None, num_areas=None)
    return settings.model_copy(update={"engine_settings": None})


def _with_lessons_watching(narrowed: Settings, settings: Settings) -> Settings:
    parameters = {
        key: _watching(key, parameter, list(narrowed.trained), settings)
        for key, parameter in settings.environment_parameters.items()
    }
    narrowed = narrowed.model_copy(update={"environment_parameters": parameters})
    _refuse_unrated(narrowed)
    return narrowed


def _refuse(settings: Settings) -> None:
    report = Report()
    for name, behavior in settings.behaviors.items():
        for path, why in refusals(behavior):
            report.error(Place(path=("behaviors", name, *path)), why)
    for path, why in environment_refusals(settings):
        report.error(Place(path=path), why)
    if not settings.trained:
        report.error(Place(path=("behaviors",)), "Every behavior has a `policy`, so there is none to train.")
    report.raise_errors()


def _refuse_unrated(settings: Settings) -> None:
    rated = [name for name, behavior in settings.behaviors.items() if behavior.self_play]
    for key, parameter in settings.environment_parameters.items():
        for lesson in parameter.curriculum:
            for it in (lesson.completion_criteria, lesson.regression_criteria):
                if it and it.measure == ELO and not (it.behavior in rated if it.behavior else rated):
                    why = f"The lesson {lesson.name!r} measures {ELO}, so its behavior needs self_play."
                    refuse(Place(path=("environment_parameters", key)), why)


def _of_game(settings: Settings, agents: Sequence[Agent]) -> list[str]:
    roster, names = Roster.of(settings), list(settings.behaviors)
    open_ended = settings.default_settings is not None or not names
    for path, why in unknown_behaviors(settings):
        refuse(Place(path=path), why)
    names = list(dict.fromkeys([*names, *roster.agents.values()]))
    if not agents:
        return names
    found = [roster.behavior_of(it, names) or (stem(it) if open_ended else None) for it in agents]
    if None in found:
        roster.seated(agents, names)  # which says who has none
    idle = [name for name in names if name not in (*found, *roster.agents.values())]
    if idle:
        log.warning("No agent of the game has these behaviors, so they are left out: %s.", listed(idle))
    return [name for name in dict.fromkeys([*names, *found]) if name and name not in idle]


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
        printable(
            f"The settings have several behaviors: {', '.join(names)}. Choose one with --behavior, "
            "or name a Unity game with --env or --backend unity."
        )
    )


def _watching(key: str, parameter: Parameter, trained: Sequence[str], settings: Settings) -> Parameter:
    """The parameter with every criterion on a trained behavior, up to a lesson that waits for another."""
    lessons, strangers = [], set()
    only = f"only {listed(trained)} {'are' if trained[1:] else 'is'} trained"
    is_misnamed = len(settings.behaviors) <= 1 and len(trained) == 1  # no other behavior can be meant
    update = {} if trained[1:] else {"behavior": trained[0]}
    for lesson in parameter.curriculum:
        if (back := lesson.regression_criteria) and back.behavior not in (None, *trained):
            if is_misnamed:
                strangers.add(str(back.behavior))
            else:
                message = "%r never goes back from %r, which watches the behavior %r; %s."
                log.warning(message, key, lesson.name, back.behavior, only)
                back = None
        lesson = lesson.model_copy(update={"regression_criteria": back and back.model_copy(update=update)})
        criteria = lesson.completion_criteria
        if criteria and criteria.behavior not in (None, *trained):
            if not is_misnamed:
                message = "%r stays at its lesson %r, which waits for the behavior %r; %s."
                log.warning(message, key, lesson.name, criteria.behavior, only)
                lessons.append(lesson.model_copy(update={"completion_criteria": None}))
                break
            strangers.add(str(criteria.behavior))
        criteria = criteria and criteria.model_copy(update=update)
        lessons.append(lesson.model_copy(update={"completion_criteria": criteria}))
    for stranger in sorted(strangers):
        log.warning("The lessons of %r name no behavior (%r), so they follow %r.", key, stranger, trained[0])
    return parameter.model_copy(update={"curriculum": tuple(lessons)})
