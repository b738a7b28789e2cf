"""IREE: its ONNX importer, iree-compile, and its runtime."""

from __future__ import annotations

import re
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ulpine_worker as worker
from ulpine_worker import BadOption, Description, Job, Option, Placement, Value

# What `enable` and `disable` take, and the flag that each sets. None costs accuracy.
SWITCHES = {
    "const-eval": "iree-opt-const-eval",
    "const-expr-hoisting": "iree-opt-const-expr-hoisting",
    "data-tiling": "iree-opt-data-tiling",
    "generalize-matmul": "iree-opt-generalize-matmul",
    "outer-dim-concat": "iree-opt-outer-dim-concat",
    "propagate-transposes": "iree-global-opt-propagate-transposes",
    "aggressive-transposes": "iree-opt-aggressively-propagate-transposes",
    "im2col": "iree-global-opt-use-im2col-for-convs",
    "aggressive-fusion": "iree-dispatch-creation-enable-aggressive-fusion",
    "multi-use-fusion": "iree-dispatch-creation-fuse-multi-use",
    "horizontal-fusion": "iree-dispatch-creation-enable-fuse-horizontal-contractions",
    "reassociate-reductions": "iree-llvmcpu-reassociate-fp-reductions",
    "loop-unrolling": "iree-llvmcpu-loop-unrolling",
    "loop-vectorization": "iree-llvmcpu-loop-vectorization",
    "slp-vectorization": "iree-llvmcpu-slp-vectorization",
}
DEFAULTS = {"opt": "O0", "target": "llvm-cpu", "cpu": "host"}
RUNTIME_KEYS = ("target", "device", "function")
DUMPED_PHASES = ("input", "flow", "executable-sources")


def is_compiled(job: Job) -> bool:
    return job.model.lower().endswith(".vmfb")


def chip_flag(job: Job) -> dict[str, str]:
    from iree_worker import gpus

    target = job.option("target")
    chip = job.option("chip") or gpus.find_gpu(runtime_settings(job)["device"]).chip
    if target == "cuda" and chip and not gpus.compiler_knows(chip):
        raise BadOption(f"IREE knows no chip {chip}; the code for an older one runs too")
    return {gpus.CHIP_FLAGS[target]: chip} if chip else {}


def placement_of(job: Job) -> Placement:
    """Raises BadOption unless the job's device is there, and runs the target's code."""
    from iree_worker.gpus import find_gpu, rt

    target, device = job.option("target"), runtime_settings(job)["device"]
    driver = device.partition("://")[0]
    if target == "llvm-cpu" and job.option("chip"):
        raise BadOption("chip goes with a GPU's target; name a processor with cpu")
    if not (is_compiled(job) or driver.startswith(target.replace("llvm-cpu", "local"))):
        raise BadOption(f"code for the target {target} does not run on the device {device}")
    demoted = re.search(r"demote-f32-to-(b?f16)(?!=false|=0)", job.option("flags"))
    precision = demoted[1] if demoted else "" if is_compiled(job) else "f32"
    if not driver.startswith("local"):
        platform = "vulkan" if driver == "vulkan" else "cuda"
        return Placement(platform, find_gpu(device).label, precision)
    try:
        rt.get_device(device)
    except (ValueError, RuntimeError) as error:
        raise BadOption(f"IREE finds no device {device}: {error}") from error
    return Placement("cpu", "cpu", precision)


def compiler_flags(job: Job, finds_chip: bool = True) -> list[str]:
    flags = {"iree-opt-level": job.option("opt")}
    if job.option("target") == "llvm-cpu":
        flags["iree-hal-target-device"] = "local"
        flags["iree-hal-local-target-device-backends"] = "llvm-cpu"
        flags["iree-llvmcpu-target-cpu"] = job.option("cpu")
    else:
        flags["iree-hal-target-device"] = job.option("target")
        flags |= chip_flag(job) if finds_chip else {}
    flags |= {SWITCHES[name]: "true" for name in job.options["enable"]}
    flags |= {SWITCHES[name]: "false" for name in job.options["disable"]}
    if worker.threads() == 1:
        flags["mlir-disable-threading"] = "true"
    for flag in job.options["flags"]:
        name, _, value = flag.lstrip("-").partition("=")
        flags[name] = value
    return [f"--{name}={value}" if value else f"--{name}" for name, value in flags.items()]


def runtime_settings(job: Job) -> dict[str, Any]:
    local = "local-sync" if worker.threads() == 1 else "local-task"
    return {
        "device": job.option("device") or job.option("target").replace("llvm-cpu", local),
        "function": job.option("function"),
        "output_types": [port.dtype for port in job.outputs],
    }


