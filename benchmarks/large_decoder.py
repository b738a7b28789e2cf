"""Checks an int4 decoder with the sizes of a 7B Llama and generated weights, on 16 tokens."""

import argparse
import contextlib
import subprocess
import tempfile
import time
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
import onnxruntime as ort
import psutil
from common import ULPINE, count, megabytes, print_hardware, print_table
from onnx import TensorProto, helper, numpy_helper

HIDDEN, INNER, WORDS, HEADS, TOKENS, BLOCK = 4096, 11008, 32000, 32, 16, 32
WEIGHTS_FILE = "weights.bin"


class Builder:
    def __init__(self, weights: BinaryIO) -> None:
        self.weights = weights
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.parameters = 0
        constants = {
            "gain": np.ones(HIDDEN, np.float32),
            "last": np.array([TOKENS - 1], np.int32),
            "total": np.array(TOKENS, np.int32),
        }
        self.initializers = [numpy_helper.from_array(v, name) for name, v in constants.items()]

    def stored(self, array: np.ndarray) -> str:
        tensor = TensorProto(
            name=f"weight{len(self.initializers)}",
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            dims=array.shape,
            data_location=TensorProto.EXTERNAL,
        )
        place = {"location": WEIGHTS_FILE, "offset": self.weights.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.weights.write(array.tobytes())
        self.initializers.append(tensor)
        return str(tensor.name)

    def add(self, op: str, inputs: list[str], outputs: int = 1, **attributes: float) -> list[str]:
        names = [f"value{len(self.nodes)}.{i}" for i in range(outputs)]
        node = helper.make_node(op, inputs, names, domain="" if op == "Mul" else "com.microsoft")
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self.nodes.append(node)
        return names

    def product(self, x: str, k: int, n: int) -> str:
        self.parameters += k * n
        codes = np.frombuffer(self.random.bytes(n * k // 2), np.uint8).reshape(n, k // BLOCK, -1)
        scales = self.random.uniform(-0.35, 0.35, codes.shape[:2]) / np.sqrt(k)
        inputs = [x, self.stored(codes), self.stored(scales.astype(np.float32))]
        return self.add("MatMulNBits", inputs, K=k, N=n, block_size=BLOCK)[0]

    def normalised(self, x: str, residual: str) -> tuple[str, str]:
        outputs = self.add("SkipSimplifiedLayerNormalization", [x, residual, "gain"], 4)
        self.nodes[-1].output[1:3] = ["", ""]
        return outputs[0], outputs[3]

    def layer(self, x: str, residual: str) -> tuple[str, str]:
        inputs = [self.product(x, HIDDEN, 3 * HIDDEN), "", "", "", "", "last", "total"]
        mixed = self.add("GroupQueryAttention", inputs, 3, num_heads=HEADS, kv_num_heads=HEADS)[0]
        x, residual = self.normalised(self.product(mixed, HIDDEN, HIDDEN), residual)
        gate = self.add("QuickGelu", [self.product(x, HIDDEN, INNER)], alpha=1.0)[0]
        gated = self.add("Mul", [gate, self.product(x, HIDDEN, INNER)])[0]
        return self.normalised(self.product(gated, INNER, HIDDEN), residual)


def write_decoder(path: Path, layers: int) -> int:
    """Gives the number of its parameters."""
    with path.with_name(WEIGHTS_FILE).open("wb") as weights:
        builder = Builder(weights)
        x = residual = "x"
        for _ in range(layers):
            x, residual = builder.layer(x, residual)
        logits = builder.product(x, HIDDEN, WORDS)
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, TOKENS, width])]
        for name, width in (("x", HIDDEN), (logits, WORDS))
    ]
    graph = helper.make_graph(builder.nodes, "decoder", ports[0], ports[1], builder.initializers)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return builder.parameters


def watched_check(model: Path) -> tuple[str, float, int]:
    """The verdict, and ulpine's own processor seconds and private bytes, without its worker."""
    process = psutil.Popen([ULPINE, "check", model, "-j1"], stdout=subprocess.PIPE, text=True)
    seconds, private = 0.0, 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            memory, times = process.memory_info(), process.cpu_times()
            seconds, private = times.user + times.system, max(private, memory.rss - memory.shared)
        time.sleep(0.05)
    return process.stdout.read().partition(" ")[0].lower(), seconds, private


def inference_seconds(model: Path) -> float:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model, options)
    start = time.process_time()
    session.run(None, {"x": np.ones((1, TOKENS, HIDDEN), np.float32)})
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=count, default=32, help="each takes 127 MB of disk")
    layers = parser.parse_args().layers
    print_hardware()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        parameters = write_decoder(model, layers)
        verdict, seconds, private = watched_check(model)
        inferences = seconds / inference_seconds(model)
    print_table(
        ["parameters", "verdict", "processor time", "in inferences", "private memory"],
        [[f"{parameters:,}", verdict, f"{seconds:.0f} s", f"{inferences:.0f}", megabytes(private)]],
    )


if __name__ == "__main__":
    main()
