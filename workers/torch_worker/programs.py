"""Runs the user's own PyTorch program, where the other modules run one made from ONNX."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from own_programs import refuse_unseeded, to_numpy
from torch_worker.placement import placement_of
from ulpine_worker import BadOption, Job, Placement, Program, Value


class OwnProgram(Program):
    """Each run loads the file afresh, and makes all its calls."""

    def __init__(self, job: Job, set_up: Callable[[], Any]) -> None:
        if job.option("device") != job.program["device"]:
            raise BadOption("a program is traced on one device, so give its backends the same")
        self.job, self.set_up = job, set_up
        self.loaded: tuple[Any, Any] | None = None  # by the last run

    def placement(self) -> Placement:
        import torch

        device = self.job.option("device")
        if device == "cpu":  # the program may have chosen one
            device = self.job.program.get("platform", "cpu")
        return placement_of(self.job, torch.device(device))

    def compiled(self, f: Any) -> Any:
        return f

    def load(self, inputs: list[Value]) -> tuple[Any, Any]:
        from ulpine._aten.measuring import put
        from ulpine._aten.program import load
        from ulpine._aten.tensors import to_array

        self.set_up()
        program = load(self.job.program)
        if "checksum" in self.job.program:
            if program.checksum() != self.job.program["checksum"]:
                refuse_unseeded()
            for tensor, given in zip(program.inputs().values(), inputs, strict=bool(inputs)):
                if to_array(tensor).bits.tobytes() != given.tobytes():
                    put(tensor, given)
        return program, self.compiled(program.kernel() if program.kernel else program.f)

    @functools.cached_property
    def measured(self) -> tuple[Any, Any]:
        return self.load([])

    def run(self, inputs: list[Value]) -> list[Value]:
        import numpy as np
        from ulpine._aten.measuring import call_many
        from ulpine._aten.program import Observation
        from ulpine._tracing.loading import EFFECTS

        if self.job.program.get("measured"):
            names = [port.name for port in self.job.outputs]
            return [*map(to_numpy, call_many(*self.measured, names, inputs))]
        # The program that shows inner values has other names for everything.
        renamed = self.job.program.get("renamed", {})
        names = [renamed.get(port.name, port.name) for port in self.job.outputs]
        self.loaded = None
        program, f = self.loaded = self.load(inputs)
        values = {name: to_numpy(x) for name, x in Observation(program, names).of(f).items()}
        if renamed:
            values[EFFECTS] = np.array(self.job.program["effects"], np.uint8)
        return [values[name] for name in names]

    def timed_call(self, inputs: list[Value]) -> Callable[[], object]:
        """What gave the outputs, so nothing is compiled again."""
        from ulpine._aten.program import repeatable

        self.loaded = self.loaded or self.load(inputs)
        return repeatable(*self.loaded)
