"""Random PyTorch programs. Each statement is tried in eager mode before it is kept."""

from __future__ import annotations

import functools
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from .._tracing.generate import Generator, Row, Step, Strand, Unfit, Value, file_names, kind_of
from .._tracing.script import function, spell_tuple
from .memory import Layout
from .tensors import storage_of, type_name

# Beyond this, sums of products overflow float16.
LARGEST_FLOAT = 1e4
# A template is tried this often, so that one with many conditions is not rare.
TRIES = 4
PARAMETERS = (0.125, 0.25, 0.3, 0.5, 0.75, 1.5, 2.0, 3.0)
HEAD = """import torch
import torch.nn.functional as F


def draw(seed, shape, dtype, kind):
    source = {"generator": torch.Generator().manual_seed(seed), "device": "cpu"}
    if isinstance(kind, range):
        x = torch.randint(kind.start, kind.stop, shape, **source)
    elif isinstance(kind, list):
        x = torch.tensor(kind)[torch.randint(len(kind), shape, **source)]
    else:
        x = torch.randn(shape, **source)
    if kind == "special":
        x = torch.where(x.abs() < 0.1, float("nan"), torch.where(x.abs() > 1.8, x / 0, x))
    if isinstance(kind, float):
        x = x * kind
    return ((x * 4).round() / 2 if kind == "grid" else x).to(torch.get_default_device(), dtype)
"""


class TorchStep(Step):
    maker: TorchGenerator

    def subject(self) -> Value:
        """A strand's first template chooses its type, if the one that was drawn does not fit."""
        if not self.strand.values and kind_of(self.strand.dtype) not in self.row.kinds:
            self.strand.dtype = self.type_among(self.row.kinds)
        return super().subject()

    def type_among(self, kinds: str) -> str:
        return self.random.choice([name for name in self.maker.TYPES if kind_of(name) in kinds])

    def typed(self, kinds: str, *shape: Any) -> Value:
        """A new argument of any type of those kinds, by default with the subject's shape."""
        return self.new(*shape or self.shape, dtype=self.type_among(kinds))

    @property
    def part(self) -> str:
        """Another argument, which is the end of the subject."""
        if self.x.name not in self.strand.arrays or self.n.least < 2:
            raise Unfit
        name = self.maker.name("a")
        self.strand.inputs[name] = [f"{self.x}[{self.lead}1:]"] * self.maker.calls
        return name

    @functools.cached_property
    def narrow(self) -> str:
        """An integer type that soon wraps round."""
        return self.random.choice(["int8", "uint8", "int16"])

    @functools.cached_property
    def p(self) -> str:
        """A positive float for an operator's parameter. Between calls it mostly differs."""
        texts = [*map(repr, self.random.sample(PARAMETERS, self.maker.calls))]
        if self.maker.calls == 1 or self.chance(0.15):
            return texts[0]
        self.strand.inputs[name := self.maker.name("c")] = texts
        return name


