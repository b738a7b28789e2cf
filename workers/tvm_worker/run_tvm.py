"""How the worker and repro.py run a model on TVM."""

import os
import shutil
from typing import Any

# Or, where PyTorch is installed, importing TVM compiles an extension for it into the home folder.
os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"
import numpy as np  # noqa: E402
import onnx  # noqa: E402
import tvm  # noqa: E402
import tvm_ffi  # noqa: E402
from tvm import relax  # noqa: E402
from tvm.relax.frontend.onnx import from_onnx  # noqa: E402

from ulpine_repro.arrays import from_native, to_native  # noqa: E402


def target_for(kind: str, cpu: str, device: str) -> Any:
    host = {"kind": "llvm"}
    if cpu:
        host["mcpu"] = tvm.target.codegen.llvm_get_system_cpu() if cpu == "host" else cpu
    if kind == "llvm":
        return tvm.target.Target(host)
    return tvm.target.Target(tvm.target.Target.from_device(device), host=host)


def trains(graph: Any) -> bool:
    attributes = (attribute for node in graph.node for attribute in node.attribute)
    return any((a.name == "training_mode" and a.i) or trains(a.g) for a in attributes)


def import_model(model: Any, shapes: dict[str, Any]) -> Any:
    module = from_onnx(model, shape_dict=shapes)
    if trains(model.graph):
        # Or the decomposition would give BatchNormalization its inference meaning.
        module = relax.transform.LegalizeOps()(module)
    return relax.transform.DecomposeOpsForInference()(module)


def apply_passes(passes: list[Any], module: Any) -> Any:
    # One at a time: a Sequential would skip passes above the context's optimisation level.
    for transform in passes:
        module = transform(module)
    return module


def from_tvm(result: Any) -> Any:
    if hasattr(result, "numpy"):
        return from_native(result.numpy())
    # Relax has types of its own for what ONNX keeps in int64 tensors.
    if isinstance(result, (tvm_ffi.Shape, int)):
        return np.array(result, np.int64)
    return [from_tvm(item) for item in result]


class Tvm:
    def __init__(
        self,
        file: str,
        shapes: dict[str, Any],
        relax_passes: list[Any],
        tir_passes: list[Any],
        mode: str,
        target: str,
        cpu: str,
        device: str,
        threads: int,
        keep_ir: bool = False,
    ) -> None:
        os.environ["TVM_NUM_THREADS"] = str(threads)
        self.ir: dict[str, str] = {}

        def keep(name: str, module: Any) -> Any:
            if keep_ir:
                self.ir[name] = module.script()
            return module

        source = onnx.load(file, format="protobuf")
        module = keep("relax-imported.py", import_model(source, shapes))
        with target_for(target, cpu, device) as chosen:
            module = keep("relax.py", apply_passes(relax_passes, module))
            on_gpu = target != "llvm"
            lower = relax.get_default_pipeline(chosen) if on_gpu else relax.get_pipeline("default")
            module = keep("tir.py", apply_passes(tir_passes, lower(module)))
        built = self.build(module, chosen, mode)
        self.device = tvm.device(device)
        self.machine = relax.VirtualMachine(built, self.device)
        self.outputs = len(source.graph.output)

    def build(self, module: Any, target: Any, mode: str) -> Any:
        return relax.build(module, target, relax_pipeline=None, exec_mode=mode)

    def timed_call(self, inputs: list[Any]) -> Any:
        tensors = [tvm.runtime.tensor(to_native(array), self.device) for array in inputs]
        function = self.machine["main"]

        def call() -> Any:
            result = function(*tensors)
            self.device.sync()
            return result

        return call

    def run(self, inputs: list[Any]) -> list[Any]:
        result = self.timed_call(inputs)()
        return [from_tvm(item) for item in ([result] if self.outputs == 1 else result)]


class QuickTvm(Tvm):
    def build(self, module: Any, target: Any, mode: str) -> Any:
        if target.kind.name == "llvm":
            target = tvm.target.Target({**target.export(), "opt-level": 0})
        with tvm.transform.PassContext(config={"tirx.disable_assert": True}):
            return super().build(module, target, mode)


def choose_cuda_math(fast_math: bool) -> None:
    """TVM's default, NVRTC, always gets --use_fast_math. Only with nvcc can it do without."""
    os.environ["TVM_CUDA_COMPILE_MODE"] = "nvrtc" if fast_math else "nvcc"
    os.environ["TVM_CUDA_NVCC_NO_FAST_MATH"] = "" if fast_math else "1"
    if fast_math:
        __import__("cuda.bindings.nvrtc")
    elif not shutil.which("nvcc"):
        raise ImportError("CUDA without fast math needs nvcc on PATH; fast_math=on does not")


class TvmOnCuda(Tvm):
    def __init__(self, file: str, fast_math: bool, **settings: Any) -> None:
        choose_cuda_math(fast_math)
        super().__init__(file, **settings)
