"""A program as straight-line Python, which bisect and reduce edit."""

from __future__ import annotations

import keyword
import re
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from .._tracing.loading import Call
from .._tracing.script import LONGEST_LITERAL, Statement, function, spell_tuple
from .memory import Layout
from .program import Program
from .statements import UNWRITTEN, Statements, eagerly, spell, spelt
from .tensors import Tensor, is_plain, storage_of, whole_storage

VALUES_FILE = "values.pt"


@dataclass(eq=False)
class Block:
    """A storage."""

    values: Any
    drawn: bool = False  # made-up numbers stand in for them


@dataclass(frozen=True)
class Argument:
    block: Block
    layout: Layout
    requires_grad: bool

    @staticmethod
    def of(tensor: Any, blocks: dict[Any, Block]) -> Argument:
        key = (storage_of(tensor), tensor.dtype)
        if key not in blocks:
            blocks[key] = Block(whole_storage(tensor).clone())
        return Argument(blocks[key], Layout.of(tensor), tensor.requires_grad)

    def tensor(self) -> Any:
        return self.block.values.as_strided(*self.layout)

    def is_base(self) -> bool:
        """Whether others that share its storage can be views of it, as they mostly are."""
        fills = self.layout.count == len(self.block.values) and self.tensor().is_contiguous()
        return fills and not self.requires_grad

    def with_values(self, tensor: Any) -> Argument:
        own = Argument.of(tensor, {})
        own.block.drawn = self.block.drawn
        return replace(own, requires_grad=self.requires_grad)


@dataclass
class Script:
    statements: list[Statement]
    outputs: list[str]
    calls: list[dict[str, Any]]  # an Argument or a number for each parameter
    gradients: bool = True
    # For each call, the variables of its arguments and results, by the program's names for them.
    origins: list[dict[str, str]] = field(default_factory=list)

    def parameters(self) -> list[str]:
        read = {name for statement in self.statements for name in statement.reads}
        return [name for name in self.calls[0] if name in read or name in self.outputs]

    def arguments(self) -> dict[Argument, str]:
        """Each with a name for its variable."""
        found: dict[Argument, str] = {}
        for number, call in enumerate(self.calls):
            for name in self.parameters():
                if isinstance(call[name], Argument):
                    found.setdefault(call[name], name + f"_{number + 1}" * (number > 0))
        return found

    def is_made_up(self) -> bool:
        return all(argument.block.drawn for argument in self.arguments())

    def is_alone(self, argument: Argument) -> bool:
        """Whether it has its storage to itself, and fills it."""
        layout = argument.layout
        sharers = [each for each in self.arguments() if each.block is argument.block]
        fills = layout.count == len(argument.block.values) and layout.dense_order() is not None
        return fills and len(sharers) == 1

    def source(self) -> tuple[str, list[Any]]:
        """With the tensors that it reads from VALUES_FILE."""
        stored: list[Any] = []
        lines, bases = [], {}
        for argument, name in sorted(self.arguments().items(), key=lambda x: not x[0].is_base()):
            block, (shape, strides, offset) = argument.block, argument.layout
            if self.is_alone(argument) or argument.is_base() and block not in bases:
                bases[block] = name
                order = argument.layout.dense_order() or []
                text = spell_block(block, tuple(shape[axis] for axis in order), stored)
                if order != sorted(order):
                    text += f".permute{tuple(map(order.index, range(len(order))))}"
            else:
                if block not in bases:
                    bases[block] = f"{name}_base"
                    whole = spell_block(block, (len(block.values),), stored)
                    lines.append(f"{bases[block]} = {whole}")
                text = f"{bases[block]}.as_strided({shape}, {strides}, {offset})"
            lines.append(f"{name} = {text}" + ".requires_grad_()" * argument.requires_grad)
        names = self.arguments()
        calls = [
            spell_tuple(
                [names.get(call[name]) or spell(call[name], str) for name in self.parameters()]
            )
            for call in self.calls
        ]
        start = ["torch.manual_seed(0)"]
        if stored:
            start.append(f'values = torch.load(Path(__file__).parent / "{VALUES_FILE}")')
        body = [*(each.text for each in self.statements), f"return {spell_tuple(self.outputs)}"]
        head = "from pathlib import Path\n" * bool(stored)
        head += "import torch\n" + "import torch.nn.functional as F\n" * ("F." in "".join(body))
        head += "\ntorch.set_grad_enabled(False)\n" * (not self.gradients)
        return (
            head
            + function(f"f({', '.join(self.parameters())})", body)
            + function("inputs(dtype=None)", [*start, *lines, f"return [{', '.join(calls)}]"])
        ), stored


