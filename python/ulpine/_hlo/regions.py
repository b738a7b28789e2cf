"""Lowerings of the operations that have a region: reductions, windows, scatter, sort, control."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .module import Block, Value
from .movement import Slices, along, spread, with_filler
from .pointwise import extreme
from .table import Lowering, held, is_float, lowers, other_axes, working

Combine = Callable[[list[str], list[str], list[int]], list[str]]
# ONNX's operator for a pair, for an axis, and its word for a scatter.
MONOIDS = {
    "add": ("Add", "ReduceSum", "add"),
    "multiply": ("Mul", "ReduceProd", "mul"),
    "maximum": ("Max", "ReduceMax", "max"),
    "minimum": ("Min", "ReduceMin", "min"),
}


def combiner(block: Block) -> str:
    """The name of a region that is one operation on its two arguments; or "replace"."""
    if len(block.arguments) != 2:
        return ""
    if block.results == block.arguments[1:]:
        return "replace"
    op = block.ops[0] if len(block.ops) == 1 else None
    is_plain = op and op.results == block.results and {*op.operands} == {*block.arguments}
    return op.op if op and is_plain else ""


def pairwise(c: Lowering, values: list[str], shape: list[int], combine: Combine) -> list[str]:
    """Folds the last axis, keeping its order."""
    *rest, count = shape
    while count > 1:
        even = count // 2 * 2
        left, right = ([c.g.slice(x, -1, first, even, 2) for x in values] for first in (0, 1))
        folded = combine(left, right, [*rest, count // 2])
        if even < count:
            odd = [c.g.slice(x, -1, even, count) for x in values]
            folded = [c.op("Concat", *pair, axis=-1) for pair in zip(folded, odd, strict=True)]
        values, count = folded, (count + 1) // 2
    return [c.g.reshape(x, rest) for x in values]


def narrow_sum(c: Lowering, value: str) -> str:
    """The region rounds each partial sum to 16 bits, where ONNX's sums have 32."""
    wide = c.cast(value, c.work, "float32")
    partial = c.op("CumSum", wide, c.g.literal(-1))
    errors = c.op("Sub", c.g.cast(c.g.cast(partial, c.work), "float32"), partial)
    return c.cast(c.reduce("ReduceSum", c.op("Add", wide, errors), [-1]), "float32", c.work)


def is_neutral(c: Lowering, name: str, start: Value) -> bool | None:
    known = c.scope.constants.get(start.name)
    neutral = {"add": 0, "multiply": 1, "maximum": -math.inf, "minimum": math.inf}[name]
    return None if known is None else bool(known == neutral)


def by_monoid(c: Lowering, name: str, value: str, start: Value) -> str:
    pair, whole, _ = MONOIDS[name]
    is_narrow = name == "add" and c.work in ("float16", "bfloat16")
    result = narrow_sum(c, value) if is_narrow else c.reduce(whole, value, [-1])
    if name in ("maximum", "minimum"):
        if c.scope.follows_nan and is_float(c.work):
            nan = c.reduce("ReduceMax", c.g.cast(c.op("IsNaN", value), "int64"), [-1])
            result = c.op("Where", c.g.cast(nan, "bool"), c.get(math.nan), result)
        return result if is_neutral(c, name, start) else extreme(c, pair, result, c.get(start))
    if is_neutral(c, name, start):
        return result
    # The specification lets it be used any number of times.
    matters = c.op("Not", c.op("Equal", c.get(start), c.get(int(name == "multiply"))))
    result = c.op(pair, result, c.get(start))
    if is_neutral(c, name, start) is None:
        return c.open_where(result, matters)
    return c.left_open("its initial value is not neutral", result)


def fold(c: Lowering, values: list[Value], starts: Sequence[Value], count: int) -> list[str]:
    """Each value has the result's shape, and a last axis of that length."""
    body, shape = c.source.regions[0], list(c.out.shape)
    kinds = [result.dtype for result in c.source.results]
    first = [c.g.expand(c.get(x, kind), shape) for x, kind in zip(starts, kinds, strict=True)]
    if count == 0:
        return first
    if (name := combiner(body)) in MONOIDS:
        return [c.done(by_monoid(c, name, c.get(values[0]), starts[0]))]
    given = [c.get(x, kind) for x, kind in zip(values, kinds, strict=True)]
    folded = pairwise(c, given, [*shape, count], lambda a, b, at: c.apply(body, a + b, at))
    return c.apply(body, first + folded, shape)


