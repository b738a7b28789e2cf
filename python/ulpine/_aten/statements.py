"""Notes each call of a PyTorch function, as a line of Python and with the user's line."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from .._tracing.loading import users_file
from .._tracing.script import Statement
from .program import Program
from .tensors import Tensor, leaves

NAMESPACES = {"F": torch.nn.functional, "torch": torch, "torch.linalg": torch.linalg}
NAMESPACES |= {"torch.special": torch.special, "torch._C._nn": torch._C._nn}
# The elements leave PyTorch without an operator.
EXITS = {"numpy", "tolist", "__array__", "__dlpack__", "data_ptr"}
UNWRITTEN = "NotImplemented"  # stands for an operand that Python cannot spell


class Spelt:
    """A number that differs between calls, which remembers how it was worked out."""

    text: str
    reads: tuple[str, ...]


class SpeltFloat(Spelt, float):
    pass


class SpeltInt(Spelt, int):
    pass


def spelt(number: Any, text: str, reads: tuple[str, ...]) -> Any:
    result = SpeltInt(number) if isinstance(number, int) else SpeltFloat(number)
    result.text, result.reads = text, reads
    return result


def add_arithmetic(name: str, sign: str) -> None:
    def apply(a: Any, b: Any) -> Any:
        if not (isinstance(a, (int, float)) and isinstance(b, (int, float))):
            return NotImplemented
        texts = [getattr(x, "text", f"({x})" if x < 0 else x) for x in (a, b)]
        reads = getattr(a, "reads", ()) + getattr(b, "reads", ())
        return spelt(
            getattr(operator, name)(a.real, b.real), f"({texts[0]} {sign} {texts[1]})", reads
        )

    setattr(Spelt, f"__{name}__", apply)
    setattr(Spelt, f"__r{name}__", lambda b, a: apply(a, b))


for _pair in ("add +", "sub -", "mul *", "truediv /", "floordiv //", "mod %", "pow **"):
    add_arithmetic(*_pair.split())


def spell(value: Any, name_of: Callable[[Any], str], in_index: bool = False) -> str:
    if isinstance(value, (Tensor, Spelt)):
        return name_of(value)
    if isinstance(value, slice):
        parts = [spell(part, name_of) for part in (value.start, value.stop, value.step)]
        short = ":".join(parts).replace("None", "").removesuffix(":")
        return short if in_index else f"slice({', '.join(parts)})"
    if isinstance(value, list):
        return f"[{', '.join(spell(item, name_of) for item in value)}]"
    if isinstance(value, tuple):
        items = ", ".join(spell(item, name_of, in_index) for item in value) + "," * (
            len(value) == 1
        )
        return items if in_index and value else f"({items})"
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    if isinstance(value, torch.device):
        return repr(str(value))
    plain = (bool, int, str, type(None), torch.dtype, torch.layout, torch.memory_format)
    return "..." if value is ... else repr(value) if type(value) in plain else UNWRITTEN


def spell_call(func: Any, name: str, args: Any, kwargs: Any, name_of: Callable[[Any], str]) -> str:
    if name in ("__getitem__", "__setitem__"):
        target = f"{spell(args[0], name_of)}[{spell(args[1], name_of, True)}]"
        return " = ".join([target, *(spell(value, name_of) for value in args[2:])])
    words = [spell(value, name_of) for value in args]
    if func.__name__ == "__get__":
        return f"{words[0]}.{name}"
    words += [f"{key}={spell(value, name_of)}" for key, value in kwargs.items()]
    if isinstance(func, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return f"torch.ops.{func}({', '.join(words)})"
    for prefix, namespace in NAMESPACES.items():
        for short in (name, name.partition("_")[2]):  # special_erfcx is torch.special.erfcx
            if getattr(namespace, short, None) is func:
                return f"{prefix}.{short}({', '.join(words)})"
    if args and isinstance(args[0], Tensor) and hasattr(Tensor, name):
        return f"{words[0]}.{name}({', '.join(words[1:])})"
    return UNWRITTEN


def eagerly() -> AbstractContextManager[Any]:
    """For a program that calls torch.compile itself. Importing that takes seconds."""
    is_imported = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if is_imported else nullcontext()


class Statements(TorchFunctionMode):
    """A subclass is told of each statement. `lines` are those of the current call."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.gradients = program.gradients
        owner = getattr(program.f, "__self__", program.f)
        modules = owner.named_modules() if isinstance(owner, torch.nn.Module) else ()
        self.paths = {id(module): path for path, module in modules}
        self.all: dict[tuple[int, str, str], Statement] = {}  # calls that are alike share theirs
        self.begin_call()

    def begin_call(self) -> None:
        self.lines: list[Statement] = []
        self.names = WeakIdKeyDictionary()
        self.variables = 0

    def fresh_name(self, tensor: Any, stem: str) -> str:
        self.variables += 1
        name = self.names[tensor] = f"{stem}{self.variables}"
        return name

    def meet(self, tensor: Any) -> str:
        """Names a tensor that no statement made."""
        return self.fresh_name(tensor, "x")

    def before(self, statement: Statement, operands: Any) -> None:
        pass

    def after(self, statement: Statement, results: list[Any]) -> None:
        pass

    def place(self) -> str:
        """As "net.py:12 in layer1.conv"."""
        frame: Any = sys._getframe()
        line = module = ""
        while frame and frame.f_code.co_name != "make_call" and not (line and module):
            if not line and (file := users_file(frame)):
                line = f"{file}:{frame.f_lineno}"
            if not module and frame.f_code.co_name == "forward":
                module = self.paths.get(id(frame.f_locals.get("self")), "")
            frame = frame.f_back
        return (line or "forward") + (module and f" in {module}")

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, reads = kwargs or {}, list[str]()

        def name_of(value: Any) -> str:
            if isinstance(value, Spelt):
                reads.extend(value.reads)
                return value.text
            reads.append(self.names.get(value) or self.meet(value))
            return reads[-1]

        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        text = spell_call(func, name, args, kwargs, name_of)
        key = (
            len(self.lines),
            name.partition(".")[0].removeprefix("__").removesuffix("__"),
            self.place(),
        )
        index = self.all[key].index if key in self.all else len(self.all)
        self.before(Statement(text, (), (), *key[1:], index), args if name in EXITS else ())
        result = func(*args, **kwargs)
        parts = list(result) if isinstance(result, (list, tuple)) else [result]
        results = [part for part in parts if isinstance(part, Tensor)]
        acts = result is None and reads and func.__name__ not in ("__get__", "__set__")
        if not (results or acts):
            return result
        names = [self.fresh_name(x, "v") if isinstance(x, Tensor) else "_" for x in parts]
        if results:
            comma = "," * (len(parts) == 1 and parts[0] is not result)
            text = f"{', '.join(names)}{comma} = {text}"
        if self.gradients and not torch.is_grad_enabled():
            text = f"with torch.no_grad(): {text}"
        made = tuple(each for each in names if each != "_")
        self.lines.append(Statement(text, tuple(reads), made, *key[1:], index))
        self.all.setdefault(key, self.lines[-1])
        self.after(self.lines[-1], results)
        return result

    def returned(self, result: Any) -> dict[str, str]:
        """The variable of each tensor in it, by its path."""
        found = [(path, x) for path, x in leaves("output", result) if isinstance(x, Tensor)]
        return {path: self.names.get(x) or self.meet(x) for path, x in found}
