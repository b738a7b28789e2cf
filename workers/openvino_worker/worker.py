"""OpenVINO, which reads ONNX itself."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import ulpine_worker as worker
from ulpine_worker import BadOption, Description, Job, Option, Placement


def stages_of(built: Any) -> dict[str, str | bytes]:
    import openvino as ov

    stages = {"imported.xml": built.model, "runtime.xml": built.compiled.get_runtime_model()}
    with tempfile.TemporaryDirectory() as folder:
        for name, model in stages.items():
            ov.serialize(model, Path(folder, name))
        return {name: Path(folder, name).read_bytes() for name in stages}


def precision_of(compiled: Any) -> str:
    """The setting is only a hint: the device may lack it, or keep every node in float32."""
    hinted: str = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    if hinted not in ("bf16", "f16"):
        return "f32"
    facts = [node.get_rt_info() for node in compiled.get_runtime_model().get_ops()]

    def said(key: str) -> set[str]:
        return {x[key].astype(str).lower().replace("fp", "f") for x in facts if key in x}

    if hinted in said("runtimePrecision"):
        return hinted
    # A fused kernel gives the type of its operands, whatever it computes in.
    return "" if "subgraph" in said("layerType") else "f32"


def placement_of(compiled: Any) -> Placement:
    from openvino_worker.run_openvino import CORE

    precision = precision_of(compiled)
    devices = compiled.get_property("EXECUTION_DEVICES")
    device = devices if isinstance(devices, str) else devices[0]
    if device.startswith("GPU"):
        return Placement("opencl", CORE.get_property(device, "FULL_DEVICE_NAME"), precision)
    return Placement("cpu", device, precision)


def settings_for(job: Job) -> dict[str, Any]:
    precision, group = job.option("precision"), job.option("dynamic_quantization")
    if group and not (group.isdecimal() and len(group) < 10):
        raise BadOption(f'dynamic_quantization takes a group size, such as 32, or 0, not "{group}"')
    settings: dict[str, Any] = {}
    if precision != "default":
        settings["INFERENCE_PRECISION_HINT"] = precision
    if precision == "f32":
        settings["EXECUTION_MODE_HINT"] = "ACCURACY"
    if job.option("device") == "CPU":
        settings["INFERENCE_NUM_THREADS"] = worker.threads()
        settings["ENABLE_CPU_PINNING"] = False
    if group or (precision != "default" and job.option("device").startswith(("CPU", "GPU"))):
        settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = int(group or 0)
    return settings


class OpenVinoBackend(worker.Backend):
    def describe(self) -> Description:
        from openvino_worker.run_openvino import CORE, ov

        return Description(
            "openvino",
            ov.__version__.split("-")[0],
            [
                Option("device", "where to run", "CPU", CORE.available_devices),
                Option(
                    "precision",
                    "what float32 may run in; default leaves every setting to OpenVINO",
                    "f32",
                    ("f32", "bf16", "f16", "default"),
                ),
                Option(
                    "dynamic_quantization",
                    "how many activations share a scale where they meet quantised weights; "
                    "if left out 0, which is off, but OpenVINO's own with precision=default",
                ),
                Option(
                    "shapes",
                    "compile for the inputs' shapes, or as declared",
                    "fixed",
                    ("fixed", "declared"),
                ),
            ],
        )

    def recipe(self, job: Job) -> partial[Any]:
        from openvino_worker.run_openvino import OpenVino

        return partial(
            OpenVino,
            shapes=job.input_shapes(),
            reshape=job.option("shapes") == "fixed",
            device=job.option("device"),
            settings=settings_for(job),
        )

    def compile(self, job: Job) -> worker.Program:
        worker.require_tensors(job, "OpenVINO")
        built = self.recipe(job)(job.model)
        return worker.RecipeProgram(built, partial(stages_of, built), placement_of(built.compiled))

    def is_unsupported(self, error: Exception) -> bool:
        message = str(error)
        return "No conversion rule found" in message or worker.says_it_lacks(message)


BACKEND = OpenVinoBackend()
