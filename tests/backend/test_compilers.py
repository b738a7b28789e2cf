"""The other backends that read ONNX, and other builds of ONNX Runtime, on the real packages."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support import EXAMPLES, ROOT, assert_refused, check, load_numbered, save, ulpine, write_model

COMPILERS = ["tvm", "iree", "openvino"]
LAYER = """g (float[N,3] x, float[1] unused) => (float[N,2] y, float[N,2] z)
    <float[3,2] w = {1, -2, 3, 0.5, -1, 2}, float[2] b = {0.25, -4}> {
  p = MatMul(x, w)
  z = Add(p, b)
  y = Relu(z)
}"""


@pytest.fixture
def layer(tmp_path):
    return write_model(tmp_path / "layer.onnxtxt", LAYER, opset=17)


def installed_python(name):
    printed = subprocess.check_output([ROOT / "scripts/setup", name], text=True)
    return Path(printed.removeprefix(f"{name}: ").strip())


def run_layer(layer, spec, *flags, env=None):
    """Runs the layer, compares it with numpy, and returns the folder that `run` wrote."""
    x = np.array([[1, 2, 3], [-4, 0.5, 8]], np.float32)
    out = layer.parent / "out"
    source = save(layer.parent / "x.npy", x)
    done = ulpine("run", layer, "-b", spec, "--input", f"x={source}", "-o", out, *flags, env=env)
    assert done.code == 0, done
    z = x @ np.array([[1, -2], [3, 0.5], [-1, 2]], np.float32) + np.float32([0.25, -4])
    np.testing.assert_array_equal(load_numbered(out), [np.maximum(z, 0), z], strict=True)
    return out


@pytest.mark.parametrize(
    "spec, file, words",
    [
        ("tvm:passes=FuseTIR+tirx.UnrollLoop,mode=compiled,cpu=host", "relax.py", "fused_matmul"),
        ("iree:opt=O3,enable=data-tiling,disable=const-eval", "flow.mlir", "flow.dispatch"),
        ("openvino:shapes=declared", "runtime.xml", "FullyConnected"),
        ("opencv", "net.txt", "main_graph"),
    ],
)
def test_runs_with_options_and_dumps_ir(need_backend, layer, spec, file, words):
    need_backend(spec.split(":")[0])
    out = run_layer(layer, spec, "--dump-ir")
    assert words in (out / "ir" / file).read_text()


@pytest.mark.parametrize("name", COMPILERS)
def test_one_worker_serves_models_of_many_types_and_admits_gaps(need_backend, tmp_path, name):
    need_backend(name)
    graphs = {
        "bytes": "g (uint8[5] x) => (uint8[5] y, bool[5] z) { y = Identity(x) z = Equal(x, x) }",
        "halves": "g (bfloat16[3] x, float16[3] h) => (float[3] y, float16[3] z)"
        " { y = Cast<to = 1>(x) z = Abs(h) }",
        "lacking": "g (float[4] x) => (float[4] y) { y = org.example.Unheard(x) }",
        "scalar": "g (float x, float[2,3] m) => (float y, int64[2] s) { y = Neg(x) s = Shape(m) }",
    }
    for stem, graph in graphs.items():
        write_model(tmp_path / f"{stem}.onnxtxt", graph, opset=19, imports='"org.example" : 1')
    lacking = tmp_path / "lacking.onnxtxt"
    done = ulpine("run", lacking, "-b", name, "-o", tmp_path / "out", "--json")
    assert done.verdicts == ["unsupported"]
    assert "Unheard" in done.result["message"]
    rest = [path for path in sorted(tmp_path.glob("*.onnxtxt")) if path != lacking]
    assert check(*rest, "-b", name, "-j", 1).verdicts == ["ok"] * 3


@pytest.mark.parametrize("name", COMPILERS)
def test_forms_that_cancel_near_zero_raise_no_alarm(need_backend, tmp_path, name):
    need_backend(name)
    graph = """g (float[200] x) => (float[200] a, float[200] b, float[200] c, float[200] d,
        float[200] e) { a = Erf(x) b = Tanh(x) c = Sinh(x) d = Asinh(x) e = Atanh(x) }"""
    model = write_model(tmp_path / "small.onnxtxt", graph, opset=17)
    x = save(tmp_path / "x.npy", np.linspace(-0.01, 0.01, 200, dtype=np.float32))
    assert check(model, "-b", name, "--input", x).verdicts == ["ok"]


@pytest.mark.parametrize("name", ["tract", "opencv"])
def test_small_runtimes_take_shapes_of_all_kinds_and_admit_gaps(need_backend, tmp_path, name):
    need_backend(name)
    graphs = {
        "a_named": "g (float[N,?,3] x, float[1] unused) => (float[N,?,3] y) <float[N,?,3] inner>"
        " { inner = Neg(x) y = Softmax(inner) }",
        "b_scalar": "g (float x, uint8[2,3] m) => (float y, int64[2] s)"
        " { y = Neg(x) s = Shape(m) }",
        "c_halves": "g (float16[3] h) => (float16[3] y, bool[3] z) { y = Abs(h) z = Less(h, y) }",
        "d_type": "g (bfloat16[3] x) => (bfloat16[3] y) { y = Neg(x) }",
        "e_operator": "g (float[2,2] x) => (float[2,2] y) { y = ai.onnx.ml.Binarizer(x) }",
    }
    for stem, graph in graphs.items():
        write_model(tmp_path / f"{stem}.onnxtxt", graph, opset=19, imports='"ai.onnx.ml" : 1')
    done = check(tmp_path, "-b", name, "-j", 1)
    assert done.verdicts == ["ok"] * 3 + ["unsupported"] * 2
    assert "bfloat16" in done.results[3]["message"]
    assert "Binarizer" in done.results[4]["message"].splitlines()[0]
    assert (done.results[0]["device"], done.results[0]["precision"]) == ("cpu", "f32")


def test_openvino_says_which_precision_it_really_took(need_backend):
    """That depends on the processor. OpenVINO fuses the classifier into one kernel."""
    need_backend("openvino")
    models = [EXAMPLES / "affine.onnxtxt", EXAMPLES / "classifier.onnxtxt"]
    specs = [f"--backend=openvino:precision={each}" for each in ("f32", "bf16", "f16", "default")]
    results = check(*models, *specs, "-j", 1).results
    told = [result for result in results if result.get("precision")]
    assert len(told) >= 5
    for result in told:
        is_narrow = result["outputs"][0]["max_abs_error"] > 1e-5
        assert (result["precision"] != "f32") == is_narrow, result
        assert not is_narrow or f"--precision {result['precision']} allows" in result["cause"]


def test_openvino_quantises_activations_only_if_asked(need_backend, tmp_path):
    need_backend("openvino")
    if "vnni" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("OpenVINO quantises activations only on processors with VNNI")
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
      g (float[4,128] x) => (float[4,32] y) <float scale = {0.01}> {
        wide = Cast<to = 1>(codes)  w = Mul(wide, scale)  y = MatMul(x, w) }""")
    codes = np.random.default_rng(0).integers(0, 256, (128, 32), np.uint8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(codes, "codes"))
    onnx.save(model, path := tmp_path / "m.onnx")
    specs = ["openvino", "openvino:dynamic_quantization=32"]
    done = check(path, "-j", 1, *(word for spec in specs for word in ("-b", spec)))
    assert done.verdicts == ["ok", "wrong"]


