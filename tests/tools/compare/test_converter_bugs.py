"""`reduce` of a pair, and `reduce` and `fuzz` with --through."""

import comparing as c
import numpy as np
import onnx
import pytest
from comparing import saved_pair, scrambled, with_weight
from support import assert_refused, load_numbered, ulpine

# Names of one length, so that the file stays valid.
SIN_TO_COS = r"LC_ALL=C sed 's/\x22\x03Sin/\x22\x03Cos/g' {in} > {out}"
CHAIN = c.model_of(
    """g (float[4,4] x) => (float[4,4] y) {
        a = Relu(x)  b = MatMul(a, w)  s = Sin(b)  d = Add(s, a)  y = Softmax(d)
    }""",
    w=c.normal(0, 4, 4),
)


def operators_in(file):
    return [node.op_type for node in onnx.load(file).graph.node]


def assert_differs_on_onnx_runtime(folder):
    a, b = (onnx.load(folder / name) for name in ("model.onnx", "after.onnx"))
    names = [value.name for value in a.graph.input]
    feeds = dict(zip(names, load_numbered(folder, "input"), strict=True))
    assert not np.allclose(c.run_on_ort(a, feeds)[0], c.run_on_ort(b, feeds)[0], rtol=0.1)
    again = ulpine("compare", folder, folder / "after.onnx")
    assert (again.code, again.stderr) == (1, "")


@pytest.mark.parametrize("rename", [c.copy_of, scrambled])
def test_a_pair_is_cut_to_its_difference(rename, tmp_path):
    a = c.encoder()
    b = with_weight(c.dynamic_int8(a, tmp_path), "wo_quantized", np.transpose)
    outcome = ulpine(
        "reduce", *saved_pair(tmp_path, a, rename(b)), "-o", tmp_path / "bug", "--json"
    )
    assert (outcome.code, outcome.json["original_nodes"], outcome.json["nodes"]) == (1, 13, 1)
    assert operators_in(tmp_path / "bug/model.onnx") == ["MatMul"]
    assert operators_in(tmp_path / "bug/after.onnx").count("MatMulInteger") == 1
    assert_differs_on_onnx_runtime(tmp_path / "bug")
    assert "make_projected (MatMul)" in (tmp_path / "bug/report.md").read_text()


def test_a_pair_that_agrees_leaves_nothing(tmp_path):
    outcome = ulpine("reduce", *saved_pair(tmp_path, CHAIN, CHAIN), "-o", tmp_path / "bug")
    assert outcome.code == 0 and not (tmp_path / "bug").exists()


def test_a_model_is_reduced_through_its_converter(tmp_path):
    model, _ = saved_pair(tmp_path, CHAIN, CHAIN)
    command = ["reduce", model, "--through", SIN_TO_COS, "-o", tmp_path / "bug"]
    assert "reduced from 5 to 1 node" in ulpine(*command).stdout
    assert operators_in(tmp_path / "bug/after.onnx") == ["Cos"]
    assert_differs_on_onnx_runtime(tmp_path / "bug")
    assert ulpine(*command).code == 1
    (tmp_path / "bug/after.onnx").write_text("mine")
    assert_refused(ulpine(*command), "after.onnx")
    assert (tmp_path / "bug/after.onnx").read_text() == "mine"


def test_a_converter_that_fails_is_reduced_to_what_it_fails_on(tmp_path):
    model, _ = saved_pair(tmp_path, CHAIN, CHAIN)
    through = "if grep -q MatMul {in}; then echo no products; exit 1; fi; cp {in} {out}"
    outcome = ulpine("reduce", model, "--through", through, "-o", tmp_path / "bug", "--json")
    assert (outcome.code, outcome.json["verdict"]) == (1, "error")
    assert operators_in(tmp_path / "bug/model.onnx") == ["MatMul"]
    assert "no products" in (tmp_path / "bug/report.md").read_text()


def test_fuzzing_finds_a_converters_bug_once(tmp_path):
    flags = ["--ops", "Sin,Add,Relu", "--dtypes", "f32", "--tests", "graphs", "--count", 12]
    outcome = ulpine("fuzz", "--through", SIN_TO_COS, *flags, "-o", tmp_path / "bugs", "--json")
    (found,) = outcome.json["findings"]
    assert (outcome.code, found["summary"], found["nodes"]) == (1, "Sin became Cos", 1)
    assert found["tests"] == outcome.json["outcomes"]["wrong"] > 1
    assert_differs_on_onnx_runtime(tmp_path / "bugs" / found["path"])
    (tmp_path / "found.json").write_text(outcome.stdout)
    assert_refused(ulpine("report", tmp_path / "found.json"), "only compare has a page")


def test_a_converter_that_changes_nothing_has_no_bugs(tmp_path):
    outcome = ulpine("fuzz", "--through", "cp", "--count", 100, "-o", tmp_path / "bugs", "--json")
    assert (outcome.code, outcome.json["findings"], outcome.json["tests"]) == (0, [], 100)
    assert outcome.json["outcomes"]["ok"] >= 90


def test_bad_usage(tmp_path):
    a, b = saved_pair(tmp_path, CHAIN, CHAIN)
    out = ["-o", tmp_path / "out"]
    assert_refused(ulpine("reduce", a, b, "-b", "ort", *out), "--backend has no use")
    assert_refused(ulpine("reduce", a, b, a, *out), "two models")
    assert_refused(ulpine("fuzz", "--through", "cp", *out), "--time or --count")
    fuzz = ["fuzz", "--count", 2, *out, "--through"]
    assert_refused(ulpine(*fuzz, "cp", "--from", a), "--from has no use")
    assert_refused(ulpine(*fuzz, "no-such-converter"), "no-such-converter")
    assert ulpine(*fuzz, "exit 77 #").code == 3
