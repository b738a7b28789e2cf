"""What pooling, resampling and their kin leave open, still decide, and refuse."""

import numpy as np
import pytest
from reference.harness import ints, judge_expected, node_case, run_cases, text_case


def f32(values):
    return np.array(values, np.float32)


def row(*values):
    return f32([[values]])


def max_indices(x, index):
    return node_case(
        "MaxPool", [x], (x.max(-1, keepdims=True), ints([[[index]]])), kernel_shape=[3]
    )


def nearest(size, answer, **options):
    x = np.arange(size, dtype=np.float32)
    return node_case("Resize", [x, None, None, ints([len(answer)])], f32(answer), 19, **options)


def suppress(scores, kept, iou=0.5):
    boxes = f32([[[0, 0, 1, 1], [0, 0, 1, 0.9], [5, 5, 6, 6]]])
    inputs = [boxes, row(*scores), ints([3]), f32([iou])]
    return node_case("NonMaxSuppression", inputs, ints([[0, 0, box] for box in kept]))


def grid_nearest(place, answer):
    inputs = [row(1, 2, 3, 4), f32([[[place]]])]
    return node_case("GridSample", inputs, row(answer), 20, mode="nearest")


def hidden_rival(answer):
    """In float32, a + b - b is far from a; the window's other element is free of noise."""
    graph = """g (float[1,1,2] a, float[1,1,2] b) => (float[] y) {
        s = Add (a, b) d = Sub (s, b) y = MaxPool <kernel_shape = [2]> (d) }"""
    return text_case(graph, [row(1, 0.8), row(0, 1.5e6)], row(answer))


def unpool_after_tie(*answer):
    graph = """g (float[1,1,4] x) => (float[] y) {
        p, i = MaxPool <kernel_shape = [2], strides = [2]> (x)
        y = MaxUnpool <kernel_shape = [2], strides = [2]> (p, i) }"""
    return text_case(graph, [row(5, 5, 1, 2)], row(*answer))


def all_padding(*answer):
    return node_case("MaxPool", [row(1, 2)], row(*answer), kernel_shape=[1], pads=[1, 0])


def scaled(scale, *answer):
    return node_case("Resize", [row(1, 2, 3), None, f32([1, 1, scale])], row(*answer), 19)


def folded(*image):
    inputs = [row(1, 2), ints(image), ints([1] * len(image))]
    return node_case("Col2Im", inputs, f32([1, 0]).reshape(1, 1, *image), 18)


def odd_means():
    """Pixels are multiples of 4, so the mean of two is even until it is rounded."""
    graph = """g (int32[1,400] x, float[2] scales, int32 two) => (int32[] y) {
        r = Resize <mode = "linear"> (x, , scales) y = Mod (r, two) }"""
    x = 10**9 + np.arange(400, dtype=np.int32)[None] * 4004
    return text_case(graph, [x, f32([1, 0.5]), np.int32(2)], np.ones([1, 200], np.int32))


ASYMMETRIC = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
IN_FLOATS = np.floor(np.arange(82, dtype=np.float32) * (np.float32(2) / np.float32(82)))

ACCEPTED = {
    "the later of equal maxima": max_indices(row(2, 1, 2), 2),
    "NaN loses in a window": node_case("MaxPool", [row(np.nan, 1)], row(1), kernel_shape=[2]),
    "a window of minus infinity": node_case(
        "MaxPool", [row(-np.inf)], row(np.finfo("f").min), kernel_shape=[1]
    ),
    "a running sum keeps its NaN": node_case(
        "LRN", [f32([[[np.nan], [0]]])], f32([[[np.nan]] * 2]), size=1
    ),
    "a weight of zero spreads NaN": node_case(
        "Resize",
        [f32([[1], [np.nan]]), None, f32([1, 2])],
        np.full([2, 2], np.nan, "f"),
        mode="linear",
    ),
    "negative automatic padding crops": node_case(
        "MaxPool", [row(1, 2, 3)], row(2), kernel_shape=[1], strides=[3], auto_pad="SAME_UPPER"
    ),
    "an axis that keeps its length is copied": scaled(1.25, 1, 2, 3),
    "large integers lose their last bits": odd_means(),
    "columns fold onto one axis": folded(2),
    "a noisy loser wins": hidden_rival(1.03),
    "a window wholly in padding": all_padding(0, 1, 2),
    "unpooling follows a tie": unpool_after_tie(0, 5, 0, 2),
    "a rounded scale falls short of a pixel": nearest(2, IN_FLOATS, **ASYMMETRIC),
    "a grid point rounds onto a tie": grid_nearest(-1e-9, 3),
    "equal scores change places": suppress([0.9, 0.1, 0.9], [2, 0]),
    "so do clear ones, in a set": suppress([0.9, 0.1, 0.8], [2, 0]),
    "an equal score suppresses the other": suppress([0.9, 0.9, 0.1], [1, 2]),
    "an overlap at the threshold": suppress([0.9, 0.8, 0.1], [0, 2], iou=0.9),
}

