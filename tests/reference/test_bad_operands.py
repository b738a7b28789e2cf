"""Operands and attributes that the specification forbids are refused, with the cause."""

import copy

import numpy as np
import pytest
from onnx import AttributeProto
from reference.harness import (
    check_cases,
    choose,
    draw_cases,
    ints,
    node_case,
    run_cases,
    text_case,
)

from reference import test_control_ops, test_movement_ops, test_quantized_ops, test_ranking_ops

X = np.ones([2, 3], np.float32)
IMAGE = np.ones([1, 4, 2, 2], np.float32)
ONE = np.float32(1)
U8, ZERO = np.uint8(X), np.uint8(0)
GRID = (U8, ONE, ZERO)
BIG = np.iinfo(np.int64)


def bad(cause, op, *inputs, result=X, opset=24, **attributes):
    case = node_case(op, inputs, result, opset, **attributes)
    # With no shapes declared, only the kernel can see the fault.
    for given in case.model.graph.input:
        if given.type.HasField("tensor_type"):
            given.type.tensor_type.ClearField("shape")
    return cause, case


CASES = [
    bad("index 2 is out of range", "Gather", X, ints([2])),
    bad("is out of range", "Gather", X, ints([BIG.min])),
    bad("index 0 is out of range", "Gather", X[:0], ints([0])),
    bad("no batch axis", "BatchNormalization", ONE, *[X[0, :1]] * 4, result=ONE),
    bad("axis", "Gather", X, ints([0]), axis=2),
    bad("do not fit", "GatherElements", X, ints([[0, 0, 0, 0]])),
    bad("do not fit", "GatherND", X, ints([[0, 0, 0]])),
    bad("do not fit", "GatherND", X, ints([[0]]), batch_dims=5),
    bad("batch_dims -7", "GatherND", X, ints([[0]]), batch_dims=-7),
    bad("depth", "OneHot", ints([0]), X[0, :0], X[0, :2]),
    bad("index -4 is out of range", "GatherND", X, ints([[0, -4]])),
    bad("updates need the shape", "ScatterND", X, ints([[0]]), X),
    bad("not a reduction", "ScatterElements", X, ints(X), X, reduction="mean"),
    bad("do not fit a cache", "TensorScatter", X, X[:, :2], ints([0, 2]), axis=1),
    bad("length 3 is out of range", "ReverseSequence", X, ints([1, 3, 1])),
    bad("cannot become", "Reshape", X, ints([4, -1])),
    bad("cannot become", "Reshape", X, ints([-1, -1])),
    bad("cannot become", "Reshape", X, ints([6, 1, 0])),
    bad("not 1", "Squeeze", X, ints([0])),
    bad("axis", "Unsqueeze", X, ints([1, 1])),
    bad("axis", "Transpose", X, perm=[0, 7]),
    bad("broadcast", "Expand", X, ints([4])),
    bad("negative", "Tile", X, ints([1, -1])),
    bad("memory", "Tile", X, ints([1, 2**45])),
    bad("memory", "ConstantOfShape", ints([2**45])),
    bad("block", "DepthToSpace", IMAGE, blocksize=BIG.max),
    bad("do not tile", "SpaceToDepth", IMAGE, blocksize=3),
    bad("cannot be joined", "Concat", X, X.T, axis=0),
    bad("cannot be split", "Split", X, ints([3, -1]), result=(X, X)),
    bad("step is zero", "Slice", X, ints([0]), ints([1]), ints([0]), ints([0])),
    bad("differ in length", "Slice", X, ints([0]), ints([1, 1])),
    bad("do not fit", "Pad", X, ints([0, 0])),
    bad("do not fit", "Pad", X, ints([-2, 0, -1, 0])),
    bad("do not fit", "Pad", X, ints([BIG.max, 0, BIG.max, 0])),
    bad("empty axis", "Pad", X[:0], ints([1, 0, 0, 0]), mode="edge"),
    bad("needs a matrix", "Trilu", X[0]),
    bad("step is zero", "Range", ONE, ONE, ONE * 0),
    bad("has no end", "Range", ONE, ONE * np.inf, ONE),
    bad("too many elements", "Range", ints(BIG.min), ints(BIG.max), ints(1), result=ints(0)),
    bad("negative", "OneHot", ints([0]), ints(-1), X[0, :2]),
    bad("empty axis", "ArgMax", X[:0], result=ints(0)),
    bad("cannot take 4 of 3", "TopK", X, ints([4]), result=(X, ints(0))),
    bad("entry 2 of only 2", "Compress", X, np.ones(3, bool), axis=0),
    bad("must have the shape [3]", "QuantizeLinear", X, X[:, 0], result=np.uint8(0)),
    bad("must have the shape [2,2]", "DequantizeLinear", np.int8(X), X, block_size=2),
    bad("must have the shape [2,2]", "DequantizeLinear", np.int8(X), ONE, block_size=2),
    bad("must have the shape [1,2]", "QuantizeLinear", X[:1], X[:1, :1], block_size=2, result=U8),
    bad("zero point of shape [3]", "DequantizeLinear", U8, ONE, U8[0]),
    bad("zero point of shape []", "QuantizeLinear", X, X[0], ZERO, result=U8),
    bad(
        "zero point of shape [2]", "QLinearMatMul", *GRID, U8.T, ONE, U8[:, 0], *GRID[1:], result=U8
    ),
    bad("int32 must be 0", "DequantizeLinear", np.int32(X), ONE, np.int32(3)),
    bad("fmod=1", "Mod", X, X),
    bad("window of 3 does not fit", "Conv", IMAGE, np.ones([1, 4, 3, 1], np.float32)),
    bad("window of 3 does not fit", "MaxPool", IMAGE, kernel_shape=[1, 3]),
    bad("window of 4 does not fit", "LpPool", IMAGE, kernel_shape=[4, 1], strides=[2, 1]),
    bad("spatial axes", "GlobalAveragePool", X),
    bad("spatial axes", "LRN", X, size=1),
    bad("spatial axes", "InstanceNormalization", X, X[0], X[0]),
    bad("labels of shape [1]", "SoftmaxCrossEntropyLoss", X, ints([0])),
    bad("label -1 is out of range", "NegativeLogLikelihoodLoss", X, ints([0, -1])),
    bad("weights of shape [2]", "NegativeLogLikelihoodLoss", X, ints([0, 0]), X[:, 0]),
    bad("size -4 is negative", "CenterCropPad", X, ints([2, -4])),
    bad("size -1 is negative", "HannWindow", ints(-1), result=X[0]),
    bad("position 1 is out of range", "SequenceAt", [X], ints(1)),
    bad("out of range", "SequenceErase", [], result=[X]),
    bad("sequence is empty", "ConcatFromSequence", [], axis=0),
    bad("cannot be stacked", "ConcatFromSequence", [X, X.T], axis=0, new_axis=1),
    bad("parts of 0", "SplitToSequence", X, ints(0), result=[X]),
]


