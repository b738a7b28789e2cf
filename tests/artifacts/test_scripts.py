"""The repro.py that `reduce` writes, under the real compilers."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from artifacts.running import edit, run
from support import CACHE, CASES, ROOT, adder, command_backend, save, ulpine, write_model

EXACTLY = ("--atol", "0", "--rtol", "0")
ONLY_THE_FIRST = """#!/bin/sh
sum=$(cat "$1"/model.onnx "$1"/input_* "$1"/ulpine.json | cksum)
[ -e "$0.first" ] || echo "$sum" > "$0.first"
[ "$sum" = "$(cat "$0.first")" ]
"""


def reduce(model, folder, *flags):
    done = ulpine("reduce", model, "-o", folder, *flags)
    assert done.code == 1, done
    return folder / "repro.py"


def script_for(model, tmp_path, *flags):
    """Of the case as it is: some compilers would take seconds for each smaller one."""
    test = tmp_path / "only_the_first"
    test.write_text(ONLY_THE_FIRST)
    test.chmod(0o755)
    return reduce(model, tmp_path / "bug", "--test", test, "--retries", "0", *flags)


@pytest.mark.parametrize("name", ["pad-maxpool-negative", "relu-clip-double"])
def test_it_fails_until_the_culprit_is_disabled(name, tmp_path):
    case = json.loads((CASES / name / "case.json").read_text())
    reduce(CASES / name, tmp_path / "bug")
    script = shutil.move(tmp_path / "bug", tmp_path / "moved") / "repro.py"
    done = run(script, without="onnx ml_dtypes")
    assert done.code == 1 and "expected" in done.stdout and "actual" in done.stdout, done
    assert ("WRONG" in done.stdout) == (case["kind"] == "wrong")

    missing = run(script, without="onnxruntime")
    assert (missing.code, missing.stderr) == (125, "") and "FAILED" not in missing.stdout
    culprits = np.atleast_1d(case["culprit"]).tolist()
    edit(script, "DISABLED_OPTIMIZERS = [", f"DISABLED_OPTIMIZERS = {culprits} + [")
    assert run(script).code == 0


def test_an_output_that_a_pass_loses_is_wrong_as_in_the_report(tmp_path):
    graph = """g (float[1,1] a, float[1,1] b) => (float[1,1] y, float[1,1] s) {
      s = Transpose(a)  t = Transpose(b)  y = Gemm(s, t) }"""
    script = reduce(write_model(tmp_path / "m.onnxtxt", graph, opset=15), tmp_path / "bug")
    assert "got no value" in (tmp_path / "bug/report.md").read_text()
    done = run(script)
    assert done.code == 1 and "WRONG: got no value" in done.stdout, done
    assert "Falling back" not in done.stdout and "Traceback" not in done.stderr
    edit(script, "DISABLED_OPTIMIZERS = [", "DISABLED_OPTIMIZERS = ['GemmTransposeFusion'] + [")
    assert run(script).code == 0


@pytest.mark.parametrize(
    "spec, setting",
    [
        ("tvm:passes=FuseTIR+tirx.UnrollLoop,mode=compiled", "relax.transform.FuseOps()"),
        ("iree:opt=O1,disable=const-eval", "--iree-opt-const-eval=false"),
        ("openvino", '"INFERENCE_PRECISION_HINT": "f32"'),
        ("tract", "FIX_SHAPES = True"),
        ("opencv", 'INPUT_NAMES = ["x"]'),
        ("xla:disable=cse", '"xla_disable_hlo_passes": "cse"'),
        ("torch:onednn=off", "ONEDNN = False"),
        ("inductor:disable=fusion", '"max_fusion_size": 1'),
        ("paddle:mode=static", "to_static"),
        ("tensorflow:disable=remapping", '"remapping": False'),
    ],
)
def test_it_gets_what_the_worker_got(spec, setting, need_backend, tmp_path):
    backend = spec.partition(":")[0]
    need_backend(backend)
    weights = ", ".join(str(i / 7) for i in range(1, 21))
    graph = f"""g (float[20] x) => (float[20] y) <float[20] w = {{{weights}}}> {{
      product = Mul(x, w)
      y = Exp(product) }}"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    script = script_for(model, tmp_path, "-b", spec, *EXACTLY)
    assert setting in script.read_text()
    compiler = Path(sys.base_prefix, "bin/g++")
    # With nothing cached, Inductor spends a minute on its headers and on probing the processor.
    env = {"TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor/scripts")}
    if backend == "inductor" and compiler.exists():
        env["CXX"] = str(compiler)
    done = run(script, backend=backend, env=env)
    assert done.code == 1, done
    got, expected = map(float, re.search(r"got (\S+), expected (\S+),", done.stdout).groups())
    assert got != expected and got == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "spec, package", [("ort:provider=webgpu", "webgpu"), ("iree:target=vulkan", "iree")]
)
def test_it_finds_the_device_that_the_worker_found(
    spec, package, need_backend, need_vulkan, tmp_path
):
    need_backend(spec.partition(":")[0])
    model = write_model(tmp_path / "m.onnxtxt", "g (float[20] x) => (float[20] y) { y = Exp(x) }")
    script = script_for(model, tmp_path, "-b", spec, *EXACTLY)
    done = run(script, backend=package)
    assert done.code == 1 and "elements wrong" in done.stdout, done
    done = run(script, backend=package, env={"VK_DRIVER_FILES": str(tmp_path / "none.json")})
    assert done.code == 125 and "no Vulkan device" in done.stdout, done


def broken_adder(tmp_path, fault, *flags):
    spec = command_backend(tmp_path / "backend", f"y = x + np.float32(1.5)\n{fault}")
    return script_for(adder(tmp_path), tmp_path, "-b", spec, *flags)


