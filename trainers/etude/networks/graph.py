"""Layers that compute nothing, and record an ONNX graph instead."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from etude.networks.layers import HIDDEN_GAIN, Layers, Tensor, Weights

_CHANNELS_FIRST, _CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


class Value:
    """A value in the graph. Arithmetic on it adds nodes."""

    shape: tuple[int, ...]  # only of what `reshape` gives; the batch is -1

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph = graph
        self.name = name

    def __add__(self, other: Tensor) -> "Value":
        return self.graph.node("Add", self, other)

    def __sub__(self, other: Tensor) -> "Value":
        return self.graph.node("Sub", self, other)

    def __mul__(self, other: Tensor) -> "Value":
        return self.graph.node("Mul", self, other)

    def __truediv__(self, other: Tensor) -> "Value":
        return self.graph.node("Div", self, other)

    def __matmul__(self, other: Tensor) -> "Value":
        return self.graph.node("MatMul", self, other)

    def __getitem__(self, index: tuple[slice, Any]) -> "Value":
        """Only `[:, columns]`."""
        _, columns = index
        if not isinstance(columns, slice):
            return self.graph.node("Gather", self, np.asarray(columns, np.int64), axis=1)
        ends = columns.start or 0, np.iinfo(np.int32).max if columns.stop is None else columns.stop, 1
        return self.graph.node("Slice", self, *(np.array([end], np.int64) for end in ends))


class Graph:
    """The nodes so far, and the NumPy functions that networks use."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: Tensor, output: str | None = None, **attributes: Any) -> Value:
        names = [value.name if isinstance(value, Value) else self._constant(value) for value in inputs]
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return Value(self, output)

    def needed_for(self, outputs: Iterable[str]) -> tuple[list[NodeProto], list[TensorProto]]:
        """The nodes and constants that these outputs depend on."""
        names = set(outputs)
        for node in reversed(self.nodes):
            if node.output[0] in names:
                names.update(node.input)
        nodes = [node for node in self.nodes if node.output[0] in names]
        return nodes, [constant for constant in self.constants if constant.name in names]

    def constant(self, array: Tensor) -> Value:
        """In the array's own type. Any other constant of floats is float32."""
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return Value(self, self.constants[-1].name)

    def _constant(self, value: Tensor) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "f":
            with np.errstate(over="ignore"):  # a bound of 1e308 becomes infinite, which is what it meant
                array = array.astype(np.float32)
        return self.constant(array).name

    def tanh(self, x: Tensor) -> Value:
        return self.node("Tanh", x)

    def exp(self, x: Tensor) -> Value:
        return self.node("Exp", x)

    def sqrt(self, x: Tensor) -> Value:
        return self.node("Sqrt", x)

    def minimum(self, x: Tensor, y: Tensor) -> Value:
        return self.node("Min", x, y)

    def maximum(self, x: Tensor, y: Tensor) -> Value:
        return self.node("Max", x, y)

    def equal(self, x: Tensor, y: Tensor) -> Value:
        return self.node("Equal", x, y)

    def greater(self, x: Tensor, y: Tensor) -> Value:
        return self.node("Greater", x, y)

    def sum(self, x: Tensor, axis: int, keepdims: bool = False) -> Value:
        return self.node("ReduceSum", x, np.array([axis], np.int64), keepdims=int(keepdims))

    def max(self, x: Tensor, axis: int, keepdims: bool = False) -> Value:
        return self.node("ReduceMax", x, axes=[axis], keepdims=int(keepdims))

    def where(self, condition: Tensor, x: Tensor, y: Tensor) -> Value:
        return self.node("Where", condition, x, y)

    def concatenate(self, xs: Sequence[Tensor], axis: int) -> Value:
        return self.node("Concat", *xs, axis=axis)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Value:
        value = self.node("Reshape", x, np.array(shape, np.int64))
        value.shape = tuple(shape)
        return value

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Value:
        return self.node("Transpose", x, perm=list(axes))


class GraphLayers(Layers):
    xp: Graph

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self.xp = Graph()

    def dense(self, name: str, x: Tensor, width: int, gain: float = HIDDEN_GAIN) -> Tensor:
        return self.xp.node("Gemm", x, self.weights[name + "/weight"], self.weights[name + "/bias"])

    def conv(self, name: str, x: Tensor, channels: int, kernel: int, stride: int, pad: int = 0) -> Tensor:
        weights = self.weights[name + "/weight"].transpose(3, 2, 0, 1), self.weights[name + "/bias"]
        return self._spatial("Conv", x, *weights, strides=[stride] * 2, pads=[pad] * 4)

    def max_pool(self, x: Tensor, kernel: int, stride: int) -> Tensor:
        return self._spatial("MaxPool", x, kernel_shape=[kernel] * 2, strides=[stride] * 2)

    def mean(self, x: Tensor) -> Tensor:
        return self.xp.node("ReduceMean", x, axes=[-1])

    def floats(self, x: Tensor) -> Tensor:
        return self.xp.node("Cast", x, to=TensorProto.FLOAT)

    def flatten(self, x: Tensor) -> Tensor:
        return self.xp.node("Flatten", x)

    def argmax(self, x: Tensor) -> Tensor:
        return self.floats(self.xp.node("ArgMax", x, axis=1))

    def _spatial(self, operator: str, x: Tensor, *inputs: Tensor, **attributes: Any) -> Tensor:
        y = self.xp.node(operator, self.xp.transpose(x, _CHANNELS_FIRST), *inputs, **attributes)
        return self.xp.transpose(y, _CHANNELS_LAST)
