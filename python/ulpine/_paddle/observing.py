"""What a caller can see of a call. A reproducer gets a copy of these functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import paddle


def tensors_in(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    """Each with its path."""
    if isinstance(tree, Mapping):
        for key, item in tree.items():
            yield from tensors_in(f"{name}[{key!r}]", item)
    elif isinstance(tree, (list, tuple)):
        for place, item in enumerate(tree):
            yield from tensors_in(f"{name}[{place}]", item)
    elif isinstance(tree, (paddle.Tensor, paddle.pir.Value)):
        yield name, tree


def weights_of(f: Any) -> dict[str, Any]:
    """Those of the layer, or of the function's file and closure."""
    owner = getattr(f, "__self__", f)
    holders = {"self": owner, **getattr(owner, "__globals__", {})}
    for place, cell in enumerate(getattr(owner, "__closure__", None) or ()):
        holders[owner.__code__.co_freevars[place]] = cell.cell_contents
    found: dict[int, tuple[str, Any]] = {}
    for name, holder in holders.items():
        pairs = tensors_in(name, holder)
        if isinstance(holder, paddle.nn.Layer):
            state = [*holder.named_parameters(), *holder.named_buffers()]
            pairs = ((f"{name}.{key}", tensor) for key, tensor in state)
        for title, tensor in pairs:
            found.setdefault(id(tensor), (title, tensor))
    return dict(found.values())


@functools.lru_cache(64)
def cotangent(shape: tuple[int, ...], place: int) -> Any:
    """Exact in every type, and each output's own."""
    weights = np.array([-1.5, -1, -0.5, 0.5, 1, 1.5], "float32")
    return np.random.default_rng(place).choice(weights, shape)


def gradients(roots: Sequence[Any], wanted: Sequence[Any]) -> list[Any]:
    terms = [
        (y.astype("float32") * paddle.to_tensor(cotangent(tuple(y.shape), place))).sum()
        for place, y in enumerate(roots)
        if wanted and y.is_floating_point() and not y.stop_gradient
    ]
    found = paddle.grad(sum(terms), wanted, allow_unused=True) if terms else [None] * len(wanted)
    return [paddle.zeros_like(x) if dx is None else dx for x, dx in zip(wanted, found, strict=True)]


def observed(call: Callable[[], list[Any]], held: Sequence[Any], plan: Mapping[str, Any]) -> Any:
    """Its results, what it wrote to, gradients, and inner values. `held`: arguments and weights."""
    wanted = [held[place] for place in plan["wanted"]]
    for tensor in wanted:
        tensor.stop_gradient = False
    with paddle.set_grad_enabled(bool(wanted)):
        results = call()
        found = gradients(results[: plan["roots"]], wanted)
    count = len(results) - plan["shown"]
    return [*results[:count], *(held[place] for place in plan["written"]), *found, *results[count:]]
