"""Apache TVM: the Relax ONNX frontend, the chosen passes, the default build, and the VM."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import tvm_passes
import ulpine_worker as worker
from ulpine_worker import BadOption, Description, Job, Option, Unsupported, Value

GPU_TARGETS = ("cuda", "rocm", "vulkan", "opencl", "metal")
# TVM's other ways of saying that it lacks something.
GAPS = (
    "cannot handle ShapeExpr inputs",
    "must be a constant",
    "requires the input new shape to be Shape",
    "only applies to float",
    "datatype should be one of",
)


class TvmProgram(worker.Program):
    def __init__(self, machine: Any, device: Any, ir: dict[str, str | bytes], outputs: int) -> None:
        self.machine = machine
        self.device = device
        self.ir = ir
        self.outputs = outputs

    def timed_call(self, inputs: list[Value]) -> Callable[[], Any]:
        import tvm

        tensors = [tvm.runtime.tensor(value, self.device) for value in inputs]
        main = self.machine["main"]

        def call() -> Any:
            result = main(*tensors)
            self.device.sync()
            return result

        return call

    def run(self, inputs: list[Value]) -> list[Value]:
        result = self.timed_call(inputs)()
        return [to_value(item) for item in ([result] if self.outputs == 1 else result)]

    def dump_ir(self) -> dict[str, str | bytes]:
        return self.ir


def to_value(result: Any) -> Value:
    import numpy as np
    import tvm_ffi

    if hasattr(result, "numpy"):
        return result.numpy()
    # Relax has types of its own for what ONNX keeps in int64 tensors.
    if isinstance(result, (tvm_ffi.Shape, int)):
        return np.array(result, np.int64)
    return [to_value(item) for item in result]


def choose_target(job: Job) -> tuple[Any, Any]:
    import tvm

    kind = job.option("target")
    try:
        device = tvm.device(job.option("device") or ("cpu" if kind == "llvm" else kind))
        if not device.exist:
            raise BadOption(f"TVM finds no device {device}")
        host = {"kind": "llvm"}
        if cpu := job.option("cpu"):
            host["mcpu"] = tvm.target.codegen.llvm_get_system_cpu() if cpu == "host" else cpu
            known = tvm.target.codegen.llvm_get_cpu_archlist(tvm.target.Target("llvm"))
            if host["mcpu"] not in list(known):
                raise BadOption(f"LLVM knows no processor {cpu}")
        target = tvm.target.Target(host) if kind == "llvm" else tvm.target.Target(kind, host=host)
    except (ValueError, RuntimeError) as error:
        raise BadOption(str(error)) from error
    return target, device


def trains(graph: Any) -> bool:
    attributes = (attribute for node in graph.node for attribute in node.attribute)
    return any((a.name == "training_mode" and a.i) or trains(a.g) for a in attributes)


def import_model(job: Job) -> Any:
    import onnx
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    for port in job.inputs:
        if port.kind != "tensor":
            raise Unsupported(f"TVM's frontend takes only tensors, unlike {port.name}")
    for port in job.inputs + job.outputs:
        if worker.is_sub_byte(port.dtype):
            raise Unsupported(f"TVM cannot pass {port.dtype} to or from numpy")
    shapes = {port.name: port.shape for port in job.inputs}
    model = onnx.load(job.model, format="protobuf")
    module = from_onnx(model, shape_dict=shapes)
    if trains(model.graph):
        # Or the decomposition would give BatchNormalization its inference meaning.
        module = relax.transform.LegalizeOps()(module)
    return relax.transform.DecomposeOpsForInference()(module)


class Tvm(worker.Backend):
    def describe(self) -> Description:
        os.environ["TVM_NUM_THREADS"] = str(worker.threads())
        os.environ["TVM_BIND_THREADS"] = "0"  # or every worker would sit on the first core
        os.environ["TVM_THREAD_POOL_SPIN_COUNT"] = "0"
        import onnx  # noqa: F401
        import tvm
        import tvm.relax.frontend.onnx

        passes = tvm_passes.available()
        return Description(
            "tvm",
            tvm.__version__,
            [
                Option(
                    "passes",
                    "Relax passes, then TIR passes, to run besides the default build",
                    choices=list(passes),
                    list=True,
                    passes=True,
                    prerequisites={name: needs for name, needs in passes.items() if needs},
                ),
                Option("mode", "how the VM runs the graph", "bytecode", ("bytecode", "compiled")),
                Option("target", "what to generate code for", "llvm", ("llvm", *GPU_TARGETS)),
                Option("cpu", "LLVM's name for the processor, or host; generic if left out"),
                Option("device", "where to run, such as cuda:1; the target's first if left out"),
            ],
            unoptimised={"passes": []},
        )

    def compile(self, job: Job) -> worker.Program:
        import tvm
        from tvm import relax

        target, device = choose_target(job)
        graph_passes, tir_passes = tvm_passes.schedule(job.options["passes"])
        ir: dict[str, str | bytes] = {}

        def keep(name: str, module: Any) -> Any:
            if job.dump_ir:
                ir[name] = module.script()
            return module

        module = keep("relax-imported.py", import_model(job))
        on_gpu = job.option("target") in GPU_TARGETS
        with target:
            module = keep("relax.py", tvm_passes.apply(graph_passes, module))
            lower = relax.get_default_pipeline(target) if on_gpu else relax.get_pipeline("default")
            module = keep("tir.py", tvm_passes.apply(tir_passes, lower(module)))
        built = relax.build(module, target, relax_pipeline=None, exec_mode=job.option("mode"))
        return TvmProgram(tvm.relax.VirtualMachine(built, device), device, ir, len(job.outputs))

    def is_unsupported(self, error: Exception) -> bool:
        message = str(error)
        return (
            isinstance(error, NotImplementedError)
            or worker.says_it_lacks(message)
            or any(phrase in message for phrase in GAPS)
        )


if __name__ == "__main__":
    worker.serve(Tvm())
