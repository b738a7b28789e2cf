"""Single nodes in the corners that ONNX's own tests leave out, as folders with stored outputs.

The outputs come from ONNX Runtime without optimisation or, where it lacks the kernel, from ONNX's
Python reference.
"""

import itertools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

LARGEST = 2**63 - 1
random = np.random.default_rng(0)


def floats(*shape, dtype="float32"):
    return random.standard_normal(shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def node(op, *inputs, opset=21, outputs=1, **attributes):
    return op, inputs, opset, outputs, attributes


def arithmetic():
    for dtype in ["int8", "int32", "int64"]:
        a = np.array([7, -7, 7, -7, 0, 6, -6, -128], dtype)
        b = np.array([2, 2, -2, -2, -3, -3, 3, 5], dtype)
        yield from (node("Div", a, b), node("Mod", a, b), node("Mod", a, b, fmod=1))
        yield node("Div", a.reshape(2, 4), b[2])
    big = ints(2**62 + 1, -(2**62) - 3, 2**53 + 1)
    for op in ["Div", "Mod", "Add", "Sub", "Max", "Min", "Equal", "Less"]:
        yield node(op, big, ints(3, 7, 2**53))
    yield from (node(op, big) for op in ["Neg", "Abs", "ReduceSum"])
    yield node("Clip", big, np.int64(-(2**62) - 1), np.int64(2**62))
    yield node("Pow", ints(3, -3, 0, 0, -1), ints(19, 3, 0, 64, 65))
    yield node("Pow", np.float32([-2, 2, 0]), ints(3, -2, 0))
    yield node("Mod", np.float32([5.5, -5.5, 1e20, 3]), np.float32([-2, 2, 3, np.inf]), fmod=1)
    yield node(
        "Equal", np.float32([1e-9, np.inf, np.nan, 0]), np.float32([0, np.inf, np.nan, -0.0])
    )
    yield node("Round", np.float32([0.5, 1.5, 2.5, -0.5, -2.5, 8388609]))
    yield node("Cast", np.float32([-1.7, 1.7, 0.3, -0.0]), to=onnx.TensorProto.INT32)
    yield node("Cast", np.float32([-1.7, 0.3, 0, np.nan]), to=onnx.TensorProto.BOOL)
    yield node("Cast", ints(300, -129, 2**40 + 1), to=onnx.TensorProto.INT8)
    yield node("Where", np.array([[True], [False]]), floats(3), floats())
    yield node("Mean", floats(2, 1), floats(3), floats())
    yield node("PRelu", floats(2, 3, 3), floats(3, 1))
    yield node("Clip", floats(9), min=-0.5, max=0.25, opset=10)
    yield node("Clip", floats(9), np.float32(1), np.float32(-1))
    yield node("Clip", np.float64([-1e300, 1e300]), None, np.float64(0.1))


def activations():
    wide = np.array([-30, -21, -3.3, -0.7, 0, 0.1, 2.9, 21, 30])
    for op in ["Selu", "Elu", "LeakyRelu", "Softplus", "HardSigmoid", "Sigmoid", "Softsign"]:
        yield node(op, wide)
        yield node(op, wide.astype("float16"))
    yield node("Selu", floats(9), alpha=0.5, gamma=0.75)
    yield node("Elu", floats(9), alpha=-0.5)
    yield node("LeakyRelu", floats(9), alpha=2.5)
    yield node("Celu", floats(9), alpha=0.5)
    yield node("Softplus", np.float32([-200, 200]))
    for op, axis in itertools.product(["Softmax", "LogSoftmax"], [{}, {"axis": 0}, {"axis": -2}]):
        yield node(op, floats(2, 3, 4), opset=11, **axis)


def reductions():
    for name in ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]:
        op = f"Reduce{name}"
        yield node(op, floats(2, 3, 4), axes=[-1, 0], keepdims=0, opset=11)
        yield node(op, floats(2, 3), ints(), noop_with_empty_axes=1)
        yield node(op, floats(2, 3), ints(), keepdims=0)
        yield node(op, floats())
    counts = np.int32([[3, -1, 3], [-1, -1, 2]])
    yield from (node(op, counts, ints(1)) for op in ["ReduceSum", "ReduceProd", "ReduceL1"])
    for op, last in itertools.product(["ArgMax", "ArgMin"], [0, 1]):
        yield node(op, counts, axis=-1, select_last_index=last)
    for largest in [0, 1]:
        ties = random.integers(-1, 2, (40, 2)).astype("float32")
        yield node("TopK", ties, ints(25), axis=0, largest=largest, outputs=2)
    yield node("TopK", floats(2, 5), k=2, opset=9, outputs=2)
    yield node("CumSum", counts, np.int64(-2), exclusive=1, reverse=1)
    yield node("CumSum", np.float32([1, np.inf, 2]), np.int32(0), exclusive=1)


