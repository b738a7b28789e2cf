"""A StableHLO module as plain values, with its calls inlined. MLIR's own parser reads it."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jax.extend.mlir import ir, passmanager
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters.mlir import make_ir_context

from .._program import InputError
from .._tracing.loading import NotLowered, is_users

BYTECODE = b"ML\xefR"
ELEMENTS = {"i1": "bool", "bf16": "bfloat16"}
ELEMENTS |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}
ELEMENTS |= {f"{u}i{n}": f"{u}int{n}" for u in ("", "u") for n in (2, 4, 8, 16, 32, 64)}
ELEMENTS |= {
    name: f"float{name[1]}_{name[2:].lower()}"
    for name in [
        "f4E2M1FN",
        "f8E3M4",
        "f8E4M3",
        "f8E4M3FN",
        "f8E4M3FNUZ",
        "f8E4M3B11FNUZ",
        "f8E5M2",
        "f8E5M2FNUZ",
        "f8E8M0FNU",
        "f6E2M3FN",
        "f6E3M2FN",
    ]
}
ELEMENTS |= {"complex<f32>": "complex64", "complex<f64>": "complex128"}
SPELLINGS = {dtype: name for name, dtype in ELEMENTS.items()}
DEEPEST_CALL = 100


class Value(NamedTuple):
    """`dtype` is numpy's name, or else MLIR's. What is no tensor has no shape."""

    name: str
    dtype: str
    shape: Any

    def type_text(self) -> str:
        if self.shape is None:
            return self.dtype
        return f"tensor<{'x'.join([*map(str, self.shape), SPELLINGS.get(self.dtype, self.dtype)])}>"


@dataclass(eq=False)
class Block:
    arguments: list[Value]
    ops: list[Op]
    results: list[Value]

    def reads(self) -> Iterator[Value]:
        """Its own values too."""
        yield from (value for op in self.ops for value in op.reads)
        yield from self.results

    def captures(self) -> list[Value]:
        own = {*self.arguments, *(value for op in self.ops for value in op.results)}
        return [value for value in self.reads() if value not in own]


@dataclass(eq=False)
class Op:
    kind: str  # as stablehlo.add
    operands: list[Value]
    results: list[Value]
    attributes: dict[str, Any] = field(default_factory=dict)  # MLIR's
    regions: list[Block] = field(default_factory=list)
    label: str = ""
    index: int = 0

    @property
    def op(self) -> str:
        return self.kind.removeprefix("stablehlo.")

    @property
    def reads(self) -> list[Value]:
        captured = (value for block in self.regions for value in block.captures())
        return [*self.operands, *captured]

    def number(self, name: str, default: Any = None) -> Any:
        """Or a flag, or a text."""
        return self.attributes[name].value if name in self.attributes else default

    def numbers(self, name: str, default: Any = ()) -> list[int]:
        return [*map(int, self.attributes.get(name, default))]

    def pairs(self, name: str, count: int) -> list[tuple[int, int]]:
        flat = self.numbers(name, [0] * 2 * count)
        return list(zip(flat[::2], flat[1::2], strict=True))

    def word(self, name: str) -> str:
        """Of an enumeration."""
        return str(self.attributes.get(name, "")).rstrip(">").rpartition(" ")[2]

    def axes(self, kind: str, name: str = "dimension_numbers") -> Any:
        return getattr(stablehlo, f"{kind}DimensionNumbers")(self.attributes[name])


def constant_of(op: Op) -> Any:
    """One that repeats a number is a view of that."""
    attribute, (_, dtype, shape) = op.attributes["value"], op.results[0]
    if re.fullmatch(r"bool|u?int(8|16|32|64)|float(16|32|64)", dtype):
        return np.asarray(attribute)
    # MLIR's bindings give no other type's numbers, but they print them exactly.
    text = str(attribute).removeprefix("dense<").rpartition("> :")[0]
    if text.startswith('"0x'):
        numbers = np.frombuffer(bytes.fromhex(text[3:-1]), dtype)
    else:
        numbers = np.array(
            [number_of(word, dtype) for word in re.findall(r"[^][, ]+", text)], dtype
        )
    return np.broadcast_to(numbers[0], shape) if numbers.size == 1 else numbers.reshape(shape)


def number_of(word: str, dtype: str) -> Any:
    if word.startswith("0x"):
        return np.array(int(word, 16), f"u{np.dtype(dtype).itemsize}").view(dtype)
    return np.array(float(word)).astype(dtype)


@functools.cache
def context() -> Any:
    stablehlo.register_stablehlo_passes()
    return make_ir_context()


def first_error(error: Any) -> str:
    for diagnostic in error.error_diagnostics[:1]:
        place = re.search(r'":(\d+):(\d+)', str(diagnostic.location))
        where = f"line {place[1]}, column {place[2]}: " if place and place[1] != "0" else ""
        return where + str(diagnostic.message).partition("\n")[0][:300]
    return str(error).partition("\n")[0]


def with_plain_constants(module: Any) -> Any:
    """A resource begins with four bytes for its alignment."""
    if "dense_resource<" not in module.operation.get_asm(large_resource_limit=8):
        return module
    text, _, resources = module.operation.get_asm(enable_debug_info=True).partition("{-#")
    blobs = dict(re.findall(r'(\S+): "0x\w{8}(\w*)"', resources))

    def plain(found: re.Match[str]) -> str:
        if found[1] not in blobs:
            raise InputError(f"it lacks the numbers of its constant {found[1]}")
        return f'dense<"0x{blobs[found[1]]}">'

    return ir.Module.parse(re.sub(r"dense_resource<([^>]+)>", plain, text), context())


def parse(source: str | Path) -> Any:
    """Text, or a file of text, of bytecode or of a portable artifact."""
    try:
        if isinstance(source, str):
            return ir.Module.parse(source, context())
        if (content := source.read_bytes()).startswith(BYTECODE) and b"vhlo" in content[:4096]:
            return stablehlo.deserialize_portable_artifact(context(), content)
        return with_plain_constants(ir.Module.parseFile(str(source), context()))
    except ir.MLIRError as error:
        raise InputError(f"it is not valid StableHLO: {first_error(error)}") from error
    except ValueError as error:
        raise InputError(f"it is not valid StableHLO: {error}") from error


def run_passes(module: Any, pipeline: str) -> None:
    try:
        passmanager.PassManager.parse(f"builtin.module({pipeline})", context()).run(
            module.operation
        )
    except ir.MLIRError as error:
        raise NotLowered(first_error(error)) from error


def functions_of(module: Any) -> dict[str, Any]:
    found = [op.operation for op in module.body.operations if op.operation.name == "func.func"]
    return {op.attributes["sym_name"].value: op for op in found if len(op.regions[0].blocks)}


def entry_of(module: Any) -> Any:
    """main, or else the only public function, which is renamed so."""
    functions = functions_of(module)
    if "main" in functions:
        return functions["main"]
    marks = {name: op.attributes.get("sym_visibility", "") for name, op in functions.items()}
    public = [name for name, mark in marks.items() if "private" not in str(mark)]
    if len(public) != 1:
        others = f", but {', '.join(public[:8])}" * bool(public)
        raise InputError(f"it has no function main{others}")
    functions[public[0]].attributes["sym_name"] = ir.StringAttr.get("main", context())
    return functions[public[0]]


def value_of(name: str, kind: Any) -> Value:
    """A dynamic size is -1."""
    if not isinstance(kind, ir.RankedTensorType):
        return Value(name, str(kind), None)
    element = str(kind.element_type)
    return Value(name, ELEMENTS.get(element, element), tuple(max(n, -1) for n in kind.shape))


def parameters_of(module: Any) -> list[Value]:
    arguments = entry_of(module).regions[0].blocks[0].arguments
    return [value_of(f"arg{i}", each.type) for i, each in enumerate(arguments)]


def donated_in(module: Any) -> list[bool]:
    attributes = entry_of(module).attributes
    if "arg_attrs" not in attributes:
        return [False] * len(parameters_of(module))
    marks = ("jax.buffer_donor", "tf.aliasing_output")
    return [any(mark in each for mark in marks) for each in attributes["arg_attrs"]]


def fix_shapes(module: Any, shapes: Sequence[Sequence[int]]) -> None:
    """Gives its arguments those, and works out all others that are dynamic."""
    given = [x._replace(shape=s) for x, s in zip(parameters_of(module), shapes, strict=True)]
    if not re.search(r"tensor<[\dx]*\?", module.operation.get_asm(large_elements_limit=8)):
        return
    types = ",".join(value.type_text() for value in given)
    first = f"stablehlo-refine-arguments{{types='{types}'}}," * bool(given)
    last = "func.func(stablehlo-canonicalize-dynamism,stablehlo-check-shape-assertions)"
    run_passes(module, f"{first}stablehlo-refine-shapes,{last}")


def label_of(location: Any) -> str:
    """The innermost frame that is the user's own."""
    frames = re.findall(r'"((?:[^"\\]|\\.)*)":(\d+):\d+', str(location))
    frames = [frame for frame in frames if frame[0] != "-" and is_users(frame[0])]
    own = [frame for frame in frames if "site-packages" not in frame[0]] or frames
    if not own:
        return ""
    name = re.sub(rb"\\([0-9A-F]{2})", lambda m: bytes([int(m[1], 16)]), own[0][0].encode())
    return f"{Path(name.decode(errors='replace')).name}:{own[0][1]}"


