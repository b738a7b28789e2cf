"""ONNX Runtime's part of repro.py: what session.cpp does, through the Python API."""

import sys
from typing import Any

import onnxruntime as ort

from run_onnxruntime import allow_tf32, open_session, run_session
from script_case import FOLDER, THREADS, earlier_inputs
from ulpine_repro.switches import CONFIGURED, EARLIER_RUNS, LOST_OUTPUT, ON_CPU, WEBGPU
from vulkan_device import prepare_webgpu

LEVEL = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
DISABLED_OPTIMIZERS: list[str] = []
PROVIDER = "cpu"
TF32 = False
CONFIG: list[str] = []
CUSTOM_OPS: list[str] = []


def configure(options: Any) -> None:
    for key, _, value in (entry.partition("=") for entry in CONFIG):
        if "." in key:
            options.add_session_config_entry(key, value)
        else:
            setattr(options, key, type(getattr(options, key))(int(value)))
    for library in CUSTOM_OPS:
        options.register_custom_ops_library(library)


def session_for(model: Any) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = LEVEL
    options.intra_op_num_threads = THREADS
    if CONFIGURED:
        configure(options)
    if WEBGPU:
        if "WebGpuExecutionProvider" not in ort.get_available_providers():
            ort.register_execution_provider_library("webgpu", prepare_webgpu()[0])
    if ON_CPU:
        # A fallback would try again, without these settings.
        settings = {"disabled_optimizers": DISABLED_OPTIMIZERS, "enable_fallback": False}
        return ort.InferenceSession(model, options, ["CPUExecutionProvider"], **settings)
    else:
        allow_tf32(TF32)
        return open_session(model, options, PROVIDER, disabled_optimizers=DISABLED_OPTIMIZERS)


def run(inputs: list[Any]) -> list[Any]:
    if LOST_OUTPUT:
        try:
            session = session_for(FOLDER / "model.onnx")
        except RuntimeError as error:
            # The C API runs such a model. This package looks for each output as it loads.
            if "Failed to find node output" not in str(error):
                raise
            print(f"an output is WRONG: got no value. {error}\nFAILED")
            sys.exit(1)
    else:
        session = session_for(FOLDER / "model.onnx")
    if EARLIER_RUNS:
        for earlier in earlier_inputs():
            run_session(session, earlier)
    return run_session(session, inputs)
