"""Makes the Script of a call, and the plan by which a worker observes the same."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import paddle

from .._program import InputError
from .._tracing.loading import blamed
from .._tracing.script import AFTER, Argument, Script
from .._tracing.tracer import Json
from .lowering import forward
from .observing import observed, tensors_in
from .pir import Reader
from .program import FlatCall, to_numpy
from .statements import joined, own_statements
from .table import LOWERINGS


def plan(
    roots: int, wanted: Sequence[int] = (), written: Sequence[int] = (), shown: int = 0
) -> Json:
    """For `observed`."""
    return {"roots": roots, "wanted": [*wanted], "written": [*written], "shown": shown}


def numbered_titles(prefix: str, count: int) -> list[str]:
    return [f"{prefix}output" + f"[{place}]" * (count > 1) for place in range(count)]


def arguments_of(call: FlatCall) -> list[Argument]:
    """All that it holds, as it is now."""
    wanted, count = call.wanted(), len(call.inputs())
    return [
        Argument(title, to_numpy(x), is_weight=place >= count, wants_gradient=place in wanted)
        for place, (title, x) in enumerate(call.held())
    ]


@dataclass
class EagerRun:
    before: list[Argument]
    titles: list[str]  # of its results
    written: list[int]  # places among `before`
    values: list[Any]  # results, what it wrote to, and gradients

    def plan(self) -> Json:
        wanted = [place for place, each in enumerate(self.before) if each.wants_gradient]
        return plan(len(self.titles), wanted, self.written)


def eager_run(call: FlatCall, own: Script | None = None) -> EagerRun:
    """Its `own` statements step round faults of eager mode, so they run if it has them."""
    held = [x for _, x in call.held()]
    seen = EagerRun(arguments_of(call), [], [], [])
    versions, asked = [x.inplace_version for x in held], seen.plan() | {"roots": None}

    def results() -> list[Any]:
        inputs = [*call.inputs().values()]
        if own:
            names = {"paddle": paddle, **dict(zip(own.arguments, inputs, strict=True))}
            returned = dict(zip(dict(own.outputs), forward(own, names), strict=True))
        else:
            returned = call.outputs(inputs)
        seen.titles = [*returned]
        for place, (x, before) in enumerate(zip(held, seen.before, strict=True)):
            if before.is_weight and any(x._is_shared_buffer_with(y) for y in inputs):
                continue  # the file holds its arguments too
            # A batch norm writes without a new version.
            if (
                x.inplace_version != versions[place]
                or to_numpy(x).tobytes() != before.values.tobytes()
            ):
                seen.written.append(place)
        asked["written"] = seen.written
        return [*returned.values()]

    with blamed("it fails in eager mode"):
        seen.values = [*map(to_numpy, observed(results, held, asked))]
    return seen


def with_writes(script: Script, seen: EagerRun) -> Script:
    names = {argument.title: name for name, argument in script.arguments.items()}
    titles = [seen.before[place].title for place in seen.written]
    return replace(script, outputs=script.outputs + [(x + AFTER, names[x]) for x in titles])


def own_script(call: FlatCall, drawn: dict[str, str]) -> Script | None:
    found = own_statements(call.f)
    if not found or [call.prefix + name for name in found[0]] != [
        title for title, _ in call.held()
    ]:
        return None
    parameters, statements, results = found
    pairs = zip(parameters, arguments_of(call), strict=True)
    arguments = {name: replace(each, drawn=drawn.get(name, "")) for name, each in pairs}
    titles = numbered_titles(call.prefix, len(results))
    return Script(statements, arguments, [*zip(titles, results, strict=True)])


@contextmanager
def keeping_writes() -> Iterator[None]:
    """As it traces, Paddle looks up `add` in place of `add_` with `eval`, and drops the write."""

    def in_place(name: str) -> Any:
        function = eval(name, {"paddle": paddle})

        def write(x: Any, *args: Any, **kwargs: Any) -> Any:
            paddle._C_ops.assign_out_(function(x, *args, **kwargs), x)
            return x

        return write

    with (
        mock.patch.object(paddle.utils.inplace_utils, "eval", in_place, create=True),
        mock.patch.dict(os.environ, stride_in_no_check_dy2st_diff="1"),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "In static graph mode")
        yield


def traced_script(call: FlatCall, seen: EagerRun, file: str) -> Script:
    """Of what it returns. `seen` may be of another load of the program."""
    inputs = [*call.inputs().values()]
    with (
        blamed("paddle.jit.to_static cannot trace it"),
        keeping_writes(),
        paddle.set_grad_enabled(bool(call.wanted())),
    ):
        traced, _ = call.static().get_concrete_program(inputs)
        held = {x.name: each for (_, x), each in zip(call.held(), seen.before, strict=False)}
        weights = {
            x.name: held.get(x.name) or Argument(f"weight {x.name}", to_numpy(x), is_weight=True)
            for x in traced.parameters[0]
        }
        reader = Reader(file, seen.before[: len(inputs)], weights)
        reader.block(traced.main_program.global_block())
    results = [reader.names[x] for _, x in tensors_in("", traced.outputs)]
    if len(results) != len(seen.titles):
        raise InputError("it returns other tensors in eager mode than when it is traced")
    names = {id(argument): name for name, argument in reader.arguments.items()}
    arguments = {
        names.get(id(each), f"unread_{place}"): each
        for place, each in enumerate(seen.before)
        if id(each) in names or each.wants_gradient or place in seen.written
    }
    outputs = [*zip(seen.titles, results, strict=True)]
    return Script(joined(reader.lines, results), arguments | reader.arguments, outputs)


def saved_script(
    program: Any, inputs: list[Argument], weights: dict[str, Any], file: str
) -> Script:
    held = {name: Argument(f"weight {name}", x, is_weight=True) for name, x in weights.items()}
    reader = Reader(file, inputs, held)
    results = reader.block(program.global_block())
    outputs = [*zip(numbered_titles("", len(results)), results, strict=True)]
    return Script(joined(reader.lines, results), reader.arguments, outputs)


def may_write(script: Script) -> bool:
    """So may an operator that has no lowering."""
    return any(each.written or each.op not in LOWERINGS for each in script.statements)
