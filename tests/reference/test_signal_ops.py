"""Fourier transforms against numpy, windows against scipy, and the mel matrix against ONNX."""

import numpy as np
import pytest
from reference.harness import (
    assert_no_false_alarm,
    assert_reference_matches,
    choose,
    draw_cases,
    ints,
    node_case,
    random_array,
)
from reference.numeric import (
    assert_family_holds,
    by_onnx,
    rounded_case,
)
from scipy.signal import windows


def as_complex(x):
    return x.astype(float) @ np.array([1, 1j])[: x.shape[-1]]


def as_parts(z):
    return np.stack([z.real, z.imag], -1) if np.iscomplexobj(z) else z[..., None]


def dft(rng):
    shape = [int(n) for n in rng.integers(1, 4, rng.integers(2, 5))]
    axis = int(rng.integers(len(shape)))
    shape[axis] = choose(rng, 2, 4, 16, 64, *(int(n) for n in rng.integers(2, 40, 4)))
    inverse, onesided = int(rng.integers(2)), choose(rng, 0, 0, 1)
    parts = 1 + (inverse if onesided else int(rng.integers(2)))
    x = random_array(rng, [*shape, parts], choose(rng, np.float32, np.float32, np.float64))
    length = choose(rng, None, None, int(rng.integers(1, 40)))
    function = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    signal = as_complex(x)
    y = as_parts(function(signal.real if parts == 1 else signal, length, axis))

    inputs = [x, None if length is None else ints(length)]
    options = {"inverse": inverse, "onesided": onesided}
    if length and length < shape[axis] and length & (length - 1):
        options["ort_fault"] = "Bluestein's method reads past a signal that dft_length cuts"
    if inverse and x.dtype == np.float64:
        options["ort_fault"] = "Bluestein's inverse is scaled in float32"
    axis -= x.ndim * int(rng.integers(2))
    if rng.random() < 0.5:
        return rounded_case("DFT", inputs, y, 17, axis=axis, **options)
    return rounded_case("DFT", [*inputs, ints(axis)], y, 20, **options)


def stft(rng):
    length, step, parts = choose(rng, 4, 7, 16, 20), int(rng.integers(1, 9)), choose(rng, 1, 1, 2)
    x = random_array(rng, [2, length + int(rng.integers(30)), parts])
    window = random_array(rng, [length]) if rng.random() < 0.6 else None
    onesided = int(parts == 1 and rng.random() < 0.7)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, 1)[:, ::step]
    y = np.fft.fft(frames * (1 if window is None else window))
    inputs = [x, ints(step), window, ints(length) if window is None or rng.random() < 0.5 else None]
    y = as_parts(y[..., : length // 2 + 1] if onesided else y)
    fault = "it steps twice as far through a complex signal" if parts == 2 else ""
    return rounded_case("STFT", inputs, y, 17, ort_fault=fault, onesided=onesided)


def window(rng):
    size, periodic = int(rng.integers(2, 500)), int(rng.integers(2))
    op, terms = choose(
        rng,
        ("HannWindow", [0.5, 0.5]),
        ("HammingWindow", [25 / 46, 21 / 46]),
        ("BlackmanWindow", [0.42, 0.5, 0.08]),
    )
    y = windows.general_cosine(size, terms, sym=not periodic).astype(np.float32)
    return node_case(op, [ints(size)], y, 17, tolerance={"atol": 1e-6}, periodic=periodic)


def mel_weight_matrix(rng):
    rate = choose(rng, 8000, 16000, 44100)
    edges = [np.float32(choose(rng, 0, 20, 125)), np.float32(rate * choose(rng, 0.3, 0.5))]
    inputs = [ints(rng.integers(4, 40)), ints(choose(rng, 64, 400, 512)), ints(rate), *edges]
    (y,) = by_onnx("MelWeightMatrix", inputs, 17)
    return node_case("MelWeightMatrix", inputs, y, 17, tolerance={"rtol": 1e-7})


@pytest.mark.parametrize("generator", [dft, stft, window, mel_weight_matrix])
def test_signal(generator, tmp_path):
    assert_family_holds(draw_cases(generator, 50), tmp_path)


def test_long_signals_and_pure_tones(tmp_path):
    signals = []
    for length in (400, 4096, 5003, 2**14):
        signals.append(random_array(np.random.default_rng(length), [1, length, 1]))
        signals.append(np.cos(0.3 * np.arange(length), dtype=np.float32)[None, :, None])
        signals.append(np.ones([1, length, 1], np.float32))
    cases = [
        rounded_case("DFT", [x], as_parts(np.fft.fft(as_complex(x))), 17, atol=1e-9)
        for x in signals
    ]
    assert_reference_matches(cases, tmp_path)
    assert_no_false_alarm(cases, tmp_path)
