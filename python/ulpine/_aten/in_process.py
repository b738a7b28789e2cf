"""Judges outputs that were made in the caller's process, by the lowering of a callable."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from operator import eq
from typing import Any

import torch

from .._graph import Array
from .._options import FOR_THE_MODULE, flags_of
from .._program import InputError, run
from .._reading import read_results
from .._results import Check, Result, gravest
from .._scratch import Scratch
from .._subject import Subject, counterparts, title_of, value_flags
from .._torch import arguments, evaluating
from .._tracing.in_process import despite_eager_mode, withheld
from .._tracing.loading import EFFECTS, Call, NotLowered
from .program import Program, in_float64
from .tensors import copied, is_plain, leaves, to_array
from .trace import Trace

Answer = tuple[dict[str, Any], Result]


class Judge(Scratch):
    """Holds outputs to one trace. That is sent once, and the same outputs are judged once."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace, self.eager = trace, [*trace.graph.outputs.values()]
        self.answers: list[tuple[Any, Mapping[str, Any], Answer]] = []

    @cached_property
    def subject(self) -> Subject:
        graph = self.trace.graph
        path = self.place("lowering.onnx", sum(x.bits.nbytes for x in graph.constants.values()))
        graph.save(path)
        inputs: Any = [*graph.inputs.values()]
        flags = value_flags("--input", inputs, self, "input")
        return Subject(self, str(path), title_of(self.trace.program.f), flags)

    def __call__(self, got: Any, options: Mapping[str, Any]) -> Answer:
        for earlier, its_options, answer in self.answers:
            if its_options == options and are_same(earlier, got):
                return answer
        words = [self.subject.path, *self.subject.input_flags, *flags_of(options)]
        document = run("check", words + value_flags("--got", got, self, "got"), self)
        (result,) = read_results(document, self.subject)
        answer = document, replace(result, notes=(*result.notes, *self.trace.recorder.unlowered))
        self.answers.append((got, options, answer))
        return answer


def are_same(these: Any, those: Any) -> bool:
    """Two lists of arrays, bit for bit."""

    def bits(array: Array) -> tuple[Any, ...]:
        return array.dtype, array.bits.shape, array.bits.tobytes()

    if not all(type(x) is list and {*map(type, x)} == {Array} for x in (these, those)):
        return False
    return len(these) == len(those) and all(map(eq, map(bits, these), map(bits, those)))


def verdict_on(judge: Judge, call: Call, got: Any, options: Mapping[str, Any]) -> Answer:
    """As src/judge/programs has it for a backend. `call` is as it was before the trace."""
    trace = judge.trace
    document, result = judge(got, options)
    if result.verdict not in ("ok", "wrong"):
        return document, result
    if trace.recorder.leaks:
        places = ", ".join(trace.recorder.leaks)
        why = f"computed numbers leave PyTorch at {places}, and the reference cannot follow them"
        return document, withheld(result, why)
    # A compiler may share a faulty decomposition with the lowering.
    doubts_eager = result.failed or trace.recorder.has_borrowed
    if not doubts_eager or not judge(judge.eager, options)[1].failed:
        return document, result
    types = {name: array.dtype for name, array in trace.graph.outputs.items()}
    widened = in_float64(replace(trace.program, calls=[call]), types)
    exact = [widened[name] for name in types if widened]
    is_right = bool(exact) and None not in exact and not judge(exact, options)[1].failed
    return document, despite_eager_mode(result, is_right)


def trace_of(f: Any, call: Call, **settings: Any) -> Trace:
    """Of one call, on copies of its arguments. Only values are outputs."""
    program = Program(f, [Call(*copied((call.args, call.kwargs)))], gradients=False)
    narrow, only_results = settings.pop("narrow", None), settings.pop("only_results", False)
    trace = Trace(replace(program, **settings), narrow, only_results)
    trace.graph.outputs.pop(EFFECTS, None)
    return trace


def other_plain_result(returned: Any, got: Any) -> str:
    """Names the first result that is exact and no tensor, and that `got` has otherwise."""
    given = dict(leaves("output", got))
    for name, own in leaves("output", returned):
        if (
            type(own) in (bool, int, str)
            and type(given.get(name)) is type(own)
            and given[name] != own
        ):
            return f"{name} is {given[name]!r}, not {own!r}"
    return ""


def check_given(f: Any, inputs: Any, got: Any, options: Mapping[str, Any]) -> Check:
    """`got` may be nested as the callable's own result is."""
    call = Call(*arguments(f, inputs))
    platform = Program(f, [call]).platform()
    options = {"platform": platform, **{name: x for name, x in options.items() if x is not None}}
    try:
        with evaluating(f):
            trace = trace_of(f, call, only_results=True)
    except NotLowered as lack:
        raise InputError(f"ulpine cannot judge {lack}") from lack
    with evaluating(f), Judge(trace) as judge:
        parts = counterparts(trace.returned, got)
        if not parts and isinstance(got, (list, tuple, Mapping)) and not got:
            raise ValueError("got holds no outputs")
        plain = other_plain_result(trace.returned, got)
        if len(parts) == len(judge.eager):
            got = [to_array(part) if is_plain(part) else part for part in parts]
        document, result = verdict_on(judge, call, got, options)
        if plain and not trace.recorder.leaks:
            result = replace(result, verdict="wrong", message=plain)
        results = [result]
        if isinstance(f, torch.nn.Module):
            kept = {name: value for name, value in options.items() if name in FOR_THE_MODULE}
            own = judge(judge.eager, {"platform": platform, **kept})[1]
            results.append(replace(own, backend="module") if result.outputs else result)
    return Check(json=document, verdict=gravest(tuple(results)), results=tuple(results))
