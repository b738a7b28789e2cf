"""PyTorch's own OpInfo samples, judged on eager mode, forward and backward.

An operator is judged if nothing in its samples is left unlowered, and at least half are `ok`.
Set aside are random, linalg and CUDA-only operators, and `empty`, whose elements are undefined.
Each `wrong` is listed.
"""

import argparse
import random
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

from ulpine import InputError  # noqa: E402
from ulpine._aten.in_process import Judge, trace_of  # noqa: E402
from ulpine._aten.tensors import is_plain, tensors_in  # noqa: E402
from ulpine._graph import live  # noqa: E402
from ulpine._tracing.loading import (
    Call,  # noqa: E402
    NotLowered,  # noqa: E402
)

# The older names of operators that torch.linalg has too.
LINALG = [
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "geqrf",
    "logdet",
    "lu",
    "lu_solve",
    "lu_unpack",
    "matrix_exp",
    "ormqr",
    "pca_lowrank",
    "pinverse",
    "qr",
    "svd",
    "svd_lowrank",
    "triangular_solve",
]


def outcome_of(op: Any, sample: Any) -> tuple[str, str]:
    def f(first: Any, args: Any, kwargs: Any) -> Any:
        result = op(first, *args, **kwargs)
        return torch.tensor(result) if isinstance(result, (bool, int, float)) else result

    operands = (sample.input, sample.args, sample.kwargs)
    if not all(map(is_plain, tensors_in(operands))):
        return "aside", "not dense and real"
    try:
        trace = trace_of(f, Call(operands), gradients=True)
        nodes = live(trace.graph.nodes, trace.graph.outputs)[0]
        if any(node.op == "RandomNormal" and "not known" not in node.name for node in nodes):
            return "aside", "random"
        if trace.recorder.unlowered or trace.recorder.leaks:
            return "unlowered", next(iter(trace.recorder.unlowered), "a number leaves PyTorch")
        with Judge(trace) as judge:
            result = judge(judge.eager, {"jobs": 1, "platform": trace.program.platform()})[1]
    except NotLowered as lack:
        return "aside", str(lack)  # a result is complex or sparse
    except InputError as error:
        return "refused", error.message
    return result.verdict, " ".join(str(result).split())


def sweep(op: Any, dtype: Any, count: int, device: str) -> tuple[Counter[str], dict[str, str]]:
    torch.manual_seed(0)
    backward = op.supports_autograd and dtype in op.supported_backward_dtypes(device)
    samples = list(op.sample_inputs(device, dtype, requires_grad=backward))
    outcomes = [
        outcome_of(op, x) for x in random.Random(0).sample(samples, min(count, len(samples)))
    ]
    return Counter(kind for kind, _ in outcomes), dict(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these operators")
    parser.add_argument("--samples", type=int, default=5, help="for each operator, drawn at random")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    from torch.testing._internal.common_methods_invocations import op_db

    dtype, operators, samples = getattr(torch, args.dtype), Counter[str](), Counter[str]()
    for op in op_db:
        if (
            op.name.startswith("linalg.")
            or op.name in LINALG
            or not op.supports_dtype(dtype, args.device)
        ):
            continue
        if (
            op.name.startswith("jiterator")
            or "empty" in op.name
            or args.names
            and op.name not in args.names
        ):
            continue
        counts, details = sweep(op, dtype, args.samples, args.device)
        tried = counts.total() - counts.pop("aside", 0)
        if not tried:
            continue
        judged = not counts["unlowered"] and 2 * (counts["ok"] + counts["wrong"]) >= tried
        operators["judged" if judged else "not judged"] += 1
        samples += counts
        for kind in sorted(counts.keys() - {"ok"}):
            if not judged or kind not in ("inconclusive", "unlowered"):
                print(f"{op.full_name}: {counts[kind]} of {tried} {kind}: {details[kind][:600]}")
    print(f"{operators['judged']} of {operators.total()} operators are judged")
    print(f"samples: {dict(samples)}")


if __name__ == "__main__":
    main()
