"""Puts the user's own functions and modules into a PyTorch model."""

from __future__ import annotations

import inspect
from typing import Any

import torch

from .networks import blaming
from .operators import Swap
from .plan import Refused

# What PyTorch's functions pass on by themselves.
UNASKED = {"inplace": False, "_stacklevel": 3, "dtype": None, "out": None}


class BorrowedGradient(torch.autograd.Function):
    """Has the values of its first operand, and the gradient of its second."""

    @staticmethod
    def forward(context: Any, own: torch.Tensor, usual: torch.Tensor) -> torch.Tensor:
        return own.clone()

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        return None, gradients[0]


def call_swapped(swap: Swap, usual: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """A kernel without a gradient gets that of the `usual` function."""
    keywords = dict(keywords)
    name = usual.__name__
    writes = keywords.pop("inplace", False) or (name.endswith("_") and not name.endswith("__"))
    target, *rest = arguments
    keywords = {k: v for k, v in keywords.items() if k not in UNASKED or v is not UNASKED[k]}
    with blaming(swap.source, f"standing in for {swap.target}"):
        result = swap.code(target.clone() if writes else target, *rest, **keywords)
    if result is None:
        raise Refused(f"{swap.source} returns nothing")
    if torch.is_grad_enabled() and isinstance(result, torch.Tensor) and not result.requires_grad:
        own = usual(target.clone() if writes else target, *rest, **keywords)
        if own.shape != result.shape:
            shapes = f"{list(result.shape)}, where {swap.target} gives {list(own.shape)}"
            raise Refused(f"{swap.source} gives {shapes}")
        result = BorrowedGradient.apply(result.to(own.dtype), own)
    return target.copy_(result) if writes else result


def replacement(swap: Swap, old: torch.nn.Module) -> torch.nn.Module:
    with blaming(swap.source, f"making a module in place of a {swap.target}"):
        parameters = inspect.signature(swap.code).parameters.values()
        takes_old = any(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
        new = swap.code(old) if takes_old else swap.code()
    if not isinstance(new, torch.nn.Module):
        raise Refused(f"{swap.source} returned a {type(new).__name__}, not a torch.nn.Module")
    ours, theirs = ([(k, [*v.shape]) for k, v in m.state_dict().items()] for m in (old, new))
    if ours != theirs:
        raise Refused(
            f"{swap.source} must have the weights of the {swap.target} that it replaces",
            f"that has {ours}, and it has {theirs}",
        )

    def require_gradient(module: Any, arguments: Any, result: Any) -> None:
        needed = any(getattr(x, "requires_grad", False) for x in (*arguments, *new.parameters()))
        if needed and torch.is_grad_enabled() and not getattr(result, "requires_grad", True):
            raise Refused(f"{swap.source} has no gradient", "give it a torch.autograd.Function")

    new.register_forward_hook(require_gradient)
    return new


def swap_modules(model: torch.nn.Module, swap: Swap) -> None:
    made: dict[torch.nn.Module, torch.nn.Module] = {}
    for path, old in [*model.named_modules(remove_duplicate=False)][1:]:
        if type(old).__name__ == swap.target:
            if old not in made:
                made[old] = replacement(swap, old)
            model.set_submodule(path, made[old])
    swap.modules = len(made)
