"""Builds a lowering and writes it as ONNX, which needs no package. It knows no framework."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

OPSET = 26
OWN_DOMAIN = "ai.ulpine"
OWN_OPERATORS = {"Erfc", "Expm1", "FloorDiv", "Log1p", "LogCumSumExp", "LogSigmoid", "Rsqrt"}
TYPES = {
    **{"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7},
    **{"bool": 9, "float16": 10, "float64": 11, "uint32": 12, "uint64": 13, "bfloat16": 16},
    **{"float8_e4m3fn": 17, "float8_e4m3fnuz": 18, "float8_e5m2": 19, "float8_e5m2fnuz": 20},
    **{"uint4": 21, "int4": 22, "float4_e2m1fn": 23, "uint2": 25, "int2": 26},
}

Chunks = list[Any]  # of bytes, so that weights are not copied
Kinds = Sequence[tuple[str, Sequence[int]]]  # types and shapes


@dataclass
class Array:
    """`bits` is dense, and holds a type that numpy lacks as integers of its size."""

    dtype: str
    bits: np.ndarray[Any, Any]


def from_numpy(array: Any) -> Array:
    array = np.asarray(array, order="C")
    is_own = array.dtype.isbuiltin != 2  # and not one of ml_dtypes
    return Array(array.dtype.name, array if is_own else array.view(f"u{array.itemsize}"))


def placeholder(dtype: str, shape: Sequence[int]) -> Array:
    """For a declaration, in which a size of -1 is dynamic."""
    return Array(dtype, cast(Any, SimpleNamespace(shape=tuple(shape))))


@dataclass
class Node:
    op: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: Mapping[str, Any]
    name: str

    def reads(self) -> Iterator[str]:
        yield from self.inputs
        for body in self.attributes.values():
            if isinstance(body, Body):
                yield from (name for node in body.nodes for name in node.reads())


@dataclass
class Body:
    """Of a branch or a loop."""

    nodes: list[Node]
    inputs: dict[str, Array]
    outputs: dict[str, Array]


def varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    digits = bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes([*digits, number])


def message(*fields: tuple[int, Any]) -> Chunks:
    """Protobuf's encoding. A list is a message, or a run of bytes."""
    chunks: Chunks = []
    for number, value in fields:
        if isinstance(value, int):
            chunks.append(varint(number << 3) + varint(value))
        elif isinstance(value, float):
            chunks.append(varint(number << 3 | 5) + struct.pack("<f", value))
        else:
            parts = [value.encode(errors="replace")] if isinstance(value, str) else value
            chunks += [varint(number << 3 | 2) + varint(sum(map(len, parts))), *parts]
    return chunks


