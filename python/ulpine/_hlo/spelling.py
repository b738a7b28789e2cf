"""Writes StableHLO's operations as calls of jax.lax, for a program in the user's own language."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .._tracing.loading import NotLowered
from .._tracing.script import Script, Store, function, spell_tuple
from .module import Block, Op, Value, constant_of
from .regions import combiner, halves

NAMES = {
    **{
        name: name
        for name in [
            "abs",
            "add",
            "atan2",
            "cbrt",
            "ceil",
            "clamp",
            "exp2",
            "floor",
            "is_finite",
            "log",
        ]
    },
    **{
        name: name
        for name in ["logistic", "rsqrt", "select", "sign", "sqrt", "tan", "tanh", "shift_left"]
    },
    **{name: name for name in ("shift_right_arithmetic", "shift_right_logical")},
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor", "not")},
    **{
        f"chlo.{n}": n
        for n in ["acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "sinh", "erf", "erfc"]
    },
    **{f"chlo.{n}": n for n in ["erf_inv", "lgamma", "digamma", "square"]},
    **{"cosine": "cos", "sine": "sin", "exponential": "exp", "exponential_minus_one": "expm1"},
    **{"log_plus_one": "log1p", "subtract": "sub", "multiply": "mul", "divide": "div"},
    **{"maximum": "max", "minimum": "min", "negate": "neg", "power": "pow", "remainder": "rem"},
    **{"popcnt": "population_count", "count_leading_zeros": "clz", "round_nearest_afz": "round"},
}
SCATTERS = {"replace": "", "add": "_add", "multiply": "_mul", "maximum": "_max", "minimum": "_min"}
TAKEN = r"(v|arg)\d+|f|jax|jnp|lax|np|inputs|float|VALUES|region_\d+"


def type_of(x: Value) -> str:
    return f"jnp.{x.dtype}"


def dimension_numbers(op: Op, kind: str, attribute: str, fields: str) -> str:
    axes = op.axes(kind, attribute)
    return ", ".join(str(tuple(getattr(axes, name))) for name in fields.split())


class Speller:
    def __init__(self, script: Script) -> None:
        self.store, self.regions = Store(), 0
        self.words: dict[Value, str] = {}
        for x, argument in script.arguments.items():
            title = argument.title
            if title.isidentifier() and not (
                re.fullmatch(TAKEN, title) or keyword.iskeyword(title)
            ):
                self.words[x] = title

    def word(self, x: Value) -> str:
        return self.words.get(x, x.name)

    def several(self, values: Sequence[Value]) -> str:
        return spell_tuple([*map(self.word, values)])

    def array(self, x: Value, values: Any, drawn: str = "") -> str:
        if values.size and not any(values.strides) and not drawn:
            number = self.store.spell(values[(0,) * values.ndim + (...,)])
            return (
                f"jnp.full({x.shape}, {number}, {type_of(x)})"
                if x.shape
                else f"{type_of(x)}({number})"
            )
        return f"jnp.array({self.store.spell(values, drawn)}, {type_of(x)})"

    def lines(self, ops: Sequence[Op]) -> Iterator[str]:
        for op in ops:
            if op.op == "constant" and not op.results[0].shape:
                self.words[op.results[0]] = self.array(op.results[0], constant_of(op))
                continue
            definitions: list[str] = []
            call = self.call(op, definitions)
            is_one = len(op.results) == 1 and op.op not in ("while", "case", "if", "sort", "reduce")
            targets = self.word(op.results[0]) if is_one else self.several(op.results)
            yield from [*definitions, f"{targets} = {call}"]

    def define(
        self, block: Block, lines: list[str], *groups: Sequence[Value], one: bool = False
    ) -> str:
        """A function with a tuple for each group of arguments. `one`: it returns no tuple."""
        self.regions += 1
        name, parameters = f"region_{self.regions}", [f"given_{i}" for i in range(len(groups))]
        body = [f"{self.several(x)} = {p}" for x, p in zip(groups, parameters, strict=True)]
        body += self.lines(block.ops)
        body.append(f"return {self.word(block.results[0]) if one else self.several(block.results)}")
        lines += [f"def {name}({', '.join(parameters)}):", *(f"    {line}" for line in body)]
        return name

    def call(self, op: Op, definitions: list[str]) -> str:
        words, out = [*map(self.word, op.operands)], op.results[0]
        given = ", ".join(words)

        def numbers(*names: str) -> str:
            return ", ".join(str(tuple(op.numbers(name))) for name in names)

        match op.op:
            case name if name in NAMES:
                return f"lax.{NAMES[name]}({given})"
            case "fma":
                return f"{words[0]} * {words[1]} + {words[2]}"
            case "constant":
                return self.array(out, constant_of(op))
            case "round_nearest_even":
                return f"jnp.round({given})"
            case "compare" if op.word("compare_type") != "TOTALORDER":
                return f"lax.{op.word('comparison_direction').lower()}({given})"
            case "convert":
                return f"{given}.astype({type_of(out)})"
            case "bitcast_convert":
                return f"lax.bitcast_convert_type({given}, {type_of(out)})"
            case "reduce_precision":
                bits = op.number("exponent_bits"), op.number("mantissa_bits")
                return f"lax.reduce_precision({given}, {bits[0]}, {bits[1]})"
            case "iota":
                axis = op.number("iota_dimension")
                return f"lax.broadcasted_iota({type_of(out)}, {out.shape}, {axis})"
            case "broadcast_in_dim":
                return (
                    f"lax.broadcast_in_dim({given}, {out.shape}, {numbers('broadcast_dimensions')})"
                )
            case "reshape":
                return f"{given}.reshape({out.shape})"
            case "transpose":
                return f"lax.transpose({given}, {numbers('permutation')})"
            case "reverse":
                return f"lax.rev({given}, {numbers('dimensions')})"
            case "slice":
                return f"lax.slice({given}, {numbers('start_indices', 'limit_indices', 'strides')})"
            case "concatenate":
                return f"lax.concatenate([{given}], {op.number('dimension')})"
            case "pad":
                sizes = map(
                    op.numbers, ("edge_padding_low", "edge_padding_high", "interior_padding")
                )
                return f"lax.pad({given}, {[*zip(*sizes, strict=True)]})"
            case "dynamic_slice":
                given = f"{words[0]}, {self.several(op.operands[1:])}, {out.shape}"
                return f"lax.dynamic_slice({given}, allow_negative_indices=False)"
            case "dynamic_update_slice":
                given = ", ".join([*words[:2], self.several(op.operands[2:])])
                return f"lax.dynamic_update_slice({given}, allow_negative_indices=False)"
            case "chlo.top_k":
                return f"lax.top_k({given}, {op.number('k')})"
            case "dot_general" if "algorithm" not in op.attributes:
                pairs = (
                    dimension_numbers(op, "Dot", "dot_dimension_numbers", f"lhs_{x} rhs_{x}")
                    for x in ("contracting_dimensions", "batching_dimensions")
                )
                axes = "(({}), ({}))".format(*pairs)
                return f"lax.dot_general({given}, {axes}, preferred_element_type={type_of(out)})"
            case "convolution" if not any(op.numbers("window_reversal")):
                return convolution(op, given)
            case "gather":
                return gather(op, words)
            case "scatter" if combiner(op.regions[0]) in SCATTERS:
                return scatter(op, words)
        return self.with_regions(op, definitions)

    def with_regions(self, op: Op, lines: list[str]) -> str:
        given = self.several(op.operands)
        if op.op == "while":
            condition = self.define(op.regions[0], lines, op.regions[0].arguments, one=True)
            body = self.define(op.regions[1], lines, op.regions[1].arguments)
            return f"lax.while_loop({condition}, {body}, {given})"
        if op.op in ("case", "if"):
            branches = ", ".join(self.define(block, lines) for block in op.regions)
            index = self.word(op.operands[0])
            return (
                f"lax.cond({index}, {branches})"
                if op.op == "if"
                else f"lax.switch({index}, [{branches}])"
            )
        if op.op == "sort":  # the comparator may be another, which the eager run then shows
            keys = len({*op.regions[0].reads()} & {*op.regions[0].arguments}) // 2
            return f"lax.sort({given}, {op.number('dimension', -1)}, num_keys={keys})"
        if op.op not in ("reduce", "reduce_window"):
            raise NotLowered(f"{op.op} in JAX")
        (values, starts), block = halves(op.operands), op.regions[0]
        name = NAMES.get(combiner(block))
        if name:
            given = f"{self.word(values[0])}, {self.word(starts[0])}, lax.{name}"
        else:
            body = self.define(block, lines, *halves(block.arguments))
            given = f"{self.several(values)}, {self.several(starts)}, {body}"
        if op.op == "reduce":
            call = f"lax.reduce({given}, {tuple(op.numbers('dimensions'))})"
            return f"[{call}]" if name else call
        rank = len(values[0].shape)
        names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
        sizes, strides, *dilations = (tuple(op.numbers(each, [1] * rank)) for each in names)
        settings = ", ".join(map(str, (sizes, strides, op.pairs("padding", rank), *dilations)))
        return f"lax.reduce_window({given}, {settings})" + "[0]" * (not name and len(values) == 1)


def convolution(op: Op, given: str) -> str:
    axes, rank = op.axes("Conv"), len(op.results[0].shape) - 2
    specs = [
        (axes.input_batch_dimension, axes.input_feature_dimension, *axes.input_spatial_dimensions),
        (axes.kernel_output_feature_dimension, axes.kernel_input_feature_dimension)
        + tuple(axes.kernel_spatial_dimensions),
        (
            axes.output_batch_dimension,
            axes.output_feature_dimension,
            *axes.output_spatial_dimensions,
        ),
    ]
    names = ("window_strides", "lhs_dilation", "rhs_dilation")
    strides, *dilations = (tuple(op.numbers(name, [1] * rank)) for name in names)
    settings = [strides, op.pairs("padding", rank), *dilations]
    settings += [f"lax.ConvDimensionNumbers{tuple(specs)}", op.number("feature_group_count")]
    settings += [op.number("batch_group_count"), f"preferred_element_type={type_of(op.results[0])}"]
    return f"lax.conv_general_dilated({given}, {', '.join(map(str, settings))})"


def promises(op: Op, mode: str) -> str:
    """`mode` is what StableHLO does with an index out of bounds, which an edit may make."""
    said = [name for name in ("indices_are_sorted", "unique_indices") if op.number(name)]
    return "".join(f", {name}=True" for name in said) + f', mode="{mode}"'


def gather(op: Op, words: list[str]) -> str:
    fields = "offset_dims collapsed_slice_dims start_index_map operand_batching_dims"
    axes = dimension_numbers(
        op, "Gather", "dimension_numbers", f"{fields} start_indices_batching_dims"
    )
    settings = f"lax.GatherDimensionNumbers({axes}), {tuple(op.numbers('slice_sizes'))}"
    return f"lax.gather({', '.join(words)}, {settings}{promises(op, 'clip')})"


def scatter(op: Op, words: list[str]) -> str:
    fields = "update_window_dims inserted_window_dims scattered_dims_to_operand_dims"
    fields += " input_batching_dims scatter_indices_batching_dims"
    axes = dimension_numbers(op, "Scatter", "scatter_dimension_numbers", fields)
    name = f"lax.scatter{SCATTERS[combiner(op.regions[0])]}"
    return f"{name}({', '.join(words)}, lax.ScatterDimensionNumbers({axes}){promises(op, 'drop')})"


def source_of(script: Script) -> tuple[str, Store]:
    """Raises NotLowered for an operation that jax.lax has no call for."""
    speller, given = Speller(script), script.arguments.items()
    body = [*speller.lines(script.statements), f"return {speller.several(script.results())}"]
    text = function(f"f({', '.join(map(speller.word, script.arguments))})", body)
    if donated := tuple(place for place, (_, each) in enumerate(given) if each.is_donated):
        text += f"\n\nf = jax.jit(f, donate_argnums={donated})\n"
    arrays = spell_tuple([speller.array(x, each.values, each.drawn) for x, each in given])
    text += function("inputs()", [f"return {arrays}"])
    head = "import jax\nimport jax.numpy as jnp\nimport numpy as np\nfrom jax import lax\n"
    values = [*script.arguments, *(x for op in script.statements for x in (*op.results, *op.reads))]
    if any(x.dtype.endswith("64") for x in values):
        head += '\njax.config.update("jax_enable_x64", True)\n'
    return speller.store.heading(head) + text, speller.store
