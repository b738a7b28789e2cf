"""Lowerings of pointwise arithmetic, comparisons and conversions."""

from __future__ import annotations

import math
from functools import partial

from .._tracing.loading import NotLowered
from .module import Value
from .table import Lowering, bits_of, held, is_float, lowers, working

pointwise = partial(lowers, pointwise=True)
FUNCTIONS = {
    **{
        name.lower(): name
        for name in ["Abs", "Ceil", "Floor", "Log", "Rsqrt", "Sqrt", "Tan", "Tanh"]
    },
    **{
        f"chlo.{n.lower()}": n
        for n in ["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Erf", "Erfc"]
    },
    **{"cosine": "Cos", "sine": "Sin", "exponential": "Exp", "logistic": "Sigmoid"},
    **{"exponential_minus_one": "Expm1", "log_plus_one": "Log1p", "round_nearest_even": "Round"},
    **{"add": "Add", "subtract": "Sub", "divide": "Div"},
}
COMPARISONS = {"EQ": "Equal", "NE": "Equal", "LT": "Less", "LE": "LessOrEqual"}
COMPARISONS |= {"GT": "Greater", "GE": "GreaterOrEqual"}


def add_simple_rows() -> None:
    for name, op in FUNCTIONS.items():
        pointwise(name)(lambda c, *given, op=op: c.done(c.op(op, *map(c.get, given))))
    for name, op in (("maximum", "Max"), ("minimum", "Min")):
        pointwise(name)(lambda c, a, b, op=op: c.done(extreme(c, op, c.get(a), c.get(b))))


add_simple_rows()
pointwise("real")(lambda c, x: x.name)
pointwise("imag")(lambda c, x: c.filled(0, x.dtype, x.shape))
pointwise("select")(lambda c, which, a, b: c.op("Where", which.name, a.name, b.name))
pointwise("remainder")(lambda c, a, b: c.done(c.op("Mod", c.get(a), c.get(b), fmod=1)))
pointwise("exp2")(lambda c, x: c.done(c.op("Pow", c.get(2), c.get(x))))


def rounded(c: Lowering, number: float) -> str:
    """As a compiler holds it in the working type."""
    return c.cast(c.get(number, "float64"), "float64", c.work)


@pointwise("log2")
def log2(c: Lowering, x: Value) -> str:
    return c.done(c.op("Mul", c.op("Log", c.get(x)), rounded(c, 1 / math.log(2))))


@pointwise("fma")
def fused_multiply_add(c: Lowering, a: Value, b: Value, addend: Value) -> str:
    product = c.op("Mul", c.get(a, "float64"), c.get(b, "float64"))
    return c.done(c.op("Add", product, c.get(addend, "float64")), "float64")


@pointwise("multiply")
def multiply(c: Lowering, a: Value, b: Value) -> str:
    kind = "uint64" if a.dtype == "uint32" else c.work  # which no product overflows
    return c.done(c.op("Mul", c.get(a, kind), c.get(b, kind)), kind)


pointwise("chlo.square")(lambda c, x: multiply(c, x, x))


@pointwise("negate")
def negate(c: Lowering, x: Value) -> str:
    kind = c.work.removeprefix("u")
    return c.done(c.op("Neg", c.get(x, kind)), kind)


def keep_nan(c: Lowering, value: str, *operands: str) -> str:
    for x in operands if c.scope.follows_nan and is_float(c.work) else ():
        value = c.op("Where", c.op("IsNaN", x), x, value)
    return value


def extreme(c: Lowering, op: str, a: str, b: str) -> str:
    return keep_nan(c, c.op(op, a, b), a, b)


@pointwise("clamp")
def clamp(c: Lowering, low: Value, x: Value, high: Value) -> str:
    return c.done(extreme(c, "Min", extreme(c, "Max", c.get(x), c.get(low)), c.get(high)))


@pointwise("sign")
def sign(c: Lowering, x: Value) -> str:
    return c.done(keep_nan(c, c.op("Sign", c.get(x)), c.get(x)))


@pointwise("is_finite")
def is_finite(c: Lowering, x: Value) -> str:
    return c.op("Not", c.op("Or", c.op("IsNaN", x.name), c.op("IsInf", x.name)))


@pointwise("round_nearest_afz")
def round_away(c: Lowering, x: Value) -> str:
    size = c.op("Abs", c.get(x))
    below = c.op("Floor", size)
    is_tie = c.op("Equal", c.op("Sub", size, below), c.get(0.5))
    away = c.op("Mul", c.op("Add", below, c.get(1)), c.op("Sign", c.get(x)))
    return c.done(c.op("Where", is_tie, away, c.op("Round", c.get(x))))


