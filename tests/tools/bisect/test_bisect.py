"""bisect on real faults of ONNX Runtime, and on planted ones."""

import math
import shlex

import numpy as np
import onnx
import pytest
from faulty import (
    CRASHES_ON_SIN,
    CULPRITS,
    HANGS_ON_SIN,
    SIN_IS_COS,
    buried,
    calls,
    chain,
    planted_backend,
    two_faults,
)
from support import (
    CASES,
    EXAMPLES,
    assert_refused,
    check,
    command_backend,
    save,
    ulpine,
    write_model,
)

MODES = ["fixed-start", "uniform"]


def bisect(*args):
    return ulpine("bisect", *args, "--json")


def only_suspect(*args):
    outcome = bisect(*args)
    assert outcome.code == 1, outcome
    (suspect,) = outcome.json["suspects"]
    return suspect


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CULPRITS)
def test_a_buried_fault_is_named_with_its_passes(name, mode, tmp_path):
    folder, nodes = buried(name, tmp_path)
    suspect = only_suspect(folder, "--mode", mode)
    assert suspect["node"] in nodes
    assert onnx.load(folder / "model.onnx").graph.node[suspect["index"]].name == suspect["node"]
    assert sorted(suspect["passes"]) == sorted(CULPRITS[name])
    assert suspect["cause"] == ("passes" if CULPRITS[name] else "kernel")


def test_a_fusion_fails_only_as_a_group():
    suspect = only_suspect(CASES / "pad-maxpool-negative")
    assert [(node["node"], node["op"]) for node in suspect["group"]] == [
        ("p", "Pad"),
        ("y", "MaxPool"),
    ]
    assert (suspect["fails_alone"], suspect["fails_with_prologue"]) == (False, True)
    assert check(CASES / "pad-maxpool-negative", "-b", suspect["cure"]).verdicts == ["ok"]
    text = ulpine("bisect", CASES / "pad-maxpool-negative").stdout
    assert "fail only together" in text and "culprit: Pad_Fusion" in text


