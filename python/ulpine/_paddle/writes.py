"""Which arguments an operator writes to, and what that does to their views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


def writes(op: str, args: Sequence[Any]) -> dict[int, int]:
    """For the place of each such argument, that of the result which it then holds."""
    if op.rstrip("_") in ("batch_norm", "sync_batch_norm"):
        is_test, is_frozen, still_learns = (args[place] is True for place in (5, 9, 10))
        return {} if is_frozen or is_test and not still_learns else {1: 1, 2: 2}
    return {int(op == "assign_out_"): 0} if op.endswith("_") else {}


def addresses(x: Any) -> Any:
    """Of its elements."""
    places = np.array(x.data_ptr())
    for size, stride in zip(x.shape, x.strides, strict=True):
        places = places[..., None] + np.arange(size) * stride * x.element_size()
    return places.ravel()


def sources(view: Any, written: Any) -> Any:
    """For each element of the view, its place in the elements of both, the view's first."""
    own, new = addresses(view), addresses(written)
    order = np.argsort(new)
    found = order[np.searchsorted(new, own, sorter=order).clip(max=new.size - 1)]
    return np.where(new[found] == own, own.size + found, np.arange(own.size))
