"""The table of Paddle's operators, and the recorder that lowers each as eager mode runs it.

A row takes the arguments of the function in `paddle._C_ops`, and gives the names of its results.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import paddle

from .._graph import TYPES, Graph, from_numpy
from .._tracing.loading import NotLowered
from .program import tensors_in, to_numpy, type_name

Row = TypeVar("Row", bound=Callable[..., Any])
LOWERINGS: dict[str, Any] = {}
NAME = "_name_in_lowering"  # an attribute of tensors


def lowers(names: str) -> Callable[[Row], Row]:
    def enter(row: Row) -> Row:
        LOWERINGS.update(dict.fromkeys(names.split(), row))
        return row

    return enter


def dtype_of(x: Any) -> str:
    return type_name(x.dtype)


def working(dtype: str) -> str:
    """Integers and bools are computed in int64. The cast back wraps round."""
    return dtype if "float" in dtype else "int64"


def numbers(given: Any) -> list[Any]:
    """Of an attribute, which Paddle also takes as a tensor, or as a list of those."""
    if isinstance(given, (list, tuple)):
        return [number for each in given for number in numbers(each)]
    if isinstance(given, paddle.Tensor):
        return list(to_numpy(given).ravel().tolist())
    return [] if given is None else [given]


def number(given: Any) -> Any:
    return numbers(given)[0]


def axis_of(x: Any, given: Any) -> int:
    return int(number(given)) % max(x.ndim, 1)


class Recorder:
    """Stands in for the module `paddle` in a statement."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.unlowered: dict[str, None] = {}
        self._C_ops = Operators(self)
        self.arange = partial(self.run, "arange", paddle.arange)
        self.cast = partial(self.run, "cast", paddle.cast)

    def __getattr__(self, name: str) -> Any:
        return getattr(paddle, name)

    def name_of(self, tensor: Any) -> str:
        found = getattr(tensor, NAME, None) or NotLowered(f"a tensor that {self.graph.label} reads")
        if isinstance(found, NotLowered):
            if dtype_of(tensor) not in TYPES:
                raise NotLowered(f"the type {dtype_of(tensor)}")
            self.unlowered[f"{found} is not lowered, so its result is undecided"] = None
            found = self.graph.undecided(self.graph.constant(from_numpy(to_numpy(tensor))))
            setattr(tensor, NAME, found)
        return str(found)

    def run(self, name: str, function: Any, *args: Any, **kwargs: Any) -> Any:
        returned = function(*args, **kwargs)
        results = [tensor for _, tensor in tensors_in("", returned)]
        lack = NotLowered(f"{name} at {self.graph.label}")
        values: Any = []
        row = LOWERINGS.get(name.rstrip("_"))
        try:
            if row and results and dtype_of(results[0]) in TYPES:
                c = Lowering(self, results)
                values = (
                    c.expanded(c.get(0, c.dtype))
                    if 0 in c.shape and len(results) == 1
                    else row(c, *args)
                )
        except (NotLowered, TypeError) as error:  # the latter, if its arguments have changed
            lack = NotLowered(f"{lack} ({error})")
        values = [values] if isinstance(values, str) else list(values)
        for place, tensor in enumerate(results):
            setattr(tensor, NAME, values[place] if place < len(values) else lack)
        return returned


class Operators:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def __getattr__(self, name: str) -> Any:
        return partial(self.recorder.run, name, getattr(paddle._C_ops, name))


class Lowering:
    """One operator's. `shape` and `dtype` are those of its first result in eager mode."""

    def __init__(self, recorder: Recorder, results: list[Any]) -> None:
        self.raw, self.g, self.op = recorder.name_of, recorder.graph, recorder.graph.op
        self.results, self.shape, self.dtype = results, list(results[0].shape), dtype_of(results[0])
        self.work = working(self.dtype)

    def cast(self, value: str, source: str, target: str) -> str:
        return value if source == target else self.g.cast(value, target)

    def get(self, x: Any, dtype: str = "") -> str:
        """A tensor or numbers, in that type, or else the working one."""
        dtype = dtype or self.work
        if isinstance(x, paddle.Tensor):
            return self.cast(self.raw(x), dtype_of(x), dtype)
        with np.errstate(all="ignore"):
            return self.g.constant(from_numpy(np.array(x).astype(dtype)))

    def scalar(self, x: Any, dtype: str = "") -> str:
        """A number stays in float32 beside 16-bit tensors, so it may be rounded or not."""
        dtype = dtype or self.work
        if isinstance(x, paddle.Tensor):
            return self.g.reshape(self.get(x, dtype), [])
        if dtype in ("float16", "bfloat16") and math.isfinite(x):
            return self.cast(self.get(x, "float32"), "float32", dtype)
        return self.get(x, dtype)

    def done(self, value: str, dtype: str = "") -> str:
        return self.cast(value, dtype or self.work, self.dtype)

    def shaped(self, value: str) -> str:
        return self.g.reshape(value, self.shape)

    def expanded(self, value: str) -> str:
        return self.g.expand(value, self.shape)

    def reduce(self, op: str, value: str, axes: Sequence[int]) -> str:
        """Keeps the axes."""
        return self.op(op, value, self.g.literal(list(axes)), noop_with_empty_axes=1)

    def take(self, value: str, places: Any, axis: int = 0) -> str:
        return self.op("Gather", value, self.g.literal(places), axis=axis)
