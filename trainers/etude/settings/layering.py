"""Laying a config over its bases, each in today's format."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from etude.settings import older
from etude.settings.bases import Layer
from etude.settings.defaults import trainer_of
from etude.settings.reading import Document
from etude.settings.schema import ENV_KEYS
from etude.settings.trainers import HYPERPARAMETERS
from etude.settings.tree import Place, Report, Steps, Tree, is_blank, place_of, section

# The keys of these sections are the user's own names. All but a behavior are replaced whole.
_ENTRIES = {("environment_parameters",), ("evaluation", "parameters"), ("stop",), ("sweep", "parameters")}
_NAMED = {("behaviors",), *_ENTRIES}
# Lists, although one item may be written without brackets.
_LISTS = {("callbacks",), ("env_settings", "wrappers"), ("evaluation", "wrappers")}


class Combined(NamedTuple):
    tree: Tree
    complete: set[str]  # the behaviors that have taken an old format's `default`, by its own rule
    notes: list[str]  # which files are of an older format


def combine(layers: Sequence[Layer], report: Report) -> Combined:
    tree: Tree = {}
    complete: set[str] = set()
    notes = []
    for document, place in _joined(layers):
        own, generation, has_inherited = older.translate(document, place, report)
        if place.source and generation != older.TODAY:
            notes.append(place.say(f"Read as {generation}."))
        if complete and section(own.get("default_settings")):
            report.warn(
                place_of(own, ["default_settings"]) or place,
                f"This does not reach {', '.join(sorted(complete))}, which a base in an old format has "
                "completed from its own 'default'. Change each under 'behaviors'.",
            )
        tree = _over(_with_extrinsic(tree, own), own)
        if has_inherited:
            complete |= own["behaviors"].keys()
        complete &= section(tree.get("behaviors")).keys()
    return Combined(tree, complete, notes)


def _joined(layers: Sequence[Layer]) -> list[tuple[Document, Place]]:
    """A few flat keys cannot be translated alone, so they join the file before them as they are written."""
    joined: list[tuple[Document, Place]] = []
    for document, place, _ in layers:
        if joined and older.continues(joined[-1][0], document):
            base = joined.pop()[0]
            holders = base.anchor_holders | document.anchor_holders
            document = Document(_over(base.tree, document.tree), holders)
        joined.append((document, place))
    return joined


def _over(base: Any, own: Any, path: Steps = ()) -> Any:
    """Neither changes, since aliases share their parts."""
    if not isinstance(base, dict) or own is None or path in _LISTS or path[:-1] in _ENTRIES:
        return own
    if not isinstance(own, dict):
        return base if is_blank(own) else own
    if path == ("env_settings",) and own.keys() & ENV_KEYS:
        base = {key: value for key, value in base.items() if key not in ENV_KEYS}
    if path == ("default_settings",) or path[:-1] == ("behaviors",):
        base = _for_trainer(base, own)
    # The file's own keys lead, so that a mistake of the whole section is traced to it.
    merged = {key: _over(base.get(key), value, (*path, key)) for key, value in own.items()}
    merged |= {key: value for key, value in base.items() if key not in own}
    if path in _NAMED:
        removed = {key for key, value in own.items() if value is None and key in base}
        merged = {key: value for key, value in merged.items() if key not in removed}
    if path in _NAMED or any(str(step).endswith("kwargs") for step in path):  # where order may matter
        order = {key: index for index, key in enumerate(base | own)}
        merged = dict(sorted(merged.items(), key=lambda item: order[item[0]]))
    return merged


def _with_extrinsic(base: Tree, own: Tree) -> Tree:
    """A base that names no reward signal has the default one, which naming another must not take away."""

    def spelt_out(behavior: Any, over: Any) -> Any:
        before, now = (section(section(it).get("reward_signals")) for it in (behavior, over))
        if now and not before:
            return section(behavior) | {"reward_signals": {"extrinsic": {}}}
        return behavior

    if section(base.get("default_settings")):  # from which the behaviors will take it
        return base | {"default_settings": spelt_out(base["default_settings"], own.get("default_settings"))}
    behaviors, changed = section(base.get("behaviors")), section(own.get("behaviors"))
    if not behaviors or section(own.get("default_settings")):
        return base
    return base | {"behaviors": {name: spelt_out(it, changed.get(name)) for name, it in behaviors.items()}}


def _for_trainer(base: Tree, own: Tree) -> Tree:
    """What belongs to the base's trainer alone is not a mistake of a file that chooses another."""
    before, now = (HYPERPARAMETERS.get(trainer_of(it)) for it in (base, base | own))
    if not (before and now and section(base.get("hyperparameters"))):
        return base
    gone = before.model_fields.keys() - now.model_fields.keys()
    kept = {key: value for key, value in base["hyperparameters"].items() if key not in gone}
    return {**base, "hyperparameters": kept}
