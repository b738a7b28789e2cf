"""A tracing compiler must get the arguments that decide shapes as constants."""

from typing import Any


def dynamic_arguments(tensors: Any, static: Any) -> list[Any]:
    return [tensor for i, tensor in enumerate(tensors) if i not in static]


def with_constants(function: Any, tensors: Any, static: Any) -> Any:
    """The function of its dynamic arguments, with those that decide shapes held fixed."""

    def model(*dynamic: Any) -> Any:
        rest = iter(dynamic)
        return function(*[t if i in static else next(rest) for i, t in enumerate(tensors)])

    return model
