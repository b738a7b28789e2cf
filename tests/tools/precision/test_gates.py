"""Limits on the error, 8-bit types, and attention, on ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from support import ulpine


def test_limits_decide_the_exit_status():
    flags = ["precision", "exp", "--dtype", "f16", "--range", "0:1"]
    free = ulpine(*flags, "--json").result
    for flag, key, unit in [
        ("--max-ulp", "max_ulp", ""),
        ("--max-error", "max_abs_error", ""),
        ("--max-error", "max_rel_error", "%"),
    ]:
        worst = free[key] * (100 if unit else 1)
        assert ulpine(*flags, flag, f"{1.01 * worst}{unit}").code == 0
        over = ulpine(*flags, flag, f"{0.99 * worst}{unit}")
        assert over.code == 1 and "WRONG" in over.stdout and "worst at" in over.stdout


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_every_8_bit_number_is_tried(name):
    dtype = getattr(ml_dtypes, name)
    x = np.arange(256, dtype=np.uint8).view(dtype).astype(float)
    with np.errstate(over="ignore"):
        exact = np.exp(x[np.isfinite(x)])
    exact = exact[exact <= float(ml_dtypes.finfo(dtype).max)]
    result = ulpine("precision", "exp", "--dtype", name, "--json").result
    assert (result["complete"], result["measured"]) == (True, exact.size)
    worst = np.abs(exact.astype(dtype).astype(float) - exact).max()
    assert result["max_abs_error"] == pytest.approx(worst, rel=1e-9)


def test_attention_needs_no_flags():
    result = ulpine("precision", "attention", "--evaluations", 64, "--json").result
    assert [each["name"] for each in result["inputs"]] == ["q", "k", "v"]
    assert (result["undecided"], result["measured"]) == (0, 64 * 8 * 16)
    assert result["verdict"] == "measured" and result["mean_abs_error"] < 0.01
