"""What each storage holds, as pure values. So views need no lowering, and writes reach aliases."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._graph import Graph
from .._tracing.loading import NotLowered
from .tensors import is_plain, storage_of, to_array, type_name, whole_storage


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @staticmethod
    def of(tensor: Any) -> Layout:
        shape = tuple(tensor.shape)
        strides = tuple(s if n > 1 else 0 for n, s in zip(shape, tensor.stride(), strict=True))
        return Layout(shape, strides, tensor.storage_offset())

    @property
    def count(self) -> int:  # type: ignore[override]
        return math.prod(self.shape)

    def dense_order(self) -> list[int] | None:
        """Its axes from the outermost, if it covers one run of elements once."""
        long = iter(sorted(self.long_axes(), key=lambda axis: -self.strides[axis]))
        order = [next(long) if size > 1 else axis for axis, size in enumerate(self.shape)]
        step = 1
        for axis in reversed(order):
            if self.shape[axis] > 1 and self.strides[axis] != step:
                return None
            step *= self.shape[axis]
        return order

    def long_axes(self) -> list[int]:
        return [axis for axis, size in enumerate(self.shape) if size > 1]

    def unexpanded(self) -> Layout:
        shape = (n if s else 1 for n, s in zip(self.shape, self.strides, strict=True))
        return self._replace(shape=tuple(shape))

    def places(self) -> Any:
        steps = [np.arange(n) * s for n, s in zip(self.shape, self.strides, strict=True)]
        return np.broadcast_to(sum(np.ix_(*steps), self.offset), self.shape)

    def overlaps_itself(self) -> bool:
        return self.dense_order() is None and len(np.unique(self.places())) < self.count


@dataclass
class Storage:
    dtype: Any
    length: int
    base: str = ""  # all its elements in a row, before the writes
    writes: list[tuple[Layout, str]] = field(default_factory=list)
    views: dict[Layout, str] = field(default_factory=dict)  # that are known as they are now
    computed: bool = False  # so eager mode's numbers are not the reference's
    version: int = 0
    writer: int = -1  # the statement


class Memory:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.storages: dict[Any, Storage] = {}
        self.statement = -1

    def find(self, tensor: Any) -> Storage | None:
        return self.storages.get(storage_of(tensor)) if is_plain(tensor) else None

    def create(self, tensor: Any) -> Storage:
        length = tensor.untyped_storage().nbytes() // tensor.element_size()
        storage = self.storages[storage_of(tensor)] = Storage(tensor.dtype, length)
        return storage

    def adopt(self, tensor: Any, value: str = "") -> Storage:
        """For a tensor that no traced operator made: a constant, unless it has a value."""
        storage, layout = self.find(tensor), Layout.of(tensor)
        if storage is None:
            storage = self.create(tensor)
            if layout.count != storage.length or layout.dense_order() is None:
                storage.base = self.graph.constant(to_array(whole_storage(tensor)))
            elif not value:
                value = self.graph.constant(to_array(tensor))
        if value and layout.count and storage.dtype == tensor.dtype:
            if not layout.overlaps_itself():
                storage.writes.append((layout, value))
            storage.views[layout] = value
        return storage

    def read(self, tensor: Any) -> str:
        if not is_plain(tensor):
            raise NotLowered("a tensor that is not dense and real")
        storage, layout = self.adopt(tensor), Layout.of(tensor)
        if layout.count == 0:
            return self.graph.constant(to_array(tensor))
        if storage.dtype != tensor.dtype:
            raise NotLowered("a view of another type")
        if layout not in storage.views:
            storage.views[layout] = self.view(storage, layout)
        return storage.views[layout]

    def write(self, tensor: Any, value: str, computed: bool = True) -> None:
        storage, layout = self.find(tensor), Layout.of(tensor)
        length = tensor.untyped_storage().nbytes() // tensor.element_size()
        if storage is None or length != storage.length and storage.dtype == tensor.dtype:
            storage = self.create(tensor)
        if layout.count == 0:
            return
        if storage.dtype != tensor.dtype:
            whole = to_array(whole_storage(tensor).view(storage.dtype))
            layout = Layout((storage.length,), (1,), 0)
            value = self.graph.undecided(self.graph.constant(whole))
        if layout.count == storage.length and layout.dense_order() is not None:
            storage.base, storage.writes, storage.computed = "", [], False
        storage.writes.append((layout, value))
        storage.views = {layout: value}
        storage.computed |= computed
        storage.version += 1
        storage.writer = self.statement

    def flat(self, storage: Storage) -> str:
        g = self.graph
        for layout, value in storage.writes:
            order = layout.dense_order()
            if order is not None and layout.count == storage.length:
                storage.base = g.reshape(g.transpose(value, order), [-1])
                continue
            if not storage.base:
                zero = g.cast(g.literal(0), type_name(storage.dtype))
                storage.base = g.undecided(g.expand(zero, [storage.length]))
            places = g.literal(layout.places().reshape(-1, 1))
            storage.base = g.op("ScatterND", storage.base, places, g.reshape(value, [-1]))
        storage.writes = []
        return storage.base

    def view(self, storage: Storage, layout: Layout) -> str:
        g, core = self.graph, layout.unexpanded()
        value, order = self.flat(storage), core.dense_order()
        if order is None:
            value = g.op("Gather", value, g.literal(core.places()))
        else:
            if core.count != storage.length:
                value = g.slice(value, 0, core.offset, core.offset + core.count)
            value = g.reshape(value, [core.shape[axis] for axis in order])
            value = g.transpose(value, [order.index(axis) for axis in range(len(order))])
        return value if core == layout else g.expand(value, layout.shape)
