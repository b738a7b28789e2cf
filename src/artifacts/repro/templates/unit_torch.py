"""Runs a unit test's layer on PyTorch."""

from typing import Any

import torch

from torch_worker.run_torch import Torch


def run_layer(layer: Any, arrays: dict[str, Any], flags: Any) -> list[Any]:
    backend, module = Torch(flags.device), layer()
    if flags.compile:
        module = torch.compile(module, fullgraph=True, dynamic=False)
    tensors = [backend.to_tensor(arrays[name].copy()) for name in layer.inputs]
    return [backend.to_array(output) for output in module(*tensors)]
