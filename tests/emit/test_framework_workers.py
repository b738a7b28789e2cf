"""The workers that run emitted source, with their compilers on."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import assert_refused, check, load_numbered, ulpine, write_model

COMPILED = ["inductor", "xla", "paddle:mode=static", "tensorflow", "tensorflow:mode=xla"]
EXACTLY = ["--expected", "--rtol", 0, "--atol", 0, "-j", 1]
X = np.arange(12, dtype=np.float32).reshape(2, 6)


def write_case(folder, graph, data_sets, edit=lambda graph: None):
    """Each data set is a list of inputs and a list of outputs."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {graph}')
    edit(model.graph)
    for index, (inputs, outputs) in enumerate(data_sets):
        data_set = folder / f"test_data_set_{index}"
        data_set.mkdir(parents=True)
        for stem, arrays in [("input", inputs), ("output", outputs)]:
            for number, array in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(array), data_set / f"{stem}_{number}.pb")
    onnx.save(model, folder / "model.onnx")
    return folder


def shapes_from_inputs(folder):
    graph = """g (float[N,6] x, int64[2] tail) => (float[N,?,?] y, int64[3] shape)
               <int64[1] first = {0}> {
        sizes = Shape(x)
        batch = Gather(sizes, first)
        shape = Concat <axis = 0> (batch, tail)
        negated = Neg(x)
        y = Reshape(negated, shape)
    }"""
    data_sets = [
        ([x, np.int64(tail)], [-x.reshape(len(x), *tail), np.int64([len(x), *tail])])
        for x, tail in [(X, [2, 3]), (X, [3, 2]), (X[:1], [3, 2])]
    ]
    return write_case(folder, graph, data_sets)


def awkward_names(folder):
    """The weights' names also sort in another order than that of their use."""
    names = {"x": "lambda", "b": 'z"\n# weight', "a": "a/é", "t": "torch", "y": "STATIC"}
    a, b = np.arange(24, dtype=np.float32).reshape(2, 2, 6), np.full((2, 2, 6), 3, np.float32)

    def edit(graph):
        graph.initializer.extend(map(numpy_helper.from_array, [a, b], [names["a"], names["b"]]))
        for value in [*graph.input, *graph.output]:
            value.name = names[value.name]
        for node in graph.node:
            node.input[:] = [names[name] for name in node.input]
            node.output[:] = [names[name] for name in node.output]

    graph = "g (float[2,6] x) => (float[2,2,6] y) { t = Mul(x, b) y = Sub(t, a) }"
    return write_case(folder, graph, [([X], [X * b - a])], edit)


def wide_and_narrow_types(folder):
    graph = """g (int64[1] i, double[1] d, bfloat16[1] b) => (int64[1] j, double[1] e, float[1] c,
                                                              bfloat16[1] same) {
        j = Add(i, i)
        e = Add(d, d)
        c = Cast <to = 1> (b)
        same = Identity(b)
    }"""
    i, d, b = np.int64([2**60 + 1]), np.float64([0.1]), np.array([1.5], ml_dtypes.bfloat16)
    return write_case(folder, graph, [([i, d, b], [i + i, d + d, np.float32([1.5]), b])])


@pytest.mark.parametrize("spec", ["torch", *COMPILED])
def test_one_worker_serves_models_of_all_kinds(spec, tmp_path, need_backend):
    need_backend(spec.split(":")[0])
    kinds = [shapes_from_inputs, awkward_names, wide_and_narrow_types]
    folders = [kind(tmp_path / kind.__name__) for kind in kinds]
    outcome = check(*folders, "-b", spec, *EXACTLY)
    assert outcome.verdicts == ["ok"] * 5, outcome.stdout


@pytest.mark.parametrize(
    ("spec", "file", "words"),
    [
        ("inductor", "inductor_0.py", "cpp_fused"),
        ("xla", "optimised.hlo", "HloModule"),
        ("paddle:mode=static", "program.pir", "pd_op.relu"),
        ("tensorflow", "graph.pbtxt", 'op: "Relu"'),
    ],
)
def test_every_model_is_compiled_and_shows_its_ir(spec, file, words, tmp_path, need_backend):
    need_backend(spec.split(":")[0])
    # torch.compile gives up on a function after eight compilations.
    graph = "g (float[3] x) => (float[3] y) { y = Relu(x) }"
    models = [write_model(tmp_path / f"m{i}.onnxtxt", graph) for i in range(10)]
    out = tmp_path / "out"
    flags = ["--input", "3xf32=-1 0 2", "--dump-ir", "-o", out, "-j", 1]
    assert ulpine("run", *models, "-b", spec, *flags).code == 0
    for model in models:
        assert load_numbered(out / model.stem)[0].tolist() == [0, 0, 2]
        assert words in (out / model.stem / "ir" / file).read_text()
        assert "def model(x):" in (out / model.stem / "ir/model.py").read_text()


