"""How long `ulpine mutate` takes for a chain of mutants of a real model, all of them saved.

The last mutant of each chain is then run on ONNX Runtime, and compared with the seed there.
"""

import json
import resource
import tempfile
import time
from pathlib import Path

import common
import numpy as np
from fetch_models import fetch


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(name: str, model: Path, method: str, count: int) -> list[object]:
    inputs = common.draw_inputs(name, seed=0)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "mutants"
        flags = ["--method", method, "--count", str(count), "--json"]
        flags += common.input_flags(inputs, Path(scratch))
        start, cpu_before = time.perf_counter(), cpu_seconds()
        report = json.loads(common.run([common.ULPINE, "mutate", model, "-o", out, *flags]))
        seconds, cpu = time.perf_counter() - start, cpu_seconds() - cpu_before
        size = sum(file.stat().st_size for file in (out / "models").iterdir())
        wanted, got = (
            common.ort_session(path, "none").run(None, inputs)[0]
            for path in (model, Path(report["files"][-1]))
        )
    return [
        method,
        f"{seconds:.1f} s",
        f"{cpu:.1f} s",
        f"{report['nodes']:,}",
        common.megabytes(size),
        f"{np.abs(got - wanted).max():.1g}",
    ]


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("name", nargs="?", default="resnet18", choices=common.MAIN_MODELS)
    parser.add_argument("--count", type=common.count, default=1000)
    parser.add_argument("--method", action="append", help="default: all and hybrid")
    args = parser.parse_args()
    model = fetch(args.name, args.models)
    methods = args.method or ["all", "hybrid"]
    common.print_hardware()
    common.print_table(
        ["method", "time", "processor time", "nodes of the last", "on disk", "largest difference"],
        (measure(args.name, model, method, args.count) for method in methods),
    )


if __name__ == "__main__":
    main()
