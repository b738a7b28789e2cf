"""The Python package, from the checkout, on the real ONNX Runtime."""

import math
import pickle
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import ulpine
from support import EXAMPLES, ROOT
from ulpine.testing import assert_correct

FAULTY = EXAMPLES / "pad-maxpool.onnxtxt"


def model_of(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]>\n{graph}')


SUBTRACT = model_of("g (float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }")
A, B = np.float32([1, 2, 4]), np.float32([8, 16, 32])


def test_check_gives_a_result_for_each_backend():
    answer = ulpine.check(FAULTY, backend=["ort:opt=none", "ort"], seed=3)
    assert (answer.verdict, answer.ok, answer.failed) == ("wrong", False, True)
    right, wrong = answer.results
    assert (right.ok, wrong.backend, wrong.product) == (True, "ort", "onnxruntime")
    (pooled,) = wrong.outputs
    assert (pooled.name, pooled.elements) == ("pooled", 100) and pooled.wrong > 0
    # The padding's zero is the maximum, which the runtime misses.
    assert pooled.worst.expected == 0 > pooled.worst.got and len(pooled.worst.index) == 4
    assert f"WRONG  ort 1.24.2 on {FAULTY}" in str(answer)
    assert pickle.loads(pickle.dumps(answer)) == answer
    with pytest.raises(TypeError, match=r"\.ok"):
        bool(answer)


@pytest.mark.parametrize("model", [SUBTRACT, SUBTRACT.SerializeToString()], ids=["proto", "bytes"])
@pytest.mark.parametrize(
    "inputs",
    [[A, B], {"b": B, "a": A}, (A.astype(">f4"), np.repeat(B, 2)[::2]), ["3xf32=1 2 4", B]],
)
def test_inputs_reach_their_places(model, inputs):
    assert ulpine.check(model, inputs, got=A - B).ok
    assert ulpine.check(model, inputs, got={"y": B - A}).verdict == "wrong"


def test_options_reach_the_program(tmp_path):
    answer = ulpine.check(SUBTRACT, dims={"n": 7}, samples=2)
    assert [result.outputs[0].type for result in answer.results] == ["float32[7]"] * 2
    assert ulpine.check(SUBTRACT, shapes={"a": [5]}).results[0].outputs[0].elements == 5
    assert ulpine.check(SUBTRACT, [A, B], got=A - B + 0.5, atol=0.6).ok
    assert ulpine.check(FAULTY, against="ort:opt=basic").ok
    saved = ulpine.check(FAULTY, out=tmp_path, flags=["--junit", tmp_path / "junit.xml"])
    assert ulpine.check(saved.results[0].path).failed and (tmp_path / "junit.xml").exists()


def test_numbers_that_json_lacks():
    nan = ulpine.check(SUBTRACT, [A, B], got=np.float32([-7, math.nan, -28])).results[0].outputs[0]
    assert math.isnan(nan.worst.got) and nan.worst.index == (1,)
    large = np.int64([2**62 + 1])
    negate = model_of("g (int64[1] x) => (int64[1] y) { y = Neg(x) }")
    worst = ulpine.check(negate, large, got=-large + 1).results[0].outputs[0].worst
    assert (worst.got, worst.expected) == (-(2**62), -(2**62) - 1)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "int4"])
def test_types_that_numpy_lacks(name):
    spelled = name.replace("_", "")
    model = model_of(f"g ({spelled}[2] x) => (float[2] y) {{ y = Cast<to = 1>(x) }}")
    assert_correct(model, np.array([-3, 6], getattr(ml_dtypes, name)), np.float32([-3, 6]))


@pytest.mark.parametrize(
    ("declared", "right", "other"),
    [
        ("float16", np.float16, ml_dtypes.bfloat16),
        ("float8e4m3fn", ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2),
        ("int8", np.int8, ml_dtypes.int4),
    ],
)
def test_the_right_bits_in_another_type_are_wrong(declared, right, other):
    model = model_of(f"g ({declared}[n] x) => ({declared}[n] y) {{ y = Identity(x) }}")
    x = np.array([1, 2], right)
    assert ulpine.check(model, x, got=x.view(other)).verdict == "wrong"
    # An input counts by its values.
    values = x.view(other).astype(np.float32).astype(right)
    assert ulpine.check(model, x.view(other), got=values).ok
    with pytest.raises(TypeError, match="float8_e3m4"):
        ulpine.check(model, x.astype(ml_dtypes.float8_e3m4))


def test_a_narrow_result_may_be_widened():
    model = model_of("g (float[2] x) => (bfloat16[2] y) { y = Cast<to = 16>(x) }")
    x = np.float32([0.1, -3.3])
    assert_correct(model, x, x.astype(ml_dtypes.bfloat16).astype(np.float32))
    assert ulpine.check(model, x, got=x).verdict == "wrong"


