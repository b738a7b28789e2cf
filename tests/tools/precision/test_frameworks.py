"""The operators of Predoo and OpScanner, and those of ai.ulpine, on the real frameworks."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from scipy import special
from support import check, load_numbered, save, ulpine, write_model

ACTIVATIONS = ["softplus", "leaky_relu", "selu", "elu", "relu", "sigmoid", "tanh"]
ROWS = ["logcumsumexp", "log_softmax", "softmax"]
LISTED = [*ACTIVATIONS, *ROWS, "floordiv", "conv2d", "batch_norm", "max_pool"]
EPSILON = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23}
OWN = '"ai.ulpine" : 1'

EVERY_OWN_OPERATOR = """g (float[3,7] x, float[3,7] dy) => (a, b, c, d, e, f, h, i, j, k, l) {
    positive = Exp(x)
    a = ai.ulpine.Expm1(x)
    b = ai.ulpine.Log1p(positive)
    c = ai.ulpine.Rsqrt(positive)
    d = ai.ulpine.LogSigmoid(x)
    e = ai.ulpine.Celu <alpha = 2.0> (x)
    f = ai.ulpine.FloorDiv(x, dy)
    h = ai.ulpine.LogCumSumExp(x)
    i = ai.ulpine.LogCumSumExp <axis = 0, reverse = 1> (x)
    j = ai.ulpine.Gradient <op = "Elu", alpha = 0.5> (x, dy)
    k = ai.ulpine.Gradient <op = "LogSoftmax", axis = 0> (x, dy)
    l = ai.ulpine.Gradient <op = "LogCumSumExp"> (x, dy)
}"""


@pytest.mark.parametrize("backend", ["torch", "tensorflow"])
def test_every_listed_operator_is_measured_in_every_type(backend, need_backend):
    need_backend(backend)
    backward = [f"{op}_backward" for op in ACTIVATIONS + ROWS]
    flags = ["--dtype", "f16,bf16,f32", "--range", "0.5:2", "--evaluations", 64, "--batch", 64]
    outcome = ulpine("precision", *LISTED, *backward, "-b", backend, *flags, "--json")
    assert outcome.code == 0, outcome.stdout
    assert len(outcome.results) == 3 * (len(LISTED) + len(backward))
    for result in outcome.results:
        name = result["op"], result["backward"], result["dtype"]
        # In that range all is well conditioned, so a wrong formula on either side would show.
        assert result["mean_abs_error"] < 64 * EPSILON[result["dtype"]], name
        if result["op"] in ["Sigmoid", "Tanh", "Conv", "LogCumSumExp"]:
            assert result["mean_abs_error"] > EPSILON[result["dtype"]] / 64, name


NORMS = ["layer_norm", "group_norm", "instance_norm", "batch_norm"]
SEVERAL_OPERANDS = {
    "torch": [*NORMS, "rms_norm", "attention"],
    "xla": ["layer_norm", "attention"],
}


@pytest.mark.parametrize("backend", SEVERAL_OPERANDS)
def test_gradients_of_several_operands_agree_with_autodiff(backend, need_backend):
    need_backend(backend)
    flags = ["--backward", "--range", "-2:2", "--evaluations", 2, "--batch", 2, "--json"]
    outcome = ulpine("precision", *SEVERAL_OPERANDS[backend], "-b", backend, *flags)
    assert outcome.verdicts == ["measured"] * len(SEVERAL_OPERANDS[backend]), outcome.stdout
    for result in outcome.results:
        assert 0 < result["mean_rel_error"] < 1e-3, result["op"]
        assert bool(result["notes"]) == (result["op"] == "LayerNormalization" and backend == "xla")


def test_the_frameworks_own_call_is_measured_or_a_note_says_not(need_backend):
    need_backend("torch")
    flags = ["--dtype", "bf16", "-b", "torch", "--evaluations", 512, "--json"]
    norm, attention, built = ulpine("precision", "rms_norm", "sdpa", "hardsigmoid", *flags).results
    # It computes in float32 and rounds once. A product with the scale after it would round twice.
    assert norm["correctly_rounded"] > 0.999
    assert norm["notes"] == attention["notes"] == []
    assert "no single kernel" in built["notes"][0]


def test_paddles_own_norm_and_attention_are_measured(need_backend):
    need_backend("paddle")
    flags = ["-b", "paddle", "--range", "0.5:2", "--evaluations", 8, "--json"]
    norm, attention = ulpine("precision", "rms_norm", "sdpa", *flags).results
    assert 0 < norm["max_ulp"] < 16 and 0 < attention["max_ulp"] < 1000
    assert attention["notes"] == []
    assert (norm["notes"] == []) == ("avx512f" in Path("/proc/cpuinfo").read_text())


def test_backward_measures_the_frameworks_own_steps(need_backend):
    need_backend("tensorflow")
    # TensorFlow rounds SELU's constant, exp(x) and their product, each to the type.
    x = np.arange(65536, dtype=np.uint16).view(ml_dtypes.bfloat16).astype(np.float32)
    x = x[(x >= -8) & (x <= -0.5)].astype(float)
    gain = float(np.float32(1.0507009873554805)) * float(np.float32(1.6732632423543772))
    got = (np.exp(x).astype(ml_dtypes.bfloat16) * ml_dtypes.bfloat16(gain)).astype(float)
    flags = ["--dtype", "bf16", "--backward", "--range", "-8:-0.5", "-b", "tensorflow", "--json"]
    result = ulpine("precision", "selu", *flags).result
    assert result["evaluations"] == x.size
    assert result["max_abs_error"] == pytest.approx(np.abs(got - gain * np.exp(x)).max(), rel=1e-9)
    assert result["max_ulp"] > 0.6


def test_the_reference_of_ai_ulpine_agrees_with_scipy(tmp_path):
    x, dy = np.random.default_rng(0).normal(size=(2, 3, 7)).astype(np.float32)
    model = write_model(tmp_path / "m.onnxtxt", EVERY_OWN_OPERATOR, imports=OWN)
    inputs = ["--input", save(tmp_path / "x.npy", x), "--input", save(tmp_path / "dy.npy", dy)]
    assert ulpine("run", model, *inputs, "-o", tmp_path / "out").code == 0
    x, dy = x.astype(float), dy.astype(float)
    sums = np.logaddexp.accumulate(x, 1)
    expected = [
        np.expm1(x),
        np.log1p(np.exp(x)),
        np.exp(-x / 2),
        special.log_expit(x),
        np.where(x > 0, x, 2 * np.expm1(x / 2)),
        x // dy,
        sums,
        np.logaddexp.accumulate(x[::-1], 0)[::-1],
        dy * np.where(x > 0, 1, 0.5 * np.exp(x)),
        dy - special.softmax(x, 0) * dy.sum(0),
        np.exp(x) * np.cumsum((dy * np.exp(-sums))[:, ::-1], 1)[:, ::-1],
    ]
    for got, want in zip(load_numbered(tmp_path / "out"), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-7)


@pytest.mark.parametrize("backend", ["torch", "tensorflow", "xla", "paddle"])
def test_check_judges_ai_ulpine_on_each_dialect(backend, need_backend, tmp_path):
    need_backend(backend)
    model = write_model(tmp_path / "m.onnxtxt", EVERY_OWN_OPERATOR, imports=OWN)
    result = check(model, "-b", backend).result
    assert result["verdict"] == "ok", result
    assert result["trusted_nodes"] == []
