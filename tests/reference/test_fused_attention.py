"""ONNX Runtime's attention operators, against numpy written from their descriptions."""

import numpy as np
import pytest
from reference.foreign import (
    assert_foreign_family_holds,
    f32,
    foreign_case,
    maybe,
    normal,
    size,
    softmax,
    wide,
)
from reference.harness import choose, draw_cases, judge_expected, random_array


def by_heads(x, heads):
    return wide(x).reshape(*x.shape[:2], heads, -1).transpose(0, 2, 1, 3)


def joined(x):
    return x.transpose(0, 2, 1, 3).reshape(x.shape[0], x.shape[2], -1)


def rotate(x, positions, cos, sin, interleaved):
    """As the product of complex numbers."""
    pairs = cos.shape[1]
    real = np.arange(pairs) * (2 if interleaved else 1)
    imaginary = real + (1 if interleaved else pairs)
    z = (x[..., real] + 1j * x[..., imaginary]) * (wide(cos) + 1j * wide(sin))[positions][:, None]
    y = x.copy()
    y[..., real], y[..., imaginary] = z.real, z.imag
    return y


def rotation_tables(rng, pairs, dtype):
    angles = rng.uniform(0, 6, (24, pairs))
    return np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)


def rotary_case(rng):
    dtype = choose(rng, np.float32, np.float32, np.float16)
    batch, length, heads, width = size(rng, 1, 2), size(rng, 2, 5), size(rng, 1, 3), 16
    part, interleaved = choose(rng, None, 8), size(rng, 0, 1)
    cos, sin = rotation_tables(rng, (part or width) // 2, dtype)
    x = normal(rng, batch, length, heads * width, dtype=dtype)
    given = choose(rng, rng.integers(0, 24, (batch, length)), np.array([size(rng, 0, 9)]))
    positions = given if given.ndim == 2 else given + np.arange(length)[None]
    y = rotate(by_heads(x, heads), positions, cos, sin, interleaved)
    x, y = (x, joined(y)) if rng.random() < 0.5 else (by_heads(x, heads).astype(dtype), y)
    return foreign_case(
        "RotaryEmbedding",
        [x, given, cos, sin],
        y,
        interleaved=interleaved,
        rotary_embedding_dim=part,
        num_heads=part and heads,
    )


def group_query_case(rng):
    dtype = choose(rng, np.float32, np.float32, np.float16)
    groups, width = size(rng, 1, 2), choose(rng, 16, 32)
    heads = groups * size(rng, 1, 3)
    batch, length, held = choose(rng, (2, size(rng, 2, 6), 0), (1, 4, 5), (2, 1, 7), (1, 1, 3))
    total = held + length
    # Samples of a batch that decodes may have caches of different lengths.
    pasts = [held, *(size(rng, 1, held) if held else 0 for _ in range(batch - 1))]
    q, k, v = (normal(rng, batch, length, n * width, dtype=dtype) for n in (heads, groups, groups))
    caches = [normal(rng, batch, groups, held, width, dtype=dtype) for _ in "kv"]
    window, cap, scale = maybe(rng, size(rng, 1, 4)), maybe(rng, 2.5), maybe(rng, f32(0.3))
    sink = maybe(rng, normal(rng, heads, dtype=dtype))
    smooth = maybe(rng, 1) if sink is None else None
    bias = maybe(rng, normal(rng, batch, choose(rng, 1, heads), length, total, dtype=dtype))
    tables = maybe(rng, rotation_tables(rng, choose(rng, 8, width // 2), dtype))
    interleaved = size(rng, 0, 1)
    given = maybe(rng, rng.integers(0, 24, (batch, length))) if tables and held else None

    queries, keys = by_heads(q, heads), by_heads(k, groups)
    if tables:
        positions = np.add.outer(pasts, np.arange(length)) if given is None else given
        queries, keys = (rotate(x, positions, *tables, interleaved) for x in (queries, keys))
    present = np.zeros((2, batch, groups, total, width))
    y = np.zeros((batch, heads, length, width))
    for b, past in enumerate(pasts):
        for i, fresh in enumerate((keys, by_heads(v, groups))):
            present[i, b, :, : past + length] = np.hstack([caches[i][b, :, :past], fresh[b]])
        for h, s in np.ndindex(heads, length):
            seen = slice(max(past + s + 1 - (window or total), 0), past + s + 1)
            own_keys, own_values = present[:, b, h // (heads // groups), seen]
            scores = own_keys @ queries[b, h, s] * (scale or width**-0.5)
            scores = cap * np.tanh(scores / cap) if cap else scores
            scores = scores if bias is None else scores + bias[b, h % bias.shape[1], s, seen]
            extra = [sink[h]] if sink is not None else [0] if smooth else []
            y[b, h, s] = softmax(np.append(scores, extra))[: len(scores)] @ own_values

    first = [np.concatenate([q, k, v], -1), None, None] if rng.random() < 0.5 else [q, k, v]
    lengths = [np.int32(pasts) + np.int32(length - 1), np.int32(total)]
    return foreign_case(
        "GroupQueryAttention",
        [*first, *caches, *lengths, *(tables or [None, None]), given, bias, sink],
        (joined(y), *present),
        num_heads=heads,
        kv_num_heads=groups,
        local_window_size=window,
        softcap=cap,
        scale=scale,
        smooth_softmax=smooth,
        do_rotary=int(bool(tables)),
        rotary_interleaved=interleaved,
    )


def padding(rng, batch, length, total, forms):
    """A mask in one of the forms, and what it adds to the scores. The first key stays."""
    form = choose(rng, None, *forms)
    ends = rng.integers(1, total + 1, batch)
    seen = np.arange(total) < ends[:, None, None]
    mask = {None: None, "ends": ends, "raw": seen[:, 0]}.get(form)
    if form == "spans":
        mask = np.concatenate([ends, np.zeros(batch)])
    if form == "each query":
        mask = seen = (rng.random((batch, length, total)) < 0.7) | (np.arange(total) == 0)
    if mask is None:
        return None, 0
    return mask.astype(np.int32), np.where(seen, 0, -10000)[:, None]


def attend(q, k, v, added, scale, causal):
    scores = q @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5) + added
    length, total = scores.shape[2:]
    if causal:
        scores = np.where(np.tri(length, total, total - length), scores, -np.inf)
    return joined(softmax(scores) @ v)


def multi_head_case(rng):
    batch, heads, width, length = size(rng, 1, 2), size(rng, 1, 3), 8, size(rng, 1, 5)
    form = choose(rng, "plain", "plain", "cached", "by heads", "packed", "packed keys")
    causal = form in ("plain", "cached") and size(rng, 0, 1)
    fresh = length if causal or form in ("cached", "packed") else size(rng, 2, 6)
    held = size(rng, 1, 4) if form == "cached" else 0
    parts = [normal(rng, batch, n, heads * width) for n in (length, fresh, fresh)]
    bias = maybe(rng, normal(rng, 3 * heads * width)) if form in ("plain", "cached") else None
    shifts = np.split(wide(bias), 3) if bias is not None else [0] * 3
    q, k, v = (by_heads(wide(x) + shift, heads) for x, shift in zip(parts, shifts, strict=True))
    caches = [normal(rng, batch, heads, held, width) for _ in "kv"]
    k, v = (np.concatenate(pair, 2) for pair in zip(caches, (k, v), strict=True))
    mask, added = padding(rng, batch, length, held + fresh, ["ends", "raw", "each query"])
    scores, scale = maybe(rng, normal(rng, 1, heads, length, held + fresh)), maybe(rng, f32(0.2))
    apart = [x.reshape(batch, -1, heads, width) for x in parts]
    if form == "by heads":
        parts[1:] = k.astype(np.float32), v.astype(np.float32)
    elif form == "packed":
        parts = [np.stack(apart, 3), None, None]
    elif form == "packed keys":
        parts[1:] = np.stack(apart[1:], 3), None
    y = attend(q, k, v, added + wide(scores), scale, causal)
    return foreign_case(
        "MultiHeadAttention",
        [*parts, bias, mask, scores, *(caches if held else [])],
        (y, k, v) if held else y,
        num_heads=heads,
        scale=scale,
        unidirectional=int(causal),
        ort_fault="it has these only for GPUs" * form.startswith("packed"),
    )


def projecting_case(rng, quantized=False):
    batch, heads, length, features = size(rng, 1, 2), size(rng, 1, 3), size(rng, 2, 5), 12
    held, causal = choose(rng, 0, 3), size(rng, 0, 1)
    sizes = [8 * heads] * 2 + [heads * (8 if held or quantized else choose(rng, 4, 8))]
    bias = normal(rng, sum(sizes))
    if quantized:
        x = random_array(rng, (batch, length, features), np.uint8)
        weights = rng.integers(-60, 60, (features, sum(sizes))).astype(np.int8)
        x_scale, x_zero = np.float32(0.01), np.uint8(120)
        scales = rng.uniform(0.005, 0.01, choose(rng, (), sum(sizes))).astype(np.float32)
        projected = (wide(x) - 120) * wide(x_scale) @ (weights * wide(scales)) + bias
    else:
        x, weights = normal(rng, batch, length, features), normal(rng, features, sum(sizes)) / 4
        projected = wide(x) @ wide(weights) + bias
    q, k, v = (by_heads(part, heads) for part in np.split(projected, np.cumsum(sizes)[:2], -1))
    past = normal(rng, 2, batch, heads, held, 8) if held else None
    if held:
        k, v = np.concatenate([past[0], k], 2), np.concatenate([past[1], v], 2)
    mask, added = padding(rng, batch, length, held + length, ["ends", "spans", "raw", "each query"])
    scores = None
    if not held and not quantized:
        scores = maybe(rng, normal(rng, batch, heads, length, length))
    y = attend(q, k, v, added + wide(scores), None, causal)
    results = (y, np.stack([k, v])) if held else y
    more = {"num_heads": heads, "unidirectional": causal}
    if quantized:
        zeros = np.zeros(scales.shape, np.int8)
        inputs = [x, weights, bias, x_scale, scales, mask, x_zero, zeros, past]
        return foreign_case("QAttention", inputs, results, np.float32, **more)
    more["qkv_hidden_sizes"] = sizes if sizes[2] != sizes[0] else None
    return foreign_case("Attention", [x, weights, bias, mask, past, scores], results, **more)


def quantized_attention_case(rng):
    return projecting_case(rng, quantized=True)


@pytest.mark.parametrize(
    "generator",
    [rotary_case, group_query_case, multi_head_case, projecting_case, quantized_attention_case],
)
def test_attention(generator, tmp_path):
    assert_foreign_family_holds(draw_cases(generator, 40), tmp_path)


def test_only_the_used_part_of_a_cache_and_of_a_prompt_is_specified(tmp_path):
    rng = np.random.default_rng(0)
    q, k, v = (normal(rng, 1, 20, 8) for _ in "qkv")
    past = normal(rng, 1, 1, 21, 8)
    y = attend(*(by_heads(x, 1) for x in (q, k, v)), 0, None, True)

    def case(last_key, rest, fault=0.0):
        cache = np.concatenate([by_heads(k, 1), rest], 2)
        cache[0, 0, 0, 0] += fault
        got = y.copy()
        got[0, last_key + 1 :] = 7
        inputs = [q, k, v, past, past, np.int32([last_key]), np.int32(20)]
        return foreign_case(
            "GroupQueryAttention", inputs, (got, cache), num_heads=1, kv_num_heads=1
        )

    zeros, before = np.zeros((1, 1, 1, 8)), past[:, :, 20:]
    cases = [case(19, zeros), case(19, before), case(18, zeros), case(19, zeros + 9)]
    verdicts = [r["verdict"] for r in judge_expected([*cases, case(19, zeros, 0.01)], tmp_path)]
    assert verdicts[:3] == ["ok"] * 3
    assert verdicts[3] in ("ok", "inconclusive")
    assert verdicts[4] == "wrong"
