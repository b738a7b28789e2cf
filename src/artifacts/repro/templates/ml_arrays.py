"""For the compilers that bring ml_dtypes with them."""

from typing import Any

import ml_dtypes
import numpy as np

from tensors import dtype_named


def to_native(array: Any) -> Any:
    return array.view(getattr(ml_dtypes, array.dtype.names[0])) if array.dtype.names else array


def from_native(value: Any) -> Any:
    array = np.asarray(value)
    return array.view(dtype_named(array.dtype.name))
