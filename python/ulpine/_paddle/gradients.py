"""The backward pass of a lowering. Eager mode keeps its own to itself, so this has the rules.

A rule takes the gradient of the operator's result, the result, and the operator's arguments. It
gives the gradients of its first arguments, as the names of values.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._tracing.loading import NotLowered
from .observing import cotangent, tensors_in
from .sums import axes_of, channels_first, channels_of, in_layout, swapped
from .table import LOWERINGS, SLOT, Lowering, Recorder, Step, axis_of, dtype_of, number
from .windows import convolution_settings, pool_windows, spatial

RULES: dict[str, Any] = {}
# Each element of their results is one of their arguments', or a constant.
MOVES = """broadcast_tensors concat embedding flip gather gather_nd index_put index_sample
    index_select masked_select meshgrid nearest_interp pad pad3d repeat_interleave roll set_value
    set_value_with_tensor slice split split_with_num stack strided_slice take_along_axis tile tril
    triu unbind unstack"""
FLAT = "ceil floor full_like sign"


@dataclass
class Term:
    """A value, for formulas."""

    c: Lowering
    name: str

    def op(self, op: str, *others: Any, **attributes: Any) -> Term:
        names = (x.name if isinstance(x, Term) else self.c.scalar(x) for x in others)
        return Term(self.c, self.c.op(op, self.name, *names, **attributes))

    def where(self, chosen: Any, other: Any = 0) -> Term:
        return self.op("Where", chosen, other)

    def over(self, op: str, axes: Sequence[int]) -> Term:
        return Term(self.c, self.c.reduce(f"Reduce{op}", self.name, axes))

    def shaped(self, shape: Sequence[int]) -> Term:
        return Term(self.c, self.c.g.reshape(self.name, shape))

    def __add__(self, other: Any) -> Term:
        return self.op("Add", other)

    def __sub__(self, other: Any) -> Term:
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> Term:
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> Term:
        return self.op("Div", other)

    def __gt__(self, other: Any) -> Term:
        return self.op("Greater", other)

    def __lt__(self, other: Any) -> Term:
        return self.op("Less", other)

    def __neg__(self) -> Term:
        return self.op("Neg")


def term(c: Lowering, x: Any) -> Term:
    return Term(c, c.get(x))


def rule(names: str) -> Callable[[Any], Any]:
    return lambda row: RULES.update(dict.fromkeys(names.split(), row)) or row


def summed_to(value: Term, full: Sequence[int], shape: Sequence[int]) -> Term:
    """Undoes a broadcast."""
    padded = [1] * (len(full) - len(shape)) + [*shape]
    axes = [axis for axis, size in enumerate(padded) if size != full[axis]]
    return (value.over("Sum", axes) if axes else value).shaped(shape)


def gelu(dy: Term, _: Term, x: Term, by_tanh: bool) -> Term:
    if not by_tanh:
        density = (x * x * -0.5).op("Exp") * (2 * math.pi) ** -0.5
        return dy * (((x * 0.5**0.5).op("Erf") + 1) * 0.5 + x * density)
    gain, cube = (2 / math.pi) ** 0.5, 0.044715
    bent = ((x + x * x * x * cube) * gain).op("Tanh")
    return dy * (x * (-bent * bent + 1) * ((x * x * (3 * cube) + 1) * gain) + bent + 1) * 0.5


def silu(dy: Term, _: Term, x: Term) -> Term:
    share = x.op("Sigmoid")
    return dy * share * (x * (-share + 1) + 1)


def between(dy: Term, x: Term, low: Any, high: Any) -> Term:
    return (x > low).where((x < high).where(dy))


def extreme(dy: Term, wins: Term, loses: Term) -> list[Term]:
    return [a.where(dy, b.where(0, dy * 0.5)) for a, b in ((wins, loses), (loses, wins))]


UNARY: dict[str, Any] = {
    "abs": lambda dy, y, x: dy * x.op("Sign"),
    "assign assign_out cast": lambda dy, *_: dy,
    "clip": lambda dy, y, x, low, high: (x < low).where(0, (x > high).where(0, dy)),
    "cos": lambda dy, y, x: -dy * x.op("Sin"),
    "elu": lambda dy, y, x, alpha: (x > 0).where(dy, dy * (y + alpha)),
    "erf": lambda dy, y, x: dy * (-x * x).op("Exp") * (2 / math.pi**0.5),
    "exp": lambda dy, y, x: dy * y,
    "expm1": lambda dy, y, x: dy * y + dy,
    "gelu": gelu,
    "hardsigmoid": lambda dy, y, x, slope, shift: between(dy * slope, x * slope + shift, 0, 1),
    "hardswish": lambda dy, y, x: (x < 3).where((x > -3).where(dy * (x * 2 + 3) / 6), dy),
    "hardtanh": lambda dy, y, x, low, high: between(dy, x, low, high),
    "leaky_relu": lambda dy, y, x, slope: (x > 0).where(dy, dy * slope),
    "log": lambda dy, y, x: dy / x,
    "log1p": lambda dy, y, x: dy / (x + 1),
    "logsigmoid": lambda dy, y, x: dy * (-x).op("Sigmoid"),
    "pow": lambda dy, y, x, power: dy * x.op("Pow", number(power) - 1) * power,
    "reciprocal": lambda dy, y, x: -dy * y * y,
    "relu": lambda dy, y, x: (x > 0).where(dy),
    "relu6": lambda dy, y, x: between(dy, x, 0, 6),
    "rsqrt": lambda dy, y, x: dy * y * y * y * -0.5,
    "scale": lambda dy, y, x, factor, *_: dy * factor,
    "sigmoid": lambda dy, y, x: dy * y * (-y + 1),
    "silu swish": silu,
    "sin": lambda dy, y, x: dy * x.op("Cos"),
    "softplus": lambda dy, y, x, b, limit: (x * b > limit).where(dy, dy * (x * b).op("Sigmoid")),
    "sqrt": lambda dy, y, x: dy * 0.5 / y,
    "square": lambda dy, y, x: dy * x * 2,
    "tanh": lambda dy, y, x: dy * (-y * y + 1),
    "softmax": lambda dy, y, x, axis: (dy - (dy * y).over("Sum", [axis])) * y,
    "log_softmax": lambda dy, y, x, axis: dy - y.op("Exp") * dy.over("Sum", [axis]),
}
BINARY: dict[str, Any] = {
    "add": lambda dy, y, a, b: (dy, dy),
    "subtract": lambda dy, y, a, b: (dy, -dy),
    "multiply": lambda dy, y, a, b: (dy * b, dy * a),
    "divide": lambda dy, y, a, b: (dy / b, -dy * y / b),
    "elementwise_pow": lambda dy, y, a, b: (dy * b * a.op("Pow", b - 1), dy * y * a.op("Log")),
    "maximum": lambda dy, y, a, b: extreme(dy, a > b, a < b),
    "minimum": lambda dy, y, a, b: extreme(dy, a < b, a > b),
    "sigmoid_cross_entropy_with_logits": lambda dy, y, a, b: [dy * (a.op("Sigmoid") - b)],
}


def binary(c: Lowering, formula: Any, dy: Term, y: Term, *pair: Any) -> list[Term]:
    found = formula(dy, y, *(term(c, x) for x in pair))
    return [summed_to(dx, c.shape, x.shape) for dx, x in zip(found, pair, strict=False)]


def add_pointwise_rules() -> None:
    for names, each in UNARY.items():
        rule(names)(lambda c, dy, y, x, *rest, f=each: [f(dy, y, term(c, x), *rest)])
    for names, each in BINARY.items():
        rule(names)(lambda c, dy, y, a, b, *_, f=each: binary(c, f, dy, y, a, b))


add_pointwise_rules()
rule(FLAT)(lambda *_: [])
rule("add_n")(lambda c, dy, y, parts: [dy] * len(parts))
rule("reshape flatten squeeze unsqueeze")(lambda c, dy, y, x, *_: [dy.shaped(x.shape)])
rule("expand expand_as")(lambda c, dy, y, x, *_: [summed_to(dy, c.shape, x.shape)])


@rule("transpose")
def transpose(c: Lowering, dy: Term, _: Term, x: Any, order: list[int]) -> list[Term]:
    return [dy.op("Transpose", perm=np.argsort([axis % x.ndim for axis in order]).tolist())]


@rule("where")
def where(c: Lowering, dy: Term, _: Term, which: Any, a: Any, b: Any) -> list[Any]:
    chosen = Term(c, c.raw(which))
    shares = (chosen.where(dy), a), (chosen.where(0, dy), b)
    return [None, *(summed_to(share, c.shape, x.shape) for share, x in shares)]


@rule("masked_fill")
def masked_fill(c: Lowering, dy: Term, y: Term, x: Any, which: Any, filler: Any) -> list[Any]:
    _, to_filler, to_x = where(c, dy, y, which, filler, x)
    return [to_x, None, to_filler]


@rule("dropout")
def dropout(c: Lowering, dy: Term, y: Term, x: Any, _: Any, *settings: Any) -> list[Term]:
    share, is_test, mode = settings[:3]
    rest, upscales = -term(c, number(share)) + 1, mode == "upscale_in_train"
    if is_test or number(share) == 0:
        return [dy if upscales else dy * rest]
    # Of a zero, it cannot be seen whether it was dropped.
    dx = Term(c, c.recorder.draws[y.name]).where(dy / rest if upscales else dy)
    return [term(c, x).op("Equal", 0).where(Term(c, c.g.undecided(dx.name, random=True)), dx)]


def spread(c: Lowering, value: Term, x: Any, axes: Sequence[int]) -> Term:
    """A reduction's result, with the shape of what was reduced."""
    kept = value.shaped([1 if axis in axes else size for axis, size in enumerate(x.shape)])
    return Term(c, c.g.expand(kept.name, x.shape))


