"""Errors that are tested together, what is known despite a doubt, and known methods.

Every answer here is numpy's, in float64 and rounded once, unless it is spoiled on purpose.
"""

import numpy as np
import pytest


def normal(*shape, dtype="f4", seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


HALVES = {"x": normal(64, 256, dtype="f2"), "w": normal(256, 256, dtype="f2", seed=1)}
GAINS = {"x": HALVES["x"], "g": 1 + normal(256, dtype="f2", seed=2) / 8}
HEADS = {name: normal(1, 2, 64, 32, dtype="f2", seed=i) for i, name in enumerate("qkv")}
KERNELS = {
    "product": ("y = MatMul(x, w)", HALVES, np.matmul),
    "norm": ("y = LayerNormalization(x, g)", GAINS, lambda x, g: normalised(x) * g),
    "softmax": ("y = Softmax(x)", {"x": HALVES["x"]}, softmax),
    "attention": ("y = Attention(q, k, v)", HEADS, lambda q, k, v: softmax(q @ k.mT / 32**0.5) @ v),
}


def exact(name):
    nodes, inputs, function = KERNELS[name]
    return nodes, inputs, function(*(x.astype("f8") for x in inputs.values()))


@pytest.mark.parametrize("name", KERNELS)
def test_a_small_gain_shows_in_float16(judge, name):
    nodes, inputs, y = exact(name)
    assert judge(nodes, inputs, y.astype("f2"))["verdict"] == "ok"
    (output,) = judge(nodes, inputs, (y * 1.002).astype("f2"))["outputs"]
    assert (output["verdict"], output["pattern"]["kind"]) == ("wrong", "gain")
    assert output["pattern"]["found"] == pytest.approx(0.002, rel=0.1)


@pytest.mark.parametrize("bias", [-1e4, -6e4])
def test_a_mask_hides_no_gain_of_the_scores(judge, bias):
    _, inputs, scores = exact("product")
    mask = np.triu(np.full(scores.shape, bias, "f2"), 1)
    nodes, inputs = "s = MatMul(x, w)  y = Add(s, mask)", inputs | {"mask": mask}
    assert judge(nodes, inputs, (scores + mask).astype("f2"))["verdict"] == "ok"
    (output,) = judge(nodes, inputs, (scores * 1.002 + mask).astype("f2"))["outputs"]
    assert output["pattern"]["found"] == pytest.approx(0.002, rel=0.1)


def test_one_channel_is_named(judge):
    nodes, inputs, y = exact("product")
    y[:, 17] *= 1.004
    pattern = judge(nodes, inputs, y.astype("f2"))["outputs"][0]["pattern"]
    assert (pattern["axis"], pattern["index"]) == (1, 17)
    assert pattern["found"] == pytest.approx(0.004, rel=0.05)
    assert f"index 17 of axis 1 is {pattern['found']:.2%} too large" in pattern["text"]


def test_equal_elements_may_share_their_whole_error(judge):
    x = np.full((64, 64), 1.001, "f2")
    y = np.tanh(x.astype("f8")) * (1 + 2.0**-9)
    assert judge("y = Tanh(x)", {"x": x}, y.astype("f2"))["verdict"] == "ok"


def test_accuracy_is_given_whatever_the_verdict(judge):
    x = normal(500)
    y = np.abs(x) * np.float32(1.25) + normal(500, seed=1) / 8
    (output,) = judge("y = Abs(x)", {"x": x}, y)["outputs"]
    got, truth = y.astype("f8"), np.abs(x).astype("f8")
    error = got - truth
    assert output["rms_error"] == pytest.approx(np.sqrt(np.mean(error**2)))
    assert output["sqnr_db"] == pytest.approx(10 * np.log10(truth @ truth / (error @ error)))
    assert output["cosine"] == pytest.approx(got @ truth / np.sqrt(got @ got * (truth @ truth)))
    assert output["gain_error"] == pytest.approx(error @ truth / (truth @ truth))


def test_only_tied_indices_pass(judge):
    x = np.linspace(-1, 1, 100, dtype="f4")
    x[[40, 50]] = 3.3
    nodes = "s = Mul(x, x)  y = ArgMax<keepdims = 0>(s)"
    verdicts = [judge(nodes, {"x": x}, np.array(i))["verdict"] for i in (40, 50, 45, 100)]
    assert verdicts == ["ok", "ok", "wrong", "wrong"]


def test_only_the_two_sides_of_a_step_pass(judge):
    inputs = {"x": np.array([100 / 255], "f4"), "k": np.array([255], "f4")}
    nodes = "m = Mul(x, k)  y = Cast<to = 2>(m)"
    verdicts = [judge(nodes, inputs, np.array([i], "u1"))["verdict"] for i in (98, 99, 100, 101)]
    assert verdicts == ["wrong", "ok", "ok", "wrong"]


def test_steps_may_be_counted_from_the_bottom_of_the_range(judge):
    scale = np.float32(0.0392)
    x = np.float32([0.499997, 0.499]) * scale
    nodes = "zero = Constant<value = uint8 {200}>()  y = QuantizeLinear(x, scale, zero)"
    inputs = {"x": x, "scale": np.array(scale)}
    got = np.floor(x / scale + np.float32(200) + np.float32(0.5)).astype("u1")
    assert got.tolist() == [201, 200]
    assert judge(nodes, inputs, got, "--max-undecided", 1)["verdict"] == "ok"
    assert judge(nodes, inputs, np.uint8([201, 201]))["verdict"] == "wrong"


def test_a_difference_of_equals_is_on_the_singularity(judge):
    x = normal(16)
    assert judge("d = Sub(x, x)  y = Sqrt(d)", {"x": x}, 0 * np.abs(x))["verdict"] == "ok"
    assert judge("d = Sub(x, x)  y = Sqrt(d)", {"x": x}, np.abs(x))["verdict"] == "wrong"


def with_first(y, value):
    return np.concatenate([np.array([value], y.dtype), y.ravel()[1:]]).reshape(y.shape)


def verdicts_for(judge, nodes, inputs, y, firsts):
    return [judge(nodes, inputs, with_first(y, first))["verdict"] for first in firsts]


def test_a_quotient_by_an_exact_zero_is_infinite(judge):
    nodes, x, y = "d = Sub(x, x)  y = Div(x, d)", np.float32([1, 2]), np.float32([np.inf] * 2)
    assert verdicts_for(judge, nodes, {"x": x}, y, [np.inf, 7, 0]) == ["ok", "wrong", "wrong"]
    flipped = judge(nodes, {"x": x}, -y)
    assert flipped["verdict"] == "ok" and "a zero had the other sign" in flipped["notes"][0]
    assert judge(nodes, {"x": x}, -y, "--strict")["verdict"] == "wrong"


@pytest.mark.parametrize("nodes", ["y = Exp(x)", "y = Mul(x, x)"])
def test_a_sign_holds_despite_overflow(judge, nodes):
    x = np.float16([300])
    verdicts = verdicts_for(judge, nodes, {"x": x}, x, [np.inf, -5, 0, -np.inf])
    assert verdicts == ["overflow", "wrong", "wrong", "wrong"]


@pytest.mark.parametrize("clamp", ["Relu(d)", "Max(d, zero)", "Clip(d, zero)", "Abs(d)"])
def test_a_clamped_distance_to_itself_is_decided(judge, clamp):
    nodes = f"""t = Transpose(x)  g = MatMul(x, t)  q = Mul(x, x)  n = ReduceSum(q, axes)
        m = Transpose(n)  s = Add(n, m)  g2 = Add(g, g)  d = Sub(s, g2)  c = {clamp}  y = Sqrt(c)"""
    x = normal(4, 16)
    inputs = {"x": x, "axes": np.int64([1]), "zero": np.array(0, "f4")}
    squares = (x * x).sum(1, keepdims=True)
    y = np.sqrt(np.maximum(squares + squares.T - 2 * x @ x.T, 0))
    assert verdicts_for(judge, nodes, inputs, y, [y[0, 0], 0, 0.5]) == ["ok", "ok", "wrong"]


def test_an_integer_out_of_range_wraps_or_saturates(judge):
    x = np.uint8([200, *range(30)])
    verdicts = verdicts_for(judge, "y = Add(x, x)", {"x": x}, x + x, [144, 255, 17])
    assert verdicts == ["ok", "ok", "wrong"]
    # Saturated first, and then lowered by 200.
    assert verdicts_for(judge, "s = Add(x, x)  y = Sub(s, x)", {"x": x}, x, [55]) == ["ok"]


@pytest.mark.parametrize(
    "last, step", [("Floor(m)", 1), ("DequantizeLinear(q, scale)", np.float32(0.01))]
)
def test_a_float_at_a_step_takes_one_of_its_sides(judge, last, step):
    x = np.float32([2000 if step == 1 else 19.95])
    inputs = {"x": x, "k": np.float32([0.1]), "scale": np.array(0.01, "f4")}
    nodes = f"m = Mul(x, k)  q = QuantizeLinear(m, scale)  y = {last}"
    verdicts = verdicts_for(judge, nodes, inputs, x, np.arange(198, 202) * step)
    assert verdicts == ["wrong", "ok", "ok", "wrong"]


def test_a_tied_window_gives_one_of_its_tied_indices(judge):
    nodes = "top, y = MaxPool<kernel_shape = [3], strides = [3]>(x)"
    x, y = np.float32([[[5, 0, 5, 5, 1, 5], [2, 2, 0, 0, 3, 3]]]), np.int64([[[0, 5], [7, 10]]])
    assert verdicts_for(judge, nodes, {"x": x}, y, [0, 2, 1, 3]) == ["ok", "ok", "wrong", "wrong"]


def test_what_a_tie_chooses_is_neither_nan_nor_as_large_as_all_the_rest(judge):
    x, table = normal(40, 8), normal(8, 4, seed=1)
    x[0, :2] = 3.3
    nodes = "s = Mul(x, x)  i = ArgMax<axis = 1, keepdims = 0>(s)  g = Gather(table, i) y = Exp(g)"
    y = np.exp(table[(x * x).argmax(1)])
    verdicts = verdicts_for(
        judge, nodes, {"x": x, "table": table}, y, [y[0, 0] + 1, 1e6, np.inf, np.nan]
    )
    assert verdicts == ["ok", "inconclusive", "inconclusive", "overflow"]


def test_a_sharp_softmax_is_weighed_by_its_peaks(judge):
    x = with_first(normal(1, 1000), 60).astype("f2")
    x[0, 1] = 60
    inputs = {"x": x, "k": np.float16([1.3])}
    y = softmax(x.astype("f8") * inputs["k"].astype("f8")).astype("f2")
    (output,) = judge("s = Mul(x, k)  y = Softmax(s)", inputs, y)["outputs"]
    assert output["detectable_relative"] > 2.0**-11 * 78  # one rounding of a score


def test_a_finite_value_that_an_overflow_spoiled_is_a_finding(judge):
    x = np.abs(normal(64, dtype="f2")) + 1
    x[3] = 300
    nodes, y = "s = Mul(x, x)  y = Div(x, s)", (1 / x.astype("f8")).astype("f2")
    assert judge(nodes, {"x": x}, y)["verdict"] == "ok"
    y[3] = 0
    result = judge(nodes, {"x": x}, y)
    assert (result["verdict"], result["overflow_node"]) == ("overflow", "s (Mul)")


def test_infinity_near_a_singularity_is_a_finding(judge):
    x = np.linspace(0.1, 1, 32, dtype="f4")
    inputs = {"x": x, "one": np.ones(1, "f4"), "tiny": np.array([1e-9], "f4")}
    nodes = "rest = Sub(one, x)  safe = Add(rest, tiny)  y = Log(safe)"
    y = np.log(1 - x.astype("f8") + 1e-9).astype("f4")
    assert judge(nodes, inputs, y)["verdict"] == "ok"
    y[-1] = -np.inf
    result = judge(nodes, inputs, y)
    assert (result["verdict"], result["outputs"][0]["doubt_node"]) == ("overflow", "y (Log)")


def test_copies_do_not_dilute_what_is_undecided(judge):
    inputs = {"old": normal(99), "like": normal(1)}
    nodes = "new = RandomUniformLike(like)  y = Concat<axis = 0>(old, new)"
    assert (
        judge(nodes, inputs, np.append(inputs["old"], np.float32(0.5)))["verdict"] == "inconclusive"
    )


def test_nothing_judged_is_never_ok(judge):
    x = normal(4)
    result = judge("y = RandomNormalLike(x)", {"x": x}, x, "--max-undecided", 1)
    assert result["verdict"] == "inconclusive"


def by_fft(x, w):
    padded = np.fft.rfft2(np.pad(w[..., ::-1, ::-1], [(0, 0), (0, 0), (0, 13), (0, 13)]))
    return np.fft.irfft2(np.einsum("nchw,fchw->nfhw", np.fft.rfft2(x), padded))[..., 2:, 2:]


def known_methods():
    image = np.maximum(normal(2, 2, 16, 16) - 1, 0)
    filters = normal(8, 2, 3, 3, seed=1)
    yield "Winograd", "y = Conv(x, w)", {"x": image, "w": filters}, by_fft(image, filters)
    # No two of their elements meet in the first filter's planes, as in cuDNN's gradients of ResNet.
    image, filters = normal(2, 2, 16, 16) * (np.arange(16) > 13), filters.copy()
    filters[0, :, :, 1:] = 0
    yield "Winograd", "y = Conv(x, w)", {"x": image, "w": filters}, by_fft(image, filters)
    scores, log2e = normal(16, 64) + 300, np.float32(np.log2(np.e))
    powers = np.exp2(scores * log2e - scores.max(1, keepdims=True) * log2e)
    yield "exp2", "y = Softmax(x)", {"x": scores}, powers / powers.sum(1, keepdims=True)
    masked = np.where(np.tri(16, 64), normal(16, 64), np.float32(-1e9))
    powers = np.exp(np.maximum(masked - masked.max(1, keepdims=True), -64))
    yield "clipped", "y = Softmax(x)", {"x": masked}, powers / powers.sum(1, keepdims=True)
    x = normal(64)
    yield "cast", "h = Cast<to = 10>(x)  y = Cast<to = 1>(h)", {"x": x}, x
    yield "absolute", "y = Softplus(x)", {"x": x - 11}, np.log(1 + np.exp(x - 11))
    roots = np.arange(1, 17, dtype="f4")
    yield "square root", "y = Sqrt(x)", {"x": roots * roots}, np.nextafter(roots, np.float32(0))
    x = np.append(x, np.float32("nan"))
    yield "NaN", "y = Relu(x)", {"x": x}, np.fmax(x, 0)


@pytest.mark.parametrize("word, nodes, inputs, y", list(known_methods()), ids=lambda x: str(x)[:8])
def test_a_known_method_passes_with_a_note_unless_strict(judge, word, nodes, inputs, y):
    result = judge(nodes, inputs, y.astype("f4"))
    assert result["verdict"] == "ok" and word in result["notes"][0]
    strict = judge(nodes, inputs, y.astype("f4"), "--strict")
    assert strict["verdict"] == "wrong" and "--strict" in strict["cause"]


def test_a_known_method_is_no_fault_where_much_is_undecided(judge):
    _, _, inputs, y = next(known_methods())
    nodes = "c = Conv(x, w)  r = RandomNormalLike(c)  y = Concat<axis = 0>(c, r)"
    result = judge(nodes, inputs, np.concatenate([y, y]).astype("f4"))
    assert result["verdict"] == "inconclusive" and "Winograd" in str(result["notes"])
    assert judge(nodes, inputs, np.concatenate([y * 1.0002, y]).astype("f4"))["verdict"] == "wrong"


def test_a_slight_error_at_an_exact_zero_excuses_no_other(judge):
    x, w = np.zeros((1, 1, 8, 8), "f4"), np.ones((1, 1, 3, 3), "f4")
    x[..., 3:7, 3:7], x[..., 7, 7] = 1, 1e4  # no window reaches that corner
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    y = windows[:, :, ::2, ::2].sum((4, 5))
    y[..., 0, 0], y[..., 2, 2] = 1e-9, 9.03
    assert judge("y = Conv<strides = [2, 2]>(x, w)", {"x": x, "w": w}, y)["verdict"] == "wrong"


def test_underflow_in_another_order_passes_only_where_it_is_nothing(judge):
    x, s = normal(32, 64, dtype="f2") / 20, np.full((32, 1), 0.05, "f2")
    one_tiny = np.where(np.arange(64) == 7, 2e-6, 1).astype("f2")

    def reordered(g, *flags):
        return judge("n = Div(x, s)  y = Mul(n, g)", {"x": x, "s": s, "g": g}, x * g / s, *flags)

    result = reordered(one_tiny)
    assert result["verdict"] == "ok" and "underflow" in result["notes"][0]
    assert reordered(one_tiny, "--strict")["verdict"] == "wrong"
    assert reordered(np.full(64, 2e-6, "f2"))["verdict"] == "wrong"
    spoiled = x * one_tiny / s
    spoiled[3, 7] = 0.01
    inputs = {"x": x, "s": s, "g": one_tiny}
    assert judge("n = Div(x, s)  y = Mul(n, g)", inputs, spoiled)["verdict"] == "wrong"
    flushed = x / s * np.where(one_tiny == 1, one_tiny, 0)
    assert judge("y = Mul(n, g)", {"n": x / s, "g": one_tiny}, flushed)["verdict"] == "wrong"


def test_the_band_of_a_transform_hides_no_gain(judge):
    _, nodes, inputs, y = next(known_methods())
    assert judge(nodes, inputs, (y * (1 + 1e-5)).astype("f4"))["verdict"] == "wrong"


def test_a_narrower_type_is_named_but_a_gain_is_not_put_down_to_it(judge):
    inputs = {"x": normal(32, 64), "w": normal(64, 32, seed=1)}
    narrow = inputs["x"].astype("f2").astype("f4") @ inputs["w"].astype("f2").astype("f4")
    result = judge("y = MatMul(x, w)", inputs, narrow)
    assert result["verdict"] == "wrong" and "--precision tf32" in result["cause"]
    scaled = judge("y = MatMul(x, w)", inputs, inputs["x"] @ inputs["w"] * np.float32(1.0003))
    assert scaled["verdict"] == "wrong" and "cause" not in scaled
    y = inputs["x"] @ inputs["w"]
    lone = judge("y = MatMul(x, w)", inputs, with_first(y, y[0, 0] + 0.01))
    assert lone["verdict"] == "wrong" and "cause" not in lone


def test_saturation_is_reported(judge):
    x = np.array([200, 3], "u1")
    result = judge("y = Add(x, x)", {"x": x}, np.array([255, 6], "u1"))
    assert result["verdict"] == "inconclusive" and "saturated" in result["notes"][0]
    assert result["outputs"][0]["max_abs_error"] == 255 - (400 - 256)


def test_a_few_rows_among_zeros_have_a_typical_size_of_their_own(judge):
    _, inputs, rows = exact("product")
    inputs = inputs | {"x": inputs["x"][:2], "pads": np.int64([4001, 0, 9000, 0])}
    y = np.pad(rows[:2], ((4001, 9000), (0, 0))).astype("f2")
    (alone,) = judge("y = MatMul(x, w)", inputs, rows[:2].astype("f2"))["outputs"]
    (padded,) = judge("p = MatMul(x, w)  y = Pad(p, pads)", inputs, y)["outputs"]
    assert padded["detectable_relative"] == pytest.approx(alone["detectable_relative"], rel=0.1)


def test_a_number_equals_its_copy(judge):
    nodes = "t = Tanh(x)  top = ReduceMax(t)  wins = Equal(t, top)  y = Where(wins, x, zero)"
    inputs = {"x": np.linspace(1, 0, 50, dtype="f4"), "zero": np.zeros(1, "f4")}
    assert verdicts_for(judge, nodes, inputs, np.zeros(50, "f4"), [1, 2, 0]) == [
        "ok",
        "wrong",
        "wrong",
    ]


def test_a_prefix_that_overflowed_spoils_those_after_it(judge):
    inputs = {"x": np.float16([6e4, 6e4, -6e4, -6e4, 1]), "axis": np.array(0)}
    y = np.float16([6e4, *[np.inf] * 4])
    assert judge("y = CumSum(x, axis)", inputs, y)["verdict"] == "overflow"


def test_either_of_two_overflows_may_win(judge):
    inputs = {"a": np.float16([300]), "b": np.float16([-650])}
    nodes = "p = Mul(a, a)  q = Mul(b, a)  y = Add(p, q)"
    assert judge(nodes, inputs, np.float16([np.inf]))["verdict"] == "overflow"


def test_a_lost_nan_may_become_a_bound_but_no_garbage(judge):
    inputs = {
        "x": with_first(normal(50), np.nan),
        "low": np.array(0, "f4"),
        "top": np.array(60, "f4"),
    }
    y = np.clip(inputs["x"], 0, 60)
    verdicts = verdicts_for(judge, "y = Clip(x, low, top)", inputs, y, [0, 60, 1e30])
    assert verdicts == ["ok", "ok", "inconclusive"]
