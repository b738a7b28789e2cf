"""How the worker, repro.py and unit tests run a model on Paddle."""

import os
from typing import Any

os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
import paddle

from ulpine_repro.arrays import dtype_named, name_of_type
from ulpine_repro.switches import BFLOAT16


class Paddle:
    def __init__(self, device: str, static_graph: bool) -> None:
        self.device, self.static_graph = device, static_graph
        paddle.set_device(device)
        paddle.set_grad_enabled(False)

    def to_tensor(self, array: Any) -> Any:
        if BFLOAT16:
            if name_of_type(array) == "bfloat16":
                array = array.view("uint16")  # to Paddle, this means bfloat16
        return paddle.to_tensor(array)

    def to_array(self, tensor: Any) -> Any:
        if BFLOAT16:
            if tensor.dtype == paddle.bfloat16:
                return tensor.numpy().view(dtype_named("bfloat16"))
        return tensor.numpy()

    def trace(self, model: Any, tensors: list[Any]) -> Any:
        """Paddle computes nothing as it traces, so an eager run finds what decides shapes."""
        scope = model.__globals__
        read = scope.get("values")
        found: list[Any] = []

        def record(tensor: Any) -> Any:
            found.append(read(tensor))
            return found[-1]

        function = paddle.jit.to_static(
            paddle.jit.not_to_static(model),
            full_graph=True,
            backend="CINN" if paddle.is_compiled_with_cinn() else None,
        )
        try:
            scope["values"] = record
            model(*tensors)
            scope["values"] = lambda tensor: found.pop(0)
            self.traced, _ = function.get_concrete_program(*tensors)
        finally:
            scope["values"] = read
        return function

    def build(self, model: Any, static: Any, tensors: list[Any]) -> Any:
        function = self.trace(model, tensors) if self.static_graph else model

        def call(*arguments: Any) -> Any:
            outputs = function(*arguments)
            if self.device != "cpu":
                paddle.device.synchronize()
            return outputs

        return call