rule("sum")(lambda c, dy, y, x, axes, *_: [spread(c, dy, x, axes_of(x, axes))])


@rule("mean mean_all")
def mean(c: Lowering, dy: Term, _: Term, x: Any, axes: Any = None, *rest: Any) -> list[Term]:
    axes = axes_of(x, axes)
    return [spread(c, dy / math.prod(x.shape[axis] for axis in axes), x, axes)]


def largest(c: Lowering, dy: Term, y: Term, x: Any, axes: Any, *_: Any, shared: bool) -> list[Term]:
    axes = axes_of(x, axes)
    wins, dx = term(c, x).op("Equal", spread(c, y, x, axes)), spread(c, dy, x, axes)
    return [wins.where(dx / wins.where(1).over("Sum", axes) if shared else dx)]


rule("max min")(functools.partial(largest, shared=False))
rule("amax amin")(functools.partial(largest, shared=True))


@rule("logsumexp")
def log_sum_exp(c: Lowering, dy: Term, y: Term, x: Any, axes: Any, *rest: bool) -> list[Term]:
    axes = axes_of(x, None if rest[1] else axes)
    return [spread(c, dy, x, axes) * (term(c, x) - spread(c, y, x, axes)).op("Exp")]


@rule("p_norm")
def vector_norm(c: Lowering, dy: Term, y: Term, x: Any, order: float, *rest: Any) -> list[Term]:
    axes = axes_of(x, None if rest[3] else rest[0])
    slope = term(c, x).op("Sign") if order == 1 else term(c, x) / spread(c, y, x, axes)
    return [spread(c, dy, x, axes) * slope]


