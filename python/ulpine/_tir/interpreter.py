"""Runs a PrimFunc from its text, without TVM.

It refuses whatever has no single right answer: overflow, a float that would round, an index out of
range, a read of unwritten memory, and a race. So the result holds for every schedule.
"""

from __future__ import annotations

import ast
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._tracing.loading import NotLowered

Thunk = Callable[[], Any]

# Wide integers leave room, as a simplifier may regroup their terms.
RANGES = {
    "bool": (0, 1),
    "int8": (-128, 127),
    "uint8": (0, 255),
    "int16": (-(2**15), 2**15 - 1),
    "int32": (-(2**22), 2**22),
    "uint32": (0, 2**22),
    "int64": (-(2**46), 2**46),
    "float32": (-2048, 2048),
}
FLOAT_STEPS = 16  # in a unit. Any 512 such floats then have an exact sum
MOST_TRIPS = 200_000


def truncdiv(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def shift_left(a: int, b: int) -> int:
    if a < 0 or not 0 <= b < 7:
        raise ArithmeticError
    return a << b


def shift_right(a: int, b: int) -> int:
    if not 0 <= b < 7:
        raise ArithmeticError
    return a >> b


ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "neg": operator.neg},
    **{"min": min, "max": max, "abs": abs},
}
ON_FLOATS: dict[str, Callable[..., Any]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
}
ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **{"floordiv": operator.floordiv, "floormod": operator.mod, "truncdiv": truncdiv},
    "truncmod": lambda a, b: a - truncdiv(a, b) * b,
    **{"shift_left": shift_left, "shift_right": shift_right},
    "bitwise_not": operator.invert,
    **{"bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor},
}
# TIR evaluates both sides.
ON_BOOLS: dict[str, Callable[..., Any]] = {
    "and": lambda *given: all(given),
    "or": lambda *given: any(given),
    "not": operator.not_,
    "likely": bool,
}
COMPARISONS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
SYMBOLS = {
    **{"Add": "add", "Sub": "sub", "Mult": "mul", "USub": "neg", "FloorDiv": "floordiv"},
    **{"Mod": "floormod", "LShift": "shift_left", "RShift": "shift_right", "Invert": "bitwise_not"},
    **{"BitAnd": "bitwise_and", "BitOr": "bitwise_or", "BitXor": "bitwise_xor", "And": "and"},
    **{"Or": "or", "Not": "not", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge", "Eq": "eq"},
    "NotEq": "ne",
}
ALLOCATIONS = ("alloc_buffer", "sblock_alloc_buffer")
CONCURRENT_LOOPS = ("parallel", "vectorized")


def lacking(node: ast.AST, why: str = "is beyond ulpine's interpreter of TVMScript") -> NotLowered:
    return NotLowered(f"`{ast.unparse(node).splitlines()[0][:80]}`, which {why}")


def called(node: ast.AST | None) -> str:
    """The function's name, without `T.`; empty if it is no call."""
    return ast.unparse(node.func).removeprefix("T.") if isinstance(node, ast.Call) else ""


def literal_of(node: ast.AST) -> tuple[str, Any] | None:
    """Its type and value, if it is a number."""
    dtype = "int32"
    if isinstance(node, ast.Call) and called(node) in RANGES and len(node.args) == 1:
        dtype, node = called(node), node.args[0]
    sign = 1
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        sign, node = -1, node.operand
    value: Any = getattr(node, "value", None)
    is_number = type(value) is int or (type(value) is float and dtype == "float32")
    return (dtype, sign * value) if is_number else None


def operation_of(node: ast.AST) -> tuple[str, list[ast.expr]]:
    """Its name and operands. The name is empty for a number, a variable or a load."""
    match node:
        case _ if literal_of(node):
            return "", []
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return SYMBOLS.get(type(op).__name__, "?"), [left, right]
        case ast.UnaryOp(op, operand):
            return SYMBOLS.get(type(op).__name__, "?"), [operand]
        case ast.BoolOp(op, values):
            return SYMBOLS[type(op).__name__], values
        case ast.Call(_, args, []):
            return called(node), args[1:] if called(node) == "Cast" else args
    return "", []


def items_of(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, (ast.Tuple, ast.List)) else [node]


def declared(call: Any) -> tuple[str, list[int]]:
    """The type and shape of a T.Buffer, or of an allocation."""
    match call:
        case ast.Call(_, [sizes, ast.Constant(str(dtype))], []) if dtype in RANGES:
            literals = [literal_of(size) for size in items_of(sizes)]
            if all(literals):
                return dtype, [each[1] for each in literals if each]
    raise lacking(call or ast.Name("a parameter without a type"))


def exact(value: Any, dtype: str, node: ast.AST) -> Any:
    low, high = RANGES[dtype]
    if not low <= value <= high or (type(value) is float and value * FLOAT_STEPS % 1):
        raise lacking(node, f"may round or overflow, as it is {value}")
    return value


@dataclass
class Variable:
    dtype: str
    value: Any = None  # a buffer's is a flat list
    shape: list[int] | None = None


Scope = dict[str, Variable]


@dataclass
class Accesses:
    """Which trips of a concurrent loop touch each element, and which elements are written."""

    trip: int = 0
    touched: dict[Any, set[int]] = field(default_factory=dict)
    written: set[Any] = field(default_factory=set)

    def races(self, element: Any, writes: bool) -> bool:
        trips = self.touched.setdefault(element, set())
        trips.add(self.trip)
        if writes:
            self.written.add(element)
        return element in self.written and len(trips) > 1


class Interpreter:
    """Turns each node into a closure, so that code which never runs is checked too."""

    def __init__(self) -> None:
        self.trips = itertools.count()
        self.concurrent: list[Accesses] = []
        self.types: dict[ast.AST, str] = {}

    def typed(self, node: ast.expr, scope: Scope, *allowed: str) -> Thunk:
        thunk = self.expression(node, scope)
        if self.types[node] not in allowed:
            raise lacking(node, f"is {self.types[node]} and not {allowed[0]}")
        return thunk

    def expression(self, node: ast.expr, scope: Scope) -> Thunk:
        if literal := literal_of(node):
            self.types[node], value = literal[0], exact(literal[1], literal[0], node)
            return lambda: value
        if isinstance(node, ast.Name) and node.id in scope and scope[node.id].shape is None:
            variable = scope[node.id]
            self.types[node] = variable.dtype
            return lambda: variable.value
        if isinstance(node, ast.Subscript):
            return self.load(node, scope)
        name, operands = operation_of(node)
        if name in ("Select", "if_then_else") and len(operands) == 3:
            test = self.typed(operands[0], scope, "bool")
            yes = self.expression(operands[1], scope)
            self.types[node] = self.types[operands[1]]
            no = self.typed(operands[2], scope, self.types[node])
            if name == "Select":
                return lambda: (no(), yes())[bool(test())]
            return lambda: yes() if test() else no()
        if not operands:
            raise lacking(node)
        thunks = [self.expression(operands[0], scope)]
        taken = self.types[operands[0]]
        thunks += [self.typed(each, scope, taken) for each in operands[1:]]
        function, dtype = meaning_of(node, name, taken)
        self.types[node] = dtype

        def evaluate() -> Any:
            values = [thunk() for thunk in thunks]
            try:
                return exact(function(*values), dtype, node)
            except (ArithmeticError, TypeError):
                raise lacking(node, f"is not defined for {values}") from None

        return evaluate

    def element(self, node: ast.Subscript, scope: Scope, writes: bool) -> tuple[Variable, Thunk]:
        buffer = scope.get(name := ast.unparse(node.value))
        indices = [self.typed(each, scope, "int32", "int64") for each in items_of(node.slice)]
        if buffer is None or buffer.shape is None or len(buffer.shape) != len(indices):
            raise lacking(node)
        axes = [*zip(indices, buffer.shape, strict=True)]

        def place() -> int:
            flat = 0
            for index, size in axes:
                if not 0 <= (value := index()) < size:
                    raise lacking(node, "is out of range")
                flat = flat * size + value
            for loop in self.concurrent:
                if loop.races((name, flat), writes):
                    raise lacking(node, "is in a race")
            return flat

        return buffer, place

    def load(self, node: ast.Subscript, scope: Scope) -> Thunk:
        buffer, place = self.element(node, scope, False)
        self.types[node] = buffer.dtype

        def read() -> Any:
            if (value := buffer.value[place()]) is None:
                raise lacking(node, "was never written")
            return value

        return read

    def body(self, statements: Sequence[ast.stmt], outer: Scope) -> Thunk:
        scope = dict(outer)
        thunks = [self.statement(each, scope) for each in statements]
        return lambda: [thunk() for thunk in thunks]

    def statement(self, node: ast.stmt, scope: Scope) -> Thunk:
        match node:
            case ast.Assign([ast.Subscript() as target], value):
                buffer, place = self.element(target, scope, True)
                stored = self.typed(value, scope, buffer.dtype)
                return lambda: buffer.value.__setitem__(place(), stored())
            case ast.Assign([ast.Name(name)], call) if called(call) in ALLOCATIONS:
                dtype, shape = declared(call)
                local = scope[name] = Variable(dtype, None, shape)
                return lambda: setattr(local, "value", [None] * math.prod(shape))
            case ast.AnnAssign(ast.Name(name), ast.Attribute(_, "let"), ast.expr() as value):
                bound = self.expression(value, scope)
                variable = scope[name] = Variable(self.types[value])
                return lambda: setattr(variable, "value", bound())
            case ast.If(test, body, orelse):
                holds = self.typed(test, scope, "bool")
                yes, no = self.body(body, scope), self.body(orelse, scope)
                return lambda: yes() if holds() else no()
            case ast.While(test, body, []):
                holds, trip = self.typed(test, scope, "bool"), self.counted(node, body, scope)
                return lambda: [trip() for _ in iter(lambda: bool(holds()), False)]
            case ast.For(orelse=[]):
                return self.loop(node, scope)
            case ast.With([item], body) if called(item.context_expr) == "sblock":
                return self.block(body, scope)
        raise lacking(node)

    def counted(self, loop: ast.stmt, body: Sequence[ast.stmt], scope: Scope) -> Thunk:
        run = self.body(body, scope)

        def trip() -> None:
            if next(self.trips) > MOST_TRIPS:
                raise lacking(loop, "runs too long")
            run()

        return trip

    def loop(self, node: ast.For, scope: Scope) -> Thunk:
        kind = called(node.iter)
        if kind not in ("grid", "range", "serial", "unroll", *CONCURRENT_LOOPS):
            raise lacking(node)
        assert isinstance(node.iter, ast.Call)
        given, names = node.iter.args, [ast.unparse(each) for each in items_of(node.target)]
        if node.iter.keywords or not given or len(names) != (len(given) if kind == "grid" else 1):
            raise lacking(node)
        bounds = [self.typed(given[0], scope, "int32", "int64")]
        bounds += [self.typed(each, scope, self.types[given[0]]) for each in given[1:]]
        if kind != "grid" and given[2:] and (literal_of(given[2]) or (0, 0))[1] < 1:
            raise lacking(node)
        variables = [Variable(self.types[given[0]]) for _ in names]
        trip = self.counted(node, node.body, scope | dict(zip(names, variables, strict=True)))

        def run() -> None:
            numbers = [bound() for bound in bounds]
            if kind != "grid" and numbers[0] > numbers[1] if numbers[1:] else numbers[0] < 0:
                raise lacking(node, "has a negative extent")
            ranges = map(range, numbers) if kind == "grid" else [range(*numbers)]
            accesses, outer = Accesses(), self.concurrent
            self.concurrent = [*outer, accesses] if kind in CONCURRENT_LOOPS else outer
            for point in itertools.product(*ranges):
                for variable, value in zip(variables, point, strict=True):
                    variable.value = value
                accesses.trip += 1
                trip()
            self.concurrent = outer

        return run

    def block(self, statements: list[ast.stmt], scope: Scope) -> Thunk:
        match statements[0]:
            case ast.Assign([names], ast.Call(_, [ast.Constant(str(kinds)), loops]) as call) if (
                called(call) == "axis.remap"
                and len(kinds) == len(items_of(names)) == len(items_of(loops))
                and all(ast.unparse(each) in scope for each in items_of(loops))
            ):
                axes = [scope[ast.unparse(each)] for each in items_of(loops)]
            case other:
                raise lacking(other)
        scope = scope | dict(zip(map(ast.unparse, items_of(names)), axes, strict=True))
        reduced = [axis for axis, kind in zip(axes, kinds, strict=True) if kind == "R"]
        match statements[1:]:
            case [ast.With([item], first), *rest] if called(item.context_expr) == "init":
                begin, go_on = self.body(first, scope), self.body(rest, scope)
                return lambda: (any(axis.value for axis in reduced) or begin(), go_on())
        return self.body(statements[1:], scope)


def meaning_of(node: ast.expr, name: str, taken: str) -> tuple[Callable[..., Any], str]:
    """For operands of that type: the function, and the type of its result."""
    match node:
        case ast.Call(_, [ast.Constant(str(dtype)), _]) if name == "Cast" and dtype in RANGES:
            return {"bool": bool, "float32": float}.get(dtype, int), dtype
    if name in COMPARISONS and taken != "bool":
        return COMPARISONS[name], "bool"
    own = ON_FLOATS if taken == "float32" else ON_INTEGERS
    table = ON_BOOLS if taken == "bool" else ON_NUMBERS | own
    if name not in table:
        raise lacking(node)
    return table[name], taken


def interpret(function: ast.FunctionDef, inputs: Sequence[Any]) -> tuple[list[Any], Interpreter]:
    """What each parameter holds in the end. Raises NotLowered."""
    scope = {}
    for parameter, array in zip(function.args.args, inputs, strict=True):
        dtype, shape = declared(parameter.annotation)
        values = [exact(each, dtype, ast.Name(parameter.arg)) for each in array.ravel().tolist()]
        scope[parameter.arg] = Variable(dtype, values, shape)
    interpreter = Interpreter()
    interpreter.body(function.body, scope)()
    results = [np.array(x.value, x.dtype).reshape(x.shape or []) for x in scope.values()]
    return results, interpreter