def test_every_tvm_pass_runs_after_its_prerequisites(need_backend, layer):
    lossy = {"FastMathTransform", "ToMixedPrecision"}
    specs = [f"tvm:passes={name}" for name in need_backend("tvm")["passes"] if name not in lossy]
    assert len(specs) > 40
    done = check(layer, "-j", 1, *(word for spec in specs for word in ("-b", spec)))
    assert [(r["backend"], r.get("message")) for r in done.results if r["verdict"] != "ok"] == []


@pytest.mark.parametrize(
    "spec, precision",
    [("tvm:passes=ToMixedPrecision", "f16"), ("openvino:precision=bf16", "bf16")],
)
def test_lower_precision_is_wrong_unless_allowed(need_backend, tmp_path, spec, precision):
    name = spec.split(":")[0]
    need_backend(name)
    if name == "openvino" and "avx512" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("OpenVINO has bfloat16 only on processors with AVX-512")
    graph = "g (float[16,64] a, float[64,16] b) => (float[16,16] y) { y = MatMul(a, b) }"
    model = write_model(tmp_path / "product.onnxtxt", graph, opset=17)
    assert check(model, "-b", name, "-b", spec, "-j", 1).verdicts == ["ok", "wrong"]
    allowed = check(model, "-b", spec, "--precision", precision).result
    assert (allowed["verdict"], allowed["precision"]) == ("ok", precision)


