"""`check` as a CI job: many models, --known and --junit."""

import os
import shutil
from xml.etree import ElementTree

import pytest
from support import CASES, adder, assert_refused, check, ulpine, write_model


@pytest.fixture
def suite(tmp_path):
    """One model each that is ok, wrong, an error and unsupported, at several depths."""
    folder = tmp_path / "suite"
    adder(folder, "a-fine.onnxtxt")
    shutil.copytree(CASES / "pad-maxpool-negative", folder / "b wrong")
    shutil.copytree(CASES / "relu-clip-double", folder / "c" / "error")
    write_model(folder / "d.onnxtxt", "g (string[2] x) => (string[2] y) { y = Identity(x) }")
    return folder


def with_known(suite, text, *flags):
    known = suite.parent / "known.txt"
    known.write_bytes(text if isinstance(text, bytes) else text.encode())
    return ulpine("check", suite, "--known", known, *flags)


def test_a_folder_stands_for_the_models_below_it(suite):
    os.symlink(suite, suite / "c" / "loop")
    outcome = check(suite)
    assert [(os.path.relpath(r["model"], suite), r["verdict"]) for r in outcome.results] == [
        ("a-fine.onnxtxt", "ok"),
        ("b wrong", "wrong"),
        ("c/error", "error"),
        ("d.onnxtxt", "unsupported"),
    ]
    assert outcome.code == 1
    assert check(suite / "a-fine.onnxtxt", suite / "d.onnxtxt").code == 3


def test_the_order_does_not_depend_on_jobs():
    def verdicts(jobs):
        return [(r["model"], r["verdict"]) for r in check(CASES, "-j", jobs).results]

    assert verdicts(1) == verdicts(4) == sorted(verdicts(2))


def test_a_bad_model_does_not_stop_the_rest(suite):
    (suite / "aa.onnx").write_text("not a model")
    outcome = check(suite)
    assert_refused(outcome, "aa.onnx")
    assert outcome.verdicts == ["ok", "wrong", "error", "unsupported"]
    first_line = ulpine("check", suite).stdout.splitlines()[0]
    assert first_line == "BAD INPUT  5 models: 1 refused, 1 error, 1 wrong, 1 unsupported, 1 ok"


def test_known_deviations_do_not_fail_the_job(suite):
    text = '# accepted\n\n"b wrong" ort wrong  # Pad_Fusion\nc/* ort*\n*.onnxtxt * unsupported\n'
    outcome = with_known(suite, text, "--json")
    assert (outcome.code, outcome.json["unmatched_known"]) == (0, [])
    assert [result["known"] for result in outcome.results] == [False, True, True, True]
    assert outcome.verdicts[1] == "wrong"
    pasted = text.replace(" ort", "\xa0ort")
    for saved in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16"), pasted):
        assert with_known(suite, saved).code == 0


@pytest.mark.parametrize("entry", ["b* ort error", "b* tvm", "b* ort:opt=none", "wrong"])
def test_an_entry_for_something_else_hides_nothing(suite, entry):
    outcome = with_known(suite, f"error\nd.onnxtxt\n{entry}\n")
    assert outcome.code == 1
    assert f"known.txt:3 no longer matches: {entry}\n" in outcome.stdout


def test_an_entry_for_a_model_that_is_ok_is_pointed_out(suite):
    outcome = with_known(suite, "*\na-fine.onnxtxt\n", "--json")
    assert outcome.code == 0
    assert outcome.json["unmatched_known"] == [{"line": 2, "entry": "a-fine.onnxtxt"}]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("m ort wrnog", "wrong?"), ("m otr", "otr"), ('"m ort', "quote"), ("m ort wrong x", "three")],
)
def test_a_bad_line_is_named(suite, line, cause):
    assert_refused(with_known(suite, f"\n{line}\n"), "known.txt:2", cause)


def test_junit_has_a_case_for_each_model(suite):
    (suite / "e.onnx").write_text("not a model")
    report = suite.parent / "new" / "report.xml"
    with_known(suite, "error\n", "--junit", report)
    (tests,) = ElementTree.parse(report).getroot()
    counts = [tests.get(key) for key in ("tests", "failures", "errors", "skipped")]
    assert counts == ["5", "1", "1", "2"]
    assert [case[0].tag for case in tests] == [
        "system-out",
        "failure",
        "skipped",
        "skipped",
        "error",
    ]
    assert (tests[1].get("classname"), tests[1][0].get("type")) == ("ort", "wrong")
    assert "worst at" in tests[1][0].text


def test_junit_replaces_only_a_report(tmp_path):
    model = adder(tmp_path)
    assert_refused(check(model, "--junit", model), model, "not a JUnit report")
    assert_refused(check(model, "--junit", tmp_path), tmp_path, "directory")
    for _ in range(2):
        assert check(model, "--junit", tmp_path / "report.xml").code == 0
