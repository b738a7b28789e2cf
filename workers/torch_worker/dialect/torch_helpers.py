"""What torch.txt calls where one PyTorch operator is not enough."""

import functools  # noqa: F401
import math
from typing import Any

import torch
import torch.nn.functional as F
from shapes import (
    Pairs,
    cropped,
    index_tuple,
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
from torch import Tensor


# torch.compile calls this once, as it traces, and keeps the result.
@torch.compiler.assume_constant_result
def values(x: Tensor) -> Any:
    return x.tolist()


def product(x: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    for axis in reversed(dim):
        x = torch.prod(x, axis, keepdim)
    return x


def reduce(
    operator: Any, x: Tensor, axes: Any, keepdims: bool = True, noop_with_empty_axes: bool = False
) -> Tensor:
    axes = reduced_axes(x.shape, axes, noop_with_empty_axes)
    if not axes:  # torch would take that for all axes
        x, axes, keepdims = x[None], [0], False
    return operator(x, dim=axes, keepdim=keepdims).to(x.dtype)


def scan(
    operator: Any, unit: int, x: Tensor, axis: int, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    x = x.flip(axis) if reverse else x
    if exclusive and x.numel():
        head = torch.full_like(x.narrow(axis, 0, 1), unit)
        x = torch.cat([head, x.narrow(axis, 0, x.shape[axis] - 1)], axis)
    y = operator(x, axis, dtype=x.dtype)
    return y.flip(axis) if reverse else y


# torch.topk orders ties as it likes; ONNX wants the lower index first.
def top_k(x: Tensor, k: int, axis: int, largest: bool) -> list[Tensor]:
    ordered, order = torch.sort(x, dim=axis, descending=largest, stable=True)
    return [ordered.narrow(axis, 0, k), order.narrow(axis, 0, k)]


# torch has no negative steps.
def take_slices(x: Tensor, parts: Any) -> Tensor:
    for axis, part in enumerate(parts):
        if part.step is not None and part.step < 0:
            last = x.shape[axis] - 1
            stop = None if part.stop is None else last - part.stop
            x, part = x.flip(axis), slice(last - part.start, stop, -part.step)
        x = x[(slice(None),) * axis + (part,)]
    return x


def pad_last_axes(x: Tensor, pairs: Pairs, value: Any) -> Tensor:
    return torch.constant_pad_nd(x, [size for pair in reversed(pairs) for size in pair], value)


def pad(x: Tensor, pairs: Pairs, value: Any, mode: str = "constant") -> Tensor:
    x, pairs = cropped(x, pairs)
    if mode == "constant":
        return pad_last_axes(x, pairs, 0 if value is None else value)
    small = all(max(pair) < x.shape[axis] for axis, pair in enumerate(pairs))
    if small and 3 <= x.ndim <= 5 and pairs[:2] == [(0, 0)] * 2 and x.is_floating_point():
        name = {"edge": "replicate", "wrap": "circular", "reflect": "reflect"}[mode]
        return F.pad(x, [size for pair in reversed(pairs[2:]) for size in pair], name)
    for axis, pair in enumerate(pairs):
        if any(pair):
            x = x.index_select(axis, torch.tensor(pad_indices(x.shape[axis], pair, mode)))
    return x


def wrapped(indices: Tensor, size: int) -> Tensor:
    return torch.where(indices < 0, indices + size, indices).long()


def gather(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    axis %= x.ndim
    taken = torch.index_select(x, axis, wrapped(indices, x.shape[axis]).reshape(-1))
    return taken.reshape([*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]])


def gather_nd(x: Tensor, indices: Tensor, batch_dims: int) -> Tensor:
    if indices.ndim == 1:  # PyTorch takes a scalar index out as a number, which cannot be traced
        return gather_nd(x, indices[None], 0)[0]
    return x[index_tuple(torch.arange, indices, batch_dims)]


def scatter(x: Tensor, indices: Tensor, updates: Tensor, axis: int, reduction: str) -> Tensor:
    indices = wrapped(indices, x.shape[axis])
    if reduction == "none":
        return torch.scatter(x, axis, indices, updates)
    name = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}[reduction]
    return torch.scatter_reduce(x, axis, indices, updates, name)


def resize(x: Tensor, scales: Any, sizes: Any, linear: bool) -> Tensor:
    sizes = resized(x.shape, scales, sizes, not linear)
    mode = ["linear", "bilinear", "trilinear"][x.ndim - 3] if linear else "nearest-exact"
    return F.interpolate(x, sizes, mode=mode)


def gemm(
    a: Tensor,
    b: Tensor,
    c: Any,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Tensor:
    a, b = a.T if transA else a, b.T if transB else b
    if c is not None:
        return torch.addmm(c, a, b, alpha=alpha, beta=beta)
    return torch.mm(a, b) if alpha == 1 else torch.addmm(a.new_zeros(()), a, b, alpha=alpha)


def conv(x: Tensor, w: Tensor, bias: Any, group: int = 1, **options: Any) -> Tensor:
    strides, dilations, pairs, _ = window(x.shape, w.shape[2:], **options)
    if any(before != after for before, after in pairs):
        x, pairs = pad_last_axes(x, pairs, 0), [(0, 0)] * len(pairs)
    operator = [F.conv1d, F.conv2d, F.conv3d][x.ndim - 3]
    return operator(x, w, bias, strides, [pair[0] for pair in pairs], dilations, group)


def conv_transpose(x: Tensor, w: Tensor, bias: Any, group: int = 1, **options: Any) -> Tensor:
    strides, dilations, trim = transposed_window(x.ndim - 2, **options)
    operator = [F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d][x.ndim - 3]
    padding, added = [-pair[0] for pair in trim], [after - before for before, after in trim]
    if all(0 <= size < strides[i] for i, size in enumerate(added)):
        return operator(x, w, bias, strides, padding, added, group, dilations)
    y = pad_last_axes(operator(x, w, None, strides, 0, 0, group, dilations), trim, 0)
    return y if bias is None else y + bias.reshape(per_channel(y.shape))


# torch's pools pad both ends alike, by at most half the kernel.
def pool_padding(kernel: list[int], pairs: Pairs) -> list[int] | None:
    fits = all(before == after <= kernel[i] // 2 for i, (before, after) in enumerate(pairs))
    return [pair[0] for pair in pairs] if fits else None


def max_pool(x: Tensor, kernel: list[int], **options: Any) -> Tensor:
    strides, dilations, pairs, overhang = window(x.shape, kernel, **options)
    operator = [F.max_pool1d, F.max_pool2d, F.max_pool3d][x.ndim - 3]
    if padding := pool_padding(kernel, pairs):
        return operator(x, kernel, strides, padding, dilations, any(overhang))
    x = pad_last_axes(x, widened(pairs, overhang), -math.inf)
    return operator(x, kernel, strides, 0, dilations)


def average_pool(x: Tensor, kernel: Any, count_include_pad: bool = False, **options: Any) -> Tensor:
    strides, dilations, pairs, overhang = window(x.shape, kernel, **options)
    require(max(dilations) == 1, "AveragePool with dilations")
    operator = [F.avg_pool1d, F.avg_pool2d, F.avg_pool3d][x.ndim - 3]
    large = all(x.shape[i + 2] >= size for i, size in enumerate(kernel))
    if large and (padding := pool_padding(kernel, pairs)):
        return operator(x, kernel, strides, padding, any(overhang), count_include_pad)
    pool, ones = lambda t: operator(t, kernel, strides), x.new_ones([1, 1, *x.shape[2:]])
    return padded_average(pool, pad_last_axes, x, ones, pairs, overhang, count_include_pad)


def batch_norm(x: Tensor, scale: Any, bias: Any, mean: Any, variance: Any, eps: float) -> Tensor:
    if x.ndim == 1:  # to ONNX, a batch with one channel
        return batch_norm(x[:, None], scale, bias, mean, variance, eps)[:, 0]
    return torch.batch_norm(x, scale, bias, mean, variance, False, 0.0, eps, True)


def layer_norm(x: Tensor, scale: Tensor, bias: Any, axis: int, epsilon: float) -> Tensor:
    shape = x.shape[axis:]
    if scale.ndim <= len(shape) and (bias is None or bias.ndim <= len(shape)):
        bias = None if bias is None else bias.expand(shape)
        return F.layer_norm(x, shape, scale.expand(shape), bias, epsilon)
    y = F.layer_norm(x, shape, eps=epsilon) * scale
    return y if bias is None else y + bias


def rms_norm(x: Tensor, scale: Tensor, axis: int, epsilon: float) -> Tensor:
    shape = x.shape[axis:]
    if scale.ndim <= len(shape):
        return F.rms_norm(x, shape, scale.expand(shape), epsilon)
    return F.rms_norm(x, shape, eps=epsilon) * scale


def attention(q: Tensor, k: Tensor, v: Tensor, is_causal: bool, scale: Any) -> Tensor:
    options = {"is_causal": is_causal, "scale": scale, "enable_gqa": q.shape[1] != k.shape[1]}
    return F.scaled_dot_product_attention(q, k, v, **options)


def statistics(x: Tensor, axis: int, epsilon: float) -> list[Tensor]:
    return torch.native_layer_norm(x.float(), x.shape[axis:], None, None, epsilon)[1:]


# An even window reaches further back in torch, and further ahead in ONNX.
def local_response_norm(x: Tensor, size: int, *constants: float) -> Tensor:
    if size % 2:
        return F.local_response_norm(x, size, *constants)
    return F.local_response_norm(x.flip(1), size, *constants).flip(1)


def gradient(function: Any, x: Tensor, dy: Tensor) -> Tensor:
    # Only vjp can be compiled, but it takes seconds to import.
    if torch.compiler.is_compiling():
        return torch.func.vjp(function, x)[1](dy, create_graph=False)[0]
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(function(x), x, dy)[0]
