"""Runs the Python source that ulpine emits for frameworks that do not read ONNX."""

from __future__ import annotations

import linecache
import sys
import types
from collections.abc import Callable
from typing import Any

from ulpine_worker import Backend, Job, Placement, Program, Value

FILE_NAME = "model.py"

REST_OF_RUN = """\
    tensors = [backend.to_tensor(array) for array in inputs]
    function = backend.build(model, STATIC, tensors)
    if EARLIER_RUNS:
        for earlier in earlier_inputs():
            function(*map(backend.to_tensor, earlier))
    return [backend.to_array(tensor) for tensor in function(*tensors)]
"""


def load(source: str) -> Any:
    """The source as a module, in place of the last one."""
    module = sys.modules["model"] = types.ModuleType("model")
    # Tracebacks then quote the line of the node that failed.
    linecache.cache[FILE_NAME] = (len(source), None, source.splitlines(keepends=True), FILE_NAME)
    exec(compile(source, FILE_NAME, "exec"), module.__dict__)
    return module


def placement_on(job: Job, name: str = "") -> Placement:
    device = job.option("device")
    is_gpu = device.startswith(("cuda", "gpu", "rocm"))
    precision = job.options.get("precision", [""])[0]
    return Placement("cuda" if is_gpu else "cpu", name or device, precision)


class EmittedProgram(Program):
    """Compiles on the first run, and again when an input that decides shapes changes."""

    def __init__(self, job: Job, framework: Any) -> None:
        self.job = job
        self.framework = framework
        module = load(job.source)
        self.model, self.static = module.model, module.STATIC
        code = self.model.__code__
        weight_names = code.co_varnames[len(job.inputs) : code.co_argcount]
        self.weights = [framework.to_tensor(job.weights.pop(name)) for name in weight_names]
        self.built: tuple[list[Any], Callable[..., Any]] | None = None
        self.ir: dict[str, str | bytes] = {}

    def placement(self) -> Placement:
        return placement_on(self.job, self.device_name())

    def device_name(self) -> str:
        """Empty for the processor."""
        return ""

    def build(self, arguments: list[Any]) -> Callable[..., Any]:
        """Override it to fill self.ir."""
        return self.framework.build(self.model, self.static, arguments)

    def timed_call(self, inputs: list[Value]) -> Callable[[], Any]:
        arguments = [self.framework.to_tensor(array) for array in inputs] + self.weights
        key = [
            (array.shape, array.tobytes() if i in self.static else None)
            for i, array in enumerate(inputs)
        ]
        if self.built is None or self.built[0] != key:
            self.built = (key, self.build(arguments))
        call = self.built[1]
        return lambda: call(*arguments)

    def run(self, inputs: list[Value]) -> list[Value]:
        return [self.framework.to_array(tensor) for tensor in self.timed_call(inputs)()]

    def dump_ir(self) -> dict[str, str | bytes]:
        return {FILE_NAME: self.job.source, **self.ir}


class EmittedBackend(Backend):
    """Its recipe takes no file, and has to_tensor(array), to_array(tensor) and
    build(model, static, tensors). That gives a function which returns when its work is done."""

    program = EmittedProgram
    # How the framework says that it lacks a kernel, or will not divide an integer by zero, whose
    # result ONNX leaves open. The source's own refusals are NotImplementedError.
    refusals: tuple[str, ...]

    def check_device(self, name: str) -> None:
        """Raises BadOption."""
        raise NotImplementedError

    def compile(self, job: Job) -> Program:
        self.check_device(job.option("device"))
        return self.program(job, self.recipe(job)())

    def reproducer(self, job: Job) -> list[Any]:
        from ulpine_repro.script import script_for

        return script_for(self.recipe(job), [], REST_OF_RUN)

    def is_unsupported(self, error: Exception) -> bool:
        message = str(error)
        return isinstance(error, NotImplementedError) or any(p in message for p in self.refusals)
