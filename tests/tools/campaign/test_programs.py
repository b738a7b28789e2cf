"""fuzz --tests programs. The generators' own tests are among the frameworks' cases."""

import subprocess

import pytest
from support import assert_refused, backend_python, planted_python, ulpine

# For all but the tracer, whose eager mode is the control.
ADD_SUBTRACTS = """
import re, sys
if not any(word.endswith("tracer.py") for word in sys.orig_argv):
    from jaxlib.xla_client import Client
    usual = Client.compile_and_load
    def planted(client, module, *args, **kwargs):
        text = re.sub("= stablehlo.add(?=.*xf32>)", "= stablehlo.subtract", str(module))
        return usual(client, text, *args, **kwargs)
    Client.compile_and_load = planted
"""
# In the first tracer, for good.
LOSES_ITS_DEVICE = """
import pathlib, sys
mark = pathlib.Path(__file__).with_name("lost")
if any(word.endswith("tracer.py") for word in sys.orig_argv) and not mark.exists():
    from jaxlib.xla_client import Client
    def planted(*args, **kwargs):
        mark.touch()
        raise RuntimeError("CUDA error: device-side assert triggered")
    Client.compile_and_load = planted
"""
SMALL = ["--tests", "programs", "--nodes", 3, "--fixed-config"]


def test_a_planted_fault_is_reduced_once_and_replayed(tmp_path, need_backend):
    need_backend("xla")
    python = planted_python("xla", tmp_path, ADD_SUBTRACTS)
    out = tmp_path / "out"
    flags = [*SMALL, "-b", f"xla:python={python}", "--count", 16, "-j", 1, "-o", out, "--json"]
    outcome = ulpine("fuzz", *flags)
    (finding,) = outcome.json["findings"]
    assert (outcome.code, finding["verdict"], finding["ops"]) == (1, "wrong", ["add"])
    assert finding["tests"] > 1
    folder = out / finding["path"]
    assert "reporter's own" not in (folder / "report.md").read_text()
    assert subprocess.run([backend_python("xla"), folder / "repro.py"]).returncode == 0

    assert_refused(ulpine("replay", out, "-b", "xla"), "program.py", "--trust")
    assert ulpine("replay", folder, "-b", "xla", "--trust", "--json").result["fixed"]
    assert_refused(ulpine("replay", out, "--test", 0), "--trust")
    again = ["--test", finding["first_test"], "-b", "xla", "-o", tmp_path / "test", "--json"]
    assert ulpine("replay", out, *again).result["fixed"]
    assert "def inputs" in (tmp_path / "test/program.py").read_text()


def test_a_tracer_that_has_lost_its_gpu_is_replaced(tmp_path, need_backend):
    need_backend("xla")
    spec = f"xla:python={planted_python('xla', tmp_path, LOSES_ITS_DEVICE)}"
    flags = [*SMALL, "-b", spec, "--count", 3, "-j", 1, "-o", tmp_path / "out", "--json"]
    outcomes = ulpine("fuzz", *flags).json["outcomes"]
    assert (tmp_path / "lost").exists() and outcomes["ok"] >= 2


def test_eager_pytorch_passes_its_default_mix(tmp_path, need_backend):
    need_backend("torch")
    flags = ["-b", "torch", "--fixed-config", "--count", 12, "-j", 1, "-o", tmp_path, "--json"]
    report = ulpine("fuzz", *flags).json
    assert report["outcomes"]["ok"] >= 8 and not report["findings"]
    warning = ulpine("pack", tmp_path, "--all-tests", "-b", "ort", "-o", tmp_path / "pack").stderr
    assert "of the tests, as a pack holds no program" in warning


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ([], "not for ort"),
        (["-b", "torch", "--ops", "Add"], "--ops"),
        (["-b", "inductor", "--against", "ort"], "ort cannot run"),
        (["--through", "cp {in} {out}"], "converter"),
    ],
)
def test_programs_that_cannot_be_run_are_refused(flags, word, tmp_path):
    outcome = ulpine("fuzz", "--tests", "programs", "--count", 1, *flags, "-o", tmp_path / "out")
    assert_refused(outcome, word)
    assert not list(tmp_path.iterdir())
