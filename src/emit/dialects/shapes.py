"""Helpers for all dialects: ONNX's arithmetic on shapes, in plain Python."""

import math
from typing import Any

Ints = list[int]
Pairs = list[tuple[int, int]]


def require(condition: Any, what: str) -> None:
    if not condition:
        raise NotImplementedError(f"this dialect lacks {what}")


def first(numbers: Any) -> Any:
    return numbers[0] if isinstance(numbers, list) else numbers


def new_shape(shape: Any, wanted: Ints) -> Ints:
    return [shape[axis] if size == 0 else size for axis, size in enumerate(wanted)]


def flattened(shape: Any, axis: int) -> Ints:
    return [math.prod(shape[:axis]), math.prod(shape[axis:])]


def squeezed(shape: Any, axes: Ints | None) -> Ints:
    if axes is None:
        return [size for size in shape if size != 1]
    dropped = [axis % len(shape) for axis in axes]
    return [size for axis, size in enumerate(shape) if axis not in dropped]


def unsqueezed(shape: Any, axes: Any) -> Ints:
    axes = axes if isinstance(axes, list) else [axes]
    result = list(shape)
    for axis in sorted(axis % (len(shape) + len(axes)) for axis in axes):
        result.insert(axis, 1)
    return result


def expanded(shape: Any, wanted: Ints) -> Ints:
    old = [1] * (len(wanted) - len(shape)) + list(shape)
    new = [1] * (len(shape) - len(wanted)) + wanted
    return [size if size != 1 else new[axis] for axis, size in enumerate(old)]


def permutation(shape: Any, perm: Ints | None) -> Ints:
    return perm or list(range(len(shape)))[::-1]


# The shape that lays a vector along the channel axis.
def per_channel(shape: Any) -> Ints:
    return [-1] + [1] * (len(shape) - 2)


def spatial_axes(shape: Any) -> Ints:
    return list(range(2, len(shape)))


def axes_from(shape: Any, axis: int) -> Ints:
    return list(range(len(shape)))[axis:]


def reduced_axes(shape: Any, axes: Ints | None, noop_with_empty_axes: bool = False) -> Ints:
    if axes:
        return sorted({axis % len(shape) for axis in axes})
    return [] if noop_with_empty_axes else list(range(len(shape)))


def nonempty(x: Any) -> Any:
    require(0 not in x.shape, "this operator on an empty tensor")
    return x


# Past the corners all diagonals are alike, and frameworks keep them in 32 bits.
def diagonal(shape: Any, k: Any) -> int:
    return max(-shape[-2], min(first(k) or 0, shape[-1]))


