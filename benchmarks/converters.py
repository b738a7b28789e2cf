"""Real converters, each from one model file to another."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import common
import onnx
import onnxruntime as ort

CALIBRATION_SETS = 8


def slim(source: Path, target: Path) -> None:
    import onnxslim

    onnx.save(onnxslim.slim(onnx.load(source)), target)


def optimise(source: Path, target: Path) -> None:
    options = ort.SessionOptions()
    options.graph_optimization_level = common.LEVELS["extended"]
    options.optimized_model_filepath = str(target)
    options.log_severity_level = 3
    ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def to_float16(source: Path, target: Path) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def quantise_dynamically(source: Path, target: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    # It transposes a Gemm's weight, and then fails on the shape that is declared for that.
    model = onnx.load(source)
    del model.graph.value_info[:]
    quantize_dynamic(model, target, weight_type=QuantType.QInt8)


def quantise_statically(source: Path, target: Path) -> None:
    from onnxruntime.quantization import quantize_static

    feeds = (common.draw_inputs(source.stem, 1 + i) for i in range(CALIBRATION_SETS))
    quantize_static(onnx.load(source), target, SimpleNamespace(get_next=lambda: next(feeds, None)))


def to_four_bits(source: Path, target: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantiser.process()
    onnx.save(quantiser.model.model, target)


CONVERTERS: dict[str, Callable[[Path, Path], None]] = {
    "onnxslim": slim,
    "optimiser": optimise,
    "float16": to_float16,
    "dynamic": quantise_dynamically,
    "static": quantise_statically,
    "4-bit": to_four_bits,
}