def test_each_is_refused_with_its_cause(tmp_path):
    messages = run_cases([case for _, case in CASES], tmp_path)
    assert [
        (case.model.graph.name, cause, message)
        for (cause, case), message in zip(CASES, messages, strict=True)
        if not (isinstance(message, str) and message.startswith("refused") and cause in message)
    ] == []


def at_rank(op, *inputs, result=X, opset=21, **attributes):
    return node_case(op, inputs, result, opset, **attributes)


WRONG_RANKS = [
    at_rank("Slice", X, ints(0), ints(1)),
    at_rank("Slice", X, ints([0]), ints([1]), ints([0]), ints([[1]])),
    at_rank("Reshape", X, ints(6)),
    at_rank("Squeeze", X[:1], ints(0)),
    at_rank("Unsqueeze", X, ints([[0]])),
    at_rank("ReduceMax", X, ints(0)),
    at_rank("ConstantOfShape", ints(2)),
    at_rank("Tile", X, ints([[1, 1]])),
    at_rank("TopK", X, ints(1), result=(X, ints(0))),
    at_rank("Split", X, ints([[1, 1]]), result=(X, X)),
    at_rank("Pad", X, ints([[0]] * 4)),
    at_rank("Clip", X, X[:1, :1]),
    at_rank("CumSum", X, ints([[0]])),
    at_rank("Range", ints([[0]]), ints(2), ints(1), result=ints(0)),
    at_rank("Dropout", X, X[0] / 2),
    at_rank("HannWindow", ints([[4]])),
    at_rank("InstanceNormalization", IMAGE, IMAGE[0, :, :1, 0], IMAGE[0, :, 0, 0]),
    at_rank("QuantizeLinear", X, X[:1, :1], result=U8),
    at_rank("MatMulInteger", U8, U8.T, None, U8[:1, :1], result=np.int32(0)),
]


