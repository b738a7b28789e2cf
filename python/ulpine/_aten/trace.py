"""Runs a program in eager mode, and lowers all its calls into one pure graph."""

from __future__ import annotations

import bisect
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch

from .._program import InputError
from .._tracing.loading import EFFECTS, Call, NotLowered, failure
from .._tracing.script import Statement
from .memory import Layout, Storage
from .program import Program, Run
from .recorder import Recorder
from .statements import Statements, eagerly
from .tensors import is_plain, leaves, to_array


class Labels(Statements):
    """Gives the lowering's nodes the place of their statement, in the backward pass too."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace.program)
        self.trace, self.recorder = trace, trace.recorder
        # By the number that autograd would give to its next node when each began.
        self.starts: list[int] = []
        self.started: list[Statement] = []
        self.hooks = ExitStack()

    def __torch_function__(self, func: Any, *rest: Any, **more: Any) -> Any:
        if func is not torch.lstm:
            return super().__torch_function__(func, *rest, **more)
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):  # whose layer is opaque
            return super().__torch_function__(func, *rest, **more)

    def enter(self, statement: Statement, suffix: str = "") -> None:
        self.recorder.graph.label = statement.label + suffix
        self.recorder.memory.statement = statement.index

    def before(self, statement: Statement, operands: Any) -> None:
        self.enter(statement)
        self.starts.append(torch.autograd._get_sequence_nr())
        self.started.append(statement)
        for tensor in operands[:1]:
            self.recorder.leak(tensor, statement.op != "tolist")

    def after(self, statement: Statement, results: list[Any]) -> None:
        memory = self.recorder.memory
        for place, tensor in enumerate(results):
            storage = memory.find(tensor)
            if self.trace.program.kernel or not (
                storage and storage.dtype == tensor.dtype and storage.computed
            ):
                continue
            if tensor.numel() and Layout.of(tensor).dense_order() is not None:
                value = memory.read(tensor)
                self.trace.shown.setdefault(value, (self.trace.calls, statement.index, place))
                self.trace.makers.setdefault(value, statement.index)
                is_new = tensor.grad_fn and tensor.grad_fn._sequence_nr() >= self.starts[-1]
                if is_new and len(self.trace.program.calls) == 1:
                    show = partial(self.show_gradient, statement, place, storage)
                    self.hooks.callback(tensor.register_hook(show).remove)

    def show_gradient(self, statement: Statement, place: int, of: Storage, gradient: Any) -> None:
        """Not of a result that was written to, as a probe would cut it off from its aliases."""
        storage = self.recorder.memory.find(gradient)
        if not (self.trace.is_backward and of.version == 1 and storage and storage.computed):
            return
        if storage.dtype == gradient.dtype and Layout.of(gradient).dense_order() is not None:
            value = self.recorder.memory.read(gradient)
            # A sum hands its gradient on. The earliest result that has it is most often stored.
            if value not in self.trace.makers or value in self.trace.gradients:
                self.trace.makers[value] = statement.index
                self.trace.shown[value] = (0, statement.index, place)
                self.trace.gradients[value] = (gradient.shape, gradient.dtype, gradient.device)

    def enter_backward(self) -> None:
        node = torch._C._current_autograd_node()
        place = bisect.bisect_right(self.starts, node._sequence_nr()) if node else 0
        if place:
            self.enter(self.started[place - 1], ", backward")


class Trace(Run):
    def __init__(self, program: Program, narrow: Any = None, only_results: bool = False) -> None:
        """With `only_results`, the graph gives only what the calls return."""
        super().__init__(program)
        self.only_results = only_results
        self.recorder = Recorder(narrow)
        self.graph, self.memory = self.recorder.graph, self.recorder.memory
        self.labels = Labels(self)
        self.calls = 0
        self.returned: Any = None  # by the last call
        self.makers = dict.fromkeys(program.inputs(), -1)  # the statement of each visible value
        self.shown: dict[str, tuple[int, int, int]] = {}  # a value's call, statement and result
        # Of those that are that result's gradient: the shape, the type and the device.
        self.gradients: dict[str, tuple[Any, Any, Any]] = {}
        self.is_backward = False
        self.versions: dict[int, int] = {}
        for name, tensor in program.inputs().items():
            self.graph.inputs[name] = to_array(tensor)
            self.memory.adopt(tensor, name)
        with self.labels.hooks:
            effects = self.make_calls(program.f)
        if not self.graph.outputs:
            raise InputError("it returns no tensor and changes none, so there is nothing to judge")
        if not only_results:
            self.graph.output(EFFECTS, self.graph.constant(effects), effects)
            self.makers[EFFECTS] = -1

    def version(self, tensor: Any) -> int:
        storage = self.memory.find(tensor)
        return storage.version if storage else 0

    def call(self, f: Any, call: Call) -> Any:
        self.versions = {id(x): self.version(x) for x in self.held(call).values()}
        for name, leaf in self.program.arguments(call).items():
            if isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f":
                self.recorder.leaks[f"the numpy argument {name}"] = None
        self.labels.begin_call()
        self.recorder.before_operator = lambda: None
        try:
            with eagerly(), self.recorder, self.labels:
                self.returned = super().call(f, call)
        except Exception as error:
            raise failure("it fails in eager mode", error) from error
        self.calls += 1
        if any(type(leaf).__module__ == "numpy" for _, leaf in leaves("", self.returned)):
            raise NotLowered("a result that is numpy's")
        return self.returned

    def differentiate(self, *operands: Any) -> Any:
        self.recorder.before_operator = self.labels.enter_backward
        self.is_backward = True
        try:
            with self.recorder:
                return super().differentiate(*operands)
        except Exception as error:
            raise failure("its backward pass fails in eager mode", error) from error

    def see(self, name: str, tensor: Any) -> None:
        eager = to_array(tensor)
        try:
            value = self.memory.read(tensor)
        except NotLowered as lack:
            self.recorder.unlowered[f"{name} is {lack}, and so undecided"] = None
            value = self.graph.undecided(self.graph.constant(eager))
        self.makers[name] = maker = self.memory.adopt(tensor).writer
        if 0 <= maker < len(self.labels.all):
            self.graph.label = [*self.labels.all.values()][maker].label
        self.graph.output(name, value, eager)

    def checksum(self, tensor: Any) -> int:
        return 0 if self.only_results else super().checksum(tensor)

    def should_change(self, name: str, before: Any, after: Any) -> bool:
        if not is_plain(after) or self.only_results:
            return False
        return after is not before or self.version(after) != self.versions[id(after)]
