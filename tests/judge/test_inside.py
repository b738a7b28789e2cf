"""Judging from a backend's own inner values."""

import functools
import itertools
import subprocess
import sys

import numpy as np
import onnx
import pytest
from ml_dtypes import bfloat16
from numpy_backend import LAYERS, WEIGHTS, X, backend, deep_model
from support import assert_refused, check, save, ulpine, write_model


@pytest.fixture
def deep(tmp_path):
    return deep_model(tmp_path)


def test_a_fault_under_the_outputs_noise_is_found_and_named(deep):
    assert check(deep, "-b", backend("Scaled"), "--inside", "never").verdicts == ["ok"]
    result = check(deep, "-b", backend("Scaled")).result
    first = result["inside"]["first_wrong"]
    assert result["verdict"] == "wrong"
    assert (first["node"], first["op"], first["index"]) == ("p3", "MatMul", 6)
    assert first["value"]["gain_error"] == pytest.approx(0.004, rel=0.05)
    assert "node 6, p3 (MatMul)" in ulpine("check", deep, "-b", backend("Scaled")).stdout
    assert not result.get("cause")


def test_a_fault_that_shows_only_inside_gets_its_cause(deep):
    narrow = ["-b", backend("SumsIn16Bits")]
    result = check(deep, *narrow).result
    assert [output["verdict"] for output in result["outputs"]] == ["ok"]
    assert result["inside"]["first_wrong"]["node"] == "p3"
    assert "sums that are kept in 16 bits" in result["cause"]
    assert check(deep, *narrow, "--narrow-accumulators").verdicts == ["ok"]


def test_an_honest_backend_is_sharply_ok(deep):
    result = check(deep, "-b", backend("Honest")).result
    assert result["verdict"] == "ok"
    assert result["inside"]["faithful"] and result["inside"]["values"] == 2 * LAYERS - 1
    assert result["inside"]["detectable_relative"] < result["outputs"][0]["detectable_relative"] / 4


def test_a_tap_that_cures_the_fault_is_dropped(deep):
    first = check(deep, "-b", backend("ScaledWhenFused")).result["inside"]["first_wrong"]
    assert (first["node"], first["segment"]) == ("r3", [6, 7])


def test_a_run_that_is_not_faithful_vouches_for_nothing(deep):
    inside = check(deep, "-b", backend("Shy")).result["inside"]
    assert (inside["faithful"], inside["values"]) == (False, 0)


def test_taps_that_prove_unfaithful_on_a_later_sample_are_chosen_again(deep):
    save(deep / "test_data_set_0/input_0.npy", -X)
    results = check(deep, "-b", backend("SometimesShy")).results
    assert [result["inside"]["values"] for result in results] == [2 * LAYERS - 1, LAYERS - 1]


def test_a_fault_in_a_run_that_is_not_faithful_is_a_finding(deep, tmp_path):
    spec = backend("ShyAndScaled")
    result = check(deep, "-b", spec).result
    assert (result["verdict"], result["inside"]["faithful"]) == ("wrong", False)
    assert result["inside"]["first_wrong"]["node"] == "p3"
    assert any("which changed the outputs" in note for note in result["notes"])
    assert ulpine("reduce", deep, "-b", spec, "-o", tmp_path / "bug").code == 1
    assert subprocess.run([sys.executable, tmp_path / "bug/repro.py"]).returncode == 1


def test_bisect_reduce_and_bench_use_it(deep, tmp_path):
    spec = backend("Scaled")
    (suspect,) = ulpine("bisect", deep, "-b", spec, "--json").json["suspects"]
    assert suspect["node"] == "p3"
    assert ulpine("reduce", deep, "-b", spec, "-o", tmp_path / "bug").code == 1
    assert [node.op_type for node in onnx.load(tmp_path / "bug/model.onnx").graph.node] == [
        "MatMul"
    ]
    assert subprocess.run([sys.executable, tmp_path / "bug/repro.py"]).returncode == 1
    assert ulpine("bench", deep, "-b", spec, "--verify").code == 1


def inner_values(gain):
    values, last = {}, X
    for i, weight in enumerate(WEIGHTS):
        product = last.astype("f4") @ weight.astype("f4")
        values[f"p{i}"] = (product * (gain if i == 5 else 1)).astype("f2")
        last = values[f"r{i}"] = np.tanh(values[f"p{i}"])
    return values


def test_inner_values_may_be_given(deep, tmp_path):
    np.savez(tmp_path / "right.npz", **inner_values(1))
    assert check(deep, "--got", tmp_path / "right.npz").verdicts == ["ok"]
    values = inner_values(1.004)
    flags = [f"--got={n}={save(tmp_path / f'{n}.npy', values[n])}" for n in ("r4", "p5")]
    result = check(deep, *flags, "-o", tmp_path / "found").result
    assert result["inside"]["first_wrong"]["node"] == "p5"
    assert result["notes"] == ["not given, and so not judged: r11"]
    assert check(result["path"]).verdicts == ["wrong"]


