"""Runs a unit test's layer on JAX."""

from typing import Any

from xla_worker.run_jax import Jax


def run_layer(layer: Any, arrays: dict[str, Any], flags: Any) -> list[Any]:
    backend = Jax(flags.device, jit=flags.compile)
    tensors = [backend.to_tensor(arrays[name]) for name in layer.inputs]
    function = backend.build(layer(), [layer.inputs.index(name) for name in layer.static], tensors)
    return [backend.to_array(output) for output in function(*tensors)]
