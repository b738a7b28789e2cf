"""No model or array is skipped without a word, or taken for another."""

import pickle
import shutil

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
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

A, B = np.float32([5, 7]), np.float32([1, 2])
BRIEFLY = ("--benchmark-min-time", "1x")


def models(outcome):
    return [result["model"] for result in outcome.results]


def save_pb(path, array, name):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(numpy_helper.from_array(array, name).SerializeToString())
    return path


def save_all(path, *arrays):
    with open(path, "wb") as file:
        for array in arrays:
            np.save(file, array)
    return path


@pytest.fixture
def pair(tmp_path):
    graph = "g (float[2] a, float[2] b) => (float[2] s, float[2] d) { s = Add(a, b) d = Sub(a, b) }"
    return write_model(tmp_path / "pair" / "model.onnxtxt", graph)


@pytest.fixture
def hub(tmp_path):
    """A right model.onnxtxt, and two that ONNX Runtime gets wrong."""
    adder(tmp_path / "hub", "model.onnxtxt")
    (tmp_path / "hub/more").mkdir()
    for name in ("model_fp16.onnx", "more/decoder.onnx"):
        shutil.copy(CASES / "pad-maxpool-negative/model.onnx", tmp_path / "hub" / name)
    return tmp_path / "hub"


def test_a_folder_s_other_models_are_taken_too(hub, tmp_path):
    outcome = check(".", cwd=hub)
    assert models(outcome) == [".", "./model_fp16.onnx", "./more/decoder.onnx"]
    assert (outcome.code, outcome.verdicts, outcome.stderr) == (1, ["ok", "wrong", "wrong"], "")
    assert ulpine("run", hub, "-o", tmp_path / "out").code == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"hub", "model_fp16", "decoder"}
    timed = ulpine("bench", hub, *BRIEFLY, "--json")
    assert (len(timed.json["benchmarks"]), timed.stderr) == (3, "")


@pytest.mark.parametrize(
    "words",
    [
        "bisect hub",
        "reduce hub -o out",
        "mutate hub -o out --count 1",
        "fuzz --from hub -o out --count 1",
        "precision hub --keep-f32",
        "check hub --input 1xf32=1 --got 1xf32=2.5",
        "bench hub --input 1xf32=1 --expected-output 1xf32=2.5 --benchmark-min-time 1x",
    ],
)
def test_where_one_model_is_taken_the_others_are_named(hub, words):
    outcome = ulpine(*words.split(), cwd=hub.parent)
    assert "left out: hub/model_fp16.onnx, hub/more/decoder.onnx" in outcome.stderr
    assert outcome.code != 1


def test_what_ulpine_saves_stays_one_case(tmp_path):
    def run(*words):
        return ulpine(*words, cwd=tmp_path)

    shutil.copy(EXAMPLES / "pad-maxpool.onnxtxt", tmp_path / "model.onnxtxt")
    fails = command_backend(tmp_path / "fails", "y = x")
    assert run("reduce", ".", "-o", "bug").code == 1
    assert run("mutate", "model.onnxtxt", "--count", "2", "-o", "mutants").code == 0
    (saved,) = check("mutants/models/2.onnx", "-b", fails, "-o", "found", cwd=tmp_path).results
    assert (tmp_path / saved["path"] / "lineage").is_dir()
    for folder in ("bug", saved["path"]):
        outcome = check(folder, "-b", "ort", cwd=tmp_path)
        assert (models(outcome), outcome.stderr) == ([folder], "")
    whole = check(".", cwd=tmp_path)
    assert models(whole) == ["."] and "./bug" in whole.stderr


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize("model", ["model.onnxtxt", "net.onnxtxt"])
def test_data_that_is_not_read_is_named(tmp_path, model):
    adder(tmp_path, model)
    (tmp_path / "oracle.pkl").write_bytes(pickle.dumps(Trap(str(tmp_path / "sprung"))))
    (tmp_path / "input.bin").write_bytes(A.tobytes())
    (tmp_path / "config.json").write_text("{}")
    save(tmp_path / "x.npy", A)
    outcome = check(".", cwd=tmp_path)
    assert outcome.code == 0 and not (tmp_path / "sprung").exists()
    assert "not read: ./input.bin, ./oracle.pkl, ./x.npy;" in outcome.stderr
    assert "numpy.savez" in outcome.stderr
    given = check(".", "--input", "x=@x.npy", cwd=tmp_path)
    assert "not read: ./input.bin, ./oracle.pkl;" in given.stderr


