"""A Paddle program as lines of `paddle._C_ops`, and those of one that is written so."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._tracing import script
from .writes import writes

CALL = re.compile(r"\bpaddle\.(?:_C_ops\.)?(\w+)\(")
PLAIN_CALL = re.compile(r"paddle\.((_C_ops|framework|core)\.\w+|arange|cast)|\w+\.detach")


@dataclass(frozen=True)
class Statement(script.Statement):
    """Its results end with the variables that it writes to."""

    prelude: tuple[str, ...] = ()  # lines that only name its constants and its lists
    written: tuple[tuple[str, int], ...] = ()  # each with the place of the result that it then is
    side: bool | None = None  # if it gives a branch's condition: what that was in eager mode


def names_in(node: ast.AST, context: type) -> tuple[str, ...]:
    """But for a lambda's own."""
    if isinstance(node, ast.Lambda):
        own = {argument.arg for argument in node.args.args}
        return tuple(name for name in names_in(node.body, context) if name not in own)
    if isinstance(node, ast.Name):
        return (node.id,) * isinstance(node.ctx, context)
    found = (name for child in ast.iter_child_nodes(node) for name in names_in(child, context))
    return tuple(dict.fromkeys(found))


def statement_of(text: str, label: str) -> Statement:
    node = ast.parse(text).body[0]
    known = ("paddle", "float", "isinstance", "list", "tuple")
    reads = tuple(name for name in names_in(node, ast.Load) if name not in known)
    op = called[1] if (called := CALL.search(text)) else "assign"
    calls = (x for x in ast.walk(node) if isinstance(x, ast.Call))
    args = next((x.args for x in calls if getattr(x.func, "attr", "") == op), [])
    places = writes(op, [getattr(x, "value", None) for x in args])
    written = tuple((x, i) for place, i in places.items() for x in names_in(args[place], ast.Load))
    return Statement(text, reads, names_in(node, ast.Store), op, label, written=written)


def is_glue(line: Statement, written: set[str]) -> bool:
    """Glue runs anew for each reader, so it must not be what is written to, or a copy of that."""
    is_copy = "_C_ops.assign(" in line.text and written
    is_plain = line.op == "assign" and not is_copy or line.op == "full" and not line.reads
    return is_plain and written.isdisjoint(line.results)


def joined(lines: Sequence[Statement], returned: Sequence[str]) -> list[Statement]:
    """Constants and lists join those that read them, and an unpacking joins what it unpacks."""
    statements: list[Statement] = []
    glue: dict[str, Statement] = {}
    makers: dict[str, int] = {}
    written = {name for line in lines for name, _ in line.written}
    aliases: dict[str, tuple[str, ...]] = {}  # the earlier names of a write's result
    for line in lines:
        for name, place in line.written:
            targets = (name, *aliases.get(name, ()))
            aliases |= dict.fromkeys(line.results[place : place + 1], targets)
            line = replace(line, results=line.results + targets)
        parts = [glue[name] for name in line.reads if name in glue]
        reads = [x for name in line.reads for x in (glue[name].reads if name in glue else [name])]
        prelude = [text for part in parts for text in (*part.prelude, part.text)]
        line = replace(line, reads=(*dict.fromkeys(reads),), prelude=(*dict.fromkeys(prelude),))
        unpacked = re.fullmatch(r"(?s)[^=]*,[^=]*= *(\w+)", line.text)
        if unpacked and unpacked[1] in makers:
            maker = statements[place := makers[unpacked[1]]]
            text, results = f"{maker.text}\n{line.text}", maker.results + line.results
            statements[place] = replace(maker, text=text, results=results)
            makers |= dict.fromkeys(line.results, place)
        elif is_glue(line, written) and not {*returned} & {*line.results}:
            glue |= dict.fromkeys(line.results, line)
        else:
            makers |= dict.fromkeys(line.results, len(statements))
            statements.append(replace(line, index=len(statements)))
    return statements


def hides_nothing(line: ast.stmt) -> bool:
    """It only gives names to values, and all that it changes or draws is done by `_C_ops`."""
    parts = [*ast.walk(line)]
    stored = [x for x in parts if isinstance(getattr(x, "ctx", None), ast.Store)]
    calls = [x.func for x in parts if isinstance(x, ast.Call)]
    return (
        isinstance(line, ast.Assign)
        and all(isinstance(x, (ast.Name, ast.Tuple, ast.List)) for x in stored)
        and all(PLAIN_CALL.fullmatch(ast.unparse(x)) for x in calls if isinstance(x, ast.Attribute))
    )


def own_statements(f: Any) -> tuple[list[str], list[Statement], list[str]] | None:
    """Parameters, statements and results, if it only assigns what `_C_ops` give, each name once."""
    forward = getattr(f, "forward", f)
    if getattr(f, "_forward_pre_hooks", None) or getattr(f, "_forward_post_hooks", None):
        return None
    try:
        lines, first = inspect.getsourcelines(forward)
        source = textwrap.dedent("".join(lines))
        definition: Any = ast.parse(source).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    if not isinstance(definition, ast.FunctionDef) or definition.decorator_list:
        return None
    *body, end = (node for node in definition.body if not isinstance(node, ast.Delete))
    if not isinstance(end, ast.Return) or not all(map(hides_nothing, body)):
        return None
    results = getattr(end.value, "elts", [end.value])
    rows, file = source.splitlines(), Path(forward.__code__.co_filename).name
    texts = [textwrap.dedent("\n".join(rows[x.lineno - 1 : x.end_lineno])) for x in body]
    found = [
        statement_of(text, f"{file}:{first + node.lineno - 1}")
        for text, node in zip(texts, body, strict=True)
    ]
    parameters = [x.arg for x in definition.args.args if x.arg != "self"]
    names = [*parameters, *(name for each in found for name in each.results)]
    known, returned = set(names), [getattr(result, "id", "") for result in results]
    is_plain = all("_C_ops." in x.text or x.op in ("assign", "arange") for x in found)
    is_closed = known.issuperset([*returned, *(name for each in found for name in each.reads)])
    if not ("_C_ops." in source and is_plain and is_closed and len(known) == len(names)):
        return None
    return parameters, joined(found, returned), returned


def lines_of(statements: Sequence[Statement]) -> list[str]:
    texts = dict.fromkeys(text for each in statements for text in (*each.prelude, each.text))
    return [line for text in texts for line in text.splitlines()]
