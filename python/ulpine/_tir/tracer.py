"""Answers the requests of src/frontends/program for a file of TVMScript.

Statements that overwrite memory have no graph, so a lowering has only the interpreter's results.
"""

from __future__ import annotations

import ast
import functools
import random
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .._graph import Graph, from_numpy
from .._tracing.script import spell_test
from .._tracing.tracer import BaseTracer, Json, tried
from . import edits
from .generate import generate
from .graphs import from_graph
from .interpreter import interpret
from .mutate import mutated
from .program import Program, read
from .transforms import add_transforms

GRAPH_EVERY = 4  # of so many new programs, one starts as a graph
MOST_REMEMBERED = 4096


@dataclass
class Known:
    job: Json
    program: Program
    types: Mapping[ast.AST, str]


class Tracer(BaseTracer):
    def __init__(
        self, spell_run: Callable[[Json, Program], list[str]], passes: Mapping[str, Sequence[str]]
    ) -> None:
        super().__init__()
        self.spell_run, self.passes = spell_run, passes
        self.text_of = functools.lru_cache(MOST_REMEMBERED)(self.make_text)

    def adopt(self, job: Json, program: Program, inputs: list[Any], made_up: bool) -> Json:
        results, interpreter = interpret(program.main, inputs)
        graph = Graph()
        for parameter, given, result in zip(program.main.args.args, inputs, results, strict=True):
            graph.inputs[f"argument {parameter.arg}"] = from_numpy(given)
            graph.output(parameter.arg, graph.constant(from_numpy(result)), from_numpy(result))
        self.known.append(Known(job, program, interpreter.types))
        # An edit keeps a node's place in the whole program.
        statements = [
            SimpleNamespace(label=name, op=name, index=vars(node).setdefault("place", place))
            for place, (name, node) in enumerate(program.notable())
        ]
        makers = dict.fromkeys([*graph.inputs, *graph.outputs], -1)
        return self.described(graph, statements, makers, made_up=made_up)

    def adopt_made(self, program: Program) -> Json:
        (file := self.new_folder() / "program.py").write_text(program.text())
        job = {"file": str(file), "folder": "/", "seed": 0}
        return self.adopt(job, program, program.drawn_inputs(), True)

    def lower(self, job: Json) -> Json:
        return self.adopt(job, *read(Path(job["file"]).read_text(errors="replace")), False)

    def make_text(self, parts: int, *seeds: int) -> str:
        """The first seed makes a program, and each further one varies it."""
        dice = random.Random(seeds[-1])
        if seeds[:-1]:
            program = read(self.text_of(parts, *seeds[:-1]))[0]
            for _ in range(dice.choice([0, 1, 1, 2, 3])):
                program = mutated(program, dice)
        else:
            fused = from_graph(dice, parts) if seeds[0] % GRAPH_EVERY == 0 else None
            program = fused or generate(dice, parts)
        add_transforms(program, dice, self.passes, self.folder / "plain.py")
        return program.text()

    def generate(
        self, seed: int, steps: int, ancestors: Sequence[int] = (), **for_frameworks: Any
    ) -> Json:
        return self.adopt_made(read(self.text_of(steps, *ancestors, seed))[0])

    def widen(self, number: int) -> Json:
        return {}

    def count(self, number: int, kind: str) -> Json:
        known = self.known[number]
        return {"count": len(edits.offered(known.program, known.types, kind))}

    def edit(self, number: int, kind: str, chosen: list[int]) -> Json:
        known = self.known[number]
        if kind in ("ancestors", "connected"):
            return {}
        offer = [] if kind == "traced" else edits.offered(known.program, known.types, kind)
        smaller = edits.edited(known.program, [offer[place] for place in chosen if offer])
        if not smaller.main.args.args or (offer and smaller.text() == known.program.text()):
            return {}
        return self.adopt_made(smaller)

    def save(self, number: int, file: str) -> Json:
        shutil.copyfile(self.known[number].job["file"], file)
        return {}

    def repro(self, number: int, folder: str, **test: Any) -> Json:
        known, path = self.known[number], Path(folder, "repro.py")
        run = self.spell_run(test["options"], known.program)
        path.write_text(Path(known.job["file"]).read_text() + spell_test(run, test["worst"]))
        return tried(path, r"^([\w.]*Error| *(ACTUAL|DESIRED))", test["verdict"])
