"""fuzz, merge and replay, on the real ONNX Runtime."""

import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy_backend
import pytest
from faulty import CRASHES_ON_SIN, SIN_IS_COS, planted_backend
from support import BINARY, EXAMPLES, ROOT, assert_refused, check, ulpine, write_model

COUNT = 700  # past the second round, so that some tests vary earlier ones
# The runtime has faults with these, and none that reads stray memory and so comes and goes.
STEADY = ["--ops", "Relu,Clip,Div,Mul,Add,Cast,Identity,Transpose"]
TRIGONOMETRY = ["--ops", "sin,Neg", "--dtypes", "f32", "--nodes", 3, "--tests", "graphs"]
# Like WebGPU's cache of shaders, it is right only on the first model that a process sees.
STALE_CACHE = """\
from onnx.reference import ReferenceEvaluator
class Stale:
    seen = set()
    def compile(self, model):
        self.seen.add(model.read_bytes())
        session, gain = ReferenceEvaluator(str(model)), min(len(self.seen), 2)
        return lambda inputs: [y * y.dtype.type(gain) for y in session.run(None, inputs)]
"""


def fuzz(*args, out):
    return ulpine("fuzz", *args, "-o", out, "--json")


def rows(folder, query="SELECT number, parent, backend, outcome, checksum, finding FROM tests"):
    with closing(sqlite3.connect(folder / "campaign.db", timeout=60)) as database:
        return database.execute(query).fetchall()


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    outcome = fuzz(*STEADY, "--count", COUNT, out=folder)
    assert outcome.code == 1, outcome
    return folder, outcome.json


def test_findings_are_distinct_reduced_and_fail_without_ulpine(campaign):
    folder, report = campaign
    assert report["tests"] == sum(report["outcomes"].values()) == COUNT
    assert report["backend_seconds"] > 0 and report["outcomes"]["ok"] > COUNT / 2
    findings = report["findings"]
    assert len({each["id"] for each in findings}) == len(findings) >= 2
    assert check(*(folder / each["path"] for each in findings)).verdicts == [
        each["verdict"] for each in findings
    ]
    fused = next(each for each in findings if each["passes"] and each["verdict"] == "wrong")
    ir = (folder / fused["path"] / "report.md").read_text().partition("## The compiler's IR")[2]
    assert "optimised.onnx" in ir and "ir_version" in ir
    repro = folder / findings[0]["path"] / "repro.py"
    assert subprocess.run([sys.executable, repro], capture_output=True).returncode not in (0, 125)


def test_findings_of_one_cause_share_a_bug_and_silent_ones_come_first(tmp_path):
    """ONNX Runtime's reductions misshape empty tensors in many ways, and its Min loses 32 bits."""
    ops = "ReduceSum,ReduceMax,ReduceMean,ReduceL1,Min"
    flags = [
        "--ops",
        ops,
        "--dtypes",
        "f32,i64",
        "--nodes",
        2,
        "--tests",
        "graphs",
        "--count",
        1500,
    ]
    report = fuzz(*flags, "--fixed-config", out=tmp_path).json
    classes = [bug["class"] for bug in report["bugs"]]
    assert classes[0] == "silent" and classes[-1] == "corner"
    assert "Wrong int64 values from Min" in [bug["title"] for bug in report["bugs"]]
    (empty,) = [each for each in report["findings"] if "empty tensor" in each["title"]]
    assert empty["title"].startswith("Wrong shape from Reduce") and empty["tests"] > 5
    heading = (tmp_path / empty["path"] / "report.md").read_text().splitlines()[0]
    assert heading.replace("`", "") == "# " + empty["title"]
    listed = {(bug["id"], id) for bug in report["bugs"] for id in bug["findings"]}
    assert listed == {(each["bug"], each["id"]) for each in report["findings"]}


def test_a_setting_that_trades_accuracy_is_set_apart(tmp_path):
    flags = ["--ops", "DequantizeLinear,MatMul", "--tests", "near-misses", "--count", 60]
    bugs = fuzz(*flags, "--fixed-config", out=tmp_path).json["bugs"]
    assert "known-cause" in [bug["class"] for bug in bugs]


