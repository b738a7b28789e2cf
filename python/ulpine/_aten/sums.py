"""Lowerings of reductions, products, norms, softmax and attention."""

from __future__ import annotations

import math
from typing import Any

import torch

from .._tracing.loading import NotLowered
from .table import Lowering, axes_of, lowers, working_type


def reduction(c: Lowering, op: str, x: Any, dims: Any = None) -> str:
    axes = axes_of(x, dims)
    value = c.reduce(op, c.get(x), axes)
    if op in ("ReduceMax", "ReduceMin") and x.is_floating_point() and x.isnan().any():
        found = c.cast(c.op("IsNaN", c.get(x)), torch.bool, torch.int64)
        found = c.cast(c.reduce("ReduceMax", found, axes), torch.int64, torch.bool)
        value = c.op("Where", found, c.get(math.nan), value)
    return c.shaped(value)


def truth(c: Lowering, x: Any, dims: Any, every: bool) -> str:
    flags = c.get(x, torch.bool)
    count = c.cast(c.op("Not", flags) if every else flags, torch.bool, torch.int64)
    count = c.reduce("ReduceSum", count, [] if dims == [] else axes_of(x, dims))
    return c.shaped(c.op("Equal" if every else "Greater", count, c.g.literal(0)), torch.bool)


def place_of(c: Lowering, op: str, x: Any, dim: int | None, like: Any) -> str:
    value = c.get(x, working_type(x.dtype))
    if dim is None or x.dim() == 0:
        value, dim = c.g.reshape(value, [-1]), 0
    return c.g.reshape(c.op(op, value, axis=dim), like.shape)


def add_reduction_rows() -> None:
    for name in ("sum", "mean", "prod"):
        op = f"Reduce{name.title()}"
        lowers(f"{name}.default")(lambda c, x, _, op=op: reduction(c, op, x))
        lowers(name)(lambda c, x, dims, *_, op=op: reduction(c, op, x, dims))
    for name in ("max", "min"):
        op, arg = f"Reduce{name.title()}", f"Arg{name.title()}"
        lowers(f"a{name} {name}.default")(lambda c, x, *rest, op=op: reduction(c, op, x, *rest[:1]))
        lowers(f"arg{name}")(lambda c, x, dim, _, arg=arg: place_of(c, arg, x, dim, c.out))
        lowers(f"{name}.dim")(
            lambda c, x, dim, _, op=op, arg=arg: [
                reduction(c, op, x, dim),
                place_of(c, arg, x, dim, c.out),
            ]
        )
    for name, op in (("cumsum", "CumSum"), ("cumprod", "CumProd")):
        lowers(name)(
            lambda c, x, dim, _, op=op: c.shaped(c.op(op, line_of(c, x), c.g.literal(dim)))
        )


def line_of(c: Lowering, x: Any) -> str:
    return c.g.reshape(c.get(x), x.shape or [1])


add_reduction_rows()
lowers("any")(lambda c, x, dims=None, *_: truth(c, x, dims, False))
lowers("all")(lambda c, x, dims=None, *_: truth(c, x, dims, True))
lowers("_logcumsumexp logcumsumexp")(
    lambda c, x, dim: c.shaped(c.op("LogCumSumExp", line_of(c, x), axis=dim))
)
lowers("_softmax")(lambda c, x, dim, _: c.shaped(c.op("Softmax", line_of(c, x), axis=dim)))
lowers("_log_softmax")(lambda c, x, dim, _: c.shaped(c.op("LogSoftmax", line_of(c, x), axis=dim)))


def ranked(c: Lowering, x: Any, k: int, dim: int, largest: bool, stable: Any) -> list[str]:
    values, places = c.g.ops("TopK", 2, line_of(c, x), c.g.literal([k]), axis=dim, largest=largest)
    places = c.g.reshape(places, c.out.shape)
    if not stable and x.dim() and (x.sort(dim).values.diff(dim=dim) == 0).any():
        places = c.g.undecided(places)  # ATen leaves the order of equal elements open
    return [c.shaped(values), places]


