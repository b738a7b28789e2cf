"""The verdicts of `drift` on the digits, each from several sets of five seeds."""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from common import ULPINE, count, print_table, run

# SELU, with its incoming gradient on a grid of 8 bits and a sign.
PLANTED = """\
import torch

def selu_rounding(direction):
    def stepped(gradient):
        step = 2 ** (gradient.abs().max().log2().ceil() - 8)
        return direction(gradient / step) * step

    def selu(x):
        y = torch.selu(x)
        if y.requires_grad:
            y.register_hook(stepped)
        return y

    return selu

down, nearest = selu_rounding(torch.floor), selu_rounding(torch.round)
"""
TRIALS = {
    "float32": "all --dtype f32",
    "down": "--swap selu={}:down",
    "nearest": "--swap selu={}:nearest",
    "bfloat16": "selu --dtype bf16",
    "float8": "conv matmul --dtype f8e4m3fn",
}


def span(values: list[float]) -> str:
    low, high = (f"{float(value):.2g}" for value in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def row(name: str, planted: Path, sets: int, steps: int) -> list[str]:
    command = [str(ULPINE), "drift", *(word.format(planted) for word in TRIALS[name].split())]
    command += ["-j1", "--json", f"--steps={steps}"]
    results = [
        json.loads(run([*command, f"--seed={5 * i}"], (0, 1, 3)))["results"][0] for i in range(sets)
    ]
    effects = [result["effect"] for result in results]
    verdicts = Counter(effect["verdict"] for effect in effects)
    return [
        name,
        ", ".join(f"{number} {verdict}" for verdict, number in verdicts.items()),
        *(span([float(effect[key]) for effect in effects]) for key in ("change", "spread")),
        span([float(result["drift"]) for result in results]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", choices=[*TRIALS], metavar="NAME")
    parser.add_argument("--sets", type=count, default=5)
    parser.add_argument("--steps", type=count, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        planted = Path(folder, "planted.py")
        planted.write_text(PLANTED)
        rows = (row(name, planted, args.sets, args.steps) for name in args.trials or TRIALS)
        print_table(["twin", "verdicts", "change in loss", "spread", "drift"], rows)


if __name__ == "__main__":
    main()
