"""The settings in which runs differ."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from etude.analysis.run import Run
from etude.runs.folder import RunFolder
from etude.runs.location import followed, recorded_location
from etude.text.dotted import flatten

Flat = dict[str, Any]  # by the dotted paths that `--set` takes

_NO_EFFECT_ON_RESULTS = {
    "checkpoint_settings.checkpoint_minutes",
    "checkpoint_settings.results_dir",
    "checkpoint_settings.run_id",
    "debug",
    "env_settings.num_workers",
    "env_settings.ray",
    "threads",  # which a run chooses for its machine, and which changes only the last bits
}
_START_LINE = re.compile(r" INFO Starting from the weights in (.*)\.$", re.MULTILINE)
_START_OF_LOG = 2**16  # characters
_NAMED_IN_FULL = {"environment_parameters", "evaluation", "stop", "callbacks"}
_BEHAVIORS = ("behaviors.", "default_settings.")
_FORM = re.compile(
    r"((?:environment_parameters|evaluation\.parameters)\..+?)\.(?:(curriculum)\.\d+\..+|sampler_type|value)"
)
_MOST_TELLING = ("env_settings.env", "trainer_type", "init_path", "behavior")


def flat_settings(settings: Mapping[str, Any]) -> Flat:
    """What decides a run's results. A lone behavior's keys lose their prefix, so that two names compare."""
    tree = {key: value for key, value in settings.items() if key not in ("import_paths", "sweep")}
    if isinstance(tree.get("evaluation"), dict):  # runs of 0.1.0 have no mode
        tree["evaluation"] = {"mode": "max", **tree["evaluation"]}
    behaviors = tree.get("behaviors")
    if isinstance(behaviors, dict) and len(behaviors) == 1:
        ((name, behavior),) = behaviors.items()
        if isinstance(behavior, dict):
            tree = {"behavior": name, **behavior, **tree}
            del tree["behaviors"]
            tree.pop("default_settings", None)  # the behavior holds all that it took from there
    return {
        key: value
        for key, value in flatten(tree).items()
        if key not in _NO_EFFECT_ON_RESULTS and value not in (None, [])
    }


def flat_settings_of(run: Run, settings: Mapping[str, Any] | None = None) -> Flat:
    """A run's flat settings. One of 0.1.0 names the weights that it began with only in its log."""
    saved = run.settings if settings is None else settings
    flat = flat_settings(followed(saved, recorded_location(run.path), run.path, say=False))
    if flat and not any(key.rpartition(".")[2] == "init_path" for key in flat):
        with suppress(OSError), RunFolder(run.path).log.open(encoding="utf-8", errors="replace") as file:
            if line := _START_LINE.search(file.read(_START_OF_LOG)):
                flat["init_path"] = line[1]
    return flat


def own_setting(run: Run, flat: Flat, key: str) -> Any:
    """A behavior's setting: that of the run's chosen behavior, or of the only one that it trains."""
    if "behavior" in flat or not (names := [run.behavior] if run.behavior else run.behaviors) or names[1:]:
        return flat.get(key)
    return flat.get(f"behaviors.{names[0]}.{key}", flat.get(key))


def side_by_side(runs: Sequence[Run], settings: Sequence[Flat]) -> list[Flat]:
    """Flat settings that can be compared key by key, even if the runs do not have the same behaviors.

    Each run's own behavior then loses its prefix. A setting of another stays if it differs among like runs.
    """
    casts = [frozenset(key for key in flat if key.endswith(".trainer_type")) for flat in settings]
    alike: dict[frozenset[str], list[Flat]] = {}
    for cast, flat in zip(casts, settings, strict=True):
        if flat:
            alike.setdefault(cast, []).append(flat)
    if len(alike) < 2:
        return list(settings)
    varied = {cast: set(differing_keys(flats)) for cast, flats in alike.items() if cast}

    def lifted(run: Run, flat: Flat, kept: set[str]) -> Flat:
        name = run.behavior or next(iter(run.behaviors), None)
        own = f"behaviors.{name}."
        return {"behavior": name} | {
            key.removeprefix(own): value
            for key, value in flat.items()
            if key.startswith(own) or key.endswith(".policy") or key in kept or not key.startswith(_BEHAVIORS)
        }

    return [
        lifted(run, flat, varied[cast]) if cast else flat
        for run, flat, cast in zip(runs, settings, casts, strict=True)
    ]


