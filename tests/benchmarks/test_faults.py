"""The planted-fault benchmark plants what it says that it plants."""

import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx.parser
import onnxruntime as ort
import pytest
from scipy.special import erf

faults = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/faults.py"))

X = np.random.default_rng(0).standard_normal((64, 2), dtype=np.float32) * 2
EXACT = X.astype(np.float64)
GELU_ARGUMENT = np.sqrt(2 / np.pi) * (EXACT + 0.044715 * EXACT**3)
PRODUCT = "<float[2,2] w = {1, 0, 0, 1}> { y = MatMul(x, w) }"
ERF = "<float root = {1.41421356}> { u = Div(x, root)  y = Erf(u) }"
TANH = """<float three = {3}, float a = {0.044715}, float b = {0.79788456}> {
    cube = Pow(x, three)  term = Mul(cube, a)  sum = Add(x, term)  u = Mul(sum, b)  y = Tanh(u) }"""
NORM = "<float[2] one = {1, 1}> { y = LayerNormalization<epsilon = 0.5>(x, one) }"
SPELT_NORM = """<float epsilon = {0.5}> {
    square = Mul(x, x)  padded = Add(square, epsilon)  y = Sqrt(padded) }"""


def model_of(body):
    head = '<ir_version: 10, opset_import: ["": 20]> g (float[64,2] x) => (float[64,2] y)'
    return onnx.parser.parse_model(head + body)


@pytest.mark.parametrize(
    "kind, body, expected, tolerance",
    [
        ("through float16", PRODUCT, X.astype(np.float16), 0),
        ("through bfloat16", PRODUCT, X.astype(ml_dtypes.bfloat16), 0),
        ("×(1+1e-3)", PRODUCT, EXACT * 1.001, 1e-6),
        ("×(1+1e-4)", PRODUCT, EXACT * 1.0001, 1e-6),
        ("×(1+1e-5)", PRODUCT, EXACT * 1.00001, 1e-6),
        ("Gelu: tanh for erf", ERF, np.tanh(GELU_ARGUMENT), 1e-6),
        ("Gelu: erf for tanh", TANH, erf(EXACT / np.sqrt(2)), 1e-6),
        ("epsilon lost", NORM, np.sign(X - X[:, ::-1]), 1e-2),
        ("epsilon lost", SPELT_NORM, abs(X), 1e-6),
    ],
    ids=lambda value: value if isinstance(value, str) and "{" not in value else "",
)
def test_fault_has_its_effect(kind, body, expected, tolerance):
    model = model_of(body)
    fault = next(fault for fault in faults["faults_in"](model.graph) if fault.kind == kind)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    (got,) = ort.InferenceSession(faults["planted"](model, fault), options).run(None, {"x": X})
    np.testing.assert_allclose(got, expected.astype(np.float64), rtol=tolerance)


def test_places_are_counted_among_the_nodes_that_a_kind_applies_to():
    steps = "".join(f"p{n} = MatMul(v{n}, w)  v{n + 1} = Relu(p{n})  " for n in range(20))
    model = model_of(f"<float[2,2] w = {{1, 0, 0, 1}}> {{ v0 = Neg(x)  {steps} y = Neg(v20) }}")
    found = [fault for fault in faults["faults_in"](model.graph) if fault.kind == "×(1+1e-3)"]
    assert [model.graph.node[fault.index].output[0] for fault in found] == ["p2", "p10", "p18"]
