"""The cheap stages of large models. Answers are numpy's, unless they are spoiled."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import check, save

HEADER = '<ir_version: 10, opset_import: ["" : 21]>'


def judge_with(folder, graph, weights, x):
    model = onnx.parser.parse_model(HEADER + graph)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    onnx.save(model, folder / "m.onnx")
    given = ["--input", save(folder / "x.npy", x)]
    return lambda y: check(folder / "m.onnx", *given, "--got", save(folder / "y.npy", y)).result


def decoder(folder, rows, dtype="f4"):
    """Attention on rows of varied size, and then a product with columns of varied size."""
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(rows, 64)) * rng.uniform(0.2, 1.5, (rows, 1))).astype("f4")
    q = rng.normal(size=(64, 64)).astype("f4") / 32
    w = (rng.normal(size=(64, 16384)) * np.geomspace(0.01, 1, 16384)).astype("f4")
    graph = f"""g (float[{rows},64] x) => (float[{rows},16384] y) {{
        t = Transpose(x)
        a = MatMul(x, q)
        s = MatMul(a, t)
        p = Softmax(s)
        v = MatMul(p, x)
        y = MatMul(v, w) }}"""
    scores = x.astype(dtype) @ q @ x.T
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    y = powers / powers.sum(-1, keepdims=True) @ x @ w
    return judge_with(folder, graph, {"q": q, "w": w}, x), y.astype("f4")


@pytest.mark.parametrize(("rows", "dtype"), [(6, "f4"), (300, "f8")])
def test_one_shadow_confirms_a_model_with_attention(tmp_path, rows, dtype):
    judge, y = decoder(tmp_path, rows, dtype)
    result = judge(y)
    assert (result["verdict"], result["shadows"]) == ("ok", 1)
    assert result["outputs"][0]["detectable_relative"] < 1e-4


def test_the_large_columns_of_a_row_lend_no_band_to_its_small_ones(tmp_path):
    judge, y = decoder(tmp_path, 6)
    y[:, :1000] *= 1.001
    assert judge(y)["verdict"] == "wrong"


def test_a_plain_fault_is_proven_by_few_shadows(tmp_path):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(2, 1024, 1024)).astype("f4")
    graph = "g (float[1024,1024] x) => (float[1024,1024] y) { y = MatMul(x, w) }"
    result = judge_with(tmp_path, graph, {"w": w}, x)(x @ w * np.float32(1.01))
    assert (result["verdict"], result["shadows"]) == ("wrong", 4)


def test_a_sum_that_stalls_is_no_plain_fault(tmp_path):
    """Taken in order, the first term swallows all the others."""
    terms = 1 << 17
    x = np.full((16, terms), 2.0**-24 * 0.99, "f4")
    x[:, 0] = 1
    w, z = np.ones((terms, 16), "f4"), np.linspace(1, 2, 1 << 12, dtype="f4").reshape(-1, 1, 1)
    total = np.cumsum(x[0], dtype="f4")[-1]
    assert total == 1
    graph = f"""g (float[16,{terms}] x) => (float[4096,16,16] y) {{
        s = MatMul(x, w)
        y = Mul(s, z) }}"""
    y = np.full((16, 16), total) * z
    assert judge_with(tmp_path, graph, {"w": w, "z": z}, x)(y)["verdict"] != "wrong"
