"""A policy as ONNX, with ML-Agents' names: raw observations in, the environment's own actions out."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from etude.core.spaces import Leaf, Spaces
from etude.errors import SettingsError
from etude.inference.saved import SavedPolicy
from etude.inference.unity_inputs import as_fed, as_trained
from etude.networks.actor import FORBIDDEN, Actor, Noise, PolicyOutput
from etude.networks.graph import Graph, Value, element_type
from etude.networks.graph_layers import GraphLayers
from etude.networks.layers import Tensor
from etude.runs.files import write_output
from etude.runs.folder import RunFolder, file_name
from etude.settings.references import without_folder

_ML_AGENTS_MODEL_VERSION = 3
_METADATA_VERSION = 1
_BATCH = "batch"


def to_onnx(policy: SavedPolicy, deterministic: bool = False, unity: bool = False) -> bytes:
    """With `deterministic`, the sampled outputs repeat the deterministic ones, and no operator is random.

    With `unity`, it has the form that Unity imports, as a policy that was trained there always has.
    """
    unity |= policy.settings.env_settings.backend == "unity"
    actor, spaces, size = policy.actor, policy.actor.spaces, policy.actor.torso.memory_size
    if refusal := export_refusal(actor):
        raise SettingsError(refusal)
    actor.check_fit(policy.weights)
    layers = GraphLayers(policy.weights)
    graph = layers.graph
    inputs: list[Value] = []
    outputs: list[ValueInfoProto] = []

    def take(name: str, dtype: str, *shape: int) -> Value:
        inputs.append(graph.input(name, dtype, [_BATCH, *shape]))
        return inputs[-1]

    def give(name: str, value: Tensor, dtype: str, *shape: int | str) -> None:
        graph.node("Cast", value, to=element_type(dtype), output=name)
        outputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))

    parts: dict[str, Leaf] = {}
    observations: list[Tensor] = []
    for leaf, is_read in zip(spaces.observations, actor.torso.reads, strict=True):
        if not is_read:
            observations.append(None)
        elif leaf.kind != "mask" and unity:
            parts[name := f"obs_{len(parts)}"] = fed = as_fed(leaf)
            observations.append(as_trained(leaf, take(name, fed.dtype, *fed.shape)))
        elif leaf.kind != "mask":
            parts[name := f"obs_{len(parts)}"] = leaf
            observations.append(_centered(graph, leaf, take(name, leaf.given_dtype, *leaf.shape)))
    if spaces.masked or (unity and spaces.choices):
        observations.append(take("action_masks", "float32", spaces.choices) > 0)
    memory = layers.flatten(take("recurrent_in", "float32", 1, size)) if size else None

    features, memory = actor.torso.remember(layers, actor.torso.features(layers, observations), memory)
    output = actor.output(layers, features, observations)
    if unity and spaces.choices and not spaces.masked:
        output = output._replace(logits=np.where(observations[-1], output.logits, FORBIDDEN))
    if unity:
        spaces = replace(spaces, actions=tuple(map(_counted_from_zero, spaces.actions)))
    noise = None if deterministic else _noise(graph, output)
    span, split = spaces.action_range, spaces.continuous
    for prefix, own_noise in (("", noise), ("deterministic_", None)):
        actions = layers.clip(
            actor.choose(layers, output, own_noise) * span.scale + span.shift, span.low, span.high
        )
        if span.rounded.any():
            actions = np.where(span.rounded, graph.node("Round", actions), actions)
        if split:
            give(f"{prefix}continuous_actions", actions[:, :split], "float32", _BATCH, split)
        if spaces.branches:
            give(f"{prefix}discrete_actions", actions[:, split:], "int64", _BATCH, len(spaces.branches))

    give("version_number", [_ML_AGENTS_MODEL_VERSION], "float32", 1)
    give("memory_size", [size], "float32", 1)
    if split:
        give("continuous_action_output_shape", [split], "float32", 1)
    if sizes := spaces.branch_sizes:
        give("discrete_action_output_shape", [sizes], "float32", 1, len(sizes))
    if size:
        give("recurrent_out", memory.reshape(-1, 1, size), "float32", _BATCH, 1, size)

    model = graph.model(inputs, outputs)
    metadata = _metadata(policy, spaces, parts)
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return bytes(model.SerializeToString())


def export(
    policy: SavedPolicy, checkpoint: Path, output: Path | None, deterministic: bool, unity: bool = False
) -> Path:
    """Write the file, by default in the run's folder, where pruning cannot reach it."""
    if output is None:
        in_a_run = RunFolder(checkpoint.parent.parent).is_run()
        name = f"{file_name(policy.name)}-{policy.steps}{'-deterministic' * deterministic}{'-unity' * unity}"
        output = (checkpoint.parent.parent if in_a_run else checkpoint) / f"{name}.onnx"
    elif output.suffix.lower() != ".onnx":
        raise SettingsError(f"Cannot write {output}: the name must end in .onnx.")
    write_output(output, to_onnx(policy, deterministic, unity))
    return output


