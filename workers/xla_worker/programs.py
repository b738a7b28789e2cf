"""Runs the user's own JAX function, or a StableHLO module."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from emitted import placement_on
from own_programs import PureProgram, refuse_unseeded, split
from ulpine_worker import Job, Unsupported, Value

PRECISIONS = {"f32": "highest", "tf32": "tensorfloat32", "bf16": "bfloat16"}


def compiler_options(options: dict[str, list[str]]) -> dict[str, Any]:
    """Those that differ from XLA's own."""
    settings: dict[str, Any] = {}
    if options.get("disable"):
        settings["xla_disable_hlo_passes"] = ",".join(options["disable"])
    if options.get("opt", ["O3"]) != ["O3"]:
        settings["xla_backend_optimization_level"] = int(options["opt"][0][1])
    if options.get("fast_math") == ["on"]:
        settings["xla_cpu_enable_fast_math"] = True
    return settings


def restart_with(setting: str, value: Any) -> None:
    import jax
    from jax.extend.backend import clear_backends

    jax.config.update("jax_default_device", None)
    clear_backends()
    jax.config.update(setting, value)


def offer_platforms_for(device: str) -> None:
    """On a machine with a GPU, jax.devices() would list that to a program for the processor."""
    import jax

    wanted = "cpu" if device.startswith("cpu") else os.environ.get("JAX_PLATFORMS")
    if jax.config.jax_platforms != wanted:
        restart_with("jax_platforms", wanted)


def on_the_processor() -> Any:
    """Where the tracer drew a program's weights. Another device may differ in the last bit."""
    import jax

    is_offered = "cpu" in (jax.config.jax_platforms or "cpu")
    return jax.default_device(jax.devices("cpu")[0]) if is_offered else nullcontext()


def provide_cpus(count: int) -> None:
    """A file asks for more devices before JAX starts, which here it already has."""
    import jax

    if count > 1 and len(jax.devices("cpu")) != count:
        restart_with("jax_num_cpu_devices", count)


