"""Runs a unit test's layer on Paddle."""

from typing import Any

from paddle_worker.run_paddle import Paddle


def run_layer(layer: Any, arrays: dict[str, Any], flags: Any) -> list[Any]:
    backend, module = Paddle(flags.device, static_graph=flags.compile), layer()
    tensors = [backend.to_tensor(arrays[name]) for name in layer.inputs]
    function = backend.build(module.forward, (), tensors)
    return [backend.to_array(output) for output in function(*tensors)]
