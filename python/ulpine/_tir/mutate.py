"""Small random changes to a PrimFunc. One stays only if the interpreter accepts the result."""

from __future__ import annotations

import ast
import itertools
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._tracing.loading import NotLowered
from .edits import Edit, Types, edited, fixed_nodes, number, offered, uses
from .generate import TRIES, Buffer, Generator, Scope
from .interpreter import (
    ALLOCATIONS,
    CONCURRENT_LOOPS,
    called,
    declared,
    interpret,
    items_of,
    literal_of,
    operation_of,
)
from .program import Program

KINDS = ("replace", "wrap", "wrap", "constant", "loop", "add", "less")
UNKNOWN = range(10**6)  # of a loop whose bounds are computed: it fits no axis as it is


def parsed(lines: list[str]) -> Any:
    return ast.parse("\n".join(lines)).body


def reach_of(bounds: list[ast.expr]) -> range:
    numbers = [literal[1] for each in bounds[:2] if (literal := literal_of(each))]
    return range(*numbers) if len(numbers) == len(bounds[:2]) else UNKNOWN


def places(body: list[ast.stmt], outer: Scope, types: Types) -> Iterator[tuple[ast.stmt, Scope]]:
    """Each statement that may change, with what it may read."""
    scope = outer.inner()
    for node in body:
        match node:
            case ast.Assign([ast.Name(name)], call) if called(call) in ALLOCATIONS:
                scope.buffers.append(Buffer(name, *declared(call)))
            case ast.For(_, ast.Call(_, sizes), [ast.With(_, [ast.Assign([axes]), *_, store])]):
                # A block knows only its own axes, and a schedule trusts it not to read its result.
                pairs = zip(items_of(axes), sizes, strict=True)
                own = {ast.unparse(axis): reach_of([size]) for axis, size in pairs}
                later = body[body.index(node) :]
                ready = [x for x in scope.buffers if not uses(later, x.name, ast.Store)]
                yield store, Scope(own, [], ready)
            case ast.For(ast.Name(name), ast.Call(_, bounds), inner):
                yield node, scope.inner()
                yield from places(inner, scope.inner(**{name: reach_of(bounds)}), types)
            case _:
                yield node, scope.inner()
                for part in ("body", "orelse"):
                    yield from places(getattr(node, part, []), scope, types)
                if isinstance(node, ast.AnnAssign) and node.value:
                    scope.values.append((ast.unparse(node.target), types[node.value]))


def values_in(node: ast.AST, types: Types) -> Iterator[ast.AST]:
    """Its own expressions, but no divisor: TVM refuses a zero even where it never runs."""
    name, operands = operation_of(node)
    is_division = name.endswith(("div", "mod"))
    if node in types:
        yield node
    for child in operands[:1] if is_division else ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from values_in(child, types)


def can_be_built(node: ast.AST) -> bool:
    """TVM's rules for the kinds of loops, which the interpreter does not know."""
    match node:
        case ast.For(iter=ast.Call(_, bounds) as call) if called(call) not in ("range", "grid"):
            inside = [x for each in node.body for x in ast.walk(each)]
            is_flat = not any(isinstance(x, (ast.For, ast.While)) for x in inside)
            is_fixed = len(bounds) < 3 and 0 < len(reach_of(bounds)) < len(UNKNOWN)
            return is_fixed and (is_flat or called(call) not in CONCURRENT_LOOPS)
    return True


def generator_for(program: Program, dice: random.Random) -> Generator:
    """It has the program's parameters and type of indices, and gives no name that is taken."""
    generator, main = Generator(dice), program.main
    generator.parameters = [Buffer(x.arg, *declared(x.annotation)) for x in main.args.args]
    generator.index_type = "int64" if "T.int64" in ast.unparse(main.args) else "int32"
    taken = re.findall(r"\b[A-Za-z](\d+)\b", ast.unparse(main))
    generator.numbers = itertools.count(max(map(int, taken), default=0) + 1)
    return generator


def with_another_block(program: Program, generator: Generator) -> Program:
    body, buffers = program.main.body, generator.parameters
    nests = [each for each in body if isinstance(each, ast.For)]
    made: list[Any] = [each for each in body if each not in nests]
    buffers = [Buffer(x.targets[0].id, *declared(x.value)) for x in made] + buffers
    generator.results = [each for each in buffers if uses(nests, each.name, ast.Store)]
    generator.parameters = [each for each in buffers if each not in generator.results]
    lines = "\n".join(map(ast.unparse, nests)).splitlines()
    return replace(program, main=generator.program_of(lines + generator.block()).main)


def draw_edit(kind: str, program: Program, types: Types, generator: Generator) -> Edit:
    dice, fixed = generator.dice, fixed_nodes(program)
    whole = Scope(buffers=generator.parameters)
    node, scope = dice.choice([*places(program.main.body, whole, types)])
    if kind == "less":
        return dice.choice(offered(program, types, dice.choice(["calls", "arguments", "sizes"])))
    if kind == "add":
        lines = generator.statement(scope, dice.randint(0, 1))
        return {node: parsed([*lines, ast.unparse(node)])}
    if kind == "loop" and isinstance(node, ast.For) and isinstance(node.iter, ast.Call):
        name = dice.choice(["range", "T.unroll", "T.vectorized", "T.parallel"])
        return {node.iter.func: parsed([name])[0].value}
    if isinstance(node, ast.For):  # TVM does not say how often a bound's loads are done
        scope = Scope(scope.counters)
    free = [x for x in values_in(node, types) if x not in fixed]
    if kind == "constant":
        numbers = [(x, literal) for x in free if (literal := literal_of(x))]
        old, (dtype, value) = dice.choice(numbers)
        return {old: number(dice.choice([value + 1, value - 1, value * 2, -value]), dtype)}
    old = dice.choice(free)
    if types[old] == "bool":
        text = generator.condition(scope, 1)
        if kind == "wrap":
            text += f" {dice.choice(['and', 'or'])} ({ast.unparse(old)})"
    elif kind == "wrap":
        text = generator.around(ast.unparse(old), types[old], scope)
    else:
        text = generator.value(types[old], scope, dice.randint(0, 2))
    return {old: parsed([text])[0].value}


def mutated(program: Program, dice: random.Random) -> Program:
    """The same program if no change was valid."""
    types = interpret(program.main, program.drawn_inputs())[1].types
    for _ in range(TRIES):
        kind, generator = dice.choice(KINDS), generator_for(program, dice)
        try:
            if kind == "add" and program.has_blocks():
                other = with_another_block(program, generator)
            else:
                other = edited(program, [draw_edit(kind, program, types, generator)])
            interpret(other.main, other.drawn_inputs())
        except (NotLowered, IndexError):  # the second if there was nothing to choose from
            continue
        is_new = other.main.args.args and other.text() != program.text()
        if is_new and all(map(can_be_built, ast.walk(other.main))):
            return other
    return program
