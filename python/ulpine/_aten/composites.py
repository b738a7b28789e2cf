"""Operators in terms of others, where PyTorch has no decomposition or one that leads back."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import torch
from torch._decomp import decomposition_table

from .._tracing.loading import NotLowered
from .table import COMPOSITES, composes, working_type

aten = torch.ops.aten
# A running maximum takes the square of its length.
LONGEST_SQUARED_AXIS = 256
# Up to this sum of its height and width, the CPU resizes an image with another kernel.
LARGEST_SMALL_IMAGE = 128


def coordinates(x: Any, indices: list[Any]) -> Any:
    """The place in x, taken as a row, of each element that x[indices] picks."""
    per_axis: list[Any] = []
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        per_axis += index.nonzero().unbind(1) if is_mask else [index]
    per_axis += [None] * (x.dim() - len(per_axis))
    given = [axis for axis, index in enumerate(per_axis) if index is not None]
    free = [axis for axis in range(x.dim()) if axis not in given]
    before = given[0] if given and given[-1] - given[0] < len(given) else 0
    rank = max((per_axis[axis].dim() for axis in given), default=0)
    places = torch.zeros((), dtype=torch.int64, device=x.device)
    for axis, size in enumerate(x.shape):
        if axis in given:
            own, after = per_axis[axis].to(x.device, torch.int64) % size, len(free) - before
        else:
            own, later = torch.arange(size, device=x.device), len(free) - 1 - free.index(axis)
            after = later + rank * (free.index(axis) < before)
        places = places + own.reshape(own.shape + (1,) * after) * math.prod(x.shape[axis + 1 :])
    return places


@composes("index.Tensor _unsafe_index")
def index(x: Any, indices: list[Any]) -> Any:
    return take(x, coordinates(x, indices))


@composes("take")
def take(x: Any, places: Any) -> Any:
    return x.reshape(-1).index_select(0, places.reshape(-1) % x.numel()).reshape(places.shape)


@composes("put")
def put(x: Any, places: Any, values: Any, accumulate: bool) -> Any:
    row, write = x.reshape(-1), torch.scatter_add if accumulate else torch.scatter
    return write(row, 0, places.reshape(-1) % x.numel(), values.reshape(-1)).reshape(x.shape)


@composes("index_put _unsafe_index_put _index_put_impl")
def index_put(x: Any, indices: list[Any], values: Any, accumulate: bool, *_: Any) -> Any:
    places = coordinates(x, indices)
    values = values.reshape(values.shape[max(values.dim() - places.dim(), 0) :])
    return put(x, places, values.to(x.device).expand(places.shape), accumulate)


@composes("masked_select")
def masked_select(x: Any, mask: Any) -> Any:
    x, mask = torch.broadcast_tensors(x, mask)
    return index(x.reshape(-1), [mask.reshape(-1)])


@composes("masked_scatter")
def masked_scatter(x: Any, mask: Any, source: Any) -> Any:
    x, mask = torch.broadcast_tensors(x, mask)
    places = mask.reshape(-1).nonzero()
    return put(x, places, source.reshape(-1)[: len(places)], False)


composes("masked_fill")(lambda x, mask, value: torch.where(mask, filler(x, value), x))
composes("embedding")(lambda rows, picked, *_: index(rows, [picked]))


@composes("embedding_dense_backward")
def embedding_backward(dy: Any, picked: Any, count: int, padding: int, averages: bool) -> Any:
    """Sums only the rows that were picked, as a vocabulary's shadows take gigabytes."""
    picked, dy = picked.reshape(-1).long(), dy.reshape(-1, dy.shape[-1])
    if averages or not 0 < len(picked) < count:
        return NotImplemented
    places = torch.arange(len(picked), device=picked.device)
    slots = picked.new_full((count,), len(picked)).scatter_reduce(0, picked, places, "amin")
    dy = dy.masked_fill((picked == padding)[:, None], 0)
    sums = dy.new_zeros(len(picked) + 1, dy.shape[1]).index_add(0, slots[picked], dy)
    return sums.index_select(0, slots)