def test_an_error_that_admits_a_gap_is_set_apart(tmp_path):
    flags = ["--ops", "Abs,Neg", "--dtypes", "f32", "--nodes", 1, "--tests", "graphs", "--count", 6]
    bugs = fuzz(*flags, "-b", numpy_backend.backend("Unfinished"), out=tmp_path).json["bugs"]
    assert [bug["class"] for bug in bugs] == ["loud", "missing-feature"]
    assert "Abs is not implemented" in bugs[1]["title"]


def test_replay_says_in_which_version_a_bug_began_and_ended(tmp_path):
    specs = []
    for name, fault in (("old", ""), ("faulty", SIN_IS_COS), ("new", "")):
        (tmp_path / name).mkdir()
        specs.append(planted_backend(tmp_path / name, fault))
    (bug,) = fuzz(*TRIGONOMETRY, "-b", specs[1], "--count", 2, out=tmp_path / "o").json["bugs"]
    outcome = ulpine("replay", tmp_path / "o", *(f"--backend={spec}" for spec in specs), "--json")
    assert (outcome.code, outcome.verdicts) == (1, ["ok", "wrong", "ok"])
    (history,) = outcome.json["history"]
    assert (history["bug"], history["fails"]) == (bug["id"], [False, True, False])
    assert [history["began"], history["ended"]] == outcome.json["versions"][1:]
    unlike = ulpine("replay", tmp_path / "o", "-b", "ort", "-b", specs[1], "--json")
    assert unlike.verdicts == ["ok", "wrong"] and "history" not in unlike.json


def test_a_part_of_a_corpus_shows_a_fault_that_the_whole_model_hides(tmp_path):
    """The Pad is fused, wrongly, only if it has no other reader."""
    graph = """g (float[1,64,56,56] private) => (y, z) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
      p = Pad(private, pads)  y = MaxPool<kernel_shape = [2, 2]>(p)  z = Neg(p) }"""
    (corpus := tmp_path / "corpus").mkdir()
    assert check(write_model(corpus / "net.onnxtxt", graph, opset=17)).verdicts == ["ok"]
    (corpus / "damaged.onnx").write_text("no model")
    flags = ["--corpus", corpus, "--tests", "near-misses", "--fixed-config", "--count", 300]
    outcome = fuzz(*flags, out=tmp_path / "out")
    assert "1 of the corpus's 2 models" in outcome.stderr and "damaged.onnx" in outcome.stderr
    fused = next(each for each in outcome.json["findings"] if each["passes"] == ["Pad_Fusion"])
    assert "private" not in (tmp_path / "out" / fused["path"] / "report.md").read_text()
    assert ulpine("replay", tmp_path / "out", "--test", fused["first_test"]).code == 1
    write_model(corpus / "net.onnxtxt", graph.replace("Neg", "Abs"), opset=17)
    assert_refused(fuzz(*flags, out=tmp_path / "out"), "corpus")
    (corpus / "net.onnxtxt").unlink()
    assert_refused(fuzz(*flags, out=tmp_path / "other"), "no model to use")


def test_fused_blocks_are_judged_and_made_again(tmp_path):
    report = fuzz("--tests", "fused", "--fixed-config", "--count", 12, out=tmp_path / "o").json
    assert report["outcomes"]["ok"] >= 9
    ulpine("replay", tmp_path / "o", "--test", 3, "-o", tmp_path / "case")
    assert b"com.microsoft" in (tmp_path / "case/model.onnx").read_bytes()


def test_a_read_of_stray_memory_is_reduced_and_blames_no_pass(tmp_path):
    """ONNX Runtime leaves the product of an empty matrix and an empty vector unwritten."""
    graph = """g (int32[8,0] a, int32[0] b) => (int32[8] y) {
      c = Neg(a)  p = MatMul(c, b)  y = Abs(p) }"""
    seed = write_model(tmp_path / "empty.onnxtxt", graph)
    assert check(seed, "-b", "ort:poison=on").verdicts == ["wrong"]
    # Earlier models leave their values on the heap.
    flags = ["--ops", "MatMul,Neg,Abs", "--dtypes", "i32", "--tests", "graphs", "--fixed-config"]
    findings = fuzz(*flags, "--count", 500, out=tmp_path / "hunt").json["findings"]
    stray = [each for each in findings if "poison=on" in each["backend"]]
    assert [(each["ops"], each["passes"]) for each in stray] == [(["MatMul"], [])]
    repro = tmp_path / "hunt" / stray[0]["path"] / "repro.py"
    assert subprocess.run([sys.executable, repro], capture_output=True).returncode == 1


