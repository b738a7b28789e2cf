"""As workers/xla_worker.py does."""

from typing import Any

import jax

from jax_arrays import set_up_jax
from ml_arrays import from_native, to_native, with_constants
from script_model import STATIC, model
from switches import COMPILED

DEVICE = "cpu"
PRECISION = "highest"
COMPILER_OPTIONS: dict[str, Any] = {}


def run(inputs: list[Any]) -> list[Any]:
    set_up_jax(DEVICE, PRECISION)
    tensors = [jax.device_put(to_native(array)) for array in inputs]
    if COMPILED:
        function, tensors = with_constants(model, tensors, STATIC)
        outputs = jax.jit(function).lower(*tensors).compile(COMPILER_OPTIONS)(*tensors)
    else:
        outputs = model(*tensors)
    return [from_native(tensor) for tensor in outputs]
