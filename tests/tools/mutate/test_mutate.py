"""Mutants are valid, and compute on ONNX Runtime what their seeds do."""

import json
import re

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest
from support import ROOT, assert_refused, check, load_numbered, save, ulpine, write_model

RANDOM = np.random.default_rng(0)


def weight(name, *shape, low=-1.0):
    values = ", ".join(f"{x:.3f}" for x in RANDOM.uniform(low, 1, shape).flat)
    return f"float[{','.join(map(str, shape))}] {name} = {{{values}}}"


CONVOLUTIONAL = f"""g (float[n,2,6,6] x) => (float[n,3] y)
  <{weight("w", 8, 2, 3, 3)}, {weight("b", 8)}, {weight("s", 8)}, {weight("v", 8, low=0.5)},
   {weight("d", 3, 8)}, {weight("e", 3)}> {{
    c = Conv<pads = [1, 0, 1, 2]>(x, w, b)
    normal = BatchNormalization(c, s, b, s, v)
    r = Relu(normal)
    mixed = Sub(r, c)
    p = GlobalAveragePool(mixed)
    f = Flatten(p)
    h = Gemm<transB = 1, alpha = 0.5>(f, d, e)
    y = Softmax(h)
}}"""
NORMALISING = f"""g (float[2,8] x) => (float[2,8] y) <{weight("s", 8)}> {{
    b = Constant<value = float[8] {{1, 2, 3, 4, 5, 6, 7, 8}}>()
    normal = LayerNormalization(x, s, b)
    y = Gelu(normal)
}}"""
SPELT_OUT = f"""g (float[1,2,3,3] x) => (float[1,2] y)
  <{weight("w", 2, 2, 3, 3)}, {weight("b", 2, 1, 1)}, {weight("d", 2, 2)}, {weight("e", 2)}> {{
    c = Conv(x, w)  biased = Add(c, b)  f = Flatten(biased)  p = MatMul(f, d)  y = Add(p, e)
}}"""
BRANCHING = """g (float[n,3] x, bool m1_0) => (float[n,3] y) {
    a = Tanh(x)
    b = If(m1_0) <then_branch = t () => (float[n,3] mm1_0) { mm1_0 = Neg(a) },
                  else_branch = e () => (float[n,3] u) { u = Abs(a) }>
    y = Add(a, b)
}"""
MOVING = "g ({0}[2,4] x) => ({0}[4,2] y) {{ y = Transpose(x) }}"


def mutate(folder, graph, *flags, opset=21, count=60):
    seed = write_model(folder / "seed.onnxtxt", graph, opset)
    outcome = ulpine("mutate", seed, "--count", count, "-o", folder / "out", "--json", *flags)
    assert outcome.code == 0, outcome.stderr
    return outcome.json


def on_runtime(model, inputs, level="ORT_ENABLE_ALL"):
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = ort.InferenceSession(model, options)
    names = [value.name for value in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))[0]


def assert_like_seed(folder, mutant, inputs=None, exactly=False):
    onnx.checker.check_model(mutant, full_check=True)
    inputs = inputs or load_numbered(folder / "out", "input")
    seed = onnx.parser.parse_model((folder / "seed.onnxtxt").read_text())
    assert onnx.load(mutant).opset_import == seed.opset_import
    wanted = on_runtime(seed.SerializeToString(), inputs, "ORT_DISABLE_ALL")
    for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL"):
        got = on_runtime(mutant, inputs, level)
        if exactly:
            assert (got.shape, got.tobytes()) == (wanted.shape, wanted.tobytes())
        else:
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)


def records(folder):
    return json.loads((folder / "mutations.json").read_text())["mutations"]


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 18, 21])
def test_mutants_compute_what_the_seed_does(tmp_path, opset):
    files = mutate(tmp_path, CONVOLUTIONAL, "--save-freq", 25, "--seed", opset, opset=opset)[
        "files"
    ]
    assert files == [str(tmp_path / f"out/models/{number}.onnx") for number in (25, 50, 60)]
    for file in files:
        assert_like_seed(tmp_path, file)


