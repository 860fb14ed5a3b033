"""Layers that compute nothing, and record an ONNX graph instead."""

from typing import Any

import numpy as np

from etude.networks.graph import Graph
from etude.networks.layers import Layers, Tensor, Weights

_CHANNELS_FIRST, _CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


class GraphLayers(Layers):
    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self.graph = Graph()

    def conv(self, name: str, x: Tensor, channels: int, kernel: int, stride: int = 1, pad: int = 0) -> Tensor:
        name = self.scope + name
        weights = self.weights[name + "/weight"].transpose(3, 2, 0, 1), self.weights[name + "/bias"]
        return self._spatial("Conv", x, *weights, strides=[stride] * 2, pads=[pad] * 4)

    def max_pool(self, x: Tensor, kernel: int, stride: int) -> Tensor:
        return self._spatial("MaxPool", x, kernel_shape=[kernel] * 2, strides=[stride] * 2)

    def embed(self, name: str, ids: Tensor, count: int, width: int) -> Tensor:
        return self.graph.node("Gather", self.weights[self.scope + name], self.graph.typed(ids, np.int64))

    def flatten(self, x: Tensor) -> Tensor:
        return self.graph.node("Flatten", x)

    def argmax(self, x: Tensor) -> Tensor:
        return self.floats(self.graph.node("ArgMax", x, axis=1))

    def _affine(self, name: str, x: Tensor, width: int, gain: float) -> Tensor:
        x = self.graph.typed(x, np.float32)
        return self.graph.node("Gemm", x, self.weights[name + "/weight"], self.weights[name + "/bias"])

    def _spatial(self, operator: str, x: Tensor, *inputs: Tensor, **attributes: Any) -> Tensor:
        y = self.graph.node(operator, self.floats(x).transpose(_CHANNELS_FIRST), *inputs, **attributes)
        return y.transpose(_CHANNELS_LAST)
