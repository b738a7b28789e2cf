"""The default search of `precision` against Predoo's guided strategy and the true maximum.

Each gets the same number of evaluations. Guided runs with Predoo's settings and with OpScanner's,
and the larger error counts. Errors are the largest among the finite results.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import Any

from common import ULPINE, count, print_hardware, print_table, run

ONE_INPUT = ["relu", "sigmoid", "tanh", "softplus", "leaky_relu", "selu", "elu", "gelu", "silu"]
ONE_INPUT += ["erf", "exp", "log", "sin", "softplus_backward", "selu_backward", "elu_backward"]
SEVERAL = ["floordiv", "softmax", "log_softmax", "logcumsumexp", "conv2d", "batch_norm", "max_pool"]
OPSCANNER = ["--scale", "10", "--perturb", "1e-3,1e-4,1e-5"]

Measured = dict[str, Any]  # one entry of "results"


def precision(operators: Sequence[str], *flags: str) -> list[Measured]:
    """Of the operators that the backend has."""
    output = run([ULPINE, "precision", *operators, "--json", *flags], accepted=(0, 3))
    return [each for each in json.loads(output)["results"] if each["verdict"] != "unsupported"]


def largest(result: Measured, error: str) -> float:
    return result["finite"][f"max_{error}"]


def share(found: float, true: float) -> float:
    return found / true if true else 1.0


def compare(
    operators: Sequence[str], common: list[str], budget: int, sweep: bool
) -> Iterator[list[Any]]:
    flags = [*common, "--evaluations", str(budget)]
    ours = precision(operators, *flags)
    guided = [
        precision(operators, *flags, "--strategy", "guided", *more) for more in ([], OPSCANNER)
    ]
    swept = [op for op in operators if sweep and op not in SEVERAL]
    true = precision(swept, *common, "--strategy", "exhaustive") if swept else []
    for i, result in enumerate(ours):
        found = largest(result, "abs_error")
        theirs = max(largest(results[i], "abs_error") for results in guided)
        shares = [
            share(largest(result, error), largest(true[i], error))
            for error in ["abs_error", "rel_error", "ulp"]
            if i < len(true)
        ]
        name = result["op"] + (" backward" if result["backward"] else "")
        yield [name, result["dtype"], result["backend"], found, theirs, min(shares, default=None)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=ONE_INPUT + SEVERAL)
    parser.add_argument("--backend", action="append", help="default: torch and tensorflow")
    parser.add_argument("--dtype", default="f16,bf16")
    parser.add_argument("--evaluations", type=count, default=20_000)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--no-sweep", action="store_true", help="a sweep of float32 takes a minute")
    args = parser.parse_args()
    common = ["--dtype", args.dtype, "--seed", args.seed]
    common += [f"--backend={backend}" for backend in args.backend or ["torch", "tensorflow"]]
    operators = sorted(args.operators, key=lambda op: op in SEVERAL)

    print_hardware()
    rows = list(compare(operators, common, args.evaluations, not args.no_sweep))
    print_table(
        ["operator", "type", "backend", "search, abs", "guided, abs", "of the true maximum"],
        (
            [*row[:3], f"{row[3]:.6g}", f"{row[4]:.6g}", "" if row[5] is None else f"{row[5]:.2%}"]
            for row in rows
        ),
    )
    shares = [row[5] for row in rows if row[5] is not None]
    print(f"\nat least guided's error: {sum(row[3] >= row[4] for row in rows)} of {len(rows)}")
    print(f"above it: {sum(row[3] > row[4] for row in rows)}")
    if shares:
        print(
            f"99% of the true maximum, in all three errors: {sum(s >= 0.99 for s in shares)}",
            end="",
        )
        print(f" of {len(shares)}; the least is {min(shares):.2%}")


if __name__ == "__main__":
    main()