@lowers("topk")
def topk(c: Lowering, x: Any, k: int, dim: int, largest: bool, in_order: bool) -> list[str]:
    return ranked(c, x, k, dim, largest, False) if in_order or k == 1 else ["", ""]


@lowers("sort.stable")
def sort(c: Lowering, x: Any, stable: Any, dim: int, descending: bool) -> list[str]:
    return ranked(c, x, x.shape[dim] if x.dim() else 1, dim, descending, stable)


lowers("sort.default")(lambda c, x, dim, descending: sort(c, x, False, dim, descending))


def matmul(c: Lowering, a: Any, b: Any) -> str:
    return c.held(c.op("MatMul", c.held(c.get(a)), c.held(c.get(b))))


lowers("mm bmm mv dot vdot _int_mm")(lambda c, a, b, *_: c.done(matmul(c, a, b)))


@lowers("addmm.default baddbmm.default addmv")
def add_product(c: Lowering, bias: Any, a: Any, b: Any, beta: Any, alpha: Any) -> str:
    if a.dim() == b.dim() == 2 and alpha == beta == 1 and c.work.is_floating_point:
        return c.held(c.op("Gemm", c.held(c.get(a)), c.held(c.get(b)), c.get(bias)))
    value = matmul(c, a, b)
    value = value if alpha == 1 else c.op("Mul", value, c.get(alpha))
    if beta != 0:
        value = c.op("Add", value, c.op("Mul", c.get(bias), c.get(beta)))
    return c.done(value)


def statistics(c: Lowering, x: str, axes: list[int]) -> tuple[str, str]:
    """The mean and the variance, in the form that the oracle knows for one."""
    mean = c.reduce("ReduceMean", x, axes)
    centred = c.op("Sub", x, mean)
    return mean, c.reduce("ReduceMean", c.op("Mul", centred, centred), axes)


def variance(c: Lowering, x: Any, dims: Any, correction: Any) -> tuple[str, str]:
    c.work = torch.promote_types(c.work, torch.float32)
    axes = axes_of(x, dims)
    count = math.prod(x.shape[axis] for axis in axes)
    mean, value = statistics(c, c.get(x), axes)
    freedom = max(count - (1 if correction is None else correction), 0)
    if freedom != count:
        value = c.op("Mul", value, c.get(count / freedom if freedom else math.inf))
    return c.shaped(value), c.shaped(mean)


lowers("var.correction var_mean.correction")(lambda c, x, dims, less, _: variance(c, x, dims, less))


def norm(c: Lowering, op: str, x: Any, rows: str, axes: list[int], *rest: Any, **more: Any) -> Any:
    """The result, the mean, the reciprocal deviation and the variance. `rows` is x, reshaped.

    In float64 it is spelt out, as the attribute that holds epsilon is a float32.
    """
    weight, bias, eps, shape = rest
    wide = torch.promote_types(c.work, torch.float32)
    mean, spread = statistics(c, c.cast(rows, c.work, wide), axes)
    inverse = c.op("Rsqrt", c.op("Add", spread, c.get(eps, wide)))
    gain, shift = (
        c.g.expand(c.get(usual), [math.prod(shape)]) if given is None else c.get(given)
        for given, usual in ((weight, 1), (bias, 0))
    )
    if c.work == torch.float64 or not op:
        kept = c.results[1].dtype  # a kernel may go on with the statistics that it has saved
        mean, inverse = (c.cast(c.cast(x, wide, kept), kept, wide) for x in (mean, inverse))
        # Kernels scale first and then shift, which cancels where the mean is large.
        scaled = c.op("Sub", *(c.op("Mul", x, inverse) for x in (c.cast(rows, c.work, wide), mean)))
        scaled = c.g.reshape(c.cast(scaled, wide, c.work), x.shape)
        y = c.op("Add", c.op("Mul", scaled, c.g.reshape(gain, shape)), c.g.reshape(shift, shape))
    else:
        if op == "LayerNormalization":
            gain, shift = c.g.reshape(gain, shape), c.g.reshape(shift, shape)
        y = c.op(op, c.get(x), gain, shift, epsilon=float(eps), **more)
    saved = [
        c.cast(c.g.reshape(value, like.shape), wide, like.dtype) if like.numel() else ""
        for value, like in zip((mean, inverse), c.results[1:], strict=False)
    ]
    return y, *saved, (mean, spread)


