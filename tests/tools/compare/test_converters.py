"""What ONNX Runtime's own converters make is ok, and a fault planted in that is located."""

import functools

import comparing as c
import numpy as np
import pytest
from comparing import compare, scrambled, with_attribute, with_weight

MODELS = {"encoder": c.encoder, "convnet": c.convnet}
CONVERTERS = {
    "copy": lambda model, _: model,
    "optimiser": c.optimised,
    "float16": c.in_float16,
    "dynamic": c.dynamic_int8,
    "static": c.static_int8,
    "per-channel": functools.partial(c.static_int8, per_channel=True),
    "operators": c.integer_operators,
    "4-bit": c.four_bits,
}
namings = pytest.mark.parametrize("rename", [c.copy_of, scrambled], ids=["named", "scrambled"])


@pytest.fixture(scope="module")
def pair_of(tmp_path_factory):
    @functools.cache
    def make(model, converter):
        original = MODELS[model]()
        return original, CONVERTERS[converter](original, tmp_path_factory.mktemp("converted"))

    return make


def assert_blames(document, node):
    assert document["verdict"] == "wrong", document["notes"]
    difference = document["first_difference"]
    assert node in [each["node"] for each in difference["a_segment"]], difference
    assert sum(each["op"] in ("MatMul", "Conv", "Gemm") for each in difference["a_segment"]) <= 1
    assert len(document["differences"]) == 1


@namings
@pytest.mark.parametrize("converter", CONVERTERS)
@pytest.mark.parametrize("model", MODELS)
def test_an_honest_conversion_is_ok(model, converter, rename, pair_of, tmp_path):
    a, b = pair_of(model, converter)
    document = compare(tmp_path, a, rename(b))
    assert document["verdict"] == "ok", (document["differences"], document["notes"])
    assert "first_difference" not in document
    assert len(document["layers"]) >= 4


@pytest.mark.parametrize("converter", ["optimiser", "float16", "dynamic"])
def test_the_original_is_ok_against_its_conversion(converter, pair_of, tmp_path):
    a, b = pair_of("encoder", converter)
    assert compare(tmp_path, b, a)["verdict"] == "ok"


@namings
def test_a_deep_model_is_paired_among_near_values(rename, tmp_path):
    layer = "m{1}=MatMul(h{0},w{1}) t{1}=Tanh(m{1}) s{1}=Mul(t{1},gain) h{1}=Add(h{0},s{1})"
    body = " ".join(layer.format(i, i + 1) for i in range(150))
    weights = {f"w{i + 1}": c.normal(i, 8, 8) for i in range(150)}
    graph = f"g (float[4,8] h0) => (float[4,8] h150) <float gain = {{0.1}}> {{ {body} }}"
    a = c.model_of(graph, **weights)
    b = c.dynamic_int8(a, tmp_path)
    assert compare(tmp_path, a, rename(b), "--samples", 1)["verdict"] == "ok"
    b = with_weight(b, "w9_quantized", np.transpose)
    assert_blames(compare(tmp_path, a, rename(b), "--all", "--samples", 1), "make_m9")


def test_what_the_first_model_clips_is_not_blamed_on_the_second(pair_of, tmp_path):
    a, b = pair_of("encoder", "static")
    assert compare(tmp_path, b, a)["differences"] == []


def weight_named(model, stem, ending):
    """The converter's name for a weight's elements, or for what scales them."""
    names = {each.name for each in model.graph.initializer}
    return next(stem + end for end in (*ending, "") if stem + end in names)


@namings
@pytest.mark.parametrize("converter", CONVERTERS)
@pytest.mark.parametrize("fault", ["transposed", "scaled"])
def test_a_changed_weight_is_located(fault, converter, rename, pair_of, tmp_path):
    a, b = pair_of("encoder", converter)
    if fault == "transposed":
        name = weight_named(b, "wv", ["_quantized", "_Q4"])
        b = with_weight(b, name, lambda weight: weight.swapaxes(0, 1))
    else:
        b = with_weight(b, weight_named(b, "wv", ["_scale", "_scales"]), lambda scale: 1.5 * scale)
    assert_blames(compare(tmp_path, a, rename(b), "--all", "--samples", 1), "make_v")


@namings
@pytest.mark.parametrize("converter", CONVERTERS)
def test_a_wrong_axis_is_located(converter, rename, pair_of, tmp_path):
    a, b = pair_of("encoder", converter)
    b = with_attribute(b, "Softmax", "axis", 0)
    assert_blames(compare(tmp_path, a, rename(b)), "make_attention")


@namings
@pytest.mark.parametrize("converter", ["copy", "optimiser", "float16", "dynamic", "4-bit"])
def test_an_epsilon_is_located_although_quantisation_loses_more(
    converter, rename, pair_of, tmp_path
):
    a, b = pair_of("encoder", converter)
    b = with_attribute(b, "LayerNormalization", "epsilon", 1e-2)
    assert_blames(compare(tmp_path, a, rename(b)), "make_normed")


@namings
def test_a_step_that_both_models_have_excuses_nothing(rename, pair_of, tmp_path):
    _, a = pair_of("convnet", "static")
    b = with_weight(a, "w2_scale", lambda scale: scale * 1.001)
    assert_blames(compare(tmp_path, a, rename(b)), "make_second")


def test_losses_are_those_that_onnx_runtime_shows(pair_of, tmp_path):
    a, b = pair_of("encoder", "dynamic")
    x = c.normal(1, 12, 32)
    np.save(tmp_path / "x.npy", x)
    (output,) = compare(tmp_path, a, b, "--input", tmp_path / "x.npy")["outputs"]
    exact, got = (c.run_on_ort(model, {"x": x})[0].astype(float) for model in (a, b))
    sqnr = 10 * np.log10(np.sum(exact**2) / np.sum((got - exact) ** 2))
    assert 20 < sqnr < 50
    assert output["sqnr_db"] == pytest.approx(sqnr, abs=0.5)
