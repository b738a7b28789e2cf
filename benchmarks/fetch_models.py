"""Fetches real models with their trained weights and saves each as DIR/NAME.onnx."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

DEFAULT_FOLDER = Path(__file__).resolve().parent.parent / "models"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def minilm_file() -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def minilm(path: Path) -> None:
    shutil.copyfile(minilm_file(), path)


def minilm_fp16(path: Path) -> None:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(minilm_file()), keep_io_types=True), path)


def minilm_int8(path: Path) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(onnx.load(minilm_file()), path, weight_type=QuantType.QInt8)


def resnet18_qdq(path: Path) -> None:
    """Static int8, calibrated on normal pixels."""
    from types import SimpleNamespace

    import numpy as np
    import onnx
    from onnxruntime.quantization import quantize_static

    source = fetch("resnet18", path.parent.parent)
    name = onnx.load(source).graph.input[0].name
    images = np.random.default_rng(0).normal(size=(8, 1, 3, 224, 224)).astype(np.float32)
    feeds = ({name: image} for image in images)
    quantize_static(source, path, SimpleNamespace(get_next=lambda: next(feeds, None)))


def export(function: str, repository: str, path: Path) -> None:
    import torch_models  # takes seconds, so only when there is something to export

    torch_models.export(getattr(torch_models, function)(repository), path)


RECIPES: dict[str, Callable[[Path], None]] = {
    "resnet18": partial(export, "resnet", "timm/resnet18.a1_in1k"),
    "minilm": minilm,
    "minilm-fp16": minilm_fp16,
    "minilm-int8": minilm_int8,
    "resnet18-qdq": resnet18_qdq,
    "distilgpt2": partial(export, "language_model", "distilbert/distilgpt2"),
    "smollm2": partial(export, "float32_language_model", SMOLLM2),
    "smollm2-fp16": partial(export, "float16_language_model", SMOLLM2),
    "smollm2-bf16": partial(export, "bfloat16_language_model", SMOLLM2),
    "resnet50": partial(export, "resnet", "timm/resnet50.a1_in1k"),
    "vit-base": partial(export, "image_classifier", "google/vit-base-patch16-224"),
    "whisper-tiny-encoder": partial(export, "whisper_encoder", "openai/whisper-tiny"),
    "whisper-tiny-decoder": partial(export, "whisper_decoder", "openai/whisper-tiny"),
    "resnet18-batchnorm": partial(export, "unfolded_resnet", "timm/resnet18.a1_in1k"),
}


def fetch(name: str, folder: Path) -> Path:
    """The model's file, which is made only if it is missing, and appears only when whole."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        print(f"fetching {name}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
            draft = Path(scratch) / path.name
            RECIPES[name](draft)
            draft.replace(path)
    return path


def model_name(text: str) -> str:
    if text not in RECIPES:
        raise argparse.ArgumentTypeError(f"no model {text!r}; there are {', '.join(RECIPES)}")
    return text


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/models", description=__doc__)
    parser.add_argument(
        "names", nargs="*", type=model_name, metavar="NAME", help=f"default: {', '.join(RECIPES)}"
    )
    parser.add_argument("-o", "--out", type=Path, default=DEFAULT_FOLDER, metavar="DIR")
    args = parser.parse_args()
    status = 0
    for name in args.names or RECIPES:
        try:
            print(fetch(name, args.out), flush=True)
        except OSError as error:
            print(f"error: could not save {name} in {args.out}: {error}", file=sys.stderr)
            status = 2
    return status


if __name__ == "__main__":
    sys.exit(main())