def each(number: int, values: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    return ((number, value) for value in values)


def attribute(name: str, value: Any) -> Chunks:
    if isinstance(value, Body):
        return message((1, name), (6, subgraph(value, {})), (20, 5))
    if isinstance(value, (list, tuple)):
        return message((1, name), *each(8, map(int, value)), (20, 7))
    field, kind = (
        (2, 1) if isinstance(value, float) else (4, 3) if isinstance(value, str) else (3, 2)
    )
    return message((1, name), (field, value), (20, kind))


def declaration(name: str, array: Array) -> Chunks:
    sizes = (message((1, size)) if size >= 0 else [] for size in array.bits.shape)
    shape = message(*each(1, sizes))
    return message((1, name), (2, message((1, message((1, TYPES[array.dtype]), (2, shape))))))


def initializer(name: str, array: Array) -> Chunks:
    raw = array.bits.reshape(-1).view(np.uint8).data
    return message(*each(1, array.bits.shape), (2, TYPES[array.dtype]), (8, name), (9, [raw]))


def operation(node: Node) -> Chunks:
    return message(
        *each(1, node.inputs),
        *each(2, node.outputs),
        (3, node.name),
        (4, node.op),
        *each(5, (attribute(*pair) for pair in node.attributes.items())),
        (7, OWN_DOMAIN if node.op in OWN_OPERATORS else ""),
    )


def live(nodes: Sequence[Node], outputs: Iterable[str]) -> tuple[list[Node], set[str]]:
    """With the values that those read."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.reads())
            kept.append(node)
    return kept[::-1], needed


def subgraph(body: Body, constants: Mapping[str, Array]) -> Chunks:
    return message(
        *each(1, map(operation, body.nodes)),
        (2, "lowering"),
        *each(5, (initializer(*pair) for pair in constants.items())),
        *each(11, (declaration(*pair) for pair in body.inputs.items())),
        *each(12, (declaration(*pair) for pair in body.outputs.items())),
    )


class Graph:
    """A value is its name."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.inputs: dict[str, Array] = {}
        self.outputs: dict[str, Array] = {}  # with what eager mode gave
        self.constants: dict[str, Array] = {}
        self.label = ""  # of the nodes that are added now
        self.unknown: set[str] = set()  # depend on an undecided value
        self.draws: list[str] = []
        self.dead_layer = ""  # the first that gives only zeros
        self.numbers = itertools.count()

    def ops(self, op: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        number = next(self.numbers)
        outputs = [f"{op}_{number}" + f"_{i}" * (i > 0) for i in range(count)]
        self.nodes.append(Node(op, inputs, outputs, attributes, self.label))
        if op == "RandomNormal" or not self.unknown.isdisjoint(inputs):
            self.unknown.update(outputs)
        return outputs

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.ops(op, 1, *inputs, **attributes)[0]

    def body(self, takes: Kinds, gives: Kinds, build: Callable[..., Sequence[str]]) -> Body:
        """Of the nodes that `build` adds. It gets the inputs, and returns the outputs."""
        outer, self.nodes = self.nodes, []
        try:
            inputs = {f"carried_{next(self.numbers)}": placeholder(*kind) for kind in takes}
            results = zip(build(*inputs), gives, strict=True)
            outputs = {self.op("Identity", x): placeholder(*kind) for x, kind in results}
            return Body(live(self.nodes, outputs)[0], inputs, outputs)
        finally:
            self.nodes = outer

    def constant(self, array: Array) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants[name] = array
        return name

    def literal(self, value: Any, dtype: str = "int64") -> str:
        return self.constant(Array(dtype, np.array(value, dtype, order="C")))

    def cast(self, value: str, dtype: str) -> str:
        # PyTorch and JAX give NaN or infinity where ONNX would saturate.
        narrow = {"saturate": 0} if dtype.startswith("float8") else {}
        return self.op("Cast", value, to=TYPES[dtype], **narrow)

    def bit_cast(self, value: str, dtype: str) -> str:
        return self.op("BitCast", value, to=TYPES[dtype])

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.op("Reshape", value, self.literal(list(shape)), allowzero=1)

    def expand(self, value: str, shape: Sequence[int]) -> str:
        return self.op("Expand", value, self.literal(list(shape)))

    def transpose(self, value: str, order: Sequence[int]) -> str:
        return value if list(order) == sorted(order) else self.op("Transpose", value, perm=order)

    def slice(self, value: str, axis: int, start: int, end: int, step: int = 1) -> str:
        return self.op("Slice", value, *(self.literal([n]) for n in (start, end, axis, step)))

    def undecided(self, value: str, random: bool = False) -> str:
        """The same numbers, of which the oracle then judges none. src/judge knows the label."""
        label = self.label
        self.label += "" if random else ", not known"
        draw = self.op("RandomNormal", shape=[1])
        self.label = label
        return self.op("Where", self.reshape(self.op("IsNaN", draw), []), value, value)

    def drawn(self, value: str) -> str:
        """Random, and taken as it is where a backend shows it."""
        name, value = f"drawn {next(self.numbers)}", self.undecided(value, random=True)
        self.nodes.append(Node("Identity", [value], [name], {}, self.label))
        self.draws.append(name)
        return name

    def output(self, name: str, value: str, eager: Array) -> None:
        self.nodes.append(Node("Identity", [value], [name], {}, self.label))
        self.outputs[name] = eager

    def save(self, path: Path) -> None:
        nodes, needed = live(self.nodes, self.outputs)
        constants = {name: array for name, array in self.constants.items() if name in needed}
        graph = subgraph(Body(nodes, self.inputs, self.outputs), constants)
        opsets = [message((1, ""), (2, OPSET)), message((1, OWN_DOMAIN), (2, 1))]
        with open(path, "wb") as file:
            file.writelines(message((1, 11), (7, graph), *each(8, opsets)))
