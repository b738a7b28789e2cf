"""Makes a Script's tensors smaller, by changing a size wherever it stands."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from .._tracing.script import Script, drawn
from .lowering import block_of
from .module import parse, read, text_of

SMALL = 4


def resized(sizes: dict[int, int], script: Script) -> Script:
    """Raises InputError if the module is then not valid."""

    def change(found: re.Match[str]) -> str:
        return re.sub(r"\d+", lambda n: str(sizes.get(int(n[0]), n[0])), found[0])

    places = r"(?<=tensor<)[\dx]+|(?<=array<i64:)[^>]*"
    block = read(parse(re.sub(places, change, text_of(block_of(script)))))
    pairs = zip(block.ops, script.statements, strict=True)
    statements = [replace(new, label=old.label, index=old.index) for new, old in pairs]
    arguments: dict[Any, Any] = {}
    for seed, (x, old) in enumerate(zip(block.arguments, script.arguments.values(), strict=True)):
        cropped = replace(old, values=old.values[(*map(slice, x.shape), ...)].copy())
        arguments[x] = drawn(old, seed, x.shape) if old.drawn and x.shape else cropped
    return replace(script, statements=statements, arguments=arguments).giving(block.results)


def smaller_sizes(script: Script) -> list[Callable[[Script], Script]]:
    """A size that is one less, as after a shift, may have to follow."""
    sizes = sorted({n for x in script.arguments for n in x.shape if n > SMALL}, reverse=True)
    changes = [{n: m} for n in sizes for m in dict.fromkeys((SMALL, (n + 1) // 2))]
    changes += [{**each, **{n - 1: m - 1 for n, m in each.items()}} for each in changes]
    return [partial(resized, each) for each in changes]