def parameter_forms(flat: Flat) -> Flat:
    """For each parameter that has keys below it: `curriculum`, its sampler's type, or its constant."""
    return {form[1]: form[2] or value for key, value in flat.items() if (form := _FORM.fullmatch(key))}


def with_lessons_folded(settings: Sequence[Flat]) -> list[Flat]:
    """A curriculum that only some have becomes one word, and the keys in which those differ."""
    known = [(flat, parameter_forms(flat)) for flat in settings if flat]
    folded = list(settings)
    for name in {key: None for _, forms in known for key in forms}:
        holders = [flat for flat, forms in known if forms.get(name) == "curriculum"]
        if 0 < len(holders) < len(known):
            lessons, varied = f"{name}.curriculum.", set(differing_keys(holders))
            folded = [_folded(flat, name, lessons, varied) for flat in folded]
    return folded


def _folded(flat: Flat, name: str, lessons: str, kept: set[str]) -> Flat:
    folded: Flat = {}
    for key, value in flat.items():
        if key.startswith(lessons):
            folded[name] = "curriculum"
        if key in kept or not key.startswith(lessons):
            folded[key] = value
    return folded


def environment_of(flat: Flat) -> str | None:
    name = flat.get("env_settings.env", flat.get("env", flat.get("behavior")))
    return None if name is None else str(name)


def is_game(flat: Flat) -> bool | None:
    """None if the settings do not say, as for a class or a factory with one behavior and no `backend`."""
    backend = flat.get("env_settings.backend")
    of_games = ("behaviors.", "self_play.", "env_settings.agents.", "env_settings.teams")
    if backend in ("pettingzoo", "unity") or any(key.startswith(of_games) for key in flat):
        return True
    return None if backend == "auto" and ":" in str(flat.get("env_settings.env")) else False


def is_seed(key: str) -> bool:
    return key in {"seed", "env_settings.seed"} or key.endswith(".sampler_parameters.seed")


def differing_keys(settings: Sequence[Flat]) -> list[str]:
    """The keys whose values are not the same everywhere, the most telling first."""
    known = [flat for flat in settings if flat]  # unreadable settings would differ in everything
    holders = Counter(key for flat in known for key in flat)
    keys = [key for key in holders if len({repr(flat.get(key)) for flat in known}) > 1]
    leading = [key for key in _MOST_TELLING if key in keys]
    keys = leading + sorted((key for key in keys if key not in leading), key=lambda key: -holders[key])
    enough = _telling_keys(known, keys)
    rest = [key for key in keys if key not in enough]
    return enough + sorted(rest, key=lambda key: key == "behavior")  # that name mostly repeats the env's


def _telling_keys(settings: Sequence[Flat], keys: Sequence[str]) -> list[str]:
    """Those of `keys` that tell apart settings which the keys before them do not."""
    chosen: list[str] = []
    kinds: list[tuple[str, ...]] = [() for _ in settings]
    for key in keys:
        finer = [(*kind, repr(flat.get(key))) for kind, flat in zip(kinds, settings, strict=True)]
        if len(set(finer)) > len(set(kinds)):
            chosen.append(key)
            kinds = finer
    return chosen


def short_names(keys: Sequence[str]) -> dict[str, str]:
    """The shortest ending of each key that no other shares. A parameter's keys keep its name."""
    splits = {key: key.split(".") for key in keys}
    shortened = [parts for parts in splits.values() if parts[0] not in _NAMED_IN_FULL]
    endings = Counter(".".join(parts[start:]) for parts in shortened for start in range(len(parts)))
    names = {}
    for key, parts in splits.items():
        if parts[0] == "environment_parameters":
            names[key] = ".".join(
                part for part in parts[1:] if part not in {"curriculum", "sampler_parameters"}
            )
        elif parts[0] in _NAMED_IN_FULL:
            names[key] = key
        else:
            tails = (".".join(parts[start:]) for start in reversed(range(len(parts))))
            names[key] = next((tail for tail in tails if endings[tail] == 1 and not tail[:1].isdigit()), key)
    return names


def describe(flat: Flat, names: Mapping[str, str]) -> list[str]:
    """`name=value` for each of the named keys that these settings have."""
    return [
        f"{name}={flat[key] if isinstance(flat[key], str) else json.dumps(flat[key], default=str)}"
        for key, name in names.items()
        if key in flat
    ]
