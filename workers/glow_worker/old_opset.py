"""Takes a model down to an old opset. The result is a candidate, which must still be compared."""

import math
import re
from collections.abc import Iterator
from typing import Any

import onnx
import onnx.version_converter

from ulpine_worker import Unsupported

# The converter passes over the nodes of a domain that it does not know.
HIDDEN = "hidden"
# Larger weights are no axes or sizes, so the converter need not copy them.
LARGEST_SHOWN = 64


def all_graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_graphs(attribute.g)


def all_nodes(model: Any) -> list[Any]:
    return [node for graph in all_graphs(model.graph) for node in graph.node]


def step_down(model: Any, opset: int) -> Any:
    """To the opset before its own.

    ONNX's converter has no rule for most operators that only gained types or attributes. Those
    nodes stay, without the attributes that are new.
    """
    while True:
        try:
            model = onnx.version_converter.convert_version(model, opset)
            break
        except (RuntimeError, onnx.version_converter.ConvertError) as error:
            lacking = re.search(r"No Adapter .* for (\w+)", str(error))
            nodes = [n for n in all_nodes(model) if lacking and n.op_type == lacking[1]]
            if all(node.domain == HIDDEN for node in nodes):
                cause = str(error).rpartition("failed: ")[2]
                raise Unsupported(f"it has no form in opset {opset}: {cause}") from error
            for node in nodes:
                node.domain = HIDDEN
    for node in all_nodes(model):
        node.domain = ""
        known = onnx.defs.get_schema(node.op_type, opset).attributes
        for attribute in [each for each in node.attribute if each.name not in known]:
            node.attribute.remove(attribute)
        if opset == 12 and node.op_type == "Resize" and "" in node.input[:3]:
            # Its roi and scales could be empty, but not yet left out.
            empty = f"{node.output[0]}_empty"
            model.graph.initializer.append(
                onnx.helper.make_tensor(empty, onnx.TensorProto.FLOAT, [0], b"", raw=True)
            )
            node.input[:3] = [name or empty for name in node.input[:3]]
    return model


def in_old_opset(model: Any, wanted: int) -> Any:
    """None if its own is no newer. Every node must be of ONNX's own domain."""
    own = max((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), default=0)
    if own <= wanted:
        return None
    for node in all_nodes(model):
        if not onnx.defs.has(node.op_type, wanted):
            raise Unsupported(f"opset {wanted} has no {node.op_type}")
    graph, make = model.graph, onnx.helper
    large = [each for each in graph.initializer if math.prod(each.dims) > LARGEST_SHOWN]
    small = [each for each in graph.initializer if math.prod(each.dims) <= LARGEST_SHOWN]
    stand_ins = [make.make_tensor_value_info(w.name, w.data_type, w.dims) for w in large]
    light = make.make_model(
        make.make_graph(graph.node, "main", [*graph.input, *stand_ins], graph.output, small),
        ir_version=model.ir_version,
        opset_imports=[make.make_opsetid("", own), make.make_opsetid(HIDDEN, 1)],
    )
    light = onnx.shape_inference.infer_shapes(light)
    for opset in reversed(range(wanted, own)):
        light = step_down(light, opset)
    del light.opset_import[1:]
    del light.graph.input[len(graph.input) :]
    light.graph.initializer.extend(large)
    return light
