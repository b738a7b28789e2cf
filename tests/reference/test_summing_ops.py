"""Reductions, products, convolutions and normalisations, against numpy and scipy in float64."""

import itertools

import numpy as np
import pytest
from reference.harness import (
    assert_no_false_alarm,
    assert_reference_matches,
    choose,
    draw_cases,
    ints,
    node_case,
    random_array,
    random_axis,
    random_shape,
)
from scipy import special

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def single(values):
    return np.asarray(values, np.float32)


REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceMax": lambda x, **how: np.max(x, initial=-np.inf, **how),
    "ReduceMin": lambda x, **how: np.min(x, initial=np.inf, **how),
    "ReduceL1": lambda x, **how: np.sum(abs(x), **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "ReduceSumSquare": lambda x, **how: np.sum(x * x, **how),
    "ReduceLogSum": lambda x, **how: np.log(np.sum(x, **how)),
    "ReduceLogSumExp": lambda x, **how: np.log(np.sum(np.exp(x), **how)),
}


def reduction(rng):
    op = choose(rng, *REDUCTIONS)
    shape = random_shape(rng)
    if shape and rng.random() < 0.3:
        shape[rng.integers(len(shape))] = choose(rng, 17, 300 if op != "ReduceProd" else 9)
    x = random_array(rng, shape)
    axes = [int(a - choose(rng, 0, x.ndim)) for a in rng.permutation(x.ndim)[: rng.integers(4)]]
    keep = choose(rng, 0, 1)
    exact = single(REDUCTIONS[op](x.astype(float), axis=tuple(axes) or None, keepdims=bool(keep)))
    fault = (
        "it ignores negative axes of an empty tensor"
        if not x.size and min(axes, default=0) < 0
        else ""
    )
    if rng.random() < 0.5:
        return node_case(op, [x], exact, 11, ort_fault=fault, axes=axes or None, keepdims=keep)
    return node_case(
        op, [x, ints(axes) if axes else None], exact, 18, ort_fault=fault, keepdims=keep
    )


def integer_sums(rng):
    dtype = choose(rng, np.int32, np.int64)
    x = np.asarray(random_array(rng, random_shape(rng, 1, empty=0), dtype) >> 4)
    axis = random_axis(rng, x.ndim)
    op, function = choose(
        rng, ("ReduceSum", np.sum), ("ReduceMax", np.max), ("ReduceMin", np.min), ("MatMul", None)
    )
    if op != "MatMul":
        return node_case(op, [x, ints([axis])], function(x, axis, keepdims=True).astype(dtype))
    w = rng.integers(-3, 4, (x.shape[-1], 3)).astype(dtype)
    return node_case(op, [x, w], x @ w)


def cumulative_sum(rng):
    x = random_array(rng, random_shape(rng, 1), choose(rng, np.float32, np.int64))
    axis, exclusive, reverse = random_axis(rng, x.ndim), choose(rng, 0, 1), choose(rng, 0, 1)
    terms = x.astype(float) if x.dtype == np.float32 else x
    sums = (
        np.flip(np.cumsum(np.flip(terms, axis), axis), axis) if reverse else np.cumsum(terms, axis)
    )
    expected = (sums - terms * exclusive).astype(x.dtype)
    return node_case("CumSum", [x, ints(axis)], expected, exclusive=exclusive, reverse=reverse)


def softmax(rng):
    op, function = choose(rng, ("Softmax", special.softmax), ("LogSoftmax", special.log_softmax))
    x = random_array(rng, random_shape(rng, 1)) * np.float32(choose(rng, 1, 50))
    axis, opset = random_axis(rng, x.ndim), choose(rng, 11, 13)
    axes = axis if opset == 13 else tuple(range(axis % x.ndim, x.ndim))
    return node_case(
        op, [x], single(function(x.astype(float), axes)) if x.size else x, opset, axis=axis
    )


def matrix_product(rng):
    large = rng.random() < 0.1  # several tiles along each axis
    m, k, n = (
        int(size) for size in (rng.integers(250, 420, 3) if large else rng.integers(0, 7, 3))
    )
    if rng.random() < 0.4:
        flip_a, flip_b, alpha, beta = (
            choose(rng, 0, 1),
            choose(rng, 0, 1),
            choose(rng, 1.0, 0.25),
            choose(rng, 1.0, -2.0),
        )
        a, b = random_array(rng, (m, k)), random_array(rng, (k, n))
        c = random_array(rng, choose(rng, (), (n,), (m, 1), (m, n)))
        exact = single(alpha * (a.astype(float) @ b) + beta * c.astype(float))
        inputs = [a.T if flip_a else a, b.T if flip_b else b, c]
        fault = "with no terms, beta is not applied" if k == 0 else ""
        return node_case(
            "Gemm",
            inputs,
            exact,
            ort_fault=fault,
            transA=flip_a,
            transB=flip_b,
            alpha=alpha,
            beta=beta,
        )
    batch = [] if large else random_shape(rng, 0, 3)
    left, right = (
        [choose(rng, 1, size) for size in batch[rng.integers(len(batch) + 1) :]] for _ in "ab"
    )
    a = random_array(rng, choose(rng, (k,), (*left, m, k), (*left, m, k)))
    b = random_array(rng, choose(rng, (k,), (*right, k, n), (*right, k, n)))
    fault = "with no terms, the output is left uninitialised" if k == 0 else ""
    return node_case("MatMul", [a, b], single(a.astype(float) @ b), ort_fault=fault)


