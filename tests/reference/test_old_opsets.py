"""Models of opsets below 7, against numpy."""

import numpy as np
from onnx import helper
from reference.harness import (
    assert_no_false_alarm,
    assert_reference_matches,
    node_case,
    random_array,
    run_cases,
    text_case,
)

RNG = np.random.default_rng(0)
# Every axis has one size, so that an operand fits along any of them.
X = random_array(RNG, [3, 3, 3, 3])
ROW, PLANE = random_array(RNG, [3]), random_array(RNG, [3, 3])


def placed(b, axis):
    return b.reshape([1] * axis + list(b.shape) + [1] * (X.ndim - axis - b.ndim))


def broadcasts():
    functions = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
    functions |= {"Greater": np.greater, "Less": np.less, "And": np.logical_and}
    for op, function in functions.items():
        for b in (ROW, PLANE):
            x, b = (X > 0, b > 0) if op == "And" else (X, b)
            for axis in (None, *range(X.ndim - b.ndim + 1)):
                y = function(x, b if axis is None else placed(b, axis))
                yield node_case(op, [x, b], y, 6, broadcast=1, axis=axis)


def prelu(x, slope, aligned, opset=6):
    return node_case("PRelu", [x, slope], np.where(x < 0, x * aligned, x), opset)


def chain():
    """No operator of opset 1 tells the rank of its result."""
    graph = """g (float[3,3,3,3] x, float[3] b) => (float[] y) {
        n = Neg <consumed_inputs = [0]> (x)
        s = Mul <broadcast = 1, axis = 1> (n, b)
        t = Add <broadcast = 1, axis = 0> (s, b)
        y = Reshape <shape = [0, -1]> (t) }"""
    return text_case(graph, [X, ROW], (-X * placed(ROW, 1) + placed(ROW, 0)).reshape(3, -1), 1)


CASES = [
    *broadcasts(),
    *(prelu(X, ROW, placed(ROW, 1), opset) for opset in (1, 6)),
    prelu(X[0], ROW, ROW[:, None]),
    prelu(PLANE, ROW, ROW),
    prelu(X, ROW[:1], ROW[0]),
    prelu(X, ROW[:, None, None], placed(ROW, 1)),
    prelu(X[:, :2], ROW, ROW),
    prelu(X, ROW, ROW, opset=7),
    chain(),
    node_case("Concat", [X, X], np.concatenate([X, X], 1), 1),
    node_case("Cast", [X], X.astype(np.float64), 1, to="DOUBLE"),
    node_case("Selu", [X], np.where(X > 0, X, 1.6732 * np.expm1(X)) * np.float32(1.0507), 1),
    node_case("Gemm", [PLANE, PLANE, ROW], PLANE @ PLANE + ROW, 6, broadcast=1),
    node_case("Upsample", [X], X.repeat(2, 3), 1, height_scale=1.0, width_scale=2.0),
    node_case("GlobalLpPool", [X], np.abs(X).sum((2, 3), keepdims=True), 1, p=1.0),
]


def test_they_keep_their_meaning(tmp_path):
    assert_reference_matches(CASES, tmp_path, rtol=1e-6, atol=1e-6)
    assert_no_false_alarm(CASES, tmp_path, least_ok=0.95)


def test_what_has_no_later_form_is_unsupported_and_what_is_invalid_is_refused(tmp_path):
    unknown = node_case("Add", [X, ROW], X, 6, broadcast=1, axis=1)
    unknown.model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x0", 1, None))
    cases = [node_case("Dropout", [X], X, 6, is_test=0), unknown]
    cases.append(node_case("Add", [X, PLANE], X, 6, broadcast=1, axis=3))
    trains, rankless, beyond = run_cases(cases, tmp_path)
    assert trains.startswith("unsupported") and "set to train" in trains
    assert rankless.startswith("unsupported") and "rank" in rankless
    assert beyond.startswith("refused") and "do not fit at axis 3" in beyond
