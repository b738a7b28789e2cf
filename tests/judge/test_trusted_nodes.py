"""A node that the reference lacks is computed by ONNX Runtime, and so proves little."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, assert_refused, check, save, ulpine, write_model

IMPORTS = '"com.microsoft" : 1'
GRAPH = """g (float[3,3] x) => (float[3,3] y, float[3,3] z) {
  a = Tanh(x)  inverse = com.microsoft.Inverse(a)  b = Abs(inverse)  y = Neg(b)  z = Neg(a) }"""
X = np.float32([[1, 0.1, 0], [0.2, 2, 0.1], [0, 0.3, 0.5]])


def judged(tmp_path, *flags, **faults):
    """The result for values from numpy, of which those named in `faults` are scaled."""
    values = {"a": np.tanh(X)}
    steps = [("inverse", np.linalg.inv, "a"), ("b", np.abs, "inverse"), ("y", np.negative, "b")]
    for name, function, operand in [*steps, ("z", np.negative, "a")]:
        values[name] = function(values[operand]) * np.float32(faults.get(name, 1))
    shown = values if "--inside=always" in flags else ("y", "z")
    np.savez(tmp_path / "got.npz", **{name: values[name] for name in shown})
    text = GRAPH.replace("{", "<float[3,3] inverse, float[3,3] b> {", 1)
    model = write_model(tmp_path / "m.onnxtxt", text, imports=IMPORTS)
    x = save(tmp_path / "x.npy", X)
    return check(model, "--input", x, "--got", tmp_path / "got.npz", *flags).result


def verdicts_of(result):
    return {output["name"]: output["verdict"] for output in result["outputs"]}


def test_another_backend_that_agrees_is_ok(tmp_path):
    result = judged(tmp_path)
    assert (result["verdict"], result["trusted_nodes"]) == ("ok", ["inverse (Inverse)"])


@pytest.mark.parametrize("flags", [(), ("--atol=1e-4",)])
def test_one_that_disagrees_is_not_blamed(tmp_path, flags):
    result = judged(tmp_path, *flags, inverse=2)
    assert result["verdict"] == "inconclusive"
    assert verdicts_of(result) == {"y": "inconclusive", "z": "ok"}
    assert result["outputs"][0]["doubt_node"] == "inverse (Inverse)"


def test_what_does_not_depend_on_it_is_judged(tmp_path):
    assert judged(tmp_path, z=2)["verdict"] == "wrong"


def test_from_inside_the_rest_is_judged_around_it(tmp_path):
    assert judged(tmp_path, "--inside=always", inverse=2)["verdict"] == "inconclusive"
    result = judged(tmp_path, "--inside=always", inverse=2, b=1.01)
    assert (result["verdict"], result["inside"]["first_wrong"]["node"]) == ("wrong", "b")


def test_onnx_runtime_does_not_vouch_for_itself(tmp_path):
    model = write_model(tmp_path / "m.onnxtxt", GRAPH, imports=IMPORTS)
    result = check(model, "--input", save(tmp_path / "x.npy", X)).result
    assert result["verdict"] == "inconclusive"
    assert verdicts_of(result) == {"y": "inconclusive", "z": "ok"}
    assert "--against" in result["hint"]


def test_one_in_a_branch_is_named_with_its_place(tmp_path):
    graph = """g (float[3,3] x) => (float[3,3] y) <bool yes = {1}> {
      y = If(yes) <then_branch = t () => (float[3,3] a) { a = com.microsoft.Inverse(x) },
                   else_branch = e () => (float[3,3] b) { b = Neg(x) }> }"""
    model = write_model(tmp_path / "m.onnxtxt", graph, imports=IMPORTS)
    result = check(model, "--input", save(tmp_path / "x.npy", X)).result
    assert (result["verdict"], result["trusted_nodes"]) == (
        "inconclusive",
        ["a (Inverse) in y (If)"],
    )


def test_a_form_that_our_kernel_lacks_is_trusted(tmp_path):
    graph = """g (float[2,1] x) => (float[2,1] y) { p = Sigmoid(x)
      y = ai.onnx.ml.LinearRegressor<coefficients=[1.0], post_transform="PROBIT">(p) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph, imports='"ai.onnx.ml" : 3')
    assert check(model).result["trusted_nodes"] == ["y (LinearRegressor)"]


