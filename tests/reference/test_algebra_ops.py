"""Einsum and Det, against numpy."""

import numpy as np
import pytest
from reference.harness import assert_no_false_alarm, choose, draw_cases, random_array
from reference.numeric import assert_family_holds, float_type, rounded_case, widened


def einsum(rng):
    sizes = {letter: choose(rng, 0, *[1, 2, 3, 4] * 8) for letter in "abcdE"}
    batch = [int(n) for n in rng.integers(1, 4, choose(rng, 0, 0, 1, 2))]
    dtype = choose(rng, float_type(rng), np.float32, np.float32, np.int32)
    terms, inputs = [], []
    for _ in range(choose(rng, 1, 2, 2, 2, 3, 4)):
        letters = [choose(rng, *sizes) for _ in range(rng.integers(0, 4))]
        shape = [sizes[letter] for letter in letters]
        if batch:
            at = int(rng.integers(len(letters) + 1))
            letters.insert(at, "...")
            shape[at:at] = [choose(rng, n, n, 1) for n in batch]
        terms.append("".join(letters))
        inputs.append((random_array(rng, shape) * (3 if dtype == np.int32 else 1)).astype(dtype))
    equation = ", ".join(terms)
    if rng.random() < 0.7:
        kept = [letter for letter in sizes if letter in equation and rng.random() < 0.6]
        equation += " -> " + "".join(rng.permutation(kept + ["..."] * bool(batch)))
    y = np.einsum(equation, *map(widened, inputs))
    return rounded_case("Einsum", [np.asarray(x) for x in inputs], y, 12, equation=equation)


def det(rng):
    size = choose(rng, 1, 2, 3, 4, 5, 8)
    x = random_array(rng, [*choose(rng, [], [0], [9], [9], [3, 4]), size, size], float_type(rng))
    return rounded_case("Det", [x], np.linalg.det(x.astype(float)), 11)


@pytest.mark.parametrize("generator", [einsum, det])
def test_algebra(generator, tmp_path):
    assert_family_holds(draw_cases(generator, 100), tmp_path, least_ok=0.3)


def test_the_band_of_a_determinant_follows_its_conditioning(tmp_path):
    def nearly_singular(rng):
        size = int(rng.integers(2, 20))
        left, values, right = np.linalg.svd(rng.standard_normal([8, size, size]))
        values[:, -1] *= choose(rng, 1e-2, 1e-3, 0)
        x = (left * values[:, None] @ right * 2.0 ** rng.integers(-2, 3, [size, 1])).astype("f")
        return rounded_case("Det", [x], np.linalg.det(x.astype(float)), 11)

    assert_no_false_alarm(draw_cases(nearly_singular, 30), tmp_path, least_ok=0.3)
