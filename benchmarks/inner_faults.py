"""Whether `check` catches one spoiled node in a real model, and names its segment.

The backend is ONNX Runtime at opt=basic, which spoils a node that is drawn at random. A fault is
located if the first wrong segment holds that node. Beside it stands the rule "twice a clean run's
RMS error", on the same outputs. Each model is also checked clean.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import common
import numpy as np
import onnx
from fetch_models import fetch


@dataclass(frozen=True)
class Fault:
    site: str  # a key of sites_in()
    kind: str = "scale"  # as spoiling_runtime.py names it
    factor: float = 1
    dtype: str = "float32"


def in_attention(dtype: str, scale: float) -> list[Fault]:
    return [
        Fault("product", factor=scale, dtype=dtype),
        Fault("attention's scale", factor=1.05, dtype=dtype),
        Fault("mask", "mask"),
    ]


ROTARY = Fault("rotary base", "rotary", 0.8)
FAULTS = {
    "resnet18": [Fault("product", factor=1 + 1e-5)],
    "minilm": [Fault("product", factor=1 + 1e-5)],
    "smollm2": [Fault("product", factor=1 + 1e-5), Fault("epsilon", "epsilon")],
    "minilm-fp16": in_attention("float16", 1.003),
    "minilm-bf16": [Fault("product", factor=1.02)],
    "smollm2-fp16": [*in_attention("float16", 1.003), ROTARY],
    "smollm2-bf16": [*in_attention("float32", 1.02), ROTARY],
    "minilm-int8": [Fault("product", factor=1 + 1e-4), Fault("zero point", "zero", dtype="uint8")],
    "resnet18-qdq": [
        Fault("product", factor=1.03),
        Fault("zero point", "zero", dtype="int8"),
        Fault("product", "saturation", 0.75),
    ],
}


def sites_in(graph: onnx.GraphProto) -> dict[str, list[onnx.NodeProto]]:
    maker = {name: node for node in graph.node for name in node.output}

    def of_type(*ops: str) -> list[onnx.NodeProto]:
        return [node for node in graph.node if node.op_type in ops]

    masks = [maker[node.input[0]] for node in of_type("Softmax")]
    # An integer product is spoiled where it is scaled.
    scalings = [node for node in of_type("Mul") if node.name.endswith("output_scale_mul")]
    activations = [node for node in of_type("DequantizeLinear") if node.input[0] in maker]
    return {
        "product": of_type("Conv", "Gemm", "MatMul") + scalings,
        "mask": masks,
        "attention's scale": [maker[node.input[0]] for node in masks],
        "rotary base": [node for node in of_type("Mul") if "inv_freq" in node.input[1]],
        "zero point": of_type("MatMulInteger") or activations,
        # In later layers it is too small beside the variance to move anything.
        "epsilon": [maker[node.input[0]] for node in of_type("Sqrt")][:2],
    }


def is_located(result: common.Result, graph: onnx.GraphProto, planted: onnx.NodeProto) -> bool:
    first = result.get("inside", {}).get("first_wrong")
    return bool(first) and list(graph.node).index(planted) in first["segment"]


def rows(name: str, args: argparse.Namespace, scratch: Path) -> Iterator[list[object]]:
    path = fetch(name, args.models)
    graph = onnx.load(path).graph
    sites = sites_in(graph)
    inputs = common.draw_inputs(name, 0)
    if "attention_mask" in inputs:
        inputs["attention_mask"][:, -3:] = 0
    flags = common.input_flags(inputs, scratch) + ([] if "-" in name else ["--inside", "always"])
    runtime = Path(__file__).with_name("spoiling_runtime.py")

    def check(value: str, fault: Fault) -> common.Result:
        settings = f"value={value},fault={fault.kind},factor={fault.factor},dtype={fault.dtype}"
        spec = f"python:class={runtime}:Spoiling,python={sys.executable},{settings}"
        return common.check(path, *flags, "-b", spec, "-j1")[0]

    clean = check("none", Fault(""))
    usual = clean["outputs"][0]["rms_error"]
    for fault in (each for each in FAULTS[name] if args.site in (None, each.site)):
        order = np.random.default_rng(0).permutation(len(sites[fault.site]))
        drawn = [sites[fault.site][i] for i in order[: args.faults]]
        results = [check(node.output[0], fault) for node in drawn]
        located = [is_located(each, graph, node) for each, node in zip(results, drawn, strict=True)]
        for node in (node for node, found in zip(drawn, located, strict=True) if not found):
            print(f"not located: {name}, {fault}, {node.output[0]}", file=sys.stderr)
        what = f"{fault.site}, {fault.factor - 1:+.2g}" if fault.kind == "scale" else fault.site
        yield [
            *(name, clean["verdict"], clean.get("inside", {}).get("values", 0)),
            "saturation" if fault.kind == "saturation" else what,
            f"{sum(each['verdict'] == 'wrong' for each in results)}/{len(drawn)}",
            f"{sum(located)}/{len(drawn)}",
            f"{sum(each['outputs'][0]['rms_error'] > 2 * usual for each in results)}/{len(drawn)}",
        ]


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(FAULTS))
    parser.add_argument("--faults", type=common.count, default=10, help="of each kind")
    parser.add_argument("--site", help="plant only there, such as epsilon")
    args = parser.parse_args()
    common.print_hardware()
    common.print_table(["model", "clean", "taps", "fault", "caught", "located", "RMS ×2"], [])
    for name in args.names:
        with tempfile.TemporaryDirectory() as scratch:
            for row in rows(name, args, Path(scratch)):
                common.print_row(row)


if __name__ == "__main__":
    main()