def spell_block(block: Block, shape: tuple[int, ...], stored: list[Any]) -> str:
    values = block.values.reshape(shape)
    kind = "" if values.dtype in (torch.float32, torch.int64) else f", dtype={values.dtype}"
    if values.numel() == 0 or block.drawn and values.is_floating_point():
        text = f"torch.randn({shape})" + f".to({values.dtype})" * (values.dtype != torch.float32)
    elif block.drawn:
        text = f"torch.randint({int(values.min())}, {int(values.max()) + 1}, {shape}{kind})"
    elif values.numel() <= LONGEST_LITERAL:
        text = f"torch.tensor({spell(values.tolist(), str)}{kind})"
    else:
        text = f"values[{len(stored)}].clone()"
        stored.append(values.cpu())
    text += f".to({str(values.device)!r})" * (values.device.type != "cpu")
    return text + ".to(dtype=dtype)" * values.is_floating_point()


class Scribe(Statements):
    """Writes a Script for each call."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.program = program
        self.blocks: dict[Any, Block] = {}
        self.given: dict[str, Any] = {}
        self.is_whole = True

    def meet(self, tensor: Any, wish: str = "") -> str:
        name = super().meet(tensor)
        if self.is_free(wish):
            name = self.names[tensor] = wish
        self.is_whole &= is_plain(tensor)
        if self.is_whole:
            self.given[name] = Argument.of(tensor, self.blocks)
        return name

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(func, types, args, kwargs)
        if func is Tensor.size and len(args) == 2 and len(self.program.calls) > 1:
            name = self.names[args[0]]
            return spelt(result, f"{name}.size({args[1]!r})", (name,))
        return result

    def is_free(self, name: str) -> bool:
        taken = re.fullmatch(r"[vx]\d+|torch|F|values|dtype|float|slice|.*_(\d+|base)", name)
        return name.isidentifier() and not (taken or keyword.iskeyword(name))

    def with_spelt_numbers(self, call: Call) -> Call:
        args = list(call.args)
        for place, value in enumerate(args):
            others = [each.args[place : place + 1] for each in self.program.calls]
            if type(value) in (int, float) and any(repr(x) != repr((value,)) for x in others):
                name = f"number{place}"
                self.given[name], args[place] = value, spelt(value, name, (name,))
        return Call(tuple(args), call.kwargs)

    def write(self, call: Call) -> Script | None:
        self.begin_call()
        self.given = {}
        held = {**self.program.arguments(call), **self.program.state()}
        origin = {
            path: self.names.get(tensor) or self.meet(tensor, path)
            for path, tensor in held.items()
            if isinstance(tensor, Tensor)
        }
        call = self.with_spelt_numbers(call)
        with eagerly(), self, torch.set_grad_enabled(self.gradients):
            result = self.program.f(*call.args, **call.kwargs)
        returned = self.returned(result)
        if not self.is_whole or any(UNWRITTEN in line.text for line in self.lines):
            return None
        origin |= {path: f"output[{i}]" for i, path in enumerate(returned)}
        return Script(self.lines, [*returned.values()], [self.given], self.gradients, [origin])


def script_of(scribe: Scribe, call: int = 0) -> Script | None:
    """Of all calls if they run the same statements, or else of that one."""
    program = scribe.program
    scripts = [script for each in program.calls if (script := scribe.write(each))]
    if len(scripts) < len(program.calls):
        return None
    first = scripts[0]
    if any(
        (each.statements, each.outputs) != (first.statements, first.outputs) for each in scripts
    ):
        return scripts[call]
    calls, origins = [each.calls[0] for each in scripts], [each.origins[0] for each in scripts]
    return replace(first, calls=calls, origins=origins)
