"""How the worker and repro.py run a model on OpenVINO."""

import sys
from typing import Any

# Importing the model converter would send telemetry.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
import numpy as np  # noqa: E402
import openvino as ov  # noqa: E402

from ulpine_repro.arrays import dtype_named, name_of_type  # noqa: E402
from ulpine_repro.switches import RAW_BITS  # noqa: E402
from ulpine_worker import Unsupported, is_sub_byte  # noqa: E402

CORE = ov.Core()
# The types that OpenVINO's own conversion to numpy mislabels or packs.
SPECIAL_TYPES = {
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "float8_e8m0fnu": "f8e8m0",
    "float4_e2m1fn": "f4e2m1",
    "int4": "i4",
    "uint4": "u4",
}


def to_tensor(array: Any) -> Any:
    if RAW_BITS:
        if (name := name_of_type(array)) in SPECIAL_TYPES:
            tensor = ov.Tensor(getattr(ov.Type, SPECIAL_TYPES[name]), ov.Shape(array.shape))
            raw = array.reshape(-1).view(np.uint8)
            if is_sub_byte(name):
                raw = np.append(raw & 15, np.zeros(raw.size % 2, np.uint8))
                raw = raw[0::2] | raw[1::2] << 4
            tensor.data.reshape(-1).view(np.uint8)[:] = raw
            return tensor
    return ov.Tensor(array)


def to_array(tensor: Any) -> Any:
    if RAW_BITS:
        for name, short in SPECIAL_TYPES.items():
            if tensor.element_type == getattr(ov.Type, short, None):
                raw = tensor.data.reshape(-1).view(np.uint8)
                if is_sub_byte(name):
                    raw = np.stack([raw & 15, raw >> 4], axis=1).reshape(-1)[: tensor.size]
                return raw.view(dtype_named(name)).reshape(list(tensor.shape))
    return tensor.data


def used_inputs(model: Any, names: list[str]) -> list[int]:
    """For each of the model's parameters, its place among the inputs.

    The reader may drop an input that nothing uses, and rename one that becomes an output.
    """
    if len(model.inputs) == len(names):
        return list(range(len(names)))
    used = []
    for port in model.inputs:
        known = {port.get_node().get_friendly_name(), *port.get_names()}.intersection(names)
        if not known:
            raise Unsupported(f"OpenVINO renamed an input to {port.get_any_name()}")
        used.append(names.index(min(known)))
    return used


class OpenVino:
    def __init__(
        self, file: str, shapes: dict[str, Any], reshape: bool, device: str, settings: Any
    ) -> None:
        # By name, as the core would guess the format from the file's extension.
        frontend = ov.frontend.FrontEndManager().load_by_framework("onnx")
        self.model = frontend.convert(frontend.load(file))
        self.used = used_inputs(self.model, list(shapes))
        if reshape:
            given = list(shapes.values())
            fixed = [ov.PartialShape(given[place]) for place in self.used]
            if fixed != [port.get_partial_shape() for port in self.model.inputs]:
                self.model.reshape(dict(enumerate(fixed)))
        self.compiled = CORE.compile_model(self.model, device, settings)
        self.request = self.compiled.create_infer_request()

    def timed_call(self, inputs: list[Any]) -> Any:
        for port, place in enumerate(self.used):
            self.request.set_input_tensor(port, to_tensor(inputs[place]))
        return lambda: self.request.infer(share_outputs=True)

    def run(self, inputs: list[Any]) -> list[Any]:
        self.timed_call(inputs)()
        return [to_array(tensor) for tensor in self.request.output_tensors]
