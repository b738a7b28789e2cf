"""Lowerings of convolutions, pools and resampling."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._tracing.loading import NotLowered
from .sums import channels_first, in_layout
from .table import Lowering, lowers, numbers


def spatial(shape: Any, layout: str) -> list[int]:
    return list(shape[1:-1] if layout.endswith("C") else shape[2:])


def pads_of(sizes: list[int], kernel: Any, strides: Any, pads: Any, how: str) -> list[int]:
    """In ONNX's order."""
    if how == "SAME":
        triples = zip(sizes, kernel, strides, strict=True)
        totals = [max((-(-n // s) - 1) * s + k - n, 0) for n, k, s in triples]
        return [total // 2 for total in totals] + [total - total // 2 for total in totals]
    if how == "VALID":
        return [0] * 2 * len(sizes)
    return list(pads) * 2 if len(pads) == len(sizes) else [*pads[::2], *pads[1::2]]


def convolution_settings(x: Any, kernel: Any, *settings: Any) -> dict[str, Any]:
    """As ONNX has them."""
    strides, pads, how, groups, dilations, layout = settings
    sizes = spatial(x.shape, layout)
    pads = pads_of(sizes, kernel.shape[2:], strides, pads, how)
    dilations = [1] * len(sizes) if how == "SAME" else dilations
    return {"strides": strides, "pads": pads, "group": groups, "dilations": dilations}


def convolve(c: Lowering, op: str, x: Any, kernel: Any, *settings: Any) -> str:
    own, layout = convolution_settings(x, kernel, *settings), settings[-1]
    if op == "ConvTranspose":
        sizes, pads = spatial(x.shape, layout), np.reshape(own["pads"], (2, -1)).sum(0)
        parts = zip(sizes, kernel.shape[2:], own["strides"], own["dilations"], pads, strict=True)
        plain = [(n - 1) * s + (k - 1) * d + 1 - pad for n, k, s, d, pad in parts]
        own["output_padding"] = np.subtract(spatial(c.shape, layout), plain).tolist()
    return in_layout(c, c.op(op, channels_first(c, x, layout), c.get(kernel), **own), layout)


@lowers("conv2d")
def conv2d(c: Lowering, x: Any, kernel: Any, *settings: Any) -> str:
    strides, pads, how, dilations, groups, layout = settings
    return convolve(c, "Conv", x, kernel, strides, pads, how, groups, dilations, layout)


lowers("depthwise_conv2d conv3d")(lambda c, *given: convolve(c, "Conv", *given))


@lowers("conv2d_transpose depthwise_conv2d_transpose conv3d_transpose")
def transposed(c: Lowering, x: Any, kernel: Any, strides: Any, pads: Any, *rest: Any) -> str:
    return convolve(c, "ConvTranspose", x, kernel, strides, pads, *rest[2:])


def adaptive_spans(size: int, count: int) -> list[tuple[int, int]]:
    return [(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]


def pool_windows(c: Lowering, x: Any, kernel: Any, strides: Any, pads: Any, *settings: Any) -> Any:
    """Each window's places in a plane, whose size stands for none, and what its mean divides by."""
    _, exclusive, layout, _, is_global, is_adaptive, how = settings
    sizes, counts, kernel = spatial(x.shape, layout), spatial(c.shape, layout), numbers(kernel)
    table, divisors = np.zeros((1, 1)), np.ones(1)
    for axis, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        if is_global or is_adaptive:
            starts, ends = np.array(adaptive_spans(size, count)).T
        else:
            before, after = pads_of(sizes, kernel, strides, pads, how)[axis :: len(sizes)]
            starts = np.arange(count) * strides[axis] - before
            ends = np.minimum(starts + kernel[axis], size + after)
        places = starts[:, None] + np.arange(max(ends - starts))
        inside = (places >= 0) & (places < np.minimum(ends, size)[:, None])
        table = table[:, None, :, None] * size + np.where(inside, places, np.nan)[:, None]
        table = table.reshape(len(divisors) * count, -1)
        divisors = np.outer(divisors, inside.sum(1) if exclusive else ends - starts).ravel()
    return np.nan_to_num(table, nan=np.prod(sizes)).astype("int64"), divisors


def adaptive(c: Lowering, op: str, value: str, sizes: list[int], counts: list[int]) -> str:
    """One axis after another."""
    if all(count == 1 for count in counts):
        return c.reduce(op, value, range(2, 2 + len(sizes)))
    for axis, (size, count) in enumerate(zip(sizes, counts, strict=True), 2):
        spans = adaptive_spans(size, count)
        cells = [c.reduce(op, c.g.slice(value, axis, *span), [axis]) for span in spans]
        value = c.op("Concat", *cells, axis=axis)
    return value


@lowers("pool2d pool3d")
def pool(c: Lowering, x: Any, kernel: Any, strides: Any, pads: Any, *settings: Any) -> str:
    _, exclusive, layout, kind, is_global, is_adaptive, how = settings
    value, sizes, counts = (
        channels_first(c, x, layout),
        *(spatial(s, layout) for s in (x.shape, c.shape)),
    )
    if kind not in ("max", "avg"):
        raise NotLowered(kind)
    if is_global or is_adaptive:
        op = "ReduceMax" if kind == "max" else "ReduceMean"
        if any(size % count for size, count in zip(sizes, counts, strict=True)) or {*counts} == {1}:
            return in_layout(c, adaptive(c, op, value, sizes, counts), layout)
        kernel = strides = [size // count for size, count in zip(sizes, counts, strict=True)]
        pads, how = [], "VALID"
    kernel, rank = numbers(kernel), len(sizes)
    pads = pads_of(sizes, kernel, strides, pads, how)
    # With ceil_mode a window may overhang the padding.
    overhangs = any(
        (counts[a] - 1) * strides[a] + kernel[a] > sizes[a] + pads[a] + pads[a + rank]
        for a in range(rank)
    )
    if any((counts[a] - 1) * strides[a] >= sizes[a] + pads[a] for a in range(rank)):
        raise NotLowered("a window that starts past the image")
    more = {"count_include_pad": not exclusive} if kind == "avg" else {}
    op = "MaxPool" if kind == "max" else "AveragePool"
    value = c.op(
        op, value, kernel_shape=kernel, strides=strides, pads=pads, ceil_mode=overhangs, **more
    )
    return in_layout(c, value, layout)


@lowers("nearest_interp linear_interp bilinear_interp trilinear_interp bicubic_interp")
def interpolate(c: Lowering, x: Any, size: Any, sizes: Any, factor: Any, *rest: Any) -> str:
    layout, _, _, _, factors, method, aligned, align_mode = rest
    value, old, new = (
        channels_first(c, x, layout),
        spatial(x.shape, layout),
        spatial(c.shape, layout),
    )
    factors = [] if sizes else numbers(factor) or factors
    factors = [float(each) for each in factors * (len(old) if len(factors) == 1 else 1)]
    is_scaled = bool(factors) and min(factors) > 0 and not aligned
    if method == "nearest":
        for axis, (n, m) in enumerate(zip(old, new, strict=True)):
            ratio = (
                (n - 1) / max(m - 1, 1) if aligned else 1 / factors[axis] if is_scaled else n / m
            )
            places = np.float32(ratio) * np.arange(m, dtype=np.float32) + 0.5 * aligned
            value = c.take(value, np.minimum(places.astype(int), n - 1), axis + 2)
        return in_layout(c, value, layout)
    is_centred = align_mode == 0 or method == "bicubic"
    places = "align_corners" if aligned else "pytorch_half_pixel" if is_centred else "asymmetric"
    target = [c.get(factors, "float32")] if is_scaled else ["", c.g.literal(new)]
    value = c.op(
        "Resize",
        *(value, "", *target),
        mode="cubic" if method == "bicubic" else "linear",
        coordinate_transformation_mode=places,
        axes=[*range(2, x.ndim)],
    )
    return in_layout(c, value, layout)


@lowers("grid_sample")
def grid_sample(c: Lowering, x: Any, grid: Any, mode: str, padding: str, aligned: bool) -> str:
    settings = {"mode": mode.removeprefix("bi"), "padding_mode": padding, "align_corners": aligned}
    return c.op("GridSample", c.get(x), c.get(grid), **settings)
