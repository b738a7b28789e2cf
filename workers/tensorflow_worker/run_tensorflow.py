"""How the worker and repro.py run a model on TensorFlow."""

from typing import Any

import tensorflow as tf

from ulpine_repro.arrays import from_native, to_native
from ulpine_repro.static_arguments import dynamic_arguments, with_constants


class TensorFlow:
    def __init__(self, device: str, mode: str, tf32: bool, grappler: dict[str, Any]) -> None:
        self.device, self.mode = device, mode
        tf.config.experimental.enable_tensor_float_32_execution(tf32)
        tf.config.optimizer.set_experimental_options(grappler)

    def to_tensor(self, array: Any) -> Any:
        with tf.device(self.device):
            return tf.constant(to_native(array))

    def to_array(self, tensor: Any) -> Any:
        return from_native(tensor.numpy())

    def build(self, model: Any, static: Any, tensors: list[Any]) -> Any:
        function = with_constants(model, tensors, static)
        if self.mode != "eager":
            self.traced = tf.function(function, autograph=False, jit_compile=self.mode == "xla")
            with tf.device(self.device):
                function = self.traced.get_concrete_function(*dynamic_arguments(tensors, static))
            self.graph = function.graph

        def call(*arguments: Any) -> Any:
            with tf.device(self.device):
                outputs = function(*dynamic_arguments(arguments, static))
            if not self.device.startswith("CPU"):
                tf.test.experimental.sync_devices()
            return outputs

        return call
