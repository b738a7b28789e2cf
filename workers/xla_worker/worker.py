"""XLA, through jax.jit."""

from __future__ import annotations

import os
import tempfile
from functools import partial
from typing import Any

from emitted import EmittedBackend, EmittedProgram
from ulpine_worker import BadOption, Description, Job, Option, Program, threads
from xla_worker.programs import PRECISIONS, JaxProgram, offer_platforms_for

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


class XlaProgram(EmittedProgram):
    def device_name(self) -> str:
        return self.framework.device.device_kind

    def dump_ir(self) -> dict[str, str | bytes]:
        self.ir = {name: stage.as_text() for name, stage in self.framework.stages.items()}
        return super().dump_ir()


class XlaBackend(EmittedBackend):
    program = XlaProgram
    refusals = ("UNIMPLEMENTED", "does not accept dtype")
    models = 0

    def describe(self) -> Description:
        os.environ["PJRT_NPROC"] = str(threads())
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        from xla_worker.run_jax import jax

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

    def check_device(self, name: str) -> None:
        from xla_worker.run_jax import device_named

        try:
            device_named(name)
        except (RuntimeError, IndexError, ValueError) as error:
            raise BadOption(f"JAX cannot use device={name}: {error}") from error

    def recipe(self, job: Job) -> partial[Any]:
        from xla_worker.run_jax import Jax

        return partial(
            Jax,
            device=job.option("device"),
            jit=job.option("mode") == "jit",
            precision=PRECISIONS[job.option("precision")],
            compiler_options={
                "xla_disable_hlo_passes": ",".join(job.options["disable"]),
                "xla_backend_optimization_level": int(job.option("opt")[1]),
                "xla_cpu_enable_fast_math": job.option("fast_math") == "on",
            },
        )

    def compile(self, job: Job) -> Program:
        import jax

        offer_platforms_for(job.option("device"))
        self.models += 1
        if self.models % MODELS_BETWEEN_CLEARING == 0:
            jax.clear_caches()
        if job.program:
            self.check_device(job.option("device"))
            return JaxProgram(job, self.recipe(job))
        jax.config.update("jax_enable_x64", True)
        return super().compile(job)


BACKEND = XlaBackend()
