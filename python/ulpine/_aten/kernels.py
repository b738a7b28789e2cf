"""assert_implements: holds a kernel to plain PyTorch code, on inputs that expose its faults."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from .._program import InputError
from .._results import Check, Result, require_ok
from .._subject import title_of
from .._tracing.loading import Call
from .in_process import Judge, are_same, trace_of, verdict_on
from .memory import Layout
from .program import Observation, Program
from .tensors import Tensor, copied, narrowest, tensors_in
from .trace import Trace

Arguments = tuple[Any, ...]
OTHER_STRIDES = "other strides"
# exp() overflows float32 from 89 on.
LARGE_LOGIT = 256
LARGE_MEAN = 16  # in root mean squares, as is the spike
SPIKE = 32


def is_data(x: Any) -> bool:
    return isinstance(x, Tensor) and x.is_floating_point() and x.dim() > 0 and x.numel() > 0


def size_of(x: Any) -> float:
    """Of a typical element. A mask's infinities do not count."""
    return float(x.double().nan_to_num(0, 0, 0).square().mean().sqrt()) or 1.0


def spiked(x: Any, axis: int) -> Any:
    x = x.clone()
    if x.dim() >= -axis:
        last = x.select(axis, -1)
        last.copy_(last.abs() + SPIKE * size_of(x) if axis == -1 else last * 4)
    return x


def restrided(x: Any) -> Any:
    """Its axes in reverse order, with a gap after each element."""
    order = list(reversed(range(x.dim())))
    return torch.stack([x.permute(order)] * 2, -1).contiguous()[..., 0].permute(order)


def odd_lengths(args: Arguments, axes: Sequence[str], letter: str) -> Arguments:
    def crop(x: Any, letters: str) -> Any:
        for axis, each in enumerate(letters, -len(letters)):
            if each == letter and x.shape[axis] > 2:
                x = x.narrow(axis, 0, x.shape[axis] - 1 - x.shape[axis] % 2).contiguous()
        return x

    return (*map(crop, args, axes), *args[len(axes) :])


def variants(given: Arguments, axes: Sequence[str]) -> Iterator[tuple[str, Arguments]]:
    """Each keeps the signs of an argument that has only positive numbers."""
    args = tuple(x.detach() if isinstance(x, Tensor) else x for x in given)
    data = [place for place, x in enumerate(args) if is_data(x)]

    def changed(change: Callable[[Any], Any], places: list[int]) -> Arguments:
        return tuple(change(x) if place in places else x for place, x in enumerate(args))

    if data:
        first = data[:1]
        yield "other values in the same tensors", changed(lambda x: x.flip(-1) * 0.75, first)
        yield "large logits", changed(lambda x: x * (LARGE_LOGIT / size_of(x)), first)
        yield "a spike in the last element of each row", changed(lambda x: spiked(x, -1), first)
        if len(data) > 1:
            yield "a large last row", changed(lambda x: spiked(x, -2), data[1:])
        yield "a large mean", changed(lambda x: x + LARGE_MEAN * size_of(x), first)
        if (args[data[0]] < 0).any():
            yield "a negative mean", changed(lambda x: x - LARGE_MEAN * size_of(x), first)
        yield "zeros", changed(torch.zeros_like, first)
        yield OTHER_STRIDES, changed(restrided, data)
    for letter in sorted(set("".join(axes)) - {"_"}):
        yield f"an odd length of {letter}", odd_lengths(args, axes, letter)


