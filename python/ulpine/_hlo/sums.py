"""Lowerings of products, convolutions, batch norms and triangular systems."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jax.extend.mlir.dialects import stablehlo

from .._tracing.loading import NotLowered
from .module import ELEMENTS, Value
from .movement import along, padded, reversed_along
from .table import Lowering, bits_of, inverse, is_float, lowers, other_axes, working

LARGEST_SYSTEM = 512  # which is solved row by row


def product_type(c: Lowering, a: Value, b: Value) -> str:
    """The widest float type of the operands and the result."""
    floats = {working(x.dtype) for x in (a, b, c.out) if is_float(x.dtype)}
    if floats and not is_float(c.out.dtype):
        raise NotLowered("XLA casts floats to an integer result before or after it multiplies them")
    if floats == {"float16", "bfloat16"}:
        return "float32"
    return max(floats, key=bits_of) if floats else c.work


def as_multiplied(c: Lowering, x: Value, kind: str) -> str:
    """An algorithm may round the operands, or split them in parts that keep float32's bits."""
    if "algorithm" not in c.source.attributes:
        return c.get(x, kind)
    algorithm = stablehlo.DotAlgorithm(c.source.attributes["algorithm"])
    narrow = ELEMENTS.get(str(algorithm.lhs_precision_type), kind)
    if algorithm.num_primitive_operations >= 6:
        return c.get(x, kind)
    if algorithm.num_primitive_operations > 1:
        raise NotLowered("its algorithm")
    if str(algorithm.lhs_precision_type) == "tf32":  # it rounds as float16 does, in a wider range
        inexact = c.filled(1.0001, "float32", x.shape)
        error = c.op("Div", c.g.cast(c.g.cast(inexact, "float16"), "float32"), inexact)
        return c.op("Mul", c.get(x, kind), c.cast(error, "float32", kind))
    return c.cast(c.get(x, narrow), narrow, kind)


@lowers("dot_general")
def dot(c: Lowering, a: Value, b: Value) -> str:
    axes, kind = c.source.axes("Dot", "dot_dimension_numbers"), product_type(c, a, b)
    batch, summed = axes.lhs_batching_dimensions, axes.lhs_contracting_dimensions
    free = other_axes(len(a.shape), batch, summed)
    left = c.grouped(as_multiplied(c, a, kind), a.shape, *[batch] * bool(batch), free, summed)
    batch, summed = axes.rhs_batching_dimensions, axes.rhs_contracting_dimensions
    free = other_axes(len(b.shape), batch, summed)
    right = c.grouped(as_multiplied(c, b, kind), b.shape, *[batch] * bool(batch), summed, free)
    return c.done(c.g.reshape(c.op("MatMul", left, right), c.out.shape), kind)


def moved(c: Lowering, x: Value, kind: str, order: Sequence[int]) -> Value:
    return Value(c.g.transpose(c.get(x, kind), order), kind, [x.shape[axis] for axis in order])