class TorchGenerator(Generator):
    TABLE = Path(__file__).with_name("templates.txt")
    TYPES = {"float32": 52, "float64": 5, "float16": 6, "bfloat16": 7, "int64": 9, "int32": 6}
    TYPES |= {"int16": 2, "int8": 4, "uint8": 4, "bool": 5}
    TYPE, SIZE, ARRAY = "torch.{}", "{}.size({})", "torch.tensor({})"
    step = TorchStep

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.calls = 3 if self.random.random() < 0.22 else 1
        self.shapes_vary = self.calls > 1 and self.random.random() < 0.6
        self.gradients = self.random.random() < 0.3

    def new_strand(self) -> Strand:
        if self.gradients:
            return Strand(self.random.choice(["float32"] * 6 + ["float64", "bfloat16"]), True)
        return Strand(self.dtype(), specials=self.random.random() < 0.08)

    def extended(self, before: Strand, row: Row) -> Strand:
        for _ in range(TRIES - 1):
            with suppress(Exception):
                return super().extended(before, row)
        return super().extended(before, row)

    def elements(self, strand: Strand, x: Value) -> range | list[int] | float | str:
        """The `kind` of `draw`: bounds, choices, a scale, or a name."""
        if x.kind == "f" and strand.specials:
            return "special"
        if x.kind == "f":
            kinds: list[float | str] = ["normal", "grid", 30.0, 1e-3]
            return self.random.choices(kinds, [14, 0 if strand.gradients else 6, 1, 1])[0]
        if x.kind == "b":
            return range(2)
        limits = torch.iinfo(getattr(torch, x.dtype))
        if limits.bits < 32 and self.random.random() < 0.4:
            return [limits.min, limits.min + 1, 0, 1, 2, limits.max - 1, limits.max]
        reach = self.random.choice([3, 9, 9, 100, 2**34 if limits.bits == 64 else limits.max])
        return range(max(-reach, limits.min), reach + 1)

    def overlapping(self, strand: Strand, x: Value) -> tuple[list[str], Value] | None:
        """As a view of an earlier argument's storage."""
        for other in strand.values:
            if other.name not in strand.inputs or other.dtype != x.dtype or strand.gradients:
                continue
            shared = replace(x, storage=other.storage, is_writable=other.is_writable)
            if other.shapes == x.shapes and self.random.random() < 0.3:
                return [self.random.choice([other.name, f"{other}[...]"])] * self.calls, shared
            if other.is_writable and len(x.shapes[0]) == len(other.shapes[0]) > 0:
                starts = [self.random.randint(0, 2) for _ in x.shapes[0]]
                cuts = [
                    [(min(s, m - n), n) for s, n, m in zip(starts, own, whole, strict=True)]
                    for own, whole in zip(x.shapes, other.shapes, strict=True)
                ]
                if all(start >= 0 for cut in cuts for start, _ in cut):
                    words = (", ".join(f"{s}:{s + n}" for s, n in cut) for cut in cuts)
                    return [f"{other}[{each}]" for each in words], shared
        return None

    def spell_input(
        self, strand: Strand, x: Value, bounds: range | None
    ) -> tuple[list[str], Value]:
        if bounds is None and self.random.random() < 0.25 and (part := self.overlapping(strand, x)):
            return part
        rank, seed = len(x.shapes[0]), self.random.getrandbits(24)
        kind = bounds or self.elements(strand, x)
        layouts = ["dense"] * 11 + ["permuted"] * 5 + ["stepped", "offset", "offset", "expanded"]
        layout = self.random.choice(layouts) if rank else "dense"
        order, axis = self.random.sample(range(rank), rank), self.random.randrange(rank or 1)
        if rank == 4 and self.random.random() < 0.5:
            order = [0, 2, 3, 1]
        ending = ".requires_grad_()" * (
            strand.gradients and x.kind == "f" and self.random.random() < 0.8
        )
        texts = []
        for call, shape in enumerate(x.shapes):
            stored, view = list(shape), ""
            if layout == "permuted":
                stored = [shape[a] for a in order]
                view = f".permute({[order.index(a) for a in range(rank)]})"
            elif layout != "dense":
                lead, n = ":, " * axis, shape[axis]
                stored[axis], view = {
                    "stepped": (2 * n, f"[{lead}::2]"),
                    "offset": (n + 3, f"[{lead}1:-2]"),
                    "expanded": (1, f".expand({shape})"),
                }[layout]
            texts.append(
                f"draw({seed + call}, {tuple(stored)}, torch.{x.dtype}, {kind!r}){view}{ending}"
            )
        return texts, replace(x, is_writable=layout != "expanded")

    def run(self, strand: Strand, lines: list[str], names: list[str]) -> list[Value]:
        """From the strand's beginning, as a line that is not kept may have written."""
        calls, code = [], compile("\n".join([*strand.lines, *lines]), "<strand>", "exec")
        every = [*(x.name for x in strand.values), *names]
        for call in range(self.calls):
            held = dict(file_names(HEAD))
            with torch.enable_grad():
                exec("\n".join(f"{x} = {texts[call]}" for x, texts in strand.inputs.items()), held)
                exec(code, held)
                calls.append({name: held[name] for name in every})
                require_usable(strand, calls[-1])
        owners = {storage_of(x): name for name, x in reversed(calls[0].items())}
        return [
            Value(
                name,
                type_name(calls[0][name].dtype),
                tuple(tuple(call[name].shape) for call in calls),
                owners[storage_of(calls[0][name])],
                not any(Layout.of(call[name]).overlaps_itself() for call in calls),
            )
            for name in names
        ]

    def source(self, strands: list[Strand]) -> str:
        inputs = {name: texts for strand in strands for name, texts in strand.inputs.items()}
        body = [line for strand in strands for line in strand.lines]
        body.append(f"return {spell_tuple([x for each in strands for x in self.outputs(each)])}")
        text = HEAD + function(f"f({', '.join(inputs)})", body)
        for call in range(self.calls):
            made = [f"{name} = {texts[call]}" for name, texts in inputs.items()]
            text += function(f"call_{call}()", [*made, f"return {spell_tuple([*inputs])}"])
        calls = ", ".join(f"call_{call}()" for call in range(self.calls))
        return text + function("inputs()", [f"return [{calls}]"])


def require_usable(strand: Strand, tensors: dict[str, Any]) -> None:
    """Its values and gradients are moderate, and no write has spoilt its backward pass."""
    seen = [x for x in tensors.values() if x.is_floating_point()]
    roots = [x.sum() for x in seen if x.grad_fn]
    if leaves := [x for x in seen if x.requires_grad and x.is_leaf] * bool(roots):
        seen += torch.autograd.grad(roots, leaves, materialize_grads=True)
    for x in seen:
        size = x.detach().abs()
        size = size.nan_to_num(0, 0) if strand.specials else size
        if not (size <= LARGEST_FLOAT).all():
            raise Unfit
