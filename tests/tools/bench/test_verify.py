"""bench times only what is right."""

import numpy as np
import pytest
from benching import AFFINE, BRIEFLY, X, Y, bench, calls, echo_backend, names, only, verdicts
from support import EXAMPLES, adder, assert_refused, save, ulpine, write_model

TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float", "f64": "double", "i32": "int32"}


def identity(folder, kind="f32"):
    graph = f"g ({TYPES[kind]}[2] x) => ({TYPES[kind]}[2] y) {{ y = Identity(x) }}"
    return write_model(folder / "identity.onnxtxt", graph)


def planted(folder, values, when="true"):
    """A backend for identity() that gives `values` if the shell test `when` holds."""
    wrong = save(folder / "wrong.npy", np.float32(values))
    return echo_backend(folder / "planted", f'if {when}; then cp {wrong} "$3/output_0.npy"; fi')


def test_a_right_answer_is_timed():
    outcome = bench(AFFINE, "-b", "ort", "-b", "ort:opt=none", "--verify", "--input", X)
    first, second = outcome.json["benchmarks"]
    assert outcome.code == 0
    assert (first["verdict"], first["against"], first["vacuous"]) == ("ok", "reference", False)
    assert (first["info"]["product"], first["info"]["version"]) == ("onnxruntime", "1.24.2")
    metrics = first["metrics"]
    quantiles = [metrics[f"{name}_seconds"] for name in ("min", "p25", "median", "p75", "max")]
    assert quantiles[0] > 0 and quantiles == sorted(quantiles)
    assert (metrics["runs"], metrics["clock"], metrics["ratio"]) == (2, "worker", 1)
    assert metrics["compile_seconds"] > 0 and metrics["threads_used"] == 1
    ratio = second["metrics"]["median_seconds"] / metrics["median_seconds"]
    assert second["metrics"]["ratio"] == pytest.approx(ratio)


def test_an_unchecked_answer_is_not_called_ok():
    entry = only(bench(EXAMPLES / "pad-maxpool.onnxtxt", "--random-inputs"))
    assert (entry["verdict"], entry["verified"], entry["against"]) == ("unverified", False, None)
    assert entry["metrics"]


def test_the_oracle_stops_a_real_miscompilation():
    model = EXAMPLES / "pad-maxpool.onnxtxt"
    flags = ["-b", "ort", "-b", "ort:opt=none", "--verify", "--random-inputs"]
    stopped = bench(model, *flags)
    assert (stopped.code, verdicts(stopped), stopped.json["not_run"]) == (1, ["wrong"], 1)
    assert only(stopped)["metrics"] is None
    went_on = bench(model, *flags, "--keep_going")
    assert (went_on.code, verdicts(went_on), went_on.json["not_run"]) == (1, ["wrong", "ok"], 0)


@pytest.mark.parametrize("truth", [["--verify"], ["--expected_output", "2xf32=1 2"]])
@pytest.mark.parametrize("values", [[1, 2.001], [1, np.nan], [np.inf, 2], [1, 2, 3]])
def test_a_planted_fault_fails_and_is_never_timed(tmp_path, values, truth):
    spec = planted(tmp_path, values)
    flags = [identity(tmp_path), "-b", spec, "-b", "ort", "--input", "2xf32=1 2", *truth]
    stopped = bench(*flags)
    assert (stopped.code, verdicts(stopped), only(stopped)["metrics"]) == (1, ["wrong"], None)
    assert calls(tmp_path / "planted") == 1
    went_on = bench(*flags, "--keep_going")
    assert (went_on.code, verdicts(went_on)) == (1, ["wrong", "ok"])


def test_a_command_must_be_right_in_the_timed_runs_too(tmp_path):
    spec = planted(tmp_path, [0, 0], when='[ "$calls" = 3 ]')
    entry = only(bench(identity(tmp_path), "-b", spec, "--input", "2xf32=1 2", "--verify"))
    assert (entry["verdict"], entry["metrics"]) == ("wrong", None)
    assert "run again" in entry["warnings"][0]


