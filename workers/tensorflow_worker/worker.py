"""TensorFlow: eager, as a graph that Grappler optimises, or through XLA."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from emitted import EmittedBackend, EmittedProgram
from ulpine_repro.static_arguments import dynamic_arguments
from ulpine_worker import BadOption, Description, Job, Option, threads

GRAPPLER_PASSES = [
    "arithmetic_optimization",
    "constant_folding",
    "dependency_optimization",
    "function_optimization",
    "layout_optimizer",
    "remapping",
    "shape_optimization",
]


def full_name(device: str) -> str:
    return device.upper() if ":" in device else f"{device.upper()}:0"


class TensorFlowProgram(EmittedProgram):
    def build(self, arguments: list[Any]) -> Callable[..., Any]:
        call, mode = super().build(arguments), self.job.option("mode")
        if self.job.dump_ir and mode != "eager":
            self.ir["graph.pbtxt"] = str(self.framework.graph.as_graph_def())
        if self.job.dump_ir and mode == "xla":
            dynamic = dynamic_arguments(arguments, self.static)
            stages = self.framework.traced.experimental_get_compiler_ir(*dynamic)
            self.ir["optimised.hlo"] = stages("optimized_hlo")
        return call


class TensorFlowBackend(EmittedBackend):
    program = TensorFlowProgram
    refusals = (
        "not in list of allowed values",
        "not in the list of allowed values",
        "Could not find device for node",
        "No OpKernel was registered",
        "Integer division by zero",
    )

    def describe(self) -> Description:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        from tensorflow_worker.run_tensorflow import tf

        tf.config.threading.set_intra_op_parallelism_threads(threads())
        tf.config.threading.set_inter_op_parallelism_threads(1)
        modes = ["graph", "eager", "xla"]
        options = [
            Option("mode", "tf.function, no compiler, or jit_compile", "graph", modes),
            Option("disable", "Grappler passes to leave out", "", GRAPPLER_PASSES, True, True),
            Option("precision", "of float32 products and convolutions", "f32", ["f32", "tf32"]),
            Option("device", "where it runs, such as gpu:0", "cpu"),
        ]
        return Description("tensorflow", tf.__version__, options, {"mode": ["eager"]})

    def check_device(self, name: str) -> None:
        import tensorflow as tf

        known = [each.name.removeprefix("/device:") for each in tf.config.list_logical_devices()]
        if full_name(name) not in known:
            raise BadOption(f"TensorFlow cannot use device={name}; it has {', '.join(known)}")

    def recipe(self, job: Job) -> partial[Any]:
        from tensorflow_worker.run_tensorflow import TensorFlow

        switches = {name: name not in job.options["disable"] for name in GRAPPLER_PASSES}
        return partial(
            TensorFlow,
            device=full_name(job.option("device")),
            mode=job.option("mode"),
            tf32=job.option("precision") == "tf32",
            # Grappler would otherwise leave small graphs alone.
            grappler={**switches, "min_graph_nodes": -1},
        )


BACKEND = TensorFlowBackend()
