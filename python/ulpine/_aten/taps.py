"""Rewrites a program's script, so that it returns inner values too."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch

from .._tracing.loading import call_prefix
from .._tracing.script import Statement
from .memory import Layout
from .program import Program, in_float64
from .script import Argument, Block, Scribe, Script, script_of
from .statements import Statements, eagerly
from .tensors import is_plain

# Another path through a program, and its variable for each of the plain path that it has too.
Twin = tuple[Script, dict[str, str]]
Key = tuple[str, str, int, int]  # an operator, its line, which of those it is, and which result
# Of two values that mean the same. A program may cast parts to float32 by itself.
MOST_DIFFERENCE = 1e-5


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
    prefixes = [call_prefix(number, count) for number in range(count)]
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


def keyed(statements: list[Statement]) -> dict[Key, str]:
    """The variables, by what another path through the same source has in common with this one."""
    times = Counter[tuple[str, str]]()
    variables: dict[Key, str] = {}
    for statement in statements:
        times[line := (statement.op, statement.label)] += 1
        variables |= {(*line, times[line], i): x for i, x in enumerate(statement.results)}
    return variables


class Witness(Statements):
    """Runs a program in float64, where two paths round too little to hide a real difference."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.f = program.f
        # For each call, by variable: its value, and then its gradient if it has one.
        self.seen: defaultdict[str, list[Any]] = defaultdict(list)
        if not in_float64(program, {}, self.call):
            self.lines = []

    def call(self, *args: Any, **kwargs: Any) -> Any:
        self.begin_call()
        with eagerly(), self:
            return self.f(*args, **kwargs)

    def after(self, statement: Statement, results: list[Any]) -> None:
        for name, tensor in zip(statement.results, results, strict=True):
            if is_plain(tensor):
                keep = self.seen[name].append
                keep(tensor.detach().clone())
                if tensor.grad_fn:
                    tensor.register_hook(lambda gradient, keep=keep: keep(gradient))


def are_alike(these: list[Any], those: list[Any]) -> bool:
    def is_near(a: Any, b: Any) -> bool:
        if a is None or b is None or a.shape != b.shape or a.dtype != b.dtype:
            return a is b
        if not a.is_floating_point() or not a.isfinite().all():
            return bool(a.equal(b))
        return bool((a - b).norm() <= MOST_DIFFERENCE * a.norm())

    return len(these) == len(those) > 0 and all(map(is_near, these, those))


def as_compiled(load: Callable[[], Program], plain: Script) -> Twin | None:
    """Many libraries take another path when they are compiled, which may round otherwise."""
    answers: dict[str, Any] = dict.fromkeys(["is_compiling", "is_dynamo_compiling"], lambda: True)
    compiling = patch.multiple(torch.compiler, **answers)
    scribe = Scribe(load())
    try:
        with compiling:
            path = script_of(scribe)
    except Exception:  # that path may need the compiler
        return None
    if not path or len(path.calls) != len(plain.calls) or path.statements == plain.statements:
        return None
    own, program = Witness(load()), load()
    with compiling:
        other = Witness(program)
    keys = [keyed(x) for x in (plain.statements, path.statements, own.lines, other.lines)]
    shared = [[each[key] for each in keys] for key in keys[0] if all(key in x for x in keys)]
    return path, {a: b for a, b, x, y in shared if are_alike(own.seen[x], other.seen[y])}
