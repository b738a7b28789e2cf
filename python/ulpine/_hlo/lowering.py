"""Lowers a Script of StableHLO's operations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._graph import TYPES, Graph
from .._tracing.loading import NotLowered
from .._tracing.pure import Lowered
from .._tracing.script import Script
from . import bits, movement, pointwise, regions, sums  # noqa: F401  (they fill the table)
from .module import Block
from .table import Scope, held, is_float

MOVES = ("broadcast_in_dim", "reshape", "optimization_barrier")


def block_of(script: Script) -> Block:
    return Block([*script.arguments], script.statements, script.results())


def has_nan(arrays: Sequence[Any]) -> bool:
    return any(is_float(x.dtype.name) and np.isnan(x).any() for x in arrays)


def lower_script(graph: Graph, script: Script, follows_nan: bool) -> Lowered:
    scope, inner = Scope(graph, follows_nan), {}
    for x, argument in script.arguments.items():
        is_held = held(x.dtype) == x.dtype
        scope.names[x] = argument.title if is_held else graph.cast(argument.title, held(x.dtype))
    varying = set(script.arguments)
    places = {id(op): place for place, op in enumerate(script.statements)}
    for op in script.ancestors(script.results()):
        graph.label, before = op.label, len(graph.nodes)
        scope.lower(op)
        if varying.isdisjoint(op.reads):
            continue
        varying.update(op.results)
        made = {name for node in graph.nodes[before:] for name in node.outputs}
        for x in op.results if op.op not in MOVES else ():
            if scope.names[x] in made and held(x.dtype) == x.dtype and 0 not in x.shape:
                inner[x] = scope.names[x], places[id(op)]
    outputs = []
    for title, x in script.outputs:
        if x.dtype not in TYPES:
            raise NotLowered(f"{title} has the type {x.dtype}")
        value = scope.names[x]
        outputs.append(value if held(x.dtype) == x.dtype else graph.cast(value, x.dtype))
    return Lowered(outputs, inner, [*scope.unlowered])
