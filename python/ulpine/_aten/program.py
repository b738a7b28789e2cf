"""Loads a PROGRAM, and makes its calls. The tracer and the workers share this."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import os
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._graph import Array
from .._program import InputError
from .._tracing.loading import (
    EFFECTS,
    Call,
    blamed,
    call_prefix,
    calls_of,
    input_title,
    run_file,
    seed_python,
)
from .tensors import (
    Tensor,
    checksum,
    copied,
    is_plain,
    leaves,
    overlap,
    storage_of,
    to_array,
    widen,
)

HOLDERS = (Tensor, torch.nn.Module, dict, list, tuple)


@dataclass
class Program:
    f: Any
    calls: list[Call]
    globals: dict[str, Any] = field(default_factory=dict)  # of its file
    gradients: bool = True
    kernel: Callable[[], Any] | None = None  # makes what the backend runs in place of `f`

    def prefix(self, number: int) -> str:
        return call_prefix(number, len(self.calls))

    def arguments(self, call: Call) -> dict[str, Any]:
        """Every leaf, by the name of its parameter."""
        named = call.named(self.f)
        return {path: leaf for name, value in named for path, leaf in leaves(name, value)}

    def inputs(self) -> dict[str, Any]:
        """The tensors among all calls' arguments, each once."""
        found: dict[int, tuple[str, Any]] = {}
        for number, call in enumerate(self.calls):
            for name, leaf in self.arguments(call).items():
                if isinstance(leaf, Tensor):
                    found.setdefault(id(leaf), (self.prefix(number) + input_title(name), leaf))
        return dict(found.values())

    def state(self) -> dict[str, Any]:
        """Parameters, buffers, and the tensors of the file and of the function's closure."""
        owner = getattr(self.f, "__self__", self.f)
        holders = [("self", owner), *self.globals.items()]
        if inspect.isfunction(self.f):
            with contextlib.suppress(ValueError):  # a cell that is still empty
                used = inspect.getclosurevars(self.f)
                holders += [*used.nonlocals.items(), *used.globals.items()]
        found: dict[int, tuple[str, Any]] = {}
        for name, holder in holders:
            if isinstance(holder, HOLDERS) and not name.startswith("__"):
                for path, leaf in leaves(name, holder):
                    if isinstance(leaf, Tensor):
                        found.setdefault(id(leaf), (path, leaf))
        for tensor in self.inputs().values():
            found.pop(id(tensor), None)
        return dict(found.values())

    def platform(self) -> str:
        tensors = [*self.inputs().values(), *self.state().values()]
        return "cuda" if any(tensor.is_cuda for tensor in tensors) else "cpu"

    def checksum(self) -> int:
        """Of what is not sent to a worker, which must come to the same by itself."""
        arguments = [leaf for call in self.calls for leaf in self.arguments(call).values()]
        numbers = [leaf for leaf in arguments if isinstance(leaf, (int, float))]
        shapes = [tuple(tensor.shape) for tensor in self.inputs().values()]
        weights = [checksum(tensor) for tensor in self.state().values()]
        return zlib.crc32(repr((numbers, shapes, weights)).encode())


def seed_all(seed: int) -> None:
    seed_python(seed)
    torch.manual_seed(seed)


def kernel_test(names: dict[str, Any], seed: int) -> Program:
    """KernelBench's form. Both models draw the same weights, and nothing is differentiated."""

    def make(name: str) -> Any:
        seed_all(seed)
        settings = names["get_init_inputs"]() if "get_init_inputs" in names else ()
        seed_all(seed)
        return names[name](*settings)

    seed_all(seed)
    calls = [Call.of(names["get_inputs"]())]
    kernel = (lambda: make("ModelNew")) if "ModelNew" in names else None
    return Program(make("Model"), calls, gradients=False, kernel=kernel)


