"""Lowerings of reductions, products, softmax and norms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._tracing.loading import NotLowered
from .table import Lowering, axis_of, dtype_of, lowers, number, numbers, working


def axes_of(x: Any, given: Any) -> list[int]:
    """An empty list stands for all."""
    return sorted({axis_of(x, axis) for axis in numbers(given) or range(x.ndim)})[: x.ndim]


def reduction(c: Lowering, op: str, x: Any, axes: Any = None) -> str:
    return c.done(c.shaped(c.reduce(op, c.get(x), axes_of(x, axes))))


def place_of(c: Lowering, op: str, x: Any, axis: Any, *_: Any) -> str:
    value = c.get(x, working(dtype_of(x)))
    value, axis = (c.g.reshape(value, [-1]), 0) if axis is None else (value, axis_of(x, axis))
    return c.done(c.shaped(c.op(op, value, axis=axis)))


def add_reduction_rows() -> None:
    names = {"sum": "Sum", "mean mean_all": "Mean", "max amax any": "Max", "min amin all": "Min"}
    for name, op in names.items():
        lowers(name)(lambda c, x, *rest, op=op: reduction(c, f"Reduce{op}", x, *rest[:1]))
    for op in ("ArgMax", "ArgMin"):
        lowers(op.lower())(lambda c, *given, op=op: place_of(c, op, *given))
    for name, op in (("softmax", "Softmax"), ("log_softmax", "LogSoftmax")):
        lowers(name)(lambda c, x, axis, op=op: c.op(op, c.get(x), axis=axis))


add_reduction_rows()
lowers("prod")(lambda c, x, axes, _, whole: reduction(c, "ReduceProd", x, None if whole else axes))


@lowers("logsumexp")
def log_sum_exp(c: Lowering, x: Any, axes: Any, _: bool, whole: bool) -> str:
    return reduction(c, "ReduceLogSumExp", x, None if whole else axes)


@lowers("p_norm")
def vector_norm(c: Lowering, x: Any, order: float, axis: int, *rest: Any) -> str:
    if order not in (1, 2):
        raise NotLowered(f"the order {order}")
    return reduction(c, f"ReduceL{int(order)}", x, None if rest[2] else axis)


@lowers("cumsum")
def cumsum(c: Lowering, x: Any, axis: Any, flatten: bool, exclusive: bool, reverse: bool) -> str:
    value, axis = (c.g.reshape(c.get(x), [-1]), 0) if flatten else (c.get(x), axis_of(x, axis))
    return c.done(c.op("CumSum", value, c.g.literal(axis), exclusive=exclusive, reverse=reverse))


def ranked(c: Lowering, x: Any, k: int, axis: int, largest: bool, is_stable: bool) -> list[str]:
    """Paddle leaves the order of equal elements open, and the next may equal the last."""
    axis = axis_of(x, axis)
    count = min(k + 1, x.shape[axis])
    values, places = c.g.ops("TopK", 2, c.get(x), c.g.literal([count]), axis=axis, largest=largest)
    kept, places = (c.g.slice(each, axis, 0, k) for each in (values, places))
    own = np.arange(k)
    for others in () if is_stable or count == 1 else (abs(own - 1), own + 1):
        others = np.where(others < count, others, own - 1)
        is_tied = c.op("Equal", kept, c.take(values, others, axis))
        places = c.op("Where", is_tied, c.g.undecided(places), places)
    return [c.done(kept), places]


@lowers("topk")
def topk(c: Lowering, x: Any, k: Any, axis: int, largest: bool, in_order: bool) -> list[str]:
    if not in_order:
        raise NotLowered("sorted=False")
    return ranked(c, x, int(number(k)), axis, largest, is_stable=False)


@lowers("argsort")
def argsort(c: Lowering, x: Any, axis: int, descending: bool, is_stable: bool) -> list[str]:
    return ranked(c, x, x.shape[axis], axis, descending, is_stable)


def swapped(c: Lowering, x: Any, transposes: bool) -> str:
    order = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
    return c.g.transpose(c.get(x), order) if transposes and x.ndim > 1 else c.get(x)


@lowers("matmul bmm mv")
def matmul(c: Lowering, a: Any, b: Any, turns_a: bool = False, turns_b: bool = False) -> str:
    return c.done(c.shaped(c.op("MatMul", swapped(c, a, turns_a), swapped(c, b, turns_b))))


@lowers("linear linear_v2")
def linear(c: Lowering, x: Any, weight: Any, bias: Any = None, turns: bool = False) -> str:
    value = matmul(c, x, weight, False, turns)
    return value if bias is None else c.op("Add", value, c.get(bias))


lowers("einsum")(lambda c, given, form: c.done(c.op("Einsum", *map(c.get, given), equation=form)))


@lowers("cross_entropy_with_softmax")
def cross_entropy(c: Lowering, x: Any, label: Any, *settings: Any) -> list[str]:
    is_soft, with_softmax, _, ignored, axis = settings
    if not with_softmax:
        raise NotLowered("chances for logits")
    logs = c.op("LogSoftmax", c.get(x), axis=axis)
    if is_soft:
        loss = c.reduce("ReduceSum", c.op("Mul", logs, c.get(label)), [axis])
    else:
        places = c.g.reshape(c.get(label, "int64"), c.results[1].shape)
        is_ignored = c.op("Equal", places, c.g.literal(ignored))
        places = c.op("Where", is_ignored, c.g.literal(0), places)
        loss = c.op("Where", is_ignored, c.get(0), c.op("GatherElements", logs, places, axis=axis))
    return [c.op("Exp", logs), c.op("Neg", loss)]


def channels_first(c: Lowering, x: Any, layout: str) -> str:
    is_last = layout.endswith("C") and x.ndim > 2
    return c.g.transpose(c.get(x), [0, x.ndim - 1, *range(1, x.ndim - 1)]) if is_last else c.get(x)


def in_layout(c: Lowering, value: str, layout: str) -> str:
    is_last = layout.endswith("C") and len(c.shape) > 2
    return c.g.transpose(value, [0, *range(2, len(c.shape)), 1]) if is_last else value


def affine(c: Lowering, gain: Any, shift: Any, shape: list[int], dtype: str = "") -> list[str]:
    return [
        c.g.expand(c.get(usual, dtype), shape) if x is None else c.g.reshape(c.get(x, dtype), shape)
        for x, usual in ((gain, 1), (shift, 0))
    ]


def channels_of(x: Any, layout: str) -> int:
    return int(x.shape[-1 if layout.endswith("C") else 1])


@lowers("layer_norm")
def layer_norm(c: Lowering, x: Any, gain: Any, shift: Any, epsilon: float, axis: int) -> str:
    given = affine(c, gain, shift, list(x.shape[axis:]))
    return c.op("LayerNormalization", c.get(x), *given, axis=axis, epsilon=float(epsilon))


@lowers("group_norm")
def group_norm(c: Lowering, x: Any, gain: Any, shift: Any, *settings: Any) -> str:
    epsilon, groups, layout = settings
    given = channels_first(c, x, layout), *affine(c, gain, shift, [channels_of(x, layout)])
    value = c.op("GroupNormalization", *given, epsilon=float(epsilon), num_groups=groups)
    return in_layout(c, value, layout)


@lowers("instance_norm")
def instance_norm(c: Lowering, x: Any, gain: Any, shift: Any, epsilon: float) -> str:
    return group_norm(c, x, gain, shift, epsilon, x.shape[1], "NCHW")


@lowers("batch_norm sync_batch_norm")
def batch_norm(c: Lowering, x: Any, mean: Any, variance: Any, *rest: Any) -> list[str]:
    """With the running statistics, as they then are."""
    gain, shift, is_test, momentum, epsilon, layout, is_frozen, still_learns = rest
    value, wide = channels_first(c, x, layout), dtype_of(mean)
    statistics = running = [c.raw(mean), c.raw(variance)]
    if not (is_frozen or is_test and not still_learns):
        axes, exact = [0, *range(2, x.ndim)], c.cast(value, c.work, wide)
        centre = c.reduce("ReduceMean", exact, axes)
        centred = c.op("Sub", exact, centre)
        spread = c.reduce("ReduceMean", c.op("Mul", centred, centred), axes)
        statistics = [c.g.reshape(each, [-1]) for each in (centre, spread)]
        kept = c.cast(c.get(momentum, "float32"), "float32", wide)
        taken = c.op("Sub", c.get(1, wide), kept)
        running = [
            c.op("Add", c.op("Mul", old, kept), c.op("Mul", new, taken))
            for old, new in zip(running, statistics, strict=True)
        ]
    given = affine(c, gain, shift, [math.prod(mean.shape)], wide)
    value = c.op("BatchNormalization", value, *given, *statistics, epsilon=float(epsilon))
    return [in_layout(c, value, layout), *running]
