"""Runs a module on XLA: whole, or one operation at a time, which is its eager mode."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax.extend.backend import get_compile_options

from .._program import InputError
from .module import Block, Op, Value, alone, constant_of, parse, text_of

MOST_STEPS_KEPT = 2000
STEPS: dict[tuple[str, Any, str], Any] = {}
QUICKLY = {"xla_backend_optimization_level": 0}


def compiled(text: str, options: Mapping[str, Any] = QUICKLY, device: Any = None) -> Any:
    device = device or jax.devices("cpu")[0]
    settings = get_compile_options(1, 1, np.array([[device.id]]), dict(options))
    return device.client.compile_and_load(text, [device], settings)


def on_device(arrays: Sequence[Any], device: Any = None) -> list[Any]:
    """Copies, as they may be donated."""
    with jax.enable_x64():
        return [jax.device_put(np.array(x), device or jax.devices("cpu")[0]) for x in arrays]


def run_step(op: Op, known: Mapping[Value, Any], options: Mapping[str, Any], device: Any) -> Any:
    block, numbers = alone(op), {}  # type: ignore[var-annotated]
    text = re.sub(
        r"%\w+", lambda name: numbers.setdefault(name[0], f"%v{len(numbers)}"), text_of(block)
    )
    key = (text, device, repr(options))
    if len(STEPS) > MOST_STEPS_KEPT:
        STEPS.clear()
    if key not in STEPS:
        STEPS[key] = compiled(text, options, device)
    return STEPS[key].execute([known[value] for value in block.arguments])


def stepwise(
    block: Block,
    arguments: Sequence[Any],
    options: Mapping[str, Any] = QUICKLY,
    device: Any = None,
) -> list[Any]:
    known = dict(zip(block.arguments, arguments, strict=True))
    last = {value: place for place, op in enumerate(block.ops) for value in op.reads}
    last |= dict.fromkeys(block.results, -1)
    for place, op in enumerate(block.ops):
        if op.op == "constant" and "complex" not in op.results[0].dtype:
            results = on_device([constant_of(op)], device)
        else:
            try:
                results = run_step(op, known, options, device)
            except RuntimeError as error:
                error.add_note(f"{op.kind} at {op.label}")
                raise
        known.update(zip(op.results, results, strict=True))
        for value in {x for x in op.reads if last[x] == place}:
            del known[value]
    return [known[value] for value in block.results]


def eagerly(block: Block, arrays: Sequence[Any]) -> list[Any]:
    try:
        return [np.array(x) for x in stepwise(block, on_device(arrays))]
    except RuntimeError as error:
        place = "".join(getattr(error, "__notes__", ["it"]))
        raise InputError(f"XLA cannot run {place}: {str(error).splitlines()[0][:300]}") from error


def retyped(block: Block, change: Callable[[Value], Value]) -> Block:
    ops = []
    for op in block.ops:
        results = [*map(change, op.results)]
        if op.op == "constant" and results != op.results:
            own = op.results[0]._replace(name=f"{op.results[0].name}_own")
            ops += [replace(op, results=[own]), Op("stablehlo.convert", [own], results)]
        else:
            operands, regions = (
                [*map(change, op.operands)],
                [retyped(b, change) for b in op.regions],
            )
            ops.append(replace(op, operands=operands, results=results, regions=regions))
    return Block([*map(change, block.arguments)], ops, [*map(change, block.results)])


def in_float64(block: Block, arrays: Sequence[Any]) -> list[Any]:
    """Raises InputError if it has no such form, as with a bitcast."""
    narrow = ("float16", "bfloat16", "float32")
    wide = retyped(block, lambda x: x._replace(dtype="float64") if x.dtype in narrow else x)
    parse(text_of(wide))
    given = [x.astype(value.dtype) for x, value in zip(arrays, wide.arguments, strict=True)]
    return eagerly(wide, given)
