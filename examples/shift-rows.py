"""XLA's fusion reads rows that it has already overwritten. Try: ulpine reduce FILE -o bug"""

from typing import Any

import jax
import jax.numpy as jnp


def f(history: jax.Array, gain: jax.Array) -> Any:
    scaled = history * gain
    shifted = scaled.at[1:].set(scaled[:-1])
    return shifted.reshape(1, 8, 12), jnp.tanh(gain)


def inputs() -> Any:
    return jax.random.normal(jax.random.key(0), (8, 12)), jnp.float32(1.5)