def test_a_spare_result_is_named(tmp_path):
    model = model_of("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    x = np.float32([1, 2])
    np.savez(tmp_path / "got.npz", y=-x, spare=x)
    with pytest.warns(UserWarning, match='"spare"'):
        assert_correct(model, x, tmp_path / "got.npz")


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_narrow_types_keep_their_layout(shape):
    sizes = str(list(shape)) if shape else ""
    model = model_of(f"g (float{sizes} x) => (bfloat16{sizes} y) {{ y = Cast<to = 16>(x) }}")
    x = np.arange(math.prod(shape), dtype=np.float32).reshape(shape)
    assert_correct(model, x, {"y": x.astype(ml_dtypes.bfloat16, order="F")})


def test_assert_correct_needs_no_tolerance():
    model = model_of("g (float[4,4096] x, float[4096,4] w) => (float[4,4] y) { y = MatMul(x, w) }")
    random = np.random.default_rng(0)
    x, w = (random.standard_normal(shape, np.float32) for shape in [(4, 4096), (4096, 4)])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    got = session.run(None, {"x": x, "w": w})
    with pytest.raises(AssertionError):
        np.testing.assert_allclose(got[0], x.astype(float) @ w)
    assert assert_correct(model, [x, w], got).ok
    with pytest.raises(AssertionError, match="elements wrong"):
        assert_correct(model, [x, w], x.astype(np.float16).astype(np.float32) @ w)
    with pytest.raises(AssertionError, match="float64"):
        assert_correct(model, [x, w], got[0].astype(float))


def test_assert_correct_passes_nothing_unseen():
    model = model_of("g (float[3] x) => (float[3] y) { y = RandomUniformLike(x) }")
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        assert_correct(model, A, A / 8)
    for nothing in (None, [], {}):
        with pytest.raises((TypeError, ValueError), match="got"):
            assert_correct(SUBTRACT, [A, B], nothing)
    with pytest.raises(ulpine.InputError, match='"b"'):
        assert_correct(SUBTRACT, {"a": A}, A)


def test_bisect_and_reduce(tmp_path):
    (suspect,) = ulpine.bisect(FAULTY).suspects
    assert (suspect.name, suspect.op, suspect.index, suspect.module) == (
        "pooled",
        "MaxPool",
        1,
        None,
    )
    assert (suspect.passes, suspect.cause) == (("Pad_Fusion",), "passes")
    assert [node.op for node in suspect.group] == ["Pad", "MaxPool"]
    cured = ulpine.bisect(FAULTY, backend=suspect.cure)
    assert cured.ok and not cured.suspects

    reduction = ulpine.reduce(FAULTY, out=tmp_path / "bug")
    assert reduction.failed and reduction.finished and reduction.nodes == 2
    assert reduction.suspect.passes == ("Pad_Fusion",) and "Pad_Fusion" in str(reduction)
    assert ulpine.check(reduction.path).failed
    nothing = ulpine.reduce(SUBTRACT, out=tmp_path / "none")
    assert nothing.ok and nothing.path is None


def test_fuzz(tmp_path):
    negative = -np.ones((1, 4, 8, 8), np.float32)
    short = {"count": 12, "flags": ["--chain", "1"]}
    first = ulpine.fuzz(FAULTY, negative, out=tmp_path / "first", **short)
    assert first.failed and first.tests == sum(first.outcomes.values()) == 12
    assert ulpine.check(first.findings[0].path).verdict == first.findings[0].verdict
    assert ulpine.fuzz(FAULTY, negative, known=first.path, out=tmp_path / "second", **short).ok
    plain = ulpine.fuzz(
        ops=["Neg", "Sin"], dtypes="f32", tests="graphs", count=3, out=tmp_path / "3"
    )
    assert plain.ok and plain.outcomes == {"ok": 3}


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"model": "-nothing.onnx"}, ulpine.InputError, "-nothing.onnx"),
        ({"model": b"junk"}, ulpine.InputError, "^model.onnx"),
        ({"model": 3}, TypeError, "not int"),
        ({"inputs": [A.astype(float) / 3, B]}, ulpine.InputError, "float64"),
        ({"inputs": {"a": None}}, TypeError, "NoneType"),
        ({"backend": "tmv"}, ulpine.InputError, "hint: did you mean tvm"),
        ({"backend": []}, ValueError, "empty"),
        ({"sample": 2}, TypeError, "did you mean samples"),
    ],
)
def test_bad_input(arguments, error, words):
    with pytest.raises(error, match=words):
        ulpine.check(**{"model": SUBTRACT} | arguments)


def test_the_command_imports_nothing_heavy():
    script = "import sys, ulpine.__main__; assert not {'numpy', 'subprocess'} & set(sys.modules)"
    subprocess.run([sys.executable, "-S", "-c", script], cwd=ROOT / "python", check=True)
    command = [sys.executable, "-m", "ulpine", "--version"]
    printed = subprocess.check_output(command, cwd=ROOT / "python", text=True)
    assert printed == f"ulpine {ulpine.__version__}\n"
    assert all(hasattr(ulpine, name) for name in ulpine.__all__)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    without_torch = [block for block in blocks if "torch" not in block]
    assert len(without_torch) >= 2
    exec("\n".join(without_torch), {})


def test_a_shape_may_be_text():
    (result,) = ulpine.check(SUBTRACT, shapes={"a": "12", "b": "12"}).results
    assert result.outputs[0].elements == 12


def test_only_fuzz_does_without_a_model(tmp_path):
    with pytest.raises(TypeError, match="not NoneType"):
        ulpine.check(None)
    assert ulpine.fuzz(out=tmp_path, count=1, ops="Neg", known=None).tests == 1


def test_it_says_which_of_your_values_were_saved(tmp_path):
    found = ulpine.check(FAULTY, np.full((1, 4, 8, 8), -2.5, np.float32), out=tmp_path)
    assert found.own_values == ("image",) and "own weights or inputs" in str(found)


def test_a_saved_case_runs_its_program_only_with_trust(tmp_path):
    backend = f"python:class={EXAMPLES / 'tiny_backend.py'},python={sys.executable}"
    found = ulpine.check(EXAMPLES / "distance.onnxtxt", backend=backend, out=tmp_path)
    saved = found.results[0].path
    with pytest.raises(ulpine.InputError, match="tiny_backend"):
        ulpine.check(saved)
    assert ulpine.check(saved, trust=True).verdict == "wrong"
    assert ulpine.check(saved, backend=backend).verdict == "wrong"
