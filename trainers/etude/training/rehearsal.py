"""Trying a behavior's plugins on made-up steps, so that their mistakes show before the run has a folder."""

import inspect
import linecache
import logging

import numpy as np

from etude.core.spaces import Array, Leaf, Spaces
from etude.core.trajectory import Mates, Trajectory
from etude.environments.lanes import EnvSpec
from etude.host.plugins import PluginError, blaming
from etude.inference.export import export_refusal
from etude.networks.actor import Actor
from etude.networks.encoder import Encoder
from etude.networks.graph_layers import GraphLayers
from etude.networks.layers import Layers, Weights
from etude.networks.torso import Torso
from etude.settings.trainers import TRAINERS
from etude.text.messages import first_few, printable
from etude.training.behavior import BehaviorRun

log = logging.getLogger(__name__)

_WIDEST = 1000  # a wider range is taken to say nothing of the values that occur
_LANES, _SEQUENCES = 3, 5  # unlike each other and the usual widths, so that an axis cannot pass for another


def rehearse(run: BehaviorRun, spec: EnvSpec) -> None:
    """Learning is only traced, so this compiles nothing."""
    own, actor = run.settings, run.trainer.actor
    if own.trainer_type in TRAINERS and not any(it.encoder for it in own.networks.values()):
        return
    memory = own.network_settings.memory
    mates = spec.most_mates(run.name) if run.name in spec.cooperating else 0
    steps = _made_up(actor, _SEQUENCES * (memory.sequence_length if memory else 1), mates)
    with blaming(f"The trainer {own.trainer_title}", own.trainer.algorithm), np.errstate(all="ignore"):
        _check_overrides(own.trainer.algorithm)
        weights = run.trainer.rehearse(steps)
        seen = [leaf[0] for leaf in steps.observations]
        actor.act(Layers(weights), seen, steps.memory, None)
        _try_encoder(actor, weights, seen)
    for section, network in own.networks.items():
        if network.normalize and (encoder := Torso(section, actor.spaces, network, section).encoder):
            _say_what_is_standardized(encoder, section)


def _say_what_is_standardized(encoder: Encoder, section: str) -> None:
    changed, unchanged = (printable(first_few(encoder.labels(it), 20)) for it in (True, False))
    log.info(
        "With %s.normalize, the encoder %s gets %s standardized, and %s unchanged.%s",
        *(section, encoder.title, changed or "no part", unchanged or "no part"),
        " If it subtracts or compares values, which needs their own units, set normalize: false."
        * bool(changed),
    )


def _check_overrides(algorithm: object) -> None:
    """A misspelt method would leave the built-in algorithm as it is, unnoticed."""
    if not isinstance(algorithm, type):
        return
    base = algorithm.__mro__[1]
    losses = [name for name in dir(base) if name.endswith("_loss") and name[0] != "_"]
    own = {name: it for name, it in vars(algorithm).items() if inspect.isfunction(it) and name[0] != "_"}
    for name, method in own.items():
        is_suspect = (
            losses and not hasattr(base, name) and ("loss" in name or own.keys().isdisjoint(dir(base)))
        )
        if is_suspect and f".{name}" not in "".join(linecache.getlines(method.__code__.co_filename)):
            raise TypeError(
                f"{name} replaces nothing in {base.__name__}, whose losses are {' and '.join(losses)}."
            )


def _try_encoder(actor: Actor, weights: Weights, seen: list[Array]) -> None:
    if not (encoder := actor.torso.encoder):
        return
    from etude.compiled.encoder import ThroughJax

    together = encoder(layers := Layers(weights), seen)
    with encoder.blaming():
        if not _agree(together[:1], encoder(layers, [leaf[:1] for leaf in seen])):
            raise ValueError(
                "It gives an observation other features when others are in its batch. Is there a sum, a mean "
                "or a reshape across the first axis, or a random draw?"
            )
        if not (encoder.uses_jax or _agree(together, ThroughJax(encoder)(layers, seen))):
            raise ValueError(
                "It gives other features in JAX than in NumPy. Does `+=` or the like change an array that "
                "has a second name? Write `x = x + y`."
            )
    if refusal := export_refusal(actor):
        log.warning("%s This run writes no ONNX file.", refusal)
        return
    try:
        _try_export(encoder, weights, seen, together)
    except PluginError as error:
        raise PluginError(
            f"{error}\nSee 'Layers' in docs/plugins.md for what can be exported, and for how to pick a row "
            "by an index in the observation. To use any JAX code, and train with no ONNX file, give the "
            "encoder `uses_jax = True`."
        ) from error


def _try_export(encoder: Encoder, weights: Weights, seen: list[Array], expected: Array) -> None:
    from onnx.reference import ReferenceEvaluator  # slow to import

    layers, feed = GraphLayers(weights), {f"obs_{n}": leaf for n, leaf in enumerate(seen)}
    inputs = [layers.graph.input(name, it.dtype, ["batch", *it.shape[1:]]) for name, it in feed.items()]
    features = encoder(layers, inputs)
    with encoder.blaming():
        (found,) = ReferenceEvaluator(layers.graph.model(inputs, [features.info])).run(None, feed)
        if not _agree(expected, np.asarray(found)):
            raise ValueError(
                "Its ONNX file would give other features. Does it compute with bytes or booleans, which wrap "
                "round? Convert them with layers.floats first."
            )


def _agree(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(
        first, second, 1e-2, 1e-2 * np.abs(np.nan_to_num(first)).max(), equal_nan=True
    )


def _made_up(actor: Actor, rows: int, mates: int) -> Trajectory:
    spaces, shape = actor.spaces, (rows, _LANES)
    observations, team = _observations(spaces, *shape), None
    if mates:
        seen, present = _observations(spaces, *shape, mates), np.ones((*shape, mates), bool)
        team = Mates(seen, np.zeros((*shape, mates, spaces.action_width), np.float32), present, seen, present)
    return Trajectory(
        observations,
        np.zeros((*shape, spaces.action_width), np.float32),
        np.zeros(shape, np.float32),
        np.zeros(shape, bool),
        np.zeros(shape, bool),
        observations,
        np.indices(shape, np.int32)[0],
        actor.blank_memory(_LANES),
        mates=team,
    )


def _observations(spaces: Spaces, *leading: int) -> tuple[Array, ...]:
    """The first lane has the highest of each discrete value, which an embedding must have a row for."""
    rng = np.random.default_rng(0)

    def values(leaf: Leaf) -> Array:
        drawn = np.ones((_LANES, leaf.size)) if leaf.kind == "mask" else rng.random((_LANES, leaf.size))
        if leaf.kind == "discrete":
            drawn = np.array([leaf.high, leaf.low, leaf.low])
        elif bounds := leaf.limits or (leaf.low and (leaf.low, leaf.high)):
            low, high = np.array(bounds[0]), np.array(bounds[1])
            low = np.where(high - low > _WIDEST, np.clip(-1, low, high), low)
            drawn = low + drawn * np.where(high - low > _WIDEST, 2, high - low)
        lanes = drawn.astype(leaf.dtype).reshape(_LANES, *(1,) * (len(leading) - 2), *leaf.shape)
        return np.broadcast_to(lanes, (*leading, *leaf.shape))

    return tuple(map(values, spaces.observations))