def flat(values: Sequence[Any]) -> list[Value]:
    return [x for each in values for x in (flat(each) if isinstance(each, list) else [each])]


class Reader:
    """A tuple is a list of values, and exists only here."""

    def __init__(self, module: Any) -> None:
        self.functions = functions_of(module)
        self.numbers = itertools.count()
        self.depth = 0

    def fresh(self, kind: Any) -> Value:
        value = value_of(f"v{next(self.numbers)}", kind)
        if -1 in (value.shape or ()):
            raise NotLowered(f"a shape that depends on values, as {kind} does")
        return value

    def block(self, source: Any, known: dict[Any, Any], label: str, given: Any = None) -> Block:
        arguments = given or [self.fresh(each.type) for each in source.arguments]
        known.update(zip(source.arguments, arguments, strict=True))
        block = Block(arguments, [], [])
        block.results = flat(self.inline(source, known, label, block.ops))
        return block

    def inline(self, source: Any, known: dict[Any, Any], label: str, ops: list[Op]) -> list[Any]:
        *body, end = (each.operation for each in source.operations)
        for op in body:
            results = self.read(op, known, label_of(op.location) or label, ops)
            known.update(zip(op.results, results, strict=True))
        return [known[each] for each in end.operands]

    def call(self, name: str, operands: list[Any], label: str, ops: list[Op]) -> list[Any]:
        if name not in self.functions:
            raise InputError(f"it calls {name}, which has no body")
        if self.depth == DEEPEST_CALL:
            raise InputError(f"{name} calls itself, which StableHLO does not allow")
        source = self.functions[name].regions[0].blocks[0]
        self.depth += 1
        results = self.inline(
            source, dict(zip(source.arguments, operands, strict=True)), label, ops
        )
        self.depth -= 1
        return results

    def read(self, op: Any, known: dict[Any, Any], label: str, ops: list[Op]) -> list[Any]:
        operands = [known[each] for each in op.operands]
        attributes = {name: op.attributes[name] for name in op.attributes}
        if op.name in ("func.call", "stablehlo.composite"):
            callee = attributes["callee" if op.name == "func.call" else "decomposition"]
            return self.call(callee.value, operands, label, ops)
        if op.name == "stablehlo.tuple":
            return [operands]
        if op.name == "stablehlo.get_tuple_element" and isinstance(operands[0], list):
            return [operands[0][attributes["index"].value]]
        target = getattr(attributes.get("call_target_name"), "value", "")
        if op.name == "sdy.sharding_constraint" or target == "Sharding":
            return operands
        attributes = {k: v for k, v in attributes.items() if not k.endswith(".sharding")}
        regions = [self.block(each.blocks[0], known, label) for each in op.regions]
        results = [self.fresh(each.type) for each in op.results]
        ops.append(Op(op.name, flat(operands), results, attributes, regions, label))
        return results


