"""Answers the requests of src/frontends/program for a Paddle program."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .._graph import Graph
from .._tracing import graphnet
from .._tracing.loading import blamed
from .._tracing.pure import Known, Lowered, PureTracer, only_inputs
from .._tracing.script import Argument, Script, spell_calls, spell_test
from .._tracing.tracer import Json
from . import program, source
from .lowering import eagerly, lower_script
from .program import FlatCall, tensors_in, to_numpy, type_name
from .statements import Pir, own_statements, read_pir


def script_of(pir: Pir, inputs: dict[str, Any], weights: dict[str, Any], titles: Any) -> Script:
    """`inputs` are by their titles, in order, and `weights` by the program's names."""
    pairs = zip(pir.inputs.values(), inputs.items(), strict=True)
    arguments = {name: Argument(title, values) for name, (title, values) in pairs}
    for key, name in pir.weights.items():
        arguments[name] = Argument(f"weight {key}", weights[key], is_weight=True)
    return Script(pir.statements, arguments, [*zip(titles, pir.results, strict=True)])


def own_script(call: FlatCall, drawn: dict[str, str]) -> Script | None:
    found, inputs = own_statements(call.f), call.inputs()
    if not found or [call.prefix + name for name in found[0]] != [*inputs]:
        return None
    parameters, statements, results = found
    arguments = {
        name: Argument(title, to_numpy(tensor), drawn.get(name, ""))
        for name, (title, tensor) in zip(parameters, inputs.items(), strict=True)
    }
    titles = [f"{call.prefix}output" + f"[{i}]" * (len(results) > 1) for i in range(len(results))]
    return Script(statements, arguments, [*zip(titles, results, strict=True)])


def traced_script(call: FlatCall, titles: Sequence[str], file: str) -> Script:
    inputs = call.inputs()
    with blamed("paddle.jit.to_static cannot trace it"):
        traced, _ = call.static().get_concrete_program([*inputs.values()])
    pir = read_pir(traced.main_program, [x for _, x in tensors_in("", traced.outputs)], file)
    weights = {each.name: to_numpy(each) for each in traced.parameters[0]}
    return script_of(pir, {title: to_numpy(x) for title, x in inputs.items()}, weights, titles)


def saved_program(file: str) -> tuple[Any, dict[str, Any]]:
    """With its weights."""
    layer: Any = program.load_saved(file)
    return layer.program(), {x.name: to_numpy(x) for x in layer.state_dict().values()}


def declared_in(saved: Any) -> dict[str, tuple[str, Sequence[int]]]:
    found = [op for op in saved.global_block().ops if op.name() in ("pd_op.data", "pd_op.feed")]
    return {op.attrs()["name"]: (type_name(op.result(0).dtype), op.result(0).shape) for op in found}


class Tracer(PureTracer):
    def __init__(self, spell_run: Callable[[Json], list[str]]) -> None:
        super().__init__()
        self.spell_run = spell_run

    def declared(self, job: Json) -> Graph:
        return only_inputs(declared_in(saved_program(job["file"])[0]))

    def read_saved(self, job: Json, inputs: list[Any]) -> Known:
        saved, weights = saved_program(job["file"])
        pir = read_pir(saved, None, Path(job["file"]).name)
        count = len(pir.results)
        titles = ["output" + f"[{place}]" * (count > 1) for place in range(count)]
        script = script_of(pir, dict(zip(pir.inputs, inputs, strict=True)), weights, titles)
        return Known({**job, "is_saved": True, "effects_at": count}, [script], [[]])

    def read(self, job: Json, inputs: list[Any] | None) -> Known:
        if inputs is not None:
            return self.read_saved(job, inputs)
        folder = Path(job["file"])
        job = self.with_file(job, "paddle")
        drawn = (
            {x.name: x.code for x in graphnet.tensors_of(folder, job["seed"])}
            if folder.is_dir()
            else {}
        )
        calls = program.load(job)
        job = {**job, "checksum": program.checksum(calls)}
        scripts = [script for call in calls if (script := own_script(call, drawn))]
        eager: list[list[Any]] = [[] for _ in calls]
        if len(scripts) < len(calls):
            with blamed("it fails in eager mode"):
                returned = [call.outputs([*call.inputs().values()]) for call in calls]
            eager = [[*map(to_numpy, each.values())] for each in returned]
            pairs = zip(program.load(job), returned, strict=True)
            scripts = [traced_script(call, [*titles], folder.name) for call, titles in pairs]
        return Known({**job, "effects_at": sum(len(x.outputs) for x in scripts)}, scripts, eager)

    def job_for(self, script: Script, like: Json, shown: Sequence[str] = ()) -> Json:
        text, store = source.source_of(script, shown)
        (file := self.new_folder() / "program.py").write_text(text)
        store.save(file.parent)
        return {
            "file": str(file),
            "folder": like["folder"],
            "seed": 0,
            "effects_at": len(script.outputs),
        }

    def write(self, script: Script, like: Json) -> Known:
        return Known(self.job_for(script, like), [script], [[]])

    def evaluate(self, script: Script, wide: bool = False) -> list[Any]:
        return eagerly(script, wide)

    def lower_call(self, graph: Graph, script: Script, eager: list[Any]) -> Lowered:
        lowered, own = lower_script(graph, script)
        eager[:] = eager or own
        return lowered

    def showing(self, known: Known, variables: Sequence[str]) -> Json:
        return self.job_for(known.scripts[0], known.job, variables)

    def save(self, number: int, file: str) -> Json:
        weights = program.saved_files(self.known[number].job["file"])[1]
        if self.known[number].job.get("is_saved") and weights.exists():
            shutil.copyfile(weights, program.saved_files(file)[1])
        return super().save(number, file)

    def repro(self, number: int, folder: str, **test: Any) -> Json:
        known, worst = self.known[number], test["worst"]
        if not (test["unit_test"] and known.whole):
            return super().repro(number, folder, **test)
        dtype = known.eager[0][worst["output"]].dtype.name if worst else ""
        first = known.scripts[0].statements[0].index
        whole = next(x for x in known.whole.scripts if first in (s.index for s in x.statements))
        compiled = test["options"].get("mode") == ["static"]
        text, store = source.unit_test(
            whole, known.scripts[0], source.level_for(worst, dtype), compiled
        )
        Path(folder, "repro.py").write_text(text)
        store.save(Path(folder))
        return {}  # it needs a trusted device, so it is not tried

    def reproducer(self, known: Known, file: Path, **test: Any) -> str:
        run = self.spell_run(test["options"])
        if known.whole:
            lines = ["args, kwargs = inputs(), {}", *run]
            return file.read_text() + spell_test(lines, test["worst"])
        head = "import random\nimport runpy\nfrom pathlib import Path\n\nimport numpy as np\n"
        head += "import paddle\n\nHERE = Path(__file__).parent\n"
        lines = [f"paddle.seed({known.job['seed'] % 2**63})", *spell_calls(known.job["seed"], run)]
        if known.job.get("is_saved"):
            lines = ['f, kwargs = paddle.jit.load(str(HERE / "program")), {}']
            lines += [
                'args = [*map(paddle.to_tensor, np.load(HERE / "program.npz").values())]',
                *run,
            ]
        return head + spell_test(lines, test["worst"])
