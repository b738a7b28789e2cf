"""Spells a PIR program as lines of `paddle._C_ops`, along the way that its inputs take."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import paddle

from .._tracing.loading import NotLowered, is_users
from .._tracing.script import Argument, spell_number
from .lowering import execute
from .program import to_tensor, type_name
from .statements import Statement, statement_of

HERE = "paddle.framework._current_expected_place()"
ENDS = ("pd_op.fetch", "builtin.shadow_output", "cf.yield")
MOST_TURNS = 1000  # of a loop, each of which is spelt out


@functools.cache
def signatures() -> dict[str, list[str]]:
    """The order of each operator's inputs and attributes, from the header that Paddle ships."""
    header = Path(paddle.__file__).parent / "include/paddle/phi/api/include/api.h"
    found = {}
    for name, rest in re.findall(r"PADDLE_API .*? (\w+)\((.*)\);", header.read_text()):
        rest = re.sub(r"\{[^}]*\}|<[^<>]*(<[^<>]*>)?>|\([^)]*\)", "", rest)
        words = [part.partition("=")[0].split()[-1] for part in rest.split(",") if part.strip()]
        found[name] = [word for word in words if word != "predefined_out"]
    return found


def spell_attribute(value: Any) -> str:
    if isinstance(value, paddle.base.core.DataType):
        return "None" if type_name(value) == "undefined" else f"paddle.{type_name(value)}"
    if isinstance(value, paddle.base.core.Place):
        return HERE
    return spell_number(value)


def label_of(op: Any, default: str) -> str:
    stack = "\n".join(op.attrs().get("op_callstack", ()))
    frames = [x for x in re.findall(r'File "(.*)", line (\d+)', stack) if is_users(x[0])]
    frames = [x for x in frames if "to_static_tmp" not in x[0]]  # the rewritten body of a branch
    return f"{Path(frames[-1][0]).name}:{frames[-1][1]}" if frames else default


def call_text(op: Any, words: list[str]) -> str:
    name, attributes = op.name().partition(".")[2], op.attrs()
    if op.name() in ("builtin.combine", "builtin.split", "builtin.slice"):
        forms = {"combine": f"[{', '.join(words)}]", "split": words[0]}
        return forms.get(name) or f"{words[0]}[{attributes['index']}]"
    if name == "full_int_array":
        return spell_number(attributes["value"])
    if name in ("share_data", "share_data_"):
        return words[0]
    if name == "arange":
        return f"paddle.arange({', '.join(words)}, dtype={type_name(attributes['dtype'])!r})"
    if op.num_regions():
        raise NotLowered(f"Paddle's {name}")
    name = name if name in signatures() and hasattr(paddle._C_ops, name) else name.rstrip("_")
    if name not in signatures():
        raise NotLowered(f"{op.name()}, which paddle._C_ops lacks")
    given = {
        key: spell_attribute(attributes[key]) for key in attributes.keys() & signatures()[name]
    }
    given |= dict(zip(op.get_input_names(), words, strict=False))
    if name in ("argmax", "argmin"):  # which take the arguments of paddle.argmax
        axis = "None" if attributes["flatten"] else given["axis"]
        return f"paddle._C_ops.{name}({words[0]}, {axis}, {given['keepdims']}, {given['dtype']})"
    return f"paddle._C_ops.{name}({', '.join(given.get(x, 'None') for x in signatures()[name])})"


def is_taken(op: Any) -> list[bool]:
    """In eager mode, an operator does not return its intermediate results."""
    hidden = op.get_output_intermediate_status() if op.name().startswith("pd_op.") else []
    return [not each for each in hidden] or [True] * op.num_results()


def stops_gradient(op: Any) -> bool:
    """As `detach`, `no_grad` and `stop_gradient` leave it."""
    y, operands = op.result(0), (x for x in op.operands_source() if x.initialized())
    is_float = y.is_dense_tensor_type() and "float" in type_name(y.dtype)
    is_cut = paddle.is_grad_enabled() and is_float and y.stop_gradient
    return bool(is_cut and not all(x.stop_gradient for x in operands))


class Reader:
    """`inputs` are in order, and `weights` by the program's names."""

    def __init__(
        self, file: str, inputs: Iterable[Argument], weights: Mapping[str, Argument]
    ) -> None:
        self.file, self.inputs, self.weights = file, iter(inputs), weights
        self.names = paddle.autograd.backward_utils.ValueDict()
        self.numbers = itertools.count()
        self.arguments: dict[str, Argument] = {}
        self.lines: list[Statement] = []
        self.variables: dict[str, Any] = {"paddle": paddle}  # of the lines that have been run
        self.lines_run = 0

    def holds(self, condition: str, label: str) -> bool:
        name = f"condition_{next(self.numbers)}"
        text = f"{name} = paddle._C_ops.cast({condition}, paddle.bool)"
        self.lines.append(statement_of(text, label))
        for key in self.arguments.keys() - self.variables.keys():
            self.variables[key] = to_tensor(self.arguments[key].values)
        for line in self.lines[self.lines_run :]:
            execute(line.text, line.label, self.variables)
        self.lines_run, side = len(self.lines), bool(self.variables[name])
        self.lines[-1] = replace(self.lines[-1], side=side)
        return side

    def loop(self, body: Any, words: list[str], label: str) -> list[str]:
        for _ in range(MOST_TURNS):
            if not self.holds(words[0], label):
                return words[1:]
            for value, word in zip(body.args(), words[1:], strict=True):
                self.names[value] = word
            words = self.block(body, label)
        raise NotLowered(f"the loop at {label}, which takes over {MOST_TURNS} turns")

    def results(self, op: Any, words: list[str], outer: str) -> list[str]:
        kind, number = op.name().partition(".")[2], next(self.numbers)
        label = label_of(op, outer or f"{self.file}, operation {number}")
        if kind == "if":
            both = op.as_if_op()
            side = self.holds(words[0], label)
            return self.block(both.true_block() if side else both.false_block(), label)
        if kind == "while":
            return self.loop(op.as_while_op().body(), words, label)
        results = [
            f"{kind.rstrip('_')}_{number}" + f"_{i}" * (i > 0) for i in range(op.num_results())
        ]
        if kind in ("data", "feed"):
            self.arguments[results[0]] = next(self.inputs)
        elif kind == "parameter":
            self.arguments[results[0]] = self.weights[op.attrs()["parameter_name"]]
        elif results:
            taken = [name for name, is_given in zip(results, is_taken(op), strict=True) if is_given]
            targets = ", ".join(taken) + "," * (op.name() == "builtin.split" and len(taken) == 1)
            self.lines.append(statement_of(f"{targets} = {call_text(op, words)}", label))
            if stops_gradient(op) and not self.lines[-1].written:
                self.lines.append(statement_of(f"{results[0]}_cut = {results[0]}.detach()", label))
                results[0] += "_cut"
        return results

    def block(self, block: Any, label: str = "") -> list[str]:
        """What it fetches or yields."""
        given = []
        for op in block.ops:
            words = [self.names[x] if x.initialized() else "None" for x in op.operands_source()]
            if op.name() in ENDS:
                given += words
                continue
            for value, name in zip(op.results(), self.results(op, words, label), strict=True):
                self.names[value] = name
        return given