def test_a_reader_may_have_had_a_value_that_underflows_when_shown(tmp_path):
    graph = """g (float16[32,2] x, float16[2,2] w, float16[32,1] k) => (float16[32,2] y) {
        p = Mul(x, x)  q = MatMul(p, w)  y = Mul(q, k) }"""
    x, w, k = X[:, :2].copy(), np.eye(2, dtype="f2"), np.ones((32, 1), "f2")
    x[0], k[0] = 1.5e-4, 60000
    p = x.astype("f4") ** 2
    assert not p.astype("f2")[0].any()
    np.savez(tmp_path / "in.npz", x=x, w=w, k=k)
    np.savez(tmp_path / "got.npz", p=p.astype("f2"), q=p.astype("f2"), y=(p * k).astype("f2"))
    model = write_model(tmp_path / "m.onnxtxt", graph)
    result = check(model, "--input", tmp_path / "in.npz", "--got", tmp_path / "got.npz").result
    assert (result["verdict"], result["inside"]["values"]) == ("ok", 2)


def test_a_bfloat16_zero_that_is_shown_is_a_zero(tmp_path):
    """As for the gradient of a Relu, whose mask would else be in doubt wherever it is off."""
    graph = """g (bfloat16[32,96] x, bfloat16[96,96] w) => (bfloat16[32,96] y)
      <bfloat16 zero = {0}> {
        p = MatMul(x, w)  r = Relu(p)  on = Greater(r, zero)  y = Where(on, x, zero) }"""
    x, w = (each.astype(bfloat16).astype("f4") for each in (X, WEIGHTS[0]))
    r = np.maximum(x @ w, 0).astype(bfloat16).astype("f4")
    np.savez(tmp_path / "in.npz", x=x, w=w)
    y = np.where(r > 0, x, 0)
    y[0] = x[0]
    np.savez(tmp_path / "got.npz", r=r, y=y)
    model = write_model(tmp_path / "m.onnxtxt", graph)
    result = check(model, "--input", tmp_path / "in.npz", "--got", tmp_path / "got.npz").result
    assert result["inside"]["first_wrong"]["value"]["wrong"] == (r[0] == 0).sum()


def test_it_needs_the_reference(deep):
    assert_refused(check(deep, "--inside", "always", "--atol", 1), "--inside always")
    assert_refused(check(deep, "--inside", "sometimes"), "auto, always or never")


def test_bisect_and_layers_take_given_inner_values(deep, tmp_path):
    values = inner_values(1.004)
    np.savez(tmp_path / "all.npz", **values)
    np.savez(tmp_path / "some.npz", **{name: v for name, v in values.items() if name[0] == "r"})
    np.savez(tmp_path / "last.npz", r11=values["r11"])
    run = ulpine("bisect", deep, "--got", tmp_path / "all.npz", "--json")
    (suspect,) = run.json["suspects"]
    assert (run.code, suspect["node"], suspect["cause"]) == (1, "p5", "given")
    text = ulpine("bisect", deep, "--got", tmp_path / "some.npz").stdout
    assert "suspect: node 11, r5 (Tanh)" in text and "node 10, p5 (MatMul)" in text
    assert_refused(ulpine("bisect", deep, "--got", tmp_path / "last.npz"), "no inner value")

    layers = check(deep, "--got", tmp_path / "all.npz", "--layers").result["layers"]
    assert [layer["node"] for layer in layers] == list(values)
    assert [layer["node"] for layer in layers if layer["verdict"] != "ok"] == ["p5"]


def test_each_layer_is_judged_from_its_own_operands(deep):
    layers = check(deep, "-b", backend("Scaled"), "--layers").result["layers"]
    assert len(layers) == 2 * LAYERS
    assert [layer["node"] for layer in layers if layer["verdict"] != "ok"] == ["p3"]


@pytest.fixture
def near_a_pole(tmp_path):
    ops = list(itertools.chain(*itertools.permutations(["Tanh", "Abs", "Relu", "Identity"], 2)))
    x = np.linspace(0.5, 2, 32, dtype=np.float32)[None]
    near = np.float32(functools.reduce(lambda v, _: np.tanh(v), range(ops.count("Tanh")), 0.5))
    nodes = " ".join(f"v{i + 1} = {op}(v{i})" for i, op in enumerate(ops))
    graph = f"""g (float[1,32] v0, float[32,8] w) => (float[1,8] y) <float c = {{{2e-7 - near}}}> {{
      {nodes}  divisor = Add(v{len(ops)}, c)  big = Reciprocal(divisor)  y = MatMul(big, w) }}"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    return [model, "--input", save(tmp_path / "x.npy", x)]


def test_runs_that_differ_widely_are_vouched_for_by_no_other(near_a_pole):
    assert check(*near_a_pole, "-b", backend("Honest")).verdicts == ["ok"]
    assert check(*near_a_pole, "-b", backend("Erratic")).verdicts == ["inconclusive"]


def test_the_operand_at_a_pole_is_tapped_first(near_a_pole):
    """Among so many classes of taps, halving would not come to the only faithful one."""
    flags = [*near_a_pole, "-b", backend("ShowsOnlyDivisor")]
    assert check(*flags, "--inside", "never").verdicts == ["inconclusive"]
    result = check(*flags).result
    assert (result["verdict"], result["inside"]["values"]) == ("ok", 1)
