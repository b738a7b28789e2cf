"""Answers the requests of src/frontends/program for a JAX function or a StableHLO module."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .._graph import Graph, placeholder
from .._tracing.loading import NotLowered, blamed
from .._tracing.pure import Known, Lowered, PureTracer, only_inputs
from .._tracing.script import Argument, Script, spell_calls, spell_number, spell_test
from .._tracing.tracer import Json
from . import program, spelling
from .generate import JaxGenerator
from .grid import read
from .lowering import block_of, has_nan, lower_script
from .module import Block, Value, donated_in, fix_shapes, parameters_of, parse, text_of
from .sizes import smaller_sizes
from .stepwise import compiled, eagerly, in_float64, on_device

PROGRAMS_BETWEEN_CLEARING = 100
NEUTRAL = (0, 1, np.inf, -np.inf)
# From a backend's name and keys: imports, lines that make `outputs` of `f` or of `module`, and
# lines that set the backend up.
SpellRun = Callable[[str, Json, bool], tuple[str, list[str], list[str]]]


def script_of(block: Block, arguments: Sequence[Argument], titles: Sequence[str]) -> Script:
    given = dict(zip(block.arguments, arguments, strict=True))
    return Script(block.ops, given, [*zip(titles, block.results, strict=True)])


def module_script(module: Any, inputs: Sequence[Any], label: str) -> Script:
    block = read(module, label)
    count = len(block.results)
    titles = ["output"] if count == 1 else [f"output[{place}]" for place in range(count)]
    pairs = zip(block.arguments, inputs, donated_in(module), strict=True)
    return script_of(
        block, [Argument(x.name, given, "", gives) for x, given, gives in pairs], titles
    )


def portable(traced: Any, lowered: Any) -> Any:
    """On the processor, JAX calls libraries for some of what StableHLO can say. Not so on a TPU."""
    if calls := lowered.as_text().count("custom_call"):
        with suppress(Exception):  # some primitives have no lowering there
            other = traced.lower(lowering_platforms=("tpu",))
            return other if other.as_text().count("custom_call") < calls else lowered
    return lowered


@program.embedding_constants()
def function_script(call: program.FlatCall) -> tuple[Script, str, str]:
    """With the text of its module, and that of the module that JAX itself would compile."""
    traced = call.traced()
    with blamed("jax.jit cannot lower it"):
        own = traced.lower()
    lowered = portable(traced, own)
    inputs, jaxpr = call.inputs(), traced.jaxpr.jaxpr
    donated = {
        id(variable)
        for equation in jaxpr.eqns
        for variable, gives in zip(equation.invars, equation.params.get("donated_invars", ()))  # noqa: B905
        if gives
    }
    pairs = zip(inputs.items(), jaxpr.invars, strict=True)
    arguments = [Argument(title, x, "", id(variable) in donated) for (title, x), variable in pairs]
    titles = [title for title, _ in program.titled(f"{call.prefix}output", traced.out_info)]
    block = read(parse(lowered.as_text(debug_info=True)))
    if any(x.shape is None for x in block.arguments):
        raise NotLowered("a function with ordered side effects")
    return script_of(block, arguments, titles), lowered.as_text(), own.as_text()


def module_text(script: Script, more: Sequence[Value] = ()) -> str:
    block = replace(block_of(script), results=[*script.results(), *more])
    donated = [x for x, argument in script.arguments.items() if argument.is_donated]
    return str(parse(text_of(block, donated)))


def at_once(text: str, script: Script) -> list[Any]:
    with blamed("it fails without optimisation"):
        return [np.array(x) for x in compiled(text).execute(on_device(script.arrays()))]


class Tracer(PureTracer):
    def __init__(self, spell_run: SpellRun) -> None:
        super().__init__()
        self.spell_run = spell_run
        self.programs = 0

    def generate(self, seed: int, strands: int, steps: int, hasty: bool, device: str) -> Json:
        """`hasty`: one unoptimised compilation stands for eager mode, which takes many."""
        self.programs += 1
        if self.programs % PROGRAMS_BETWEEN_CLEARING == 0:
            jax.clear_caches()
        job = self.generated(JaxGenerator(seed).program(strands, steps))
        known = self.read(job, None, hasty)
        del known.job["checksum"]  # it has seeds, so no worker need trace it to compare
        return self.adopt(known)

    def with_modules(
        self, job: Json, scripts: Sequence[Script], texts: Sequence[str], more: int = 0
    ) -> Json:
        """For the backends that take a module: one for each call."""
        modules = []
        for script, text in zip(scripts, texts, strict=True):
            (file := self.new_folder() / "program.mlir").write_text(text)
            donated = [i for i, each in enumerate(script.arguments.values()) if each.is_donated]
            counts = {"inputs": len(script.arguments), "outputs": len(script.outputs) + more}
            modules.append({"file": str(file), "donated": donated, **counts})
        return {**job, "modules": modules, "effects_at": sum(len(x.outputs) for x in scripts)}

    def declared(self, job: Json) -> Graph:
        module = parse(Path(job["file"]))
        parameters = parameters_of(module)
        graph = only_inputs({x.name: (x.dtype, x.shape) for x in parameters})
        if not parameters or any(-1 in x.shape for x in parameters):
            return graph
        fix_shapes(module, [x.shape for x in parameters])
        script = module_script(module, [None] * len(parameters), "")
        for (title, x), value in zip(
            script.outputs, lower_script(graph, script, False).outputs, strict=True
        ):
            graph.output(title, value, placeholder(x.dtype, x.shape))
        return graph

    def read(self, job: Json, inputs: list[Any] | None, hasty: bool = False) -> Known:
        if inputs is not None:
            module = parse(Path(job["file"]))
            fix_shapes(module, [x.shape for x in inputs])
            script = module_script(module, inputs, Path(job["file"]).name)
            text = str(module)  # no backend takes a tuple for its results
            job = self.with_modules(
                job, [script], [module_text(script) if "-> tuple<" in text else text]
            )
            return Known(job, [script], [self.evaluate(script)])
        scripts, texts, own = zip(*map(function_script, program.load(job)), strict=True)
        job = {**self.with_modules(job, scripts, texts), "checksum": program.checksum(own)}
        job |= {"is_function": True, "from_function": True, "cpus": len(jax.devices("cpu"))}
        if hasty:
            return Known(job, [*scripts], [*map(at_once, texts, scripts)])
        return Known(job, [*scripts], [call.eagerly() for call in program.load(job)])

    def write(self, script: Script, like: Json) -> Known:
        job = {"folder": like["folder"], "seed": 0, "from_function": like.get("from_function")}
        job = self.with_modules(job, [script], [module_text(script)])
        if not script.in_python:
            return Known(
                {**job, "file": job["modules"][0]["file"]}, [script], [self.evaluate(script)]
            )
        text, store = spelling.source_of(script)
        file = Path(job["modules"][0]["file"]).with_suffix(".py")
        file.write_text(text)
        store.save(file.parent)
        job |= {"file": str(file), "is_function": True}
        (call,) = program.load(job)
        eager = call.eagerly()
        if [(x.dtype.name, x.shape) for x in eager] != [
            (x.dtype, x.shape) for x in script.results()
        ]:
            raise NotLowered("this module in JAX")
        return Known(job, [script], [eager])

    def evaluate(self, script: Script) -> list[Any]:
        return eagerly(block_of(script), script.arrays())

    def as_arguments(self, script: Script) -> dict[Value, Argument]:
        """A reduction whose initial value was drawn afresh would have no defined result."""
        arguments = super().as_arguments(script)
        for x, each in arguments.items():
            if not x.shape and "float" in x.dtype and float(each.values) in NEUTRAL:
                arguments[x] = replace(each, drawn=spell_number(float(each.values)))
        return arguments

    def widened(self, script: Script, eager: list[Any]) -> list[Any]:
        return in_float64(block_of(script), script.arrays())

    def lower_call(self, graph: Graph, script: Script, eager: list[Any]) -> Lowered:
        return lower_script(graph, script, has_nan([*script.arrays(), *eager]))

    def showing(self, known: Known, variables: Sequence[Value]) -> Json:
        job = {**known.job, "is_function": False}
        return self.with_modules(
            job, known.scripts, [module_text(known.scripts[0], variables)], len(variables)
        )

    def variants(self, known: Known, kind: str) -> list[Any]:
        script = known.scripts[0]
        if kind == "language" and known.job["from_function"] and not script.in_python:
            return [lambda each: replace(each, in_python=True)]
        return smaller_sizes(script) if kind == "sizes" else []

    def name_of(self, variable: Value) -> str:
        return variable.name

    def saved_title(self, place: int, argument: Argument) -> str:
        return f"arg{place}"

    def reproducer(self, known: Known, file: Path, **test: Any) -> str:
        is_function = known.job.get("is_function", False) and test["backend"] == "xla"
        imports, run, setup = self.spell_run(test["backend"], test["options"], is_function)
        worst = test["worst"]
        if is_function and known.whole:
            lines = [*setup, "args, kwargs = inputs(), {}", *run]
            return file.read_text() + spell_test(lines, worst)
        head = f"from pathlib import Path\n\n{imports}\nHERE = Path(__file__).parent\n"
        if is_function:
            calls = [*setup, *spell_calls(known.job["seed"], run)]
            return f"import random\nimport runpy\n{head}" + spell_test(calls, worst)
        script, place = known.place_of(worst["output"] if worst else 0)
        module = known.job["modules"][known.scripts.index(script)]["file"]
        file.with_name("module.mlir").write_bytes(Path(module).read_bytes())
        np.savez(file.with_name("module.npz"), *script.arrays())
        lines = ['module = (HERE / "module.mlir").read_text()']
        lines.append(f"types = {[x.dtype for x in script.arguments]}")
        lines.append('stored = np.load(HERE / "module.npz").values()')
        lines.append("args = [x.view(getattr(ml_dtypes, t, t)) for x, t in zip(stored, types)]")
        return head + spell_test([*lines, *run], worst and {**worst, "output": place})
