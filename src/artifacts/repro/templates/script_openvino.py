"""As workers/openvino_worker.py does."""

import sys
from typing import Any

import numpy as np
import openvino as ov

from script_case import FOLDER
from switches import FIXED_SHAPES, RAW_BITS
from tensors import name_of_type, packed_bytes, unpacked_array

# Importing the model converter would send telemetry.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

DEVICE = "CPU"
SETTINGS: dict[str, Any] = {}
INPUT_NAMES: list[str] = []
RAW_TYPES: dict[str, Any] = {}


def to_tensor(array: Any) -> Any:
    if RAW_BITS:
        if array.dtype.names:
            tensor = ov.Tensor(RAW_TYPES[name_of_type(array)], ov.Shape(array.shape))
            tensor.data.reshape(-1).view("u1")[:] = np.frombuffer(packed_bytes(array), "u1")
            return tensor
    return ov.Tensor(array)


def to_array(tensor: Any) -> Any:
    if RAW_BITS:
        for name, element_type in RAW_TYPES.items():
            if tensor.element_type == element_type:
                return unpacked_array(tensor.data.tobytes(), name, list(tensor.shape))
    return tensor.data.copy()


def run(inputs: list[Any]) -> list[Any]:
    core = ov.Core()
    source = core.read_model(FOLDER / "model.onnx")
    if len(source.inputs) != len(inputs):  # the reader drops those that nothing uses
        named = dict(zip(INPUT_NAMES, inputs, strict=True))
        aliases = [{port.get_node().get_friendly_name(), *port.names} for port in source.inputs]
        inputs = [named[min(names & named.keys())] for names in aliases]
    if FIXED_SHAPES:
        shapes = [ov.PartialShape(list(array.shape)) for array in inputs]
        if shapes != [port.get_partial_shape() for port in source.inputs]:
            source.reshape(dict(enumerate(shapes)))
    request = core.compile_model(source, DEVICE, SETTINGS).create_infer_request()
    for index, array in enumerate(inputs):
        request.set_input_tensor(index, to_tensor(array))
    request.infer(share_outputs=True)
    return [to_array(tensor) for tensor in request.output_tensors]
