"""Hands a module or a function of PyTorch to the program. Imported only when one is given."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ._aten.tensors import copied, tensors_in
from ._program import InputError
from ._tracing.loading import Call, failure
from ._tracing.pickled import Framework, write_program


@dataclass
class Exported:
    inputs: dict[str, Any]
    returned: Any  # by the module itself
    outputs: list[Any]  # the tensors in that
    modules: list[str | None]  # the path of the one that each node came from


class Function(torch.nn.Module):
    """The exporter takes only modules."""

    def __init__(self, f: Any) -> None:
        super().__init__()
        self.forward = f


def arguments(f: Any, inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Copies, as it may write to its inputs."""

    def copy(tree: Any) -> Any:
        return copied(pytree.tree_map_only(np.ndarray, lambda x: torch.from_numpy(x.copy()), tree))

    if inputs is None:
        raise TypeError("a function or a torch.nn.Module needs example inputs")
    if not isinstance(inputs, Mapping):
        return copy(tuple(inputs) if isinstance(inputs, (list, tuple)) else (inputs,)), {}
    # In the order of the signature, which is then that of the model's inputs too.
    formal = inspect.signature(getattr(f, "forward", f)).parameters
    declared = [name for name in formal if name in inputs]
    return (), copy({name: inputs[name] for name in [*declared, *inputs]})


@contextmanager
def evaluating(f: Any) -> Iterator[None]:
    is_module = isinstance(f, torch.nn.Module)
    modes = [(part, part.training) for part in f.modules()] if is_module else []
    for part, _ in modes:
        part.training = False
    try:
        yield
    finally:
        for part, training in modes:
            part.training = training


def send_program(f: Any, inputs: Any, path: Path) -> None:
    """A list of tuples is a list of calls."""
    several = isinstance(inputs, list) and inputs and all(type(x) is tuple for x in inputs)
    args, kwargs = arguments(f, inputs)
    framework = Framework(
        "torch",
        f"torch.set_grad_enabled({torch.is_grad_enabled()})",
        lambda what, file, pickler: torch.save(what, file, pickle_module=pickler),
        "torch.load(file, weights_only=False)",
    )
    with evaluating(f):
        write_program(f, list(args) if several else [kwargs or args], path, framework)


def module_of(node: Any, paths: set[str]) -> str | None:
    """The scopes run from the root, which is "", down to the name of the operation itself."""
    notes = {entry.key: entry.value for entry in node.metadata_props}
    scopes = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))
    return next((scope for scope in reversed(scopes[:-1]) if scope in paths), None)


def export_function(
    f: Any, call: Call, path: str, counts: tuple[int, int], options: Mapping[str, Any] | None = None
) -> Any:
    """Returns the graph, which must take and give `counts` values."""
    try:
        import onnx
        import onnxscript  # noqa: F401
    except ImportError as error:
        hint = 'pip install "ulpine[torch]" has it; torch and inductor need none'
        raise InputError(f"this backend needs PyTorch's ONNX exporter: {error}", hint) from error

    module = f if isinstance(f, torch.nn.Module) else Function(f).eval()
    settings: dict[str, Any] = {"dynamo": True, "verbose": False, **(options or {})}
    try:
        torch.onnx.export(module, call.args, path, kwargs=call.kwargs, **settings)
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise failure("it cannot be exported to ONNX", cause) from error
    graph = onnx.load(path, load_external_data=False).graph
    exported = (len(input_names(graph)), len(graph.output))
    for role, count, values in zip(("takes", "gives"), counts, exported, strict=True):
        if count != values:
            raise InputError(
                f"{type(module).__name__} {role} {count} tensors, "
                f"but its export {role} {values} values",
                "wrap it in a module that takes and gives only tensors",
            )
    return graph


def input_names(graph: Any) -> list[str]:
    weights = {weight.name for weight in graph.initializer}
    return [value.name for value in graph.input if value.name not in weights]


def export(f: Any, inputs: Any, path: str, options: Mapping[str, Any]) -> Exported:
    from ._aten.exports import exported_once, identity_of, versions_of

    with evaluating(f):
        args, kwargs = arguments(f, inputs)
        versions = versions_of(f)
        with torch.no_grad():
            returned = f(*args, **kwargs)
        outputs, given = tensors_in(returned), tensors_in(arguments(f, inputs))
        counts = (len(given), len(outputs))
        call, folder = Call(*arguments(f, inputs)), Path(path).parent
        # A trace would be one more call of a module with state.
        key = None if options or versions_of(f) != versions else identity_of(f, call, folder)
        graph = exported_once(key, folder, lambda: export_function(f, call, path, counts, options))
    named = f.named_modules(remove_duplicate=False) if isinstance(f, torch.nn.Module) else ()
    paths = {name for name, _ in named}
    modules = [module_of(node, paths) for node in graph.node]
    return Exported(dict(zip(input_names(graph), given, strict=True)), returned, outputs, modules)
