"""The figures of `precision`, against numpy, and on backends whose errors are planted."""

import csv

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy import special
from support import EXAMPLES, check, command_backend, load_numbered, ulpine, write_model

HALVES = np.arange(65536, dtype=np.uint16).view(np.float16)
ERRORS = ["abs_error", "rel_error", "ulp"]


def precision(*args):
    return ulpine("precision", *args, "--json")


def on_ort(op, x):
    graph = f"g (float16[n] x) => (float16[n] y) {{ y = {op}(x) }}"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {graph}')
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


@pytest.mark.parametrize(
    ("op", "function"), [("Sigmoid", special.expit), ("Tanh", np.tanh), ("Erf", special.erf)]
)
def test_exhaustive_figures_are_those_of_numpy(op, function):
    x = HALVES[np.isfinite(HALVES)]
    got, exact = on_ort(op, x), function(x.astype(float))
    size = np.maximum(np.abs(exact), 2.0**-14)
    absolute = np.abs(got.astype(float) - exact)
    errors = [absolute, absolute / size, absolute / 2 ** (np.floor(np.log2(size)) - 10)]

    result = precision(op, "--dtype", "f16", "--strategy", "exhaustive").result
    assert (result["evaluations"], result["measured"]) == (65536, x.size)
    assert result["complete"]
    for name, error in zip(ERRORS, errors, strict=True):
        assert result[f"max_{name}"] == pytest.approx(error.max(), rel=1e-9)
        assert result[f"mean_{name}"] == pytest.approx(error.mean(), rel=1e-9)
    assert result["correctly_rounded"] == pytest.approx(
        np.mean(got == exact.astype(np.float16)), abs=1e-4
    )
    profile = result["profile"]
    assert profile["input"] == "x"
    assert 20 < len(profile["low"]) <= 200
    assert sum(profile["count"]) == x.size
    for low, high, most in zip(profile["low"], profile["high"], profile["max_ulp"], strict=True):
        assert most == pytest.approx(errors[2][(x >= low) & (x <= high)].max(), rel=1e-6, abs=1e-9)


def test_the_rounding_of_the_input_is_told_from_the_kernel():
    result = precision("relu", "--dtype", "f16", "--strategy", "random").result
    assert (result["max_abs_error"], result["correctly_rounded"]) == (0, 1)
    assert 0.49 < result["input_rounding"]["max_ulp"] <= 0.5
    assert result["total"] == result["input_rounding"]

    # Between 8 and 10, half a step of x is 2^-8, which exp() makes a relative error.
    result = precision("exp", "--dtype", "f16", "--range", "8.5:10").result
    assert result["max_ulp"] < 0.51
    assert result["input_rounding"]["max_rel_error"] == pytest.approx(2**-8, rel=0.03)


def test_a_sweep_of_float32_finds_one_planted_number(tmp_path):
    body = "y = np.where(x == np.float32(1.01), np.float32(1.01) + np.float32(3 * 2.0**-23), x)"
    backend = command_backend(tmp_path / "backend", body)
    flags = ["--strategy", "exhaustive", "--range", "1:1.03125", "-b", backend]
    result = precision("relu", *flags).result
    assert (result["evaluations"], result["max_ulp"]) == (2**18 + 1, 3)
    assert result["worst"]["inputs"] == {"x": [float(np.float32(1.01))]}
    assert result["correctly_rounded"] == 2**18 / (2**18 + 1)


def test_a_result_that_is_not_finite_is_not_hidden(tmp_path):
    body = "y = np.where(x == 3, np.float16('nan'), np.abs(x))"
    flags = ["abs", "--dtype", "f16", "-b", command_backend(tmp_path / "backend", body)]
    result = precision(*flags).result
    assert (result["max_ulp"], result["non_finite"], result["finite"]["max_ulp"]) == ("inf", 1, 0)
    assert (result["worst"]["inputs"], result["worst"]["got"]) == ({"x": [3]}, "nan")
    assert "1 not finite" in ulpine("precision", *flags).stdout


def test_an_answer_that_rounds_to_infinity_is_no_error():
    result = precision("exp", "--dtype", "f16", "--range", "12:inf").result
    assert (result["max_ulp"], result["correctly_rounded"]) == (0, 1)


