"""Runs a file of TVMScript: its schedule, its passes, and then the default build."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import own_programs  # noqa: F401  (it finds the front ends)
from ulpine_worker import BadOption, Job, Placement, Program, Unsupported, Value, threads

# Those of the default build that a valid program can do without, in its order.
OPTIONAL_PASSES = """
    s_tir.PlanAndUpdateBufferAllocationLocation s_tir.CompactBufferAllocation s_tir.StmtSimplify
    tirx.NarrowDataType s_tir.LoopPartition tirx.VectorizeLoop tirx.StorageRewrite
    s_tir.HoistIfThenElse tirx.UnrollLoop s_tir.RenormalizeSplitPattern tirx.StmtSimplify
    tirx.RemoveNoOp s_tir.RewriteUnsafeSelect tirx.CommonSubexprElim
"""
# From this pass on, the function is mostly code that unpacks its arguments.
AFTER_LOWERING = "tirx.MakePackedAPI"


def lowering_watcher(stages: dict[str, Any]) -> Any:
    from tvm_worker.run_tvm import tvm

    class Watcher:
        def run_before_pass(self, module: Any, step: Any) -> None:
            if step.name == AFTER_LOWERING:
                stages["lowered.py"] = module

    return tvm.instrument.pass_instrument(Watcher)()


def skipped(options: dict[str, list[str]]) -> list[str]:
    return [step.removeprefix("pass:") for step in options.get("skip", [])]


class TirProgram(Program):
    def __init__(self, job: Job) -> None:
        from ulpine._tracing.loading import run_file

        from tvm_worker.run_tvm import target_for, tvm

        if job.options["passes"] or job.option("target") != "llvm":
            raise BadOption("TVMScript runs on the target llvm, and names its own PASSES")
        os.environ["TVM_NUM_THREADS"] = str(threads())
        try:
            names = run_file(Path(job.program["file"]))
            schedule = tvm.s_tir.Schedule(names["main"]) if "schedule" in names else None
            if schedule is not None:
                names["schedule"](schedule)
        except Exception as error:
            raise Unsupported(f"TVM refuses the program or its schedule: {error}") from error
        module = tvm.IRModule({"main": names["main"]}) if schedule is None else schedule.mod
        self.stages = {"scheduled.py": module}
        target = target_for("llvm", job.option("cpu"), "cpu")
        # The arguments are known to fit, and their checks are most of a small function's code.
        config = {"tirx.disable_assert": True, **names.get("CONFIG", {})}
        watchers = [lowering_watcher(self.stages)] if job.dump_ir else []

        def build(passes: list[Any]) -> Any:
            with tvm.transform.PassContext(
                config=config, disabled_pass=skipped(job.options), instruments=watchers
            ):
                changed = module
                for transform in passes:
                    changed = self.stages["transformed.py"] = transform(changed)
                return tvm.compile(changed, target)

        try:
            self.built = build(names.get("PASSES", []))
        except Exception as error:
            if not names.get("PASSES"):
                raise
            build([])
            raise Unsupported(f"TVM need not take passes in any order: {error}") from error

    def placement(self) -> Placement:
        return Placement("cpu", "cpu", "f32")

    def run(self, inputs: list[Value]) -> list[Value]:
        from tvm_worker.run_tvm import tvm

        tensors = [*map(tvm.runtime.tensor, inputs)]
        self.built["main"](*tensors)
        return [each.numpy() for each in tensors]

    def dump_ir(self) -> dict[str, str | bytes]:
        steps = "\n".join(f"pass:{name}" for name in OPTIONAL_PASSES.split())
        return {**{name: each.script() for name, each in self.stages.items()}, "steps.txt": steps}


def spell_run(options: dict[str, list[str]], program: Any) -> list[str]:
    """Lines that make `outputs`, at the end of the program's file."""
    lines = ['mod = tvm.IRModule({"main": main})']
    if program.steps:
        lines += ["sch = tvm.s_tir.Schedule(mod)", "schedule(sch)", "mod = sch.mod"]
    target = '"llvm"'
    for cpu in options.get("cpu", []):
        name = "tvm.target.codegen.llvm_get_system_cpu()" if cpu == "host" else repr(cpu)
        target = f'tvm.target.Target({{"kind": "llvm", "mcpu": {name}}})'
    build = ["for transform in PASSES:", "    mod = transform(mod)"] * bool(program.passes)
    build.append(f"built = tvm.compile(mod, {target})")
    context = ["config=CONFIG"] * bool(program.settings)
    context += [f"disabled_pass={skipped(options)}"] * bool(skipped(options))
    if context:
        lines.append(f"with tvm.transform.PassContext({', '.join(context)}):")
    return [
        *lines,
        *(f"    {line}" if context else line for line in build),
        "args = [tvm.runtime.tensor(x) for x in inputs()]",
        'built["main"](*args)',
        "outputs = [x.numpy() for x in args]",
    ]
