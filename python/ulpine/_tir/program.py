"""A file of TVMScript, as syntax trees. docs/programs.md has its parts."""

from __future__ import annotations

import ast
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._program import InputError
from .._tracing.loading import blamed
from .._tracing.script import function
from .interpreter import ALLOCATIONS, CONCURRENT_LOOPS, called, declared, lacking, operation_of

IMPORTS = "import numpy as np\nimport tvm\nfrom tvm.script import tirx as T\n"
# Every program has these, so they tell nothing of a fault.
PLAIN = {"", "add", "sub", "mul", "neg", "lt", "le", "gt", "ge", "eq", "ne", "and", "or", "not"}


@dataclass
class Program:
    main: ast.FunctionDef
    steps: list[ast.stmt] = field(default_factory=list)
    passes: list[ast.expr] = field(default_factory=list)
    settings: list[ast.Tuple] = field(default_factory=list)  # each a key of CONFIG and its value

    def text(self) -> str:
        """With inputs that follow from the parameters' names."""
        text = f"{IMPORTS}\n\n{ast.unparse(self.main)}\n"
        if self.steps:
            text += function("schedule(sch)", "\n".join(map(ast.unparse, self.steps)).splitlines())
        text += function("inputs()", ["return [", *(f"    {x}," for x in self.drawn()), "]"])
        if self.passes:
            text += "\n\nPASSES = [\n" + "".join(f"    {ast.unparse(x)},\n" for x in self.passes)
            text += "]\n"
        if self.settings:
            pairs = (": ".join(map(ast.unparse, pair.elts)) for pair in self.settings)
            text += f"\n\nCONFIG = {{{', '.join(pairs)}}}\n"
        return text

    def has_blocks(self) -> bool:
        return any(isinstance(node, ast.With) for node in ast.walk(self.main))

    def drawn(self) -> list[str]:
        codes = []
        for parameter in self.main.args.args:
            dtype, shape = declared(parameter.annotation)
            low, high = (0, 2) if dtype == "bool" else (0 if dtype[0] == "u" else -9, 10)
            state = f"np.random.RandomState({zlib.crc32(parameter.arg.encode()) % 100})"
            codes.append(f"{state}.randint({low}, {high}, {shape}).astype('{dtype}')")
        return codes

    def drawn_inputs(self) -> list[Any]:
        return [eval(code, {"np": np}) for code in self.drawn()]

    def notable(self) -> list[tuple[str, ast.AST]]:
        """What a finding is named by, and its node. The likeliest cause comes last."""
        nodes = [x for each in self.main.body for x in ast.walk(each)]
        heads = {id(x) for each in nodes for x in heads_of(each)}
        named = [(operation_of(x)[0], x) for x in reversed(nodes) if id(x) not in heads]
        found = [(name, x) for name, x in named if name not in PLAIN]
        found.sort(key=lambda each: each[0].endswith(("div", "mod")))
        found += [(name, x) for x in reversed(nodes) if (name := construct_of(x))]
        found += [(ast.unparse(x.elts[0]).strip("'"), x) for x in self.settings]
        found += [(called(x).rpartition(".")[2], x) for x in self.passes]
        calls = [(called(getattr(x, "value", None)), x) for x in self.steps]
        return found + [(name.removeprefix("sch.") or "step", x) for name, x in calls]


def heads_of(node: ast.AST) -> list[ast.AST]:
    """Its calls that declare something, and compute nothing."""
    match node:
        case ast.For(iter=call) | ast.withitem(call):
            return [call]
        case ast.Assign(_, call) if called(call) in (*ALLOCATIONS, "axis.remap"):
            return [call]
    return []


def construct_of(node: ast.AST) -> str:
    match node:
        case ast.For(iter=call) if called(call) in ("unroll", *CONCURRENT_LOOPS):
            return called(call)
        case ast.For(iter=ast.Call(_, [_, _, _]) as call) if called(call) == "range":
            return "stepped_loop"
        case ast.Assign(_, call) if called(call) == "alloc_buffer":
            return "alloc_buffer"
    return {"If": "if", "While": "while", "AnnAssign": "let"}.get(type(node).__name__, "")


def read(text: str) -> tuple[Program, list[Any]]:
    """With its inputs. Of the file, only inputs() is run."""
    with blamed("it is no valid Python"):
        statements = ast.parse(text).body
    functions = {x.name: x for x in statements if isinstance(x, ast.FunctionDef)}
    if not {"main", "inputs"} <= functions.keys():
        raise InputError("it defines no PrimFunc main, or no inputs()")
    program = Program(functions["main"])
    program.steps = functions["schedule"].body if "schedule" in functions else []
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name("PASSES")], ast.List(passes)):
                program.passes = passes
            case ast.Assign([ast.Name("CONFIG")], ast.Dict(keys, values)):
                pairs = zip(keys, values, strict=True)
                program.settings = [ast.Tuple([k, v], ast.Load()) for k, v in pairs if k]
            case ast.Import() | ast.ImportFrom() | ast.FunctionDef() | ast.Expr(ast.Constant()):
                pass
            case _:
                raise lacking(statement)
    names: dict[str, Any] = {"np": np}
    with blamed("inputs() fails"):
        exec(ast.unparse(functions["inputs"]), names)
        inputs = [np.asarray(each) for each in names["inputs"]()]
    takes = [declared(parameter.annotation) for parameter in program.main.args.args]
    if [(each.dtype.name, [*each.shape]) for each in inputs] != takes or not takes:
        raise InputError("inputs() must return an array for each of main's buffers, as declared")
    return program, inputs