@rule("cumsum")
def cumsum(c: Lowering, dy: Term, _: Term, x: Any, axis: Any, *settings: bool) -> list[Term]:
    flatten, exclusive, reverse = settings
    along = Term(c, c.g.literal(0 if flatten else axis_of(x, axis)))
    return [dy.op("CumSum", along, exclusive=exclusive, reverse=not reverse).shaped(x.shape)]


@rule("cross_entropy_with_softmax")
def cross_entropy(c: Lowering, dy: Term, y: Term, x: Any, label: Any, *rest: Any) -> list[Term]:
    is_soft, _, _, ignored, axis = rest
    if is_soft:
        return [dy * (y - term(c, label))]
    axis, places = axis_of(x, axis), Term(c, c.get(label, "int64")).shaped(c.results[1].shape)
    classes = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - axis - 1))
    is_right, is_ignored = (places.op("Equal", Term(c, c.g.literal(n))) for n in (classes, ignored))
    return [is_ignored.where(0, dy * (y - is_right.where(1)))]


@rule("matmul bmm mv")
def matmul(c: Lowering, dy: Term, _: Term, a: Any, b: Any, *turns: bool) -> list[Term]:
    def turned(value: Term, rank: int, turns: bool = True) -> Term:
        return (
            value.op("Transpose", perm=[*range(rank - 2), rank - 1, rank - 2]) if turns else value
        )

    def matrix(x: Any, turns: bool, as_vector: list[int]) -> tuple[Term, list[int]]:
        shape = as_vector if x.ndim == 1 else [*x.shape[:-2], *x.shape[-2:][:: -1 if turns else 1]]
        return Term(c, swapped(c, x, turns)).shaped(shape), shape

    turns = tuple(
        each and x.ndim > 1 for each, x in zip(turns or (False, False), (a, b), strict=True)
    )
    (left, rows), (right, columns) = (
        matrix(a, turns[0], [1, *a.shape]),
        matrix(b, turns[1], [*b.shape, 1]),
    )
    batch = [*np.broadcast_shapes(rows[:-2], columns[:-2])]
    dy = dy.shaped([*batch, rows[-2], columns[-1]])
    if len(columns) == 2:  # one long sum, as a kernel has
        to_right = turned(left.shaped([-1, rows[-1]]), 2).op("MatMul", dy.shaped([-1, columns[-1]]))
    else:
        to_right = turned(left, len(rows)).op("MatMul", dy)
        to_right = summed_to(to_right, batch + columns[-2:], columns)
    to_left = summed_to(dy.op("MatMul", turned(right, len(columns))), batch + rows[-2:], rows)
    found = zip((to_left, to_right), (a, b), turns, strict=True)
    return [turned(dx, x.ndim, each).shaped(x.shape) for dx, x, each in found]


