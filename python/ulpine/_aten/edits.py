"""The edits that make a Script smaller or plainer. Any may give one that does not run."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from .._tracing.script import Statement
from .program import Program
from .script import Argument, Block, Script

Edit = Callable[[Script], Script]


def without_statements(script: Script, loaded: Program, dropped: set[int]) -> Script:
    """What they gave becomes an argument, with its layout, and what they took a result."""
    kept = [each for place, each in enumerate(script.statements) if place not in dropped]
    read = {name for each in kept for name in each.reads}
    lost = {name for place in dropped for name in script.statements[place].reads}
    calls = []
    for given, call in zip(script.calls, loaded.calls, strict=True):
        names = {**loaded.globals, **dict(zip(script.parameters(), call.args, strict=True))}
        calls.append(dict(given))
        for place, statement in enumerate(script.statements):
            exec(statement.text, names)
            for name in statement.results if place in dropped else ():
                if name in read:
                    calls[-1][name] = Argument.of(names[name], {})
    made = [name for each in kept for name in each.results]
    outputs = [name for name in made if name in script.outputs or name in lost - read]
    return replace(script, statements=kept, outputs=outputs, calls=calls)


def ancestors(script: Script, output: str) -> Script:
    """What that output is computed from, if no write to another name matters."""
    needed, kept = {output}, []
    for statement in reversed(script.statements):
        if not needed.isdisjoint(statement.results):
            needed.update(statement.reads)
            kept.append(statement)
    return replace(script, statements=kept[::-1], outputs=[output])


def connected(script: Script, variable: str) -> Script:
    """All that is tied to the variable, by statements or by the storage of arguments."""
    ties = [{*each.reads, *each.results} for each in script.statements]
    for call in script.calls:
        given = {name: x.block for name, x in call.items() if isinstance(x, Argument)}
        ties += [{name for name in given if given[name] is block} for block in given.values()]
    reached = {variable}
    while more := [tie for tie in ties if tie & reached and tie - reached]:
        reached = reached.union(*more)
    kept = [each for each in script.statements if reached & {*each.reads, *each.results}]
    return replace(script, statements=kept, outputs=[x for x in script.outputs if x in reached])


def groups(script: Script) -> list[list[Statement]]:
    """Statements that have nothing in common with the others."""
    found: list[list[Statement]] = []
    for statement in script.statements:
        if not any(statement in group for group in found):
            found.append(connected(script, (*statement.results, *statement.reads)[0]).statements)
    return found


def without_group(group: list[Statement], script: Script) -> Script:
    names = {name for each in group for name in (*each.reads, *each.results)}
    kept = [each for each in script.statements if each not in group]
    return replace(script, statements=kept, outputs=[x for x in script.outputs if x not in names])


def without_outputs(script: Script, dropped: set[int]) -> Script:
    outputs = [name for place, name in enumerate(script.outputs) if place not in dropped]
    return replace(script, outputs=outputs)


def without_calls(script: Script, dropped: set[int]) -> Script:
    return replace(
        script, calls=[c for place, c in enumerate(script.calls) if place not in dropped]
    )


def changing(change: Callable[[Argument], Argument], only: str | None, script: Script) -> Script:
    """That parameter's arguments, or all. One that several calls share stays shared."""
    chosen = [x for call in script.calls for name, x in call.items() if only in (None, name)]
    new = {x: change(x) for x in set(chosen) if isinstance(x, Argument)}
    calls = [{name: new.get(x, x) for name, x in call.items()} for call in script.calls]
    return replace(script, calls=calls)


def drawing(name: str, script: Script) -> Script:
    blocks = {call[name].block: Block(call[name].block.values, True) for call in script.calls}
    return changing(lambda x: replace(x, block=blocks.get(x.block, x.block)), None, script)


def contiguous(x: Argument) -> Argument:
    return x.with_values(x.tensor().clone(memory_format=torch.contiguous_format))


def plainer_arguments(script: Script) -> list[Edit]:
    edits: list[Edit] = []
    for name in script.parameters():
        given = [call[name] for call in script.calls if isinstance(call[name], Argument)]
        if any(x.requires_grad for x in given):
            edits.append(partial(changing, lambda x: replace(x, requires_grad=False), name))
        if not all(script.is_alone(x) and x.tensor().is_contiguous() for x in given):
            edits.append(partial(changing, contiguous, name))
        if not all(x.block.drawn for x in given):
            edits.append(partial(drawing, name))
    return edits


def resizing(old: int, new: int, site: tuple[str, int] | None, script: Script) -> Script:
    """One axis of one parameter, or every axis and number of that size."""

    def crop(x: Argument) -> Argument:
        tensor = x.tensor()
        for axis, size in enumerate(tensor.shape):
            if size == old and (site is None or axis == site[1]):
                tensor = tensor.narrow(axis, 0, new)
        fits = tensor.shape == x.layout.shape or not script.is_alone(x)
        return x if fits else x.with_values(tensor.clone())

    script = changing(crop, site and site[0], script)
    if site:
        return script
    number = re.compile(rf"(?<![\w.=-]){old}(?![\w.])")
    lines = [replace(each, text=number.sub(str(new), each.text)) for each in script.statements]
    return replace(script, statements=lines)


def smaller_sizes(script: Script) -> list[Edit]:
    last = script.calls[-1]
    sites = {
        (name, axis): size
        for name in script.parameters()
        if isinstance(last[name], Argument) and script.is_alone(last[name])
        for axis, size in enumerate(last[name].layout.shape)
        if size > 4
    }
    sizes = sorted(set(sites.values()), reverse=True)
    edits: list[Edit] = [partial(resizing, n, m, None) for n in sizes for m in (4, (n + 1) // 2)]
    return edits + [partial(resizing, n, (n + 1) // 2, site) for site, n in sites.items()]


def fewer_groups(script: Script) -> list[Edit]:
    return [partial(without_group, group) for group in groups(script)]


LISTED = {"groups": fewer_groups, "arguments": plainer_arguments, "sizes": smaller_sizes}


def count_edits(script: Script, kind: str) -> int:
    parts: Any = LISTED[kind](script) if kind in LISTED else getattr(script, kind, ())
    return len(parts) if kind in LISTED or len(parts) > 1 else 0


def edited(script: Script, load: Callable[[], Program], kind: str, chosen: list[int]) -> Script:
    if kind == "statements":
        return without_statements(script, load(), set(chosen))
    if kind not in LISTED:
        return (without_calls if kind == "calls" else without_outputs)(script, set(chosen))
    edits = LISTED[kind](script)
    for place in chosen:
        script = edits[place](script)
    return script
