"""The cases with known answers, and the examples, on the real ONNX Runtime."""

import json

import numpy as np
import pytest
from support import CASES, EXAMPLES, check, load_numbered, ulpine

ABOUT = {path.parent.name: json.loads(path.read_text()) for path in CASES.glob("*/case.json")}
PROCESSOR_DEPENDENT = {"int64-max-above-2p31", "int64-sign-above-2p31", "erf-nan"}
# Rounding decides their discrete answer, or leaves no digit of it.
HIDDEN_BY_ROUNDING = {"argmax-tie", "floor-reciprocal", "sum-order"}


def names(*kinds):
    return sorted(name for name, about in ABOUT.items() if about["kind"] in kinds)


def runtime_is_right(name, folder):
    assert ulpine("run", CASES / name, "-b", "ort", "-o", folder).code == 0
    got, correct = load_numbered(folder)[0], load_numbered(CASES / name)[0]
    return np.allclose(got, correct, rtol=1e-6 if got.dtype.kind == "f" else 0, equal_nan=True)


@pytest.mark.parametrize("name", names("wrong", "error"))
def test_a_fault_gets_its_verdict(name, tmp_path):
    outcome = check(CASES / name)
    if name in PROCESSOR_DEPENDENT and runtime_is_right(name, tmp_path):
        assert (outcome.code, outcome.verdicts) == (0, ["ok"])
    else:
        assert (outcome.code, outcome.verdicts) == (1, [ABOUT[name]["kind"]])


@pytest.mark.parametrize(
    "name", [name for name in names("wrong", "error") if ABOUT[name]["culprit"] != "kernel"]
)
def test_a_fault_goes_with_its_culprit(name):
    cured = "ort:disable=" + "+".join(ABOUT[name]["culprit"])
    assert check(CASES / name, "-b", cured, "-b", "ort:opt=none").verdicts == ["ok", "ok"]


@pytest.mark.parametrize("name", names("noise", "reported"))
def test_a_right_answer_raises_no_alarm(name):
    outcome = check(CASES / name)
    allowed = [(0, "ok")] + ([(3, "inconclusive")] if name in HIDDEN_BY_ROUNDING else [])
    assert (outcome.code, outcome.result["verdict"]) in allowed


def test_the_reference_gives_every_stored_answer(tmp_path):
    assert ulpine("run", CASES, "-o", tmp_path).code == 0
    for name, about in ABOUT.items():
        got, correct = load_numbered(tmp_path / name)[0], load_numbered(CASES / name)[0]
        assert (got.dtype, got.shape) == (correct.dtype, correct.shape), name
        if got.dtype.kind == "f":
            scale = np.abs(correct[np.isfinite(correct)]).max()
            slack = 4 * np.finfo(got.dtype).eps * scale
            np.testing.assert_allclose(got, correct, rtol=0, atol=slack, err_msg=name)
        else:
            np.testing.assert_array_equal(got, correct, err_msg=f"{name}: {about['what']}")


def test_the_examples_do_as_their_comments_say():
    assert check(EXAMPLES / "attention.onnxtxt").verdicts == ["ok"]
    pooling = EXAMPLES / "pad-maxpool.onnxtxt"
    assert check(pooling, "-b", "ort", "-b", "ort:disable=Pad_Fusion").verdicts == ["wrong", "ok"]
    cancellation = EXAMPLES / "cancellation.onnxtxt"
    assert check(cancellation).verdicts == ["ok"]
    assert check(cancellation, "--atol", "1e-6", "--rtol", "1e-5").verdicts == ["wrong"]