def test_spare_arrays_are_named(pair, tmp_path):
    inputs = ["--input", save(tmp_path / "a.npy", A), "--input", save(tmp_path / "b.npy", B)]
    np.savez(tmp_path / "got.npz", s=A + B, d=A - B, spare=A)
    for got in (["got.npz"], ["s=got.npz", "d=got.npz"]):
        outcome = check(pair, *inputs, *(f"--got={each}" for each in got), cwd=tmp_path)
        assert outcome.code == 0 and 'got.npz also holds "spare", which' in outcome.stderr


def test_every_array_of_a_npy_file_counts(pair, tmp_path):
    inputs = ["--input", save_all(tmp_path / "in.npy", A, B)]
    got = tmp_path / "got.npy"
    assert check(pair, *inputs, "--got", save_all(got, A + B, A - B)).verdicts == ["ok"]
    assert check(pair, *inputs, "--got", save_all(got, A + B, A)).verdicts == ["wrong"]
    assert_refused(check(pair, *inputs, "--got", save_all(got, A + B, A - B, A)), "3 of 3", got)
    assert_refused(check(pair, "--input", f"a={got}"), got, "several arrays")
    stored = save_all(adder(tmp_path / "one", "model.onnxtxt").with_name("input_0.npy"), A, B)
    assert_refused(check(tmp_path / "one"), stored, "several arrays")


@pytest.mark.parametrize("names", ["ba", ["b", ""], ["other", "a"]])
def test_names_in_pb_files_win_over_places(pair, tmp_path, names):
    data = pair.parent / "test_data_set_0"
    inputs = [save_pb(data / f"input_{i}.pb", [B, A][i], names[i]) for i in range(2)]
    outputs = [save_pb(data / f"output_{i}.pb", [A - B, A + B][i], "ds"[i]) for i in range(2)]
    assert check(pair.parent, "--expected").verdicts == ["ok"]
    assert ulpine("bench", pair.parent, "--verify", *BRIEFLY).code == 0
    given = [f"--input={file}" for file in inputs]
    assert check(pair, *given, *(f"--got={file}" for file in outputs)).verdicts == ["ok"]
    assert ulpine("run", pair, *given, "-o", tmp_path / "out").code == 0
    assert load_numbered(tmp_path / "out")[1].tolist() == (A - B).tolist()


def test_a_name_on_the_command_line_wins_over_the_file_s(pair, tmp_path):
    first, second = save_pb(tmp_path / "1.pb", A, "b"), save_pb(tmp_path / "2.pb", B, "a")
    flags = [f"--input=a={first}", f"--input=b={second}", "-o", tmp_path / "out"]
    assert ulpine("run", pair, *flags).code == 0
    assert load_numbered(tmp_path / "out")[1].tolist() == (A - B).tolist()


def test_two_files_with_one_name_are_refused(pair):
    files = [save_pb(pair.with_name(f"input_{i}.pb"), A, "b") for i in range(2)]
    assert_refused(check(pair.parent), *files, '"b"')


def test_a_sequence_s_name_counts(tmp_path):
    graph = "g (seq(float[2]) s, int64 i) => (float[2] y) { y = SequenceAt(s, i) }"
    write_model(tmp_path / "model.onnxtxt", graph)
    save_pb(tmp_path / "input_0.pb", np.array(1), "")
    (tmp_path / "input_1.pb").write_bytes(numpy_helper.from_list([A, B], "s").SerializeToString())
    save(tmp_path / "output_0.npy", B)
    assert check(tmp_path, "--expected").verdicts == ["ok"]


def test_a_command_s_outputs_go_by_their_names(pair, tmp_path):
    files = [save_pb(tmp_path / f"output_{i}.pb", [A - B, A + B][i], "ds"[i]) for i in range(2)]
    program = tmp_path / "program"
    program.write_text(f'#!/bin/sh\ncp {files[0]} {files[1]} "$3"\n')
    program.chmod(0o755)
    inputs = ["--input", "2xf32=5 7", "--input", "2xf32=1 2"]
    assert check(pair, *inputs, "-b", f"command:exe={program}").verdicts == ["ok"]