@lowers("convolution dynamic_conv")
def convolution(c: Lowering, x: Value, kernel: Value, *given_pads: Value) -> str:
    op, axes, rank = c.source, c.source.axes("Conv"), len(x.shape) - 2
    if 0 in x.shape or 0 in kernel.shape:
        return c.filled(0, c.out.dtype, c.out.shape)
    kind = product_type(c, x, kernel)
    kind = kind if is_float(kind) else "float64"
    first = [axes.input_batch_dimension, axes.input_feature_dimension]
    x = moved(c, x, kind, first + axes.input_spatial_dimensions)
    first = [axes.kernel_output_feature_dimension, axes.kernel_input_feature_dimension]
    kernel = moved(c, kernel, kind, first + axes.kernel_spatial_dimensions)
    flips = [axis + 2 for axis, flag in enumerate(op.numbers("window_reversal")) if flag]
    weights = reversed_along(c, kernel.name, kernel.shape, flips)
    pads = c.known(given_pads[0]).tolist() if given_pads else op.pairs("padding", rank)
    names = ("lhs_dilation", "window_strides", "rhs_dilation")
    steps, strides, dilations = (op.numbers(name, [1] * rank) for name in names)
    value, groups = x.name, op.number("feature_group_count") * op.number("batch_group_count")
    if (parts := op.number("batch_group_count")) > 1:  # which become groups of features
        split = c.g.reshape(value, [parts, x.shape[0] // parts, -1])
        x = x._replace(shape=[x.shape[0] // parts, x.shape[1] * parts, *x.shape[2:]])
        value = c.g.reshape(c.g.transpose(split, [1, 0, 2]), x.shape)
    if any(step != 1 for step in steps) or any(min(ends) < 0 for ends in pads):
        x = x._replace(name=value)
        value = padded(c, x, c.get(0, kind), [(0, 0)] * 2 + pads, [1, 1, *steps])
        pads = [(0, 0)] * rank
    settings = {
        "strides": strides,
        "dilations": dilations,
        "pads": np.array(pads).T.ravel().tolist(),
    }
    if rank == 0:
        value, weights = (c.op("Unsqueeze", each, c.g.literal([2])) for each in (value, weights))
    value = c.op("Conv", value, weights, group=groups, **(settings if rank else {}))
    order = [axes.output_batch_dimension, axes.output_feature_dimension]
    order += axes.output_spatial_dimensions
    value = c.g.transpose(value if rank else c.op("Flatten", value), inverse(order))
    if is_float(c.out.dtype):
        return c.done(value, kind)
    return c.done(c.g.cast(value, "int64"), "int64")


class Norm:
    """Statistics keep their axes."""

    def __init__(self, c: Lowering, x: Value) -> None:
        self.c, self.rank, self.axis = c, len(x.shape), c.source.number("feature_index")
        self.others = c.g.literal(other_axes(self.rank, [self.axis]))

    def per_feature(self, x: Value) -> str:
        return self.c.g.reshape(self.c.get(x), along(np.empty(x.shape), self.axis, self.rank).shape)

    def over(self, op: str, value: str) -> str:
        return self.c.op(op, value, self.others, noop_with_empty_axes=1)

    def inverse(self, variance: str) -> str:
        c = self.c
        epsilon = c.cast(c.get(c.source.number("epsilon"), "float32"), "float32", c.work)
        return c.op("Rsqrt", c.op("Add", variance, epsilon))

    def result(self, centred: str, variance: str, gain: Value, shift: Value) -> str:
        c = self.c
        scaled = c.op("Mul", c.op("Mul", centred, self.inverse(variance)), self.per_feature(gain))
        return c.done(c.op("Add", scaled, self.per_feature(shift)))

    def flat(self, *values: str) -> list[str]:
        return [self.c.done(self.c.g.reshape(value, [-1])) for value in values]


@lowers("batch_norm_inference")
def batch_norm(c: Lowering, x: Value, gain: Value, shift: Value, *statistics: Value) -> str:
    norm = Norm(c, x)
    mean, variance = map(norm.per_feature, statistics)
    return norm.result(c.op("Sub", c.get(x), mean), variance, gain, shift)


@lowers("batch_norm_training")
def learning_batch_norm(c: Lowering, x: Value, gain: Value, shift: Value) -> list[str]:
    norm = Norm(c, x)
    mean = norm.over("ReduceMean", c.get(x))
    centred = c.op("Sub", c.get(x), mean)
    variance = norm.over("ReduceMean", c.op("Mul", centred, centred))
    return [norm.result(centred, variance, gain, shift), *norm.flat(mean, variance)]


@lowers("batch_norm_grad")
def batch_norm_gradient(c: Lowering, x: Value, *rest: Value) -> list[str]:
    norm, dy = Norm(c, x), c.get(rest[3])
    gain, mean, variance = map(norm.per_feature, rest[:3])
    inverse = norm.inverse(variance)
    normal = c.op("Mul", c.op("Sub", c.get(x), mean), inverse)
    weighted = c.op("Mul", dy, normal)
    dx = c.op("Sub", dy, norm.over("ReduceMean", dy))
    dx = c.op("Sub", dx, c.op("Mul", normal, norm.over("ReduceMean", weighted)))
    sums = norm.flat(norm.over("ReduceSum", weighted), norm.over("ReduceSum", dy))
    return [c.done(c.op("Mul", dx, c.op("Mul", gain, inverse))), *sums]


def transposed(c: Lowering, value: str, rank: int) -> str:
    return c.g.transpose(value, [*range(rank - 2), rank - 1, rank - 2])


def block(c: Lowering, value: str, rows: tuple[int, int], columns: tuple[int, int]) -> str:
    return c.g.slice(c.g.slice(value, -2, *rows), -1, *columns)


def size_of_system(a: Value) -> int:
    if a.shape[-1] > LARGEST_SYSTEM:
        raise NotLowered(f"over {LARGEST_SYSTEM} rows")
    return int(a.shape[-1])


@lowers("triangular_solve")
def triangular_solve(c: Lowering, a: Value, b: Value) -> str:
    op, size, rank = c.source, size_of_system(a), len(a.shape)
    matrix, rows, is_left = c.get(a), c.get(b), op.number("left_side")
    is_lower = op.number("lower")
    if (op.word("transpose_a") != "NO_TRANSPOSE") == is_left:
        matrix, is_lower = transposed(c, matrix, rank), not is_lower
    rows, solved = rows if is_left else transposed(c, rows, rank), ""
    for i in range(size) if is_lower else reversed(range(size)):
        row = c.g.slice(rows, -2, i, i + 1)
        if solved:
            known = block(c, matrix, (i, i + 1), (0, i) if is_lower else (i + 1, size))
            row = c.op("Sub", row, c.op("MatMul", known, solved))
        if not op.number("unit_diagonal"):
            row = c.op("Div", row, block(c, matrix, (i, i + 1), (i, i + 1)))
        parts = [solved, row] if is_lower else [row, solved]
        solved = c.op("Concat", *parts, axis=-2) if solved else row
    return c.done(solved if is_left else transposed(c, solved, rank))


@lowers("cholesky")
def cholesky(c: Lowering, a: Value) -> str:
    """The other triangle is left open."""
    size, rank, is_lower = size_of_system(a), len(a.shape), c.source.number("lower", False)
    matrix, factor = c.get(a) if is_lower else transposed(c, c.get(a), rank), ""
    for j in range(size):
        column = c.g.slice(matrix, -1, j, j + 1)
        if factor:
            own = transposed(c, c.g.slice(factor, -2, j, j + 1), rank)
            column = c.op("Sub", column, c.op("MatMul", factor, own))
        column = c.op("Div", column, c.op("Sqrt", c.g.slice(column, -2, j, j + 1)))
        column = c.op("Where", c.g.literal(np.arange(size)[:, None] >= j, "bool"), column, c.get(0))
        factor = c.op("Concat", factor, column, axis=-1) if factor else column
    factor = c.open_where(factor, c.g.literal(~np.tri(size, dtype=bool), "bool"))
    return c.done(factor if is_lower else transposed(c, factor, rank))
