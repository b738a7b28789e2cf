"""Faults that a converter could make. Each function lists the places for one kind in a graph."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import onnx
from onnx import numpy_helper

# The place of the node that is to be blamed, and what plants the fault.
Site = tuple[int, Callable[[], None]]
PRODUCTS = ("MatMul", "Gemm", "Conv")
EPSILON = 1e-2
FACTOR = 1.5


class Index:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph
        self.makers = {name: node for node in graph.node for name in node.output}
        self.constants = {tensor.name: tensor for tensor in graph.initializer} | {
            node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"
        }

    def reader(self, name: str) -> onnx.NodeProto:
        return next(node for node in self.graph.node if name in node.input)

    def dequantised(self, name: str) -> onnx.NodeProto | None:
        maker = self.makers.get(name)
        return maker if maker is not None and maker.op_type == "DequantizeLinear" else None

    def stored(self, name: str) -> onnx.TensorProto | None:
        """The constant, or the codes that it is dequantised from."""
        maker = self.dequantised(name)
        return self.constants.get(name if maker is None else maker.input[0])

    def weighted_products(self) -> Iterator[tuple[int, onnx.NodeProto, onnx.TensorProto]]:
        for place, node in enumerate(self.graph.node):
            is_product = any(word in node.op_type for word in PRODUCTS)
            if is_product and (weight := self.stored(node.input[1])) is not None:
                yield place, node, weight


def rewrite(tensor: onnx.TensorProto, change: Callable[[np.ndarray], np.ndarray]) -> None:
    array = numpy_helper.to_array(tensor)
    changed = np.asarray(change(array)).astype(array.dtype).reshape(array.shape)
    tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))


def transposed_weight(index: Index) -> Iterator[Site]:
    for place, _, weight in index.weighted_products():
        yield place, partial(rewrite, weight, lambda array: array.swapaxes(0, 1))


def scale(index: Index) -> Iterator[Site]:
    for place, node, weight in index.weighted_products():
        if (maker := index.dequantised(node.input[1])) is not None:
            weight = index.constants[maker.input[1]]
        elif node.op_type == "MatMulNBits":
            weight = index.constants[node.input[2]]
        elif node.op_type.endswith("Integer"):
            weight = index.constants[node.input[1].removesuffix("_quantized") + "_scale"]
        yield place, partial(rewrite, weight, lambda array: array * FACTOR)


def set_epsilon(index: Index, node: onnx.NodeProto) -> None:
    """The node gets a constant of its own, as optimisers share equal ones."""
    maker = index.dequantised(node.input[1])
    dtype = index.constants[node.input[1] if maker is None else maker.input[1]].data_type
    node.input[1] = "planted_epsilon"
    index.graph.initializer.append(onnx.helper.make_tensor(node.input[1], dtype, [], [EPSILON]))


def epsilon(index: Index) -> Iterator[Site]:
    for place, node in enumerate(index.graph.node):
        for attribute in node.attribute:
            if attribute.name == "epsilon":
                yield place, partial(setattr, attribute, "f", EPSILON)
        constant = index.stored(node.input[1]) if node.op_type == "Add" else None
        if constant is None or np.prod(constant.dims) != 1:
            continue
        reader = index.reader(node.output[0])
        while reader.op_type.endswith("uantizeLinear"):
            reader = index.reader(reader.output[0])
        if reader.op_type == "Sqrt":
            yield place, partial(set_epsilon, index, node)


def set_axis(node: onnx.NodeProto) -> None:
    del node.attribute[:]
    node.attribute.append(onnx.helper.make_attribute("axis", 2))


def wrong_axis(index: Index) -> Iterator[Site]:
    for place, node in enumerate(index.graph.node):
        if node.op_type == "Softmax":
            yield place, partial(set_axis, node)


FAULTS: dict[str, Callable[[Index], Iterator[Site]]] = {
    "transposed": transposed_weight,
    "epsilon": epsilon,
    "axis": wrong_axis,
    "scale": scale,
}


def scramble_names(graph: onnx.GraphProto) -> None:
    """All but those of the inputs and outputs."""
    names = {value.name: value.name for value in [*graph.input, *graph.output]} | {"": ""}

    def renamed(name: str) -> str:
        return names.setdefault(name, f"v{len(names)}")

    for place, node in enumerate(graph.node):
        node.name = f"n{place}"
        node.input[:] = map(renamed, node.input)
        node.output[:] = map(renamed, node.output)
    for value in [*graph.initializer, *graph.value_info]:
        value.name = renamed(value.name)