@pytest.mark.parametrize(
    "spec, words",
    [
        ("tvm:passes=FuseOp", "FuseOps"),
        ("iree:flags=no-such-flag", "no-such-flag"),
        ("iree:cpu=no-such-cpu", "no-such-cpu"),
        ("openvino:device=CPV", "CPU"),
        ("openvino:dynamic_quantization=on", "group size"),
        ("iree:chip=sm_80", "a GPU's target"),
        ("iree:device=vulkan", "does not run on"),
    ],
)
def test_a_bad_option_is_not_the_compilers_fault(need_backend, layer, spec, words):
    need_backend(spec.split(":")[0])
    assert_refused(ulpine("check", layer, "-b", spec), words)


def test_a_missing_device_is_not_put_down_to_the_inputs(need_backend, layer):
    need_backend("tvm")
    done = ulpine("check", layer, "-b", "tvm:device=cuda:99")
    assert_refused(done, "no device", "ulpine backends tvm")


def test_tvm_keeps_a_batch_norm_in_training_mode(need_backend, tmp_path):
    need_backend("tvm")
    head = """g (float[4,2,3] x, bool c) => (float[4,2,3] y)
      <float[2] a = {1, 2}, float[2] b = {5, 3}>"""
    norm = "mean, variance = BatchNormalization<training_mode = 1>(x, a, b, b, a)"
    nested = f"""y = If<then_branch = t () => (float[4,2,3] p) {{ p, {norm} }},
                        else_branch = e () => (float[4,2,3] q) {{ q = Neg(x) }}>(c)"""
    write_model(tmp_path / "flat.onnxtxt", f"{head} {{ y, {norm} }}", opset=15)
    write_model(tmp_path / "nested.onnxtxt", f"{head} {{ {nested} }}", opset=15)
    assert check(tmp_path, "-b", "tvm", "--input", "c=i1=1", "-j", 1).verdicts == ["ok", "ok"]


def test_iree_keeps_doubles_and_upgrades_old_opsets(need_backend, tmp_path):
    need_backend("iree")
    graph = "g (double[8] x) => (double[1,8] y) { s = Mul(x, x) y = Unsqueeze<axes = [0]>(s) }"
    model = write_model(tmp_path / "old.onnxtxt", graph, opset=11)
    done = check(model, "-b", "iree", "-b", "iree:upgrade=off", "-j", 1)
    assert done.verdicts == ["ok", "unsupported"]


def test_iree_is_not_blamed_for_an_upgrade_that_changes_the_inputs(need_backend):
    need_backend("iree")
    old_scan = Path(onnx.__file__).parent / "backend/test/data/node/test_scan_sum"
    assert check(old_scan, "-b", "iree").verdicts == ["unsupported"]


def test_a_library_that_prints_is_harmless(need_backend, layer, tmp_path):
    need_backend("openvino")
    (tmp_path / "sitecustomize.py").write_text("print('{\\n' * 100_000, flush=True)")
    run_layer(
        layer, f"openvino:python={installed_python('openvino')}", env={"PYTHONPATH": tmp_path}
    )


def test_the_command_example_drives_irees_tools(need_backend, layer):
    need_backend("iree")
    tools = installed_python("iree").parent
    spec = f"command:exe={EXAMPLES / 'iree-command.sh'}"
    env = {"PATH": f"{tools}:{os.environ['PATH']}"}
    run_layer(layer, spec, env=env)
    graphs = {
        "bytes": "g (uint8[64] x) => (int32[64] y, uint8[64] z)"
        " { y = Cast<to = 6>(x) z = BitwiseNot(x) }",
        "halves": "g (bfloat16[3] x) => (bfloat16[3] y) { y = Neg(x) }",
    }
    models = [write_model(layer.parent / f"{k}.onnxtxt", g, opset=18) for k, g in graphs.items()]
    done = ulpine("check", *models, "-b", spec, "--json", env=env)
    assert done.verdicts == ["ok", "unsupported"]


def test_ort_from_a_python_package(layer):
    run_layer(layer, f"ort:python={sys.executable}")
    (backend,) = ulpine("backends", f"ort:python={sys.prefix}", "--json").json["backends"]
    assert backend["version"] == onnxruntime.__version__


def test_a_missing_backend_names_the_command_that_installs_it(layer, tmp_path):
    done = ulpine("check", layer, "-b", "tvm", env={"XDG_CACHE_HOME": tmp_path})
    assert_refused(done, "not installed", "scripts/setup tvm")


def test_an_interpreter_without_the_package_is_refused(layer):
    done = ulpine("check", layer, "-b", f"iree:python={sys.executable}")
    assert_refused(done, "No module named 'iree'", "scripts/setup iree")


def test_a_program_that_is_not_python_is_refused(layer):
    assert_refused(ulpine("check", layer, "-b", "tvm:python=cat"), "did not start", "Python 3.10")
