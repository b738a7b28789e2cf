"""Models and values as the onnx package writes them."""

import hashlib

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import assert_refused, load_numbered, ulpine

WEIGHTS = np.arange(1000, dtype=np.float32)


def adder():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]>'
        "g (float[1000] x) => (float[1000] y) {y = Add (x, w)}"
    )
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    return model


def run(path, *options):
    return ulpine("run", path, "-o", path.parent / "out", "--input", "1000xf32=1", *options)


def assert_adds(path, weights=WEIGHTS):
    for options in ([], ["-b", "ort"]):
        outcome = run(path, *options)
        assert outcome.code == 0, outcome
        np.testing.assert_array_equal(load_numbered(path.parent / "out")[0], weights + 1)


def written(folder, model):
    folder.mkdir(exist_ok=True)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


def with_external_data(folder, **entries):
    model = adder()
    (weights,) = model.graph.initializer
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    return written(folder, model)


@pytest.mark.parametrize("shift", range(4))
def test_weights_at_any_alignment(tmp_path, shift):
    model = adder()
    model.producer_name = "p" * shift
    assert_adds(written(tmp_path, model))


def test_weights_in_the_typed_field(tmp_path):
    model = adder()
    model.graph.initializer[0].CopyFrom(helper.make_tensor("w", 1, [1000], WEIGHTS.tolist()))
    assert_adds(written(tmp_path, model))


@pytest.mark.parametrize("indices", [[3, 999], [[3], [999]]])
def test_sparse_initializer(tmp_path, indices):
    model = adder()
    del model.graph.initializer[:]
    values = numpy_helper.from_array(np.float32([5, 6]), "w")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [1000])
    )
    dense = np.zeros(1000)
    dense[[3, 999]] = 5, 6
    assert_adds(written(tmp_path, model), dense)


def test_what_exporters_get_away_with(tmp_path):
    model = adder()
    model.graph.node[0].output[0] = "sum"
    model.graph.node.insert(0, helper.make_node("Identity", ["sum"], ["y"]))
    for node in model.graph.node:
        node.name = "same"
    model.graph.name = ""
    model.graph.output[0].ClearField("type")
    model.graph.value_info.append(helper.make_tensor_value_info("sum", 7, [3]))
    assert_adds(written(tmp_path, model))


def test_function_overloads(tmp_path):
    model = adder()
    model.opset_import.add(domain="local", version=1)
    for op in ("Sub", "Add"):
        body = [helper.make_node(op, ["a", "b"], ["c"])]
        model.functions.append(
            helper.make_function("local", "F", "ab", "c", body, model.opset_import, overload=op)
        )
    call = helper.make_node("F", ["x", "w"], ["y"], domain="local", overload="Add")
    model.graph.node[0].CopyFrom(call)
    assert_adds(written(tmp_path, model))


def test_external_data(tmp_path):
    (tmp_path / "w.bin").write_bytes(b"pad" + WEIGHTS.tobytes())
    assert_adds(with_external_data(tmp_path, location="w.bin", offset=3, length=4000))


def test_a_model_of_over_2_gigabytes(tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]> g (float[1000] x) => (float[1000] y)'
        "<int64 last = {-1}> {w = Gather (table, last) y = Add (x, w)}"
    )
    rows = 550_000
    table = model.graph.initializer.add(name="table", dims=[rows, 1000])
    table.data_type, table.data_location = onnx.TensorProto.FLOAT, onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="w.bin")
    with open(tmp_path / "w.bin", "wb") as file:  # the rest is a hole, and takes no room
        file.seek((rows - 1) * WEIGHTS.nbytes)
        file.write(WEIGHTS.tobytes())
    outcome = run(written(tmp_path, model))
    assert outcome.code == 0, outcome
    np.testing.assert_array_equal(load_numbered(tmp_path / "out")[0], WEIGHTS + 1)


def test_external_data_linked_from_a_download_cache(tmp_path):
    model = with_external_data(tmp_path / "blobs", location="w.bin")
    (tmp_path / "blobs" / "hash").write_bytes(WEIGHTS.tobytes())
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "m.onnx").symlink_to(model)
    (snapshot / "w.bin").symlink_to("../blobs/hash")
    assert_adds(snapshot / "m.onnx")


@pytest.mark.parametrize("place", ["hub/blobs/a1", f"dvc/9e/{'107d9d372bb6826bd81d3542a419d6'}"])
def test_a_copied_model_whose_data_is_still_in_a_cache(tmp_path, place):
    model = with_external_data(tmp_path / "mine", location="w.bin")
    (tmp_path / place).parent.mkdir(parents=True)
    (tmp_path / place).write_bytes(WEIGHTS.tobytes())
    (tmp_path / "mine/w.bin").symlink_to(tmp_path / place)
    assert_adds(model)


