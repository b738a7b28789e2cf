"""Turns a model and its inputs into files that the program reads."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ._graph import Array
from ._scratch import Scratch
from ._server import notice_edited_modules

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Serialisable(Protocol):
    """An onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...


class Module(Protocol):
    """A torch.nn.Module."""

    def named_modules(self) -> Any: ...


Model = str | os.PathLike[str] | bytes | Serialisable | Module | Callable[..., Any]
if TYPE_CHECKING:
    Value = ArrayLike | os.PathLike[str]
    Values = Value | Sequence[Value] | Mapping[str, Value]

# The types that a model can have and .npy cannot name. ml_dtypes and PyTorch spell them alike.
NARROW = re.compile(r"bfloat16|float8_(e4m3fn(uz)?|e5m2(fnuz)?|e8m0fnu)|float4_e2m1fn|u?int[24]")

PROGRAM_FILES = (".py", ".pt2")


@dataclass
class Subject:
    scratch: Scratch
    path: str = ""
    name: str = ""  # for results
    input_flags: list[str] = field(default_factory=list)
    # Of a torch.nn.Module: what it gave, and where each node came from.
    own_output: Any = None
    own_output_flags: list[str] = field(default_factory=list)
    modules: list[str | None] = field(default_factory=list)
    is_program: bool = False  # which the backend runs as it is
    # A file may change a framework's settings, and import modules that have since been edited.
    needs_own_workers: bool = False


def is_torch(value: object, *path: str) -> bool:
    """isinstance, for a class of PyTorch's, without importing it."""
    kind: Any = sys.modules.get("torch")
    for name in path:
        kind = getattr(kind, name, None)
    return kind is not None and isinstance(value, kind)


def foreign_package(model: Any, inputs: Any) -> str:
    """Of a callable of JAX or of Paddle, which its type or its arguments show; or else empty."""

    def holds(tree: Any, kind: Any) -> bool:
        items = tree.values() if isinstance(tree, Mapping) else tree
        is_nest = isinstance(tree, (Mapping, list, tuple))
        return any(holds(item, kind) for item in items) if is_nest else isinstance(tree, kind)

    if not callable(model):
        return ""
    if jax := sys.modules.get("jax"):
        leaves = [model, *jax.tree.leaves(inputs)]
        if holds(leaves, jax.Array) or isinstance(model, jax.stages.Wrapped):
            return "._hlo"
    paddle = sys.modules.get("paddle")
    return "._paddle" if paddle and holds([model, inputs], (paddle.Tensor, paddle.nn.Layer)) else ""


def front_end(model: Any, inputs: Any, torchs: str) -> Any:
    """The module for a callable of this process. `torchs` is that for one of PyTorch."""
    package = foreign_package(model, inputs)
    return import_module(f"{package}.in_process" if package else torchs, __package__)


def title_of(f: Any) -> str:
    return str(getattr(f, "__name__", type(f).__name__))


def to_array(value: Any) -> tuple[np.ndarray[Any, Any], str | None]:
    """With the name of its type, if that is not one of numpy's own."""
    if is_torch(value, "Tensor"):
        from ._aten.tensors import bits_of

        value = bits_of(value)
    if isinstance(value, Array):
        return value.bits, None if value.bits.dtype.name == value.dtype else value.dtype
    if isinstance(value, (list, tuple)) and any(hasattr(item, "shape") for item in value):
        raise TypeError("a list of arrays is not one tensor; give a sequence as a .pb file")
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        raise TypeError(f"expected an array of numbers, not {type(value).__name__}")
    return array, array.dtype.name if array.dtype.isbuiltin == 2 else None


def save(value: Any, scratch: Scratch, name: str) -> str:
    """Writes an array, and returns the word that gives it to the program."""
    array, narrow = to_array(value)
    stem = scratch.place(name, array.nbytes)
    if narrow is None:
        np.save(f"{stem}.npy", array, allow_pickle=False)
        return f"{stem}.npy"
    if not NARROW.fullmatch(narrow):
        raise TypeError(f"ONNX has no type {narrow}")
    # As .npy these would be bare bits, and pass for whatever type the model has.
    array.tofile(f"{stem}.bin")
    return "x".join([*map(str, array.shape), narrow]) + f"=@{stem}.bin"


