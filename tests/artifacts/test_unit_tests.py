"""The unit tests that `bisect --emit-test` writes, under the real frameworks."""

import ast

import numpy as np
import onnx
import pytest
from artifacts.running import assert_passes, edit, emit_test, failed_tests, run
from support import CASES, assert_refused, ulpine, write_model

BACKENDS = {"paddle": "paddle", "torch": "torch", "jax": "xla", "onnxruntime": "ort"}
BOTH = {"separated", "combined"}
AWKWARD = 'it\'s "#1"\nimport os; os._exit(9) """ \\ \u00e9\U0001f600  # type: ignore]'

# The shape of the Reshape is computed from an input, and the names are those of the file's own.
LAYER = """g (float[4,8] self, float[8,8] w, int64[1] rows) => (float[2,16] y)
    <float[8] run_layer = {0.1, -0.2, 0.3, -0.4, 0.5, -0.6, 0.7, -0.8}, int64[1] rest = {-1}> {
  product = MatMul(self, w)
  np = Add(product, run_layer)
  shape = Concat<axis=0>(rows, rest)
  folded = Reshape(np, shape)
  y = Softmax(folded) }"""
ROWS = ("--input", "rows=1xi64=2")


@pytest.fixture
def layer(tmp_path):
    return write_model(tmp_path / "layer.onnxtxt", LAYER)


@pytest.fixture
def ort_test(layer, tmp_path):
    return emit_test(layer, tmp_path / "test_layer.py", "--node", "y", *ROWS)


def change_saved(folder, key, change):
    for path in folder.glob("*.npz"):
        arrays = dict(np.load(path))
        np.savez(path, **{k: change(a) if k.startswith(key) else a for k, a in arrays.items()})


@pytest.mark.parametrize("framework", ["paddle", "torch", "jax"])
def test_a_healthy_target_passes_and_a_planted_fault_fails(framework, need_backend, tmp_path):
    backend = BACKENDS[framework]
    need_backend(backend)
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]>\n{LAYER}')
    model.graph.node[-1].name = AWKWARD
    model.graph.node[3].output[0] = model.graph.node[4].input[0] = AWKWARD * 2
    onnx.save(model, tmp_path / "layer.onnx")
    file = tmp_path / "test_layer.py"
    emit_test(tmp_path / "layer.onnx", file, "--framework", framework, "--node", AWKWARD, *ROWS)
    constants = ast.walk(ast.parse(file.read_text(encoding="ascii")))
    assert AWKWARD * 2 in [node.value for node in constants if isinstance(node, ast.Constant)]

    flags = ("--reference-dir", tmp_path / "results")
    assert_passes(run(file, "--is-reference", *flags, backend=backend))
    compiled = ("--compile",) if framework == "paddle" else ()
    assert_passes(run(file, "--device", "cpu", *compiled, *flags, backend=backend))
    factor = "1.001"
    if framework == "torch":
        # A fault of the compiler alone. Generating code would take many seconds.
        edit(file, "dynamic=False", 'dynamic=False, backend="eager"')
        factor, flags = "(1.001 if torch.compiler.is_compiling() else 1)", (*flags, "--compile")
    edit(file, "return [y]", f"return [y * {factor}]")
    assert failed_tests(run(file, *flags, backend=backend)) == BOTH


def test_jax_takes_a_shape_from_the_prologue(need_backend, layer, tmp_path):
    need_backend("xla")
    file = emit_test(layer, tmp_path / "t.py", "--framework", "jax", "--node", "folded", *ROWS)
    assert_passes(run(file, backend="xla"))


@pytest.mark.parametrize("extra", [(), ("--synthetic",)])
def test_a_real_fault_of_onnx_runtime_fails_only_when_optimised(extra, tmp_path):
    file = emit_test(CASES / "pad-maxpool-negative", tmp_path / "test_pool.py", *extra)
    assert sorted(tmp_path.iterdir()) == [file]
    assert "combined" in failed_tests(run(file, without="onnx ml_dtypes"))
    assert_passes(run(file, "--is-reference"))
    assert "combined" in failed_tests(run(file))
    assert_passes(run(file, "--no-compile"))


def test_a_fault_that_both_runs_share_still_fails(tmp_path):
    file = emit_test(CASES / "avgpool-ceil-include-pad", tmp_path / "test_pool.py")
    done = run(file, "--is-reference")
    assert done.code == 0 and "the reference run itself is wrong" in done.stdout
    done = run(file)
    assert failed_tests(done) == BOTH and "far from the exact answer" in done.stderr


def test_types_shapes_and_values_are_compared(ort_test, tmp_path):
    folder = tmp_path / "results"
    for change, words in [
        (lambda a: a.astype(np.float64), "should be float64[2, 16]"),
        (lambda a: a[:1], "should be float32[1, 16]"),
        (lambda a: a * np.float32(1.001), "elements wrong"),
    ]:
        assert_passes(run(ort_test, "--is-reference", "--reference-dir", folder))
        change_saved(folder, ("suspect", "outputs"), change)
        done = run(ort_test, "--reference-dir", folder)
        assert failed_tests(done) == BOTH and words in done.stderr
    assert_passes(run(ort_test, "--reference-dir", folder, "--tolerance", "-2"))
    assert failed_tests(run(ort_test, "--reference-dir", folder, "--tolerance", "-5")) == BOTH


