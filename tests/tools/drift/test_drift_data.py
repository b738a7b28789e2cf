"""Users' examples: .npz files and CIFAR-10 folders."""

import os
import pickle
import struct
import sys

import numpy as np
import pytest
from support import assert_refused, ulpine

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(256, size=(24, 3072), dtype=np.uint8)
LABELS = np.arange(24) % 10
FILES = ["data_batch_1", "data_batch_2", "data_batch_3", "test_batch"]


def python2_pickle(pixels, labels):
    """The opcodes that Python 2 wrote the published files with."""

    def text(raw):
        return b"T" + struct.pack("<i", len(raw)) + raw

    dtype = b"cnumpy\ndtype\n" + text(b"u1") + b"K\0K\1\x87R(K\3" + text(b"|")
    dtype += b"NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb"
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85" + text(b"b") + b"\x87R"
    )
    array += b"(K\1M" + struct.pack("<H", len(pixels)) + b"M\0\x0c\x86" + dtype
    array += b"\x89" + text(pixels.tobytes()) + b"tb"
    numbers = b"](" + b"".join(b"K" + bytes([label]) for label in labels) + b"e"
    return b"\x80\2}(" + text(b"data") + array + text(b"labels") + numbers + b"u."


def test_every_layout_of_the_same_images_trains_alike(need_backend, tmp_path):
    need_backend("torch")
    binary, python = tmp_path / "a" / "cifar-10-batches-bin", tmp_path / "b"
    binary.mkdir(parents=True)
    python.mkdir()
    for place, (name, pixels, labels) in enumerate(
        zip(FILES, np.split(PIXELS, 4), np.split(LABELS, 4), strict=True)
    ):
        np.column_stack([labels.astype(np.uint8), pixels]).tofile(binary / f"{name}.bin")
        batch = {"data": pixels, "labels": labels if place == 2 else labels.tolist()}
        raw = pickle.dumps(batch, (2, 4, 5)[place - 1]) if place else python2_pickle(pixels, labels)
        (python / name).write_bytes(raw)
    images = PIXELS.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    keras_layout = {"x_train": images[:18], "y_train": LABELS[:18, None]}
    np.savez(tmp_path / "c.npz", **keras_layout, x_test=images[18:], y_test=LABELS[18:, None])

    first, *others = (
        ulpine(
            "drift", "-j", 1, "--steps", 2, "--seeds", 1, "--data", tmp_path / name, "--json"
        ).result
        for name in ("a", "b", "c.npz")
    )
    assert (first["train_examples"], first["test_examples"]) == (18, 6)
    assert first["drift"] > 0
    assert [other["history"] for other in others] == [first["history"]] * 2


def without_a_framework(*flags):
    """Examples are read first, so the tests' own interpreter will do."""
    return ulpine("drift", "-b", f"torch:python={sys.executable}", *flags)


def test_pickled_code_does_not_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "data_batch_1").write_bytes(pickle.dumps({"data": Marker()}))
    assert_refused(without_a_framework("--data", tmp_path), "data_batch_1", "asks to run", "mkdir")
    np.savez(tmp_path / "d.npz", x=np.array([Marker()]), y=[0])
    assert_refused(without_a_framework("--data", tmp_path / "d.npz"), "d.npz")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "arrays, words",
    [
        ({"images": PIXELS}, "needs arrays x and y, but has images"),
        ({"x": PIXELS, "y": LABELS[1:]}, "a row for each example"),
        ({"x": PIXELS, "y": LABELS - 1}, "classes from 0"),
        ({"x": PIXELS, "y": LABELS.astype(str)}, "must hold numbers"),
        ({"x": PIXELS * np.nan, "y": LABELS}, "NaN"),
        ({"x": PIXELS, "y": LABELS, "x_test": PIXELS}, "only one of"),
        ({"x": PIXELS, "y": LABELS, "x_test": PIXELS[:, 1:], "y_test": LABELS}, "differ"),
        ({"x": PIXELS[:1], "y": LABELS[:1]}, "one example"),
    ],
)
def test_bad_npz(tmp_path, arrays, words):
    np.savez(tmp_path / "d.npz", **arrays)
    assert_refused(without_a_framework("--data", tmp_path / "d.npz"), "d.npz", words)


def test_bad_folders(tmp_path):
    assert_refused(without_a_framework("--data", tmp_path / "none"), "none does not exist")
    assert_refused(without_a_framework("--data", tmp_path), "holds no data_batch_1")
    (tmp_path / "data_batch_1.bin").write_bytes(bytes(4000))
    assert_refused(without_a_framework("--data", tmp_path), "data_batch_1.bin", "whole records")


def test_an_interpreter_without_the_framework():
    assert_refused(without_a_framework(), "No module named 'torch'", "python= must name")
