"""bench on the real compilers, and beside IREE's own tools."""

import subprocess
from pathlib import Path

import pytest
from benching import bench, only, verdicts
from support import EXAMPLES, ROOT, assert_refused, ulpine

MLIR = """
func.func @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = arith.addf %x, %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
func.func @bytes(%k: tensor<?xi8>) -> (tensor<?xi8>, tensor<?xi8>) {
  %sum = arith.addi %k, %k : tensor<?xi8>
  return %k, %sum : tensor<?xi8>, tensor<?xi8>
}
"""
TARGET = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]


@pytest.mark.parametrize("backend", ["ort", "iree", "tvm", "openvino"])
def test_the_bundled_suite(need_backend, backend):
    need_backend(backend)
    outcome = bench(EXAMPLES / "suite.toml", "--verify", "--driver_filter_regex", backend)
    assert (outcome.code, verdicts(outcome)) == (0, ["ok"] * 3)
    for entry in outcome.json["benchmarks"]:
        assert entry["metrics"]["median_seconds"] > 0 and not entry["vacuous"]


@pytest.fixture(scope="module")
def tools(need_backend):
    need_backend("iree")
    said = subprocess.check_output([ROOT / "scripts/setup", "iree"], text=True)
    return Path(said.partition(" ")[2].strip()).parent


@pytest.fixture(scope="module")
def compiled(tools, tmp_path_factory):
    def compile_module(source, *flags):
        path = tmp_path_factory.mktemp("module") / "m.vmfb"
        command = [tools / "iree-compile", "-", *TARGET, *flags, "-o", path]
        subprocess.run(command, input=source, text=True, check=True)
        return path

    return compile_module


@pytest.fixture(scope="module")
def module(compiled):
    return compiled(MLIR)


@pytest.mark.parametrize(
    ("given", "expected", "flags"),
    [
        ("500 0", "2xf32=1000.009 0.00009", []),
        ("500 0", "2xf32=1000.012 0", []),
        ("500 0", "2xf32=1000 0.5", ["--expected_f32_threshold=0.6f"]),
        ("nan inf", "2xf32=nan inf", []),
        ("nan 1", "2xf32=2", []),
        ("1", "2xf32=inf 2", []),
        ("1", "1x2xf32=2", []),
    ],
)
def test_the_verdict_is_iree_run_module_s(tools, module, given, expected, flags):
    flags = ["--function=twice", f"--input=2xf32={given}", f"--expected_output={expected}", *flags]
    theirs = subprocess.run(
        [tools / "iree-run-module", f"--module={module}", *flags], capture_output=True, text=True
    )
    assert "[SUCCESS]" in theirs.stdout or "[FAILED]" in theirs.stdout, theirs
    assert verdicts(bench(module, *flags)) == ["ok" if theirs.returncode == 0 else "wrong"]


def test_a_module_s_inputs_default_to_zeros(module):
    entry = only(bench(module, "--function", "twice", "--expected_output", "2xf32=0"))
    assert (entry["verdict"], entry["info"]["backend"], entry["vacuous"]) == ("ok", "iree", True)


def test_a_module_s_integers_take_their_sign_from_the_values(module):
    expected = ["--expected_output=(ignored)", "--expected_output=2xui8=200 144"]
    assert verdicts(bench(module, "--function=bytes", "--input=2xui8=100 200", *expected)) == ["ok"]


def test_an_asynchronous_module_is_waited_for(compiled):
    module = compiled(MLIR, "--iree-execution-model=async-external")
    flags = ["--function=twice", "--input=2xf32=1 2", "--expected_output=2xf32=2 4"]
    assert verdicts(bench(module, *flags, "-b", "iree:threads=2")) == ["ok"]


def test_a_module_compiled_from_onnx(compiled, tmp_path):
    model = EXAMPLES / "attention.onnxtxt"
    assert ulpine("run", model, "-b", "iree", "--dump-ir", "-o", tmp_path).code == 0
    module = compiled((tmp_path / "ir/imported.mlir").read_text())
    assert verdicts(bench(module, "--input", tmp_path, "--expected_output", tmp_path)) == ["ok"]
    assert verdicts(bench(module, "--input", tmp_path)) == ["unverified"]
    assert_refused(bench(module), "expected 5 arguments")
    surplus = ["--expected_output", tmp_path, "--expected_output", "2xf32=0"]
    assert_refused(bench(module, "--input", tmp_path, *surplus), "the module gives", "(ignored)")


def test_what_a_module_cannot_do(module, tmp_path):
    assert_refused(bench(module, "--function=twice", "--verify"), "stored outputs")
    assert_refused(bench(module), "no function main", "twice")
    assert_refused(bench(module, "-b", "iree:opt=O3"), "compiled already")
    assert verdicts(bench(module, "-b", "ort")) == ["unsupported"]
    (tmp_path / "cut.vmfb").write_bytes(module.read_bytes()[:500])
    assert_refused(bench(tmp_path / "cut.vmfb"), "cut.vmfb")
