"""Tensors as arrays, in nests, and in shared storage."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils import _pytree as pytree

from .._graph import TYPES, Array
from .._tracing.loading import NotLowered

Tensor = torch.Tensor
MOST_WORK_FOR_OVERLAP = 100_000
INTEGERS = {1: torch.uint8, 2: torch.int16}


def type_name(dtype: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    if name not in TYPES:
        raise NotLowered(f"the type {name}")
    return name


def is_plain(tensor: Any) -> bool:
    return (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_meta or tensor.is_neg())
        and str(tensor.dtype).removeprefix("torch.") in TYPES
    )


def bits_of(tensor: Any) -> Array:
    """They may be the tensor's own, in its layout."""
    name = str(tensor.dtype).removeprefix("torch.")
    if not hasattr(np, name) and name != "bool":
        tensor = tensor.detach().view(INTEGERS[tensor.element_size()])
    return Array(name, tensor.numpy(force=True))


def to_array(tensor: Any) -> Array:
    """A copy."""
    if not is_plain(tensor):
        kind = f"{type(tensor).__name__} of {tensor.dtype}, with {tensor.layout}"
        raise NotLowered(f"a {kind}".replace("torch.", ""))
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        return bits_of(tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format))


def checksum(tensor: Any) -> int:
    return zlib.crc32(to_array(tensor).bits.reshape(-1).view(np.uint8)) if is_plain(tensor) else 0


def storage_of(tensor: Any) -> Any:
    """Equal only for the same storage, even after it is freed."""
    return StorageWeakRef(tensor.untyped_storage())


def overlap(a: Any, b: Any) -> bool:
    """Of two views of one storage. numpy works it out from addresses, which it never reads."""
    base = np.empty(1, np.uint8)

    def addresses(x: Any) -> Any:
        strides = [n * x.element_size() for n in (x.storage_offset(), *x.stride())]
        return as_strided(base, (2, *x.shape, x.element_size()), (*strides, 1))[1]

    try:
        return np.shares_memory(addresses(a), addresses(b), MOST_WORK_FOR_OVERLAP)
    except np.exceptions.TooHardError:
        return True


def whole_storage(tensor: Any) -> Any:
    length = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.detach().as_strided((length,), (1,), 0)


def tensors_in(tree: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Tensor)]


def leaves(name: str, value: Any, seen: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each with its path. Of an object that is no container, only the tensors count."""
    if id(value) in seen:
        return
    seen = (*seen, id(value))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(f"{name}[{key!r}]", item, seen)
    elif isinstance(value, (list, tuple)):
        for place, item in enumerate(value):
            yield from leaves(f"{name}[{place}]", item, seen)
    elif isinstance(value, torch.nn.Module):
        for key, item in (*value.named_parameters(), *value.named_buffers()):
            yield f"{name}.{key}".lstrip("."), item
    elif isinstance(value, (Tensor, ModuleType)) or callable(value) or len(seen) > 8:
        yield name, value
    else:
        slots = [key for key in getattr(type(value), "__slots__", ()) if hasattr(value, key)]
        fields = getattr(value, "__dict__", None) or {key: getattr(value, key) for key in slots}
        if not fields:
            yield name, value
        for key, item in fields.items():
            found = leaves(f"{name}.{key}", item, seen)
            yield from (pair for pair in found if isinstance(pair[1], Tensor))


def narrowest(tensors: list[Any]) -> Any:
    """The least precise 16-bit float type among them, if there is one."""
    kinds = {tensor.dtype for tensor in tensors}
    return next((kind for kind in (torch.bfloat16, torch.float16) if kind in kinds), None)


def widen(tensor: Any) -> Any:
    return tensor.double() if tensor.is_floating_point() else tensor.clone()


def copied(tree: Any, convert: Callable[[Any], Any] = torch.clone) -> Any:
    """With the same layouts. What overlaps is copied together."""
    storages: dict[Any, Any] = {}
    copies: dict[int, Any] = {}

    def copy(tensor: Any) -> Any:
        key = (storage_of(tensor), tensor.dtype)
        if key not in storages:
            storages[key] = convert(whole_storage(tensor))
        if id(tensor) not in copies:
            view = storages[key].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
            copies[id(tensor)] = view.detach().requires_grad_(tensor.requires_grad)
        return copies[id(tensor)]

    return pytree.tree_map_only(Tensor, copy, tree)