def test_a_worker_is_judged_again_after_it_is_timed(tmp_path):
    """With a seed, ONNX Runtime draws the same numbers in each session, and others in each run."""
    graph = "g (float[2] x) => (float[2] y) { y = RandomUniformLike<seed = 1.0>(x) }"
    model = write_model(tmp_path / "draws.onnxtxt", graph)
    assert ulpine("run", model, "-b", "ort", "-o", tmp_path / "first").code == 0
    entry = only(bench(model, "--expected_output", tmp_path / "first"))
    assert (entry["verdict"], entry["metrics"]) == ("wrong", None)
    assert any("run again" in warning for warning in entry["warnings"])


@pytest.mark.parametrize(
    ("kind", "got", "expected", "flags", "passes"),
    [
        ("f32", "0", "0.00009", [], True),
        ("f32", "0", "0.00011", [], False),
        ("f32", "0", "0.01", ["--expected_f32_threshold=0.02f"], True),
        ("f32", "0", "0.01", ["--expected_f16_threshold=1"], False),
        ("f32", "1000", "1000.009", [], True),
        ("f32", "1000", "1000.009", ["--expected_rtol=0"], False),
        ("f64", "0", "0.00011", [], False),
        ("f64", "0", "0.00011", ["--expected_f64_threshold", "1e-3"], True),
        ("f16", "0", "0.0009", [], True),
        ("f16", "0", "0.0011", [], False),
        ("bf16", "0", "0.009", [], True),
        ("bf16", "0", "0.011", [], False),
        ("i32", "1000000", "1000001", ["--expected_f32_threshold=5"], False),
    ],
)
def test_thresholds_follow_the_type(tmp_path, kind, got, expected, flags, passes):
    values = [f"--input=2x{kind}={got}", f"--expected_output=2x{kind}={expected}"]
    assert verdicts(bench(identity(tmp_path, kind), *values, *flags)) == [
        "ok" if passes else "wrong"
    ]


@pytest.fixture
def pair(tmp_path):
    graph = "g (float[2] a, float[2] b) => (float[2] s, float[2] d) { s = Add(a, b) d = Sub(a, b) }"
    return write_model(tmp_path / "pair.onnxtxt", graph)


def test_inputs_default_to_zeros(pair):
    expected = ["--expected_output", "2xf32=1 2", "--expected_output", "2xf32=-1 -2"]
    assert verdicts(bench(pair, "--input", "b=2xf32=1 2", *expected)) == ["ok"]
    assert_refused(bench(pair, "--random-inputs", *expected), "random inputs")


def test_values_are_written_as_for_iree(pair, tmp_path):
    np.float32([5, 7]).tofile(tmp_path / "a.bin")
    save(tmp_path / "b.npy", np.float32([1, 2]))
    with open(tmp_path / "both.npy", "wb") as file:
        np.save(file, np.float32([6, 9]))
        np.save(file, np.float32([4, 5]))

    def run(*expected):
        flags = [f"--expected_output={value}" for value in expected]
        return bench(pair, "--input=2xf32=@a.bin", "--input=@b.npy", *flags, cwd=tmp_path)

    assert verdicts(run("@both.npy", "+both.npy")) == ["ok"]
    assert verdicts(run("*both.npy")) == ["ok"]
    assert verdicts(run("@both.npy", "@both.npy")) == ["wrong"]
    assert verdicts(run("(ignored)", "2xf32=[4 5]")) == ["ok"]
    assert verdicts(run("(ignored)", "2xf32=[6 9]")) == ["wrong"]
    assert verdicts(run("d=(ignored)", "s=2xf32=6 9")) == ["ok"]
    assert only(run("(ignored)", "(ignored)"))["against"] == "reference"
    assert verdicts(run("@both.npy")) == ["ok"]
    assert "only 1 of the 2 arrays in both.npy" in run("@both.npy", "(ignored)").stderr
    assert_refused(run("@b.npy"), 'output "d"', "(ignored)")
    assert_refused(run("@b.npy", "+b.npy"), "b.npy", "only 1")


