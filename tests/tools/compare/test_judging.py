"""What counts as a difference, and what is only measured."""

import comparing as c
import numpy as np
import onnx
import pytest
from comparing import compare, model_of, normal, scrambled, with_weight
from scipy import special
from support import save

W = normal(0, 16, 16, scale=0.3)


def unary(body, declarations="", shape="8,16", **weights):
    return model_of(
        f"g (float[{shape}] x) => (float[{shape}] y) {declarations} {{ {body} }}", **weights
    )


def ends_of(document):
    return [(each["a_value"], each["b_value"]) for each in document["differences"]]


def test_equal_models_lose_nothing(tmp_path):
    document = compare(tmp_path, c.encoder(), c.encoder())
    assert (document["format"], document["verb"], document["samples"]) == (1, "compare", 8)
    (output,) = document["outputs"]
    assert (output["name"], output["verdict"]) == ("logits", "ok")
    assert (output["sqnr_db"], output["cosine"], output["max_abs_error"]) == ("inf", 1, 0)
    assert {(each["sqnr_db"], each["own_sqnr_db"]) for each in document["layers"]} == {("inf",) * 2}


def test_a_fault_of_ten_parts_in_a_million_is_located(tmp_path):
    b = with_weight(c.encoder(), "wk", lambda weight: weight * (1 + 1e-5))
    first = compare(tmp_path, c.encoder(), scrambled(b))["first_difference"]
    assert (first["a"], first["b"], first["b_op"], first["b_index"]) == (
        "make_k",
        "n1",
        "MatMul",
        1,
    )
    assert first["own_sqnr_db"] == pytest.approx(100, abs=0.5)


@pytest.mark.parametrize("rename", [c.copy_of, scrambled])
def test_all_lists_each_fault_and_nothing_that_follows_from_it(rename, tmp_path):
    b = with_weight(with_weight(c.encoder(), "wq", np.transpose), "gamma", np.negative)
    assert len(compare(tmp_path, c.encoder(), rename(b))["differences"]) == 1
    differences = compare(tmp_path, c.encoder(), rename(b), "--all")["differences"]
    assert [each["a"] for each in differences] == ["make_q", "make_normed"]


def test_only_the_outputs_that_a_fault_reaches_are_wrong(tmp_path):
    graph = """g (float[8] x) => (float[8] y, float[8] z) {{
        t = {}(x)
        y = Exp(t)
        z = Tanh(x)
    }}"""
    document = compare(tmp_path, model_of(graph.format("Sin")), model_of(graph.format("Cos")))
    assert [each["verdict"] for each in document["outputs"]] == ["wrong", "ok"]
    assert ends_of(document) == [("t", "t")]


def test_names_that_keep_another_meaning_are_no_difference(tmp_path):
    """Equalisation scales one layer's channels up, and the next one's down."""
    body = "h = MatMul(x, w1)\n r = Relu(h)\n y = MatMul(r, w2)"
    factors = np.exp(normal(1, 16))
    a = unary(body, w1=W, w2=W.T)
    b = unary(body, w1=W * factors, w2=W.T / factors[:, None])
    assert compare(tmp_path, a, b)["verdict"] == "ok"
    assert compare(tmp_path, a, unary(body, w1=W * factors, w2=W.T))["verdict"] == "wrong"


def test_values_are_paired_through_a_transposition(tmp_path):
    a = unary("h = MatMul(x, w)\n t = Tanh(h)\n y = MatMul(t, v)", w=W, v=W.T)
    body = """xt = Transpose(x)
        one = MatMul(w, xt)
        two = Tanh(one)
        three = MatMul(v, two)
        y = Transpose(three)"""
    document = compare(tmp_path, a, unary(body, w=W.T, v=W))
    assert document["verdict"] == "ok"
    assert [(each["a"], each["b"]) for each in document["layers"]] == [
        ("h", "one"),
        ("t", "two"),
        ("y", "three"),
    ]
    assert compare(tmp_path, a, unary(body, w=W.T, v=W.T))["first_difference"]["b"] == "make_three"


def test_a_wrong_transposition_is_not_taken_for_a_layout(tmp_path):
    body = "t = Transpose<perm = [{}]>(x)\n y = Softmax(t)"
    a, b = (unary(body.format(perm), shape="4,4,4") for perm in ("1,0,2", "2,1,0"))
    assert compare(tmp_path, a, b)["first_difference"]["b"] == "make_t"


