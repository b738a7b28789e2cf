"""Where PyTorch runs a job, and in which type it computes float32 there."""

from __future__ import annotations

from typing import Any

from ulpine_worker import Job, Placement


def placement_of(job: Job, device: Any) -> Placement:
    """`precision` only permits a narrower type: TF32 on CUDA, and bfloat16 with AMX."""
    import torch

    precision = job.option("precision")
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
        return Placement("cuda", name, "f32" if precision == "f32" else "tf32")
    has_bf16 = job.option("onednn") == "on" and torch.cpu._is_amx_tile_supported()
    return Placement("cpu", str(device), "bf16" if precision == "bf16" and has_bf16 else "f32")
