"""Runs a StableHLO module: the user's own, or those of a JAX function's calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from iree_worker.worker import DEFAULTS, compiler_flags, runtime_settings
from own_programs import PureProgram, split
from ulpine_worker import Job, Placement, Unsupported, Value

# IREE would otherwise compute 64-bit values in 32 bits.
INPUT_FLAGS = ["--iree-input-type=stablehlo", "--iree-input-demote-f64-to-f32=false"]


class ModuleProgram(PureProgram):
    def __init__(self, job: Job, where: Placement) -> None:
        from iree_worker.run_iree import LoadedModule, run_compiler, vulkan_uri

        super().__init__(job, where)
        flags, settings = compiler_flags(job), runtime_settings(job)
        modules, self.loaded = job.program["modules"], []
        self.counts = [module["inputs"] for module in modules]
        types = settings["output_types"]
        del types[job.program["effects_at"]]
        if settings["device"].startswith("vulkan"):
            settings["device"] = vulkan_uri(settings["device"])
        for module, own in zip(modules, split(types, [x["outputs"] for x in modules]), strict=True):
            given = {flag.partition("=")[0]: flag for flag in [*INPUT_FLAGS, *flags]}
            if b"sdy.mesh" in (text := Path(module["file"]).read_bytes()):
                raise Unsupported("a mesh of devices")
            binary = run_compiler(["-", *given.values()], text)
            self.loaded.append(LoadedModule(binary, settings["device"], "main", own))

    def make_calls(self, inputs: list[Value]) -> tuple[list[Value], list[Value]]:
        pairs = zip(self.loaded, split(inputs, self.counts), strict=True)
        return [x for module, given in pairs for x in module.run(given)], [None] * len(inputs)

    def timed_call(self, inputs: list[Value]) -> Callable[[], object]:
        pairs = zip(self.loaded, split(inputs, self.counts), strict=True)
        calls = [module.timed_call(given) for module, given in pairs]
        return lambda: [call() for call in calls]


def spell_run(options: dict[str, list[str]]) -> tuple[str, list[str]]:
    """Imports, and lines that make `outputs` from `module` and `args`."""
    keys = defaultdict(list, {key: [value] for key, value in DEFAULTS.items()} | options)
    job = Job("", "", {}, [], [], keys, dump_ir=False)
    flags = [*INPUT_FLAGS, *compiler_flags(job, finds_chip=False)]
    imports = "import subprocess\n\nimport iree.compiler\nimport iree.runtime\nimport ml_dtypes\n"
    device = runtime_settings(job)["device"]
    return imports + "import numpy as np\n", [
        f"flags = {flags}",
        'tool = iree.compiler.tools.binaries.find_tool("iree-compile")',
        'binary = subprocess.check_output([tool, "-", *flags], input=module.encode())',
        f"loaded = iree.runtime.load_vm_flatbuffer(binary, driver={device!r})",
        "outputs = loaded.main(*args)",
        "outputs = outputs if isinstance(outputs, (tuple, list)) else [outputs]",
    ]