class JaxProgram(PureProgram):
    def __init__(self, job: Job, set_up: Callable[[], Any]) -> None:
        super().__init__(job, placement_on(job))
        self.ir: dict[str, str | bytes] = {}
        self.counts = [module["inputs"] for module in job.program["modules"]]
        self.is_function = job.program.get("is_function", False)
        if self.is_function:
            provide_cpus(job.program.get("cpus", 1))
        if self.is_function and "checksum" in job.program:
            self.require_same_weights()
        self.jax, self.settings = set_up(), compiler_options(job.options)
        self.where.device = self.jax.device.device_kind
        self.calls = self.functions() if self.is_function else self.modules()

    def require_same_weights(self) -> None:
        import jax
        from ulpine._hlo.program import checksum, embedding_constants, load

        jax.config.update("jax_default_matmul_precision", None)
        with embedding_constants(), on_the_processor():
            texts = [call.traced().lower().as_text() for call in load(self.job.program)]
        version, number = checksum(texts)
        if version == self.job.program["checksum"][0] and number != self.job.program["checksum"][1]:
            refuse_unseeded()

    def functions(self) -> list[Any]:
        import jax
        from ulpine._hlo.program import load

        settings = self.settings if self.jax.jit else {}
        with on_the_processor():
            calls = load(self.job.program, partial(jax.jit, compiler_options=settings))
        if self.job.dump_ir and self.jax.jit:
            lowered = load(self.job.program)[-1].traced().lower()
            self.ir["stablehlo.mlir"] = lowered.as_text()
            self.ir["optimised.hlo"] = lowered.compile(settings).as_text()
        if not (settings and calls[0].is_users_jit):
            return calls
        # Only the outermost jax.jit takes options.
        return [
            call.within(compiler_options=settings, donate_argnums=module["donated"])
            for call, module in zip(calls, self.job.program["modules"], strict=True)
        ]

    def modules(self) -> list[Any]:
        import jax
        from ulpine._hlo.grid import read
        from ulpine._hlo.module import parse
        from ulpine._hlo.stepwise import compiled, stepwise

        jax.config.update("jax_enable_x64", True)
        settings = {"options": self.settings, "device": self.jax.device}
        calls = []
        for module in self.job.program["modules"]:
            text = self.ir["stablehlo.mlir"] = Path(module["file"]).read_text()
            if not self.jax.jit:
                calls.append(partial(stepwise, read(parse(text)), **settings))
                continue
            if "sdy.manual_computation" in text:
                raise Unsupported("a module for several devices: give the JAX function instead")
            executable = compiled(text, **settings)
            calls.append(executable.execute)
            if self.job.dump_ir:
                self.ir["optimised.hlo"] = executable.get_hlo_text()
        return calls

    def on_device(self, inputs: list[Value]) -> list[Any]:
        import jax

        if self.is_function and self.jax.device == jax.devices()[0]:
            # Not committed to it, so that the function may spread them over a mesh.
            return [jax.device_put(array.copy()) for array in inputs]
        return [self.jax.to_tensor(array.copy()) for array in inputs]

    def results(self, arguments: list[Any]) -> list[Any]:
        import jax

        pairs = zip(self.calls, split(arguments, self.counts), strict=True)
        with nullcontext() if self.jax.jit else jax.disable_jit():
            return jax.block_until_ready([x for call, given in pairs for x in call(given)])

    def make_calls(self, inputs: list[Value]) -> tuple[list[Value], list[Value]]:
        import jax.numpy as jnp
        import numpy as np

        arguments = self.on_device(inputs)
        outputs = [np.asarray(jnp.asarray(x)) for x in self.results(arguments)]
        return outputs, [None if x.is_deleted() else np.asarray(x) for x in arguments]

    def timed_call(self, inputs: list[Value]) -> Callable[[], object]:
        arguments = self.on_device(inputs)
        self.results(arguments)
        kept, donated = self.on_device(inputs), [x.is_deleted() for x in arguments]
        pairs = list(zip(kept, donated, strict=True))
        return lambda: self.results([x.copy() if gone else x for x, gone in pairs])

    def dump_ir(self) -> dict[str, str | bytes]:
        return self.ir


def spell_setup(options: dict[str, list[str]]) -> list[str]:
    """For before the program is loaded. JAX would take any GPU, and multiply in TF32 there."""
    on_cpu = options.get("device", ["cpu"])[0].startswith("cpu")
    lines = ['jax.config.update("jax_platforms", "cpu")'] * on_cpu
    if not on_cpu or "precision" in options:
        precision = PRECISIONS[options.get("precision", ["f32"])[0]]
        lines.append(f'jax.config.update("jax_default_matmul_precision", {precision!r})')
    return lines


def spell_run(options: dict[str, list[str]], is_function: bool) -> tuple[str, list[str]]:
    """Imports, and lines that make `outputs` from `args`, and from `f` and `kwargs` or `module`."""
    settings, device = compiler_options(options), options.get("device", ["cpu"])[0]
    platform, _, index = device.partition(":")
    imports = "import jax\nimport numpy as np\n"
    found = f"jax.devices({platform!r})[{int(index or 0)}]"
    if is_function:
        lines = [f'jax.config.update("jax_default_device", {found})'] * (device != "cpu")
        run = "jax.tree.leaves(jax.jit(f)(*args, **kwargs))"
        if options.get("mode") == ["eager"]:
            return imports, [*lines, "with jax.disable_jit():", f"    outputs = {run}"]
        if settings:
            run = run.replace("jax.jit(f)", f"jax.jit(f, compiler_options={settings})")
        return imports, [*lines, f"outputs = {run}"]
    return f"{imports}import ml_dtypes\nfrom jax.extend.backend import get_compile_options\n", [
        'jax.config.update("jax_enable_x64", True)',
        f"device = {found}",
        f"options = get_compile_options(1, 1, np.array([[device.id]]), {settings})",
        "compiled = device.client.compile_and_load(module, [device], options)",
        "outputs = compiled.execute([jax.device_put(x, device) for x in args])",
    ]