def test_subnormals_can_be_left_out(tmp_path):
    body = "y = np.where(np.abs(x) < 2.0**-14, np.float16(0), -x)"
    flags = ["neg", "--dtype", "f16", "-b", command_backend(tmp_path / "backend", body)]
    assert precision(*flags).result["max_ulp"] == 1023
    assert precision(*flags, "--no-subnormals").result["max_ulp"] == 0


def test_mpfr_decides_where_float64_cancels(tmp_path):
    result = precision("log_softmax", "--input", "x=2xf32=0,-50").result
    assert result["worst"]["exact"] == pytest.approx(-np.exp(-50.0), rel=1e-15, abs=0)
    assert (result["worst"]["truth"], result["max_rel_error"]) == ("mpfr", 1)

    # (1e30 + 1) - 1e30 is 0 in float64 too.
    graph = "g (float[1] x) => (float[1] y) <float one = {1}> { s = Add(x, one) y = Sub(s, x) }"
    model = write_model(tmp_path / "lost.onnxtxt", graph)
    result = precision(model, "--input", "1xf32=1e30").result
    assert (result["worst"]["got"], result["worst"]["exact"]) == (0, 1)


def test_mpfr_decides_a_tie_that_float64_makes_up():
    # In float64, Swish of the least float32 is half of it, a tie. It is really a little more.
    result = precision("silu", "--input", f"1xf32={2.0**-149}").result
    assert result["mpfr"]["corrected"] == 1


def test_the_search_nears_the_true_maximum_and_beats_the_guided_one():
    flags = ["tanh", "sigmoid", "erf", "--range", "0.25:4"]
    true, found, guided = (
        precision(*flags, *more).results
        for more in [
            ["--strategy", "exhaustive"],
            ["--evaluations", "1e6"],
            ["--strategy", "guided", "--evaluations", 20000],
        ]
    )
    for maximum, ours, theirs in zip(true, found, guided, strict=True):
        assert (ours["evaluations"], theirs["evaluations"]) == (1_000_000, 20000)
        assert 0.9 * maximum["max_ulp"] <= ours["max_ulp"] <= maximum["max_ulp"]
        assert ours["max_abs_error"] >= theirs["max_abs_error"] > 0


def recording(tmp_path):
    """A backend that gives zeros and keeps each call's input; and a reader of those."""
    log = tmp_path / "log"
    body = f"y = 0 * x\nopen({str(log)!r}, 'ab').write(x.tobytes())"
    return command_backend(tmp_path / "backend", body), lambda: np.fromfile(log, np.float32)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_budget_climbs_to_the_worst_float32(seed, tmp_path):
    graph = "g (float[4] x) => (float[4] y) <float c = {7.3}> { s = Mul(x, x)  y = Sub(s, c) }"
    c = np.float32(7.3)
    near = (np.sqrt(c).view(np.int32) + np.arange(-999, 999, dtype=np.int32)).view(np.float32)
    exact = near.astype(float) ** 2 - float(c)
    worst = np.max(np.abs((near * near - c - exact) / exact))
    flags = ["--evaluations", 20_000, "--seed", seed, "-b", "ort:opt=none"]
    result = precision(write_model(tmp_path / "m.onnxtxt", graph), *flags).result
    assert result["finite"]["max_rel_error"] == pytest.approx(worst)


def test_the_random_strategy_draws_and_perturbs(tmp_path):
    backend, seen = recording(tmp_path)
    flags = ["--scale", 10, "--perturb", "0.5,0.25", "--evaluations", 1200, "--batch", 1200]
    precision("abs", "--strategy", "random", "-b", backend, *flags)
    draws, first, second = seen().reshape(-1, 3, 4).transpose(1, 0, 2)
    assert draws.std() == pytest.approx(10, rel=0.1)
    assert np.allclose(first - draws, 0.5, atol=1e-5)
    assert np.allclose(second - draws, 0.25, atol=1e-5)


def test_the_guided_strategy_follows_only_perturbations_that_raise_the_error(tmp_path):
    # The error of giving 0 for |x| is |x|, which adding 0.125 raises where x is above -0.0625.
    backend, seen = recording(tmp_path)
    flags = ["--shape", 1, "--perturb", 0.125, "--evaluations", 2300, "--batch", 1000]
    precision("abs", "--strategy", "guided", "-b", backend, *flags)
    corpus, second, third = seen().reshape(3, 1000)
    assert np.allclose(second, corpus + 0.125, atol=1e-6)
    assert np.allclose(third[:300], second[corpus > -0.0625][:300] + 0.125, atol=1e-6)


