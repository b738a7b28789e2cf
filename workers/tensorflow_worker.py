"""TensorFlow: eager, as a graph that Grappler optimises, or through XLA."""

from __future__ import annotations

import os
from typing import Any

from emitted import Call, EmittedBackend, EmittedProgram
from ulpine_worker import BadOption, Description, Job, Option, Value, serve, threads

GRAPPLER_PASSES = [
    "arithmetic_optimization",
    "constant_folding",
    "dependency_optimization",
    "function_optimization",
    "layout_optimizer",
    "remapping",
    "shape_optimization",
]


def find_device(name: str) -> str:
    import tensorflow as tf

    wanted = name.upper() if ":" in name else f"{name.upper()}:0"
    known = [device.name.removeprefix("/device:") for device in tf.config.list_logical_devices()]
    if wanted not in known:
        raise BadOption(f"TensorFlow cannot use device={name}; it has {', '.join(known)}")
    return wanted


class TensorFlowProgram(EmittedProgram):
    def __init__(self, job: Job) -> None:
        import tensorflow as tf

        self.device = find_device(job.option("device"))
        tf.config.experimental.enable_tensor_float_32_execution(job.option("precision") == "tf32")
        switches = {name: name not in job.options["disable"] for name in GRAPPLER_PASSES}
        # Grappler would otherwise leave small graphs alone.
        tf.config.optimizer.set_experimental_options({**switches, "min_graph_nodes": -1})
        super().__init__(job)

    def to_tensor(self, array: Value) -> Any:
        import tensorflow as tf

        with tf.device(self.device):
            return tf.constant(array)

    def to_array(self, tensor: Any) -> Value:
        return tensor.numpy()

    def build(self, arguments: list[Any]) -> Call:
        import tensorflow as tf

        mode, function = self.job.option("mode"), self.specialised(arguments)
        if mode != "eager":
            traced = tf.function(function, autograph=False, jit_compile=mode == "xla")
            with tf.device(self.device):
                function = traced.get_concrete_function(*self.dynamic(arguments))
            if self.job.dump_ir:
                self.ir["graph.pbtxt"] = str(function.graph.as_graph_def())
            if self.job.dump_ir and mode == "xla":
                stages = traced.experimental_get_compiler_ir(*self.dynamic(arguments))
                self.ir["optimised.hlo"] = stages("optimized_hlo")

        def call(tensors: list[Any]) -> Any:
            with tf.device(self.device):
                outputs = function(*self.dynamic(tensors))
            if not self.device.startswith("CPU"):
                tf.test.experimental.sync_devices()
            return outputs

        return call


class TensorFlow(EmittedBackend):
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
        import tensorflow as tf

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


if __name__ == "__main__":
    serve(TensorFlow())