def read(path: Path, seed: int) -> Program:
    if path.suffix.lower() == ".pt2":
        exported = torch.export.load(path)
        if exported.example_inputs is None:
            raise InputError("it was saved without example inputs")
        return Program(exported.module(), [Call(*exported.example_inputs)])
    names = run_file(path)
    if "f" not in names and {"Model", "get_inputs"} <= names.keys():
        return kernel_test(names, seed)
    calls = calls_of(names, "Model and get_inputs()")
    return Program(names["f"], calls, names, gradients=torch.is_grad_enabled())


def use_device(name: str) -> None:
    # Setting even "cpu" would put a mode between every call and its kernel.
    torch.set_default_device(None if name == "cpu" else name)


def load(job: Mapping[str, Any]) -> Program:
    """Runs the file afresh."""
    os.chdir(job["folder"])
    torch.set_grad_enabled(True)
    torch.set_default_dtype(torch.float32)
    use_device(job.get("device", "cpu"))
    seed_all(job["seed"])
    with blamed("it cannot be loaded"):
        program = read(Path(job["file"]), job["seed"])
    reference = program.globals.get("reference")
    if job.get("measured") and callable(reference):
        return replace(program, f=reference, kernel=lambda: program.f)
    return program


def cotangent(output: Any, place: int) -> Any:
    """Exact in every type, each output's own, and without a period that a shape may have."""
    steps = (torch.arange(output.numel(), device=output.device) + 5 * place) * 7 % 23 - 9.5
    return (steps / 8).reshape(output.shape).to(output.dtype)


def shared_storage(tensors: Mapping[str, Any], results: Mapping[str, Any]) -> list[str]:
    """Results with elements in common. No write can tell whether those that lie apart share."""
    holders: dict[Any, dict[str, Any]] = {}
    lines = []
    for name, tensor in itertools.chain(tensors.items(), results.items()):
        if is_plain(tensor) and tensor.numel() > 0:
            others = holders.setdefault(storage_of(tensor), {})
            owners = (each for each, other in others.items() if overlap(tensor, other))
            if name in results and (owner := next(owners, None)):
                lines.append(f"{name} shares storage with {owner}")
            others[name] = tensor
    return lines