def test_a_wrong_shape_is_the_finding_and_not_the_error_after_it(tmp_path):
    """With SAME padding, ONNX Runtime's pools forget their dilations."""
    graph = """g (float[1,1,5] x) => (float[5] y) <int64[1] five = {5}> {
      p = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [2], dilations = [2]>(x)
      y = Reshape(p, five) }"""
    seed = write_model(tmp_path / "pool.onnxtxt", graph)
    assert check(seed).verdicts == ["error"]
    findings = fuzz("--from", seed, "--count", 1, out=tmp_path / "hunt").json["findings"]
    assert [(each["verdict"], each["ops"]) for each in findings] == [("wrong", ["MaxPool"])]


def test_a_type_that_is_narrowed_everywhere_is_one_finding(tmp_path, need_backend):
    """On a processor, OpenVINO computes float64 in float32."""
    need_backend("openvino")
    flags = ["--ops", "Neg,Sin,Exp,Add", "--dtypes", "f64", "--nodes", 1, "--tests", "graphs"]
    report = fuzz("-b", "openvino", *flags, "--fixed-config", "--count", 8, out=tmp_path).json
    assert report["outcomes"]["wrong"] >= 4
    assert [each["ops"] for each in report["findings"]] == [["Unsqueeze"]]


def test_a_campaign_is_not_known_to_itself(campaign):
    folder = campaign[0]
    assert_refused(fuzz(*STEADY, "--count", COUNT, "--known", folder, out=folder), "own folder")


def test_replay_goes_on_without_a_deleted_finding(campaign, tmp_path):
    folder = shutil.copytree(campaign[0], tmp_path / "copy")
    gone, *rest = campaign[1]["findings"]
    shutil.rmtree(folder / gone["path"])
    outcome = ulpine("replay", folder, "--json")
    assert [each["id"] for each in outcome.results] == [each["id"] for each in rest]
    assert gone["id"] in outcome.stderr


def test_mutants_that_do_not_run_are_listed(tmp_path):
    flags = ["--compiler_name", "command", "--compiler_path", "/bin/false", "--save_freq", 1]
    fuzz("--seed_model_path", EXAMPLES / "affine.onnxtxt", "--count", 2, *flags, out=tmp_path)
    assert (tmp_path / "compile_failures.txt").read_text() == "1 error\n2 error\n"


def test_configurations_vary_and_feedback_steers(campaign):
    tests = rows(campaign[0])
    assert {"ort", "ort:opt=basic"} <= {backend for _, _, backend, *_ in tests}
    kept = {number for (number,) in rows(campaign[0], "SELECT number FROM tests WHERE kept")}
    parents = {parent for _, parent, *_ in tests if parent >= 0}
    assert parents and parents <= kept


def test_a_killed_campaign_ends_as_an_undisturbed_one(campaign, tmp_path):
    command = [BINARY, "fuzz", *STEADY, "--count", str(COUNT), "-j", "1", "-o", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("findings/*/report.md")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGSTOP)
        try:
            assert_refused(fuzz(*STEADY, "--count", COUNT, out=tmp_path), "another ulpine")
        finally:
            process.kill()
    assert len(rows(tmp_path)) < COUNT
    fuzz(*STEADY, "--count", COUNT, "-j", 3, out=tmp_path)
    assert rows(tmp_path) == rows(campaign[0])


def test_a_campaign_that_cannot_write_goes_on_later(tmp_path):
    flags = [*TRIGONOMETRY, "--count", 2000]

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000))

    command = [BINARY, "fuzz", *map(str, flags), "-o", tmp_path]
    full = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True)
    assert full.returncode == 2 and "campaign.db" in full.stderr
    before = rows(tmp_path)
    assert fuzz(*flags, out=tmp_path).json["outcomes"] == {"ok": 2000}
    assert before and rows(tmp_path)[: len(before)] == before


def test_known_findings_do_not_fail_a_later_campaign(campaign, tmp_path):
    outcome = fuzz(*STEADY, "--count", 500, "--known", campaign[0], out=tmp_path)
    findings = outcome.json["findings"]
    assert outcome.code == 0 and findings and all(each["known"] for each in findings)
    assert (tmp_path / findings[0]["path"] / "model.onnx").exists()


