"""ONNX Runtime as a Python class that scales one product, in whatever model it is given."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper


class Scaling:
    def compile(
        self, model: Path, value: str = "", factor: float = 1.0, dtype: str = "float32"
    ) -> Callable[[dict[str, Any]], Any]:
        """Multiplies the value of that name, which has that type, by the factor."""
        proto = onnx.load(model)
        nodes = proto.graph.node
        for at in [at for at, node in enumerate(nodes) if value in node.output]:
            nodes[at].output[0] = "fault/clean"
            nodes.insert(at + 1, helper.make_node("Mul", ["fault/clean", "fault/k"], [value]))
            scale = np.array(factor, dtype)
            proto.graph.initializer.append(numpy_helper.from_array(scale, "fault/k"))
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        session = ort.InferenceSession(proto.SerializeToString(), options)
        return lambda inputs: session.run(None, inputs)