def test_a_rewrite_that_cancels_is_held_to_the_rounding_of_either(tmp_path):
    plain = unary("y = Identity(x)")
    detour = unary("t = Add(x, big)\n y = Sub(t, big)", "<float big = {1000.1}>")
    assert compare(tmp_path, plain, detour)["verdict"] == "ok"
    assert compare(tmp_path, detour, plain)["verdict"] == "ok"


def test_a_mask_of_another_size_has_no_effect(tmp_path):
    def masked(size):
        mask = np.triu(np.full((8, 16), size, np.float32), 1)
        return unary("t = Tanh(x)\n s = Add(t, mask)\n y = Softmax(s)", mask=mask)

    lowest = masked(np.finfo(np.float32).min)
    assert compare(tmp_path, lowest, masked(-1e4))["verdict"] == "ok"
    assert compare(tmp_path, lowest, c.in_float16(lowest, tmp_path))["verdict"] == "ok"
    assert ends_of(compare(tmp_path, lowest, masked(-5))) == [("s", "s")]


def test_a_constant_that_float16_holds_may_not_be_clamped(tmp_path):
    def scaled(factor):
        return unary("t = Tanh(x)\n y = Mul(t, factor)", factor=np.float32(factor))

    assert compare(tmp_path, scaled(32768), c.in_float16(scaled(32768), None))["verdict"] == "ok"
    document = compare(tmp_path, scaled(32768), c.in_float16(scaled(10000), None))
    assert (document["verdict"], document["first_difference"]["a"]) == ("wrong", "make_y")


def test_a_constant_that_float16_barely_holds_is_measured(tmp_path):
    body = "t = Mul(x, large)\n y = Mul(t, tiny)"
    a = unary(body, large=np.float32(500), tiny=np.float32(3.3e-7))
    document = compare(tmp_path, a, c.in_float16(a, None))
    assert document["verdict"] == "ok"
    assert document["outputs"][0]["sqnr_db"] < 30


def test_an_overflow_is_found_although_the_output_is_finite(tmp_path):
    a = unary(
        """t = Mul(x, large)
        squares = Mul(t, t)
        mean = ReduceMean(squares)
        size = Sqrt(mean)
        y = Div(t, size)""",
        large=np.float32(300),
    )
    document = compare(tmp_path, a, c.in_float16(a, None), "--all")
    assert (document["verdict"], ends_of(document)) == ("overflow", [("squares", "squares")])


def test_an_overflow_on_inputs_of_our_own_scale_is_a_note(tmp_path):
    a = unary("y = Mul(x, large)", large=np.float32(8000))
    document = compare(tmp_path, a, c.in_float16(a, None), "--samples", 30)
    assert document["verdict"] == "ok"
    assert any("overflows" in note for note in document["notes"])


def test_an_output_that_its_type_cannot_hold_overflows(tmp_path):
    graph = "g (int64[4] x) => ({}[4] y) {{ t = Mul(x, large) y = Cast<to = {}>(t) }}"
    a, b = (
        model_of(graph.format(*to), large=np.int64(2**40)) for to in [("int64", 7), ("int32", 6)]
    )
    assert compare(tmp_path, a, b)["verdict"] == "overflow"
    graph = "g ({0}[4] x) => ({0}[4] y) {{ y = Max(x, large) }}"
    a = model_of(graph.format("float"), large=np.float32(1e6))
    b = model_of(graph.format("float16"), large=np.float16(65504))
    assert compare(tmp_path, a, b)["verdict"] == "overflow"


def test_a_constant_that_is_too_large_for_float16_overflows(tmp_path):
    a = unary("y = Max(x, large)", large=np.float32(1e9))
    assert compare(tmp_path, a, c.in_float16(a, None))["verdict"] == "overflow"


def test_constants_that_are_computed_in_a_narrow_type(tmp_path):
    a = unary(
        "c = ConstantOfShape<value = float[1] {1.1592605}>(size)\n y = Sub(x, c)",
        size=np.int64([8, 16]),
    )
    assert compare(tmp_path, a, c.in_float16(a, None))["verdict"] == "ok"
    graph = "g () => (float[1,4,6,6] y) { y = Conv(image, w) }"
    a = model_of(graph, image=normal(0, 1, 3, 8, 8), w=normal(1, 4, 3, 3, 3))
    assert compare(tmp_path, a, c.dynamic_int8(a, tmp_path))["verdict"] == "ok"


