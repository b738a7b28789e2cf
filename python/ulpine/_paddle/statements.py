"""A Paddle program as lines of `paddle._C_ops`: its own if it is written so, or else its PIR's."""

from __future__ import annotations

import ast
import functools
import inspect
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import paddle

from .._tracing.loading import NotLowered, is_users
from .._tracing.script import spell_number
from .program import type_name

HERE = "paddle.framework._current_expected_place()"
CALL = re.compile(r"\bpaddle\.(?:_C_ops\.)?(\w+)\(")
ENDS = ("pd_op.fetch", "builtin.shadow_output")


@dataclass(frozen=True)
class Statement:
    text: str
    reads: tuple[str, ...]
    results: tuple[str, ...]
    label: str = ""
    index: int = 0
    prelude: tuple[str, ...] = ()  # lines that only name its constants and its lists

    @property
    def op(self) -> str:
        called = CALL.search(self.text)
        return called[1] if called else "assign"


def names_in(node: ast.AST, context: type) -> tuple[str, ...]:
    """But for a lambda's own."""
    if isinstance(node, ast.Lambda):
        own = {argument.arg for argument in node.args.args}
        return tuple(name for name in names_in(node.body, context) if name not in own)
    if isinstance(node, ast.Name):
        return (node.id,) * isinstance(node.ctx, context)
    found = (name for child in ast.iter_child_nodes(node) for name in names_in(child, context))
    return tuple(dict.fromkeys(found))


def statement_of(text: str, label: str) -> Statement:
    node = ast.parse(text).body[0]
    known = ("paddle", "float", "isinstance", "list", "tuple")
    reads = tuple(name for name in names_in(node, ast.Load) if name not in known)
    return Statement(text, reads, names_in(node, ast.Store), label)


def is_glue(line: Statement) -> bool:
    return line.op == "assign" or line.op == "full" and not line.reads


def joined(lines: Sequence[Statement], returned: Sequence[str]) -> list[Statement]:
    """Constants and lists join those that read them, and an unpacking joins what it unpacks."""
    statements: list[Statement] = []
    glue: dict[str, Statement] = {}
    makers: dict[str, int] = {}
    for line in lines:
        parts = [glue[name] for name in line.reads if name in glue]
        reads = [x for name in line.reads for x in (glue[name].reads if name in glue else [name])]
        prelude = [text for part in parts for text in (*part.prelude, part.text)]
        line = replace(line, reads=(*dict.fromkeys(reads),), prelude=(*dict.fromkeys(prelude),))
        unpacked = re.fullmatch(r"(?s)[^=]*,[^=]*= *(\w+)", line.text)
        if unpacked and unpacked[1] in makers:
            maker = statements[place := makers[unpacked[1]]]
            text, results = f"{maker.text}\n{line.text}", maker.results + line.results
            statements[place] = replace(maker, text=text, results=results)
            makers |= dict.fromkeys(line.results, place)
        elif is_glue(line) and not {*returned} & {*line.results}:
            glue |= dict.fromkeys(line.results, line)
        else:
            makers |= dict.fromkeys(line.results, len(statements))
            statements.append(replace(line, index=len(statements)))
    return statements


def own_statements(f: Any) -> tuple[list[str], list[Statement], list[str]] | None:
    """Parameters, statements and results, if it only assigns what `_C_ops` give, each name once."""
    forward = getattr(f, "forward", f)
    if getattr(f, "_forward_pre_hooks", None) or getattr(f, "_forward_post_hooks", None):
        return None
    try:
        lines, first = inspect.getsourcelines(forward)
        source = textwrap.dedent("".join(lines))
        definition: Any = ast.parse(source).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    if not isinstance(definition, ast.FunctionDef) or definition.decorator_list:
        return None
    *body, end = (node for node in definition.body if not isinstance(node, ast.Delete))
    if not isinstance(end, ast.Return) or not all(isinstance(x, ast.Assign) for x in body):
        return None
    results = getattr(end.value, "elts", [end.value])
    rows, file = source.splitlines(), Path(forward.__code__.co_filename).name
    texts = [textwrap.dedent("\n".join(rows[x.lineno - 1 : x.end_lineno])) for x in body]
    found = [
        statement_of(text, f"{file}:{first + node.lineno - 1}")
        for text, node in zip(texts, body, strict=True)
    ]
    parameters = [x.arg for x in definition.args.args if x.arg != "self"]
    names = [*parameters, *(name for each in found for name in each.results)]
    known, returned = set(names), [getattr(result, "id", "") for result in results]
    is_plain = all("_C_ops." in x.text or x.op in ("assign", "arange") for x in found)
    is_closed = known.issuperset([*returned, *(name for each in found for name in each.reads)])
    if not ("_C_ops." in source and is_plain and is_closed and len(known) == len(names)):
        return None
    return parameters, joined(found, returned), returned


