"""A Paddle layer or function of the caller's process. Imported only when one is given."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from .._results import Check
from .._tracing.in_process import check_script
from .._tracing.loading import Call
from .._tracing.pickled import Framework, write_program
from .lowering import in_float64, lower_script
from .program import flat_calls, to_numpy, to_tensor
from .scripts import eager_run, own_script, traced_script


def send_program(f: Any, inputs: Any, path: Path) -> None:
    settings = f"paddle.set_default_dtype({paddle.get_default_dtype()!r})\n"
    settings += f"paddle.set_grad_enabled({paddle.is_grad_enabled()})"
    write_program(f, inputs, path, Framework("paddle", settings))


def leaves_of(tree: Any) -> list[Any]:
    if isinstance(tree, (Mapping, list, tuple)):
        items = tree.values() if isinstance(tree, Mapping) else tree
        return [leaf for item in items for leaf in leaves_of(item)]
    return [] if tree is None else [tree]


@paddle.no_grad()
def check_given(f: Any, inputs: Any, got: Any, options: Mapping[str, Any]) -> Check:
    (call,) = flat_calls(f, [Call.of(inputs)])
    call.call = call.bound([x.clone() for x in call.inputs().values()])
    seen = eager_run(call)
    for place in seen.written:  # the caller's buffers stay as they were
        call.held()[place][1].set_value(to_tensor(seen.before[place].values))
    script = own_script(call, {}) or traced_script(call, seen, "the function")
    eager, leaves = seen.values[: len(script.outputs)], leaves_of(got)
    on_gpu = any(isinstance(x, paddle.Tensor) and x.place.is_gpu_place() for x in leaves)
    return check_script(
        script,
        lambda graph: lower_script(graph, script),
        lambda wide: in_float64(script, eager) if wide else eager,
        [to_numpy(x) if isinstance(x, paddle.Tensor) else np.asarray(x) for x in leaves],
        {"platform": "cuda" if on_gpu else "cpu", **options},
    )