def test_shards_merge_into_the_whole(tmp_path):
    flags = [*STEADY, "--count", 300, "--tests", "near-misses"]
    whole = fuzz(*flags, out=tmp_path / "whole").json
    for shard in (1, 2):
        fuzz(*flags, "--shard", f"{shard}/2", out=tmp_path / str(shard))
    merged = ulpine("merge", tmp_path / "1", tmp_path / "2", "-o", tmp_path / "all", "--json").json
    assert [row[:5] for row in rows(tmp_path / "all")] == [
        row[:5] for row in rows(tmp_path / "whole")
    ]
    assert merged["outcomes"] == whole["outcomes"] and merged["findings"]
    assert ulpine("replay", tmp_path / "all").code == 1

    assert_refused(ulpine("merge", tmp_path / "1", tmp_path / "1", "-o", tmp_path / "x"), "test 0")
    assert_refused(
        ulpine("merge", tmp_path / "1", tmp_path / "whole", "-o", tmp_path / "x"), "shard"
    )
    assert not (tmp_path / "x").exists()


def test_replay_says_what_is_fixed(campaign):
    folder, report = campaign
    again = ulpine("replay", folder, "--json")
    assert again.code == 1 and not any(each["fixed"] for each in again.results)
    plain = ulpine("replay", folder, "-b", "ort:opt=none", "--json").results
    fixed = {each["id"] for each in plain if each["fixed"]}
    by_pass = [each for each in report["findings"] if each["passes"]]
    assert fixed & {each["id"] for each in by_pass}
    one = ulpine("replay", folder / by_pass[0]["path"], "--json").result
    assert (one["id"], one["was"]) == (by_pass[0]["id"], by_pass[0]["verdict"])


def test_any_test_is_made_again(campaign, tmp_path):
    folder, _ = campaign
    tests = rows(folder)
    varied = next(row for row in tests if row[1] >= 0)
    result = ulpine("replay", folder, "--test", varied[0], "-o", tmp_path, "--json").result
    assert (result["backend"], result["verdict"]) == varied[2:4]
    assert varied[3] in check(tmp_path).verdicts
    everything = ulpine("replay", folder, "--all-tests", "--json").results
    failing = {int(each["id"]): each["verdict"] for each in everything}
    assert all(failing[number] == outcome for number, _, _, outcome, _, id in tests if id)


@pytest.mark.parametrize(("fault", "verdict"), [(SIN_IS_COS, "wrong"), (CRASHES_ON_SIN, "crash")])
def test_duplicates_make_one_finding(fault, verdict, tmp_path):
    backend = planted_backend(tmp_path, fault)
    (finding,) = fuzz(*TRIGONOMETRY, "-b", backend, "--count", 12, out=tmp_path / "o").json[
        "findings"
    ]
    assert (finding["verdict"], finding["ops"]) == (verdict, ["Sin"]) and finding["tests"] > 1


def test_a_failure_that_does_not_come_again_is_no_finding(tmp_path):
    backend = planted_backend(tmp_path, '[ "$calls" = 1 ] && exit 1')
    outcome = fuzz(*TRIGONOMETRY, "-b", backend, "--count", 2, "-j", 1, out=tmp_path / "o")
    assert (outcome.code, outcome.json["outcomes"]) == (0, {"ok": 1, "unconfirmed": 1})


def test_nor_is_one_that_needs_an_earlier_model_in_its_process(tmp_path):
    (tmp_path / "stale.py").write_text(STALE_CACHE)
    backend = f"python:class={tmp_path}/stale.py,python={sys.executable}"
    outcome = fuzz(*TRIGONOMETRY, "-b", backend, "--count", 2, "-j", 1, out=tmp_path / "o")
    assert (outcome.code, outcome.json["outcomes"]) == (0, {"ok": 1, "unconfirmed": 1})


