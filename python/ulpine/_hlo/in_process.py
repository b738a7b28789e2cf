"""A JAX function of the caller's process. Imported only when one is given."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .._results import Check
from .._tracing.in_process import check_script
from .._tracing.loading import Call
from .._tracing.pickled import Framework, write_program
from .lowering import block_of, has_nan, lower_script
from .program import flat_calls, plain
from .stepwise import in_float64
from .tracer import function_script


def send_program(f: Any, inputs: Any, path: Path) -> None:
    settings = f'jax.config.update("jax_enable_x64", {jax.config.jax_enable_x64})'
    write_program(f, inputs, path, Framework("jax", settings))


def check_given(f: Any, inputs: Any, got: Any, options: Mapping[str, Any]) -> Check:
    (call,) = flat_calls(f, [Call.of(inputs)])
    script, *_ = function_script(call)
    leaves = [*map(plain, jax.tree.leaves(got))]
    arrays = [*map(np.asarray, leaves)]
    on_gpu = any(
        isinstance(x, jax.Array) and next(iter(x.devices())).platform != "cpu" for x in leaves
    )
    follows_nan = has_nan([*script.arrays(), *arrays])
    return check_script(
        script,
        lambda graph: (lower_script(graph, script, follows_nan), script.results()),
        lambda wide: in_float64(block_of(script), script.arrays()) if wide else call.eagerly(),
        arrays,
        {"platform": "cuda" if on_gpu else "cpu", **options},
    )