def test_a_value_that_is_wholly_clipped_is_not_taken_for_another(tmp_path):
    body = "t = Sub(x, far)\n {}\n y = Add({}, one)"
    weights = {"far": np.float32(100), "one": np.float32(1)}
    grid = "q = QuantizeLinear(t, scale)\n d = DequantizeLinear(q, scale)"
    b = unary(body.format(grid, "d"), scale=np.float32(0.1), **weights)
    document = compare(tmp_path, unary(body.format("", "t"), **weights), b)
    assert document["verdict"] == "ok"
    assert [each["clipped"] for each in document["layers"]] == [0, 1, 0]


def test_an_operand_that_is_clipped_away_is_measured(tmp_path):
    """As a mask is, when no calibration input had padding."""
    graph = "g (float[8,16] x, float[8,16] z) => (float[8,16] y) {{ a = Abs(z) m = Neg(a) {} }}"
    body = """xq = QuantizeLinear(x, scale, middle)
        mq = QuantizeLinear(m, scale, zero)
        yq = com.microsoft.QLinearAdd(xq, scale, middle, mq, scale, zero, scale, middle)
        y = DequantizeLinear(yq, scale, middle)"""
    b = model_of(graph.format(body), scale=np.float32(0.05), middle=np.uint8(128), zero=np.uint8(0))
    b.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    document = compare(tmp_path, model_of(graph.format("y = Add(x, m)")), b, "--samples", 1)
    assert document["verdict"] == "ok"
    assert max(each["clipped"] for each in document["layers"]) > 0.9


def test_edge_values_show_a_changed_tie(tmp_path):
    body = "above = {}(x, limit)\n y = Cast<to = 1>(above)"
    a, b = (unary(body.format(op), limit=np.float32(0.37)) for op in ("Greater", "GreaterOrEqual"))
    assert compare(tmp_path, a, b, "--samples", 1)["verdict"] == "ok"
    document = compare(tmp_path, a, b)
    assert (document["first_difference"]["a"], document["verdict"]) == ("make_above", "wrong")
    assert document["first_difference"]["sample"] > 0


def test_a_new_nan_is_wrong(tmp_path):
    document = compare(tmp_path, unary("y = Abs(x)"), unary("r = Sqrt(x)\n y = Mul(r, r)"))
    assert document["verdict"] == "wrong"


def test_every_branch_is_compared(tmp_path):
    body = """largest = ReduceMax<keepdims = 0>(x)
        rare = Greater(largest, limit)
        y = If(rare) <then_branch = t () => (float[8,16] p) {{ p = {}(x) }},
                      else_branch = e () => (float[8,16] q) {{ q = Relu(x) }}>"""
    a, b = (unary(body.format(op), limit=np.float32(1000)) for op in ("Neg", "Abs"))
    assert compare(tmp_path, a, b)["first_difference"]["b_op"] == "If"


def test_the_version_converter_must_keep_the_usual_reading(tmp_path):
    scales = np.float32([1, 1, 1, 2])
    graph = 'g (float[1,1,1,5] x) => (float[1,1,1,10] y) {{ y = Resize<mode = "linear"{}>({}) }}'
    a = model_of(graph.format("", "x, scales"), opset=10, scales=scales)

    def converted(mode):
        attribute = f', coordinate_transformation_mode = "{mode}"'
        return model_of(graph.format(attribute, 'x, "", scales'), opset=13, scales=scales)

    assert compare(tmp_path, a, converted("asymmetric"))["verdict"] == "ok"
    assert compare(tmp_path, a, converted("half_pixel"))["verdict"] == "wrong"


def fake_quantised(scale, zero=0):
    return unary(
        "q = QuantizeLinear(x, scale, zero)\n d = DequantizeLinear(q, scale, zero)\n y = Tanh(d)",
        scale=np.float32(scale),
        zero=np.int8(zero),
    )


