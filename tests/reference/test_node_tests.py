"""ONNX's own tests, read from the packages of onnx 1.24 and 1.22."""

import json
import re
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

import ml_dtypes
import onnx
import pytest
from reference.harness import judge_stored, mismatch, read_outputs, run_folders
from support import ROOT, check

SHIPPED = Path(onnx.__file__).parent / "backend" / "test" / "data"
WRITE_NEWEST = """source scripts/common.sh && use_toolchain &&
    use_venv newest-onnx tests/reference/newest-onnx.txt &&
    "$venv/bin/python" tests/reference/write_onnx_tests.py "$0"
"""
KNOWN_ON_ORT = Path(__file__).parent / "ort-node-tests.known"

RANDOM = {"Bernoulli", "Multinomial"} | {
    f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")
}

FOUR_DECIMALS = "its answer was typed in with four decimals"
BEYOND_PADDING = "it counts the cells beyond the padding"

# The tests in scope whose stored outputs the reference does not give at ONNX's tolerance, and why.
LEFT = {
    "test_averagepool_3d_*_is_1_ceil_mode_is_True": BEYOND_PADDING,
    "test_castlike_FLOAT*_to_*INT[24]*": "it casts floats that the type cannot hold",
    "test_dft_inverse*": "it stores float32 rounding errors where the answer is 0",
    "test_dynamicquantizelinear": "a quotient is a tie, which a float32 scale tips the other way",
    "test_dynamicquantizelinear_expanded": "the same tie",
    "test_logsoftmax_small_log_probability_float64_*": "float64 loses 1e-17 beside 1",
    "test_sce_small_loss_float64_*": "float64 loses 1e-17 beside 1",
    "test_roialign_mode_max": "it takes the largest weighted corner of a sample",
}

# The stored answers that `check` calls wrong, and the error in each.
ERRORS = {
    "test_averagepool_2d_ceil_last_window_starts_on_pad": FOUR_DECIMALS,
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": BEYOND_PADDING,
    "test_gridsample_bicubic": FOUR_DECIMALS,
    "test_roialign_aligned_false": FOUR_DECIMALS,
    "test_roialign_aligned_true": FOUR_DECIMALS,
}


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def newest_opset(folder):
    return max(entry.version for entry in onnx.load(folder / "model.onnx").opset_import)


def out_of_scope(name, model):
    """Why a test is out of scope; empty if it is in."""
    nodes = list(all_nodes(model.graph))
    types = [str(value.type) for value in (*model.graph.input, *model.graph.output)]
    reasons = {
        "another domain": any(node.domain for node in nodes),
        "opset above 25": any(entry.version > 25 for entry in model.opset_import),
        "strings": any(f"elem_type: {onnx.TensorProto.STRING}\n" in text for text in types),
        "image decoding": any(node.op_type == "ImageDecoder" for node in nodes),
        "random": any(node.op_type in RANDOM for node in nodes)
        or re.fullmatch("test_training_dropout(_default)?(_mask)?", name),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    """The folders of 1.24's node tests and simple models."""
    out = tmp_path_factory.mktemp("onnx")
    subprocess.run(["bash", "-c", WRITE_NEWEST, out], cwd=ROOT, check=True)
    folders = sorted(out.glob("*/test_*"))
    assert len(folders) > 2200
    return folders


@pytest.fixture(scope="module")
def in_scope(newest):
    """The last version of each test that is in scope.

    1.24 has moved some to opsets that we do not read, and dropped the converted PyTorch models.
    """
    last = {}
    for folder in [*sorted(SHIPPED.glob("*/test_*")), *newest]:
        if (folder / "model.onnx").exists():
            model = onnx.load(folder / "model.onnx")
            if not out_of_scope(folder.name, model):
                last[folder.name] = folder, model
    assert sum("pytorch" in folder.parent.name for folder, _ in last.values()) > 100
    return dict(last.values())


def tolerance(folder, stored):
    """The one that ONNX's test runner uses."""
    own = folder / "data.json"
    given = json.loads(own.read_text()) if own.exists() else {}
    rtol = given.get("rtol", 1e-3)
    if any(getattr(value, "dtype", None) == ml_dtypes.bfloat16 for value in stored):
        rtol = max(rtol, 2**-6)
    return {"rtol": rtol, "atol": given.get("atol", 1e-7)}


def test_the_reference_gives_the_stored_outputs(in_scope, tmp_path):
    results = run_folders(list(in_scope), list(in_scope.values()), tmp_path)
    failures = {}
    for (folder, model), got in zip(in_scope.items(), results, strict=True):
        stored = read_outputs(folder / "test_data_set_0", model)
        if problem := mismatch(got, stored, **tolerance(folder, stored)):
            failures[folder.name] = problem
    listed = {name: key for name in failures for key in LEFT if fnmatchcase(name, key)}
    unlisted = [f"{name}: {problem}" for name, problem in failures.items() if name not in listed]
    assert not unlisted, "\n".join(unlisted)
    assert LEFT.keys() - listed.values() == set(), "these pass now"
    assert len(failures) == 37, "docs/operators.md counts them"


def test_a_stored_answer_is_wrong_only_where_its_error_is_named(newest, in_scope):
    results = {folder: judge_stored(folder) for folder in {*newest, *in_scope}}
    verdicts = {folder: result["verdict"] for folder, result in results.items()}
    faulted = {folder.name for folder in verdicts if verdicts[folder] in ("wrong", "refused")}
    assert faulted == ERRORS.keys()
    judged = [verdicts[folder] for folder in in_scope]
    assert "unsupported" not in judged
    assert judged.count("ok") >= 0.95 * len(judged)

    later = [results[f] for f in newest if newest_opset(f) > 25 or "ai_onnx_ml" in f.name]
    assert not any(result["trusted_nodes"] for result in later)
    lacks = [result["message"] for result in later if result["verdict"] == "unsupported"]
    assert all("strings" in lack or "DequantizePacked" in lack for lack in lacks), lacks
    assert sum(result["verdict"] == "ok" for result in later) >= 0.95 * len(later) > 550


def test_onnx_runtime_is_wrong_only_where_that_is_explained(in_scope):
    document = check(*in_scope, "--known", KNOWN_ON_ORT).json
    assert document["errors"] == []
    unexplained = [
        f"{Path(result['model']).name} {result['verdict']} {result.get('message', '')}"
        for result in document["results"]
        if result["verdict"] not in ("ok", "unsupported") and not result["known"]
    ]
    assert not unexplained, "\n".join(unexplained)
    assert document["unmatched_known"] == []
    verdicts = [result["verdict"] for result in document["results"]]
    assert verdicts.count("unsupported") < 0.05 * len(verdicts)
