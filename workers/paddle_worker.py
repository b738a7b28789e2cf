"""PaddlePaddle: eager, or as a static graph."""

from __future__ import annotations

import os
from typing import Any

from emitted import Call, EmittedBackend, EmittedProgram
from ulpine_worker import BadOption, Description, Job, Option, Value, numpy_dtype, serve, threads


class PaddleProgram(EmittedProgram):
    def __init__(self, job: Job) -> None:
        import paddle

        try:
            paddle.set_device(job.option("device"))
        except Exception as error:
            raise BadOption(f"Paddle cannot use device={job.option('device')}: {error}") from error
        super().__init__(job)

    # To Paddle, numpy's uint16 means bfloat16.
    def to_tensor(self, array: Value) -> Any:
        import paddle

        return paddle.to_tensor(array.view("uint16") if array.dtype.name == "bfloat16" else array)

    def to_array(self, tensor: Any) -> Value:
        array = tensor.numpy()
        return array.view(numpy_dtype("bfloat16")) if array.dtype.name == "uint16" else array

    def static_graph(self, arguments: list[Any]) -> Any:
        """Paddle computes nothing as it traces, so an eager run finds the static values."""
        import paddle

        scope = self.model.__globals__
        read = scope.get("values")
        found: list[Any] = []

        def record(tensor: Any) -> Any:
            found.append(read(tensor))
            return found[-1]

        function = paddle.jit.to_static(
            paddle.jit.not_to_static(self.model),
            full_graph=True,
            backend="CINN" if paddle.is_compiled_with_cinn() else None,
        )
        try:
            scope["values"] = record
            self.model(*arguments)
            scope["values"] = lambda tensor: found.pop(0)
            traced, _ = function.get_concrete_program(*arguments)
        finally:
            scope["values"] = read
        if self.job.dump_ir:
            self.ir["program.pir"] = str(traced.main_program)
        return function

    def build(self, arguments: list[Any]) -> Call:
        import paddle

        eager = self.job.option("mode") == "eager"
        function = self.model if eager else self.static_graph(arguments)

        def call(tensors: list[Any]) -> Any:
            outputs = function(*tensors)
            if self.job.option("device") != "cpu":
                paddle.device.synchronize()
            return outputs

        return call


class Paddle(EmittedBackend):
    program = PaddleProgram
    refusals = ("is not registered", "Integer division by zero")

    def describe(self) -> Description:
        os.environ["OMP_NUM_THREADS"] = str(threads())
        os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
        import paddle

        paddle.base.core.set_num_threads(threads())
        paddle.set_grad_enabled(False)
        options = [
            Option("mode", "each operator at once, or jit.to_static", "eager", ["eager", "static"]),
            Option("device", "where it runs, such as gpu:0", "cpu"),
        ]
        return Description("paddlepaddle", paddle.__version__, options, {"mode": ["eager"]})


if __name__ == "__main__":
    serve(Paddle())
