"""What a nightly job rests on: --baseline, --known, limits on growth, JUnit and git bisect."""

import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from benching import bench, echo_backend
from support import (
    BINARY,
    EXAMPLES,
    adder,
    assert_refused,
    check,
    command_backend,
    ulpine,
    write_model,
)

PAD = EXAMPLES / "pad-maxpool.onnxtxt"
UNFUSED = "ort:disable=Pad_Fusion"
PADS = ["--ops", "Pad,MaxPool", "--count", 40, "--fixed-config"]


def changes(outcome):
    return outcome.code, [result["change"] for result in outcome.results]


def junit_cases(file):
    kinds = ("failure", "error", "skipped")
    cases = ElementTree.parse(file).iter("testcase")
    return [next((kind for kind in kinds if case.find(kind) is not None), "ok") for case in cases]


def test_only_what_the_baseline_does_better_fails_a_check(tmp_path):
    assert changes(check(PAD, "--baseline", "ort")) == (0, ["old"])
    assert changes(check(PAD, "--baseline", UNFUSED)) == (1, ["regression"])
    assert changes(check(PAD, "-b", UNFUSED, "--baseline", "ort")) == (0, ["fixed"])
    assert changes(check(adder(tmp_path), "--baseline", "ort")) == (0, ["none"])
    assert "WRONG (old)" in ulpine("check", PAD, "--baseline", "ort").stdout
    assert "OK (fixed)" in ulpine("check", PAD, "-b", UNFUSED, "--baseline", "ort").stdout


def test_a_lost_feature_is_not_judged_and_one_never_had_is_old(tmp_path):
    lacking = command_backend(tmp_path / "lacking", "sys.exit(77)")
    wrong = command_backend(tmp_path / "wrong", "y = x")
    model = adder(tmp_path)
    assert changes(check(model, "-b", lacking, "--baseline", "ort")) == (3, ["regression"])
    assert changes(check(model, "-b", wrong, "--baseline", lacking)) == (0, ["old"])


def test_a_failure_that_comes_and_goes_is_no_regression(tmp_path):
    model = write_model(tmp_path / "m.onnxtxt", "g (float[2] x) => (float[2] y) {y = Identity(x)}")
    always = echo_backend(tmp_path / "always", "exit 1")
    third = echo_backend(tmp_path / "third", '[ "$calls" != 3 ] || exit 1')
    first = echo_backend(tmp_path / "first", '[ "$calls" != 1 ] || exit 1')
    assert changes(check(model, "-b", always, "--baseline", third)) == (0, ["old"])
    assert changes(check(model, "-b", first, "--baseline", "ort")) == (3, ["flaky"])


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gates") / "campaign"
    findings = ulpine("fuzz", *PADS, "-o", folder, "--json").json["findings"]
    of_pass = {each["id"] for each in findings if each["passes"] == ["Pad_Fusion"]}
    assert len(of_pass) >= 2
    return folder, {each["id"] for each in findings}, of_pass


def fuzz(out, *args):
    return ulpine("fuzz", *PADS, *args, "-o", out, "--json")


def test_a_campaign_fails_on_regressions_alone(tmp_path, campaign):
    same = fuzz(tmp_path / "same", "--baseline", "ort", "--junit", tmp_path / "same.xml")
    assert (same.code, same.json["findings"], same.json["baseline"]["fixed"]) == (0, [], [])
    assert len(same.json["baseline"]["old"]) == same.json["outcomes"]["old"] >= 2
    assert junit_cases(tmp_path / "same.xml") == ["ok"]

    worse = fuzz(tmp_path / "worse", "--baseline", UNFUSED, "--junit", tmp_path / "worse.xml")
    assert (worse.code, {each["id"] for each in worse.json["findings"]}) == (1, campaign[2])
    assert junit_cases(tmp_path / "worse.xml") == ["ok"] + ["failure"] * len(campaign[2])

    better = fuzz(tmp_path / "better", "-b", UNFUSED, "--baseline", "ort")
    (fixed, *_) = better.json["baseline"]["fixed"]
    assert better.code == 0
    assert ulpine("replay", campaign[0], "--test", fixed).code == 1


def test_the_baseline_gets_each_tests_configuration(tmp_path):
    varied = ["--ops", "Pad,MaxPool", "--count", 150, "--baseline", "ort", "-o", tmp_path]
    report = ulpine("fuzz", *varied, "--json").json
    assert report["baseline"]["old"] and not report["baseline"]["fixed"] + report["findings"]


