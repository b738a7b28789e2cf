"""Operators that order, search and filter, against numpy."""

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
    roughened,
)


def with_ties(
    rng, least_rank=1, empty=0.1, dtypes=("f4", "f4", "f2", "f8", "i4", "i8", "u1", "u8")
):
    """Drawn from a few values. The integers among them differ by less than a double can tell."""
    dtype = np.dtype(choose(rng, *dtypes))
    pool = random_array(rng, [3], dtype)
    pool = np.concatenate(
        [pool, np.array([0, -0.0], dtype), pool ^ 1 if dtype.kind in "iu" else -pool]
    )
    return np.asarray(rng.choice(pool, random_shape(rng, least_rank, empty=empty)))


def filled_axis(rng, x, negative=True):
    axis = random_axis(rng, x.ndim, negative)
    return (x, axis) if x.shape[axis] else (x.sum(axis, x.dtype, keepdims=True), axis)


def arg_extreme(rng):
    op, find = choose(rng, ("ArgMax", np.argmax), ("ArgMin", np.argmin))
    opset, keepdims = choose(rng, 7, 11, 13, 13), choose(rng, 0, 1)
    x, axis = filled_axis(rng, with_ties(rng), opset > 7)
    last = choose(rng, 0, 1) if opset > 11 else None
    found = find(np.flip(x, axis) if last else x, axis, keepdims=bool(keepdims))
    expected = ints(x.shape[axis] - 1 - found if last else found)
    fault = "it ignores a negative axis of an empty tensor" * (x.size == 0 and axis < 0)
    attributes = {"axis": axis, "keepdims": keepdims, "select_last_index": last}
    return node_case(op, [x], expected, opset, ort_fault=fault, **attributes)


def hardmax(rng):
    x, opset = with_ties(rng, empty=0, dtypes=["f4", "f4", "f2"]), choose(rng, 11, 13)
    axis = random_axis(rng, x.ndim)
    lines, along = (x, axis) if opset > 11 else (x.reshape(int(np.prod(x.shape[:axis])), -1), 1)
    expected = np.zeros_like(lines)
    np.put_along_axis(expected, lines.argmax(along, keepdims=True), 1, along)
    return node_case("Hardmax", [x], expected.reshape(x.shape), opset, axis=axis)


def top_k(rng):
    opset = choose(rng, 9, 10, 11, 24)
    x = with_ties(rng) if opset > 10 else with_ties(rng, dtypes=["f4"])
    x, axis = filled_axis(rng, x, opset > 10)
    k, largest = int(rng.integers(1, x.shape[axis] + 1)), choose(rng, 0, 1) if opset > 10 else None
    keys = x.astype(object) * (1 if largest == 0 else -1)
    order = np.argsort(keys, axis, kind="stable").take(range(k), axis)
    expected = (np.take_along_axis(x, order, axis), order)
    if opset < 10:
        return node_case("TopK", [x], expected, opset, axis=axis, k=k)
    return node_case("TopK", [x, ints([k])], expected, opset, axis=axis, largest=largest)


def non_zero(rng):
    x = with_ties(rng, 0)
    fault = "it gives a scalar one row of indices, not none" if x.ndim == 0 else ""
    return node_case("NonZero", [x], np.argwhere(x).T, choose(rng, 9, 13), ort_fault=fault)


def compress(rng):
    x = with_ties(rng)
    axis = choose(rng, None, random_axis(rng, x.ndim))
    size = x.size if axis is None else x.shape[axis]
    condition = rng.random(max(size - rng.integers(2), 0)) < 0.6
    return node_case("Compress", [x, condition], np.compress(condition, x, axis), axis=axis)


def unique(rng):
    x, in_order = np.abs(with_ties(rng, empty=0, dtypes=["f4", "i8"])), choose(rng, 0, 1)
    axis = choose(rng, None, random_axis(rng, x.ndim))
    values, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    order = np.arange(len(firsts)) if in_order else np.argsort(firsts)
    expected = (
        values.take(order, axis),
        firsts[order],
        np.argsort(order)[inverse.ravel()],
        counts[order],
    )
    return node_case("Unique", [x], expected, axis=axis, sorted=in_order)


GENERATORS = [arg_extreme, hardmax, top_k, non_zero, compress, unique]


@pytest.mark.parametrize("generator", GENERATORS)
def test_matches_numpy_and_accepts_onnx_runtime(generator, tmp_path):
    cases = draw_cases(generator, 50)
    assert_reference_matches(cases, tmp_path)
    assert_no_false_alarm(cases + roughened(cases), tmp_path)
