"""Telling which generation a file is of, and bringing it up to today's."""

from typing import Any, NamedTuple

from etude.settings.older.flat import is_flat, nest
from etude.settings.older.side_files import is_curriculum, is_sampler, with_curricula, with_samplers
from etude.settings.reading import Document
from etude.settings.schema import Settings
from etude.settings.tree import Place, Report, Tree, is_blank, refuse, renamed, section
from etude.text.messages import did_you_mean

TODAY = "today's format"
SAVED = "the configuration.yaml that an ML-Agents run saved"
RELEASE_3 = "ML-Agents' release 3 format (top-level curriculum or parameter_randomization)"
FLAT = "ML-Agents' flat format of May 2020 (flat keys under behaviors)"
IN_BETWEEN = "an in-between format of ML-Agents, from mid-2020"
PRE_MERGE = "ML-Agents' pre-merge format of 0.16 and earlier (default and flat keys)"

_OLD_SECTIONS = ("curriculum", "parameter_randomization")
_TOP_LEVEL = {*Settings.model_fields, *_OLD_SECTIONS}
_BEHAVIOR_SECTIONS = ("behaviors", "default_settings")
_SAVED_SECTIONS = {"env_settings", "engine_settings", "checkpoint_settings", "debug"}
_RETIRED_IN_BEHAVIORS = ("output_path", "summary_path", "model_path", "framework")
_RETIRED_IN_CHECKPOINTS = ("save_freq", "lesson", "keep_checkpoints")


class Translation(NamedTuple):
    tree: Tree
    generation: str
    has_inherited: bool  # the old `default` is already merged into the behaviors, by its own rule


def translate(document: Document, place: Place, report: Report) -> Translation:
    """The document in today's format."""
    written: Tree = document.tree
    if not written.keys() & Settings.model_fields.keys():
        _refuse_side_file(written, place)
    tree = {key: value for key, value in written.items() if key in _TOP_LEVEL}
    entries = {key: value for key, value in written.items() if key not in _TOP_LEVEL}
    strangers = {key: value for key, value in entries.items() if key not in document.anchor_holders}
    if _is_pre_merge(written):
        return Translation(_upgrade(_from_entries(entries, report) | tree, report), PRE_MERGE, True)
    tree |= strangers
    generation = _generation(tree)
    if generation == FLAT and is_flat(tree["behaviors"].get("default")) and "default_settings" not in tree:
        return Translation(_upgrade(tree | _from_entries(tree["behaviors"], report), report), FLAT, True)
    upgraded = _upgrade(tree, report)
    return Translation(
        upgraded, IN_BETWEEN if generation == TODAY and upgraded != tree else generation, False
    )


def continues(base: Document, document: Document) -> bool:
    """Whether a document has flat keys, which mean what they do only beside those of its base."""
    written: Tree = document.tree
    if not _is_pre_merge(base.tree):
        return _generation(written) == FLAT
    entries = written.keys() - _TOP_LEVEL - document.anchor_holders
    return _is_pre_merge(written) or bool(entries and not written.keys() & _BEHAVIOR_SECTIONS)


def _is_pre_merge(written: Tree) -> bool:
    entries = [value for key, value in written.items() if key not in _TOP_LEVEL]
    return not written.keys() & _BEHAVIOR_SECTIONS and (
        "default" in written or any("trainer" in section(entry) for entry in entries)
    )


def _refuse_side_file(tree: Tree, place: Place) -> None:
    for kind, matches in (("curriculum", is_curriculum), ("sampler", is_sampler)):
        if matches({key: value for key, value in tree.items() if key not in _OLD_SECTIONS}):
            refuse(
                place,
                f"This is an old ML-Agents {kind} file, not a trainer config. Merge it into one with: "
                f"etude check CONFIG --{kind} {place.source} > merged.yaml",
            )


def _generation(tree: Tree) -> str:
    if any(map(is_flat, section(tree.get("behaviors")).values())):
        return FLAT
    if tree.keys() >= _SAVED_SECTIONS:
        return SAVED
    if any(
        "sampler_type" in section(block) for block in section(tree.get("parameter_randomization")).values()
    ):
        return IN_BETWEEN
    return RELEASE_3 if tree.keys() & _OLD_SECTIONS else TODAY


