"""Whether `compare` passes what real converters make, and locates faults planted in that.

A fault is located if the first difference's segment in B holds the node that has it. Every pair is
compared as it is, and again with all inner names of B scrambled. --qdq sets the SQNR of ResNet-18's
static quantisation beside that of ONNX Runtime's qdq_loss_debug.
"""

import json
import logging
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import common
import numpy as np
import onnx
from converter_faults import FAULTS, Index, scramble_names
from converters import CONVERTERS
from fetch_models import fetch


def compare(a: Path, b: Path, *flags: str) -> common.Result:
    command: common.Command = [common.ULPINE, "compare", a, b, "--json", *flags]
    return json.loads(common.run(command, accepted=(0, 1, 3)))


def with_both_namings(a: Path, b: onnx.ModelProto, file: Path, *flags: str) -> list[common.Result]:
    onnx.save(b, file)
    named = compare(a, file, *flags)
    scramble_names(b.graph)
    onnx.save(b, file)
    return [named, compare(a, file, *flags)]


def segment_holding(place: int, result: common.Result) -> int | None:
    """Its length."""
    segment = [node["index"] for node in result.get("first_difference", {}).get("b_segment", ())]
    return len(segment) if place in segment else None


def planted(source: Path, converted: Path, count: int) -> Iterator[list[int | None]]:
    random = np.random.default_rng(0)
    for kind, list_sites in FAULTS.items():
        graph = onnx.load(converted).graph
        for choice in random.permutation(len(list(list_sites(Index(graph)))))[:count]:
            model = onnx.load(converted)
            place, plant = list(list_sites(Index(model.graph)))[choice]
            label = model.graph.node[place].name
            plant()
            results = with_both_namings(source, model, converted.with_name("b.onnx"), "--effects=0")
            lengths = [segment_holding(place, result) for result in results]
            if None in lengths:
                found = [(r["verdict"], r.get("first_difference", {}).get("a")) for r in results]
                print(f"missed: {kind} at {label}: {found}", file=sys.stderr)
            yield lengths


def row(source: Path, converter: str, count: int) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        converted = Path(scratch) / "converted.onnx"
        CONVERTERS[converter](source, converted)
        clean = with_both_namings(source, onnx.load(converted), converted.with_name("b.onnx"))
        faults = list(planted(source, converted, count))
    lengths = [length for fault in faults for length in fault if length is not None]
    return [
        *(source.stem, converter, " / ".join(result["verdict"] for result in clean)),
        f"{float(clean[0]['outputs'][0]['sqnr_db']):.1f}",
        " / ".join(str(len(result["layers"])) for result in clean),
        *(f"{sum(fault[i] is not None for fault in faults)}/{len(faults)}" for i in (0, 1)),
        f"{statistics.median(lengths):g} / {max(lengths)}" if lengths else "",
    ]


def by_qdq_loss_debug(a: Path, b: Path, inputs: common.Inputs, folder: Path) -> dict[str, float]:
    from onnxruntime.quantization import qdq_loss_debug as debug

    def activations(model: Path) -> dict[str, list[np.ndarray]]:
        debug.modify_model_output_intermediate_tensors(model, folder / "tapped.onnx")
        feeds = iter([inputs])
        return debug.collect_activations(str(folder / "tapped.onnx"), feeds)

    matching = debug.create_activation_matching(activations(b), activations(a))
    errors = debug.compute_activation_error(matching)
    return {name: error["xmodel_err"] for name, error in errors.items() if "xmodel_err" in error}


def median_cpu_seconds(work: Callable[[], object]) -> float:
    marks = [common.cpu_seconds()]
    for _ in range(3):
        work()
        marks.append(common.cpu_seconds())
    return float(np.median(np.diff(marks)))


def print_beside_qdq_loss_debug(models: Path) -> None:
    a, b = fetch("resnet18", models), fetch("resnet18-qdq", models)
    inputs = common.draw_inputs("resnet18", 0)
    with tempfile.TemporaryDirectory() as scratch:
        flags = common.input_flags(inputs, Path(scratch))
        theirs = by_qdq_loss_debug(a, b, inputs, Path(scratch))
        # The last layer for a value of A is the one after its quantisation.
        ours = {layer["a"]: float(layer["sqnr_db"]) for layer in compare(a, b, *flags)["layers"]}
        times = [
            median_cpu_seconds(work)
            for work in (
                lambda: by_qdq_loss_debug(a, b, inputs, Path(scratch)),
                lambda: compare(a, b, *flags, "--effects=0"),
                lambda: compare(a, b, *flags),
            )
        ]
    gaps = [abs(ours[name] - theirs[name]) for name in theirs.keys() & ours.keys()]
    common.print_table(
        ["values in both", "largest gap", "qdq_loss_debug", "compare --effects 0", "compare"],
        [[f"{len(gaps)}/{len(theirs)}", f"{max(gaps):.2f} dB", *(f"{t:.2f} CPU-s" for t in times)]],
    )


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=["minilm", "resnet18"])
    parser.add_argument("--converters", nargs="+", choices=CONVERTERS, default=list(CONVERTERS))
    parser.add_argument("--faults", type=int, default=2, help="of each kind, for each converter")
    parser.add_argument("--qdq", action="store_true")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    common.print_hardware()
    if args.qdq:
        print_beside_qdq_loss_debug(args.models)
        return
    header = ["model", "converter", "clean", "SQNR, dB", "layers", "located", "scrambled"]
    common.print_table(
        [*header, "nodes in a segment: median / most"],
        (
            row(fetch(name, args.models), converter, args.faults)
            for name in args.names
            for converter in args.converters
        ),
    )


if __name__ == "__main__":
    main()