def halves(operands: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
    return operands[: len(operands) // 2], operands[len(operands) // 2 :]


@lowers("reduce")
def reduce(c: Lowering, *operands: Value) -> list[str]:
    values, starts = halves(operands)
    axes, shape = sorted(c.source.numbers("dimensions")), values[0].shape
    kept = [[axis] for axis in other_axes(len(shape), axes)]
    rows = [x._replace(name=c.grouped(x.name, shape, *kept, axes)) for x in values]
    return fold(c, rows, starts, math.prod(shape[axis] for axis in axes))


class Windows:
    """For each axis, a table of the elements in each window. The axis's size stands for none."""

    def __init__(self, c: Lowering, shape: Sequence[int], counts: Sequence[int]) -> None:
        self.c, self.shape, self.counts = c, shape, list(counts)
        names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
        settings = [c.source.numbers(name, [1] * len(shape)) for name in names]
        pads = c.source.pairs("padding", len(shape))
        self.axes = list(zip(shape, counts, pads, *settings, strict=True))
        self.size = math.prod(settings[0])

    def table(self, axis: int) -> Any:
        size, count, pads, length, stride, step, dilation = self.axes[axis]
        places = np.arange(count)[:, None] * stride + np.arange(length) * dilation
        return spread(size, pads, step)[places]

    def gather(self, value: str, filler: str) -> str:
        """With a last axis for the elements of a window."""
        c, rank = self.c, len(self.shape)
        for axis in range(rank):
            table = self.table(axis)
            if (table == self.shape[axis]).any():
                value = with_filler(c, value, filler, rank + axis, 2 * axis)
            value = c.op("Gather", value, c.g.literal(table), axis=2 * axis)
        moved = c.g.transpose(value, [*range(0, 2 * rank, 2), *range(1, 2 * rank, 2)])
        return c.g.reshape(moved, [*self.counts, self.size])

    def running_axis(self) -> tuple[int, bool] | None:
        """If the windows are all prefixes of one axis, or, with True, all its suffixes."""
        busy = [a for a, each in enumerate(self.axes) if each[2:] != ((0, 0), 1, 1, 1, 1)]
        if len(busy) == 1:
            size, _, pads, *rest = self.axes[busy[0]]
            if rest == [size, 1, 1, 1] and sorted(pads) == [0, size - 1]:
                return busy[0], pads[0] == 0
        return None


@lowers("reduce_window")
def reduce_window(c: Lowering, *operands: Value) -> Any:
    values, starts = halves(operands)
    windows = Windows(c, values[0].shape, c.out.shape)
    name, running = combiner(c.source.regions[0]), windows.running_axis()
    is_wide = c.work not in ("float16", "bfloat16")
    if running and is_wide and name in ("add", "multiply") and is_neutral(c, name, starts[0]):
        op = "CumSum" if name == "add" else "CumProd"
        return c.done(c.op(op, c.get(values[0]), c.g.literal(running[0]), reverse=running[1]))
    pairs = zip(values, starts, strict=True)
    rows = [x._replace(name=windows.gather(x.name, start.name)) for x, start in pairs]
    return fold(c, rows, starts, windows.size)


def scattered(c: Lowering, rows: list[str], places: str, updates: list[str], *rest: Any) -> Any:
    """Into flat `rows`, of a size whose last element is a spare that is then dropped."""
    body, size, count = rest
    name, kinds = combiner(body), [value.dtype for value in body.results]
    if name in MONOIDS:
        wide = [c.cast(each[0], kinds[0], c.work) for each in (rows, updates)]
        sums = c.op("ScatterElements", wide[0], places, wide[1], reduction=MONOIDS[name][2])
        rows = [c.done(sums)]
    elif name == "replace":
        rows = [c.op("ScatterElements", rows[0], places, updates[0])]
    else:
        new = c.apply(body, [c.op("Gather", row, places) for row in rows] + updates, [count])
        zeros, ones = c.filled(0, "int64", [size]), c.filled(1, "int64", [count])
        hits = c.op("ScatterElements", zeros, places, ones, reduction="add")
        clashes = c.op("Greater", hits, c.g.literal(1))
        rows = [
            c.open_where(c.op("ScatterElements", row, places, each), clashes)
            for row, each in zip(rows, new, strict=True)
        ]
    return [c.g.reshape(c.g.slice(row, 0, 0, size - 1), c.out.shape) for row in rows]


@lowers("scatter")
def scatter(c: Lowering, *operands: Value) -> Any:
    count = len(operands) // 2
    targets, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    kinds = [result.dtype for result in c.source.results]
    own = [c.get(x, kind) for x, kind in zip(targets, kinds, strict=True)]
    if 0 in updates[0].shape:
        return own
    axes, shape = c.source.axes("Scatter", "scatter_dimension_numbers"), targets[0].shape
    spanned = other_axes(len(shape), axes.inserted_window_dims, axes.input_batching_dims)
    lengths = dict(
        zip(spanned, (updates[0].shape[a] for a in axes.update_window_dims), strict=True)
    )
    slices = Slices(
        *(c, targets[0], indices, [lengths.get(axis, 1) for axis in range(len(shape))]),
        *(axes.index_vector_dim, axes.scattered_dims_to_operand_dims, axes.input_batching_dims),
        *(axes.scatter_indices_batching_dims, axes.update_window_dims),
    )
    places, inside, whole = slices.bounds()
    places = c.g.reshape(c.op("Where", inside, places, c.g.literal(math.prod(shape))), [-1])
    rows, news = [], []
    for value, update, kind in zip(own, updates, kinds, strict=True):
        rows.append(with_filler(c, c.g.reshape(value, [-1]), c.get(0, kind), 1, 0))
        table = c.grouped(c.get(update, kind), update.shape, *slices.groups)
        # Of a slice that overhangs, the specification writes the rest, and XLA nothing.
        news.append(c.g.reshape(c.open_where(table, c.op("Not", whole)), [-1]))
    sizes = math.prod(shape) + 1, math.prod(updates[0].shape)
    return scattered(c, rows, places, news, c.source.regions[0], *sizes)


@lowers("select_and_scatter")
def select_and_scatter(c: Lowering, x: Value, source: Value, start: Value) -> Any:
    select, body = c.source.regions
    windows, size = Windows(c, x.shape, source.shape), math.prod(x.shape)
    none = c.g.literal(size)
    places = windows.gather(c.g.literal(np.arange(size).reshape(x.shape)), none)

    def better(left: list[str], right: list[str], shape: list[int]) -> list[str]:
        (keeps,) = c.apply(select, [left[0], right[0]], shape)
        keeps = c.op("Where", c.op("Less", left[1], none), keeps, c.g.literal(False, "bool"))
        keeps = c.op("Where", c.op("Less", right[1], none), keeps, c.g.literal(True, "bool"))
        return [c.op("Where", keeps, *pair) for pair in zip(left, right, strict=True)]

    values = windows.gather(x.name, c.get(0, x.dtype))
    _, chosen = pairwise(c, [values, places], [*source.shape, windows.size], better)
    kind, count = c.out.dtype, math.prod(source.shape)
    shares = c.get(source, kind)
    if combiner(body) == "add":  # unlike an index, a step leaves no doubt
        wins = c.op("Equal", places, c.g.reshape(chosen, [*source.shape, 1]))
        shares = c.op("Where", wins, c.g.reshape(shares, [*source.shape, 1]), c.get(0, kind))
        chosen, count = places, count * windows.size
    rows = [c.g.expand(c.get(start, kind), [size + 1])]
    return scattered(
        c, rows, c.g.reshape(chosen, [-1]), [c.g.reshape(shares, [-1])], body, size + 1, count
    )


lowers("map")(lambda c, *given: c.apply(c.source.regions[0], [x.name for x in given], c.out.shape))


def exchanges(count: int) -> list[tuple[Any, Any]]:
    """The rounds of a bitonic sorting network: the lower places of its pairs, and the upper."""
    places, rounds = np.arange(count), []
    for level in range((count - 1).bit_length()):
        for mask in ((2 << level) - 1, *(1 << n for n in reversed(range(level)))):
            lower = places[(places < places ^ mask) & (places ^ mask < count)]
            rounds += [(lower, lower ^ mask)] * (len(lower) > 0)
    return rounds


@lowers("sort")
def sort(c: Lowering, *operands: Value) -> list[str]:
    """By a network, so that any comparator will do. Each element carries its first place."""
    body, shape = c.source.regions[0], list(c.out.shape)
    axis = c.source.number("dimension", -1) % len(shape)
    count = shape[axis]

    def at(values: list[str], places: Any) -> list[str]:
        return [c.op("Gather", x, c.g.literal(places), axis=axis) for x in values]

    def precedes(a: list[str], b: list[str], length: int) -> str:
        pairs = [x for pair in zip(a[:-1], b[:-1], strict=True) for x in pair]
        return c.apply(body, pairs, [*shape[:axis], length, *shape[axis + 1 :]])[0]

    origins = c.g.expand(c.g.literal(along(np.arange(count), axis, len(shape))), shape)
    values = [*(x.name for x in operands), origins]
    for lower, upper in exchanges(count):
        a, b = at(values, lower), at(values, upper)
        later = c.op("And", c.op("Not", precedes(a, b, len(lower))), c.op("Less", b[-1], a[-1]))
        swaps = c.op("Or", precedes(b, a, len(lower)), later)
        sources = np.arange(count)
        sources[np.concatenate([lower, upper])] = count + np.arange(2 * len(lower))
        joined = [
            c.op("Concat", x, c.op("Where", swaps, q, p), c.op("Where", swaps, p, q), axis=axis)
            for x, p, q in zip(values, a, b, strict=True)
        ]
        values = at(joined, sources)
    if c.source.number("is_stable", False) or count == 1:
        return values[:-1]
    rises = precedes(at(values, range(count - 1)), at(values, range(1, count)), count - 1)
    ends = with_filler(c, rises, c.g.literal(True, "bool"), len(shape), axis)
    is_tied = c.op("Not", c.op("And", ends, *at([ends], range(-1, count - 1))))
    read = set(body.reads())
    return [
        x if key in read else c.open_where(x, is_tied)
        for x, key in zip(values, body.arguments[::2], strict=False)
    ]


@lowers("chlo.top_k")
def top_k(c: Lowering, x: Value) -> list[str]:
    values, places = c.g.ops("TopK", 2, c.get(x), c.g.literal([c.source.number("k")]))
    if is_float(x.dtype):  # XLA ranks -0 below 0
        places = c.open_where(places, c.op("Equal", values, c.get(0, working(x.dtype))))
    return [c.done(values), c.g.cast(places, "int32")]


def kinds_of(values: Sequence[Value]) -> list[tuple[str, Sequence[int]]]:
    return [(held(value.dtype), value.shape) for value in values]


def branches(c: Lowering, index: str, first: int, count: int) -> list[str]:
    """By halves, as their depth is limited. An index beyond them takes the last."""
    if count == 1:
        return c.scope.call(c.source.regions[first], [])
    half, kinds = count // 2, kinds_of(c.source.results)
    early = c.g.body([], kinds, lambda: branches(c, index, first, half))
    late = c.g.body([], kinds, lambda: branches(c, index, first + half, count - half))
    is_early = c.op("Less", index, c.g.literal(first + half, "uint32"))
    return c.g.ops("If", len(kinds), is_early, then_branch=early, else_branch=late)


lowers("if")(lambda c, which: branches(c, c.g.cast(c.op("Not", which.name), "uint32"), 0, 2))
lowers("case")(lambda c, index: branches(c, c.get(index, "uint32"), 0, len(c.source.regions)))


@lowers("while")
def loop(c: Lowering, *state: Value) -> list[str]:
    condition, body = c.source.regions

    def step(_: str, __: str, *values: str) -> list[str]:
        results = c.scope.call(body, values)
        return c.scope.call(condition, results) + results

    kinds, names = [("bool", ()), *kinds_of(state)], [x.name for x in state]
    (starts,) = c.scope.call(condition, names)
    turn = c.g.body([("int64", ()), *kinds], kinds, step)
    return c.g.ops("Loop", len(state), "", starts, *names, body=turn)