def test_several_inputs_are_searched_together(tmp_path):
    # It is wrong only where the two are nearly equal, and more so the nearer they are.
    body = """
    z = np.load(sys.argv[2] + '/input_1.npy')
    y = np.maximum(x, z) + np.float32(1e-4) / (np.abs(x - z) + np.float32(1e-4))
    """
    flags = ["--range", "1:100", "--evaluations", 2048, "--batch", 256, "--metric", "abs"]
    result = precision("maximum", "-b", command_backend(tmp_path / "b", body), *flags).result
    assert result["max_abs_error"] > 0.9


@pytest.mark.parametrize(
    "subject", [["gelu"], ["softmax"], ["conv2d"], ["div"], [EXAMPLES / "cancellation.onnxtxt"]]
)
def test_the_worst_input_replays(subject, tmp_path):
    result = precision(*subject, "--evaluations", 4096, "-o", tmp_path).result
    assert result["path"] == str(tmp_path)
    again = precision(tmp_path).result
    assert again["evaluations"] == 1
    assert again["max_ulp"] == result["max_ulp"] > 0
    assert np.float32(result["worst"]["exact"]) in load_numbered(tmp_path)[0]
    assert check(tmp_path).result["backend"] == "ort"


def test_the_same_seed_gives_the_same_figures():
    def figures(*flags):
        result = precision("softmax", "--evaluations", 2000, *flags).result
        return {key: value for key, value in result.items() if key != "seconds"}

    assert figures() == figures("-j", 1)
    assert figures()["worst"] != figures("--seed", 1)["worst"]


def test_backends_stand_side_by_side_in_text_and_csv(tmp_path):
    flags = [
        "tanh",
        "exp",
        "--dtype",
        "f16",
        "-b",
        "ort",
        "-b",
        "ort:opt=none,disable=ConstantFolding",
    ]
    results = precision(*flags, "-o", tmp_path / "out", "--csv", tmp_path / "a.csv").results
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "out/results.csv").read_text()
    rows = list(csv.DictReader((tmp_path / "a.csv").open()))
    assert len(rows) == len({row["path"] for row in rows}) == 4
    for row, result in zip(rows, results, strict=True):
        assert (row["op"], row["backend"]) == (result["op"], result["backend"])
        assert float(row["max_ulp"]) == result["max_ulp"]
    bins = list(csv.DictReader((tmp_path / "out/profile.csv").open()))
    assert len(bins) == sum(len(result["profile"]["low"]) for result in results)
    text = ulpine("precision", *flags).stdout
    assert text.count("rounding the input") == 2
    assert "casts float16 to float32" in text


def test_a_model_is_measured_in_another_type_and_with_held_inputs(tmp_path):
    graph = """g (float[n,8] x, float[8] shift, int64[2] rows) => (float[2,8] y, int64[2] shape) {
        picked = Gather(x, rows)  moved = Add(picked, shift)  y = Softmax(moved)  shape = Shape(y)
    }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    flags = ["--dtype", "f16", "--dim", "n=3", "--input", "shift=8xf32=1", "--evaluations", 200]
    result = precision(model, *flags).result
    assert [(i["name"], i["shape"], i["searched"]) for i in result["inputs"]] == [
        ("x", [3, 8], True),
        ("shift", [8], False),
        ("rows", [2], False),
    ]
    assert (result["dtype"], result["measured"]) == ("float16", 200 * 16)
    assert 1e-4 < result["max_abs_error"] < 0.05


@pytest.mark.parametrize(
    ("body", "verdict"), [("os.abort()", "crash"), ("y = x.astype(np.float32)", "wrong")]
)
def test_a_failing_backend_is_a_finding(body, verdict, tmp_path):
    outcome = precision("abs", "--dtype", "f16", "-b", command_backend(tmp_path / "b", body))
    assert (outcome.code, outcome.result["verdict"], outcome.result["max_ulp"]) == (
        1,
        verdict,
        None,
    )
