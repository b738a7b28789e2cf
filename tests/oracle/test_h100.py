"""What benchmarks/cuda_methods.py saved on an NVIDIA H100, with PyTorch 2.11 and Triton 3.6."""

from pathlib import Path

import numpy as np
import pytest
from tensor_cores import on_tensor_cores, to_tf32

SAVED = np.load(Path(__file__).with_name("h100.npz"))
GROUPS = sorted({key.partition("/")[0] for key in SAVED})
PRODUCTS = ["positive", "signed"]
ON_CUDA = ["--platform", "cuda"]


def group(name):
    """Its operands, and its results by method."""
    arrays = {key.partition("/")[2]: SAVED[key] for key in SAVED if key.startswith(f"{name}/")}
    operands = {key: arrays.pop(key) for key in list(arrays) if len(key) == 1}
    return operands, arrays


@pytest.mark.parametrize("kind", PRODUCTS)
def test_the_model_of_tensor_cores_gives_the_same_bits(kind):
    operands, results = group(kind)
    a, b = operands.values()
    halves = on_tensor_cores(a.astype("f2"), b.astype("f2"), "H100")
    np.testing.assert_array_equal(halves, results["float16"])
    cut = on_tensor_cores(to_tf32(a), to_tf32(b), "H100 tf32")
    np.testing.assert_array_equal(cut, results["tf32"])


@pytest.mark.parametrize("kind", PRODUCTS)
def test_tf32_is_right_only_where_it_was_allowed(judge, kind):
    operands, results = group(kind)

    def product(method, *flags):
        return judge("y = MatMul(a, b)", operands, results[method], *ON_CUDA, *flags)

    assert product("tf32x3")["verdict"] == "ok"
    assert product("tf32", "--precision", "tf32")["verdict"] == "ok"
    unasked = product("tf32")
    assert unasked["verdict"] == "wrong" and "TF32" in unasked["cause"]


@pytest.mark.parametrize("op", [name for name in GROUPS if name not in PRODUCTS])
def test_each_kernel_is_right_until_it_is_scaled(judge, op):
    operands, results = group(op)
    node = f"y = {op}({', '.join(operands)})"
    for y in results.values():
        scale = y.dtype.type(1.01 if y.dtype == "f2" else 1.00001)
        assert judge(node, operands, y, *ON_CUDA)["verdict"] == "ok"
        assert judge(node, operands, y * scale, *ON_CUDA)["verdict"] == "wrong"
