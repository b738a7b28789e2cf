"""How the worker, repro.py and unit tests run a model on PyTorch."""

from typing import Any

import torch

from ulpine_repro.arrays import dtype_named, name_of_type
from ulpine_repro.switches import BFLOAT16


def set_precision(precision: str) -> None:
    """Of float32's products and convolutions. Those of 16 bits are summed in float32."""
    torch.backends.cudnn.allow_tf32 = precision != "highest"
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.set_float32_matmul_precision(precision)
    if hasattr(torch.backends.mkldnn, "conv"):  # that setting leaves these out
        for kernels in (torch.backends.mkldnn.conv, torch.backends.mkldnn.rnn):
            kernels.fp32_precision = "bf16" if precision == "medium" else "ieee"


class Torch:
    def __init__(
        self, device: str, precision: str = "highest", onednn: bool = True, threads: int = 0
    ) -> None:
        self.device = torch.device(device)
        # Setting even "cpu" would put a mode between every call and its kernel.
        torch.set_default_device(None if self.device.type == "cpu" else self.device)
        torch.set_grad_enabled(False)
        if threads:
            torch.set_num_threads(threads)
        torch.backends.mkldnn.enabled = onednn
        set_precision(precision)

    def to_tensor(self, array: Any) -> Any:
        if BFLOAT16:
            if name_of_type(array) == "bfloat16":
                return torch.from_numpy(array.view("int16")).view(torch.bfloat16).to(self.device)
        return torch.from_numpy(array).to(self.device)

    def to_array(self, tensor: Any) -> Any:
        if BFLOAT16:
            if tensor.dtype == torch.bfloat16:
                return tensor.view(torch.int16).numpy(force=True).view(dtype_named("bfloat16"))
        return tensor.numpy(force=True)

    def build(self, model: Any, static: Any, tensors: list[Any]) -> Any:
        def call(*arguments: Any) -> Any:
            outputs = model(*arguments)
            if self.device.type != "cpu":
                torch.get_device_module(self.device).synchronize(self.device)
            return outputs

        return call
