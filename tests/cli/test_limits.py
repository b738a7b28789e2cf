"""What has no end is stopped soon, and a hint is given only where it can help."""

import pytest
from support import adder, assert_refused, check, ulpine, write_model

LOOP = """g (float[2] x) => (float[2] y)
  <int64 n = {{{trips}}}, bool go = {{1}}, int64 four = {{4}}> {{
  y = Loop(n, go, x) <body = b (int64 i, bool c, float[2] v) => (bool more, float[2] w) {{
    more = {condition}  w = Sin(v) }}> }}"""


def loop(folder, trips, condition):
    return write_model(folder / "m.onnxtxt", LOOP.format(trips=trips, condition=condition))


def test_a_stream_stays_within_max_memory(tmp_path):
    assert_refused(ulpine("check", "/dev/zero", "--max-memory", "200M"), "more than 100")
    for verb in ("check", "bench"):
        outcome = ulpine(verb, adder(tmp_path), "--known", "/dev/zero", "--max-memory", "200M")
        assert_refused(outcome, "more than 100")


@pytest.mark.parametrize(
    "condition", ["Identity(c)", "Identity(go)", "Constant<value = bool {1}>()"]
)
def test_a_loop_that_cannot_end_early_is_refused_before_its_turns(tmp_path, condition):
    # A million turns would be stopped by the timeout, with another message.
    outcome = ulpine(
        "run", loop(tmp_path, 2**62, condition), "-o", tmp_path / "o", "--timeout", 0.5
    )
    assert_refused(outcome, "limit of 1000000 iterations")


def test_a_loop_that_ends_by_its_condition_may_have_any_count(tmp_path):
    assert check(loop(tmp_path, 2**62, "Less(i, four)")).verdicts == ["ok"]


def test_timeout_stops_the_reference(tmp_path):
    model = loop(tmp_path, 999_999, "Identity(c)")
    assert_refused(
        ulpine("run", model, "-o", tmp_path / "o", "--timeout", 0.01), "0.01 s of --timeout"
    )


def test_a_file_that_cannot_be_written_is_not_blamed_on_inputs(tmp_path):
    outcome = ulpine("check", adder(tmp_path), env={"TMPDIR": tmp_path / "gone"})
    assert_refused(outcome, "gone")
    assert "--input" not in outcome.stderr


def test_other_inputs_are_suggested_only_where_they_could_help(tmp_path):
    def hint(nodes):
        model = write_model(tmp_path / "m.onnxtxt", f"g (float[4] x) => (float[4] y) {{ {nodes} }}")
        result = check(model, "--input", "4xf32=1 1 1 2", "--inside", "never").result
        assert result["verdict"] == "inconclusive"
        return result.get("hint", "")

    assert hint("y = RandomUniformLike(x)") == ""
    near_pole = "e = Exp(x)  l = Log(e)  one = Constant<value_float = 1.0>()  d = Sub(l, one)"
    assert "try other inputs" in hint(f"{near_pole}  y = Reciprocal(d)")
    constant = "c = Constant<value_floats = [1.0, 1.0, 1.0, 2.0]>()  " + near_pole.replace(
        "(x)", "(c)"
    )
    assert "other inputs" not in hint(f"{constant}  y = Reciprocal(d)")


def test_a_weight_that_holds_nan_is_named(tmp_path):
    def hint(weight):
        graph = f"g (float[2] x) => (float[2] y) <float[2] w = {{{weight}, 1}}>"
        nodes = "e = Exp(x)  n = Neg(e)  s = Mul(n, w)  y = Sqrt(s)"
        return check(write_model(tmp_path / "m.onnxtxt", f"{graph} {{ {nodes} }}")).result["hint"]

    assert "constant" not in hint(1)
    assert hint("nan").startswith('the constant "w" holds NaN')


def test_a_refused_node_blames_generated_inputs_only_where_they_matter(tmp_path):
    def blames_inputs(size):
        graph = f"g (float[{size}] x, int64[1] i) => (float[1] y) {{ y = Gather(x, i) }}"
        outcome = check(write_model(tmp_path / "m.onnxtxt", graph), "--input", f"i=1xi64={2**50}")
        assert_refused(outcome, "Gather")
        return "were generated" in outcome.stderr

    assert blames_inputs("n") and not blames_inputs(3)


def test_the_example_for_a_missing_input_has_its_type(tmp_path):
    graph = "g (float[1,4] x, float[2] s) => (float[1,7] y) { y = Resize(x, , s) }"
    assert_refused(check(write_model(tmp_path / "m.onnxtxt", graph)), "s=2xf32=")
