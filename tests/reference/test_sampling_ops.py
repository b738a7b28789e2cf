"""Operators that read an image at computed places, and box suppression."""

import math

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
from reference.numeric import assert_family_holds, by_onnx, float_type, onnx_case, rounded_case
from scipy import ndimage


def grid_sample(rng):
    rank, dtype = choose(rng, 1, 2, 2, 2, 3), float_type(rng)
    x = random_array(rng, [2, 2, *rng.integers(2, 7, rank)], dtype)
    grid = rng.uniform(-1, 1, [2, *rng.integers(1, 4, rank), rank]) * choose(rng, 1, 1.3, 4)
    grid = grid.astype(dtype)
    mode, corners = choose(rng, "nearest", "linear", "cubic"), int(rng.integers(2))
    padding = choose(rng, "zeros", "border", "reflection")
    options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    if mode == "cubic":
        # ONNX's Python reference rounds coordinates to float32.
        return onnx_case("GridSample", [x, grid], 20, atol=2e-5, **options)
    at = (grid[..., ::-1].astype(float) + 1) / 2 * (np.array(x.shape[2:]) - corners)
    at = np.moveaxis(at - (1 - corners) / 2, -1, 1)
    edge = {"zeros": "grid-constant", "border": "nearest"}.get(padding)
    how = {"order": int(mode == "linear"), "mode": edge or ("mirror" if corners else "reflect")}
    y = [
        [ndimage.map_coordinates(plane, places, **how) for plane in image]
        for image, places in zip(x.astype(float), at, strict=True)
    ]
    opset = 16 if rank == 2 and mode == "linear" and rng.random() < 0.5 else 20
    options["mode"] = "bilinear" if opset == 16 else mode
    return rounded_case("GridSample", [x, grid], np.array(y), opset, **options)


def affine_grid(rng):
    rank, corners = choose(rng, 2, 3), int(rng.integers(2))
    theta = random_array(rng, [2, rank, rank + 1], float_type(rng))
    size = [int(n) for n in rng.integers(2, 40 if rank == 2 else 9, rank)]
    lines = [np.linspace(-1, 1, n) * (1 if corners else (n - 1) / n) for n in size]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(size)], -1)
    y = np.einsum("...k,njk->n...j", points, theta.astype(float))
    return rounded_case("AffineGrid", [theta, ints([2, 1, *size])], y, 20, align_corners=corners)


