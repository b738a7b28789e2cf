"""Where the specification has several fair readings, each is `ok`, and any other answer `wrong`.

The answers are worked out by hand from the specification.
"""

from dataclasses import replace

import numpy as np
import pytest
from artifacts.running import edit, run
from artifacts.test_scripts import script_for
from reference.harness import (
    check_cases,
    ints,
    judge_expected,
    node_case,
    run_cases,
    text_case,
    write_cases,
)
from support import check, ulpine


def f32(values):
    return np.array(values, np.float32)


def row(*values):
    return f32([[values]])


def rows(*answers):
    return [row(*answer) for answer in answers]


def node(op, inputs, opset, fair, unfair, **attributes):
    return node_case(op, inputs, fair[0], opset, **attributes), fair, unfair


def graph(text, inputs, opset, fair, unfair):
    return text_case(text, inputs, fair[0], opset), fair, unfair


# Uncropped, with a stride of 2, these give 1 10 102 20 200.
STRETCHED = [row(1, 2), row(1, 10, 100)]
CROPPED_LAST, CROPPED_FIRST = (1, 10, 102, 20), (10, 102, 20, 200)
SPARSE = [row(1, 2, 3), row(1)]
UPPER = {"auto_pad": "SAME_UPPER", "strides": [2]}

# Box 1 overlaps box 0, and loses to it in both classes.
BOXES = f32([[[0, 0, 1, 1], [0, 0, 1, 0.9], [5, 5, 6, 6]]])
DETECTIONS = [BOXES, f32([[[0.5, 0.1, 0.7], [0.9, 0.2, 0.3]]]), ints([3]), f32([0.5])]
BY_CLASS = ints([[0, 0, 2], [0, 0, 0], [0, 1, 0], [0, 1, 2]])
SCORES_OF_KEPT = """g (float[1,3,4] b, float[1,2,3] s, int64[1] most, float[1] iou) => (float[] y) {
    kept = NonMaxSuppression (b, s, most, iou) y = GatherND (s, kept) }"""

TWO_UPSAMPLES = """g (float[2] a, float[2] b, float[1] scales) => (float[] y) {
    p = Upsample <mode = "linear"> (a, scales) q = Upsample <mode = "linear"> (b, scales)
    y = Concat <axis = 0> (p, q) }"""
ASYMMETRIC, HALF_PIXEL, CORNERS = [0, 6, 12, 12], [0, 3, 9, 12], [0, 4, 8, 12]

COUNTING_LOOP = """g (int64 trips, float x) => (float[] y) {
    y = Loop (trips, , x) <body = step (int64 i, bool go, float a) => (bool more, float b) {
        more = Less (i, i) b = Add (a, a) }> }"""
INFINITY = """g (float[2] x) => (float[] y) { n = Cast <to = 18> (x) y = Cast <to = 1> (n) }"""


def lstm(fair, unfair, lengths=None, gates=(0.25, 1, 0.5, 2), **attributes):
    """Two steps, in each of which i, o, f and c have the values of `gates`."""
    weights = f32(gates).reshape(1, 4, 1)
    inputs = [np.ones([2, 1, 1], "f"), weights, 0 * weights, None, lengths]
    fair, unfair = ([f32(y).reshape(2, 1, 1, 1) for y in answers] for answers in (fair, unfair))
    return node("LSTM", inputs, 14, fair, unfair, activations=["Relu"] * 3, **attributes)


def backwards(start, end, opset, fair, unfair):
    inputs = [f32([1, 2, 3]), ints([start]), ints([end]), ints([0]), ints([-1])]
    return node("Slice", inputs, opset, list(map(f32, fair)), list(map(f32, unfair)))


def grid_tie(opset, fair, unfair):
    inputs = [f32([[[[1, 2, 3, 4]]]]), f32([[[[-0.5, 0]]]])]  # half way from pixel 0 to pixel 1
    fair, unfair = ([f32([[[[y]]]]) for y in answers] for answers in (fair, unfair))
    return node("GridSample", inputs, opset, fair, unfair, mode="nearest")


