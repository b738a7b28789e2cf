"""`precision --keep-f32` on MiniLM, as it is and with a float16 overflow planted in it.

The plant multiplies the result of a MatMul by 2^18 and then divides it again, which changes nothing
in float32. Each mixed model is also run by ONNX Runtime, unoptimised.
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import onnx
from common import (
    ULPINE,
    argument_parser,
    draw_inputs,
    input_flags,
    print_hardware,
    print_table,
    run,
)
from fetch_models import fetch
from onnx import helper, numpy_helper


def plant_overflow(source: Path, target: Path) -> Path:
    model = onnx.load(source)
    nodes = list(model.graph.node)
    products = [i for i, node in enumerate(nodes) if node.op_type == "MatMul"]
    place = products[len(products) // 2]
    result, nodes[place].output[0] = nodes[place].output[0], "plain"
    model.graph.initializer.append(numpy_helper.from_array(np.float32(2**9), "factor"))
    steps = [("Mul", "plain", "large"), ("Mul", "large", "planted")]
    steps += [("Div", "planted", "smaller"), ("Div", "smaller", result)]
    nodes[place + 1 : place + 1] = [helper.make_node(op, [x, "factor"], [y]) for op, x, y in steps]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    onnx.save(model, target)
    return target


def measure(name: str, model: Path, dtype: str, limit: str, flags: list[str]) -> list[object]:
    flags = [*flags, "--keep-f32", "--dtype", dtype, "--max-error", limit, "-b", "ort:opt=none"]
    report = json.loads(run([ULPINE, "precision", model, "--json", *flags], (0, 1, 3)))
    backend = report["backends"][0]
    return [
        name,
        dtype,
        limit,
        ", ".join(report["overflows"]) or "none",
        f"{len(report['keep_f32'])} of {len(report['nodes'])}",
        *(f"{float(report[key]):.2g}" for key in ["narrow_error", "error"]),
        backend["verdict"] if backend["error"] is None else f"{float(backend['error']):.2g}",
        f"{report['seconds']:.0f} s",
    ]


def chain(length: int, folder: Path) -> list[object]:
    """Each node adds a little error, so that nearly all must be kept: the slowest case."""
    nodes = " ".join(f"v{i + 1} = {('Mul', 'Add')[i % 2]}(v{i}, c{i % 2})" for i in range(length))
    (model := folder / "chain.onnxtxt").write_text(
        '<ir_version: 10, opset_import: ["" : 21]>\n'
        f"g (float[64] v0) => (float[64] v{length}) <float c0 = {{1.001}}, float c1 = {{0.003}}>"
        f"{{ {nodes} }}"
    )
    start = os.times().children_user
    report = json.loads(
        run([ULPINE, "precision", model, "--keep-f32", "--max-error=0.2%", "--json"])
    )
    return [length, len(report["keep_f32"]), f"{os.times().children_user - start:.2f} s"]


def main() -> None:
    minilm = fetch("minilm", argument_parser(__doc__).parse_args().models)
    print_hardware()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lengths = (100, 300, 1000, 3000, 10000)
        print_table(["chain", "kept", "CPU time"], (chain(length, folder) for length in lengths))
        flags = input_flags(draw_inputs("minilm", 0), folder)
        planted = plant_overflow(minilm, folder / "planted.onnx")
        cases = [("MiniLM", minilm, "f16", "0.01"), ("MiniLM", minilm, "f16", "0.002")]
        cases += [("MiniLM", minilm, "bf16", "0.02"), ("planted", planted, "f16", "0.01")]
        header = ["model", "type", "limit", "overflows", "kept", "error, none kept", "with those"]
        print_table([*header, "on ONNX Runtime", "time"], (measure(*case, flags) for case in cases))


if __name__ == "__main__":
    main()
