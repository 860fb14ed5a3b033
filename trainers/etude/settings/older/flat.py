"""A behavior's keys, from the time when they all stood side by side."""

from typing import Any

from etude.settings.base import nearest
from etude.settings.behavior import BehaviorSettings, NetworkSettings
from etude.settings.defaults import trainer_of
from etude.settings.foreign import translation
from etude.settings.trainers import HYPERPARAMETERS
from etude.settings.tree import Report, Tree, is_blank, merged, renamed, section
from etude.settings.values import flag, number

_HYPERPARAMETER_KEYS = {key for model in HYPERPARAMETERS.values() for key in model.model_fields}
_MEMORY_KEYS = ("sequence_length", "memory_size")
_CURIOSITY_KEYS = {"curiosity_strength": "strength", "curiosity_enc_size": "encoding_size"}
_CADENCE_KEYS = ("train_interval", "num_update")
_RENAMED = {"trainer": "trainer_type", "pretraining": "behavioral_cloning"}
_IMITATION_TRAINERS = ("imitation", "online_bc", "offline_bc")
_IMITATION_KEYS = ("demo_path", "brain_to_imitate", "batches_per_epoch")
_COMBINED = {"use_recurrent", *_MEMORY_KEYS, "gamma", "use_curiosity", *_CURIOSITY_KEYS, *_CADENCE_KEYS}

_FLAT_KEYS = frozenset({*_HYPERPARAMETER_KEYS, *NetworkSettings.model_fields, *_COMBINED, *_RENAMED})
"""The keys that only an old behavior has directly under its name."""


def is_flat(behavior: object) -> bool:
    """A behavior with today's sections and a stray key is a mistake in today's format, not an old file."""
    keys = section(behavior).keys()
    nested = keys & {"trainer_type", "hyperparameters", "network_settings"}
    return bool(keys & _FLAT_KEYS) and not nested


def nest(flat: Tree, report: Report, *, inherited: Tree | None = None) -> Tree:
    """Today's behavior from flat keys. `inherited` is the old `default`, which merged one level deep."""
    own = flat
    flat = {key: value for key, value in (inherited or {}).items() if key not in own} | own
    trainer = trainer_of(flat, "trainer" if "trainer" in flat else "trainer_type")
    model = HYPERPARAMETERS.get(trainer, HYPERPARAMETERS["ppo"])
    behavior: Tree = {}
    hyperparameters: Tree = {}
    network: Tree = {}
    for key, value in flat.items():
        if key in BehaviorSettings.model_fields or key in (*_RENAMED, "curriculum"):
            behavior[renamed(key, _RENAMED.get(key, key))] = value
        elif key in model.model_fields:
            hyperparameters[key] = value
        elif key in NetworkSettings.model_fields:
            network[key] = value
        elif key in _HYPERPARAMETER_KEYS or (key in _CADENCE_KEYS and trainer != "sac"):
            if key in own:
                report.warn(key, f"{trainer} has no such setting, so it is ignored.")
        elif key not in _COMBINED and not (key in _IMITATION_KEYS and trainer in _IMITATION_TRAINERS):
            known = sorted({*_FLAT_KEYS, *BehaviorSettings.model_fields})
            hint = translation(key, trainer) or nearest(key, known)
            report.warn(key, f"Unknown key, which is ignored.{hint}")

    if _switch(flat, "use_recurrent", report):
        network["memory"] = {key: value for key, value in flat.items() if key in _MEMORY_KEYS}
    if trainer == "sac":
        hyperparameters = _cadence(flat, report) | hyperparameters
    if trainer in _IMITATION_TRAINERS:  # a live teacher is no path, and `learn` then says that there is none
        teacher = flat.get("demo_path") or flat.get("brain_to_imitate") or trainer
        behavior |= {"trainer_type": "ppo", "behavioral_cloning": {"demo_path": teacher}}
    behavior["reward_signals"] = _signals(flat, own, report)
    nested: Tree = merged({"hyperparameters": hyperparameters, "network_settings": network}, behavior)
    return nested


def _switch(flat: Tree, name: str, report: Report) -> bool:
    try:
        return flag(flat.get(name, False))
    except ValueError as error:
        report.error(next(key for key in flat if key == name), str(error))
        return False


def _cadence(flat: Tree, report: Report) -> Tree:
    """`num_update` gradient steps every `train_interval` environment steps."""
    given = {}
    for key, value in flat.items():
        if key in _CADENCE_KEYS:
            try:
                given[key] = number(value)
                if given[key] <= 0:
                    raise ValueError("Must be more than 0.")
            except ValueError as error:
                report.error(key, str(error))
                return {}
    ratio = given.get("train_interval", 1) / given.get("num_update", 1)
    return {renamed(key, "steps_per_update"): ratio for key in given}


def _signals(flat: Tree, own: Tree, report: Report) -> Any:
    """`gamma` and the curiosity keys came before `reward_signals`. A behavior's own beat the default's."""
    older: Tree = {}
    gamma = {key: value for key, value in flat.items() if key == "gamma"}
    if gamma:
        older["extrinsic"] = gamma
    if _switch(flat, "use_curiosity", report):
        names = {key: _CURIOSITY_KEYS[key] for key in flat if key in _CURIOSITY_KEYS}
        older["curiosity"] = (
            {"strength": 0.01} | gamma | {renamed(k, new): flat[k] for k, new in names.items()}
        )
    signals = flat.get("reward_signals")
    if is_blank(signals) or signals == {}:
        return {"extrinsic": {}} | older
    if "reward_signals" not in own:
        return merged(signals, older)
    if "gamma" in own and "gamma" in section(section(signals).get("extrinsic")):
        report.warn(next(iter(gamma)), "Ignored, since reward_signals gives a gamma too.")
    return merged(older, signals)
