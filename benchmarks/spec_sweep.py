"""Sweeps each operator's attributes and opsets over three runtimes, to test ulpine's reference.

It lists the nodes on which two runtimes or more give the same answer, and ulpine calls it wrong.
For each, reread the specification: either they share a bug, or ulpine lacks a fair reading.
"""

import argparse
import itertools
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from node_tests import ULPINE, VERDICTS
from onnx.reference import ReferenceEvaluator
from operator_grid import grid

RUNTIMES = {
    "ort": "ort:opt=none",
    "openvino": "openvino",
    "python": f"python:class={Path(__file__).resolve()}:OnnxReference,python={sys.executable}",
}


class OnnxReference:
    """ONNX's Python reference, as a backend."""

    version = onnx.__version__

    def compile(self, model: Path) -> Callable[[dict[str, Any]], Any]:
        evaluator = ReferenceEvaluator(onnx.load(model))
        return lambda inputs: list(map(np.asarray, evaluator.run(None, inputs)))


def ulpine(folder: Path, *words: str) -> dict[str, Any]:
    done = subprocess.run([ULPINE, *words, "--json"], stdout=subprocess.PIPE, cwd=folder)
    if not done.stdout:
        sys.exit(f"error: ulpine ended with status {done.returncode}")
    return json.loads(done.stdout)


def agree(first: Path, second: Path) -> bool:
    pairs = [(np.load(file), np.load(second / file.name)) for file in first.glob("output_*.npy")]
    return bool(pairs) and all(
        a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-5, equal_nan=True) for a, b in pairs
    )


def sweep(folder: Path, args: argparse.Namespace) -> None:
    nodes = {}
    for name, model, inputs in grid(args.count, args.seed):
        if not re.search(args.only, name):
            continue
        (folder / name).mkdir(parents=True)
        onnx.save(model, folder / name / "model.onnx")
        for index, array in enumerate(inputs):
            np.save(folder / name / f"input_{index}.npy", array)
        nodes[name] = " ".join(onnx.printer.to_text(model.graph.node[0]).split())
    if not nodes:
        sys.exit("error: no node matches")
    versions = {name.rpartition("-")[0] for name in nodes}
    operators = {name.partition("-")[0] for name in nodes}
    print(f"{len(nodes)} nodes, of {len(versions)} versions of {len(operators)} operators\n")

    print("| runtime | " + " | ".join(VERDICTS) + " |\n|" + "---|" * (len(VERDICTS) + 1))
    blamed = defaultdict(list)
    for runtime, spec in (RUNTIMES | {spec: spec for spec in args.backend}).items():
        flags = ["-b", spec, "-j", str(args.jobs), "--timeout", "20"]
        results = ulpine(folder, "check", *nodes, *flags)["results"]
        counts = Counter(result["verdict"] for result in results)
        print(f"| {runtime} | " + " | ".join(str(counts[v]) for v in VERDICTS) + " |", flush=True)
        wrong = [result["model"] for result in results if result["verdict"] == "wrong"]
        if wrong:
            # Each of several models gets a folder of its name, and a lone one does not.
            out = Path("answers", runtime, wrong[0] if len(wrong) == 1 else "")
            ulpine(folder, "run", *wrong, *flags, "-o", str(out))
        for name in wrong:
            blamed[name].append(runtime)

    print()
    for name, runtimes in sorted(blamed.items()):
        agreeing = {
            runtime
            for pair in itertools.combinations(runtimes, 2)
            if agree(*(folder / "answers" / runtime / name for runtime in pair))
            for runtime in pair
        }
        if agreeing:
            print(f"{name}: {' and '.join(sorted(agreeing))} agree: {nodes[name]}")
        elif args.lone:
            print(f"{name}: {', '.join(runtimes)} alone: {nodes[name]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=6, help="nodes for each version")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="REGEX", help="nodes whose names match")
    parser.add_argument("-b", "--backend", action="append", default=[], help="one more runtime")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    parser.add_argument("--lone", action="store_true", help="also list answers that none shares")
    parser.add_argument("--keep", type=Path, help="a new folder for the models and the answers")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sweep(args.keep or Path(scratch), args)


if __name__ == "__main__":
    main()
