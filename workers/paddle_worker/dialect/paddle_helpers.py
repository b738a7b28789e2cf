"""What paddle.txt calls where one Paddle operator is not enough."""

import functools
import math
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import Tensor
from shapes import (
    Pairs,
    axes_from,
    cropped,
    pad_indices,
    padded_average,
    per_channel,
    reduced_axes,
    require,
    resized,
    transposed_window,
    widened,
    window,
)


# Paddle would list the bits of a bfloat16.
def values(x: Tensor) -> Any:
    return (x.astype("float32") if x.dtype == paddle.bfloat16 else x).tolist()


# Paddle's remainder has the divisor's sign.
def integer_fmod(x: Tensor, y: Tensor) -> Tensor:
    rest = paddle.remainder(x, y)
    return paddle.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


def divide_by(x: Tensor, count: int) -> Tensor:
    return paddle.divide(x, paddle.full([], count, x.dtype))


def selu(x: Tensor, gamma: float, alpha: float) -> Tensor:
    return F.selu(x, gamma, alpha) if gamma > 1 and alpha >= 0 else gamma * F.elu(x, alpha)


# paddle.clip refuses crossed bounds, and takes a missing one for the largest float32.
def clip(x: Tensor, low: Any, high: Any) -> Tensor:
    if low is not None:
        x = paddle.maximum(x, paddle.to_tensor(low, dtype=x.dtype))
    return x if high is None else paddle.minimum(x, paddle.to_tensor(high, dtype=x.dtype))


def reduce(
    operator: Any, x: Tensor, axes: Any, keepdims: bool = True, noop_with_empty_axes: bool = False
) -> Tensor:
    if axes := reduced_axes(x.shape, axes, noop_with_empty_axes):
        return operator(x, axis=axes, keepdim=keepdims).astype(x.dtype)
    return x


def part(x: Tensor, axis: int, length: int) -> Tensor:
    return paddle.slice(x, [axis % x.ndim], [0], [length])