def _from_entries(entries: Tree, report: Report) -> Tree:
    """`default` and flat behaviors. One whose value is text has the settings of the entry it names."""
    default = _current_keys(section(entries.get("default")), report)
    behaviors = {}
    for name, entry in entries.items():
        if isinstance(entry, str) and not is_blank(entry):
            if not isinstance(entries.get(entry), dict):
                report.error(
                    name, f"'{entry}' names no entry that has settings.{did_you_mean(entry, entries)}"
                )
                continue
            entry = entries[entry]
        if isinstance(entry, dict) or is_blank(entry):
            entry = nest(_current_keys(section(entry), report), report, inherited=default)
        behaviors[name] = entry
    return {"default_settings": behaviors.pop("default", None), "behaviors": behaviors}


def _upgrade(tree: Tree, report: Report) -> Tree:
    """Make the changes that came one at a time, in any mixture."""
    old = {key: value for key, value in tree.items() if key in _OLD_SECTIONS}
    tree = {key: value for key, value in tree.items() if key not in old}
    for key, value in old.items():
        if not is_blank(value) and not isinstance(value, dict):
            report.error(
                key, "Expected a section of keys. Today's lessons go under 'environment_parameters'."
            )
    curricula = dict(section(old.get("curriculum")))
    if section(tree.get("behaviors")):
        behaviors = {}
        for name, behavior in tree["behaviors"].items():
            if "curriculum" in section(behavior):
                curricula[name] = behavior["curriculum"]
                behavior = {key: value for key, value in behavior.items() if key != "curriculum"}
            behavior = _current_keys(behavior, report)
            behaviors[name] = nest(behavior, report) if is_flat(behavior) else behavior
        tree["behaviors"] = behaviors
    if "default_settings" in tree:
        tree["default_settings"] = _current_keys(tree["default_settings"], report)
    if "checkpoint_settings" in tree:
        tree["checkpoint_settings"] = _without(tree["checkpoint_settings"], _RETIRED_IN_CHECKPOINTS, report)
    if section(tree.get("environment_parameters")):
        parameters = tree["environment_parameters"].items()
        tree["environment_parameters"] = {name: _named_lessons(parameter) for name, parameter in parameters}
    tree = with_curricula(tree, curricula, report)
    if samplers := section(old.get("parameter_randomization")):
        tree = with_samplers(tree, samplers, report)
    return tree


def _without(keys: Any, retired: tuple[str, ...], report: Report) -> Any:
    if not isinstance(keys, dict):
        return keys
    for key in keys:
        if key in retired:
            report.warn(key, "ML-Agents has retired this key, and it is ignored.")
    return {key: value for key, value in keys.items() if key not in retired}


def _current_keys(behavior: Any, report: Report) -> Any:
    behavior = _without(behavior, _RETIRED_IN_BEHAVIORS, report)
    if self_play := section(section(behavior).get("self_play")):
        old, new = "play_against_current_self_ratio", "play_against_latest_model_ratio"
        behavior["self_play"] = {
            renamed(key, new) if key == old else key: value for key, value in self_play.items()
        }
    return behavior


def _named_lessons(parameter: Any) -> Any:
    """`- Lesson0: {...}`, or that with the keys beside the name, becomes `- {name: Lesson0, ...}`."""
    lessons = section(parameter).get("curriculum")
    if not isinstance(lessons, list):
        return parameter
    return {**parameter, "curriculum": [_named(lesson) for lesson in lessons]}


def _named(lesson: Any) -> Any:
    names = [key for key in section(lesson) if key not in ("value", "completion_criteria")]
    if len(names) != 1 or names == ["name"]:
        return lesson
    (name,) = names
    if not is_blank(lesson[name]) and "value" not in section(lesson[name]):
        return lesson
    beside = {key: value for key, value in lesson.items() if key != name}
    return {renamed(name, "name"): name} | beside | section(lesson[name])