@functools.cache
def signatures() -> dict[str, list[str]]:
    """The order of each operator's inputs and attributes, from the header that Paddle ships."""
    header = Path(paddle.__file__).parent / "include/paddle/phi/api/include/api.h"
    found = {}
    for name, rest in re.findall(r"PADDLE_API .*? (\w+)\((.*)\);", header.read_text()):
        rest = re.sub(r"\{[^}]*\}|<[^<>]*(<[^<>]*>)?>|\([^)]*\)", "", rest)
        words = [part.partition("=")[0].split()[-1] for part in rest.split(",") if part.strip()]
        found[name] = [word for word in words if word != "predefined_out"]
    return found


def spell_attribute(value: Any) -> str:
    if isinstance(value, paddle.base.core.DataType):
        return "None" if type_name(value) == "undefined" else f"paddle.{type_name(value)}"
    if isinstance(value, paddle.base.core.Place):
        return HERE
    return spell_number(value)


def label_of(op: Any, default: str) -> str:
    stack = "\n".join(op.attrs().get("op_callstack", ()))
    frames = [x for x in re.findall(r'File "(.*)", line (\d+)', stack) if is_users(x[0])]
    return f"{Path(frames[-1][0]).name}:{frames[-1][1]}" if frames else default


def call_text(op: Any, words: list[str]) -> str:
    name, attributes = op.name().partition(".")[2], op.attrs()
    if op.name() in ("builtin.combine", "builtin.split", "builtin.slice"):
        forms = {"combine": f"[{', '.join(words)}]", "split": words[0]}
        return forms.get(name) or f"{words[0]}[{attributes['index']}]"
    if name == "full_int_array":
        return spell_number(attributes["value"])
    if name in ("share_data", "share_data_"):
        return words[0]
    if name == "arange":
        return f"paddle.arange({', '.join(words)}, dtype={type_name(attributes['dtype'])!r})"
    if op.num_regions():
        raise NotLowered(f"Paddle's {name}, which branches on a tensor")
    name = name if name in signatures() and hasattr(paddle._C_ops, name) else name.rstrip("_")
    if name not in signatures():
        raise NotLowered(f"{op.name()}, which paddle._C_ops lacks")
    given = {
        key: spell_attribute(attributes[key]) for key in attributes.keys() & signatures()[name]
    }
    given |= dict(zip(op.get_input_names(), words, strict=False))
    if name in ("argmax", "argmin"):  # which take the arguments of paddle.argmax
        axis = "None" if attributes["flatten"] else given["axis"]
        return f"paddle._C_ops.{name}({words[0]}, {axis}, {given['keepdims']}, {given['dtype']})"
    return f"paddle._C_ops.{name}({', '.join(given.get(x, 'None') for x in signatures()[name])})"


def is_taken(op: Any) -> list[bool]:
    """In eager mode, an operator does not return its intermediate results."""
    hidden = op.get_output_intermediate_status() if op.name().startswith("pd_op.") else []
    return [not each for each in hidden] or [True] * op.num_results()


@dataclass
class Pir:
    inputs: dict[str, str]  # the variable for each name
    weights: dict[str, str]
    statements: list[Statement]
    results: list[str]


def read_pir(program: Any, outputs: Sequence[Any] | None, file: str) -> Pir:
    """Without `outputs`, those that it fetches."""
    names = paddle.autograd.backward_utils.ValueDict()
    pir, lines = Pir({}, {}, [], []), []
    for number, op in enumerate(program.global_block().ops):
        kind, attributes = op.name().partition(".")[2], op.attrs()
        words = [names[x] if x.initialized() else "None" for x in op.operands_source()]
        results = [
            f"{kind.rstrip('_')}_{number}" + f"_{i}" * (i > 0) for i in range(op.num_results())
        ]
        for value, name in zip(op.results(), results, strict=True):
            names[value] = name
        if op.name() in ENDS:
            pir.results += words
        elif kind in ("data", "feed"):
            pir.inputs[attributes["name"]] = results[0]
        elif kind == "parameter":
            pir.weights[attributes["parameter_name"]] = results[0]
        elif results:
            taken = [name for name, is_given in zip(results, is_taken(op), strict=True) if is_given]
            targets = ", ".join(taken) + "," * (op.name() == "builtin.split" and len(taken) == 1)
            label = label_of(op, f"{file}, operation {number}")
            lines.append(statement_of(f"{targets} = {call_text(op, words)}", label))
    if outputs is not None:
        pir.results = [names[value] for value in outputs]
    pir.statements = joined(lines, pir.results)
    return pir


def lines_of(statements: Sequence[Statement]) -> list[str]:
    texts = dict.fromkeys(text for each in statements for text in (*each.prelude, each.text))
    return [line for text in texts for line in text.splitlines()]
