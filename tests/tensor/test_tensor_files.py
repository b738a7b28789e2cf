"""Tensor files and number formats, against numpy and ml_dtypes."""

import io

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import numpy_helper
from support import assert_refused, load_numbered, save, ulpine, write_model

NARROW_FLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e8m0fnu": ml_dtypes.float8_e8m0fnu,
    "f4e2m1fn": ml_dtypes.float4_e2m1fn,
}
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)]
DTYPES = [np.dtype(t) for t in [*NARROW_FLOATS.values(), *INTEGERS, "float32", "float64", "bool"]]


def onnx_name(dtype):
    code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.TensorProto.DataType.Name(code).lower()


def run(folder, graph, *inputs):
    model = write_model(folder / "m.onnxtxt", graph, opset=25)
    return ulpine("run", model, "-o", folder / "out", *(f"--input={value}" for value in inputs))


def identity(dtype):
    return f"g ({onnx_name(dtype)}[] x) => ({onnx_name(dtype)}[] y) {{y = Identity (x)}}"


def echo(folder, dtype, value):
    outcome = run(folder, identity(dtype), value)
    assert outcome.code == 0, outcome
    path = folder / "out" / "output_0.npy"
    return np.load(path).view(dtype)


def assert_same(got, expected):
    assert got.shape == expected.shape
    assert got.tobytes() == expected.tobytes()


def every_pattern(dtype):
    patterns = np.arange(2 ** ml_dtypes.finfo(dtype).bits)
    return patterns.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("suffix", ["npy", "pb"])
def test_every_type_comes_back_unchanged(tmp_path, dtype, suffix):
    array = np.array([[1, -2, 0], [7, 1, -1], [3, 4, 100]]).astype(dtype)
    path = tmp_path / f"x.{suffix}"
    if suffix == "npy":
        np.save(path, array)
    else:
        path.write_bytes(numpy_helper.from_array(array).SerializeToString())
    got = echo(tmp_path, dtype, path)
    np.testing.assert_array_equal(got.astype(np.float64), array.astype(np.float64))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (2, 3, 4)])
def test_big_endian_fortran_order(tmp_path, version, shape):
    array = np.random.default_rng(0).normal(size=shape)
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, array.astype(">f8", order="F"), version)
    assert_same(echo(tmp_path, np.float64, tmp_path / "x.npy"), array)


def test_unaligned_python2_header(tmp_path):
    header = b"{'shape': (2L,), 'descr': '<i8', 'fortran_order': False}\n"
    array = np.array([2**62 + 1, -5])
    path = tmp_path / "x.npy"
    path.write_bytes(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + array.tobytes())
    assert_same(echo(tmp_path, np.int64, path), array)


def test_unsigned_bits_take_the_models_type(tmp_path):
    array = np.array([1.5, -3], ml_dtypes.bfloat16)
    assert_same(echo(tmp_path, array.dtype, save(tmp_path / "x.npy", array.view("u2"))), array)
    too_wide = save(tmp_path / "x.npy", np.array([16], "u1"))
    assert_refused(run(tmp_path, identity("uint4"), too_wide), "uint4", "uint8[1]")


def test_raw_bits_are_not_a_type_that_npy_can_name(tmp_path):
    path = save(tmp_path / "x.npy", np.array([1], ml_dtypes.bfloat16))
    assert_refused(run(tmp_path, identity("float16"), path), "raw bits", "float16")


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_npz_goes_by_name_or_position(tmp_path, savez):
    graph = 'g (float[2] a, float[2] "größe:0") => (float[2] y) {y = Sub (a, "größe:0")}'
    savez(tmp_path / "x.npz", np.float32([5, 6]), **{"größe:0": np.float32([1, 3])})
    assert run(tmp_path, graph, tmp_path / "x.npz").code == 0
    assert load_numbered(tmp_path / "out")[0].tolist() == [4, 3]
    savez(tmp_path / "x.npz", A=np.float32([5, 6]))
    assert_refused(run(tmp_path, graph, tmp_path / "x.npz"), "x.npz", 'did you mean "a"')


def saved(array, write=np.save):
    buffer = io.BytesIO()
    write(buffer, array)
    return buffer.getvalue()


def claiming_terabytes():
    header = {"descr": "<f4", "fortran_order": False, "shape": (2**20, 2**20)}
    return saved(header, np.lib.format.write_array_header_1_0)