def test_every_cure_holds_for_the_model_and_not_only_for_the_cut(tmp_path):
    """The fused convolution takes the bias's scale for that of the product."""
    graph = """g (uint8[1,3,3,2] x) => (uint8[1,3,3,2] y)
        <uint8[2,2,1,1] w = {125,131,132,136}, int32[2] b = {300,-420}, float xs = {0.25},
         float ws = {0.125}, float bs = {0.0078125}, float ys = {0.171875}, uint8 mid = {128}> {
      xf = DequantizeLinear(x, xs, mid)  xt = Transpose<perm = [0,3,1,2]>(xf)
      wf = DequantizeLinear(w, ws, mid)  bf = DequantizeLinear(b, bs)
      c = Conv(xt, wf, bf)  ct = Transpose<perm = [0,2,3,1]>(c)
      y = QuantizeLinear(ct, ys, mid) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    suspect = only_suspect(model)
    assert suspect["passes"] == ["QDQSelectorActionTransformer"]
    for passes in [suspect["passes"], *suspect["other_cures"]]:
        assert check(model, "-b", f"ort:disable={'+'.join(passes)}").verdicts == ["ok"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("place", [0, 137, 255])
def test_the_search_is_logarithmic(place, mode, tmp_path):
    backend = planted_backend(tmp_path, SIN_IS_COS)
    suspect = only_suspect(chain(tmp_path, 256, {place: "Sin"}), "-b", backend, "--mode", mode)
    assert (suspect["node"], suspect["op"], suspect["index"]) == (f"n{place}", "Sin", place)
    assert suspect["fails_alone"] and suspect["fails_with_prologue"]
    assert (suspect["passes"], suspect["cause"], suspect["flaky"]) == ([], "unknown", False)
    assert calls(tmp_path) <= 3 * math.log2(256)


@pytest.mark.parametrize("mode", MODES)
def test_all_lists_every_place(mode, tmp_path):
    flags = [chain(tmp_path, 40, dict.fromkeys([3, 4, 31], "Sin")), "--mode", mode]
    flags += ["-b", planted_backend(tmp_path, SIN_IS_COS)]
    first = bisect(*flags).json
    assert ([each["index"] for each in first["suspects"]], first["more_faults"]) == ([3], True)
    assert [each["index"] for each in bisect(*flags, "--all").json["suspects"]] == [3, 4, 31]


@pytest.mark.parametrize("mode", MODES)
def test_a_fault_is_named_only_if_it_reaches_the_outputs(mode, tmp_path):
    report = bisect(*two_faults(tmp_path, pooled_weight=0), "--mode", mode).json
    assert [each["node"] for each in report["suspects"]] == ["product"]
    assert not report["more_faults"]
    assert bisect(*two_faults(tmp_path, pooled_weight=1), "--mode", mode).json["more_faults"]


def test_a_masked_fault_is_passed_over_though_the_same_cure_works(tmp_path):
    graph = """g (int32[4] a, int32[4] b) => (int32[4] y) <int32 one = {1}, int32 big = {99}> {
      r = Div(one, a)  [masked] q = Mul(r, b)  m = Max(q, big)
      s = Div(one, b)  [real] y = Mul(s, m)
    }"""
    inputs = ["--input", "4xi32=2 3 4 5", "--input", "4xi32=10 20 30 40"]
    assert only_suspect(write_model(tmp_path / "m.onnxtxt", graph), *inputs)["node"] == "real"


@pytest.mark.parametrize("flags", [[], ["--all"]])
def test_no_node_is_blamed_if_the_backend_fails_on_any_model(flags, tmp_path):
    flags = [chain(tmp_path, 16, {}), "-b", planted_backend(tmp_path, "exit 1"), *flags]
    outcome = bisect(*flags)
    assert (outcome.code, outcome.verdicts, outcome.json["suspects"]) == (1, ["error"], [])
    assert "a trivial model fails in the same way" in ulpine("bisect", *flags).stdout


def test_against_a_second_backend_only_the_faulty_one_is_blamed():
    model = CASES / "pad-maxpool-negative"
    assert only_suspect(model, "--against", "ort:opt=none")["passes"] == ["Pad_Fusion"]
    suspect = only_suspect(model, "-b", "ort:opt=none", "--against", "ort")
    assert (suspect["op"], suspect["cause"]) == ("MaxPool", "against")


def test_all_gives_each_fault_its_own_passes(tmp_path):
    suspects = bisect(*two_faults(tmp_path, 1), "--all").json["suspects"]
    assert [(each["node"], each["passes"]) for each in suspects] == [
        ("pool", ["Pad_Fusion"]),
        ("product", ["DivMulFusion"]),
    ]


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        (CRASHES_ON_SIN, "crash"),
        (HANGS_ON_SIN, "timeout"),
        ('grep -q Sin "$model" && exit 1', "error"),
    ],
)
def test_a_backend_that_gives_no_answer(fault, verdict, tmp_path):
    flags = ["-b", planted_backend(tmp_path, fault), "--timeout", 2]
    suspect = only_suspect(chain(tmp_path, 4, {2: "Sin"}), *flags)
    assert (suspect["node"], suspect["verdict"]) == ("n2", verdict)


def test_a_real_crash_is_traced_to_its_pass(tmp_path):
    graph = """g (int8[6] x, bool[1,6] c) => (float[1,6] y)
      <float scale = {0.125}, int64[2] wide = {2, 3}, int64[2] flat = {1, -1}, float k = {37.5}> {
        f = DequantizeLinear(x, scale)  a = Reshape(f, wide)  b = Reshape(a, flat)
        w = Where(c, k, b)  y = Neg(w)
    }"""
    suspect = only_suspect(write_model(tmp_path / "m.onnxtxt", graph))
    assert (suspect["op"], suspect["verdict"]) == ("Where", "crash")
    assert suspect["passes"] == ["QDQPropagationTransformer"]


def test_an_overflow_is_traced_to_the_narrow_node(tmp_path):
    graph = """g (float[4] x) => (float[4] y) {
      a = Abs(x)  [square] b = Mul(a, a)  c = Neg(b)  y = Div(c, a)
    }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    suspect = only_suspect(model, "--input", "4xf32=1e30", "-b", "ort:opt=none")
    assert (suspect["node"], suspect["verdict"]) == ("square", "overflow")