def test_clipping_is_measured(tmp_path):
    x = normal(2, 8, 16)
    flags = ["--input", save(tmp_path / "x.npy", x)]
    document = compare(tmp_path, unary("y = Tanh(x)"), fake_quantised(0.01), *flags)
    assert document["verdict"] == "ok"
    quantised, last = document["layers"]
    held = np.clip(np.round(x / np.float32(0.01)), -128, 127) * 0.01
    assert (quantised["a"], quantised["b"]) == ("x", "d")
    assert quantised["clipped"] == np.mean((x < -1.285) | (x > 1.275)) > 0.1
    assert quantised["own_sqnr_db"] == pytest.approx(sqnr(x, held), abs=1e-3)
    assert last["own_sqnr_db"] == "inf"
    for figure in (last["sqnr_db"], quantised["effect_sqnr_db"]):
        assert figure == pytest.approx(sqnr(np.tanh(x), np.tanh(held)), abs=1e-3)


def sqnr(exact, got):
    return 10 * np.log10(np.sum(exact**2) / np.sum((got - exact) ** 2))


def test_a_dropped_relu_needs_a_range_that_begins_at_zero(tmp_path):
    a = unary("r = Relu(x)\n y = Tanh(r)")
    assert compare(tmp_path, a, fake_quantised(0.02, -128))["verdict"] == "ok"
    assert compare(tmp_path, a, fake_quantised(0.02, 0))["verdict"] == "wrong"


def test_equal_weights_may_share_their_rounding(tmp_path):
    graph = "g (float[4,2048] x) => (float[4,40] y) {{ p = Abs(x)\n {} y = MatMul(p, w) }}"
    a = model_of(graph.format(""), w=np.full((2048, 40), 0.104, np.float32))
    b = model_of(
        graph.format("w = DequantizeLinear(codes, scale)\n"),
        codes=np.full((2048, 40), 10, np.int8),
        scale=np.float32(0.01),
    )
    assert compare(tmp_path, a, b)["verdict"] == "ok"
    assert (
        compare(tmp_path, a, with_weight(b, "codes", lambda codes: 2 * codes))["verdict"] == "wrong"
    )


@pytest.mark.parametrize("code", ["FLOAT8E4M3FN", "INT4", "INT16"])
def test_other_types_of_codes(code, tmp_path):
    kind = getattr(onnx.TensorProto, code)
    step = {"FLOAT8E4M3FN": 0.01, "INT4": 0.16, "INT16": 1e-4}[code]
    codes = (W / step if "FLOAT" in code else np.round(W / step)).astype(
        onnx.helper.tensor_dtype_to_np_dtype(kind)
    )
    body = "w = DequantizeLinear(codes, scale)\n y = MatMul(x, w)"
    a = unary("y = MatMul(x, w)", w=W)
    for factor, verdict in [(1, "ok"), (2, "wrong")]:
        b = unary(body, codes=codes, scale=np.float32(step * factor))
        assert compare(tmp_path, a, b)["verdict"] == verdict


def test_figures_of_a_classifier(tmp_path):
    x = normal(3, 40, 16)
    a = model_of("g (float[40,16] x) => (float[40,16] logits) { logits = MatMul(x, w) }", w=W)
    b = with_weight(a, "w", lambda weight: weight + normal(4, 16, 16, scale=0.1))
    (output,) = compare(tmp_path, a, b, "--input", save(tmp_path / "x.npy", x))["outputs"]
    p, q = (c.run_on_ort(model, {"x": x})[0].astype(float) for model in (a, b))
    tops = zip(np.argsort(-p)[:, :5], np.argsort(-q)[:, :5], strict=True)
    expected = {
        "sqnr_db": sqnr(p, q),
        "cosine": np.sum(p * q) / np.linalg.norm(p) / np.linalg.norm(q),
        "max_abs_error": np.abs(p - q).max(),
        "top1_agreement": np.mean(p.argmax(1) == q.argmax(1)),
        "top5_agreement": np.mean([len({*ours} & {*theirs}) / 5 for ours, theirs in tops]),
        "kl_divergence": special.rel_entr(special.softmax(p, 1), special.softmax(q, 1))
        .sum(1)
        .mean(),
    }
    assert {key: output[key] for key in expected} == pytest.approx(expected, rel=1e-4)
    assert output["top1_agreement"] < 1


def test_what_is_random_is_undecided(tmp_path):
    a, b = (unary(f"r = RandomNormalLike<mean = {mean}>(x)\n y = Add(x, r)") for mean in (0.0, 9.0))
    assert compare(tmp_path, a, b)["verdict"] in ("inconclusive", "wrong")
