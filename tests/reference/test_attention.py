"""Attention, against the text of onnx 1.24 worked out one query at a time."""

import numpy as np
import pytest
from reference.harness import (
    assert_reference_matches,
    check_cases,
    choose,
    draw_cases,
    ints,
    judge_expected,
    node_case,
    random_array,
    run_cases,
    text_case,
)
from reference.numeric import assert_family_holds, float_type, rounded_case


def by_the_text(q, k, v, bias, first_query, key_counts, options):
    """Y, and the scores in each mode. Operands have 4 axes, and `bias` has the scores' shape."""
    q, k, v = (x.astype(float) for x in (q, k, v))
    scale, cap = options.get("scale") or q.shape[3] ** -0.5, options.get("softcap")
    left, right = options.get("left_window_size", -1), options.get("right_window_size", -1)
    y, stages = np.zeros([*q.shape[:3], v.shape[3]]), np.zeros([4, *bias.shape])
    key = np.arange(k.shape[2])
    for b, h, i in np.ndindex(q.shape[:3]):
        group, place = h // (q.shape[1] // k.shape[1]), first_query[b] + i
        seen = (key < key_counts[b]) & (bias[b, h, i] != -np.inf)
        seen &= (key <= place) | (not options.get("is_causal"))
        seen &= ((key >= place - left) | (left < 0)) & ((key <= place + right) | (right < 0))
        raw = k[b, group] @ q[b, h, i] * scale
        capped = cap * np.tanh(raw / cap) if cap else raw
        masked = np.where(seen, capped + bias[b, h, i], -np.inf)
        weights = np.exp(masked) / (np.exp(masked).sum() or 1)
        stages[:, b, h, i] = raw, capped, masked, weights
        y[b, h, i] = weights @ v[b, group]
    return y, stages


def random_mask(rng, scores, dtype, may_be_short):
    """A mask that broadcasts to `scores` and may hide whole rows, and what it adds to them."""
    shape = [choose(rng, n, n, 1) for n in scores[:3]][rng.integers(4) :]
    covered = scores[3] - (may_be_short and scores[3] > 2 and rng.random() < 0.3)
    seen = rng.random([*shape, covered]) < 0.7
    added = np.where(seen, random_array(rng, seen.shape, dtype), -np.inf).astype(dtype)
    mask, added = choose(rng, (added, added), (seen, np.where(seen, 0, -np.inf)))
    bias = np.full(scores, -np.inf)
    bias[..., :covered] = added
    return mask, bias


