"""Faults to plant in an ONNX graph. Each replaces one node by a few."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto
from onnx.helper import make_attribute, make_node

PLACES = {"early": 0.1, "middle": 0.5, "late": 0.9}

Producers = dict[str, NodeProto]
# What stands in for the node, or None if this kind of fault does not apply to it.
Rewrite = Callable[[NodeProto, Producers], list[NodeProto] | None]


@dataclass(frozen=True)
class Fault:
    kind: str
    place: str
    index: int  # of the node that is replaced
    nodes: list[NodeProto]


def constant(name: str, value: float) -> NodeProto:
    tensor = onnx.numpy_helper.from_array(np.array(value, np.float32))
    return make_node("Constant", [], [name], value=tensor)


def copy_of(node: NodeProto) -> NodeProto:
    copy = NodeProto()
    copy.CopyFrom(node)
    return copy


def after_product(
    spoil: Callable[[str, str], list[NodeProto]], node: NodeProto, _: Producers
) -> list[NodeProto] | None:
    if node.op_type not in ("Conv", "MatMul", "Gemm"):
        return None
    product = copy_of(node)
    product.output[0] = "fault/clean"
    return [product, *spoil("fault/clean", node.output[0])]


def through_float16(x: str, y: str) -> list[NodeProto]:
    return [
        make_node("Cast", [x], ["fault/half"], to=TensorProto.FLOAT16),
        make_node("Cast", ["fault/half"], [y], to=TensorProto.FLOAT),
    ]


def through_bfloat16(x: str, y: str) -> list[NodeProto]:
    """Veltkamp's splitting rounds to 8 bits, also in opsets whose Cast lacks bfloat16."""
    return [
        constant("fault/splitter", 2**16 + 1),
        make_node("Mul", [x, "fault/splitter"], ["fault/big"]),
        make_node("Sub", ["fault/big", x], ["fault/excess"]),
        make_node("Sub", ["fault/big", "fault/excess"], [y]),
    ]


def scaled(factor: float, x: str, y: str) -> list[NodeProto]:
    return [constant("fault/factor", factor), make_node("Mul", [x, "fault/factor"], [y])]


def gelu_as_tanh(node: NodeProto, _: Producers) -> list[NodeProto] | None:
    """Gelu's erf(u), where u = x/sqrt(2), becomes tanh(sqrt(2/pi) (x + 0.044715 x^3))."""
    if node.op_type != "Erf":
        return None
    u = node.input[0]
    linear = 2 / math.sqrt(math.pi)
    return [
        constant("fault/linear", linear),
        constant("fault/cubic", linear * 2 * 0.044715),
        make_node("Mul", [u, u], ["fault/square"]),
        make_node("Mul", ["fault/square", "fault/cubic"], ["fault/term"]),
        make_node("Add", ["fault/term", "fault/linear"], ["fault/slope"]),
        make_node("Mul", [u, "fault/slope"], ["fault/argument"]),
        make_node("Tanh", ["fault/argument"], node.output),
    ]


def gelu_as_erf(node: NodeProto, producers: Producers) -> list[NodeProto] | None:
    """The reverse, for Gelu written as Tanh(Mul(Add(x, ...), ...))."""
    if node.op_type != "Tanh":
        return None
    x = node.input[0]
    for op in ("Mul", "Add"):
        if x not in producers or producers[x].op_type != op:
            return None
        x = producers[x].input[0]
    return [*scaled(math.sqrt(0.5), x, "fault/u"), make_node("Erf", ["fault/u"], node.output)]


def without_epsilon(node: NodeProto, producers: Producers) -> list[NodeProto] | None:
    if node.op_type in ("BatchNormalization", "LayerNormalization"):
        bare = copy_of(node)
        del bare.attribute[:]
        bare.attribute.extend(each for each in node.attribute if each.name != "epsilon")
        bare.attribute.append(make_attribute("epsilon", 0.0))
        return [bare]
    # Before opset 17 a layer normalisation divides by Sqrt(Add(variance, epsilon)).
    addition = producers.get(node.input[0]) if node.op_type == "Sqrt" else None
    if addition is not None and addition.op_type == "Add":
        return [make_node("Sqrt", addition.input[:1], node.output)]
    return None


LOST_EPSILON = "epsilon lost"
KINDS: dict[str, Rewrite] = {
    "through float16": partial(after_product, through_float16),
    "through bfloat16": partial(after_product, through_bfloat16),
    "×(1+1e-3)": partial(after_product, partial(scaled, 1 + 1e-3)),
    "×(1+1e-4)": partial(after_product, partial(scaled, 1 + 1e-4)),
    "Gelu: tanh for erf": gelu_as_tanh,
    "Gelu: erf for tanh": gelu_as_erf,
}
HARD_KINDS: dict[str, Rewrite] = {
    "×(1+1e-5)": partial(after_product, partial(scaled, 1 + 1e-5)),
    LOST_EPSILON: without_epsilon,
}


def faults_in(graph: GraphProto) -> Iterator[Fault]:
    """Each kind at 10%, 50% and 90% of the way through the nodes that it applies to."""
    producers = {name: node for node in graph.node for name in node.output}
    for kind, rewrite in (KINDS | HARD_KINDS).items():
        rewritten = enumerate(rewrite(node, producers) for node in graph.node)
        sites = [(index, nodes) for index, nodes in rewritten if nodes]
        if sites:
            for place, fraction in PLACES.items():
                yield Fault(kind, place, *sites[int(fraction * len(sites))])


def planted(model: onnx.ModelProto, fault: Fault) -> bytes:
    faulty = onnx.ModelProto()
    faulty.CopyFrom(model)
    nodes = list(model.graph.node)
    nodes[fault.index : fault.index + 1] = fault.nodes
    del faulty.graph.node[:]
    faulty.graph.node.extend(nodes)
    return faulty.SerializeToString()
