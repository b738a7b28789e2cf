"""Lowers each ATen operator as eager mode runs it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from .._graph import Graph
from .._tracing.loading import NotLowered
from . import composites, pointwise, sums, windows  # noqa: F401  (they fill the tables)
from .cuda_kernels import keywords_for, twin_of
from .memory import Layout, Memory
from .table import COMPOSITES, LOWERINGS, Lowering
from .tensors import Tensor, is_plain, narrowest, tensors_in, to_array, type_name

aten = torch.ops.aten
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
# They change no element, although their schemas do not say that they are views.
ALIASES = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "record_stream"}
UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
UNINITIALISED |= {"empty_permuted"}
# Python gets a number that depends on the elements.
READERS = {"_local_scalar_dense", "equal", "allclose", "is_nonzero"}


def name_of(op: Any) -> str:
    return str(op.overloadpacket.__name__)


def key_in(table: dict[str, Any], op: Any) -> Any:
    """A row is for one overload, or for all."""
    if op.namespace != "aten":
        return None
    return table.get(f"{name_of(op)}.{op._overloadname}") or table.get(name_of(op))


def bound(op: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    return {
        formal.name: args[i] if i < len(args) else kwargs.get(formal.name, formal.default_value)
        for i, formal in enumerate(op._schema.arguments)
    }


def written(op: Any) -> list[Any]:
    return [a for a in op._schema.arguments if a.alias_info and a.alias_info.is_write]


def functional(op: Any) -> Any:
    """The operator that returns what this one writes to `self` or `out`, if there is one."""
    name, targets = name_of(op), written(op)
    in_place = not all(target.is_out for target in targets)
    if in_place and not (name.endswith("_") and len(targets) == 1):
        return None
    if in_place:
        name = "__" + name[3:] if name.startswith("__i") else name[:-1]

    def form(each: Any) -> list[str]:
        return [str(formal.type) for formal in each._schema.arguments if not formal.is_out]

    packet = getattr(getattr(torch.ops, op.namespace), name, None)
    others = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    return next((o for o in others if not written(o) and form(o) == form(op)), None)


class Recorder(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, narrow: Any = None) -> None:
        """`narrow` is a type in which a kernel may hold what goes into and out of a product."""
        super().__init__()
        self.graph = Graph()
        self.memory = Memory(self.graph)
        self.narrow = narrow
        self.unlowered: dict[str, None] = {}
        self.leaks: dict[str, None] = {}
        self.reads: dict[str, None] = {}  # where Python gets what other floats would change
        self.open: list[Any] = []  # the operators that are being decomposed
        self.has_borrowed = False  # a decomposition of PyTorch's, or a composite that may use one
        self.kernel_type: Any = None  # of the 16-bit operator that one stands for now
        self.before_operator = lambda: None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import it

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not self.open:
            self.before_operator()
        if isinstance(op, torch._ops.HigherOrderOperator):
            return self.give_up(op, (), op(*args, **kwargs), "")
        name, operands = name_of(op), tensors_in((args, kwargs))
        targets = [bound(op, args, kwargs)[target.name] for target in written(op)]
        if op.has_kernel_for_dispatch_key(COMPOSITE) and self.is_only_composite(op):
            with self:
                return op._op_dk(COMPOSITE, *args, **kwargs)
        for tensor in filter(is_plain, operands):
            self.memory.adopt(tensor)
        if name in READERS:
            for tensor in operands:
                self.leak(tensor)
        if name in READERS | ALIASES or op.is_view or torch.Tag.inplace_view in op.tags:
            result = op(*args, **kwargs)
            # A real view of a complex or sparse tensor, whose storage was not followed.
            fresh = [x for x in tensors_in(result) if is_plain(x) and not self.memory.find(x)]
            if fresh:
                self.give_up(op, (), fresh, "its operand is not dense and real")
            return result
        if name in UNINITIALISED or torch.Tag.nondeterministic_seeded in op.tags and self.draws(op):
            return self.give_up(op, targets, op(*args, **kwargs))
        if op.namespace == "prims" and written(op):
            with self:
                return op.impl_aten(*args, **kwargs)
        if written(op) and not key_in(LOWERINGS, op) or written(op) and functional(op):
            return self.in_place(op, args, kwargs)
        result = op(*args, **kwargs)
        try:
            self.lower(op, args, kwargs, result)
        except NotLowered as lack:
            self.give_up(op, targets, result, str(lack))
        return result

    @staticmethod
    def is_only_composite(op: Any) -> bool:
        keys = ("CPU", "CompositeExplicitAutograd")
        has = torch._C._dispatch_has_kernel_for_dispatch_key
        return has(op.name(), COMPOSITE) and not any(has(op.name(), key) for key in keys)

    @staticmethod
    def draws(op: Any) -> bool:
        """Attention draws only with dropout, and says so itself."""
        return not (key_in(LOWERINGS, twin_of(op)) or key_in(COMPOSITES, twin_of(op)))

    def leak(self, tensor: Any, to_arrays: bool = False) -> None:
        """Python gets its elements, and what it makes of them is a constant to the reference."""
        storage = self.memory.find(tensor)
        if to_arrays and tensor.is_floating_point():  # which round as a compiler need not
            self.leaks[self.graph.label] = None
        if storage is None:
            return
        if storage.computed or tensor.is_floating_point():
            self.reads[self.graph.label] = None
        values = [storage.base, *(value for _, value in storage.writes)]
        rounded = storage.computed and tensor.is_floating_point()
        if rounded or not self.graph.unknown.isdisjoint(values):
            if self.open:
                raise NotLowered("it reads a computed number")
            undecided = not self.graph.unknown.isdisjoint(values)
            self.leaks[self.graph.label + " (undecided)" * undecided] = None

    @contextmanager
    def decomposing(self, op: Any) -> Iterator[None]:
        if self.open.count(op) > 1:
            raise NotLowered("")
        self.open.append(op)
        outer_type = self.kernel_type
        try:
            with self:
                yield
        except NotLowered:
            raise
        except Exception as error:
            raise NotLowered(f"its decomposition fails: {error}".partition("\n")[0]) from error
        finally:
            self.open.pop()
            self.kernel_type = outer_type

    def lower(self, op: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        results = pytree.tree_leaves(result)
        if not all(map(is_plain, tensors_in((args, kwargs, result)))):
            raise NotLowered("a tensor is not dense and real")
        if not any(tensor.numel() for tensor in tensors_in(result)):
            return
        if (twin := twin_of(op)) is not op:
            op, args, kwargs = twin, (), keywords_for(twin, op, bound(op, args, kwargs))
        values: Any = NotImplemented
        if rule := key_in(LOWERINGS, op):
            lowering = Lowering(self.graph, self.memory, results, self.narrow)
            values = rule(lowering, *bound(op, args, kwargs).values())
        if values is NotImplemented:
            values = self.decompose(op, args, kwargs, results)
        values = [values] if isinstance(values, str) else values
        computed = any(self.memory.adopt(t).computed for t in tensors_in((args, kwargs)))
        computed |= not getattr(rule, "is_exact", False)
        for tensor, value in zip(results, values, strict=False):
            if isinstance(tensor, Tensor):
                value = value or self.graph.undecided(self.graph.constant(to_array(tensor)))
                self.memory.write(tensor, self.rounded(value, tensor), computed)

    def rounded(self, value: str, tensor: Any) -> str:
        """A decomposition works in float32 where the 16-bit kernel may round at each step."""
        if self.kernel_type is None or tensor.dtype != torch.float32 or not tensor.numel():
            return value
        if tensor.abs().max() > torch.finfo(self.kernel_type).max / 2:
            return value
        return self.graph.cast(self.graph.cast(value, type_name(self.kernel_type)), "float32")

    def decompose(self, op: Any, args: Any, kwargs: dict[str, Any], results: list[Any]) -> Any:
        with self.decomposing(op):
            parts, own = NotImplemented, key_in(COMPOSITES, op)
            if not getattr(own, "is_wide", False):
                self.kernel_type = self.kernel_type or narrowest(tensors_in(results)[:1])
            if own:
                # Attention is a plain formula, and costs too much to judge twice.
                self.has_borrowed |= own is not composites.attention
                parts = own(*bound(op, args, kwargs).values())
            if name_of(op).startswith("_foreach_"):
                parts = composites.for_each(name_of(op).removeprefix("_foreach_"), *args, **kwargs)
            if parts is NotImplemented and op.namespace == "prims" and hasattr(op, "prim_impl"):
                parts = op.impl_aten(*args, **kwargs)
            if parts is NotImplemented and op in decomposition_table:
                self.has_borrowed = True
                parts = decomposition_table[op](*args, **kwargs)
            if parts is NotImplemented and op.has_kernel_for_dispatch_key(COMPOSITE):
                parts = op.decompose(*args, **kwargs)
            if parts is NotImplemented:
                raise NotLowered("")
        pairs = zip(pytree.tree_leaves(parts), results, strict=False)
        return [self.value_as(part, tensor) for part, tensor in pairs]

    def value_as(self, part: Any, tensor: Any) -> str:
        if not (isinstance(part, Tensor) and isinstance(tensor, Tensor)):
            return ""
        if part.numel() != tensor.numel():
            return ""
        value = self.memory.read(part)
        if part.shape != tensor.shape:
            value = self.graph.reshape(value, tensor.shape)
        same = part.dtype == tensor.dtype
        return value if same else self.graph.cast(value, type_name(tensor.dtype))

    def in_place(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        pure, names = functional(op), [target.name for target in written(op)]
        targets = tensors_in([bound(op, args, kwargs)[name] for name in names])
        lack, parts = "", None
        try:
            if pure is not None:
                with self.decomposing(op):
                    parts = pure(*args, **{k: v for k, v in kwargs.items() if k not in names})
        except NotLowered as error:
            lack = str(error)
        result = op(*args, **kwargs)
        if name_of(op).startswith("_foreach_"):
            # They leave this to the operators that they call, which under a mode skip it.
            torch.autograd.graph.increment_version(targets)
        if parts is None or not all(map(is_plain, targets)):
            return self.give_up(op, targets, result, lack)
        overlaps = any(Layout.of(target).overlaps_itself() for target in targets if target.numel())
        if overlaps and name_of(op) not in ("fill_", "zero_"):
            why = "it writes through a view that overlaps itself, which has no defined result"
            return self.give_up(op, targets, result, why)
        for part, target in zip(tensors_in(parts), targets, strict=True):
            value = self.value_as(part, target)
            value = value or self.graph.undecided(self.graph.constant(to_array(target)))
            self.memory.write(target, value, self.memory.adopt(part).computed)
        return result

    def give_up(self, op: Any, targets: Any, result: Any, why: str | None = None) -> Any:
        """Its results are undecided. Without `why`, that is their nature."""
        if why is not None and self.open:
            raise NotLowered(why or f"it needs {op}")
        if why is not None and tensors_in((result, targets)):
            note = f"{op} at {self.graph.label} is not lowered{f' ({why})' if why else ''}"
            self.unlowered[f"{note}, so what follows from it is undecided"] = None
        blank = why is None and name_of(op) in UNINITIALISED
        for tensor in tensors_in(targets):
            if tensor.is_complex() and tensor.layout == torch.strided:
                targets = [targets, torch.view_as_real(tensor.resolve_conj())]
        for tensor in filter(is_plain, tensors_in((result, targets))):
            value = self.graph.constant(to_array(torch.zeros_like(tensor) if blank else tensor))
            self.memory.write(tensor, self.graph.undecided(value, why is None and not blank))
        return result
