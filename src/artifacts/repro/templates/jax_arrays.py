"""Where and how JAX computes."""

import jax


def set_up_jax(device: str, precision: str = "highest") -> None:
    platform, _, index = device.partition(":")
    jax.config.update("jax_default_device", jax.devices(platform)[int(index or 0)])
    jax.config.update("jax_default_matmul_precision", precision)
