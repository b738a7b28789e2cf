"""Runs the user's own program under torch.compile, and leaves out single steps of it."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from torch_worker.programs import OwnProgram
from ulpine_worker import Job, Unsupported, Value

# Past its limit of recompilations, torch.compile would quietly run calls eagerly.
MOST_RECOMPILATIONS = 256


class CompiledProgram(OwnProgram):
    def __init__(self, job: Job, set_up: Callable[[], Any], keywords: dict[str, Any]) -> None:
        program = job.program.get("as_compiled", job.program)
        super().__init__(replace(job, program=program), set_up)
        self.keywords = keywords
        self.steps: dict[str, None] = {}
        self.code: list[str] = []

    def compiled(self, f: Any) -> Any:
        import torch

        from inductor_worker.run_inductor import trace_default_device

        if self.job.option("device") != "cpu":
            trace_default_device()
        torch.compiler.reset()
        # The graph caches can be at fault, so they stay on, but hold nothing of an earlier run.
        torch.compiler.config.cache_key_tag = uuid.uuid4().hex
        torch._dynamo.utils.counters.clear()
        torch._dynamo.config.recompile_limit = MOST_RECOMPILATIONS
        return torch.compile(f, **self.keywords)

    def is_skipped(self, _: str, system: str, describe: Callable[[], str] | None = None) -> bool:
        """PyTorch asks its CompilerBisector this before each pass, decomposition and lowering."""
        if describe is None:
            return False
        subject = [cell.cell_contents for cell in describe.__closure__ or ()][:1]
        name = getattr(subject[0], "target", subject[0]) if subject else describe()
        step = f"{system.removesuffix('es' if system.endswith('passes') else 's')}:{name}"
        self.steps[step] = None
        return step in self.job.options["skip"]

    @contextmanager
    def watching_steps(self) -> Iterator[None]:
        from torch._inductor.compiler_bisector import CompilerBisector
        from torch._inductor.graph import GraphLowering

        with (
            patch.object(CompilerBisector, "disable_subsystem", self.is_skipped),
            patch.object(GraphLowering, "save_output_code", self.code.append),
        ):
            yield

    def run(self, inputs: list[Value]) -> list[Value]:
        import torch

        if self.job.dump_ir or self.job.options["skip"]:
            with self.watching_steps():
                outputs = super().run(inputs)
        else:
            outputs = super().run(inputs)
        if not torch._dynamo.utils.counters["stats"]["unique_graphs"]:
            raise Unsupported("torch.compile captured no graph, and ran the program eagerly")
        return outputs

    def dump_ir(self) -> dict[str, str | bytes]:
        files: dict[str, str | bytes] = {"steps.txt": "\n".join(self.steps)}
        return files | {f"inductor_{index}.py": code for index, code in enumerate(self.code)}
