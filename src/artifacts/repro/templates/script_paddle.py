"""As workers/paddle_worker.py does."""

from typing import Any

import paddle

from paddle_arrays import run_as_static_graph, to_array, to_tensor
from script_model import model
from switches import COMPILED

DEVICE = "cpu"


def run(inputs: list[Any]) -> list[Any]:
    paddle.set_device(DEVICE)
    paddle.set_grad_enabled(False)
    tensors = [to_tensor(array) for array in inputs]
    if COMPILED:
        outputs = run_as_static_graph(model, tensors)
    else:
        outputs = model(*tensors)
    return [to_array(tensor) for tensor in outputs]
