"""Random valid programs for `fuzz`, from a table of templates. docs/generator.md has their form."""

from __future__ import annotations

import ast
import copy
import functools
import itertools
import math
import random
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SMALL_SIZES = (1, 2, 2, 3, 3, 4, 4, 5, 6)
VECTOR_SIZES = (7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 127, 129)
LONG_SIZES = (255, 257, 1023, 1025, 4095, 4097, 4112, 8200)  # where sums are split
MOST_INPUT_ELEMENTS = 9000
MOST_ELEMENTS = 40_000
MOST_AXES = 5
ATTEMPTS = 12
INTEGERS = (-3, -2, -1, -1, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 100)
FLOATS = (-2.5, -1.0, -0.5, 0.0, 0.1, 0.25, 0.5, 1.0, 1.0, 1.5, 2.0, 3.0, 7.3)
ROW = re.compile(r"([fibw]+)(\d)(?:-(\d))? +(.+)")


@functools.cache
def file_names(head: str) -> dict[str, Any]:
    """What the first lines of a generated file define."""
    names: dict[str, Any] = {}
    exec(head, names)
    return names


class Unfit(Exception):
    """The template cannot be used here."""


@dataclass(frozen=True)
class Size:
    values: tuple[int, ...]  # in each call
    text: str = ""  # for the program to ask, if they differ

    def __str__(self) -> str:
        return self.text if len(set(self.values)) > 1 else str(self.values[0])

    @property
    def least(self) -> int:
        return min(self.values)


@dataclass(frozen=True)
class Value:
    name: str
    dtype: str
    shapes: tuple[tuple[int, ...], ...]  # in each call
    storage: str = ""  # the first value that has it
    is_writable: bool = True
    is_weak: bool = False  # its type yields to that of others

    def __str__(self) -> str:
        return self.name

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)

    def broadcasts_to(self, other: Value) -> bool:
        return all(
            len(own) <= len(goal)
            and all(n in (1, m) for n, m in zip(own[::-1], goal[::-1], strict=False))
            for own, goal in zip(self.shapes, other.shapes, strict=True)
        )


def kind_of(dtype: str) -> str:
    return "f" if "float" in dtype else dtype[0].replace("u", "i")


@dataclass(frozen=True)
class Row:
    """A template, and what it asks of its subject."""

    kinds: str  # f, i and b; with w, it is written to
    ranks: range
    text: str
    weight: float

    def takes(self, x: Value) -> bool:
        fits = x.kind in self.kinds and len(x.shapes[0]) in self.ranks
        return fits and (x.is_writable or "w" not in self.kinds)


@functools.cache
def rows_in(file: Path) -> list[Row]:
    """The rows of a family share the weight in its heading."""
    rows = []
    parts = re.split(r"^\[.* (\d+)\]$", file.read_text(), flags=re.MULTILINE)
    for weight, family in zip(parts[1::2], parts[2::2], strict=True):
        lines = [x for x in re.sub(r"\n +", " ", family).splitlines() if x and x[0] != "#"]
        for line in lines:
            if not (found := ROW.fullmatch(line)):
                raise ValueError(f"{file.name}: {line}")
            ranks = range(int(found[2]), int(found[3] or found[2]) + 1)
            rows.append(Row(found[1], ranks, found[4], int(weight) / len(lines)))
    return rows


@dataclass
class Strand:
    """Statements that read each other's results. A program is several, which share nothing."""

    dtype: str
    gradients: bool = False
    specials: bool = False  # its inputs have NaN and infinities
    values: list[Value] = field(default_factory=list)  # that a statement may read
    inputs: dict[str, list[str]] = field(default_factory=dict)  # the code for each, in each call
    arrays: dict[str, Value] = field(default_factory=dict)  # those of them that are no numbers
    lines: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)  # storages

    def copy(self) -> Strand:
        return Strand(**{key: copy.copy(x) for key, x in vars(self).items()})


