"""Runs a unit test's layer on JAX."""

from typing import Any

import jax

from jax_arrays import set_up_jax
from ml_arrays import from_native, to_native, with_constants


def run_layer(layer: Any, arrays: dict[str, Any], flags: Any) -> list[Any]:
    set_up_jax(flags.device)
    function = layer()
    tensors = [jax.device_put(to_native(arrays[name])) for name in layer.inputs]
    if flags.compile:
        static = [layer.inputs.index(name) for name in layer.static]
        function, tensors = with_constants(function, tensors, static)
        function = jax.jit(function)
    return [from_native(output) for output in function(*tensors)]
