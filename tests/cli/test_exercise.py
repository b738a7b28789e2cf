"""Generated inputs must reach what a model computes, or the result must say that they did not."""

import numpy as np
import pytest
from support import assert_refused, check, load_numbered, save, ulpine, write_model

# ONNX Runtime folds this Pad into the MaxPool, which is wrong where the input is negative.
FAULTY = """() => (float[1,2,?,?] a) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
    padded = Pad (x, pads)
    a = MaxPool <kernel_shape = [2, 2]> (padded) }"""
SOUND = "() => (float[1,2,?,?] b) { b = Relu (x) }"


def branching(folder, inputs, condition, constants="", then=FAULTY, otherwise=SOUND):
    return write_model(
        folder / "model.onnxtxt",
        f"""g (float[1,2,4,4] x {inputs}) => (float[1,2,?,?] y)
          <float unused = {{0}} {constants}> {{
          {condition}
          y = If (c) <then_branch = t {then}, else_branch = e {otherwise}> }}""",
        opset=20,
    )


GUARDS = {
    "a cache's flag": (", bool use_cache_branch", "c = Not (use_cache_branch)", ""),
    "a flag called mask": (", bool[1] mask", "c = Not (mask)", ""),
    "three flags": (", bool p, bool q, bool r", "n = Not (q) d = And (p, n) c = And (d, r)", ""),
    "a sample rate": (", int64 sr", "c = Equal (sr, rate)", ", int64 rate = {16000}"),
    "a large peak": (
        "",
        "m = ReduceMax <keepdims = 0> (x) c = Greater (m, limit)",
        ", float limit = {5000}",
    ),
    "a narrow range": (
        ", float[8] z",
        "m = ReduceMean <keepdims = 0> (z) g = Greater (m, low) l = Less (m, high) c = And (g, l)",
        ", float low = {-40}, float high = {-25}",
    ),
    "a long sequence": (
        ", float[1,length] z",
        "n = Size (z) c = Greater (n, most)",
        ", int64 most = {512}",
    ),
}


@pytest.mark.parametrize("guard", GUARDS)
def test_a_fault_in_a_guarded_branch_is_found(tmp_path, guard):
    outcome = check(branching(tmp_path, *GUARDS[guard]))
    assert outcome.code == 1
    assert set(outcome.verdicts) == {"ok", "wrong"}
    assert all("unreached" not in result for result in outcome.results)


def test_a_branch_inside_a_branch_is_reached(tmp_path):
    inner = f"""() => (float[1,2,?,?] i) {{
        d = Equal (mode, seven)
        i = If (d) <then_branch = u {FAULTY}, else_branch = v {SOUND}> }}"""
    other = "() => (float[1,2,?,?] o) { o = Neg (x) }"
    constants = ", int64 seven = {777}, int64 nine = {999}"
    model = branching(
        tmp_path, ", int64 kind, int64 mode", "c = Equal (kind, nine)", constants, inner, other
    )
    assert sorted(check(model).verdicts) == ["ok", "ok", "wrong"]


def test_the_found_inputs_serve_every_verb(tmp_path):
    model = branching(tmp_path, *GUARDS["a sample rate"])
    (saved,) = {r["path"] for r in check(model, "-o", tmp_path / "out").results if "path" in r}
    assert load_numbered(tmp_path / saved, "input")[1] == 16000
    assert check(saved).verdicts == ["wrong"]
    assert ulpine("bisect", model, "--json").json["suspects"][0]["op"] == "If"
    assert ulpine("reduce", model, "-o", tmp_path / "bug").code == 1


def test_a_branch_that_no_input_reaches_is_named(tmp_path):
    never = "s = Sigmoid (x) m = ReduceMax <keepdims = 0> (s) c = Greater (m, two)"
    model = branching(tmp_path, "", never, ", float two = {2}")
    assert check(model).result["unreached"] == ['the then_branch of node "y" (If)']
    assert 'reach it: the then_branch of node "y"' in ulpine("check", model).stdout


def test_what_the_user_fixed_stays(tmp_path):
    model = branching(tmp_path, *GUARDS["a cache's flag"])
    result = check(model, "--input", "use_cache_branch=i1=1").result
    assert result["verdict"] == "ok"
    assert "unreached" not in result


