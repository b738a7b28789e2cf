"""The table of StableHLO's operations, and what its rows are written with.

A row takes the operands, as values that have the lowering's names, and gives the results' names.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from .._graph import TYPES, Graph, from_numpy
from .._tracing.loading import NotLowered
from .module import SPELLINGS, Block, Op, Value, alone, parse, read, run_passes, text_of

Row = TypeVar("Row", bound=Callable[..., Any])
LOWERINGS: dict[str, Any] = {}
POINTWISE: set[str] = set()
# StableHLO's own passes spell out CHLO and the deprecated operations.
EXPANSION = "func.func(chlo-legalize-to-stablehlo,stablehlo-legalize-deprecated-ops)"


def lowers(names: str, pointwise: bool = False) -> Callable[[Row], Row]:
    """`pointwise`: it broadcasts, and does not ask for shapes."""

    def enter(row: Row) -> Row:
        LOWERINGS.update(dict.fromkeys(names.split(), row))
        POINTWISE.update(names.split() * pointwise)
        return row

    return enter


def is_float(dtype: str) -> bool:
    return "float" in dtype


def bits_of(dtype: str) -> int:
    width = re.search(r"\d+", dtype)
    return int(width[0]) if width else 1


def is_real(value: Value) -> bool:
    return value.dtype in SPELLINGS and "complex" not in value.dtype


def held(dtype: str) -> str:
    """Most of ONNX's operators lack the narrowest types, so a wider one holds their values."""
    if is_float(dtype):
        return "float32" if bits_of(dtype) <= 8 else dtype
    return re.sub(r"int[24]$", "int8", dtype)


def working(dtype: str) -> str:
    """Integers and bools are computed in 64 bits. The cast back wraps round."""
    return held(dtype) if is_float(dtype) or dtype == "uint64" else "int64"


@dataclass
class Scope:
    """What the operations of one function share."""

    graph: Graph
    follows_nan: bool  # through maxima, which ONNX leaves open; it triples their cost
    names: dict[Value, str] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)  # by the lowering's names
    unlowered: dict[str, None] = field(default_factory=dict)

    def lower(self, op: Op, lanes: bool = False) -> None:
        """With `lanes`, each scalar stands for a whole tensor."""
        try:
            results = self.results_of(op, lanes)
        except NotLowered as lack:
            if lanes:
                raise
            what = f'the custom call "{op.number("call_target_name")}"' * (op.op == "custom_call")
            why = f" ({lack})" * bool(str(lack))
            note = (
                f"{what or op.kind} at {op.label} is not lowered{why}, so its result is undecided"
            )
            results = [self.unknown(value) for value in op.results]
            if any(results):
                self.unlowered[note] = None
        self.names.update(zip(op.results, results, strict=True))

    def unknown(self, value: Value) -> str:
        if not is_real(value):
            return ""
        zero = self.graph.constant(from_numpy(np.zeros((), held(value.dtype))))
        return self.graph.undecided(self.graph.expand(zero, value.shape))

    def results_of(self, op: Op, lanes: bool) -> list[str]:
        if op.op == "custom_call":
            raise NotLowered
        for value in (*op.reads, *op.results):
            if not is_real(value):
                raise NotLowered(f"the type {value.dtype}")
        operands = [x._replace(name=self.names[x]) for x in op.operands]
        if op.op not in LOWERINGS:
            return self.expanded(op, lanes)
        if lanes and any(value.shape for value in (*op.operands, *op.results)):
            raise NotLowered("tensors in the region of a reduction")
        if lanes and op.op in ("reshape", "broadcast_in_dim"):
            return [operands[0].name]
        if lanes and op.op not in POINTWISE:
            raise NotLowered(f"{op.op} in the region of a reduction")
        if op.results and all(0 in value.shape for value in op.results):
            return [Lowering(self, op).filled(0, x.dtype, x.shape) for x in op.results]
        results = LOWERINGS[op.op](Lowering(self, op), *operands) if op.results else []
        return [results] if isinstance(results, str) else results

    def expanded(self, op: Op, lanes: bool) -> list[str]:
        single = alone(op)
        module = parse(text_of(single))
        run_passes(module, EXPANSION)
        block = read(module, op.label)
        if any(each.kind == op.kind for each in block.ops):
            raise NotLowered
        return replace(self, names={}).call(block, [self.names[x] for x in single.arguments], lanes)

    def call(self, block: Block, arguments: Sequence[str], lanes: bool = False) -> list[str]:
        self.names.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops:
            self.lower(op, lanes)
        return [self.names[value] for value in block.results]


class Lowering:
    """One operation's. `out` is its first result."""

    def __init__(self, scope: Scope, source: Op) -> None:
        self.scope, self.g, self.source = scope, scope.graph, source
        self.op, self.out = scope.graph.op, source.results[0]
        self.work = working(self.out.dtype)

    def cast(self, value: str, source: str, target: str) -> str:
        if held(source) != held(target):
            value = self.g.cast(value, held(target))
        if source == target or held(target) == target:
            return value
        if is_float(target):
            if target not in TYPES:
                raise NotLowered(f"rounding to {target}")
            return self.g.cast(self.g.cast(value, target), held(target))
        size = 1 << bits_of(target)
        least = self.g.literal(0 if target.startswith("u") else -size // 2)
        rest = self.op(
            "Mod", self.op("Sub", self.g.cast(value, "int64"), least), self.g.literal(size)
        )
        return self.g.cast(self.op("Add", rest, least), held(target))

    def get(self, x: Any, dtype: str = "") -> str:
        """A value or a number, in that type, or else the working one."""
        if isinstance(x, Value):
            return self.cast(x.name, x.dtype, dtype or self.work)
        return self.g.constant(from_numpy(np.array(x).astype(held(dtype or self.work))))

    def done(self, value: str, dtype: str = "") -> str:
        """From that type, or else the working one, to the result's."""
        return self.cast(value, dtype or self.work, self.out.dtype)

    def filled(self, number: Any, dtype: str, shape: Sequence[int]) -> str:
        return self.g.expand(self.get(number, dtype), shape)

    def known(self, x: Value) -> Any:
        if x.name not in self.scope.constants:
            raise NotLowered("sizes that are not constant")
        return self.scope.constants[x.name]

    def reduce(self, op: str, value: str, axes: Sequence[int]) -> str:
        return self.op(op, value, self.g.literal(list(axes)), keepdims=0, noop_with_empty_axes=1)

    def grouped(self, value: str, shape: Sequence[int], *groups: Sequence[int]) -> str:
        """With one axis for each group of its axes."""
        moved = self.g.transpose(value, [axis for group in groups for axis in group])
        return self.g.reshape(moved, [math.prod(shape[a] for a in group) for group in groups])

    def apply(self, block: Block, arguments: Sequence[str], shape: Sequence[int]) -> list[str]:
        """A region of scalars, on each element of tensors of that shape."""
        return [self.g.expand(x, shape) for x in self.scope.call(block, arguments, lanes=True)]

    def open_where(self, value: str, where: str) -> str:
        """Undecided there, as the specification leaves it open."""
        return self.op("Where", where, self.g.undecided(value), value)

    def left_open(self, why: str, value: str) -> str:
        self.scope.unlowered[f"{self.source.op} at {self.source.label} is undecided: {why}"] = None
        return self.g.undecided(value)


def other_axes(rank: int, *taken: Sequence[int]) -> list[int]:
    return [axis for axis in range(rank) if not any(axis in each for each in taken)]


def inverse(order: Sequence[int]) -> list[int]:
    return [*map(list(order).index, range(len(order)))]
