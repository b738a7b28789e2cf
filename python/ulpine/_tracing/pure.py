"""A tracer for programs that are pure once they are traced, so that each call is a Script."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._graph import TYPES, Graph, from_numpy, placeholder
from .._program import InputError
from .loading import EFFECTS, NotLowered, changed_arguments
from .script import VALUES_FILE, Argument, Script, Variable, undrawn, with_drawn, without_statements
from .tracer import BaseTracer, Json, copy_program, tried


@dataclass
class Lowered:
    """One call's."""

    outputs: list[str]
    # Of each value that a backend can show: the lowering's name, and the place of its statement.
    inner: dict[Variable, tuple[str, int]]
    notes: list[str]


@dataclass
class Known:
    job: Json
    scripts: list[Script]
    eager: list[list[Any]]  # what each call returned; empty until that is known
    whole: Known | None = None  # that it was cut from
    shown: dict[str, Variable] = field(default_factory=dict)

    def place_of(self, output: int) -> tuple[Script, int]:
        """The call that gives it, and its place there. The effects are the last call's."""
        for script in self.scripts:
            if output < (count := len(script.judged())):
                break
            output -= count
        return script, output


class PureTracer(BaseTracer):
    def read(self, job: Json, inputs: list[Any] | None) -> Known:
        """`inputs` are for a file that does not make its own."""
        raise NotImplementedError

    def declared(self, job: Json) -> Graph:
        """For such a file: a graph with its inputs, and if it can be had, with their uses."""
        raise NotImplementedError

    def write(self, script: Script, like: Json) -> Known:
        raise NotImplementedError

    def evaluate(self, script: Script) -> list[Any]:
        """What is judged of it, in eager mode. Raises InputError."""
        raise NotImplementedError

    def widened(self, script: Script, eager: list[Any]) -> list[Any]:
        """The same in float64. `eager` is what the program itself gave."""
        raise NotImplementedError

    def lower_call(self, graph: Graph, script: Script, eager: list[Any]) -> Lowered:
        """The graph has its arguments. If `eager` is empty, this fills it."""
        raise NotImplementedError

    def showing(self, known: Known, variables: Sequence[Variable]) -> Json:
        """A job whose program gives those too, after its effects."""
        raise NotImplementedError

    def reproducer(self, known: Known, file: Path, **test: Any) -> str:
        """The text of a test that lies beside the saved program."""
        raise NotImplementedError

    def variants(self, known: Known, kind: str) -> list[Any]:
        """Further edits, as functions of the script."""
        return []

    def name_of(self, variable: Variable) -> str:
        return str(variable)

    def saved_title(self, place: int, argument: Argument) -> str:
        """What its file calls it."""
        return argument.title

    def declare(self, job: Json) -> Json:
        self.declared(job).save(model := self.new_folder() / "inputs.onnx")
        return {"model": str(model)}

    def lower(self, job: Json, inputs: list[Any] | None = None) -> Json:
        return self.adopt(self.read(job, inputs))

    def adopt(self, known: Known) -> Json:
        graph, makers, notes = Graph(), {EFFECTS: -1}, []
        statements: list[Any] = []
        for script, eager in zip(known.scripts, known.eager, strict=True):
            add_arguments(graph, script)
            makers |= dict.fromkeys(graph.inputs, -1)
            lowered = self.lower_call(graph, script, eager)
            if len(eager) != len(judged := script.judged()):
                raise InputError("it returns other tensors in eager mode than when it is traced")
            notes += lowered.notes
            for (title, place), value, array in zip(judged, lowered.outputs, eager, strict=True):
                makers[title] = -1 if place is None else len(statements) + place
                graph.label = "" if place is None else script.statements[place].label
                graph.output(title, value, as_sent(title, array))
            if len(known.scripts) == 1:
                known.shown = {name: x for x, (name, _) in lowered.inner.items()}
                makers |= dict(lowered.inner.values())
            elif not known.whole:
                script.statements = [
                    replace(each, index=len(statements) + place)
                    for place, each in enumerate(script.statements)
                ]
            statements += script.statements
        if not graph.outputs:
            raise InputError("it returns no tensor, so there is nothing to judge")
        effects = from_numpy(changed_arguments([], [], []))
        graph.output(EFFECTS, graph.constant(effects), effects)
        self.known.append(known)
        made_up = known.whole is not None and not undrawn(known.scripts[0])
        reply = self.described(graph, statements, makers, unlowered=notes, made_up=made_up)
        if known.whole:  # the search tells candidates apart by this
            reply["source"] = Path(known.job["file"]).read_text()
        return reply

    def widen(self, number: int) -> Json:
        known, outputs = self.known[number], []
        for script, eager in zip(known.scripts, known.eager, strict=True):
            try:
                wide = self.widened(script, eager)
            except InputError:
                return {}
            outputs += rounded_like(wide, eager)
        return {"outputs": [*map(from_numpy, [*outputs, changed_arguments([], [], [])])]}

    def tap(self, number: int, names: list[str]) -> Json:
        known = self.known[number]
        return {"job": self.showing(known, [known.shown[name] for name in names])}

    def count(self, number: int, kind: str) -> Json:
        known = self.known[number]
        if not known.whole:
            return {"count": 0}
        script = known.scripts[0]
        if kind in ("outputs", "statements"):
            count = len(getattr(script, kind))
            return {"count": count if count > 1 else 0}
        return {
            "count": len(undrawn(script) if kind == "arguments" else self.variants(known, kind))
        }

    def as_arguments(self, script: Script) -> dict[Variable, Argument]:
        given = {x: replace(each, wants_gradient=False) for x, each in script.arguments.items()}
        pairs = zip(script.results(), self.evaluate(replace(script, arguments=given)), strict=True)
        wants = bool(script.wanted())
        return {
            x: Argument(self.name_of(x), y, wants_gradient=wants and "float" in y.dtype.name)
            for x, y in pairs
        }

    def edited(self, known: Known, kind: str, chosen: list[int]) -> Script:
        script = known.scripts[0]
        if kind == "traced":
            script = known.place_of(chosen[0])[0]
            script, last = script.giving(script.results()), chosen[1:]
            later = {i for i, each in enumerate(script.statements) if last and each.index > last[0]}
            return without_statements(script, later, self.as_arguments) if later else script
        if kind in ("ancestors", "connected"):
            script, place = known.place_of(chosen[0])
            if kind == "connected" or len(script.outputs) == 1 or place >= len(script.outputs):
                raise InputError("that would drop nothing")
            return script.giving([script.results()[place]])
        if kind == "statements":
            return without_statements(script, set(chosen), self.as_arguments)
        if kind == "outputs":
            return script.giving(x for i, x in enumerate(script.results()) if i not in chosen)
        if kind == "arguments":
            return with_drawn(script, [undrawn(script)[place] for place in chosen])
        for place in chosen:
            script = self.variants(known, kind)[place](script)
        return script

    def edit(self, number: int, kind: str, chosen: list[int]) -> Json:
        known = self.known[number]
        script = self.edited(known, kind, chosen)
        if not script.statements:
            return {}
        smaller = self.write(script, known.job)
        smaller.whole = known.whole or known
        return self.adopt(smaller)

    def save(self, number: int, file: str) -> Json:
        known, target = self.known[number], Path(file)
        source = Path(known.job["file"])
        copy_program(source, target, VALUES_FILE)
        if source.suffix != ".py":
            fed = [each for each in known.scripts[0].arguments.values() if not each.is_weight]
            if given := {self.saved_title(i, each): each.values for i, each in enumerate(fed)}:
                np.savez(target.with_suffix(".npz"), **given)
        return {}

    def repro(self, number: int, folder: str, **test: Any) -> Json:
        known, path = self.known[number], Path(folder, "repro.py")
        file = path.with_name("program" + Path(known.job["file"]).suffix.lower())
        if not file.exists():
            self.save(number, str(file))
        path.write_text(self.reproducer(known, file, **test))
        reply = tried(path, r"^([\w.]*Error| *(ACTUAL|DESIRED))", test["verdict"])
        is_elsewhere = reply.get("printed", "").startswith("ModuleNotFoundError")  # the compiler
        return {} if is_elsewhere else reply


def as_sent(title: str, values: Any) -> Any:
    if values.dtype.name not in TYPES:
        raise NotLowered(f"{title} has the type {values.dtype.name}")
    return from_numpy(values)


def add_arguments(graph: Graph, script: Script) -> None:
    for each in script.arguments.values():
        values = graph.constants if each.is_weight else graph.inputs
        values[each.title] = as_sent(each.title, each.values)


def rounded_like(wide: Sequence[Any], likes: Sequence[Any]) -> list[Any]:
    with np.errstate(over="ignore"):
        return [x.astype(like.dtype) for x, like in zip(wide, likes, strict=True)]


def only_inputs(declared: dict[str, tuple[str, Sequence[int]]]) -> Graph:
    graph = Graph()
    for name, (dtype, shape) in declared.items():
        if dtype not in TYPES:
            raise NotLowered(f"{name} has the type {dtype}")
        graph.inputs[name] = placeholder(dtype, shape)
        graph.output(f"output {name}", name, graph.inputs[name])
    return graph
