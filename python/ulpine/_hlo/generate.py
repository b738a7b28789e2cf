"""Random JAX programs. Each statement is traced, for its shapes, before it is kept."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .._tracing.generate import Generator, Size, Step, Strand, Unfit, Value, file_names
from .._tracing.script import function, spell_tuple

MOST_DEPTH = 2
LIBRARY_ELEMENTS = 4096  # from which XLA hands reductions, and what feeds them, to YNNPACK
LONGEST_PREFIX = 300  # the reference spells out each window of a running maximum
LARGE_SHARE = 0.22
SPECIAL_SHARE = 0.08
CONSTANT_SHARE = 0.08
HEAD = """import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def draw(seed, shape, dtype, kind):
    generator = np.random.default_rng(seed)
    if isinstance(kind, range):
        return np.asarray(generator.integers(kind.start, kind.stop, shape)).astype(dtype)
    x = generator.standard_normal(shape)
    if kind == "special":
        x = np.where(abs(x) < 0.1, np.nan, np.where(abs(x) > 1.8, x * np.inf, x))
    return np.asarray(np.round(x * 4) / 2 if kind == "grid" else x).astype(dtype)
"""


class JaxStep(Step):
    maker: JaxGenerator

    @functools.cached_property
    def lengths(self) -> list[int]:
        return [size.least for size in self.shape]

    @property
    def count(self) -> int:
        return math.prod(self.lengths)

    @property
    def large(self) -> Value:
        """The subject, if a library would take it."""
        if self.count < LIBRARY_ELEMENTS:
            raise Unfit
        return self.x

    @property
    def short(self) -> int:
        """The axis, if it is short enough for all its prefixes."""
        if self.n.least > LONGEST_PREFIX:
            raise Unfit
        return self.axis

    @property
    def scaled(self) -> str:
        """What may stand between two operations that the simplifier would join."""
        return self.expand("{|| * {2|3|5}| * {3|-1|-2}| {+|-} {1|3}| {+|*} {new()}}")

    @property
    def moved(self) -> str:
        """Likewise, but it moves the elements, of an array of any shape."""
        return self.expand("{.T|.ravel()|[None]|[..., None]|[{|..., }{1:|:-1|::2|::-1}]}")

    @property
    def mapped(self) -> str:
        """A function of the subject's elements, of those that libraries have."""
        either = "{x} {+|-|*} {{like}|{x}|3}|-{x}|jnp.{abs|sign}({x})|"
        either += "jnp.{max|min}imum({x}, {like})|{x}.astype({dtype})"
        own = "lax.div({x}, {jnp.array({3|7}, {own})|{same} % 5 + 1})"
        if self.x.kind == "f":
            own = "jnp.{floor|ceil|round|tanh}({x})|{x} / ({like} * {like} + 1)"
        return self.expand("({" + either + "|" + own + "})")

    @property
    def start(self) -> str:
        """An index that is known only when the program runs, or a constant. It may be too large."""
        known = [x for x in self.strand.values if x.dtype == "int32" and not x.shapes[0]]
        if known and self.chance(0.6):
            return str(self.random.choice(known))
        return self.index(self.n.least + 1) if self.chance(0.6) else str(self.num(0, self.n.least))

    @property
    def starts(self) -> str:
        words = (self.start if self.chance(0.6) else "0" for _ in self.shape)
        return f"[{', '.join(f'jnp.int32({word})' for word in words)}]"

    @functools.cached_property
    def part(self) -> list[int]:
        """The shape of a slice."""
        return [n if self.chance(0.4) else self.num(1, n) for n in self.lengths]

    @functools.cached_property
    def shift(self) -> tuple[str, str]:
        """Two slices of one length: where to, and where from."""
        by = self.random.choice([1, 1, 2, 3])
        late, early, backwards = f"{by}:", f":-{by}", f":{by - 1}:-1"
        return self.random.choice([(late, early), (late, early), (early, late), (late, backwards)])

    @functools.cached_property
    def inner(self) -> list[int]:
        """The shape of a slice of that slice."""
        return [self.random.choice([1, n, self.num(1, n)]) for n in self.part]

    def index(self, bound: Size | int, *shape: Size | int, low: int = 0) -> str:
        """The simplifier has rules for indices that are constant, or count up."""
        sizes, end = [self.maker.sized(n).least for n in shape], self.maker.sized(bound).least
        if not shape or np.prod(sizes) > 24 or self.chance(0.5):
            return super().index(bound, *shape, low=low)
        if self.chance(0.5):
            return f"lax.broadcasted_iota(jnp.int32, {sizes}, {self.num(0, len(sizes) - 1)})"
        numbers = [self.num(low, end - 1) for _ in range(np.prod(sizes))]
        return f"jnp.array({np.reshape(numbers, sizes).tolist()}, jnp.int32)"

    def subset(self, items: list[int], least: int = 0) -> list[int]:
        return self.random.sample(items, self.num(least, len(items)))

    def slices(self, overhang: int) -> tuple[str, list[int], list[int], str]:
        """Indices, a slice's shape, the shape of all slices, and the five tuples of axes."""
        axes = list(range(self.rank))
        batching = sorted(a for a in axes[:-1] if self.chance(0.15))
        free = [a for a in axes if a not in batching]
        dropped, indexed = sorted(self.subset(free)), self.subset(free, 1)
        sizes = [1 if a in batching + dropped else self.part[a] for a in axes]
        batch = [self.num(1, 5) for _ in range(self.num(0, 2) + len(batching))]
        places = self.random.sample(range(len(batch)), len(batching))
        for place, axis in zip(places, batching, strict=True):
            batch[place] = self.lengths[axis]
        window = [sizes[a] for a in free if a not in dropped]
        spans = sorted(self.random.sample(range(len(batch) + len(window)), len(window)))
        whole = list(batch)
        for place, size in zip(spans, window, strict=True):
            whole.insert(place, size)
        end = min(self.lengths[a] - sizes[a] for a in indexed) + 1 + overhang
        numbers = ", ".join(str(tuple(x)) for x in (spans, dropped, indexed, batching, places))
        indices = self.index(end, *batch, len(indexed), low=-overhang)
        if self.chance(0.15):  # bounds that do not fit the type of the indices
            indices += self.expand(".astype(jnp.{int8|uint8|int16|uint32})")
        return indices, sizes, whole, numbers

    @property
    def gathered(self) -> str:
        indices, sizes, _, numbers = self.slices(self.num(0, 2))
        return f"{indices}, lax.GatherDimensionNumbers({numbers}), {sizes}"

    @property
    def scattered(self) -> str:
        indices, _, whole, numbers = self.slices(int(self.chance(0.2)))
        return f"{indices}, {self.new(*whole)}, lax.ScatterDimensionNumbers({numbers})"

    def some(self, usual: Any, low: int, high: int, count: int) -> list[Any]:
        """For each axis a number, or a pair if `usual` is one. Many are left as usual."""

        def drawn() -> Any:
            is_pair = isinstance(usual, tuple)
            return (self.num(low, high), self.num(low, high)) if is_pair else self.num(low, high)

        return [drawn() if self.chance(0.45) else usual for _ in range(count)]

    @property
    def pads(self) -> list[tuple[int, ...]]:
        edges, inner = self.some((0, 0), -2, 3, self.rank), self.some(0, 0, 2, self.rank)
        return [(*pair, n) for pair, n in zip(edges, inner, strict=True)]

    @property
    def spatial_pads(self) -> list[tuple[int, ...]]:
        """For the operand of `convolved`."""
        return [(0, 0, 0) if a in self.perm[:2] else each for a, each in enumerate(self.pads)]

    def windows(self, dilated: bool = False) -> str:
        settings = [self.some(1, 1, 4, self.rank), self.some(1, 1, 3, self.rank)]
        if self.chance(0.4):  # pooling
            settings[1] = settings[0]
        settings.append(self.some((0, 0), -int(self.chance(0.3)), 2, self.rank))
        settings += [self.some(1, 1, 2, self.rank) for _ in range(2 * dilated)]
        return ", ".join(str(tuple(each)) for each in settings)

    @property
    def contracted(self) -> str:
        """The second operand of a general product, and its axes."""
        shared = self.subset(list(range(self.rank)))
        count = self.num(0, len(shared))
        sizes = [self.lengths[a] for a in shared] + [self.size] * self.num(0, 1)
        places = self.random.sample(range(len(sizes)), len(sizes))
        other = self.new(*(sizes[places.index(a)] for a in range(len(sizes))))
        pairs = (shared[count:], places[count : len(shared)]), (shared[:count], places[:count])
        return f"{other}, {pairs}"

    @property
    def convolved(self) -> str:
        count, order = self.rank - 2, self.perm
        channels = self.lengths[order[1]]
        groups = self.random.choice([1, 1, channels, 2 - channels % 2])
        parts = 2 if groups == 1 and self.lengths[order[0]] % 2 == 0 and self.chance(0.3) else 1
        filters = groups * parts * self.random.choice([1, 1, 2, 3, 17 if groups < 3 else 1])
        sizes = [filters, channels // groups, *self.some(2, 1, 3, count)]
        own, out = (tuple(self.random.sample(range(self.rank), self.rank)) for _ in "ko")
        kernel = self.new(*(sizes[own.index(a)] for a in range(self.rank)))
        settings = [self.some(1, 1, 3, count), self.some((0, 0), -2, 3, count)]
        settings += [self.some(1, 1, 2, count) for _ in "lr"]
        numbers = f"lax.ConvDimensionNumbers{(order, own, out)}"
        return f"{kernel}, {', '.join(map(str, settings))}, {numbers}, {groups}, {parts}"

    def body(self, shape: list[Size], alike: bool = False) -> str:
        """Defines a function of such an array and an index. `alike`: it returns such an array."""
        maker, outer = self.maker, self.strand
        if maker.depth == MOST_DEPTH:
            raise Unfit
        name, sizes = maker.name("g"), (tuple(size.least for size in shape),)
        given = [Value(maker.name("p"), *x) for x in (("int32", ((),)), (self.x.dtype, sizes))]
        maker.depth += 1
        inner = maker.grown(replace(outer, values=outer.values + given, lines=[]), self.num(1, 3))
        maker.depth -= 1
        outer.inputs, outer.arrays = inner.inputs, inner.arrays
        made = [x for x in inner.values[len(outer.values) + 2 :] if x.name not in inner.inputs]
        reached = {x.name for x in given}
        for line in inner.lines:
            words = re.findall(r"\b[gpv]\d+", line)
            reached.update(words if reached.intersection(words) else ())
        result = [x for x in made if x.name in reached and (not alike or x.shapes == sizes)][-1]
        ending = f"return {result}" + f".astype({self.own})" * alike
        self.definitions.append(f"def {name}({given[1]}, {given[0]}):")
        self.definitions += [f"    {line}" for line in (*inner.lines, ending)]
        return name


class JaxGenerator(Generator):
    TABLE = Path(__file__).with_name("templates.txt")
    TYPES = {"float32": 45, "float16": 4, "bfloat16": 6, "int32": 24, "uint32": 3, "int16": 2}
    TYPES |= {"int8": 7, "uint8": 5, "bool": 4}
    TYPE, SIZE, ARRAY = "jnp.{}", "{}.shape[{}]", "jnp.array({})"
    step = JaxStep

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.depth = 0
        self.is_large = False  # the strand that is growing
        self.is_wide = self.random.random() < 0.15
        if self.is_wide:
            self.TYPES = {**self.TYPES, "float64": 30, "int64": 15}

    def new_strand(self) -> Strand:
        self.is_large = self.random.random() < LARGE_SHARE
        return Strand(self.dtype(), specials=self.random.random() < SPECIAL_SHARE)

    def shape(self, rank: int) -> list[Size]:
        shape = super().shape(rank)
        if self.is_large and shape:
            axis = self.random.randrange(rank)
            others = math.prod(size.least for size in shape) // shape[axis].least
            length = -(-LIBRARY_ELEMENTS // others) + self.random.choice([0, 1, 2, 5])
            shape[axis] = self.sized(length)
        return shape

    def spell_input(
        self, strand: Strand, x: Value, bounds: range | None
    ) -> tuple[list[str], Value]:
        kind: range | str = bounds or range(2)
        if bounds:
            x = replace(x, dtype="int32")
        elif x.kind == "f":
            kind = "grid" if self.random.random() < 0.3 else "normal"
            kind = "special" if strand.specials else kind
        elif x.kind == "i":
            limits = np.iinfo(x.dtype)
            reach = self.random.choice([3, 9, 9, 100, min(limits.max, 2**34)])
            kind = range(max(-reach, limits.min), reach + 1)
        return [f"draw({self.random.getrandbits(24)}, {x.shapes[0]}, jnp.{x.dtype}, {kind!r})"], x

    def run(self, strand: Strand, lines: list[str], names: list[str]) -> list[Value]:
        code = "\n".join(lines)
        words = set(re.findall(r"\w+", code))
        given = {
            x.name: jax.ShapeDtypeStruct(x.shapes[0], x.dtype, weak_type=x.is_weak)
            for x in (*strand.arrays.values(), *strand.values)
            if x.name in words
        }

        def results(arrays: dict[str, Any]) -> list[Any]:
            held = {**file_names(HEAD), **arrays}
            exec(code, held)
            return [held[name] for name in names]

        with jax.enable_x64(self.is_wide):
            pairs = zip(names, jax.eval_shape(results, given), strict=True)
        values = [
            Value(name, x.dtype.name, (x.shape,), name, True, x.weak_type) for name, x in pairs
        ]
        if any(x.dtype not in self.TYPES for x in values):
            raise Unfit
        return values

    def source(self, strands: list[Strand]) -> str:
        inputs = {name: texts[0] for strand in strands for name, texts in strand.inputs.items()}
        # Constants are folded by an evaluator of their own, and many rules ask for one.
        fixed = [name for name in [*inputs][1:] if self.random.random() < CONSTANT_SHARE]
        body = [f"{name} = jnp.asarray({inputs.pop(name)})" for name in fixed]
        body += [line for strand in strands for line in strand.lines]
        body.append(f"return {spell_tuple([x for each in strands for x in self.outputs(each)])}")
        text = HEAD + '\n\njax.config.update("jax_enable_x64", True)\n' * self.is_wide
        text += function(f"f({', '.join(inputs)})", body)
        if self.random.random() < 0.35:
            donated = tuple(place for place in range(len(inputs)) if self.random.random() < 0.7)
            text += f"\n\nf = jax.jit(f, donate_argnums={donated})\n"
        return text + function(
            "inputs()", ["return (", *(f"    {x}," for x in inputs.values()), ")"]
        )
