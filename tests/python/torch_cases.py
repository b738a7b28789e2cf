"""Run by test_frameworks.py, in a process that can import PyTorch."""

import re

import pytest
import torch
import ulpine
from support import ROOT
from torch import nn
from ulpine.testing import assert_correct


def test_the_manuals_example():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    (block,) = [block for block in blocks if "torch" in block]
    names = {"ulpine": ulpine}
    exec(block, names)
    backend, own = names["found"].results
    assert (backend.verdict, own.backend, own.verdict) == ("wrong", "module", "ok")
    (suspect,) = names["found"].suspects
    assert [node.module for node in suspect.group] == ["1.0", "1.1"]
    assert (suspect.module, suspect.passes) == ("1.1", ("Pad_Fusion",))


def test_the_guides_kernel_fails(monkeypatch):
    guide = (ROOT / "docs/guides/kernel.md").read_text()
    (block,) = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    monkeypatch.syspath_prepend(ROOT)
    with pytest.raises(AssertionError, match="WRONG"):
        exec(block, {})


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(16)
        self.attend = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.5, batch_first=True)

    def forward(self, x, bias, scale=1.0):
        y = self.attend(self.norm(x.relu_())) * scale - bias
        return {"y": y, "narrow": bias.to(torch.bfloat16), "nothing": None}


def test_a_module_is_left_as_it_was():
    torch.manual_seed(0)
    block, x = Block(), torch.randn(2, 16, 16)
    block.attend.linear1.eval()
    before = x.clone()
    answer = ulpine.check(block, {"scale": 0.5, "bias": torch.randn(2, 16, 16).numpy(), "x": x})
    assert [(each.backend, each.verdict) for each in answer.results] == [
        ("ort", "ok"),
        ("module", "ok"),
    ], answer
    assert block.training and not block.attend.linear1.training
    assert torch.equal(x, before) and not block.norm.running_mean.any()


class Counting(nn.Module):
    """The export takes the counter for a constant."""

    def __init__(self):
        super().__init__()
        self.count = iter(range(1, 100)).__next__

    def forward(self, x):
        return x * float(self.count())


def test_an_export_is_used_again_until_the_module_changes(monkeypatch):
    exports, export = [], torch.onnx.export
    monkeypatch.setattr(torch.onnx, "export", lambda *a, **k: exports.append(export(*a, **k)))
    module = nn.Linear(3, 2)
    for _ in range(2):
        assert ulpine.check(module, torch.randn(1, 3), backend="ort").ok
    assert len(exports) == 1
    module.weight.data += 1
    assert ulpine.check(module, torch.randn(1, 3), backend="ort").ok
    assert len(exports) == 2


def test_a_faulty_export_is_caught():
    answer = ulpine.check(Counting(), torch.ones(4))
    assert [each.verdict for each in answer.results] == ["ok", "wrong"]
    assert answer.failed and "the export does not compute" in str(answer)


def test_assert_correct_takes_tensors():
    layer, x = nn.Linear(64, 8), torch.randn(4, 64, requires_grad=True)
    assert_correct(layer, x, layer(x))
    with pytest.raises(AssertionError, match="WRONG  the given outputs"):
        assert_correct(layer, x, layer(x.half().float()))
    with pytest.raises(TypeError, match="example inputs"):
        ulpine.check(layer)


class Nested(nn.Module):
    def forward(self, x):
        return {"low": x - 1, "rest": (None, [x + 1, x.to(torch.bfloat16)])}


def test_got_may_be_nested_as_the_modules_output_is():
    net, x = Nested(), torch.arange(4.0)
    got = net(x)
    assert_correct(net, x, {"rest": got["rest"], "low": got["low"]})
    got["rest"][1][1] = got["rest"][1][1].view(torch.half)
    with pytest.raises(AssertionError, match="got float16"):
        assert_correct(net, x, got)
