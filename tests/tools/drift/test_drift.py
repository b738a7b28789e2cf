"""Twins on real PyTorch and TensorFlow."""

import csv
import functools
import json
import signal
import statistics
import subprocess
import textwrap

import ml_dtypes
import numpy as np
import pytest
from support import BINARY, assert_refused, ulpine

FRAMEWORKS = ["torch", "tensorflow"]
IMPORTS = {
    "torch": "import torch\nfrom torch import nn\n",
    "tensorflow": "import keras, tensorflow as tf\n",
}


@pytest.fixture(params=FRAMEWORKS)
def framework(request, need_backend):
    need_backend(request.param)
    return request.param


def drift(*args, seeds=1, **options):
    return ulpine("drift", "-j", 1, "--seeds", seeds, *args, **options)


def model(folder, framework, source):
    path = folder / "net.py"
    path.write_text(IMPORTS[framework] + textwrap.dedent(source))
    return "-b", framework, "--model", f"{path}:build"


def column(result, twin, key):
    return [row[twin][key] for row in result["history"]]


def test_selu_in_bfloat16_drifts_alike_on_both_frameworks(need_backend, tmp_path):
    for name in FRAMEWORKS:
        need_backend(name)
    flags = ["--steps", 25, "--every", 10, "-o", tmp_path]
    shown = drift("SeLU", "-b", "torch", "-b", "tensorflow", *flags)
    assert shown.code == 0, shown
    document = json.loads((tmp_path / "drift.json").read_text())
    assert document["verb"] == "drift"
    results = document["results"]
    for result in results:
        assert result["outcome"] == "finished"
        assert result["narrowed"] == {"selu": 3}
        assert (result["train_examples"], result["test_examples"]) == (1438, 359)
        assert [row["step"] for row in result["history"]] == [0, 10, 20, 25]
        names = [layer["name"] for layer in result["layers"]]
        assert names == ["conv1", "conv2", "dense1", "dense2"]
        assert result["history"][0]["narrow"]["drift"] == 0
        assert 0 < result["history"][0]["nudged"]["relative"] <= 2.0**-23
        assert result["drift"] > 10 * result["ulp_drift"] > 0
        last = result["history"][-1]
        assert result["drift"] == pytest.approx(sum(last["narrow"]["layers"]))
        assert last["baseline"]["accuracy"] > 0.8
        line = [f"{result['drift']:.2e}", *(f"{each:.2e}" for each in last["narrow"]["layers"])]
        assert any(all(word in text for word in line) for text in shown.stdout.splitlines())
    # Two implementations of one network, from the same weights and batches.
    for key in ("loss", "train_loss"):
        ours, theirs = (column(result, "baseline", key)[1:] for result in results)
        assert ours == pytest.approx(theirs, rel=1e-3)

    with open(tmp_path / "drift.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["twin"] == "narrow"]
    assert [float(row["drift"]) for row in rows] == [
        value for result in results for value in column(result, "narrow", "drift")
    ]
    with open(tmp_path / "layers.csv") as file:
        assert float(list(csv.DictReader(file))[-1]["drift"]) == last["narrow"]["layers"][-1]


def test_adam_agrees_with_that_of_keras(need_backend):
    for name in FRAMEWORKS:
        need_backend(name)
    flags = ["--optimizer", "adam", "--steps", 8, "--dtype", "f16", "--json"]
    ours, theirs = drift("tanh", "-b", "torch", "-b", "tensorflow", *flags).results
    first, last = column(ours, "baseline", "loss")
    assert last < 0.9 * first
    assert last == pytest.approx(column(theirs, "baseline", "loss")[-1], rel=1e-3)
    assert ours["narrowed"] == theirs["narrowed"] == {"tanh": 3}


RANDOM_AND_STATEFUL = {
    "torch": """
        def build(shape, outputs):
            return nn.Sequential(
                nn.Conv2d(shape[0], 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Flatten(),
                nn.Dropout(0.5), nn.LazyLinear(16), nn.LayerNorm(16), nn.SiLU(), nn.Linear(16, 16),
                nn.GELU(), nn.Linear(16, outputs))
        """,
    "tensorflow": """
        def build(outputs):
            from keras import layers
            return keras.Sequential([
                layers.Conv2D(4, 3), layers.BatchNormalization(momentum=0.9), layers.ReLU(),
                layers.Flatten(), layers.Dropout(0.5), layers.Dense(16),
                layers.LayerNormalization(), layers.Activation("silu"),
                layers.Dense(16, "gelu"), layers.Dense(outputs)])
        """,
}


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_model_with_dropout_and_running_statistics(framework, dtype, tmp_path):
    flags = model(tmp_path, framework, RANDOM_AND_STATEFUL[framework])
    result = drift(*flags, "--dtype", dtype, "--steps", 20, "--every", 10, "--json").result
    assert result["narrowed"].keys() >= {
        "conv",
        "batch_norm",
        "layer_norm",
        "silu",
        "gelu",
        "matmul",
    }
    assert result["ulp_drift"] > 0
    for key in ("loss", "train_loss"):
        own, base = (column(result, twin, key)[1:] for twin in ("narrow", "baseline"))
        assert own == (base if dtype == "f32" else pytest.approx(base, rel=0.02))
    if dtype == "f32":
        assert column(result, "narrow", "drift") == [0, 0, 0]
    else:
        assert result["drift"] > result["ulp_drift"]
    assert [path.name for path in tmp_path.iterdir()] == ["net.py"]


SCALE = {
    "torch": """
        class Scale(nn.Module):
            def __init__(self):
                super().__init__()
                self.w = nn.Parameter(torch.tensor([0.7123]))
            def forward(self, x):
                return {body}
        build = Scale
        """,
    "tensorflow": """
        class Scale(tf.Module):
            def __init__(self):
                self.w = tf.Variable([0.7123])
            def __call__(self, x):
                return {body}
        build = Scale
        """,
}


def scale_model(folder, framework, body, x):
    np.savez(folder / "d.npz", x=[[x]], y=[0.25], x_test=[[x]], y_test=[0.25])
    flags = model(folder, framework, SCALE[framework].format(body=body))
    return *flags, "--data", folder / "d.npz", "--json"


def test_one_step_matches_the_arithmetic(framework, tmp_path):
    """Both the product and its gradient are rounded to bfloat16, and nothing else is."""
    f32 = np.float32

    def after_a_step(rounded):
        w, x = f32(0.7123), f32(1.2345)
        y = rounded(rounded(w) * rounded(x))
        return (y - f32(0.25)) ** 2, w - f32(0.5) * rounded(
            rounded(2 * (y - f32(0.25))) * rounded(x)
        )

    loss, weight = after_a_step(lambda value: f32(ml_dtypes.bfloat16(value)))
    flags = scale_model(tmp_path, framework, "x * self.w", 1.2345)
    result = drift("Mul", *flags, "--steps", 1, "--learning-rate", 0.5, "--loss-scale", 8).result
    assert result["history"][1]["narrow"]["train_loss"] == pytest.approx(loss, rel=1e-6)
    assert result["drift"] == pytest.approx(float(weight - after_a_step(f32)[1]) ** 2, rel=1e-3)
    assert result["history"][1]["narrow"]["accuracy"] is None


def test_a_missing_kernel_is_not_worked_round(framework, tmp_path):
    name, body = {
        "torch": ("linalg_inv", "torch.linalg.inv(x * self.w)"),
        "tensorflow": ("MatrixInverse", "tf.linalg.inv(x * self.w)"),
    }[framework]
    outcome = drift(name, *scale_model(tmp_path, framework, body, 2.0))
    assert (outcome.code, outcome.result["outcome"]) == (3, "unsupported")
    assert f"cannot run {name.lower().replace('_', '')} in bfloat16" in outcome.result[
        "message"
    ].replace("_", "")


@pytest.fixture
def on_torch(need_backend, tmp_path):
    need_backend("torch")
    return functools.partial(scale_model, tmp_path, "torch")


SWAPS = """
    def stepped(gradient):
        step = gradient.abs().max() / 2
        return (gradient / step).floor() * step

    class Biased(nn.Module):
        def forward(self, x):
            y = x.tanh()
            if y.requires_grad:
                y.register_hook(stepped)
            return y

    def relu(x):
        return torch.from_numpy(x.detach().numpy().clip(0))

    def build():
        return nn.Sequential(
            nn.Flatten(), nn.Linear(64, 32), nn.ReLU(inplace=True), nn.Tanh(), nn.Linear(32, 10))
    """


def test_a_biased_rounding_is_harmful_and_ranks_first(need_backend, tmp_path):
    need_backend("torch")
    biased, relu = (f"{tmp_path}/net.py:{name}" for name in ("Biased", "relu"))
    flags = [*model(tmp_path, "torch", SWAPS), "--swap", f"Tanh={biased}", "--swap", f"relu={relu}"]
    flags += [
        "--dtype",
        "f32",
        "--rank",
        "--steps",
        25,
        "--learning-rate",
        0.05,
        "-o",
        tmp_path / "o",
    ]
    outcome = drift("matmul", *flags, seeds=5)
    assert outcome.code == 1 and "HARMFUL  the swapped twin" in outcome.stdout, outcome
    (result,) = json.loads((tmp_path / "o/drift.json").read_text())["results"]
    effect, seeds = result["effect"], result["seeds"]
    changes = [each["narrow"] - each["baseline"] for each in seeds]
    assert [effect[key] for key in ("low", "change", "high")] == sorted(changes)[::2]
    assert effect["spread"] == pytest.approx(statistics.stdev(each["baseline"] for each in seeds))
    assert seeds[0]["narrow"] == result["history"][-1]["narrow"]["loss"]
    # float32 against itself, and a kernel that has no gradient but the right values
    assert [(each["name"], each["verdict"], each["high"] == 0) for each in effect["ranking"]] == [
        (biased, "harmful", False),
        (relu, "harmless", True),
        ("matmul", "harmless", True),
    ]


def test_float8_is_scaled_and_its_gradients_are_e5m2(need_backend, tmp_path):
    need_backend("torch")
    x, y = np.array([[3, 1.2345, -0.01]], np.float32), np.array([[1, 0.2, 0.3]], np.float32)
    np.savez(tmp_path / "d.npz", x=x, y=y, x_test=x, y_test=y)

    def rounded(values, dtype):
        scale = np.abs(values).max() / np.float32(ml_dtypes.finfo(dtype).max)
        return (values / scale).astype(dtype).astype(np.float32) * scale

    w, narrow = np.float32(0.7123), rounded(x, ml_dtypes.float8_e4m3fn)
    gradient = (rounded(2 * (narrow * w - y) / 3, ml_dtypes.float8_e5m2) * narrow).sum()
    exact = (2 * (x * w - y) / 3 * x).sum()
    flags = model(tmp_path, "torch", SCALE["torch"].format(body="x * self.w"))
    flags += ("--data", tmp_path / "d.npz", "--steps", 1, "--learning-rate", 0.5, "--json")
    result = drift("--dtype", "f8e4m3fn", *flags).result
    loss = np.square(narrow * w - y).mean()
    assert result["history"][1]["narrow"]["train_loss"] == pytest.approx(loss, rel=1e-6)
    assert result["drift"] == pytest.approx((0.5 * (gradient - exact)) ** 2, rel=1e-3)


def test_overflow_is_a_finding(on_torch):
    outcome = drift("--dtype", "f16", *on_torch("x * self.w / 1e6", 1e6))
    assert (outcome.code, outcome.result["outcome"]) == (1, "overflow")
    assert outcome.result["history"][-1]["narrow"]["loss"] in ("inf", "nan")


def test_divergence_in_float32_is_not(on_torch):
    outcome = drift("--learning-rate", 1e9, *on_torch("x * self.w", 3.0))
    assert (outcome.code, outcome.result["outcome"]) == (3, "diverged")


def test_a_crash_is_an_outcome(on_torch):
    outcome = drift(*on_torch("__import__('os').abort()", 1.0))
    assert (outcome.code, outcome.result["outcome"]) == (1, "crash")


@pytest.mark.parametrize(
    "operator, words",
    [("sleu", ['unknown operator "sleu"', "did you mean selu?"]), ("softmax", ["never calls"])],
)
def test_an_operator_that_does_not_run_is_refused(need_backend, operator, words):
    need_backend("torch")
    assert_refused(drift(operator), *words, "the model calls conv, matmul, max_pool, selu")


def test_a_fault_in_the_model_names_its_line(on_torch):
    assert_refused(drift(*on_torch("x * self.v", 1.0)), "net.py, line 9", "AttributeError")


def test_an_interrupted_run_keeps_its_results(need_backend, tmp_path):
    need_backend("torch")
    command = [
        BINARY,
        "drift",
        "elu",
        "-j",
        "1",
        "--steps",
        "1000000",
        "--every",
        "2",
        "-o",
        tmp_path,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.split()[:1] == ["2"])
        process.send_signal(signal.SIGINT)
        assert "INTERRUPTED" in process.stdout.read()
    (result,) = json.loads((tmp_path / "drift.json").read_text())["results"]
    assert (result["outcome"], result["activation"]) == ("interrupted", "elu")
    assert result["drift"] > 0

    before = (tmp_path / "drift.json").read_text()
    crash = model(tmp_path, "torch", "import os\ndef build(): os.abort()")
    assert drift(*crash, "-o", tmp_path).code == 1
    assert (tmp_path / "drift.json").read_text() == before


@pytest.mark.parametrize(
    "flags, words",
    [
        (["-b", "ort"], "cannot train"),
        (["-b", "tensorflow:mode=xla"], "only the keys python and device"),
        (["--dtype", "int8"], "not bf16, f16 or f32"),
        (["--learning-rate", "0"], "more than 0"),
        (["selu,"], "empty"),
        (["--swap", "a.py:b"], "write it as"),
        (["--swap", "selu=a.py:b", "-b", "tensorflow"], "needs -b torch"),
        (["--rank"], "needs 5 seeds"),
        (["--model", "a.py:b", "--activation", "elu"], "built-in"),
    ],
)
def test_bad_flags(flags, words):
    assert_refused(drift(*flags), words)
