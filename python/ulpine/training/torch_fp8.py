"""Training in 8 bits, simulated as accelerators do it: scaled operands, and sums in float32."""

from __future__ import annotations

from typing import Any

import torch

GRADIENTS = torch.float8_e5m2


def rounded(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Scaled so that its largest number is the type's. Infinities and NaN stay as they are."""
    finite = x.isfinite()
    values, largest = x.where(finite, 0), torch.finfo(dtype).max
    top = values.abs().max() if x.numel() else x.new_ones(())
    scale = (top / largest).clamp(min=torch.finfo(torch.float32).tiny)
    return ((values / scale).clamp(-largest, largest).to(dtype).float() * scale).where(finite, x)


class Rounding(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        return rounded(x, dtype)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        return gradients[0], None


def operand(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Biases, scales and statistics stay float32."""
    return Rounding.apply(x, dtype) if x.ndim > 1 else x


def result(y: torch.Tensor) -> torch.Tensor:
    if y.requires_grad:
        y.register_hook(lambda gradient: rounded(gradient, GRADIENTS))
    return y
