"""What jax.txt calls where one JAX operator is not enough."""

import functools  # noqa: F401
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from shapes import (
    Pairs,
    axes_from,
    cropped,
    per_channel,
    reduced_axes,
    resized,
    transposed_window,
    widened,
    window,
)

jax.config.update("jax_enable_x64", True)


def values(x: Array) -> Any:
    return x.tolist()


def reduce(
    operator: Any, x: Array, axes: Any, keepdims: bool = True, noop_with_empty_axes: bool = False
) -> Array:
    axes = tuple(reduced_axes(x.shape, axes, noop_with_empty_axes))
    return operator(x, axis=axes, keepdims=keepdims).astype(x.dtype)


def scan(
    operator: Any, unit: int, x: Array, axis: int, exclusive: bool = False, reverse: bool = False
) -> Array:
    axis %= x.ndim
    if exclusive and x.size:
        shift = (-1, 1, 0) if reverse else (1, -1, 0)
        shifts = [shift if i == axis else (0, 0, 0) for i in range(x.ndim)]
        x = lax.pad(x, jnp.array(unit, x.dtype), shifts)
    return operator(x, axis, reverse)


# lax.top_k has no smallest, and tells -0 from 0.
def top_k(x: Array, k: int, axis: int, largest: bool) -> list[Array]:
    order = jnp.argsort(x, axis, stable=True, descending=largest)
    order = lax.slice_in_dim(order, 0, k, axis=axis).astype(jnp.int64)
    return [jnp.take_along_axis(x, order, axis), order]


def pad(x: Array, pairs: Pairs, value: Any, mode: str = "constant") -> Array:
    x, pairs = cropped(x, pairs)
    if mode != "constant":
        return jnp.pad(x, pairs, mode)
    fill = jnp.array(0 if value is None else value, x.dtype).reshape(())
    return lax.pad(x, fill, [(*pair, 0) for pair in pairs])


def along_axis(indices: Array, axis: int) -> Any:
    grid = list(jnp.indices(indices.shape, sparse=True))
    grid[axis] = indices
    return tuple(grid)


def scatter(x: Array, where: Any, updates: Array, reduction: str) -> Array:
    method = {"none": "set", "mul": "multiply"}.get(reduction, reduction)
    return getattr(x.at[where], method)(updates)


def resize(x: Array, scales: Any, sizes: Any, mode: str) -> Array:
    shape = (*x.shape[:2], *resized(x.shape, scales, sizes, mode == "nearest"))
    return jax.image.resize(x, shape, mode, antialias=False)


def transposed(x: Array, wanted: bool) -> Array:
    return x.T if wanted else x


def conv(x: Array, w: Array, bias: Any, group: int = 1, **options: Any) -> Array:
    strides, dilations, pairs, _ = window(x.shape, w.shape[2:], **options)
    y = lax.conv_general_dilated(x, w, strides, pairs, None, dilations, None, group)
    return y if bias is None else y + bias.reshape(per_channel(y.shape))


def conv_transpose(x: Array, w: Array, bias: Any, group: int = 1, **options: Any) -> Array:
    strides, dilations, trim = transposed_window(x.ndim - 2, **options)
    kernel = w.shape[2:]
    reach = [(size - 1) * dilations[i] for i, size in enumerate(kernel)]
    pairs = [(reach[i] + before, reach[i] + after) for i, (before, after) in enumerate(trim)]
    w = w.reshape(group, -1, *w.shape[1:]).swapaxes(1, 2).reshape(group * w.shape[1], -1, *kernel)
    w = jnp.flip(w, tuple(range(2, w.ndim)))
    y = lax.conv_general_dilated(x, w, [1] * len(kernel), pairs, strides, dilations, None, group)
    return y if bias is None else y + bias.reshape(per_channel(y.shape))


def pool(x: Array, unit: Any, operator: Any, kernel: Any, steps: Any, pairs: Pairs) -> Array:
    strides, dilations = ((1, 1, *sizes) for sizes in steps)
    padding = [(0, 0), (0, 0), *pairs]
    unit = x.dtype.type(unit)
    return lax.reduce_window(x, unit, operator, (1, 1, *kernel), strides, padding, None, dilations)


