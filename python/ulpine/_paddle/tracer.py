"""Answers the requests of src/frontends/program for a Paddle program."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .._graph import Graph
from .._tracing import graphnet
from .._tracing.pure import Known, Lowered, PureTracer, only_inputs
from .._tracing.script import Argument, Script, spell_calls, spell_test
from .._tracing.tracer import Json
from . import program, source
from .lowering import eagerly, in_float64, lower_script
from .program import to_numpy, type_name
from .scripts import (
    eager_run,
    may_write,
    own_script,
    plan,
    saved_script,
    traced_script,
    with_writes,
)


def saved_program(file: str) -> tuple[Any, dict[str, Any]]:
    """With its weights."""
    layer: Any = program.load_saved(file)
    return layer.program(), {x.name: to_numpy(x) for x in layer.state_dict().values()}


def declared_in(saved: Any) -> dict[str, tuple[str, Sequence[int]]]:
    found = [op for op in saved.global_block().ops if op.name() in ("pd_op.data", "pd_op.feed")]
    return {op.attrs()["name"]: (type_name(op.result(0).dtype), op.result(0).shape) for op in found}


def planned(job: Json, scripts: Sequence[Script], plans: list[Json]) -> Json:
    """`watches`: the arguments that a plan does not name as written must stay as they are."""
    count = sum(len(script.judged()) for script in scripts)
    return {**job, "plans": plans, "effects_at": count, "watches": True}


class Tracer(PureTracer):
    def __init__(self, spell_run: Callable[[Json], list[str]]) -> None:
        super().__init__()
        self.spell_run = spell_run

    def declared(self, job: Json) -> Graph:
        return only_inputs(declared_in(saved_program(job["file"])[0]))

    def read_saved(self, job: Json, inputs: list[Any]) -> Known:
        saved, weights = saved_program(job["file"])
        given = [Argument(name, x) for name, x in zip(declared_in(saved), inputs, strict=True)]
        script = saved_script(saved, given, weights, Path(job["file"]).name)
        job = planned(job, [script], [plan(len(script.outputs))])
        return Known({**job, "is_saved": True, "watches": not may_write(script)}, [script], [[]])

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
        is_own = len(scripts) == len(calls)
        if is_own and not any(map(may_write, scripts)):  # lowering it is an eager run
            pairs = zip(scripts, calls, strict=True)
            plans = [plan(len(script.outputs), call.wanted()) for script, call in pairs]
            return Known(planned(job, scripts, plans), scripts, [[] for _ in calls])
        runs = [*map(eager_run, calls, scripts if is_own else [None] * len(calls))]
        if not is_own:  # tracing rewrites a layer, so it gets one of its own
            fresh = zip(program.load(job), runs, strict=True)
            scripts = [traced_script(call, seen, folder.name) for call, seen in fresh]
        scripts = [*map(with_writes, scripts, runs)]
        job = planned(job, scripts, [seen.plan() for seen in runs])
        return Known(job, scripts, [seen.values for seen in runs])

    def job_for(self, script: Script, like: Json, shown: Sequence[str] = ()) -> Json:
        text, store = source.source_of(script, shown)
        (file := self.new_folder() / "program.py").write_text(text)
        store.save(file.parent)
        held = sorted(script.arguments, key=lambda name: script.arguments[name].is_weight)
        own = plan(len(script.roots()), [*map(held.index, script.wanted())], shown=len(shown))
        job = {"file": str(file), "folder": like["folder"], "seed": like["seed"]}
        return planned(job, [script], [own]) | {"watches": not may_write(script)}

    def write(self, script: Script, like: Json) -> Known:
        return Known(self.job_for(script, like), [script], [[]])

    def evaluate(self, script: Script) -> list[Any]:
        return eagerly(script, wide=False)

    def widened(self, script: Script, eager: list[Any]) -> list[Any]:
        return in_float64(script, eager)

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
        is_gradient = worst and worst["output"] >= len(known.scripts[0].outputs)
        is_inference = test["options"].get("inference") == ["on"]
        # GraphNet's form runs neither a backward pass nor the predictor.
        if not (test["unit_test"] and known.whole) or is_gradient or is_inference:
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
        run, plans = self.spell_run(test["options"]), known.job["plans"]
        if known.whole and not plans[0]["wanted"]:
            lines = ["args, kwargs = inputs(), {}", *run, "outputs = paddle.utils.flatten(call())"]
            return file.read_text() + spell_test(lines, test["worst"])
        run += [
            'held = [*dict(tensors_in("", (args, kwargs))).values(), *weights_of(f).values()]',
            'results = lambda: [x for _, x in tensors_in("", call())]',
            "outputs = [x.clone() for x in observed(results, held, PLANS.pop(0))]",
        ]
        tail = f"{source.observing_source()}\n\nPLANS = {plans}\n"
        if known.whole:
            lines = ["args, kwargs = inputs(), {}", *run]
            return f"{file.read_text()}\n\n{tail}" + spell_test(lines, test["worst"])
        head = f"import random\nimport runpy\nfrom pathlib import Path\n{tail}"
        head += "HERE = Path(__file__).parent\n"
        lines = ['paddle.set_device("cpu")', f"paddle.seed({known.job['seed'] % 2**63})"]
        lines += spell_calls(known.job["seed"], run)
        if known.job.get("is_saved"):
            lines = ['f, kwargs = paddle.jit.load(str(HERE / "program")), {}']
            lines += [
                'args = [*map(paddle.to_tensor, np.load(HERE / "program.npz").values())]',
                *run,
            ]
        return head + spell_test(lines, test["worst"])
