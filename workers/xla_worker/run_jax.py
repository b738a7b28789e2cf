"""How the worker, repro.py and unit tests run a model on JAX."""

from typing import Any

import jax

from ulpine_repro.arrays import from_native, to_native
from ulpine_repro.static_arguments import dynamic_arguments, with_constants


def device_named(name: str) -> Any:
    platform, _, index = name.partition(":")
    return jax.devices(platform)[int(index or 0)]


class Jax:
    def __init__(
        self, device: str, jit: bool, precision: str = "highest", compiler_options: Any = None
    ) -> None:
        self.device, self.jit, self.compiler_options = device_named(device), jit, compiler_options
        self.stages: dict[str, Any] = {}  # the as_text() of each is its IR
        jax.config.update("jax_default_device", self.device)
        jax.config.update("jax_default_matmul_precision", precision)

    def to_tensor(self, array: Any) -> Any:
        return jax.device_put(to_native(array), self.device)

    def to_array(self, tensor: Any) -> Any:
        return from_native(tensor)

    def build(self, model: Any, static: Any, tensors: list[Any]) -> Any:
        if not self.jit:
            return lambda *arguments: jax.block_until_ready(model(*arguments))
        traced = jax.jit(with_constants(model, tensors, static))
        lowered = self.stages["stablehlo.mlir"] = traced.lower(*dynamic_arguments(tensors, static))
        compiled = self.stages["optimised.hlo"] = lowered.compile(self.compiler_options)
        return lambda *given: jax.block_until_ready(compiled(*dynamic_arguments(given, static)))