def test_mutants_under_mt_dlcomps_flags(tmp_path):
    flags = ["--seed_model_path", EXAMPLES / "attention.onnxtxt", "--compiler_name", "onnx"]
    flags += ["--mutation_method", "hybrid", "--mutation_times", 12, "--seed_number", 3]
    outcome = fuzz(*flags, out=tmp_path)
    assert (outcome.code, outcome.json["outcomes"]) == (0, {"ok": 12})
    lines = [line.split("$$$") for line in (tmp_path / "output_diff.txt").read_text().splitlines()]
    assert [int(line[0]) for line in lines] == list(range(1, 13))
    for _, apart, _, seed, mutant, *relative in lines:
        assert float(apart) == abs(float(seed) - float(mutant)) < 1e-4 and len(relative) == 4
    assert ulpine("replay", tmp_path, "--err_model_id", 12, "--json").verdicts == ["ok"]


def test_a_store_of_format_1_opens(tmp_path):
    fixture = ROOT / "tests/tools/campaign/format-1"
    shutil.copytree(fixture, tmp_path / "old")
    with closing(sqlite3.connect(tmp_path / "old/campaign.db")) as database:
        database.executescript((fixture / "campaign.sql").read_text())
    result = ulpine("replay", tmp_path / "old", "--json").result
    assert (result["was"], result["verdict"]) == ("wrong", "wrong")
    merged = ulpine("merge", tmp_path / "old", "-o", tmp_path / "new", "--json").json
    assert merged["tests"] == len(rows(tmp_path / "old")) > 1
    assert [bug["id"] for bug in merged["bugs"]] == [result["id"]]


def test_other_settings_and_other_files_are_refused(campaign, tmp_path):
    assert_refused(fuzz(*STEADY, "--count", COUNT, "--seed", 1, out=campaign[0]), "seed")
    (tmp_path / "campaign.db").write_text("my notes" * 100)
    assert_refused(fuzz("--count", 1, out=tmp_path), "campaign.db")
    assert (tmp_path / "campaign.db").read_text() == "my notes" * 100

    newer = shutil.copytree(campaign[0], tmp_path / "newer")
    rows(newer, "PRAGMA user_version = 2")
    assert_refused(ulpine("replay", newer), "format 2")
    assert json.dumps(rows(newer)) == json.dumps(rows(campaign[0]))


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ([], "--time"),
        (["--count", 1, "--ops", "Convv"], "Conv?"),
        (["--count", 1, "--dtypes", "f31"], "f31"),
        (["--count", 1, "--shard", "0/2"], "from 1"),
        (["--count", 1, "--corpus", "nowhere"], "nowhere"),
        (["--count", 1, "--corpus", EXAMPLES, "--tests", "graphs"], "--corpus"),
        (["--count", 1, "--tests", "fused", "--ops", "Add"], "--ops"),
        (["--count", 1, "--known", "nowhere"], "nowhere"),
        (["--count", 1, "--from", "nothing.onnx"], "nothing.onnx"),
    ],
)
def test_bad_usage_writes_nothing(flags, word, tmp_path):
    assert_refused(fuzz(*flags, out=tmp_path / "out"), word)
    assert not list(tmp_path.iterdir())


def test_merged_mutants_keep_their_lists(tmp_path):
    flags = ["--from", EXAMPLES / "affine.onnxtxt", "--count", 4]
    for shard in (1, 2):
        fuzz(*flags, "--shard", f"{shard}/2", out=tmp_path / str(shard))
    merged = ulpine("merge", tmp_path / "1", tmp_path / "2", "-o", tmp_path / "all")
    assert (merged.code, merged.stderr) == (0, "")
    lines = (tmp_path / "all/output_diff.txt").read_text().splitlines()
    assert [line.split("$$$")[0] for line in lines] == ["1", "2", "3", "4"]
    assert (tmp_path / "all/compile_failures.txt").read_text() == ""
    assert "1 of the 2 shards" in ulpine("merge", tmp_path / "1", "-o", tmp_path / "half").stderr


def test_merge_exits_as_fuzz_does(campaign, tmp_path):
    folder, _ = campaign
    assert ulpine("merge", folder, "-o", tmp_path / "new").code == 1
    assert ulpine("merge", folder, "--known", folder, "-o", tmp_path / "old").code == 0
    flags = ["--ops", "Relu", "--dtypes", "bf16", "--tests", "graphs", "--count", 3]
    assert fuzz(*flags, out=tmp_path / "unjudged").code == 3
    assert ulpine("merge", tmp_path / "unjudged", "-o", tmp_path / "merged").code == 3


