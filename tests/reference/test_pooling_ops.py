"""Pooling, against one window at a time in numpy."""

import itertools
import math

import numpy as np
import pytest
from reference.harness import choose, draw_cases, ints, random_array
from reference.numeric import assert_family_holds, by_onnx, float_type, rounded_case


def draw_window(rng, dilates=True, rounds_up=True):
    """An image shape, attributes, and for each axis: the taps of every window, and the padding."""
    rank = int(rng.integers(1, 4))
    auto_pad = choose(rng, None, None, None, "SAME_UPPER", "SAME_LOWER", "VALID")
    ceil_mode = rounds_up and auto_pad is None and rng.random() < 0.4
    rows, axes = [], []
    for _ in range(rank):
        kernel, stride = (int(n) for n in rng.integers(1, 4, 2))
        dilation = choose(rng, 1, 1, 2) if dilates else 1
        span = (kernel - 1) * dilation + 1
        size = span + int(rng.integers(0, 5))
        before, after = (int(n) for n in rng.integers(0, kernel, 2) * (auto_pad is None))
        count = (math.ceil if ceil_mode else math.floor)(
            (size + before + after - span) / stride
        ) + 1
        if auto_pad and auto_pad != "VALID":
            count = math.ceil(size / stride)
            padding = max(0, (count - 1) * stride + span - size)
            before = padding // 2 if auto_pad == "SAME_UPPER" else padding - padding // 2
            after = padding - before
        starts = [s for s in range(-before, count * stride - before, stride) if s < size]
        axes.append(([np.arange(s, s + span, dilation) for s in starts], size + after))
        rows.append((size, kernel, stride, dilation, before, after))
    sizes, kernels, strides, dilations, befores, afters = (list(c) for c in zip(*rows, strict=True))
    attributes = {
        "kernel_shape": kernels,
        "strides": strides,
        "dilations": dilations if dilates else None,
        "pads": befores + afters if auto_pad is None else None,
        "auto_pad": auto_pad,
        "ceil_mode": 1 if ceil_mode else None,
    }
    return [choose(rng, 0, *[1, 2] * 6), int(rng.integers(1, 4)), *sizes], attributes, axes


def pooled(x, axes, reduce):
    """reduce(cells, count) gets a window's cells as [N, C, cells], and its size with padding."""
    results = []
    for taps in itertools.product(*(windows for windows, _ in axes)):
        inside = [t[(t >= 0) & (t < size)] for t, size in zip(taps, x.shape[2:], strict=True)]
        cells = x[(..., *np.ix_(*inside))].reshape(*x.shape[:2], math.prod(map(len, inside)))
        count = math.prod(np.sum(t < end) for t, (_, end) in zip(taps, axes, strict=True))
        results.append(reduce(cells, count))
    return np.stack(results, -1).reshape(*x.shape[:2], *(len(windows) for windows, _ in axes))


def padding_fault(attributes):
    same = (attributes["auto_pad"] or "").startswith("SAME")
    dilated = max(attributes["dilations"] or [1]) > 1
    return "automatic padding ignores dilations" if same and dilated else ""


def max_pool(rng):
    opset = choose(rng, 8, 12, 22, 22)
    shape, attributes, axes = draw_window(rng, opset >= 10, opset >= 10)
    x = random_array(rng, shape, choose(rng, float_type(rng), np.int8 if opset > 8 else np.float32))
    results = (pooled(x, axes, lambda cells, _: cells.max(-1)),)
    if rng.random() < 0.5:
        attributes["storage_order"] = order = int(rng.integers(2))
        area = math.prod(shape[2:])
        places = np.arange(area).reshape(shape[2:], order="CF"[order])
        places = places + area * np.arange(shape[0] * shape[1]).reshape(shape[:2] + [1] * len(axes))

        def winner(cells, _):
            return np.take_along_axis(cells.imag, cells.real.argmax(-1)[..., None], -1)[..., 0]

        results += (pooled(x + 1j * places, axes, winner).astype(np.int64),)
    fault = padding_fault(attributes)
    if x.dtype == np.int8 and (results[0] == -128).any():
        fault = "the lowest integer gets the index -1"
    return rounded_case("MaxPool", [x], results, opset, ort_fault=fault, **attributes)