@pointwise("cbrt")
def cube_root(c: Lowering, x: Value) -> str:
    root = c.op("Pow", c.op("Abs", c.get(x)), rounded(c, 1 / 3))
    return c.done(c.op("Where", c.op("Less", c.get(x), c.get(0)), c.op("Neg", root), root))


def bit_pattern(c: Lowering, x: Value) -> str:
    """A float's, as an int64. It is undecided wherever the float is not exact."""
    kind = held(x.dtype)
    return c.g.cast(c.g.bit_cast(x.name, f"int{bits_of(kind)}"), "int64")


def is_negative(c: Lowering, x: Value) -> str:
    """-0 is."""
    is_zero = c.op("Equal", x.name, c.get(0, x.dtype))
    by_bits = c.op("Less", bit_pattern(c, x), c.g.literal(0))
    return c.op("Where", is_zero, by_bits, c.op("Less", x.name, c.get(0, x.dtype)))


@pointwise("atan2")
def atan2(c: Lowering, y: Value, x: Value) -> str:
    up, across = c.op("Abs", c.get(y)), c.op("Abs", c.get(x))
    is_steep = c.op("Greater", up, across)
    small, large = (c.op("Where", is_steep, *pair) for pair in ((across, up), (up, across)))
    large = c.op("Where", c.op("Equal", large, c.get(0)), c.get(1), large)
    ratio = c.op("Where", c.op("IsInf", small), c.get(1), c.op("Div", small, large))
    angle = c.op("Atan", ratio)
    angle = c.op("Where", is_steep, c.op("Sub", rounded(c, math.pi / 2), angle), angle)
    angle = c.op("Where", is_negative(c, x), c.op("Sub", rounded(c, math.pi), angle), angle)
    return c.done(c.op("Where", is_negative(c, y), c.op("Neg", angle), angle))


@pointwise("power")
def power(c: Lowering, x: Value, exponent: Value) -> str:
    c.work = c.work.removeprefix("u")  # ONNX has no other
    base, count = c.get(x), c.get(exponent)
    if is_float(x.dtype):
        return c.done(c.op("Pow", base, count))
    # Only 1 and -1 have a whole reciprocal.
    is_reciprocal = c.op("Less", count, c.get(0))
    value = c.op("Pow", base, c.op("Where", is_reciprocal, c.op("Mod", count, c.get(2)), count))
    vanishes = c.op("And", is_reciprocal, c.op("Not", c.op("Equal", c.op("Abs", base), c.get(1))))
    return c.done(c.op("Where", vanishes, c.get(0), value))


def total_order(c: Lowering, op: str, a: Value, b: Value) -> str:
    """Only zeros and NaNs need their bits."""
    keys = []
    for x in (a, b):
        bits, largest = bit_pattern(c, x), c.g.literal(2 ** (bits_of(held(x.dtype)) - 1) - 1)
        mirrored = c.op("BitwiseXor", bits, largest)
        keys.append(c.op("Where", c.op("Less", bits, c.g.literal(0)), mirrored, bits))
    nan = c.op("Or", c.op("IsNaN", a.name), c.op("IsNaN", b.name))
    zeros = c.op("And", *(c.op("Equal", x.name, c.get(0, x.dtype)) for x in (a, b)))
    return c.op("Where", c.op("Or", nan, zeros), c.op(op, *keys), c.op(op, a.name, b.name))


@pointwise("compare")
def compare(c: Lowering, a: Value, b: Value) -> str:
    direction, kind = c.source.word("comparison_direction"), working(a.dtype)
    if c.source.word("compare_type") == "TOTALORDER":
        value = total_order(c, COMPARISONS[direction], a, b)
    elif a.name == b.name and direction in ("EQ", "NE") and "float" in kind:
        value = c.op("Not", c.op("IsNaN", c.get(a, kind)))  # JAX's isnan, and no near tie
    else:
        value = c.op(COMPARISONS[direction], c.get(a, kind), c.get(b, kind))
    return c.op("Not", value) if direction == "NE" else value


@pointwise("convert")
def convert(c: Lowering, x: Value) -> str:
    if c.out.dtype == "float8_e8m0fnu":
        raise NotLowered("rounding to a power of two")
    return c.get(x, c.out.dtype)