def test_merge_names_a_finding_that_is_gone(campaign, tmp_path):
    shard = shutil.copytree(campaign[0], tmp_path / "shard")
    finding = campaign[1]["findings"][0]
    shutil.rmtree(shard / finding["path"])
    assert_refused(ulpine("merge", shard, "-o", tmp_path / "all"), finding["path"], "is gone")


def test_a_case_in_a_campaigns_folder_hides_no_finding(campaign, tmp_path):
    folder = shutil.copytree(campaign[0], tmp_path / "campaign")
    ulpine("replay", folder, "--test", 0, "-o", folder)
    assert len(ulpine("replay", folder, "--json").results) == len(campaign[1]["findings"])


def test_a_test_is_not_saved_over_a_finding(campaign):
    folder, report = campaign
    finding = folder / report["findings"][0]["path"]
    assert_refused(ulpine("replay", folder, "--test", 0, "-o", finding), "is a finding")


def test_a_seed_that_fails_is_named_though_its_mutants_pass(tmp_path):
    outcome = fuzz("--from", EXAMPLES / "pad-maxpool.onnxtxt", "--count", 2, out=tmp_path)
    assert not outcome.json["findings"] and "itself is judged wrong" in outcome.stderr
    assert outcome.code == 1


def test_flags_for_mutants_without_a_seed_are_warned_of(tmp_path):
    assert "--from" in fuzz(*TRIGONOMETRY, "--count", 1, "--chain", 4, out=tmp_path).stderr


def test_an_open_select_neither_ends_nor_holds_up_a_campaign(tmp_path):
    fuzz(*TRIGONOMETRY, "--count", 5, out=tmp_path)
    with closing(sqlite3.connect(tmp_path / "campaign.db")) as database:
        cursor = database.execute("SELECT number FROM tests")
        assert cursor.fetchone() == (0,)
        outcome = fuzz(*TRIGONOMETRY, "--count", 50, out=tmp_path)
        assert (outcome.code, outcome.json["tests"]) == (0, 50)
        assert len(cursor.fetchall()) == 4
    assert len(rows(tmp_path)) == 50


def test_a_reader_of_a_store_without_a_log_is_waited_for(tmp_path):
    fuzz(*TRIGONOMETRY, "--count", 5, out=tmp_path)
    rows(tmp_path, "PRAGMA journal_mode = DELETE")
    command = [BINARY, "fuzz", *map(str, TRIGONOMETRY), "--count", "9", "-o", tmp_path]
    with closing(sqlite3.connect(tmp_path / "campaign.db")) as database:
        cursor = database.execute("SELECT number FROM tests")
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            warning = process.stderr.readline()
            cursor.close()
    assert "waiting" in warning and process.returncode == 0 and len(rows(tmp_path)) == 9


def test_a_merged_campaign_knows_that_its_seed_fails(tmp_path):
    fuzz("--from", EXAMPLES / "pad-maxpool.onnxtxt", "--count", 2, out=tmp_path / "shard")
    outcome = ulpine("merge", tmp_path / "shard", "-o", tmp_path / "all", "--json")
    assert (outcome.code, outcome.json["seed_failure"]) == (1, "wrong on ort")


def test_the_judging_flags_hold_for_a_campaign_and_its_findings(tmp_path):
    flags = ["--ops", "Sin,Exp", "--dtypes", "f32", "--tests", "graphs", "--count", 12]
    assert fuzz(*flags, "--inside", "always", out=tmp_path / "usual").code == 0
    exact = fuzz(*flags, "--atol", 0, out=tmp_path / "exact")
    assert exact.code == 1
    for finding in exact.json["findings"]:
        got, truth = finding["summary"].removeprefix("got ").split(", exact ")
        assert float(got) != float(truth)
    result = check(tmp_path / "exact" / exact.json["findings"][0]["path"]).result
    assert (result["verdict"], result["atol"]) == ("wrong", 0)
    assert (
        ulpine("replay", tmp_path / "exact", "--test", exact.json["findings"][0]["first_test"]).code
        == 1
    )
    assert_refused(fuzz(*flags, out=tmp_path / "exact"), "atol")
    assert fuzz(*flags, "--against", "ort:opt=none", out=tmp_path / "pair").code == 0
    assert_refused(fuzz(*flags, "--inside", "always", "--atol", 1, out=tmp_path / "x"), "--inside")
    assert not (tmp_path / "x").exists()
