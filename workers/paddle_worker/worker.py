"""PaddlePaddle: eager, or as a static graph."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from emitted import EmittedBackend, EmittedProgram
from ulpine_worker import BadOption, Description, Job, Option, threads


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
            Option("device", "where it runs, such as gpu:0", "cpu"),
        ]
        return Description("paddlepaddle", paddle.__version__, options, {"mode": ["eager"]})

    def check_device(self, name: str) -> None:
        import paddle

        try:
            paddle.set_device(name)
        except Exception as error:
            raise BadOption(f"Paddle cannot use device={name}: {error}") from error

    def recipe(self, job: Job) -> partial[Any]:
        from paddle_worker.run_paddle import Paddle

        static_graph = job.option("mode") == "static"
        return partial(Paddle, device=job.option("device"), static_graph=static_graph)


BACKEND = PaddleBackend()
