"""One call of a program as a pure list of statements, and the edits that make it smaller."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

VALUES_FILE = "program.npz"
LONGEST_LITERAL = 12
AFTER = " after the call"  # ends the title of what an argument then holds
Variable = Any  # in the framework's own terms


@dataclass(frozen=True)
class Statement:
    """A line of Python."""

    text: str
    reads: tuple[str, ...]
    results: tuple[str, ...]
    op: str = ""
    label: str = ""  # the user's file and line
    index: int = 0  # among the statements of the whole program


@dataclass(frozen=True, eq=False)
class Argument:
    title: str
    values: Any
    drawn: str = ""  # numpy code for them, if they are made up
    is_donated: bool = False
    is_weight: bool = False  # which the program holds, and is not given
    wants_gradient: bool = False


@dataclass(eq=False)
class Script:
    """A statement has `reads`, `results`, `op`, `label`, and its `index` in the whole program."""

    statements: list[Any]
    arguments: dict[Variable, Argument]
    outputs: list[tuple[str, Variable]]  # with their titles
    in_python: bool = False

    def arrays(self) -> list[Any]:
        return [argument.values for argument in self.arguments.values()]

    def results(self) -> list[Variable]:
        return [variable for _, variable in self.outputs]

    def roots(self) -> list[Variable]:
        """The results that it returns, from which gradients are taken."""
        return [variable for title, variable in self.outputs if not title.endswith(AFTER)]

    def wanted(self) -> list[Variable]:
        return [x for x, argument in self.arguments.items() if argument.wants_gradient]

    def judged(self) -> list[tuple[str, int | None]]:
        """The titles of its results and then its gradients, each with its statement's place."""
        statements = [*enumerate(self.statements)]
        makers = {x: place for place, each in statements for x in each.results}
        found = [(title, makers.get(x)) for title, x in self.outputs]
        for x in self.wanted():
            title = re.sub(r"^(call \d+: )?", r"\1gradient of ", self.arguments[x].title)
            found.append((title, next((i for i, each in statements if x in each.reads), None)))
        return found

    def ancestors(self, wanted: Iterable[Variable]) -> list[Any]:
        needed, kept = set(wanted), []
        for statement in reversed(self.statements):
            if not needed.isdisjoint(statement.results):
                needed.update(statement.reads)
                kept.append(statement)
        return kept[::-1]

    def giving(self, results: Iterable[Variable]) -> Script:
        """Without what those do not need."""
        results = list(results)
        statements = self.ancestors(results)
        read = {*results, *(variable for each in statements for variable in each.reads)}
        return replace(
            self,
            statements=statements,
            arguments={x: given for x, given in self.arguments.items() if x in read},
            outputs=[(f"output[{place}]", x) for place, x in enumerate(results)],
        )


def without_statements(
    script: Script, dropped: set[int], evaluate: Callable[[Script], Mapping[Variable, Argument]]
) -> Script:
    """What they gave becomes an argument, and what they took a result."""
    kept = [each for place, each in enumerate(script.statements) if place not in dropped]
    gone = [script.statements[place] for place in sorted(dropped)]
    read = {x for each in kept for x in each.reads}
    lost = {x for each in gone for x in each.reads}
    fed = [x for each in gone for x in each.results if x in read]
    arguments = {**script.arguments, **evaluate(script.giving(fed))} if fed else script.arguments
    titles: set[str] = set()
    for x, each in [*arguments.items()]:  # an earlier edit may have used a name before
        if each.title in titles:
            arguments[x] = each = replace(each, title=f"{each.title} {len(titles)}")
        titles.add(each.title)
    wanted = {*script.results(), *(lost - read)}
    results = [x for each in kept for x in each.results if x in wanted]
    return replace(script, statements=kept, arguments=arguments).giving(results)


