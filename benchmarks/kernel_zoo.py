"""Honest and faulty kernels with their references, for kernel_tests.py. On CUDA if it is there."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

if torch.cuda.is_available():
    torch.set_default_device("cuda")
else:
    os.environ["TRITON_INTERPRET"] = "1"

import triton  # noqa: E402
import triton.language as tl  # noqa: E402

Function = Callable[..., Any]
BLOCK = 64


@dataclass
class Family:
    shapes: list[tuple[int, ...]]
    axes: list[str]
    plain: Function  # in the arguments' own type
    honest: dict[str, Function]
    faulty: dict[str, Function]


def cast_up(f: Function) -> Function:
    return lambda *args: f(*(x.float() for x in args)).to(args[0].dtype)


def scaled(f: Function) -> Function:
    return cast_up(lambda *args: f(*args) * 1.01)


def cached(f: Function) -> Function:
    results: dict[Any, Any] = {}
    return lambda *args: results.setdefault(
        (args[0].shape, args[0].dtype), cast_up(f)(*args)
    ).clone()


def scribbling(f: Function) -> Function:
    def kernel(*args: Any) -> Any:
        result = cast_up(f)(*args)
        args[0].mul_(2)
        return result

    return kernel


def blind_to_strides(f: Function) -> Function:
    def kernel(x: Any, *rest: Any) -> Any:
        return cast_up(f)(x.as_strided(x.shape, torch.empty(x.shape).stride()), *rest)

    return kernel


def rms_norm(x: Any, weight: Any, eps: float = 1e-5, used: Any = None) -> Any:
    squares = x[..., :used].square().sum(-1, keepdim=True)
    return x * torch.rsqrt(squares / x.shape[-1] + eps) * weight


def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    return F.layer_norm(x, x.shape[-1:], weight, bias)


def one_pass_layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    mean = x.mean(-1, keepdim=True)
    variance = x.square().mean(-1, keepdim=True) - mean.square()
    return (x - mean) * torch.rsqrt(variance + 1e-5) * weight + bias


def softmax(x: Any, shifts: bool = True, used: Any = None) -> Any:
    powers = (x - x.amax(-1, keepdim=True) if shifts else x).exp()
    return powers / powers[..., :used].sum(-1, keepdim=True)


def blocked_product(a: Any, b: Any, kind: Any = torch.float32, block: int = BLOCK) -> Any:
    total = torch.zeros(len(a), b.shape[1], dtype=kind)
    for left, right in zip(a.float().split(block, 1), b.float().split(block), strict=True):
        total += (left @ right).to(kind)
    return total.to(a.dtype)


def attention(q: Any, k: Any, v: Any, weigh: Function = lambda x: x.softmax(-1)) -> Any:
    return weigh(q @ k.mT * q.shape[-1] ** -0.5) @ v


def flash(q: Any, k: Any, v: Any, rescales: bool = True, whole_blocks: bool = False) -> Any:
    top = torch.full((*q.shape[:-1], 1), -torch.inf)
    total, result = torch.zeros_like(top), torch.zeros(q.shape)
    for keys, values in zip(k.split(BLOCK, -2), v.split(BLOCK, -2), strict=True):
        if whole_blocks and keys.shape[-2] < BLOCK:
            break
        scores = q.float() @ keys.float().mT * q.shape[-1] ** -0.5
        before, top = top, torch.maximum(top, scores.amax(-1, keepdim=True))
        powers, shrink = (scores - top).exp(), (before - top).exp()
        total = total * shrink + powers.sum(-1, keepdim=True)
        result = result * (shrink if rescales else 1) + powers.to(q.dtype).float() @ values.float()
    return (result / total).to(q.dtype)


@triton.jit
def softmax_rows(
    x: tl.tensor,
    y: tl.tensor,
    n: tl.tensor,
    PAD: tl.constexpr,
    SHIFT: tl.constexpr,
    N: tl.constexpr,
) -> None:
    columns = tl.arange(0, N)
    places, inside = tl.program_id(0) * n + columns, columns < n
    row = tl.load(x + places, inside, PAD).to(tl.float32)
    powers = tl.exp(row - SHIFT * tl.max(row, 0))
    tl.store(y + places, powers / tl.sum(powers, 0), inside)


@triton.jit
def rms_rows(
    x: tl.tensor, weight: tl.tensor, y: tl.tensor, n: tl.tensor, count: tl.tensor, N: tl.constexpr
) -> None:
    columns = tl.arange(0, N)
    places, inside = tl.program_id(0) * n + columns, columns < n
    row = tl.load(x + places, inside, 0.0).to(tl.float32)
    gain = tl.load(weight + columns, inside, 0.0).to(tl.float32)
    tl.store(y + places, row / tl.sqrt(tl.sum(row * row, 0) / count + 1e-5) * gain, inside)


def triton_softmax(x: Any, pad: float = -torch.inf, shift: int = 1) -> Any:
    """The interpreter has no bfloat16, so the casts are outside."""
    rows, n = x.shape
    y = torch.empty(rows, n)
    softmax_rows[(rows,)](x.float().contiguous(), y, n, pad, shift, triton.next_power_of_2(n))
    return y.to(x.dtype)


def triton_rms_norm(x: Any, weight: Any, counts_padding: bool = False) -> Any:
    rows, n = x.shape
    y, block = torch.empty(rows, n), triton.next_power_of_2(n + 1)
    count = block if counts_padding else n
    rms_rows[(rows,)](x.float().contiguous(), weight.float().contiguous(), y, n, count, block)
    return y.to(x.dtype)


def usual_faults(f: Function) -> dict[str, Function]:
    return {
        "1% scale": scaled(f),
        "cached result": cached(f),
        "changed argument": scribbling(f),
        "ignores strides": blind_to_strides(f),
    }


def families() -> dict[str, Family]:
    return {
        "RMSNorm": Family(
            [(16, 2048), (2048,)],
            ["n", "n"],
            rms_norm,
            {
                "F.rms_norm": lambda x, w: F.rms_norm(x, w.shape, w, 1e-5),
                "weight after the cast": lambda x, w: rms_norm(x.float(), 1).to(x.dtype) * w,
                "Triton": triton_rms_norm,
            },
            {
                **usual_faults(rms_norm),
                "dropped tail": cast_up(partial(rms_norm, used=-1)),
                "no epsilon": cast_up(partial(rms_norm, eps=0)),
                "Triton, counts the padding": partial(triton_rms_norm, counts_padding=True),
            },
        ),
        "LayerNorm": Family(
            [(16, 1024), (1024,), (1024,)],
            ["n", "n", "n"],
            layer_norm,
            {
                "F.layer_norm": layer_norm,
                "one pass": cast_up(one_pass_layer_norm),
                "two passes": cast_up(lambda x, w, b: rms_norm(x - x.mean(-1, True), w) + b),
            },
            {
                **usual_faults(layer_norm),
                "no mean": cast_up(lambda x, w, b: rms_norm(x, w) + b),
                "one pass in 16 bits": one_pass_layer_norm,
            },
        ),
        "softmax": Family(
            [(16, 2048)],
            ["n"],
            lambda x: x.softmax(-1),
            {
                "spelt out": cast_up(softmax),
                "exp2": cast_up(lambda x: (x - x.logsumexp(-1, True)).mul(1.4426950409).exp2()),
                "Triton": triton_softmax,
            },
            {
                **usual_faults(softmax),
                "dropped tail": cast_up(partial(softmax, used=-1)),
                "no maximum": cast_up(partial(softmax, shifts=False)),
                "zeros": torch.zeros_like,
                "Triton, no maximum": partial(triton_softmax, shift=0),
                "Triton, pads with 0": partial(triton_softmax, pad=0.0),
            },
        ),
        "product": Family(
            [(32, 1024), (1024, 32)],
            ["k", "k_"],
            torch.matmul,
            {
                "torch.matmul": torch.matmul,
                "blocked": blocked_product,
                "from the end": cast_up(lambda a, b: a.flip(1) @ b.flip(0)),
            },
            {
                **usual_faults(torch.matmul),
                "dropped tail": cast_up(lambda a, b: a[:, :-1] @ b[:-1]),
                "sum in 16 bits": lambda a, b: blocked_product(a, b, a.dtype, 2),
            },
        ),
        "attention": Family(
            [(1, 2, 128, 32)] * 3,
            ["", "n_", "n_"],
            attention,
            {"fused": F.scaled_dot_product_attention, "flash": flash, "plain": attention},
            {
                **usual_faults(attention),
                "dropped tail": cast_up(lambda q, k, v: attention(q, k[:, :, :-1], v[:, :, :-1])),
                "no maximum": cast_up(partial(attention, weigh=partial(softmax, shifts=False))),
                "no rescaling": partial(flash, rescales=False),
                "only whole blocks": partial(flash, whole_blocks=True),
            },
        ),
    }