def read(module: Any, label: str = "") -> Block:
    """`label` is for operations that do not say where they came from."""
    source = entry_of(module).regions[0].blocks[0]
    block = Reader(module).block(source, {}, label, parameters_of(module))
    for index, op in enumerate(block.ops):
        op.index = index
    for op in reversed(block.ops):  # a constant has the line of what follows it
        label = op.label = op.label or label
    return block


def names(values: Sequence[Value]) -> str:
    return ", ".join(f"%{value.name}" for value in values)


def types(values: Sequence[Value]) -> str:
    return ", ".join(value.type_text() for value in values)


def declared(values: Sequence[Value], donated: Sequence[Value] = ()) -> str:
    mark = " {jax.buffer_donor = true}"
    return ", ".join(f"%{x.name}: {x.type_text()}{mark * (x in donated)}" for x in values)


def lines_of(block: Block, end: str) -> Iterator[str]:
    for op in block.ops:
        regions = ", ".join(
            "\n".join([f"{{ ^bb0({declared(b.arguments)}):", *lines_of(b, "stablehlo"), "}"])
            for b in op.regions
        )
        attributes = ", ".join(f'"{name}" = {value}' for name, value in op.attributes.items())
        yield (
            f"{names(op.results)} = " * bool(op.results)
            + f'"{op.kind}"({names(op.operands)})'
            + f" ({regions})" * bool(regions)
            + f" {{{attributes}}} : ({types(op.operands)}) -> ({types(op.results)})"
        )
    yield f'"{end}.return"({names(block.results)}) : ({types(block.results)}) -> ()'


def text_of(block: Block, donated: Sequence[Value] = ()) -> str:
    """A module, in MLIR's generic form."""
    head = f"func.func @main({declared(block.arguments, donated)}) -> ({types(block.results)}) {{"
    return "\n".join([head, *lines_of(block, "func"), "}"])


def alone(op: Op) -> Block:
    return Block(list(dict.fromkeys(op.reads)), [op], op.results)
