"""Interfaces, flags, reports and the Python function."""

import shlex
import sys
import xml.etree.ElementTree as xml

import comparing as c
import numpy as np
import pytest
import ulpine as package
from comparing import compare, model_of, saved_pair
from support import assert_refused, save, ulpine

SUBTRACT = model_of("g (float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }")


@pytest.mark.parametrize(
    ("graph", "verdict"),
    [
        ("g (float[n] b, float[n] a) => (float[n] y) { y = Sub(a, b) }", "ok"),
        ("g (float[n] p, float[n] q) => (float[n] z) { z = Sub(p, q) }", "ok"),
        ("g (float[n] p, float[n] q) => (float[n] z) { z = Sub(q, p) }", "wrong"),
        ("g (float[n] q, float[n] a) => (float[n] z) { z = Sub(a, q) }", "ok"),
        ("g (float[7] a, float[7] b) => (float[7] y) { y = Sub(a, b) }", "ok"),
        ("g (float16[n] a, float16[n] b) => (float16[n] y) { y = Sub(a, b) }", "ok"),
        ("g (double[n] a, double[n] b) => (double[n] y) { y = Sub(a, b) }", "ok"),
        ("g (float[n] a) => (float[n] y) { y = Identity(a) }", "wrong"),
        ("g (float[n] a, float[n] b) => (float[n] t, float[n] y) { t=Neg(a) y=Sub(a, b) }", "ok"),
    ],
)
def test_interfaces_are_paired_by_name_and_then_by_place(graph, verdict, tmp_path):
    assert compare(tmp_path, SUBTRACT, model_of(graph))["verdict"] == verdict


@pytest.mark.parametrize(
    ("graph", "said"),
    [
        ("g (float[n] p) => (float[n] y) { y = Neg(p) }", "p float32[n]"),
        ("g (float[n,2] a, float[n,2] b) => (float[n,2] y) { y = Sub(a, b) }", "a float32[n,2]"),
        ("g (int64[n] a, int64[n] b) => (int64[n] y) { y = Sub(a, b) }", "a int64[n]"),
        ("g (float[n] a, float[n] b) => (float[n] s, float[n] t) { s=Neg(a) t=Neg(b) }", "outputs"),
    ],
)
def test_interfaces_that_cannot_be_paired(graph, said, tmp_path):
    a, b = saved_pair(tmp_path, SUBTRACT, model_of(graph))
    assert_refused(ulpine("compare", a, b), "cannot be paired", a, b, said, "float32[n]")


def test_an_output_of_another_shape_is_wrong(tmp_path):
    b = model_of("g (float[n] a, float[n] b) => (float[m] y) { y = Concat<axis = 0>(a, b) }")
    document = compare(tmp_path, SUBTRACT, b, "--dim", "n=3")
    assert document["first_difference"]["problem"] == "A gives float32[3], but B gives float32[6]"
    assert "sqnr_db" not in document["outputs"][0]


def test_a_model_that_cannot_take_the_inputs_is_wrong(tmp_path):
    graph = "g (float[n] a, float[n] b) => (float[m] y) { d = Sub(a, b) y = Reshape(d, shape) }"
    document = compare(tmp_path, SUBTRACT, model_of(graph, shape=np.int64([4])), "--dim", "n=3")
    assert (document["verdict"], document["first_difference"]["b"]) == ("wrong", "make_y")


def test_outputs_that_are_sequences_inputs_or_weights(tmp_path):
    graph = """g (float[4] x) => (seq(float[4]) s, float[4] x, float[2] w) {{
        t = {}(x)
        s = SequenceConstruct(x, t)
    }}"""
    a = model_of(graph.format("Neg"), w=np.float32([1, 2]))
    assert compare(tmp_path, a, a)["verdict"] == "ok"
    document = compare(tmp_path, a, model_of(graph.format("Abs"), w=np.float32([1, 3])))
    assert [each["verdict"] for each in document["outputs"]] == ["wrong", "ok", "wrong"]


@pytest.mark.parametrize("elements", [[], [np.nan]])
def test_outputs_without_a_number_are_not_ok(elements, tmp_path):
    flags = ["--input", save(tmp_path / "x.npy", np.float32(elements))] * 2
    assert compare(tmp_path, SUBTRACT, SUBTRACT, *flags)["verdict"] == "inconclusive"


def test_bad_usage(tmp_path):
    a, b = saved_pair(tmp_path, SUBTRACT, SUBTRACT)
    (broken := tmp_path / "broken.onnx").write_bytes(b"\xff" * 20)
    assert_refused(ulpine("compare", a), "two models", "--through")
    assert_refused(ulpine("compare", a, b, b), "two models")
    assert_refused(ulpine("compare", a, b, "--through", "cp"), "name one")
    assert_refused(ulpine("compare", a, tmp_path / "absent.onnx"), "absent.onnx")
    assert_refused(ulpine("compare", a, broken), broken)
    assert_refused(ulpine("compare", a, b, "--max-error", "much"), "--max-error")
    assert_refused(ulpine("compare", a, b, "--junit", a), "not a JUnit report")


