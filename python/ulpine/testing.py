"""Assertions that need no tolerance."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ._options import JudgingOptions, require_known
from ._results import require_ok
from ._verbs import check

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._results import Check
    from ._subject import Model, Values

__all__ = ["assert_correct", "assert_implements"]


def assert_correct(
    model: Model, inputs: Values | None, got: Values, **options: Unpack[JudgingOptions]
) -> Check:
    """Raises AssertionError unless `got` is what the model gives for `inputs`, up to rounding.

    What cannot be judged fails too: nothing passes unseen.
    """
    __tracebackhide__ = True
    if got is None:
        raise TypeError("got is None, not the outputs to judge")
    answer = check(model, inputs, got=got, **options)
    require_ok(answer)
    return answer


def assert_implements(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    args: Any,
    *,
    axes: Sequence[str] = (),
    **options: Unpack[JudgingOptions],
) -> Check:
    """Raises AssertionError unless `kernel` computes what the PyTorch code `reference` does.

    It is tried on `args`, and on inputs made from them. `axes` has a word for each argument, with
    a letter for each of its last axes, or `_`. Axes with one letter get one odd length together.
    """
    __tracebackhide__ = True
    from ._aten.kernels import KernelTest

    require_known("assert_implements", options, JudgingOptions.__optional_keys__)
    given = tuple(args) if isinstance(args, (list, tuple)) else (args,)
    ranks = [len(getattr(x, "shape", ())) for x in given]
    words = [] if isinstance(axes, str) else list(zip(axes, ranks, strict=False))
    if len(words) != len(axes) or any(len(word) > rank for word, rank in words):
        raise ValueError("axes is a list with a word for each argument, and a letter for each axis")
    return KernelTest(kernel, reference, given, options).run(axes)
