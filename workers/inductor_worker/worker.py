"""torch.compile, with Inductor as its compiler."""

from __future__ import annotations

import inspect
import operator
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from inductor_worker.programs import CompiledProgram
from torch_worker.worker import OPTIONS, PRECISIONS, TorchBackend, TorchProgram
from ulpine_worker import BadOption, Description, Job, Option, Program, Unsupported, threads

# What can be turned off: the setting of torch._inductor.config, and the value that does it.
SWITCHES: dict[str, tuple[str, Any]] = {
    "pre_grad_passes": ("use_pre_grad_passes", False),
    "joint_graph_passes": ("use_joint_graph_passes", False),
    "post_grad_passes": ("use_post_grad_passes", False),
    "pattern_matcher": ("pattern_matcher", False),
    "constant_folding": ("joint_graph_constant_folding", False),
    "split_cat": ("split_cat_fx_passes", False),
    "layout_optimization": ("layout_optimization", False),
    "fusion": ("max_fusion_size", 1),
    "inplace_buffers": ("inplace_buffers", False),
    "buffer_reuse": ("allow_buffer_reuse", False),
    "vectorization": ("cpp.simdlen", 1),
    "tail_vectorization": ("cpp.enable_loop_tail_vec", False),
    "graph_cache": ("fx_graph_cache", False),
}
FAST_MATH = "cpp.enable_unsafe_math_opt_flag"

# The stages of torch.compile, from the last, with the backend that ends after each.
MODES = {
    "inductor": "inductor",
    "decomposed": "aot_eager_decomp_partition",
    "aot_eager": "aot_eager",
    "dynamo": "eager",
}

# Read before torch is imported, as torch sets it.
USERS_CACHE = os.environ.get("TORCHINDUCTOR_CACHE_DIR")


def has_setting(path: str) -> bool:
    from torch._inductor import config

    try:
        operator.attrgetter(path)(config)
    except AttributeError:
        return False
    return True


def find_tools() -> None:
    """Inductor runs a C++ compiler and openssl. The toolchain that made this Python has both."""
    beside = Path(sys.base_prefix) / "bin"
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), str(beside)])
    if (beside / "g++").exists():
        os.environ.setdefault("CXX", str(beside / "g++"))
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(threads()))


@cache
def prepare_cpp() -> None:
    """Keeps precompiled headers and probes of the processor between runs; kernels if asked."""
    from torch._inductor import codecache, config, cpu_vec_isa

    from inductor_worker.run_inductor import require_cxx

    try:
        require_cxx()
    except ImportError as error:
        raise BadOption(str(error)) from error
    if not shutil.which("openssl"):
        config.cpp_cache_precompile_headers = False
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ulpine/inductor"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return
    if os.access(folder, os.W_OK):
        codecache._HEADER_DIR = str(folder / "headers")
        codecache._HEADER_LOCK_DIR = str(folder / "headers/locks")
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / "probes")
        cpu_vec_isa.pick_vec_isa()
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = USERS_CACHE or tempfile.mkdtemp()


def compile_keywords(options: dict[str, list[str]]) -> dict[str, Any]:
    """For torch.compile. Those that are its defaults are left out."""
    (mode,), (dynamic,) = options.get("mode", ["inductor"]), options.get("dynamic", ["auto"])
    settings = dict(SWITCHES[name] for name in options.get("disable", []))
    if options.get("fast_math") == ["on"]:
        settings[FAST_MATH] = True
    keywords: dict[str, Any] = {} if dynamic == "auto" else {"dynamic": dynamic == "on"}
    if mode != "inductor":
        return {"backend": MODES[mode], **keywords}
    return {**keywords, "options": settings} if settings else keywords


def spell_call(function: Callable[..., None], *arguments: str) -> list[str]:
    call = f"{function.__name__}({', '.join(map(repr, arguments))})"
    return [*filter(None, inspect.getsource(function).splitlines()), call]


