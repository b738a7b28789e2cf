"""reduce on real faults of ONNX Runtime, and on planted ones."""

import json
import signal
import subprocess
import time

import numpy as np
import onnx
import onnx.parser
import pytest
from faulty import CRASHES_ON_SIN, CULPRITS, SIN_IS_COS, buried, chain, planted_backend, two_faults
from onnx.reference import ReferenceEvaluator
from support import (
    BINARY,
    CASES,
    EXAMPLES,
    assert_refused,
    check,
    load_numbered,
    ulpine,
    write_model,
)

FILES = {"model.onnx", "model.onnxtxt", "output_0.npy", "repro.py", "report.md", "debug_info.txt"}


def reduce(*args, out):
    outcome = ulpine("reduce", *args, "-o", out, "--json")
    assert outcome.code == 1, outcome
    model = onnx.load(out / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    return outcome.json, model.graph


def ops_of(graph):
    return [node.op_type for node in graph.node]


@pytest.mark.parametrize("name", CULPRITS)
def test_a_buried_fault_comes_out_no_larger_than_it_went_in(name, tmp_path):
    folder, nodes = buried(name, tmp_path)
    out = tmp_path / "bug"
    report, graph = reduce(folder, out=out)
    assert len(graph.node) == report["nodes"] <= len(nodes)
    assert {path.name for path in out.iterdir()} >= FILES
    assert check(out).verdicts == check(folder).verdicts
    inputs = [word for path in sorted(out.glob("input_*")) for word in ("--input", path)]
    assert check(out / "model.onnxtxt", *inputs).verdicts == check(folder).verdicts
    text = (out / "report.md").read_text()
    assert "onnxruntime 1." in text and all(each in text for each in CULPRITS[name])
    if CULPRITS[name]:
        cure = "ort:disable=" + "+".join(CULPRITS[name])
        assert check(out, "-b", cure, "--expected").verdicts == ["ok"]
    else:
        assert check(out, "-b", "ort:opt=none").verdicts == ["wrong"]


def test_dimensions_attributes_and_values_shrink(tmp_path):
    graph = """g (float[N,16,40,40] x) => (float[N,16,21,21] y)
      <int64[8] pads = {0,0,1,1,0,0,1,1}> {
        p = Pad<mode = "constant">(x, pads)
        y = MaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 0>(p)
    }"""
    out = tmp_path / "bug"
    _, small = reduce(write_model(tmp_path / "m.onnxtxt", graph, opset=17), "--dim", "N=3", out=out)
    assert [each.name for node in small.node for each in node.attribute] == ["kernel_shape"]
    (x,) = load_numbered(out, "input")
    assert x.shape == (1, 1, 1, 1) and float(x.item()).as_integer_ratio()[1] <= 1024
    correct = ReferenceEvaluator(str(out / "model.onnx")).run(None, {"x": x})
    np.testing.assert_array_equal(load_numbered(out)[0], correct[0])
    assert "MaxPool" in (out / "debug_info.txt").read_text()


def test_linked_dimensions_shrink_together(tmp_path):
    graph = (
        "g (float[24,40] x, float[24] v) => (float[40] y) { t = Transpose(x)  y = MatMul(t, v) }"
    )
    reduce(write_model(tmp_path / "m.onnxtxt", graph), out=tmp_path / "bug")
    assert [each.size for each in load_numbered(tmp_path / "bug", "input")] == [4, 2]


def test_a_node_between_the_faulty_ones_goes(tmp_path):
    graph = """g (int32[3] a, int32[3] b) => (int32[3] y) <int32 one = {1}> {
      r = Div(one, a)  same = Identity(r)  y = Mul(same, b)
    }"""
    inputs = ["--input", "3xi32=2 3 4", "--input", "3xi32=10 20 30"]
    report, small = reduce(write_model(tmp_path / "m.onnxtxt", graph), *inputs, out=tmp_path / "o")
    assert (ops_of(small), report["passes"]) == (["Div", "Mul"], ["DivMulFusion"])


def test_it_does_not_slide_to_a_fault_that_never_reaches_the_output(tmp_path):
    report, graph = reduce(*two_faults(tmp_path, pooled_weight=0), out=tmp_path / "bug")
    assert (ops_of(graph), report["passes"]) == (["Div", "Mul"], ["DivMulFusion"])
    assert not report["more_faults"]


PADDED_POOL = """pads = Constant<value = int64[8] {0,0,1,1,0,0,1,1}>()
  t = Tanh(a)  p = Pad(t, pads)  m = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(p)"""


def test_a_fault_is_taken_out_of_a_branch(tmp_path):
    graph = f"""g (float[1,1,6,6] a, bool c) => (float[1,1,4,4] y) {{
      y = If<then_branch = yes () => (float[1,1,4,4] u) {{ {PADDED_POOL}  u = Neg(m) }},
        else_branch = no () => (float[1,1,4,4] v) {{ v = MaxPool<kernel_shape = [3, 3]>(a) }}>(c)
    }}"""
    model = write_model(tmp_path / "m.onnxtxt", graph, opset=17)
    _, small = reduce(model, "--input", "1x1x6x6xf32=-2", "--input", "i1=1", out=tmp_path / "bug")
    assert ops_of(small) == ["Pad", "MaxPool"]


def test_a_fault_is_taken_out_of_a_function(tmp_path):
    graph = """g (float[4] x) => (float[4] y) { y = mine.Layer(x) }
    <domain: "mine", opset_import: ["" : 21]>
    Layer (a) => (d) { b = Neg(a)  c = Sin(b)  d = Abs(c) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph, imports='"mine" : 1')
    _, small = reduce(model, "-b", planted_backend(tmp_path, SIN_IS_COS), out=tmp_path / "bug")
    assert ops_of(small) == ["Sin"]


LOOPS = [
    """y, s = Loop<body = b (int64 i, bool go, float[8] v) => (bool on, float[8] w, float[8] t) {
        on = Identity(go)  a = Neg(v)  b = Sin(a)  w = Add(b, x)  t = Abs(w) }>(n, , x)""",
    """y, s = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [0],
        body = b (float[8] v, float[8] e) => (float[8] w, float[8] t) {
        a = Neg(e)  b = Sin(a)  w = Add(b, v)  t = Abs(w) }>(x, m)""",
]


def looping(folder, loop):
    graph = f"""g (float[8] x, float[8,2] m) => (float[8] y) <int64 n = {{2}}> {{
      {loop} }}"""
    return write_model(folder / "m.onnxtxt", graph)


@pytest.mark.parametrize("loop", LOOPS, ids=["Loop", "Scan"])
def test_a_fault_is_taken_out_of_a_loop(loop, tmp_path):
    backend = planted_backend(tmp_path, SIN_IS_COS)
    _, small = reduce(looping(tmp_path, loop), "-b", backend, out=tmp_path / "bug")
    assert ops_of(small) == ["Sin"]


def test_a_loop_that_a_fault_needs_keeps_only_that_of_its_body(tmp_path):
    backend = planted_backend(tmp_path, f'grep -q Loop "$model" && {SIN_IS_COS}')
    _, small = reduce(looping(tmp_path, LOOPS[0]), "-b", backend, out=tmp_path / "bug")
    (loop,) = small.node
    assert set(ops_of(loop.attribute[0].g)) == {"Identity", "Sin"} and len(loop.output) == 1
    assert load_numbered(tmp_path / "bug", "input")[0].shape == (1,)


def test_it_does_not_slide_to_another_verdict(tmp_path):
    fault = f'grep -q Erf "$model" && kill -SEGV $$\n{SIN_IS_COS}'
    flags = [chain(tmp_path, 12, {2: "Sin", 9: "Erf"}), "-b", planted_backend(tmp_path, fault)]
    report, graph = reduce(*flags, out=tmp_path / "bug")
    assert (ops_of(graph), report["verdict"]) == (["Erf"], "crash")


def test_passes_that_do_not_matter_leave_the_spec(tmp_path):
    backend = "ort:disable=ConstantFolding+GeluFusionL1"
    report, _ = reduce(CASES / "div-mul-integer", "-b", backend, out=tmp_path)
    assert json.loads((tmp_path / "ulpine.json").read_text())["backends"] == ["ort"]
    assert report["cure"] == "ort:disable=DivMulFusion"


def test_the_result_does_not_depend_on_the_jobs(tmp_path):
    folder, _ = buried("layernorm-keepdims0", tmp_path)
    for jobs in (1, 3):
        reduce(folder, "-j", jobs, out=tmp_path / str(jobs))
    for name in ("model.onnx", "input_0.npy"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "3" / name).read_bytes()


def test_a_users_command_decides(tmp_path):
    model = chain(tmp_path, 30, {7: "Sin", 21: "Erf"})
    test = 'both() { grep -q Sin "$1/model.onnx" && grep -q Erf "$1/model.onnx"; }; both'
    out = tmp_path / "a folder; with $(words)"
    _, graph = reduce(model, "--test", test, out=out)
    assert ops_of(graph) == ["Sin", "Erf"]
    assert not (out / "repro.py").exists() and "own test" in (out / "report.md").read_text()

    passing = ulpine("reduce", model, "--test", "false", "-o", tmp_path / "none")
    assert passing.code == 0 and "exited with status 1" in passing.stdout
    missing = ulpine("reduce", model, "--test", "./no-such-script", "-o", tmp_path / "none")
    assert_refused(missing, "no-such-script")
    assert not (tmp_path / "none").exists()


def stalling(folder):
    """A backend that crashes on Sin, and hangs on every model of under 20 nodes."""
    stall = '[ "$(grep -ao Neg "$model" | wc -l)" -lt 20 ] && exec sleep 600'
    return [
        chain(folder, 160, {5: "Sin"}),
        "-b",
        planted_backend(folder, f"{stall}\n{CRASHES_ON_SIN}"),
    ]


def saved_nodes(folder):
    path = folder / "model.onnx"
    return len(onnx.load(path).graph.node) if path.exists() else None


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_best_so_far_outlasts_a_signal(stop, tmp_path):
    out = tmp_path / "bug"
    command = [BINARY, "reduce", *stalling(tmp_path), "-o", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while saved_nodes(out) != 40 and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        process.send_signal(stop)
        printed = process.communicate(timeout=60)[0]
    assert (saved_nodes(out), check(out, "--trust").verdicts) == (40, ["crash"])
    if stop == signal.SIGINT:
        assert process.returncode == 1 and "best so far" in printed


def test_time_runs_out_and_the_work_is_taken_up_again(tmp_path):
    out = tmp_path / "bug"
    report, graph = reduce(*stalling(tmp_path), "--time", 4, out=out)
    assert not report["finished"] and "Sin" in ops_of(graph)
    report, graph = reduce(out, "-b", planted_backend(tmp_path, CRASHES_ON_SIN), out=out)
    assert report["finished"] and ops_of(graph) == ["Sin"]


def test_a_model_that_does_not_fail_writes_nothing(tmp_path):
    outcome = ulpine("reduce", EXAMPLES / "attention.onnxtxt", "-o", tmp_path / "bug")
    assert outcome.code == 0 and "does not fail" in outcome.stdout
    assert not list(tmp_path.iterdir())


def test_the_users_files_are_not_overwritten(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    assert_refused(ulpine("reduce", CASES / "div-mul-integer", "-o", tmp_path), "report.md")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("report.md", "mine")]


def test_a_folder_that_could_not_be_read_back_is_refused(tmp_path):
    np.save(tmp_path / "input_7.npy", np.zeros(1))
    assert_refused(ulpine("reduce", CASES / "div-mul-integer", "-o", tmp_path), "input_7.npy")
    assert_refused(ulpine("reduce", CASES / "div-mul-integer", "-o", "", cwd=tmp_path), "-o")
    assert [path.name for path in tmp_path.iterdir()] == ["input_7.npy"]


def test_names_stay_text_in_the_report(tmp_path):
    model = onnx.parser.parse_model((EXAMPLES / "pad-maxpool.onnxtxt").read_text())
    model.graph.node[-1].name = "a\n```\n# heading \x1b[31m"
    onnx.save(model, tmp_path / "m.onnx")
    reduce(tmp_path / "m.onnx", out=tmp_path / "bug")
    text = (tmp_path / "bug/report.md").read_text()
    parts = text.split("````\n")
    assert "# heading" in parts[1] and "# heading" not in "".join(parts[::2])
    assert "\x1b" not in text


def test_what_a_loop_carries_keeps_its_rank(tmp_path):
    graph = """g (float[1,3,4] x) => (float[2,3,4] y) <int64[1] first = {0}, int64 n = {2}> {
      s = Squeeze(x, first)
      last, y = Loop<body = b (int64 i, bool go, float[3,4] v)
          => (bool on, float[3,4] w, float[3,4] u) {
        on = Identity(go)  w = Neg(v)  u = Identity(w)
      }>(n, , s)
    }"""
    test = 'both() { grep -q Squeeze "$1/model.onnx" && grep -q Loop "$1/model.onnx"; }; both'
    out = tmp_path / "bug"
    _, small = reduce(write_model(tmp_path / "m.onnxtxt", graph), "--test", test, out=out)
    assert ops_of(small) == ["Squeeze", "Loop"] and load_numbered(out)[0].ndim == 3


def test_a_dimensions_name_is_not_left_on_two_lengths(need_backend, tmp_path):
    """tract fails on this Slice, and would also refuse a smaller one whose ends cut into M."""
    need_backend("tract")
    graph = """g (float[N,M,3,2] x) => (float[N,M,2,2] y) <int32[3] starts = {0, 0, 0},
      int32[3] ends = {2147483647, 4, 2}, int32[3] axes = {-3, -1, 2}, float[N,M,2,2] cut> {
      cut = Slice(x, starts, ends, axes)  y = Neg(cut) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    flags = ["-b", "tract:shapes=declared", "--dim", "N=1", "--dim", "M=2"]
    _, graph = reduce(model, *flags, out=tmp_path / "bug")
    assert "Slice" in ops_of(graph)