def test_xla_runs_without_its_optional_passes(tmp_path, need_backend):
    options = {option["key"]: option for option in need_backend("xla")["options"]}
    passes = options["disable"]["choices"]
    assert {"algsimp", "fusion", "constant_folding", "cse"} <= set(passes)
    graph = """g (float[2,2] x) => (float[2,2] y) <float four = {4}>
               { t = MatMul(x, x) y = Div(t, four) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    divides = []
    for spec in ["xla", f"xla:disable={'+'.join(passes)}"]:
        out = tmp_path / f"out{len(spec)}"
        flags = ["--input", "2x2xf32=1", "--dump-ir", "-o", out]
        assert ulpine("run", model, "-b", spec, *flags).code == 0
        assert load_numbered(out)[0].tolist() == [[0.5, 0.5]] * 2
        divides.append(" divide(" in (out / "ir/optimised.hlo").read_text())
    # The algebraic simplifier multiplies by the reciprocal instead.
    assert divides == [False, True]
    assert_refused(check(model, "-b", "xla:disable=algsim"), "algsimp")


def test_a_missing_kernel_is_unsupported_and_a_failure_is_an_error(tmp_path, need_backend):
    need_backend("tensorflow")
    one = np.ones((1, 2), np.float32)
    lacking = write_case(
        tmp_path / "lacking",
        "g (float16[1,2] x) => (float16[1,2] y) { y = Mod <fmod = 1> (x, x) }",
        [([one.astype("float16")], [0 * one.astype("float16")])],
    )
    # Grappler fuses this bias into a kernel that takes only vectors.
    failing = write_case(
        tmp_path / "failing",
        """g (float[1,2] x, float[1,2] w, float[1,2] c) => (float[2,2] y)
           { y = Gemm <transA = 1> (x, w, c) }""",
        [([one, one, one], [np.full((2, 2), 2, np.float32)])],
    )
    specs = ["-b", "tensorflow", "-b", "tensorflow:disable=remapping"]
    outcome = check(lacking, failing, *specs, *EXACTLY, env={"TF_ENABLE_ONEDNN_OPTS": 1})
    assert outcome.verdicts == ["unsupported", "unsupported", "error", "ok"]


@pytest.mark.parametrize("name", ["torch", "xla", "paddle", "tensorflow"])
def test_a_device_that_is_not_there_is_refused(name, tmp_path, need_backend):
    need_backend(name)
    folder = awkward_names(tmp_path)
    assert_refused(check(folder, "-b", f"{name}:device=abacus", *EXACTLY), "device=abacus")


def test_inductor_says_when_it_has_no_compiler(tmp_path, need_backend):
    need_backend("inductor")
    outcome = check(awkward_names(tmp_path), "-b", "inductor", *EXACTLY, env={"CXX": "no-such-c++"})
    assert_refused(outcome, "C++ compiler", "CXX")


def test_an_input_may_be_called_self(need_backend, tmp_path):
    need_backend("paddle")
    model = write_model(
        tmp_path / "m.onnxtxt", "g (float[2] self) => (float[2] y) { y = Neg(self) }"
    )
    assert check(model, "-b", "paddle:mode=static").verdicts == ["ok"]


def test_torch_convolves_in_the_precision_that_it_reports(tmp_path, need_backend):
    need_backend("torch")
    graph = "g (float[2,32,16,16] x, float[32,32,3,3] w) => (float[2,32,14,14] y) {y = Conv(x, w)}"
    model = write_model(tmp_path / "conv.onnxtxt", graph)
    narrow, plain = check(model, "-b", "torch:precision=bf16", "-b", "torch").results
    assert (plain["precision"], plain["verdict"]) == ("f32", "ok")
    assert narrow["verdict"] == {"bf16": "wrong", "f32": "ok"}[narrow["precision"]]


def test_invalid_cxx_is_told_by_its_first_error(tmp_path, need_backend):
    """A real fault of Inductor, in the tail of a vectorised sum."""
    need_backend("inductor")
    program = tmp_path / "program.py"
    program.write_text(
        "import torch\n"
        "f = lambda x: x.nansum(0, dtype=torch.bool)\n"
        "inputs = lambda: (torch.ones(33, 33, dtype=torch.float16),)\n"
    )
    result = check(program, "-b", "inductor", "-j", 1).result
    if result["verdict"] == "ok":
        pytest.skip("Inductor does not vectorise it so on this processor")
    [line] = result["message"].splitlines()
    assert line.startswith("its C++ does not compile: ") and "VecMask" in line
