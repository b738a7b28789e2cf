"""Inductor gets this gradient wrong: ulpine reduce examples/pool-gradient.py -o pool-bug"""

import torch
import torch.nn.functional as F


def f(image: torch.Tensor) -> torch.Tensor:
    pooled = F.avg_pool2d(image * 2, 3, 2, ceil_mode=True)
    return pooled + 1


def inputs() -> tuple[torch.Tensor]:
    return (torch.randn(1, 2, 6, 6, requires_grad=True),)