def test_max_error_fails_a_loss_without_blaming_a_node(tmp_path):
    a = c.encoder()
    b = c.dynamic_int8(a, tmp_path)
    error = compare(tmp_path, a, b)["outputs"][0]["max_abs_error"]
    assert compare(tmp_path, a, b, "--max-error", 1.01 * error)["verdict"] == "ok"
    assert compare(tmp_path, a, b, "--max-error", "20%")["verdict"] == "ok"
    for limit in (0.99 * error, "0.01%"):
        document = compare(tmp_path, a, b, "--max-error", limit)
        assert (document["verdict"], document["outputs"][0]["too_lossy"]) == ("wrong", True)
        assert "first_difference" not in document


def test_text_and_junit(tmp_path):
    graph = "g (float[4] x) => (float[4] y, float[4] z) {{ y = {}(x) z = Neg(x) }}"
    a, b = (model_of(graph.format(op)) for op in ("Sin", "Cos"))
    b.graph.node[0].name = "<b>&\x1b[2J"
    outcome = ulpine("compare", *saved_pair(tmp_path, a, b), "--junit", tmp_path / "report.xml")
    assert outcome.stdout.startswith("WRONG  ") and "\x1b" not in outcome.stdout
    assert "A: node 0, make_y (Sin)" in outcome.stdout
    y, z = xml.parse(tmp_path / "report.xml").iter("testcase")
    assert (y.get("name"), y.find("failure").get("type")) == ("y", "wrong")
    assert "B: node 0, <b>&\\x1b[2J (Cos)" in y.find("failure").text
    assert z.find("failure") is None


def test_the_text_ranks_layers_by_their_own_loss(tmp_path):
    a = c.convnet()
    b = c.static_int8(a, tmp_path)
    layers = compare(tmp_path, a, b)["layers"]
    ranked = [each["b"] for each in sorted(layers, key=lambda each: float(each["own_sqnr_db"]))]
    text = ulpine("compare", *saved_pair(tmp_path, a, b)).stdout
    rows = text.split("loses most by itself")[1].splitlines()[1:6]
    assert [row.split()[0] for row in rows] == ranked[:5]
    assert sum("effect_sqnr_db" in each for each in layers) > 2
    fewer = compare(tmp_path, a, b, "--effects", 2)["layers"]
    assert {each["b"] for each in fewer if "effect_sqnr_db" in each} == set(ranked[:2])


def test_check_of_two_models_with_one_interface_points_to_compare(tmp_path):
    a, b = saved_pair(tmp_path, SUBTRACT, SUBTRACT)
    assert f"ulpine compare {a} {b}" in ulpine("check", a, b).stdout
    assert (
        "ulpine compare" not in ulpine("check", *saved_pair(tmp_path, SUBTRACT, c.encoder())).stdout
    )


def test_through_a_converter(tmp_path):
    (folder := tmp_path / "it's $(here)").mkdir()
    a, b = saved_pair(
        folder, SUBTRACT, model_of("g (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }")
    )
    before = a.read_bytes()

    def through(command, *flags):
        outcome = ulpine(
            "compare", a, "--through", command, "--json", *flags, env={"TMPDIR": folder}
        )
        return outcome.code, outcome.json["verdict"], outcome.json

    assert through("mv")[:2] == through("cat {in} > {out}")[:2] == (0, "ok")
    assert a.read_bytes() == before
    assert through(f"cat {{in}} >/dev/null; cp {shlex.quote(str(b))} {{out}}")[:2] == (1, "wrong")
    assert through("true")[2]["message"] == "the converter wrote no model"
    assert "invalid model" in through("echo junk > {out} # {in}")[2]["message"]
    code, verdict, document = through("echo no luck; exit 4 #")
    assert (code, verdict, document["last_output"].strip()) == (1, "error", "no luck")
    assert through("exit 77 #")[:2] == (3, "unsupported")
    assert through(f"{sys.executable} -c 'import os; os.abort()'")[:2] == (1, "crash")
    assert through("sleep 30 #", "--timeout", 0.2)[:2] == (1, "timeout")
    assert_refused(ulpine("compare", a, "--through", "no-such-converter"), "no-such-converter")
    assert_refused(ulpine("compare", a, "--through", "cat {in}"), "{out}")


def test_from_python():
    a = c.encoder()
    same = package.compare(a, a.SerializeToString(), {"x": c.normal(0, 12, 32)})
    assert same.ok and same.first_difference is None
    assert same.outputs[0].sqnr_db == same.layers[0].own_sqnr_db == float("inf")
    changed = package.compare(a, c.with_weight(a, "wo", np.transpose), all=True, seed=3)
    assert changed.failed and changed.first_difference.b == "make_projected"
    assert "wrong at make_projected in A" in str(changed)
    assert package.compare(a, through="cp", max_error="1%").ok
    with pytest.raises(package.InputError, match="cannot be paired"):
        package.compare(a, SUBTRACT)
    with pytest.raises(TypeError, match="backend"):
        package.compare(a, a, backend="ort")
