"""A bit-exact model of NVIDIA's tensor cores."""

import numpy as np

# The terms that are added at once, and the fraction bits that are kept of each.
CORES = {"A100": (8, 24), "A100 tf32": (4, 24), "H100": (16, 25), "H100 tf32": (8, 25)}


def exponent(x, least=-126):
    return np.where(x == 0, -1000, np.maximum(np.frexp(x)[1] - 1, least))


def cut(x, place):
    """Toward zero, to a multiple of 2^place."""
    return np.ldexp(np.trunc(np.ldexp(x, -place)), place)


def to_tf32(x):
    return (x.view("u4") & 0xFFFFE000).view("f4")


def on_tensor_cores(a, b, core, total=0.0):
    """Products are exact. A block of them and the total are aligned, cut, and added."""
    block, bits = CORES[core]
    least = np.finfo(a.dtype).minexp
    a, b = a.astype("f8")[:, None, :], b.astype("f8").T[None, :, :]
    terms, places = a * b, exponent(a, least) + exponent(b, least)
    total = total + np.zeros(terms.shape[:2])
    for first in range(0, terms.shape[2], block):
        some = slice(first, first + block)
        place = np.maximum(places[..., some].max(-1), exponent(total)) - bits
        total = cut(total, place) + cut(terms[..., some], place[..., None]).sum(-1)
        total = cut(total, exponent(total) - 23)
    return total.astype("f4")


def by_three_products(a, b, core):
    high_a, high_b = to_tf32(a), to_tf32(b)
    small = on_tensor_cores(to_tf32(a - high_a), high_b, core)
    small = on_tensor_cores(high_a, to_tf32(b - high_b), core, small)
    return on_tensor_cores(high_a, high_b, core, small)