def average_pool(rng):
    opset = choose(rng, 7, 11, 19, 22)
    shape, attributes, axes = draw_window(rng, opset >= 19, opset >= 10)
    x = random_array(rng, shape, float_type(rng))
    attributes["count_include_pad"] = padded = int(rng.integers(2))
    y = pooled(
        x.astype(float), axes, lambda c, count: c.sum(-1) / (count if padded else c.shape[-1])
    )
    fault = padding_fault(attributes)
    if padded and opset >= 19 and (attributes["auto_pad"] or x.ndim == 5):
        fault = "it miscounts the trailing padding"
    return rounded_case("AveragePool", [x], y, opset, ort_fault=fault, **attributes)


def lp_pool(rng):
    opset = choose(rng, 11, 18, 22)
    shape, attributes, axes = draw_window(rng, opset >= 18, opset >= 18)
    x, p = random_array(rng, shape, float_type(rng)), int(rng.integers(1, 5))
    y = pooled(x.astype(float), axes, lambda cells, _: np.linalg.norm(cells, p, -1))
    fault = padding_fault(attributes)
    return rounded_case("LpPool", [x], y, opset, ort_fault=fault, p=p, **attributes)


def global_pool(rng):
    x = random_array(rng, draw_window(rng)[0], float_type(rng))
    wide, axes = x.astype(float), tuple(range(2, x.ndim))
    op, y, p = choose(
        rng,
        ("GlobalAveragePool", wide.mean(axes, keepdims=True), None),
        ("GlobalMaxPool", wide.max(axes, keepdims=True), None),
        ("GlobalLpPool", np.cbrt((abs(wide) ** 3).sum(axes, keepdims=True)), 3),
    )
    return rounded_case(op, [np.concatenate([x] * 4)], np.concatenate([y] * 4), 21, p=p)


def max_unpool(rng):
    pooled_shape = [int(n) for n in rng.integers(1, 4, rng.integers(3, 6))]
    kernel = [int(n) for n in rng.integers(1, 4, len(pooled_shape) - 2)]
    extra = int(rng.integers(2))
    shape = pooled_shape[:2] + [
        n * k + extra for n, k in zip(pooled_shape[2:], kernel, strict=True)
    ]
    x, y = random_array(rng, pooled_shape), np.zeros(shape)
    indices = rng.permutation(y.size)[: x.size].reshape(x.shape)
    y.flat[indices] = x
    inputs = [x, indices, ints(shape) if extra else None]
    return rounded_case(
        "MaxUnpool", inputs, y, choose(rng, 9, 22), kernel_shape=kernel, strides=kernel
    )


def col2im(rng):
    while True:
        shape, attributes, axes = draw_window(rng, rounds_up=False)
        if attributes.pop("auto_pad") is None and len(axes) > 1:
            break
    block = attributes.pop("kernel_shape")
    positions = list(itertools.product(*(windows for windows, _ in axes)))
    x = random_array(rng, [*shape[:2], math.prod(block), len(positions)])
    y = np.zeros(shape)
    for position, taps in enumerate(positions):
        for tap, at in enumerate(itertools.product(*taps)):
            if all(0 <= i < size for i, size in zip(at, shape[2:], strict=True)):
                y[(..., *at)] += x[:, :, tap, position]
    columns = x.reshape(shape[0], shape[1] * x.shape[2], len(positions))
    inputs = [columns, ints(shape[2:]), ints(block)]
    assert not y.size or np.allclose(by_onnx("Col2Im", inputs, 18, **attributes)[0], y)
    fault = "it is right only for two spatial axes" if len(block) != 2 else ""
    return rounded_case("Col2Im", inputs, y, 18, ort_fault=fault, **attributes)


def lrn(rng):
    x = (
        random_array(rng, [2, int(rng.integers(1, 8)), *[2, 3, 2][: choose(rng, 1, 2, 2, 2, 3)]])
        * 3
    )
    size = choose(rng, 1, 2, 3, 3, 4, 5, 5, 9)
    alpha, beta, bias = (float(v) for v in rng.uniform(0.1, 2, 3).astype(np.float32))
    squares = x.astype(float) ** 2
    windows = [slice(max(0, c - (size - 1) // 2), c + size // 2 + 1) for c in range(x.shape[1])]
    sums = np.stack([squares[:, window].sum(1) for window in windows], 1)
    y = x / (bias + alpha / size * sums) ** beta
    return rounded_case("LRN", [x], y, 13, size=size, alpha=alpha, beta=beta, bias=bias)


@pytest.mark.parametrize(
    "generator", [max_pool, average_pool, lp_pool, global_pool, max_unpool, col2im, lrn]
)
def test_pooling(generator, tmp_path):
    assert_family_holds(draw_cases(generator, 60), tmp_path, least_ok=0.3)
