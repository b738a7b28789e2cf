"""A user's class as a backend, by path, module and entry point."""

import os
import runpy
import shutil
import subprocess
import sys

import pytest
from support import EXAMPLES, ROOT, adder, assert_refused, check, ulpine

TINY = EXAMPLES / "tiny_backend.py"
DISTANCE = EXAMPLES / "distance.onnxtxt"
HERE = {"ULPINE_PYTHON": sys.executable}

ADDER = """
class Adder:
    def compile(self, model, input_shapes, amount=1.5, refuse=False):
        if refuse:
            raise RuntimeError("refused on request")
        return lambda inputs: {"y": inputs["x"].reshape(input_shapes["x"]) + amount}
"""


def test_the_manuals_example():
    spec = f"python:class={TINY}"
    found = ulpine("bisect", DISTANCE, "-b", spec, "--json", env=HERE)
    assert (found.result["product"], found.result["version"]) == ("Tiny", "1.0")
    (suspect,) = found.json["suspects"]
    assert (suspect["op"], suspect["passes"]) == ("Abs", ["DropAbs"])
    assert check(DISTANCE, "-b", suspect["cure"], env=HERE).verdicts == ["ok"]
    lacking = check(EXAMPLES / "pad-maxpool.onnxtxt", "-b", f"{spec},python={sys.executable}")
    assert lacking.verdicts == ["unsupported"]


def test_keywords_are_keys(tmp_path):
    (tmp_path / "numpy_adder.py").write_text(ADDER)
    model, spec = adder(tmp_path), "python:class=numpy_adder.py:Adder"
    specs = ["-b", spec, "-b", f"{spec},amount=2", "-b", f"{spec},refuse=on"]
    outcome = check(model, *specs, env=HERE, cwd=tmp_path)
    assert outcome.verdicts == ["ok", "wrong", "error"]
    assert "refused on request" in outcome.results[2]["message"]
    assert_refused(check(model, "-b", f"{spec},amout=2", env=HERE, cwd=tmp_path), "amount?")
    assert_refused(check(model, "-b", f"{spec},amount=two", env=HERE, cwd=tmp_path), "two")


def test_an_entry_point_is_a_backend(tmp_path):
    shutil.copy(TINY, tmp_path)
    record = tmp_path / "tiny-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[ulpine.backends]\nTiny = tiny_backend:Tiny\n")
    env = HERE | {"PYTHONPATH": tmp_path, "XDG_CACHE_HOME": tmp_path}
    specs = ["-b", "tiny", "-b", "tiny:disable=DropAbs", "-b", "python:class=tiny_backend"]
    assert check(DISTANCE, *specs, env=env).verdicts == ["wrong", "ok", "wrong"]
    listed = ulpine("backends", "--json", env=env).json["backends"][-1]
    assert (listed["name"], listed["passes"]) == ("tiny", ["DropAbs"])
    assert_refused(check(DISTANCE, "-b", "tiyn", env=env), "did you mean tiny?")


@pytest.mark.parametrize("guarded", [True, False])
def test_a_class_in_the_calling_script(guarded, tmp_path):
    script = tmp_path / "a,b+c" / "mine.py"
    script.parent.mkdir()
    guard = 'if __name__ == "__main__": ' if guarded else ""
    call = f"print(ulpine.check({str(adder(tmp_path))!r}, backend=Adder).verdict)"
    script.write_text(f"import ulpine\n{ADDER}\n{guard}{call}\n")
    env = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run([sys.executable, script], env=env, capture_output=True, text=True)
    assert done.stdout == "ok\n" if guarded else "may call ulpine only under" in done.stderr


@pytest.mark.parametrize(
    ("source", "target", "words"),
    [
        ("", "", "needs a class"),
        ("", ":class=absent.py", "absent.py does not exist"),
        ("", ":class=mine.py", "0 classes"),
        (ADDER, ":class=mine.py:Other", "Other"),
        ("import no_such_compiler", ":class=mine.py", "no_such_compiler"),
        ("class", ":class=mine.py", "SyntaxError"),
    ],
)
def test_a_class_that_cannot_be_loaded(source, target, words, tmp_path):
    (tmp_path / "mine.py").write_text(source)
    assert_refused(check(DISTANCE, "-b", f"python{target}", env=HERE, cwd=tmp_path), words)


def test_the_probe_knows_every_compiler():
    names = {
        path.parent.name.rpartition("_")[0] for path in ROOT.glob("workers/*/requirements.txt")
    }
    assert runpy.run_path(str(ROOT / "workers/probe.py"))["NEEDS"].keys() == names
