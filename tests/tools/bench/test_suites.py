"""Suite files, and choosing from them."""

import json

import numpy as np
import pytest
from benching import AFFINE, X, bench, echo_backend, names, verdicts, write_suite
from support import adder, assert_refused, save


@pytest.fixture
def suite(tmp_path):
    cases = "".join(
        f"[[case]]\nname = '{name}'\nmodel = '{AFFINE}'\n" for name in ("a1", "a2", "b")
    )
    return write_suite(tmp_path, f"backends = ['ort', 'ort:opt=none']\n{cases}")


def test_paths_start_at_the_suite_and_cases_override_it(tmp_path):
    adder(tmp_path / "models")
    save(tmp_path / "data/input_0.npy", np.float32([1, 2]))
    np.float32([2.5, 3.6]).tofile(tmp_path / "y.bin")
    echo_backend(tmp_path / "echo")
    suite = write_suite(
        tmp_path,
        """
        verify_params = ["--expected_f32_threshold=0.2"]

        [[case]]
        model = "models/add.onnxtxt"
        inputs = "data"
        expected_outputs = ["2xf32=@y.bin"]

        [[case]]
        name = "strict"
        model = "file:models/add.onnxtxt"
        inputs = ["x=data/input_0.npy"]
        expected_outputs = "2xf32=2.5 3.6"
        verify_params = ["--expected_f32_threshold", "0.05"]

        [[case]]
        name = "sized"
        model = { path = "models/add.onnxtxt" }
        dims = { n = 7 }
        backends = ["ort", "command:exe=./echo"]
        """,
    )
    outcome = bench(suite, "--verify", "--keep_going", cwd="/")
    assert names(outcome) == ["add ort", "strict ort", "sized ort", "sized command:exe=./echo"]
    assert verdicts(outcome) == ["ok", "wrong", "ok", "wrong"]
    assert outcome.json["benchmarks"][2]["outputs"][0]["type"] == "float32[7]"


@pytest.mark.parametrize(
    ("flags", "chosen"),
    [
        (["--model_name_regex", r"a\d", "--mode_regex", "$"], ["a1 ort", "a2 ort"]),
        (["--model_name_regex", "(?!a)", "--mode_regex", "opt=n"], ["b ort:opt=none"]),
        (["-b", "ort", "-b", "tvm", "--driver_filter_regex", "o"], ["a1 ort", "a2 ort", "b ort"]),
        (["--shard_count", "2", "--shard_index", "0", "-b", "ort"], ["a1 ort", "b ort"]),
        (["--shard_count", "2", "--shard_index", "1"], ["a2 ort", "a2 ort:opt=none"]),
        (["--shard_count", "4", "--shard_index", "3"], []),
    ],
)
def test_filters_and_shards(suite, flags, chosen):
    outcome = bench(suite, *flags)
    assert (outcome.code, names(outcome)) == (0, chosen)


def test_a_case_that_cannot_be_read_stops_the_run_unless_it_keeps_going(tmp_path):
    suite = write_suite(tmp_path, f"[[case]]\nmodel = 'gone.onnx'\n[[case]]\nmodel = '{AFFINE}'")
    stopped, went_on = bench(suite), bench(suite, "--keep_going")
    assert_refused(stopped, "gone.onnx")
    assert_refused(went_on, "gone.onnx")
    assert (names(stopped), names(went_on)) == ([], ["affine ort"])
    assert [error["name"] for error in went_on.json["errors"]] == ["gone"]


def test_inputs_belong_in_the_suite(suite):
    assert_refused(bench(suite, "--input", X), "is a suite")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_saved_on_windows(suite, encoding):
    suite.write_text(suite.read_text(), encoding=encoding, newline="\r\n")
    assert len(names(bench(suite, "-b", "ort"))) == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "[[case]]\nmodel = 'm'\n\nverify_param = []",
            ["line 4", '"verify_param"', "verify_params?"],
        ),
        ("\nbackend = 'ort'", ["line 2", '"backend"', "backends?"]),
        ("[[cases]]\nmodel = 'm'", ["line 1", '"cases"', "case?"]),
        ("[[case]]\nmodel = { url = 'm', sha = '0' }", ["line 2", '"sha"', "sha256"]),
        ("[[case]]\nmodel = { sha256 = '0' }", ["line 2", "url or a path"]),
        ("[[case]]\nmodel = 3", ["line 2", "model takes text"]),
        ("[[case]]\nname = 'a'", ["line 1", "no model"]),
        ("[[case]]\nmodel = 'm\n", ["line 2"]),
        ("[[case]]\nmodel = 'm'\nbackends = [\n'ort',\n'iere']", ["line 5", "iree?"]),
        ("[[case]]\nmodel = 'm'\nverify_params = ['--atol=1']", ["line 3", "--atol"]),
        ("\nverify_params = ['--expected_rtol']", ["line 2", "--expected-rtol"]),
        ("verify_params = ['--precision fp16', '--precision=half', '0.5']", ["line 1", "0.5"]),
        ("[[case]]\nmodel = 'm'\nrandom_inputs = 'no'", ["line 3", "true or false"]),
        ("[[case]]\nmodel = 'a/m'\n[[case]]\nmodel = 'b/m'", ["line 3", '"m"']),
        ("format = 2\nnew_key = 1", ["line 1", "format = 1"]),
        ("", ["no cases"]),
        pytest.param("a." * 200_000 + "a = 1", ["line 1"], id="deep keys"),
        pytest.param("a = " + "[" * 200_000, ["line 1"], id="deep arrays"),
    ],
)
def test_a_fault_in_a_suite_is_named_with_its_line(tmp_path, text, words):
    suite = tmp_path / "suite.toml"
    suite.write_text(text)
    assert_refused(bench(suite), suite, *words)


def test_an_empty_shard_verifies_nothing(suite):
    outcome = bench(suite, "--shard_count", 4, "--shard_index", 3, "--verify")
    assert outcome.code == 3 and "no case" in outcome.stderr


def test_a_folder_keeps_another_model_of_the_same_name_and_notes(tmp_path):
    first, second, out = adder(tmp_path / "a"), adder(tmp_path / "b"), tmp_path / "out"
    second.write_text(second.read_text().replace("1.5", "2.5"))
    for model in (first, second, first):
        assert bench(model, "-o", out).code == 0
    results = json.loads((out / "bench.json").read_text())["benchmarks"]
    assert [each["info"]["name"] for each in results] == ["add", str(second)]
    notes = (out / "bench.md").read_text() + "my note\n"
    (out / "bench.md").write_text(notes)
    assert_refused(bench(first, "-o", out), "bench.md", "edited")
    assert (out / "bench.md").read_text() == notes
