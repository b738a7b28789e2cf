"""Lowerings of the operators that move and index elements."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from .._tracing.loading import NotLowered
from .table import Lowering, axis_of, dtype_of, lowers, number, numbers

PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}

lowers("reshape flatten squeeze unsqueeze")(lambda c, x, *_: c.shaped(c.raw(x)))
lowers("expand expand_as")(lambda c, x, *_: c.expanded(c.raw(x)))
lowers("broadcast_tensors")(lambda c, parts: [c.expanded(c.raw(x)) for x in parts])
lowers("transpose")(lambda c, x, order: c.g.transpose(c.raw(x), [a % x.ndim for a in order]))
lowers("triu")(lambda c, x, k: c.op("Trilu", c.raw(x), c.g.literal(k), upper=1))
lowers("tril")(lambda c, x, k: c.op("Trilu", c.raw(x), c.g.literal(k), upper=0))


@lowers("concat")
def concat(c: Lowering, parts: list[Any], axis: Any) -> str:
    return c.op("Concat", *(c.raw(x) for x in parts if 0 not in x.shape), axis=int(number(axis)))


@lowers("stack")
def stack(c: Lowering, parts: list[Any], axis: int) -> str:
    shape = [1 if a == axis % len(c.shape) else size for a, size in enumerate(c.shape)]
    return c.op("Concat", *(c.g.reshape(c.raw(x), shape) for x in parts), axis=axis)


@lowers("split split_with_num")
def split(c: Lowering, x: Any, _: Any, axis: Any) -> list[str]:
    axis = axis_of(x, axis)
    ends = itertools.accumulate((part.shape[axis] for part in c.results), initial=0)
    return [c.g.slice(c.raw(x), axis, *pair) for pair in itertools.pairwise(ends)]


@lowers("unbind unstack")
def unbind(c: Lowering, x: Any, axis: int, *_: Any) -> list[str]:
    return [c.take(c.raw(x), place, axis) for place in range(x.shape[axis])]


@lowers("tile")
def tile(c: Lowering, x: Any, _: Any) -> str:
    shape = [1] * (len(c.shape) - x.ndim) + list(x.shape)
    counts = [whole // part for whole, part in zip(c.shape, shape, strict=True)]
    return c.op("Tile", c.g.reshape(c.raw(x), shape), c.g.literal(counts))


@lowers("repeat_interleave")
def repeat(c: Lowering, x: Any, count: int, axis: int, *_: Any) -> str:
    return c.take(c.raw(x), np.repeat(np.arange(x.shape[axis]), count), axis)


@lowers("meshgrid")
def meshgrid(c: Lowering, axes: list[Any]) -> list[str]:
    shapes = ([-1] + [1] * (len(axes) - place - 1) for place in range(len(axes)))
    return [c.expanded(c.g.reshape(c.raw(x), at)) for x, at in zip(axes, shapes, strict=True)]


@lowers("flip")
def flip(c: Lowering, x: Any, axes: list[int]) -> str:
    value = c.raw(x)
    for axis in axes:
        value = c.take(value, np.arange(x.shape[axis])[::-1], axis)
    return value


@lowers("roll")
def roll(c: Lowering, x: Any, shifts: Any, axes: list[int]) -> str:
    value, shape = (c.raw(x), x.shape) if axes else (c.g.reshape(c.raw(x), [-1]), [int(x.size)])
    for shift, axis in zip(numbers(shifts), axes or [0], strict=True):
        value = c.take(value, np.roll(np.arange(shape[axis]), shift), axis)
    return c.shaped(value)


def ranges(x: Any, axes: list[int], *bounds: Any) -> list[range]:
    """Of every axis. Paddle's slices are Python's."""
    spans = [range(size) for size in x.shape]
    for axis, *each in zip(axes, *map(numbers, bounds), strict=True):
        spans[axis] = spans[axis][slice(*map(int, each))]
    return spans


def sliced(c: Lowering, x: Any, spans: list[range]) -> str:
    value = c.raw(x)
    for axis, span in enumerate(spans):
        if span != range(x.shape[axis]):
            value = c.take(value, span, axis)
    return c.shaped(value)


lowers("slice")(lambda c, x, axes, start, end, *_: sliced(c, x, ranges(x, axes, start, end)))
lowers("strided_slice")(lambda c, x, *rest: sliced(c, x, ranges(x, *rest)))


def written(c: Lowering, x: Any, values: str, *settings: Any) -> str:
    starts, ends, steps, axes, dropped, added = settings
    spans = ranges(x, axes, starts, ends, steps)
    shape = [len(span) for axis, span in enumerate(spans) if axis not in dropped]
    if added:
        raise NotLowered("an index of None")
    places = np.arange(math.prod(x.shape)).reshape(x.shape)[np.ix_(*spans)].ravel()
    updates = c.g.reshape(c.g.expand(values, shape), [-1])
    flat = c.g.reshape(c.raw(x), [-1])
    return c.shaped(c.op("ScatterElements", flat, c.g.literal(places), updates))


lowers("set_value_with_tensor")(lambda c, x, y, *rest: written(c, x, c.get(y, c.dtype), *rest))


@lowers("set_value")
def set_value(c: Lowering, x: Any, *rest: Any) -> str:
    return written(c, x, c.get(np.reshape(rest[-1], rest[-2]), c.dtype), *rest[:-2])


@lowers("pad")
def pad(c: Lowering, x: Any, pads: list[int], filler: Any) -> str:
    return c.op("Pad", c.raw(x), c.g.literal(pads[::2] + pads[1::2]), c.scalar(filler, c.dtype))


@lowers("pad3d")
def pad3d(c: Lowering, x: Any, pads: Any, mode: str, filler: float, layout: str) -> str:
    pads, axes = numbers(pads), [4, 3, 2] if layout == "NCDHW" else [3, 2, 1]
    settings = c.g.literal(pads[::2] + pads[1::2]), c.get(filler, c.dtype), c.g.literal(axes)
    return c.op("Pad", c.raw(x), *settings, mode=PAD_MODES[mode])


def index(c: Lowering, x: Any) -> str:
    return c.get(x, "int64")


@lowers("gather index_select")
def gather(c: Lowering, x: Any, places: Any, axis: Any = 0) -> str:
    return c.shaped(c.op("Gather", c.raw(x), index(c, places), axis=axis_of(x, axis)))


lowers("gather_nd")(lambda c, x, places: c.shaped(c.op("GatherND", c.raw(x), index(c, places))))


@lowers("index_sample take_along_axis")
def take_along(c: Lowering, x: Any, places: Any, axis: int = 1) -> str:
    return c.op("GatherElements", c.raw(x), index(c, places), axis=axis)


@lowers("embedding")
def embedding(c: Lowering, words: Any, table: Any, padding: int, _: bool) -> str:
    places = c.g.reshape(index(c, words), c.shape[:-1])
    value = c.op("Gather", c.raw(table), places)
    if padding == -1:
        return value
    is_padding = c.g.reshape(c.op("Equal", places, c.g.literal(padding)), [*c.shape[:-1], 1])
    return c.op("Where", is_padding, c.get(0, c.dtype), value)


@lowers("scatter")
def scatter(c: Lowering, x: Any, rows: Any, updates: Any, overwrite: bool) -> str:
    count = math.prod(rows.shape)
    if count == 0:
        return c.raw(x)
    places, shape = c.g.reshape(index(c, rows), [count, 1]), [count, *c.shape[1:]]
    given = c.g.slice(c.g.reshape(c.raw(updates), [-1, *shape[1:]]), 0, 0, count)
    if overwrite:
        return c.op("ScatterND", c.raw(x), places, given)
    cleared = c.op("ScatterND", c.raw(x), places, c.g.expand(c.get(0, c.dtype), shape))
    return c.op("ScatterND", cleared, places, given, reduction="add")


@lowers("index_put")
def index_put(c: Lowering, x: Any, indices: list[Any], values: Any, adds: bool) -> str:
    first = indices[0]
    if adds or any(dtype_of(each) == "bool" for each in indices):
        if adds or len(indices) > 1 or math.prod(values.shape) > 1:
            raise NotLowered("accumulate, or a mask with several values")
        mask = c.g.reshape(c.raw(first), [*first.shape, *[1] * (x.ndim - first.ndim)])
        return c.op("Where", mask, c.scalar(values, c.dtype), c.raw(x))
    shape = np.broadcast_shapes(*(tuple(each.shape) for each in indices))
    columns = [c.g.reshape(c.g.expand(index(c, each), shape), [*shape, 1]) for each in indices]
    updates = c.g.expand(c.get(values, c.dtype), [*shape, *x.shape[len(indices) :]])
    return c.op("ScatterND", c.raw(x), c.op("Concat", *columns, axis=-1), updates)


@lowers("nonzero")
def nonzero(c: Lowering, x: Any) -> str:
    return c.shaped(c.g.transpose(c.op("NonZero", c.get(x, "bool")), [1, 0]))


@lowers("masked_select")
def masked_select(c: Lowering, x: Any, mask: Any) -> str:
    shape = np.broadcast_shapes(tuple(x.shape), tuple(mask.shape))
    flat = (c.g.reshape(c.g.expand(c.raw(each), shape), [-1]) for each in (x, mask))
    return c.shaped(c.op("Compress", *flat))