def test_an_attribute_of_a_later_release_is_not_ignored(tmp_path):
    graph = "g (float[2] x) => (float[2] y) { y = com.microsoft.Gelu<sharpness=2.0>(x) }"
    model = write_model(tmp_path / "m.onnxtxt", graph, imports=IMPORTS)
    got = save(tmp_path / "y.npy", np.float32([5, 6]))
    assert check(model, "--input", "2xf32=1 2", "--got", got).verdicts == ["unsupported"]


def test_inputs_that_it_refuses_are_asked_for(tmp_path):
    graph = "g (float[3] x, int32 axis) => (float[] y) { y = com.microsoft.ExpandDims(x, axis) }"
    model = write_model(tmp_path / "m.onnxtxt", graph, imports=IMPORTS)
    outcome = ulpine("check", model, "--input", "axis=i32=7")
    assert_refused(outcome, "ExpandDims", "--input")
    assert "not supported" not in outcome.stdout + outcome.stderr


@pytest.fixture
def library(tmp_path):
    toolchain = os.environ["ULPINE_TOOLCHAIN"]
    headers = f"{toolchain}/include/onnxruntime/core/session"
    source = ROOT / "tests/judge/custom_operator.c"
    command = [f"{toolchain}/bin/cc", "-shared", "-fPIC", "-I", headers, source, "-o", "twice.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    return tmp_path / "twice.so"


@pytest.mark.usefixtures("library")
def test_a_library_of_custom_operators_serves_the_backend_and_the_reference(tmp_path):
    graph = "g (float[4] x) => (float[4] y, float[4] z) { y = acme.Twice(x)  z = Exp(x) }"
    model = write_model(tmp_path / "m.onnxtxt", graph, imports='"acme" : 1')
    assert check(model).verdicts == ["unsupported"]
    result = check(model, "-b", "ort:custom_ops=twice.so", cwd=tmp_path).result
    assert result["trusted_nodes"] == ["y (Twice)"]
    assert verdicts_of(result) == {"y": "inconclusive", "z": "ok"}
    graph = "g (float[4] h) => (float[4] next) { next = acme.Twice(h) }"
    cell = write_model(tmp_path / "cell.onnxtxt", graph, imports='"acme" : 1')
    flags = ["-b", "ort:custom_ops=twice.so", "--decode", 1, "--state", "next=h"]
    steps = check(cell, *flags, cwd=tmp_path).results
    assert [step["trusted_nodes"] for step in steps] == [["next (Twice)"]] * 2
    flags = ["-b", "ort:custom_ops=twice.so", "--input", "4xf32=1 2 3 4", "-o", "out"]
    assert ulpine("run", model, *flags, cwd=tmp_path).code == 0
    assert np.load(tmp_path / "out/output_0.npy").tolist() == [2, 4, 6, 8]
    assert_refused(
        ulpine("run", model, "-b", f"ort:custom_ops={sys.executable}x", "-o", tmp_path / "o"),
        "custom",
    )


def test_a_fault_after_a_custom_operator_is_bisected_and_reduced(tmp_path, library):
    """ONNX Runtime folds the Pad into the MaxPool, which is wrong for negative numbers."""
    graph = """g (float[4] x) => (float[1,1,3,3] y)
      <int64[4] shape = {1,1,2,2}, int64[8] pads = {0,0,1,1,0,0,1,1}, float[4] twice> {
        minus = Neg(x)  twice = acme.Twice(minus)  square = Reshape(twice, shape)
        padded = Pad(square, pads)  y = MaxPool<kernel_shape = [2, 2]>(padded) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph, opset=17, imports='"acme" : 1')
    flags = [model, "-b", f"ort:custom_ops={library}", "--input", "4xf32=1 2 3 4"]
    assert check(*flags).verdicts == ["wrong"]
    (suspect,) = ulpine("bisect", *flags, "--json").json["suspects"]
    assert (suspect["node"], suspect["passes"]) == ("y", ["Pad_Fusion"])
    assert ulpine("reduce", *flags, "-o", tmp_path / "bug").code == 1
    assert "Twice" not in (tmp_path / "bug/model.onnxtxt").read_text()
    script = subprocess.run([sys.executable, tmp_path / "bug/repro.py"], capture_output=True)
    assert (script.returncode, b"WRONG" in script.stdout) == (1, True)
