"""Operators as users spell them, and what `precision` says to bad usage."""

import pytest
from support import EXAMPLES, assert_refused, ulpine, write_model

SPELLINGS = {
    "ELU": "Elu",
    "leaky_relu": "LeakyRelu",
    "LeakyReLU": "LeakyRelu",
    "torch.nn.functional.log_softmax": "LogSoftmax",
    "log-softmax": "LogSoftmax",
    "tf.nn.silu": "Swish",
    "aten::_softmax": "Softmax",
    "aten.tanh.default": "Tanh",
    "Conv2D": "Conv",
    "conv3d": "Conv",
    "tf.nn.depthwise_conv2d": "Conv",
    "max pool": "MaxPool",
    "avg_pool1d": "AveragePool",
    "BatchNorm2d": "BatchNormalization",
    "layer_norm": "LayerNormalization",
    "group_norm": "GroupNormalization",
    "conv_transpose2d": "ConvTranspose",
    "torch.sum": "ReduceSum",
    "Sum": "Sum",
    "linear": "Gemm",
    "relu6": "Clip",
    "lrn": "LRN",
}


def quickly(*args, **options):
    return ulpine("precision", *args, "--evaluations", 64, "--json", **options)


def test_names_are_those_of_onnx_or_of_the_frameworks():
    results = quickly(*SPELLINGS).results
    assert [(r["op"], r["verdict"]) for r in results] == [
        (op, "measured") for op in SPELLINGS.values()
    ]


def test_attributes_and_shapes_are_read_as_the_frameworks_write_them():
    assert quickly("leaky_relu", "--attr", "negative_slope=0.2").result["attributes"] == {
        "alpha": 0.2
    }
    flags = ["--attr=kernel_size=(5, 3)", "--attr=stride=2", "--attr=padding=2,1"]
    result = quickly("conv2d", "--shape", "2x3x9x9", *flags).result
    assert result["attributes"] == {"kernel_shape": [5, 3], "pads": [2, 1, 2, 1], "strides": [2, 2]}
    assert [i["shape"] for i in result["inputs"]] == [[2, 3, 9, 9], [4, 3, 5, 3], [4]]
    assert result["measured"] == 64 * 2 * 4 * 5 * 5

    result = quickly("sum", "--attr", "dim=0", "--shape", "[7,3]").result
    assert (result["op"], result["measured"]) == ("ReduceSum", 64 * 3)
    result = quickly("matmul", "--shape", "B=5x2", "--shape", "3x5").result
    assert [i["shape"] for i in result["inputs"]] == [[3, 5], [5, 2]]


def test_a_folder_does_not_hide_the_operator_of_its_name(tmp_path):
    for _ in range(2):
        assert quickly("tanh", "-o", "tanh", cwd=tmp_path).result["evaluations"] == 64
    assert quickly("./tanh", cwd=tmp_path).result["evaluations"] == 1


def test_one_of_two_inputs_can_be_held_for_a_sweep():
    flags = ["--dtype", "fp16", "--strategy", "Exhaustive", "--range", "y=3", "--json"]
    result = ulpine("precision", "div", *flags).result
    assert (result["evaluations"], result["correctly_rounded"]) == (65536, 1)


@pytest.mark.parametrize("op", ["elu", "logcumsumexp"])
def test_what_a_backend_lacks_is_unsupported(op):
    outcome = ulpine("precision", op, "--dtype", "bf16", "-b", "ort")
    assert outcome.code == 3
    for word in ["UNSUPPORTED", "bfloat16", "-b torch"]:
        assert word in outcome.stdout


def test_a_range_without_answers_is_inconclusive():
    outcome = quickly("log", "--range", "-2:-1")
    assert (outcome.code, outcome.result["verdict"]) == (3, "inconclusive")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["sofmax"], ['unknown operator "sofmax"', "Softmax"]),
        (["missing.onnx"], ["missing.onnx"]),
        (["elu", "--dtype", "f64"], ["f16, bf16 or f32"]),
        (["elu", "--attr", "beta=1"], ['no attribute "beta"', "alpha"]),
        (["elu", "--attr", "alpha=big"], ["alpha", '"big" is not a number']),
        (["elu", "--attr", "alpha"], ["NAME=VALUE"]),
        (["elu", "--shape", "2xq"], ["--shape"]),
        (["elu", "--shape", "w=2"], ["--shape w=2", "x"]),
        (["elu", "--range", "3:1"], ["LOW:HIGH"]),
        (["elu", "--range", "1e6:1e7", "--dtype", "f16"], ["no finite number"]),
        (["elu", "--scale", "10"], ["--strategy"]),
        (["elu", "--samples", "1"], ["--keep-f32"]),
        (["elu", "--keep-f32"], ["is an operator"]),
        (["softmax", "--attr", "axis=5"], ["Softmax", "axis"]),
        (["softmax", "--strategy", "exhaustive"], ["one number"]),
        (["add", "--strategy", "exhaustive"], ["--range y=3"]),
        (["elu", "--range", "x=1", "--strategy", "exhaustive"], ["every input is held"]),
        (["add", "--shape", "2", "--shape", "3"], ["Add"]),
        (["conv2d", "--backward"], ["gradient", "Selu"]),
        (["gather"], ["--attr indices"]),
        (["argmax"], ["float"]),
        (["not"], ["no floats"]),
        ([EXAMPLES / "attention.onnxtxt", "--backward"], ["is a model"]),
    ],
)
def test_bad_usage_is_refused(args, words):
    assert_refused(ulpine("precision", *args), *words)


def test_results_of_another_kind_are_not_replaced(tmp_path):
    model = write_model(tmp_path / "m.onnxtxt", "g (float[4] x) => (float[4] y) { y = Neg(x) }")
    assert ulpine("mutate", model, "--count", 2, "-o", tmp_path / "out").code == 0
    assert_refused(ulpine("precision", "tanh", "--dtype", "f16", "-o", tmp_path / "out"), "another")
    assert (tmp_path / "out/models/2.onnx").exists()


def test_a_finite_result_is_measured_to_an_answer_beyond_its_type(tmp_path):
    graph = """g (float[4] x) => (float[4] y) <float one = {1}, float k = {1e30}> {
      a = Add(x, one)  b = Sub(a, one)  c = Mul(b, k)  y = Mul(c, k) }"""
    flags = ["--input", "4xf32=1e-10", "-b", "ort:opt=none", "--json"]
    result = ulpine("precision", write_model(tmp_path / "m.onnxtxt", graph), *flags).result
    assert result["max_abs_error"] == pytest.approx(1e50, rel=1e-5)
