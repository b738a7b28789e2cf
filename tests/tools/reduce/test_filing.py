"""What a folder that is meant for filing gives away."""

import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnx.parser
import pytest
from faulty import SIN_IS_COS, chain, planted_backend
from support import EXAMPLES, check, command_backend, load_numbered, save, ulpine, write_model

USER = "zoë.k"
# As bytes and as JSON spells it.
TRACES = [USER.encode(), json.dumps(USER)[1:-1].encode()]


def files_with(folder, texts):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path.name for path in files if any(text in path.read_bytes() for text in texts)]


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / USER
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


def exported_model(home):
    """With the notes that exporters leave, in the graph and in a function."""
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21, "mine" : 1]>
      g (float[4] x) => (float[4] y) { y = mine.Layer(x) }
      <domain: "mine", opset_import: ["" : 21]>
      Layer (a) => (b) { b = Neg(a) }""")
    trace = f'File "{home}/train.py", line 3, in secret_forward'
    (function,) = model.functions
    for part in (model, model.graph, model.graph.node[0], function, function.node[0]):
        part.doc_string = trace
        part.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    model.graph.name = f"{home}/model"
    model.graph.node[0].name = f"{home}/train.py:3"
    model.graph.input[0].name = model.graph.node[0].input[0] = f"{home}/x"
    onnx.save(model, home / "model.onnx")
    return home / "model.onnx"


@pytest.mark.parametrize("verb", ["check", "reduce", "fuzz", "replay"])
def test_no_file_names_the_home_folder_and_the_case_replays(verb, home, tmp_path):
    backend = command_backend(home / "tool", "sys.exit(f'cannot open {sys.argv[0]}')")
    model, out, page = exported_model(home), home / "out", home / "pages" / "page.html"
    if verb in ("check", "reduce"):
        ulpine(verb, model, "-b", backend, "-o", out, "--html", page)
        folder = out if verb == "reduce" else next(out.iterdir())
    else:
        ulpine("fuzz", "--from", model, "-b", backend, "--count", 1, "-o", out, "--html", page)
        folder = next((out / "findings").iterdir())
    if verb == "replay":
        folder = home / "test"
        ulpine("replay", out, "--test", 0, "-o", folder, "--trust", "--html", page)
    assert ulpine("report", folder, "--trust").code == 0
    for place in (folder, page.parent):
        assert files_with(place, [*TRACES, b"secret_forward"]) == []
    assert check(folder, "--trust", cwd="/").verdicts == ["error"]
    if verb in ("reduce", "fuzz"):
        done = subprocess.run([sys.executable, folder / "repro.py"], capture_output=True)
        assert done.returncode == 1 and b"cannot open" in done.stderr


def test_a_home_behind_a_link_is_left_out_too(home, tmp_path):
    os.symlink(home, link := tmp_path / "link")
    shutil.copy(EXAMPLES / "tiny_backend.py", home)
    flags = ["-b", "python:class=tiny_backend.py", "-o", "bug"]
    env = {"HOME": link, "ULPINE_PYTHON": sys.executable}
    assert ulpine("reduce", EXAMPLES / "distance.onnxtxt", *flags, cwd=link, env=env).code == 1
    assert files_with(home / "bug", TRACES) == []
    assert check(home / "bug", "--trust", env=env).verdicts == ["wrong"]


def test_the_tests_command_is_left_out(tmp_path):
    model, out = chain(tmp_path, 3, {1: "Sin"}), tmp_path / "bug"
    test = 'f() { TOKEN=hunter2 grep -q Sin "$1/model.onnx"; }; f'
    assert ulpine("reduce", model, "--test", test, "-o", out, "--html", out / "a.html").code == 1
    passing = ["--test", "false hunter2", "-o", tmp_path / "none", "--html", out / "b.html"]
    assert ulpine("reduce", model, *passing).code != 1
    assert files_with(out, [b"hunter2"]) == []


def weights_of(folder):
    weights = onnx.load(folder / "model.onnx").graph.initializer
    return [onnx.numpy_helper.to_array(each) for each in weights]


@pytest.mark.parametrize("weight", ["float w = {-7.3125}", "float[1] w = {-7.3125}"])
def test_the_users_values_are_replaced(weight, tmp_path):
    graph = f"g (float[2] x) => (float[2] y) <{weight}> {{ y = Mul(x, w) }}"
    model, out = write_model(tmp_path / "m.onnxtxt", graph), tmp_path / "bug"
    # It is wrong for large inputs, so ones do not show it. These have few digits already.
    x = save(tmp_path / "x.npy", np.float32([1280, 1280]))
    body = """
        import onnxruntime
        session = onnxruntime.InferenceSession(sys.argv[1])
        y = session.run(None, {'x': x})[0] + (x > 1000)
    """
    backend = command_backend(tmp_path / "tool", body)
    report = ulpine("reduce", model, "--input", x, "-b", backend, "-o", out, "--json").json
    assert (report["verdict"], report["own_values"]) == ("wrong", [])
    left = np.concatenate([each.ravel() for each in load_numbered(out, "input") + weights_of(out)])
    assert not {1280, -7.3125} & set(left)
    assert "own weights" not in (out / "report.md").read_text()
    assert check(out, "--trust").verdicts == ["wrong"]


def test_the_weights_of_a_loops_body_are_replaced(tmp_path):
    graph = """g (float[2] x) => (float[2] y) <int64 n = {2}> {
      y = Loop<body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
        c = Constant<value = float[1] {0.7310586}>()  on = Identity(go)  s = Sin(v)  w = Mul(s, c)
      }>(n, , x)
    }"""
    model, out = write_model(tmp_path / "m.onnxtxt", graph), tmp_path / "bug"
    flags = ["-b", planted_backend(tmp_path, SIN_IS_COS), "-o", out, "--json"]
    assert ulpine("reduce", model, *flags).json["own_values"] == []
    assert files_with(out, [np.float32(0.7310586).tobytes(), b"0.73105"]) == []


def test_values_that_the_failure_needs_are_named(tmp_path):
    model, out = chain(tmp_path, 1, {}, shape="1"), tmp_path / "bug"
    x = save(tmp_path / "x.npy", np.float32([1234.567]))
    backend = command_backend(tmp_path / "tool", "y = np.where(x == np.float32(1234.567), x, -x)")
    flags = [model, "--input", x, "-b", backend, "-o"]
    assert "your own weights or inputs, or values made from them: v0" in (
        ulpine("reduce", *flags, out).stdout
    )
    assert (
        "own weights or inputs, or values made from them: `v0`" in (out / "report.md").read_text()
    )
    assert ulpine("reduce", *flags, tmp_path / "again", "--json").json["own_values"] == ["v0"]
    assert check(*flags, tmp_path / "found").json["own_values"] == ["v0"]
    assert "your own weights or inputs" in ulpine("check", *flags, tmp_path / "found").stdout


def test_generated_inputs_are_not_the_users(tmp_path):
    backend = command_backend(tmp_path / "tool", "y = x")
    found = check(chain(tmp_path, 1, {}), "-b", backend, "-o", tmp_path / "found")
    assert found.verdicts == ["wrong"] and "own_values" not in found.json


def test_a_saved_mutant_has_its_seeds_weights(tmp_path):
    graph = "g (float[2] x) => (float[2] y) <float[2] w = {0.3, 0.7}> { y = Mul(x, w) }"
    model, campaign = write_model(tmp_path / "m.onnxtxt", graph), tmp_path / "campaign"
    assert ulpine("fuzz", "--from", model, "--count", 1, "-o", campaign).code == 0
    saved = ulpine("replay", campaign, "--test", 0, "-o", tmp_path / "case", "--json")
    assert "w" in saved.json["own_values"]


def test_a_culprit_is_no_markup(tmp_path):
    name = "[x](http://a.invalid)<b>*Abs*"
    source = (EXAMPLES / "tiny_backend.py").read_text().replace("DropAbs", name)
    (tmp_path / "tiny.py").write_text(source)
    backend = f"python:class={tmp_path / 'tiny.py'},python={sys.executable}"
    ulpine("reduce", EXAMPLES / "distance.onnxtxt", "-b", backend, "-o", tmp_path / "bug")
    lines = (tmp_path / "bug" / "report.md").read_text().splitlines()
    (culprit,) = [line for line in lines if line.startswith("- Culprit")]
    pieces = culprit.split("`")
    assert pieces[::2] == ["- Culprit: ", "; it is right on ", ""] and pieces[1] == name


@pytest.mark.parametrize("name", ["=2+2", "+a", "-a", "@a", " =a", "\ta", '=a,"b"'])
def test_a_nodes_name_is_no_formula(name, tmp_path):
    model = onnx.parser.parse_model(chain(tmp_path, 1, {0: "Exp"}).read_text())
    model.graph.node[0].name = name
    onnx.save(model, tmp_path / "m.onnx")
    ulpine("precision", tmp_path / "m.onnx", "--keep-f32", "--csv", tmp_path / "nodes.csv")
    with open(tmp_path / "nodes.csv", newline="") as file:
        assert [row["node"] for row in csv.DictReader(file)] == ["'" + name]
