"""check, bisect, reduce and fuzz."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ._options import (
    FOR_THE_MODULE,
    JudgingOptions,
    Options,
    Specs,
    backend_flags,
    flags_of,
    require_known,
)
from ._program import run
from ._reading import read_finding, read_result, read_results, read_suspect
from ._results import Bisection, Campaign, Check, Reduction, Result, gravest
from ._subject import Model, Subject, front_end, got_flags, is_torch, prepare

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._subject import Values

Folder = str | os.PathLike[str]
EAGER = "torch:device=cpu"


def _words(subject: Subject, backend: Specs | None, options: Mapping[str, Any]) -> list[str]:
    return [subject.path, *subject.input_flags, *backend_flags(backend), *flags_of(options)]


def _listed(backend: Specs | None) -> list[Any]:
    if backend is None:
        return []
    return (
        list(backend)
        if isinstance(backend, Sequence) and not isinstance(backend, str)
        else [backend]
    )


def _runs_programs(spec: Any) -> bool:
    return isinstance(spec, str) and spec.partition(":")[0] in ("torch", "inductor")


def _is_program(model: Model, backend: Specs | None) -> bool:
    """Whether the backends run this callable itself. For a module, the default takes an export."""
    kinds = set(map(_runs_programs, _listed(backend)))
    if callable(model) and len(kinds) > 1:
        raise ValueError("torch and inductor run it as it is, and others an export: ask twice")
    return callable(model) and (True in kinds or not kinds and not is_torch(model, "nn", "Module"))


def _run_with_module(
    verb: str, model: Model, subject: Subject, backend: Specs | None, options: Mapping[str, Any]
) -> tuple[dict[str, Any], tuple[Result, ...]]:
    """The last result is a module's own."""
    own = subject.is_program and is_torch(model, "nn", "Module")
    # It differs from any spec that the caller is likely to give, which would be run only once.
    specs = [*_listed(backend), EAGER] if own else backend
    words = _words(subject, specs, {name: x for name, x in options.items() if name != "got"})
    document = run(
        verb,
        words + got_flags(options.get("got"), subject),
        subject.scratch,
        subject.needs_own_workers,
    )
    results = tuple(
        replace(each, backend="module") if own and each.backend == EAGER else each
        for each in read_results(document, subject)
    )
    return document, results + _judge_module(subject, options)


def _judge_module(subject: Subject, options: Mapping[str, Any]) -> tuple[Result, ...]:
    if not subject.own_output_flags:
        return ()
    kept = {name: value for name, value in options.items() if name in FOR_THE_MODULE}
    words = [*_words(subject, None, kept), *subject.own_output_flags]
    (result,) = read_results(run("check", words, subject.scratch), subject)
    hint = "the export does not compute what the module does" if result.verdict == "wrong" else None
    return (replace(result, backend="module", hint=hint),)


def check(
    model: Model,
    inputs: Values | None = None,
    *,
    backend: Specs | None = None,
    got: Values | None = None,
    out: Folder | None = None,
    **options: Unpack[JudgingOptions],
) -> Check:
    """Does the backend compute this model correctly? With `got`, judges those outputs instead.

    Inputs that are not given are generated. `out` is a folder to save findings in.
    """
    require_known("check", options, JudgingOptions.__optional_keys__)
    settings = {**options, "out": out}
    exports = "export_options" in options or options.get("against")
    if callable(model) and got is not None and backend is None and not exports:
        judge: Callable[..., Check] = front_end(model, inputs, "._aten.in_process").check_given
        return judge(model, inputs, got, settings)
    if callable(model) and len(set(map(_runs_programs, specs := _listed(backend)))) > 1:
        exported, own = (
            check(model, inputs, backend=group, got=got, out=out, **options)
            for group in ([s for s in specs if _runs_programs(s) == kind] for kind in (False, True))
        )
        found = (*(each for each in own.results if each.backend != "module"), *exported.results)
        names = own.own_values + exported.own_values
        return Check(json=own.json, verdict=gravest(found), results=found, own_values=names)
    as_program = got is None and _is_program(model, backend)
    with prepare(model, inputs, options, as_program=as_program) as subject:
        document, results = _run_with_module(
            "check", model, subject, backend, {**settings, "got": got}
        )
    own_values = tuple(document.get("own_values", ()))
    return Check(json=document, verdict=gravest(results), results=results, own_values=own_values)


