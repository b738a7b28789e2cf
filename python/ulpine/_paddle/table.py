"""The table of Paddle's operators, and the recorder that lowers each as eager mode runs it.

A row takes the arguments of the function in `paddle._C_ops`, and gives the names of its results.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import paddle

from .._graph import TYPES, Graph, from_numpy
from .._tracing.loading import NotLowered
from .observing import tensors_in
from .program import to_numpy, type_name
from .writes import sources, writes

Row = TypeVar("Row", bound=Callable[..., Any])
LOWERINGS: dict[str, Any] = {}
# Attributes of tensors. Those that a gradient passes through have a slot, which a write renews.
NAME, SLOT = "_name_in_lowering", "_slot_in_lowering"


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


def detached(x: Any, keys: Sequence[str] = (NAME,)) -> Any:
    copy = x.detach()
    for key in keys:
        setattr(copy, key, getattr(x, key, None))
    return copy


def as_now(tree: Any) -> Any:
    """Which a later write does not rename."""
    if isinstance(tree, (list, tuple)):
        return [*map(as_now, tree)]
    return detached(tree, (NAME, SLOT)) if isinstance(tree, paddle.Tensor) else tree


@dataclass
class Step:
    """Of the tape."""

    op: str
    args: list[Any]
    results: list[Any]
    label: str
    is_lowered: bool


class Recorder:
    """Stands in for the module `paddle` in a statement."""

    def __init__(self, graph: Graph, variables: dict[str, Any], wants_gradients: bool) -> None:
        self.graph, self.variables, self.wants_gradients = graph, variables, wants_gradients
        self.tape: list[Step] = []
        self.draws: dict[str, str] = {}  # for a random result: its numbers, or a dropout's mask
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

    def lowered(self, op: str, args: Sequence[Any], results: list[Any]) -> list[Any]:
        """For each result, its name or why it has none."""
        lack = NotLowered(f"{op} at {self.graph.label}")
        values: Any = []
        try:
            if op in LOWERINGS and results and dtype_of(results[0]) in TYPES:
                c = Lowering(self, results)
                is_empty = 0 in c.shape and len(results) == 1
                values = c.expanded(c.get(0, c.dtype)) if is_empty else LOWERINGS[op](c, *args)
        except (NotLowered, TypeError) as error:  # the latter, if its arguments have changed
            lack = NotLowered(f"{lack} ({error})")
        values = [values] if isinstance(values, str) else list(values)
        return [values[place] if place < len(values) else lack for place in range(len(results))]

    def assign(self, op: str, args: list[Any], results: list[Any], values: list[Any]) -> None:
        passes_gradient = any(getattr(x, SLOT, None) for _, x in tensors_in("", args))
        for tensor, value in zip(results, values, strict=True):
            setattr(tensor, NAME, value)
            setattr(
                tensor, SLOT, object() if passes_gradient and tensor.is_floating_point() else None
            )
        if passes_gradient and results:
            is_lowered = isinstance(values[0], str)
            self.tape.append(Step(op, args, as_now(results), self.graph.label, is_lowered))

    def update_views(self, written: Any) -> None:
        graph = self.graph
        for view in {id(x): x for _, x in tensors_in("", self.variables)}.values():
            if view is written or 0 in (*view.shape, *written.shape):
                continue
            if view._is_shared_buffer_with(written):
                both = (graph.reshape(self.name_of(x), [-1]) for x in (view, written))
                places = graph.literal(sources(view, written).reshape(view.shape))
                value = graph.op("Gather", graph.op("Concat", *both, axis=0), places)
                self.assign("a write to a view", as_now([view, written]), [view], [value])

    def run(self, name: str, function: Any, *args: Any, **kwargs: Any) -> Any:
        written = writes(name, args)
        given = as_now(args) if written or self.wants_gradients else [*args]
        returned = function(*args, **kwargs)
        op, results = name.rstrip("_"), [tensor for _, tensor in tensors_in("", returned)]
        values = self.lowered(op, given, results)
        self.assign(op, given, results, values)
        for place, result in written.items():
            setattr(args[place], NAME, values[result])
            if result == 0:
                setattr(args[place], SLOT, getattr(results[0], SLOT))
            self.update_views(args[place])
        return returned


class Operators:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def __getattr__(self, name: str) -> Any:
        return partial(self.recorder.run, name, getattr(paddle._C_ops, name))


class Lowering:
    """One operator's. `shape` and `dtype` are those of its first result in eager mode."""

    def __init__(self, recorder: Recorder, results: list[Any]) -> None:
        self.recorder, self.g, self.op = recorder, recorder.graph, recorder.graph.op
        self.raw: Callable[[Any], str] = recorder.name_of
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
