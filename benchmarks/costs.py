"""What a verdict costs, in processor time on one thread, workers included.

A check of SmolLM2 stands against ONNX Runtime's inference, and a `wrong` of ResNet-18 against an
`ok`. With --release, `check`, `bisect` and `reduce` stand against another build of ulpine,
the last two with the middle product times 1.001.
"""

import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import common
import numpy as np
import onnx
import psutil
from fetch_models import fetch
from inner_faults import sites_in

Rows = Iterator[list[str]]


def processor_seconds(command: common.Command, status: int) -> float:
    def so_far() -> float:
        times = psutil.Process().cpu_times()
        return float(times.children_user + times.children_system)

    before = so_far()
    common.run([*command, "-j1"], accepted=(status,))
    return so_far() - before


def medians(commands: list[tuple[common.Command, int]], repeats: int) -> list[float]:
    """In turns, so that a change in the machine's load meets all."""
    turns = [[processor_seconds(*each) for each in commands] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def row(work: str, ours: float, peer: str, theirs: float) -> list[str]:
    return [work, f"{ours:.2f} s", peer, f"{theirs:.2f} s", f"{ours / theirs:.2f}"]


def language_model_rows(folder: Path, scratch: Path) -> Rows:
    path = fetch("smollm2", folder)

    def command(tokens: int) -> common.Command:
        inputs = common.draw_inputs("smollm2", 0, sequence=tokens)
        return [common.ULPINE, "check", path, *common.input_flags(inputs, scratch)]

    session = common.ort_session(path, "all", threads=1)
    inputs = common.draw_inputs("smollm2", 0, sequence=512)
    session.run(None, inputs)
    start = time.process_time()
    session.run(None, inputs)
    inference = time.process_time() - start
    del session
    yield row("SmolLM2, 512 tokens", processor_seconds(command(512), 0), "an inference", inference)
    peak = common.peak_memory([*command(2048), "-j1"])
    sizes = [common.megabytes(peak.own), "its worker", common.megabytes(peak.children)]
    yield ["SmolLM2, 2,048 tokens: peak memory", *sizes, ""]


def wrong_rows(folder: Path, scratch: Path, repeats: int) -> Rows:
    path = fetch("resnet18", folder)
    inputs = common.draw_inputs("resnet18", 0)
    (logits,) = common.ort_session(path, "all").run(None, inputs)
    check: common.Command = [common.ULPINE, "check", path, *common.input_flags(inputs, scratch)]
    factors = [1, 0, 1.1, 1.001]
    for factor in factors:
        np.save(scratch / f"{factor}.npy", logits * np.float32(factor))
    commands: list[tuple[common.Command, int]] = [
        ([*check, "--got", scratch / f"{factor}.npy"], int(factor != 1)) for factor in factors
    ]
    right, *wrong = medians(commands, repeats)
    for factor, spent in zip(factors[1:], wrong, strict=True):
        yield row(f"ResNet-18, `--got` times {factor}", spent, "the right outputs", right)


def release_rows(folder: Path, release: Path, scratch: Path, repeats: int) -> Rows:
    runtime = Path(__file__).with_name("spoiling_runtime.py")
    places = (scratch / f"bug{number}" for number in itertools.count())
    for name in ("resnet18", "minilm"):
        path = fetch(name, folder)
        products = sites_in(onnx.load(path).graph)["product"]
        fault = f"value={products[len(products) // 2].output[0]},factor=1.001"
        faulty = ["-b", f"python:class={runtime}:Spoiling,python={sys.executable},{fault}"]
        for verb, flags in (("check", []), ("bisect", faulty), ("reduce", faulty)):
            commands: list[tuple[common.Command, int]] = []
            for ulpine in (common.ULPINE, release):
                output = ["-o", str(next(places))] if verb == "reduce" else []
                commands.append(([ulpine, verb, path, *flags, *output], int(verb != "check")))
            ours, theirs = medians(commands, repeats if verb == "check" else 1)
            yield row(f"`{verb}` of {name}", ours, "the release", theirs)


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--repeats", type=common.count, default=9)
    parser.add_argument("--release", type=Path, metavar="PROGRAM")
    args = parser.parse_args()
    common.print_hardware()
    header = ["work", "ulpine", "against", "that", "ratio"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.release:
            rows = release_rows(args.models, args.release, scratch, args.repeats)
        else:
            rows = itertools.chain(
                wrong_rows(args.models, scratch, args.repeats),
                language_model_rows(args.models, scratch),
            )
        common.print_table(header, rows)


if __name__ == "__main__":
    main()
