"""Apache TVM: the Relax ONNX frontend, the chosen passes, the default build, and the VM."""

from __future__ import annotations

import os
import re
import sys
from functools import partial
from typing import Any

import ulpine_worker as worker
from tvm_worker import passes
from tvm_worker.programs import TirProgram
from ulpine_worker import BadOption, Description, Job, Option, Placement, Unsupported

# Each target, and the platform whose accuracy applies to it.
TARGETS = {"llvm": "cpu", "cuda": "cuda", "rocm": "cuda", "vulkan": "vulkan", "opencl": "opencl"}
# TVM's other ways of saying that it lacks something.
GAPS = (
    "cannot handle ShapeExpr inputs",
    "must be a constant",
    "requires the input new shape to be Shape",
    "only applies to float",
    "datatype should be one of",
)
# It wraps some ImportErrors, and looks for ROCm's linker and libraries only as it builds.
LACKS_A_TOOL = re.compile(
    r"No module named|pip install|cannot find ld\.lld|could not find bitcode|Cannot find ROCm path"
)


def available_targets() -> list[str]:
    """Those for which this build has both a code generator and a runtime that loads here."""
    from tvm_worker.run_tvm import tvm

    return [
        kind
        for kind in TARGETS
        if tvm.runtime.enabled(kind) and tvm.get_global_func(f"target.build.{kind}", True)
    ]


def check_target(kind: str, cpu: str, device_name: str) -> None:
    from tvm_worker.run_tvm import target_for, tvm

    try:
        if not (device := tvm.device(device_name)).exist:
            raise BadOption(f"TVM finds no device {device}")
        if device_name.partition(":")[0] not in (kind, kind.replace("llvm", "cpu")):
            raise BadOption(f"code for the target {kind} does not run on the device {device_name}")
        if cpu not in ("", "host"):
            known = tvm.target.codegen.llvm_get_cpu_archlist(tvm.target.Target("llvm"))
            if cpu not in list(known):
                raise BadOption(f"LLVM knows no processor {cpu}")
        target_for(kind, cpu, device_name)
    except (ValueError, RuntimeError) as error:
        raise BadOption(str(error)) from error


def placement_of(job: Job, device: Any) -> Placement:
    platform = TARGETS[job.option("target")]
    precision = "f16" if "ToMixedPrecision" in job.options["passes"] else "f32"
    return Placement(platform, "cpu" if platform == "cpu" else device.device_name, precision)


def check_ports(job: Job) -> None:
    for port in job.inputs:
        if port.kind != "tensor":
            raise Unsupported(f"TVM's frontend takes only tensors, unlike {port.name}")
    for port in job.inputs + job.outputs:
        if worker.is_sub_byte(port.dtype):
            raise Unsupported(f"TVM cannot pass {port.dtype} to or from numpy")


class TvmBackend(worker.Backend):
    covered = ("tvm.relax.frontend.onnx", "tvm.relax.transform.legalize_ops")

    def describe(self) -> Description:
        os.environ["TVM_BIND_THREADS"] = "0"  # or every worker would sit on the first core
        os.environ["TVM_THREAD_POOL_SPIN_COUNT"] = "0"
        from tvm_worker.run_tvm import tvm

        known, targets = passes.available(), available_targets()
        fast_math = Option("fast_math", "CUDA's --use_fast_math", "off", ("off", "on"))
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
                Option(
                    "codegen",
                    "quick leaves out LLVM's optimiser, and the kernels' checks of their arguments",
                    "full",
                    ("full", "quick"),
                ),
                Option("skip", "steps to leave out for TVMScript, as bisect names them", list=True),
                Option("target", "what to generate code for", "llvm", targets),
                Option("cpu", "LLVM's name for the processor, or host; generic if left out"),
                Option("device", "where to run, such as cuda:1; the target's first if left out"),
                *([fast_math] if "cuda" in targets else []),
            ],
            unoptimised={"passes": []},
        )

    def recipe(self, job: Job) -> partial[Any]:
        from tvm_worker.run_tvm import QuickTvm, Tvm, TvmOnCuda

        relax_passes, tir_passes = passes.schedule(job.options["passes"])
        target = job.option("target")
        recipe: Any = Tvm
        if target == "cuda":
            recipe = partial(TvmOnCuda, fast_math=job.option("fast_math") == "on")
        elif job.option("codegen") == "quick":
            recipe = QuickTvm
        return partial(
            recipe,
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
        if job.program:
            return TirProgram(job)
        check_ports(job)
        try:
            built = recipe(job.model, keep_ir=job.dump_ir)
        except Exception as error:
            if isinstance(error, ImportError) or LACKS_A_TOOL.search(str(error)):
                raise BadOption(f"TVM is not fully set up in {sys.executable}: {error}") from error
            raise
        return worker.RecipeProgram(built, lambda: built.ir, placement_of(job, built.device))

    def is_unsupported(self, error: Exception) -> bool:
        message = str(error)
        return (
            isinstance(error, NotImplementedError)
            or worker.says_it_lacks(message)
            or any(phrase in message for phrase in GAPS)
        )


BACKEND = TvmBackend()