FLOATS = np.arange(99, dtype="f4")
BAD_FILES = {
    "pickled.npy": (saved(np.array([{}])), "pickled"),
    "huge.npy": (claiming_terabytes(), "4.0 TiB"),
    "short.npy": (saved(FLOATS)[:-1], "claims"),
    "header.npy": (saved(FLOATS)[:20], "cut short"),
    "empty.npy": (b"", "not a .npy"),
    "complex.npy": (saved(np.zeros(1, "c8")), "c8"),
    "records.npy": (saved(np.zeros(1, [("a", "f4")])), "records"),
    "short.npz": (saved(FLOATS, np.savez)[:-30], "damaged"),
    "flipped.npz": (saved(FLOATS, np.savez).replace(FLOATS[7].tobytes(), b"oops"), "damaged"),
    "short.pb": (numpy_helper.from_array(FLOATS).SerializeToString()[:-1], "cut short"),
    "other.json": (b'{"x": [1, 2]}', "Polygraphy"),
    "deep.json": (b"[" * 100_000, "nested"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_refused(tmp_path, name):
    contents, cause = BAD_FILES[name]
    (tmp_path / name).write_bytes(contents)
    assert_refused(run(tmp_path, identity("float32"), tmp_path / name), name, cause)


@pytest.mark.parametrize("dtype", NARROW_FLOATS.values())
def test_every_bit_pattern_decodes_as_in_ml_dtypes(tmp_path, dtype):
    array = every_pattern(dtype)
    graph = f"g ({onnx_name(dtype)}[N] x) => (float[N] y) {{y = Cast <to = 1> (x)}}"
    assert run(tmp_path, graph, save(tmp_path / "x.npy", array)).code == 0
    np.testing.assert_array_equal(load_numbered(tmp_path / "out")[0], array.astype(np.float32))


@pytest.mark.parametrize(("name", "dtype"), NARROW_FLOATS.items())
def test_literals_round_as_in_ml_dtypes(tmp_path, name, dtype):
    exact = every_pattern(dtype).astype(np.float32)
    exact = np.unique(exact[np.isfinite(exact)]).astype(np.float64)
    gaps = np.random.default_rng(0).permutation(len(exact) - 1)[:600]
    # ml_dtypes goes through float32, which is subnormal in float8_e8m0's lowest gap.
    gaps = gaps[np.abs(exact[gaps]) != 2.0**-127]
    values = np.concatenate([exact[gaps] + np.diff(exact)[gaps] * t for t in (0, 0.25, 0.5, 0.75)])
    literal = f"{len(values)}x{name}=" + " ".join(map(repr, values.tolist()))
    assert_same(echo(tmp_path, dtype, literal), values.astype(dtype))


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int16", "uint64", "float64", "bfloat16", "float8_e4m3fn"]
)
def test_safetensors(tmp_path, dtype):
    x = np.array([[1, 2, 4], [0, 1, 3]]).astype(dtype)
    safetensors.numpy.save_file(
        {"x": x, "spare": np.ones(3)}, tmp_path / "x.safetensors", {"a": "b"}
    )
    y = echo(tmp_path, x.dtype, tmp_path / "x.safetensors")
    assert (y.shape, y.tobytes()) == (x.shape, x.tobytes())


def test_damaged_safetensors(tmp_path):
    whole = safetensors.numpy.save({"x": np.ones(4, "f4")})

    def with_offsets(text):
        header = f'{{"x":{{"dtype":"F32","shape":[4],"data_offsets":[{text}]}}}}'.encode()
        return len(header).to_bytes(8, "little") + header + bytes(16)

    for content, cause in [
        (whole[:-1], "cut short"),
        (whole[:20], "cut short"),
        (whole.replace(b"[4]", b"[5]"), "needs 20 bytes"),
        (whole.replace(b"F32", b"C64"), "C64"),
        *((with_offsets(text), "header") for text in ("0.5,16", "-1,16", "0,1e40")),
        (whole.replace(b"shape", b"shave"), "header"),
    ]:
        (path := tmp_path / "x.safetensors").write_bytes(content)
        assert_refused(run(tmp_path, identity("f4"), path), "x.safetensors", cause)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (np.array([0.5, np.inf, -3]), "f4"),
        (np.int32([7, -1]), "i8"),
        (np.ones(2), "i8"),
        (np.array([0, 1]), "?"),
    ],
)
def test_data_that_converts_exactly_is_taken(tmp_path, given, wanted):
    y = echo(tmp_path, np.dtype(wanted), save(tmp_path / "x.npy", given))
    np.testing.assert_array_equal(y, given.astype(wanted), strict=True)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (np.array([0.1]), "f4"),
        (np.array([2**31]), "i4"),
        (np.array([-1]), "u8"),
        (np.array([2**60 + 1]), "f8"),
        (np.array([np.nan]), "i8"),
        (np.array([2]), "?"),
        (np.float16([1]).view("u2"), "f2"),
    ],
)
def test_other_data_is_never_rounded(tmp_path, given, wanted):
    outcome = run(tmp_path, identity(wanted), save(tmp_path / "x.npy", given))
    assert_refused(outcome, f"holds {given.dtype.name}[1]", "give it in that type")


# What iree-run-module 3.14 prints for each.
@pytest.mark.parametrize(
    ("literal", "dtype", "value"),
    [
        ("1xi8=200", "i1", -56),
        ("1xi8=-56", "u1", 200),
        ("1xi16=65535", "i2", -1),
        ("1xi32=0x8", "i4", 8),
        ("1xi32=-010", "i4", -8),
        ("1xi64=010", "i8", 8),
        ("1xf32=010", "f4", 10),
        ("1xf32=0x8", "f4", 8),
    ],
)
def test_literals_are_read_as_iree_does(tmp_path, literal, dtype, value):
    assert echo(tmp_path, np.dtype(dtype), literal).tolist() == [value]


@pytest.mark.parametrize("literal", ["1xi8=256", "1xi8=-129", "1xsi8=200", "1xi8=08", "1xi8=+-1"])
def test_a_literal_must_fit(tmp_path, literal):
    assert_refused(run(tmp_path, identity("i1"), literal), "is not a int8 value")


@pytest.mark.parametrize(
    ("name", "words"), [("x.bin", "2x3xf32=@"), ("x.csv", "loadtxt"), ("x.pt", "pickle")]
)
def test_another_format_is_named_with_the_way_in(tmp_path, name, words):
    (tmp_path / name).write_text("1,2,3,4")
    for value in (tmp_path / name, f"x={tmp_path / name}"):
        assert_refused(run(tmp_path, identity("f4"), value), name, words)


def test_a_tokenizers_spare_arrays_are_left(tmp_path):
    np.savez(tmp_path / "t.npz", x=np.int32([5]), token_type_ids=[0], words=["five"])
    outcome = run(tmp_path, identity("i8"), tmp_path / "t.npz")
    assert outcome.code == 0 and '"token_type_ids", "words"' in outcome.stderr
    np.savez(tmp_path / "t.npz", X=[5])
    assert_refused(run(tmp_path, identity("i8"), tmp_path / "t.npz"), 'did you mean "x"')
