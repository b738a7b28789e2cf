"""Small models for the tests of `compare`, and real converters for them."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime import quantization
from support import ulpine


def model_of(graph, opset=21, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]>\n{graph}')
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    return model


def normal(seed, *shape, scale=1.0):
    return (scale * np.random.default_rng(seed).standard_normal(shape)).astype(np.float32)


def encoder():
    """One layer of a transformer, with a classifier on top."""
    weights = {
        name: normal(i, 32, 32, scale=0.2) for i, name in enumerate(["wq", "wk", "wv", "wo"])
    }
    return model_of(
        """g (float[12,32] x) => (float[12,10] logits) <float root = {5.656854}> {
            q = MatMul(x, wq)
            k = MatMul(x, wk)
            v = MatMul(x, wv)
            kt = Transpose(k)
            raw = MatMul(q, kt)
            scaled = Div(raw, root)
            attention = Softmax<axis = -1>(scaled)
            mixed = MatMul(attention, v)
            projected = MatMul(mixed, wo)
            biased = Add(projected, bo)
            summed = Add(biased, x)
            normed = LayerNormalization<epsilon = 1e-5>(summed, gamma, beta)
            logits = Gemm(normed, wc, bc)
        }""",
        **weights,
        bo=normal(5, 32, scale=0.002),
        gamma=1 + normal(6, 32, scale=0.1),
        beta=normal(7, 32, scale=0.1),
        wc=normal(8, 32, 10, scale=0.3),
        bc=normal(9, 10, scale=0.01),
    )


def convnet():
    return model_of(
        """g (float[1,3,12,12] x) => (float[1,10] logits) {
            first = Conv<pads = [1,1,1,1]>(x, w1, b1)
            active = Relu(first)
            second = Conv<pads = [1,1,1,1]>(active, w2)
            normed = BatchNormalization(second, gamma, beta, mean, variance)
            summed = Add(normed, active)
            positive = Relu(summed)
            pooled = MaxPool<kernel_shape = [3,3], strides = [3,3]>(positive)
            flat = Flatten(pooled)
            logits = Gemm<transB = 1>(flat, w3, b3)
        }""",
        w1=normal(0, 8, 3, 3, 3, scale=0.2),
        b1=normal(1, 8, scale=0.1),
        w2=normal(2, 8, 8, 3, 3, scale=0.1),
        gamma=1 + normal(3, 8, scale=0.2),
        beta=normal(4, 8, scale=0.1),
        mean=normal(5, 8, scale=0.1),
        variance=np.exp(normal(6, 8, scale=0.3)),
        w3=normal(7, 10, 128, scale=0.1),
        b3=normal(8, 10, scale=0.1),
    )


def copy_of(model):
    return onnx.load_from_string(model.SerializeToString())


def run_on_ort(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def optimised(model, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "converted.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(folder / "converted.onnx")


def in_float16(model, _folder):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(copy_of(model), keep_io_types=True)


def dynamic_int8(model, folder):
    quantization.quantize_dynamic(copy_of(model), folder / "converted.onnx")
    return onnx.load(folder / "converted.onnx")


def static_int8(model, folder, **options):
    shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    feeds = ({"x": normal(100 + i, *shape)} for i in range(4))
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantization.quantize_static(copy_of(model), folder / "converted.onnx", reader, **options)
    return onnx.load(folder / "converted.onnx")


def integer_operators(model, folder):
    unsigned = quantization.QuantType.QUInt8
    form = quantization.QuantFormat.QOperator
    return static_int8(model, folder, quant_format=form, activation_type=unsigned)


def four_bits(model, _folder):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(copy_of(model), block_size=16, is_symmetric=True)
    quantiser.process()
    return quantiser.model.model


def scrambled(model):
    """Without any inner name of the original."""
    model = copy_of(model)
    graph = model.graph
    names = {value.name: value.name for value in [*graph.input, *graph.output]} | {"": ""}

    def renamed(name):
        return names.setdefault(name, f"v{len(names)}")

    for place, node in enumerate(graph.node):
        node.name = f"n{place}"
        node.input[:] = map(renamed, node.input)
        node.output[:] = map(renamed, node.output)
    for value in [*graph.initializer, *graph.value_info]:
        value.name = renamed(value.name)
    return model


def with_weight(model, name, change):
    model = copy_of(model)
    (tensor,) = (each for each in model.graph.initializer if each.name == name)
    array = numpy_helper.to_array(tensor)
    changed = np.asarray(change(array)).astype(array.dtype).reshape(array.shape)
    tensor.CopyFrom(numpy_helper.from_array(changed, name))
    return model


def with_attribute(model, op, name, value):
    model = copy_of(model)
    (node,) = (each for each in model.graph.node if each.op_type.endswith(op))
    (attribute,) = (each for each in node.attribute if each.name == name)
    attribute.CopyFrom(onnx.helper.make_attribute(name, value))
    return model


def saved_pair(folder, a, b):
    onnx.save(a, folder / "a.onnx")
    onnx.save(b, folder / "b.onnx")
    return folder / "a.onnx", folder / "b.onnx"


def compare(folder, a, b, *flags):
    """The JSON document, whose verdict the exit status must follow."""
    outcome = ulpine("compare", *saved_pair(folder, a, b), "--json", *flags)
    document = outcome.json
    assert outcome.code == {"ok": 0, "inconclusive": 3, "unsupported": 3}.get(
        document["verdict"], 1
    )
    return document