def max_pool(x: Array, kernel: list[int], **options: Any) -> Array:
    *steps, pairs, overhang = window(x.shape, kernel, **options)
    lowest = jnp.iinfo(x.dtype).min if jnp.issubdtype(x.dtype, jnp.integer) else -math.inf
    return pool(x, lowest, lax.max, kernel, steps, widened(pairs, overhang))


# Sums of 16-bit floats are kept in float32, as in jnp.mean.
def accumulator(x: Array) -> Array:
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def average_pool(x: Array, kernel: Any, count_include_pad: bool = False, **options: Any) -> Array:
    *steps, pairs, overhang = window(x.shape, kernel, **options)
    sums = pool(accumulator(x), 0, lax.add, kernel, steps, widened(pairs, overhang))
    mask = jnp.pad(jnp.ones(x.shape[2:], sums.dtype), pairs, constant_values=count_include_pad)
    counts = pool(mask[None, None], 0, lax.add, kernel, steps, [(0, more) for more in overhang])
    return (sums / counts).astype(x.dtype)


def batch_norm(x: Array, scale: Any, bias: Any, mean: Any, variance: Any, epsilon: float) -> Array:
    shape = per_channel(x.shape)
    factor = scale * lax.rsqrt(accumulator(variance) + epsilon)
    y = (accumulator(x) - mean.reshape(shape)) * factor.reshape(shape) + bias.reshape(shape)
    return y.astype(x.dtype)


def standardised(x: Array, first_axis: int, epsilon: float) -> Array:
    x, axes = accumulator(x), axes_from(x.shape, first_axis)
    deviation = x - jnp.mean(x, axes, keepdims=True)
    return deviation * lax.rsqrt(jnp.mean(jnp.square(deviation), axes, keepdims=True) + epsilon)


def group_norm(x: Array, groups: int, scale: Array, bias: Array, epsilon: float) -> Array:
    grouped = x.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups)
    y, shape = standardised(grouped, 2, epsilon).reshape(x.shape), per_channel(x.shape)
    return (y * scale.reshape(shape) + bias.reshape(shape)).astype(x.dtype)


def layer_norm(x: Array, scale: Array, bias: Any, axis: int, epsilon: float) -> Array:
    y = standardised(x, axis, epsilon) * scale
    return (y if bias is None else y + bias).astype(x.dtype)


def statistics(x: Array, axis: int, epsilon: float) -> list[Array]:
    x, axes = x.astype(jnp.float32), axes_from(x.shape, axis)
    return [x.mean(axes, keepdims=True), lax.rsqrt(x.var(axes, keepdims=True) + epsilon)]


# JAX wants the heads after the positions, and all of one size. Zeros add nothing to its sums.
def attention(q: Array, k: Array, v: Array, is_causal: bool, scale: Any) -> Array:
    size = max(q.shape[-1], v.shape[-1])
    operands = [jnp.pad(x, [(0, 0)] * 3 + [(0, size - x.shape[-1])]) for x in (q, k, v)]
    options = {"is_causal": is_causal, "scale": q.shape[-1] ** -0.5 if scale is None else scale}
    y = jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in operands), **options)
    return y.swapaxes(1, 2)[..., : v.shape[-1]]


def local_response_norm(x: Array, size: int, alpha: float, beta: float, bias: float) -> Array:
    squares, rest = jnp.square(accumulator(x)), x.ndim - 2
    padding = [(0, 0), ((size - 1) // 2, size // 2)] + [(0, 0)] * rest
    sums = lax.reduce_window(squares, 0.0, lax.add, [1, size] + [1] * rest, [1] * x.ndim, padding)
    return (x / (bias + alpha / size * sums) ** beta).astype(x.dtype)


def gradient(function: Any, x: Array, dy: Array) -> Array:
    return jax.vjp(function, x)[1](dy)[0]
