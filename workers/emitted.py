"""Runs the Python source that ulpine emits for frameworks that do not read ONNX."""

from __future__ import annotations

import linecache
import sys
import types
from collections.abc import Callable
from typing import Any

from ulpine_worker import Backend, Job, Program, Value

FILE_NAME = "model.py"

# Takes all of the model's arguments, as tensors, and gives its outputs.
Call = Callable[[list[Any]], Any]


def load(source: str) -> Any:
    """The source as a module, in place of the last one."""
    module = sys.modules["model"] = types.ModuleType("model")
    # Tracebacks then quote the line of the node that failed.
    linecache.cache[FILE_NAME] = (len(source), None, source.splitlines(keepends=True), FILE_NAME)
    exec(compile(source, FILE_NAME, "exec"), module.__dict__)
    return module


class EmittedProgram(Program):
    """Compiles on the first run, and again when an input that decides shapes changes."""

    def __init__(self, job: Job) -> None:
        self.job = job
        module = load(job.source)
        self.model, self.static = module.model, module.STATIC
        code = self.model.__code__
        weight_names = code.co_varnames[len(job.inputs) : code.co_argcount]
        self.weights = [self.to_tensor(job.weights.pop(name)) for name in weight_names]
        self.built: tuple[list[Any], Call] | None = None
        self.ir: dict[str, str | bytes] = {}

    def to_tensor(self, array: Value) -> Any:
        raise NotImplementedError

    def to_array(self, tensor: Any) -> Value:
        raise NotImplementedError

    def build(self, arguments: list[Any]) -> Call:
        """Eager by default. A call returns only when its work is done."""
        return lambda tensors: self.model(*tensors)

    def dynamic(self, arguments: list[Any]) -> list[Any]:
        return [value for i, value in enumerate(arguments) if i not in self.static]

    def specialised(self, arguments: list[Any]) -> Callable[..., Any]:
        """The model as a function of its dynamic arguments."""

        def model(*dynamic: Any) -> Any:
            rest = iter(dynamic)
            return self.model(
                *[value if i in self.static else next(rest) for i, value in enumerate(arguments)]
            )

        return model

    def timed_call(self, inputs: list[Value]) -> Callable[[], Any]:
        arguments = [self.to_tensor(array) for array in inputs] + self.weights
        key = [
            (array.shape, array.tobytes() if i in self.static else None)
            for i, array in enumerate(inputs)
        ]
        if self.built is None or self.built[0] != key:
            self.built = (key, self.build(arguments))
        call = self.built[1]
        return lambda: call(arguments)

    def run(self, inputs: list[Value]) -> list[Value]:
        return [self.to_array(tensor) for tensor in self.timed_call(inputs)()]

    def dump_ir(self) -> dict[str, str | bytes]:
        return {FILE_NAME: self.job.source, **self.ir}


class EmittedBackend(Backend):
    program: type[EmittedProgram]
    # How the framework says that it lacks a kernel, or will not divide an integer by zero, whose
    # result ONNX leaves open. The source's own refusals are NotImplementedError.
    refusals: tuple[str, ...]

    def compile(self, job: Job) -> Program:
        return self.program(job)

    def is_unsupported(self, error: Exception) -> bool:
        message = str(error)
        return isinstance(error, NotImplementedError) or any(p in message for p in self.refusals)