def test_a_level_can_be_the_default(layer, tmp_path):
    file = emit_test(layer, tmp_path / "t.py", "--node", "y", "--tolerance", "-2", *ROWS)
    assert_passes(run(file, "--is-reference"))
    change_saved(tmp_path / "t_reference", "outputs", lambda a: a * np.float32(1.001))
    assert_passes(run(file))
    assert failed_tests(run(file, "--tolerance", "-5")) == {"combined"}


def test_the_references_prologue_may_round_where_ours_is_zero(tmp_path):
    graph = """g (float[64] x) => (float[64] y) <float big = {1000}, float c = {0.3}> {
      up = Add(x, big)
      down = Sub(up, big)
      lost = Sub(down, x)
      y = Mul(lost, c) }"""
    file = emit_test(write_model(tmp_path / "m.onnxtxt", graph), tmp_path / "t.py", "--node", "y")
    run(file, "--is-reference", "--reference-dir", tmp_path)
    assert np.load(next(tmp_path.glob("separated*")))["prologue_0"].any()
    change_saved(tmp_path, "suspect", lambda a: np.nextafter(a, np.float32(1)))
    done = run(file, "--reference-dir", tmp_path, "SuspectTest.test_separated")
    assert done.code == 0 and "skipped" not in done.stderr, done


def test_nothing_passes_unjudged(ort_test, layer, tmp_path):
    folder = tmp_path / "results"
    done = run(ort_test, "--reference-dir", folder)
    assert failed_tests(done) == BOTH and "--is-reference first" in done.stderr

    assert_passes(run(ort_test, "--is-reference", "--reference-dir", folder))
    other = emit_test(layer, tmp_path / "other.py", "--node", "y", "--seed", "1", *ROWS)
    assert failed_tests(run(other, "--reference-dir", folder)) == BOTH

    graph = "g (float[4] x) => (float[4] y) { y = RandomNormalLike(x) }"
    random = emit_test(write_model(tmp_path / "r.onnxtxt", graph), tmp_path / "r.py", "--node", "y")
    assert run(random).code == 3


def test_other_runners_collect_it(ort_test, tmp_path):
    env = {"PYTHONPATH": str(tmp_path)}
    assert_passes(run("-m", "unittest", ort_test.stem, env=env))
    env["TEST_FLAGS"] = "--is-reference"
    done = run("-m", "pytest", "-p", "no:cacheprovider", "--rootdir", tmp_path, ort_test, env=env)
    assert done.code == 0 and "2 passed in" in done.stdout, done
    assert len(list((tmp_path / "test_layer_reference").iterdir())) == 2


def test_types_that_numpy_lacks_need_no_package(tmp_path):
    graph = """g (bfloat16[40] x, int4[40] q) => (float8e4m3fn[40] y) <float s = {0.25}> {
      wide = Cast<to=1>(x)
      d = DequantizeLinear(q, s)
      sum = Add(wide, d)
      y = Cast<to=17>(sum) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    file = emit_test(model, tmp_path / "t.py", "--node", "y", "--synthetic")
    assert_passes(run(file, "--is-reference", without="onnx ml_dtypes"))
    assert_passes(run(file, without="onnx ml_dtypes"))
    change_saved(tmp_path / "t_reference", "outputs", lambda a: (a.view("u1") ^ 128).view(a.dtype))
    assert failed_tests(run(file, without="onnx ml_dtypes")) == {"combined"}


def test_large_tensors_go_beside_it_and_stale_ones_are_removed(tmp_path):
    graph = "g (float[1,300] x, float[300,300] w) => (float[1,300] y) { y = MatMul(x, w) }"
    model = write_model(tmp_path / "m.onnxtxt", graph)
    file = emit_test(model, tmp_path / "out" / "t.py", "--node", "y")
    beside = file.with_name("t.py.tensors")
    assert file.stat().st_size < 20_000 < 300 * 300 * 4 < beside.stat().st_size
    assert_passes(run(file))
    emit_test(model, file, "--node", "y", "--synthetic")
    assert list(file.parent.iterdir()) == [file]
    assert_passes(run(file))


def test_only_generated_files_are_overwritten(layer, tmp_path):
    for name in ("a.py", "b.py.tensors"):
        (tmp_path / name).write_text("mine")
        file = tmp_path / name.removesuffix(".tensors")
        assert_refused(ulpine("bisect", layer, "--node", "y", "--emit-test", file, *ROWS), name)
        assert (tmp_path / name).read_text() == "mine"
    flags = ("--emit-test", tmp_path / "c.py", "--framework", "keras")
    assert_refused(ulpine("bisect", layer, *flags), "keras", "paddle")