def test_a_checksum_is_of_the_file_or_of_the_tensor(tmp_path):
    (tmp_path / "w.bin").write_bytes(whole := b"four" + WEIGHTS.tobytes())
    for summed in (whole, whole[4:]):
        checksum = hashlib.sha1(summed).hexdigest().upper()
        assert_adds(
            model := with_external_data(tmp_path, location="w.bin", offset=4, checksum=checksum)
        )
    (tmp_path / "w.bin").write_bytes(whole[:-1] + b"\0")
    assert_refused(run(model), "w.bin has the checksum", checksum.lower())


@pytest.mark.parametrize(
    ("form", "name"),
    [("textproto", "m.txtpb"), ("textproto", "m.onnxtxt"), ("json", "m.json"), ("json", "m.onnx")],
)
def test_the_text_forms_of_protobuf(tmp_path, form, name):
    onnx.save(adder(), path := tmp_path / name, format=form)
    assert_adds(path)
    text = path.read_text()
    path.write_text(text, "utf-16", newline="\r\n")
    assert_adds(path)
    path.write_text(text.replace("graph", "grahp"))
    assert_refused(run(path), name, "grahp")


def test_null_in_a_list_of_json_is_not_read_as_zero(tmp_path):
    weight = '{"name": "w, null", "dims": [2], "dataType": 1, "floatData": [1,\n null]}'
    (path := tmp_path / "m.json").write_text(f'{{"graph": {{"initializer": [{weight}]}}}}')
    assert_refused(run(path), "m.json", f"null at byte {path.read_text().rindex('null')}")


def test_a_comment_before_json_is_named(tmp_path):
    (path := tmp_path / "m.json").write_text('// by hand\n{"graph": {}}')
    assert_refused(run(path), "m.json", "starts with a comment")


@pytest.mark.parametrize(
    "start", ["graph { node { attribute { g {", '{"graph":{"node":[{"attribute":[{"g":']
)
def test_a_text_form_cannot_nest_without_end(tmp_path, start):
    turn = start.removeprefix("graph {").removeprefix('{"graph":')
    (path := tmp_path / "m.txtpb").write_text(start + turn * 100_000)
    assert_refused(run(path), "m.txtpb")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("m.ort", b"\x14\0\0\0ORTM", ["ONNX Runtime's own format", "converted from"]),
        ("m.onnx", b"\x1c\0\0\0TFL3", ["TensorFlow Lite", "tf2onnx"]),
        ("m.pt", b"PK\x03\x04", ["PyTorch", ".pt2"]),
        ("m.bin", b"\0\0\x80?", ["raw data", "2x3xf32=@"]),
        ("m.csv", b"1,2\n", ["--input"]),
    ],
)
def test_another_format_is_named_with_the_way_in(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    assert_refused(run(tmp_path / name), name, *words)
    onnx.save(adder(), tmp_path / name, format="protobuf")
    assert_adds(tmp_path / name)


def test_bad_external_data(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for place in (tmp_path / "outside.bin", folder / "w.bin"):
        place.write_bytes(WEIGHTS.tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    for entries, cause in [
        ({"location": "absent.bin"}, "absent.bin is missing"),
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": tmp_path / "outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "w.bin", "offset": 4}, "has only 4000"),
        ({"location": "w.bin", "offset": -4}, "offset"),
        ({"location": "w.bin", "length": 8}, "needs 4000 bytes"),
    ]:
        assert_refused(run(with_external_data(folder, **entries)), "m.onnx", '"w"', cause)


def test_dimensions_that_claim_terabytes(tmp_path):
    model = adder()
    model.graph.initializer[0].dims[0] = 2**40
    assert_refused(run(written(tmp_path, model)), "m.onnx", '"w"', "has 4000")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_saved_on_windows(tmp_path, encoding):
    path = tmp_path / "M.ONNXTXT"
    path.write_text("# a comment\n\n" + onnx.printer.to_text(adder()), encoding, newline="\r\n")
    assert_adds(path)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_its_mark(tmp_path, encoding):
    path = tmp_path / "m.onnxtxt"
    path.write_text(onnx.printer.to_text(adder()), encoding)
    assert_refused(run(path), "m.onnxtxt", "without a byte-order mark", "save it as UTF-8")


@pytest.mark.parametrize("present", [True, False])
def test_sequences_and_optionals(tmp_path, present):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]>'
        "g (seq(float[N]) s, optional(seq(float[N])) o)"
        " => (seq(float[N]) t, optional(seq(float[N])) p) {t = Identity (s) p = Identity (o)}"
    )
    items = [WEIGHTS[:2], WEIGHTS[:0], WEIGHTS[:3]]
    sequence = numpy_helper.from_list(items, "t")
    optional = numpy_helper.from_optional(items if present else None, "p", sequence.SEQUENCE)
    for i, proto in enumerate([sequence, optional]):
        (tmp_path / f"input_{i}.pb").write_bytes(proto.SerializeToString())
    outcome = ulpine("run", written(tmp_path, model).parent, "-o", tmp_path / "out")
    assert outcome.code == 0, outcome
    for i, proto in enumerate([sequence, optional]):
        assert proto.FromString((tmp_path / "out" / f"output_{i}.pb").read_bytes()) == proto