def running_variance(opset, fair, unfair):
    text = """g (float[2,1] x, float[1] one) => (float[] v) { y, m, v%s = BatchNormalization
        <momentum = 0.0%s> (x, one, one, one, one) }"""
    text %= (", a, b", "") if opset < 14 else ("", ", training_mode = 1")
    return graph(text, [f32([[0], [4]]), f32([1])], opset, list(f32(fair)), list(f32(unfair)))


CASES = {
    "the scale of zeros": graph(
        "g (float[2] x) => (float y) { codes, y, zero = DynamicQuantizeLinear (x) }",
        [f32([0, 0])],
        21,
        [f32(1), f32(0), f32(1 / 255)],
        [f32(0.5)],
    ),
    "ConvTranspose's odd unit before opset 11": node(
        "ConvTranspose", STRETCHED, 10, rows(CROPPED_LAST, CROPPED_FIRST), rows((1, 10, 20, 200)),
        output_shape=[4], **UPPER,
    ),
    "that without auto_pad": node(
        "ConvTranspose", STRETCHED, 10, rows(CROPPED_LAST, CROPPED_FIRST), rows((10, 102, 20, 0)),
        output_shape=[4], strides=[2],
    ),
    "opset 11 settles it": node(
        "ConvTranspose", STRETCHED, 11, rows(CROPPED_LAST), rows(CROPPED_FIRST), **UPPER
    ),
    "ConvTranspose with a kernel smaller than its stride": node(
        "ConvTranspose", SPARSE, 13, rows((1, 0, 2, 0, 3, 0), (1, 0, 2, 0, 3), (0, 1, 0, 2, 0, 3)),
        rows((1, 0, 2, 0, 4), (1, 0, 2, 0), (1, 2, 3)), **UPPER,
    ),
    "output_padding under SAME": node(
        "ConvTranspose", STRETCHED, 13, rows((10, 102, 20, 200), (1, 10, 102, 20, 200)),
        rows((1, 10, 102, 20, 200, 0)), output_padding=[1], **UPPER,
    ),
    "negative padding of a pool": node(
        "MaxPool", [row(1, 2, 3)], 12, rows([1], [2]), rows([3]),
        kernel_shape=[1], strides=[3], auto_pad="SAME_UPPER",
    ),
    "a pool's padding of -1": node(
        "MaxPool", [row(1, 2)], 12, rows([1], [2]), rows((1, 2)),
        kernel_shape=[1], strides=[2], auto_pad="SAME_LOWER",
    ),
    "a Conv's of -1": node("Conv", [row(1, 2), row(1)], 11, rows([1]), rows([2]), **UPPER),
    "negative padding of a Conv": node(
        "Conv", [row(1, 2, 3, 4), row(1)], 11, rows([1], [2], [3]), rows([4]),
        strides=[4], auto_pad="SAME_LOWER",
    ),
    "ceil_mode under VALID": node(
        "MaxPool", [row(1, 2, 3)], 22, rows([2], (2, 3)), rows((2, 2), [3]),
        kernel_shape=[2], strides=[2], auto_pad="VALID", ceil_mode=1,
    ),
    "AveragePool's formula in opset 11": node(
        "AveragePool", [row(1, 3, 5)], 11, rows((2, 5), [2]), rows([5]), kernel_shape=[2], **UPPER
    ),
    "opset 19 mends it": node(
        "AveragePool", [row(1, 3, 5)], 19, rows((2, 5)), rows([2]), kernel_shape=[2], **UPPER
    ),
    "rows of NonMaxSuppression": node(
        "NonMaxSuppression", DETECTIONS, 11,
        [BY_CLASS, BY_CLASS[[2, 0, 1, 3]], BY_CLASS[[3, 1, 2, 0]]],
        [BY_CLASS[[0, 1, 2, 2]], BY_CLASS[:3], np.vstack([BY_CLASS[:3], [0, 1, 1]])],
    ),
    "what is gathered by those rows": graph(
        SCORES_OF_KEPT, DETECTIONS, 13,
        list(f32([[0.7, 0.5, 0.9, 0.3], [0.9, 0.7, 0.5, 0.3], [0.5, 0.7, 0.9, 0.3]])),
        [f32([0.9, 0.7, 0.5, 0.2])],
    ),
    "Upsample's pixels, alike or not in two nodes": graph(
        TWO_UPSAMPLES, [f32([0, 12]), f32([0, 12]), f32([2])], 9,
        list(f32([ASYMMETRIC * 2, HALF_PIXEL * 2, CORNERS * 2, CORNERS + HALF_PIXEL])),
        [f32(HALF_PIXEL + [0, 0, 12, 12])],
    ),
    "a scale that gives a fractional length": node(
        "Resize", [f32([0, 10]), None, f32([1.6])], 13,
        list(f32([[0, 4.375, 10], [0, 5, 10]])), [f32([0, 6.25, 10])], mode="linear",
    ),
    "that with align_corners": node(
        "Resize", [f32([0, 11]), None, f32([1.6])], 13,
        list(f32([[0, 5.5, 11], [0, 5, 10]])), [f32([0, 5, 11])],
        mode="linear", coordinate_transformation_mode="align_corners",
    ),
    "pytorch_half_pixel to one pixel": node(
        "Resize", [f32([8, 40]), None, None, ints([1])], 13, [f32([8]), f32([5])], [f32([24])],
        mode="cubic", coordinate_transformation_mode="pytorch_half_pixel",
    ),
    "tf_half_pixel_for_nn at a scale of 1": node(
        "Resize", [f32([0, 10]), f32([]), f32([1])], 11, list(f32([[5, 10], [0, 10]])),
        [f32([0, 5])], mode="linear", coordinate_transformation_mode="tf_half_pixel_for_nn",
    ),
    "a mean of integers": node(
        "ReduceMean", [np.int32([[1, 2, 2], [-1, -2, -2]])], 13,
        list(np.int32([[1, -1], [1, -2], [2, -2]])), [np.int32([0, -1])], axes=[1], keepdims=0,
    ),
    "a log-sum-exp of integers": node(
        "ReduceLogSumExp", [np.int32([-12, -14])], 13, list(np.int32([[-11], [-12]])),
        [np.int32([-13])],
    ),
    "MaxUnpool with output_shape": node(
        "MaxUnpool", [f32([[[[7]]]]), ints([[[[2]]]]), ints([1, 1, 2, 3])], 11,
        list(f32([[0, 0, 7, 0, 0, 0], [0, 0, 0, 7, 0, 0]]).reshape(2, 1, 1, 2, 3)),
        [f32([[[[0, 0, 7], [7, 0, 0]]]])], kernel_shape=[2, 2],
    ),
    "RoiAlign's maximum": node(
        "RoiAlign", [f32([[[[4, 8], [12, 16]]]]), f32([[0, 0, 1, 1]]), ints([0])], 10,
        list(f32([10, 4]).reshape(2, 1, 1, 1, 1)), [f32([[[[16]]]])], mode="max",
    ),
    "GridSample's ties in opset 16": grid_tie(16, [1, 2], [3]),
    "opset 20 takes the even pixel": grid_tie(20, [1], [2]),
    "Squeeze of no axes": node(
        "Squeeze", [row(1, 2), ints([])], 13, [row(1, 2), f32([1, 2])], [f32([[1, 2]])]
    ),
    "OneHot of a fraction": node(
        "OneHot", [f32([1.5]), ints(3), f32([0, 1])], 11,
        list(f32([[[0, 1, 0]], [[0, 0, 0]]])), [f32([[0, 0, 1]])],
    ),
    "OneHot of a negative index in opset 9": node(
        "OneHot", [ints([-1]), ints(3), f32([0, 1])], 9,
        list(f32([[[0, 0, 1]], [[0, 0, 0]]])), [f32([[1, 0, 0]])],
    ),
    "TfIdfVectorizer's weights": node(
        "TfIdfVectorizer", [ints([5, 5, 6])], 9, list(f32([[7, 6], [3, 14]])), [f32([6, 7])],
        mode="TFIDF", pool_int64s=[5, 6], ngram_counts=[0], ngram_indexes=[1, 0],
        weights=[3.0, 7.0], min_gram_length=1, max_gram_length=1, max_skip_count=0,
    ),
    "infinity to float8": graph(
        INFINITY, [f32([np.inf, 1])], 21, list(f32([[np.nan, 1], [240, 1]])), [f32([0, 1])]
    ),
    "opset 24 saturates it": graph(
        INFINITY, [f32([np.inf, 1])], 24, [f32([240, 1])], [f32([np.nan, 1])]
    ),
    "MeanVarianceNormalization's epsilon": node(
        "MeanVarianceNormalization", [f32([-1e-9, 1e-9])], 13,
        list(f32([[-0.5, 0.5], [-1, 1]])), [f32([-0.75, 0.75])], axes=[0],
    ),
    "the running variance before opset 14": running_variance(9, [[4], [8]], [[6]]),
    "opset 14 names the population's": running_variance(14, [[4]], [[8]]),
    "coupled gates": lstm([(0.5, 0.875), (1, 1.5)], [(0.5, 0.75)], input_forget=1),
    "a clipped cell state": lstm([(1, 1), (1, 2)], [(2, 4)], gates=(1, 1, 1, 2), clip=1.0),
    "Y past a sequence's end": lstm([(0.5, 0), (0.5, 0.5)], [(0.5, 0.75)], np.int32([1])),
    "a backward Slice from before the axis": backwards(-9, -9, 13, [[1], []], [[3]]),
    "a backward Slice to INT_MAX in opset 10": backwards(1, 2**63 - 1, 10, [[], [2, 1]], [[2]]),
    "opset 11 names INT_MIN": backwards(1, 2**63 - 1, 11, [[]], [[2, 1]]),
    "a Loop that only counts": graph(
        COUNTING_LOOP, [ints(3), f32(1)], 16, [f32(8), f32(2)], [f32(4), f32(1)]
    ),
}  # fmt: skip


