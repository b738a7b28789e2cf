"""XLA, through jax.jit."""

from __future__ import annotations

import os
import tempfile
from typing import Any

from emitted import Call, EmittedBackend, EmittedProgram
from ulpine_worker import BadOption, Description, Job, Option, Program, Value, serve, threads

# Optimisations only: without an expander or layout assignment, valid programs do not compile.
OPTIONAL_PASSES = [
    "algsimp",
    "batch-dot-simplification",
    "constant_folding",
    "cse",
    "dot-library-rewriter",
    "fusion",
    "gemv-rewriter",
    "permutation_sort_simplifier",
    "reduce-window-rewriter",
    "reshape-mover",
    "simplify-sorts",
    "topk-rewriter",
    "transpose-folding",
    "tree_reduction_rewriter",
    "tuple-simplifier",
]
PRECISIONS = {"f32": "highest", "tf32": "tensorfloat32", "bf16": "bfloat16"}
# Eager operators stay compiled from one model to the next, but not without end.
MODELS_BETWEEN_CLEARING = 200


def optional_passes() -> list[str]:
    """Those that this XLA really runs: it ignores unknown names."""
    import jax

    with tempfile.TemporaryDirectory() as folder:
        options = {"xla_dump_to": folder, "xla_dump_hlo_pass_re": ".+"}
        jax.jit(lambda x: x + 1).lower(1.0).compile(options)
        dumps = " ".join(os.listdir(folder))
    return [name for name in OPTIONAL_PASSES if f".after_{name}.before_" in dumps]


def find_device(name: str) -> Any:
    import jax

    platform, _, index = name.partition(":")
    try:
        return jax.devices(platform)[int(index or 0)]
    except (RuntimeError, IndexError, ValueError) as error:
        raise BadOption(f"JAX cannot use device={name}: {error}") from error


class XlaProgram(EmittedProgram):
    def __init__(self, job: Job) -> None:
        import jax

        self.device = find_device(job.option("device"))
        jax.config.update("jax_default_device", self.device)
        jax.config.update("jax_default_matmul_precision", PRECISIONS[job.option("precision")])
        super().__init__(job)

    def to_tensor(self, array: Value) -> Any:
        import jax

        return jax.device_put(array, self.device)

    def to_array(self, tensor: Any) -> Value:
        import numpy as np

        return np.asarray(tensor)

    def build(self, arguments: list[Any]) -> Call:
        import jax

        if self.job.option("mode") == "eager":
            return lambda tensors: jax.block_until_ready(self.model(*tensors))
        lowered = jax.jit(self.specialised(arguments)).lower(*self.dynamic(arguments))
        if self.job.dump_ir:
            self.ir["stablehlo.mlir"] = lowered.as_text()
        compiled = lowered.compile(
            {
                "xla_disable_hlo_passes": ",".join(self.job.options["disable"]),
                "xla_backend_optimization_level": int(self.job.option("opt")[1]),
                "xla_cpu_enable_fast_math": self.job.option("fast_math") == "on",
            }
        )
        if self.job.dump_ir:
            self.ir["optimised.hlo"] = compiled.as_text()
        return lambda tensors: jax.block_until_ready(compiled(*self.dynamic(tensors)))


class Xla(EmittedBackend):
    program = XlaProgram
    refusals = ("UNIMPLEMENTED", "does not accept dtype")
    models = 0

    def describe(self) -> Description:
        os.environ["PJRT_NPROC"] = str(threads())
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        import jax

        jax.config.update("jax_enable_x64", True)
        passes = optional_passes()
        options = [
            Option("mode", "the whole model at once, or each operator", "jit", ["jit", "eager"]),
            Option("disable", "HLO passes to leave out", "", passes, list=True, passes=True),
            Option("opt", "LLVM's optimisation level", "O3", ["O0", "O1", "O2", "O3"]),
            Option("fast_math", "unsafe maths on the processor", "off", ["off", "on"]),
            Option("precision", "of float32 products and convolutions", "f32", list(PRECISIONS)),
            Option("device", "where it runs, such as cuda:0 or tpu", "cpu"),
        ]
        return Description("jax", jax.__version__, options, {"mode": ["eager"]})

    def compile(self, job: Job) -> Program:
        import jax

        self.models += 1
        if self.models % MODELS_BETWEEN_CLEARING == 0:
            jax.clear_caches()
        return super().compile(job)


if __name__ == "__main__":
    serve(Xla())
