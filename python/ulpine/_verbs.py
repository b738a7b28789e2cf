"""check, bisect, reduce and fuzz."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ._options import JudgingOptions, Options, Specs, backend_flags, flags_of, require_known
from ._program import run
from ._reading import read_finding, read_result, read_results, read_suspect
from ._results import Bisection, Campaign, Check, Reduction, Result, gravest
from ._subject import Model, Subject, got_flags, prepare

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._subject import Values

Folder = str | os.PathLike[str]
# The leeway that was given to a backend is not the module's, but the user's own rule is.
FOR_THE_MODULE = ("seed", "jobs", "max_memory", "max_undecided", "atol", "rtol")


def _words(subject: Subject, backend: Specs | None, options: Mapping[str, Any]) -> list[str]:
    return [subject.path, *subject.input_flags, *backend_flags(backend), *flags_of(options)]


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
    with prepare(model, inputs, options) as subject:
        words = _words(subject, backend, {**options, "out": out})
        document = run("check", words + got_flags(got, subject), subject.scratch)
        results = read_results(document, subject) + _judge_module(subject, options)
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
    with prepare(model, inputs, options) as subject:
        words = _words(subject, backend, {**options, "all": all, "retries": retries})
        document = run("bisect", words, subject.scratch)
        results = read_results(document, subject) + _judge_module(subject, options)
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
    with prepare(model, inputs, options) as subject:
        words = _words(subject, backend, {**options, "out": out, "time": time, "retries": retries})
        document = run("reduce", words, subject.scratch)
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
    tests: Literal["all", "graphs", "near-misses"] | None = None,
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
