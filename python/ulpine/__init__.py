"""Finds wrong numbers in deep-learning compilers and runtimes. See docs/python.md."""

# The `ulpine` command passes through here, so nothing is imported until it is used.
TYPE_CHECKING = False

__all__ = [
    "Backend",
    "Bisection",
    "Campaign",
    "Check",
    "ComparedOutput",
    "Comparison",
    "Difference",
    "Element",
    "Finding",
    "InputError",
    "Layer",
    "Node",
    "Output",
    "Precision",
    "Reduction",
    "Result",
    "Suspect",
    "Verdict",
    "bisect",
    "check",
    "compare",
    "fuzz",
    "precision",
    "reduce",
    "testing",
]

if TYPE_CHECKING:
    from . import testing
    from ._compare import ComparedOutput, Comparison, Difference, Layer, compare
    from ._options import Backend
    from ._precision import Precision, precision
    from ._program import InputError
    from ._results import (
        Bisection,
        Campaign,
        Check,
        Element,
        Finding,
        Node,
        Output,
        Reduction,
        Result,
        Suspect,
        Verdict,
    )
    from ._verbs import bisect, check, fuzz, reduce

    __version__: str
else:

    def __getattr__(name):
        from importlib import import_module

        if name == "__version__":
            return import_module("._program", __name__).version()
        if name == "testing":
            return import_module(".testing", __name__)
        homes = ("._results", "._program", "._options", "._verbs", "._compare", "._precision")
        for home in homes if name in __all__ else ():
            if hasattr(module := import_module(home, __name__), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__all__]
