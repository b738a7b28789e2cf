"""The tables of ATen's operators, and what their rows are written with.

A row of LOWERINGS gives ONNX values. One of COMPOSITES is PyTorch code, which is traced in turn.
Either takes all arguments of the schema in order, and may return NotImplemented. PyTorch's own
decompositions serve for the rest.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from .._graph import Graph
from .._tracing.loading import NotLowered
from .memory import Memory
from .tensors import Tensor, type_name

Row = TypeVar("Row", bound=Callable[..., Any])
LOWERINGS: dict[str, Any] = {}
COMPOSITES: dict[str, Any] = {}


def lowers(names: str, exact: bool = False) -> Callable[[Row], Row]:
    """`exact`: it rounds nothing."""

    def enter(row: Any) -> Any:
        row.is_exact = exact
        LOWERINGS.update(dict.fromkeys(names.split(), row))
        return row

    return enter


def composes(names: str, wide: bool = False) -> Callable[[Row], Row]:
    """`wide`: what it computes in float32, a 16-bit kernel does too."""

    def enter(row: Any) -> Any:
        row.is_wide = wide
        COMPOSITES.update(dict.fromkeys(names.split(), row))
        return row

    return enter


def working_type(dtype: Any) -> Any:
    """Integers and bools are computed in int64. The cast back wraps round, as ATen does."""
    return dtype if dtype.is_floating_point else torch.int64


def axes_of(x: Any, dims: Any) -> list[int]:
    """None or an empty list stands for all."""
    dims = [dims] if isinstance(dims, int) else dims or range(x.dim())
    return sorted(dim % x.dim() for dim in dims) if x.dim() else []


class Lowering:
    """One operator's. `out` is its first result in eager mode, for the shape and the type."""

    def __init__(self, graph: Graph, memory: Memory, results: list[Any], narrow: Any) -> None:
        self.g, self.memory, self.results, self.narrow = graph, memory, results, narrow
        self.op = graph.op
        self.out = next(result for result in results if isinstance(result, Tensor))
        self.work = working_type(self.out.dtype)

    def cast(self, value: str, source: Any, target: Any) -> str:
        return value if source == target else self.g.cast(value, type_name(target))

    def get(self, x: Any, dtype: Any = None) -> str:
        """A tensor or a number, in that type, or else the working one."""
        dtype = dtype or self.work
        if isinstance(x, Tensor):
            return self.cast(self.memory.read(x), x.dtype, dtype)
        if isinstance(x, complex) or isinstance(x, int) and not -(2**63) <= x < 2**63:
            raise NotLowered(f"the number {x}")
        source = torch.float64 if isinstance(x, float) else torch.int64
        if dtype == torch.float32 and (not math.isfinite(x) or abs(x) <= 2**24 and x == int(x)):
            source = dtype
        return self.cast(self.g.literal(x, type_name(source)), source, dtype)

    def raw(self, x: Any) -> str:
        return self.memory.read(x)

    def done(self, value: str, dtype: Any = None) -> str:
        """From that type, or else the working one, to the result's."""
        return self.cast(value, dtype or self.work, self.out.dtype)

    def shaped(self, value: str, dtype: Any = None) -> str:
        return self.done(self.g.reshape(value, self.out.shape), dtype)

    def reduce(self, op: str, value: str, axes: Sequence[int]) -> str:
        """Keeps the axes."""
        return self.op(op, value, self.g.literal(list(axes)), noop_with_empty_axes=1)

    def keep_nan(self, value: str, *operands: Any) -> str:
        """ATen defines what ONNX leaves open: NaN comes out of a maximum."""
        for x in operands:
            if isinstance(x, Tensor) and x.is_floating_point() and x.isnan().any():
                value = self.op("Where", self.op("IsNaN", self.get(x)), self.get(x), value)
        return value

    def held(self, value: str) -> str:
        """As a kernel may hold what goes into a product, or comes out of one."""
        if self.narrow is None or self.work.itemsize <= self.narrow.itemsize:
            return value
        if not self.work.is_floating_point:
            return value
        return self.cast(self.cast(value, self.work, self.narrow), self.narrow, self.work)
