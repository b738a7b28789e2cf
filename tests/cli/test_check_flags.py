"""What each flag of `check` changes, and the JSON that it promises."""

import shutil

import ml_dtypes
import numpy as np
import onnx
import pytest
from support import (
    CASES,
    EXAMPLES,
    adder,
    assert_refused,
    check,
    command_backend,
    load_numbered,
    save,
    ulpine,
    write_model,
)

FAULTY = CASES / "pad-maxpool-negative"
X = np.linspace(1, 2, 50, dtype=np.float32)
Y = X + np.float32(1.5)


@pytest.fixture
def judge_got(tmp_path):
    def judge(y, *flags):
        x = save(tmp_path / "x.npy", X)
        return check(adder(tmp_path), "--input", x, "--got", save(tmp_path / "y.npy", y), *flags)

    return judge


def test_json_has_the_promised_keys(tmp_path):
    outcome = check(FAULTY)
    result = outcome.result
    assert outcome.json["format"] == 1
    assert (result["model"], result["backend"], result["sample"]) == (str(FAULTY), "ort", 0)
    assert (result["product"], result["version"], result["device"]) == (
        "onnxruntime",
        "1.24.2",
        "cpu",
    )
    assert outcome.json["environment"].keys() == {"ulpine", "processor", "features", "threads"}

    ulpine("run", FAULTY, "-b", "ort", "-o", tmp_path)
    error = np.abs(load_numbered(tmp_path)[0] - load_numbered(FAULTY)[0])
    (output,) = result["outputs"]
    assert (output["name"], output["verdict"], output["elements"]) == ("y", "wrong", 16)
    assert (output["wrong"], output["undecided"]) == (np.count_nonzero(error), 0)
    assert output["max_abs_error"] == pytest.approx(error.max())
    assert float(output["max_sigma"]) > 10


def test_json_spells_out_what_is_not_finite(judge_got):
    for value in ("nan", "inf", "-inf"):
        outcome = judge_got(np.full_like(Y, float(value)))
        assert outcome.result["outputs"][0]["worst"]["got"] == value
        assert outcome.code == 1


def test_got_is_judged_by_the_reference(judge_got):
    assert (judge_got(Y).code, judge_got(Y).result["backend"]) == (0, "got")
    spoiled = Y.copy()
    spoiled[7] *= 1.0001
    (output,) = judge_got(spoiled).result["outputs"]
    assert (output["wrong"], output["worst"]["index"]) == (1, [7])


@pytest.mark.parametrize("y", [Y[:-1], Y[None], Y.astype(np.float64)])
def test_got_of_another_shape_or_type_is_wrong(judge_got, y):
    (output,) = judge_got(y).result["outputs"]
    assert output["verdict"] == "wrong"
    assert output["problem"]


def test_got_refuses_to_generate_inputs(tmp_path):
    outcome = check(adder(tmp_path), "--got", save(tmp_path / "y.npy", Y))
    assert_refused(outcome, "add.onnxtxt", '"x"', "--input")


@pytest.mark.parametrize("flags", [["-b", "ort"], ["--samples", 2], [FAULTY]])
def test_got_conflicts(judge_got, flags):
    assert_refused(judge_got(Y, *flags), "--got")


def test_a_fixed_tolerance_replaces_the_oracle(judge_got):
    off = Y + np.float32(0.01)
    assert judge_got(off).code == 1
    assert judge_got(off, "--atol", 0.011).code == 0
    assert judge_got(off, "--atol", 0.009).code == 1
    assert judge_got(off, "--rtol", 0.0041).code == 0
    assert judge_got(off, "--rtol", 0.002).code == 1
    assert judge_got(off, "--atol", 0.006, "--rtol", 0.002).code == 0


def test_precision_allows_that_rounding_and_no_more(judge_got):
    through_half = Y.astype(np.float16).astype(np.float32)
    through_bfloat = Y.astype(ml_dtypes.bfloat16).astype(np.float32)
    assert judge_got(through_half).code == 1
    assert judge_got(through_half, "--precision", "f16").code == 0
    assert judge_got(through_half, "--precision", "torch.half").code == 0
    assert judge_got(through_bfloat, "--precision", "bf16").code == 0
    assert judge_got(Y * np.float32(1.05), "--precision", "f16").code == 1


def test_tf32_excuses_products_only(tmp_path, judge_got):
    def ten_bits(values):
        return values.astype(np.float16).astype(np.float32)

    assert judge_got(ten_bits(Y), "--precision", "tf32").code == 1
    model = write_model(
        tmp_path / "m.onnxtxt", "g (float[9,9] x) => (float[9,9] y) {y=MatMul(x,x)}"
    )
    x = np.random.default_rng(0).normal(size=(9, 9)).astype(np.float32)
    y = ten_bits(x) @ ten_bits(x)
    given = ["--input", save(tmp_path / "x.npy", x), "--got", save(tmp_path / "y.npy", y)]
    assert check(model, *given).code == 1
    assert check(model, *given, "--precision", "tf32").code == 0