def movement():
    x = floats(2, 3, 4)
    bounds = [(-1, -LARGEST, -1), (-9, -9, -1), (9, 0, -2), (1, 1, -1), (3, 1, 1), (-9, LARGEST, 3)]
    for start, end, step in [*bounds, (0, 4, 2**40), (2, -5, -3)]:
        yield node("Slice", x, ints(start), ints(end), ints(-1), ints(step))
    yield node("Slice", x, ints(-1, 1), ints(-9, 9), ints(2, 0), ints(-2, 1))
    yield node("Slice", x, starts=[1, -2], ends=[9, -1], opset=9)
    yield from (node("Reshape", x, shape) for shape in [ints(0, -1), ints(-1, 0, 2)])
    yield from (node("Reshape", floats(1, 1), ints()), node("Reshape", floats(0, 3), ints(0, 3, 1)))
    yield from (node("Squeeze", floats(1, 2, 1)), node("Squeeze", floats(1, 2, 1), ints(-1)))
    yield node("Squeeze", floats(1, 2, 1), axes=[0], opset=11)
    yield node("Unsqueeze", x, ints(-1, 0, -3))
    yield node("Unsqueeze", floats(), axes=[1, 0], opset=11)
    yield from (node("Flatten", x, axis=3), node("Flatten", floats(), axis=0))
    yield from (node("Transpose", floats()), node("Tile", floats(2), ints(0)))
    yield from (node("Expand", floats(3, 1), ints(2)), node("Expand", floats(), ints(2, 0)))
    yield from (node("Shape", floats()), node("ConstantOfShape", ints()))
    yield node("ConstantOfShape", ints(2), value=numpy_helper.from_array(ints(2**62 + 1)))
    yield node("ConstantOfShape", ints(2), value=numpy_helper.from_array(np.float64([0.1])))
    yield node("Concat", floats(2, 0), floats(2, 3), axis=-1)
    yield node("Split", x, split=[3, 1], axis=-1, outputs=2, opset=11)
    yield node("Split", x, num_outputs=1, outputs=1)
    yield from (node("Range", *ints(*three)) for three in [(5, 0, 1), (5, -2, -3)])
    yield from (node("Trilu", x, np.int64(k), upper=0) for k in [-1, 2**40])
    yield node("Pad", x, pads=[0, 1, 0, 1, 0, 2], value=1.5, opset=10)
    yield node("Pad", ints(1, 2), ints(1, 0), np.int64(2**62 + 1))
    yield node("Pad", floats(2, dtype="float64"), ints(1, 0), np.float64(0.1))
    for mode in ["constant", "edge", "reflect", "wrap"]:
        yield node("Pad", x, ints(0, 0, 2, 0, 0, 1), mode=mode)
        yield node("Pad", x, ints(1, 2, 0, 1), None, ints(0, -2), mode=mode)
    yield node("Pad", x, ints(0, -1, 1, 1, 1, -2))


def indexing():
    x, picks = floats(3, 4), np.int32([[-1, 0], [1, -3]])
    for indices in [picks, np.int64(-2), ints()]:
        yield node("Gather", x, indices, axis=-1)
    yield node("Gather", x > 0, picks)
    yield from (node("GatherElements", x, picks, axis=axis) for axis in [0, -1])
    yield node("GatherElements", x, picks[:1], axis=1)
    yield node("GatherND", x, ints([-1, -2], [0, 3]))
    yield node("GatherND", x, ints(-1, 2))
    yield node("GatherND", floats(2, 3, 4), ints([[-1], [0]], [[1], [1]]), batch_dims=1)
    yield node("ScatterElements", x, picks[:1], floats(1, 2), axis=-1)
    yield node("ScatterND", x, ints([-1], [0]), floats(2, 4))
    for reduction in ["add", "mul", "max", "min"]:
        yield node("ScatterElements", x, picks, floats(2, 2), axis=1, reduction=reduction)
        yield node("ScatterND", x, ints([-1, 1], [2, -3]), floats(2), reduction=reduction)


