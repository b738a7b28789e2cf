"""Runs a unit test's layer on Paddle."""

from typing import Any

import paddle

from paddle_arrays import run_as_static_graph, to_array, to_tensor


def run_layer(layer: Any, arrays: dict[str, Any], flags: Any) -> list[Any]:
    paddle.set_device(flags.device)
    paddle.set_grad_enabled(False)
    tensors = [to_tensor(arrays[name]) for name in layer.inputs]
    outputs = run_as_static_graph(layer(), tensors) if flags.compile else layer()(*tensors)
    return [to_array(output) for output in outputs]