def filler(x: Any, value: Any) -> Any:
    return value.to(x.device, x.dtype) if torch.is_tensor(value) else x.new_full((), value)


@composes("scatter_reduce")
def scatter_reduce(x: Any, dim: int, places: Any, source: Any, how: str, own: bool) -> Any:
    if not own:
        limits = torch.finfo(x.dtype) if x.is_floating_point() else torch.iinfo(x.dtype)
        start = {"prod": 1, "amax": limits.min, "amin": limits.max}.get(how, 0)
        x = x.scatter(dim, places, start)
    if how != "mean":
        return x.scatter_reduce(dim, places, source, how)
    counts = torch.full_like(x, own).scatter_add(dim, places, torch.ones_like(source)).clamp(min=1)
    mode = None if x.is_floating_point() else "floor"
    return x.scatter_add(dim, places, source).div(counts, rounding_mode=mode)


@composes("index_reduce")
def index_reduce(x: Any, dim: int, places: Any, source: Any, how: str, own: bool) -> Any:
    if source.dim():
        places = places.reshape([-1] + [1] * (source.dim() - 1 - dim % source.dim()))
        places = places.expand(source.shape)
    return scatter_reduce(x, dim, places.long().reshape(source.shape), source, how, own)


def overwritten(x: Any, view: Any, source: Any) -> Any:
    result = x.clone()
    view(result).copy_(source)
    return result


