"""The latency that `ulpine bench` reports, beside each runtime's own measurement.

IREE: one compiled module, timed by `ulpine bench` and by `iree-benchmark-module`. ONNX Runtime: one
model, timed by `ulpine bench` and by a plain Python loop over `session.run`. Each pair takes turns
on the same inputs and threads, and each figure is the median of its turns. The loop gives a median
and IREE's tool only a mean, so the ratio is to the same statistic of ulpine's.
"""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import common
import numpy as np
import onnx
import onnxruntime as ort
from fetch_models import fetch

ROOT = Path(__file__).resolve().parent.parent
TARGET = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]


def ours(model: Path, data: Path, threads: int, seconds: float) -> dict[str, float]:
    flags = ["-j", str(threads), "--benchmark_min_time", str(seconds), "--json"]
    output = common.run([common.ULPINE, "bench", model, "--input", data, *flags])
    return json.loads(output)["benchmarks"][0]["metrics"]


def input_files(data: Path) -> list[Path]:
    return [data / f"input_{i}.npy" for i in range(len(list(data.glob("input_*"))))]


def plain_loop(model: Path, data: Path, threads: int, seconds: float) -> float:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(model, options)
    arrays = map(np.load, input_files(data))
    feed = {port.name: array for port, array in zip(session.get_inputs(), arrays, strict=True)}
    session.run(None, feed)
    timings: list[float] = []
    end = time.perf_counter() + seconds
    while len(timings) < 5 or time.perf_counter() < end:
        timings.append(common.seconds(lambda: session.run(None, feed)))
    return statistics.median(timings)


def iree_s_own(tools: Path, module: Path, data: Path, threads: int, seconds: float) -> float:
    flags = [
        f"--module={module}",
        "--function=main",
        f"--device={'local-sync' if threads == 1 else 'local-task'}",
        f"--task_topology_group_count={threads}",
        *(f"--input=@{file}" for file in input_files(data)),
        f"--benchmark_min_time={seconds / 5}s",
        "--benchmark_repetitions=5",
        "--benchmark_format=json",
    ]
    rows = json.loads(common.run([tools / "iree-benchmark-module", *flags]))["benchmarks"]
    (mean,) = (row for row in rows if row.get("aggregate_name") == "mean")
    return mean["real_time"] * {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}[mean["time_unit"]]


def prepare(name: str, models: Path, folder: Path, tools: Path) -> Path:
    """Leaves inputs and model.vmfb in `folder`, and returns the binary ONNX model."""
    example = ROOT / "examples" / f"{name}.onnxtxt"
    model = folder / "model.onnx"
    source = onnx.parser.parse_model(example.read_text()) if example.exists() else None
    source = source or onnx.load(fetch(name, models))
    source.graph.name = "main"
    onnx.save(source, model)
    common.run([common.ULPINE, "run", model, "-b", "ort", "-o", folder])
    for port, file in zip(source.graph.input, input_files(folder), strict=True):
        for dim, size in zip(port.type.tensor_type.shape.dim, np.load(file).shape, strict=True):
            dim.dim_value = size
    onnx.save(source, model)
    common.run([tools / "iree-import-onnx", model, "-o", folder / "model.mlir"])
    common.run(
        [tools / "iree-compile", folder / "model.mlir", *TARGET, "-o", folder / "model.vmfb"]
    )
    return model


def in_turns(peer: Callable[..., float], statistic: str, turns: int, *setting: Any) -> list[str]:
    pairs = [(peer(*setting), ours(*setting)) for _ in range(turns)]
    theirs = statistics.median(figure for figure, _ in pairs)
    own = {
        name: statistics.median(metrics[f"{name}_seconds"] for _, metrics in pairs)
        for name in ("median", "mean")
    }
    cells = [f"{seconds * 1e6:,.1f} µs" for seconds in (theirs, *own.values())]
    return [*cells, f"{own[statistic] / theirs:.2f}"]


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("names", nargs="*", default=["affine", "convolutions", "resnet18"])
    parser.add_argument("--threads", type=common.count, nargs="+", default=[1, common.CORES])
    parser.add_argument("--turns", type=common.count, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each turn")
    arguments = parser.parse_args()
    tools = common.backend_python("iree").parent

    def rows() -> Iterator[list[object]]:
        for name in arguments.names:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                model = prepare(name, arguments.models, folder, tools)
                module, tool = folder / "model.vmfb", partial(iree_s_own, tools)
                for threads in arguments.threads:
                    turns, setting = arguments.turns, (folder, threads, arguments.seconds)
                    looped = in_turns(plain_loop, "median", turns, model, *setting)
                    yield [name, threads, "a plain loop", *looped]
                    timed = in_turns(tool, "mean", turns, module, *setting)
                    yield [name, threads, "iree-benchmark-module", *timed]

    common.print_hardware()
    header = ["model", "threads", "peer", "the peer", "our median", "our mean", "ratio"]
    common.print_table(header, rows())


if __name__ == "__main__":
    main()