class KernelTest:
    def __init__(self, kernel: Any, reference: Any, args: Arguments, options: Mapping[str, Any]):
        self.kernel, self.reference, self.given = kernel, reference, args
        self.options = {"platform": Program(reference, [Call(args)]).platform(), **options}
        self.gradients = torch.is_grad_enabled() and any(x.requires_grad for x in tensors_in(args))
        self.tensors = copied(args)  # that the kernel gets, so that their addresses repeat
        self.narrow = narrowest(tensors_in(args))
        self.results: list[Result] = []
        self.document: dict[str, Any] = {}

    def like_given(self, args: Arguments) -> Arguments:
        return tuple(
            x.detach().requires_grad_(old.requires_grad) if isinstance(x, Tensor) else x
            for x, old in zip(args, self.given, strict=True)
        )

    def trace(self, args: Arguments) -> tuple[Trace, Call]:
        """On the CPU, whose operators all have lowerings, unless `reference` cannot run there."""
        settings = {"narrow": self.narrow, "gradients": self.gradients, "kernel": lambda: None}
        if any(x.device.type != "cpu" for x in tensors_in(args)):
            try:
                call = Call(copied(args, lambda x: x.cpu()))
                return trace_of(self.reference, call, **settings), call
            except InputError:
                pass
        return trace_of(self.reference, Call(args), **settings), Call(args)

    def placed(self, args: Arguments) -> Arguments:
        pairs = list(zip(tensors_in(self.tensors), tensors_in(args), strict=True))
        layouts = [(Layout.of(old), Layout.of(new)) for old, new in pairs]
        if any(old != new or old.dense_order() is None for old, new in layouts):
            return copied(args)
        for old, new in pairs:
            old.data.copy_(new)
        return self.tensors

    def observe(self, trace: Trace, args: Arguments, title: str) -> list[Any]:
        program = replace(trace.program, calls=[Call(self.placed(args))])
        seen = Observation(program, [*trace.graph.outputs])
        values = seen.of(self.kernel)
        faults = [f"with the kernel, {line}" for line in seen.effects if line not in trace.effects]
        faults += [f"only with the reference, {x}" for x in trace.effects if x not in seen.effects]
        if trace.recorder.leaks:  # numbers among the effects may differ by rounding
            faults = []
        faults += [f"there is no {name}" for name in trace.graph.outputs if values[name] is None]
        if faults:
            raise AssertionError(
                f"WRONG  {title_of(self.kernel)} on {title}\n  {'; '.join(faults)}"
            )
        return [values[name] for name in trace.graph.outputs]

    def judge(self, trace: Trace, call: Call, got: list[Any], title: str) -> Result:
        with Judge(trace) as judge:
            document, result = verdict_on(judge, call, got, self.options)
        self.document = self.document or document
        self.results.append(replace(result, backend=title_of(self.kernel), model=title))
        return self.results[-1]

    def try_given(self) -> None:
        trace, call = self.trace(self.given)
        if self.narrow is None and (narrow := narrowest(tensors_in(trace.returned))):
            self.narrow = narrow
            trace, call = self.trace(self.given)
        last = None
        for title in ("the given arguments", "the given arguments, in a second call"):
            got = self.observe(trace, self.given, title)
            if not are_same(got, last):
                require_ok(self.judge(trace, call, got, title))
            last = got

    def try_variant(self, title: str, args: Arguments) -> str:
        """Returns why it was not judged, if so."""
        try:
            trace, call = self.trace(args)
        except InputError:
            return "the reference does not take it"
        if not all(x.isfinite().all() for x in tensors_in(trace.returned)):
            return "the reference's result is not finite"
        try:
            got = self.observe(trace, args, title)
        except Exception as error:
            if title != OTHER_STRIDES or str(error).startswith("WRONG  "):
                raise AssertionError(f"on {title}: {type(error).__name__}: {error}") from error
            return "the kernel refuses it"
        result = self.judge(trace, call, got, title)
        if result.verdict == "wrong":
            raise AssertionError(str(result))
        return "" if result.ok else f"the verdict is {self.results.pop().verdict}"

    def run(self, axes: Sequence[str]) -> Check:
        self.try_given()
        notes = [
            f"not judged on {title}, as {why}"
            for title, args in variants(self.given, axes)
            if (why := self.try_variant(title, self.like_given(args)))
        ]
        self.results[0] = replace(self.results[0], notes=(*self.results[0].notes, *notes))
        return Check(json=self.document, verdict="ok", results=tuple(self.results))
