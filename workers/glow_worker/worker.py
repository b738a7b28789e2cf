"""Glow, through the user's own model-compiler. ulpine passes its path, and then its own."""

from __future__ import annotations

import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import ulpine_worker as worker
from ulpine_worker import BadOption, Description, Job, Option, Reads, Unsupported

SWITCHES = ("const-fold-ops", "jit-specialize", "optimize-ir")
DTYPES = ("float32", "int32", "int64", "bool")
# Those that it both imports and compiles for the processor.
OPERATORS = """
Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast Ceil Clip Concat Constant
ConstantOfShape Conv ConvTranspose Cos CumSum DepthToSpace Div Dropout Equal Erf Exp Expand Flatten
Floor GRU Gather GatherND Gemm GlobalAveragePool Greater HardSigmoid Identity If
InstanceNormalization LRN LSTM LeakyRelu Less Log LogSoftmax Loop MatMul Max MaxPool Mean Min Mul
Neg Not Or PRelu Pad Pow RNN Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd
ReduceSum ReduceSumSquare Relu Reshape Resize ScatterND Shape Sigmoid Sin Slice Softmax SpaceToDepth
Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose Unsqueeze Where Xor
"""


def version_of(exe: str) -> str:
    said = subprocess.run([exe, "-version"], capture_output=True, text=True, errors="replace")
    if not (found := re.search(r"Glow Tools version: (.*)", said.stdout)):
        raise BadOption(f"{exe} is not Glow's model-compiler. {said.stderr}")
    return found[1]


def require_same(ulpine: str, original: str, converted: Path) -> None:
    """Or a slip of the conversion would be blamed on Glow."""
    flags = ["--samples=3", "--effects=0", f"--jobs={worker.threads()}"]
    done = subprocess.run(
        [ulpine, "compare", original, converted, *flags], capture_output=True, text=True
    )
    if done.returncode != 0:
        print(done.stdout, done.stderr, flush=True)
        raise Unsupported(
            "Glow needs an older opset, and compare does not confirm the model in that"
        )


class GlowBackend(worker.Backend):
    def __init__(self, exe: str = "", ulpine: str = "") -> None:
        self.exe, self.ulpine = exe, ulpine

    def describe(self) -> Description:
        from glow_worker.run_glow import NEWEST_OPSET

        return Description(
            "glow",
            version_of(self.exe) if self.exe else "",
            [
                Option("disable", "optimisations to turn off", "", SWITCHES, True, passes=True),
                Option("flags", "any other flags of model-compiler", list=True),
            ],
            unoptimised={"disable": ["jit-specialize", "optimize-ir"]},
            reads=Reads(NEWEST_OPSET, OPERATORS.split(), DTYPES),
        )

    def recipe(self, job: Job) -> partial[Any]:
        from glow_worker.run_glow import Glow

        if not self.exe:
            raise BadOption("name your model-compiler, as in glow:exe=PATH")
        flags = [f"-{name}=false" for name in job.options["disable"]]
        flags += ["-" + flag.lstrip("-") for flag in job.options["flags"]]
        exe = re.sub(f"^{re.escape(str(Path.home()))}/", "~/", self.exe)
        return partial(Glow, exe=exe, shapes=job.input_shapes(), flags=flags)

    def compile(self, job: Job) -> worker.Program:
        recipe = self.recipe(job)
        worker.require_tensors(job, "Glow")
        for port in job.inputs + job.outputs:
            if port.dtype and port.dtype not in DTYPES:
                raise Unsupported(f"Glow has no {port.dtype} on the processor")
        dump = ["-dump-ir"] if job.dump_ir else []
        built = recipe(
            job.model,
            flags=recipe.keywords["flags"] + dump,
            confirm=partial(require_same, self.ulpine, job.model),
        )
        # Before the model's function come those that fold its constants.
        ir = built.printed[max(built.printed.rfind("function model"), 0) :]
        return worker.RecipeProgram(built, lambda: {"ir.txt": ir})


BACKEND = GlowBackend(*sys.argv[2:])
