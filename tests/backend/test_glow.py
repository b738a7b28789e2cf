"""The worker for Glow. Tests of Glow itself run when ULPINE_GLOW names its model-compiler."""

import os
import sys

import numpy as np
import onnx
import pytest
from artifacts.running import run
from support import EXAMPLES, ROOT, assert_refused, check, save, ulpine, write_model

# A bundle for SUM_AND_SIGNS, in another order than the model's and without its unused input.
SOURCE = """
#include <stdint.h>
#include <stdio.h>
uint64_t model_config[] = {1, 256, 24, 64};
int model(const char *constants, char *memory, float *activations) {
  const float *x = (float *)(memory + 192);
  const int64_t *n = (int64_t *)(memory + 64);
  float *y = (float *)memory;
  puts("noise");
  fflush(stdout);
  if (*n == -1) return 3;
  if (*n == -2) return *(volatile int *)8;
  for (int i = 0; i < 6; ++i) activations[i] = x[i] + *n;
  for (int i = 0; i < 6; ++i) y[i] = activations[i] * *constants, memory[128 + i] = x[i] < 0;
  return 0;
}
"""
PLACES = [(4, "bool<2 x 3>", 128), (0, "float<2 x 3>", 192), (3, "float<2 x 3>", 0)]
HEADER = "// Placeholders:\n" + "".join(
    f'//\n//   Name: "ulpine_{port}"\n//   Type: {kind}\n//   Size: 1 (elements)\n'
    f"//   Size: 1 (bytes)\n//   Offset: {offset} (bytes)\n"
    for port, kind, offset in [*PLACES, (2, "index64<>", 64)]
)
SUM_AND_SIGNS = """g (float[r,3] x, float[1] unused, int64 n) => (float[r,3] y, bool[r,3] s)
    <float seven = {7}, float zero = {0}> {
    f = Cast<to=1>(n)  sum = Add(x, f)  y = Mul(sum, seven)  s = Less(x, zero) }"""
# Plants each of Glow's ways to fail, by the model's operator.
COMPILER = """#!/bin/sh
[ "$1" = -version ] && echo "Glow Tools version: made up" && exit
here=$(dirname "$0")
cp model.onnx "$here/given.onnx"
stop() { printf "F20210921 00:00:00.0 1 a.cpp:1] $1" >&2; kill -ABRT $$; }
orderly="exitOnError(Error) got an unexpected ErrorValue:\\n"
code="Error code: MODEL_LOADER_UNSUPPORTED_OPERATOR\\n"
grep -q Tan model.onnx && stop "$orderly${code}Error message: no Tan"
grep -q 'Sin\\|max' model.onnx && stop "${orderly}Error message: out of luck"
grep -q Cos model.onnx && stop "Check failed: size"
cp "$here"/model.* . && printf '\\7' > model.weights.bin && cc -c model.c
"""


@pytest.fixture
def made_up(tmp_path, need_backend):
    """The path of a model-compiler that always gives our own bundle."""
    need_backend("glow")
    exe = tmp_path / "bundle" / "model-compiler"
    exe.parent.mkdir()
    for name, text in {exe.name: COMPILER, "model.c": SOURCE, "model.h": HEADER}.items():
        exe.with_name(name).write_text(text)
    exe.chmod(0o755)
    return exe


@pytest.fixture
def glow(need_backend):
    if not (exe := os.environ.get("ULPINE_GLOW")):
        pytest.skip("ULPINE_GLOW does not name Glow's model-compiler")
    need_backend("glow")
    return exe


def unary(folder, node, shape="2,3"):
    graph = f"g (float[{shape}] x) => (float[{shape}] y) {{ y = {node}(x) }}"
    return write_model(folder / f"{node.partition('<')[0]}.onnxtxt", graph)


def test_the_driver_runs_a_bundle_by_its_header(made_up, tmp_path):
    model = write_model(tmp_path / "m" / "model.onnxtxt", SUM_AND_SIGNS)
    x = np.array([[-1, 2, -3], [4, 5, -6]], "f")
    for number, n in enumerate((10, -1, -2, 20)):
        for place, value in enumerate((x, x[0, :1], np.int64(n))):
            save(model.parent / f"test_data_set_{number}" / f"input_{place}.npy", value)
    results = check(model.parent, "--compiler_name", "glow", "--compiler_path", made_up).results
    assert [each["verdict"] for each in results] == ["ok", "error", "crash", "ok"]
    assert "SIGSEGV" in results[2]["message"]
    given = onnx.load(made_up.with_name("given.onnx"))
    assert [each.version for each in given.opset_import] == [12]