def spell_compile(backend: str, options: dict[str, list[str]], platform: str) -> list[str]:
    """For a program's repro.py: lines that set the backend up, and then its form of `f`."""
    from inductor_worker.run_inductor import trace_default_device
    from torch_worker.run_torch import set_precision

    lines = ["torch.backends.mkldnn.enabled = False"] * (options.get("onednn") == ["off"])
    lines += [f"torch.set_num_threads({int(count)})" for count in options.get("threads", [])]
    if (device := options.get("device", ["cpu"])[0]) != "cpu":
        lines.append(f"torch.set_default_device({device!r})")
        if backend == "inductor":
            lines += spell_call(trace_default_device)
    (precision,) = options.get("precision", ["f32"])
    if platform == "cuda" or precision != "f32":
        lines += spell_call(set_precision, PRECISIONS[precision])
    if backend == "torch" or options.get("mode") == ["eager"]:
        return [*lines, "f"]
    keywords = "".join(f", {key}={value!r}" for key, value in compile_keywords(options).items())
    return [*lines, f"torch.compile(f{keywords})"]


class InductorProgram(TorchProgram):
    def build(self, arguments: list[Any]) -> Callable[..., Any]:
        if self.job.option("mode") == "eager":
            return super().build(arguments)
        if self.framework.needs_cxx:
            prepare_cpp()
        call = super().build(arguments)
        try:
            self.first_call(call, arguments)
        except Exception:
            self.explain_by_eager(arguments)
            raise
        return call

    def first_call(self, call: Callable[..., Any], arguments: list[Any]) -> None:
        if not self.job.dump_ir:
            call(*arguments)
            return
        from torch._inductor.utils import run_and_get_code

        for index, code in enumerate(run_and_get_code(call, *arguments)[1]):
            self.ir[f"inductor_{index}.py"] = code

    def explain_by_eager(self, arguments: list[Any]) -> None:
        """What eager mode lacks too is unsupported, however the tracer reports it."""
        try:
            self.model(*arguments)
        except Exception as error:
            if TorchBackend().is_unsupported(error):
                raise Unsupported(str(error)) from error


class InductorBackend(TorchBackend):
    program = InductorProgram
    covered = ("torch._inductor",)

    def message_of(self, error: Exception) -> str:
        """The C++ compiler's first error, in place of its command and pages of notes."""
        found = re.search(r"(?s)C\+\+ compile error.*?\nOutput:.*? error: ([^\n]*)", str(error))
        return f"its C++ does not compile: {found[1]}" if found else super().message_of(error)

    def describe(self) -> Description:
        find_tools()
        import inductor_worker.run_inductor  # noqa: F401

        version = super().describe().version
        switches = [name for name, (path, _) in SWITCHES.items() if has_setting(path)]
        modes = [*MODES, "eager"]
        options = [
            Option("mode", "the last stage of torch.compile that runs", "inductor", modes),
            Option("disable", "optimisations to leave out", "", switches, list=True, passes=True),
            Option("fast_math", "unsafe maths in the C++ compiler", "off", ["off", "on"]),
            Option("dynamic", "a program's dynamic shapes", "auto", ["auto", "on", "off"]),
            Option("skip", "a program's steps to leave out, as bisect names them", list=True),
        ]
        return Description("torch.compile", version, options + OPTIONS, {"mode": ["eager"]})

    def compile(self, job: Job) -> Program:
        if not job.program or job.option("mode") == "eager":
            return super().compile(job)
        if job.option("mode") == "inductor" and job.option("device") == "cpu":
            prepare_cpp()
        return CompiledProgram(job, super().recipe(job), compile_keywords(job.options))

    def recipe(self, job: Job) -> partial[Any]:
        from inductor_worker.run_inductor import TorchCompile

        mode, eager = job.option("mode"), super().recipe(job)
        if mode == "eager":
            return eager
        options = compile_keywords(job.options).get("options", {})
        options.setdefault(FAST_MATH, False)
        return partial(
            TorchCompile,
            backend=MODES[mode],
            options=options if mode == "inductor" else None,
            **eager.keywords,
        )


BACKEND = InductorBackend()
