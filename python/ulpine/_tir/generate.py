"""Random PrimFuncs: blocks for a schedule to rearrange, or plain loops for the passes."""

from __future__ import annotations

import ast
import copy
import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._tracing.loading import NotLowered
from .edits import settle_buffers
from .interpreter import interpret
from .program import Program

# x, y and z are values, p and q conditions; c and d are positive, n is not zero, and k is any.
# A letter means the same throughout a template, as the simplifier's rules look for that.
NUMBERS = """
{x} + {y};  {x} - {y};  {x} * {k};  {x} * {y};  {x} + {k};  {k} - {x};  T.min({x}, {y})
T.max({x}, {y});  T.min({x}, {k});  T.max({x}, {k});  T.Select({p}, {x}, {y})
T.if_then_else({p}, {x}, {y});  T.abs({x});  {cast};  {cast};  T.max({x} * {k}, {y} * {k})
T.min({x} + {y}, {z}) - {x};  T.max({k} - {x}, {n});  T.min({x} * {n}, {k})
"""
FLOATS = "T.floor({x} * {half});  T.ceil({x} * {half});  T.trunc({x} * {half});  {x} * {half}"
INTEGERS = """
{x} // {n};  {x} % {n};  {x} // {c};  {x} % {c};  T.truncdiv({x}, {n});  T.truncmod({x}, {n})
({x} * {n} + {y}) // {c};  ({x} * {n} + {k}) % {c};  ({x} * {cd} + {y}) % {c};  {x} % {cd} // {c}
({x} * {c} + {y} % {c}) // {cd};  T.truncdiv({x} * {cd} + {y}, {c})
T.truncmod({x} * {c} + {k}, {d});  {x} - ({x} + {k}) // {c} * {c};  {x} // {c} * {c} + {x} % {d}
({x} + {k}) // {c} - {x} // {c};  ({x} // {n} + {k}) // {c};  {x} % {n} % {c}
T.min({x} // {n}, {y} // {n});  ({k} - {x}) % {n};  T.max(({x} + {k}) // {c} * {c}, {x})
T.truncdiv(T.truncdiv({x}, {n}), {c});  {x} * {n} // {c};  {x} // T.max({y}, {one})
{x} % T.max({y}, {one});  T.truncmod({x}, T.max({y}, {one}))
({x} * T.max({y}, {one}) + {z}) // T.max({y}, {one});  {x} - T.truncdiv({x}, {c}) * {c};  {x} >> {s}
T.abs({x}) << {s};  {x} & {k};  {x} & {y};  {x} | {y};  {x} ^ {y};  ~{x}
"""
COMPARISONS = """
{x} {<} {y};  {x} {<} {k};  {x} {<} {k};  {x} * {n} {<} {k};  {x} * {n} {<} {y} * {n}
{x} + {k} {<} {y};  T.min({x}, {y}) {<} {z};  {k} {<} {x} and {x} {<} {n}
{x} {<} {y} or {y} {<} {x} + {k};  {p} and {q};  {p} or {q};  not {p}
"""
INTEGER_COMPARISONS = "{x} // {n} {<} {k};  {x} % {n} {<} {k};  {x} // {c} * {c} {<} {x} + {k}"

SIZES = (1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 16, 17)
TYPES = ("int32",) * 5 + ("float32",) * 3 + ("int64", "int64", "int8", "uint8", "int16", "uint32")
MOST_POINTS = 400  # of a block
TRIES = 12


def templates(*texts: str) -> list[str]:
    return [each.strip() for each in "\n".join(texts).replace("\n", ";").split(";") if each.strip()]


def spelled(value: Any, dtype: str) -> str:
    return f"({value})" if dtype == "int32" else f"T.{dtype}({value})"


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class Letters(dict[str, str]):
    def __init__(self, draw: Callable[[str, Letters], str]) -> None:
        self.draw = draw

    def __missing__(self, letter: str) -> str:
        return self.setdefault(letter, self.draw(letter, self))


