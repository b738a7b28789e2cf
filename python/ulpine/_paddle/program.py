"""Loads a Paddle program, and makes its calls. The tracer and the worker share this."""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import paddle
from paddle.jit.dy2static.program_translator import convert_to_static

from .._program import InputError
from .._tracing.loading import Call, blamed, call_prefix, input_title, load_function
from .observing import tensors_in, weights_of


def type_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2].lower()


def to_numpy(tensor: Any) -> Any:
    array = tensor.numpy()
    return array.view(ml_dtypes.bfloat16) if tensor.dtype == paddle.bfloat16 else array


def to_tensor(array: Any) -> Any:
    """To Paddle, uint16 means bfloat16."""
    return paddle.to_tensor(array.view("uint16") if array.dtype.name == "bfloat16" else array)


def filled(tree: Any, tensors: Iterator[Any]) -> Any:
    if isinstance(tree, Mapping):
        return {key: filled(item, tensors) for key, item in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(filled(item, tensors) for item in tree)
    if isinstance(tree, tuple):  # a named one
        return type(tree)(*(filled(item, tensors) for item in tree))
    return next(tensors) if isinstance(tree, paddle.Tensor) else tree


def converted(f: Any) -> Any:
    """As to_static(f) rewrites its branches, which it does to a callee only if that is global."""
    if inspect.isfunction(f) and f.__name__ != "<lambda>":
        with suppress(OSError):  # it has no source
            return convert_to_static(f)
    return f


@dataclass
class FlatCall:
    """One call, as a function from tensors to tensors."""

    f: Any
    call: Call
    prefix: str
    may_differentiate: bool = False

    def inputs(self) -> dict[str, Any]:
        named = self.call.named(self.f)
        found = (pair for name, value in named for pair in tensors_in(name, value))
        return {self.prefix + input_title(title): tensor for title, tensor in found}

    def held(self) -> list[tuple[str, Any]]:
        """Its inputs, then the weights."""
        inputs, weights = self.inputs(), weights_of(self.f).items()
        titles = (
            self.prefix + "weight " * (self.prefix + name in inputs) + name for name, _ in weights
        )
        return [*inputs.items(), *zip(titles, (x for _, x in weights), strict=True)]

    def wanted(self) -> list[int]:
        """The places of those whose gradients are judged."""
        asked = any(not x.stop_gradient for x in self.inputs().values())
        if not (self.may_differentiate and (asked or getattr(self.f, "training", False))):
            return []
        return [place for place, (_, x) in enumerate(self.held()) if not x.stop_gradient]

    def bound(self, tensors: Sequence[Any]) -> Call:
        return Call(*filled((self.call.args, self.call.kwargs), iter(tensors)))

    def outputs(self, tensors: Sequence[Any], f: Any = None) -> dict[str, Any]:
        call = self.bound(tensors)
        return dict(tensors_in(f"{self.prefix}output", (f or self.f)(*call.args, **call.kwargs)))

    def main(self) -> Any:
        """A function from a list of tensors to another, for Paddle to trace."""
        f, bound = converted(self.f), paddle.jit.not_to_static(lambda tensors: self.bound(tensors))
        flat = paddle.jit.not_to_static(lambda tree: [x for _, x in tensors_in("", tree)])

        def main(tensors: list[Any]) -> list[Any]:
            call = bound(tensors)
            return flat(f(*call.args, **call.kwargs))

        return main

    def static(self) -> Any:
        backend = "CINN" if paddle.is_compiled_with_cinn() else None
        return paddle.jit.to_static(self.main(), full_graph=True, backend=backend)

    def save(self, path: Path, tensors: Sequence[Any]) -> None:
        """As an inference model. Paddle saves only the weights that a layer holds."""
        holder = Holder(self.main())
        for place, weight in enumerate(weights_of(self.f).values()):
            is_parameter = isinstance(weight, paddle.nn.Parameter)
            (holder.add_parameter if is_parameter else holder.register_buffer)(f"w{place}", weight)
        specs = [paddle.static.InputSpec(x.shape, x.dtype, f"x{i}") for i, x in enumerate(tensors)]
        static = paddle.jit.to_static(holder, [specs], full_graph=True)
        paddle.jit.save(static, str(path), skip_prune_program=True)  # or no input may be unread


class Holder(paddle.nn.Layer):
    def __init__(self, main: Any) -> None:
        super().__init__()
        self.main = main

    def forward(self, tensors: list[Any]) -> Any:
        return self.main(tensors)


def flat_calls(f: Any, calls: Sequence[Call]) -> list[FlatCall]:
    return [FlatCall(f, call, call_prefix(n, len(calls))) for n, call in enumerate(calls)]


def own_leaf(x: Any) -> Any:
    """In the same memory, so that its gradient is the call's alone."""
    return x if x.stop_gradient else x.detach().requires_grad_()


def load(job: Mapping[str, Any]) -> list[FlatCall]:
    paddle.seed(job["seed"] % 2**63)
    paddle.set_default_dtype("float32")
    paddle.set_grad_enabled(True)
    calls = flat_calls(*load_function(job))
    for call in calls:
        call.call = call.bound([*map(own_leaf, call.inputs().values())])
        call.may_differentiate = paddle.is_grad_enabled()
    paddle.set_grad_enabled(False)
    return calls


def checksum(calls: Sequence[FlatCall]) -> int:
    """Of what a worker must come to by itself."""
    sums = [zlib.crc32(x.numpy().tobytes()) for x in weights_of(calls[0].f).values()]
    return zlib.crc32(repr(sums).encode())


def saved_files(file: str) -> tuple[Path, Path]:
    """Of an inference model: its program and its weights."""
    return Path(file), Path(file).with_suffix(".pdiparams")


def load_saved(file: str) -> Callable[..., Any]:
    program, weights = saved_files(file)
    if not weights.exists() and b'"#":"p"' in program.read_bytes():
        raise InputError(f"it lacks its weights, {weights.name}")
    with blamed("Paddle cannot load it"):
        layer = paddle.jit.load(str(program.with_suffix("")))
    layer.eval()
    return layer