def test_narrow_accumulators_allow_sums_in_16_bits(tmp_path):
    model = write_model(
        tmp_path / "sum.onnxtxt",
        "g (float16[64,1000] x) => (float16[64] y) <int64[1] axes = {1}>"
        "{ y = ReduceSum <keepdims = 0> (x, axes) }",
    )
    x = np.random.default_rng(0).uniform(1, 2, (64, 1000)).astype(np.float16)
    y = np.cumsum(x, axis=1, dtype=np.float16)[:, -1]
    given = ["--input", save(tmp_path / "x.npy", x), "--got", save(tmp_path / "y.npy", y)]
    assert check(model, *given).verdicts == ["wrong"]
    assert check(model, *given, "--narrow_accumulators").verdicts == ["ok"]


@pytest.mark.parametrize("rule", [[], ["--atol", 1e-3]])
def test_against_compares_two_backends(rule):
    outcome = check(FAULTY, "--against", "ort:opt=none", *rule)
    assert (outcome.verdicts, outcome.result["against"]) == (["wrong"], "ort:opt=none")
    # Both have the fault, so only the reference would see it.
    assert check(FAULTY, "--against", "ort:opt=extended", *rule).verdicts == ["ok"]


def test_a_failing_second_backend_gets_the_blame():
    outcome = check(CASES / "relu-clip-double", "-b", "ort:opt=none", "--against", "ort")
    assert [(result["backend"], result["verdict"]) for result in outcome.results] == [
        ("ort:opt=none", "inconclusive"),
        ("ort", "error"),
    ]


def test_stored_outputs_count_only_with_expected(tmp_path):
    adder(tmp_path, "model.onnxtxt")
    save(tmp_path / "input_0.npy", X)
    save(tmp_path / "output_0.npy", Y)
    assert check(tmp_path, "--expected").code == 0
    save(tmp_path / "output_0.npy", Y + np.float32(0.01))
    assert check(tmp_path).code == 0
    assert check(tmp_path, "--expected").verdicts == ["wrong"]
    assert check(tmp_path, "--expected", "--atol", 0.02).code == 0
    assert_refused(check(tmp_path, "--expected", "--input", "50xf32=0"), "--input")
    assert_refused(check(tmp_path / "model.onnxtxt", "--expected"), "no stored outputs")
    (tmp_path / "input_0.npy").unlink()
    assert_refused(check(tmp_path, "--expected"), '"x"')


def test_each_data_set_is_a_sample(tmp_path):
    adder(tmp_path, "model.onnxtxt")
    for number, y in enumerate([Y, Y + 1, Y]):
        folder = tmp_path / f"test_data_set_{number}"
        folder.mkdir()
        onnx.save_tensor(onnx.numpy_helper.from_array(X), folder / "input_0.pb")
        onnx.save_tensor(onnx.numpy_helper.from_array(y), folder / "output_0.pb")
    assert check(tmp_path, "--expected").verdicts == ["ok", "wrong", "ok"]


def test_results_come_by_backend_then_sample():
    outcome = check(
        EXAMPLES / "attention.onnxtxt", "-b", "ort", "-b", "ort:opt=none", "--samples=3"
    )
    assert [(result["backend"], result["sample"]) for result in outcome.results] == [
        (backend, sample) for backend in ("ort", "ort:opt=none") for sample in range(3)
    ]
    assert len({result["outputs"][0]["max_abs_error"] for result in outcome.results[:3]}) == 3


@pytest.mark.parametrize("flags", [["--dim", "n=7"], ["--shape", "x=7"], ["--input", "x=7xf32=2"]])
def test_inputs_set_the_size(tmp_path, flags):
    assert check(adder(tmp_path), *flags).result["outputs"][0]["elements"] == 7


def test_the_seed_alone_decides_the_results():
    def results(*flags):
        return check(EXAMPLES / "attention.onnxtxt", "--samples", 2, *flags).results

    assert results() == results("--seed", 0) == results("-j", 1) == results("--jobs", 3)
    assert results() != results("--seed", 1)


def test_jobs_are_shared_among_models(tmp_path):
    models = [adder(tmp_path, "a.onnxtxt"), adder(tmp_path, "b.onnxtxt")]
    assert check(models[0], "-j", 4).json["environment"]["threads"] == 4
    assert check(*models, "-j", 4).json["environment"]["threads"] == 2


