"""PyTorch in eager mode."""

from __future__ import annotations

from functools import partial
from typing import Any

from emitted import EmittedBackend, EmittedProgram
from torch_worker.placement import placement_of
from torch_worker.programs import OwnProgram
from ulpine_worker import BadOption, Description, Job, Option, Placement, Program, threads

PRECISIONS = {"f32": "highest", "tf32": "high", "bf16": "medium"}
OPTIONS = [
    Option("device", "where it runs, such as cuda:0", "cpu"),
    Option("precision", "of float32 products and convolutions", "f32", list(PRECISIONS)),
    Option("onednn", "whether oneDNN's kernels are used", "on", ["on", "off"]),
]


class TorchProgram(EmittedProgram):
    def placement(self) -> Placement:
        return placement_of(self.job, self.framework.device)


class TorchBackend(EmittedBackend):
    program = TorchProgram
    refusals = (
        "not implemented for",
        "does not support bool",
        "Promotion for uint16, uint32, uint64 types is not supported",
        "ZeroDivisionError",
    )

    def describe(self) -> Description:
        from torch_worker.run_torch import torch

        return Description("torch", str(torch.__version__), OPTIONS)

    def check_device(self, name: str) -> None:
        import torch

        try:
            torch.empty(1, device=torch.device(name)).cpu()
        except Exception as error:
            raise BadOption(f"PyTorch cannot use device={name}: {error}") from error

    def compile(self, job: Job) -> Program:
        return OwnProgram(job, self.recipe(job)) if job.program else super().compile(job)

    def recipe(self, job: Job) -> partial[Any]:
        from torch_worker.run_torch import Torch

        return partial(
            Torch,
            device=job.option("device"),
            precision=PRECISIONS[job.option("precision")],
            onednn=job.option("onednn") == "on",
            threads=threads(),
        )


BACKEND = TorchBackend()
