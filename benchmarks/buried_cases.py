"""bisect and reduce on the known faults of tests/cases, each buried in random graphs.

bisect counts if it names one of the case's nodes and exactly the known passes. reduce counts if it
ends at no more nodes than the case has, with the buried model's verdict. Times are of the whole
process.

With --peer, `polygraphy debug reduce` gets the smallest size's models too, by its manual's recipe:
bisect mode, with `polygraphy run` as the check. The correct value of every tensor is made for it
beforehand and not timed, and its tolerance is 1e-3, so that rounding does not mislead it.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import common
import numpy as np
import onnx
from bury import bury
from speed import POLYGRAPHY

CASES = Path(__file__).resolve().parents[1] / "tests/cases"


@dataclass
class Reduced:
    nodes: int
    runs: int
    seconds: float


@dataclass
class Trial:
    name: str
    case_size: int
    named: bool
    bisect_runs: int
    bisect_seconds: float
    same_verdict: bool
    ours: Reduced
    peer: Reduced | None


def timed(*arguments: str | Path) -> tuple[dict[str, Any], float]:
    start = time.perf_counter()
    output = common.run([common.ULPINE, *arguments, "--json"], accepted=(1,))
    return json.loads(output), time.perf_counter() - start


def save_correct_values(folder: Path, scratch: Path) -> None:
    from polygraphy.comparator import IterationResult, RunResults
    from polygraphy.json import save_json
    from polygraphy.logger import G_LOGGER

    G_LOGGER.module_severity = G_LOGGER.ERROR
    model = onnx.shape_inference.infer_shapes(onnx.load(folder / "model.onnx"))
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in model.graph.node)
    onnx.save(model, scratch / "exposed.onnx")
    inputs = {
        value.name: np.load(folder / f"input_{index}.npy")
        for index, value in enumerate(model.graph.input)
    }
    flags = common.input_flags(inputs, scratch)
    common.run([common.ULPINE, "run", scratch / "exposed.onnx", *flags, "-o", scratch / "exact"])
    values = {
        value.name: np.load(scratch / f"exact/output_{index}.npy")
        for index, value in enumerate(model.graph.output)
    }
    save_json([inputs | values], str(scratch / "inputs.json"))
    RunResults([("exact", [IterationResult(values)])]).save(str(scratch / "exact.json"))


def reduce_by_peer(folder: Path, scratch: Path) -> Reduced | None:
    """None if it stops with an error: it needs ONNX Runtime to run the failing model."""
    save_correct_values(folder, scratch)
    polygraphy = [sys.executable, "-c", POLYGRAPHY]
    command = [
        *(*polygraphy, "debug", "reduce", str(folder / "model.onnx"), "-o", "reduced.onnx"),
        *("--mode", "bisect", "--load-inputs", "inputs.json", "--check"),
        *(*polygraphy, "run", "polygraphy_debug.onnx", "--onnxrt", "--atol", "1e-3"),
        *("--rtol", "1e-3", "--load-inputs", "inputs.json", "--load-outputs", "exact.json"),
    ]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        print(f"Polygraphy stopped: {done.stderr.strip().splitlines()[-1][:150]}")
        return None
    nodes = len(onnx.load(scratch / "reduced.onnx").graph.node)
    return Reduced(nodes, done.stdout.count("Running check command"), seconds)


def try_case(case: Path, size: int, seed: int, with_peer: bool, scratch: Path) -> Trial:
    culprit = json.loads((case / "case.json").read_text())["culprit"]
    buried = bury(case, size, seed)
    folder = buried.save(scratch / "buried")
    found, bisect_seconds = timed("bisect", folder)
    (suspect,) = found["suspects"]
    named = suspect["node"] in buried.case_nodes and (
        sorted(suspect["passes"]) == ([] if culprit == "kernel" else sorted(culprit))
    )
    reduced, seconds = timed("reduce", folder, "-o", scratch / "bug")
    same_verdict = common.check(scratch / "bug")[0]["verdict"] == found["results"][0]["verdict"]
    nodes = len(onnx.load(scratch / "bug/model.onnx").graph.node)
    ours = Reduced(nodes, reduced["runs"], seconds)
    peer = reduce_by_peer(folder, scratch) if with_peer else None
    case_size = len(buried.case_nodes)
    return Trial(
        case.name, case_size, named, found["runs"], bisect_seconds, same_verdict, ours, peer
    )


def trials_at(size: int, seeds: int, with_peer: bool) -> list[Trial]:
    trials = []
    for number, about in enumerate(sorted(CASES.glob("*/case.json"))):
        if json.loads(about.read_text())["kind"] not in ("wrong", "error"):
            continue
        if common.check(about.parent)[0]["verdict"] == "ok":
            print(f"{about.parent.name} does not fail on this processor")
            continue
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as scratch:
                peer = with_peer and seed == 0
                trials.append(
                    try_case(about.parent, size, 100 * seed + number, peer, Path(scratch))
                )
    return trials


def summary(size: int, trials: list[Trial]) -> list[object]:
    small = [each.same_verdict and each.ours.nodes <= each.case_size for each in trials]
    for each, reduced in zip(trials, small, strict=True):
        if not (each.named and reduced):
            print(f"missed at {size}: {each}")
    return [
        size,
        f"{sum(each.named for each in trials)} of {len(trials)}",
        f"{statistics.median(each.bisect_runs for each in trials):.0f}",
        f"{statistics.median(each.bisect_seconds for each in trials):.2f} s",
        f"{sum(small)} of {len(trials)}",
        f"{statistics.median(each.ours.seconds for each in trials):.2f} s",
    ]


def print_peer(trials: list[Trial]) -> None:
    pairs = [(each.name, each.ours, each.peer) for each in trials if each.peer]
    common.print_table(
        ["case", "nodes", "Polygraphy", "runs", "Polygraphy", "seconds", "Polygraphy"],
        (
            [name, a.nodes, b.nodes, a.runs, b.runs, f"{a.seconds:.2f}", f"{b.seconds:.1f}"]
            for name, a, b in pairs
        ),
    )
    ratios = [peer.seconds / ours.seconds for _, ours, peer in pairs]
    larger = sum(ours.nodes > peer.nodes for _, ours, peer in pairs)
    print(f"\nlarger than Polygraphy's in {larger} of {len(pairs)}")
    print(f"times as fast: median {statistics.median(ratios):.0f}, least {min(ratios):.0f}")


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--sizes", type=common.count, nargs="+", default=[200, 2000])
    parser.add_argument("--seeds", type=common.count, default=2, help="graphs for each case")
    parser.add_argument("--peer", action="store_true")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Polygraphy would be compiled at every start
    common.print_hardware()
    smallest = min(args.sizes)
    trials = {n: trials_at(n, args.seeds, args.peer and n == smallest) for n in args.sizes}
    header = ["nodes", "bisect right", "runs", "time", "reduced to the case's size", "time"]
    common.print_table(header, [summary(size, each) for size, each in trials.items()])
    if args.peer:
        print_peer(trials[smallest])


if __name__ == "__main__":
    main()
