"""ulpine's time and memory beside its peers', in one run on the same cores. Times are medians.

A whole `ulpine check` of ResNet-18 at 1×3×224×224, from start to exit, stands against one warm
float32 inference of ONNX Runtime, and against a whole `polygraphy run` that compares two ONNX
Runtime runners. One reference pass stands against PyTorch in float64, both warm.
"""

import math
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import common
import onnx
from fetch_models import fetch

# Polygraphy imports torch if it can, which would make it several times slower.
POLYGRAPHY = (
    "import sys; sys.modules['torch'] = None; from polygraphy.tools import main; sys.exit(main())"
)


def compared(
    work: str, ours: float, peer: str, theirs: float, target: float, unit: Callable[[float], str]
) -> list[str]:
    ratio = ours / theirs
    outcome = f"≤ {target:g}: {'met' if ratio <= target else 'missed'}"
    return [work, unit(ours), peer, unit(theirs), f"{ratio:.2f}", outcome]


def live_elements(path: Path) -> int:
    """The most elements of computed tensors and inputs that are needed at once, at batch 1."""
    model = onnx.load(path)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    del model.graph.value_info[:]
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True).graph
    sizes = {
        value.name: math.prod(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        for value in [*graph.input, *graph.value_info, *graph.output]
    }
    last_use = {name: index for index, node in enumerate(graph.node) for name in node.input}
    live, most = {value.name for value in graph.input}, 0
    for index, node in enumerate(graph.node):
        live.update(node.output)
        most = max(most, sum(sizes[name] for name in live))
        live = {name for name in live if last_use.get(name) != index}
    return most


def inference_seconds(path: Path, repeats: int) -> float:
    session = common.ort_session(path, "all")
    inputs = common.draw_inputs(path.stem, seed=0)
    return common.median_seconds(lambda: session.run(None, inputs), repeats)


def whole_check_rows(path: Path, repeats: int) -> Iterator[list[str]]:
    flags = ["--dim", "batch=1", "-j", str(common.CORES)]
    check: common.Command = [common.ULPINE, "check", path, *flags]
    polygraphy: common.Command = [
        *(sys.executable, "-c", POLYGRAPHY, "run", path),
        *("--onnxrt", "--onnxrt", "--input-shapes", "pixels:[1,3,224,224]", "--silent"),
    ]
    # In turns, so that a change in the machine's load meets all three. The first round warms up.
    rounds = [
        (
            common.seconds(partial(common.run, check)),
            common.seconds(partial(common.run, polygraphy)),
            inference_seconds(path, repeats=5),
        )
        for _ in range(repeats + 1)
    ]
    ours, peer, inference = map(statistics.median, zip(*rounds[1:], strict=True))
    work = "check ResNet-18"
    yield compared(work, ours, "one ONNX Runtime inference", inference, 30, common.milliseconds)
    yield compared(work, ours, "polygraphy run, two runners", peer, 0.5, common.milliseconds)

    # The reference and each shadow hold float64 tensors, and the backend float32.
    shadows = common.check(path, *flags)[0]["shadows"]
    budget = 4 * path.stat().st_size + live_elements(path) * (8 * (1 + shadows) + 4)
    peak = common.peak_memory(check)
    allowance = f"4 × model file + live tensors with {shadows} shadows"
    yield compared("peak memory, ulpine", peak.own, allowance, budget, 1, common.megabytes)
    work = f"peak memory with its worker (alone: {common.megabytes(peak.children)})"
    yield compared(work, peak.together, allowance, budget, 1, common.megabytes)


def torch_float64_pass(name: str, inputs: common.Inputs) -> Callable[[], object]:
    import torch
    import torch_models
    from torch.fx.experimental.optimization import fuse
    from transformers import AutoModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.set_num_threads(common.CORES)
    tensors = {key: torch.from_numpy(value) for key, value in inputs.items()}
    if name == "resnet18":
        # BatchNorm is folded, as it is in the ONNX file.
        resnet = fuse(torch_models.resnet("timm/resnet18.a1_in1k").module.eval())
        forward = partial(resnet.double(), tensors["pixels"].double())
    else:
        repository = "sentence-transformers/all-MiniLM-L6-v2"
        encoder = AutoModel.from_pretrained(repository, add_pooling_layer=False)
        forward = partial(encoder.eval().double(), **tensors)
    return torch.inference_mode()(lambda: forward())


def reference_row(path: Path, title: str, repeats: int) -> list[str]:
    inputs = common.draw_inputs(path.stem, seed=0, sequence=128)
    forward = torch_float64_pass(path.stem, inputs)
    with tempfile.TemporaryDirectory() as scratch:
        files = common.save_inputs(inputs, Path(scratch)).values()
        program = common.ULPINE.with_name("reference_pass")
        command: common.Command = [program, str(common.CORES), "5", path, *files]
        rounds = [
            (float(common.run(command)), common.median_seconds(forward, 5)) for _ in range(repeats)
        ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    work = f"reference pass, {title}"
    return compared(work, ours, "PyTorch in float64", theirs, 1, common.milliseconds)


def rows(folder: Path, repeats: int) -> Iterator[list[str]]:
    resnet, minilm = fetch("resnet18", folder), fetch("minilm", folder)
    yield from whole_check_rows(resnet, repeats)
    yield reference_row(resnet, "ResNet-18", repeats)
    yield reference_row(minilm, "MiniLM on 128 tokens", repeats)


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--repeats", type=common.count, default=9)
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Polygraphy would be compiled at every start
    common.print_hardware()
    header = ["work", "ulpine", "against", "that", "ratio", "target"]
    common.print_table(header, rows(args.models, args.repeats))


if __name__ == "__main__":
    main()
