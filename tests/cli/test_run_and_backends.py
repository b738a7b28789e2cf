import sys

import numpy as np
import onnx
from support import CASES, adder, assert_refused, check, load_numbered, save, ulpine, write_model

FAULTY = CASES / "pad-maxpool-negative"


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_run_saves_generated_inputs_beside_the_outputs(tmp_path):
    outcome = ulpine("run", adder(tmp_path), "--dim", "n=5", "-o", tmp_path / "out", "--json")
    (x,), (y,) = load_numbered(tmp_path / "out", "input"), load_numbered(tmp_path / "out")
    np.testing.assert_array_equal(y, x + np.float32(1.5), strict=True)
    assert (outcome.code, outcome.result["backend"]) == (0, "reference")
    assert outcome.result["outputs"] == [
        {"name": "y", "type": "float32[5]", "file": str(tmp_path / "out" / "output_0.npy")}
    ]


def test_run_and_check_generate_the_same_inputs(tmp_path):
    model, out = adder(tmp_path), tmp_path / "out"
    ulpine("run", model, "-b", "ort", "--seed", 3, "-o", out)
    given = check(model, "--seed=3", "--input", out / "input_0.npy", "--got", out / "output_0.npy")
    assert given.result["outputs"] == check(model, "--seed=3").result["outputs"]


def test_each_backend_and_model_gets_a_folder(tmp_path):
    models = [FAULTY, adder(tmp_path)]
    assert (
        ulpine("run", *models, "-b", "ort", "-b", "ort:opt=none", "-o", tmp_path / "out").code == 0
    )
    assert visible(tmp_path / "out") == ["add", FAULTY.name]
    folder = tmp_path / "out" / FAULTY.name
    assert visible(folder / "ort") == ["output_0.npy"]
    assert np.array_equal(load_numbered(folder / "ort-opt-none"), load_numbered(FAULTY))
    assert not np.array_equal(load_numbered(folder / "ort"), load_numbered(FAULTY))


def test_models_of_one_name_are_refused(tmp_path):
    models = [adder(tmp_path / "a"), adder(tmp_path / "b")]
    assert_refused(ulpine("run", *models, "-o", tmp_path / "out"), *models)


def test_a_sequence_is_saved_as_pb(tmp_path):
    graph = "g (float[2] x) => (seq(float[2]) y) { n = Neg(x) y = SequenceConstruct(x, n) }"
    ulpine("run", write_model(tmp_path / "m.onnxtxt", graph), "--input=2xf32=1 2", "-o", tmp_path)
    sequence = onnx.SequenceProto.FromString((tmp_path / "output_0.pb").read_bytes())
    assert np.array_equal(onnx.numpy_helper.to_list(sequence), [[1, 2], [-1, -2]])


def test_a_second_run_replaces_all_of_the_first_and_nothing_else(tmp_path):
    model, out = adder(tmp_path), tmp_path / "out"
    ulpine("run", model, "--samples", 2, "-o", out)
    assert visible(out) == ["test_data_set_0", "test_data_set_1"]
    (out / "notes.txt").write_text("mine")
    assert ulpine("run", model, "--input", "2xf32=1 2", "-o", out).code == 0
    assert ulpine("run", model, "--input", out / "input_0.npy", "-o", out).code == 0
    assert visible(out) == ["input_0.npy", "notes.txt", "output_0.npy"]
    assert load_numbered(out)[0].tolist() == [2.5, 3.5]


def test_run_does_not_overwrite_what_it_did_not_make(tmp_path):
    mine = save(tmp_path / "output_0.npy", np.arange(3))
    assert_refused(ulpine("run", adder(tmp_path), "-o", tmp_path), mine)
    assert np.load(mine).tolist() == [0, 1, 2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["add.onnxtxt", "output_0.npy"]


def test_a_failed_run_leaves_no_old_outputs(tmp_path):
    model = CASES / "relu-clip-double"
    assert ulpine("run", model, "-o", tmp_path).code == 0
    outcome = ulpine("run", model, "-b", "ort", "-o", tmp_path)
    assert (outcome.code, visible(tmp_path)) == (1, [])
    assert outcome.stdout.startswith("ERROR  onnxruntime")


def test_dump_ir_shows_the_optimised_graph(tmp_path):
    assert ulpine("run", FAULTY, "-b", "ort", "--dump-ir", "-o", tmp_path).code == 0
    (dumped,) = (tmp_path / "ir").glob("*.onnx")
    assert "Pad" not in [node.op_type for node in onnx.load(dumped).graph.node]
    assert_refused(ulpine("run", FAULTY, "--dump-ir", "-o", tmp_path), "-b")


def test_backends_describes_the_embedded_runtime():
    (ort,) = ulpine("backends", "ort", "--json").json["backends"]
    assert (ort["installed"], ort["version"]) == (True, "1.24.2")
    assert "Pad_Fusion" in ort["passes"]
    assert "cpu" in ort["targets"]
    assert "Pad_Fusion" in ulpine("backends", "-b", "ort").stdout


def test_backends_says_how_to_get_the_rest(tmp_path):
    nothing_installed = {"XDG_CACHE_HOME": tmp_path}
    backends = ulpine("backends", "--json", env=nothing_installed).json["backends"]
    assert [backend["name"] for backend in backends if backend["installed"]] == ["ort", "command"]
    assert {"name": "tvm", "setup": "scripts/setup tvm"}.items() <= backends[1].items()
    assert "scripts/setup tvm iree" in ulpine("backends", env=nothing_installed).stdout
    assert_refused(ulpine("backends", f"tvm:python={sys.executable}"), "tvm")
