"""Operators that only CUDA has, as calls of the processor's operators with the same meaning."""

from __future__ import annotations

import re
from typing import Any

import torch

from .._tracing.loading import NotLowered

aten = torch.ops.aten
ATTENTION = re.compile(r"_scaled_dot_product_(flash|efficient|cudnn)_attention(_backward)?")
RENAMED = {"attn_bias": "attn_mask", "grad_out_": "grad_out", "epsilon": "eps"}
RENAMED |= {"exponential_average_factor": "momentum"}


def twin_of(op: Any) -> Any:
    """Its first results are the same. Any other operator is its own twin."""
    if op.namespace != "aten" or op._overloadname != "default":
        return op
    name = op.overloadpacket.__name__
    if found := ATTENTION.fullmatch(name):
        return getattr(aten, f"_scaled_dot_product_flash_attention_for_cpu{found[2] or ''}").default
    return aten.native_batch_norm.default if name == "cudnn_batch_norm" else op


def keywords_for(twin: Any, op: Any, given: dict[str, Any]) -> dict[str, Any]:
    """From all of the arguments of `op`, by name."""
    if given.get("dropout_p"):
        raise NotLowered("dropout")
    # FlashAttention aligns its mask with the last key, and the others with the first.
    is_flash = "flash" in op.name() and given["is_causal"]
    if is_flash and given["query"].shape[-2] != given["key"].shape[-2]:
        raise NotLowered("a causal mask that is not square")
    named = {RENAMED.get(name, name): value for name, value in given.items()}
    return {each.name: named[each.name] for each in twin._schema.arguments if each.name in named}