class UsersModule(worker.RecipeProgram):
    """A .vmfb of the user's. If it cannot be loaded, or refuses its inputs, no compiler failed."""

    def __init__(self, job: Job, options: Sequence[Option], where: Placement) -> None:
        from iree_worker.run_iree import LoadedModule, vulkan_uri

        for option in options:
            if option.key not in RUNTIME_KEYS and job.option(option.key) != option.default:
                raise BadOption(f"{job.model} is compiled already, so {option.key} has no effect")
        settings = runtime_settings(job)
        if settings["device"].startswith("vulkan"):
            settings["device"] = vulkan_uri(settings["device"])
        try:
            super().__init__(LoadedModule(Path(job.model).read_bytes(), **settings), where=where)
        except (ValueError, RuntimeError) as error:
            raise BadOption(f"IREE cannot load {job.model}: {error}") from error

    def run(self, inputs: list[Value]) -> list[Value]:
        try:
            return super().run(inputs)
        except ValueError as error:
            cause = str(error).splitlines()[0].rpartition("INVALID_ARGUMENT; ")[2]
            raise BadOption(f"give each input as the module takes it: {cause}") from error


class IreeBackend(worker.Backend):
    def describe(self) -> Description:
        from iree_worker.gpus import available_targets
        from iree_worker.run_iree import rt, run_compiler

        rt.flags.parse_flags(f"--task_topology_group_count={worker.threads()}")
        known = run_compiler(["--help-hidden"]).decode()
        switches = [name for name, flag in SWITCHES.items() if re.search(f"--{flag}\\s", known)]
        version = re.search(r"compiler version (\S+)", run_compiler(["--version"]).decode())
        targets = ("llvm-cpu", *available_targets())
        self.description = Description(
            "iree",
            version[1] if version else "unknown",
            [
                Option("opt", "optimisation level", DEFAULTS["opt"], ("O0", "O1", "O2", "O3")),
                Option("enable", "optimisations to turn on", "", switches, list=True, passes=True),
                Option(
                    "disable", "optimisations to turn off", "", switches, list=True, passes=True
                ),
                Option("upgrade", "convert old opsets that IREE lacks", "auto", ("auto", "off")),
                Option("flags", "any other flags of iree-compile", list=True),
                Option("target", "what to generate code for", DEFAULTS["target"], targets),
                Option("chip", "the GPU to compile for, such as sm_80; the device's if left out"),
                Option("cpu", "LLVM's name for the processor", DEFAULTS["cpu"]),
                Option("device", "where to run, such as cuda://1; the target's first if left out"),
                Option("function", "what to call in a .vmfb; main, or its only one, if left out"),
            ],
            unoptimised={"opt": ["O0"], "enable": []},
        )
        return self.description

    def recipe(self, job: Job) -> partial[Any]:
        from iree_worker.run_iree import Iree, IreeOnVulkan

        return partial(
            IreeOnVulkan if job.option("target") == "vulkan" else Iree,
            shapes=job.input_shapes(),
            flags=compiler_flags(job),
            upgrade=job.option("upgrade") == "auto",
            timeout=None,  # ulpine stops a worker; repro.py sets a TIMEOUT of its own
            **runtime_settings(job),
        )

    def compile(self, job: Job) -> worker.Program:
        from iree_worker.run_iree import element_type

        worker.require_tensors(job, "IREE")
        for port in job.inputs + job.outputs:
            element_type(port.dtype or "float32")
        where = placement_of(job)
        if job.program:
            from iree_worker.programs import ModuleProgram

            return ModuleProgram(job, where)
        if is_compiled(job):
            return UsersModule(job, self.description.options, where)
        recipe = self.recipe(job)
        with tempfile.TemporaryDirectory() as folder:
            dump = [f"--dump-compilation-phases-to={folder}"] if job.dump_ir else []
            built = recipe(job.model, flags=recipe.keywords["flags"] + dump)
            ir = {"imported.mlir": built.mlir}
            for phase in DUMPED_PHASES:
                for path in Path(folder).glob(f"*.{phase}.mlir"):
                    ir[f"{phase}.mlir"] = path.read_bytes()
        return worker.RecipeProgram(built, lambda: ir, where)

    def is_unsupported(self, error: Exception) -> bool:
        run_iree = sys.modules.get("iree_worker.run_iree")  # absent if IREE is
        return run_iree is not None and run_iree.is_a_gap(error)


BACKEND = IreeBackend()
