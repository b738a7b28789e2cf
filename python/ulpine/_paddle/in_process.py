"""A Paddle layer or function of the caller's process. Imported only when one is given."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from .._results import Check
from .._tracing.in_process import check_script
from .._tracing.loading import Call, blamed
from .._tracing.pickled import Framework, write_program
from .lowering import eagerly, lower_script
from .program import flat_calls, to_numpy
from .tracer import own_script, traced_script


def send_program(f: Any, inputs: Any, path: Path) -> None:
    settings = f"paddle.set_default_dtype({paddle.get_default_dtype()!r})"
    write_program(f, inputs, path, Framework("paddle", settings))


@paddle.no_grad()
def check_given(f: Any, inputs: Any, got: Any, options: Mapping[str, Any]) -> Check:
    (call,) = flat_calls(f, [Call.of(inputs)])
    with blamed("it fails in eager mode"):
        returned = call.outputs([x.clone() for x in call.inputs().values()])
    script = own_script(call, {}) or traced_script(call, [*returned], "the function")
    leaves = paddle.utils.flatten([*got.values()] if isinstance(got, Mapping) else got)
    on_gpu = any(isinstance(x, paddle.Tensor) and x.place.is_gpu_place() for x in leaves)
    return check_script(
        script,
        lambda graph: lower_script(graph, script),
        lambda wide: eagerly(script, True) if wide else [*map(to_numpy, returned.values())],
        [to_numpy(x) if isinstance(x, paddle.Tensor) else np.asarray(x) for x in leaves],
        {"platform": "cuda" if on_gpu else "cpu", **options},
    )