def per_channel(x: Any) -> list[int]:
    return [x.shape[1]] + [1] * (x.dim() - 2)


@lowers("native_layer_norm")
def layer_norm(c: Lowering, x: Any, shape: list[int], weight: Any, bias: Any, eps: float) -> Any:
    axes = list(range(x.dim() - len(shape), x.dim()))
    op = "LayerNormalization"
    return norm(c, op, x, c.get(x), axes, weight, bias, eps, shape, axis=axes[0])[:3]


@lowers("native_group_norm")
def group_norm(c: Lowering, x: Any, weight: Any, bias: Any, *sizes: Any) -> Any:
    batch, _, _, groups, eps = sizes
    rows = c.g.reshape(c.get(x), [batch, groups, -1])
    op = "GroupNormalization" if x.dim() > 2 else ""
    return norm(c, op, x, rows, [2], weight, bias, eps, per_channel(x), num_groups=groups)[:3]


@lowers("native_batch_norm _native_batch_norm_legit.default")
def batch_norm(c: Lowering, x: Any, weight: Any, bias: Any, *rest: Any) -> Any:
    running_mean, running_variance, training, momentum, eps = rest
    if not training and c.work == torch.float64:
        return NotImplemented
    if not training:
        given = ((weight, 1), (bias, 0), (running_mean, 0), (running_variance, 1))
        wide = [c.get(usual if part is None else part, torch.float32) for part, usual in given]
        wide = [c.g.expand(part, [x.shape[1]]) for part in wide]
        return [c.op("BatchNormalization", c.get(x), *wide, epsilon=float(eps)), "", ""]
    axes = [0, *range(2, x.dim())]
    *results, (mean, spread) = norm(c, "", x, c.get(x), axes, weight, bias, eps, per_channel(x))
    wide, count = torch.promote_types(c.work, torch.float32), x.numel() // x.shape[1]
    unbiased = count / (count - 1) if count > 1 else math.nan
    for running, new, factor in ((running_mean, mean, 1), (running_variance, spread, unbiased)):
        if running is not None:
            kept = c.op("Mul", c.get(running, wide), c.get(1 - momentum, wide))
            added = c.op("Mul", c.g.reshape(new, [-1]), c.get(momentum * factor, wide))
            c.memory.write(running, c.cast(c.op("Add", kept, added), wide, running.dtype))
    return results


@lowers("_batch_norm_with_update")
def learning_batch_norm(c: Lowering, *args: Any) -> Any:
    return batch_norm(c, *args[:5], True, *args[5:])


@lowers("_native_batch_norm_legit_no_training _batch_norm_no_update")
def frozen_batch_norm(c: Lowering, *args: Any) -> Any:
    return batch_norm(c, *args[:5], False, *args[5:])


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def attention(c: Lowering, q: Any, k: Any, v: Any, dropout: float, *rest: Any) -> Any:
    causal, mask, scale = rest
    if dropout:
        raise NotLowered("dropout")
    if c.work == torch.float64 or c.narrow is not None or q.shape[0] != k.shape[0]:
        return NotImplemented
    operands = [c.get(q), c.get(k), c.get(v)]
    if mask is not None:
        rows = [*mask.shape[:-2], q.shape[2], k.shape[2]]
        operands.append(c.g.expand(c.get(mask), rows))
    settings = {} if scale is None else {"scale": float(scale)}
    # Our backward pass does without the second result.
    return [c.op("Attention", *operands, is_causal=causal, **settings), ""]
