"""A small transformer's loss and gradients. With DTYPE=bfloat16 it computes in 16 bits."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

DTYPE = os.environ.get("DTYPE", "float32")
WORDS, WIDTH, HEADS, LAYERS = 96, 32, 4, 2


def norm(x: Any, gain: Any) -> Any:
    wide = x.astype(jnp.float32)
    wide = (wide - wide.mean(-1, keepdims=True)) * jax.lax.rsqrt(wide.var(-1, keepdims=True) + 1e-5)
    return wide.astype(x.dtype) * gain


def block(x: Any, w: dict[str, Any]) -> Any:
    heads = (norm(x, w["gain"]) @ w["qkv"]).reshape(*x.shape[:2], 3 * HEADS, -1)
    q, k, v = jnp.split(heads, 3, axis=2)
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k).astype(jnp.float32) / q.shape[-1] ** 0.5
    shares = jax.nn.softmax(scores, where=jnp.tri(x.shape[1], dtype=bool))
    mixed = jnp.einsum("bhqk,bkhd->bqhd", shares.astype(x.dtype), v)
    x = x + mixed.reshape(x.shape) @ w["out"]
    return x + jax.nn.gelu(norm(x, w["gain"]) @ w["up"]) @ w["down"]


def loss(weights: dict[str, Any], tokens: Any) -> Any:
    x = weights["words"][tokens[:, :-1]]
    for layer in weights["layers"]:
        x = block(x, layer)
    scores = jax.nn.log_softmax((x @ weights["words"].T).astype(jnp.float32))
    return -jnp.take_along_axis(scores, tokens[:, 1:, None], -1).mean()


f = jax.value_and_grad(loss)


def inputs() -> Any:
    rng = np.random.default_rng(0)

    def matrix(rows: int, columns: int) -> Any:
        return (rng.standard_normal((rows, columns)) / rows**0.5).astype(DTYPE)

    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    layers = [
        {name: matrix(a * WIDTH, b * WIDTH) for name, (a, b) in shapes.items()}
        | {"gain": np.ones(WIDTH, DTYPE)}
        for _ in range(LAYERS)
    ]
    tokens = rng.integers(0, WORDS, (2, 17), np.int32)
    return {"words": matrix(WORDS, WIDTH), "layers": layers}, tokens