def convolution(rng):
    rank, groups = int(rng.integers(1, 4)), choose(rng, 1, 1, 2, 3)
    large = rank == 2 and rng.random() < 0.2
    inward, outward = (int(size) for size in rng.integers(1, 4, 2) * (20 if large else 1))
    kernel, strides, dilations = (rng.integers(1, top, rank) for top in (4, 4, 3))
    reach = (kernel - 1) * dilations + 1
    pads = rng.integers(0, reach, (2, rank))
    size = reach + rng.integers(0, 25 if large else 5, rank)
    x = random_array(rng, (choose(rng, 1, 2, 3, 0), groups * inward, *size))
    bias = choose(rng, None, random_array(rng, groups * outward))
    attributes = {
        "group": groups,
        "strides": strides.tolist(),
        "dilations": dilations.tolist(),
        "pads": pads.ravel().tolist(),
    }
    taps = list(itertools.product(*map(range, kernel)))

    def window(tap, count):
        return (
            ...,
            *(
                slice(t * d, t * d + (n - 1) * s + 1, s)
                for t, d, n, s in zip(tap, dilations, count, strides, strict=True)
            ),
        )

    grouped = x.astype(float).reshape(len(x), groups, inward, *size)
    if rng.random() < 0.6:
        op, w = "Conv", random_array(rng, (groups * outward, inward, *kernel))
        padded = np.pad(grouped, [(0, 0)] * 3 + list(pads.T))
        out = (size + pads.sum(0) - reach) // strides + 1
        filters = w.reshape(groups, outward, inward, *kernel)
        y = sum(
            np.einsum("ngc...,gfc->ngf...", padded[window(tap, out)], filters[(..., *tap)])
            for tap in taps
        )
    else:
        op, w = "ConvTranspose", random_array(rng, (groups * inward, outward, *kernel))
        extra = rng.integers(0, strides)
        attributes["output_padding"] = extra.tolist()
        full = (size - 1) * strides + reach + extra
        y = np.zeros((len(x), groups, outward, *full))
        filters = w.reshape(groups, inward, outward, *kernel)
        for tap in taps:
            y[window(tap, size)] += np.einsum("ngc...,gcf->ngf...", grouped, filters[(..., *tap)])
        y = y[(..., *map(slice, pads[0], full - pads[1]))]
    y = y.reshape(len(x), groups * outward, *y.shape[3:])
    return node_case(
        op,
        [x, w, bias],
        single(y if bias is None else y + bias.reshape(-1, *[1] * rank)),
        **attributes,
    )


def standardised(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def normalization(rng):
    op = (
        choose(rng, "Batch", "Instance", "Layer", "RMS", "Group", "Lp", "MeanVariance")
        + "Normalization"
    )
    shape = [size + 1 for size in random_shape(rng, 3, empty=0)]
    shape[1] *= 2
    x = random_array(rng, shape) + np.float32(choose(rng, 0, 3))
    wide, epsilon, axis = x.astype(float), choose(rng, 2.0**-16, 0.125), random_axis(rng, x.ndim)
    trailing = tuple(range(axis % x.ndim, x.ndim))
    gain, bias, mean, variance = (random_array(rng, shape[1]) for _ in range(4))

    def lined_up(parameter):
        return parameter.astype(float).reshape(-1, *[1] * (x.ndim - 2))

    def channelwise(unit, *more, **attributes):
        y = single(unit * lined_up(gain) + lined_up(bias))
        return node_case(op, [x, gain, bias, *more], y, epsilon=epsilon, **attributes)

    if op == "BatchNormalization":
        unit = (wide - lined_up(mean)) / np.sqrt(lined_up(abs(variance)) + epsilon)
        return channelwise(unit, mean, abs(variance), opset=choose(rng, 7, 9, 15))
    if op == "InstanceNormalization":
        return channelwise(standardised(wide, tuple(range(2, x.ndim)), epsilon))
    if op == "GroupNormalization":
        return channelwise(
            standardised(wide.reshape(len(x), 2, -1), 2, epsilon).reshape(shape), num_groups=2
        )
    if op == "MeanVarianceNormalization":
        return node_case(op, [x], single(standardised(wide, (0, 1), 0)), 13, axes=[0, 1])
    if op == "LpNormalization":
        p = choose(rng, 1, 2)
        return node_case(
            op, [x], single(wide / np.linalg.norm(wide, p, axis, True)), p=p, axis=axis
        )
    gain, bias = (random_array(rng, shape[axis:]) for _ in range(2))
    if op == "RMSNormalization":
        y = wide / np.sqrt((wide**2).mean(trailing, keepdims=True) + epsilon) * gain
        return node_case(op, [x, gain], single(y), 23, axis=axis, epsilon=epsilon)
    inverse = 1 / np.sqrt(wide.var(trailing, keepdims=True) + epsilon)
    outputs = (
        standardised(wide, trailing, epsilon) * gain + bias,
        wide.mean(trailing, keepdims=True),
        inverse,
    )
    return node_case(op, [x, gain, bias], tuple(map(single, outputs)), axis=axis, epsilon=epsilon)


FAMILIES = [reduction, cumulative_sum, softmax, matrix_product, convolution, normalization]


@pytest.mark.parametrize("family", [*FAMILIES, integer_sums])
def test_reference_matches_numpy(family, tmp_path):
    assert_reference_matches(draw_cases(family, 120), tmp_path, rtol=2e-7, atol=1e-12)


@pytest.mark.parametrize("family", FAMILIES)
def test_onnx_runtime_raises_no_false_alarm(family, tmp_path):
    assert_no_false_alarm(draw_cases(family, 120), tmp_path)
