"""Writes a Script as a Paddle program, and as a unit test in the manner of GraphNet's."""

from __future__ import annotations

import inspect
import json
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._tracing.graphnet import draw_source
from .._tracing.script import Argument, Script, Store, function, spell_tuple
from . import observing
from .statements import Statement, lines_of

# GraphNet's relative tolerance at level t is 10 ** (DIGITS * t / 5).
DIGITS = {"float16": 3, "bfloat16": 1.796, "float32": 5.886, "float64": 7}
STRICTEST_LEVEL = -10
# A test that has more tensors reads them from its file of values, and does not list them.
MOST_LISTED = 24


def spell_tensor(store: Store, argument: Argument) -> str:
    dtype = argument.values.dtype.name
    through = "float32" if dtype == "bfloat16" else dtype
    text = (
        f"paddle.to_tensor(np.array({store.spell(argument.values, argument.drawn)}, {through!r}))"
    )
    return text + '.astype("bfloat16")' * (through != dtype)


def has_statistics(argument: Argument) -> bool:
    return argument.drawn.startswith("draw(")


def given_tensors(store: Store, arguments: Mapping[str, Argument]) -> list[str]:
    """The body of a function that makes them."""
    if len(arguments) <= MOST_LISTED:
        lines = [f"    {spell_tensor(store, x)},  # {name}" for name, x in arguments.items()]
        return ["return [", *lines, "]"]
    for name, each in arguments.items():
        kept, dtype = each.values, each.values.dtype.name
        if has_statistics(each):
            kept = np.array(json.dumps(eval(each.drawn, {"draw": lambda *given: given})))
        elif dtype == "bfloat16":
            kept = kept.astype("float32")
        store.arrays[f"{name} {dtype}"] = kept
    lines = ["arrays = VALUES.values()"]
    if any(map(has_statistics, arguments.values())):
        lines = [
            "import json",
            "# A text holds the statistics to draw one from.",
            'is_text = lambda x: x.dtype.kind == "U"',
            "arrays = [draw(*json.loads(x.item())) if is_text(x) else x for x in VALUES.values()]",
        ]
    return [
        *lines,
        "types = [title.split()[1] for title in VALUES]",
        "return [paddle.to_tensor(x).astype(dtype) for x, dtype in zip(arrays, types)]",
    ]


def heading(store: Store, imports: str, arguments: Iterable[Argument]) -> str:
    draws = any(map(has_statistics, arguments))
    return (
        store.heading(f"{imports}import numpy as np\nimport paddle\n")
        + f"\n\n{draw_source()}" * draws
    )


def source_of(script: Script, shown: Sequence[str] = ()) -> tuple[str, Store]:
    """Weights stay parameters, which a compiler may fold."""
    store, given = Store(), script.arguments.items()
    parameters = [name for name, each in given if not each.is_weight]
    tensors = [spell_tensor(store, script.arguments[name]) for name in parameters]
    weights = {name: spell_tensor(store, each) for name, each in given if each.is_weight}
    copies = {expression: f"shown_{place}" for place, expression in enumerate(shown)}
    after = defaultdict(list)  # at once, as a later statement may write to it
    for expression, copy in copies.items():
        text = f"{copy} = paddle._C_ops.assign({expression})"
        after[expression.partition(".")[0]].append(Statement(text, (), ()))
    if shown:  # of a whole model, whose values would otherwise all be held to the end
        last = {name: each.results[0] for each in script.statements for name in each.reads}
        for name in sorted(last.keys() - script.results()):
            after[last[name]].append(Statement(f"del {name}", (), ()))
    statements = [x for each in script.statements for x in (each, *after[each.results[0]])]
    body = [*(f"{name} = self.{name}" for name in weights), *lines_of(statements)]
    wanted = script.wanted()
    start = [
        f"self.{name} = paddle.nn.Parameter({tensor}{', False' * (name not in wanted)})"
        for name, tensor in weights.items()
    ]
    text = layer("Model", parameters, body, [*script.results(), *copies.values()], start)
    text += "\n\nf = Model()\n"
    tensors = [
        x + ".requires_grad_()" * (name in wanted)
        for name, x in zip(parameters, tensors, strict=True)
    ]
    text += function("inputs()", [f"return {spell_tuple(tensors)}"])
    return heading(store, "", script.arguments.values()) + text, store


def layer(
    name: str,
    takes: Sequence[str],
    body: Sequence[str],
    gives: Sequence[str],
    start: Sequence[str] = (),
) -> str:
    methods = function("__init__(self)", ["super().__init__()", *start]) * bool(start)
    methods += function(
        f"forward({', '.join(['self', *takes])})", [*body, f"return {spell_tuple(gives)}"]
    )
    text = textwrap.indent(methods.replace("\n\n\n", "\n\n").lstrip(), "    ")
    return f"\n\nclass {name}(paddle.nn.Layer):\n{text}"


def observing_source() -> str:
    """It needs only numpy and Paddle."""
    return inspect.getsource(observing).partition("import annotations\n\n")[2]


def level_for(worst: Mapping[str, Any] | None, dtype: str) -> int:
    """The most lenient that allows at most a quarter of the error that was seen."""
    if not worst or dtype not in DIGITS:
        return 0
    exact, got = float(worst["expected"]), float(worst["got"])
    for level in range(0, STRICTEST_LEVEL, -1):
        relative = 10 ** (DIGITS[dtype] * level / 5)
        allowed = (relative if dtype == "float64" else 10**level) + relative * abs(exact)
        if not 4 * allowed > abs(got - exact):
            return level
    return STRICTEST_LEVEL


def unit_test(whole: Script, small: Script, level: int, compiled: bool) -> tuple[str, Store]:
    """`small` has the suspects. What stands between two of them is suspect too."""
    suspects = []
    after: set[str] = set()
    indices = {each.index for each in small.statements}
    for each in whole.ancestors(small.results()):
        if each.index in indices or not after.isdisjoint(each.reads):
            suspects.append(each)
            after.update(each.results)
    passed = [*dict.fromkeys(x for each in suspects for x in each.reads if x not in after)]
    prologue, store = whole.giving(passed), Store()
    text = layer("PrologueLayer", [*prologue.arguments], lines_of(prologue.statements), passed)
    text += layer("SuspectLayer", passed, lines_of(suspects), small.results())
    text += function("given_tensors()", given_tensors(store, prologue.arguments))
    settings = f"\nDIGITS = {DIGITS}\nLEVEL, COMPILE = {level}, {compiled}\n"
    summary, _, rest = Path(__file__).with_name("unit_test.py.in").read_text().partition("\nimport")
    imports, _, tests = f"import{rest}".partition("\n\n")
    head = heading(store, f"{imports}\n\n", prologue.arguments.values())
    places = ", ".join(f"{each.op} at {each.label}" for each in suspects[:8])
    return f"{summary}\n# Suspect: {places!a}\n\n{head}{settings}{text}\n{tests}", store
