"""Edits that make a program smaller. The interpreter then refuses those that made it invalid."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator, Mapping
from typing import Any

from .interpreter import ALLOCATIONS, called, items_of, literal_of, operation_of
from .program import Program

# For some nodes: another, a list of statements, or None for nothing.
Edit = dict[Any, Any]
Types = Mapping[ast.AST, str]


def number(value: Any, dtype: str) -> ast.expr:
    return ast.parse(f"{value}" if dtype == "int32" else f"T.{dtype}({value})", mode="eval").body


def uses(nodes: list[Any], name: str, context: type = ast.Load) -> list[ast.AST]:
    """Of a variable or, with a context, of a buffer's elements."""
    return [
        x
        for node in nodes
        for x in ast.walk(node)
        if isinstance(getattr(x, "ctx", None), context)
        and getattr(x.value if isinstance(x, ast.Subscript) else x, "id", "") == name
    ]


def loose_statements(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """None inside a nest of loops around a block, which must keep its form."""
    for each in statements:
        yield each
        if not any(isinstance(x, ast.With) for x in ast.walk(each)):
            yield from loose_statements(getattr(each, "body", []) + getattr(each, "orelse", []))


def fixed_nodes(program: Program) -> set[ast.AST]:
    """A schedule trusts a block to write each element once, or to reduce into it."""
    fixed: set[ast.AST] = set()
    for node in ast.walk(program.main):
        match node:
            case ast.With(_, [_, ast.With() as init, ast.Assign([target], value)]):
                fixed |= {value, *ast.walk(init), *ast.walk(target)}
                fixed |= {x for first in operation_of(value)[1][:1] for x in ast.walk(first)}
            case ast.With(_, [_, ast.Assign([target])]):
                fixed |= {*ast.walk(target)}
    return fixed


def unwrapped(node: ast.AST, program: Program, types: Types) -> Iterator[Edit]:
    """The ways to leave only what it holds."""
    match node:
        case ast.If(_, body, orelse):
            yield from ({node: branch} for branch in (body, orelse) if branch)
        case ast.While(body=body):
            yield {node: body}
        case ast.AnnAssign(ast.Name(name), _, value):
            yield {node: None, **dict.fromkeys(uses([program.main], name), value)}
        case ast.For(ast.Name(name), ast.Call(_, given) as call, body) if called(call) != "grid":
            if called(call) != "range" or given[2:]:
                yield {call: ast.Call(ast.Name("range"), given[:2], [])}
            first = given[0] if given[1:] else number(0, types[given[0]])
            yield {node: body, **dict.fromkeys(uses(body, name), first)}
        case ast.expr() if node in types:
            operands = operation_of(node)[1]
            yield from ({node: each} for each in operands if types[each] == types[node])


def with_fewer(program: Program) -> Iterator[Edit]:
    """Each size falls wherever it stands in a shape or an extent."""
    sizes: dict[int, list[ast.expr]] = {}
    for node in ast.walk(program.main):
        if isinstance(node, ast.Call) and called(node) in ("Buffer", *ALLOCATIONS):
            found = items_of(node.args[0])
        else:
            found = getattr(node.iter, "args", []) if isinstance(node, ast.For) else []
        for each in found:
            if literal := literal_of(each):
                sizes.setdefault(literal[1], []).append(each)
    for size, nodes in sizes.items():
        for fewer in sorted({size // 2, size - 1} - {0}) if size > 1 else []:
            yield {x: number(fewer, (literal_of(x) or ["int32"])[0]) for x in nodes}


def offered(program: Program, types: Types, kind: str) -> list[Edit]:
    """The kinds are those of src/tools/programs, in the order in which they are tried."""
    fixed = fixed_nodes(program)
    loose = [*loose_statements(program.main.body)]
    values = [x for x in ast.walk(program.main) if x in types and x not in fixed]
    if kind == "language":
        return [{x: None} for x in (*program.settings, *program.passes, *program.steps)]
    if kind == "calls":
        return [{x: None} for x in loose if called(getattr(x, "value", None)) not in ALLOCATIONS]
    if kind == "outputs":
        return [edit for x in loose for edit in unwrapped(x, program, types)]
    if kind == "statements":  # one for each, in their order
        apart = {*program.settings, *program.passes, *program.steps}
        return [
            {x: None}
            if x in apart
            else next(unwrapped(x, program, types), {})
            if x not in fixed
            else {}
            for _, x in program.notable()
        ]
    if kind == "arguments":
        return [edit for x in values for edit in unwrapped(x, program, types)]
    computed = [x for x in values if types[x] != "bool" and not literal_of(x)]
    plainer = [{x: number(1, types[x])} for x in computed if not isinstance(x, ast.Name)]
    return [*with_fewer(program), *plainer]


class Editor(ast.NodeTransformer):
    def __init__(self, edit: Edit) -> None:
        self.edit = edit

    def each(self, nodes: list[Any]) -> list[Any]:
        results = [self.visit(node) for node in nodes]
        return [x for one in results if one for x in (one if isinstance(one, list) else [one])]

    def visit(self, node: ast.AST) -> Any:
        if node in self.edit:
            other = self.edit[node]
            return self.each(other) if isinstance(other, list) else other and self.visit(other)
        new: Any = copy.copy(node)
        for key, value in ast.iter_fields(node):
            if isinstance(value, (list, ast.AST)):
                setattr(
                    new, key, self.each(value) if isinstance(value, list) else self.visit(value)
                )
        if isinstance(new, ast.If) and not new.body:
            new.test, new.body, new.orelse = ast.UnaryOp(ast.Not(), new.test), new.orelse, []
        is_empty = isinstance(new, (ast.If, ast.For, ast.While)) and not new.body
        return None if is_empty else new


def settle_buffers(main: ast.FunctionDef) -> None:
    """One that is only read or only written becomes a parameter, and one that is neither goes."""

    def accesses(name: str) -> set[type]:
        found = uses(main.body, name) + uses(main.body, name, ast.Store)
        return {type(x.ctx) for x in found if isinstance(x, ast.Subscript)}

    for node in ast.walk(main):
        for each in [*getattr(node, "body", []), *getattr(node, "orelse", [])]:
            match each:
                case ast.Assign([ast.Name(name)], ast.Call(_, given) as call) if (
                    called(call) in ALLOCATIONS and len(accesses(name)) < 2
                ):
                    main.args.args.append(ast.arg(name, ast.Call(ast.Name("T.Buffer"), given, [])))
                    main.body = Editor({each: None}).each(main.body)
                    return settle_buffers(main)
    main.args.args = [each for each in main.args.args if accesses(each.arg)]


def edited(program: Program, edits: list[Edit]) -> Program:
    """Of two edits of one node, the first is made. Nodes keep their other attributes."""
    editor = Editor({node: new for edit in reversed(edits) for node, new in edit.items()})
    main = editor.visit(program.main)
    settle_buffers(main)
    each = editor.each
    return Program(main, each(program.steps), each(program.passes), each(program.settings))
