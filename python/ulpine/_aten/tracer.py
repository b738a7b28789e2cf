"""Answers the requests of src/frontends/program/tracer.h."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from .._tracing.loading import EFFECTS, NotLowered, failure
from .._tracing.tracer import BaseTracer, Json, copy_program, tried
from . import edits, repro
from .generate import TorchGenerator
from .measuring import require_general
from .program import Program, in_float64, load, use_device
from .script import VALUES_FILE, Scribe, Script, script_of
from .taps import Twin, as_compiled, with_taps
from .tensors import Tensor, leaves, narrowest, tensors_in, to_array
from .trace import Trace


@dataclass
class Known:
    job: Json
    outputs: dict[str, str]  # the type of each
    effects: list[int]
    shown: dict[str, tuple[int, int, int]]
    gradients: dict[str, tuple[Any, Any, Any]]
    calls: int
    script: Script | None  # that it was written from


def first_call(program: Program) -> Program:
    return replace(program, calls=program.calls[:1], gradients=False)


class Tracer(BaseTracer):
    known: list[Known]

    def __init__(self, spell_compile: Callable[[str, Json, str], list[str]]) -> None:
        super().__init__()
        self.scripts: dict[tuple[int, int], Script | None] = {}
        self.twins: dict[int, Twin | None] = {}
        self.spell_compile = spell_compile

    def forget(self) -> Json:
        self.scripts, self.twins = {}, {}
        return super().forget()

    def lower(self, job: Json, script: Script | None = None) -> Json:
        program = load(job := self.with_file(job, "torch"))
        job = {**job, "checksum": program.checksum(), "platform": program.platform()}
        held = [*program.inputs().values(), *program.state().values()]
        trace = Trace(program, narrowest(held) if program.kernel else None)
        if job.get("measured"):
            require_general(trace)
        graph, statements = trace.graph, [*trace.labels.all.values()]
        effects = graph.outputs[EFFECTS].bits.tolist()
        types = {name: array.dtype for name, array in graph.outputs.items()}
        calls = len(program.calls)
        self.known.append(Known(job, types, effects, trace.shown, trace.gradients, calls, script))
        return self.described(
            graph,
            script.statements if script else statements,
            trace.makers,
            unlowered=[*trace.recorder.unlowered],
            leaks=[*trace.recorder.leaks],
            probed=[*trace.gradients],
            kernel_test=program.kernel is not None,
            made_up=script is not None and script.is_made_up(),
        )

    def generate(self, seed: int, strands: int, steps: int, hasty: bool, device: str) -> Json:
        use_device("cpu")  # so that a seed gives the same program for every device
        source = TorchGenerator(seed).program(strands, steps)
        return self.lower({**self.generated(source), "device": device})

    def widen(self, number: int) -> Json:
        known = self.known[number]
        values = in_float64(load(known.job), known.outputs)
        if not values:
            return {}
        # A cast that does nothing in one type copies in the other.
        values[EFFECTS] = to_array(torch.tensor(known.effects, dtype=torch.uint8))
        return {"outputs": [*values.values()]}

    def script(self, number: int, call: int = 0) -> Script | None:
        known = self.known[number]
        if (number, call) not in self.scripts:
            self.scripts[number, call] = script_of(Scribe(load(known.job)), call)
        return self.scripts[number, call]

    def write(self, script: Script, like: Json) -> Json:
        folder = self.new_folder()
        source, stored = script.source()
        (folder / "program.py").write_text(source)
        if stored:
            torch.save(stored, folder / VALUES_FILE)
        place = {"folder": like["folder"], "device": like["device"]}
        return {"file": str(folder / "program.py"), "seed": 0, **place}

    def count(self, number: int, kind: str) -> Json:
        script = self.known[number].script
        return {"count": edits.count_edits(script, kind) if script else 0}

    def traced(self, number: int, output: int, last: int | None = None) -> Script | None:
        """With the call that gives that output, up to that statement."""
        call = re.match(r"call (\d+)", [*self.known[number].outputs][output])
        script = self.script(number, int(call[1]) - 1 if call else self.known[number].calls - 1)
        if script is None or last is None:
            return script
        later = {place for place, each in enumerate(script.statements) if each.index > last}
        loaded = load(self.write(script, self.known[number].job))
        return edits.without_statements(script, loaded, later)

    def focused(self, number: int, kind: str, output: int) -> Script | None:
        """Without the statements that seem to have no bearing on that output."""
        script = self.traced(number, output)
        title = [*self.known[number].outputs][output]
        path = re.sub(r"^(call \d+: )?(gradient of )?| after the call$", "", title)
        if script is None or path not in script.origins[0]:
            return None
        variable = script.origins[0][path]
        if returned := re.fullmatch(r"output\[(\d+)\]", variable):
            variable = script.outputs[int(returned[1])]
        if kind == "ancestors":
            smaller = edits.ancestors(script, variable) if returned else script
        else:
            smaller = edits.connected(script, variable)
        return smaller if len(smaller.statements) < len(script.statements) else None

    def edit(self, number: int, kind: str, chosen: list[int]) -> Json:
        known = self.known[number]
        if kind in ("ancestors", "connected"):
            script = self.focused(number, kind, *chosen)
        elif known.script is None or kind == "traced":
            script = self.traced(number, *chosen)
        else:
            script = edits.edited(known.script, lambda: load(known.job), kind, chosen)
            if not script.calls or script.source()[0] == known.script.source()[0]:
                return {}
        if script is None or not script.statements:
            return {}
        return self.lower(self.write(script, known.job), script)

    def tap(self, number: int, names: list[str]) -> Json:
        """A job whose program returns those values too."""
        known = self.known[number]
        script = self.script(number)
        if script is None or len(script.calls) != known.calls:
            raise NotLowered("the inner values of this program")
        results = {statement.index: statement.results for statement in script.statements}
        variables = {}
        for name in names:
            call, statement, place = known.shown[name]
            variables[name] = call, results[statement][place]

        def job_for(path: Script, shown: dict[str, tuple[int, str]]) -> Json:
            tapped, renamed = with_taps(path, shown, known.gradients)
            return {**self.write(tapped, known.job), "renamed": renamed, "effects": known.effects}

        job = job_for(script, variables)
        if number not in self.twins:
            self.twins[number] = as_compiled(lambda: load(known.job), script)
        if twin := self.twins[number]:
            path, same = twin
            kept = {name: (call, same[x]) for name, (call, x) in variables.items() if x in same}
            job["as_compiled"] = job_for(path, kept)
        return {"job": job}

    def save(self, number: int, file: str) -> Json:
        copy_program(Path(self.known[number].job["file"]), Path(file), VALUES_FILE)
        return {}

    def repro(self, number: int, folder: str, backend: str, options: Json, **test: Any) -> Json:
        known, path = self.known[number], Path(folder, "repro.py")
        *settings, compiled = self.spell_compile(backend, options, known.job.get("platform", "cpu"))
        file = path.with_name("program" + Path(known.job["file"]).suffix)
        if not file.exists():
            self.save(number, str(file))
        ending = repro.Ending(settings, test["tolerance"], test["worst"])
        if known.script:
            widens = bool(self.widen(number))
            text = repro.for_script(known.script, compiled, ending, test["effects"], widens)
        else:
            names = load(known.job).globals
            text = repro.for_file(file, known.job["seed"], compiled, ending, names)
        path.write_text(text)
        return tried(path, "Accuracy|RMSE|Error", test["verdict"])

    def export(self, job: Json, ours: bool) -> Json:
        program = first_call(load(job := self.with_file(job, "torch")))
        model = self.folder / "export.onnx"
        if ours:
            graph = Trace(program, only_results=True).graph
            graph.save(model)
            return {"model": str(model), "inputs": [*graph.inputs.values()]}
        from .._torch import export_function

        call = program.calls[0]
        inputs = [*map(to_array, tensors_in((call.args, call.kwargs)))]
        try:
            with torch.no_grad():
                result = program.f(*call.args, **call.kwargs)
        except Exception as error:
            raise failure("it fails in eager mode", error) from error
        outputs = [to_array(x) for _, x in leaves("", result) if isinstance(x, Tensor)]
        fresh = load(job)
        export_function(fresh.f, fresh.calls[0], str(model), (len(inputs), len(outputs)))
        return {"model": str(model), "inputs": inputs, "outputs": outputs}
