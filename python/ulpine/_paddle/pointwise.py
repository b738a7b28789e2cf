"""Lowerings of pointwise operators, and of those that make elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._tracing.loading import NotLowered
from .program import to_numpy
from .table import Lowering, dtype_of, lowers, number, working

FUNCTIONS = """Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Expm1 Log Log1p LogSigmoid
    Reciprocal Relu Rsqrt Sigmoid Sign Sin Sinh Softsign Sqrt Tan Tanh HardSwish"""
OTHERS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "maximum": "Max"}
OTHERS |= {"minimum": "Min", "elementwise_pow": "Pow", "swish": "Swish", "silu": "Swish"}
OTHERS |= {f"bitwise_{name.lower()}": f"Bitwise{name}" for name in ("And", "Or", "Xor")}
COMPARISONS = {"equal": "Equal", "less_than": "Less", "less_equal": "LessOrEqual"}
COMPARISONS |= {"greater_than": "Greater", "greater_equal": "GreaterOrEqual"}
# Paddle takes two floats for equal if they differ by less.
EQUAL_WITHIN = 1e-15
# Random numbers whose mean is further from what it should be are not taken as they were drawn.
MOST_DEVIATIONS = 7


def compare(c: Lowering, op: str, a: Any, b: Any) -> str:
    kind = working(dtype_of(a) if "float" in dtype_of(a) else dtype_of(b))
    value = c.op(op, c.get(a, kind), c.get(b, kind))
    if op != "Equal" or "float" not in kind:
        return value
    gap = c.op("Abs", c.op("Sub", c.get(a, "float64"), c.get(b, "float64")))
    return c.op("Or", value, c.op("Less", gap, c.get(EQUAL_WITHIN, "float64")))


def add_simple_rows() -> None:
    for name, op in ({each.lower(): each for each in FUNCTIONS.split()} | OTHERS).items():
        lowers(name)(lambda c, *given, op=op: c.done(c.op(op, *map(c.get, given))))
    for name, op in COMPARISONS.items():
        lowers(name)(lambda c, a, b, op=op: compare(c, op, a, b))
    for op in ("And", "Or", "Xor", "Not"):
        lowers(f"logical_{op.lower()}")(
            lambda c, *given, op=op: c.op(op, *(c.get(x, "bool") for x in given))
        )
    for op in ("Floor", "Ceil"):
        lowers(op.lower())(
            lambda c, x, op=op: c.op(op, c.get(x)) if c.work != "int64" else c.raw(x)
        )
    for op in ("IsNaN", "IsInf"):
        lowers(op.lower())(lambda c, x, op=op: c.op(op, c.get(x, "float64")))


add_simple_rows()
lowers("not_equal")(lambda c, a, b: c.op("Not", compare(c, "Equal", a, b)))
lowers("bitwise_not")(lambda c, x: c.op("Not" if c.dtype == "bool" else "BitwiseNot", c.raw(x)))
lowers("increment")(lambda c, x, step: c.done(c.op("Add", c.get(x), c.scalar(step))))
lowers("square")(lambda c, x: c.done(c.op("Mul", c.get(x), c.get(x))))
lowers("pow")(lambda c, x, y: c.done(c.op("Pow", c.get(x), c.scalar(y))))
lowers("add_n")(lambda c, parts: c.done(c.op("Sum", *map(c.get, parts))))
lowers("gelu")(lambda c, x, tanh: c.op("Gelu", c.get(x), approximate="tanh" if tanh else "none"))
lowers("elu")(lambda c, x, alpha: c.op("Elu", c.get(x), alpha=float(alpha)))
lowers("leaky_relu")(lambda c, x, slope: c.op("LeakyRelu", c.get(x), alpha=float(slope)))
lowers("hardsigmoid")(
    lambda c, x, a, b: c.op("HardSigmoid", c.get(x), alpha=float(a), beta=float(b))
)
lowers("cast assign assign_out")(lambda c, x, *_: c.get(x, c.dtype))
lowers("where")(lambda c, which, a, b: c.op("Where", c.raw(which), c.raw(a), c.raw(b)))
lowers("masked_fill")(
    lambda c, x, which, y: c.op("Where", c.raw(which), c.get(y, c.dtype), c.raw(x))
)


@lowers("clip hardtanh")
def clip(c: Lowering, x: Any, low: Any, high: Any) -> str:
    if c.work == "int64":  # its limits are floats, which may lie beyond it
        low, high = (int(np.clip(number(each), -(2**62), 2**62)) for each in (low, high))
    return c.done(c.op("Clip", c.get(x), c.scalar(low), c.scalar(high)))


lowers("relu6")(lambda c, x: clip(c, x, 0, 6))


@lowers("scale")
def scale(c: Lowering, x: Any, factor: Any, bias: Any, bias_after: bool) -> str:
    steps = [("Mul", factor), *[("Add", bias)] * (number(bias) != 0)]
    value = c.get(x)
    for op, operand in steps if bias_after else reversed(steps):
        value = c.op(op, value, c.scalar(operand))
    return c.done(value)


@lowers("remainder")
def remainder(c: Lowering, a: Any, b: Any) -> str:
    if c.work == "int64":
        return c.done(c.op("Mod", c.get(a), c.get(b)))
    rest = c.op("Mod", c.get(a), c.get(b), fmod=1)
    opposed = c.op("Less", c.op("Mul", rest, c.op("Sign", c.get(b))), c.get(0))
    return c.op("Where", opposed, c.op("Add", rest, c.get(b)), rest)


@lowers("floor_divide")
def floor_divide(c: Lowering, a: Any, b: Any) -> str:
    if c.work != "int64":
        return c.op("FloorDiv", c.get(a), c.get(b))
    return c.done(c.op("Div", c.op("Sub", c.get(a), c.op("Mod", c.get(a), c.get(b))), c.get(b)))


@lowers("prelu")
def prelu(c: Lowering, x: Any, slope: Any, layout: str, mode: str) -> str:
    after = [1] * (x.ndim - 2) if layout == "NCHW" else []
    shape = {"all": [], "channel": [-1, *after], "element": x.shape[1:]}[mode]
    return c.op("PRelu", c.get(x), c.g.reshape(c.get(slope), shape))


@lowers("softplus")
def softplus(c: Lowering, x: Any, beta: float, threshold: float) -> str:
    scaled = c.op("Mul", c.get(x), c.scalar(beta))
    curved = c.op("Div", c.op("Softplus", scaled), c.scalar(beta))
    return c.op("Where", c.op("Greater", scaled, c.scalar(threshold)), c.get(x), curved)


@lowers("sigmoid_cross_entropy_with_logits")
def logistic_loss(
    c: Lowering, x: Any, label: Any, weight: Any, normalize: bool, ignored: int
) -> str:
    if weight is not None or normalize:
        raise NotLowered("a weight, or normalize")
    tail = c.op("Softplus", c.op("Neg", c.op("Abs", c.get(x))))
    loss = c.op(
        "Add", c.op("Sub", c.op("Relu", c.get(x)), c.op("Mul", c.get(x), c.get(label))), tail
    )
    return c.op("Where", c.op("Equal", c.get(label), c.get(ignored)), c.get(0), loss)


@lowers("bce_loss")
def binary_loss(c: Lowering, x: Any, label: Any) -> str:
    def term(chance: str, share: str) -> str:
        return c.op("Mul", share, c.op("Max", c.op("Log", chance), c.get(-100)))

    rest = (c.op("Sub", c.get(1), c.get(each)) for each in (x, label))
    return c.op("Neg", c.op("Add", term(c.get(x), c.get(label)), term(*rest)))


@lowers("dropout")
def dropout(c: Lowering, x: Any, _: Any, share: Any, is_test: bool, mode: str, *rest: Any) -> str:
    """In training it is judged from inside, where the backend shows which elements it kept."""
    kept, upscales = c.op("Sub", c.get(1), c.scalar(share)), mode == "upscale_in_train"
    if is_test or number(share) == 0:
        return c.raw(x) if upscales else c.op("Mul", c.raw(x), kept)
    mask = c.g.drawn(c.g.literal(to_numpy(c.results[0]) != 0, "bool"))
    value = c.op("Where", mask, c.op("Div", c.raw(x), kept) if upscales else c.raw(x), c.get(0))
    count = c.op("ReduceSum", c.g.cast(mask, "int64"), keepdims=0)
    expected = np.count_nonzero(to_numpy(x)) * (1 - number(share))
    slack = MOST_DEVIATIONS * (1 + (expected * number(share)) ** 0.5)
    gap = c.op("Abs", c.op("Sub", count, c.g.literal(round(expected))))
    is_likely = c.op("Less", gap, c.g.literal(round(slack)))
    value = c.op("Where", is_likely, value, c.g.undecided(value, random=True))
    c.recorder.draws[value] = mask
    return value


def evenly_drawn(c: Lowering, low: float, high: float, deviation: float) -> str:
    """Judged as a dropout is. It may reach both limits."""
    drawn = c.g.drawn(c.get(to_numpy(c.results[0]), c.dtype))
    slack = MOST_DEVIATIONS * deviation / np.prod(c.shape) ** 0.5
    mean = c.op("ReduceMean", c.cast(drawn, c.dtype, "float64"), keepdims=0)
    gap = c.op("Abs", c.op("Sub", mean, c.get((low + high) / 2, "float64")))
    is_likely = c.op("LessOrEqual", gap, c.get(slack, "float64"))
    for op, limit in (("GreaterOrEqual", low), ("LessOrEqual", high)):
        is_likely = c.op("And", is_likely, c.op(op, drawn, c.get(limit, c.dtype)))
    value = c.op("Where", is_likely, drawn, c.g.undecided(drawn, random=True))
    c.recorder.draws[value] = drawn
    return value


@lowers("uniform")
def uniform(c: Lowering, _: Any, dtype: Any, low: Any, high: Any, *rest: Any) -> str:
    return evenly_drawn(c, number(low), number(high), (number(high) - number(low)) / 12**0.5)


@lowers("randint")
def randint(c: Lowering, low: int, end: int, *_: Any) -> str:
    return evenly_drawn(c, low, end - 1, (end - low) / 12**0.5)


@lowers("gaussian randperm bernoulli")
def random_numbers(c: Lowering, *_: Any) -> str:
    return c.g.undecided(c.get(c.results[0].numpy(), c.dtype), random=True)


def filled(c: Lowering, value: Any) -> str:
    if isinstance(value, (int, float, str)):
        return c.expanded(c.get(float(value) if isinstance(value, str) else value, c.dtype))
    return c.expanded(c.scalar(value, c.dtype))


lowers("full full_like")(lambda c, _, value, *rest: filled(c, value))
lowers("full_with_tensor")(lambda c, value, *_: filled(c, value))
lowers("assign_value")(lambda c, _, shape, dtype, values, *rest: c.shaped(c.get(values, c.dtype)))
lowers("shape shape64")(lambda c, x: c.get(list(x.shape), c.dtype))
lowers("numel")(lambda c, x: c.get(np.prod(x.shape), c.dtype))


@lowers("arange")
def arange(c: Lowering, start: Any, _: Any, step: Any) -> str:
    """Its kernel adds the step again and again."""
    is_first = c.g.literal(np.arange(c.shape[0]) == 0, "bool")
    terms = c.op("Where", is_first, c.scalar(start), c.scalar(step))
    return c.done(c.op("CumSum", terms, c.g.literal(0)))


@lowers("linspace")
def linspace(c: Lowering, start: Any, stop: Any, *_: Any) -> str:
    if c.work == "int64":
        raise NotLowered("integers")
    shares = c.cast(c.g.literal(np.linspace(0, 1, c.shape[0]), "float64"), "float64", c.work)
    length = c.op("Sub", c.scalar(stop), c.scalar(start))
    return c.op("Add", c.scalar(start), c.op("Mul", shares, length))


@lowers("one_hot")
def one_hot(c: Lowering, x: Any, _: Any) -> str:
    column = c.g.reshape(c.get(x, "int64"), [*c.shape[:-1], 1])
    return c.done(c.op("Equal", column, c.g.literal(range(c.shape[-1]))), "bool")
