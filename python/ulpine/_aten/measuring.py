"""What `precision` needs of a program: a lowering for all inputs, and calls on many of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from multiprocessing.connection import Client
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .._graph import Array, live
from .._program import InputError
from .._tracing.loading import EFFECTS
from .program import Observation, Program

if TYPE_CHECKING:
    from .trace import Trace

# A file with this name in it has its kernel in another process, which listens there.
RELAY = "ULPINE_RELAY"
Bits = np.ndarray[Any, Any]


def require_general(trace: Trace) -> None:
    """The lowering of one run must hold for all inputs, and for each call anew."""
    if trace.recorder.reads:
        raise InputError(
            f"Python reads a tensor's values at {', '.join(trace.recorder.reads)}, "
            "so the exact result is known only for the example",
            "define `reference` in plain PyTorch code, with torch.where in place of `if`",
        )
    for node in live(trace.graph.nodes, trace.graph.outputs)[0]:
        if node.op == "NonZero":
            raise InputError(f"a shape at {node.name} depends on the values, so they cannot vary")
    for name in trace.graph.outputs:
        written = name.removesuffix(" after the call")
        if written != name and written not in trace.graph.inputs:
            raise InputError(f"it changes {written}, so each call would be another function")


def put(tensor: Any, bits: Bits) -> None:
    """Keeps its layout."""
    values = torch.frombuffer(bytearray(bits.tobytes()), dtype=tensor.dtype)
    place = tuple(slice(None if step else 1) for step in tensor.stride())
    tensor.data[place] = values.reshape(tensor.shape)[place].to(tensor.device)


def call_many(program: Program, f: Any, names: list[str], inputs: Sequence[Bits]) -> list[Any]:
    """Each input holds the elements for one call or for several. The results are stacked."""
    if RELAY in program.globals:
        with Client(program.globals[RELAY]) as caller:
            caller.send((names, [np.ravel(x).view(f"u{x.itemsize}") for x in inputs]))
            return list(caller.recv())
    filled = [
        (x, bits) for x, bits in zip(program.inputs().values(), inputs, strict=True) if bits.size
    ]
    calls = max((math.ceil(bits.size / x.numel()) for x, bits in filled), default=1)
    rows = [(x, np.resize(bits, (calls, x.numel()))) for x, bits in filled]
    seen: list[Any] = []
    for call in range(calls):
        for tensor, bits in rows:
            put(tensor, bits[call])
        seen.append(Observation(program, names).of(f))

    def stacked(name: str) -> Array | None:
        first: Array | None = seen[0][name]
        if first is None or name == EFFECTS:
            return first
        return Array(first.dtype, np.stack([each[name].bits for each in seen]))

    return [*map(stacked, names)]
