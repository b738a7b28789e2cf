"""The start of repro.py: what ulpine fills in, and how files are read."""

from pathlib import Path
from typing import Any

import numpy as np
from switches import RAW_BITS
from tensors import dtype_named

FOLDER = Path(__file__).resolve().parent
TIMEOUT = 300.0  # seconds
THREADS = 1


def load_array(file: str, raw_type: str = "") -> Any:
    if RAW_BITS:
        if raw_type:
            return np.load(FOLDER / file).view(dtype_named(raw_type))
    return np.load(FOLDER / file)


def load_inputs() -> list[Any]:
    return []


def expected_outputs() -> list[tuple[str, Any, Any]]:
    return []
