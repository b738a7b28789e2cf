"""Builds small models, runs a batch of them through the binary, and compares the results.

A value is an array, a list of arrays (a sequence), or None (an operand that is left out, or an
empty optional).
"""

import copy
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support import Outcome, check, ulpine
from ulpine._server import request


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: list
    expected: list
    # What ONNX Runtime gets wrong here. Without that, `wrong` is a false alarm.
    ort_fault: str = ""
    tolerance: dict = field(default_factory=dict)  # rtol and atol, in place of the batch's


def value_info(name, value, shaped=True):
    sample = value if not isinstance(value, list) else value[0] if value else np.float32(0)
    element = helper.np_dtype_to_tensor_dtype(np.asarray(sample).dtype)
    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, element, None)
    return helper.make_tensor_value_info(name, element, np.shape(value) if shaped else None)


def make_model(graph, opset):
    imports = [helper.make_opsetid("", opset)]
    version = max(helper.find_min_ir_version_for(imports), 8)
    return helper.make_model(graph, opset_imports=imports, ir_version=version)


def node_case(op, inputs, expected, opset=21, *, ort_fault="", tolerance=None, **attributes):
    """One node. `expected` is its only output, or a tuple of them; None attributes are left out."""
    outputs = list(expected) if isinstance(expected, tuple) else [expected]
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    while names and not names[-1]:
        names.pop()
    results = [f"y{i}" for i in range(len(outputs))]
    node = helper.make_node(op, names, results)
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            value = numpy_helper.from_array(value)
        if isinstance(value, list | tuple) and not value:
            node.attribute.append(
                helper.make_attribute(name, [], attr_type=onnx.AttributeProto.INTS)
            )
        elif value is not None:
            node.attribute.append(helper.make_attribute(name, value))
    graph = helper.make_graph(
        [node],
        op,
        [value_info(f"x{i}", value) for i, value in enumerate(inputs) if value is not None],
        [value_info(name, value, False) for name, value in zip(results, outputs, strict=True)],
    )
    given = [value for value in inputs if value is not None]
    return Case(make_model(graph, opset), given, outputs, ort_fault, tolerance or {})


def text_case(graph, inputs, expected=(), opset=21, **more):
    """A graph in ONNX's text syntax. `expected` is its only output, or a tuple of them."""
    outputs = list(expected) if isinstance(expected, tuple) else [expected]
    return Case(make_model(onnx.parser.parse_graph(graph), opset), list(inputs), outputs, **more)


def roughened(cases):
    """The cases that have float inputs, with each of those rounded on its way in: x * 3 / 3."""
    changed = []
    for case in copy.deepcopy(cases):
        graph, first = case.model.graph, []
        for given, value in zip(graph.input, case.inputs, strict=True):
            if str(getattr(value, "dtype", "")) not in ("float16", "float32", "float64"):
                continue
            name, three = given.name, numpy_helper.from_array(np.array(3, value.dtype))
            given.name = f"{name}_given"
            first += [
                helper.make_node("Constant", [], [f"{name}_three"], value=three),
                helper.make_node("Mul", [given.name, f"{name}_three"], [f"{name}_triple"]),
                helper.make_node("Div", [f"{name}_triple", f"{name}_three"], [name]),
            ]
        for node in reversed(first):
            graph.node.insert(0, node)
        changed += [case] * bool(first)
    return changed


def _to_proto(value, declared):
    if declared.HasField("optional_type"):
        return numpy_helper.from_optional(value)
    if isinstance(value, list):
        return numpy_helper.from_list(value, dtype=onnx.SequenceProto.TENSOR)
    return numpy_helper.from_array(np.asarray(value))


def read_pb(path, declared):
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.TensorProto.FromString(path.read_bytes()))


def read_outputs(folder, model):
    """The values in output_N.npy or output_N.pb, one for each of the model's outputs."""
    values = []
    for i, output in enumerate(model.graph.output):
        path = folder / f"output_{i}.npy"
        if not path.exists():
            values.append(read_pb(path.with_suffix(".pb"), output.type))
            continue
        array = np.load(path)
        declared = helper.tensor_dtype_to_np_dtype(output.type.tensor_type.elem_type)
        values.append(array if declared.isbuiltin == 1 else array.view(declared))
    return values


def write_cases(cases, folder, with_outputs=False):
    """One model folder for each case, in order."""
    folders = []
    for number, case in enumerate(cases):
        graph = case.model.graph
        own = folder / f"{number:04}-{graph.name}"
        data = own / "test_data_set_0"
        data.mkdir(parents=True, exist_ok=True)
        (own / "model.onnx").write_bytes(case.model.SerializeToString())
        stored = [("input", case.inputs, graph.input)]
        stored += [("output", case.expected, graph.output)] * with_outputs
        for stem, values, infos in stored:
            for i, (value, info) in enumerate(zip(values, infos, strict=True)):
                proto = _to_proto(value, info.type)
                (data / f"{stem}_{i}.pb").write_bytes(proto.SerializeToString())
        folders.append(own)
    return folders


def _by_folder(outcome, folders):
    """Each folder's result, with the verdict "refused" for bad input."""
    document = outcome.json
    found = {result["model"]: result for result in document["results"]}
    for error in document["errors"]:
        found[error["model"]] = {**error, "verdict": "refused"}
    return [found[str(folder)] for folder in folders]


