"""Paddle programs on the command line. tests/python has the lowerings."""

import subprocess
import textwrap

import pytest
from support import assert_refused, backend_python, check, planted_python, ulpine

MODEL = """\
import paddle


class GraphModule(paddle.nn.Layer):
    def forward(self, weight, data):
        shape = [-1, 8]
        rows = paddle._C_ops.reshape(data, shape)
        del shape
        product = paddle._C_ops.matmul(rows, weight, False, False)
        bent = paddle._C_ops.relu(product)
        shifted = paddle._C_ops.scale(bent, 1.0, -1000.0, True)
        dead = paddle._C_ops.relu(shifted)
        chances = paddle._C_ops.softmax(dead, -1)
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


# Its float32 kernel is right, and its gradient 1% off.
BACKWARD_FAULT = """\
import paddle
pool = paddle._C_ops.pool2d
def pool2d(x, *rest):
    y = pool(x, *rest)
    is_hit = paddle.in_dynamic_mode() and x.dtype == paddle.float32
    return y + (y - y.detach()) * 0.01 if is_hit else y
paddle._C_ops.pool2d = pool2d
"""
DROPOUT = """\
import paddle
from paddle import nn

layers, inputs = nn.Sequential(nn.Dropout(0.5), nn.Linear(40, 3)), lambda: paddle.randn([30, 40])
def f(x):
    steps = paddle.randint(-2, 5, [30, 3]).astype("float32")
    return layers(x) * (paddle.rand([30, 1]) + 0.7).floor() + steps
"""
DROPOUT_FAULT = """\
import paddle
dropout = paddle._C_ops.dropout
def faulty(x, *rest):
    y = dropout(x, *rest)
    return {} if paddle.in_dynamic_mode() else y
paddle._C_ops.dropout = faulty
"""
TRAINING = """\
import paddle
from paddle import nn

f = nn.Sequential(nn.Conv2D(3, 4, 3, bias_attr=False), nn.BatchNorm2D(4), nn.MaxPool2D(2))


def inputs():
    return [(paddle.randn([2, 3, 6, 6]),) for _ in range(2)]
"""


@pytest.fixture
def sample(tmp_path, need_backend):
    need_backend("paddle")
    (folder := tmp_path / "samples/net").mkdir(parents=True)
    (folder / "model.py").write_text(MODEL)
    (folder / "weight_meta.py").write_text(META.format("weight", [8, 6]))
    (folder / "input_meta.py").write_text(META.format("data", [None, 4, 8]))
    return folder


def assert_tells_apart(test, healthy, faulty):
    def run(python, *flags):
        return subprocess.run([python, test, *flags], capture_output=True, text=True).stderr

    assert run(healthy, "--is-reference").endswith("OK\n") and run(healthy).endswith("OK\n")
    assert run(faulty).endswith("FAILED (failures=2)\n")


def test_a_fault_behind_a_dead_layer_is_found_at_its_line_and_gets_a_unit_test(sample, tmp_path):
    healthy, faulty = backend_python("paddle"), planted_python("paddle", tmp_path, FAULT)
    test = tmp_path / "test_bug.py"
    outcome = ulpine(
        "bisect", sample, "-b", f"paddle:python={faulty}", "--emit-test", test, "--json"
    )
    assert [(each["node"], each["op"]) for each in outcome.json["suspects"]] == [
        ("model.py:10", "relu")
    ]
    assert outcome.json["runs"] <= 5  # the inner values have shown where to cut
    assert "product = paddle._C_ops.matmul(rows, weight, False, False)" in test.read_text()
    assert len(test.read_text().splitlines()) < 200
    assert_tells_apart(test, healthy, faulty)


def test_a_unit_test_does_not_grow_with_its_tensors(sample, tmp_path):
    names = [f"shift_{i}" for i in range(120)]
    sums = [f"sum_{i} = paddle._C_ops.add(sum_{i - 1}, shift_{i})" for i in range(1, 120)]
    lines = ["sum_0 = paddle._C_ops.add(data, shift_0)", *sums, "y = paddle._C_ops.relu(sum_119)"]
    head = MODEL.partition("weight, data")[0] + f"{', '.join(names)}, data):\n"
    body = textwrap.indent("\n".join([*lines, "return y\n"]), " " * 8)
    (sample / "model.py").write_text(head + body)
    metas = [META.replace("Tensor", name).format(name, [8]) for name in names]
    metas[3] = metas[3].replace("data = None", "data = [0.25] * 8")
    (sample / "weight_meta.py").write_text("".join(metas))
    faulty, test = planted_python("paddle", tmp_path, FAULT), tmp_path / "test_bug.py"
    ulpine("bisect", sample, "-b", f"paddle:python={faulty}", "--emit-test", test)
    assert len(test.read_text().splitlines()) - len(lines) < 150
    assert_tells_apart(test, backend_python("paddle"), faulty)


def test_outputs_alone_cannot_vouch_for_what_a_dead_layer_hides(sample):
    result = ulpine("check", sample, "-b", "paddle", "--inside", "never", "--json").result
    assert result["verdict"] == "inconclusive"
    assert "relu at model.py:12 gives only zeros" in result["message"]


def test_a_wrong_gradient_reduces_to_its_operator(tmp_path, need_backend):
    need_backend("paddle")
    (file := tmp_path / "user.py").write_text(TRAINING)
    faulty, bug = planted_python("paddle", tmp_path, BACKWARD_FAULT), tmp_path / "bug"
    healthy = check(file, "-b", "paddle:mode=static").result
    names = {output["name"] for output in healthy["outputs"]}
    assert healthy["verdict"] == "ok"
    assert {"call 2: self.1._mean after the call", "call 1: gradient of self.0.weight"} <= names
    outcome = ulpine("reduce", file, "-b", f"paddle:python={faulty}", "-o", bug, "--json")
    assert outcome.json["suspect"]["op"] == "pool2d"
    assert (bug / "program.py").read_text().count("_C_ops.") == 1
    assert (
        b"AssertionError" in subprocess.run([faulty, bug / "repro.py"], capture_output=True).stderr
    )


@pytest.mark.parametrize(
    "fault, verdict",
    [("y", "ok"), ("y * 1.01", "wrong"), ("y * 0", "inconclusive")],
)
def test_random_operators_are_judged_by_what_was_drawn(fault, verdict, tmp_path, need_backend):
    need_backend("paddle")
    (file := tmp_path / "user.py").write_text(DROPOUT)
    python = planted_python("paddle", tmp_path, DROPOUT_FAULT.format(fault))
    result = check(file, "-b", f"paddle:python={python}").result
    assert result["verdict"] == verdict
    assert bool(result.get("inside")) == (verdict != "ok")  # the draws alone prove an `ok`


def test_samples_run_only_when_asked(sample):
    (broken := sample.with_name("broken")).mkdir()
    (broken / "graph_net.json").write_text('{"framework": "paddle"}')
    (broken / "model.py").write_text(MODEL)
    assert_refused(ulpine("check", sample.parent), "--programs")
    outcome = check(sample.parent, "--programs")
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
