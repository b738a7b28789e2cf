"""`reduce` drops a mutant's records before it cuts the model."""

import json
import re
import shutil
import sys

import numpy as np
import onnx
import pytest
from faulty import SIN_IS_COS, chain, planted_backend
from support import assert_refused, check, ulpine


def mutant_of(seed, folder):
    """Without junk it has no weights in another file, so the planted backend can copy it."""
    flags = ["--method", "optimiser", "--count", 24, "--save-freq", 24]
    done = ulpine("mutate", seed, *flags, "-o", folder, "--json")
    return done.json["files"][0], json.loads((folder / "mutations.json").read_text())["mutations"]


@pytest.mark.parametrize("by_test", [False, True])
def test_the_mutation_that_provokes_a_fault_is_named(tmp_path, by_test):
    mutant, records = mutant_of(chain(tmp_path, 3, {}), tmp_path / "out")
    if by_test:
        flags = ["--test", "f() { grep -q Transpose $1/model.onnx; }; f"]
    else:
        flags = ["-b", planted_backend(tmp_path, 'grep -q Transpose "$model" && kill -SEGV $$')]
    assert ulpine("reduce", mutant, *flags, "-o", tmp_path / "bug").code == 1
    report = (tmp_path / "bug/report.md").read_text()
    (number,) = re.findall(r"Mutations needed: 1 of 24\n  - number (\d+), `transpose_and", report)
    assert records[int(number) - 1]["kind"] == "transpose_and_back"
    assert re.search(r"from \d\d+ nodes to 1 ", report)


def test_a_fault_of_the_seed_needs_no_mutation(tmp_path):
    mutant, _ = mutant_of(chain(tmp_path, 3, {1: "Sin"}), tmp_path / "out")
    backend = planted_backend(tmp_path, SIN_IS_COS)
    assert ulpine("reduce", mutant, "-b", backend, "-o", tmp_path / "bug").code == 1
    assert "none of 24, as the seed fails too" in (tmp_path / "bug/report.md").read_text()


@pytest.fixture
def heavy_seed(tmp_path):
    """A Pad that ONNX Runtime wrongly folds into a MaxPool, before 2 MB of weights."""
    seed = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
      g (float[1,1,2,510] x) => (float[1,1,3,1024] y) <int64[8] pads = {0,0,1,1,0,0,1,1}> {
        p = Pad(x, pads)  m = MaxPool<kernel_shape = [2, 2]>(p)  h = MatMul(m, w)  y = Neg(h) }""")
    weights = np.random.default_rng(0).normal(size=(511, 1024)).astype(np.float32)
    seed.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(seed, tmp_path / "seed.onnx")
    return tmp_path / "seed.onnx"


def test_mt_dlcomps_three_steps_join_up(tmp_path, heavy_seed):
    mutants, out = tmp_path / "mutants", tmp_path / "out"
    assert ulpine("mutate", heavy_seed, "--count", 6, "--save-freq", 2, "-o", mutants).code == 0
    results = check(mutants, "-o", out).results
    lines = [line.split("$$$") for line in (out / "output_diff.txt").read_text().splitlines()]
    assert [line[0] for line in lines] == ["2", "4", "6"]
    assert (out / "compile_failures.txt").read_text() == ""
    outputs = []
    for name in ("seed", "4"):
        ulpine("run", mutants / f"models/{name}.onnx", "-b", "ort", "-o", tmp_path / name)
        outputs.append(np.load(tmp_path / name / "output_0.npy").astype(float))
    assert float(lines[1][1]) == np.abs(outputs[0] - outputs[1]).max()

    saved = sorted(out.glob("*/lineage/weights.data"))
    assert len(saved) >= 2 and len({file.stat().st_ino for file in saved}) == 1, results
    assert all((file.parent.parent / "model.onnx").stat().st_size < 1e5 for file in saved)
    in_python = f"ort:python={sys.executable}"
    assert check(saved[0].parent.parent, "-b", in_python).verdicts == ["wrong"]
    alone = shutil.copytree(saved[-1].parent.parent, tmp_path / "alone")
    shutil.rmtree(out)
    onnx.checker.check_model(alone / "model.onnx")
    assert check(alone).verdicts == ["wrong"]

    wrong = saved[0].parent.parent.name.partition("-")[0]
    assert ulpine("reduce", mutants, "--err_model_id", wrong, "-o", tmp_path / "bug").code == 1
    assert "Pad_Fusion" in (tmp_path / "bug/report.md").read_text()
    assert_refused(ulpine("reduce", mutants, "--err_model_id", 3, "-o", tmp_path / "no"), "3.onnx")


def test_a_campaigns_lines_are_of_the_backend_as_given(tmp_path, heavy_seed):
    """Whether the fault shows depends on the configuration, which the campaign varies."""
    assert ulpine("mutate", heavy_seed, "--count", 8, "-o", tmp_path / "mutants").code == 0
    spec = ["-b", "ort:disable=Pad_Fusion"]
    check(tmp_path / "mutants", *spec, "-o", tmp_path / "saved")
    ulpine("fuzz", "--from", heavy_seed, *spec, "--count", 8, "-o", tmp_path / "campaign")
    saved, campaign = (
        (tmp_path / x / "output_diff.txt").read_text() for x in ("saved", "campaign")
    )
    assert saved == campaign and saved.count("\n") == 8
    for mutant in (1, 2, 3):
        replayed = ulpine("replay", tmp_path / "campaign", "--err_model_id", mutant, "--json")
        assert replayed.result["backend"] == spec[1]
