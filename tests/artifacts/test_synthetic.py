"""With --synthetic, no weight or input is in the test, and what is drawn suits the model."""

import base64
import re

import numpy as np
import pytest
from artifacts.running import assert_passes, emit_test, run
from support import assert_refused, save, ulpine, write_model

RANDOM = np.random.default_rng(5)
SIZES = {"x": 24, "large": 24, "small": 2, "single": 1, "node": 24, "listed": 24, "inner": 24}
SECRETS = {name: RANDOM.uniform(0.5, 1.5, size).astype("f4") for name, size in SIZES.items()}
COUNTS = np.array([1234567, 7654321, 4242421], "i4")


def listed(name):
    return ", ".join(map(str, SECRETS[name]))


def secret_model(folder, with_branch):
    inner = f"c = Constant<value=float[24] {{{listed('inner')}}}>()"
    branch = f"""If(yes) <then_branch = t () => (float[24] a) {{ {inner} a = Add(f, c) }},
                         else_branch = e () => (float[24] b) {{ b = Neg(f) }}>"""
    graph = f"""g (float[24] x) => (float[2,4,3] y)
      <float[24] large = {{{listed("large")}}}, float[2] small = {{{listed("small")}}},
       float[1] single = {{{listed("single")}}}, int32[3] counts = {{{str(COUNTS.tolist())[1:-1]}}},
       int64[3] shape = {{2, 4, 3}}, int64[2] axes = {{1, 2}}, bool yes = {{1}},
       float epsilon = {{0.0001234}}> {{
      n = Constant<value=float[24] {{{listed("node")}}}>()
      l = Constant<value_floats=[{listed("listed")}]>()
      root = Sqrt(large)
      sum = Sum(x, root, n, l, single, epsilon)
      f = local.Hidden(sum)
      branched = {branch if with_branch else "Neg(f)"}
      product = Mul(branched, root)
      cube = Reshape(product, shape)
      roots = Reshape(root, shape)
      column = Unsqueeze(small, axes)
      wide = Cast<to=1>(counts)
      logs = Log(wide)
      y = Sum(cube, roots, column, logs) }}
    <domain: "local", opset_import: ["" : 21]>
    Hidden (a) => (b) {{ {inner} b = Mul(a, c) }}"""
    return write_model(folder / "m.onnxtxt", graph, imports='"local" : 1')


def leaks(file):
    """The secrets that are in the file, as numbers or as bytes."""
    text = file.read_text()
    data = base64.b64decode("".join(re.findall(r'^    "([\w+/=]*)"$', text, re.MULTILINE)))
    numbers = np.array(re.findall(r"\d+\.\d+|\d+", text.partition("\nDATA =")[0]), float)
    return {
        name
        for name, values in {**SECRETS, "counts": COUNTS}.items()
        for value in values
        if value.tobytes() in data or (numbers.astype("f4") == value).any()
    }


@pytest.mark.parametrize("framework", ["onnxruntime", "torch"])
def test_no_value_of_the_model_is_in_the_file(framework, need_backend, tmp_path):
    backend = {"onnxruntime": "ort"}.get(framework, framework)
    need_backend(backend)
    model = secret_model(tmp_path, with_branch=backend == "ort")
    flags = ("--framework", framework, "--input", save(tmp_path / "x.npy", SECRETS["x"]))
    for node in ("y", "product"):
        plain = emit_test(model, tmp_path / f"plain_{node}.py", "--node", node, *flags)
        assert leaks(plain) >= SECRETS.keys() - {"small"}
        file = emit_test(model, tmp_path / node / "t.py", "--node", node, "--synthetic", *flags)
        assert list(file.parent.iterdir()) == [file]
        assert leaks(file) == set()
        assert "0.0001234" in file.read_text()
    assert_passes(run(file, backend=backend))


def test_small_weights_of_the_prologue_are_drawn_too(tmp_path):
    graph = f"""g (float[2] x, int32[3] i) => (float[2] y)
      <float[2] small = {{{listed("small")}}},
       int32[3] counts = {{{str(COUNTS.tolist())[1:-1]}}}> {{
      sum = Add(i, counts)
      wide = Cast<to=1>(sum)
      top = ReduceMax(wide)
      y = Sum(x, small, top) }}"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    assert leaks(emit_test(model, tmp_path / "t.py", "--node", "y")) == {"small", "counts"}
    assert leaks(emit_test(model, tmp_path / "t.py", "--node", "y", "--synthetic")) == set()


def test_indices_and_divisors_stay_valid(tmp_path):
    graph = """g (float[50,2] table, int64[30] ids, int64[30,2] pairs, int64[30] places,
                  int64[30] divisors) => (float[30] y) {
      rows = Gather(table, ids)
      picked = GatherND(table, pairs)
      quotient = Div(ids, divisors)
      wide = Cast<to=1>(quotient)
      total = ReduceSum<keepdims=0>(rows)
      sum = Sum(picked, wide, total)
      y = ScatterElements(picked, places, sum) }"""
    inputs = {
        "ids": RANDOM.integers(-50, 50, 30),
        "pairs": np.stack([RANDOM.integers(0, 50, 30), RANDOM.integers(-2, 2, 30)], 1),
        "places": RANDOM.permutation(30),
        "divisors": RANDOM.choice([-2, -1, 1, 2], 30),
    }
    np.savez(tmp_path / "inputs.npz", **inputs)
    flags = ("--node", "y", "--synthetic", "--input", tmp_path / "inputs.npz")
    file = emit_test(write_model(tmp_path / "m.onnxtxt", graph), tmp_path / "t.py", *flags)
    assert_passes(run(file))
    probe = "import t; print(max(band.max() for band in t.rounding_bands('combined')))"
    assert float(run("-c", probe, env={"PYTHONPATH": str(tmp_path)}).stdout) < 1e-3


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_draws_follow_the_statistics_and_match_the_stored_answer(dtype, tmp_path):
    declared = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    graph = f"g ({declared}[5000] x) => ({declared}[5000] y) {{ y = Identity(x) }}"
    x = save(tmp_path / "x.npy", RANDOM.normal(3, 2, 5000).astype(dtype))
    flags = ("--node", "y", "--synthetic", "--input", x)
    emit_test(write_model(tmp_path / "m.onnxtxt", graph), tmp_path / "t.py", *flags)
    probe = """import t
x = t.given_tensors()["x"]
print(x.astype(float).mean(), x.astype(float).std(), (x != t.exact_answers("combined")[0]).sum())"""
    printed = run("-c", probe, env={"PYTHONPATH": str(tmp_path)}).stdout
    assert list(map(float, printed.split())) == [
        pytest.approx(3, abs=0.15),
        pytest.approx(0.2 * 2, rel=0.1),
        0,
    ]


def test_weights_in_attributes_are_refused(tmp_path):
    graph = """g (float[1,2] x) => (float[1,1] y) {
      y = ai.onnx.ml.LinearRegressor<coefficients=[0.123, 0.456]>(x) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph, imports='"ai.onnx.ml" : 3')
    file = tmp_path / "t.py"
    done = ulpine("bisect", model, "--node", "y", "--synthetic", "--emit-test", file)
    assert_refused(done, "coefficients")
    assert not file.exists()