composes("slice_scatter")(lambda x, y, *where: overwritten(x, lambda z: aten.slice(z, *where), y))
composes("select_scatter")(lambda x, y, *where: overwritten(x, lambda z: z.select(*where), y))
composes("diagonal_scatter")(lambda x, y, *where: overwritten(x, lambda z: z.diagonal(*where), y))
composes("as_strided_scatter")(
    lambda x, y, *where: (
        overwritten(x, lambda z: z.as_strided(*where), y)
        if x.is_contiguous() and x.untyped_storage().nbytes() == x.nbytes
        else NotImplemented
    )
)
composes("sign sgn")(
    lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype) if x.dtype != torch.bool else x
)
composes("fmax")(lambda a, b: torch.where(b.isnan() | (a > b), a, b))
composes("fmin")(lambda a, b: torch.where(b.isnan() | (a < b), a, b))
composes("angle")(
    lambda x: torch.where(x.isnan(), x, x.signbit().to(torch.result_type(x, 1.0)) * math.pi)
)
composes("bitwise_left_shift __lshift__")(lambda a, b: a * 2**b)
composes("bitwise_right_shift __rshift__")(lambda a, b: a // 2 ** torch.as_tensor(b).long())
composes("hypot")(lambda a, b: (a.double().square() + b.double().square()).sqrt().to(a.dtype) * 1)
composes("std.correction")(
    lambda x, dims, less, keep: x.var(dims, correction=less, keepdim=keep).sqrt()
)
composes("addbmm")(lambda x, a, b, beta, alpha: (a @ b).sum(0) * alpha + (x * beta if beta else 0))


@composes("atan2")
def atan2(y: Any, x: Any) -> Any:
    steep = y.abs() > x.abs()
    ratio = torch.where(steep, -x, y) / torch.where(steep, y, torch.where(x == 0, 1, x))
    turns = torch.where(steep, 0.5, x.signbit() * 1.0) * torch.where(y.signbit(), -1, 1)
    return ratio.atan() + turns.where(~ratio.isnan(), 0).to(ratio.dtype) * math.pi


@composes("median.dim")
def median(x: Any, dim: int, keep: bool) -> Any:
    return kthvalue(x, (x.shape[dim] + 1) // 2 if x.dim() else 1, dim, keep)


@composes("kthvalue")
def kthvalue(x: Any, k: int, dim: int, keep: bool) -> Any:
    return [part.narrow(dim, k - 1, 1) if x.dim() else part for part in x.sort(dim)]


@composes("nanmedian.dim")
def nanmedian(x: Any, dim: int, keep: bool) -> Any:
    if not x.is_floating_point():
        return median(x, dim, keep)
    middle = ((~x.isnan()).sum(dim, keepdim=True) - 1).clamp(min=0) // 2
    places = torch.where(x.isnan(), math.inf, x).sort(dim).indices.gather(dim, middle)
    return x.gather(dim, places), places


composes("median.default")(lambda x: median(x.reshape(-1), 0, False)[0])
composes("nanmedian.default")(lambda x: nanmedian(x.reshape(-1), 0, False)[0])


@composes("searchsorted")
def searchsorted(edges: Any, x: Any, _: bool, right: bool, side: Any, order: Any) -> Any:
    edges = edges if order is None else edges.gather(-1, order)
    common = torch.result_type(edges, x)
    x = x if torch.is_tensor(x) else edges.new_full((), x, dtype=working_type(common))
    edges, x = edges.unsqueeze(-2), x.to(common).unsqueeze(-1)
    return (~(edges > x) if right or side == "right" else ~(edges >= x)).sum(-1)


@composes("bucketize")
def bucketize(x: Any, edges: Any, _: bool, right: bool) -> Any:
    """PyTorch's decomposition bisects, which is cheaper, but gives one number the wrong type."""
    if torch.is_tensor(x) and x.dim():
        return NotImplemented
    return searchsorted(edges, x, False, right, None, None)


@composes("linspace.default")
def linspace(start: Any, end: Any, steps: int, dtype: Any, _: Any, device: Any, __: Any) -> Any:
    """For integers, the kernel converts both ends first. PyTorch's decomposition does not."""
    if dtype is None or dtype.is_floating_point:
        return NotImplemented
    limits = torch.iinfo(dtype)
    ends = [(int(x) - limits.min) % 2**limits.bits + limits.min for x in (start, end)]
    return decomposition_table[aten.linspace.default](*ends, steps, dtype=dtype, device=device)


@composes("_unique _unique2")
def unique(x: Any, *_: Any) -> Any:
    """On the CPU they are always sorted."""
    row = x.reshape(-1).sort().values
    values = row[torch.cat([row.new_ones(1, dtype=torch.bool), row[1:] != row[:-1]])]
    places = searchsorted(values, x, False, False, None, None)
    return (
        values,
        places,
        put(torch.zeros_like(values).long(), places, torch.ones_like(places), True),
    )


@composes("repeat_interleave.Tensor")
def repeat_interleave(counts: Any, _: Any) -> Any:
    ends = counts.reshape(-1).cumsum(0)
    return searchsorted(ends, torch.arange(int(ends[-1])), False, True, None, None)


def by_autograd(forward: Any, dy: Any, *inputs: Any) -> Any:
    """The backward pass of an operator, from its decomposition."""
    keys = torch._C.DispatchKey
    with (
        torch._C._SetExcludeDispatchKeyGuard(keys.AutogradFunctionality, False),
        torch._C._SetExcludeDispatchKeyGuard(keys.ADInplaceOrView, False),
        torch.enable_grad(),
    ):
        leaves = [x.detach().requires_grad_() for x in inputs]
        return torch.autograd.grad(forward(*leaves), leaves, dy.detach(), materialize_grads=True)


def decomposed(name: str, *settings: Any) -> Any:
    op = getattr(aten, name).default
    forward = COMPOSITES.get(name) or decomposition_table[op]
    return lambda *inputs: forward(*inputs, *settings)


def resize(name: str, factors: tuple[int, ...], x: Any, sizes: list[int], *rest: Any) -> Any:
    """Unlike PyTorch's decomposition, it ignores the scale of an axis that grows by a factor."""
    flags, scales = rest[: -len(sizes)], rest[-len(sizes) :]
    heeded = [
        None if any(new == old * factor for factor in factors) else scale
        for old, new, scale in zip(x.shape[2:], sizes, scales, strict=True)
    ]
    return decomposition_table[getattr(aten, name).default](x, sizes, *flags, *heeded)


def nearest(x: Any, sizes: list[int], *scales: Any) -> Any:
    """Some kernels ignore the scale of an axis that stays or doubles, by layout and direction.

    Only for a small image do they all.
    """
    is_small = len(sizes) == 2 and sum(sizes) <= LARGEST_SMALL_IMAGE
    for old, new, scale in zip(x.shape[2:], sizes, scales, strict=True):
        if not is_small and old > 1 and new in (old, 2 * old) and scale not in (None, new / old):
            raise NotLowered("eager mode's kernels disagree on that scale")
    return resize(f"upsample_nearest{len(sizes)}d", (1, 2), x, sizes, *scales)


composes("upsample_nearest2d upsample_nearest3d")(nearest)
for _name in ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"):
    composes(_name)(partial(resize, _name, (1,)))


def add_backward_rows() -> None:
    for rank in (1, 2, 3):
        for name in (f"reflection_pad{rank}d", f"replication_pad{rank}d"):
            composes(f"{name}_backward")(
                lambda dy, x, pads, name=name: by_autograd(decomposed(name, pads), dy, x)
            )
        composes(f"upsample_nearest{rank}d_backward")(
            lambda dy, size, shape, *scales: by_autograd(
                lambda x: nearest(x, size, *scales), dy, dy.new_zeros(shape)
            )
        )
    resizes = [f"_upsample_nearest_exact{rank}d" for rank in "123"]
    resizes += [f"upsample_{kind}d" for kind in ("linear1", "bilinear2", "trilinear3", "bicubic2")]
    for name in resizes:
        composes(f"{name}_backward")(
            lambda dy, size, shape, *rest, name=name: by_autograd(
                decomposed(name, size, *rest), dy, dy.new_zeros(shape)
            )
        )
    for name in ("multi_margin_loss", "_pdist_forward", "hardshrink"):
        composes(f"{name.removesuffix('_forward')}_backward")(
            lambda dy, x, *rest, name=name: by_autograd(decomposed(name, *rest), dy, x)
        )


add_backward_rows()
composes("grid_sampler_2d_backward")(
    lambda dy, x, grid, *rest: by_autograd(decomposed("grid_sampler_2d", *rest[:3]), dy, x, grid)
)
composes("multilabel_margin_loss_backward")(
    lambda dy, x, target, how, _: by_autograd(
        lambda x: decomposed("multilabel_margin_loss_forward", target, how)(x)[0], dy, x
    )
)
composes("log_sigmoid_backward")(lambda dy, x, _: dy * (-x).sigmoid())


@composes("_cdist_forward")
def distances(a: Any, b: Any, p: float, *_: Any) -> Any:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1)


composes("_cdist_backward")(
    lambda dy, a, b, p, _: by_autograd(lambda a: distances(a, b.detach(), p), dy, a)
)


@composes("_pdist_forward")
def pair_distances(x: Any, p: float, *_: Any) -> Any:
    first, second = torch.triu_indices(len(x), len(x), 1, device=x.device)
    return torch.linalg.vector_norm(x[first] - x[second], p, -1)


@composes("masked_scatter_backward")
def masked_scatter_backward(dy: Any, mask: Any, shape: Any) -> Any:
    picked = masked_select(dy, mask)
    return torch.cat([picked, dy.new_zeros(math.prod(shape) - len(picked))]).reshape(shape)


@composes("nonzero_static")
def nonzero_static(x: Any, size: int, fill: int) -> Any:
    found = x.nonzero()[:size]
    return torch.cat([found, found.new_full((size - len(found), x.dim()), fill)])


def running_best(x: Any, dim: int, sign: int) -> Any:
    """Of equal elements, the last counts."""
    line = x.movedim(dim, -1) if x.dim() else x.reshape(1)
    count = line.shape[-1]
    if count > LONGEST_SQUARED_AXIS:
        return NotImplemented
    places = torch.arange(count, device=x.device)
    back = (places[:, None] - places).clamp(min=0)
    seen = line[..., back]
    values, steps = seen.max(-1) if sign > 0 else seen.min(-1)
    return [part.movedim(-1, dim) for part in (values, places - steps)]


composes("cummax")(lambda x, dim: running_best(x, dim, 1))
composes("cummin")(lambda x, dim: running_best(x, dim, -1))


@composes("convolution_backward")
def convolution_backward(dy: Any, x: Any, weight: Any, _: Any, *settings: Any) -> Any:
    *axes, transposed, _, groups, wanted = settings
    rank = x.dim() - 2
    strides, pads, dilations = (list(each) * (rank // len(each)) for each in axes)

    def cropped(y: Any, like: Any) -> Any:
        return y[(..., *(slice(size) for size in like.shape[2:]))]

    dx = dw = None
    if wanted[0] and transposed:
        dx = aten.convolution(dy, weight, None, strides, pads, dilations, False, [0], groups)
        dx = cropped(dx, x)
    elif wanted[0]:
        sizes = zip(x.shape[2:], weight.shape[2:], strides, pads, dilations, strict=True)
        extra = [(size + 2 * p - d * (k - 1) - 1) % s for size, k, s, p, d in sizes]
        dx = aten.convolution(dy, weight, None, strides, pads, dilations, True, extra, groups)
    if wanted[1]:
        # The batch takes the place of the channels, and the strides that of the dilations.
        image, kernel = (dy, x) if transposed else (x, dy)
        image = image.unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
        kernel = kernel.transpose(0, 1)
        dw = aten.convolution(image, kernel, None, dilations, pads, strides, False, [0], groups)
        dw = cropped(dw.transpose(0, 1), weight)
    return dx, dw, dy.sum([0, *range(2, dy.dim())]) if wanted[2] else None


def attention_scores(q: Any, k: Any, causal: bool, mask: Any, scale: Any) -> tuple[Any, float]:
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = q @ k.mT * scale
    scores = scores if mask is None else scores + mask
    if causal:
        seen = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).tril()
        scores = scores.masked_fill(~seen, -math.inf)
    return scores, scale


def in_float32(*tensors: Any) -> list[Any]:
    """At least."""
    return [x.to(torch.promote_types(x.dtype, torch.float32)) for x in tensors]


def for_each_head(x: Any, q: Any) -> Any:
    heads = q.shape[1] // x.shape[1]
    return x if heads == 1 else x.unsqueeze(2).expand(-1, -1, heads, -1, -1).flatten(1, 2)


@composes("_scaled_dot_product_flash_attention_for_cpu", wide=True)
def attention(q: Any, k: Any, v: Any, dropout: float, *rest: Any) -> Any:
    q, k, v = in_float32(q, k, v)
    scores, _ = attention_scores(q, for_each_head(k, q), *rest)
    weights = scores.softmax(-1) if rest[1] is None else aten._safe_softmax(scores, -1)
    return weights @ for_each_head(v, q), None


@composes("_scaled_dot_product_flash_attention_for_cpu_backward", wide=True)
def attention_backward(dy: Any, q: Any, k: Any, v: Any, y: Any, *rest: Any) -> Any:
    """Kernels work the scores out again, so their rounding does not cancel with the total's."""
    keys, values = for_each_head(k, q), for_each_head(v, q)
    (scores, scale), (again, _) = (attention_scores(*in_float32(q, keys), *rest[2:]) for _ in "12")
    top = again.amax(-1, keepdim=True).clamp(min=torch.finfo(again.dtype).min)
    total = top + (again - top).exp().sum(-1, keepdim=True).clamp(min=0.5).log()
    weights = (scores - total).exp().to(q.dtype)
    slopes = weights * (dy @ values.mT - (dy * y).sum(-1, keepdim=True)) * scale
    shared = (slopes.mT @ q, weights.mT @ dy)
    return slopes @ keys, *(x.unflatten(1, (k.shape[1], -1)).sum(2) for x in shared)


def for_each(name: str, *args: Any, **kwargs: Any) -> Any:
    """An operator _foreach_NAME, as optimisers use them."""
    rows = [[x[i] if isinstance(x, list) else x for x in args] for i in range(len(args[0]))]
    if name in ("addcmul", "addcdiv"):
        return [getattr(torch, name)(*row[:3], value=(*row, 1)[3]) for row in rows]
    if name in ("maximum", "minimum"):
        name = "clamp_min" if name == "maximum" else "clamp_max"
    return [getattr(torch, name)(*row, **kwargs) for row in rows]
