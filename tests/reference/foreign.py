"""Cases of operators outside ONNX's default domain, and what each family of them must pass."""

import copy

import numpy as np
from onnx import helper, numpy_helper
from reference.harness import assert_reference_matches, check_cases, node_case
from reference.numeric import assert_small_fault_is_seen

MICROSOFT = "com.microsoft"


def foreign_case(op, inputs, exact, dtype=None, domain=MICROSOFT, *, weights=(), **more):
    """Float64 results are rounded to `dtype`, and one that is None is not asked for.

    The operands at the places in `weights` become initializers.
    """
    dtype = np.dtype(dtype or inputs[0].dtype)
    listed = exact if isinstance(exact, tuple) else (exact,)
    results = [np.asarray(y) for y in listed if y is not None]
    results = [y.astype(dtype) if y.dtype == np.float64 else y for y in results]
    rtol = 2 * float(np.finfo(dtype).eps) if dtype.kind == "f" else 0
    tolerance = {"rtol": rtol, "atol": 1e-7 if dtype == np.float16 else 1e-9}
    version = more.pop("version", 1)
    case = node_case(op, inputs, tuple(results), 21, tolerance=tolerance, **more)
    graph = case.model.graph
    names = iter(list(graph.node[0].output))
    graph.node[0].output[:] = ["" if y is None else next(names) for y in listed]
    if domain:
        graph.node[0].domain = domain
        case.model.opset_import.append(helper.make_opsetid(domain, version))
    for i in weights:
        if i < len(inputs) and inputs[i] is not None:
            place = [value.name for value in graph.input].index(f"x{i}")
            graph.initializer.append(numpy_helper.from_array(case.inputs.pop(place), f"x{i}"))
            del graph.input[place]
    return case


def with_types_tested(case):
    """Each output is also joined to the expected one, which a wrongly inferred type forbids."""
    case = copy.deepcopy(case)
    graph = case.model.graph
    for output, expected in zip(graph.output, case.expected, strict=True):
        twin = f"{output.name}_twin"
        graph.initializer.append(numpy_helper.from_array(expected, twin))
        for axis in (0, -1)[: expected.ndim]:
            joined = [f"{twin}{axis}"]
            graph.node.append(helper.make_node("Concat", [output.name, twin], joined, axis=axis))
    return case


def assert_foreign_family_holds(cases, tmp_path, least_ok=0.7, sharp=True):
    """Our own kernel gives the expected values, and ONNX Runtime's is not called wrong."""
    assert_reference_matches([with_types_tested(case) for case in cases], tmp_path)
    sound = [case for case in cases if not case.ort_fault]
    results = check_cases(sound, tmp_path) if sound else []
    assert [result.get("trusted_nodes") for result in results] == [[]] * len(sound), results
    blamed = [
        (helper.printable_node(case.model.graph.node[0]), result)
        for case, result in zip(sound, results, strict=True)
        if result["verdict"] == "wrong"
    ]
    assert not blamed, f"{len(blamed)} of {len(sound)}: {blamed[:2]}"
    others = [(r["verdict"], r.get("message")) for r in results if r["verdict"] != "ok"]
    assert len(others) <= (1 - least_ok) * len(sound), others
    if sharp:
        assert_small_fault_is_seen(cases, tmp_path, count=2)


def normal(rng, *shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def maybe(rng, value):
    return value if rng.random() < 0.5 else None


def size(rng, low, high):
    return int(rng.integers(low, high + 1))


def wide(value, otherwise=0.0):
    return otherwise if value is None else np.asarray(value, np.float64)


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu_by_tanh(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def f32(number):
    """As an attribute holds it."""
    return float(np.float32(number))
