"""`precision --keep-f32`. Mixed models are run by ONNX's own evaluator, which never widens."""

import csv

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from support import EXAMPLES, assert_refused, load_numbered, ulpine, write_model

OVERFLOW = EXAMPLES / "overflow.onnxtxt"


def keep_f32(*args):
    return ulpine("precision", *args, "--keep-f32", "--json")


def run_mixed(folder):
    model = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    names = [port.name for port in model.graph.input]
    feed = dict(zip(names, load_numbered(folder, "input"), strict=True))
    return ReferenceEvaluator(model).run(None, feed)


def test_names_the_planted_overflow_and_writes_a_model_without_it(tmp_path):
    outcome = keep_f32(OVERFLOW, "--max-error", 0.01, "-o", tmp_path, "-b", "ort")
    report = outcome.json
    assert outcome.code == 0
    assert report["overflows"] == ["square"]
    assert sorted(report["keep_f32"]) == ["mean", "root", "square"]
    assert report["narrow_error"] > 0.5
    assert report["backends"][0]["verdict"] == "ok"

    (x,) = load_numbered(tmp_path, "input")
    exact = np.tanh(x / np.sqrt(np.mean(x.astype(float) ** 2, -1, keepdims=True)))
    (got,) = run_mixed(tmp_path)
    assert got.dtype == np.float32
    assert 1e-5 < np.abs(got - exact).max() <= 0.01
    assert np.abs(got - exact).max() <= report["error"] + 1e-7
    rows = list(csv.DictReader((tmp_path / "nodes.csv").open()))
    assert [row["node"] for row in rows if row["overflows"] == "true"] == ["square"]
    assert "overflows" in ulpine("precision", OVERFLOW, "--keep-f32").stdout


def test_bfloat16_has_the_range_so_nothing_is_kept():
    report = keep_f32(OVERFLOW, "--dtype", "bf16", "--max-error", "5%").json
    assert (report["overflows"], report["keep_f32"]) == ([], [])


def test_groups_lead_to_the_nodes_that_cancel_among_many(tmp_path):
    nodes = [f"v{i + 1} = Neg(v{i})" for i in range(400)]
    nodes[217:219] = ["v218 = Add(v217, offset)", "v219 = Sub(v218, offset)"]
    graph = f"g (float[8] v0) => (float[8] v400) <float offset = {{1000}}> {{ {' '.join(nodes)} }}"
    report = keep_f32(write_model(tmp_path / "m.onnxtxt", graph), "--max-error", 0.01).json
    assert sorted(report["keep_f32"]) == ["v218", "v219"]
    assert [node["effect"] > 0.1 for node in report["nodes"][:2]] == [True, True]
    assert report["nodes"][-1]["effect"] is None


def test_keeps_the_nodes_that_cancel_and_no_others(tmp_path):
    graph = """g (float[64] x) => (float[64] y) <float offset = {1000}> {
        a = Tanh(x)  shifted = Add(a, offset)  back = Sub(shifted, offset)  y = Sigmoid(back)
    }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    report = keep_f32(model, "--max-error", 0.002).json
    assert sorted(report["keep_f32"]) == ["back", "shifted"]
    assert sorted(node["node"] for node in report["nodes"][:2]) == ["back", "shifted"]
    assert keep_f32(model, "--max-error", 0.5).json["keep_f32"] == []


def test_constants_casts_shapes_scales_and_subgraphs_survive(tmp_path):
    graph = """g (float[1,1,2,2] x, int64[4] n, bool flag) => (float[1,1,4,4] y, float[4] x_f16) {
        scales = Constant <value = float[4] {1, 1, 2, 2}> ()
        half = Constant <value_float = 0.5> ()
        big = Resize(x, , scales)
        shape = Shape(big)
        zeros = ConstantOfShape(shape)
        x_f16 = Cast <to = 1> (n)
        sum = Sum(big, zeros, x_f16)
        y = If(flag) <
            then_branch = t () => (float[1,1,4,4] a) { a = Mul(sum, half) },
            else_branch = e () => (float[1,1,4,4] b) { b = Neg(sum) }>
    }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    report = keep_f32(model, "-o", tmp_path / "out").json
    assert [(node["op"], node["fixed"]) for node in report["nodes"] if node["kept"]] == [
        ("If", True)
    ]
    for got, exact in zip(
        run_mixed(tmp_path / "out"), load_numbered(tmp_path / "out"), strict=True
    ):
        assert got == pytest.approx(exact, rel=2e-3, abs=2e-3)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_an_old_opset_keeps_its_meaning(dtype, tmp_path):
    graph = """g (float[2,3,4] x) => (float[2,3,4] y, float[1,2,3,1] z) <float two = {2}> {
        y = Softmax(x)
        squares = Pow(x, two)
        mean = ReduceMean <axes = [-1]> (squares)
        z = Unsqueeze <axes = [0]> (mean)
    }"""
    model = write_model(tmp_path / "m.onnxtxt", graph, opset=11)
    report = keep_f32(model, "--dtype", dtype, "--max-error", "5%", "-o", tmp_path / "out").json
    assert report["keep_f32"] == []
    (x,) = load_numbered(tmp_path / "out", "input")
    assert ulpine("run", tmp_path / "out", "-o", tmp_path / "run").code == 0
    y, z = load_numbered(tmp_path / "run")
    assert y == pytest.approx(np.exp(x) / np.exp(x).sum((1, 2), keepdims=True), rel=1e-5)
    assert z == pytest.approx((x**2).mean(-1, keepdims=True)[None], rel=1e-5)


def test_a_limit_that_float32_misses_is_a_finding(tmp_path):
    outcome = keep_f32(OVERFLOW, "--max-error", 1e-12, "-o", tmp_path / "out")
    assert (outcome.code, outcome.json["met"], outcome.json["path"]) == (1, False, None)


def test_bad_usage_is_refused(tmp_path):
    assert_refused(keep_f32(OVERFLOW, "--dtype", "f32"), "f16 or bf16")
    assert_refused(keep_f32(OVERFLOW, "--strategy", "guided"), "--strategy")
    assert_refused(keep_f32(OVERFLOW, "-o", tmp_path / "mixed.onnx"), "folder")
    half = write_model(tmp_path / "m.onnxtxt", "g (float16[2] x) => (float16[2] y) { y = Neg(x) }")
    assert_refused(keep_f32(half), half, "float32")
    (tmp_path / "model.onnx").write_text("mine")
    assert_refused(keep_f32(OVERFLOW, "-o", tmp_path), "in the way")


def test_nothing_is_approved_where_no_output_is_finite(tmp_path):
    model = write_model(tmp_path / "m.onnxtxt", "g (float[4] x) => (float[4] y) { y = Sqrt(x) }")
    assert_refused(keep_f32(model, "--input", "4xf32=-2"), "no output is finite")
