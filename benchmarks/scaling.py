"""How the time and memory of `ulpine check` grow with the batch and with the number of nodes.

Growth is linear if the cost of each further unit, from one row to the next, stays level.
Chains are judged with --got, so that ONNX Runtime's time to load and run them stands apart.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import common
import numpy as np
import onnx
from fetch_models import fetch
from onnx import helper

WIDTH = 256


@dataclass(frozen=True)
class Cost:
    size: int
    seconds: float
    memory: int
    shadows: int
    peer_seconds: float


def measure(path: Path, flags: list[str], size: int, repeats: int, peer_seconds: float) -> Cost:
    command: common.Command = [common.ULPINE, "check", path, *flags]
    shadows = common.check(path, *flags)[0]["shadows"]
    seconds = common.median_seconds(lambda: common.run(command), repeats)
    return Cost(size, seconds, common.peak_memory(command).together, shadows, peer_seconds)


def batch_cost(path: Path, batch: int, repeats: int) -> Cost:
    inputs = common.draw_inputs(path.stem, seed=0, batch=batch)
    peer = common.seconds(lambda: common.ort_session(path, "all").run(None, inputs))
    return measure(path, ["--dim", f"batch={batch}"], batch, repeats, peer)


def chain(length: int) -> onnx.ModelProto:
    """Repeats v = -tanh(0.75 v + x). That contracts, so rounding does not build up."""
    steps = [("Mul", ["gain"]), ("Add", ["x"]), ("Tanh", []), ("Neg", [])]
    nodes, last = [], "x"
    for index in range(length):
        op, operands = steps[index % len(steps)]
        nodes.append(helper.make_node(op, [last, *operands], [f"v{index}"]))
        last = f"v{index}"
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [WIDTH]) for n in ("x", last))
    gain = onnx.numpy_helper.from_array(np.array(0.75, np.float32), "gain")
    graph = helper.make_graph(nodes, "chain", [x], [y], [gain])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def chain_cost(length: int, repeats: int) -> Cost:
    inputs = {"x": np.random.default_rng(0).standard_normal(WIDTH, dtype=np.float32)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path, got = folder / "chain.onnx", folder / "got.npy"
        onnx.save(chain(length), path)
        start = time.perf_counter()
        (output,) = common.ort_session(path, "none").run(None, inputs)
        peer = time.perf_counter() - start
        np.save(got, output)
        flags = [*common.input_flags(inputs, folder), "--got", str(got)]
        return measure(path, flags, length, repeats, peer)


def rows(costs: Iterator[Cost], unit: int) -> Iterator[list[object]]:
    before = None
    for cost in costs:
        growth = ["", ""]
        if before:
            added = (cost.size - before.size) / unit
            growth = [
                common.milliseconds((cost.seconds - before.seconds) / added),
                common.megabytes((cost.memory - before.memory) / added),
            ]
        totals = common.milliseconds(cost.seconds), common.megabytes(cost.memory), cost.shadows
        yield [f"{cost.size:,}", *totals, *growth, common.milliseconds(cost.peer_seconds)]
        before = cost


def header(size: str, unit: str) -> Sequence[str]:
    growth = f"time per further {unit}", f"memory per further {unit}"
    return [size, "check", "peak memory", "shadows", *growth, "ONNX Runtime alone, load and run"]


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--batches", type=common.count, nargs="*", default=[1, 2, 5, 10])
    lengths = [10_000, 20_000, 50_000, 100_000]
    parser.add_argument("--nodes", type=common.count, nargs="*", default=lengths)
    parser.add_argument("--repeats", type=common.count, default=3)
    args = parser.parse_args()

    common.print_hardware()
    if args.batches:
        path = fetch("resnet18", args.models)
        costs = (batch_cost(path, batch, args.repeats) for batch in sorted(set(args.batches)))
        common.print_table(header("ResNet-18, batch", "image"), rows(costs, 1))
    if args.nodes:
        costs = (chain_cost(length, args.repeats) for length in sorted(set(args.nodes)))
        common.print_table(header("chain, nodes", "10,000"), rows(costs, 10_000))


if __name__ == "__main__":
    main()