def split_sizes(size: int, split: Ints | None, parts: int) -> Ints:
    each = -(-size // parts)
    return split or [max(0, min(each, size - part * each)) for part in range(parts)]


def range_length(start: Any, limit: Any, delta: Any) -> int:
    span, step = first(limit) - first(start), first(delta)
    return max(0, math.ceil(span / step) if isinstance(step, float) else -(-span // step))


# ONNX clamps a backward slice's start to the first element, where Python would give nothing.
def slices(shape: Any, starts: Ints, ends: Ints, axes: Ints | None, steps: Ints | None) -> Any:
    result = [slice(None)] * len(shape)
    for i, axis in enumerate(axes or range(len(starts))):
        size, step = shape[axis], steps[i] if steps else 1
        start, end = (at + size if at < 0 else at for at in (starts[i], ends[i]))
        last = size if step > 0 else size - 1
        start, end = min(max(start, 0), last), min(max(end, 0 if step > 0 else -1), last)
        if (end - start) * step <= 0:
            result[axis] = slice(0, 0, 1)
        else:
            result[axis] = slice(start, end if end >= 0 else None, max(-size, min(step, size)))
    return tuple(result)


def pad_pairs(rank: int, pads: Ints | None, axes: Ints | None = None) -> Pairs:
    pairs = [(0, 0)] * rank
    if pads:
        for i, axis in enumerate(axes or range(rank)):
            pairs[axis] = (pads[i], pads[i + len(pads) // 2])
    return pairs


# Applies the negative pads, and gives those that remain.
def cropped(x: Any, pairs: Pairs) -> tuple[Any, Pairs]:
    if any(min(pair) < 0 for pair in pairs):
        kept = [(max(-a, 0), x.shape[i] + min(b, 0)) for i, (a, b) in enumerate(pairs)]
        require(all(start <= end for start, end in kept), "Pad that removes more than an axis has")
        x = x[tuple(slice(start, end) for start, end in kept)]
    return x, [(max(before, 0), max(after, 0)) for before, after in pairs]


def pad_indices(size: int, pair: tuple[int, int], mode: str) -> Ints:
    places = range(-pair[0], size + pair[1])
    if mode == "wrap":
        return [at % size for at in places]
    if mode == "edge" or size == 1:
        return [min(max(at, 0), size - 1) for at in places]
    return [size - 1 - abs(at % (2 * size - 2) - (size - 1)) for at in places]


# Strides, dilations, pads, and how far ceil_mode's last window passes the pads.
def window(
    shape: Any,
    kernel: Any,
    strides: Ints | None = None,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: bool = False,
) -> tuple[Ints, Ints, Pairs, Ints]:
    rank = len(kernel)
    require(rank <= 3, "windows over more than three axes")
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    pairs, overhang = pad_pairs(rank, pads), [0] * rank
    for i, stride in enumerate(strides):
        size, span = shape[i + 2], (kernel[i] - 1) * dilations[i] + 1
        if auto_pad.startswith("SAME"):
            total = max(0, (size - 1) // stride * stride + span - size)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            pairs[i] = (before, total - before)
        elif ceil_mode:
            room = size + sum(pairs[i]) - span
            require(auto_pad == "NOTSET" or room % stride == 0, "ceil_mode with auto_pad=VALID")
            require(pairs[i][1] < span, "ceil_mode with a pad as wide as the window")
            if room + -room % stride < size + pairs[i][0]:
                overhang[i] = -room % stride
        require(size + sum(pairs[i]) + overhang[i] >= span, "a window larger than its input")
    return strides, dilations, pairs, overhang


def widened(pairs: Pairs, overhang: Ints) -> Pairs:
    return [(before, after + overhang[i]) for i, (before, after) in enumerate(pairs)]


# AveragePool from a pool without padding: the mean of x over the mean of a mask of what counts.
def padded_average(
    pool: Any, pad: Any, x: Any, ones: Any, pairs: Pairs, overhang: Ints, count_include_pad: bool
) -> Any:
    outer = widened(pairs, overhang)
    if count_include_pad and not any(overhang):
        return pool(pad(x, outer, 0))
    mask = pad(pad(ones, pairs, int(count_include_pad)), [(0, more) for more in overhang], 0)
    return pool(pad(x, outer, 0)) / pool(mask)


# Strides, dilations, and the pads, mostly negative, that trim a full transposed convolution.
def transposed_window(
    rank: int,
    strides: Ints | None = None,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    output_padding: Ints | None = None,
) -> tuple[Ints, Ints, Pairs]:
    require(rank <= 3, "windows over more than three axes")
    trim = [(-before, -after) for before, after in pad_pairs(rank, pads)]
    return (
        strides or [1] * rank,
        dilations or [1] * rank,
        widened(trim, output_padding or [0] * rank),
    )


# Frameworks agree with ONNX where sizes come out whole and, for "nearest", are multiples.
def resized(shape: Any, scales: Any, sizes: Ints | None, multiples: bool) -> Ints:
    exact = sizes or [size * scales[axis] for axis, size in enumerate(shape)]
    require(3 <= len(shape) <= 5 and list(shape[:2]) == exact[:2], "Resize of these axes")
    require(0 not in shape and 0 not in exact, "Resize of an empty tensor")
    whole = all(size % (shape[i] if multiples else 1) == 0 for i, size in enumerate(exact))
    require(whole, "Resize by this scale")
    return [int(size) for size in exact[2:]]


def depth_to_space(reshape: Any, permute: Any, x: Any, block: int, mode: str = "DCR") -> Any:
    batch, depth, height, width = x.shape
    depth //= block * block
    inner = [block, block, depth] if mode == "DCR" else [depth, block, block]
    order = [0, 3, 4, 1, 5, 2] if mode == "DCR" else [0, 1, 4, 2, 5, 3]
    moved = permute(reshape(x, [batch, *inner, height, width]), order)
    return reshape(moved, [batch, depth, height * block, width * block])


def space_to_depth(reshape: Any, permute: Any, x: Any, block: int) -> Any:
    batch, depth, rows, columns = x.shape[0], x.shape[1], x.shape[2] // block, x.shape[3] // block
    moved = permute(reshape(x, [batch, depth, rows, block, columns, block]), [0, 3, 5, 1, 2, 4])
    return reshape(moved, [batch, depth * block * block, rows, columns])


def scaled_sum(product: Any, c: Any, alpha: float = 1.0, beta: float = 1.0) -> Any:
    product = product if alpha == 1 else alpha * product
    return product if c is None or beta == 0 else product + (c if beta == 1 else beta * c)


# Indices for GatherND and ScatterND, one tensor for each axis.
def index_tuple(arange: Any, indices: Any, batch_dims: int = 0) -> Any:
    rank = len(indices.shape) - 1
    batches = [
        arange(indices.shape[axis]).reshape([-1] + [1] * (rank - axis - 1))
        for axis in range(batch_dims)
    ]
    return (*batches, *(indices[..., i] for i in range(indices.shape[-1])))