def test_an_old_fault_of_a_pass_does_not_cover_a_new_one(tmp_path, campaign):
    """Both faults are DropAbs's, and so are one finding."""
    source = (EXAMPLES / "tiny_backend.py").read_text()
    faults = {"old": "x * (x.ndim != 1) + abs(x) * (x.ndim == 1)", "new": "x"}
    specs = {}
    for name, fault in faults.items():
        (tmp_path / f"{name}.py").write_text(source.replace("lambda x: x ", f"lambda x: {fault} "))
        specs[name] = f"python:class={tmp_path}/{name}.py,python={sys.executable}"
    flags = ["--ops", "Abs", "--dtypes", "f32", "--nodes", 1, "--tests", "graphs", "--count", 30]
    flags += ["--fixed-config", "-j", 1]
    assert ulpine("fuzz", *flags, "-b", specs["old"], "-o", tmp_path / "known").code == 1
    gate = [*flags, "--known", tmp_path / "known", "--baseline", specs["old"]]
    assert ulpine("fuzz", *gate, "-b", specs["new"], "-o", tmp_path / "tonight").code == 1


def test_a_regression_is_not_reduced_to_an_old_bug(tmp_path):
    """Both get Neg wrong, which an Abs hides for as long as that is right."""
    source = (EXAMPLES / "tiny_backend.py").read_text().replace("np.negative", "np.copy")
    (tmp_path / "new.py").write_text(source)
    (tmp_path / "old.py").write_text(source.replace("lambda x: x ", "np.abs "))
    new, old = (f"python:class={tmp_path}/{x}.py,python={sys.executable}" for x in ("new", "old"))
    flags = ["--ops", "Neg,Abs", "--dtypes", "f32", "--nodes", 2, "--tests", "graphs"]
    flags += ["--count", 40, "--fixed-config", "-j", 1, "-b", new, "--baseline", old]
    findings = ulpine("fuzz", *flags, "-o", tmp_path / "out", "--json").json["findings"]
    assert [each["ops"] for each in findings] == [["Abs"]]


def test_an_entry_rests_on_its_reproducer(tmp_path, campaign):
    folder, ids, of_pass = campaign
    shutil.copytree(folder / "findings", tmp_path / "my bugs")
    known = tmp_path / "known.txt"
    known.write_text("".join(f'"@my bugs/{each}"  # filed\n' for each in sorted(ids)))
    again = fuzz(tmp_path / "again", "--known", known)
    assert again.code == 0 and "unmatched_known" not in again.json
    assert ulpine("replay", folder, "--known", known).code == 0
    assert check(tmp_path / "my bugs", "--known", known).code == 0

    for source in (known, folder):
        mended = ["-b", UNFUSED, "--known", source]
        documents = [
            fuzz(tmp_path / f"mended-{source.name}", *mended).json,
            ulpine("replay", folder, *mended, "--json").json,
        ]
        for document in documents:
            assert {
                each["entry"].strip('"')[-10:] for each in document["unmatched_known"]
            } == of_pass
    assert "passes now, so remove it" in ulpine("replay", folder, *mended).stdout

    known.write_text("@gone\n")
    assert_refused(fuzz(tmp_path / "never", "--known", known), "known.txt:1", "gone")


def test_replay_tells_regressions_and_shows_culprits(tmp_path, campaign):
    folder, ids, of_pass = campaign
    assert ulpine("replay", folder, "--baseline", "ort").code == 0
    outcome = ulpine("replay", folder, "--baseline", UNFUSED, "--json", "--junit", tmp_path / "j")
    new = [each for each in outcome.results if each["change"] == "regression"]
    assert (outcome.code, {each["id"] for each in new}) == (1, of_pass)
    assert (new[0]["ops"], new[0]["passes"]) == (["MaxPool", "Pad"], ["Pad_Fusion"])
    assert junit_cases(tmp_path / "j").count("failure") == len(of_pass)
    row = r"MaxPool Pad +Pad_Fusion +Pad should be smaller than kernel\.$"
    assert re.search(row, ulpine("replay", folder).stdout, re.MULTILINE)


def test_campaigns_of_different_seeds_merge(tmp_path, campaign):
    other = fuzz(tmp_path / "1", "--seed", 1).json
    third = fuzz(tmp_path / "2", "--seed", 2).json
    ulpine("merge", campaign[0], tmp_path / "1", "-o", tmp_path / "two")
    merged = ulpine("merge", tmp_path / "two", tmp_path / "2", "-o", tmp_path / "all", "--json")
    found = {each["id"] for each in other["findings"] + third["findings"]} | campaign[1]
    assert (merged.json["tests"], {each["id"] for each in merged.json["findings"]}) == (120, found)
    replayed = ulpine("replay", tmp_path / "all", "--all-tests", "--json").json
    assert replayed["replayed"] == 120
    assert all(each["was"] == each["verdict"] for each in replayed["results"])
    for finding in merged.json["findings"]:
        assert ulpine("replay", tmp_path / "all", "--test", finding["first_test"]).code == 1


