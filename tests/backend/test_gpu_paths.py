"""WebGPU and Vulkan on the software device, and what can be known of CUDA and HIP without one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from artifacts.running import python_of
from support import CACHE, CASES, ROOT, adder, assert_refused, check, ulpine, write_model

WEBGPU, VULKAN = "ort:provider=webgpu", "iree:target=vulkan"


@pytest.fixture
def software(need_vulkan):
    """The environment that hides any real GPU; without one, ulpine must find the device itself."""
    if not any(Path("/dev").glob("dri/render*")) and not Path("/dev/nvidiactl").exists():
        return {}
    return {"VK_DRIVER_FILES": next(CACHE.glob("vulkan-*/share/vulkan/icd.d/*.json"))}


def in_worker(backend, code):
    """What the code prints, as JSON, in the backend's environment."""
    start = f"import json, sys; sys.path.insert(0, {str(ROOT / 'workers')!r})\n"
    printed = subprocess.check_output([python_of(backend), "-E", "-c", start + code], text=True)
    return json.loads(printed)


def test_webgpu_says_which_nodes_the_processor_took(software, tmp_path):
    graphs = {
        "a_all": "g (float[64] x) => (float[64] y) { y = Atan(x) }",
        "b_some": "g (float[64] x) => (float[64] y) { t = Atan(x) y = Softsign(t) }",
        "c_none": "g (float[64] x) => (float[64] y) { t = Identity(x) y = Softsign(t) }",
        "d_nobody": "g (int16[4] x) => (int16[4] y) { y = Max(x, x) }",
    }
    for stem, graph in graphs.items():
        write_model(tmp_path / f"models/{stem}.onnxtxt", graph)
    home = tmp_path / "home"
    home.mkdir()
    env = software | {"HOME": home, "XDG_CACHE_HOME": CACHE.parent}
    done = check(tmp_path / "models", "-b", WEBGPU, "-j", 1, env=env)
    assert done.verdicts == ["ok", "ok", "unsupported", "unsupported"]
    whole, some, none, _ = done.results
    assert (whole["platform"], whole["precision"]) == ("webgpu", "f32")
    assert whole["device"].startswith("llvmpipe") and whole["device"].endswith("a software device")
    assert some["device"] == whole["device"] + "; 1 of 2 nodes on cpu: Softsign"
    assert "on the processor" in none["message"] and "Softsign" in none["message"]
    assert not any(home.iterdir()), "telemetry would keep a device's identifier here"

    # The processor's Atan would pass: so the shader has run.
    strict = f"{WEBGPU},config=session.disable_cpu_ep_fallback=1"
    models = [tmp_path / f"models/{stem}.onnxtxt" for stem in ("a_all", "b_some")]
    done = check(*models, "-b", strict, "--platform", "cpu", "-j", 1, env=software)
    assert done.verdicts == ["wrong", "unsupported"]


def test_a_pack_says_the_same(software, tmp_path):
    graph = "g (float[64] x) => (float[64] y) { t = Atan(x) y = Softsign(t) }"
    model, pack = write_model(tmp_path / "m.onnxtxt", graph), tmp_path / "pack"
    assert ulpine("pack", model, "-b", WEBGPU, "--inside", "never", "-o", pack).code == 0
    subprocess.run([python_of("webgpu"), pack / "run.py"], env=os.environ | software, check=True)
    result = check(pack, "--got", pack / "results.bin").result
    assert (result["verdict"], result["platform"]) == ("ok", "webgpu")
    assert result["device"].endswith("a software device; 1 of 2 nodes on cpu: Softsign")


def test_vulkan_passes_each_width_and_names_its_device(need_backend, software, tmp_path):
    need_backend("iree")
    graph = """g (float[5,7] a, float[7,3] b, int64[3] i, float16[3] h)
        => (float[5,3] y, int64[3] j, float16[3] k, bool[3] z)
        { y = MatMul(a, b) j = Neg(i) k = Abs(h) z = Less(i, j) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph, opset=17)
    done = ulpine("check", model, "-b", VULKAN, "-b", "ort", "-j", 1, env=software)
    assert done.code == 0, done
    assert "ran on llvmpipe" in done.stdout and "a software device" in done.stdout


def test_a_run_on_lavapipe_leaves_no_threads_to_spin(need_backend, software, tmp_path):
    need_backend("iree")
    code = f"""
import os, numpy
os.environ.update({ {name: str(value) for name, value in software.items()}!r})
from iree_worker.run_iree import IreeOnVulkan
program = IreeOnVulkan({str(CASES / "erf-nan/model.onnx")!r}, {{"x": [8]}},
    ["--iree-hal-target-device=vulkan"], False, None, device="vulkan", function="", output_types=[])