def windows():
    for rank, ceil_mode, _ in itertools.product([1, 2, 3], [0, 1], range(4)):
        kernel = random.integers(2, 5, rank)
        x = floats(1, 2, *random.integers(4, 8, rank)) - 3
        begin = random.integers(0, kernel)
        end = begin if random.random() < 0.5 else random.integers(0, kernel)
        shared = {"strides": random.integers(1, 4, rank).tolist(), "pads": [*begin, *end]}
        pool = {"kernel_shape": kernel.tolist(), "ceil_mode": ceil_mode, "opset": 22, **shared}
        yield node("MaxPool", x, **pool)
        yield node("AveragePool", x, **pool)
        yield node("AveragePool", x, count_include_pad=1, **pool)
        if ceil_mode:
            yield node("Conv", x, floats(4, 1, *kernel), floats(4), group=2, **shared)
        else:
            added = [int(random.integers(0, stride)) for stride in shared["strides"]]
            w = floats(2, 3, *kernel)
            yield node("ConvTranspose", x, w, floats(6), group=2, output_padding=added, **shared)
    x = floats(2, 3, 6, 7)
    for auto_pad in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        yield node("Conv", x, floats(2, 3, 3, 2), auto_pad=auto_pad, strides=[2, 3])
        yield node("MaxPool", x, kernel_shape=[3, 2], auto_pad=auto_pad, strides=[2, 1])
    yield node("Conv", x, floats(2, 3, 2, 3), dilations=[3, 2], pads=[1, 0, 0, 2])
    yield node("MaxPool", x, kernel_shape=[2, 3], dilations=[3, 2], pads=[1, 2, 1, 0])
    yield from (node(op, floats(2, 3, 5)) for op in ["GlobalAveragePool", "GlobalMaxPool"])
    yield node("Resize", x, np.float32([1, 1, 2, 3]), opset=10)
    yield node("Resize", x, None, None, ints(2, 3, 4, 9), mode="linear")


def layers():
    x = floats(2, 4, 3)
    for scale, bias in [(floats(3), floats(3)), (floats(3), None), (floats(4, 1), floats(1))]:
        yield node("LayerNormalization", x, scale, bias)
    yield node("LayerNormalization", x, floats(4, 3), floats(4, 3), axis=1, epsilon=0.0009)
    for shape in [(2, 4), (2, 4, 3), (1, 4, 2, 2, 2)]:
        vectors = [floats(4), floats(4), floats(4), floats(4) ** 2]
        yield node("BatchNormalization", floats(*shape), *vectors, momentum=0.5, opset=9)
    yield node("BatchNormalization", floats(5), floats(1), floats(1), floats(1), floats(1) ** 2)
    yield node("InstanceNormalization", x, floats(4), floats(4))
    yield node("GroupNormalization", x, floats(4), floats(4), num_groups=2)
    for a, b in [((3,), (3,)), ((3,), (2, 3, 4)), ((2, 1, 4, 3), (3,))]:
        yield node("MatMul", floats(*a), floats(*b))
    yield node("Gemm", floats(3, 2), floats(3, 4), floats(2, 1), transA=1, alpha=0.3, beta=-2.0)
    yield node("Gemm", floats(2, 3, dtype="float64"), floats(3, 4, dtype="float64"), alpha=0.1)


def build(op, inputs, opset, outputs, attributes, constant):
    """With `constant`, all inputs but the first are initializers."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    given = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    fed = dict(list(given.items())[:1]) if constant else given
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attributes)],
        op,
        [describe(name, value) for name, value in fed.items()],
        [onnx.ValueInfoProto(name=name) for name in results],
        [numpy_helper.from_array(value, name) for name, value in given.items() if name not in fed],
    )
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), fed


def describe(name, value):
    dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, dtype, value.shape)


def evaluate(model, fed):
    # ONNX Runtime 1.24 leaves trailing pads out of this divisor.
    if any(attribute.name == "count_include_pad" for attribute in model.graph.node[0].attribute):
        return ReferenceEvaluator(model).run(None, fed)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, fed)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return ReferenceEvaluator(model).run(None, fed)


CORNERS = [
    corner
    for family in [arithmetic, activations, reductions, movement, indexing, windows, layers]
    for corner in family()
]


def write_corners(root):
    folders = []
    for index, corner in enumerate(CORNERS):
        model, fed = build(*corner, constant=index % 2 == 1)
        outputs = [np.asarray(output) for output in evaluate(model, fed)]
        for declared, output in zip(model.graph.output, outputs, strict=True):
            declared.CopyFrom(describe(declared.name, output))
        folder = root / f"{corner[0]}_{index}"
        folder.mkdir()
        onnx.save(model, folder / "model.onnx")
        for stem, arrays in [("input", fed.values()), ("output", outputs)]:
            for number, array in enumerate(arrays):
                np.save(folder / f"{stem}_{number}.npy", array)
        folders.append(folder)
    return folders
