"""Arrays of every ONNX type, with numpy alone."""

import math  # noqa: F401  (generated tables use it)
from typing import Any

import numpy as np

from ulpine_repro.switches import BFLOAT16, BYTE_TYPES, RAW_BITS

# For each type of 8 bits or fewer, the number that each bit pattern stands for.
NUMBERS: dict[str, list[float]] = {}


# An array of a type that numpy lacks holds raw bits, in a field that is named after the type.
def dtype_named(name: str) -> Any:
    if BFLOAT16:
        if name == "bfloat16":
            return np.dtype([(name, "u2")])
    if BYTE_TYPES:
        if name in NUMBERS:
            return np.dtype([(name, "u1")])
    return np.dtype(name)


def name_of_type(array: Any) -> str:
    if RAW_BITS:
        if array.dtype.names:
            return array.dtype.names[0]
    return array.dtype.name


def as_numbers(array: Any) -> Any:
    if BFLOAT16:
        if name_of_type(array) == "bfloat16":
            return np.array(array.view("u2").astype("u4") << 16).view("f4")
    if BYTE_TYPES:
        if table := NUMBERS.get(name_of_type(array)):
            return np.array(np.take(table, array.view("u1"), mode="wrap"))
    return np.asarray(array)


def describe_array(array: Any) -> str:
    return f"{name_of_type(array)}{list(array.shape)}"


def find_mismatch(got: Any, expected: Any, below: Any, above: Any) -> str:
    """Empty if -below <= got - expected <= above. Where `above` is infinite, anything goes."""
    if describe_array(got) != describe_array(expected):
        return f"got {describe_array(got)}, but it should be {describe_array(expected)}"
    got, expected = as_numbers(got), as_numbers(expected)
    exact = float if got.dtype.kind == "f" else object  # a float cannot hold every integer
    with np.errstate(all="ignore"):
        error = np.array(got.astype(exact) - expected.astype(exact), float)
        right = (got == expected) | (-below <= error) & (error <= above)
    wrong = ~(right | np.isnan(got) & np.isnan(expected) | np.isposinf(above))
    if not wrong.any():
        return ""
    worst = np.unravel_index(np.argmax(np.where(wrong, abs(error), -1)), got.shape)
    allowed = np.where(error < 0, below, above)[worst]
    return (
        f"{wrong.sum()} of {wrong.size} elements wrong; worst at {list(map(int, worst))}: "
        f"got {got[worst]!s}, expected {expected[worst]!s}, allowed difference {allowed:.3g}"
    )


def bits_per_element(name: str) -> int:
    return (len(NUMBERS[name]) - 1).bit_length() if name in NUMBERS else 8


def packed_bytes(array: Any) -> bytes:
    """Types narrower than a byte share one."""
    raw = np.frombuffer(array.tobytes(), "u1")[:, None]
    bits = np.unpackbits(raw, axis=1, bitorder="little")
    used = bits[:, : bits_per_element(name_of_type(array))]
    return np.packbits(used, bitorder="little").tobytes()


def unpacked_array(data: bytes, name: str, shape: Any) -> Any:
    dtype, width = dtype_named(name), bits_per_element(name)
    bits = np.unpackbits(np.frombuffer(data, "u1"), bitorder="little").reshape(-1, width)
    raw = np.packbits(bits, axis=1, bitorder="little").tobytes()
    return np.frombuffer(raw, dtype, int(np.prod(shape))).reshape(shape)