def alternatives(text: str, start: int) -> tuple[list[str], int]:
    """Of the braces that open there, and where they end."""
    parts, depth = [""], 0
    for place in range(start + 1, len(text)):
        letter = text[place]
        depth += (letter == "{") - (letter == "}")
        if depth < 0:
            return parts, place + 1
        if letter == "|" and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    raise ValueError(f"a brace is not closed: {text}")


class Step:
    """One use of a template. Its holes are expressions of these attributes."""

    def __init__(self, maker: Generator, strand: Strand, row: Row) -> None:
        self.maker, self.strand, self.row, self.random = maker, strand, row, maker.random
        self.definitions: list[str] = []  # lines that go before its own
        self.x = self.subject()
        self.rank = len(self.x.shapes[0])
        self.shape = [
            Size(sizes, maker.SIZE.format(self.x, axis))
            for axis, sizes in enumerate(zip(*self.x.shapes, strict=True))
        ]
        axes = self.random.sample(range(self.rank), self.rank)
        self.perm = tuple(self.random.sample(axes, self.rank))
        self.axis, self.other = (axes * 2 or [0, 0])[:2]
        self.d, self.e = (a - self.rank * self.chance(0.3) for a in (self.axis, self.other))
        self.dims = tuple(axes[: self.num(1, max(self.rank, 1))])
        self.n, self.m = ((self.shape or [maker.sized(1)])[a] for a in (self.axis, self.other))
        self.lead = ":, " * self.axis
        self.i, self.j = sorted(self.num(0, max(self.n.least - 1, 0)) for _ in "ij")
        self.k = self.num(1, max(self.n.least, 1))
        self.own = maker.TYPE.format(self.x.dtype)

    def __getitem__(self, name: str) -> Any:
        if name not in dir(self):
            raise KeyError(name)
        return getattr(self, name)

    def subject(self) -> Value:
        fitting = [x for x in self.strand.values if self.row.takes(x)]
        if fitting:
            return fitting[-1] if self.chance(0.65) else self.random.choice(fitting)
        if (
            self.strand.values
            and self.chance(0.7)
            or kind_of(self.strand.dtype) not in self.row.kinds
        ):
            raise Unfit
        ranks = self.row.ranks
        rank = self.random.choices(ranks, [(1, 5, 12, 9, 5, 1)[n] for n in ranks])[0]
        x = self.maker.add_input(self.strand, self.maker.shape(rank), self.strand.dtype)
        if not self.row.takes(x):
            raise Unfit
        return x

    def expand(self, text: str) -> str:
        if (start := text.find("{")) < 0:
            return text
        parts, end = alternatives(text, start)
        inner = self.expand(self.random.choice(parts))
        filled = inner if len(parts) > 1 else str(eval(inner, {}, self))  # type: ignore[arg-type]
        return text[:start] + filled + self.expand(text[end:])

    def lines(self) -> tuple[list[str], list[str]]:
        """With the variables that they set."""
        text = self.expand(self.row.text)
        *lines, last = (line.strip() for line in text.split(";"))
        if isinstance(ast.parse(last.replace("$", "")).body[0], ast.Expr):
            last = f"$result = {last}"
        names: dict[str, str] = {}

        def rename(found: re.Match[str]) -> str:
            return names.get(found[0]) or names.setdefault(found[0], self.maker.name("v"))

        own = [re.sub(r"\$\w+", rename, line) for line in (*lines, last)]
        return self.definitions + own, [*names.values()]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def num(self, low: int, high: int) -> int:
        if high < low:
            raise Unfit
        return self.random.randint(low, high)

    def listed(self, items: Iterable[Any]) -> str:
        return "".join(f"{item}, " for item in items).strip()

    def sizes(self, along: Size | int | None) -> list[Size]:
        """The subject's shape, with that size along the axis `d`, or without that axis."""
        middle = [] if along is None else [self.maker.sized(along)]
        return self.shape[: self.axis] + middle + self.shape[self.axis + 1 :]

    def new(self, *shape: Size | int, dtype: str = "") -> Value:
        return self.maker.add_input(self.strand, shape, dtype or self.x.dtype)

    def index(self, bound: Size | int, *shape: Size | int, low: int = 0) -> str:
        return self.maker.add_index(self.strand, shape, low, self.maker.sized(bound).least)

    def unique(self, bound: Size, count: int) -> str:
        """Different indices."""
        return self.maker.ARRAY.format(self.random.sample(range(bound.least), count))

    def operand(self, dtype: str | None, broadcast: bool = True) -> Value:
        """What is read by a write shares no storage with its target, or the result is open."""
        x, is_write = self.x, "w" in self.row.kinds
        fitting = [
            y
            for y in self.strand.values
            if dtype in (None, y.dtype)
            and (y.broadcasts_to(x) if broadcast else y.shapes == x.shapes)
            and not (y.storage == x.storage and (is_write or y is x and self.chance(0.8)))
        ]
        if fitting and self.chance(0.55):
            return self.random.choice(fitting)
        shape: list[Size | int] = [*self.shape]
        if broadcast and self.chance(0.45):
            shape = [n if self.chance(0.6) else 1 for n in shape[self.num(0, self.rank) :]]
        usual = x.dtype if self.chance(0.7) else self.maker.dtype()
        return self.new(*shape, dtype=dtype or usual)

    @functools.cached_property
    def y(self) -> Value:
        return self.operand(None)

    @functools.cached_property
    def like(self) -> Value:
        return self.operand(self.x.dtype)

    @functools.cached_property
    def same(self) -> Value:
        return self.operand(self.x.dtype, False)

    @functools.cached_property
    def mask(self) -> Value:
        return self.operand("bool")

    @functools.cached_property
    def size(self) -> int:
        return self.random.choice(SMALL_SIZES + VECTOR_SIZES[:10])

    @property
    def c(self) -> str:
        """A Python number. Between calls it may differ."""
        numbers = FLOATS if self.chance(0.75 if self.x.kind == "f" else 0.12) else INTEGERS
        texts = [repr(self.random.choice(numbers)) for _ in range(self.maker.calls)]
        if self.maker.calls == 1 or self.chance(0.5):
            return f"({texts[0]})" if texts[0][0] == "-" else texts[0]
        self.strand.inputs[name := self.maker.name("c")] = texts
        return name

    @property
    def dtype(self) -> str:
        """Of a cast. That of a negative float to an unsigned integer has no defined result."""
        dtype = self.maker.dtype(evenly=True)
        return self.maker.TYPE.format(dtype.removeprefix("u") if self.x.kind == "f" else dtype)

    @property
    def reshaped(self) -> str:
        """Another shape for the subject's elements."""
        factors, rest = [], math.gcd(*map(math.prod, self.x.shapes))
        for _ in range(self.num(0, 3)):
            factors.append(self.random.choice([n for n in range(1, 66) if rest % n == 0]))
            rest //= factors[-1]
        factors.insert(self.num(0, len(factors)), -1)
        return str(tuple(factors))


