"""Operators that make, reshape, cut, gather and scatter tensors, against numpy."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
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

DTYPES = ["f4", "f4", "f4", "f2", "f8", "i1", "u1", "i2", "i4", "i8", "u8", "?"]
BIG = np.iinfo(np.int64)


def tensor(rng, least_rank=0, most_rank=5, empty=0.1, dtypes=DTYPES):
    shape = random_shape(rng, least_rank, most_rank, empty)
    return random_array(rng, shape, choose(rng, *dtypes))


def some_axes(rng, rank, least=1, negative=True):
    axes = rng.permutation(rank)[: rng.integers(least, rank + 1)]
    return [int(axis - rank * (negative and rng.random() < 0.5)) for axis in axes]


def constant(rng):
    x = tensor(rng)
    name, value, expected = choose(
        rng,
        ("value", x, x),
        ("value_int", -(2**60) - 1, ints(-(2**60) - 1)),
        ("value_ints", [3, -1], ints([3, -1])),
        ("value_float", 0.1, np.float32(0.1)),
        ("value_floats", [0.1, -2.0], np.float32([0.1, -2])),
    )
    return node_case("Constant", [], expected, **{name: value})


def constant_of_shape(rng):
    shape = random_shape(rng)
    value = choose(rng, None, random_array(rng, [1], choose(rng, *DTYPES)))
    expected = np.full(shape, np.float32(0) if value is None else value[0])
    return node_case("ConstantOfShape", [ints(shape)], expected, choose(rng, 9, 21), value=value)


def shape_and_size(rng):
    x = tensor(rng)
    if rng.random() < 0.3:
        return node_case("Size", [x], ints(x.size))
    start, end = (choose(rng, None, int(rng.integers(-7, 8))) for _ in range(2))
    return node_case("Shape", [x], ints(x.shape[start:end]), start=start, end=end)


def eye_like(rng):
    x, k = tensor(rng, 2, 2), int(rng.integers(-5, 6))
    to = np.dtype(choose(rng, "f4", "i8", "f8"))
    expected = np.eye(*x.shape, k, to)
    return node_case("EyeLike", [x], expected, 9, k=k, dtype=helper.np_dtype_to_tensor_dtype(to))


def number_range(rng):
    dtype = np.dtype(choose(rng, "f4", "f8", "i2", "i4", "i8"))
    start, limit = rng.uniform(-60, 60, 2).astype(dtype)
    delta = dtype.type(choose(rng, -1, 1) * rng.uniform(0.05 if dtype.kind == "f" else 1, 4))
    expected = np.arange(float(start), float(limit), float(delta)).astype(dtype)
    return node_case("Range", [start, limit, delta], expected, 11, tolerance={"atol": 4e-6})


def reshape(rng):
    x = tensor(rng)
    shape = [int(n) for n in rng.permutation([*x.shape, 1])]
    expected = x.reshape(shape)
    if x.size == 0:
        return node_case("Reshape", [x, ints(shape)], expected, allowzero=1)
    for axis in range(x.ndim):
        if shape[axis] == x.shape[axis] and rng.random() < 0.5:
            shape[axis] = 0
    if rng.random() < 0.5:
        shape[rng.integers(len(shape))] = -1
    return node_case("Reshape", [x, ints(shape)], expected, choose(rng, 7, 13, 25))


def flatten(rng):
    x = tensor(rng)
    axis = int(rng.integers(-x.ndim, x.ndim + 1))
    shape = [int(np.prod(x.shape[:axis])), int(np.prod(x.shape[axis:]))]
    return node_case("Flatten", [x], x.reshape(shape), axis=axis)


def squeeze_and_unsqueeze(rng):
    x, opset = tensor(rng, 0, 3), choose(rng, 7, 11, 13, 25)
    rank = x.ndim + int(rng.integers(1, 3))
    axes = some_axes(rng, rank, rank, opset > 7)[: rank - x.ndim]
    raised = np.expand_dims(x, tuple(axes))
    if rng.random() < 0.2:
        return node_case("Squeeze", [raised], raised.squeeze(), opset)
    op, given, expected = choose(rng, ("Squeeze", raised, x), ("Unsqueeze", x, raised))
    if opset < 13:
        return node_case(op, [given], expected, opset, axes=axes)
    return node_case(op, [given, ints(axes)], expected, opset)


def transpose(rng):
    x = tensor(rng, dtypes=[*DTYPES, ml_dtypes.bfloat16, ml_dtypes.int4, ml_dtypes.float8_e5m2])
    perm = choose(rng, None, [int(axis) for axis in rng.permutation(x.ndim)] or None)
    return node_case("Transpose", [x], x.transpose(perm), perm=perm)


def expand(rng):
    full = random_shape(rng)
    own, asked = ([choose(rng, n, 1) for n in full[rng.integers(3) :]] for _ in range(2))
    x = random_array(rng, own, choose(rng, *DTYPES))
    expected = np.broadcast_to(x, np.broadcast_shapes(own, asked))
    return node_case("Expand", [x, ints(asked)], expected, choose(rng, 8, 13))


def tile(rng):
    x = tensor(rng)
    repeats = [choose(rng, 0, 1, 1, 1, 2, 2, 2, 3) for _ in x.shape]
    return node_case("Tile", [x, ints(repeats)], np.tile(x, repeats), choose(rng, 7, 13))


def depth_and_space(rng):
    (n, c, h, w), b = random_shape(rng, 4, 4), int(rng.integers(1, 4))
    op, mode = choose(rng, ("DepthToSpace", "DCR"), ("DepthToSpace", "CRD"), ("SpaceToDepth", None))
    space = random_array(rng, [n, c, h * b, w * b])
    depth = np.zeros([n, c * b * b, h, w], np.float32)
    for k, i, j in np.ndindex(c, b, b):
        channel = (k * b + i) * b + j if mode == "CRD" else (i * b + j) * c + k
        depth[:, channel] = space[:, k, i::b, j::b]
    given, expected = (depth, space) if mode else (space, depth)
    return node_case(op, [given], expected, blocksize=b, mode=mode)


def dropout(rng):
    x = tensor(rng, dtypes=["f4", "f2"])
    steering = choose(rng, [], [np.float32(0.3), np.False_], [np.float32(0), np.True_])
    return node_case("Dropout", [x, *steering], (x, np.ones(x.shape, bool)), choose(rng, 12, 22))


def concat_and_split(rng):
    x, opset = tensor(rng, 1), choose(rng, 11, 13, 18)
    axis = random_axis(rng, x.ndim)
    cuts = np.sort(rng.integers(0, x.shape[axis] + 1, rng.integers(4)))
    parts = np.split(x, cuts, axis)
    sizes = [part.shape[axis] for part in parts]
    if rng.random() < 0.5:
        return node_case("Concat", parts, x, opset, axis=axis)
    if opset < 13:
        return node_case("Split", [x], tuple(parts), opset, axis=axis, split=sizes)
    return node_case("Split", [x, ints(sizes)], tuple(parts), opset, axis=axis)


def split_evenly(rng):
    shape, count, opset = random_shape(rng, 1), int(rng.integers(1, 4)), choose(rng, 7, 13, 18)
    axis, each = random_axis(rng, len(shape), opset > 7), int(rng.integers(2, 5))
    shape[axis] = count * each - int(opset >= 18 and count > 1 and rng.random() < 0.5)
    x = random_array(rng, shape)
    parts = tuple(np.split(x, range(each, count * each, each), axis))
    return node_case(
        "Split", [x], parts, opset, axis=axis, num_outputs=count if opset > 13 else None
    )


def slice_(rng):
    x, opset = tensor(rng, 1), choose(rng, 9, 11, 13, 13)
    axes = some_axes(rng, x.ndim, negative=opset > 9)
    starts, ends, steps, expected = [], [], [], x
    for axis in axes:
        size = x.shape[axis]
        step = 1 if opset < 10 else choose(rng, 1, 1, 2, -1, -1, -2, BIG.max, BIG.min + 1)
        starts.append(choose(rng, int(rng.integers(-6, 7)), 0 if step > 0 else -1))
        ends.append(choose(rng, int(rng.integers(-6, 7)), BIG.max if step > 0 else BIG.min))
        steps.append(step)
        # Unlike numpy, the specification moves a start before the axis to 0 for either direction.
        taken = range(size)[max(starts[-1], -size) : ends[-1] : step]
        expected = expected.take(ints(taken), axis)
    if opset < 10:
        return node_case("Slice", [x], expected, opset, starts=starts, ends=ends, axes=axes)
    return node_case("Slice", [x, *map(ints, (starts, ends, axes, steps))], expected, opset)


def pad(rng):
    opset = choose(rng, 7, 11, 18, 19, 25)
    mode = choose(rng, "constant", "constant", "reflect", "edge", "wrap" if opset > 18 else "edge")
    x = tensor(rng, 1, 4, 0.1 * (mode == "constant"), ["f4"] if opset < 13 else DTYPES)
    axes = some_axes(rng, x.ndim) if opset >= 18 else list(range(x.ndim))
    widths, kept, pads = [(0, 0)] * x.ndim, [slice(None)] * x.ndim, []
    for axis in axes:
        size = x.shape[axis]
        before, after = int(rng.integers(-1 if size > 1 else 0, 6)), int(rng.integers(0, 6))
        pads.append(choose(rng, (before, after), (after, before)))
        widths[axis] = tuple(max(amount, 0) for amount in pads[-1])
        kept[axis] = slice(max(-pads[-1][0], 0), size + min(pads[-1][1], 0))
    fill = random_array(rng, [], x.dtype)
    options = {"constant_values": fill} if mode == "constant" else {}
    expected = np.pad(x[tuple(kept)], widths, mode, **options)
    flat = [pair[end] for end in (0, 1) for pair in pads]
    twice = any(max(pair) >= size for pair, size in zip(widths, x[tuple(kept)].shape, strict=True))
    fault = "it reads past the tensor to go round twice" * (mode in ("reflect", "wrap") and twice)
    attributes = {"mode": mode, "ort_fault": fault}
    if opset < 11:
        return node_case("Pad", [x], expected, opset, pads=flat, value=float(fill), **attributes)
    operands = [x, ints(flat), fill, ints(axes) if opset >= 18 else None]
    return node_case("Pad", operands, expected, opset, **attributes)


def center_crop_pad(rng):
    x = tensor(rng, 1, empty=0, dtypes=["f4", "i4"])
    axes = some_axes(rng, x.ndim)
    sizes, expected = [int(n) for n in rng.integers(1, 7, len(axes))], x
    for axis, size in zip(axes, sizes, strict=True):
        spare = size - x.shape[axis]
        widths = [(0, 0)] * x.ndim
        widths[axis] = (spare // 2, spare - spare // 2) if spare > 0 else (0, 0)
        expected = np.pad(expected, widths).take(np.arange(size) + max(-spare, 0) // 2, axis)
    return node_case("CenterCropPad", [x, ints(sizes)], expected, axes=axes)


def trilu(rng):
    x, k, upper = tensor(rng, 2), choose(rng, None, int(rng.integers(-5, 6))), choose(rng, 0, 1)
    expected = (np.triu if upper else np.tril)(x, k or 0)
    return node_case("Trilu", [x, None if k is None else ints(k)], expected, upper=upper)


def gather(rng):
    x = tensor(rng, 1, 4, empty=0)
    axis = random_axis(rng, x.ndim)
    size = x.shape[axis]
    indices = np.asarray(
        rng.integers(-size, size, random_shape(rng, 0, 2), choose(rng, "i4", "i8"))
    )
    return node_case("Gather", [x, indices], x.take(indices, axis), axis=axis)


def indices_along(rng, x, axis):
    """Random indices, and the element of x that each of them names."""
    shape = [int(rng.integers(1, n + 1)) for n in x.shape]
    shape[axis] = int(rng.integers(0, 7))
    indices = rng.integers(-x.shape[axis], x.shape[axis], shape)
    elements = list(np.indices(shape))
    elements[axis] = indices
    return indices, tuple(elements)


def gather_elements(rng):
    x = tensor(rng, 1, empty=0)
    axis = random_axis(rng, x.ndim)
    indices, elements = indices_along(rng, x, axis)
    return node_case("GatherElements", [x, indices], x[elements], axis=axis)


def index_tuples(rng, sizes, shape):
    return np.stack([rng.integers(-size, size, shape) for size in sizes], -1)


def gather_nd(rng):
    x = tensor(rng, 1, empty=0)
    batch = int(rng.integers(x.ndim))
    depth = int(rng.integers(1, x.ndim - batch + 1))
    shape = [*x.shape[:batch], *random_shape(rng, 0, 2)]
    indices = index_tuples(rng, x.shape[batch : batch + depth], shape)
    expected = x[(*np.indices(shape)[:batch], *np.moveaxis(indices, -1, 0))]
    return node_case("GatherND", [x, indices], expected, batch_dims=batch)


def scatter(rng):
    x = tensor(rng, 1, 4, empty=0, dtypes=["f4", "f4", "f8", "i4", "i8"])
    if rng.random() < 0.5:
        op, axis = "ScatterElements", random_axis(rng, x.ndim)
        indices, elements = indices_along(rng, x, axis)
    else:
        op, axis = "ScatterND", None
        indices = index_tuples(rng, x.shape[: rng.integers(1, x.ndim + 1)], random_shape(rng, 1, 2))
        elements = tuple(np.moveaxis(indices, -1, 0))
    combine = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
    reduction = choose(rng, None, None, *combine)
    if x.dtype.kind == "i":
        x = x % 9 - 4
    expected = x.astype(float)
    # Without a reduction, updates to one element have to agree.
    updates = (
        (3 * random_array(rng, x[elements].shape)).astype(x.dtype) if reduction else 2 - x[elements]
    )
    if reduction:
        combine[reduction].at(expected, elements, updates)
    else:
        expected[elements] = updates
    if op == "ScatterElements" and not reduction and axis >= 0 and rng.random() < 0.5:
        return node_case(
            "Scatter", [x, indices % x.shape[axis], updates], expected.astype(x.dtype), 9, axis=axis
        )
    return node_case(
        op,
        [x, indices, updates],
        expected.astype(x.dtype),
        axis=axis,
        reduction=reduction,
        tolerance={"rtol": 2e-7, "atol": 1e-14},
    )


def tensor_scatter(rng):
    cache, mode = tensor(rng, 2, empty=0), choose(rng, "linear", "circular")
    axis = int(rng.integers(1, cache.ndim))
    room = cache.shape[axis]
    length = int(rng.integers(1, room + 1))
    update = random_array(rng, cache.take(range(length), axis).shape, cache.dtype)
    starts = rng.integers(0, room - length + 1 if mode == "linear" else 9, len(cache))
    expected = cache.copy()
    for batch, step in np.ndindex(len(cache), length):
        target, source = expected.swapaxes(1, axis), update.swapaxes(1, axis)
        target[batch, (starts[batch] + step) % room] = source[batch, step]
    axis -= choose(rng, 0, cache.ndim)
    return node_case("TensorScatter", [cache, update, starts], expected, 24, axis=axis, mode=mode)


def reverse_sequence(rng):
    x, batch = tensor(rng, 2), choose(rng, 0, 1)
    lengths = rng.integers(min(1, x.shape[1 - batch]), x.shape[1 - batch] + 1, x.shape[batch])
    expected = x.copy()
    for i, length in enumerate(lengths):
        expected.swapaxes(0, batch)[i, :length] = x.swapaxes(0, batch)[i, :length][::-1]
    return node_case(
        "ReverseSequence", [x, lengths], expected, batch_axis=batch, time_axis=1 - batch
    )


def one_hot(rng):
    depth, values = int(rng.integers(1, 5)), random_array(rng, [2])
    indices = np.asarray(rng.uniform(-6, 6, random_shape(rng, 1, 4))).astype(
        choose(rng, "i8", "f4")
    )
    axis = random_axis(rng, indices.ndim + 1)
    whole = indices.astype(int)[..., None]
    is_on = (whole == np.arange(depth)) | (whole + depth == np.arange(depth))
    expected = np.moveaxis(values[is_on.astype(int)], -1, axis)
    operands = [indices, indices.dtype.type(depth), values]
    return node_case("OneHot", operands, expected, axis=axis)


GENERATORS = [
    *(constant, constant_of_shape, shape_and_size, eye_like, number_range),
    *(reshape, flatten, squeeze_and_unsqueeze, transpose, expand, tile, depth_and_space, dropout),
    *(concat_and_split, split_evenly, slice_, pad, center_crop_pad, trilu),
    *(gather, gather_elements, gather_nd, scatter, tensor_scatter, reverse_sequence, one_hot),
]


@pytest.mark.parametrize("generator", GENERATORS)
def test_matches_numpy_and_accepts_onnx_runtime(generator, tmp_path):
    cases = draw_cases(generator, 40)
    assert_reference_matches(cases, tmp_path)
    least_ok = 0 if generator is tensor_scatter else 0.5  # which ONNX Runtime lacks
    assert_no_false_alarm(cases + roughened(cases), tmp_path, least_ok)


def test_corners_in_which_implementations_differ(tmp_path):
    x, backwards = np.float32([1, 2, 3]), (ints([0]), ints([-1]))
    cases = [
        node_case("Slice", [x, ints([-9]), ints([-9]), *backwards], x[:1]),
        node_case("Slice", [x, ints([2]), ints([BIG.max]), *backwards], x[:0]),
        node_case("Squeeze", [x[None], ints([])], x[None]),
    ]
    assert_reference_matches(cases, tmp_path)
