"""Arithmetic, functions, steps, logic and casts, against numpy, scipy and Python's integers."""

import math

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from reference.harness import (
    assert_no_false_alarm,
    assert_reference_matches,
    choose,
    draw_cases,
    judge_expected,
    node_case,
    random_array,
    random_shape,
)
from scipy import special

FLOATS = (np.float32, np.float32, np.float64, np.float16)
INTEGERS = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def broadcasting_shapes(rng, count):
    full = random_shape(rng)
    shapes = [[1 if rng.random() < 0.3 else n for n in full] for _ in range(count)]
    return [
        shape[rng.integers(len(shape) + 1) :] if rng.random() < 0.4 else shape for shape in shapes
    ]


def operands(rng, count, dtype):
    return [random_array(rng, shape, dtype) for shape in broadcasting_shapes(rng, count)]


def float_case(op, inputs, exact, opset=21, **attributes):
    """`exact` is in float64, and the reference must give it correctly rounded, or nearly."""
    dtype = inputs[0].dtype
    limits = np.finfo(dtype)
    tolerance = {
        "rtol": max(float(limits.eps), 1e-13),
        "atol": max(float(limits.smallest_subnormal), 1e-16),
    }
    return node_case(
        op, inputs, np.asarray(exact).astype(dtype), opset, tolerance=tolerance, **attributes
    )


def float_arithmetic(rng):
    op, function, count = choose(
        rng,
        ("Add", np.add, 2),
        ("Sub", np.subtract, 2),
        ("Mul", np.multiply, 2),
        ("Div", np.divide, 2),
        ("Pow", np.power, 2),
        ("Mod", np.fmod, 2),
        ("Sum", lambda *x: sum(x), 3),
        ("Mean", lambda *x: sum(x) / 3, 3),
        ("Max", lambda a, b, c: np.maximum(np.maximum(a, b), c), 3),
        ("Min", np.minimum, 2),
    )
    inputs = operands(rng, count, choose(rng, *FLOATS))
    exact = function(*(x.astype(float) for x in inputs))
    return float_case(op, inputs, exact, choose(rng, 13, 21), fmod=1 if op == "Mod" else None)


def truncating(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def integer_arithmetic(rng):
    op, function, attributes = choose(
        rng,
        ("Add", lambda a, b: a + b, {}),
        ("Sub", lambda a, b: a - b, {}),
        ("Mul", lambda a, b: a * b, {}),
        ("Div", truncating, {}),
        ("Mod", lambda a, b: a % b, {}),
        ("Mod", lambda a, b: a - truncating(a, b) * b, {"fmod": 1}),
        ("Max", max, {}),
        ("Min", min, {}),
        ("BitwiseAnd", lambda a, b: a & b, {}),
        ("BitwiseOr", lambda a, b: a | b, {}),
        ("BitwiseXor", lambda a, b: a ^ b, {}),
        ("Pow", lambda a, b: a**b, {}),
        ("BitShift", lambda a, b: a << b, {"direction": "LEFT"}),
        ("BitShift", lambda a, b: a >> b, {"direction": "RIGHT"}),
    )
    dtypes = {"Pow": (np.int32, np.int64), "BitShift": INTEGERS[4:]}.get(op, INTEGERS)
    dtype = np.dtype(choose(rng, *dtypes))
    a, b = operands(rng, 2, dtype)
    b = np.asarray(b % 7 if op in ("Pow", "BitShift") else b >> dtype.type(rng.integers(1, 8)) | 1)
    results = [function(int(x), int(y)) % 2**64 for x, y in np.broadcast(a, b)]
    expected = np.array(results, np.uint64).astype(dtype).reshape(np.broadcast(a, b).shape)
    return node_case(op, [a, b], expected, **attributes)


def softplus(x):
    return np.logaddexp(0, x)


FUNCTIONS = {
    "Abs": np.abs, "Neg": np.negative, "Reciprocal": np.reciprocal, "Sqrt": np.sqrt,
    "Exp": np.exp, "Log": np.log, "Erf": special.erf, "Sigmoid": special.expit,
    "Sin": np.sin, "Cos": np.cos, "Tan": np.tan, "Asin": np.arcsin, "Acos": np.arccos,
    "Atan": np.arctan, "Sinh": np.sinh, "Cosh": np.cosh, "Tanh": np.tanh, "Asinh": np.arcsinh,
    "Acosh": np.arccosh, "Atanh": np.arctanh, "Floor": np.floor, "Ceil": np.ceil,
    "Round": np.rint, "Sign": np.sign, "Softplus": softplus,
    "Relu": lambda x: np.maximum(x, 0),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Gelu": lambda x: x * special.ndtr(x),
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
}  # fmt: skip

# Each with the names of its two coefficients.
ACTIVATIONS = {
    "LeakyRelu": (lambda x, a, _: np.where(x < 0, a * x, x), "alpha", None),
    "Elu": (lambda x, a, _: np.where(x < 0, a * np.expm1(x), x), "alpha", None),
    "Selu": (lambda x, a, g: g * np.where(x < 0, a * np.expm1(x), x), "alpha", "gamma"),
    "Celu": (lambda x, a, _: np.maximum(x, 0) + np.minimum(a * np.expm1(x / a), 0), "alpha", None),
    "HardSigmoid": (lambda x, a, b: np.clip(a * x + b, 0, 1), "alpha", "beta"),
    "ThresholdedRelu": (lambda x, a, _: np.where(x > a, x, 0), "alpha", None),
    "Swish": (lambda x, a, _: x * special.expit(a * x), "alpha", None),
    "Shrink": (lambda x, t, b: np.where(x < -t, x + b, np.where(x > t, x - b, 0)), "lambd", "bias"),
}


def spread_out(rng, dtype):
    return np.asarray(random_array(rng, random_shape(rng), float) * choose(rng, 0.01, 1, 8), dtype)


def function(rng):
    op = choose(rng, *FUNCTIONS)
    x = spread_out(rng, choose(rng, *FLOATS))
    wide = x.astype(float)
    if op == "Gelu" and rng.random() < 0.5:
        inner = math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3)
        return float_case(op, [x], wide * special.expit(2 * inner), approximate="tanh")
    return float_case(op, [x], FUNCTIONS[op](wide))