def answering(case, answers):
    return [replace(case, expected=[answer]) for answer in answers]


@pytest.mark.parametrize("name", CASES)
def test_each_fair_reading_passes_and_nothing_else(name, tmp_path):
    case, fair, unfair = CASES[name]
    results = judge_expected(answering(case, fair + unfair), tmp_path)
    verdicts = [result["verdict"] for result in results]
    assert verdicts == ["ok"] * len(fair) + ["wrong"] * len(unfair), results
    assert all(result["notes"] != results[0]["notes"] for result in results[1 : len(fair)])


@pytest.mark.parametrize(
    "name, endings",
    [
        ("the scale of zeros", ["is 1", "is 0", "is 1/255"]),
        ("GridSample's ties in opset 16", ["to the even pixel", "up"]),
        ("coupled gates", ["f = 1 - i", "i = 1 - f"]),
    ],
)
def test_a_note_says_which_reading_was_taken(name, endings, tmp_path):
    case, fair, _ = CASES[name]
    for result, ending in zip(
        judge_expected(answering(case, fair), tmp_path), endings, strict=True
    ):
        (note,) = result["notes"]
        assert note.endswith(ending)


def test_a_model_that_fits_one_reading_only_is_judged_by_it(tmp_path):
    text = """g (float[1,1,3] x, float[1,1,1] w, float[5] b) => (float[] y) {
        t = ConvTranspose <strides = [2], auto_pad = "SAME_UPPER"> (x, w) y = Add (t, b) }"""
    case = text_case(text, [*SPARSE, np.ones(5, "f")], row(2, 1, 3, 1, 4), 13)
    assert np.array_equal(run_cases([case], tmp_path)[0], case.expected)
    assert check_cases([case], tmp_path)[0]["verdict"] == "ok"
    assert judge_expected(answering(case, [row(2, 1, 3, 1, 5)]), tmp_path)[0]["verdict"] == "wrong"