@pytest.fixture
def identity(tmp_path):
    return write_model(
        tmp_path / "same.onnxtxt", "g (float[2] x) => (float[2] y) {y = Identity(x)}"
    )


def raced(model, tested, baseline, *args):
    flags = ["-b", tested, "--baseline", baseline, "--benchmark-min-time", 0.001, *args]
    outcome = ulpine("bench", model, *flags, "--json")
    return outcome.code, outcome.json["comparison"]["changes"][0]["speed"]


def test_a_race_tells_slower_from_same_from_unknown(tmp_path, identity):
    """These commands state their own times, so nothing here is timed."""
    usual = echo_backend(tmp_path / "usual", seconds="0.1")
    slower = echo_backend(tmp_path / "slower", seconds="0.11")
    erratic = echo_backend(tmp_path / "erratic", seconds="0.$((calls / 5 % 3 * 12 + 3))e-0")
    limit = ["--max-slowdown", "5%"]
    assert raced(identity, usual, usual, *limit) == (0, "same")
    assert raced(identity, slower, usual, *limit, "--junit", tmp_path / "j") == (1, "slower")
    assert junit_cases(tmp_path / "j") == ["ok", "failure"]
    assert raced(identity, slower, usual, "--max-slowdown", "20%") == (0, "slower")
    assert raced(identity, slower, usual) == (0, "slower")
    assert raced(identity, usual, slower, *limit) == (0, "faster")
    assert raced(identity, erratic, echo_backend(tmp_path / "mean", seconds="0.23"), *limit) == (
        3,
        "unknown",
    )


def test_limits_hold_against_stored_results_of_a_build_elsewhere(tmp_path, identity):
    bench(identity, "-b", echo_backend(tmp_path / "v1", seconds="0.1"), "-o", tmp_path / "old")
    gate = ["--compare", tmp_path / "old", "--max-slowdown", "10%"]
    assert bench(identity, "-b", echo_backend(tmp_path / "v2", seconds="0.1"), *gate).code == 0
    slower = bench(identity, "-b", echo_backend(tmp_path / "v3", seconds="0.4"), *gate)
    assert (slower.code, slower.json["gates"][0]["passed"]) == (1, False)
    assert bench(adder(tmp_path), *gate).code == 3
    assert_refused(bench(identity, "--max-slowdown", "10%"), "--baseline or --compare")
    assert_refused(bench(identity, *gate[:3], "10"), "such as 10%")


def test_memory_and_error_have_limits(tmp_path):
    model = EXAMPLES / "convolutions.onnxtxt"
    bench(model, "--verify", "--random-inputs", "-o", tmp_path)
    stored = json.loads((tmp_path / "bench.json").read_text())
    entry = stored["benchmarks"][0]
    entry["metrics"]["peak_memory_bytes"] //= 2
    entry["outputs"][0]["rms_error"] /= 2
    (tmp_path / "half.json").write_text(json.dumps(stored))
    for flag in ("--max-memory-growth", "--max-error-growth"):
        for old, status in (("bench.json", 0), ("half.json", 1)):
            flags = ["--random-inputs", "--compare", tmp_path / old, flag, "50%"]
            assert bench(model, *flags).code == status, (flag, old)


def test_an_old_or_known_failure_does_not_end_a_suite(tmp_path):
    (tmp_path / "known.txt").write_text("pad-maxpool ort wrong\n")
    for excuse in (["--baseline", "ort"], ["--known", tmp_path / "known.txt"]):
        flags = ["--verify", "--random-inputs", "--benchmark-min-time", 0.001, *excuse, "--json"]
        outcome = ulpine("bench", PAD, adder(tmp_path), *flags)
        assert (outcome.code, outcome.json["not_run"]) == (0, 0)


def test_git_bisect_skips_a_commit_that_cannot_be_judged(tmp_path):
    def git(*words):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@t", *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    model = adder(tmp_path)
    git("init")
    bodies = [
        "y = x + 1.5",
        "y = x + 1.5 ",
        "sys.exit(77)",
        "sys.exit(127)",
        "y = 1.5 + x",
        "y = x",
    ]
    for number, body in enumerate([*bodies, "y = +x"]):
        spec = command_backend(tmp_path / "compiler", body)
        git("add", "compiler")
        git("commit", "-m", f"change {number}")
    git("bisect", "start", "HEAD", "HEAD~6")
    found = git("bisect", "run", BINARY, "check", model, "-b", spec, "--git-bisect")
    assert re.search(r"is the first bad commit.*change 5", found, re.DOTALL), found
    mistyped = [BINARY, "check", model, "--baseline", "otr", "--git-bisect"]
    assert subprocess.run(mistyped, capture_output=True).returncode == 125