def activation(rng):
    op = choose(rng, *ACTIVATIONS, "PRelu", "Clip")
    x = spread_out(rng, np.float32 if op == "Celu" else choose(rng, *FLOATS))
    wide = x.astype(float)
    first, second = (float(value) for value in rng.integers(1, 40, 2) / 16)
    if op == "PRelu":
        slope = random_array(rng, x.shape[rng.integers(x.ndim + 1) :], x.dtype)
        return float_case(op, [x, slope], np.where(x < 0, wide * slope, wide))
    if op == "Clip":
        low, high = first - 2, second - 1
        exact = np.minimum(np.maximum(wide, low), high)
        if low <= high and rng.random() < 0.3:
            return float_case(op, [x], exact, 10, min=low, max=high)
        return float_case(op, [x, np.array(low, x.dtype), np.array(high, x.dtype)], exact)
    formula, *names = ACTIVATIONS[op]
    attributes = {name: value for name, value in zip(names, (first, second), strict=True) if name}
    if op == "Shrink" and x.dtype == np.float64:
        attributes["ort_fault"] = "it computes in float32"
    return float_case(
        op, [x], formula(wide, first, second), 24 if op == "Swish" else 21, **attributes
    )


def decision(rng):
    dtype = choose(rng, *FLOATS, np.int64, np.uint64, np.int32)
    op, compare = choose(
        rng,
        ("Less", np.less),
        ("LessOrEqual", np.less_equal),
        ("Greater", np.greater),
        ("GreaterOrEqual", np.greater_equal),
        ("Equal", np.equal),
        ("And", np.logical_and),
        ("Or", np.logical_or),
        ("Xor", np.logical_xor),
        ("Where", None),
    )
    if op == "Where":
        condition, a, b = operands(rng, 3, dtype)
        condition = random_array(rng, condition.shape, bool)
        return node_case(op, [condition, a, b], np.where(condition, a, b))
    a, b = operands(rng, 2, bool if op in ("And", "Or", "Xor") else dtype)
    if a.size and b.size:
        a.flat[0] = b.flat[0]
    return node_case(op, [a, b], np.asarray(compare(a, b)))


SMALL_FLOATS = (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz)


def cast(rng):
    wide = (*FLOATS, ml_dtypes.bfloat16)
    source = np.dtype(choose(rng, *wide, *INTEGERS, bool))
    target = np.dtype(
        choose(rng, *wide, *INTEGERS, bool, *(SMALL_FLOATS if source == np.float32 else ()))
    )
    x = random_array(rng, random_shape(rng), source)
    if "float" in source.name:
        x = np.asarray(x.astype(float) * 20).astype(source)
        x = np.asarray(abs(x)) if target.kind == "u" else x
    elif "float" in target.name:
        x = np.asarray(x if source.kind == "b" else x % 100)
    expected = x.astype(target if "float" not in source.name else float).astype(target)
    return node_case("Cast", [x], expected, to=helper.np_dtype_to_tensor_dtype(target))


FAMILIES = [float_arithmetic, integer_arithmetic, function, activation, decision, cast]


@pytest.mark.parametrize("family", FAMILIES)
def test_reference_matches_numpy(family, tmp_path):
    assert_reference_matches(draw_cases(family, 200), tmp_path)


@pytest.mark.parametrize("family", [float_arithmetic, function, activation, decision, cast])
def test_onnx_runtime_raises_no_false_alarm(family, tmp_path):
    assert_no_false_alarm(draw_cases(family, 200), tmp_path)


def test_an_integer_to_a_float_power_is_exact_or_goes_through_float64(tmp_path):
    bases, powers = [3, -7, 2**53 + 1, 5], [39, 21, 1, 22]
    exact = [base**power for base, power in zip(bases, powers, strict=True)]
    rounded = [int(math.pow(base, power)) for base, power in zip(bases, powers, strict=True)]
    in_float32 = [int(np.float32(exact[0])), *exact[1:]]
    one_off = [*exact[:3], exact[3] - 1]
    x, y = np.int64(bases), np.float32(powers)
    cases = [node_case("Pow", [x, y], np.int64(z)) for z in (exact, rounded, in_float32, one_off)]
    cases.append(node_case("Pow", [x, np.int64(powers)], np.int64(rounded)))
    verdicts = [result["verdict"] for result in judge_expected(cases, tmp_path)]
    assert verdicts == ["ok", "ok", "wrong", "wrong", "wrong"]
    assert_no_false_alarm(cases[:1], tmp_path, least_ok=1)
