"""ONNX Runtime as a Python class that spoils one node, in whatever model it is given."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
from onnx import GraphProto, NodeProto, TensorProto, numpy_helper
from onnx.helper import make_node

POINTWISE = ("Add", "Mul", "Neg", "Sigmoid")


def constant(name: str, value: Any, dtype: str) -> NodeProto:
    return make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(value, dtype)))


def with_operand(node: NodeProto, place: int, *nodes: NodeProto) -> list[NodeProto]:
    node.input[place] = nodes[-1].output[0]
    return [*nodes, node]


def spoiled(node: NodeProto, fault: str, factor: float, dtype: str) -> list[NodeProto]:
    """What takes the node's place."""
    x, y = list(node.input), node.output[0]
    if fault == "epsilon":
        return [make_node("Identity", x[:1], [y])]
    if fault == "rotary":  # the base is raised to the factor
        power = make_node("Pow", [x[1], "fault/k"], ["fault/x"])
        return with_operand(node, 1, constant("fault/k", factor, "float32"), power)
    if fault == "mask":  # each position gets the bias of the one before it
        bounds = {"0": 0, "1": 1, "-1": -1}
        return with_operand(
            node,
            1,
            *(constant(f"fault/{name}", [value], "int64") for name, value in bounds.items()),
            make_node("Slice", [x[1], "fault/0", "fault/1", "fault/-1"], ["fault/first"]),
            make_node("Slice", [x[1], "fault/0", "fault/-1", "fault/-1"], ["fault/rest"]),
            make_node("Concat", ["fault/first", "fault/rest"], ["fault/x"], axis=-1),
        )
    if fault == "zero":
        return with_operand(
            node,
            2,
            constant("fault/k", 1, "int32"),
            make_node("Cast", [x[2]], ["fault/wide"], to=TensorProto.INT32),
            make_node("Add", ["fault/wide", "fault/k"], ["fault/more"]),
            make_node("Cast", ["fault/more"], ["fault/x"], to=getattr(TensorProto, dtype.upper())),
        )
    node.output[0] = "fault/clean"
    if fault == "saturation":  # at that share of the largest value
        return [
            node,
            constant("fault/k", factor, dtype),
            make_node("ReduceMax", ["fault/clean"], ["fault/top"]),
            make_node("Mul", ["fault/top", "fault/k"], ["fault/limit"]),
            make_node("Min", ["fault/clean", "fault/limit"], [y]),
        ]
    return [
        node,
        constant("fault/k", factor, dtype),
        make_node("Mul", [node.output[0], "fault/k"], [y]),
    ]


def widen_bfloat16(graph: GraphProto) -> set[str]:
    """ONNX Runtime has few such kernels. So compute in float32 and round what a compiler would
    store, which is all but a value that only one pointwise node reads. Gives the values' names."""
    narrow = set()
    for port in (*graph.input, *graph.output, *graph.value_info):
        if port.type.tensor_type.elem_type == TensorProto.BFLOAT16:
            port.type.tensor_type.elem_type = TensorProto.FLOAT
            narrow.add(port.name)
    weights = {weight.name: weight for weight in graph.initializer}
    weights |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    for name, weight in weights.items():
        if weight.data_type == TensorProto.BFLOAT16:
            wide = numpy_helper.to_array(weight).astype(np.float32)
            weight.CopyFrom(numpy_helper.from_array(wide, weight.name))
            narrow.add(name)
    readers = {output.name: ["output"] for output in graph.output}
    for node in graph.node:
        for name in node.input:
            readers.setdefault(name, []).append(node.op_type)
    nodes = []
    for node in graph.node:
        nodes.append(node)
        name = node.output[0]
        if node.op_type == "Cast":
            (target,) = (each for each in node.attribute if each.name == "to")
            if target.i == TensorProto.BFLOAT16:
                target.i = TensorProto.FLOAT
                narrow.add(name)
        elif node.op_type != "Shape" and narrow.intersection(node.input):
            narrow.add(name)
        fused = len(readers.get(name, [])) == 1 and readers[name][0] in POINTWISE
        if name in narrow and not fused:
            node.output[0] = f"{name}/wide"
            nodes += [
                make_node("Cast", [f"{name}/wide"], [f"{name}/narrow"], to=TensorProto.BFLOAT16),
                make_node("Cast", [f"{name}/narrow"], [name], to=TensorProto.FLOAT),
            ]
    replace_nodes(graph, nodes)
    return narrow


def replace_nodes(graph: GraphProto, nodes: list[NodeProto]) -> None:
    copies = GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(copies.node)


class Spoiling:
    def compile(
        self,
        model: Path,
        value: str = "",
        fault: str = "scale",
        factor: float = 1.0,
        dtype: str = "float32",
    ) -> Callable[[dict[str, Any]], Any]:
        """Spoils the node that makes that value. `dtype` is of the constant that it adds."""
        proto = onnx.load(model)
        graph = proto.graph
        nodes = []
        for node in graph.node:
            nodes += spoiled(node, fault, factor, dtype) if value in node.output else [node]
        replace_nodes(graph, nodes)
        narrow = widen_bfloat16(graph)
        types = [ml_dtypes.bfloat16 if port.name in narrow else None for port in graph.output]
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        session = ort.InferenceSession(proto.SerializeToString(), options)

        def run(inputs: dict[str, Any]) -> list[Any]:
            feed = {n: x.astype(np.float32) if n in narrow else x for n, x in inputs.items()}
            outputs = zip(session.run(None, feed), types, strict=True)
            return [y.astype(wanted or y.dtype) for y, wanted in outputs]

        return run
