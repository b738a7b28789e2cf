"""Whether `check` catches one scaled product in a real model, and names its segment.

The backend is ONNX Runtime at opt=basic, which scales a product that is drawn at random. A fault
is located if the first wrong segment holds that product. Beside it stands the rule "twice a clean
run's RMS error", on the same outputs. Each model is also checked clean, with a factor of 1.
"""

import sys
import tempfile
from pathlib import Path

import common
import numpy as np
import onnx
from fetch_models import fetch

# The factor, the type of the scaled value, and flags.
TRIALS = {
    "resnet18": (1 + 1e-5, "float32", ["--inside", "always"]),
    "minilm": (1 + 1e-5, "float32", ["--inside", "always"]),
    "minilm-fp16": (1.003, "float16", []),
    "minilm-int8": (1 + 1e-4, "float32", []),
    "resnet18-qdq": (1.03, "float32", []),
}


def products(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """For an integer product, the node that scales it."""
    kinds = ("Conv", "Gemm", "MatMul")
    return [n for n in graph.node if n.op_type in kinds or n.name.endswith("output_scale_mul")]


def is_located(result: common.Result, graph: onnx.GraphProto, planted: onnx.NodeProto) -> bool:
    first = result.get("inside", {}).get("first_wrong")
    return bool(first) and list(graph.node).index(planted) in first["segment"]


def row(name: str, folder: Path, count: int) -> list[object]:
    path = fetch(name, folder)
    graph = onnx.load(path).graph
    factor, dtype, flags = TRIALS[name]
    sites = products(graph)
    drawn = [sites[i] for i in np.random.default_rng(0).permutation(len(sites))[:count]]
    backend = (
        f"python:class={Path(__file__).with_name('scaling_runtime.py')},python={sys.executable}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        inputs = common.input_flags(common.draw_inputs(name, 0), Path(scratch))

        def check(value: str, by: float) -> common.Result:
            spec = f"{backend},value={value},factor={by},dtype={dtype}"
            return common.check(path, *inputs, *flags, "-b", spec)[0]

        clean = check("none", 1)
        results = [check(node.output[0], factor) for node in drawn]
    usual = clean["outputs"][0]["rms_error"]
    located = [is_located(each, graph, node) for each, node in zip(results, drawn, strict=True)]
    return [
        *(name, f"{factor - 1:.2g}", clean["verdict"], clean.get("inside", {}).get("values", 0)),
        f"{sum(each['verdict'] == 'wrong' for each in results)}/{len(drawn)}",
        f"{sum(located)}/{len(drawn)}",
        f"{sum(each['outputs'][0]['rms_error'] > 2 * usual for each in results)}/{len(drawn)}",
    ]


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(TRIALS))
    parser.add_argument("--faults", type=common.count, default=10, help="for each model")
    args = parser.parse_args()
    common.print_hardware()
    header = ["model", "scaled by", "clean", "taps", "caught", "located", "RMS ×2"]
    common.print_table(header, (row(name, args.models, args.faults) for name in args.names))


if __name__ == "__main__":
    main()
