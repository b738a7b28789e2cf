"""Runs a Script of Paddle's statements in eager mode, and lowers it on the way."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import Any

import paddle

from .._graph import TYPES, Graph
from .._program import InputError
from .._tracing.loading import failure
from .._tracing.pure import Lowered
from .._tracing.script import Script
from . import movement, pointwise, sums, windows  # noqa: F401  (they fill the table)
from .program import to_numpy, to_tensor
from .statements import Statement
from .table import NAME, Recorder, dtype_of, numbers

# Where these take a shape. Eager mode fails if that is a tensor with one element.
SHAPES = {"full_with_tensor": 1, "randint": 2, "uniform": 0}
MOVES = ("reshape", "flatten", "squeeze", "unsqueeze", "assign", "shape64", "full_like", "dropout")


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
        if (at := SHAPES.get(node.func.attr)) is not None:
            node.args[at] = ast.Call(ast.Name("_numbers", ast.Load()), [node.args[at]], [])
        return node.func.value if node.func.attr == "detach" else node


def run(
    script: Script,
    names: dict[str, Any],
    before: Callable[[Statement, str], str],
    after: Callable[[int, Statement], None] = lambda *_: None,
) -> list[Any]:
    """`before` may change one of a statement's texts. Values are freed when they can be."""
    last = {name: place for place, each in enumerate(script.statements) for name in each.reads}
    names["_numbers"] = numbers
    last |= dict.fromkeys(script.results(), -1)
    for place, statement in enumerate(script.statements):
        try:
            for text in (*statement.prelude, statement.text):
                tree = AsOperators().visit(ast.parse(before(statement, text)))
                exec(compile(ast.fix_missing_locations(tree), "<statement>", "exec"), names)
        except Exception as error:
            raise failure(f"it fails in eager mode at {statement.label}", error) from error
        after(place, statement)
        for name in (*statement.reads, *statement.results):
            if last.get(name, place) == place:
                names.pop(name, None)
        for text in statement.prelude:
            names.pop(text.partition(" ")[0], None)
    results = [names[name] for name in script.results()]
    if not all(isinstance(each, paddle.Tensor) for each in results):
        raise InputError("it returns what is no tensor")
    return results


def eagerly(script: Script, wide: bool) -> list[Any]:
    def text_of(_: Statement, text: str) -> str:
        return re.sub(r"\bb?float(16|32)\b", "float64", text) if wide else text

    names = {"paddle": paddle}
    for name, argument in script.arguments.items():
        widens = wide and "float" in argument.values.dtype.name
        names[name] = to_tensor(argument.values.astype("float64") if widens else argument.values)
    return [*map(to_numpy, run(script, names, text_of))]


def lower_script(graph: Graph, script: Script) -> tuple[Lowered, list[Any]]:
    """With what eager mode gave."""
    recorder, inner = Recorder(graph), {}
    names: dict[str, Any] = {"paddle": recorder}
    for name, argument in script.arguments.items():
        names[name] = to_tensor(argument.values)
        setattr(names[name], NAME, argument.title)
    varying = {name for name, argument in script.arguments.items() if not argument.is_weight}

    def before(statement: Statement, text: str) -> str:
        graph.label = statement.label
        return text

    def after(place: int, statement: Statement) -> None:
        if statement.op == "shape64" or varying.isdisjoint(statement.reads):
            return
        varying.update(statement.results)
        tensor = names[name := statement.results[0]]
        value = getattr(tensor, NAME, None)
        is_new = graph.nodes and value in graph.nodes[-1].outputs and statement.op not in MOVES
        if is_new and dtype_of(tensor) in TYPES and 0 not in tensor.shape:
            inner[name] = str(value), place

    results = run(script, names, before, after)
    outputs = [*map(recorder.name_of, results)]
    return Lowered(outputs, inner, [*recorder.unlowered]), [*map(to_numpy, results)]
