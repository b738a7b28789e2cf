"""Bad usage and bad input exit with 2, naming the file and the cause."""

import io

import numpy as np
import onnx
import pytest
from support import CASES, adder, assert_refused, check, command_backend, save, ulpine, write_model

FAULTY = CASES / "pad-maxpool-negative"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "ONNX"),
        ((FAULTY / "model.onnx").read_bytes()[:-40], "ONNX"),
    ],
    ids=["empty", "picture", "truncated"],
)
def test_a_file_that_is_no_model(tmp_path, content, cause):
    model = tmp_path / "broken.onnx"
    model.write_bytes(content)
    outcome = check(model)
    assert_refused(outcome, model, cause)
    assert (outcome.results, outcome.json["errors"][0]["model"]) == ([], str(model))


def test_a_missing_file_and_an_empty_folder(tmp_path):
    assert_refused(check(tmp_path / "absent.onnx"), "absent.onnx", "No such file")
    assert_refused(check(tmp_path), tmp_path, "no model")


def test_a_cycle(tmp_path):
    graph = "g (float[2] x) => (float[2] y) { a = Add(x, y) y = Neg(a) }"
    assert_refused(check(write_model(tmp_path / "loop.onnxtxt", graph)), "loop.onnxtxt", "cycle")


@pytest.mark.parametrize(
    ("location", "cause"), [("absent.bin", "is missing"), ("../weights.bin", "outside")]
)
def test_external_data_that_is_missing_or_escapes(tmp_path, location, cause):
    model = onnx.parser.parse_model(adder(tmp_path).read_text())
    (weight,) = model.graph.initializer
    weight.ClearField("float_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value=location)
    (tmp_path / "weights.bin").write_bytes(bytes(4))
    path = tmp_path / "inner" / "external.onnx"
    path.parent.mkdir()
    path.write_bytes(model.SerializeToString())
    assert_refused(check(path), path, location, cause)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.zeros((2, 3), np.float32), "float32[2,3]"),
        (np.full(3, 0.1), "float64[3]"),
        (np.array([{}], object), "pickle"),
    ],
)
def test_an_input_that_does_not_fit(tmp_path, x, cause):
    assert_refused(check(adder(tmp_path), "--input", save(tmp_path / "x.npy", x)), "x.npy", cause)


def test_a_header_that_claims_terabytes(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f4", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(header, claim)
    (tmp_path / "x.npy").write_bytes(header.getvalue() + bytes(16))
    assert_refused(check(adder(tmp_path), "--input", tmp_path / "x.npy"), "x.npy", "TiB")


@pytest.mark.parametrize(
    ("spec", "nearest"),
    [("otr", "ort"), ("ort:disable=PadFusion", "Pad_Fusion"), ("ort:op=none", "opt")],
)
def test_an_unknown_backend_key_or_pass(spec, nearest):
    assert_refused(check(FAULTY, "-b", spec), nearest)
    assert_refused(check(FAULTY, "--against", spec), nearest)
    assert check(CASES, "-b", spec).stderr.count("error:") == 1


@pytest.mark.parametrize("rule", [[], ["--atol", 0], ["--atol", 0, "--against", "ort:opt=none"]])
def test_an_invalid_model_is_never_a_finding(tmp_path, rule):
    graph = "g (float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }"
    model = write_model(tmp_path / "gather.onnxtxt", graph)
    crashes = command_backend(tmp_path / "crashes", "os.abort()")
    outcome = check(model, "--input", "i=1xi64=7", "-b", "ort", "-b", crashes, *rule)
    assert_refused(outcome, model, "Gather", "7")
    assert outcome.results == []


def test_what_exporters_get_away_with_is_accepted(tmp_path):
    graph = "g (float[2] x) => (float[2] y) { y = Neg(a) a = Abs(x) }"
    model = onnx.parser.parse_model(write_model(tmp_path / "m.onnxtxt", graph).read_text())
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, tmp_path / "m.onnx")
    assert check(tmp_path / "m.onnx").verdicts == ["ok"]


def test_a_run_past_max_memory_is_refused_before_a_backend_starts(tmp_path):
    graph = "g (float[n,1] x) => (float[n,n] y) { t = Transpose(x) y = Add(x, t) }"
    model = write_model(tmp_path / "outer.onnxtxt", graph)
    spy = command_backend(tmp_path / "spy", f"open({str(tmp_path / 'ran')!r}, 'w')")
    outcome = check(model, "--dim", "n=20000", "--max-memory", "1G", "-b", spy)
    assert_refused(outcome, model, "needs about", "1.0 GiB", "--max-memory")
    assert not (tmp_path / "ran").exists()
    ran = ulpine("run", model, "--dim", "n=20000", "--max-memory", "1G", "-o", tmp_path / "out")
    assert_refused(ran, model, "needs about")
    assert check(model, "--dim", "n=20", "--max-memory", "1.5 GiB").code == 0


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--samples", "0"),
        ("--samples", "1.5"),
        ("--seed", "-1"),
        ("--jobs", "0"),
        ("--timeout", "0"),
        ("--timeout", "nan"),
        ("--atol", "-1"),
        ("--rtol", "1e-3x"),
        ("--max-undecided", "10"),
        ("--max-undecided", "101%"),
        ("--max-memory", "4X"),
        ("--precision", "f8"),
    ],
)
def test_a_bad_value_names_its_flag(flag, value):
    assert_refused(check(FAULTY, f"{flag}={value}"), flag)


def test_bad_usage_says_what_was_meant():
    assert_refused(ulpine(), "verb")
    assert_refused(ulpine("chekc", FAULTY), "chekc", "check?")
    assert_refused(ulpine("check", FAULTY, "--sample", 3), "--samples?")
    assert_refused(ulpine("check"), "MODEL")
    assert_refused(ulpine("run", FAULTY), "--out")
    assert_refused(check(FAULTY, "--against", "ort", "--expected"), "--against", "--expected")


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ('{"format": 2}', "format 2"),
        ('{"format": 1', "parse error"),
        ("[" * 10**5, "nested"),
        ('{"format": 1, "backends": ["otr"], "samples": [0]}', "otr"),
        ('{"format": 1, "backends": ["ort"], "samples": [0], "seed": "x"}', "seed"),
        ('{"format": 1, "backends": [], "samples": [0]}', "got_N"),
    ],
    ids=range(6),
)
def test_a_spoiled_saved_case(tmp_path, manifest, cause):
    adder(tmp_path, "model.onnxtxt")
    (tmp_path / "ulpine.json").write_text(manifest)
    assert_refused(check(tmp_path), "ulpine.json", cause)


def test_a_refused_model_does_not_wait_for_the_backend(tmp_path):
    graph = "g (float[2] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }"
    flags = ["--input", "i=1xi64=7", "-b", command_backend(tmp_path / "slow", "time.sleep(900)")]
    outcome = ulpine("check", write_model(tmp_path / "m.onnxtxt", graph), *flags, timeout=200)
    assert_refused(outcome, "Gather")


def test_ellipses_of_unequal_rank_are_refused(tmp_path):
    graph = """g (float[2,3] a, float[4,3,2] b) => (float[4,2,2] y) {
      y = Einsum<equation = "...ij,...jk->...ik">(a, b)
    }"""
    assert_refused(check(write_model(tmp_path / "m.onnxtxt", graph)), "m.onnxtxt", "ellipses")


def test_a_split_without_sizes_is_refused_whatever_its_shape(tmp_path):
    graph = "g (float[n] x) => (float[?] a, float[?] b) { a, b = Split(x) }"
    assert_refused(check(write_model(tmp_path / "m.onnxtxt", graph)), "num_outputs")
