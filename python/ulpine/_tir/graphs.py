"""A PrimFunc that TVM itself makes, by legalising and fusing a random graph of Relax."""

from __future__ import annotations

import ast
import math
import random
import re
from typing import Any

from .._tracing.loading import NotLowered
from .edits import settle_buffers
from .generate import TRIES, Letters, templates
from .interpreter import interpret
from .program import Program

# x is the last value, s its shape, and y any value. new() makes a parameter. a is an axis, r the
# number of axes after the second, c and d are small, and p and q may be 0.
OPERATORS = templates("""
nn.conv{r}d(x, new({c}, s[1], *[{d}] * {r}), {stride}, {p}, {dilation})
nn.conv{r}d(x, new(s[1], 1, *[{d}] * {r}), {stride}, {p}, groups=s[1])
nn.conv{r}d_transpose(x, new(s[1], {c}, *[{d}] * {r}), {stride}, {p})
nn.max_pool{r}d(x, [{c} + 1] * {r}, {stride}, {p}, ceil_mode={flag});  nn.relu(x)
nn.pad(x, {pads}, {border});  nn.pad(x, {pads});  matmul(x, new(s[-1], {c}))
matmul(new({c}, s[-2]), x);  concat([x, y], {a});  concat([x, new(*s), x], {a})
permute_dims(x, {order});  reshape(x, [-1, s[{a}]]);  reshape(x, s[::-1]);  expand_dims(x, {a})
take(x, new({c} + 1, dtype='int64'), {a}, {outside});  sum(x, {a}, {flag});  max(x, {a}, {flag})
min(x, {a}, True);  add(x, y);  subtract(y, x);  maximum(x, new(*s[{a}:]))
multiply(x, new(s[{a}], *[1] * (len(s) - {a} - 1)));  broadcast_to(x, [{c}, *s])
strided_slice(x, [{a}], [{p}], [s[{a}] - {q}], [{stride}]);  flip(x, {a});  repeat(x, {c}, {a})
tile(x, [{c}]);  triu(x, {p} - {q});  where(less(x, y), x, new(*s))
""")
MOST_ELEMENTS = 150
MOST_AXES = 4
# What the interpreter cannot read. The parser works out again what a block reads and writes.
RESPELLINGS = (
    (r"^ *T\.(reads|writes|func_attr|sblock_attr)\(.*", ""),
    (r"private=True, ", ""),
    (r'(alloc_buffer\([^"\n]*)\)$', r'\1, "float32")'),
    (r"axis\.spatial\(.*, (\w+)\)$", r'axis.remap("S", [\1])'),
    (r"\b\d{10,}", "2048"),  # where a maximum or a minimum starts
)


def fused_script(dice: random.Random, count: int) -> str:
    from tvm import relax

    builder, dtype = relax.BlockBuilder(), dice.choice(["float32", "float32", "int32", "int64"])
    parameters: list[Any] = []

    def new(*shape: int, dtype: str = dtype) -> Any:
        parameters.append(relax.Var(f"A{len(parameters)}", relax.TensorType(shape, dtype)))
        return parameters[-1]

    def grown(x: Any, y: Any) -> Any:
        shape = [*map(int, x.ty.shape)]
        choices: dict[str, Any] = {
            **dict.fromkeys("cd", (1, 2, 3)),
            **dict.fromkeys("pq", (0, 1)),
            **{"stride": (1, 2), "dilation": (1, 1, 2), "flag": (False, True)},
            **{"a": range(len(shape)), "r": [len(shape) - 2], "outside": ("wrap", "clip")},
            "border": ("reflect", "replicate", "circular"),
            "order": [dice.sample(range(len(shape)), len(shape))],
            "pads": [dice.choices((0, 0, 1), k=2 * len(shape))],
        }
        call = dice.choice(OPERATORS).format_map(
            Letters(lambda k, _: repr(dice.choice(choices[k])))
        )
        names = {**vars(relax.op), "x": x, "y": y, "s": shape, "new": new}
        result = builder.normalize(eval(call, names))
        sizes = [*map(int, result.ty.shape)]
        if min(sizes) < 1 or math.prod(sizes) > MOST_ELEMENTS or len(sizes) > MOST_AXES:
            raise ValueError("it is empty or too large")
        return builder.emit(result)

    rank = dice.randint(2, MOST_AXES)
    values = [new(*dice.choices((1, 2, 3), k=rank - 2), *dice.choices((2, 3, 4, 5), k=2))]
    with builder.function("fused", attrs={"Primitive": True}, private=True):
        with builder.dataflow():
            while len(values) <= count:
                known = len(parameters)
                try:
                    values.append(grown(values[-1], dice.choice(values)))
                except Exception:  # the operator does not suit these shapes
                    del parameters[known:]
            result = builder.emit_output(values[-1])
        fused = builder.emit_func_output(result, parameters)
    arguments = [relax.Var(each.name, each.ty) for each in parameters]
    with builder.function("main", arguments):
        builder.emit_func_output(builder.emit(fused(*arguments)))
    module = relax.transform.FuseTIR()(relax.transform.LegalizeOps()(builder.get()))
    return str(module["fused"].script())


def from_graph(dice: random.Random, parts: int) -> Program | None:
    """A graph that TVM fails to legalise is passed over: the tests that are graphs find that."""
    for _ in range(TRIES):
        try:
            text = fused_script(dice, dice.randint(2, max(parts, 2)))
        except Exception:
            continue
        for pattern, spelling in RESPELLINGS:
            text = re.sub(pattern, spelling, text, flags=re.MULTILINE)
        main: Any = ast.parse(text).body[0]
        try:
            settle_buffers(main)
            interpret(main, Program(main).drawn_inputs())
            return Program(main)
        except NotLowered:
            continue
    return None
