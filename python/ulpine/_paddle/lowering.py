"""Runs a Script of Paddle's statements in eager mode, and lowers it on the way."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import paddle

from .._graph import TYPES, Graph
from .._program import InputError
from .._tracing.loading import blamed, failure
from .._tracing.pure import Lowered
from .._tracing.script import AFTER, Script
from . import movement, pointwise, sums, windows  # noqa: F401  (they fill the table)
from .gradients import lower_gradients
from .observing import observed
from .program import to_numpy, to_tensor
from .statements import Statement
from .table import NAME, SLOT, Recorder, as_now, detached, dtype_of, numbers

# Where these take sizes or places. Eager mode fails if those are a tensor with one element.
SIZES = {"full_with_tensor": [1], "randint": [2], "uniform": [0], "slice": [2, 3]}
SIZES |= {"strided_slice": [2, 3, 4], "set_value": [1, 2, 3], "set_value_with_tensor": [2, 3, 4]}
# By which eager mode and the traced statements may differ, as their kernels do.
MOST_ULPS = 16
# How a backend shows what these drew, from their result.
DRAWS = {"dropout": 'astype("bool")', "uniform": "clone()", "randint": "clone()"}
# With weights that are drawn from statistics, one of these is often shut throughout.
GATES = ("relu", "relu6", "hardswish", "hardsigmoid")
MOVES = ("reshape", "flatten", "squeeze", "unsqueeze", "assign", "shape64", "full_like")


class AsOperators(ast.NodeTransformer):
    """GraphNet's samples also take remainders with %, and detach tensors."""

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        function = ast.parse("paddle._C_ops.remainder", mode="eval").body
        is_remainder = isinstance(node.op, ast.Mod)
        return ast.Call(function, [node.left, node.right], []) if is_remainder else node

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if not isinstance(node.func, ast.Attribute):
            return node
        for at in SIZES.get(node.func.attr.rstrip("_"), ()):
            node.args[at] = ast.Call(ast.Name("_numbers", ast.Load()), [node.args[at]], [])
        if node.func.attr == "detach":
            return ast.Call(ast.Name("_detached", ast.Load()), [node.func.value], [])
        return node


def execute(text: str, label: str, names: dict[str, Any]) -> None:
    names.update(_numbers=numbers, _detached=detached)
    try:
        tree = AsOperators().visit(ast.parse(text))
        exec(compile(ast.fix_missing_locations(tree), "<statement>", "exec"), names)
    except Exception as error:
        raise failure(f"it fails in eager mode at {label}", error) from error


def forward(
    script: Script,
    names: dict[str, Any],
    before: Callable[[Statement, str], str] = lambda _, text: text,
    after: Callable[[int, Statement], None] = lambda *_: None,
) -> list[Any]:
    """`before` may change one of a statement's texts. Values are freed when they can be."""
    last = {name: place for place, each in enumerate(script.statements) for name in each.reads}
    last |= dict.fromkeys(script.results(), -1)
    for place, statement in enumerate(script.statements):
        for text in (*statement.prelude, statement.text):
            execute(before(statement, text), statement.label, names)
        after(place, statement)
        for name in (*statement.reads, *statement.results):
            if last.get(name, place) == place:
                names.pop(name, None)
        for text in statement.prelude:
            names.pop(text.partition(" ")[0], None)
    results = [names.get(name) for name in script.results()]
    if not all(isinstance(each, paddle.Tensor) for each in results):
        raise InputError("it returns what is no tensor")
    return results


def run(script: Script, names: dict[str, Any], *hooks: Any) -> list[Any]:
    """Its results and gradients."""
    wanted = [names[name] for name in script.wanted()]
    plan = {"roots": len(script.roots()), "wanted": range(len(wanted)), "written": (), "shown": 0}
    with blamed("it fails in eager mode"):
        return observed(lambda: forward(script, names, *hooks), wanted, plan)