REJECTED = {
    "a clear maximum is missed": max_indices(row(2, 1, 1.9), 2),
    "an axis that grows is copied": scaled(1.5, 1, 2, 3, 3),
    "a column is lost from an image": folded(1, 2),
    "a noisy loser wins by far": hidden_rival(3),
    "padding spills into its neighbour": all_padding(0, 0, 2),
    "unpooling misplaces a clear maximum": unpool_after_tie(0, 5, 2, 0),
    "doubling is off by one": nearest(2, [0, 0, 0, 1], **ASYMMETRIC),
    "tripling is off by one": nearest(2, [0, 0, 0, 0, 1, 1], **ASYMMETRIC),
    "halving breaks ties upwards": nearest(4, [1, 3]),
    "an exact grid tie goes to the odd pixel": grid_nearest(0, 2),
    "a clear overlap is kept": suppress([0.9, 0.8, 0.1], [0, 1, 2]),
}


@pytest.mark.parametrize(
    ("cases", "verdicts"), [(ACCEPTED, ("ok", "inconclusive")), (REJECTED, ("wrong",))]
)
def test_only_open_results_are_spared(cases, verdicts, tmp_path):
    assert IN_FLOATS[41] == 0
    results = dict(zip(cases, judge_expected(list(cases.values()), tmp_path), strict=True))
    assert {name: r for name, r in results.items() if r["verdict"] not in verdicts} == {}


IMAGE, MATRIX = np.ones([1, 2, 4, 4], np.float32), np.ones([2, 3], np.float32)
STEPS, WEIGHTS = np.ones([3, 1, 2], np.float32), np.ones([1, 2, 2], np.float32)
BOX, HUGE = f32([[0, 0, 2, 2]]), 2**62

FORBIDDEN = [
    ("strides", "MaxPool", [IMAGE], {"kernel_shape": [2, 2], "strides": [0, 1]}),
    ("kernel", "MaxPool", [IMAGE], {"kernel_shape": [HUGE, 2]}),
    ("pads", "AveragePool", [IMAGE], {"kernel_shape": [2, 2], "pads": [1]}),
    ("does not fit", "AveragePool", [IMAGE], {"kernel_shape": [9, 2]}),
    ("auto_pad", "LpPool", [IMAGE], {"kernel_shape": [2, 2], "auto_pad": "SAME"}),
    ("positive", "GlobalLpPool", [IMAGE], {"p": 0}),
    ("positive", "LRN", [IMAGE], {"size": 0}),
    ("outside", "MaxUnpool", [IMAGE, ints(IMAGE) * 99], {"kernel_shape": [2, 2]}),
    ("needs", "Col2Im", [STEPS, ints([4, 4]), ints([2, 2])], {}),
    ("not positive", "Resize", [MATRIX, None, f32([1, np.nan])], {}),
    ("size", "Resize", [MATRIX, None, f32([1, 1e30])], {}),
    ("size", "Resize", [MATRIX, None, None, ints([2, -1])], {}),
    ("empty axis", "Resize", [MATRIX[:0], None, None, ints([2, 3])], {}),
    ("scales or sizes", "Resize", [MATRIX, None, f32([2])], {}),
    ("does not suit", "GridSample", [IMAGE, IMAGE], {}),
    ("does not suit", "AffineGrid", [STEPS, ints([3, 1, 4, 4])], {}),
    ("the batch has 1", "RoiAlign", [IMAGE, BOX, ints([1])], {}),
    ("the batch has 1", "MaxRoiPool", [IMAGE, f32([[-1, 0, 0, 2, 2]])], {"pooled_shape": [1, 1]}),
    ("needs [1,32,1,1]", "DeformConv", [IMAGE, IMAGE, IMAGE], {}),
    ("the length 4", "RNN", [STEPS, WEIGHTS, WEIGHTS, None, np.int32([4])], {}),
    ("needs [1,8,2]", "LSTM", [STEPS, WEIGHTS, WEIGHTS], {}),
    ("no activation", "RNN", [STEPS, WEIGHTS, WEIGHTS], {"activations": ["Exp"]}),
    ("length", "DFT", [STEPS, ints(0)], {}),
    ("imaginary", "DFT", [STEPS, None, ints(-1)], {}),
    ("do not fit", "STFT", [STEPS, ints(0)], {}),
    ("half the sample rate", "MelWeightMatrix", [*ints([4, 8, 100]), *f32([0, 900])], {}),
    ("unlike another", "Einsum", [MATRIX, MATRIX], {"equation": "ij,jk"}),
    ("unlike another", "Einsum", [MATRIX], {"equation": "ii"}),
    ("no operand has", "Einsum", [MATRIX], {"equation": "ij->k"}),
    ("does not suit", "Einsum", [MATRIX], {"equation": "ijk..."}),
    ("square", "Det", [MATRIX], {}),
]


def test_forbidden_operands_are_refused_with_the_cause(tmp_path):
    cases = [node_case(op, inputs, MATRIX, 22, **options) for _, op, inputs, options in FORBIDDEN]
    for case in cases:
        # With no shapes declared, only the kernel can see the fault.
        for given in case.model.graph.input:
            given.type.tensor_type.ClearField("shape")
    assert [
        (op, cause, message)
        for (cause, op, *_), message in zip(FORBIDDEN, run_cases(cases, tmp_path), strict=True)
        if not (isinstance(message, str) and message.startswith("refused") and cause in message)
    ] == []
