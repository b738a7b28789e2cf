"""python cuda_methods.py FILE.npz SAMPLE.npz: saves what correct kernels give on a CUDA device.

It needs PyTorch and Triton, and not ulpine. `honest_kernels --results FILE.npz` judges the first
file. The second is small, and is kept as tests/oracle/h100.npz.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from honest_methods import EPSILON, TYPES, operands_of
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel


@triton.jit
def row_kernel(
    x: tl.tensor, scale: tl.tensor, y: tl.tensor, eps: tl.tensor, OP: tl.constexpr, N: tl.constexpr
) -> None:
    row, columns = tl.program_id(0), tl.arange(0, N)
    v = tl.load(x + row * N + columns).to(tl.float32)
    if OP == "ReduceSum":
        tl.store(y + row, tl.sum(v))
    elif OP == "ReduceMean":
        tl.store(y + row, tl.sum(v) / N)
    else:
        if OP == "Softmax":
            v = tl.exp(v - tl.max(v))
            v = v / tl.sum(v)
        elif OP == "Gelu":
            v = 0.5 * v * (1 + tl.erf(v * 0.7071067811865476))
        elif OP == "Sigmoid":
            v = tl.sigmoid(v)
        else:
            if OP == "LayerNormalization":
                v -= tl.sum(v) / N
            v = v * tl.rsqrt(tl.sum(v * v) / N + eps) * tl.load(scale + columns)
        tl.store(y + row * N + columns, v)


def by_rows(op: str, x: Tensor, scale: Tensor | None = None) -> Tensor:
    y = torch.empty_like(x[:, 0] if op.startswith("Reduce") else x).contiguous()
    row_kernel[(len(x),)](x, x if scale is None else scale, y, EPSILON, op, x.shape[1])
    return y


@triton.jit
def product_kernel(
    a: tl.tensor,
    b: tl.tensor,
    y: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    part: tl.tensor,
    MODE: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    columns = tl.program_id(1) * 16 + tl.arange(0, 16)[None, :]
    total = tl.zeros((16, 16), tl.float32)
    for first in range(tl.program_id(2) * part, (tl.program_id(2) + 1) * part, 32):
        inner = first + tl.arange(0, 32)
        left, right = (
            tl.load(a + rows * k + inner[None, :]),
            tl.load(b + inner[:, None] * n + columns),
        )
        total = tl.dot(left, right, total, input_precision=MODE)
    tl.atomic_add(y + rows * n + columns, total)


def wide_product(mode: str, parts: int, a: Tensor, b: Tensor) -> Tensor:
    """In float32, as the accumulator has it."""
    (m, k), n = a.shape, b.shape[1]
    y = a.new_zeros((m, n), dtype=torch.float32)
    product_kernel[(m // 16, n // 16, parts)](a, b, y, n, k, k // parts, mode)
    return y


@triton.jit
def attention_kernel(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, y: tl.tensor, length: tl.tensor, D: tl.constexpr
) -> None:
    head = tl.program_id(0) * length * D
    tile = tl.arange(0, 32)[:, None] * D + tl.arange(0, D)[None, :]
    own = head + tl.program_id(1) * 32 * D + tile
    queries = tl.load(q + own)
    top, total = tl.full((32,), -float("inf"), tl.float32), tl.zeros((32,), tl.float32)
    out = tl.zeros((32, D), tl.float32)
    for first in range(0, length, 32):
        keys, values = tl.load(k + head + first * D + tile), tl.load(v + head + first * D + tile)
        scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * (1.44269504 / D**0.5)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        top, total = new_top, total * fade + tl.sum(weights, 1)
        out = tl.dot(weights.to(values.dtype), values, out * fade[:, None], input_precision="ieee")
    tl.store(y + own, out / total[:, None])


def flash_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    y = torch.empty_like(q)
    attention_kernel[(q.shape[1], q.shape[2] // 32)](q, k, v, y, q.shape[2], q.shape[3])
    return y


def attention_by(kernel: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor | None:
    if q.dtype == torch.float32 and kernel.name.startswith(("FLASH", "CUDNN")):
        return None
    with sdpa_kernel(kernel):
        return F.scaled_dot_product_attention(q, k, v)


def tuned_convolution(x: Tensor, weight: Tensor) -> Tensor:
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
        return F.conv2d(x.contiguous(memory_format=torch.channels_last), weight)


EAGER: dict[str, Callable[..., Tensor]] = {
    "ReduceSum": lambda x: x.sum(-1),
    "ReduceMean": lambda x: x.mean(-1),
    "MatMul": torch.matmul,
    "Softmax": lambda x: x.softmax(-1),
    "LayerNormalization": lambda x, scale: F.layer_norm(x, scale.shape, scale, eps=EPSILON),
    "RMSNormalization": lambda x, scale: F.rms_norm(x, scale.shape, scale, eps=EPSILON),
    "Attention": F.scaled_dot_product_attention,
    "Conv": F.conv2d,
    "Gelu": F.gelu,
    "Sigmoid": torch.sigmoid,
}
FUSED_ATTENTION: dict[str, Callable[..., Tensor | None]] = {
    name: partial(attention_by, getattr(SDPBackend, name))
    for name in ("FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION", "MATH")
}
OTHERS: dict[str, dict[str, Any]] = {
    "MatMul": {
        "Triton": partial(wide_product, "ieee", 1),
        "Triton, split in 8": partial(wide_product, "ieee", 8),
        "Triton, 3xTF32": partial(wide_product, "tf32x3", 1),
    },
    "Attention": FUSED_ATTENTION | {"Triton": flash_attention},
    "Conv": {"tuned by cuDNN": tuned_convolution},
}


FUNCTIONS = {
    (-8, 8): "Exp Sin Cos Tan Atan Sinh Cosh Tanh Asinh Erf Sigmoid",
    (1e-3, 50): "Log Sqrt Reciprocal",
    (-1, 1): "Asin Acos Atanh",
}


def sample() -> dict[str, Tensor]:
    """By GROUP/NAME, where a group's operands have names of one letter."""
    torch.manual_seed(0)
    saved: dict[str, Tensor] = {}
    for kind, draw in (("positive", torch.rand), ("signed", torch.randn)):
        a, b = draw(16, 128, device="cuda"), draw(128, 16, device="cuda")
        saved |= {f"{kind}/a": a, f"{kind}/b": b}
        saved |= {f"{kind}/{mode}": wide_product(mode, 1, a, b) for mode in ("tf32", "tf32x3")}
        saved[f"{kind}/float16"] = wide_product("ieee", 1, a.half(), b.half())
    for (low, high), names in FUNCTIONS.items():
        for name in names.split():
            x = saved[f"{name}/x"] = torch.empty(128, device="cuda").uniform_(low, high)
            function = getattr(torch, name.lower())
            torch.compiler.reset()
            saved |= {f"{name}/eager": function(x), f"{name}/Inductor": torch.compile(function)(x)}
    q, k, v = torch.randn(3, 1, 1, 64, 32, device="cuda").half()
    saved |= {"Attention/q": q, "Attention/k": k, "Attention/v": v}
    for name, method in OTHERS["Attention"].items():
        saved[f"Attention/{name}"] = method(q, k, v)
    return saved


def main() -> None:
    torch.backends.cudnn.allow_tf32 = False
    arrays = {"device": np.array(torch.cuda.get_device_name())}
    for op, eager in EAGER.items():
        methods: dict[str, Callable[..., Tensor | None]] = {"eager": eager}
        torch.compiler.reset()  # or it reaches its limit of compilations, and runs eagerly
        methods["Inductor"] = torch.compile(eager, dynamic=False)
        methods |= OTHERS.get(op, {"Triton": partial(by_rows, op)})
        for type_name, (dtype, _) in TYPES.items():
            operands = operands_of(op, dtype, seed=0)
            for index, x in enumerate(operands):
                arrays[f"{op}/{type_name}/operands/{index}"] = x.numpy()
            for name, method in methods.items():
                y = method(*(x.to("cuda", dtype) for x in operands))
                if y is not None:
                    arrays[f"{op}/{type_name}/results/{name}"] = y.to(dtype).float().cpu().numpy()
    np.savez_compressed(sys.argv[1], allow_pickle=False, **arrays)
    small = {name: x.cpu().numpy() for name, x in sample().items()}
    np.savez_compressed(sys.argv[2], allow_pickle=False, **small)


if __name__ == "__main__":
    main()
