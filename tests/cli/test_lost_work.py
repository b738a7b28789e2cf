"""ulpine replaces only what it made, that no one has edited, and never one finding by another."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from faulty import CRASHES_ON_SIN, SIN_IS_COS, chain, planted_backend
from support import BINARY, CASES, EXAMPLES, ROOT, adder, assert_refused, check, ulpine

FAULTY = EXAMPLES / "pad-maxpool.onnxtxt"
OTHER = CASES / "div-mul-integer"
QUICK = ["--dtype", "f16", "--evaluations", 64]
NOTE = "\nSeen on the phone too.\n"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def append(file, text=NOTE):
    with open(file, "a") as opened:
        opened.write(text)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture(scope="module")
def reduced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reduced") / "bug"
    assert ulpine("reduce", FAULTY, "-o", folder).code == 1
    return folder


@pytest.fixture
def bug(reduced, tmp_path):
    return shutil.copytree(reduced, tmp_path / "bug")


def as_version_0_1_wrote_it(folder):
    ledger = folder / ".ulpine-files"
    lines = ledger.read_text().splitlines(keepends=True)
    ledger.write_text("".join(line for line in lines if not line.startswith("/")))


@pytest.mark.parametrize("old", [False, True])
def test_a_finding_does_not_give_way_to_another(bug, old, tmp_path):
    if old:
        as_version_0_1_wrote_it(bug)
    before = contents(bug)
    assert_refused(ulpine("reduce", OTHER, "-o", bug), "another finding", f"{bug}-2")
    ulpine("fuzz", "--ops", "Neg", "--count", 1, "-o", tmp_path / "campaign")
    assert_refused(ulpine("replay", tmp_path / "campaign", "--test", 0, "-o", bug), bug)
    assert contents(bug) == before


def test_another_backends_fault_is_another_finding(bug, tmp_path):
    before = contents(bug)
    backend = planted_backend(tmp_path, "exit 1")
    assert_refused(ulpine("reduce", bug, "-b", backend, "-o", bug), "another finding")
    assert contents(bug) == before


def test_the_next_command_names_a_free_folder(bug, tmp_path):
    assert ulpine("bisect", FAULTY, cwd=tmp_path).stdout.endswith(" -o bug-2\n")
    assert ulpine("bisect", FAULTY, cwd=bug).stdout.endswith(" -o bug\n")


def test_notes_outlast_resuming_and_running_again(bug):
    append(bug / "report.md")
    (bug / "photo.png").write_text("mine")
    for source, out, cwd in [(bug, bug, None), (".", ".", bug), (FAULTY, bug, None)]:
        outcome = ulpine("reduce", source, "-o", out, cwd=cwd)
        assert (outcome.code, outcome.stderr) == (1, "")
        text = (bug / "report.md").read_text()
        assert text.endswith(NOTE) and text.count(NOTE) == text.count("## Model") == 1
    assert (bug / "photo.png").read_text() == "mine"


@pytest.mark.parametrize("old", [False, True])
def test_a_rewritten_report_is_kept_whole(bug, old):
    edited = NOTE + (bug / "report.md").read_text()
    (bug / "report.md").write_text(edited)
    if old:
        as_version_0_1_wrote_it(bug)
    outcome = ulpine("reduce", bug, "-o", bug)
    assert outcome.code == 1 and "report-earlier.md" in outcome.stderr
    assert ulpine("reduce", bug, "-o", bug).stderr == ""
    assert [path.read_text() for path in bug.glob("report-*")] == [edited]


def test_a_command_that_is_run_again_and_stopped_keeps_the_smaller_model(tmp_path):
    stall = f'[ -e {tmp_path}/stall ] && [ "$calls" -gt 1 ] && exec sleep 600'
    backend = planted_backend(tmp_path, f"{stall}\n{CRASHES_ON_SIN}")
    flags = [chain(tmp_path, 4, {1: "Sin"}), "-b", backend, "-o", tmp_path / "bug"]
    assert ulpine("reduce", *flags).code == 1
    before = contents(tmp_path / "bug")
    (tmp_path / "stall").touch()
    (tmp_path / "calls").write_text("")
    with subprocess.Popen([BINARY, "reduce", *flags], stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: (tmp_path / "calls").read_text().count("\n") > 1)
        process.terminate()
        assert "keeps its earlier reduction" in process.communicate()[1]
    assert contents(tmp_path / "bug") == before


@pytest.mark.parametrize(
    ("command", "file"),
    [
        (["reduce", FAULTY, "-o", "out"], "out/repro.py"),
        (["run", FAULTY, "-o", "out"], "out/output_0.npy"),
        (["mutate", FAULTY, "--count", 2, "-o", "out"], "out/mutations.json"),
        (["precision", "tanh", *QUICK, "-o", "out"], "out/results.csv"),
        (["precision", "tanh", *QUICK, "--csv", "a.csv"], "a.csv"),
        (["precision", EXAMPLES / "overflow.onnxtxt", "--keep-f32", "--csv", "a.csv"], "a.csv"),
        (["check", FAULTY, "--junit", "a.xml"], "a.xml"),
        (["check", FAULTY, "--html", "a.html"], "a.html"),
        (["bisect", FAULTY, "--emit-test", "a.py"], "a.py"),
    ],
)
def test_a_file_is_replaced_until_it_is_edited(command, file, tmp_path):
    code = ulpine(*command, cwd=tmp_path).code
    assert ulpine(*command, cwd=tmp_path).code == code != 2
    data = bytearray((tmp_path / file).read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / file).write_bytes(data)
    before = contents(tmp_path)
    assert_refused(ulpine(*command, cwd=tmp_path), file, "edited")
    assert contents(tmp_path) == before


def test_an_edited_input_can_be_run(tmp_path):
    flags = [adder(tmp_path), "-o", tmp_path / "out"]
    ulpine("run", *flags)
    np.save(tmp_path / "out/input_0.npy", np.float32([1]))
    assert ulpine("run", *flags, "--input", tmp_path / "out/input_0.npy").code == 0
    assert np.load(tmp_path / "out/output_0.npy") == [2.5]


def test_what_other_programs_wrote_is_not_replaced(tmp_path):
    (table := tmp_path / "a.csv").write_text("op,dtype\n")
    assert_refused(ulpine("precision", "tanh", *QUICK, "--csv", table), table)
    (report := tmp_path / "a.xml").write_text('<testsuites><testsuite name="x"/></testsuites>\n')
    assert_refused(check(FAULTY, "--junit", report), report)


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "real.xml").touch()
    (tmp_path / "link.xml").symlink_to("real.xml")
    check(FAULTY, "--junit", tmp_path / "link.xml")
    assert (tmp_path / "link.xml").is_symlink() and "<failure" in (
        tmp_path / "real.xml"
    ).read_text()


def test_a_unit_test_does_not_give_way_to_another_suspects(tmp_path):
    flags = ["--emit-test", tmp_path / "a.py"]
    ulpine("bisect", FAULTY, *flags)
    before = contents(tmp_path)
    assert_refused(ulpine("bisect", OTHER, *flags), "another suspect")
    assert contents(tmp_path) == before


def test_figures_do_not_give_way_to_none(tmp_path):
    files = ["-o", tmp_path / "out", "--csv", tmp_path / "a.csv"]
    assert ulpine("precision", "tanh", *QUICK, *files).code == 0
    before = contents(tmp_path)
    assert ulpine("precision", "log", *QUICK, "--range", "-2:-1", *files).code == 3
    assert contents(tmp_path) == before


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("inside", [False, True])
def test_a_stopped_run_leaves_the_old_folder_and_no_draft(ending, inside, tmp_path):
    out = tmp_path / "out"
    flags = ["mutate", EXAMPLES / "affine.onnxtxt", "-o", "." if inside else out]
    out.mkdir()
    cwd = out if inside else tmp_path
    assert ulpine(*flags, "--count", 2, cwd=cwd).code == 0
    before = sorted(tmp_path.rglob("*"))
    with subprocess.Popen(
        [BINARY, *flags, "--count", "100000"],
        cwd=cwd,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: list(cwd.glob(".ulpine-*.part/*/models/3.onnx")))
        process.send_signal(ending)
    assert process.returncode == -ending
    assert check(out).verdicts == ["ok"] * 3
    if ending == signal.SIGKILL:
        assert ulpine(*flags, "--count", 2, cwd=cwd).code == 0
    assert sorted(tmp_path.rglob("*")) == before


def test_the_next_run_clears_tmpdir_of_a_killed_python(tmp_path):
    script = (
        "import os\nfrom ulpine._scratch import scratch_folder\n"
        "with scratch_folder(): os.kill(os.getpid(), 9)"
    )
    env = {**os.environ, "TMPDIR": str(tmp_path), "PYTHONPATH": str(ROOT / "python")}
    subprocess.run([sys.executable, "-c", script], env=env)
    assert list(tmp_path.iterdir())
    assert check(FAULTY, env={"TMPDIR": tmp_path}).code == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stdout", [">&-", ">/dev/full", "closed pipe"])
@pytest.mark.parametrize(
    "command",
    [
        ["check", FAULTY, "--junit", "a.xml"],
        ["bisect", FAULTY],
        ["fuzz", "--ops", "Neg", "--count", 1, "-o", "out"],
        ["precision", "tanh", *QUICK],
    ],
    ids=lambda command: command[0],
)
def test_files_are_written_without_stdout(command, stdout, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    shell = 'exec "$@" ' + stdout.removeprefix("closed pipe")
    words = ["sh", "-c", shell, "sh", BINARY, *map(str, command), "--html", "a.html"]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    os.close(writer)
    assert done.returncode == 2 and "cannot write to stdout" in done.stderr
    assert "</html>" in (tmp_path / "a.html").read_text()
    assert command[0] != "check" or "<failure" in (tmp_path / "a.xml").read_text()


def test_a_saved_test_that_fails_does_not_give_way_to_another(tmp_path):
    flags = ["--ops", "Sin", "--dtypes", "f32", "--tests", "graphs", "--nodes", 1, "--count", 2]
    ulpine("fuzz", *flags, "-b", planted_backend(tmp_path, SIN_IS_COS), "-o", tmp_path / "all")
    replay = ["replay", tmp_path / "all", "-b", "ort", "-o", tmp_path / "case", "--test"]
    assert ulpine(*replay, 0).code == ulpine(*replay, 0).code == 0
    assert_refused(ulpine(*replay, 1), "another finding")