class Run:
    """All that a caller can see of a program's calls. A subclass says which values it keeps."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.effects: list[str] = []

    def call(self, f: Any, call: Call) -> Any:
        return f(*call.args, **call.kwargs)

    def differentiate(self, outputs: list[Any], inputs: list[Any], weights: list[Any]) -> Any:
        return torch.autograd.grad(outputs, inputs, weights, allow_unused=True)

    def see(self, name: str, tensor: Any) -> None:
        raise NotImplementedError

    def should_change(self, name: str, before: Any, after: Any) -> bool:
        """Whether eager mode writes to this argument or buffer in the call."""
        raise NotImplementedError

    def checksum(self, tensor: Any) -> int:
        return checksum(tensor)

    def held(self, call: Call) -> dict[str, Any]:
        state = {} if self.program.kernel else self.program.state()
        named = {**self.program.arguments(call), **state}
        held = {name: leaf for name, leaf in named.items() if isinstance(leaf, Tensor)}
        # A training step leaves these behind.
        grads = {f"{name}.grad": x.grad for name, x in held.items() if x.is_leaf}
        return held | {name: grad for name, grad in grads.items() if grad is not None}

    def make_calls(self, f: Any) -> Array:
        """Returns the effects."""
        with torch.set_grad_enabled(self.program.gradients):
            for number, call in enumerate(self.program.calls):
                prefix = self.program.prefix(number)
                self.effects += [prefix + line for line in self.make_call(f, call, prefix)]
        return Array("uint8", np.frombuffer("\n".join(["", *self.effects]).encode(), np.uint8))

    def make_call(self, f: Any, call: Call, prefix: str) -> list[str]:
        before = self.held(call)
        sums = {name: self.checksum(tensor) for name, tensor in before.items()}
        wanted = {name: tensor for name, tensor in before.items() if tensor.requires_grad}
        returned = dict(leaves("output", self.call(f, call)))
        results = {name: leaf for name, leaf in returned.items() if isinstance(leaf, Tensor)}
        effects = [] if self.program.kernel else shared_storage(before, results)
        for name, leaf in returned.items():
            if name in results:
                self.see(prefix + name, leaf)
                effects.append(
                    f"{name} is a tensor" + " that requires a gradient" * leaf.requires_grad
                )
            elif isinstance(leaf, (bool, int, float, str, type(None))):
                effects.append(f"{name} is {f'{leaf:.6g}' if type(leaf) is float else repr(leaf)}")
        for name, tensor in self.held(call).items():
            title = f"{prefix}{name} after the call"
            if self.should_change(title, before.get(name), tensor):
                self.see(title, tensor)
            elif self.checksum(tensor) != sums.get(name):
                effects.append(f"{name} is changed")
        roots = [tensor for tensor in results.values() if tensor.requires_grad]
        if roots and wanted:
            weights = [cotangent(root, place) for place, root in enumerate(roots)]
            gradients = self.differentiate(roots, [*wanted.values()], weights)
            for (name, tensor), gradient in zip(wanted.items(), gradients, strict=True):
                # A compiler may give zeros for none.
                dense = torch.zeros_like(tensor) if gradient is None else gradient
                self.see(f"{prefix}gradient of {name}", dense)
        return effects


def repeatable(program: Program, f: Any) -> Callable[[], None]:
    """The calls and their backward passes, with none of the work of looking at them."""
    run = Run(program)
    wanted = [[x for x in run.held(call).values() if x.requires_grad] for call in program.calls]
    weights: dict[int, list[Any]] = {}
    on_gpu = program.platform() == "cuda"

    def calls() -> None:
        with torch.set_grad_enabled(program.gradients):
            for number, call in enumerate(program.calls):
                returned = run.call(f, call)
                seen = leaves("", returned) if program.gradients and wanted[number] else ()
                roots = [x for _, x in seen if isinstance(x, Tensor) and x.requires_grad]
                if roots:
                    if number not in weights:
                        weights[number] = [*map(cotangent, roots, itertools.count())]
                    run.differentiate(roots, wanted[number], weights[number])
        if on_gpu:
            torch.cuda.synchronize()

    return calls


class Observation(Run):
    """The values with those names, as a backend gives them."""

    def __init__(self, program: Program, names: list[str], types: Any = None) -> None:
        """`types` has the name of the type to round each to."""
        super().__init__(program)
        self.types = types
        self.values: dict[str, Array | None] = dict.fromkeys(names)

    def see(self, name: str, tensor: Any) -> None:
        if name in self.values:
            kind = getattr(torch, self.types[name]) if self.types else tensor.dtype
            self.values[name] = to_array(tensor.to(kind))

    def should_change(self, name: str, before: Any, after: Any) -> bool:
        return name in self.values

    def of(self, f: Any) -> dict[str, Array | None]:
        self.values[EFFECTS] = self.make_calls(f)
        return self.values


def in_float64(
    program: Program, types: Mapping[str, str], f: Any = None
) -> dict[str, Array | None]:
    """Those values of an eager run, rounded to their types; none if it cannot run so.

    The program's own tensors are left as they were. `f` stands in for its callable.
    """
    state = [(x, x.data, x.grad if x.is_leaf else None) for x in program.state().values()]
    calls = copied([(call.args, call.kwargs) for call in program.calls], widen)
    seen = Observation(replace(program, calls=[Call(*call) for call in calls]), [*types], types)
    usual = torch.get_default_dtype()
    try:
        torch.set_default_dtype(torch.float64)
        for tensor, data, grad in state:
            tensor.data = widen(data)
            if grad is not None:
                tensor.grad = widen(grad)
        return seen.of(f or program.f)
    except Exception:
        return {}
    finally:
        torch.set_default_dtype(usual)
        for tensor, data, grad in state:
            tensor.data = data
            if tensor.is_leaf:
                tensor.grad = grad
