"""Faults that need an earlier run of the compiled model, or a second thread."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy_backend import backend
from support import check, save, ulpine, write_model


def test_a_fault_of_the_second_run_is_found_and_reproduced(tmp_path):
    graph = "g (float[8] x) => (float[8] y) { a = Abs(x)  y = Neg(a) }"
    model, spec = write_model(tmp_path / "m.onnxtxt", graph), backend("Stateful")
    result = check(model, "-b", spec).result
    assert result["verdict"] == "wrong" and "second run" in result["notes"][0]
    (suspect,) = ulpine("bisect", model, "-b", spec, "--json").json["suspects"]
    assert suspect["op"] == "Abs"
    assert ulpine("reduce", model, "-b", spec, "-o", tmp_path / "bug").code == 1
    assert subprocess.run([sys.executable, tmp_path / "bug/repro.py"]).returncode == 1


@pytest.fixture
def growing(tmp_path):
    graph = "g (float[n] x) => (float[n] y) { t = Tanh(x)  a = Abs(t)  y = Neg(a) }"
    write_model(tmp_path / "growing/model.onnxtxt", graph)
    for number, length in enumerate((3, 2, 5)):
        values = np.linspace(1, 2, length, dtype="f4")
        save(tmp_path / f"growing/test_data_set_{number}/input_0.npy", values)
    return tmp_path / "growing"


def test_a_finding_is_saved_with_the_earlier_run_that_it_needs(growing, tmp_path):
    run = check(growing, "-b", backend("CachesItsLength"), "-o", tmp_path / "found")
    assert run.verdicts == ["ok", "ok", "wrong"]
    folder = Path(run.json["results"][2]["path"])
    assert [np.load(file).shape for file in folder.glob("earlier_run_*/input_0.npy")] == [(2,)]
    again = check(folder, "--trust").result
    assert again["verdict"] == "wrong" and "after an earlier run" in again["notes"][0]


def test_such_a_finding_is_bisected_and_reduced(growing, tmp_path):
    spec = backend("CachesItsLength")
    (suspect,) = ulpine("bisect", growing, "-b", spec, "--json").json["suspects"]
    assert (suspect["op"], suspect["flaky"]) == ("Abs", False)
    assert "after an earlier run" in suspect["result"]["notes"][0]
    reduced = ulpine("reduce", growing, "-b", spec, "-o", tmp_path / "bug", "--json").json
    assert reduced["nodes"] == 1 and reduced["own_values"]
    assert check(tmp_path / "bug", "--trust").verdicts == ["wrong"]
    script = subprocess.run([sys.executable, tmp_path / "bug/repro.py"], capture_output=True)
    assert script.returncode == 1 and b"WRONG" in script.stdout


@pytest.mark.parametrize(("name", "needs_threads"), [("Racy", True), ("Stateful", False)])
def test_bisect_says_when_one_thread_cures_it(growing, name, needs_threads):
    spec = backend(name) + ",threads=2"
    (suspect,) = ulpine("bisect", growing, "-b", spec, "--json").json["suspects"]
    assert suspect["needs_threads"] == needs_threads
    assert ("with threads=1" in ulpine("bisect", growing, "-b", spec).stdout) == needs_threads
