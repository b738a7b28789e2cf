"""How the worker and repro.py run a model through torch.compile."""

import os
import shutil
from typing import Any

import torch

from torch_worker.run_torch import Torch


def require_cxx() -> None:
    compiler = os.environ.get("CXX", "g++")
    if not shutil.which(compiler):
        raise ImportError(f"Inductor needs a C++ compiler, and {compiler} is not one: set CXX")


def trace_default_device() -> None:
    """Some releases, such as 2.11, trace torch.tensor and its like without it."""
    from torch._dynamo.variables.torch import get_overridable_functions
    from torch.utils._device import _device_constructors

    get_overridable_functions().update(_device_constructors())


class TorchCompile(Torch):
    def __init__(self, backend: str, options: dict[str, Any] | None, **settings: Any) -> None:
        super().__init__(**settings)
        self.backend, self.options = backend, options
        self.needs_cxx = backend == "inductor" and self.device.type == "cpu"

    def build(self, model: Any, static: Any, tensors: list[Any]) -> Any:
        if self.needs_cxx:
            require_cxx()
        if self.device.type != "cpu":
            trace_default_device()
        # A fresh start and fullgraph: otherwise torch may quietly run some or all of it eagerly.
        torch.compiler.reset()
        compiled = torch.compile(
            model, fullgraph=True, dynamic=False, backend=self.backend, options=self.options
        )
        return super().build(compiled, static, tensors)