@pytest.mark.parametrize("declared", [True, False])
def test_no_backend_is_blamed_for_an_operand_of_the_wrong_rank(declared, tmp_path):
    cases = copy.deepcopy(WRONG_RANKS)
    for given in (given for case in cases for given in case.model.graph.input if not declared):
        given.type.tensor_type.ClearField("shape")
    results = check_cases(cases, tmp_path)
    assert [result["model"] for result in results if result["verdict"] != "refused"] == []
    assert 'its input "x1" must be 1-D, but has rank 0' in results[0]["message"]


def test_ranks_that_exporters_write_and_runtimes_take_are_accepted(tmp_path):
    dead_branch = """g (float[2,3] x, bool c, int64 n) => (float[] y) {
        y = If (c) <then_branch = a () => (float[] p) { p = Neg (x) },
                    else_branch = b () => (float[] q) { q = Slice (x, n, n) }> }"""
    cases = [
        at_rank("Unsqueeze", X, ints(0)),
        at_rank("Clip", X, X[0, :1]),
        at_rank("CumSum", X, ints([0])),
        at_rank("Trilu", X, ints([0])),
        at_rank("Pad", X, ints([[0, 1, 0, 1]])),
        at_rank("Range", ints([0]), ints([2]), ints([1]), result=ints(0)),
        at_rank("OneHot", ints([0]), ints([2]), X[0, :2]),
        at_rank("QuantizeLinear", X, X[0, :1], ZERO, result=U8),
        text_case(dead_branch, [X, np.True_, ints(0)]),
    ]
    assert [result["verdict"] for result in check_cases(cases, tmp_path)] == ["ok"] * len(cases)


def spoiled(rng):
    """A valid case, with one attribute or integer operand made extreme, or one operand reshaped."""
    family = choose(
        rng, *[test_movement_ops] * 3, test_ranking_ops, test_quantized_ops, test_control_ops
    )
    case = choose(rng, *family.GENERATORS)(rng)
    extreme = choose(rng, 0, -1, 7, -7, BIG.max, BIG.min, 2**62, -(2**62))
    graph = case.model.graph
    numbers = [a for a in graph.node[0].attribute if a.type == AttributeProto.INT or a.ints]
    tensors = [i for i, value in enumerate(case.inputs) if not isinstance(value, list)]
    if numbers and rng.random() < 0.4:
        attribute = choose(rng, *numbers)
        if attribute.ints:
            attribute.ints[rng.integers(len(attribute.ints))] = extreme
        else:
            attribute.i = extreme
    elif tensors:
        i = choose(rng, *tensors)
        value = np.array(case.inputs[i])
        if value.dtype == np.int64 and value.size and rng.random() < 0.7:
            value.flat[rng.integers(value.size)] = extreme
        else:
            value = choose(
                rng,
                value.ravel(),
                value.ravel()[:0],
                value[None],
                value.T,
                np.zeros((), value.dtype),
            )
        case.inputs[i] = value
        graph.input[i].type.tensor_type.ClearField("shape")
    return case


def test_spoiled_cases_are_computed_or_refused(tmp_path):
    outcomes = run_cases(draw_cases(spoiled, 300), tmp_path)
    messages = [outcome for outcome in outcomes if isinstance(outcome, str)]
    assert 50 < len(messages) < 250
    causes = ("unsupported", "node ", "is declared as", "of memory")
    assert [text for text in messages if not any(cause in text for cause in causes)] == []