def test_a_flag_that_selects_without_a_branch_gets_both_values(tmp_path):
    graph = """g (float[1,2,4,4] x, bool use_cache) => (float[1,2,5,5] y)
      <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}, float zero = {0}> {
      padded = Pad (x, pads)
      pooled = MaxPool <kernel_shape = [2, 2]> (padded)
      y = Where (use_cache, zero, pooled) }"""
    assert check(write_model(tmp_path / "m.onnxtxt", graph, opset=20)).verdicts == ["ok", "wrong"]


def test_a_dimension_that_is_a_formula_hides_no_fault(tmp_path):
    graph = """g (float["s0 - 1",2,4,4] x) => (float[?,2,5,5] y)
      <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
      padded = Pad (x, pads)
      y = MaxPool <kernel_shape = [2, 2]> (padded) }"""
    assert check(write_model(tmp_path / "m.onnxtxt", graph, opset=20)).verdicts == ["wrong"]


def test_a_loop_that_the_data_end_runs_twice(tmp_path):
    graph = """g (float[8] x) => (float[8] y, float[?] peaks)
      <float limit = {100}, float half = {0.5}> {
      peak = ReduceMax <keepdims = 0> (x)
      start = Greater (peak, limit)
      y, peaks = Loop ("", start, x) <body = b (int64 i, bool go, float[8] v)
          => (bool again, float[8] w, float top) {
        w = Mul (v, half)
        top = ReduceMax <keepdims = 0> (w)
        again = Greater (top, limit) }> }"""
    outcome = check(write_model(tmp_path / "m.onnxtxt", graph))
    assert outcome.code == 0
    assert max(result["outputs"][1]["elements"] for result in outcome.results) >= 2
    assert all("unreached" not in result for result in outcome.results)


NAN_PRONE = {
    "a logarithm of a product": "h = MatMul (x, w) y = Log (h)",
    "a root of a difference": "d = Sub (x, z) y = Sqrt (d)",
    "an arc sine of a product": "h = MatMul (x, w) y = Asin (h)",
    "two inputs with opposite needs": """h = MatMul (x, w) k = MatMul (z, w) n = Neg (k)
        a = Log (h) b = Log (n) y = Add (a, b)""",
}


