"""A user's own encoder, as a network runs it: on the observation's parts by key, under names of its own."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from inspect import isroutine
from pathlib import Path
from typing import Any

import numpy as np

from etude.core.spaces import Leaf, Spaces, nested
from etude.host.plugins import ENCODERS, blaming, load_plugin
from etude.networks.layers import Layers, Tensor
from etude.networks.normalizer import normalize
from etude.settings.code import with_file
from etude.settings.references import EncoderReference, without_folder


class Encoder:
    """Its code is imported when it is first needed, so that reading a policy runs none."""

    def __init__(
        self,
        name: str,
        reference: EncoderReference,
        parts: Sequence[int],
        spaces: Spaces,
        normalizes: bool,
        import_paths: Sequence[str],
    ) -> None:
        """`name` prefixes the weights' names. `parts` are the numbers of the leaves that it reads."""
        self.name, self.reference, self.import_paths = name, reference, import_paths
        self.title = without_folder(reference.name)
        self.leaves = {index: spaces.observations[index] for index in parts}
        self._columns = _standardized_columns(spaces.observations) if normalizes else {}

    @cached_property
    def code(self) -> Any:
        """An instance of a class, which has been given the `kwargs`; or a function, which is yet to be."""
        found = load_plugin(self.reference.name, ENCODERS, self.import_paths)
        with blaming(f"Making the encoder {self.title}", found):
            code = found(**self.reference.kwargs) if isinstance(found, type) else found
            if not (isroutine(code) or (isinstance(found, type) and callable(code))):
                raise TypeError(
                    "An encoder is a function of (layers, observations), or a class with __call__."
                )
        return code

    @property
    def folders(self) -> list[str]:
        """Where its code may lie."""
        source = self.reference.name.rpartition(":")[0]
        return [str(Path(source).parent)] if source.endswith(".py") else [*self.import_paths]

    def relocate(self, copy_of: Callable[[str], str], import_paths: Sequence[str]) -> None:
        """On a node, before it first runs. `import_paths` are the run's there."""
        self.reference = self.reference.model_copy(update={"name": with_file(self.reference.name, copy_of)})
        self.import_paths = [*map(copy_of, self.import_paths), *import_paths]

    def labels(self, standardized: bool) -> list[str]:
        """Of the parts that `normalize` changes before its code gets them, or of the others."""
        return [leaf.label for index, leaf in self.leaves.items() if (index in self._columns) == standardized]

    @property
    def uses_jax(self) -> bool:
        return bool(getattr(self.code, "uses_jax", False))

    @property
    def has_loss(self) -> bool:
        return hasattr(self.code, "loss")

    def __call__(self, layers: Layers, observations: Sequence[Tensor]) -> Tensor:
        """[batch, features]."""
        if self.uses_jax and layers.xp is np:
            return self._through_jax(layers, observations)
        with self.blaming():
            kwargs = self.reference.kwargs if isroutine(self.code) else {}
            features = self.code(layers.under(self.name), self.seen(layers, observations), **kwargs)
            batch, shape = observations[min(self.leaves)].shape[0], getattr(features, "shape", None)
            if shape is None or len(shape) != 2 or shape[0] != batch:
                found = f"a {type(features).__name__}" if shape is None else f"{shape} for a batch of {batch}"
                raise ValueError(f"It must return an array of [batch, features], and returned {found}.")
            return layers.floats(features)

    def blaming(self, method: str = "__call__") -> AbstractContextManager[None]:
        keys = list(dict.fromkeys(leaf.path[0] for leaf in self.leaves.values() if leaf.path))
        code = self.code if isroutine(self.code) else getattr(self.code, method)
        return blaming(f"The encoder {self.title}", code, keys)

    def loss(
        self, layers: Layers, observations: Sequence[Tensor], actions: Tensor, after: Sequence[Tensor]
    ) -> dict[str, Tensor]:
        """Its auxiliary loss and what it reports, for each step, under the names that results give them."""
        features = self(layers.reuse(), observations)
        with self.blaming("loss"):
            seen = self.seen(layers, observations), actions, self.seen(layers, after)
            found = self.code.loss(layers.under(self.name), features, *seen)
            if not (isinstance(found, tuple) and len(found) == 2 and isinstance(found[1], dict)):
                raise TypeError(
                    "loss must return the losses and a dict of what to report, which may be empty."
                )
            if "loss" in found[1]:
                raise ValueError("loss reports a value named 'loss'. That name is taken by the loss itself.")
            for name, value in (each := {"loss": found[0], **found[1]}).items():
                if np.shape(value) != (len(actions),):
                    raise ValueError(
                        f"loss must give a number for each step, and {name!r} has shape {np.shape(value)}."
                    )
            return {f"encoder_{name}": value for name, value in each.items()}

    def seen(self, layers: Layers, observations: Sequence[Tensor]) -> Any:
        """The observations as its code gets them."""
        parts = []
        for index, leaf in self.leaves.items():
            x = observations[index]
            if index in self._columns:
                x = normalize(layers, layers.flatten(layers.floats(x)), self._columns[index])
                x = x.reshape(-1, *leaf.shape)
            if isinstance(x, np.ndarray):  # read-only, since `x *= 2` must not reach what is stored
                x = layers.xp.broadcast_to(x, x.shape)
            parts.append((leaf.path, x))
        return nested(parts)

    @cached_property
    def _through_jax(self) -> Any:
        from etude.compiled.encoder import ThroughJax

        return ThroughJax(self)

    def __getstate__(self) -> dict[str, Any]:
        """A worker imports the code for itself."""
        return {key: it for key, it in vars(self).items() if key not in ("code", "_through_jax")}


def _standardized_columns(leaves: Sequence[Leaf]) -> dict[int, Tensor]:
    """For each part that `normalize` applies to, where its numbers lie among the normalizer's."""
    columns, start = {}, 0
    for index, leaf in enumerate(leaves):
        if leaf.is_measurement:
            columns[index] = np.arange(start, start + leaf.size)
        start += leaf.size * (leaf.kind == "continuous")
    return columns