@dataclass
class Buffer:
    name: str
    dtype: str
    shape: list[int]


@dataclass
class Scope:
    counters: dict[str, range] = field(default_factory=dict)  # with all that each may be
    values: list[tuple[str, str]] = field(default_factory=list)  # expressions and their types
    buffers: list[Buffer] = field(default_factory=list)

    def inner(self, **counters: range) -> Scope:
        return Scope(self.counters | counters, [*self.values], [*self.buffers])


class Generator:
    def __init__(self, dice: random.Random) -> None:
        self.dice = dice
        self.index_type = dice.choice(["int32", "int32", "int64"])  # Relax gives the second
        self.main_type = dice.choice(TYPES)
        self.numbers = itertools.count()
        self.parameters: list[Buffer] = []
        self.results: list[Buffer] = []  # of blocks

    def chance(self, share: float) -> bool:
        return self.dice.random() < share

    def name(self, stem: str) -> str:
        return f"{stem}{next(self.numbers)}"

    def size(self, value: int) -> str:
        return spelled(value, self.index_type)

    def some_type(self) -> str:
        return self.main_type if self.chance(0.7) else self.dice.choice(TYPES)

    def declaration(self, buffer: Buffer) -> str:
        return f"(({', '.join(map(self.size, buffer.shape))},), '{buffer.dtype}')"

    def filled(self, template: str, dtype: str, scope: Scope, depth: int) -> str:
        dice = self.dice
        numbers: dict[str, Any] = {}

        def draw(letter: str, letters: Letters) -> str:
            if letter in "xyz":
                return self.value(dtype, scope, depth - dice.choice([1, 1, 2]))
            if letter in "pq":
                return self.condition(scope, depth - 1)
            if letter == "<":
                return dice.choice(["<", "<", "<=", ">", ">=", "==", "!="])
            if letter == "cast":
                other = dice.choice([*TYPES, self.index_type, "bool"])
                inner = self.condition if other == "bool" else lambda *x: self.value(other, *x)
                return f"T.Cast('{dtype}', {inner(scope, depth - 1)})"
            if letter == "cd":
                "{c}{d}".format_map(letters)  # draws both
                return spelled(numbers["c"] * numbers["d"], dtype)
            number = dice.choice([1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8])
            if letter == "k" and self.chance(0.25):
                number = dice.choice([0, 15, 2**31, 2**32 + 1] if dtype == "int64" else [0, 15])
            if letter in "kn" and dtype[0] != "u" and self.chance(0.35):
                number = -number
            numbers[letter] = {"one": 1, "half": 0.5, "s": number % 5}.get(letter, number)
            return spelled(numbers[letter], dtype)

        return f"({template.format_map(Letters(draw))})"

    def condition(self, scope: Scope, depth: int) -> str:
        dtype = self.index_type if scope.counters and self.chance(0.65) else self.some_type()
        choices = templates(COMPARISONS, "" if dtype == "float32" else INTEGER_COMPARISONS)
        simple = [each for each in choices if depth > 0 or "{p}" not in each]
        return self.filled(self.dice.choice(simple), dtype, scope, depth)

    def value(self, dtype: str, scope: Scope, depth: int) -> str:
        if depth <= 0:
            return self.leaf(dtype, scope)
        choices = templates(NUMBERS, FLOATS if dtype == "float32" else INTEGERS)
        text = self.filled(self.dice.choice(choices), dtype, scope, depth)
        if depth == 1:
            scope.values.append((text, dtype))
        return text

    def around(self, inner: str, dtype: str, scope: Scope) -> str:
        """An expression that has `inner` as an operand."""
        choices = templates(NUMBERS, FLOATS if dtype == "float32" else INTEGERS)
        template = self.dice.choice([each for each in choices if "{x}" in each])
        return self.filled(template.replace("{x}", f"({inner})"), dtype, scope, 1)

    def leaf(self, dtype: str, scope: Scope) -> str:
        choices = scope.values + [(name, self.index_type) for name in scope.counters] * 2
        alike = [each for each in choices if each[1] == dtype]
        if scope.buffers and (not choices or self.chance(0.3 if alike else 0.8)):
            buffer = self.dice.choice(scope.buffers)
            text, own = self.element(buffer, scope), buffer.dtype
        else:
            text, own = self.dice.choice(alike or choices)
        return text if own == dtype else f"T.Cast('{dtype}', {text})"

    def index(self, size: int, scope: Scope) -> str:
        dice, last = self.dice, self.size(size - 1)
        fitting = [(name, r) for name, r in scope.counters.items() if len(r) <= size]
        if fitting and self.chance(0.7):
            name, reach = dice.choice(fitting)
            shift = dice.choice([0, dice.randint(0, size - len(reach))]) - reach.start
            text = f"{name} + {self.size(shift)}" if shift else name
            return f"{last} - ({text})" if self.chance(0.15) else text
        if not scope.counters or self.chance(0.2):
            return self.size(dice.randrange(size))
        free = self.value(self.index_type, Scope(scope.counters), dice.choice([0, 1, 1]))
        if self.chance(0.7):
            return f"{free} % {self.size(size)}"
        return f"T.max(T.min({free}, {last}), {self.size(0)})"

    def element(self, buffer: Buffer, scope: Scope) -> str:
        return f"{buffer.name}[{', '.join(self.index(size, scope) for size in buffer.shape)}]"

    def new_buffer(self, stem: str, ranks: tuple[int, ...]) -> Buffer:
        shape = self.dice.choices(SIZES, k=self.dice.choice(ranks))
        return Buffer(self.name(stem), self.some_type(), shape)

    def store(self, scope: Scope, buffer: Buffer, element: str = "") -> list[str]:
        element = element or self.element(buffer, scope)
        value = self.value(buffer.dtype, scope, self.dice.choice([0, 1, 1, 2, 2]))
        return [f"{element} = {f'{element} + ' * self.chance(0.25)}{value}"]

    def loop(self, scope: Scope, depth: int) -> list[str]:
        dice, name = self.dice, self.name("i")
        buffer = dice.choice(scope.buffers)
        start = dice.choice([0, 0, 0, 0, 1, 3, -2])
        reach = range(start, start + dice.choice([*buffer.shape, dice.choice(SIZES)]))
        bounds = [self.size(reach.start), self.size(reach.stop)]
        kind = dice.choice(["range"] * 5 + ["T.unroll", "T.vectorized", "T.vectorized"])
        kind = "T.parallel" if not scope.counters and self.chance(0.08) else kind
        if kind == "range" and scope.counters and self.chance(0.3):
            free = self.value(self.index_type, Scope(scope.counters), dice.randint(0, 1))
            bounds[dice.randint(0, 1)] = f"T.max(T.min({free}, {bounds[1]}), {bounds[0]})"
        if kind == "range" and self.chance(0.12):
            bounds.append(self.size(dice.randint(2, 3)))
        inner = scope.inner(**{name: reach})
        if kind in ("range", "T.unroll"):
            body = self.body(inner, depth - 1)
        else:
            own = [self.index(size, scope) for size in buffer.shape]
            own[dice.randrange(len(own))] = f"{name} - {bounds[0]}" if start else name
            inner.buffers = [each for each in inner.buffers if each is not buffer]
            test = [f"if {self.condition(inner, 1)}:"] * self.chance(0.4)
            body = self.store(inner, buffer, f"{buffer.name}[{', '.join(own)}]")
            body = test + indented(body) if test else body
        given = ", ".join(bounds if start or bounds[2:] or "max" in bounds[0] else bounds[1:])
        return [f"for {name} in {kind}({given}):", *indented(body)]

    def local_buffer(self, scope: Scope) -> list[str]:
        buffer, name = self.new_buffer("t", (1,)), self.name("i")
        value = self.value(buffer.dtype, scope.inner(**{name: range(buffer.shape[0])}), 1)
        scope.buffers += [buffer, buffer]
        return [
            f"{buffer.name} = T.alloc_buffer{self.declaration(buffer)}",
            f"for {name} in range({self.size(buffer.shape[0])}):",
            f"    {buffer.name}[{name}] = {value}",
        ]

    def statement(self, scope: Scope, depth: int) -> list[str]:
        kinds = ["store"] * 3 + ["let"] + ["for", "for", "if", "if", "local", "while"] * (depth > 0)
        kind = self.dice.choice(kinds) if scope.counters or self.chance(0.25) else "for"
        buffer = self.dice.choice(scope.buffers)
        if kind == "for" and depth > 0:
            return self.loop(scope, depth)
        if kind == "if":
            test = self.condition(scope, self.dice.randint(1, 2))
            test = f"T.likely({test})" if self.chance(0.3) else test
            lines = [f"if {test}:", *indented(self.body(scope, depth - 1))]
            return lines + ["else:", *indented(self.body(scope, depth - 1))] * self.chance(0.4)
        if kind == "while":
            cell, limit = (
                self.element(buffer, scope),
                spelled(self.dice.randint(0, 9), buffer.dtype),
            )
            step = f"{cell} = {cell} + {spelled(self.dice.randint(1, 4), buffer.dtype)}"
            rest = scope.inner()
            rest.buffers = [each for each in scope.buffers if each is not buffer]
            body = self.body(rest, 0) if rest.buffers else []
            return [f"while {cell} < {limit}:", *indented([*body, step])]
        lines = self.local_buffer(scope) if kind == "local" else []
        if kind == "let":
            name, dtype = self.name("x"), self.dice.choice([self.index_type, self.some_type()])
            lines = [f"{name}: T.let = {self.value(dtype, scope, self.dice.randint(0, 1))}"]
            scope.values += [(name, dtype)] * 3
        return lines + self.store(scope, buffer)

    def body(self, outer: Scope, depth: int) -> list[str]:
        scope = outer.inner()
        count = self.dice.choice([1, 1, 2])
        return [line for _ in range(count) for line in self.statement(scope, depth)]

    def access(self, size: int, axes: dict[str, int], guards: list[str]) -> str:
        """An index below `size`. Adds the axes that it uses: v is spatial, and r is reduced."""
        dice, n = self.dice, self.size

        def axis(stem: str, extent: int) -> str:
            axes[name := self.name(stem)] = extent
            return name

        step, reach = dice.randint(1, 2), dice.randint(1, min(size, 3))
        kind = dice.choice(["same"] * 5 + ["sum", "window", "pad", "other"] * 2)
        if kind == "window":
            return f"{axis('v', (size - reach) // step + 1)} * {n(step)} + {axis('r', reach)}"
        if kind == "pad":
            v = axis("v", size + step + reach - 1)
            guards += [f"{n(step)} <= {v}", f"{v} < {n(size + step)}"]
            return f"{v} - {n(step)}"
        if kind != "other":
            return axis("v" if kind == "same" else "r", size)
        others = [
            lambda: f"{n(size - 1)} - {axis('v', size)}",
            lambda: f"({axis('v', size)} + {n(reach)}) % {n(size)}",
            lambda: f"{axis('v', size * 2)} // {n(2)}",
            lambda: f"{axis('v', size - reach + 1)} + {n(reach - 1)}",
            lambda: f"{axis('v', size // reach)} * {n(reach)} + {axis('v', reach)}",
            lambda: f"T.min({axis('v', size + step)}, {n(size - 1)})",
        ]
        return dice.choice(others)()

    def block(self) -> list[str]:
        dice = self.dice
        source = dice.choice((self.results or self.parameters)[-2:] + self.results[-1:] * 3)
        axes: dict[str, int] = {}
        guards: list[str] = []
        load = f"{source.name}[{', '.join(self.access(n, axes, guards) for n in source.shape)}]"
        if guards:
            load = f"T.if_then_else({' and '.join(guards)}, {load}, {spelled(0, source.dtype)})"
        if self.chance(0.2) or not any(name[0] == "v" for name in axes):
            axes[self.name("v")] = dice.choice(SIZES[:9])
        spatial = [name for name in axes if name[0] == "v"]
        if self.chance(0.2):
            dice.shuffle(spatial)
        order = spatial + [name for name in axes if name[0] == "r"]
        if math.prod(axes.values()) > MOST_POINTS:
            raise NotLowered("too large")
        result = Buffer(self.name("B"), source.dtype, [axes[name] for name in spatial])
        picked = [name for name in order if self.chance(0.6)] or order[-1:]
        self.parameters.append(Buffer(self.name("W"), source.dtype, [axes[x] for x in picked]))
        weight = f"{self.parameters[-1].name}[{', '.join(picked)}]"
        scope = Scope({name: range(axes[name]) for name in order}, [(weight, source.dtype)] * 4)
        scope.buffers = self.results[-3:]
        forms = ["{}", "{} + {k}", "{} * {w}", "{} * {w}", "{} + {w}", "{} - {x}", "T.max({}, {x})"]
        form = dice.choice(forms).replace("{}", load).replace("{w}", weight)
        value = self.filled(form, source.dtype, scope, dice.randint(1, 2))
        cell = f"{result.name}[{', '.join(spatial)}]"
        lines = [f"{cell} = {value}"]
        if order != spatial:
            first, combined = dice.choice(
                [(0, "{} + {}")] * 3 + [(0, "T.max({}, {})"), (99, "T.min({}, {})")]
            )
            lines = ["with T.init():", f"    {cell} = {spelled(first, source.dtype)}"]
            lines.append(f"{cell} = {combined.format(cell, value)}")
        self.results.append(result)
        loops = ", ".join(f"i{name[1:]}" for name in order)
        kinds = "".join("S" if name in spatial else "R" for name in order)
        lines.insert(0, f"{', '.join(order)} = T.axis.remap('{kinds}', [{loops}])")
        extents = ", ".join(self.size(axes[name]) for name in order)
        head = f"for {loops} in {'T.grid' if order[1:] else 'range'}({extents}):"
        return [head, *indented([f"with T.sblock('{result.name}'):", *indented(lines)])]

    def program_of(self, lines: list[str]) -> Program:
        """Raises NotLowered unless it is valid."""
        given = ", ".join(f"{x.name}: T.Buffer{self.declaration(x)}" for x in self.parameters)
        made = [f"{x.name} = T.sblock_alloc_buffer{self.declaration(x)}" for x in self.results]
        head = ["@T.prim_func(s_tir=True)", f"def main({given}):"]
        main: Any = ast.parse("\n".join(head + indented(made + lines))).body[0]
        settle_buffers(main)
        program = Program(main)
        interpret(main, program.drawn_inputs())
        return program


def generate(dice: random.Random, parts: int) -> Program:
    """A part is a block or a statement, and stays only if the interpreter accepts it."""
    generator, has_blocks = Generator(dice), dice.random() < 0.55
    count = 1 if has_blocks else dice.randint(2, 4)
    ranks = (1, 2, 2, 2, 3) if has_blocks else (1, 1, 2)
    generator.parameters = [generator.new_buffer("A", ranks) for _ in range(count)]
    scope, program = Scope(buffers=[*generator.parameters]), None
    lines: list[str] = []
    wanted = dice.randint(1, max(parts - (not has_blocks) * 2, 1))
    for _ in range(wanted * TRIES):
        trial, own = copy.copy(generator), scope.inner()
        trial.parameters, trial.results = [*trial.parameters], [*trial.results]
        try:
            more = trial.block() if has_blocks else trial.statement(own, 3)
            program = trial.program_of(lines + more)
        except NotLowered:
            continue
        generator, scope, lines, wanted = trial, own, lines + more, wanted - 1
        if wanted == 0:
            break
    return program or generate(dice, parts)