def test_max_undecided_sets_the_share(tmp_path):
    model = write_model(
        tmp_path / "cast.onnxtxt", "g (float[4] x) => (int8[4] y) {y=Cast<to=3>(x)}"
    )
    one_out_of_range = [model, "--input", "4xf32=1 2 3 1000"]
    outcome = check(*one_out_of_range)
    assert (outcome.code, outcome.verdicts) == (3, ["inconclusive"])
    assert outcome.result["outputs"][0]["undecided_reasons"][0]["elements"] == 1
    assert check(*one_out_of_range, "--max-undecided", "20%").code == 3
    assert check(*one_out_of_range, "--max-undecided", "30%").code == 0
    assert check(*one_out_of_range, "--max_undecided=0.3").code == 0


def test_overflow_names_the_node(tmp_path):
    model = write_model(
        tmp_path / "square.onnxtxt",
        "g (float16[2] x) => (float16[2] y) { square = Mul(x, x) y = Sqrt(square) }",
    )
    got = save(tmp_path / "y.npy", np.array([2, np.inf], np.float16))
    outcome = check(model, "--input", "2xf16=2 1000", "--got", got)
    assert (outcome.code, outcome.verdicts) == (1, ["overflow"])
    assert "square" in outcome.result["overflow_node"]


def test_a_foreign_operator_is_trusted_and_said_to_be(tmp_path):
    model = write_model(
        tmp_path / "upper.onnxtxt",
        "g (float[2,2] x) => (float[2,2] y) { upper = com.microsoft.Trilu(x) y = Neg(upper) }",
        imports='"com.microsoft" : 1',
    )
    assert check(model).result["trusted_nodes"] == ["upper (Trilu)"]
    outcome = ulpine("check", model)
    assert outcome.code == 3
    assert "trusted, not checked" in outcome.stdout


@pytest.mark.parametrize(
    "graph",
    [
        "g (float[2] x) => (float[2] y) {y = acme.Fold(x)}",
        "g (string[2] x) => (string[2] y) {y = Identity(x)}",
    ],
)
def test_what_ulpine_lacks_is_not_blamed_on_the_backend(tmp_path, graph):
    outcome = check(write_model(tmp_path / "m.onnxtxt", graph, imports='"acme" : 1'))
    assert (outcome.code, outcome.verdicts) == (3, ["unsupported"])
    assert "ulpine itself" in outcome.result["message"]


def test_a_hang_and_a_crash_are_findings(tmp_path):
    hangs = command_backend(tmp_path / "hangs", "time.sleep(600)")
    assert check(adder(tmp_path), "-b", hangs, "--timeout", 0.3).verdicts == ["timeout"]
    crashes = command_backend(tmp_path / "crashes", "print('last words', flush=True); os.abort()")
    outcome = check(adder(tmp_path), "-b", crashes, "-b", "ort")
    assert (outcome.code, outcome.verdicts) == (1, ["crash", "ok"])
    assert "last words" in outcome.results[0]["last_output"]


def test_a_saved_finding_replays_from_anywhere(tmp_path):
    command_backend(tmp_path / "scales", "y = (x + np.float32(1.5)) * np.float32(1.001)")
    flags = ["-b", "command:exe=./scales", "-b", "ort", "--samples", 2, "--seed", 5, "--dim", "n=9"]
    found = check(adder(tmp_path), *flags, "-o", "found", cwd=tmp_path).results
    assert ["path" in result for result in found] == [True, True, False, False]
    folder = tmp_path / found[0]["path"]
    assert list(folder.parent.iterdir()) == [folder]
    assert (folder / "result.json").read_text().count('"sample"') == 2

    again = check(folder, "--trust").results
    assert [(r["sample"], r["outputs"]) for r in again] == [
        (r["sample"], r["outputs"]) for r in found[:2]
    ]
    assert check(folder, "-b", "ort").code == 0
    assert check(folder, "--rtol", 0.01, "--trust").code == 0


def test_a_saved_finding_keeps_how_it_was_judged(tmp_path, judge_got):
    found = judge_got(Y + 1, "--atol", 0.5, "--against", "ort", "-o", tmp_path / "found").result
    folder = found.pop("path")
    assert check(folder).result == {**found, "model": folder}


def test_saving_never_replaces_anything(tmp_path):
    first = tmp_path / check(FAULTY, "-o", tmp_path).result["path"]
    shutil.rmtree(first)
    first.write_text("mine")
    second = tmp_path / check(FAULTY, "-o", tmp_path).result["path"]
    assert first.read_text() == "mine"
    assert check(second).verdicts == ["wrong"]
