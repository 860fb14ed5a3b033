"""Comparing an ONNX file with its policy, on observations made from the file's metadata."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from etude.inference.policy import Policy


def disagreement(path: Path, policy: Policy, steps: int = 4) -> str | None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # no threads, as this process goes on to fork
    session = onnxruntime.InferenceSession(path, options)
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    shapes, rng = {it.name: [1, *it.shape[1:]] for it in session.get_inputs()}, np.random.default_rng(0)
    feed = {name: np.ones(shape, np.float32) * (name != "recurrent_in") for name, shape in shapes.items()}
    for step in range(steps):
        observation = {}
        for name, part in metadata["observations"].items():
            value = (
                rng.integers(0, 256, shapes[name], np.uint8)
                if part["kind"] == "image"
                else rng.normal(size=shapes[name])
            )
            is_unitys_image = part["kind"] == "image" and part["dtype"] == "float32"
            feed[name] = (value / 255 if is_unitys_image else value).astype(part["dtype"])
            observation[tuple(part["key"])] = value[0]
        if policy.masked:
            feed["action_masks"][0] = np.arange(shapes["action_masks"][1]) != step % 3
        action = policy.act(
            _nested(observation), action_mask=feed["action_masks"][0] if policy.masked else None
        )
        outputs = dict(zip((it.name for it in session.get_outputs()), session.run(None, feed), strict=True))
        for part in metadata["actions"]:
            served = outputs[part["deterministic_output"]][0, slice(*part["columns"])]
            acted = np.ravel(action[part["key"][0]] if part["key"] else action)
            if not np.allclose(served, acted, atol=1e-4):
                return f"gives {served} at step {step}, and the policy {acted}"
        if "recurrent_in" in feed:
            feed["recurrent_in"] = outputs["recurrent_out"]
    return None


def _nested(parts: dict[tuple[Any, ...], Any]) -> Any:
    """A dict with whole numbers as keys serves for a tuple."""
    return parts[()] if () in parts else {key: value for (key,), value in parts.items()}
