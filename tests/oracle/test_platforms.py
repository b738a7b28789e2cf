"""What GPUs document is allowed on them, and no more. The bounds are their specifications'."""

import math

import numpy as np
import pytest
from support import assert_refused, check, save, ulpine, write_model
from tensor_cores import by_three_products, on_tensor_cores, to_tf32


def operands(kind, terms, dtype="f4"):
    random = np.random.default_rng(terms)
    draw = random.uniform if kind == "positive" else random.normal
    return {"a": draw(size=(8, terms)).astype(dtype), "b": draw(size=(terms, 8)).astype(dtype)}


PRODUCT = "y = MatMul(a, b)"


@pytest.mark.parametrize("kind", ["positive", "signed"])
@pytest.mark.parametrize("terms", [16, 4096])
@pytest.mark.parametrize("core", ["A100 tf32", "H100 tf32"])
def test_truncated_tf32_is_right_where_it_was_allowed(judge, core, terms, kind):
    given = operands(kind, terms)
    y = on_tensor_cores(*map(to_tf32, given.values()), core)
    flags = ["--platform", "cuda", "--precision", "tf32"]
    assert judge(PRODUCT, given, y, *flags)["verdict"] == "ok"
    assert judge(PRODUCT, given, y * np.float32(0.99), *flags)["verdict"] == "wrong"
    unasked = judge(PRODUCT, given, y, "--platform", "cuda")
    assert unasked["verdict"] == "wrong"
    assert "--precision tf32" in unasked["cause"]


def test_the_bias_of_tf32_adds_up_over_layers(judge):
    random = np.random.default_rng(0)
    x, w = (
        random.uniform(size=(8, 64)).astype("f4"),
        random.uniform(size=(64, 64)).astype("f4") / 32,
    )
    y = x
    for _ in range(40):
        y = on_tensor_cores(to_tf32(y), to_tf32(w), "H100 tf32")
    nodes = " ".join(f"v{i + 1} = MatMul(v{i}, w)" for i in range(40)) + " y = Identity(v40)"
    result = judge(nodes, {"v0": x, "w": w}, y, "--precision", "tf32")
    assert result["verdict"] == "ok"
    assert result["outputs"][0]["gain_error"] < -0.02


@pytest.mark.parametrize("kind", ["positive", "signed"])
@pytest.mark.parametrize("core", ["A100 tf32", "H100 tf32"])
def test_three_tf32_products_are_right_only_on_a_gpu(judge, core, kind):
    given = operands(kind, 16384)
    y = by_three_products(*given.values(), core)
    on_gpu = judge(PRODUCT, given, y, "--platform", "cuda")
    assert (on_gpu["verdict"], on_gpu["platform"]) == ("ok", "cuda")
    assert judge(PRODUCT, given, y * np.float32(0.997), "--platform", "cuda")["verdict"] == "wrong"
    if kind == "positive":
        assert "tensor cores" in on_gpu["notes"][0]
        assert "--platform cuda" in judge(PRODUCT, given, y)["cause"]


@pytest.mark.parametrize("core", ["A100", "H100"])
def test_a_very_long_float16_product_is_too_small_on_tensor_cores(judge, core):
    given = operands("positive", 1 << 17, "f2")
    y = on_tensor_cores(*given.values(), core).astype("f2")
    result = judge(PRODUCT, given, y, "--platform", "cuda")
    assert result["verdict"] == "ok"
    assert result["outputs"][0]["gain_error"] < -(2.0**-11)


def ulps(count):
    return lambda x, y: count * np.spacing(y.astype("f4"))


# The platform, the operator, its function, the operand's range, and the documented error.
BOUNDS = [
    ("webgpu", "Atan", np.arctan, (-8, 8), ulps(4096)),
    ("vulkan", "Asin", np.arcsin, (-1, 1), ulps(4096)),
    ("webgpu", "Sin", np.sin, (-np.pi, np.pi), lambda x, y: 2.0**-11),
    ("vulkan", "Cos", np.cos, (-np.pi, np.pi), lambda x, y: 2.0**-11),
    ("webgpu", "Tanh", np.tanh, (-4, 4), lambda x, y: 1e-5),
    ("webgpu", "Log", np.log, (0.5, 2), lambda x, y: 2.0**-21),
    ("vulkan", "Exp", np.exp, (-30, 30), lambda x, y: ulps(3 + 2 * abs(x))(x, y)),
    ("opencl", "Erf", np.vectorize(math.erf), (0.5, 3), ulps(16)),
    ("cuda", "Tan", np.tan, (-1, 1), ulps(4)),
]


@pytest.mark.parametrize(("platform", "op", "function", "span", "bound"), BOUNDS)
def test_a_function_may_err_by_its_bound(judge, platform, op, function, span, bound):
    x = np.random.default_rng(0).uniform(*span, 512).astype("f4")
    exact = function(x.astype("f8"))

    def verdict(times, *flags):
        y = (exact + times * bound(x, exact)).astype("f4")
        return judge(f"y = {op}(x)", {"x": x}, y, *flags)["verdict"]

    assert verdict(0.9, "--platform", platform) == "ok"
    assert verdict(-0.9, "--platform", platform) == "ok"
    assert verdict(8, "--platform", platform) == "wrong"
    if op not in ("Exp", "Erf", "Tan"):
        assert verdict(0.9) == "wrong"


def test_only_shaders_and_opencl_may_flush_float16(judge):
    x = np.geomspace(1e-3, 1, 256).astype("f2")
    exact = x * x
    y = np.where(exact < 2.0**-14, 0, exact)
    result = judge("y = Mul(x, x)", {"x": x}, y, "--platform", "vulkan")
    assert (result["verdict"], len(result["notes"])) == ("ok", 1)
    assert "flushed" in result["notes"][0]
    assert judge("y = Mul(x, x)", {"x": x}, y, "--platform", "cuda")["verdict"] == "wrong"


def test_flushing_excuses_no_nonsense(judge):
    x, y = np.full(8, 3e-5, "f2"), np.full(8, 1234, "f2")
    assert judge("y = Log(x)", {"x": x}, y, "--platform", "webgpu")["verdict"] == "wrong"


def test_a_saved_case_keeps_its_platform(tmp_path):
    model = write_model(tmp_path / "m.onnxtxt", "g (float[1] x) => (float[1] y) { y = Atan(x) }")
    given = ["--input", "1xf32=1", "--got", save(tmp_path / "y.npy", np.float32([0.8]))]
    saved = check(model, *given, "--platform", "WebGPU", "-o", tmp_path / "out").result["path"]
    assert check(saved).result["platform"] == "webgpu"
    assert_refused(ulpine("check", model, "--platform", "tpu"), "tpu", "webgpu")
