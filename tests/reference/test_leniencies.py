"""What runtimes take although ONNX's schemas do not, and noise that is scaled away."""

import numpy as np
import pytest
from reference.harness import assert_no_false_alarm, assert_reference_matches, ints
from reference.numeric import rounded_case
from support import check, save, write_model


def test_an_stft_signal_may_lack_its_last_axis(tmp_path):
    signal = np.random.default_rng(0).standard_normal((2, 40)).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.float64(signal), 16, 1)[:, ::8]
    spectrum = np.fft.rfft(frames)
    exact = np.stack([spectrum.real, spectrum.imag], -1)
    cases = [rounded_case("STFT", [signal, ints(8), None, ints(16)], exact, 17)]
    assert_reference_matches(cases, tmp_path)
    assert_no_false_alarm(cases, tmp_path, least_ok=1)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_mean_variance_normalization_takes_any_float(dtype, tmp_path):
    x = np.random.default_rng(0).standard_normal((2, 3, 4, 4)).astype(dtype)
    wide, axes = np.float64(x), (0, 2, 3)
    exact = (wide - wide.mean(axes, keepdims=True)) / (wide.std(axes, keepdims=True) + 1e-9)
    assert_reference_matches([rounded_case("MeanVarianceNormalization", [x], exact, 13)], tmp_path)


def test_noise_times_an_exact_zero_is_not_random(tmp_path):
    graph = """g (float[5000] x, float[1] scale) => (float[5000] y) {
      r = RandomNormalLike(x)  e = Exp(x)  wide = Mul(r, e)
      n = Mul(wide, scale)  y = Add(x, n) }"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    x = np.linspace(1, 2, 5000, dtype=np.float32)
    given = ["--input", f"x={save(tmp_path / 'x.npy', x)}", "--input"]
    assert check(model, *given, "scale=1xf32=0").verdicts == ["ok"]
    assert check(model, *given, "scale=1xf32=0.5").verdicts == ["inconclusive"]
    noisy = save(tmp_path / "y.npy", x + np.float32(1e-3))
    assert check(model, *given, "scale=1xf32=0", "--got", noisy).verdicts == ["wrong"]


def test_a_drawn_zero_is_still_random(tmp_path):
    graph = (
        """g (float[5000] p) => (float[5000] y) { b = Bernoulli(p)  e = Exp(p)  y = Mul(e, b) }"""
    )
    got = save(tmp_path / "y.npy", np.full(5000, np.exp(0.5), np.float32))
    model = write_model(tmp_path / "m.onnxtxt", graph)
    assert check(model, "--input", "5000xf32=0.5", "--got", got).verdicts == ["inconclusive"]