def packed(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def attention(rng, dtype=None):
    dtype, opset = dtype or float_type(rng), choose(rng, 23, 24, 24, 25)
    batch, queries, new, groups = (int(n) for n in rng.integers(1, 4, 4))
    heads, cache = groups * choose(rng, 1, 2), choose(rng, "", "past", "padded" * (opset > 23))
    past = int(rng.integers(1, 4)) * (cache == "past")
    keys = past + new + 2 * (cache == "padded")
    shapes = [heads, queries, 8], [groups, keys, 8], [groups, keys, 4]
    q, k, v = (random_array(rng, [batch, *shape], dtype) for shape in shapes)
    options = {"is_causal": choose(rng, 0, 1), "scale": choose(rng, None, 0.25)}
    options["softcap"] = choose(rng, None, None, None, 2.0)
    if opset == 25:
        options |= {f"{side}_window_size": choose(rng, -1, 0, 1) for side in ("left", "right")}
    scores = [batch, heads, queries, keys]
    mask, bias = choose(rng, (None, np.zeros(scores)), random_mask(rng, scores, dtype, opset > 23))
    counts = rng.integers(0, keys + 1, batch) if cache == "padded" else np.full(batch, keys)
    first_query = counts - queries if cache == "padded" else np.full(batch, past)
    y, stages = by_the_text(q, k, v, bias, first_query, counts, options)

    inputs, layout = [q, k[:, :, past:], v[:, :, past:]], choose(rng, "3-D", "4-D", "counted")
    if layout == "3-D":
        inputs, y = [packed(x) for x in inputs], packed(y)
    if layout != "4-D":
        options |= {"q_num_heads": heads, "kv_num_heads": groups}
    inputs += [mask, *(x[:, :, :past] if past else None for x in (k, v))]
    inputs.append(counts if cache == "padded" else None)
    mode = options["qk_matmul_output_mode"] = choose(rng, None, None, 0, 1, 2, 3)
    outputs = (y, k, v, stages[mode]) if mode is not None else (y, k, v) if past else (y,)

    hides = np.isinf(stages[2])
    faults = {
        "it lacks windows": opset == 25,
        "it ignores nonpad_kv_seqlen": cache == "padded",
        "it adds the mask before the cap": options["softcap"] and (mask is not None or hides.any()),
        "it gives other scores beside a cap": options["softcap"] and mode is not None,
        "it ignores is_causal for a single query": options["is_causal"] and queries == 1 < new,
        "it hides keys by the lowest float": hides.all(3).any() or (mode == 2 and hides.any()),
        "it masks the scores of mode 1": mode == 1 and (mask is not None or hides.any()),
        "it packs the heads of float64": dtype == np.float64 and layout == "counted",
        "it gives stray values": dtype == np.float16 and layout == "3-D" and groups < heads,
    }
    fault = next((text for text, applies in faults.items() if applies), "")
    return rounded_case("Attention", inputs, outputs, opset, atol=1e-6, ort_fault=fault, **options)


def test_attention_follows_the_text(tmp_path):
    assert_family_holds(draw_cases(attention, 200), tmp_path)


def test_many_scores_are_worked_out_in_parts(tmp_path):
    """Samples, groups, heads and queries are all divided."""
    rng = np.random.default_rng(0)
    q = random_array(rng, [2, 4, 1100, 2], np.float32)
    k, v = (random_array(rng, [2, 2, 1000, 2], np.float32) for _ in "kv")
    mask, counts = random_array(rng, [4, 1100, 1], np.float32) > -1, np.array([1000, 700])
    bias = np.broadcast_to(np.where(mask, 0, -np.inf), [2, 4, 1100, 1000])
    y = by_the_text(q, k, v, bias, counts - 1100, counts, {"is_causal": 1})[0].astype(np.float32)
    inputs = [q, k, v, np.broadcast_to(mask, [4, 1100, 1000]), None, None, counts]
    case = node_case("Attention", inputs, y, 24, is_causal=1)
    assert_reference_matches([case], tmp_path, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("backend", ["torch", "xla"])
def test_the_dialects_expand_it_as_the_text_says(backend, need_backend, tmp_path):
    need_backend(backend)
    cases = draw_cases(lambda rng: attention(rng, np.float32), 30, seed=1)
    results = check_cases(cases, tmp_path, "-b", backend, "-j", 1)
    assert [(r["model"], r.get("message")) for r in results if r["verdict"] != "ok"] == []


# With equal scores, a query gives the mean of the values that it sees.
Q, K = np.zeros([1, 1, 2, 1], np.float32), np.zeros([1, 1, 4, 1], np.float32)
V = np.float32([1, 3, 8, 100]).reshape(K.shape)


def answering(y, *more, v=V, opset=24, **attributes):
    y = np.float32(y).reshape(Q.shape)
    return node_case("Attention", [Q, K, v, *more], y, opset, **attributes)


def verdicts_of(cases, tmp_path):
    return [result["verdict"] for result in judge_expected(cases, tmp_path)]


def test_a_causal_mask_ends_at_the_last_key_that_is_no_padding(tmp_path):
    answers = [2, 4], [1, 2]
    cases = [answering(y, None, None, None, ints([3]), is_causal=1) for y in answers]
    assert verdicts_of(cases, tmp_path) == ["ok", "wrong"]


@pytest.mark.parametrize("opset", [23, 24])
def test_a_query_that_sees_no_key_gives_zeros(opset, tmp_path):
    mask = np.array([[0, 0, 0, 0], [1, 1, 0, 0]], bool)
    cases = [answering([first, 2], mask, opset=opset) for first in (0, np.nan, 28)]
    assert verdicts_of(cases, tmp_path) == ["ok", "wrong", "wrong"]


def test_padding_that_holds_nan_may_be_skipped_or_multiplied_by_zero(tmp_path):
    stale = np.float32([1, 3, 8, np.nan]).reshape(K.shape)
    cases = [answering([y, y], None, None, None, ints([3]), v=stale) for y in (4, np.nan)]
    assert verdicts_of(cases, tmp_path) == ["inconclusive"] * 2


def test_a_mask_for_one_key_either_broadcasts_or_is_padded(tmp_path):
    cases = [answering([y, y], np.ones([2, 1], bool)) for y in (28, 1, 2)]
    assert verdicts_of(cases, tmp_path) == ["ok", "ok", "wrong"]


def test_the_first_scores_are_taken_before_the_cap_or_after(tmp_path):
    operands, cases = [Q + 1, K + 4, V], []
    for score in (4, 2 * np.tanh(2), 2):
        expected = np.full_like(Q, 28), K + 4, V, np.full([1, 1, 2, 4], score, np.float32)
        cases.append(node_case("Attention", operands, expected, 24, softcap=2.0))
    assert verdicts_of(cases, tmp_path) == ["ok", "ok", "wrong"]


def test_results_have_the_type_of_the_queries(tmp_path):
    q, k = Q.astype(np.float16), K.astype(np.float16)
    expected = np.full_like(q, 28), k, V, np.full([1, 1, 2, 4], 0.25, np.float16)
    options = {"softmax_precision": 1, "qk_matmul_output_mode": 3}
    assert_reference_matches([node_case("Attention", [q, k, V], expected, 23, **options)], tmp_path)


def test_an_unknown_number_of_keys_stays_unknown(tmp_path):
    graph = """g (float[1,1,2,1] q, float[1,1,T,1] k) => (float[1,1,2,1] y) {
        a, keys, values, scores = Attention (q, k, k)
        y = MatMul (scores, k) }"""
    case = text_case(graph, [Q + 1, V], np.full_like(Q, (V**2).sum()), 23)
    assert_reference_matches([case], tmp_path, rtol=1e-6)


def test_operands_that_do_not_fit_are_refused(tmp_path):
    flat = [Q[0], K[0], V[0]]
    cases = {
        "do not fit one another": answering(Q, v=V[:, :, :1]),
        "q_num_heads is 2": answering(Q, q_num_heads=2),
        "positive kv_num_heads": node_case("Attention", flat, Q, 24, q_num_heads=1, kv_num_heads=0),
        "does not make 3 heads": node_case("Attention", flat, Q, 24, q_num_heads=3, kv_num_heads=1),
        "go together": answering(Q, None, K),
        "does not go with past_key": answering(Q, None, K, V, ints([1])),
        "5 is out of range": answering(Q, None, None, None, ints([5])),
        "has the shape []": answering(Q, None, None, None, ints(1)),
        "broadcast": answering(Q, np.ones([2, 3], bool), opset=23),
        "left_window_size is -2": answering(Q, opset=25, left_window_size=-2),
        "qk_matmul_output_mode is 4": answering(Q, qk_matmul_output_mode=4),
    }
    for cause, message in zip(cases, run_cases(list(cases.values()), tmp_path), strict=True):
        assert message.startswith("refused") and cause in message
