"""As workers/tvm_worker.py does."""

import os
from typing import Any

import numpy as np
import onnx
import tvm
import tvm_ffi
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from ml_arrays import from_native, to_native
from script_case import FOLDER, THREADS
from switches import ON_CPU, TRAINING

TARGET = "llvm"
CPU = ""
DEVICE = "cpu"
MODE = "bytecode"
INPUT_NAMES: list[str] = []


def relax_passes() -> list[Any]:
    return []


def tir_passes() -> list[Any]:
    return []


def from_tvm(result: Any) -> Any:
    if hasattr(result, "numpy"):
        return from_native(result.numpy())
    if isinstance(result, (tvm_ffi.Shape, int)):
        return np.array(result, np.int64)
    return [from_tvm(item) for item in result]


def run(inputs: list[Any]) -> list[Any]:
    os.environ["TVM_NUM_THREADS"] = str(THREADS)
    host = {"kind": "llvm"}
    if CPU:
        host["mcpu"] = tvm.target.codegen.llvm_get_system_cpu() if CPU == "host" else CPU
    if ON_CPU:
        target = tvm.target.Target(host)
    else:
        target = tvm.target.Target(TARGET, host=host)

    source = onnx.load(FOLDER / "model.onnx")
    shapes = {name: list(array.shape) for name, array in zip(INPUT_NAMES, inputs, strict=True)}
    module = from_onnx(source, shape_dict=shapes)
    if TRAINING:
        module = relax.transform.LegalizeOps()(module)  # keeps BatchNormalization's training mode
    module = relax.transform.DecomposeOpsForInference()(module)
    with target:
        if ON_CPU:
            lower = relax.get_pipeline("default")
        else:
            lower = relax.get_default_pipeline(target)
        for transform in [*relax_passes(), lower, *tir_passes()]:
            module = transform(module)
    built = relax.build(module, target, relax_pipeline=None, exec_mode=MODE)

    device = tvm.device(DEVICE)
    tensors = [tvm.runtime.tensor(to_native(array), device) for array in inputs]
    result = from_tvm(relax.VirtualMachine(built, device)["main"](*tensors))
    return [result] if len(source.graph.output) == 1 else result
