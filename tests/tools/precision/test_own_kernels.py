"""The user's own functions, as FILE.py."""

import textwrap

import ml_dtypes
import numpy as np
import pytest
from support import ulpine

FILES = {
    "cancels": """
        def f(x): return x.exp() - 1
        def reference(x): return torch.expm1(x)
        def inputs(): return (torch.randn(3, 1000).bfloat16(),)
        """,
    "tail": """
        def f(x, w):
            y = x.double() * w.double()
            return torch.where(x[:, -1] > 60, y[:, :-1].sum(1), y.sum(1)).float()
        def reference(x, w): return (x * w).sum(1)
        def inputs(): return torch.randn(2, 5), torch.randn(5)
        """,
    "quantises": """
        def f(x): return (x * 3).clamp(-448, 448).to(torch.float8_e4m3fn)
        def inputs(): return (torch.randn(4096).half(),)
        """,
    "branches": """
        def f(x): return x * 2 if (x > 5).any() else x
        def inputs(): return (torch.randn(4),)
        """,
}


@pytest.fixture
def measure(need_backend, tmp_path):
    need_backend("torch")
    for name, source in FILES.items():
        (tmp_path / f"{name}.py").write_text("import torch\n" + textwrap.dedent(source))
    return lambda *args: ulpine("precision", *args, cwd=tmp_path)


def test_a_pointwise_kernel_is_tried_on_every_number(measure, tmp_path):
    flags = ["--range", "0.001:1", "--max-ulp", 2, "-o", "worst", "--json"]
    outcome = measure("cancels.py", "quantises.py", *flags)
    assert (outcome.code, outcome.verdicts) == (1, ["wrong", "measured"]), outcome
    cancels, quantises = outcome.results
    x = np.arange(0x7F80, dtype=np.uint16).view(ml_dtypes.bfloat16).astype(float)
    x = x[(x >= 0.001) & (x <= 1)]
    got = (np.exp(x).astype(ml_dtypes.bfloat16) - ml_dtypes.bfloat16(1)).astype(float)
    ulps = np.abs(got - np.expm1(x)) / 2 ** (np.floor(np.log2(np.expm1(x))) - 7)
    assert (cancels["complete"], cancels["evaluations"]) == (True, x.size)
    assert cancels["max_ulp"] == pytest.approx(ulps.max(), rel=1e-9)
    saved = np.load(tmp_path / cancels["path"] / "input_0.npy").view(ml_dtypes.bfloat16)
    assert saved.shape == (3, 1000) and (saved == x[ulps.argmax()]).all()
    # Twice rounded: to float16, and then to 8 bits.
    assert 0.5 < quantises["max_ulp"] < 0.51


def test_the_search_finds_a_fault_that_the_example_hides(measure):
    result = measure("tail.py", "--evaluations", 512, "--metric", "abs", "--json").result
    x, w = (np.array(result["worst"]["inputs"][name]) for name in "xw")
    lost = x.reshape(2, 5)[result["worst"]["element"], -1] * w[-1]
    assert result["max_abs_error"] == pytest.approx(abs(lost), rel=1e-5) and abs(lost) > 1000


def test_a_reference_that_holds_only_for_its_example_is_refused(measure):
    outcome = measure("branches.py")
    assert outcome.code == 2 and "branches.py:3" in outcome.stderr, outcome
