"""Rewrites a program's script, so that it returns inner values too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch

from .._tracing.script import Statement
from .memory import Layout
from .program import Program
from .script import Argument, Block, Scribe, Script, script_of
from .tensors import checksum, is_plain

# Another path through a program, and its variable for each of the plain path that it has too.
Twin = tuple[Script, dict[str, str]]


def probe(shape: Any, dtype: Any, device: Any) -> Argument:
    """Added to a value, it changes no bit, and has that value's gradient."""
    zero = torch.tensor([-0.0], dtype=dtype, device=device)
    return Argument(Block(zero), Layout(tuple(shape), (0,) * len(shape), 0), requires_grad=True)


def with_taps(
    script: Script, variables: dict[str, tuple[int, str]], gradients: dict[str, Any]
) -> tuple[Script, dict[str, str]]:
    """With its names for all that can be seen. `variables` has each tap's call and variable."""
    probed = {x: name for name, (_, x) in variables.items() if name in gradients}
    probes = {f"at_{x}_": probe(*gradients[name]) for x, name in probed.items()}
    plain = {name: place for name, place in variables.items() if name not in gradients}
    tapped = dict.fromkeys(variable for _, variable in plain.values())
    lines = []
    for statement in script.statements:
        lines.append(statement)
        for name in probed.keys() & statement.results:
            lines.append(Statement(f"{name} = {name} + at_{name}_", (f"at_{name}_",), ()))
        for name in tapped.keys() & statement.results:
            lines.append(Statement(f"tap_{name} = {name}.detach().clone()", (name,), ()))
    outputs = script.outputs + [f"tap_{name}" for name in tapped]
    count = len(script.calls)
    prefixes = [f"call {n + 1}: " * (count > 1) for n in range(count)]
    renamed = {
        prefix + form.format(path): prefix + form.format(variable)
        for prefix, origin in zip(prefixes, script.origins, strict=True)
        for path, variable in origin.items()
        for form in ("{}", "gradient of {}", "{} after the call")
    }
    for name, (call, variable) in plain.items():
        renamed[name] = f"{prefixes[call]}output[{outputs.index(f'tap_{variable}')}]"
    renamed |= {name: f"gradient of at_{variable}_" for variable, name in probed.items()}
    calls = [call | probes for call in script.calls]
    return replace(script, statements=lines, outputs=outputs, calls=calls), renamed


class Marker(Scribe):
    """Marks each variable of the last call by its line and its elements."""

    def begin_call(self) -> None:
        super().begin_call()
        self.marks: dict[Any, str] = {}
        self.times = Counter[Any]()

    def after(self, statement: Statement, results: list[Any]) -> None:
        for name, tensor in zip(statement.results, results, strict=True):
            if is_plain(tensor):
                mark = (statement.op, statement.label, tensor.shape, checksum(tensor))
                self.times[mark] += 1
                self.marks[mark, self.times[mark]] = name


def as_compiled(load: Callable[[], Program], plain: Script) -> Twin | None:
    """Many libraries take another path when they are compiled, which may round otherwise."""
    other = Marker(load())
    answers: dict[str, Any] = dict.fromkeys(["is_compiling", "is_dynamo_compiling"], lambda: True)
    try:
        with patch.multiple(torch.compiler, **answers):
            script = script_of(other)
    except Exception:  # that path may need the compiler
        return None
    if not script or len(script.calls) != len(plain.calls) or script.statements == plain.statements:
        return None
    script_of(own := Marker(load()))
    return script, {x: other.marks[mark] for mark, x in own.marks.items() if mark in other.marks}
