"""Runs the user's file, and says where in it something failed."""

from __future__ import annotations

import functools
import inspect
import os
import random
import re
import sys
import sysconfig
import traceback
import types
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._program import InputError

EFFECTS = "effects"
MODULE_NAME = "ulpine_program"
PACKAGE = Path(__file__).parents[1]
OURS = (
    str(PACKAGE) + os.sep,
    str(PACKAGE.parents[1] / "workers") + os.sep,
    os.path.join(sysconfig.get_path("stdlib"), "contextlib.py"),
    "<",
)


real_path = functools.cache(os.path.realpath)  # a build folder links to the workers


class NotLowered(Exception):
    """The reference has no way to say this."""


@dataclass
class Call:
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(given: Any) -> Call:
        if isinstance(given, Mapping):
            return Call((), dict(given))
        return Call(tuple(given) if isinstance(given, (list, tuple)) else (given,))

    def named(self, f: Any) -> list[tuple[str, Any]]:
        """Each argument, by the name of its parameter."""
        try:
            found = inspect.signature(getattr(f, "forward", f)).parameters.values()
            names = [p.name for p in found if p.kind <= p.POSITIONAL_OR_KEYWORD]
        except (TypeError, ValueError):
            names = []
        names += [f"argument_{i}" for i in range(len(names), len(self.args))]
        return [*zip(names, self.args, strict=False), *self.kwargs.items()]


def call_prefix(number: int, count: int) -> str:
    return f"call {number + 1}: " if count > 1 else ""


def input_title(name: str) -> str:
    """The lowering's other names are not the user's to take."""
    return "argument " * name.startswith(("output", EFFECTS)) + name


def is_users(file: str) -> bool:
    frameworks = (sys.modules.get(name) for name in ("torch", "jax", "paddle"))
    folders = (os.path.dirname(str(each.__file__)) + os.sep for each in frameworks if each)
    return not file.startswith((*OURS, *folders)) and not real_path(file).startswith(OURS)


def users_file(frame: types.FrameType) -> str:
    """The name of the frame's file, if that is not the framework's or ours."""
    file = frame.f_code.co_filename
    if file == "<dynamic-code>":  # as cloudpickle calls it
        file = frame.f_globals.get("__file__", "cell")
    return Path(file).name if is_users(file) else ""


def failure(what: str, error: BaseException) -> InputError:
    """One line, with the user's line."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [f" at {file}:{line}" for frame, line in frames if (file := users_file(frame))]
    place = "".join(lines[-1:])
    lines = str(error).strip().splitlines() or [""]
    if lines[0].startswith("In transformed code"):  # Paddle's, with a stack of its own
        lines = re.findall(r"(?m)^\s*\w+Error: (.*)", str(error)) or lines[-1:]
    words = lines[0].strip()[:300]
    return InputError(f"{what}{place}: {type(error).__name__}: {words}")


@contextmanager
def blamed(what: str) -> Iterator[None]:
    """Any error in it is the program's."""
    try:
        yield
    except (InputError, NotLowered):
        raise
    except (Exception, SystemExit) as error:
        raise failure(what, error) from error


def seed_python(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)


def run_file(path: Path) -> dict[str, Any]:
    module = sys.modules[MODULE_NAME] = types.ModuleType(MODULE_NAME)
    names = vars(module)
    names["__file__"] = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(path.read_bytes(), str(path), "exec"), names)
    return names


def are_calls(given: Any) -> bool:
    """Whether inputs() gave several calls, and not the arguments of one."""
    return isinstance(given, list) and all(isinstance(each, (tuple, dict)) for each in given)


def calls_of(names: Mapping[str, Any], otherwise: str = "") -> list[Call]:
    """`otherwise` is what the file might have defined instead."""
    if not (callable(names.get("f")) and callable(names.get("inputs"))):
        lacks = f"neither f and inputs(), nor {otherwise}" if otherwise else "no f and inputs()"
        raise InputError(f"it defines {lacks}")
    given = names["inputs"]()
    if are_calls(given) and not given:
        raise InputError("inputs() returns no call")
    return [Call.of(each) for each in (given if are_calls(given) else [given])]


def load_function(job: Mapping[str, Any]) -> tuple[Any, list[Call]]:
    """Runs the file afresh."""
    os.chdir(job["folder"])
    seed_python(job["seed"])
    with blamed("it cannot be loaded"):
        names = run_file(Path(job["file"]))
        calls = calls_of(names)
    return names["f"], calls


def changed_arguments(titles: Sequence[str], given: Sequence[Any], after: Sequence[Any]) -> Any:
    """The effects of a program that should write to none. `after` has None for a donated one."""
    triples = zip(titles, given, after, strict=True)
    changed = [t for t, x, y in triples if y is not None and x.tobytes() != y.tobytes()]
    return np.frombuffer(
        "".join(["\n", *(f"{t} is changed\n" for t in changed)]).encode(), np.uint8
    )