@pytest.mark.parametrize(
    "fault, words",
    [
        ("y = y * np.float32(1.0001)", "elements wrong"),
        ("y = y * np.float32('nan')", "got nan"),
        ("y = y[None]", "but it should be float32"),
        ("y = y.astype('f8')", "got float64"),
        ("sys.exit('no luck')", "no luck"),
        ("os.abort()", "SIGABRT"),
        ("time.sleep(600)", "timed out after 2"),
    ],
)
def test_each_verdict_shows_until_it_is_fixed(fault, words, tmp_path):
    script = broken_adder(tmp_path, fault, *(["--timeout", "2"] if "sleep" in fault else []))
    done = run(script, without="onnx ml_dtypes")
    assert done.code == 1 and words in done.stdout + done.stderr, done
    edit(tmp_path / "backend", fault, "y = np.nextafter(y, np.float32(9))")
    assert run(script).code == 0
    (tmp_path / "backend").unlink()
    assert run(script).code == 125


def test_a_hang_inside_the_compiler_is_stopped(tmp_path):
    script = script_for(CASES / "pad-maxpool-negative", tmp_path)
    edit(script, "TIMEOUT = 300", "TIMEOUT = 0.1")
    edit(script, "    options = ", "    sum(range(10**15))\n    options = ")
    done = run(script)
    assert done.code == 1 and "Timeout" in done.stderr


def test_too_much_memory_is_a_crash(tmp_path):
    fault = "kept = np.ones(300 << 20, 'u1'); time.sleep(1)"
    script = broken_adder(tmp_path, fault, "--max-memory", "200M")
    done = run(script)
    assert done.code == 1 and "bytes of memory" in done.stdout, done
    edit(tmp_path / "backend", fault, "")
    ballast = b"x" * (300 << 20)
    assert run(script).code == 0, f"the {len(ballast)} bytes of its caller must not count"


@pytest.mark.parametrize("dtype, value", [("int64", 2**62 + 1), ("uint64", 2**64 - 1)])
def test_integers_are_compared_exactly(dtype, value, tmp_path):
    graph = f"g ({dtype} x) => ({dtype} y) {{ y = Identity(x) }}"
    spec = command_backend(tmp_path / "backend", "y = x - x.dtype.type(1)")
    flags = ("-b", spec, "--input", save(tmp_path / "x.npy", np.array(value, dtype)))
    script = script_for(write_model(tmp_path / "m.onnxtxt", graph), tmp_path, *flags)
    done = run(script)
    assert done.code == 1 and f"got {value - 1}, expected {value}" in done.stdout, done
    edit(tmp_path / "backend", " - x.dtype.type(1)", "")
    assert run(script).code == 0


@pytest.mark.parametrize("last, fixed", [("Sqrt", "x"), ("Identity", "np.float16([65504])")])
def test_overflow_shows_until_the_result_is_finite(last, fixed, tmp_path):
    graph = f"g (float16[1] x) => (float16[1] y) {{ square = Mul(x, x) y = {last}(square) }}"
    spec = command_backend(tmp_path / "backend", "y = x * x")
    flags = ("-b", spec, "--input", "1xf16=300")
    script = script_for(write_model(tmp_path / "m.onnxtxt", graph), tmp_path, *flags)
    done = run(script)
    assert done.code == 1 and "got inf" in done.stdout, done
    edit(tmp_path / "backend", "x * x", fixed)
    assert run(script).code == 0


@pytest.mark.parametrize("dtype, bits", [("bfloat16", "u2"), ("float8e4m3fn", "u1")])
def test_raw_bits_are_read_as_numbers(dtype, bits, tmp_path):
    graph = f"g ({dtype}[1] x) => ({dtype}[1] y) {{ y = Identity(x) }}"
    flip = f" ^ np.array(1 << 8 * x.itemsize - 1, '{bits}')"
    spec = command_backend(tmp_path / "backend", f"y = x.view('{bits}'){flip}")
    literal = "1xbf16=1.5" if dtype == "bfloat16" else "1xf8e4m3fn=1.5"
    flags = ("-b", spec, "--input", literal)
    script = script_for(write_model(tmp_path / "m.onnxtxt", graph), tmp_path, *flags)
    done = run(script, without="onnx ml_dtypes")
    assert done.code == 1 and "got -1.5, expected 1.5" in done.stdout, done
    edit(tmp_path / "backend", flip, "")
    assert run(script).code == 0


def test_sequences_need_no_onnx(tmp_path):
    graph = """g (seq(float[50]) s, float[50] x) => (seq(float[50]) y) {
      square = Mul(x, x)
      e = Exp(square)
      y = SequenceInsert(s, e) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    script = script_for(model, tmp_path, *EXACTLY)
    done = run(script, without="onnx")
    assert done.code == 1 and "'y[0]' is right" in done.stdout and "WRONG" in done.stdout, done
    for band in script.parent.glob("band_*.npy"):
        np.save(band, np.load(band) + np.finfo("f4").max)
    assert run(script, without="onnx").code == 0


def test_no_part_of_a_generated_file_hides_another():
    def names(*patterns):
        text = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
        return set(re.findall(r"^(?:def |class )?(\w+)(?:\(|:| =)", text, re.MULTILINE))

    dialects = names("src/emit/dialects/*.py", "workers/*/dialect/*.py")
    templates = names("src/artifacts/repro/templates/*.py", "workers/ort/script_*.py")
    workers = names("workers/*/run_*.py", "workers/*/static_*.py", "workers/ulpine_worker.py")
    workers |= names("workers/vulkan_device.py")
    assert "values" in dialects and "run" in templates and "Tvm" in workers
    assert dialects & templates == dialects & workers == templates & workers == set()
