"""Resize and Upsample, against one dense interpolation matrix for each axis."""

import math
from fractions import Fraction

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
)
from reference.numeric import assert_family_holds, float_type, onnx_case, rounded_case

HALF = Fraction(1, 2)
TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
NEAREST = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda at: math.ceil(at - HALF),
    "round_prefer_ceil": lambda at: math.floor(at + HALF),
}


def source(transform, i, size, resized, scale, start, end):
    centred = (i + HALF) / scale - HALF
    along = Fraction(i, resized - 1) if resized > 1 else None
    return {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + size * HALF * (1 - resized / (size * scale)),
        "pytorch_half_pixel": centred if resized > 1 else 0,
        "tf_half_pixel_for_nn": centred + HALF,
        "align_corners": (along or 0) * (size - 1),
        "asymmetric": i / scale,
        "tf_crop_and_resize": (start + (HALF if along is None else along) * (end - start))
        * (size - 1),
    }[transform]


def weights(at, size, scale, options):
    row = np.zeros(size)
    if options["mode"] == "nearest":
        row[np.clip(NEAREST[options["nearest_mode"]](at), 0, size - 1)] = 1
        return row
    pixels = np.arange(-4 * size - 8, 5 * size + 8)
    d = abs(pixels - float(at)) * (min(1, float(scale)) if options.get("antialias") else 1)
    a = options.get("cubic_coeff_a") or -0.75
    near, far = np.polyval([a + 2, -a - 3, 0, 1], d), np.polyval([a, -5 * a, 8 * a, -4 * a], d)
    cubic = np.where(d <= 1, near, far * (d < 2))
    taps = cubic if options["mode"] == "cubic" else np.maximum(0, 1 - d)
    if options.get("exclude_outside"):
        taps *= (pixels >= 0) & (pixels < size)
    np.add.at(row, np.clip(pixels, 0, size - 1), taps / (taps.sum() or 1))
    return row


def resized(x, axes, sizes, scales, roi, options):
    y, outside = x.astype(float), np.zeros([1] * x.ndim, bool)
    transform = options["coordinate_transformation_mode"]
    for k, axis in enumerate(axes):
        size, ends = x.shape[axis], (Fraction(float(roi[k])), Fraction(float(roi[len(axes) + k])))
        at = [source(transform, i, size, sizes[k], scales[k], *ends) for i in range(sizes[k])]
        matrix = np.reshape([weights(a, size, scales[k], options) for a in at], (-1, size))
        y = np.moveaxis(np.tensordot(matrix, y, (1, axis)), 0, axis)
        beyond = [transform == "tf_crop_and_resize" and not 0 <= a <= size - 1 for a in at]
        outside = outside | np.moveaxis(np.array(beyond, bool, ndmin=x.ndim), -1, axis)
    return np.where(outside, options.get("extrapolation_value") or 0, y)


def draw_options(rng, mode):
    options = {"mode": mode}
    options["coordinate_transformation_mode"] = choose(rng, *TRANSFORMS, "tf_crop_and_resize")
    options["extrapolation_value"] = choose(rng, None, 7.0)
    if mode == "nearest":
        return options | {"nearest_mode": choose(rng, *NEAREST)}
    options["antialias"] = choose(rng, 0, 0, 1)
    options["exclude_outside"] = int(mode == "cubic" and rng.random() < 0.5)
    return options | {"cubic_coeff_a": choose(rng, None, -0.5)}


def ort_fault(scales, options):
    if options["coordinate_transformation_mode"] == "tf_crop_and_resize" and 1 in scales:
        return "it ignores the region along an axis whose scale is 1"
    return ""