before = len(os.listdir("/proc/self/task"))
program.run([numpy.zeros(8, "f")])
print(len(os.listdir("/proc/self/task")) - before)"""
    assert in_worker("iree", code) == 0


def test_what_is_missing_is_named_with_its_cure(need_backend, need_vulkan, tmp_path):
    need_backend("iree")
    model = adder(tmp_path)
    done = ulpine("check", model, "-b", WEBGPU, env={"XDG_CACHE_HOME": tmp_path})
    assert_refused(done, "not installed", "scripts/setup webgpu")
    done = ulpine("check", model, "-b", f"{WEBGPU},python={sys.executable}")
    assert_refused(done, "onnxruntime_ep_webgpu", "scripts/setup webgpu")
    for spec in (WEBGPU, VULKAN):
        done = ulpine("check", model, "-b", spec, env={"VK_DRIVER_FILES": tmp_path / "none.json"})
        assert_refused(done, "no Vulkan device", "VK_DRIVER_FILES")


def test_only_targets_that_can_run_are_offered(need_backend):
    assert need_backend("iree")["targets"] == ["llvm-cpu", "cuda", "hip", "vulkan"]
    assert set(need_backend("tvm")["targets"]) - {"cuda"} == {"llvm"}


def test_iree_compiles_for_the_chip_that_the_driver_names(need_backend):
    need_backend("iree")
    code = """
from iree_worker.gpus import CHIP_FLAGS, chip_in, run_compiler
program = b"func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> { %y = math.exp %x : tensor<4xf32> \
return %y : tensor<4xf32> }"
chips = []
for target, facts in [("cuda", "- gpu-compute-capability: 8.0"),
                      ("cuda", "- gpu-compute-capability: 9.0"),
                      ("hip", "- gpu-arch-name: gfx942:sramecc+:xnack-")]:
    chips.append(chip_in(facts))
    flags = [f"--iree-hal-target-device={target}", f"--{CHIP_FLAGS[target]}={chips[-1]}"]
    assert run_compiler(["-", *flags], program)
print(json.dumps(chips))"""
    assert in_worker("iree", code) == ["sm_80", "sm_89", "gfx942"]


def test_tvm_asks_nvcc_for_no_fast_math(need_backend, tmp_path):
    need_backend("tvm")
    nvcc = tmp_path / "nvcc"
    nvcc.write_text('#!/bin/sh\necho "$@" > "$0.flags"\nexit 1\n')
    nvcc.chmod(0o755)
    code = f"""
import contextlib, os
from tvm_worker.run_tvm import choose_cuda_math, tvm
from tvm.support.nvcc import tvm_callback_cuda_compile
os.environ["PATH"] = ""
try:
    choose_cuda_math(False)
except ImportError as error:
    print(json.dumps(str(error)))
os.environ["PATH"] = {str(tmp_path)!r}
choose_cuda_math(False)
with tvm.target.Target({{"kind": "cuda", "arch": "sm_80"}}), contextlib.suppress(RuntimeError):
    tvm_callback_cuda_compile("")"""
    assert "needs nvcc" in in_worker("tvm", code)
    flags = nvcc.with_suffix(".flags").read_text().split()
    assert "--fatbin" in flags and "--use_fast_math" not in flags


def test_ort_gets_pips_nvidia_libraries_and_a_process_for_each_provider(tmp_path):
    """A script stands in for the interpreter, to count its starts; another for the C++ worker."""
    libraries = [tmp_path / "site/nvidia/cudnn/lib", tmp_path / "site/tensorrt_libs"]
    for folder in libraries:
        folder.mkdir(parents=True)
    printed = subprocess.check_output(
        [sys.executable, ROOT / "workers/ort/from_python.py", script(tmp_path / "worker", "env")],
        env={"PYTHONPATH": str(tmp_path / "site"), "LD_LIBRARY_PATH": "/own"},
        text=True,
    )
    assert f"LD_LIBRARY_PATH={libraries[0]}:{libraries[1]}:/own" in printed.splitlines()

    python = script(tmp_path / "python", f'echo >> "$0.starts"; exec {sys.executable} "$@"')
    specs = [f"ort:python={python},{keys}" for keys in ("opt=none", "opt=all", "provider=cpu")]
    done = check(adder(tmp_path), "-j", 1, *(word for spec in specs for word in ("-b", spec)))
    assert done.verdicts == ["ok"] * 3
    assert len(python.with_suffix(".starts").read_text()) == 2


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_the_script_of_a_jax_program_keeps_its_device_and_precision(need_backend):
    need_backend("xla")
    code = """
import jax
from xla_worker.programs import spell_run, spell_setup
jax.config.update("jax_num_cpu_devices", 2)
f, args, kwargs = jax.numpy.dot, [jax.numpy.eye(2)] * 2, {}
options = {"device": ["cpu:1"], "precision": ["tf32"]}
exec("\\n".join(spell_setup(options) + spell_run(options, True)[1]))
print(json.dumps([outputs[0].device.id, jax.config.jax_default_matmul_precision]))"""
    assert in_worker("xla", code) == [1, "tensorfloat32"]