@rule("linear linear_v2")
def linear(c: Lowering, dy: Term, y: Term, x: Any, weight: Any, *rest: Any) -> list[Term]:
    to_bias = [summed_to(dy, c.shape, bias.shape) for bias in rest[:1] if bias is not None]
    return matmul(c, dy, y, x, weight, False, any(rest[1:])) + to_bias


def norm(
    c: Lowering, dy: Term, x: Term, gain: Any, epsilon: float, axes: Any, along: list[int]
) -> list[Term]:
    """The gain and the shift have the shape `along`. Statistics are taken over `axes`."""
    centred = x - x.over("Mean", axes)
    inverse = ((centred * centred).over("Mean", axes) + epsilon).op("Rsqrt")
    normal = centred * inverse
    scaled = dy if gain is None else dy * term(c, gain).shaped(along)
    dx = scaled - scaled.over("Mean", axes) - normal * (scaled * normal).over("Mean", axes)
    others = [axis for axis, size in enumerate(along) if size == 1]
    return [dx * inverse, *(each.over("Sum", others).shaped([-1]) for each in (dy * normal, dy))]


@rule("layer_norm")
def layer_norm(c: Lowering, dy: Term, y: Term, x: Any, gain: Any, *rest: Any) -> list[Term]:
    _, epsilon, axis = rest
    shape = [-1, math.prod(x.shape[axis:])]
    dx, *others = norm(
        c, dy.shaped(shape), term(c, x).shaped(shape), gain, epsilon, [1], [1, shape[1]]
    )
    return [dx.shaped(x.shape), *others]


def first(c: Lowering, value: Term, layout: str) -> Term:
    """With the result's channels first."""
    rank = len(c.shape)
    is_last = layout.endswith("C") and rank > 2
    return value.op("Transpose", perm=[0, rank - 1, *range(1, rank - 1)]) if is_last else value


def like_image(c: Lowering, value: Term, x: Any, layout: str) -> Term:
    shape = [x.shape[0], channels_of(x, layout), *spatial(x.shape, layout)]
    return Term(c, in_layout(c, value.shaped(shape).name, layout))