def test_a_folder_s_outputs_hold_for_its_own_inputs_only(tmp_path):
    (tmp_path / "model.onnxtxt").write_text(AFFINE.read_text())
    save(tmp_path / "input_0.npy", np.float32([[1, 2], [3, 4]]))
    save(tmp_path / "output_0.npy", np.float32([[7.5, 9], [15.5, 22]]))
    stored = only(bench(tmp_path, "--verify"))
    assert (stored["verdict"], stored["against"], stored["max_abs_error"]) == (
        "wrong",
        "expected",
        1,
    )
    other = only(bench(tmp_path, "--verify", "--input", "2x2xf32=3"))
    assert (other["verdict"], other["against"]) == ("ok", "reference")


@pytest.mark.parametrize(
    ("nodes", "says"),
    [
        ("y = Relu(x)", "is vacuous"),
        ("y = Softmax(x)", "is vacuous"),
        ("t = Transpose(x) [fc] p = MatMul(t, w) y = Add(p, w)", '"fc" (MatMul)'),
        ("t = Add(x, w) y = MatMul(t, w)", None),
    ],
)
def test_zeros_that_hide_faults_are_named(tmp_path, nodes, says):
    graph = f"g (float[2,2] x) => (float[2,2] y) <float[2,2] w = {{1, 2, 3, 4}}> {{ {nodes} }}"
    model = write_model(tmp_path / "m.onnxtxt", graph)
    assert ulpine("run", model, "--input", "2x2xf32=0", "-o", tmp_path / "exact").code == 0
    stored = [model, "--expected_output", tmp_path / "exact"]
    assert only(bench(*stored))["vacuous"] == bool(says)
    assert (says or "ok") in ulpine("bench", *stored, *BRIEFLY).stdout
    assert not only(bench(model, "--verify"))["vacuous"]


@pytest.mark.parametrize("inputs", [[], ["--input", "1x4x8x8xf32=0"]])
def test_the_oracle_also_judges_generated_inputs(inputs):
    flags = ["-b", "ort", "-b", "ort:opt=none", "--verify", "--keep_going", *inputs]
    outcome = bench(EXAMPLES / "pad-maxpool.onnxtxt", *flags)
    assert (outcome.code, verdicts(outcome)) == (1, ["wrong", "ok"])
    wrong = outcome.json["benchmarks"][0]
    assert (wrong["metrics"], wrong["warnings"]) == (None, ["it failed on generated inputs"])


