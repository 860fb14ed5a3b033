"""An ONNX graph, and values in it that behave as NumPy's arrays do: computing with them adds nodes."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import (
    ModelProto,
    NodeProto,
    TensorProto,
    TypeProto,
    ValueInfoProto,
    defs,
    helper,
    numpy_helper,
    shape_inference,
)

Tensor = Any
_OPSET = 13
_IR_VERSION = 7  # the oldest that has this opset, so that old runtimes load the file

_OF_FLOATS = {"tanh": "Tanh", "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "sin": "Sin", "cos": "Cos"}
_OF_FLOATS |= {"floor": "Floor", "divide": "Div", "power": "Pow", "matmul": "MatMul"}
_OF_NUMBERS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "negative": "Neg", "absolute": "Abs"}
_OF_NUMBERS |= {"minimum": "Min", "maximum": "Max", "equal": "Equal", "less": "Less", "greater": "Greater"}
_OF_NUMBERS |= {"sign": "Sign"}
_OPPOSITES = {"not_equal": np.equal, "less_equal": np.greater, "greater_equal": np.less}
_OF_FLAGS = {"bitwise_and": "And", "bitwise_or": "Or", "invert": "Not"}


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, TensorProto] = {}

    def input(self, name: str, dtype: Any, shape: Sequence[int | str]) -> "Value":
        return Value(self, name, helper.make_tensor_type_proto(element_type(dtype), shape))

    def constant(self, array: Tensor) -> "Value":
        """In the array's own type."""
        name = f"constant_{len(self.constants)}"
        self.constants[name] = numpy_helper.from_array(array, name)
        return self.input(name, array.dtype, array.shape)

    def node(self, operator: str, *inputs: Tensor, output: str | None = None, **attributes: Any) -> "Value":
        """Floats that are not yet in the graph become float32."""
        values = [it if isinstance(it, Value) else self.typed(it, _common([it])) for it in inputs]
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(
            node := helper.make_node(operator, [it.name for it in values], [output], **attributes)
        )
        sizes = {
            it.name: self.constants[it.name] for it in values if it.name in self.constants and it.ndim < 2
        }
        types = {it.name: it.type for it in values}
        found = shape_inference.infer_node_outputs(defs.get_schema(operator, _OPSET), node, types, sizes)
        return Value(self, output, found[output], max(it.per_observation for it in values))

    def typed(self, x: Tensor, dtype: Any) -> "Value":
        if isinstance(x, Value):
            return x if x.dtype == dtype else self.node("Cast", x, to=element_type(dtype))
        with np.errstate(over="ignore"):  # a bound of 1e308 becomes infinite, which is what it meant
            return self.constant(np.asarray(x).astype(dtype))

    def alike(self, xs: Sequence[Tensor], least: Any = np.int64) -> list["Value"]:
        """In one type, as ONNX's operators need them."""
        dtype = _common([*xs, np.zeros(0, least)])
        return [self.typed(x, dtype) for x in xs]

    def model(self, inputs: Sequence["Value"], outputs: Sequence[ValueInfoProto]) -> ModelProto:
        """With only the nodes and constants that these outputs depend on."""
        names = {it.name for it in outputs}
        for node in reversed(self.nodes):
            if node.output[0] in names:
                names.update(node.input)
        nodes = [node for node in self.nodes if node.output[0] in names]
        constants = [constant for name, constant in self.constants.items() if name in names]
        return helper.make_model(
            helper.make_graph(nodes, "policy", [it.info for it in inputs], outputs, constants),
            producer_name="etude",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET)],
        )


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _common(xs: Sequence[Tensor]) -> Any:
    dtypes = [x.dtype if isinstance(x, Value) else np.asarray(x).dtype for x in xs]
    if any(isinstance(x, Value) and x.dtype == np.float64 for x in xs):
        return np.float64
    kinds = {dtype.kind for dtype in dtypes}
    return np.float32 if "f" in kinds else np.bool_ if kinds == {"b"} else np.int64


