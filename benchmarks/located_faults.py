"""Whether bisect finds the very node of a fault planted in a real model, and --all three at once.

The backend is unoptimised ONNX Runtime, which spoils the chosen nodes in every model that it is
given. Faults are of the kinds of planted_faults, early, in the middle and late; --every tries each
kind at each place, and not one kind at each.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import common
import faulty_runtime
import onnx
from faults import KINDS, PLACES, Fault, faults_in
from fetch_models import fetch


def row(name: str, path: Path, faults: list[Fault], graph: onnx.GraphProto) -> list[object]:
    kinds = {graph.node[fault.index].name: fault.kind for fault in faults}
    with tempfile.TemporaryDirectory() as scratch:
        flags = common.input_flags(common.draw_inputs(name, 0), Path(scratch))
        flags += ["-b", faulty_runtime.backend(Path(scratch) / "faulty", kinds)]
        flags += ["--all"] if len(faults) > 1 else []
        start = time.perf_counter()
        output = common.run([common.ULPINE, "bisect", path, "--json", *flags], accepted=(0, 1))
    report = json.loads(output)
    planted = sorted(fault.index for fault in faults)
    found = [suspect["index"] for suspect in report["suspects"]]
    return [
        name,
        "; ".join(f"{fault.kind}, {fault.place}" for fault in faults),
        *(planted, found, "yes" if found == planted else "no"),
        *(report["runs"], f"{time.perf_counter() - start:.0f} s"),
    ]


def rows(folder: Path, every: bool) -> Iterator[list[object]]:
    for name in ("resnet18", "minilm"):
        path = fetch(name, folder)
        graph = onnx.load(path).graph
        faults = [fault for fault in faults_in(graph) if fault.kind in KINDS]
        kinds = list(dict.fromkeys(fault.kind for fault in faults))
        places = list(PLACES)
        turns = [each for each in faults if each.place == places[kinds.index(each.kind) % 3]]
        for fault in faults if every else turns:
            yield row(name, path, [fault], graph)
        yield row(name, path, turns[:3], graph)


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--every", action="store_true")
    args = parser.parse_args()
    common.print_hardware()
    header = ["model", "fault", "at node", "found", "exact", "runs", "time"]
    common.print_table(header, rows(args.models, args.every))


if __name__ == "__main__":
    main()
