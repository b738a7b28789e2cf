"""As workers/python_worker.py does."""

from typing import Any

import numpy as np

from ml_arrays import from_native, to_native
from script_case import FOLDER, earlier_inputs
from ulpine_repro.switches import EARLIER_RUNS, RAW_BITS
from user_class import call, find_class, keywords_for

CLASS = ""
SETTINGS: dict[str, list[str]] = {}
INPUT_NAMES: list[str] = []
OUTPUT_NAMES: list[str] = []


def by_name(inputs: list[Any]) -> dict[str, Any]:
    if RAW_BITS:
        inputs = [to_native(x) if isinstance(x, np.ndarray) else x for x in inputs]
    return dict(zip(INPUT_NAMES, inputs, strict=True))


def run(inputs: list[Any]) -> list[Any]:
    named = by_name(inputs)
    shapes = {name: list(x.shape) if hasattr(x, "shape") else None for name, x in named.items()}
    backend = find_class(CLASS)()
    function = backend.compile(FOLDER / "model.onnx", **keywords_for(backend, SETTINGS, shapes))
    if EARLIER_RUNS:
        for earlier in earlier_inputs():
            call(function, by_name(earlier), OUTPUT_NAMES)
    outputs = call(function, named, OUTPUT_NAMES)
    outputs = [y if y is None or isinstance(y, list) else np.asarray(y) for y in outputs]
    if RAW_BITS:
        outputs = [from_native(y) if isinstance(y, np.ndarray) else y for y in outputs]
    return outputs