def bisect(
    model: Model,
    inputs: Values | None = None,
    *,
    backend: Specs | None = None,
    all: bool = False,
    retries: int | None = None,
    **options: Unpack[JudgingOptions],
) -> Bisection:
    """At which node, and in which compiler pass, does it go wrong? `all` lists every place."""
    require_known("bisect", options, JudgingOptions.__optional_keys__)
    settings = {**options, "all": all, "retries": retries}
    with prepare(model, inputs, options, as_program=_is_program(model, backend)) as subject:
        document, results = _run_with_module("bisect", model, subject, backend, settings)
    return Bisection(
        json=document,
        verdict=gravest(results),
        suspects=tuple(read_suspect(each, subject) for each in document["suspects"]),
        results=results,
        flaky=document["flaky"],
        more_faults=document["more_faults"],
    )


def reduce(
    model: Model,
    inputs: Values | None = None,
    *,
    out: Folder,
    backend: Specs | None = None,
    time: float | None = None,
    retries: int | None = None,
    **options: Unpack[JudgingOptions],
) -> Reduction:
    """Writes the smallest model that still fails to `out`, with repro.py and report.md."""
    require_known("reduce", options, JudgingOptions.__optional_keys__)
    with prepare(model, inputs, options, as_program=_is_program(model, backend)) as subject:
        words = _words(subject, backend, {**options, "out": out, "time": time, "retries": retries})
        document = run("reduce", words, subject.scratch, subject.needs_own_workers)
    suspect = document.get("suspect")
    return Reduction(
        json=document,
        verdict=document.get("verdict", "inconclusive"),
        path=Path(document["path"]) if "path" in document else None,
        nodes=document.get("nodes"),
        original_nodes=document.get("original_nodes"),
        suspect=read_suspect(document | suspect, subject) if suspect else None,
        result=read_result(document["result"], subject) if "result" in document else None,
        finished=document["finished"],
        own_values=tuple(document.get("own_values", ())),
    )


def fuzz(
    model: Model | None = None,
    inputs: Values | None = None,
    *,
    out: Folder,
    backend: Specs | None = None,
    time: float | None = None,
    count: int | None = None,
    ops: str | Sequence[str] | None = None,
    dtypes: str | Sequence[str] | None = None,
    nodes: int | None = None,
    tests: Literal["all", "graphs", "near-misses", "programs", "blocks", "fused"] | None = None,
    known: Folder | Sequence[Folder] | None = None,
    ray: str | None = None,
    **options: Unpack[Options],
) -> Campaign:
    """Hunts for bugs, with generated graphs or with mutants of `model`, until `time` or `count`.

    A campaign that is already in `out` goes on.
    """
    require_known("fuzz", options, Options.__optional_keys__)
    settings = {
        "out": out,
        "time": time,
        "count": count,
        "nodes": nodes,
        "tests": tests,
        "ray": ray,
    }
    for name, items in (("ops", ops), ("dtypes", dtypes)):
        settings[name] = items if items is None or isinstance(items, str) else ",".join(items)
    folders = [known] if isinstance(known, (str, os.PathLike)) else known or ()
    with prepare(model, inputs, options, optional=True) as subject:
        path, *words = _words(subject, backend, {**options, **settings})
        words += [f"--known={os.fspath(folder)}" for folder in folders]
        words += [] if model is None else [f"--from={path}"]
        document = run("fuzz", words, subject.scratch)
    return Campaign(
        json=document,
        path=Path(out),
        tests=document["tests"],
        seconds=document["seconds"],
        outcomes=document["outcomes"],
        findings=tuple(read_finding(each, Path(out)) for each in document["findings"]),
    )