def resize(rng, mode, dtype=None):
    spatial = [int(n) for n in rng.integers(1, 12, choose(rng, 1, 2, 2, 2, 2, 3))]
    leading = [choose(rng, 0, *[1, 2] * 9), 2] if rng.random() < 0.7 else []
    x = random_array(rng, leading + spatial, dtype or float_type(rng))
    axes = [int(axis) for axis in len(leading) + rng.permutation(len(spatial))]
    options = draw_options(rng, mode)
    crops = options["coordinate_transformation_mode"] == "tf_crop_and_resize"
    roi = np.repeat([0.0, 1.0], len(axes)) + crops * rng.uniform(-0.3, 0.3, 2 * len(axes))
    inputs = [x, roi.astype(np.float32) if crops else None, None, None]
    if rng.random() < 0.5 and not crops:
        inputs[2] = rng.choice([0.5, 0.6, 0.75, 1, 1.5, 1.7, 2, 3], len(axes)).astype(np.float32)
        scales = [Fraction(float(scale)) for scale in inputs[2]]
        sizes = [int(np.float32(x.shape[a]) * s) for a, s in zip(axes, inputs[2], strict=True)]
    else:
        inputs[3] = rng.integers(1, 16, len(axes))
        scales = [Fraction(int(n), x.shape[a]) for a, n in zip(axes, inputs[3], strict=True)]
        policy = choose(rng, None, None, "not_larger", "not_smaller" if x.size < 200 else None)
        if policy:
            options["keep_aspect_ratio_policy"] = policy
            scales = [(min if policy == "not_larger" else max)(scales)] * len(axes)
        sizes = [int(x.shape[a] * s + HALF) for a, s in zip(axes, scales, strict=True)]
    y = resized(x, axes, sizes, scales, roi.astype(np.float32), options)
    fault = ort_fault(scales, options)
    if x.dtype.kind != "f":
        y = np.clip(np.rint(y), 0, 255).astype(x.dtype)
    return rounded_case("Resize", inputs, y, 19, ort_fault=fault, axes=axes, **options)


def early_resize(rng):
    op, opset = choose(rng, ("Upsample", 7), ("Upsample", 9), ("Resize", 10), ("Resize", 11))
    x = random_array(rng, [1, 2, *rng.integers(2, 8, 2)])
    scales = np.array([1, 1, *rng.choice([1.5, 2, 2.25, 3], 2)], np.float32)
    options = {"mode": choose(rng, "nearest", "linear"), "nearest_mode": "floor"}
    options["coordinate_transformation_mode"] = "asymmetric"
    inputs, attributes = [x, scales], {"mode": options["mode"]}
    if opset == 7:
        inputs, attributes["scales"] = [x], scales.tolist()
    if opset == 11:
        options |= {"mode": "nearest", "coordinate_transformation_mode": "tf_half_pixel_for_nn"}
        inputs, attributes = [x, scales[:0], scales], options
    sizes, exact = (scales * x.shape).astype(int)[2:], [Fraction(float(s)) for s in scales[2:]]
    y = resized(x, [2, 3], sizes, exact, [0, 0, 1, 1], options)
    return rounded_case(op, inputs, y, opset, **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(mode, tmp_path):
    assert_family_holds(draw_cases(lambda rng: resize(rng, mode), 100), tmp_path, least_ok=0.3)


def test_early_opsets(tmp_path):
    assert_family_holds(draw_cases(early_resize, 40), tmp_path)


def test_integers_may_be_rounded_either_way(tmp_path):
    cases = draw_cases(lambda rng: resize(rng, choose(rng, "nearest", "linear"), np.uint8), 60)
    assert_no_false_alarm(cases, tmp_path, least_ok=0.3)
    x = np.array([[0, 10, 255]], np.uint8)
    y = np.array([[0, 3, 7, 10, 92, 173, 255]], np.uint8)
    options = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    case = node_case("Resize", [x, None, None, ints([1, 7])], y, 19, **options)
    assert_reference_matches([case], tmp_path)


def test_wide_images_agree_with_onnx_and_raise_no_alarm(tmp_path):
    def wide(rng):
        x = random_array(rng, [1, 1, 2, int(rng.integers(100, 400))])
        sizes = ints([1, 1, 3, int(rng.integers(50, 900))])
        options = {"mode": choose(rng, "linear", "cubic"), "antialias": int(rng.integers(2))}
        options["coordinate_transformation_mode"] = choose(rng, *TRANSFORMS)
        return onnx_case("Resize", [x, None, None, sizes], 19, atol=1e-5, **options)

    cases = draw_cases(wide, 20)
    assert_reference_matches(cases, tmp_path)
    assert_no_false_alarm(cases, tmp_path, least_ok=0.9)
