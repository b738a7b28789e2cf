"""ONNX Runtime in a pack, where the C++ worker is not at hand. It runs the code of repro.py."""

from __future__ import annotations

import contextlib
import os
from types import ModuleType

from emitted import load
from ulpine_worker import (
    Backend,
    BadOption,
    Description,
    Job,
    Placement,
    Program,
    RecipeProgram,
    Unsupported,
    says_it_lacks,
    threads,
)

PLATFORMS = {"cuda": "cuda", "tensorrt": "cuda", "nvtensorrtrtx": "cuda", "webgpu": "webgpu"}
LACKS = (
    "NOT_IMPLEMENTED",
    "not a registered function/op",
    "No Op registered",
    "Provider type for",
    "fallback to CPU EP has been explicitly disabled",
)


def placement_of(module: ModuleType, session: object) -> Placement:
    """In the words of providers.cpp."""
    if not hasattr(module, "PROVIDER"):
        return Placement("cpu", "cpu", "f32")
    name = module.provider_name(module.PROVIDER.partition(":")[0])
    taken = module.operators_by_provider(session)
    if list(taken) == ["cpu"] != [name]:
        raise Unsupported(
            f"all of the model would run on the processor: the provider {name} does not take "
            + ", ".join(sorted(set(taken["cpu"])))
        )
    device = name
    if name == "webgpu":
        with contextlib.suppress(ImportError):  # a build may have WebGPU without the plug-in
            device = module.prepare_webgpu()[2]
    if not taken and name != "cpu":
        device += "; this release does not say which nodes it leaves to cpu"
    total = sum(map(len, taken.values()))
    for other, nodes in sorted(taken.items()):
        if other != name:
            device += f"; {len(nodes)} of {total} nodes on {other}: {', '.join(sorted(set(nodes)))}"
    platform = PLATFORMS.get(name, "cpu")
    return Placement(platform, device, "tf32" if platform == "cuda" and module.TF32 else "f32")


class PackedRuntime(Backend):
    def describe(self) -> Description:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        return Description("onnxruntime", onnxruntime.__version__)

    def compile(self, job: Job) -> Program:
        try:
            module = load(job.source)
            module.THREADS = threads()
            compiled = module.Compiled(job.model)
            return RecipeProgram(compiled, where=placement_of(module, compiled.session))
        except ImportError as error:
            raise BadOption(str(error)) from error

    def is_unsupported(self, error: Exception) -> bool:
        message = str(error)
        return any(words in message for words in LACKS) or says_it_lacks(message)


BACKEND = PackedRuntime()