@pytest.mark.parametrize("turn", [0, 1])
def test_a_flaky_failure_is_found_and_called_flaky(turn, tmp_path):
    backend = planted_backend(tmp_path, f"[ $((calls % 2)) = {turn} ] && {SIN_IS_COS}")
    flags = [chain(tmp_path, 8, {5: "Sin"}), "-b", backend]
    suspect = only_suspect(*flags)
    assert (suspect["node"], suspect["flaky"]) == ("n5", True)
    assert 0 < suspect["repeats"]["failures"] < suspect["repeats"]["runs"]


def test_a_part_that_passes_by_luck_does_not_shift_the_blame(tmp_path):
    first_sight = 'mkdir "$log-$(cksum <"$model")" 2>/dev/null'
    fault = f'{{ ! grep -q n3 "$model" && {first_sight}; }} || {SIN_IS_COS}'
    suspect = only_suspect(chain(tmp_path, 4, {1: "Sin"}), "-b", planted_backend(tmp_path, fault))
    assert (suspect["node"], suspect["flaky"]) == ("n1", True)


def test_every_part_is_valid_where_inference_knows_no_type(tmp_path):
    graph = """g (float[4] x) => (float[4] y) {
      a = com.microsoft.Gelu(x)  b = Neg(a)  c = Sin(b)  y = Neg(c)
    }"""
    model = write_model(tmp_path / "m.onnxtxt", graph, imports='"com.microsoft" : 1')
    backend = planted_backend(tmp_path, f'cp "$model" "$log-$calls.onnx"\n{SIN_IS_COS}')
    assert only_suspect(model, "-b", backend)["node"] == "c"
    for number in range(1, calls(tmp_path) + 1):
        onnx.checker.check_model(tmp_path / f"calls-{number}.onnx", full_check=True)


def test_the_sample_that_fails_is_the_one_searched(tmp_path):
    folder = tmp_path / "sets"
    folder.mkdir()
    (folder / "model.onnx").write_bytes((CASES / "pad-maxpool-negative/model.onnx").read_bytes())
    for number, value in enumerate([1, -1, 2]):
        x = np.full((1, 1, 6, 6), value, np.float32)
        save(folder / f"test_data_set_{number}/input_0.npy", x)
    suspect = only_suspect(folder)
    assert (suspect["result"]["sample"], suspect["passes"]) == (1, ["Pad_Fusion"])


def test_the_index_is_the_place_in_an_unsorted_file(tmp_path):
    graph = "g (float[4] x) => (float[4] y) { b = Sin(c)  y = Neg(b)  c = Neg(a)  a = Abs(x) }"
    model = write_model(tmp_path / "m.onnxtxt", graph)
    suspect = only_suspect(model, "-b", planted_backend(tmp_path, SIN_IS_COS))
    assert (suspect["node"], suspect["index"]) == ("b", 0)


def test_cuts_go_through_sequences_and_captured_values(tmp_path):
    graph = """g (float[4] x, bool c) => (float[4] y) <int64 first = {0}> {
      a = Abs(x)
      s = SequenceConstruct(a, x)
      [branch] b = If<then_branch = t () => (float[4] u) { v = SequenceAt(s, first)  u = Sin(v) },
                      else_branch = e () => (float[4] w) { w = Neg(a) }>(c)
      y = Neg(b)
    }"""
    flags = ["--input", "c=i1=1", "-b", planted_backend(tmp_path, SIN_IS_COS)]
    assert only_suspect(write_model(tmp_path / "m.onnxtxt", graph), *flags)["node"] == "branch"


def test_a_tolerance_level_decides_what_is_wrong(tmp_path):
    flags = [chain(tmp_path, 6, {4: "Sin"}), "-b", planted_backend(tmp_path, SIN_IS_COS)]
    assert only_suspect(*flags, "--tolerance", "-3")["node"] == "n4"
    assert bisect(*flags, "--tolerance", 1).code == 0


