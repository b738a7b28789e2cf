"""Keeps recent ONNX exports. One takes seconds, and the trace that identifies it milliseconds."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .._program import InputError
from .._tracing.loading import Call, NotLowered
from .in_process import trace_of
from .program import Program

MOST_KEPT = 4
LARGEST_WEIGHTS = 64 << 20

# The files of each, and its graph. The oldest comes first.
kept: dict[Any, tuple[dict[str, bytes], Any]] = {}


def versions_of(f: Any) -> list[int]:
    return [x._version for x in Program(f, []).state().values() if not x.is_inference()]


def identity_of(f: Any, call: Call, scratch: Path) -> Any:
    """Changes with its code, weights, shapes and path. None if that cannot be had cheaply."""
    weights = [x for x in Program(f, [call]).state().values() if x.layout == torch.strided]
    if sum(x.nbytes for x in weights) > LARGEST_WEIGHTS:
        return None
    try:
        with torch.random.fork_rng(devices=[]):
            trace = trace_of(f, call)
    except (InputError, NotLowered):
        return None
    if trace.recorder.unlowered or trace.recorder.reads:
        return None
    trace.graph.save(file := scratch / "lowering.onnx")
    digest = hashlib.sha256(file.read_bytes()).digest()
    file.unlink()
    return getattr(f, "__code__", type(f)), digest


def exported_once(key: Any, folder: Path, export: Callable[[], Any]) -> Any:
    """Fills that empty folder as `export` does, and gives what it returns."""
    if key is None:
        return export()
    if known := kept.pop(key, None):
        for name, content in known[0].items():
            (folder / name).write_bytes(content)
    else:
        graph = export()
        known = {file.name: file.read_bytes() for file in folder.iterdir()}, graph
    kept[key] = known
    for oldest in [*kept][:-MOST_KEPT]:
        kept.pop(oldest, None)
    return known[1]