def test_every_kind_is_made(tmp_path):
    static = CONVOLUTIONAL.replace("[n,", "[2,")
    kinds = set()
    for seed, graph in enumerate([static, NORMALISING, SPELT_OUT] * 3):
        report = mutate(tmp_path, graph, "--save-freq", 80, "--seed", seed, count=80)
        assert_like_seed(tmp_path, report["files"][0])
        kinds |= report["kinds"].keys()
    manual = (ROOT / "docs/mutate.md").read_text().split("## Kinds")[1].split("\n## ")[0]
    assert kinds == set(re.findall(r"`([a-z]+_[a-z_]+)`", manual))


@pytest.mark.parametrize(
    "graph",
    [
        f"""g (float[2,1,3] x) => (float[1,1,2] y) <{weight("w", 1, 2, 3)}, {weight("r", 1, 2, 2)}>
            {{ "", y = RNN<hidden_size = 2>(x, w, r) }}""",
        """g (float[1,1,2,2] x, float[1,1,4,4] z) => (float[1,1,4,4] y)
            { sizes = Shape(z)  y = Resize(x, "", "", sizes) }""",
    ],
    ids=["no first output", "computed sizes"],
)
def test_awkward_seeds(tmp_path, graph):
    assert_like_seed(tmp_path, mutate(tmp_path, graph, opset=13)["files"][-1])


@pytest.mark.parametrize("method", ["universal", "optimiser"])
@pytest.mark.parametrize("batch", [0, 5])
def test_dynamic_shapes_stay_dynamic(tmp_path, method, batch):
    last = mutate(tmp_path, BRANCHING, "--method", method, "--dim", "n=2")["files"][-1]
    x = RANDOM.standard_normal((batch, 3), dtype=np.float32)
    assert_like_seed(tmp_path, last, [x, np.array(True)])


@pytest.mark.parametrize("opset", [7, 21])
@pytest.mark.parametrize("dtype", ["float16", "float", "double"])
def test_nan_infinity_and_the_sign_of_zero_are_kept(tmp_path, dtype, opset):
    x = np.array([[0.5, -0.0, 0.0, np.nan], [np.inf, -np.inf, 60000, -3]])
    x = save(tmp_path / "x.npy", x.astype("float32" if dtype == "float" else dtype))
    report = mutate(tmp_path, MOVING.format(dtype), "--input", x, opset=opset)
    assert {"universal_guard", "per_input_guard"} <= report["kinds"].keys()
    assert_like_seed(tmp_path, report["files"][-1], exactly=True)


@pytest.mark.parametrize("opset", [7, 21])
def test_universal_guards_hold_for_any_input(tmp_path, opset):
    report = mutate(tmp_path, MOVING.format("float"), "--method", "universal", opset=opset)
    junk = {record["settings"]["junk"] for record in records(tmp_path / "out")}
    assert junk == {"Add", "Sub", "Mul", "Conv", "Dense"}
    for value in (np.nan, np.inf, -3e38, -0.0, 3.9999998, -3.9999998):
        x = np.full((2, 4), value, np.float32)
        assert_like_seed(tmp_path, report["files"][-1], [x], exactly=True)


def test_a_per_input_guard_opens_for_other_inputs_which_the_mutant_then_judges(tmp_path):
    last = mutate(tmp_path, MOVING.format("float"), "--method", "per_input", count=5)["files"][-1]
    assert_like_seed(tmp_path, last, exactly=True)
    other = load_numbered(tmp_path / "out", "input")[0] + 10
    assert not np.allclose(on_runtime(last, [other]), other.T)
    assert check(last, "--input", save(tmp_path / "other.npy", other)).verdicts == ["ok"]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "int64", "uint64"])
def test_integers_keep_every_bit(tmp_path, dtype):
    x = np.array([[0, 1, -1, 2**62 + 1], [-(2**63), 127, 2**31, 2**53 + 1]]).astype(dtype)
    report = mutate(tmp_path, MOVING.format(dtype), "--input", save(tmp_path / "x.npy", x))
    assert "universal_guard" in report["kinds"]
    assert_like_seed(tmp_path, report["files"][-1], exactly=True)


