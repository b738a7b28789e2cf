"""Lowerings of pointwise operators, of those that move elements, and of those that make them."""

from __future__ import annotations

import math
from typing import Any

import torch

from .._tracing.loading import NotLowered
from .table import Lowering, lowers, working_type
from .tensors import Tensor

FUNCTIONS = """Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Erfc Exp Expm1 Log Log1p Reciprocal
    Rsqrt Sigmoid Sin Sinh Sqrt Tan Tanh Abs Neg Mish"""
STEPS = {"ceil": "Ceil", "floor": "Floor", "round.default": "Round"}
COMPARISONS = {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater"}
COMPARISONS |= {"ge": "GreaterOrEqual"}
SCATTERS = {None: "none", "add": "add", "sum": "add", "multiply": "mul", "prod": "mul"}
SCATTERS |= {"amax": "max", "amin": "min"}


def arithmetic(c: Lowering, op: str, a: Any, b: Any, **attributes: Any) -> str:
    """A number stays in float32 beside 16-bit tensors, whose range it may not fit."""
    if c.work == torch.float16:
        sizes = [abs(float(x)) for x in (a, b) if not isinstance(x, Tensor) or x.dim() == 0]
        if any(size and not 1e-4 < size < 6e4 for size in sizes):
            c.work = torch.float32
    return c.op(op, operand(c, a), operand(c, b), **attributes)


def operand(c: Lowering, x: Any, common: Any = None) -> str:
    """Integers first take the common type, or else the result's, so that -3 is 253 for uint8."""
    if common is None:
        common = c.work if c.work.is_floating_point else c.out.dtype
    return c.cast(c.get(x, common), common, working_type(common))


def compare(c: Lowering, op: str, a: Any, b: Any) -> str:
    common = torch.result_type(a, b)
    work = working_type(common)
    # ATen rounds a number to the tensor's type, so that x == 0.1 can hold.
    a, b = (
        torch.tensor(x, dtype=common).item() if work == common and type(x) in (int, float) else x
        for x in (a, b)
    )
    return c.op(op, operand(c, a, common), operand(c, b, common))


def add_simple_rows() -> None:
    for op in FUNCTIONS.split():
        lowers(op.lower())(lambda c, x, op=op: c.done(c.op(op, c.get(x))))
    for name, op in STEPS.items():
        lowers(name)(lambda c, x, op=op: c.op(op, c.get(x)) if x.is_floating_point() else c.raw(x))
    for name, op in COMPARISONS.items():
        lowers(name)(lambda c, a, b, op=op: compare(c, op, a, b))
    for op in ("And", "Or", "Xor"):
        lowers(f"logical_{op.lower()}")(
            lambda c, a, b, op=op: c.op(op, c.get(a, torch.bool), c.get(b, torch.bool))
        )
        lowers(f"bitwise_{op.lower()}")(
            lambda c, a, b, op=op: c.done(c.op(f"Bitwise{op}", c.get(a), c.get(b)))
        )
    for name, op in (("maximum", "Max"), ("minimum", "Min")):
        lowers(name)(lambda c, a, b, op=op: c.done(c.keep_nan(arithmetic(c, op, a, b), a, b)))
    for name, op in (("add", "Add"), ("sub", "Sub")):
        lowers(name)(lambda c, a, b, alpha, op=op: add(c, op, a, b, alpha))


add_simple_rows()
lowers("ne")(lambda c, a, b: c.op("Not", compare(c, "Equal", a, b)))
lowers("logical_not")(lambda c, x: c.op("Not", c.get(x, torch.bool)))
lowers("isnan")(
    lambda c, x: c.op("IsNaN", c.get(x, x.dtype if x.is_floating_point() else torch.float32))
)
lowers("isinf")(
    lambda c, x: c.op("IsInf", c.get(x, x.dtype if x.is_floating_point() else torch.float32))
)
lowers("mul")(lambda c, a, b: c.done(arithmetic(c, "Mul", a, b)))
lowers("pow")(lambda c, a, b: c.done(arithmetic(c, "Pow", a, b)))
lowers("fmod")(lambda c, a, b: c.done(arithmetic(c, "Mod", a, b, fmod=1)))
lowers("gelu")(lambda c, x, form: c.op("Gelu", c.get(x), approximate=form))
lowers("silu")(lambda c, x: c.op("Swish", c.get(x)))
lowers("log_sigmoid_forward")(lambda c, x: [c.op("LogSigmoid", c.get(x)), ""])
lowers("log2")(lambda c, x: c.op("Mul", c.op("Log", c.get(x)), c.get(1 / math.log(2))))
lowers("log10")(lambda c, x: c.op("Mul", c.op("Log", c.get(x)), c.get(1 / math.log(10))))
lowers("exp2")(lambda c, x: c.op("Pow", c.get(2), c.get(x)))


def add(c: Lowering, op: str, a: Any, b: Any, alpha: Any) -> str:
    if alpha == 1:
        return c.done(arithmetic(c, op, a, b))
    scaled = arithmetic(c, "Mul", b, alpha)
    return c.done(c.op(op, c.get(a), scaled))


def truncated(c: Lowering, x: str) -> str:
    return c.op("Where", c.op("Less", x, c.get(0)), c.op("Ceil", x), c.op("Floor", x))


@lowers("trunc")
def trunc(c: Lowering, x: Any) -> str:
    return truncated(c, c.get(x)) if x.is_floating_point() else c.raw(x)


@lowers("div")
def divide(c: Lowering, a: Any, b: Any, mode: str | None = None) -> str:
    if mode == "floor" and c.work.is_floating_point:
        return c.done(arithmetic(c, "FloorDiv", a, b))
    if mode == "floor":
        whole = c.op("Sub", operand(c, a), arithmetic(c, "Mod", a, b))
        return c.done(c.op("Div", whole, operand(c, b)))
    quotient = arithmetic(c, "Div", a, b)
    return c.done(truncated(c, quotient) if mode and c.work.is_floating_point else quotient)


lowers("floor_divide")(lambda c, a, b: divide(c, a, b, "floor"))


@lowers("remainder")
def remainder(c: Lowering, a: Any, b: Any) -> str:
    if not c.work.is_floating_point:
        return c.done(arithmetic(c, "Mod", a, b))
    rest = arithmetic(c, "Mod", a, b, fmod=1)
    opposed = c.op("Less", c.op("Mul", rest, c.op("Sign", c.get(b))), c.get(0))
    return c.done(c.op("Where", opposed, c.op("Add", rest, c.get(b)), rest))


@lowers("signbit")
def signbit(c: Lowering, x: Any) -> str:
    """IEEE 754 leaves the sign of a computed NaN open, and the reference doubts Sign of NaN."""
    work = working_type(x.dtype)
    value, zero = c.get(x, work), c.get(0, work)
    below = c.op("Less", value, zero)
    if not x.is_floating_point():
        return below
    inverse = c.op("Reciprocal", value)
    minus_zero = c.op("And", c.op("Equal", value, zero), c.op("Less", inverse, zero))
    of_nan = c.op("Less", c.op("Sign", value), zero)
    return c.op("Where", c.op("IsNaN", value), of_nan, c.op("Or", below, minus_zero))


@lowers("relu")
def relu(c: Lowering, x: Any) -> str:
    return c.done(c.keep_nan(c.op("Relu", c.get(x)), x))


@lowers("clamp")
def clamp(c: Lowering, x: Any, low: Any, high: Any) -> str:
    value = c.get(x)
    for op, limit in (("Max", low), ("Min", high)):
        if limit is not None:
            value = c.op(op, value, operand(c, limit) if torch.is_tensor(limit) else c.get(limit))
    return c.done(c.keep_nan(value, x, low, high))


@lowers("bitwise_not")
def bitwise_not(c: Lowering, x: Any) -> str:
    return c.op("Not" if x.dtype == torch.bool else "BitwiseNot", c.raw(x))


@lowers("where.self", exact=True)
def where(c: Lowering, condition: Any, a: Any, b: Any) -> str:
    kind = c.out.dtype
    return c.op("Where", c.get(condition, torch.bool), c.get(a, kind), c.get(b, kind))


lowers("clone lift_fresh_copy", exact=True)(lambda c, x, *_: c.raw(x))
lowers("_to_copy")(lambda c, x, *_: c.get(x, c.out.dtype))


def filled(c: Lowering, x: Any) -> str:
    if not isinstance(x, Tensor) and c.out.is_floating_point():
        x = torch.tensor(x, dtype=c.out.dtype).item()
    return c.g.expand(c.get(x, c.out.dtype), c.out.shape)


lowers("copy")(lambda c, _, source, __: filled(c, source))
lowers("fill full full_like", exact=True)(lambda c, _, x, *rest: filled(c, x))
lowers("new_full", exact=True)(lambda c, _, size, x, *rest: filled(c, x))
lowers("scalar_tensor", exact=True)(lambda c, x, *rest: filled(c, x))
lowers("ones ones_like new_ones", exact=True)(lambda c, *_: filled(c, 1))
lowers("zero zeros zeros_like new_zeros _efficientzerotensor", exact=True)(
    lambda c, *_: filled(c, 0)
)


@lowers("arange.start_step")
def arange(c: Lowering, start: Any, end: Any, step: Any, *_: Any) -> str:
    if not c.work.is_floating_point:
        start, step = int(start), int(step)
    counts = c.cast(c.g.literal(range(c.out.numel())), torch.int64, c.work)
    return c.done(c.op("Add", c.op("Mul", counts, c.get(step)), c.get(start)))


lowers("arange.default")(lambda c, end, *_: arange(c, 0, end, 1))
lowers("arange.start")(lambda c, start, end, *_: arange(c, start, end, 1))


@lowers("cat", exact=True)
def cat(c: Lowering, parts: list[Any], dim: int) -> str:
    return c.op("Concat", *(c.get(x, c.out.dtype) for x in parts if x.numel()), axis=dim)


@lowers("flip", exact=True)
def flip(c: Lowering, x: Any, dims: list[int]) -> str:
    value = c.raw(x)
    for dim in dims if x.dim() else ():
        value = c.g.slice(value, dim, -1, -x.shape[dim] - 1, -1)
    return value


@lowers("index_select", exact=True)
def index_select(c: Lowering, x: Any, dim: int, index: Any) -> str:
    rows = c.g.reshape(c.raw(x), x.shape or [1])
    picked = c.op("Gather", rows, c.g.reshape(c.get(index, torch.int64), [-1]), axis=dim)
    return c.g.reshape(picked, c.out.shape)


def at_least_1d(c: Lowering, x: Any, dtype: Any) -> str:
    return c.get(x, dtype) if x.dim() else c.g.reshape(c.get(x, dtype), [1])


@lowers("gather", exact=True)
def gather(c: Lowering, x: Any, dim: int, index: Any, _: bool) -> str:
    rows, places = at_least_1d(c, x, x.dtype), at_least_1d(c, index, torch.int64)
    return c.g.reshape(c.op("GatherElements", rows, places, axis=dim), c.out.shape)


@lowers("scatter")
def scatter(c: Lowering, x: Any, dim: int, index: Any, source: Any, how: Any = None) -> str:
    if how not in SCATTERS:
        raise NotLowered(f"reduce={how}")
    if index.numel() == 0:
        return c.raw(x)
    if isinstance(source, Tensor):
        updates = at_least_1d(c, source, c.work)
        for axis, size in enumerate(index.shape):
            if source.dim() and size < source.shape[axis]:
                updates = c.g.slice(updates, axis, 0, size)
    else:
        updates = c.g.expand(c.get(source), index.shape or [1])
    rows, places = at_least_1d(c, x, c.work), at_least_1d(c, index, torch.int64)
    return c.shaped(
        c.op("ScatterElements", rows, places, updates, axis=dim, reduction=SCATTERS[how])
    )


lowers("scatter_add")(lambda c, x, dim, index, source: scatter(c, x, dim, index, source, "add"))


@lowers("scatter_reduce")
def scatter_reduce(
    c: Lowering, x: Any, dim: int, index: Any, source: Any, how: str, own: bool
) -> Any:
    return scatter(c, x, dim, index, source, how) if own and how != "mean" else NotImplemented


@lowers("nonzero")
def nonzero(c: Lowering, x: Any) -> str:
    places = c.g.transpose(c.op("NonZero", c.get(x, torch.bool)), [1, 0])
    return c.g.reshape(places, c.out.shape)