def narrow_identity(folder, name):
    kind = name.replace("_", "")
    graph = f"g ({kind}[3] x) => ({kind}[3] y) {{ y = Identity(x) }}"
    return write_model(folder / "m.onnxtxt", graph), np.array([1, -3, 6], getattr(ml_dtypes, name))


@pytest.mark.parametrize(
    ("name", "how", "dtype"),
    [
        ("bfloat16", "astype", "float32"),
        ("bfloat16", "astype", "float64"),
        ("bfloat16", "view", "int16"),
        ("float8_e4m3fn", "astype", "float16"),
        ("float8_e5m2", "view", "int8"),
        ("int4", "astype", "int8"),
        ("int4", "astype", "int64"),
    ],
)
def test_a_narrow_type_may_be_saved_widened_or_as_bits(tmp_path, name, how, dtype):
    model, x = narrow_identity(tmp_path, name)
    saved = getattr(x, how)(dtype)
    exact, file = save(tmp_path / "x.npy", x), save(tmp_path / "y.npy", saved)
    assert check(model, "--input", exact, "--got", file).verdicts == ["ok"]
    assert check(model, "--input", file, "--got", exact).verdicts == ["ok"]
    pb = save_pb(tmp_path / "y.pb", saved, "y")
    assert check(model, "--input", exact, "--got", pb).verdicts == ["ok"]
    assert check(model, "--input", exact, "--got", save(file, saved[::-1])).verdicts == ["wrong"]


@pytest.mark.parametrize(
    ("name", "got"),
    [
        ("bfloat16", np.float32([1.0001, -3, 6])),
        ("bfloat16", np.float16([1, -3, 6])),
        ("bfloat16", np.int32([1, -3, 6])),
        ("int4", np.int8([17, -3, 6])),
        ("int4", np.float32([1, -3, 6])),
    ],
)
def test_another_type_stays_wrong(tmp_path, name, got):
    model, x = narrow_identity(tmp_path, name)
    files = ["--input", save(tmp_path / "x.npy", x), "--got", save(tmp_path / "y.npy", got)]
    result = check(model, *files).result
    assert result["verdict"] == "wrong" and got.dtype.name in result["outputs"][0]["problem"]


VERBS = ["check", "bisect", "run -b ort -o out", "bench --verify --benchmark-min-time 1x"]
TWO_LENGTHS = ["--input", "2x4xf32=1", "--input", "3x4xf32=2"]


@pytest.mark.parametrize("verb", VERBS)
def test_one_name_for_two_lengths_is_a_warning_where_the_runtime_copes(tmp_path, verb):
    graph = "g (float[n,4] a, float[n,4] b) => (float[?,?] y) { y = Gemm<transB = 1>(a, b) }"
    model = write_model(tmp_path / "m.onnxtxt", graph)
    outcome = ulpine(*verb.split(), model, *TWO_LENGTHS, cwd=tmp_path)
    assert outcome.code == 0 and outcome.stderr.count('warning: dimension "n"') == 1


def test_an_output_may_reuse_a_name(tmp_path):
    graph = "g (float[n] x) => (float[n] y) { y = Concat<axis = 0>(x, x) }"
    outcome = check(write_model(tmp_path / "m.onnxtxt", graph), "--dim", "n=3")
    assert outcome.code == 0 and '"n" is 3 in "x", but 6 in "y"' in outcome.stderr


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("second", ["n", "m"])
def test_a_runtime_that_relies_on_the_names_is_not_blamed(tmp_path, verb, second):
    """ONNX Runtime gives q the buffer of p, as both are declared [n,4]."""
    graph = f"""g (float[n,4] a, float[{second},4] b) => (float[?,4] y) <float[n,4] q> {{
        p = Sin(a) s = ReduceSum(p) q = Add(b, s) y = Cos(q) }}"""
    text = write_model(tmp_path / "m.onnxtxt", graph).read_text()
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    outcome = ulpine(*verb.split(), "m.onnx", *TWO_LENGTHS, cwd=tmp_path)
    assert_refused(outcome, 'dimension "n" is 2 in "a", but 3', "ort fails only because of that")


def test_a_clash_of_names_excuses_no_other_fault(tmp_path):
    graph = "g (float[n] x) => (float[n] y) { y = Concat<axis = 0>(x, x) }"
    model = write_model(tmp_path / "m.onnxtxt", graph)
    spec = command_backend(tmp_path / "negates", "y = np.concatenate([x, -x])")
    assert check(model, "-b", spec).verdicts == ["wrong"]
