"""What every family of rounding operators must pass, on cases made with the harness."""

from dataclasses import replace

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from reference.harness import (
    assert_no_false_alarm,
    assert_reference_matches,
    choose,
    judge_expected,
    node_case,
)


def float_type(rng):
    return choose(rng, np.float32, np.float32, np.float32, np.float16, np.float64)


def widened(value):
    return value.astype(np.float64) if value is not None and value.dtype.kind == "f" else value


def rounded_case(op, inputs, exact, opset=22, *, atol=0.0, **more):
    """A case whose `exact` float64 results are rounded to the type of the first input."""
    dtype = inputs[0].dtype
    results = exact if isinstance(exact, tuple) else (exact,)
    results = tuple(y.astype(dtype) if y.dtype.kind == "f" else y for y in map(np.asarray, results))
    rtol = max(2 * float(np.finfo(dtype).eps), 1e-11) if dtype.kind == "f" else 0
    tolerance = {"rtol": rtol, "atol": max(atol, 1e-7 if dtype == np.float16 else 1e-11)}
    return node_case(op, inputs, results, opset, tolerance=tolerance, **more)


def by_onnx(op, inputs, opset=22, outputs=1, **attributes):
    """The results of ONNX's Python reference, in float64."""
    wide = [widened(value) for value in inputs]
    case = node_case(op, wide, (np.zeros(0),) * outputs, opset, **attributes)
    feeds = {f"x{i}": value for i, value in enumerate(wide) if value is not None}
    return tuple(ReferenceEvaluator(case.model).run(None, feeds))


def onnx_case(op, inputs, opset=22, outputs=1, *, atol=0.0, ort_fault="", **attributes):
    exact = by_onnx(op, inputs, opset, outputs, **attributes)
    return rounded_case(op, inputs, exact, opset, atol=atol, ort_fault=ort_fault, **attributes)


def assert_small_fault_is_seen(cases, tmp_path, count=3):
    """The right float32 answers pass, and fail once they are a ten-thousandth too large."""
    usable = [
        case
        for case in cases
        if case.expected[0].dtype == np.float32
        and np.isfinite(case.expected[0]).all()
        and np.count_nonzero(case.expected[0]) >= 8
    ][:count]
    faulty = [
        replace(case, expected=[case.expected[0] * np.float32(1.0001), *case.expected[1:]])
        for case in usable
    ]
    verdicts = [result["verdict"] for result in judge_expected(usable + faulty, tmp_path)]
    graphs = "\n".join(onnx.printer.to_text(case.model.graph) for case in usable)
    assert "wrong" not in verdicts[:count], (verdicts, graphs)
    assert verdicts[count:] == ["wrong"] * count, (verdicts, graphs)


def assert_family_holds(cases, tmp_path, least_ok=0.5):
    assert_reference_matches(cases, tmp_path)
    assert_no_false_alarm(cases, tmp_path, least_ok)
    assert_small_fault_is_seen([case for case in cases if not case.ort_fault], tmp_path)
