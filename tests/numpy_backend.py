"""A backend in numpy that rounds after each node, with faults to choose from."""

import os
import sys

import numpy as np
import onnx

KERNELS = {
    "MatMul": np.matmul,
    "Add": np.add,
    "Mul": np.multiply,
    "Relu": lambda x: np.maximum(x, 0),
    "Tanh": np.tanh,
    "Abs": np.abs,
    "Neg": np.negative,
    "Identity": np.copy,
}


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
