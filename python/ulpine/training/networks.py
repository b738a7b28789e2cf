"""The built-in network's plan and first weights, and the user's own model."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .operators import ACTIVATIONS, Swap, canonical
from .plan import MissingKernel, Plan, Refused, explain

LEAK = 0.01  # the frameworks' defaults for leaky_relu differ
MODULE = "ulpine_user_model"


def activation_of(plan: Plan) -> str:
    if not plan.activation:
        named = (name for name in map(canonical, plan.operators) if name in ACTIVATIONS)
        return next(named, "selu")
    if canonical(plan.activation) not in ACTIVATIONS:
        raise Refused(
            f'the built-in network has no activation "{plan.activation}"',
            f"choose from {', '.join(ACTIVATIONS)}",
        )
    return canonical(plan.activation)


def first_weights(shape: tuple[int, ...], outputs: int, seed: int) -> dict[str, np.ndarray]:
    """For two 3x3 convolutions, each with a 2x2 max pool, and two dense layers.

    They are drawn here, in PyTorch's layout, so that every framework starts from the same ones.
    """
    channels, height, width = shape
    pooled = 32 * math.ceil(height / 4) * math.ceil(width / 4)
    shapes = {
        "conv1": (16, channels, 3, 3),
        "conv2": (32, 16, 3, 3),
        "dense1": (64, pooled),
        "dense2": (outputs, 64),
    }
    random = np.random.default_rng([seed, 2])
    return {
        layer: (random.standard_normal(size) / math.sqrt(math.prod(size[1:]))).astype(np.float32)
        for layer, size in shapes.items()
    }


@contextlib.contextmanager
def blaming(model: str, doing: str) -> Iterator[None]:
    """Turns a failure into a refusal that names the line of the user's file."""
    try:
        yield
    except (Refused, MissingKernel):
        raise
    except (Exception, SystemExit) as error:
        if not model:
            raise
        file = model.rpartition(":")[0]
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        place = f"{file}, line {frames[-1].lineno}" if frames else model
        raise Refused(f"{place}: {doing} raised {explain(error)}") from error


def load_function(flag: str, model: str) -> Callable[..., Any]:
    """The one that "file.py:function" names."""
    file, _, name = model.rpartition(":")
    if not file or not name.isidentifier():
        raise Refused(f'{flag} takes file.py:function, not "{model}"')
    if not Path(file).is_file():
        raise Refused(f"{file} {'is not a file' if Path(file).exists() else 'does not exist'}")
    sys.path.insert(0, str(Path(file).resolve().parent))
    sys.argv = [file]
    sys.dont_write_bytecode = True  # the user's folder is not ours to write in
    with blaming(model, "loading it"):
        names = load_module(file)
    if not callable(names.get(name)):
        home = names["__name__"]
        own = [key for key, value in names.items() if getattr(value, "__module__", "") == home]
        raise Refused(f'{file} has no function "{name}"', f"it defines {', '.join(own) or 'none'}")
    return names[name]


def load_builder(model: str, offered: dict[str, Any]) -> Callable[[], Any]:
    """It is given those of `offered` that it asks for."""
    build = load_function("--model", model)
    wanted = inspect.signature(build).parameters
    return lambda: build(**{key: offered[key] for key in offered if key in wanted})


def load_swap(text: str) -> Swap:
    target, _, source = text.partition("=")
    return Swap(target, source, load_function("--swap", source))


@functools.cache
def load_module(file: str) -> dict[str, Any]:
    name = f"{MODULE}_{load_module.cache_info().currsize}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = file
    exec(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return vars(module)