def test_weights_are_shared_and_the_seed_decides_every_byte(tmp_path):
    def written(name, seed):
        mutate(tmp_path / name, CONVOLUTIONAL, "--seed", seed, count=12)
        return {file.name: file.read_bytes() for file in (tmp_path / name / "out/models").iterdir()}

    files = written("a", 3)
    assert files == written("b", 3) != written("c", 4)
    kernel = onnx.load(tmp_path / "a/out/models/12.onnx").graph.initializer[0].raw_data
    assert {name: n for name, data in files.items() if (n := data.count(kernel))} == {
        "weights.data": 1
    }


def test_a_small_fault_is_caught_in_a_long_mutant(tmp_path):
    graph = CONVOLUTIONAL.replace("Softmax", "Neg")
    last = mutate(tmp_path, graph, "--save-freq", 300, count=300)["files"][-1]
    assert check(last).verdicts == ["ok"]
    y = on_runtime(last, load_numbered(tmp_path / "out", "input"))
    got = save(tmp_path / "y.npy", y * np.float32(1 + 1e-4))
    assert check(last, "--got", got, "-o", tmp_path / "found").verdicts == ["wrong"]
    (saved,) = (tmp_path / "found").iterdir()
    assert records(saved / "lineage") == records(tmp_path / "out")
    assert check(saved).verdicts == ["wrong"]


def test_a_folder_of_mutants_is_checked_on_its_inputs(tmp_path):
    mutate(tmp_path, CONVOLUTIONAL, "--seed", 9, count=6)
    assert check(tmp_path / "out").verdicts == ["ok"] * 7
    ulpine("run", tmp_path / "out/models/4.onnx", "-o", tmp_path / "ran")
    inputs = load_numbered(tmp_path / "out", "input")
    wanted = on_runtime(tmp_path / "out/models/seed.onnx", inputs)
    np.testing.assert_allclose(load_numbered(tmp_path / "ran")[0], wanted, atol=1e-5)


def test_a_changed_file_is_no_longer_a_mutant(tmp_path):
    last = mutate(tmp_path, NORMALISING, "--method", "hybrid", count=3)["files"][-1]
    model = onnx.load(last, load_external_data=False)
    model.graph.node[-1].op_type = "Neg"
    onnx.save(model, last)
    assert check(last).verdicts == ["ok"]
    ulpine("run", last, "-o", tmp_path / "ran")
    assert load_numbered(tmp_path / "ran", "input"), "its inputs were generated"


def test_mt_dlcomps_flags(tmp_path):
    seed = write_model(tmp_path / "m.onnxtxt", MOVING.format("float"))
    x = save(tmp_path / "x.npy", np.ones((2, 4), np.float32))
    flags = f"""--model_name net --seed_model_path {seed.name} --input_data_path {x.name}
        --seed_number 7 --mutation_method hybrid --mutation_times 20 --save_freq 10"""
    assert ulpine("mutate", *flags.split(), cwd=tmp_path).code == 0
    folder = tmp_path / "mutants/net/7/hybrid"
    assert {file.stem for file in folder.glob("models/*.onnx")} == {"seed", "10", "20"}
    assert {record["kind"] for record in records(folder)} == {"universal_guard", "per_input_guard"}
    np.testing.assert_array_equal(load_numbered(folder, "input")[0], np.load(x))


def test_bad_input(tmp_path):
    constant = "g () => (float y) { y = Constant<value = float {1}>() }"
    seed = write_model(tmp_path / "constant.onnxtxt", constant)
    assert_refused(ulpine("mutate", seed, "-o", tmp_path / "o"), seed, "nothing to mutate")
    assert_refused(ulpine("mutate", seed), "-o")
    assert_refused(ulpine("mutate", seed, "--method", "best", "-o", tmp_path / "o"), "hybrid")

    last = mutate(tmp_path, NORMALISING, count=2)["files"][-1]
    stored = (tmp_path / "out/mutations.json").read_bytes()
    (tmp_path / "out/mutations.json").write_text('{"format": 1}')
    assert_refused(ulpine("check", last), "mutations.json")
    (tmp_path / "out/mutations.json").write_bytes(stored)
    (tmp_path / "out/models/3.onnx").write_text("mine")
    again = ulpine("mutate", tmp_path / "seed.onnxtxt", "--count", 3, "-o", tmp_path / "out")
    assert_refused(again, "3.onnx", "in the way")
