"""Paddle programs on the command line. tests/python has the lowerings."""

import subprocess
import textwrap

import pytest
from support import assert_refused, backend_python, check, ulpine

MODEL = """\
import paddle


class GraphModule(paddle.nn.Layer):
    def forward(self, weight, data):
        shape = [-1, 8]
        rows = paddle._C_ops.reshape(data, shape)
        del shape
        product = paddle._C_ops.matmul(rows, weight, False, False)
        bent = paddle._C_ops.relu(product)
        chances = paddle._C_ops.softmax(bent, -1)
        return chances
"""
META = """\
class Tensor:
    name = "{}"
    shape = {}
    dtype = "float32"
    min_val, max_val, mean, std = -3.0, 3.0, 0.0, 4.0
    data = None
"""
# As a device would be, whose float32 kernel is 1% off.
FAULT = """\
import paddle
relu = paddle._C_ops.relu
paddle._C_ops.relu = lambda x: relu(x) * (1.01 if x.dtype == paddle.float32 else 1)
"""


@pytest.fixture
def sample(tmp_path, need_backend):
    need_backend("paddle")
    (folder := tmp_path / "samples/net").mkdir(parents=True)
    (folder / "model.py").write_text(MODEL)
    (folder / "weight_meta.py").write_text(META.format("weight", [8, 6]))
    (folder / "input_meta.py").write_text(META.format("data", [None, 4, 8]))
    return folder


def test_a_planted_fault_is_found_at_its_line_and_gets_a_unit_test(sample, tmp_path):
    healthy, faulty = backend_python("paddle"), tmp_path / "python"
    (tmp_path / "sitecustomize.py").write_text(FAULT)
    faulty.write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path} exec {healthy} "$@"\n')
    faulty.chmod(0o755)
    test = tmp_path / "test_bug.py"
    outcome = ulpine(
        "bisect", sample, "-b", f"paddle:python={faulty}", "--emit-test", test, "--json"
    )
    assert [(each["node"], each["op"]) for each in outcome.json["suspects"]] == [
        ("model.py:10", "relu")
    ]
    assert "product = paddle._C_ops.matmul(rows, weight, False, False)" in test.read_text()
    assert len(test.read_text().splitlines()) < 200

    def run(python, *flags):
        return subprocess.run([python, test, *flags], capture_output=True, text=True).stderr

    assert run(healthy, "--is-reference").endswith("OK\n") and run(healthy).endswith("OK\n")
    assert run(faulty).endswith("FAILED (failures=2)\n")


def test_samples_run_only_when_asked(sample):
    (broken := sample.with_name("broken")).mkdir()
    (broken / "graph_net.json").write_text('{"framework": "paddle"}')
    (broken / "model.py").write_text(MODEL)
    assert_refused(ulpine("check", sample.parent), "--programs")
    outcome = check(sample.parent, "--programs", "--inside", "always")
    assert_refused(outcome, "broken", "lacks weight_meta.py and input_meta.py")
    (result,) = (each for each in outcome.results if each.get("verdict") == "ok")
    assert result["inside"]["faithful"] and result["inside"]["values"] >= 2


def test_a_layer_and_its_saved_model(tmp_path, need_backend):
    need_backend("paddle")
    (tmp_path / "user.py").write_text(
        textwrap.dedent(f"""
        import paddle
        from paddle import nn

        def net():
            layer = nn.Sequential(nn.Conv2D(3, 4, 3), nn.BatchNorm2D(4), nn.ReLU(), nn.Linear(6, 2))
            layer.eval()
            return layer

        f, inputs = net(), lambda: paddle.randn([2, 3, 8, 8])
        spec = paddle.static.InputSpec([None, 3, 8, 8], name="image")
        paddle.jit.save(net(), "{tmp_path}/saved", input_spec=[spec])
        """)
    )
    inference = ["-b", "paddle:inference=on"]
    assert (
        check(tmp_path / "user.py", "-b", "paddle:mode=static", *inference).verdicts == ["ok"] * 2
    )
    result = check(tmp_path / "saved.json", "--shape", "image=3x3x8x8", *inference).result
    assert (result["verdict"], result["outputs"][0]["type"]) == ("ok", "float32[3,4,6,2]")
