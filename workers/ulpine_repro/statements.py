"""Splits Python source into the statements that ulpine puts its generated files together from."""

from __future__ import annotations

import ast
import itertools
import re
import symtable
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass

SWITCHES = "ulpine_repro.switches"
# What is called in place of each, in a file whose types numpy has.
WITHOUT_RAW_BITS = {
    "dtype_named": "np.dtype",
    "as_numbers": "np.asarray",
    "to_native": "np.asarray",
    "from_native": "np.asarray",
}
RAW_BITS_CALL = re.compile(rf"(?<!def )\b({'|'.join(WITHOUT_RAW_BITS)})(?=\()")


@dataclass
class Statement:
    """As in docs/protocol.md."""

    kind: str
    name: str
    comments: str
    code: str
    needs: list[str]
    when: dict[str, bool]


def globals_used(table: symtable.SymbolTable) -> set[str]:
    used = {s.get_name() for s in table.get_symbols() if s.is_referenced() and s.is_global()}
    return used.union(*map(globals_used, table.get_children()))


def resolved(code: str, when: dict[str, bool]) -> str:
    """With one branch of each `if` on a switch."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.If) and isinstance(node.test, ast.Name) and node.test.id in when:
            lines = code.splitlines(keepends=True)
            kept = []
            if branch := node.body if when[node.test.id] else node.orelse:
                indent = " " * (branch[0].col_offset - node.col_offset)
                block = lines[branch[0].lineno - 1 : branch[-1].end_lineno]
                kept = [line.removeprefix(indent) for line in block]
            lines[node.lineno - 1 : node.end_lineno] = kept
            return resolved("".join(lines), when)
    if when.get("RAW_BITS", True):
        return code
    return RAW_BITS_CALL.sub(lambda call: WITHOUT_RAW_BITS[call[0]], code)


def variants(node: ast.stmt, code: str, switches: set[str]) -> Iterator[dict[str, bool]]:
    """Each way to set the switches that the statement depends on."""
    used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} & switches
    if RAW_BITS_CALL.search(code):
        used.add("RAW_BITS")
    for values in itertools.product((False, True), repeat=len(used)):
        yield dict(zip(sorted(used), values, strict=True))


def imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Statement]]:
    """One for each name, as each is drawn into a file by itself; and the module that it is from."""
    for alias in node.names:
        module, code = alias.name, f"import {ast.unparse(alias)}\n"
        if isinstance(node, ast.ImportFrom):
            module, code = str(node.module), f"from {node.module} {code}"
        standard = module.partition(".")[0] in sys.stdlib_module_names
        kind = "standard_import" if standard else "package_import"
        name = alias.asname or alias.name.partition(".")[0]
        yield module, Statement(kind, name, "", code, [], {})


def kind_and_name(node: ast.stmt) -> tuple[str, str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return "block", name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return "constant", name
    return "block", ""


def parse(source: str, own: Collection[str] = ()) -> tuple[list[Statement], list[str]]:
    """Imports from `own` modules and packages are left out. Their modules come second."""
    tree, lines = ast.parse(source), source.splitlines(keepends=True)
    statements: list[Statement] = []
    own_imports: list[str] = []
    switches: set[str] = set()
    previous_end: int | None = 0
    for node in tree.body[1:] if ast.get_docstring(tree) else tree.body:
        start = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])]) - 1
        comments = "".join(line for line in lines[previous_end:start] if line.startswith("#"))
        code, previous_end = "".join(lines[start : node.end_lineno]), node.end_lineno
        if not isinstance(node, (ast.Import, ast.ImportFrom)):
            for when in variants(node, code, switches):
                text = resolved(code, when)
                needs = sorted(globals_used(symtable.symtable(text, "", "exec")))
                statements.append(Statement(*kind_and_name(node), comments, text, needs, when))
            continue
        for module, statement in imports(node):
            if module == SWITCHES:
                switches.add(statement.name)
            elif module.partition(".")[0] in own:
                own_imports.append(module)
            elif module != "__future__":
                # What runs before an import, such as setting a variable that it reads, stays there.
                for earlier in statements:
                    earlier.kind = earlier.kind if earlier.name else "preparation"
                statements.append(statement)
    return statements, own_imports
