"""ONNX Runtime's fused normalisations, activations and products, against numpy."""

import numpy as np
import pytest
from reference.foreign import (
    assert_foreign_family_holds,
    f32,
    foreign_case,
    gelu_by_tanh,
    maybe,
    normal,
    sigmoid,
    size,
    wide,
)
from reference.harness import choose, draw_cases, random_array
from scipy.special import erf

ONLY_ON_GPUS = "it has this only for GPUs"


def gelu(x):
    return 0.5 * x * (1 + erf(x / np.sqrt(2)))


def standardised(x, epsilon, axes=-1):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def skip_case(rng):
    dtype = choose(rng, np.float32, np.float32, np.float16)
    x = normal(rng, size(rng, 1, 2), size(rng, 1, 4), choose(rng, 8, 30), dtype=dtype)
    skip = normal(rng, *choose(rng, x.shape, x.shape[1:]), dtype=dtype)
    gamma, beta, bias = (normal(rng, x.shape[2], dtype=dtype) for _ in range(3))
    beta, bias, epsilon = maybe(rng, beta), maybe(rng, bias), maybe(rng, f32(1e-3))
    total = wide(x) + skip + wide(bias)
    simplified, statistics = rng.random() < 0.5, rng.random() < 0.3
    mean = total.mean(-1, keepdims=True) * (not simplified)
    inverse = (((total - mean) ** 2).mean(-1, keepdims=True) + (epsilon or 1e-12)) ** -0.5
    y = (total - mean) * inverse * gamma + (0 if simplified else wide(beta))
    return foreign_case(
        "SkipSimplifiedLayerNormalization" if simplified else "SkipLayerNormalization",
        [x, skip, gamma, *([] if simplified else [beta]), bias],
        (
            y,
            np.float32(mean) if statistics and not simplified else None,
            np.float32(inverse) if statistics else None,
            total,
        ),
        epsilon=epsilon,
        ort_fault="it never fills the statistics" * statistics,
    )


def simplified_case(rng):
    x, axis = normal(rng, 2, 3, 8), choose(rng, -1, 1, 2)
    scale = normal(rng, *x.shape[axis:])
    axes = tuple(range(axis % 3, 3))
    inverse = ((wide(x) ** 2).mean(axes, keepdims=True) + f32(1e-5)) ** -0.5
    results = (x * inverse * scale, inverse)[: size(rng, 1, 2)]
    return foreign_case("SimplifiedLayerNormalization", [x, scale], results, domain="", axis=axis)


def embedding_case(rng):
    batch, length, hidden = size(rng, 1, 2), size(rng, 2, 5), 8
    words = rng.integers(0, 9, (batch, length), np.int32)
    segments = maybe(rng, rng.integers(0, 2, (batch, length), np.int32))
    lengths = rng.integers(1, length + 1, batch, np.int32)
    mask = np.int32(np.arange(length) < lengths[:, None])
    shapes = [(9, hidden), (7, hidden), (2, hidden), hidden, hidden]
    quantized = rng.random() < 0.4
    if quantized:
        given = [random_array(rng, shape, np.uint8) for shape in shapes]
        scales = list(rng.uniform(0.01, 0.02, 5).astype(np.float32))
        zeros = list(rng.integers(100, 150, 5, np.uint8))
        real = [(wide(x) - z) * s for x, s, z in zip(given, scales, zeros, strict=True)]
    else:
        given = [random_array(rng, shape) for shape in shapes]
        real, scales, zeros = [wide(x) for x in given], [None] * 5, [None] * 5
    positions = None if quantized else maybe(rng, rng.integers(0, 7, (batch, length), np.int32))
    total = real[0][words] + real[1][np.arange(length) if positions is None else positions]
    if segments is None:
        given[2] = scales[2] = zeros[2] = None
    else:
        total += real[2][segments]
    y = standardised(total, 1e-12) * real[3] + real[4]
    inputs = [words, segments, *given, mask]
    if quantized:
        inputs += scales + zeros
        return foreign_case("QEmbedLayerNormalization", inputs, (y, lengths), np.float32)
    inputs.append(positions)
    return foreign_case("EmbedLayerNormalization", inputs, (y, lengths, total), np.float32)


def group_case(rng):
    x, skip, bias = normal(rng, 2, 3, 2, 6), normal(rng, 2, 6), maybe(rng, normal(rng, 6))
    gamma, beta, activation, skips = (
        normal(rng, 6),
        normal(rng, 6),
        size(rng, 0, 1),
        size(rng, 0, 1),
    )
    total = wide(x) + skip[:, None, None] + wide(bias) if skips else wide(x)
    y = standardised(total.reshape(2, 6, 2, 3), f32(1e-5), (1, 3)).reshape(x.shape) * gamma + beta
    y = y * sigmoid(y) if activation else y
    more = {"groups": 2, "activation": activation, "ort_fault": ONLY_ON_GPUS}
    if skips:
        return foreign_case("SkipGroupNorm", [x, gamma, beta, skip, bias], (y, total), **more)
    if rng.random() < 0.5:
        x, y, more["channels_last"] = np.moveaxis(x, 3, 1), np.moveaxis(y, 3, 1), 0
    return foreign_case("GroupNorm", [x, gamma, beta], y, **more)