class Value(NDArrayOperatorsMixin):
    """An axis that grows with the batch has a negative size: its entries for each observation, negated."""

    def __init__(self, graph: Graph, name: str, type: TypeProto, per_observation: int = 1) -> None:
        self.graph, self.name, self.type, self.per_observation = graph, name, type, per_observation
        self.dtype = helper.tensor_dtype_to_np_dtype(type.tensor_type.elem_type)
        self.shape = tuple(
            it.dim_value if it.HasField("dim_value") else -per_observation
            for it in type.tensor_type.shape.dim
        )
        self.ndim, self.info = len(self.shape), helper.make_value_info(name, type)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Tensor, **options: Any) -> "Value":
        graph, name = self.graph, ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if name in _OPPOSITES:
            return graph.node("Not", _OPPOSITES[name](*inputs))
        if name in _OF_FLAGS and _common(inputs) == np.bool_:
            return graph.node(_OF_FLAGS[name], *inputs)
        if name in _OF_FLOATS:
            return graph.node(_OF_FLOATS[name], *graph.alike(inputs, np.float32))
        if name in _OF_NUMBERS:
            return graph.node(_OF_NUMBERS[name], *graph.alike(inputs))
        raise _unsupported(name)

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Mapping[str, Any]) -> Any:
        name = function.__name__
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](self.graph, *arguments, **keywords)
        return getattr(self, name)(*arguments[1:], **keywords)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else _unsupported(name)

    def __len__(self) -> int:
        if self.shape[0] < 0:
            raise TypeError("In an ONNX file the batch has no fixed size. To reshape, write -1 for it.")
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("An `if` on an array's values cannot be exported. Use layers.xp.where.")

    def __getitem__(self, index: Any) -> "Value":
        steps = list(index) if isinstance(index, tuple) else [index]
        if sum(np.ndim(it) > 0 for it in steps) and sum(not _is_basic(it) for it in steps) > 1:
            raise _unsupported("indexing by an array and by another index at once")
        x, axis = self, 0
        for step in steps:
            if step is ...:
                axis += self.ndim - sum(it is not None and it is not ... for it in steps)
            elif step is None:
                x, axis = x.expand_dims(axis), axis + 1
            elif not isinstance(step, slice):
                step = np.flatnonzero(step) if np.asarray(step).dtype == bool else step
                x = self.graph.node("Gather", x, *self.graph.alike([step]), axis=axis)
                axis += np.ndim(step)
            elif step != slice(None):
                span = range(x.shape[axis] if x.shape[axis] >= 0 else 2**31 - 1)[step]
                stop = span.stop if span.stop >= 0 else -(2**31)  # as one that runs backwards has it
                x, axis = self.graph.node("Slice", x, [span.start], [stop], [axis], [span.step]), axis + 1
            else:
                axis += 1
        return x

    def astype(self, dtype: Any, copy: bool = True) -> "Value":
        return self.graph.typed(self, _common([np.zeros(0, dtype)]))

    def reshape(self, *shape: Any) -> "Value":
        sizes, whole = np.ravel(shape).tolist(), math.prod(self.shape)
        if sizes[0] < 0 and -1 in sizes[1:]:  # as in `x.reshape(x.shape[0], -1)`
            sizes[sizes.index(-1, 1)] = -whole // math.prod(sizes)
        found = self.graph.node("Reshape", self, [max(-1, size) for size in sizes])
        return Value(
            self.graph, found.name, found.type, max(1, -whole // math.prod(it for it in sizes if it > 0))
        )

    def transpose(self, *axes: Any) -> "Value":
        return self.graph.node("Transpose", self, perm=(np.ravel(axes) % self.ndim).tolist())

    def swapaxes(self, first: int, second: int) -> "Value":
        axes = np.arange(self.ndim)
        axes[[first, second]] = second, first
        return self.transpose(axes)

    def squeeze(self, axis: int) -> "Value":
        return self.graph.node("Squeeze", self, np.ravel(axis))

    def expand_dims(self, axis: int) -> "Value":
        return self.graph.node("Unsqueeze", self, np.ravel(axis))

    def clip(self, min: Tensor = None, max: Tensor = None) -> Tensor:
        x = self if min is None else np.maximum(self, min)
        return x if max is None else np.minimum(x, max)

    def _reduced(self, operator: str, axis: int | Sequence[int], keepdims: bool = False) -> "Value":
        axes, (x,) = np.ravel(axis).tolist(), self.graph.alike([self], np.float32)
        if operator == "ReduceSum":
            return self.graph.node(operator, x, axes, keepdims=int(keepdims))
        return self.graph.node(operator, x, axes=axes, keepdims=int(keepdims))

    sum = partialmethod(_reduced, "ReduceSum")
    mean = partialmethod(_reduced, "ReduceMean")
    max = partialmethod(_reduced, "ReduceMax")
    min = partialmethod(_reduced, "ReduceMin")

    def any(self, axis: int | Sequence[int], keepdims: bool = False) -> Tensor:
        return np.max(self != 0, axis, keepdims=keepdims) > 0


def _is_basic(step: Any) -> bool:
    return step is None or step is ... or isinstance(step, slice)


def _where(graph: Graph, condition: Tensor, x: Tensor, y: Tensor) -> Value:
    return graph.node("Where", graph.typed(condition, np.bool_), *graph.alike([x, y]))


def _concatenate(graph: Graph, xs: Sequence[Tensor], axis: int = 0) -> Value:
    return graph.node("Concat", *graph.alike(xs, np.bool_), axis=axis)


def _stack(graph: Graph, xs: Sequence[Tensor], axis: int = 0) -> Value:
    return _concatenate(graph, [graph.node("Unsqueeze", x, [axis]) for x in xs], axis)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "concatenate": _concatenate,
    "stack": _stack,
    "ndim": lambda _, x: x.ndim,
}


def _unsupported(what: str) -> TypeError:
    return TypeError(f"Etude cannot export {what} to ONNX.")