def deform_conv(rng):
    groups, offset_groups = (int(n) for n in rng.integers(1, 3, 2))
    kernel, strides, dilations = (rng.integers(1, 3, 2) for _ in range(3))
    size, pads = rng.integers(3, 6, 2), rng.integers(0, 2, 4)
    output = (size + pads[:2] + pads[2:] - (kernel - 1) * dilations - 1) // strides + 1
    x, w = random_array(rng, [2, 4, *size]), random_array(rng, [2, 4 // groups, *kernel])
    offsets = random_array(rng, [2, offset_groups, *kernel, 2, *output])
    mask, bias = random_array(rng, [2, offset_groups, *kernel, *output]), random_array(rng, [2])
    masked, biased = rng.random(2) < 0.5
    y = np.zeros([2, 2, *output]) + biased * bias[:, None, None]
    corners = np.indices(output) * strides[:, None, None] - pads[:2, None, None]
    for n, f, c, *tap in np.ndindex(2, *w.shape):
        channel = c + (f if groups == 2 else 0) * 2
        own = (n, channel * offset_groups // 4, *tap)
        at = corners + (tap * dilations)[:, None, None] + offsets[own].astype(float)
        read = ndimage.map_coordinates(
            x[n, channel].astype(float), at, order=1, mode="grid-constant"
        )
        y[n, f] += read * w[(f, c, *tap)] * (mask[own] if masked else 1)
    inputs = [x, w, offsets.reshape(2, -1, *output), bias if biased else None]
    inputs.append(mask.reshape(2, -1, *output) if masked else None)
    options = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads.tolist()}
    return rounded_case(
        "DeformConv", inputs, y, group=groups, offset_group=offset_groups, **options
    )


def draw_regions(rng, count):
    corners = rng.uniform(-3, 10, [count, 2])
    return np.hstack([corners, corners + rng.uniform(0, 9, [count, 2])]).astype(np.float32)


def roi_align(rng):
    x, count = random_array(rng, [2, 2, 9, 11]), choose(rng, 0, *[1, 3] * 5)
    regions, images = draw_regions(rng, count), rng.integers(0, 2, count)
    bins, ratio, scale = rng.integers(1, 4, 2), int(rng.integers(3)), choose(rng, 1.0, 0.5, 0.75)
    opset, mode = choose(rng, 10, 16, 16), choose(rng, "avg", "avg", "max")
    half = opset == 16 and rng.random() < 0.7
    y = np.zeros([count, 2, *bins])
    for r, c in np.ndindex(count, 2):
        start, end = regions[r].astype(float).reshape(2, 2)[:, ::-1] * scale - half / 2
        step = np.maximum(end - start, 0 if half else 1) / bins
        samples = np.full(2, ratio) if ratio else np.ceil(step).astype(int)
        at = start + step * (np.moveaxis(np.indices(bins * samples), 0, -1) + 0.5) / samples
        plane = x[images[r], c].astype(float)
        read = ndimage.map_coordinates(plane, np.moveaxis(at, -1, 0), order=1, mode="nearest")
        read *= ((at >= -1) & (at <= plane.shape)).all(-1)
        by_bin = read.reshape(bins[0], samples[0], bins[1], samples[1])
        y[r, c] = by_bin.mean((1, 3)) if mode == "avg" else by_bin.max((1, 3))
    options = {"output_height": int(bins[0]), "output_width": int(bins[1]), "mode": mode}
    options |= {"sampling_ratio": ratio, "spatial_scale": scale}
    if opset == 16 and not half:
        options["coordinate_transformation_mode"] = "output_half_pixel"
    return rounded_case("RoiAlign", [x, regions, images], y, opset, **options)


def max_roi_pool(rng):
    x, bins = random_array(rng, [2, 2, 9, 11]), [int(n) for n in rng.integers(1, 5, 2)]
    regions = np.hstack([rng.integers(0, 2, [3, 1]), draw_regions(rng, 3)]).astype(np.float32)
    scale, y = choose(rng, 1.0, 0.5), np.zeros([3, 2, *bins])
    for r, i, j in np.ndindex(3, *bins):
        left, top, right, bottom = np.rint(regions[r, 1:] * scale).astype(int)
        cuts = [
            slice(max(0, first + k * size // n), max(0, first + math.ceil((k + 1) * size / n)))
            for k, n, first, size in [
                (i, bins[0], top, bottom - top + 1),
                (j, bins[1], left, right - left + 1),
            ]
        ]
        cells = x[(int(regions[r, 0]), ..., *cuts)]
        y[r, :, i, j] = cells.max((1, 2)) if cells.size else 0
    return rounded_case("MaxRoiPool", [x, regions], y, 21, pooled_shape=bins, spatial_scale=scale)


@pytest.mark.parametrize("generator", [grid_sample, affine_grid, roi_align, max_roi_pool])
def test_sampling(generator, tmp_path):
    assert_family_holds(draw_cases(generator, 60), tmp_path, least_ok=0.3)


def test_deform_conv(tmp_path):
    # ONNX Runtime has no kernel for it before 1.25.
    assert_family_holds(draw_cases(deform_conv, 20), tmp_path, least_ok=0)


def test_non_max_suppression(tmp_path):
    def draw(rng):
        count, centred = int(rng.integers(1, 30)), int(rng.integers(2))
        boxes = rng.uniform(0.1, 3, [2, count, 4]).astype(np.float32)
        limits = [ints([rng.integers(1, 9)]), *rng.uniform(0, 0.7, [2, 1]).astype(np.float32)]
        inputs = [boxes, random_array(rng, [2, 3, count]), *limits]
        (rows,) = by_onnx("NonMaxSuppression", inputs, 11, center_point_box=centred)
        return node_case("NonMaxSuppression", inputs, rows.reshape(-1, 3), center_point_box=centred)

    cases = draw_cases(draw, 30)
    assert_reference_matches(cases, tmp_path)
    assert_no_false_alarm(cases, tmp_path, least_ok=0.9)
