"""Random float graphs whose tensors are all [ROWS, WIDTH] or broadcast to it, with their inputs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

T = TypeVar("T")

ROWS = 6
FUNCTIONS = [
    *("Neg", "Abs", "Relu", "Exp", "Log", "Sqrt", "Tanh", "Sigmoid", "Erf", "Gelu", "Softplus"),
    *("Elu", "Sin", "Cos", "Reciprocal", "Floor", "Ceil", "Round", "Sign", "LeakyRelu", "Selu"),
    *("HardSigmoid", "HardSwish", "Softsign", "Mish", "Atan", "Softmax", "LogSoftmax"),
]
PAIRS = ["Add", "Add", "Add", "Sub", "Sub", "Mul", "Mul", "Mul", "Div", "Max", "Min"]
REDUCTIONS = [
    f"Reduce{kind}" for kind in ("Sum", "Mean", "Max", "Min", "L2", "SumSquare", "LogSumExp")
]


class RandomGraph:
    """A quarter of the graphs have extreme inputs: huge, tiny, constant, offset or not finite."""

    def __init__(self, seed: int, dtype: str) -> None:
        self.rng = np.random.default_rng(seed)
        self.dtype = np.dtype(dtype)
        self.width = self.pick([8, 33, 128, 700])
        self.extreme = self.rng.random() < 0.25
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.inputs = {f"x{i}": self.input_values() for i in range(2)}
        self.values = list(self.inputs)
        steps: list[Callable[[str], str]] = [
            *[self.function, self.pair] * 4,
            *[self.reduction, self.product] * 2,
            *[self.normalisation, self.convolution, self.choice, self.detour, self.power],
        ]
        size = self.rng.integers(5, 17)
        while len(self.nodes) < size:
            self.values.append(self.pick(steps)(self.pick(self.values[-2:])))

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.rng.integers(len(options)))]

    def input_values(self) -> np.ndarray:
        x = self.rng.standard_normal((ROWS, self.width))
        if self.extreme:
            decades = np.log10(np.finfo(self.dtype if self.dtype.itemsize < 8 else np.float32).max)
            holed = np.where(self.rng.random(x.shape) < 0.01, self.pick([np.nan, np.inf, 0]), x)
            scaled = x * 10 ** (decades * self.rng.uniform(-1.1, 0.7))
            mixed = x * 10 ** (decades * self.rng.uniform(-0.3, 0.3, x.shape))
            x = self.pick([holed, scaled, mixed, x * 0 + x[0, 0], x + 100, np.rint(4 * x), abs(x)])
        return x.astype(self.dtype)

    def weight(self, values: Any, dtype: Any = None) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, dtype or self.dtype), name))
        return name

    def normal(self, *shape: int, scale: float = 1) -> str:
        return self.weight(self.rng.standard_normal(shape) * scale)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def partner(self) -> str:
        if self.rng.random() < 0.6:
            return self.pick(self.values)
        return self.normal(*self.pick([(), (self.width,)]))

    def function(self, x: str) -> str:
        return self.node(self.pick(FUNCTIONS), x)

    def pair(self, x: str) -> str:
        return self.node(self.pick(PAIRS), *self.rng.permutation([x, self.partner()]).tolist())

    def power(self, x: str) -> str:
        return self.node("Pow", x, self.weight(self.pick([2, 3, 0.5, -1, 1.7])))

    def reduction(self, x: str) -> str:
        reduced = self.node(self.pick(REDUCTIONS), x, self.weight([self.pick([0, 1, 1])], np.int64))
        return self.node(self.pick(PAIRS), self.pick(self.values), reduced)

    def product(self, x: str) -> str:
        if self.width > 128 or self.rng.random() < 0.3:
            scores = self.node("MatMul", x, self.node("Transpose", self.pick(self.values)))
            return self.node("MatMul", self.node(self.pick(["Softmax", "Tanh"]), scores), x)
        return self.node("MatMul", x, self.normal(self.width, self.width, scale=self.width**-0.5))

    def normalisation(self, x: str) -> str:
        return self.node("LayerNormalization", x, self.normal(self.width), self.normal(self.width))

    def convolution(self, x: str) -> str:
        image = self.node("Reshape", x, self.weight([1, ROWS, -1], np.int64))
        y = self.node("Conv", image, self.normal(ROWS, ROWS, 3, scale=0.25), pads=[1, 1])
        variance = self.weight(self.rng.uniform(0.1, 3, ROWS))
        y = self.node("BatchNormalization", y, *(self.normal(ROWS) for _ in range(3)), variance)
        return self.node("Reshape", y, self.weight([ROWS, -1], np.int64))

    def choice(self, x: str) -> str:
        condition = self.node(self.pick(["Less", "Greater", "Equal"]), x, self.partner())
        return self.node("Where", condition, self.partner(), self.pick(self.values))

    def detour(self, x: str) -> str:
        there = self.node("Cast", x, to=self.pick([TensorProto.FLOAT16, TensorProto.FLOAT]))
        return self.node("Cast", there, to=helper.np_dtype_to_tensor_dtype(self.dtype))

    def save(self, folder: Path) -> None:
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        *inputs, output = (
            helper.make_tensor_value_info(name, element, [ROWS, self.width])
            for name in [*self.inputs, self.values[-1]]
        )
        graph = helper.make_graph(self.nodes, "random", inputs, [output], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
        folder.mkdir(parents=True)
        onnx.save(model, folder / "model.onnx")
        for number, values in enumerate(self.inputs.values()):
            np.save(folder / f"input_{number}.npy", values)
