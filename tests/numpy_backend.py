"""A backend in numpy that rounds after each node, with faults to choose from."""

import os
import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper

KERNELS = {
    "MatMul": np.matmul,
    "Add": np.add,
    "Mul": np.multiply,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Tanh": np.tanh,
    "Abs": np.abs,
    "Neg": np.negative,
    "Identity": np.copy,
}
LAYERS, WIDTH = 12, 96
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(32, WIDTH)).astype("f2")
WEIGHTS = (RANDOM.normal(size=(LAYERS, WIDTH, WIDTH)) * 2 / WIDTH**0.5).astype("f2")


def deep_model(folder):
    """Products p0 to p11, each followed by a Tanh r0 to r11, in float16."""
    nodes, last = [], "x"
    for i in range(LAYERS):
        nodes.append(helper.make_node("MatMul", [last, f"w{i}"], [f"p{i}"]))
        nodes.append(helper.make_node("Tanh", [f"p{i}"], [last := f"r{i}"]))
    ports = [[helper.make_tensor_value_info(name, 10, X.shape)] for name in ("x", last)]
    weights = [numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(WEIGHTS)]
    graph = helper.make_graph(nodes, "deep", *ports, weights)
    opsets = [helper.make_opsetid("", 20)]
    (folder / "deep").mkdir()
    np.save(folder / "deep/input_0.npy", X)
    onnx.save(helper.make_model(graph, opset_imports=opsets), folder / "deep/model.onnx")
    return folder / "deep"


def backend(name):
    return f"python:class={__file__}:{name},python={sys.executable}"


class Honest:
    def spoil(self, name, value, shown):
        return value

    def compile(self, model):
        graph = onnx.load(model).graph
        weights = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        shown = [output.name for output in graph.output]
        self.runs = 0

        def run(inputs):
            self.runs += 1
            values = weights | inputs
            for node in graph.node:
                operands = [values[name] for name in node.input]
                wide = KERNELS[node.op_type](*(x.astype(np.float32) for x in operands))
                name = node.output[0]
                values[name] = self.spoil(name, wide, shown).astype(operands[0].dtype)
            return [values[name] for name in shown]

        return run


class Scaled(Honest):
    def spoil(self, name, value, shown):
        return value * 1.004 if name == "p3" else value


class SumsIn16Bits(Honest):
    """In its fourth product."""

    def spoil(self, name, value, shown):
        if name == "r2":
            self.operand = value.astype("f2")
        if name != "p3":
            return value
        return np.cumsum(self.operand[:, :, None] * WEIGHTS[3], axis=1, dtype="f2")[:, -1]


class ScaledWhenFused(Honest):
    """Showing p3 stops the faulty fusion."""

    def spoil(self, name, value, shown):
        return value * 1.004 if name == "r3" and "p3" in self.names and "p3" not in shown else value

    def compile(self, model):
        self.names = {node.output[0] for node in onnx.load(model).graph.node}
        return super().compile(model)


class Shy(Honest):
    """Any further output changes the last bits of all."""

    def spoil(self, name, value, shown):
        return value * (1 + 2.0**-11) if len(shown) > 1 else value


class SometimesShy(Honest):
    """Showing a product changes last bits, unless the input is X."""

    def spoil(self, name, value, shown):
        if name == "p0":
            self.is_shy = "p0" in shown and not np.allclose(value, X.astype("f4") @ WEIGHTS[0])
        return value * (1 + 2.0**-11) if self.is_shy else value


class ShyAndScaled(Shy):
    def spoil(self, name, value, shown):
        return super().spoil(name, value * 1.004 if name == "p3" else value, shown)


class Erratic(Honest):
    """Its output is other garbage in each run, unless an inner value is shown."""

    def spoil(self, name, value, shown):
        return np.roll(value, self.runs) if [name] == shown else value


class Stateful(Honest):
    def spoil(self, name, value, shown):
        return value * self.runs if name == "a" else value


class CachesItsLength(Honest):
    """Goes on using the length of the first run."""

    def spoil(self, name, value, shown):
        if name == "a":
            if self.runs == 1:
                self.length = len(value)
            value[self.length :] = 0
        return value


class Racy(Honest):
    def spoil(self, name, value, shown):
        return value * 2 if name == "a" and os.environ["OMP_NUM_THREADS"] != "1" else value


class ShowsOnlyDivisor(Honest):
    def spoil(self, name, value, shown):
        return np.nextafter(value, 0) if name == "y" and set(shown) - {"y", "divisor"} else value


class Unfinished:
    def compile(self, model):
        has_abs = onnx.load(model).graph.node[0].op_type == "Abs"
        raise RuntimeError("Abs is not implemented" if has_abs else "no kernel was built")