def export_refusal(actor: Actor) -> str | None:
    if (encoder := actor.torso.encoder) and encoder.uses_jax:
        return f"The encoder {encoder.title} has uses_jax, so its policy cannot be exported to ONNX."
    return None


def _centered(graph: Graph, leaf: Leaf, observation: Value) -> Tensor:
    if not leaf.origin:
        return observation
    return observation - graph.constant(np.reshape(leaf.origin, leaf.shape))  # which is float64


def _counted_from_zero(action: Leaf) -> Leaf:
    if action.kind != "discrete":
        return action
    return replace(action, low=(0.0,) * action.size, high=tuple(size - 1.0 for size in action.choices))


def _noise(graph: Graph, output: PolicyOutput) -> Noise:
    normal = gumbel = None
    if output.mean is not None:
        normal = graph.node("RandomNormalLike", output.mean, dtype=TensorProto.FLOAT)
    if output.logits is not None:
        gumbel = graph.node("RandomUniformLike", output.logits, low=1e-20, high=1 - 1e-7)
        for _ in range(2):
            gumbel = graph.node("Neg", graph.node("Log", gumbel))
    return Noise(normal, gumbel)


def _metadata(policy: SavedPolicy, spaces: Spaces, inputs: dict[str, Leaf]) -> dict[str, Any]:
    """The file is made to be handed on, and must not tell how its author's disk is laid out."""
    environment = policy.settings.env_settings
    mask_path = spaces.observations[-1].path if spaces.masked else ()
    return {
        "format_version": _METADATA_VERSION,
        "behavior": policy.name,
        "env": without_folder(environment.title or policy.name),
        "steps": policy.steps,
        "observations": {name: _described(leaf) for name, leaf in inputs.items()},
        "actions": list(_described_actions(spaces.actions)),
        "wrappers": [{"class": without_folder(it.name), "kwargs": it.kwargs} for it in environment.wrappers],
        **({"action_mask_key": mask_path[0]} if mask_path else {}),
    }


def _described(leaf: Leaf) -> dict[str, Any]:
    described = {"key": leaf.path, "shape": leaf.shape, "dtype": leaf.given_dtype, "kind": leaf.kind}
    low, high = leaf.limits or (leaf.low, leaf.high)
    if not low:  # older checkpoints lack the bounds of a continuous observation
        return described
    return described | {"low": _bound(leaf, low), "high": _bound(leaf, high)}


def _described_actions(leaves: Sequence[Leaf]) -> Iterator[dict[str, Any]]:
    filled: Counter[str] = Counter()
    for leaf in leaves:
        output = f"{leaf.kind}_actions"
        yield _described(leaf) | {
            "output": output,
            "deterministic_output": f"deterministic_{output}",
            "columns": [filled[output], filled[output] + leaf.size],
        }
        filled[output] += leaf.size


def _bound(leaf: Leaf, side: Sequence[float]) -> Any:
    """One value if it holds for every element, else nested lists. JSON has no infinity, so that is null."""
    number = int if leaf.kind == "discrete" else float
    values = [number(value) if math.isfinite(value) else None for value in side]
    return values[0] if len(set(values)) == 1 else np.array(values, object).reshape(leaf.shape).tolist()
