"""A backend's part of repro.py, from the very class that its worker compiles with."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from pathlib import Path
from typing import Any

from ulpine_repro.statements import SWITCHES, Statement, parse

OWN = {path.stem for path in Path(__file__).parents[1].iterdir()}
# repro.py has its own versions of what this module defines.
REPLACED = "ulpine_repro.arrays"
LINE_LENGTH = 100


def quoted(text: str) -> str:
    return '"' + text.encode("unicode_escape").decode().replace('"', r"\"") + '"'


def bracketed(opener: str, items: list[str], closer: str, indent: str, taken: int) -> str:
    line = f"{opener}{', '.join(items)}{closer}"
    if taken + len(line) <= LINE_LENGTH:
        return line
    return f"{opener}\n" + "".join(f"{indent}    {item},\n" for item in items) + indent + closer


def literal(value: Any, indent: str = "", taken: int = 0) -> str:
    """Any other value is its repr(). The script finds the home folder for itself."""
    if isinstance(value, str):
        if not (path := re.fullmatch(r"([^=~][^=]*=)?(~(/.*)?)", value)):
            return quoted(value)
        expanded = f"os.path.expanduser({quoted(path[2])})"
        return f"{quoted(path[1])} + {expanded}" if path[1] else expanded
    inner = indent + "    "
    if isinstance(value, dict):
        items = [f"{quoted(key)}: {literal(item, inner)}" for key, item in value.items()]
        return bracketed("{", items, "}", indent, taken)
    if isinstance(value, list):
        return bracketed("[", [literal(item, inner) for item in value], "]", indent, taken)
    return repr(value)


@functools.cache
def statements_of(module: str) -> list[Statement]:
    """After those of the workers' modules that it imports. ulpine keeps those that are needed."""
    statements, imported = parse(inspect.getsource(sys.modules[module]), OWN)
    earlier = [statements_of(name) for name in dict.fromkeys(imported) if name != REPLACED]
    return sum(earlier, []) + statements


def script_for(recipe: functools.partial[Any], arguments: list[str], rest: str) -> list[Statement]:
    """The recipe's keywords as constants, its class, and run(inputs).

    That makes `backend`, an object of the class, from the arguments and the constants; `rest` is
    the rest of its body.
    """
    constants = "".join(
        f"{key.upper()} = {literal(value, taken=len(key) + 3)}\n"
        for key, value in recipe.keywords.items()
    )
    arguments = arguments + [f"{key}={key.upper()}" for key in recipe.keywords]
    call = bracketed(f"    backend = {recipe.func.__name__}(", arguments, ")", "    ", 0)
    run = f"def run(inputs: list[Any]) -> list[Any]:\n{call}\n{rest}"
    own = parse(f"from {SWITCHES} import EARLIER_RUNS\n{run}")[0]
    return parse(constants)[0] + statements_of(recipe.func.__module__) + own
