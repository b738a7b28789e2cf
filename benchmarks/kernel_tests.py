"""assert_implements on honest and faulty 16-bit kernels, beside the rules that others use.

Each reference casts up to float32. The other rules see only the given arguments, as in their own
tests.
"""

import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import kernel_zoo
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

from ulpine.testing import assert_implements  # noqa: E402

RULES = ["ulpine", "assert_close", "KernelBench", "FlashAttention"]


def raises(function: Any, *args: Any, **keywords: Any) -> bool:
    try:
        function(*args, **keywords)
    except AssertionError:
        return True
    return False


def alarms(kernel: Any, family: kernel_zoo.Family, dtype: Any) -> list[bool]:
    torch.manual_seed(0)
    args = tuple(torch.randn(shape).to(dtype) for shape in family.shapes)
    reference = kernel_zoo.cast_up(family.plain)
    expected, got = reference(*args), kernel(*(x.clone() for x in args))
    own, plain = ((x.float() - expected).abs().max() for x in (got, family.plain(*args)))
    return [
        raises(assert_implements, kernel, reference, args, axes=family.axes),
        raises(torch.testing.assert_close, got, expected),
        not torch.allclose(got, expected, atol=1e-2, rtol=1e-2),
        not own <= 2 * plain + 1e-5,
    ]


def main() -> None:
    warnings.simplefilter("ignore")
    counts: dict[str, Counter[str]] = {"honest": Counter(), "faulty": Counter()}
    for dtype in (torch.bfloat16, torch.float16):
        for title, family in kernel_zoo.families().items():
            for kind, count in counts.items():
                for name, kernel in getattr(family, kind).items():
                    found = zip(RULES, alarms(kernel, family, dtype), strict=True)
                    failed = [rule for rule, alarm in found if alarm]
                    count.update(["all", *failed])
                    print(f"{kind} {title}, {name}, {dtype}: fails {', '.join(failed) or 'none'}")
    for kind, count in counts.items():
        print(
            f"of {count['all']} {kind}, these fail: " + ", ".join(f"{r} {count[r]}" for r in RULES)
        )


if __name__ == "__main__":
    main()
