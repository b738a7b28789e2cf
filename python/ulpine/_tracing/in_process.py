"""Judges outputs that were made in the caller's process, by the lowering of a callable."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._graph import Graph, placeholder
from .._program import InputError
from .._results import Check, Result
from .._verbs import check
from .pure import Lowered, add_arguments, rounded_like
from .script import Script


def withheld(result: Result, why: str) -> Result:
    return replace(result, verdict="inconclusive", outputs=(), first_wrong=None, message=why)


def despite_eager_mode(result: Result, is_right_in_float64: bool) -> Result:
    """For a result whose reference calls eager mode wrong too."""
    if is_right_in_float64:
        note = "eager mode is wrong here, but right in float64"
        return replace(result, notes=(*result.notes, note))
    why = "the reference disagrees with eager mode, so ulpine's lowering may be at fault"
    return withheld(result, why)


def check_script(
    script: Script,
    lower: Callable[[Graph], tuple[Lowered, list[Any]]],
    evaluate: Callable[[bool], list[Any]],
    got: list[Any],
    options: Mapping[str, Any],
) -> Check:
    """`lower` also gives the outputs' types and shapes. `evaluate` is eager mode, wide or not."""
    graph = Graph()
    add_arguments(graph, script)
    lowered, likes = lower(graph)
    for (title, _), value, like in zip(script.judged(), lowered.outputs, likes, strict=True):
        graph.output(title, value, placeholder(str(like.dtype), like.shape))
    with tempfile.TemporaryDirectory() as folder:
        graph.save(path := Path(folder, "function.onnx"))

        def judge(outputs: Any) -> Check:
            given: Any = [*graph.inputs.values()]
            return check(path, given, got=outputs, **options)

        answer = judge(got)
        result = replace(answer.results[0], notes=(*answer.results[0].notes, *lowered.notes))
        if result.verdict == "wrong" and judge(eager := evaluate(False)).verdict == "wrong":
            try:
                is_right = judge(rounded_like(evaluate(True), eager)).verdict != "wrong"
            except InputError:
                is_right = False
            result = despite_eager_mode(result, is_right)
    return replace(answer, verdict=result.verdict, results=(result,))