def scan(
    operator: Any, unit: int, x: Tensor, axis: int, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    if reverse:
        return scan(operator, unit, x.flip(axis), axis, exclusive).flip(axis)
    if exclusive and 0 not in x.shape:
        shifted = paddle.concat([paddle.full_like(part(x, axis, 1), unit), x], axis)
        x = part(shifted, axis, x.shape[axis])
    return operator(x, axis).astype(x.dtype)


# paddle.topk orders ties as it likes; ONNX wants the lower index first.
def top_k(x: Tensor, k: int, axis: int, largest: bool) -> list[Tensor]:
    order = part(paddle.argsort(x, axis, descending=largest, stable=True), axis, k)
    return [paddle.take_along_axis(x, order, axis, broadcast=False), order]


# Paddle inserts one axis after another; ONNX counts them all in the result.
def unsqueeze(x: Tensor, axes: Any) -> Tensor:
    axes = axes if isinstance(axes, list) else [axes]
    return paddle.unsqueeze(x, sorted(axis % (x.ndim + len(axes)) for axis in axes)) if axes else x


def pad_last_axes(x: Tensor, pairs: Pairs, value: Any) -> Tensor:
    x, pairs = cropped(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs)
    sizes = [size for pair in pairs for size in pair]
    return F.pad(x, sizes, value=value) if any(sizes) else x


def pad(x: Tensor, pairs: Pairs, value: Any, mode: str = "constant") -> Tensor:
    if mode == "constant":
        require(not isinstance(value, int) or abs(value) <= 2**53, "Pad with this value")
        return pad_last_axes(x, pairs, float(value or 0))
    x, pairs = cropped(x, pairs)
    for axis, pair in enumerate(pairs):
        if any(pair):
            x = paddle.gather(x, paddle.to_tensor(pad_indices(x.shape[axis], pair, mode)), axis)
    return x


def wrapped(indices: Tensor, size: int) -> Tensor:
    return paddle.where(indices < 0, indices + size, indices)


def gather(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    axis %= x.ndim
    shape = [*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]]
    if 0 in shape:
        return paddle.empty(shape, x.dtype)
    return paddle.gather(x, wrapped(indices, x.shape[axis]).reshape([-1]), axis).reshape(shape)


def scatter(x: Tensor, indices: Tensor, updates: Tensor, axis: int, reduction: str) -> Tensor:
    name = {"none": "assign", "max": "amax", "min": "amin"}.get(reduction, reduction)
    indices = wrapped(indices, x.shape[axis])
    return paddle.put_along_axis(x, indices, updates, axis, name, broadcast=False)


def resize(x: Tensor, scales: Any, sizes: Any, linear: bool) -> Tensor:
    require(linear or x.ndim > 3, "nearest Resize along one axis")
    mode = ["linear", "bilinear", "trilinear"][x.ndim - 3] if linear else "nearest"
    return F.interpolate(x, resized(x.shape, scales, sizes, not linear), mode=mode)


def gemm(
    a: Tensor,
    b: Tensor,
    c: Any,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Tensor:
    if c is None and alpha == 1:
        return paddle.matmul(a, b, transA, transB)
    a, b = a.T if transA else a, b.T if transB else b
    c = paddle.zeros([], a.dtype) if c is None else c
    return paddle.addmm(c.broadcast_to([a.shape[0], b.shape[1]]), a, b, beta=beta, alpha=alpha)


def conv(x: Tensor, w: Tensor, bias: Any, group: int = 1, **options: Any) -> Tensor:
    strides, dilations, pairs, _ = window(x.shape, w.shape[2:], **options)
    padding = [size for pair in pairs for size in pair]
    return getattr(F, f"conv{len(pairs)}d")(x, w, bias, strides, padding, dilations, group)


def conv_transpose(x: Tensor, w: Tensor, bias: Any, group: int = 1, **options: Any) -> Tensor:
    strides, dilations, trim = transposed_window(x.ndim - 2, **options)
    operator = getattr(F, f"conv{len(trim)}d_transpose")
    if all(before == after for before, after in trim):
        padding = [-before for before, _ in trim]
        return operator(x, w, bias, strides, padding, dilation=dilations, groups=group)
    y = pad_last_axes(operator(x, w, None, strides, dilation=dilations, groups=group), trim, 0.0)
    return y if bias is None else y + bias.reshape(per_channel(y.shape))


# Paddle's ceil_mode keeps a window that starts in the padding, so it is not used.
def pool_padding(pairs: Pairs, overhang: list[int]) -> list[int] | None:
    fits = not any(overhang) and all(before == after for before, after in pairs)
    return [before for before, _ in pairs] if fits else None


def max_pool(x: Tensor, kernel: list[int], **options: Any) -> Tensor:
    strides, dilations, pairs, overhang = window(x.shape, kernel, **options)
    require(max(dilations) == 1, "MaxPool with dilations")
    operator = getattr(F, f"max_pool{len(kernel)}d")
    if padding := pool_padding(pairs, overhang):
        return operator(x, kernel, strides, padding)
    return operator(pad_last_axes(x, widened(pairs, overhang), -math.inf), kernel, strides)


def average_pool(x: Tensor, kernel: Any, count_include_pad: bool = False, **options: Any) -> Tensor:
    strides, dilations, pairs, overhang = window(x.shape, kernel, **options)
    require(max(dilations) == 1, "AveragePool with dilations")
    pool = functools.partial(
        getattr(F, f"avg_pool{len(kernel)}d"), kernel_size=kernel, stride=strides
    )
    if padding := pool_padding(pairs, overhang):
        return pool(x, padding=padding, exclusive=not count_include_pad)
    ones = paddle.ones([1, 1, *x.shape[2:]], x.dtype)
    return padded_average(pool, pad_last_axes, x, ones, pairs, overhang, count_include_pad)


def batch_norm(x: Tensor, scale: Any, bias: Any, mean: Any, variance: Any, eps: float) -> Tensor:
    require(2 <= x.ndim <= 5, "BatchNormalization of this rank")
    return F.batch_norm(x, mean, variance, scale, bias, training=False, epsilon=eps)


def layer_norm(x: Tensor, scale: Tensor, bias: Any, axis: int, epsilon: float) -> Tensor:
    require(0 <= epsilon <= 0.001, "LayerNormalization with an epsilon above 0.001")
    if axis % x.ndim == 0:  # Paddle wants a batch axis
        return layer_norm(x[None], scale, bias, 1, epsilon)[0]
    shape = list(x.shape)[axis:]
    if scale.ndim <= len(shape) and (bias is None or bias.ndim <= len(shape)):
        scale, bias = (v if v is None else v.broadcast_to(shape).flatten() for v in (scale, bias))
        return F.layer_norm(x, shape, scale, bias, epsilon)
    y = F.layer_norm(x, shape, epsilon=epsilon) * scale
    return y if bias is None else y + bias


def rms_norm(x: Tensor, scale: Tensor, axis: int, epsilon: float) -> Tensor:
    if axis % x.ndim == 0:  # Paddle wants a batch axis
        return rms_norm(x[None], scale, 1, epsilon)[0]
    shape = list(x.shape)[axis:]
    if scale.ndim > len(shape):
        return rms_norm(x, paddle.ones(shape, x.dtype), axis, epsilon) * scale
    weight = scale.broadcast_to(shape).flatten()
    return paddle.incubate.nn.functional.fused_rms_norm(x, weight, None, epsilon, axis % x.ndim)[0]


def attention(q: Tensor, k: Tensor, v: Tensor, is_causal: bool, scale: Any) -> Tensor:
    q, k, v = (x.transpose([0, 2, 1, 3]) for x in (q, k, v))
    y = F.scaled_dot_product_attention(q, k, v, is_causal=is_causal, scale=scale)
    return y.transpose([0, 2, 1, 3])


def statistics(x: Tensor, axis: int, epsilon: float) -> list[Tensor]:
    x, axes = x.astype("float32"), axes_from(x.shape, axis)
    mean = paddle.mean(x, axes, keepdim=True)
    return [mean, paddle.rsqrt(paddle.mean(paddle.square(x - mean), axes, keepdim=True) + epsilon)]


def gradient(function: Any, x: Tensor, dy: Tensor) -> Tensor:
    with paddle.enable_grad():
        x = x.detach()
        x.stop_gradient = False
        return paddle.grad(function(x), x, dy)[0].detach()
