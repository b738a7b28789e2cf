"""Between numpy and PyTorch."""

from typing import Any

import torch

from switches import BFLOAT16
from tensors import dtype_named, name_of_type


def to_tensor(array: Any) -> Any:
    if BFLOAT16:
        if name_of_type(array) == "bfloat16":
            return torch.tensor(array.view("int16")).view(torch.bfloat16)
    return torch.tensor(array)


def to_array(tensor: Any) -> Any:
    if BFLOAT16:
        if tensor.dtype == torch.bfloat16:
            return tensor.view(torch.int16).numpy(force=True).view(dtype_named("bfloat16"))
    return tensor.numpy(force=True)


def set_up_torch(device: str, precision: str = "highest") -> None:
    torch.set_grad_enabled(False)
    torch.set_default_device(None if device == "cpu" else device)
    torch.set_float32_matmul_precision(precision)
    torch.backends.cudnn.allow_tf32 = precision != "highest"
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
