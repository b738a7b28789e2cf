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


def with_constants(function: Any, tensors: list[Any], static: Any) -> tuple[Any, list[Any]]:
    """The function with the arguments that decide shapes held fixed, and its other arguments."""

    def of_the_rest(*others: Any) -> Any:
        rest = iter(others)
        return function(*[t if i in static else next(rest) for i, t in enumerate(tensors)])

    return of_the_rest, [t for i, t in enumerate(tensors) if i not in static]
