"""Lowerings of the operations on bits. Those are held in uint64, with zeros in front."""

from __future__ import annotations

import numpy as np

from .._graph import TYPES
from .._tracing.loading import NotLowered
from .module import Value
from .pointwise import pointwise
from .table import Lowering, bits_of, is_float

WORD = "uint64"
# The bits of the exponent and of the mantissa.
FORMATS = {"float16": (5, 10), "bfloat16": (8, 7), "float32": (8, 23), "float64": (11, 52)}


def word(c: Lowering, number: object) -> str:
    return c.g.literal(number, WORD)


def masked(c: Lowering, value: str, width: int) -> str:
    return c.op("BitwiseAnd", value, word(c, (1 << width) - 1))


def raw_type(dtype: str) -> str:
    if dtype not in TYPES or bits_of(dtype) < 8:
        raise NotLowered(f"the bits of {dtype}")
    return f"uint{bits_of(dtype)}"


def to_bits(c: Lowering, x: Value) -> str:
    if is_float(x.dtype):
        raw = raw_type(x.dtype)
        return c.g.cast(c.g.bit_cast(c.g.cast(x.name, x.dtype), raw), WORD)
    return masked(c, c.get(x, WORD), bits_of(x.dtype))


def from_bits(c: Lowering, value: str) -> str:
    dtype = c.out.dtype
    if not is_float(dtype):
        return c.done(masked(c, value, bits_of(dtype)), WORD)
    return c.g.cast(c.g.bit_cast(c.g.cast(value, raw_type(dtype)), dtype), c.work)


def shifted(c: Lowering, value: str, direction: str, count: str) -> str:
    return c.op("BitShift", value, count, direction=direction)


def logical(c: Lowering, op: str, *operands: Value) -> str:
    if c.out.dtype == "bool":
        return c.op(op, *(x.name for x in operands))
    return c.done(c.op(f"Bitwise{op}", *map(c.get, operands)))


def add_logical_rows() -> None:
    for op in ("And", "Or", "Xor", "Not"):
        pointwise(op.lower())(lambda c, *given, op=op: logical(c, op, *given))


add_logical_rows()


def shift(c: Lowering, bits: str, direction: str, by: Value) -> str:
    """By the width or more, nothing is left."""
    count = to_bits(c, by)
    fits = c.op("Less", count, word(c, bits_of(by.dtype)))
    moved = shifted(c, bits, direction, c.op("Where", fits, count, word(c, 0)))
    return c.op("Where", fits, moved, word(c, 0))


pointwise("shift_left")(lambda c, x, by: from_bits(c, shift(c, to_bits(c, x), "LEFT", by)))
pointwise("shift_right_logical")(
    lambda c, x, by: from_bits(c, shift(c, to_bits(c, x), "RIGHT", by))
)


@pointwise("shift_right_arithmetic")
def shift_in_signs(c: Lowering, x: Value, by: Value) -> str:
    bits, width = to_bits(c, x), bits_of(x.dtype)
    is_negative = c.op("GreaterOrEqual", bits, word(c, 1 << width - 1))
    signs = c.op("Where", is_negative, word(c, (1 << width) - 1), word(c, 0))
    moved = shift(c, c.op("BitwiseXor", bits, signs), "RIGHT", by)
    return from_bits(c, c.op("BitwiseXor", moved, signs))


def suffixes(c: Lowering, x: Value, step: int = 1) -> str:
    """Along a new last axis, x shifted right by each multiple of the step."""
    bits = c.op("Unsqueeze", to_bits(c, x), c.g.literal([-1]))
    return shifted(c, bits, "RIGHT", word(c, np.arange(0, bits_of(x.dtype), step)))


def count(c: Lowering, flags: str) -> str:
    return c.done(c.reduce("ReduceSum", c.g.cast(flags, "int64"), [-1]), "int64")


pointwise("popcnt")(lambda c, x: count(c, masked(c, suffixes(c, x), 1)))
pointwise("count_leading_zeros")(lambda c, x: count(c, c.op("Equal", suffixes(c, x), word(c, 0))))


@pointwise("bitcast_convert")
def bitcast(c: Lowering, x: Value) -> str:
    """The narrower type's elements run from the low bits to the high ones."""
    source, target = bits_of(x.dtype), bits_of(c.out.dtype)
    if source > target:
        return from_bits(c, suffixes(c, x, target))
    bits = to_bits(c, x)
    if source < target:
        placed = shifted(c, bits, "LEFT", word(c, np.arange(0, target, source)))
        bits = c.reduce("ReduceSum", placed, [-1])
    return from_bits(c, bits)


@pointwise("reduce_precision")
def reduce_precision(c: Lowering, x: Value) -> str:
    if x.dtype not in FORMATS:
        raise NotLowered(f"the type {x.dtype}")
    own_exponent, own_mantissa = FORMATS[x.dtype]
    exponent = min(c.source.number("exponent_bits"), own_exponent)
    mantissa = min(c.source.number("mantissa_bits"), own_mantissa)
    if (exponent, mantissa) == FORMATS[x.dtype]:
        return x.name
    if (exponent, mantissa) == FORMATS["bfloat16"]:  # by a cast, which follows rounding
        return c.done(c.get(x, "bfloat16"), "bfloat16")
    bits, lost = to_bits(c, x), own_mantissa - mantissa
    size = masked(c, bits, own_exponent + own_mantissa)
    sign = c.op("BitwiseXor", bits, size)
    if lost:
        odd = masked(c, shifted(c, size, "RIGHT", word(c, lost)), 1)
        size = c.op("Add", size, c.op("Add", odd, word(c, (1 << lost - 1) - 1)))
        size = shifted(c, shifted(c, size, "RIGHT", word(c, lost)), "LEFT", word(c, lost))
    if exponent < own_exponent:
        bias, reach = (1 << own_exponent - 1) - 1, (1 << exponent - 1) - 1
        least, beyond = (word(c, n << own_mantissa) for n in (bias - reach + 1, bias + reach + 1))
        infinity = word(c, (1 << own_exponent) - 1 << own_mantissa)
        size = c.op("Where", c.op("Less", size, beyond), size, infinity)
        size = c.op("Where", c.op("Less", size, least), word(c, 0), size)
    value = from_bits(c, c.op("BitwiseOr", size, sign))
    return c.op("Where", c.op("IsNaN", x.name), x.name if mantissa else c.get(np.inf), value)
