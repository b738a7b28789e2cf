"""Loads an ONNX file for a compiler that needs its inputs' shapes."""

from typing import Any

import onnx


def load_model(file: str, shapes: dict[str, Any]) -> Any:
    """The model, with the inputs' own shapes."""
    model = onnx.load(file, format="protobuf")
    # An importer would make parameters of initializers that are also listed as inputs.
    fed = [value for value in model.graph.input if value.name in shapes]
    for value in fed:
        dtype = value.type.tensor_type.elem_type
        value.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, shapes[value.name] or []))
    del model.graph.input[:]
    model.graph.input.extend(fed)
    model.ir_version = max(model.ir_version, 4)
    return model
