"""Lowerings of the operations that make, move and index elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._graph import from_numpy
from .module import Value, constant_of
from .table import Lowering, held, inverse, lowers, other_axes

Pads = Sequence[tuple[int, int]]


@lowers("constant", pointwise=True)
def constant(c: Lowering) -> str:
    array = constant_of(c.source)
    repeats = array.size > 1 and not any(array.strides)
    numbers = np.array(array[(0,) * array.ndim] if repeats else array, order="C")
    value = c.g.constant(from_numpy(numbers.astype(held(c.out.dtype), copy=False)))
    value = c.g.expand(value, array.shape) if repeats else value
    c.scope.constants[value] = array
    return value


def along(numbers: Any, axis: int, rank: int) -> Any:
    return np.reshape(numbers, [-1] + [1] * (rank - axis - 1))


@lowers("iota dynamic_iota")
def iota(c: Lowering, *_: Value) -> str:
    axis, shape = c.source.number("iota_dimension"), c.out.shape
    counts = c.g.literal(along(np.arange(shape[axis]), axis, len(shape)))
    return c.g.expand(c.done(counts, "int64"), shape)


@lowers("broadcast_in_dim dynamic_broadcast_in_dim")
def broadcast(c: Lowering, x: Value, *_: Value) -> str:
    axes = c.source.numbers("broadcast_dimensions")
    shape = [x.shape[axes.index(a)] if a in axes else 1 for a in range(len(c.out.shape))]
    moved = c.g.transpose(x.name, [*map(axes.index, sorted(axes))])
    return c.g.expand(c.g.reshape(moved, shape) if axes else moved, c.out.shape)


lowers("reshape dynamic_reshape")(lambda c, x, *_: c.g.reshape(x.name, c.out.shape))
lowers("transpose")(lambda c, x: c.g.transpose(x.name, c.source.numbers("permutation")))
lowers("optimization_barrier")(lambda c, *given: [x.name for x in given])
lowers("get_dimension_size")(lambda c, x: c.get(x.shape[c.source.number("dimension")], "int32"))
lowers("concatenate")(
    lambda c, *parts: c.op("Concat", *(x.name for x in parts), axis=c.source.number("dimension"))
)
lowers("replica_id partition_id")(lambda c: c.get(0, "uint32"))  # there is one process


@lowers("rng")
def random_numbers(c: Lowering, *_: Value) -> str:
    return c.g.undecided(c.filled(0, c.out.dtype, c.out.shape), random=True)


@lowers("rng_bit_generator")
def random_bits(c: Lowering, _: Value) -> list[str]:
    return [c.g.undecided(c.filled(0, x.dtype, x.shape), random=True) for x in c.source.results]


def reversed_along(c: Lowering, value: str, shape: Sequence[int], axes: Sequence[int]) -> str:
    for axis in axes:
        value = c.g.slice(value, axis, -1, -shape[axis] - 1, -1)
    return value


lowers("reverse")(lambda c, x: reversed_along(c, x.name, x.shape, c.source.numbers("dimensions")))


@lowers("slice")
def static_slice(c: Lowering, x: Value) -> str:
    if not x.shape:
        return x.name
    start, limit, steps = map(c.source.numbers, ("start_indices", "limit_indices", "strides"))
    return c.op("Slice", x.name, *map(c.g.literal, (start, limit, range(len(start)), steps)))


def spread(size: int, pads: tuple[int, int], step: int) -> Any:
    """For each place of a dilated and padded axis, the element there, or `size` for none."""
    places = np.arange(-pads[0], max((size - 1) * step + 1, 0) + pads[1])
    is_own = (places >= 0) & (places % step == 0) & (places // step < size)
    return np.where(is_own, places // step, size)


def with_filler(c: Lowering, value: str, filler: str, rank: int, axis: int) -> str:
    """After the last element of that axis."""
    ends = [int(place == rank + axis) for place in range(2 * rank)]
    return c.op("Pad", value, c.g.literal(ends), filler)


def padded(c: Lowering, x: Value, filler: str, pads: Pads, steps: Sequence[int]) -> str:
    value = x.name
    for axis, (size, ends, step) in enumerate(zip(x.shape, pads, steps, strict=True)):
        if tuple(ends) != (0, 0) or step != 1:
            value = with_filler(c, value, filler, len(x.shape), axis)
            value = c.op("Gather", value, c.g.literal(spread(size, ends, step)), axis=axis)
    return value


@lowers("pad dynamic_pad")
def pad(c: Lowering, x: Value, filler: Value, *sizes: Value) -> str:
    names = ("edge_padding_low", "edge_padding_high", "interior_padding")
    low, high, gaps = [c.known(n).tolist() for n in sizes] or map(c.source.numbers, names)
    return padded(c, x, filler.name, [*zip(low, high, strict=True)], [gap + 1 for gap in gaps])


def as_index(c: Lowering, x: Value) -> str:
    if x.dtype != "uint64":
        return c.get(x, "int64")
    return c.g.cast(c.op("Min", x.name, c.g.literal(2**62, "uint64")), "int64")


def clamped(c: Lowering, index: str, largest: Any, least: Any = 0) -> str:
    return c.op("Min", c.op("Max", index, c.g.literal(least)), c.g.literal(largest))


@lowers("dynamic_slice")
def dynamic_slice(c: Lowering, x: Value, *starts: Value) -> str:
    value = x.name
    for axis, (size, length, start) in enumerate(zip(x.shape, c.out.shape, starts, strict=True)):
        if length < size:
            first = clamped(c, as_index(c, start), size - length)
            value = c.op("Gather", value, c.op("Add", first, c.g.literal(range(length))), axis=axis)
    return value


@lowers("dynamic_update_slice")
def dynamic_update_slice(c: Lowering, x: Value, update: Value, *starts: Value) -> str:
    if 0 in update.shape:
        return x.name
    value, inside = update.name, c.g.literal(True, "bool")
    for axis, (size, length, start) in enumerate(zip(x.shape, update.shape, starts, strict=True)):
        if length < size:
            first = clamped(c, as_index(c, start), size - length)
            places = c.op("Sub", c.g.literal(range(size)), first)
            nearest = clamped(c, places, length - 1)
            value = c.op("Gather", value, nearest, axis=axis)
            shape = [size] + [1] * (len(x.shape) - axis - 1)
            inside = c.op("And", inside, c.g.reshape(c.op("Equal", places, nearest), shape))
    return c.op("Where", inside, value, x.name)


class Slices:
    """The slices of an operand that a gather reads, or that a scatter writes.

    Its tables have a row for each slice, and a column for each element of that.
    """

    def __init__(self, c: Lowering, x: Value, indices: Value, sizes: Sequence[int], *axes: Any):
        vector_axis, self.indexed, own_batch, index_batch, window_axes = axes
        self.c, self.shape, self.sizes = c, np.array(x.shape, np.int64), np.array(sizes, np.int64)
        self.strides = np.array([math.prod(x.shape[a + 1 :]) for a in range(len(sizes))], np.int64)
        batch_axes = other_axes(len(indices.shape), [vector_axis])
        batch = [indices.shape[axis] for axis in batch_axes]
        vector = [vector_axis] * (vector_axis < len(indices.shape))
        self.starts = c.grouped(as_index(c, indices), indices.shape, batch_axes, vector)
        self.offsets = np.indices(sizes, np.int64).reshape(len(sizes), math.prod(sizes))
        rows = np.indices(batch, np.int64).reshape(len(batch), math.prod(batch), 1)
        self.bases = np.zeros(rows.shape[1:], np.int64)
        for own, other in zip(own_batch, index_batch, strict=True):
            self.bases += self.strides[own] * rows[batch_axes.index(other)]
        # The axes of what is gathered, or of the updates.
        self.groups = other_axes(len(batch) + len(window_axes), window_axes), window_axes

    def places(self, starts: str) -> str:
        """In the flat operand."""
        c, rows = self.c, self.c.g.literal(self.bases)
        if self.indexed:
            steps = c.g.literal(self.strides[self.indexed][:, None])
            rows = c.op("Add", rows, c.op("MatMul", starts, steps))
        return c.op("Add", rows, c.g.literal(self.strides @ self.offsets))

    def clamped_places(self) -> str:
        return self.places(clamped(self.c, self.starts, (self.shape - self.sizes)[self.indexed]))

    def bounds(self) -> tuple[str, str, str]:
        """The places; which lie inside the operand; and which slices do wholly."""
        c, sizes = self.c, self.shape[self.indexed]
        starts = clamped(c, self.starts, sizes, -sizes)
        inside = whole = c.g.literal(True, "bool")
        for column, axis in enumerate(self.indexed):
            start = c.g.slice(starts, 1, column, column + 1)
            at = c.op("Add", start, c.g.literal(self.offsets[axis]))
            inside = c.op("And", inside, c.op("Equal", at, clamped(c, at, self.shape[axis] - 1)))
            last = self.shape[axis] - self.sizes[axis]
            whole = c.op("And", whole, c.op("Equal", start, clamped(c, start, last)))
        return self.places(starts), inside, whole


@lowers("gather dynamic_gather")
def gather(c: Lowering, x: Value, indices: Value, *given_sizes: Value) -> str:
    axes = c.source.axes("Gather")
    sizes = c.known(given_sizes[0]).tolist() if given_sizes else c.source.numbers("slice_sizes")
    if 0 in sizes:
        return c.left_open("its slices are empty", c.filled(0, x.dtype, c.out.shape))
    batching = axes.operand_batching_dims, axes.start_indices_batching_dims
    slices = Slices(
        c,
        x,
        indices,
        sizes,
        axes.index_vector_dim,
        axes.start_index_map,
        *batching,
        axes.offset_dims,
    )
    order = [*slices.groups[0], *slices.groups[1]]
    value = c.op("Gather", c.g.reshape(x.name, [-1]), slices.clamped_places())
    return c.g.transpose(c.g.reshape(value, [c.out.shape[a] for a in order]), inverse(order))
