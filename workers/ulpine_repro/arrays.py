"""The types that numpy lacks, as a worker has them: from ml_dtypes.

A generated file holds them as raw bits, and has its own functions of these names.
"""

from typing import Any

import numpy as np

from ulpine_worker import numpy_dtype


def dtype_named(name: str) -> Any:
    return numpy_dtype(name)


def name_of_type(array: Any) -> str:
    return array.dtype.name


def to_native(array: Any) -> Any:
    """With the type that ml_dtypes gives it, for a compiler that wants that."""
    return array


def from_native(value: Any) -> Any:
    return np.asarray(value)
