"""The quantised operators, against the specification's formulas in numpy."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from reference.harness import (
    assert_no_false_alarm,
    assert_reference_matches,
    choose,
    draw_cases,
    node_case,
    random_array,
    random_axis,
    random_shape,
    roughened,
)
from scipy.signal import correlate

INTEGERS = [np.uint8, np.int8, np.uint16, np.int16, ml_dtypes.uint4, ml_dtypes.int4]
INTEGERS += [ml_dtypes.uint2, ml_dtypes.int2]
FLOATS = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2fnuz, ml_dtypes.float4_e2m1fn]


def codes(rng, shape, dtype):
    if dtype in FLOATS:
        return random_array(rng, shape, dtype)
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def scales(rng, shape, dtype=np.float32):
    return np.asarray(rng.uniform(0.01, 0.1, shape)).astype(dtype)


def quantized(steps, zero, dtype):
    if dtype in FLOATS:
        largest = float(ml_dtypes.finfo(dtype).max)
        return np.asarray(np.clip(steps, -largest, largest)).astype(dtype)
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(np.clip(np.rint(steps) + zero, limits.min, limits.max)).astype(dtype)


def granularity(rng, shape):
    """The shape of the scale, the node's attributes, and how the scale is spread over `shape`."""
    if not shape or rng.random() < 0.3:
        return [], {}, lambda p: p.astype(float)
    axis, block = random_axis(rng, len(shape)), choose(rng, 0, 0, 2, 3)
    own = list(shape) if block else [1] * len(shape)
    own[axis] = -(-shape[axis] // (block or 1))

    def spread(p):
        return p.astype(float).reshape(own).take(np.arange(shape[axis]) // (block or 1), axis)

    return own if block else [shape[axis]], {"axis": axis, "block_size": block}, spread


def operands(rng):
    shape, dtype = random_shape(rng), choose(rng, *INTEGERS[:2], *INTEGERS, *FLOATS)
    own, attributes, spread = granularity(rng, shape)
    scale = scales(rng, own, choose(rng, np.float32, np.float32, np.float16))
    zero = np.zeros(own, dtype) if dtype in FLOATS else codes(rng, own, dtype)
    if rng.random() < 0.3:
        return shape, dtype, scale, None, attributes, spread(scale), 0
    return shape, dtype, scale, zero, attributes, spread(scale), spread(zero)


def quantize_linear(rng):
    shape, dtype, scale, zero, attributes, each_scale, each_zero = operands(rng)
    x = np.asarray(rng.standard_normal(shape) * choose(rng, 0.1, 10)).astype(scale.dtype)
    if zero is None:
        attributes["output_dtype"] = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    expected = quantized(x.astype(float) / each_scale, each_zero, dtype)
    faults = {
        "it truncates quotients of float16": x.dtype == np.float16,
        "it misplaces 2-bit results along an axis": "int2" in np.dtype(dtype).name and scale.ndim,
        "it crashes on empty blocks": x.size == 0 and attributes.get("block_size"),
    }
    fault = next((text for text, applies in faults.items() if applies), "")
    return node_case(
        "QuantizeLinear", [x, scale, zero], expected, 25, ort_fault=fault, **attributes
    )


def dequantize_linear(rng):
    shape, dtype, scale, zero, attributes, each_scale, each_zero = operands(rng)
    x = codes(rng, shape, dtype)
    expected = np.asarray((x.astype(float) - each_zero) * each_scale).astype(scale.dtype)
    return node_case("DequantizeLinear", [x, scale, zero], expected, 25, **attributes)


def dynamic_quantize_linear(rng):
    x = np.asarray(
        random_array(rng, random_shape(rng, empty=0)) + np.float32(choose(rng, -3, 0, 3))
    )
    low, high = min(float(x.min()), 0), max(float(x.max()), 0)
    scale = (high - low) / 255
    zero = quantized(-low / scale, 0, np.uint8)
    expected = (quantized(x.astype(float) / scale, zero, np.uint8), np.float32(scale), zero)
    return node_case("DynamicQuantizeLinear", [x], expected, 11)


def small_weights(rng, shape, dtype):
    """Processors without VNNI add pairs of products in 16 bits, which these cannot overflow."""
    return np.asarray(codes(rng, shape, dtype) // 2)


def requantized(rng, op, sums, a, b, b_scale_shape, *more, **attributes):
    """`a` and `b` are each a tensor and its zero point."""
    a_scale, b_scale = scales(rng, []), scales(rng, b[1].shape)
    y_scale, y_zero = np.asarray(scales(rng, []) * 20), codes(rng, [], a[0].dtype.type)
    factor = float(a_scale) * b_scale.astype(float).reshape(b_scale_shape) / float(y_scale)
    expected = quantized(sums * factor, y_zero, y_zero.dtype.type)
    inputs = [a[0], a_scale, a[1], b[0], b_scale, b[1], y_scale, y_zero, *more]
    return node_case(op, inputs, expected, **attributes)


def product_types(rng):
    return choose(rng, (np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))


def matmul(rng):
    (m, k, n), (a_type, b_type) = random_shape(rng, 3, 3, empty=0), product_types(rng)
    batch = random_shape(rng, 0, 3)
    a = codes(rng, choose(rng, [*batch, m, k], [*batch, m, k], [k]), a_type)
    b = small_weights(rng, [*(choose(rng, size, 1) for size in batch[1:]), k, n], b_type)
    a_zero = codes(rng, [], a_type)
    b_zero = small_weights(rng, choose(rng, [], [n]) if b.ndim == 2 else [], b_type)
    sums = (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
    if rng.random() < 0.5:
        return node_case("MatMulInteger", [a, b, a_zero, b_zero], sums)
    return requantized(rng, "QLinearMatMul", sums, (a, a_zero), (b, b_zero), b_zero.shape)


def matmul_with_a_zero_point_per_row(rng):
    a, b = codes(rng, [3, 3], np.uint8), codes(rng, [3, 3], np.uint8)
    zero = codes(rng, choose(rng, [3], [3, 1]), np.uint8)
    return node_case("MatMulInteger", [a, b, zero], (a.astype(np.int32) - zero.reshape(3, 1)) @ b)


def convolution(rng):
    (n, c, m), (x_type, w_type) = random_shape(rng, 3, 3, empty=0), product_types(rng)
    rank, pad, stride = choose(rng, 1, 2, 2, 3), choose(rng, 0, 1), choose(rng, 1, 2)
    x = codes(rng, [n, c, *rng.integers(3, 6, rank)], x_type)
    w = small_weights(rng, [m, c, *rng.integers(1, 4, rank)], w_type)
    x_zero, w_zero = codes(rng, [], x_type), small_weights(rng, choose(rng, [], [], [m]), w_type)
    padded = np.pad(x.astype(np.int32) - x_zero, [(0, 0)] * 2 + [(pad, pad)] * rank)
    kernels = w.astype(np.int32) - w_zero.reshape([-1] + [1] * (rank + 1))
    sums = np.array([[correlate(one, k, "valid", "direct")[0] for k in kernels] for one in padded])
    sums = sums[(..., *[slice(None, None, stride)] * rank)]
    attributes = {"pads": [pad] * 2 * rank, "strides": [stride] * rank}
    if rng.random() < 0.5:
        return node_case("ConvInteger", [x, w, x_zero, w_zero], sums, **attributes)
    bias, channels = codes(rng, [m], np.int16).astype(np.int32), [-1] + [1] * rank
    sums = sums + bias.reshape(channels)
    return requantized(
        rng, "QLinearConv", sums, (x, x_zero), (w, w_zero), channels, bias, **attributes
    )


GENERATORS = [quantize_linear, dequantize_linear, dynamic_quantize_linear, matmul, convolution]


@pytest.mark.parametrize("generator", GENERATORS)
def test_matches_numpy_and_accepts_onnx_runtime(generator, tmp_path):
    cases = draw_cases(generator, 60)
    assert_reference_matches(cases, tmp_path)
    assert_no_false_alarm(cases + roughened(cases), tmp_path)


def test_a_zero_point_vector_of_the_left_matrix_runs_down_its_rows(tmp_path):
    assert_reference_matches(draw_cases(matmul_with_a_zero_point_per_row, 4), tmp_path)
