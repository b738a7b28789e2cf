"""Runs a unit test's layer on PyTorch."""

from typing import Any

import torch

from torch_arrays import set_up_torch, to_array, to_tensor


def run_layer(layer: Any, arrays: dict[str, Any], flags: Any) -> list[Any]:
    set_up_torch(flags.device)
    module = layer()
    if flags.compile:
        module = torch.compile(module, fullgraph=True, dynamic=False)
    return [to_array(output) for output in module(*[to_tensor(arrays[n]) for n in layer.inputs])]
