"""precision, for a kernel that stays in the caller's process."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import Any

from ._options import flags_of
from ._program import run
from ._scratch import Scratch


@dataclass(frozen=True, kw_only=True)
class Precision:
    """The figures are NaN if nothing was measured."""

    verdict: str  # "measured", or "wrong" if a limit is passed
    message: str
    max_ulp: float
    max_abs_error: float
    max_rel_error: float
    mean_ulp: float
    correctly_rounded: float
    worst: tuple[Any, ...] = field(repr=False)  # the arguments; empty if nothing was measured
    json: dict[str, Any] = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.verdict == "measured"

    def __bool__(self) -> bool:
        return self.ok


def serving(listener: Listener, answer: Callable[..., Any], ask: Callable[[], Any]) -> Any:
    """The result of `ask`, whose worker calls back here. The kernel runs in the caller's thread."""
    address = listener.address

    def hang_up(_: object) -> None:
        with suppress(OSError), Client(address) as caller:
            caller.send(None)

    with ThreadPoolExecutor(1) as pool, listener:
        asked = pool.submit(ask)
        asked.add_done_callback(hang_up)
        while True:
            with listener.accept() as worker:
                if (request := worker.recv()) is None:
                    return asked.result()
                worker.send(answer(*request))


def precision(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    args: Any,
    *,
    ranges: Mapping[str, tuple[float, float] | float] | None = None,
    max_ulp: float | None = None,
    max_error: float | str | None = None,
    evaluations: int | None = None,
    time: float | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    flags: Sequence[str] = (),
) -> Precision:
    """How far can `kernel` be from the exact result of the PyTorch code `reference`, and where?

    `args` give the types, shapes and layouts. `ranges` go by `reference`'s names for them.
    """
    import numpy as np
    import torch

    from ._aten.measuring import RELAY, call_many, put
    from ._aten.program import Program
    from ._aten.tensors import copied
    from ._torch import send_program
    from ._tracing.loading import Call

    given = tuple(args) if isinstance(args, (list, tuple)) else (args,)
    program = Program(reference, [Call(copied(given))], gradients=torch.is_grad_enabled())
    program.kernel = lambda: kernel
    words = [
        f"--range={name}={':'.join(map(str, np.ravel(ends)))}"
        for name, ends in (ranges or {}).items()
    ]
    limits = {"max_ulp": max_ulp, "max_error": max_error, "evaluations": evaluations, "time": time}
    with Scratch() as scratch, Listener(family="AF_UNIX") as listener:
        file, folder = scratch.disk / "program.py", Path(out or scratch.disk / "worst")
        send_program(reference, copied(given, lambda x: x.cpu()), file)
        with file.open("a") as source:
            source.write(f"\n\nreference, {RELAY} = f, {listener.address!a}\n")
        words += flags_of({**limits, "seed": seed, "out": folder, "flags": flags})
        document = serving(
            listener,
            lambda names, inputs: call_many(program, kernel, names, inputs),
            lambda: run("precision", [str(file), *words], scratch, alone=True),
        )
        (result,) = document["results"]
        for place, tensor in enumerate(program.inputs().values() if result["path"] else ()):
            put(tensor, np.load(folder / f"input_{place}.npy"))
    figures = ("max_ulp", "max_abs_error", "max_rel_error", "mean_ulp", "correctly_rounded")
    return Precision(
        verdict=result["verdict"],
        message=result["message"],
        worst=program.calls[0].args if result["path"] else (),
        json=document,
        **{key: float("nan" if result[key] is None else result[key]) for key in figures},
    )
