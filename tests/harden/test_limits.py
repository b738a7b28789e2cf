"""Each documented limit, at it and past it, in a process with capped memory and processor time."""

import resource
import subprocess

import numpy as np
import pytest
from support import BINARY, Outcome, assert_refused, load_numbered, write_model

MEMORY = 2 << 30
SECONDS = 120
LARGEST_WINDOW = 2**31 - 1


def capped(*args, allowed="1G"):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    command = [BINARY, *map(str, args), "-j", "1", "--max-memory", allowed]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode in (0, 1, 2, 3), done.stderr
    assert "out of memory" not in done.stderr and "a bug in ulpine" not in done.stderr
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def run(tmp_path):
    """The reference's outcome for a graph, and its first output if there is one."""

    def run_graph(graph, *inputs, allowed="1G", **options):
        model = write_model(tmp_path / "m.onnxtxt", graph, **options)
        flags = [f"--input={value}" for value in inputs]
        outcome = capped("run", model, *flags, "-o", tmp_path / "out", allowed=allowed)
        return outcome, load_numbered(tmp_path / "out")[0] if outcome.code == 0 else None

    return run_graph


def nested_ifs(depth):
    nodes = "v0 = Neg(x)"
    for i in range(depth):
        then = f"t{i} () => (float v{i}) {{ {nodes} }}"
        other = f"e{i} () => (float w{i}) {{ w{i} = Abs(x) }}"
        nodes = f"v{i + 1} = If <then_branch = {then}, else_branch = {other}> (c)"
    return f"g (bool c, float x) => (float v{depth}) {{ {nodes} }}"


def test_subgraphs(run):
    assert run(nested_ifs(30), "i1=1", "f32=2")[1] == -2
    assert_refused(run(nested_ifs(31), "i1=1", "f32=2")[0], "30 deep")


def functions(count, body):
    """Each calls the next, whose number is {0} in `body`. The last one negates."""
    head = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    bodies = [body.format(i + 1) for i in range(count - 1)] + ["b = Neg(a)"]
    defined = [f"{head} F{i} (a) => (b) {{ {text} }}" for i, text in enumerate(bodies)]
    return "\n".join(["g (float x) => (float y) { y = local.F0(x) }", *defined])


def test_function_calls(run):
    def call(count, body):
        return run(functions(count, body), "f32=2", imports='"local" : 1')

    assert call(64, "b = local.F{0}(a)")[1] == -2
    assert_refused(call(65, "b = local.F{0}(a)")[0], "64 deep")
    twice = "c = local.F{0}(a) b = local.F{0}(c)"
    assert call(19, twice)[1] == 2
    assert_refused(call(21, twice)[0], "1000000")


def test_opsets(run):
    graph = "g (float x) => (float y) { y = Neg(x) }"
    assert run(graph, "f32=2", opset=29)[1] == -2
    assert run(graph, "f32=2", opset=30)[0].code == 3


def test_iterations(run):
    graph = """g (int64 n) => (int64 y) { y = Loop (n, "", n) <body =
        b (int64 i, bool c, int64 s) => (bool c, int64 t) { t = Identity(i) }> }"""
    assert run(graph, "i64=1000000")[1] == 999_999
    assert_refused(run(graph, "i64=1000001")[0], "1000000 iterations")


def test_items_of_a_sequence(run):
    graph = """g (uint8[n] x) => (int64 y) <int64 one = {1}> {
        s = SplitToSequence(x, one) y = SequenceLength(s) }"""
    assert run(graph, "1000000xui8")[1] == 1_000_000
    assert_refused(run(graph, "1000001xui8")[0], "1000000 items")


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "Conv"])
def test_windows(run, op):
    def slide(attributes):
        operands = "x, w" if op == "Conv" else "x"
        graph = f"""g (float[1,1,3] x) => (float[?,?,?] y) <float[1,1,1] w = {{1}}> {{
            y = {op} <kernel_shape = [1], {attributes}> ({operands}) }}"""
        return run(graph, "1x1x3xf32=4 5 6")

    assert slide(f"strides = [{LARGEST_WINDOW}]")[1].tolist() == [[[4]]]
    assert slide(f"dilations = [{LARGEST_WINDOW}]")[1].tolist() == [[[4, 5, 6]]]
    assert_refused(slide(f"strides = [{LARGEST_WINDOW + 1}]")[0], LARGEST_WINDOW)
    assert_refused(slide(f"pads = [0, {LARGEST_WINDOW}]")[0])


def test_the_largest_window(run):
    def pool(op):
        window = f"kernel_shape = [{LARGEST_WINDOW}], pads = [0, {LARGEST_WINDOW - 3}]"
        graph = f"g (float[1,1,3] x) => (float[?,?,?] y) {{ y = {op} <{window}> (x) }}"
        return run(graph, "1x1x3xf32=4 5 6")

    assert pool("MaxPool")[1].item() == 6
    assert_refused(pool("AveragePool")[0], "--max-memory")


def test_the_length_of_a_transform(run):
    graph = "g (float[1,2,1] x, int64 n) => (float[1,?,2] y) { y = DFT(x, n) }"
    assert_refused(run(graph, "1x2x1xf32=1", f"i64={2**28}")[0], "--max-memory")
    assert_refused(run(graph, "1x2x1xf32=1", f"i64={2**28 + 1}", allowed="64G")[0], 2**28)


def test_a_bin_of_too_many_samples(tmp_path):
    graph = """g (float[1,1,2,2] x) => (float[1,1,1,1] y)
        <float[1,4] box = {0, 0, 1, 1}, int64[1] of = {0}> {
        y = RoiAlign <sampling_ratio = 1000000> (x, box, of) }"""
    np.save(tmp_path / "y.npy", np.ones([1, 1, 1, 1], np.float32))
    model = write_model(tmp_path / "m.onnxtxt", graph)
    assert capped("check", model, "--input=1x1x2x2xf32=1", "--got", tmp_path / "y.npy").code == 3


def test_samples(tmp_path):
    model = write_model(tmp_path / "m.onnxtxt", "g (int8 x) => (int8 y) { y = Identity(x) }")
    outcome = capped("check", model, "--samples", 100_000)
    assert outcome.code == 0 and "100000 samples ok" in outcome.stdout
    assert_refused(capped("check", model, "--samples", 100_001), "100000")
