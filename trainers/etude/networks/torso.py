"""From observations to features: the part that actors, critics and reward signals have in common."""

from collections.abc import Container, Sequence

import numpy as np

from etude.core.spaces import Leaf, Spaces
from etude.networks import images
from etude.networks.encoder import Encoder
from etude.networks.layers import Layers, Tensor
from etude.networks.normalizer import normalize
from etude.settings.behavior import NetworkSettings

_PLAIN_WIDTH = 128  # of an embedding, in a network with no hidden layer
_FAINTEST_ENTITY = 0.01  # a row whose squares add up to less is padding, as in ML-Agents


class Torso:
    def __init__(
        self,
        name: str,
        spaces: Spaces,
        settings: NetworkSettings,
        section: str = "network_settings",
        is_critic: bool = False,
        import_paths: Sequence[str] = (),
    ) -> None:
        """`name` prefixes the weights' names; `section` is where the user wrote `settings`, for errors."""
        self.name, self.is_critic = name, is_critic
        self.settings = settings = settings.of_critic if is_critic else settings
        self.memory_size = settings.memory.memory_size if settings.memory else 0
        self._hidden = [(f"{name}/layer{number}", width) for number, width in enumerate(settings.widths)]
        self.reads = [is_critic or not _is_privileged(leaf, settings) for leaf in spaces.observations]
        parts = [(index, leaf) for index, leaf in enumerate(spaces.observations) if self.reads[index]]
        self.encoder = None
        if settings.encoder:  # what only the critic sees goes round it, so that it always gets the same keys
            shared = [(index, leaf) for index, leaf in parts if not _is_privileged(leaf, settings)]
            own = [index for index, leaf in shared if leaf.kind != "mask"]
            self.encoder = Encoder(
                f"{name}/encoder", settings.encoder, own, spaces, settings.normalize, import_paths
            )
            parts = [(index, leaf) for index, leaf in parts if index not in own]
        self._columns = _normalized_columns(spaces, dict(parts))
        self._parameters = [(index, *_span(leaf)) for index, leaf in parts if leaf.kind == "parameters"]
        self._vectors = [index for index, leaf in parts if leaf.kind == "continuous"]
        self._categories = [
            (index, *_one_hot_columns(leaf)) for index, leaf in parts if leaf.kind == "discrete"
        ]
        self._images = [(index, leaf) for index, leaf in parts if leaf.kind == "image"]
        self._sets = [(index, leaf) for index, leaf in parts if leaf.kind == "entities"]
        self.embedding_width = settings.widths[0] if settings.widths else _PLAIN_WIDTH
        for _, leaf in self._images:
            images.check_size(leaf, settings.vis_encode_type, section)

    def features(self, layers: Layers, observations: Sequence[Tensor], *extra: Tensor) -> Tensor:
        """Observations, [batch, ...] each, and any further inputs -> [batch, features]."""
        return self.hidden(layers, self.encoded(layers, observations, *extra))

    def encoded(self, layers: Layers, observations: Sequence[Tensor], *extra: Tensor) -> Tensor:
        """What the first hidden layer takes."""
        inputs = [self.encoder(layers, observations)] if self.encoder else []
        if self._vectors:
            x = layers.join([layers.flatten(layers.floats(observations[index])) for index in self._vectors])
            inputs.append(normalize(layers, x, self._columns) if self.settings.normalize else x)
        for index, elements, values in self._categories:
            x = layers.flatten(layers.floats(observations[index]))
            inputs.append(layers.floats(layers.xp.equal(x[:, elements], values)))
        for index, leaf in self._images:
            inputs.append(self._image(layers, f"{self.name}/image{index}", leaf, observations[index]))
        inputs += [
            self._entities(layers, f"{self.name}/entities{index}", leaf, observations[index], inputs)
            for index, leaf in self._sets
        ]
        inputs += [(observations[index] - middle) / radius for index, middle, radius in self._parameters]
        return layers.join([*inputs, *extra])

    def hidden(self, layers: Layers, x: Tensor) -> Tensor:
        for name, width in self._hidden:
            x = self.layer(layers, name, x, width)
        return x

    def layer(self, layers: Layers, name: str, x: Tensor, width: int) -> Tensor:
        """One hidden layer, in the order of Hiraoka et al. 2022."""
        x = layers.dropout(name, layers.dense(name, x, width))
        if self.settings.layer_norm:
            x = layers.layer_norm(f"{name}/norm", x, width)
        return layers.activate(self.settings.activation, x)

    def remember(self, layers: Layers, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """One step of the LSTM, if there is one. `memory` is [batch, memory_size]: output, then cell."""
        if not self.memory_size:
            return features, memory
        size = self.memory_size // 2
        output, cell = memory[:, :size], memory[:, size:]
        gates = layers.dense(f"{self.name}/lstm", layers.join([features, output]), 4 * size, gain=1)
        write, keep, content, read = (gates[:, n * size : (n + 1) * size] for n in range(4))
        cell = layers.sigmoid(keep + 1.0) * cell + layers.sigmoid(write) * layers.xp.tanh(content)
        output = layers.sigmoid(read) * layers.xp.tanh(cell)
        return output, layers.join([output, cell])

    def _image(self, layers: Layers, name: str, leaf: Leaf, image: Tensor) -> Tensor:
        encoder = self.settings.vis_encode_type
        if encoder == "fully_connected":
            x = layers.flatten(images.pixels(layers, leaf, image))
        else:
            x = images.convolve(layers, name, encoder, leaf, image)
        x = layers.dense(f"{name}/dense", x, self.embedding_width)
        return layers.activate(self.settings.activation, x)

    def _entities(self, layers: Layers, name: str, leaf: Leaf, rows: Tensor, own: list[Tensor]) -> Tensor:
        """Each entity is embedded together with the agent's `own` other inputs."""
        width = self.embedding_width
        x = layers.dense(f"{name}/embedding", rows, width)
        if own:
            x = x + layers.dense(f"{name}/context", layers.join(own), width).reshape(-1, 1, width)
        x, present = layers.activate(self.settings.activation, x), (rows * rows).sum(-1) > _FAINTEST_ENTITY
        return layers.pool(layers.attention(f"{name}/attention", x, present), present)


def _is_privileged(leaf: Leaf, settings: NetworkSettings) -> bool:
    return leaf.kind == "parameters" or any(leaf.path[:1] == (key,) for key in settings.critic_only)


def _normalized_columns(spaces: Spaces, parts: Container[int]) -> Tensor:
    """Which of all the continuous parts' numbers belong to these parts; None if all do."""
    leaves = enumerate(spaces.observations)
    read = [index in parts for index, leaf in leaves if leaf.kind == "continuous" for _ in range(leaf.size)]
    return None if all(read) else np.flatnonzero(read)


def _span(leaf: Leaf) -> tuple[Tensor, Tensor]:
    """The middle and radius of each parameter's values. One with no known range is scaled by its size."""
    low, high = np.array(leaf.low), np.array(leaf.high)
    radius = np.where(high > low, (high - low) / 2, np.where(high, np.abs(high), 1))
    return ((low + high) / 2).astype(np.float32), radius.astype(np.float32)


def _one_hot_columns(leaf: Leaf) -> tuple[Tensor, Tensor]:
    """For each column of a discrete part's one-hot code: the element it watches, and the value it marks."""
    values = [low + np.arange(count) for low, count in zip(leaf.low, leaf.choices, strict=True)]
    return np.repeat(np.arange(leaf.size), leaf.choices), np.concatenate(values).astype(np.float32)