def counterparts(own: Any, got: Any) -> list[Any]:
    """The parts of `got` that stand where a module's `own` output has tensors."""
    if isinstance(own, Mapping) and isinstance(got, Mapping) and own.keys() == got.keys():
        pairs = [(own[key], got[key]) for key in own]
    elif isinstance(own, (list, tuple)) and isinstance(got, (list, tuple)) and len(own) == len(got):
        pairs = list(zip(own, got, strict=True))
    else:
        return [got] if is_torch(own, "Tensor") and hasattr(got, "shape") else []
    return [part for pair in pairs for part in counterparts(*pair)]


def got_flags(got: Values | None, subject: Subject) -> list[str]:
    """For a module, `got` may be nested as the module's own output is."""
    parts = counterparts(subject.own_output, got) if got is not None else []
    if parts and len(parts) == len(subject.own_output_flags):
        got = parts
    flags = value_flags("--got", got, subject.scratch, "got")
    if got is not None and not flags:
        raise ValueError("got holds no outputs")
    return flags


def value_flags(flag: str, values: Values | None, scratch: Scratch, stem: str) -> list[str]:
    if values is None:
        return []
    named: list[tuple[str, Any]]
    if isinstance(values, Mapping):
        named = [(f"{name}=", value) for name, value in values.items()]
    elif isinstance(values, (list, tuple)):
        named = [("", value) for value in values]
    else:
        named = [("", values)]
    flags = []
    for number, (name, value) in enumerate(named):
        if not isinstance(value, (str, os.PathLike)):
            value = save(value, scratch, f"{stem}_{number}")
        flags.append(f"{flag}={name}{os.fspath(value)}")
    return flags


@contextmanager
def prepare(
    model: Model | None,
    inputs: Any,
    options: Mapping[str, Any],
    *,
    optional: bool = False,
    as_program: bool = False,
) -> Iterator[Subject]:
    """A callable is exported, unless it is to be a program."""
    with Scratch() as scratch:
        subject = Subject(scratch)
        if callable(model) and (as_program or foreign_package(model, inputs)):
            subject.path, subject.is_program = str(scratch.disk / "program.py"), True
            front_end(model, inputs, "._torch").send_program(model, inputs, Path(subject.path))
            notice_edited_modules()
            subject.name, inputs = title_of(model), None
        elif callable(model):
            from ._torch import export

            subject.path = str(scratch.disk / "model.onnx")
            exported = export(model, inputs, subject.path, options.get("export_options") or {})
            subject.name, subject.modules = title_of(model), exported.modules
            inputs, subject.own_output = exported.inputs, exported.returned
            subject.own_output_flags = value_flags(
                "--got", exported.outputs, subject.scratch, "module_output"
            )
        elif options.get("export_options"):
            raise TypeError("export_options goes with a torch.nn.Module")
        elif isinstance(model, (str, os.PathLike)):
            subject.name = os.fspath(model)
            subject.path = f"./{subject.name}" if subject.name.startswith("-") else subject.name
            subject.needs_own_workers = subject.name.lower().endswith(PROGRAM_FILES)
        elif isinstance(model, bytes) or hasattr(model, "SerializeToString"):
            proto: Any = model
            content = model if isinstance(model, bytes) else proto.SerializeToString()
            subject.path = str(scratch.place("model.onnx", len(content)))
            Path(subject.path).write_bytes(content)
            subject.name = "the model"
        elif model is not None or not optional:
            raise TypeError(
                "a model is a path, an onnx.ModelProto, its bytes, a function or a "
                f"torch.nn.Module, not {type(model).__name__}"
            )
        subject.input_flags = value_flags("--input", inputs, subject.scratch, "input")
        yield subject
