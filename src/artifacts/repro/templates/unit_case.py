"""What ulpine fills in for a unit test, and where its tensors come from."""

import base64
import functools
from pathlib import Path
from typing import Any

import numpy as np

from tensors import dtype_named
from ulpine_repro.switches import BFLOAT16, EMBEDDED

# Tells this test's files from those of any other.
CASE = ""
DEFAULT_LEVEL: int | None = None
ATOL = 0.0
RTOL = 0.0
COMPILE_BY_DEFAULT = False
DATA_FILE = ""


def given_tensors() -> dict[str, Any]:
    return {}


def exact_prologue_outputs() -> list[Any]:
    return []


def exact_answers(test: str) -> list[Any]:
    return []


# How far rounding can take each element of a correct result from the exact answer.
def rounding_bands(test: str) -> list[Any]:
    return []


@functools.cache
def stored_data() -> bytes:
    if EMBEDDED:
        return base64.b64decode(DATA)
    else:
        path = Path(__file__).resolve().with_name(DATA_FILE)
        head, _, data = path.read_bytes().partition(b"\n")
        if not head.endswith(CASE.encode()):
            raise ValueError(f"{path} belongs to another test")
        return data


def stored_tensor(dtype: str, shape: tuple[int, ...], offset: int) -> Any:
    flat = np.frombuffer(stored_data(), dtype_named(dtype), int(np.prod(shape)), offset)
    return flat.reshape(shape).copy()


def random_words(seed: int, stream: int, shape: tuple[int, ...]) -> Any:
    """SplitMix64. Unlike numpy's generators, it is the same in every version."""
    count = int(np.prod(shape))
    z = np.arange(stream * count + 1, (stream + 1) * count + 1, dtype=np.uint64)
    z = z * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def drawn_integers(dtype: str, shape: tuple[int, ...], seed: int, low: int, high: int) -> Any:
    steps = random_words(seed, 0, shape) % np.uint64(high - low + 1)
    return (steps + np.uint64(low % 2**64)).astype(dtype).reshape(shape)


def drawn_floats(
    dtype: str, shape: tuple[int, ...], seed: int, mean: float, std: float, low: float, high: float
) -> Any:
    # Twelve uniform numbers add up to a nearly normal one, with the same bits on every machine.
    total = sum(random_words(seed, i, shape).view("u2").reshape(-1, 4).sum(1) for i in range(3))
    normal = np.asarray(total) / 65535 - 6
    drawn = np.clip(normal * (0.2 * std) + mean, low, high).reshape(shape)
    if BFLOAT16:
        if dtype == "bfloat16":
            return np.array(drawn.astype("f4").view("u4") >> 16, "u2").view(dtype_named(dtype))
    return drawn.astype(dtype)


DATA = ""