def test_gaps_are_told_from_errors_and_from_slips_of_the_conversion(made_up, tmp_path):
    expected = {
        "Tan": ("unsupported", "no Tan"),
        "Sin": ("error", "out of luck"),
        "Cos": ("crash", "SIGABRT: Check failed: size"),
        "Gelu": ("unsupported", "opset 12 has no Gelu"),
        "Softmax<axis=1>": ("error", "out of luck"),
        # In opset 12 it would work on all the axes from 0 on.
        "Hardmax<axis=0>": ("unsupported", "compare does not confirm"),
    }
    models = [unary(tmp_path, node) for node in expected]
    results = check(*models, "-b", f"glow:exe={made_up}", "-j", 1).results
    for result, (verdict, words) in zip(results, expected.values(), strict=True):
        assert result["verdict"] == verdict and words in result["message"], result


def test_what_is_no_model_compiler_is_refused(made_up):
    model = EXAMPLES / "affine.onnxtxt"
    assert_refused(check(model, "-b", "glow"), "glow:exe=PATH")
    assert_refused(check(model, "-b", "glow:exe=/bin/true"), "is not Glow's model-compiler")
    assert_refused(check(model, "-b", f"glow:exe={made_up}.gone"), "does not exist")


def test_fuzz_and_mutate_keep_to_what_a_backend_reads(tmp_path):
    operators = {"Add", "Concat", "MatMul", "Relu", "Slice", "Transpose"}
    python = tmp_path / "python"
    python.write_text(
        f"#!{sys.executable}\n"
        f"import shutil, sys, uuid; sys.path.insert(0, {str(ROOT / 'workers')!r})\n"
        "from ulpine_worker import *\n"
        "class Narrow(Backend):\n"
        "    def describe(self):\n"
        f"        reads = Reads(14, {sorted(operators)}, ['int32'])\n"
        "        return Description('narrow', '1', reads=reads)\n"
        "    def compile(self, job):\n"
        f"        shutil.copy(job.model, {str(tmp_path)!r} + f'/{{uuid.uuid4()}}.onnx')\n"
        "        raise Unsupported('seen')\n"
        "serve(Narrow())\n"
    )
    python.chmod(0o755)
    spec = f"tract:python={python}"
    for count in (30, 60):
        ulpine("fuzz", "-b", spec, "--count", count, "-j", 1, "-o", tmp_path / "campaign")
    models = [onnx.load(file) for file in tmp_path.glob("*.onnx")]
    assert len(models) == 60
    assert {model.opset_import[0].version for model in models} == {13, 14}
    assert {node.op_type for model in models for node in model.graph.node} == operators
    types = {port.type.tensor_type.elem_type for model in models for port in model.graph.output}
    assert types == {onnx.TensorProto.INT32}

    out = tmp_path / "mutants"
    assert ulpine("mutate", unary(tmp_path, "Exp"), "-b", spec, "--count", 20, "-o", out).code == 0
    added = {node.op_type for node in onnx.load(out / "models/20.onnx").graph.node} - {"Exp"}
    assert added == {"Concat", "Slice", "Transpose"}


def test_glow_runs_a_network_with_each_switch(glow):
    specs = [f"glow:exe={glow}", f"glow:exe={glow},disable=jit-specialize+optimize-ir"]
    outcome = check(EXAMPLES / "classifier.onnxtxt", "-b", specs[0], "-b", specs[1])
    assert outcome.verdicts == ["ok", "ok"]
    assert_refused(check(EXAMPLES / "affine.onnxtxt", "-b", f"{specs[0]},flags=nosuch"), "nosuch")


def test_glow_passes_any_inputs_and_outputs(glow, tmp_path):
    graph = """g (float[n,3] "a.b", float[n,3] a_b, int64[2] i, float[1] unused)
        => (float[n,3] "0", float[n,3] "a.b", int64[2] j, bool[n,3] less, float[n,3] "0") {
        "0" = Sub("a.b", a_b)  j = Add(i, i)  less = Less("0", a_b) }"""
    models = [
        write_model(tmp_path / "m.onnxtxt", graph),
        unary(tmp_path, "Tan", shape="n"),
        unary(tmp_path, "Acos", shape="n"),
    ]
    outcome = check(*models, "-b", f"glow:exe={glow}", "--dim", "n=2")
    assert outcome.verdicts == ["ok", "unsupported", "unsupported"]


def test_reduce_gives_glows_ir_and_a_reproducer(glow, tmp_path):
    """Glow's Max ignores its third operand."""
    graph = "g (float[6] x) => (float[6] y) { n = Neg(x)  y = Max(n, n, x) }"
    model, out = write_model(tmp_path / "m.onnxtxt", graph), tmp_path / "bug"
    done = ulpine("reduce", model, "--compiler_name", "glow", "--compiler_path", glow, "-o", out)
    assert done.code == 1, done
    assert "WeightVar float<" in (out / "debug_info.txt").read_text()
    shown = run(out / "repro.py", backend="glow")
    assert shown.code == 1 and "Traceback" not in shown.stderr, shown
