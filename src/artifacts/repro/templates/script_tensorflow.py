"""As workers/tensorflow_worker.py does."""

from typing import Any

import tensorflow as tf

from ml_arrays import from_native, to_native, with_constants
from script_model import STATIC, model
from switches import COMPILED

DEVICE = "CPU:0"
TF32 = False
JIT_COMPILE = False
GRAPPLER: dict[str, Any] = {}


def run(inputs: list[Any]) -> list[Any]:
    tf.config.experimental.enable_tensor_float_32_execution(TF32)
    with tf.device(DEVICE):
        tensors = [tf.constant(to_native(array)) for array in inputs]
        if COMPILED:
            tf.config.optimizer.set_experimental_options(GRAPPLER)
            function, tensors = with_constants(model, tensors, STATIC)
            outputs = tf.function(function, autograph=False, jit_compile=JIT_COMPILE)(*tensors)
        else:
            outputs = model(*tensors)
    return [from_native(tensor.numpy()) for tensor in outputs]