class Generator:
    """A framework's subclass spells its inputs, and runs a strand to see what it gives."""

    TABLE: Path
    TYPES: Mapping[str, int]  # with their weights
    TYPE: str  # the formats of a type, of an axis's size, and of a list as an array
    SIZE: str
    ARRAY: str
    step: type[Step] = Step

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = itertools.count(1)
        self.calls = 1
        self.shapes_vary = False

    def spell_input(
        self, strand: Strand, x: Value, bounds: range | None
    ) -> tuple[list[str], Value]:
        """Its code in each call, and what it then is. An index has `bounds`."""
        raise NotImplementedError

    def run(self, strand: Strand, lines: list[str], names: list[str]) -> list[Value]:
        """Those variables, if the lines followed the strand's. Raises anything if they cannot."""
        raise NotImplementedError

    def new_strand(self) -> Strand:
        return Strand(self.dtype())

    def source(self, strands: list[Strand]) -> str:
        raise NotImplementedError

    def name(self, stem: str) -> str:
        return f"{stem}{next(self.numbers)}"

    def dtype(self, evenly: bool = False) -> str:
        weights = None if evenly else [*self.TYPES.values()]
        return self.random.choices([*self.TYPES], weights)[0]

    def sized(self, size: Size | int) -> Size:
        return size if isinstance(size, Size) else Size((size,) * self.calls)

    def shape(self, rank: int) -> list[Size]:
        choice, chance = self.random.choice, self.random.random
        while True:
            shape = []
            for _ in range(rank):
                sizes = SMALL_SIZES if chance() < 0.55 else VECTOR_SIZES
                sizes = LONG_SIZES if chance() < 0.03 else sizes  # type: ignore[assignment]
                varies = self.shapes_vary and chance() < 0.5
                drawn = tuple(choice(sizes) for _ in range(self.calls))
                shape.append(Size(drawn) if varies else self.sized(drawn[0]))
            if shape and chance() < 0.2:  # where sizes agree, a mistaken axis goes unnoticed
                shape[0] = shape[-1]
            if math.prod(max(size.values) for size in shape) <= MOST_INPUT_ELEMENTS:
                return shape

    def argument(
        self, strand: Strand, shape: Sequence[Size | int], dtype: str, bounds: range | None
    ) -> Value:
        sizes, name = [*map(self.sized, shape)], self.name("a")
        shapes = tuple(tuple(size.values[call] for size in sizes) for call in range(self.calls))
        if max(map(math.prod, shapes)) > MOST_ELEMENTS:
            raise Unfit
        strand.inputs[name], x = self.spell_input(strand, Value(name, dtype, shapes, name), bounds)
        strand.arrays[name] = x
        return x

    def add_input(self, strand: Strand, shape: Sequence[Size | int], dtype: str) -> Value:
        strand.values.append(self.argument(strand, shape, dtype, None))
        return strand.values[-1]

    def add_index(self, strand: Strand, shape: Sequence[Size | int], low: int, end: int) -> str:
        """No other statement sees it, and so none can write to it."""
        return self.argument(strand, shape, "int64", range(low, end)).name

    def extended(self, before: Strand, row: Row) -> Strand:
        strand = before.copy()
        step = self.step(self, strand, row)
        lines, names = step.lines()
        results = self.run(strand, lines, names)
        for x in results:
            counts = [*map(math.prod, x.shapes)]
            ranks = {*map(len, x.shapes)}
            if max(counts) > MOST_ELEMENTS or len(ranks) > 1 or max(ranks) > MOST_AXES:
                raise Unfit
            if min(counts) == 0 and not step.chance(0.03):
                raise Unfit
        strand.lines += lines
        strand.values += results
        strand.written += [step.x.storage] * ("w" in row.kinds)
        return strand

    def grown(self, strand: Strand, steps: int) -> Strand:
        rows = rows_in(self.TABLE)
        weights = [row.weight for row in rows]
        for row in self.random.choices(rows, weights, k=steps * ATTEMPTS):
            try:
                strand = self.extended(strand, row)
            except Exception:  # templates leave it to the framework to say what is valid
                continue
            if (steps := steps - 1) == 0:
                break
        return strand

    def outputs(self, strand: Strand) -> list[str]:
        """What nothing reads, what was written to, and a few values that must survive fusion."""
        words = re.findall(r"\w+", "\n".join(strand.lines))
        return [
            x.name
            for x in strand.values
            if x.name not in strand.inputs
            and (words.count(x.name) == 1 or x.name in strand.written or self.random.random() < 0.1)
        ]

    def program(self, count: int, steps: int) -> str:
        """The source of that many strands, each of up to that many templates."""
        strands: list[Strand] = []
        with warnings.catch_warnings(action="ignore"):
            while len(strands) < count:
                strand = self.grown(self.new_strand(), self.random.randint(min(2, steps), steps))
                if len(strand.values) > len(strand.arrays) or strand.written:
                    strands.append(strand)
        return self.source(strands)
