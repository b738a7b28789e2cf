"""fuzz --coverage."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support import ROOT, assert_refused, ulpine

PADS = ["--ops", "Pad,MaxPool", "--dtypes", "f32", "--fixed-config", "-j", 1]
COMPILER = """
def fold(x):
    if x > 0:
        return 1
    return 2
"""
USER = """
import compiler.passes, line_coverage
coverage = line_coverage.LineCoverage(["compiler"])
for x in (1, 1, -1):
    compiler.passes.fold(x)
    print(repr(coverage.take()))
"""


def reached(report):
    return {part["part"]: part["reached"] for part in report["coverage"]}


def rows(folder, columns):
    with closing(sqlite3.connect(folder / "campaign.db")) as database:
        return database.execute(f"SELECT {columns} FROM tests").fetchall()


def test_coverage_is_told_by_pass_steers_and_changes_no_result(tmp_path):
    flags = [*PADS, "--count", 100, "--json"]
    report = ulpine("fuzz", *flags, "--coverage", "-o", tmp_path / "on").json
    assert all(part["reached"] <= part["size"] for part in report["coverage"])
    assert reached(report)["PadFusion"] > 50 and reached(report)["ConvBNFusion"] < 5
    kept = [flag for (flag,) in rows(tmp_path / "on", "kept")]
    assert sum(kept[:50]) > sum(kept[50:]) and sum(kept) > 3

    plain = ulpine("fuzz", *flags, "-o", tmp_path / "off").json
    same = "backend, outcome, finding"
    assert "coverage" not in plain and rows(tmp_path / "on", same) == rows(tmp_path / "off", same)
    assert report["findings"] and "coverage" not in report["findings"][0]["backend"]
    assert_refused(ulpine("fuzz", *flags, "-o", tmp_path / "on"), "coverage")

    merged = ulpine("merge", tmp_path / "on", "-o", tmp_path / "all")
    assert f"reached {sum(reached(report).values()):,} of" in merged.stdout


def test_a_pass_that_is_turned_off_is_not_reached(tmp_path):
    flags = [*PADS, "--count", 30, "--coverage", "-o", tmp_path, "--json"]
    assert reached(ulpine("fuzz", *flags, "-b", "ort:opt=none").json)["PadFusion"] == 0


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it needs sys.monitoring")
def test_a_python_compilers_lines_are_told_once(tmp_path):
    (tmp_path / "compiler").mkdir()
    (tmp_path / "compiler/passes.py").write_text(COMPILER)
    paths = {"PYTHONPATH": f"{tmp_path}:{ROOT / 'workers'}"}
    told = subprocess.check_output([sys.executable, "-Bc", USER], env=paths, text=True)
    assert told.splitlines() == [repr(x) for x in ("passes.py\t3\t3 4\n", "", "passes.py\t3\t5\n")]


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["-b", "command:exe=/bin/true"], "no coverage"),
        (["-b", "ort", "-b", "ort:opt=none"], "one backend"),
        (["--through", "cp {in} {out}"], "--coverage"),
    ],
)
def test_coverage_that_cannot_be_had_is_refused(flags, word, tmp_path):
    assert_refused(ulpine("fuzz", "--coverage", "--count", 1, *flags, "-o", tmp_path / "o"), word)
    assert not list(tmp_path.iterdir())