def test_a_wrong_answer_is_reported_against_the_nearest_reading(tmp_path):
    case, _, _ = CASES["ConvTranspose with a kernel smaller than its stride"]
    (result,) = judge_expected(answering(case, [row(1, 0, 2, 0, 4)]), tmp_path)
    (output,) = result["outputs"]
    assert (output["wrong"], output["worst"]["expected"]) == (1, 3)


@pytest.mark.parametrize("flags", [["--atol", "1e-6"], ["--expected"]])
def test_readings_count_with_a_tolerance_and_against_stored_outputs(flags, tmp_path):
    case, fair, unfair = CASES["ConvTranspose's odd unit before opset 11"]
    (folder,) = write_cases([case], tmp_path, with_outputs=True)
    for answer, status in (fair[1], 0), (unfair[0], 1):
        np.save(tmp_path / "got.npy", answer)
        assert check(folder, "--got", tmp_path / "got.npy", *flags).code == status


def test_too_many_readings_blame_no_one(tmp_path):
    text = """g (int32[2] x, float[1] one) => (int32[] y) {
        a = Resize (x, one) b = ReduceMean (a) c = ReduceL2 (b) d = ReduceLogSum (c)
        e = ReduceLogSumExp (d) y = Slice (e, far, far, zero, back) }"""
    weights = "<int64[1] far = {-9}, int64[1] zero = {0}, int64[1] back = {-1}> {"
    inputs = [np.int32([90, 110]), f32([1])]
    case = text_case(text.replace("{", weights, 1), inputs, np.int32([77]), 10)
    (result,) = judge_expected([case], tmp_path)
    assert result["verdict"] == "inconclusive"
    assert "too many readings" in result["outputs"][0]["undecided_reasons"][0]["reason"]


