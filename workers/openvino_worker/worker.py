"""OpenVINO, which reads ONNX itself."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import ulpine_worker as worker
from ulpine_worker import Description, Job, Option


def stages_of(built: Any) -> dict[str, str | bytes]:
    import openvino as ov

    stages = {"imported.xml": built.model, "runtime.xml": built.compiled.get_runtime_model()}
    with tempfile.TemporaryDirectory() as folder:
        for name, model in stages.items():
            ov.serialize(model, Path(folder, name))
        return {name: Path(folder, name).read_bytes() for name in stages}


class OpenVinoBackend(worker.Backend):
    def describe(self) -> Description:
        from openvino_worker.run_openvino import CORE, ov

        return Description(
            "openvino",
            ov.__version__.split("-")[0],
            [
                Option("device", "where to run", "CPU", CORE.available_devices),
                Option("precision", "what float32 may run in", "f32", ("f32", "bf16", "f16")),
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

        settings: dict[str, Any] = {"INFERENCE_PRECISION_HINT": job.option("precision")}
        device = job.option("device")
        if job.option("precision") == "f32":
            settings["EXECUTION_MODE_HINT"] = "ACCURACY"
        if device == "CPU":
            settings["INFERENCE_NUM_THREADS"] = worker.threads()
            settings["ENABLE_CPU_PINNING"] = False
            # Or it quantises the activations that meet quantised weights.
            settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0
        return partial(
            OpenVino,
            shapes=job.input_shapes(),
            reshape=job.option("shapes") == "fixed",
            device=device,
            settings=settings,
        )

    def compile(self, job: Job) -> worker.Program:
        worker.require_tensors(job, "OpenVINO")
        built = self.recipe(job)(job.model)
        return worker.RecipeProgram(built, partial(stages_of, built))

    def is_unsupported(self, error: Exception) -> bool:
        message = str(error)
        return "No conversion rule found" in message or worker.says_it_lacks(message)


BACKEND = OpenVinoBackend()