def test_the_nightly_workflow_runs(tmp_path):
    """Tonight's build and the last release are one here, so all passes."""
    text = (EXAMPLES / "nightly.yml").read_text()
    commands = [" ".join(each.split()) for each in re.findall(r"run: >\n((?: {10}.*\n)+)", text)]
    assert len(commands) == 4
    (tmp_path / "models").mkdir()
    shutil.copy(EXAMPLES / "affine.onnxtxt", tmp_path / "models")
    (tmp_path / "known.txt").write_text("# nothing yet\n")
    settings = {"NEW": "ort", "OLD": "ort", "SECONDS_TO_FUZZ": "0.5", "GITHUB_RUN_ID": "7"}
    settings |= {"GITHUB_SHA": "abc", "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    for command in commands:
        if " bench " in command:  # no timed test
            command = command.replace("--max-slowdown 10%", "--benchmark-min-time 0.001")
        done = subprocess.run(["bash", "-c", command], cwd=tmp_path, env=os.environ | settings)
        assert done.returncode == 0, command
    assert len(list(tmp_path.glob("out/*.xml"))) == 3


def test_a_broken_baseline_or_a_lost_feature_does_not_pass(tmp_path):
    flags = ["--ops", "Neg", "--dtypes", "f32", "--tests", "graphs", "--count", 3, "--json"]
    broken = command_backend(tmp_path / "broken", "sys.exit(1)")
    flags += ["--junit", tmp_path / "j"]
    outcome = ulpine("fuzz", *flags, "--baseline", broken, "-o", tmp_path / "a")
    assert outcome.code == 3 and "may be broken" in outcome.stderr
    assert junit_cases(tmp_path / "j") == ["skipped"]
    outcome = check(PAD, "--baseline", broken)
    assert outcome.code == 3 and "gave no outputs" in outcome.stderr
    assert changes(check(PAD, "-b", broken, "--baseline", broken)) == (0, ["old"])
    lacking = command_backend(tmp_path / "lacking", "sys.exit(77)")
    outcome = ulpine("fuzz", *flags, "-b", lacking, "--baseline", "ort", "-o", tmp_path / "b")
    assert (outcome.code, outcome.json["baseline"]["lost"]) == (3, [0, 1, 2])


def test_a_failure_during_the_race_counts(tmp_path, identity):
    usual = echo_backend(tmp_path / "usual", seconds="0.1")
    for side, status in (("tested", 1), ("baseline", 3)):
        dying = echo_backend(tmp_path / side, '[ "$calls" -lt 9 ] || exit 1', seconds="0.1")
        pair = (dying, usual) if side == "tested" else (usual, dying)
        assert raced(identity, *pair, "--max-slowdown", "5%") == (status, "unknown")


def test_a_crash_has_a_stack_trace(tmp_path):
    """ONNX Runtime divides by the size of an empty axis."""
    graph = """g (float[1,0,2] a, float[0,1] b) => (float[0,2,1,1] y) {
      y = Einsum <equation = "ijk,jl->jkil"> (a, b) }"""
    result = check(write_model(tmp_path / "empty.onnxtxt", graph)).result
    assert result["verdict"] == "crash"
    assert re.search(r"innermost first:\n(.*\n)*.*Einsum", result["last_output"]), result

    (tmp_path / "dies.py").write_text("import os\nclass A:\n def compile(self, m): os.abort()\n")
    spec = f"python:class={tmp_path}/dies.py,python={sys.executable}"
    assert 'dies.py", line 3 in compile' in check(PAD, "-b", spec).result["last_output"]


def test_a_long_message_is_cut_to_its_point(tmp_path):
    point = "Type 'tensor(int32)' of input parameter (w) of operator (QuantizeLinear) is invalid."
    (tmp_path / "fails.py").write_text(
        f'class A:\n def compile(self, m): raise Exception("An invalid model. Type Error: {point}")'
    )
    spec = f"python:class={tmp_path}/fails.py,python={sys.executable}"
    flags = ["--ops", "Neg", "--nodes", 1, "--tests", "graphs", "--count", 1, "-o", tmp_path / "o"]
    table = ulpine("fuzz", *flags, "-b", spec).stdout
    assert "Type 'tensor(int32)' of input parameter" in table