def drawn(argument: Argument, seed: int, shape: Sequence[int] | None = None) -> Argument:
    values, shape = argument.values, tuple(argument.values.shape if shape is None else shape)
    if "float" in values.dtype.name:
        text = f"np.random.default_rng({seed}).standard_normal({shape})"
    else:
        least, most = (int(values.min()), int(values.max())) if values.size else (0, 0)
        text = f"np.random.default_rng({seed}).integers({least}, {most + 1}, {shape})"
    return replace(
        argument, values=np.array(eval(text, {"np": np})).astype(values.dtype), drawn=text
    )


def undrawn(script: Script) -> list[Variable]:
    """Those that can be drawn."""
    given = script.arguments.items()
    return [x for x, each in given if not each.drawn and each.values.dtype.name != "uint64"]


def with_drawn(script: Script, variables: Sequence[Variable]) -> Script:
    arguments = {
        x: drawn(each, seed) if x in variables else each
        for seed, (x, each) in enumerate(script.arguments.items())
    }
    return replace(script, arguments=arguments)


def spell_number(number: Any) -> str:
    if isinstance(number, list):
        return f"[{', '.join(map(spell_number, number))}]"
    is_odd = isinstance(number, float) and not math.isfinite(number)
    return f'float("{number}")' if is_odd else repr(number)


def spell_tuple(words: Sequence[str]) -> str:
    return f"({', '.join(words)}{',' * (len(words) == 1)})"


def function(signature: str, body: Iterable[str]) -> str:
    return f"\n\ndef {signature}:\n" + "".join(f"    {line}\n" for line in body)


class Store:
    """Spells arrays as numpy code. Long ones go into VALUES_FILE."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}

    def spell(self, values: Any, drawn: str = "") -> str:
        """In a type that holds them exactly, which the caller then casts to theirs."""
        if drawn:
            return drawn
        if values.dtype.isbuiltin == 2:  # one of ml_dtypes
            values = values.astype("float32" if "float" in values.dtype.name else "int8")
        if 0 < values.size <= LONGEST_LITERAL and values.dtype.name != "uint64":
            return spell_number(values.tolist())
        self.arrays[name := f"array_{len(self.arrays)}"] = values
        return f'VALUES["{name}"]'

    def heading(self, imports: str) -> str:
        if not self.arrays:
            return imports
        load = f'VALUES = np.load(Path(__file__).parent / "{VALUES_FILE}")'
        return f"from pathlib import Path\n\n{imports}\n{load}\n"

    def save(self, folder: Path) -> None:
        if self.arrays:
            np.savez(folder / VALUES_FILE, **self.arrays)


def spell_calls(seed: int, run: Sequence[str]) -> list[str]:
    """All calls of program.py. `run` makes `outputs` from `f`, `args` and `kwargs`."""
    return [
        f"random.seed({seed}), np.random.seed({seed % 2**32})",
        'names = runpy.run_path(str(HERE / "program.py"))',
        'f, calls, seen = names["f"], names["inputs"](), []',
        "several = isinstance(calls, list) and all(isinstance(x, (tuple, dict)) for x in calls)",
        "for call in calls if several else [calls]:",
        "    call = call if isinstance(call, (tuple, list, dict)) else [call]",
        "    args, kwargs = ((), call) if isinstance(call, dict) else (call, {})",
        *(f"    {line}" for line in run),
        "    seen += outputs",
        "outputs = seen",
    ]


def spell_test(outputs: Sequence[str], worst: Mapping[str, Any] | None) -> str:
    """`outputs` are lines that set that name to a list of arrays."""
    lines = list(outputs)
    if worst:
        index = "".join(f"[{n}]" for n in worst["index"])
        exact = worst["expected"]
        exact = spell_number(int(exact) if exact.lstrip("-").isdigit() else float(exact))
        lines.append(f"got = np.asarray(outputs[{worst['output']}]){index}.item()")
        if worst["band"]:
            lines.append("# The exact answer, and the most that rounding can explain.")
            lines.append(
                f"np.testing.assert_allclose(got, {exact}, rtol=0, atol={worst['band']:.3g})"
            )
        else:
            lines.append(f"np.testing.assert_equal(got, {exact})")
    return (
        function("test_program()", lines) + '\n\nif __name__ == "__main__":\n    test_program()\n'
    )