def activation_case(rng):
    x, bias, other = 2 * normal(rng, 2, 3, 8), normal(rng, 8), normal(rng, 2, 3, 8)
    optional, alpha, weights = maybe(rng, bias), maybe(rng, f32(0.7)), normal(rng, 8, 8) / 3
    biased = wide(x) + bias
    op, inputs, y = choose(
        rng,
        ("Gelu", [x], gelu(wide(x))),
        ("BiasGelu", [x, bias], gelu(biased)),
        ("FastGelu", [x, optional], gelu_by_tanh(wide(x) + wide(optional))),
        ("QuickGelu", [x], x * sigmoid((alpha or f32(1.702)) * wide(x))),
        ("BiasSplitGelu", [x, bias], biased[..., :4] * gelu(biased[..., 4:])),
        ("BiasAdd", [x, bias, other], biased + other),
        ("GemmFastGelu", [x, weights, optional], gelu_by_tanh(wide(x) @ weights + wide(optional))),
    )
    fault = ONLY_ON_GPUS * (op in ("BiasSplitGelu", "BiasAdd", "GemmFastGelu"))
    return foreign_case(op, inputs, y, alpha=alpha if op == "QuickGelu" else None, ort_fault=fault)


ACTIVATIONS = {
    "Relu": ([], lambda x: np.maximum(x, 0)),
    "Tanh": ([], np.tanh),
    "Sigmoid": ([], sigmoid),
    "LeakyRelu": ([0.25], lambda x: np.where(x < 0, 0.25 * x, x)),
    "HardSigmoid": ([0.125, 0.75], lambda x: np.clip(0.125 * x + 0.75, 0, 1)),
    "Clip": ([-1.0, 2.0], lambda x: np.clip(x, -1, 2)),
}


def product_case(rng):
    a, b, alpha = normal(rng, 2, 3, 4, 5), normal(rng, 2, 3, 5, 6), choose(rng, 1.0, f32(0.3))
    turns = {f"trans{name}": size(rng, 0, 1) for name in ("A", "B", "BatchA", "BatchB")}
    if rng.random() < 0.5:
        name = choose(rng, *(name for name in ACTIVATIONS if name != "Clip"))
        parameters, function = ACTIVATIONS[name]
        a, b, c = a[0, 0], b[0, 0], normal(rng, 6)
        return foreign_case(
            "FusedGemm",
            [a.T if turns["transA"] else a, b.T if turns["transB"] else b, c],
            function(alpha * wide(a) @ b + 0.5 * wide(c)),
            alpha=alpha,
            beta=0.5,
            transA=turns["transA"],
            transB=turns["transB"],
            activation=name,
            **dict(zip(("activation_alpha", "activation_beta"), parameters, strict=False)),
        )

    def stored(x, letter):
        x = x.swapaxes(2, 3) if turns[f"trans{letter}"] else x
        return np.moveaxis(x, 2, 0) if turns[f"transBatch{letter}"] else x

    op = choose(rng, "FusedMatMul", "TransposeMatMul")
    if op == "TransposeMatMul":
        turns["transBatchA"] = turns["transBatchB"] = None
    inputs = [stored(a, "A"), stored(b, "B")]
    return foreign_case(op, inputs, alpha * (wide(a) @ b), alpha=alpha, **turns)


def convolution_case(rng):
    x, w, bias = normal(rng, 2, 3, 5, 6), normal(rng, 4, 3, 2, 3), maybe(rng, normal(rng, 4))
    padded = np.pad(wide(x), [(0, 0), (0, 0), (1, 0), (0, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 3), (2, 3))[:, :, ::2]
    y = np.einsum("nchwij,mcij->nmhw", windows, w) + np.reshape(wide(bias), (-1, 1, 1))
    more = {"pads": [1, 0, 0, 1], "strides": [2, 1]}
    if rng.random() < 0.2:
        x, w, y = (np.moveaxis(value, 1, 3) for value in (x, w, y))
        return foreign_case("NhwcConv", [x, w, bias], y, ort_fault=ONLY_ON_GPUS, **more)
    name, added = choose(rng, *ACTIVATIONS), maybe(rng, normal(rng, *y.shape))
    parameters, function = ACTIVATIONS[name]
    more |= {"activation": name, "activation_params": parameters or None}
    return foreign_case("FusedConv", [x, w, bias, added], function(y + wide(added)), **more)


@pytest.mark.parametrize(
    "generator",
    [
        skip_case,
        simplified_case,
        embedding_case,
        activation_case,
        product_case,
        convolution_case,
        group_case,
    ],
)
def test_layers(generator, tmp_path):
    assert_foreign_family_holds(draw_cases(generator, 30), tmp_path)