@pytest.mark.parametrize("nodes", NAN_PRONE)
def test_inputs_are_found_that_give_finite_outputs(tmp_path, nodes):
    graph = f"""g (float[16,2] x, float[16,2] z) => (float[16,2] y)
      <float[2,2] w = {{3, 1, 2, 5}}> {{ {NAN_PRONE[nodes]} }}"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    outcome = check(model, "--samples", 3)
    assert outcome.verdicts == ["ok"] * 3
    assert all(result["outputs"][0]["detectable"] > 0 for result in outcome.results)
    assert ulpine("run", model, "-o", tmp_path / "out").code == 0
    assert np.isfinite(load_numbered(tmp_path / "out")[0]).mean() >= 0.9


ALWAYS_NAN = """g (float[8] x) => (float[8] y) <float one = {1}> {
  s = Sigmoid (x) d = Sub (s, one) e = Sub (d, one) y = Sqrt (e) }"""


@pytest.mark.parametrize("flags", [[], ["--atol", "1e-3"], ["--against", "ort:opt=none"]])
def test_outputs_that_stay_nan_are_not_ok(tmp_path, flags):
    outcome = ulpine("check", write_model(tmp_path / "m.onnxtxt", ALWAYS_NAN), *flags)
    assert outcome.code == 3
    assert "the answer is NaN" in outcome.stdout
    assert "would have seen" not in outcome.stdout


def test_nan_for_the_users_own_inputs_is_the_right_answer(tmp_path):
    model = write_model(tmp_path / "m.onnxtxt", ALWAYS_NAN)
    outcome = ulpine("check", model, "--input", save(tmp_path / "x.npy", np.ones(8, "f")))
    assert outcome.code == 0
    assert "NaN or infinite, as it should be" in outcome.stdout
    assert "would have seen" not in outcome.stdout


def picking(folder, score, limit):
    graph = f"""g (float[32] x) => (float[?] y) <float limit = {{{limit}}}> {{
      s = {score} (x) high = Greater (s, limit) y = Compress (x, high) }}"""
    return write_model(folder / "m.onnxtxt", graph)


def test_inputs_are_found_that_fill_an_output(tmp_path):
    result = check(picking(tmp_path, "Identity", 30)).result
    assert result["verdict"] == "ok"
    assert result["outputs"][0]["elements"] > 0


def test_an_output_that_stays_empty_is_not_ok(tmp_path):
    outcome = ulpine("check", picking(tmp_path, "Sigmoid", 2))
    assert outcome.code == 3
    assert "nothing was tested" in outcome.stdout


def test_an_output_that_the_user_makes_empty_is_ok(tmp_path):
    model = write_model(
        tmp_path / "m.onnxtxt", "g (float[n,m] x) => (float[n,m] y) { y = Neg (x) }"
    )
    assert check(model, "--dim", "n=0").verdicts == ["ok"]


def test_the_first_sample_has_padding(tmp_path):
    graph = "g (bool[1,16] attention_mask, float[1,16] x) => (float[1,16] y) {"
    model = write_model(
        tmp_path / "m.onnxtxt", graph + "n = Neg (x) y = Where (attention_mask, x, n)}"
    )
    assert ulpine("run", model, "-o", tmp_path / "out").code == 0
    mask = load_numbered(tmp_path / "out", "input")[0]
    assert mask[0, 0] and not mask[0, -1]


def test_a_where_on_one_element_takes_both_sides(tmp_path):
    graph = """g (float[1,2,4,4] x, int64 mode) => (float[1,2,5,5] y)
      <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}, int64 key = {77}, float zero = {0}> {
        padded = Pad (x, pads)  a = MaxPool <kernel_shape = [2, 2]> (padded)
        c = Equal (mode, key)  y = Where (c, a, zero) }"""
    assert set(check(write_model(tmp_path / "m.onnxtxt", graph, opset=20)).verdicts) == {
        "ok",
        "wrong",
    }


@pytest.mark.parametrize(
    "guard",
    [
        (", optional(float[2]) o", "h = OptionalHasElement (o) c = Not (h)", ""),
        (", seq(float[2]) s", "n = SequenceLength (s) c = Greater (n, most)", ", int64 most = {5}"),
    ],
    ids=["optional", "sequence"],
)
def test_a_branch_on_a_container_is_reached(tmp_path, guard):
    assert set(check(branching(tmp_path, *guard)).verdicts) == {"ok", "wrong"}


def test_mutants_are_not_made_of_a_model_that_gives_only_nan(tmp_path):
    graph = "g (float[8] x) => (float[8] y) { a = Exp (x) n = Neg (a) y = Sqrt (n) }"
    model = write_model(tmp_path / "m.onnxtxt", graph)
    for verb in (["mutate", model], ["fuzz", "--from", model]):
        assert_refused(ulpine(*verb, "--count", 2, "-o", tmp_path / "out"), model, "--input")
    assert not (tmp_path / "out").exists()


def test_fuzz_judges_the_branch_that_its_mutants_miss(tmp_path):
    model = branching(tmp_path, *GUARDS["a sample rate"])
    outcome = ulpine("fuzz", "--from", model, "--count", 2, "-o", tmp_path / "out", "--json")
    assert "does not reach the then_branch" in outcome.stderr
    assert (outcome.code, outcome.json["seed_failure"]) == (1, "wrong on ort")


def test_values_that_decide_sizes_are_kept_affordable(tmp_path):
    """As a speech model's durations. The work is 200 times the length, so 2.5 million fit."""
    sizes = [f"s{i}" for i in range(200)]
    graph = f"""g (float[1,length] x, float speed) => (int64 y)
      <float rate = {{600000}}, int64 zero = {{0}}, int64 one = {{1}}> {{
        total = ReduceL1<keepdims = 0>(x)  long = Mul(total, rate)  signed = Div(long, speed)
        frames = Abs(signed)  n = Cast<to = 7>(frames)  r = Range(zero, n, one)
        {" ".join(f"{name} = Size(r)" for name in sizes)}  y = Max({", ".join(sizes)}) }}"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    assert ulpine("run", model, "-b", "ort", "-o", tmp_path / "out").code == 0
    (x, speed), (y,) = load_numbered(tmp_path / "out", "input"), load_numbered(tmp_path / "out")
    assert y == pytest.approx(np.abs(x).sum() * 600000 / abs(speed), rel=1e-4)
    assert 0 < y < 2_500_000 and 4 <= x.size < 16 and abs(speed) >= 0.25