def test_generated_inputs_do_not_spoil_what_the_user_s_show(tmp_path):
    """Normal floats overflow float16 here, which is no fault of the backend's."""
    graph = """g (float16[64] x) => (float16[64] y) <float16 big = {31743}> {
        wide = Mul(x, big) y = Div(wide, big) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    assert verdicts(bench(model, "--verify", "--input", "64xf16=0")) == ["ok"]


@pytest.mark.parametrize("second", [[3, 4], [3, 4, 5]])
def test_every_data_set_is_verified(tmp_path, second):
    adder(tmp_path, "model.onnxtxt")
    for number, values in enumerate([[1, 2], second]):
        save(tmp_path / f"test_data_set_{number}/input_0.npy", np.float32(values))
        last = save(tmp_path / f"test_data_set_{number}/output_0.npy", np.float32(values) + 1.5)
    assert verdicts(bench(tmp_path, "--verify")) == ["ok"]
    save(last, np.float32(second))
    entry = only(bench(tmp_path, "--verify"))
    assert (entry["verdict"], entry["metrics"]) == ("wrong", None)
    assert entry["warnings"] == ["it failed on test_data_set_1"]


def test_stored_outputs_are_not_held_to_zeros_in_place_of_their_inputs(tmp_path):
    model = adder(tmp_path, "model.onnxtxt")
    save(tmp_path / "x.npy", np.float32([1, 2]))
    y = save(tmp_path / "output_0.npy", np.float32([2.5, 3.5]))
    assert_refused(bench(tmp_path, "--verify"), "no input_0.npy", "x.npy")
    assert verdicts(bench(tmp_path)) == ["unverified"]
    assert_refused(bench(model, "--dim", "n=2", "--expected_output", y), "not those of zeros")
    save(y, np.float32([1.5, 1.5]))
    flags = ["--dim", "n=2", "--expected_output", y, "--keep_going"]
    outcome = bench(model, *flags, "-b", "ort", "-b", echo_backend(tmp_path / "echo"))
    assert verdicts(outcome) == ["ok", "wrong"]


def test_what_cannot_be_decided_is_timed_but_not_passed(tmp_path):
    graph = "g (float[8] x) => (float[8] y) { y = RandomUniformLike(x) }"
    outcome = bench(write_model(tmp_path / "m.onnxtxt", graph), "--verify")
    assert (outcome.code, verdicts(outcome)) == (3, ["inconclusive"])
    assert only(outcome)["metrics"]


@pytest.mark.parametrize(
    ("fault", "verdict", "code"),
    [
        ("exit 77", "unsupported", 3),
        ('[ "$calls" -lt 3 ] || kill -SEGV $$', "crash", 1),
        ('echo soon >"$3/seconds.txt"', "error", 1),
    ],
)
def test_a_failing_backend_has_no_timing(tmp_path, fault, verdict, code):
    spec = echo_backend(tmp_path / "failing", fault)
    outcome = bench(identity(tmp_path), "-b", spec, "-b", "ort")
    first = outcome.json["benchmarks"][0]
    assert (outcome.code, first["verdict"], first["metrics"]) == (code, verdict, None)
    assert ("identity ort" in names(outcome)) == (verdict == "unsupported")


def test_no_backend_is_blamed_for_zeros_that_the_model_forbids(tmp_path):
    graph = "g (float[6] x, int64[2] parts) => (float[?] a, float[?] b) { a, b = Split(x, parts) }"
    outcome = bench(write_model(tmp_path / "m.onnxtxt", graph))
    assert_refused(outcome, "Split", "--input")


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--expected_f32_threshold=-1"], "--expected-f32-threshold"),
        (["--model_name_regex", "("], "regular expression"),
        (["--model_name_regex", "ffine"], "leave no benchmark"),
        (["--shard_index", "1"], "--shard-count"),
        (["--continue_from_previous"], "-o DIR"),
        (["--compare", AFFINE], AFFINE),
        (["--function", "main"], ".vmfb"),
        (["--input", "3xf32=1"], "float32[2,2]"),
        (["--expected_output", Y, "--expected_output", Y], "one too many"),
        (["-b", "ort", "-b", "ort:opt=fast"], "fast"),
    ],
)
def test_bad_usage(flags, word):
    assert_refused(bench(AFFINE, *flags), word)


@pytest.mark.parametrize("expected", ["2x2xf64=7.5 9 15.5 21", "4xf32=7.5 9 15.5 21"])
def test_a_stored_output_that_does_not_suit_the_model_is_named(expected):
    entry = only(bench(AFFINE, "--input", X, "--expected_output", expected))
    assert (entry["verdict"], entry["max_abs_error"]) == ("wrong", None)
    assert 'declares "y" as float32[2,2]' in entry["hint"]


@pytest.mark.parametrize("flags", [[], ["--random-inputs"]])
@pytest.mark.parametrize("branches", [("Identity", "Neg"), ("Neg", "Identity")])
def test_every_branch_is_verified(tmp_path, flags, branches):
    graph = """g (float[2] x, bool flag) => (float[2] y) { y = If(flag) <
        then_branch = a () => (float[2] p) { p = %s(x) },
        else_branch = b () => (float[2] q) { q = %s(x) }> }"""
    model = write_model(tmp_path / "m.onnxtxt", graph % branches)
    backends = ["-b", "ort", "-b", echo_backend(tmp_path / "echo")]
    assert verdicts(bench(model, *backends, "--verify", *flags)) == ["ok", "wrong"]
