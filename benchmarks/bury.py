"""Buries a small failing model in a large random graph that is right by itself."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

ROWS, WIDTH = 4, 16
PREFIX = "case/"


@dataclass
class Buried:
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    case_nodes: list[str]

    def save(self, folder: Path) -> Path:
        folder.mkdir(parents=True)
        onnx.save(self.model, folder / "model.onnx")
        for index, value in enumerate(self.inputs.values()):
            np.save(folder / f"input_{index}.npy", value)
        return folder


class Host:
    """A residual stream, which carries any error on to the output, with branches off it."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []
        self.stream = "stream"
        self.branches = [self.add("Tanh", "stream")]

    def add(self, op: str, *operands: str | np.ndarray, **attributes: object) -> str:
        name = f"n{len(self.nodes)}"
        names = [each if isinstance(each, str) else self.weight(each) for each in operands]
        node = helper.make_node(op, names, [f"{name}_out"], name)
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        self.nodes.append(node)
        return f"{name}_out"

    def weight(self, value: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(value, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def normal(self, *shape: int) -> np.ndarray:
        return (self.random.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32)

    def grow_to(self, count: int) -> None:
        """By blocks of a few nodes, and then by single ones."""
        while len(self.nodes) + 6 <= count:
            x = self.add("Tanh", self.stream)
            earlier = str(self.random.choice(self.branches[-6:]))
            self.branches.append(x)
            if self.random.random() < 0.5:
                x = self.add("MatMul", x, self.normal(WIDTH, WIDTH))
            else:
                x = self.add(str(self.random.choice(["Add", "Sub", "Mul"])), x, earlier)
            if self.random.random() < 0.7:
                x = self.add(str(self.random.choice(["Relu", "Sigmoid", "Softmax", "Sin"])), x)
            self.stream = self.add("Add", self.stream, self.add("Mul", x, self.normal(WIDTH) / 8))
        while len(self.nodes) < count:
            self.stream = self.add("Neg", self.stream)

    def carry(self, name: str) -> str:
        """The value exactly, of any type, and yet computed from the stream."""
        largest = self.add("ReduceMax", self.branches[-1], keepdims=0)
        zero = self.add("Greater", largest, np.array(2, np.float32))
        index = self.add("Cast", zero, to=TensorProto.INT64)
        return self.add("Gather", self.add("Unsqueeze", name, np.array([0])), index)

    def absorb(self, name: str, answer: np.ndarray) -> None:
        x = self.add("Cast", self.add("Reshape", name, np.array([1, -1])), to=TensorProto.FLOAT)
        size = np.abs(answer[np.isfinite(answer)].astype(np.float64)).max(initial=1)
        if np.isnan(answer).any():
            x = self.add("Where", self.add("IsNaN", x), np.array(3 * size, np.float32), x)
        x = self.add("MatMul", x, (self.normal(answer.size, WIDTH) / size).astype(np.float32))
        self.stream = self.add("Add", self.stream, x)


def bury(folder: Path, size: int, seed: int) -> Buried:
    """The case's nodes lie at a random depth, with the host's between them in the file."""
    case = onnx.load(folder / "model.onnx")
    graph = onnx.compose.add_prefix_graph(case.graph, PREFIX)
    host = Host(seed)
    inputs = {"stream": host.random.standard_normal((ROWS, WIDTH), dtype=np.float32)}
    host.grow_to(int(host.random.uniform(0.1, 0.9) * (size - 12 * len(graph.node))))

    carried = {}
    for index, value in enumerate(graph.input):
        inputs[value.name] = np.load(folder / f"input_{index}.npy")
        carried[value.name] = host.carry(value.name)
    for index, node in enumerate(graph.node):
        node.name = f"{PREFIX}{index}"
        node.input[:] = [carried.get(name, name) for name in node.input]
        host.nodes.append(node)
        host.grow_to(len(host.nodes) + int(host.random.choice([0, 6])))
    host.absorb(graph.output[0].name, np.load(folder / "output_0.npy"))
    host.grow_to(size)

    def stream(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [ROWS, WIDTH])

    whole = helper.make_graph(
        host.nodes,
        "buried",
        [stream("stream"), *graph.input],
        [stream(host.stream)],
        [*host.weights, *graph.initializer],
        value_info=[*graph.value_info, *graph.output],
    )
    model = helper.make_model(whole, opset_imports=case.opset_import, ir_version=case.ir_version)
    return Buried(model, inputs, [node.name for node in graph.node])
