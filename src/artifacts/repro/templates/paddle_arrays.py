"""Between numpy and Paddle."""

import os
from typing import Any

import paddle

from switches import BFLOAT16
from tensors import dtype_named, name_of_type

os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")


def to_tensor(array: Any) -> Any:
    if BFLOAT16:
        if name_of_type(array) == "bfloat16":
            array = array.view("uint16")  # to Paddle, this means bfloat16
    return paddle.to_tensor(array)


def to_array(tensor: Any) -> Any:
    if BFLOAT16:
        if tensor.dtype == paddle.bfloat16:
            return tensor.numpy().view(dtype_named("bfloat16"))
    return tensor.numpy()


def run_as_static_graph(function: Any, tensors: list[Any]) -> Any:
    """Paddle computes nothing as it traces, so an eager run finds the values that decide shapes."""
    scope = globals()
    read: Any = scope.get("values")
    found: list[Any] = []

    def record(tensor: Any) -> Any:
        found.append(read(tensor))
        return found[-1]

    compiled = paddle.jit.to_static(
        paddle.jit.not_to_static(lambda arguments: function(*arguments)),
        full_graph=True,
        backend="CINN" if paddle.is_compiled_with_cinn() else None,
    )
    try:
        scope["values"] = record
        function(*tensors)
        scope["values"] = lambda tensor: found.pop(0)
        compiled.get_concrete_program(tensors)
    finally:
        scope["values"] = read
    return compiled(tensors)
