"""dense.c as a PyTorch function, with what it should compute. See docs/guides/kernel.md."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

import torch
from torch import Tensor, nn

with tempfile.TemporaryDirectory() as folder:
    source, built = Path(__file__).with_name("dense.c"), f"{folder}/dense.so"
    subprocess.run([os.environ.get("CC", "cc"), "-O2", "-shared", "-o", built, source], check=True)
    LIBRARY = ctypes.CDLL(built)


def f(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    y = torch.empty(len(x), len(w))
    tensors = [each.contiguous() for each in (x, w, b, y)]
    LIBRARY.dense(*(ctypes.c_void_p(each.data_ptr()) for each in tensors), *x.shape, len(w))
    return y


def reference(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return x @ w.T + b


def inputs() -> tuple[Tensor, ...]:
    return torch.randn(1, 1024), torch.randn(1, 1024), torch.randn(1)


def network(outputs: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 1024), nn.ReLU(), nn.Linear(1024, outputs))