@rule("group_norm")
def group_norm(c: Lowering, dy: Term, y: Term, x: Any, gain: Any, *rest: Any) -> list[Term]:
    _, epsilon, groups, layout = rest
    along = [1, groups, channels_of(x, layout) // groups, 1]
    dy, value = (
        first(c, z, layout).shaped([x.shape[0], *along[1:3], -1]) for z in (dy, term(c, x))
    )
    dx, *others = norm(c, dy, value, gain, epsilon, [2, 3], along)
    return [like_image(c, dx, x, layout), *others]


rule("instance_norm")(lambda c, dy, y, x, *rest: group_norm(c, dy, y, x, *rest, x.shape[1], "NCHW"))


@rule("batch_norm sync_batch_norm")
def batch_norm(c: Lowering, dy: Term, y: Term, x: Any, centre: Any, *rest: Any) -> list[Any]:
    variance, gain, _, is_test, _, epsilon, layout, is_frozen, still_learns = rest
    along = [1, channels_of(x, layout), 1]
    dy, value = (first(c, z, layout).shaped([x.shape[0], along[1], -1]) for z in (dy, term(c, x)))
    if is_frozen or is_test and not still_learns:
        inverse = (term(c, variance).shaped(along) + epsilon).op("Rsqrt")
        normal = (value - term(c, centre).shaped(along)) * inverse
        dx = dy * (inverse if gain is None else inverse * term(c, gain).shaped(along))
        others = [each.over("Sum", [0, 2]).shaped([-1]) for each in (dy * normal, dy)]
    else:
        dx, *others = norm(c, dy, value, gain, epsilon, [0, 2], along)
    return [like_image(c, dx, x, layout), None, None, *others]


def convolution(c: Lowering, dy: Term, _: Term, x: Any, kernel: Any, *rest: Any) -> list[Term]:
    own, layout = convolution_settings(x, kernel, *rest), rest[-1]
    sizes, lengths, groups = spatial(x.shape, layout), kernel.shape[2:], own["group"]
    rank, pads, dy = len(sizes), own["pads"], first(c, dy, layout)
    extra = [
        (sizes[a] + pads[a] + pads[a + rank] - own["dilations"][a] * (lengths[a] - 1) - 1) % stride
        for a, stride in enumerate(own["strides"])
    ]
    dx = dy.op("ConvTranspose", term(c, kernel), output_padding=extra, **own)
    # The batch takes the place of the channels, and the strides that of the dilations.
    image = Term(c, channels_first(c, x, layout)).shaped([x.shape[0], groups, kernel.shape[1], -1])
    image = image.op("Transpose", perm=[2, 1, 0, 3]).shaped([kernel.shape[1], -1, *sizes])
    swap = [1, 0, *range(2, 2 + rank)]
    own |= {"strides": own["dilations"], "dilations": own["strides"]}
    dw = image.op("Conv", dy.op("Transpose", perm=swap), **own).op("Transpose", perm=swap)
    for axis, length in enumerate(lengths, 2):
        dw = Term(c, c.g.slice(dw.name, axis, 0, length))
    return [like_image(c, dx, x, layout), dw]


rule("depthwise_conv2d conv3d")(convolution)
rule("conv2d")(lambda c, *given: convolution(c, *given[:7], given[8], given[7], given[9]))


@rule("pool2d pool3d")
def pool(c: Lowering, dy: Term, y: Term, x: Any, *settings: Any) -> list[Term]:
    layout, kind = settings[5:7]
    table, counts = pool_windows(c, x, *settings)
    planes, size = x.shape[0] * channels_of(x, layout), math.prod(spatial(x.shape, layout))
    dy, places = first(c, dy, layout).shaped([planes, -1, 1]), Term(c, c.g.literal(table))
    if kind == "avg":
        shares = Term(c, c.g.expand((dy / term(c, counts[:, None])).name, [planes, *table.shape]))
    else:
        rows = Term(c, channels_first(c, x, layout)).shaped([planes, size])
        rows = rows.op("Pad", Term(c, c.g.literal([0, 0, 0, 1])), -math.inf)
        best = rows.op("Gather", places, axis=1).op("ArgMax", axis=2)
        shares = best.op("Equal", Term(c, c.g.literal(range(table.shape[1])))).where(dy)
    places = Term(c, c.g.expand(places.shaped([-1]).name, [planes, table.size]))
    sums = Term(c, c.g.expand(c.get(0), [planes, size + 1]))
    sums = sums.op("ScatterElements", places, shares.shaped([planes, -1]), axis=1, reduction="add")
    return [like_image(c, Term(c, c.g.slice(sums.name, 1, 0, size)), x, layout)]


def moved_back(recorder: Recorder, step: Step, dys: list[str | None]) -> list[tuple[Any, Term]]:
    """The lowering itself says where each element went, when it is given their numbers."""
    c, g = Lowering(recorder, step.results), recorder.graph
    sources = [x for _, x in tensors_in("", step.args) if "float" in dtype_of(x)]
    starts = np.cumsum([1, *(math.prod(x.shape) for x in sources)]).tolist()

    def moved(factor: int) -> list[str]:
        names = {}
        for x, *ends in zip(sources, starts, starts[1:], strict=False):
            limits = (g.literal(factor * n) for n in (*ends, 1))
            names[id(x)] = g.reshape(g.op("Range", *limits), x.shape)
        other = Lowering(recorder, step.results)
        other.dtype = other.work = "int64"
        other.raw = lambda tensor: names.get(id(tensor)) or recorder.name_of(tensor)
        values = LOWERINGS[step.op](other, *step.args)
        return [values] if isinstance(values, str) else values

    total = g.expand(c.get(0), starts[-1:])
    for once, twice, dy in zip(moved(1), moved(2), dys, strict=True):
        if dy:  # constants cancel, and go to a spare place
            flat = (g.reshape(each, [-1]) for each in (g.op("Sub", twice, once), dy))
            total = g.op("ScatterElements", total, *flat, reduction="add")
    parts = zip(sources, starts, starts[1:], strict=False)
    return [(x, Term(c, g.slice(total, 0, *ends)).shaped(x.shape)) for x, *ends in parts]


def shares_of(recorder: Recorder, step: Step, dys: list[str | None]) -> Iterable[tuple[Any, Any]]:
    """Arguments, each with a Term that adds to its gradient, or None."""
    if step.is_lowered and step.op in MOVES.split():
        return moved_back(recorder, step, dys)
    dy = dys.pop(step.op == "cross_entropy_with_softmax")
    if not step.is_lowered or step.op not in RULES or any(dys):
        raise NotLowered
    c = Lowering(recorder, step.results)
    found = RULES[step.op](c, Term(c, str(dy)), term(c, step.results[0]), *step.args)
    return zip(step.args[0] if step.op == "add_n" else step.args, found, strict=False)


def lower_gradients(recorder: Recorder, roots: Sequence[Any], wanted: Sequence[Any]) -> list[str]:
    """As `gradients` of observing.py computes them."""
    graph = recorder.graph
    shares: dict[Any, list[str]] = defaultdict(list)

    def total(x: Any) -> str | None:
        found = shares.get(getattr(x, SLOT, None))
        return functools.reduce(functools.partial(graph.op, "Add"), found) if found else None

    def filled(x: Any, values: Any) -> str:
        return graph.expand(Lowering(recorder, [x]).get(values), x.shape)

    for place, y in enumerate(roots):
        if getattr(y, SLOT, None):
            shares[getattr(y, SLOT)].append(filled(y, cotangent(tuple(y.shape), place)))
    for step in reversed(recorder.tape):
        graph.label = step.label
        if not any(dys := [*map(total, step.results)]) or 0 in step.results[0].shape:
            continue
        try:
            for x, dx in shares_of(recorder, step, dys):
                if dx and getattr(x, SLOT, None):
                    shares[getattr(x, SLOT)].append(dx.c.cast(dx.name, dx.c.work, dtype_of(x)))
        except (NotLowered, TypeError):
            note = f"the gradient of {step.op} at {step.label} is not lowered, so it is undecided"
            recorder.unlowered[note] = None
            for _, x in tensors_in("", step.args):
                if getattr(x, SLOT, None):
                    shares[getattr(x, SLOT)].append(graph.undecided(filled(x, 0)))
    return [total(x) or filled(x, 0) for x in wanted]
