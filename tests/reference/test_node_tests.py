"""ONNX's own node tests, read from the onnx package."""

import json
import re
from pathlib import Path

import onnx
import pytest
from reference.harness import judge_stored, mismatch, read_outputs, run_folders
from support import check

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
KNOWN_ON_ORT = Path(__file__).parent / "ort-node-tests.known"

RANDOM = {"Bernoulli", "Multinomial"} | {
    f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")
}

FLOAT32_ZEROS = "ok", "it stores float32 rounding errors where the answer is 0"
FLOAT32_TIE = "ok", "a quotient is a tie, which the stored float32 scale tips the other way"
UNROUNDED_LENGTH = "ok", "it aligns corners by the resized length before rounding it down"

# The tests in scope whose stored outputs the reference does not give: the verdict of `check` on
# those outputs, and the reason.
LEFT = {
    "test_dft_inverse": FLOAT32_ZEROS,
    "test_dft_inverse_opset19": FLOAT32_ZEROS,
    "test_dynamicquantizelinear": FLOAT32_TIE,
    "test_dynamicquantizelinear_expanded": FLOAT32_TIE,
    "test_maxunpool_export_with_output_shape": (
        "ok",
        "its indices count in the smallest image; by the text they count in the output",
    ),
    "test_resize_downsample_scales_cubic_align_corners": UNROUNDED_LENGTH,
    "test_resize_downsample_scales_linear_align_corners": UNROUNDED_LENGTH,
    "test_roialign_mode_max": (
        "ok",
        "it stores the largest weighted corner of a sample, not the largest interpolated sample",
    ),
}


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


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
def in_scope():
    models = {path.parent: onnx.load(path) for path in sorted(NODE_TESTS.glob("*/model.onnx"))}
    assert len(models) > 1700
    return {
        folder: model for folder, model in models.items() if not out_of_scope(folder.name, model)
    }


def tolerance(folder):
    """The one that ONNX's test runner uses."""
    own = folder / "data.json"
    given = json.loads(own.read_text()) if own.exists() else {}
    return {"rtol": given.get("rtol", 1e-3), "atol": given.get("atol", 1e-7)}


def test_the_reference_gives_the_stored_outputs(in_scope, tmp_path):
    results = run_folders(list(in_scope), list(in_scope.values()), tmp_path)
    failures = {}
    for (folder, model), got in zip(in_scope.items(), results, strict=True):
        stored = read_outputs(folder / "test_data_set_0", model)
        if problem := mismatch(got, stored, **tolerance(folder)):
            failures[folder.name] = problem
    unlisted = [f"{name}: {problem}" for name, problem in failures.items() if name not in LEFT]
    assert not unlisted, "\n".join(unlisted)
    assert sorted(LEFT.keys() - failures.keys()) == [], "these pass now"
    assert len(failures) <= 0.01 * len(in_scope)


def test_the_outputs_that_are_left_get_their_verdicts():
    verdicts = {name: judge_stored(NODE_TESTS / name)["verdict"] for name in LEFT}
    assert verdicts == {name: verdict for name, (verdict, _) in LEFT.items()}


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
