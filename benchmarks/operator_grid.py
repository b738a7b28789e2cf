"""Single nodes that cover each version of each operator, with its attributes drawn from a table.

Each starts from one of ONNX's node tests, which gives operands that suit the operator.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from node_tests import NODE_TESTS
from onnx import defs, helper, numpy_helper

OPSETS = range(7, 24)
LARGEST_OPERAND = 2000
Operands = dict[str, np.ndarray]  # by the schema's names; a variadic one gets a number
Attributes = dict[str, Any]

FLAGS = """align_corners allowzero antialias ceil_mode center_point_box count_include_pad
    detect_negative detect_positive exclude_outside exclusive fmod input_forget inverse keepdims
    largest linear_before_reset noop_with_empty_axes onesided periodic reverse select_last_index
    sorted storage_order upper"""
TRANSFORMS = """half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric
    tf_half_pixel_for_nn"""
# By "attribute", or by "Operator.attribute".
CHOICES: dict[str, list[Any]] = {
    **{name: [0, 1] for name in FLAGS.split()},
    **{name: [0.0, 0.3, 2.0] for name in ("alpha", "beta", "gamma", "lambd", "bias")},
    "axis": [-2, -1, 0, 1, 2],
    "auto_pad": ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"],
    "clip": [0.5],
    "cubic_coeff_a": [-0.5],
    "epsilon": [0.1],
    "momentum": [0.3],
    "nearest_mode": ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"],
    "p": [1, 2, 3],
    "padding_mode": ["zeros", "border", "reflection"],
    "sampling_ratio": [0, 1, 2],
    "size": [1, 2, 3, 4],
    "spatial_scale": [0.5, 1.3],
    "DepthToSpace.mode": ["DCR", "CRD"],
    "EyeLike.k": [-1, 0, 2],
    "Pad.mode": ["constant", "reflect", "edge"],
    "Resize.coordinate_transformation_mode": TRANSFORMS.split(),
    "Resize.mode": ["nearest", "linear"],
    "RoiAlign.coordinate_transformation_mode": ["half_pixel", "output_half_pixel"],
    "RoiAlign.mode": ["avg", "max"],
    "Upsample.mode": ["nearest", "linear"],
}
WINDOWED = ("Conv", "ConvTranspose", "AveragePool", "MaxPool", "LpPool")
# These have so many combinations of attributes that they get this many times the nodes.
RICH, RICH_FACTOR = (*WINDOWED, "Resize", "Upsample", "LSTM", "RoiAlign", "Slice"), 6
# Floats whose values mean something, or must be positive.
KEPT = ("roi", "rois", "scales", "boxes", "grid", "var", "input_var", "indices")
RENAMED = {"constant_value": "value", "K": "k", "input_mean": "mean", "input_var": "var"}


def seeds() -> dict[str, list[tuple[Operands, Attributes, int]]]:
    """By operator: the operands, attributes and number of outputs of its tests on plain tensors."""
    found = defaultdict(list)
    for folder in sorted(NODE_TESTS.glob("test_*")):
        model = onnx.load(folder / "model.onnx")
        node, ports = model.graph.node[0], [*model.graph.input, *model.graph.output]
        types = [port.type.tensor_type.elem_type for port in ports]
        plain = all(0 < each <= onnx.TensorProto.UINT64 for each in types)
        if (
            len(model.graph.node) > 1
            or node.domain
            or not plain
            or onnx.TensorProto.STRING in types
        ):
            continue
        values = {
            port.name: numpy_helper.to_array(onnx.load_tensor(str(path)))
            for i, port in enumerate(model.graph.input)
            for path in [folder / "test_data_set_0" / f"input_{i}.pb"]
        }
        formal = defs.get_schema(node.op_type, model.opset_import[0].version).inputs
        operands = {
            formal[i].name if i < len(formal) else str(i): values[name]
            for i, name in enumerate(node.input)
            if name
        }
        if len(operands) == 1:
            operands = {name: x[(*[slice(8)] * x.ndim, ...)] for name, x in operands.items()}
        if node.op_type in WINDOWED or all(x.size <= LARGEST_OPERAND for x in operands.values()):
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            found[node.op_type].append((operands, attributes, len(node.output)))
    return found


def normal(draw: random.Random, *shape: int) -> np.ndarray:
    return np.random.default_rng(draw.getrandbits(32)).standard_normal(shape, np.float32)


def window(op: str, draw: random.Random, attributes: Attributes) -> Operands:
    """Draws the whole geometry. Kernels are often smaller than their strides."""
    rank = draw.choice([1, 2, 2])

    def each(low: int, high: int, times: int = 1) -> list[int]:
        return [draw.randint(low, high) for _ in range(rank * times)]

    image, kernel, strides = each(3, 8), each(1, 3), each(1, 4)
    for name in ("pads", "dilations", "output_padding", "output_shape", "group"):
        attributes.pop(name, None)
    attributes |= {"kernel_shape": kernel, "strides": strides}
    if draw.random() < 0.25:
        attributes["dilations"] = each(1, 2)
    if attributes.get("auto_pad", "NOTSET") == "NOTSET":
        attributes["pads"] = [draw.randrange(size) for size in kernel * 2]
    if op == "ConvTranspose" and draw.random() < 0.3:
        attributes["output_padding"] = [draw.randrange(stride) for stride in strides]
    if op == "ConvTranspose" and draw.random() < 0.3:
        attributes.pop("pads", None)
        attributes["output_shape"] = [
            (size - 1) * stride + reach + draw.randint(-2, stride - 1)
            for size, stride, reach in zip(image, strides, kernel, strict=True)
        ]
    weights = {"W": normal(draw, 2, 2, *kernel)} if "Conv" in op else {}
    return {"X": normal(draw, 1, 2, *image), **weights}


def vary_operands(op: str, draw: random.Random, operands: Operands) -> Operands:
    varied = {
        name: normal(draw, *x.shape).astype(x.dtype)
        if x.dtype.kind == "f" and x.ndim > 1 and name not in KEPT
        else x
        for name, x in operands.items()
    }
    if "scales" in varied:
        varied["X"] = normal(draw, 1, 1, draw.randint(2, 6), draw.randint(2, 6))
        factors = [1.0, 1.1, 1.5, 2.0, 2.7] + [0.5, 0.7] * (op == "Resize")
        varied["scales"] = varied["scales"].copy()
        varied["scales"][-2:] = draw.choices(factors, k=2)
    if "axes" in varied and op != "Slice" and draw.random() < 0.2:
        varied["axes"] = varied["axes"][:0]
    if op == "Slice":
        for name in ("starts", "ends"):
            bounds = [-(2**63), -50, -3, -1, 0, 2, 50, 2**63 - 1]
            varied[name] = np.array(draw.choices(bounds, k=len(varied[name])))
    if op.startswith("Reduce") and draw.random() < 0.3:
        varied["data"] = (varied["data"] * 5).astype(np.int32)
    return varied


def make_model(
    schema: defs.OpSchema, opset: int, operands: Operands, attributes: Attributes, outputs: int
) -> tuple[onnx.ModelProto, list[np.ndarray]]:
    """The node in that version's form, and its inputs. All but the first operand are weights."""
    formal = [each.name for each in schema.inputs]
    attributes = {name: value for name, value in attributes.items() if name in schema.attributes}
    placed = {}
    for name, x in operands.items():
        old = name if name in formal else RENAMED.get(name, name)
        if old in formal or old.isdigit():
            placed[int(old) if old.isdigit() else formal.index(old)] = x
        elif old in schema.attributes and x.size:
            listed = schema.attributes[old].type.name.endswith("S")
            attributes[old] = x.tolist() if listed else x.item()
    if schema.name == "Resize" and opset in (11, 12):  # which needs roi and scales, if only empty
        placed = {1: np.zeros(0, np.float32), 2: np.zeros(0, np.float32)} | placed
    names = [f"x{i}" if i in placed else "" for i in range(max(placed, default=-1) + 1)]
    results = [f"y{i}" for i in range(outputs)]
    fed = [placed.pop(0)] if 0 in placed else []
    graph = helper.make_graph(
        [helper.make_node(schema.name, names, results, **attributes)],
        schema.name,
        [
            helper.make_tensor_value_info("x0", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for x in fed
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(x, f"x{i}") for i, x in placed.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    for output in model.graph.output:  # so that no runtime is led by the inferred sizes
        for dimension in output.type.tensor_type.shape.dim:
            dimension.Clear()
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = model.ir_version, {"": opset}
    onnx.checker.check_node(model.graph.node[0], context)
    return model, fed


def grid(count: int, seed: int) -> Iterator[tuple[str, onnx.ModelProto, list[np.ndarray]]]:
    """Up to `count` different nodes for each version of each operator, with names and inputs."""
    for op, tests in sorted(seeds().items()):
        versions = {
            defs.get_schema(op, opset).since_version: opset
            for opset in reversed(OPSETS)
            if defs.has(op, opset) and not defs.get_schema(op, opset).deprecated
        }
        for opset in sorted(versions.values()):
            schema, draw = defs.get_schema(op, opset), random.Random(f"{op}-{opset}-{seed}")
            wanted = count * (RICH_FACTOR if op in RICH else 1)
            seen: set[str] = set()
            for _ in range(3 * wanted):
                operands, attributes, outputs = draw.choice(tests)
                attributes = {
                    name: value.decode() if isinstance(value, bytes) else value
                    for name, value in attributes.items()
                }
                for name in sorted(schema.attributes):
                    choices = CHOICES.get(f"{op}.{name}") or CHOICES.get(name)
                    if choices and draw.random() < 0.6:
                        attributes[name] = draw.choice(choices)
                if op in WINDOWED:
                    operands = window(op, draw, attributes)
                try:
                    operands = vary_operands(op, draw, operands)
                    model, fed = make_model(schema, opset, operands, attributes, outputs)
                except (
                    ValueError,
                    onnx.checker.ValidationError,
                    onnx.shape_inference.InferenceError,
                ):
                    continue
                exact = [x.tolist() for x in operands.values() if x.dtype.kind != "f" or x.ndim < 2]
                form = repr((model.graph.node[0], model.graph.input, exact))
                if form not in seen and len(seen) < wanted:
                    seen.add(form)
                    yield f"{op}-{opset}-{len(seen)}", model, fed