def test_each_verb_suggests_a_next_command_that_works(tmp_path):
    folder = tmp_path / "it's a folder"
    folder.mkdir()
    command = ["check", *two_faults(folder, 0)]
    for verb in ("bisect", "reduce"):
        last = ulpine(*command, cwd=tmp_path).stdout.splitlines()[-1]
        command = shlex.split(last.removeprefix("next: ulpine "))
        assert command[0] == verb
    assert "DivMulFusion" in ulpine(*command, cwd=tmp_path).stdout


def test_the_suspect_in_a_costly_model_is_judged_in_full(tmp_path):
    backend = planted_backend(tmp_path, SIN_IS_COS)
    model = chain(tmp_path, 8, {i: "Tanh" for i in range(8)} | {5: "Sin"}, shape="300000")
    suspect = only_suspect(model, "-b", backend, "--retries", 0)
    assert (suspect["node"], suspect["result"]["shadows"]) == ("n5", 64)


def test_a_model_that_does_not_fail(tmp_path):
    outcome = bisect(EXAMPLES / "attention.onnxtxt", "--emit-test", tmp_path / "test.py")
    assert (outcome.code, outcome.json["suspects"], outcome.verdicts) == (0, [], ["ok"])
    assert "does not fail" in ulpine("bisect", EXAMPLES / "attention.onnxtxt").stdout
    assert not list(tmp_path.iterdir())


def test_a_model_that_cannot_be_judged(tmp_path):
    outcome = bisect(chain(tmp_path, 2, {}), "-b", planted_backend(tmp_path, "exit 77"))
    assert (outcome.code, outcome.verdicts) == (3, ["unsupported"])


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--mode", "random"], "uniform"),
        (["--tolerance", "5"], "-10 to 4"),
        (["--tolerance", "0", "--atol", "1"], "--tolerance"),
        (["--synthetic"], "--emit-test"),
        ([EXAMPLES / "attention.onnxtxt"], "one model"),
        (["-b", "ort:disable=PadFusion"], "Pad_Fusion"),
    ],
)
def test_bad_usage(flags, word):
    assert_refused(ulpine("bisect", EXAMPLES / "pad-maxpool.onnxtxt", *flags), word)


@pytest.mark.parametrize(("gain", "suspects"), [(1, []), (1.01, ["Exp"])])
def test_a_large_model_is_wrong_only_if_a_part_is_proven_so(gain, suspects, tmp_path):
    """Equal terms that are added in order drift, which only the oracle's last stage allows."""
    graph = """g (float[32,40000] x) => (float[32] y) <int64[1] axes = {1}> {
        e = Exp(x)  y = ReduceSum<keepdims = 0>(e, axes) }"""
    body = f"""
        model = open(sys.argv[1], "rb").read()
        y = np.exp(x) * np.float32({gain}) if b"Exp" in model else np.maximum(x, 0)
        y = np.cumsum(y, 1)[:, -1] if b"ReduceSum" in model else y"""
    flags = ["--input", "32x40000xf32=0.3", "--retries", 0]
    flags += ["-b", command_backend(tmp_path / "in_order", body)]
    outcome = bisect(write_model(tmp_path / "m.onnxtxt", graph), *flags)
    assert outcome.code == len(suspects)
    assert [suspect["op"] for suspect in outcome.json["suspects"]] == suspects
    # The first, hasty judgement called both wrong, and so parts were run.
    assert outcome.json["runs"] > 2


def test_inputs_that_test_nothing_are_replaced_first(tmp_path):
    graph = """g (float[32] x) => (float[?] y) <float limit = {30}> {
        high = Greater(x, limit)  picked = Compress(x, high)  y = Sin(picked) }"""
    model, backend = (
        write_model(tmp_path / "m.onnxtxt", graph),
        planted_backend(tmp_path, SIN_IS_COS),
    )
    assert only_suspect(model, "-b", backend, "--html", tmp_path / "page.html")["op"] == "Sin"
    assert ulpine("reduce", model, "-b", backend, "-o", tmp_path / "bug").code == 1
