"""Apache TVM: the Relax ONNX frontend, the chosen passes, the default build, and the VM."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import ulpine_worker as worker
from tvm_worker import passes
from ulpine_worker import BadOption, Description, Job, Option, Unsupported

GPU_TARGETS = ("cuda", "rocm", "vulkan", "opencl", "metal")
# TVM's other ways of saying that it lacks something.
GAPS = (
    "cannot handle ShapeExpr inputs",
    "must be a constant",
    "requires the input new shape to be Shape",
    "only applies to float",
    "datatype should be one of",
)


def check_target(kind: str, cpu: str, device_name: str) -> None:
    from tvm_worker.run_tvm import target_for, tvm

    try:
        if not (device := tvm.device(device_name)).exist:
            raise BadOption(f"TVM finds no device {device}")
        if cpu not in ("", "host"):
            known = tvm.target.codegen.llvm_get_cpu_archlist(tvm.target.Target("llvm"))
            if cpu not in list(known):
                raise BadOption(f"LLVM knows no processor {cpu}")
        target_for(kind, cpu)
    except (ValueError, RuntimeError) as error:
        raise BadOption(str(error)) from error


def check_ports(job: Job) -> None:
    for port in job.inputs:
        if port.kind != "tensor":
            raise Unsupported(f"TVM's frontend takes only tensors, unlike {port.name}")
    for port in job.inputs + job.outputs:
        if worker.is_sub_byte(port.dtype):
            raise Unsupported(f"TVM cannot pass {port.dtype} to or from numpy")


class TvmBackend(worker.Backend):
    def describe(self) -> Description:
        os.environ["TVM_BIND_THREADS"] = "0"  # or every worker would sit on the first core
        os.environ["TVM_THREAD_POOL_SPIN_COUNT"] = "0"
        from tvm_worker.run_tvm import tvm

        known = passes.available()
        return Description(
            "tvm",
            tvm.__version__,
            [
                Option(
                    "passes",
                    "Relax passes, then TIR passes, to run besides the default build",
                    choices=list(known),
                    list=True,
                    passes=True,
                    prerequisites={name: needs for name, needs in known.items() if needs},
                ),
                Option("mode", "how the VM runs the graph", "bytecode", ("bytecode", "compiled")),
                Option("target", "what to generate code for", "llvm", ("llvm", *GPU_TARGETS)),
                Option("cpu", "LLVM's name for the processor, or host; generic if left out"),
                Option("device", "where to run, such as cuda:1; the target's first if left out"),
            ],
            unoptimised={"passes": []},
        )

    def recipe(self, job: Job) -> partial[Any]:
        from tvm_worker.run_tvm import Tvm

        relax_passes, tir_passes = passes.schedule(job.options["passes"])
        target = job.option("target")
        return partial(
            Tvm,
            shapes=job.input_shapes(),
            relax_passes=relax_passes,
            tir_passes=tir_passes,
            mode=job.option("mode"),
            target=target,
            cpu=job.option("cpu"),
            device=job.option("device") or ("cpu" if target == "llvm" else target),
            threads=worker.threads(),
        )

    def compile(self, job: Job) -> worker.Program:
        recipe = self.recipe(job)
        check_target(job.option("target"), job.option("cpu"), recipe.keywords["device"])
        check_ports(job)
        built = recipe(job.model, keep_ir=job.dump_ir)
        return worker.RecipeProgram(built, lambda: built.ir)

    def is_unsupported(self, error: Exception) -> bool:
        message = str(error)
        return (
            isinstance(error, NotImplementedError)
            or worker.says_it_lacks(message)
            or any(phrase in message for phrase in GAPS)
        )


BACKEND = TvmBackend()