def eagerly(script: Script, wide: bool) -> list[Any]:
    def text_of(_: Statement, text: str) -> str:
        return re.sub(r"\bb?float(16|32)\b", "float64", text) if wide else text

    names = {"paddle": paddle}
    for name, argument in script.arguments.items():
        widens = wide and "float" in argument.values.dtype.name
        names[name] = to_tensor(argument.values.astype("float64") if widens else argument.values)
    return [*map(to_numpy, run(script, names, text_of))]


def in_float64(script: Script, eager: Sequence[Any]) -> list[Any]:
    """Raises InputError unless the statements err as the program did, and so may stand for it."""

    def gap(a: Any, b: Any) -> float:
        a, b = (np.nan_to_num(x.astype("float64"), True, 3e300, 1e300, -1e300) for x in (a, b))
        return float(np.abs(a - b).max(initial=0)) if a.shape == b.shape else np.inf

    wide = eagerly(script, wide=True)
    for own, narrow, exact in zip(eager, eagerly(script, wide=False), wide, strict=True):
        unit = float(ml_dtypes.finfo(own.dtype).eps) if "float" in own.dtype.name else 0
        rounding = (
            MOST_ULPS * unit * float(np.abs(own[np.isfinite(own)].astype("float64")).max(initial=0))
        )
        if gap(own, narrow) > max(gap(own, exact) / 2, rounding):
            raise InputError("its traced statements give other numbers than it does")
    return wide


def left_by_earlier_call(graph: Graph, title: str) -> str:
    """The name of a weight's value."""
    ending = ": " + title.partition(": ")[2] + AFTER
    return next((name for name in reversed(graph.outputs) if name.endswith(ending)), title)


def lower_script(graph: Graph, script: Script) -> tuple[Lowered, list[Any]]:
    """With what eager mode gave."""
    names: dict[str, Any] = {}
    recorder = names["paddle"] = Recorder(graph, names, bool(script.wanted()))
    for name, given in script.arguments.items():
        names[name] = to_tensor(given.values)
        title = left_by_earlier_call(graph, given.title) if given.is_weight else given.title
        setattr(names[name], NAME, title)
        setattr(names[name], SLOT, object() if given.wants_gradient else None)
    wanted = as_now([names[name] for name in script.wanted()])
    varying = {name for name, argument in script.arguments.items() if not argument.is_weight}
    inner: dict[str, tuple[str, int]] = {}
    agreements = []  # whether the reference takes each branch too

    def before(statement: Statement, text: str) -> str:
        graph.label = statement.label
        return text

    def after(place: int, statement: Statement) -> None:
        tensor = names[name := statement.results[0]]
        value = getattr(tensor, NAME, None)
        if statement.side is not None:
            condition = graph.reshape(recorder.name_of(tensor), [])
            agreements.append(condition if statement.side else graph.op("Not", condition))
        if statement.op in GATES and tensor.size > 1 and not to_numpy(tensor).any():
            graph.dead_layer = graph.dead_layer or f"{statement.op} at {statement.label}"
        if value in recorder.draws and (shown := DRAWS.get(statement.op)):
            inner[f"{name}.{shown}"] = recorder.draws[value], place
        elif statement.op == "shape64" or varying.isdisjoint(statement.reads):
            return
        varying.update(statement.results)
        is_new = graph.nodes and value in graph.nodes[-1].outputs and statement.op not in MOVES
        if is_new and dtype_of(tensor) in TYPES and 0 not in tensor.shape:
            inner[name] = str(value), place

    results = run(script, names, before, after)
    outputs = [*map(recorder.name_of, results[: len(script.outputs)])]
    outputs += lower_gradients(recorder, results[: len(script.roots())], wanted)
    if agreements:
        agrees = functools.reduce(functools.partial(graph.op, "And"), agreements)
        outputs = [graph.op("Where", agrees, x, graph.undecided(x)) for x in outputs]
    return Lowered(outputs, inner, [*recorder.unlowered]), [*map(to_numpy, results)]
