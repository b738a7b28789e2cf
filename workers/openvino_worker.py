"""OpenVINO, which reads ONNX itself."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ulpine_worker as worker
from ulpine_worker import Description, Job, Option, Unsupported, Value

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
    import numpy as np
    import openvino as ov

    name = array.dtype.name
    if name not in SPECIAL_TYPES:
        return ov.Tensor(array)
    tensor = ov.Tensor(getattr(ov.Type, SPECIAL_TYPES[name]), ov.Shape(array.shape))
    raw = array.reshape(-1).view(np.uint8)
    if worker.is_sub_byte(name):
        raw = np.append(raw & 15, np.zeros(raw.size % 2, np.uint8))
        raw = raw[0::2] | raw[1::2] << 4
    tensor.data.reshape(-1).view(np.uint8)[:] = raw
    return tensor


def to_array(tensor: Any) -> Any:
    import numpy as np
    import openvino as ov

    for name, short in SPECIAL_TYPES.items():
        if tensor.element_type == getattr(ov.Type, short, None):
            raw = tensor.data.reshape(-1).view(np.uint8)
            if worker.is_sub_byte(name):
                raw = np.stack([raw & 15, raw >> 4], axis=1).reshape(-1)[: tensor.size]
            return raw.view(worker.numpy_dtype(name)).reshape(list(tensor.shape))
    return tensor.data


def used_inputs(job: Job, model: Any) -> list[int]:
    """For each of the model's parameters, its place among the inputs.

    The reader may drop an input that nothing uses, and rename one that becomes an output.
    """
    if len(model.inputs) == len(job.inputs):
        return list(range(len(job.inputs)))
    places = {port.name: place for place, port in enumerate(job.inputs)}
    used = []
    for port in model.inputs:
        names = {port.get_node().get_friendly_name(), *port.get_names()} & places.keys()
        if not names:
            raise Unsupported(f"OpenVINO renamed an input to {port.get_any_name()}")
        used.append(places[min(names)])
    return used


class OpenVinoProgram(worker.Program):
    def __init__(self, model: Any, compiled: Any, used: list[int]) -> None:
        self.model = model
        self.compiled = compiled
        self.request = compiled.create_infer_request()
        self.used = used

    def timed_call(self, inputs: list[Value]) -> Callable[[], object]:
        for port, position in enumerate(self.used):
            self.request.set_input_tensor(port, to_tensor(inputs[position]))
        return lambda: self.request.infer(share_outputs=True)

    def run(self, inputs: list[Value]) -> list[Value]:
        self.timed_call(inputs)()
        return [to_array(tensor) for tensor in self.request.output_tensors]

    def dump_ir(self) -> dict[str, str | bytes]:
        import openvino as ov

        stages = {"imported.xml": self.model, "runtime.xml": self.compiled.get_runtime_model()}
        with tempfile.TemporaryDirectory() as folder:
            for name, model in stages.items():
                ov.serialize(model, Path(folder, name))
            return {name: Path(folder, name).read_bytes() for name in stages}


class OpenVino(worker.Backend):
    def describe(self) -> Description:
        # Importing the model converter sends telemetry, and we do not use it.
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        import openvino as ov

        self.core = ov.Core()
        return Description(
            "openvino",
            ov.__version__.split("-")[0],
            [
                Option("device", "where to run", "CPU", self.core.available_devices),
                Option("precision", "what float32 may run in", "f32", ("f32", "bf16", "f16")),
                Option(
                    "shapes",
                    "compile for the inputs' shapes, or as declared",
                    "fixed",
                    ("fixed", "declared"),
                ),
            ],
        )

    def compile(self, job: Job) -> worker.Program:
        import openvino as ov

        worker.require_tensors(job, "OpenVINO")
        # By name, as the core would guess the format from the file's extension.
        frontend = ov.frontend.FrontEndManager().load_by_framework("onnx")
        model = frontend.convert(frontend.load(job.model))
        used = used_inputs(job, model)
        if job.option("shapes") == "fixed":
            shapes = [ov.PartialShape(job.inputs[place].shape) for place in used]
            if shapes != [port.get_partial_shape() for port in model.inputs]:
                model.reshape(dict(enumerate(shapes)))
        settings: dict[str, Any] = {"INFERENCE_PRECISION_HINT": job.option("precision")}
        device = job.option("device")
        if job.option("precision") == "f32":
            settings["EXECUTION_MODE_HINT"] = "ACCURACY"
        if device == "CPU":
            settings["INFERENCE_NUM_THREADS"] = worker.threads()
            settings["ENABLE_CPU_PINNING"] = False
            # Or it quantises the activations that meet quantised weights.
            settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0
        return OpenVinoProgram(model, self.core.compile_model(model, device, settings), used)

    def is_unsupported(self, error: Exception) -> bool:
        message = str(error)
        return "No conversion rule found" in message or worker.says_it_lacks(message)


if __name__ == "__main__":
    worker.serve(OpenVino())
