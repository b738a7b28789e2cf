"""Unoptimised ONNX Runtime with faults at named nodes, as a `command:` backend.

It spoils those nodes in whatever model it is given, so it stays faulty on any part of a model.
"""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from faults import KINDS


def plant(model: onnx.ModelProto, kinds: Mapping[str, str]) -> None:
    """`kinds` has the kind of fault for each node's name."""
    nodes = []
    for node in model.graph.node:
        faulty = KINDS[kinds[node.name]](node, {}) if node.name in kinds else None
        for part in faulty or []:
            for names in (part.input, part.output):
                names[:] = [name.replace("fault/", f"fault/{node.name}/") for name in names]
        nodes += faulty or [node]
    planted = onnx.GraphProto(node=nodes)
    del model.graph.node[:]
    model.graph.node.extend(planted.node)


def serve(kinds: Mapping[str, str], model_file: str, inputs: str, outputs: str) -> None:
    model = onnx.load(model_file)
    plant(model, kinds)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = ort.InferenceSession(model.SerializeToString(), options)
    feed = {
        value.name: np.load(f"{inputs}/input_{index}.npy")
        for index, value in enumerate(session.get_inputs())
    }
    for index, output in enumerate(session.run(None, feed)):
        np.save(f"{outputs}/output_{index}.npy", output)


def backend(script: Path, kinds: Mapping[str, str]) -> str:
    """Writes the program, and gives its spec."""
    source = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import faulty_runtime; "
        f"faulty_runtime.serve({dict(kinds)!a}, *sys.argv[1:])"
    )
    script.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", source])} "$@"\n')
    script.chmod(0o755)
    return f"command:exe={script}"