def run_folders(folders, models, out):
    """For each model the reference's outputs, or else the message that says why there are none."""
    several = len(folders) > 1
    results = _by_folder(ulpine("run", *folders, "-o", out, "--json"), folders)
    return [
        read_outputs(out / folder.name if several else out, model)
        if result["verdict"] == "ok"
        else f"{result['verdict']}: {result.get('message')}"
        for folder, model, result in zip(folders, models, results, strict=True)
    ]


def run_cases(cases, tmp_path):
    folders = write_cases(cases, tmp_path / "models")
    return run_folders(folders, [case.model for case in cases], tmp_path / "outputs")


def check_cases(cases, tmp_path, *flags):
    """The result of `ulpine check` for each case."""
    folders = write_cases(cases, tmp_path / "checked")
    return _by_folder(check(*folders, *flags), folders)


def judge_stored(folder):
    """The result of `ulpine check` on a folder's stored outputs, as if a backend had given them."""
    files = sorted((folder / "test_data_set_0").glob("output_*.pb"), key=lambda f: (len(f.name), f))
    # Through the server, as there are thousands, and each takes less than a process's start.
    reply = request(["check", "--json", str(folder), *(f"--got={file}" for file in files)])
    return _by_folder(Outcome(reply["status"], reply["stdout"], ""), [folder])[0]


def judge_expected(cases, tmp_path):
    """For each case, the result of `ulpine check` on a backend that answers with `expected`."""
    return [judge_stored(folder) for folder in write_cases(cases, tmp_path / "judged", True)]


def mismatch(got, expected, rtol=0.0, atol=0.0):
    """How two values, or two lists of them, differ; empty if they do not. Integers are exact."""
    if isinstance(got, str):
        return got
    if not all(isinstance(value, np.ndarray | np.generic) for value in (got, expected)):
        if isinstance(got, list) and isinstance(expected, list) and len(got) == len(expected):
            pairs = zip(got, expected, strict=True)
            return next(filter(None, (mismatch(*pair, rtol, atol) for pair in pairs)), "")
        return "" if got is None and expected is None else f"got {got}, expected {expected}"
    got, expected = np.asarray(got), np.asarray(expected)
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"got {got.dtype}{got.shape}, expected {expected.dtype}{expected.shape}"
    if "float" in got.dtype.name:
        same = np.isclose(got.astype(float), expected.astype(float), rtol, atol, equal_nan=True)
    else:
        same = got == expected
    if same.all():
        return ""
    at = tuple(int(i) for i in np.argwhere(~same)[0])
    return f"{np.sum(~same)} of {same.size} differ; at {at} got {got[at]}, expected {expected[at]}"


def _assert_none(problems, cases):
    shown = [
        f"case {i}: {problem}\nopset {cases[i].model.opset_import[0].version} "
        f"{onnx.printer.to_text(cases[i].model.graph)}\n"
        f"inputs: {[value if np.size(value) < 13 else '...' for value in _arrays(cases[i])]}"
        for i, problem in problems[:4]
    ]
    assert cases
    assert not problems, f"{len(problems)} of {len(cases)} cases fail\n\n" + "\n\n".join(shown)


def _arrays(case):
    return [value for value in case.inputs if not isinstance(value, list)]


def assert_reference_matches(cases, tmp_path, rtol=0.0, atol=0.0):
    problems = [
        (i, mismatch(got, case.expected, **{"rtol": rtol, "atol": atol, **case.tolerance}))
        for i, (case, got) in enumerate(zip(cases, run_cases(cases, tmp_path), strict=True))
    ]
    _assert_none([(i, problem) for i, problem in problems if problem], cases)


def assert_no_false_alarm(cases, tmp_path, least_ok=0.5):
    """ONNX Runtime may lack or reject a case, but `least_ok` of them must be judged `ok`."""
    # Some of its faults reach outside a tensor, which could spoil the cases that follow.
    cases = [case for case in cases if not case.ort_fault]
    results = check_cases(cases, tmp_path)
    problems = [
        (i, result.get("message") or result["outputs"])
        for i, result in enumerate(results)
        if result["verdict"] in ("refused", "wrong")
    ]
    _assert_none(problems, cases)
    verdicts = [result["verdict"] for result in results]
    assert verdicts.count("ok") >= least_ok * len(cases), verdicts


def random_shape(rng, least_rank=0, most_rank=5, empty=0.1):
    """Dimensions from 1 to 4; with the chance `empty`, one of them is 0."""
    shape = [int(n) for n in rng.integers(1, 5, rng.integers(least_rank, most_rank + 1))]
    if shape and rng.random() < empty:
        shape[rng.integers(len(shape))] = 0
    return shape


def random_array(rng, shape, dtype=np.float32):
    """Normal floats, or integers from the whole of their type's range."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    values = rng.standard_normal(shape)
    return np.asarray(values > 0 if dtype.kind == "b" else values).astype(dtype)


def choose(rng, *options):
    return options[rng.integers(len(options))]


def random_axis(rng, rank, negative=True):
    return int(rng.integers(-rank if negative else 0, rank))


def ints(values):
    return np.array(values, np.int64)


def draw_cases(generator, count, seed=0):
    """`count` cases from generator(rng), the same ones each time."""
    return [generator(np.random.default_rng([seed, i])) for i in range(count)]
