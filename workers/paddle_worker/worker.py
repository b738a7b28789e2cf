"""PaddlePaddle: eager, or as a static graph."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from emitted import EmittedBackend, EmittedProgram
from paddle_worker import programs
from ulpine_worker import BadOption, Description, Job, Option, Program, threads


class PaddleProgram(EmittedProgram):
    def build(self, arguments: list[Any]) -> Callable[..., Any]:
        call = super().build(arguments)
        if self.job.dump_ir and self.framework.static_graph:
            self.ir["program.pir"] = str(self.framework.traced.main_program)
        return call


class PaddleBackend(EmittedBackend):
    program = PaddleProgram
    refusals = ("is not registered", "Integer division by zero")

    def describe(self) -> Description:
        os.environ["OMP_NUM_THREADS"] = str(threads())
        from paddle_worker.run_paddle import paddle

        paddle.base.core.set_num_threads(threads())
        options = [
            Option("mode", "each operator at once, or jit.to_static", "eager", ["eager", "static"]),
            Option("inference", "run a program on Paddle Inference instead", "off", ["off", "on"]),
            Option("skip", "its passes to leave out", "", programs.OPTIONAL_PASSES, list=True),
            Option("device", "where it runs, such as gpu:0", "cpu"),
        ]
        unoptimised: Any = {"mode": ["eager"], "inference": [], "skip": []}
        return Description("paddlepaddle", paddle.__version__, options, unoptimised)

    def check_device(self, name: str) -> None:
        import paddle

        try:
            paddle.set_device(name)
        except Exception as error:
            raise BadOption(f"Paddle cannot use device={name}: {error}") from error

    def compile(self, job: Job) -> Program:
        if job.options["skip"] and job.option("inference") == "off":
            raise BadOption("skip= goes with inference=on")
        if job.program:
            self.check_device(job.option("device"))
            return programs.PaddleProgram(job)
        if job.option("inference") == "on":
            raise BadOption("inference=on takes a Paddle program, not an ONNX model")
        return super().compile(job)

    def recipe(self, job: Job) -> partial[Any]:
        from paddle_worker.run_paddle import Paddle

        static_graph = job.option("mode") == "static"
        return partial(Paddle, device=job.option("device"), static_graph=static_graph)


BACKEND = PaddleBackend()