def test_mutants_rest_on_no_reading(tmp_path):
    """ONNX Runtime stops this loop after one step, and the first reading after three."""
    text = """g (int64 trips, float[8] x) => (float[8] y) {
        a = Loop (trips, , x) <body = s (int64 i, bool go, float[8] p) => (bool more, float[8] q) {
            more = Less (i, i) q = Add (p, p) }>
        b = Add (a, x) c = Abs (b) d = Neg (c) y = Add (d, b) }"""
    (seed,) = write_cases([text_case(text, [ints(3), -np.ones(8, "f")], opset=16)], tmp_path)
    done = ulpine("mutate", seed, "-o", tmp_path / "mutants", "--count", "20")
    assert done.code == 0, done
    results = check(tmp_path / "mutants", "-b", "ort:opt=none").results
    assert [result["verdict"] for result in results] == ["ok"] * 21


def test_a_reproducer_expects_the_backends_own_reading(tmp_path):
    """ONNX Runtime gives this ConvTranspose a length of 5, and wrongly folds Pad into MaxPool."""
    text = """g (float[1,1,3] x, float[1,1,1] w) => (float[] y) <int64[6] p = {0,0,1,0,0,1}> {
        t = ConvTranspose <strides = [2], auto_pad = "SAME_UPPER"> (x, w)
        q = Pad (t, p) y = MaxPool <kernel_shape = [2]> (q) }"""
    (model,) = write_cases([text_case(text, [row(-1, -2, -3), row(1)], opset=13)], tmp_path)
    script = script_for(model, tmp_path)
    assert run(script).code == 1
    edit(script, "DISABLED_OPTIMIZERS = [", "DISABLED_OPTIMIZERS = ['Pad_Fusion'] + [")
    assert run(script).code == 0
