"""The worker's side of docs/protocol.md, for compilers driven from Python.

A worker subclasses Backend, which serve() then answers for. It imports its compiler inside its
methods, not at the top of its file, so that a missing package is reported and not a crash.
This module needs only numpy, and ml_dtypes for the types that numpy lacks.
"""

from __future__ import annotations

import faulthandler
import gc
import json
import mmap
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from types import ModuleType
from typing import Any

PROTOCOL = 1
MESSAGES = 3
BYTES_IN = 4
BYTES_OUT = 5
ALIGNMENT = 64
STARTING_REQUESTS = 3  # describe, compile and run, each of which imports more
LOST_DEVICE = (
    r"(?i)device-side assert|illegal.(memory access|address|instruction)|misaligned.address"
    r"|launch.fail|device.(is |was )?lost"
)

# A numpy array, a list of them (a sequence), or None (an empty optional).
Value = Any


class Unsupported(Exception):
    """The compiler says that it lacks an operator, an attribute or a type."""


class BadOption(Exception):
    """The spec asks for what this machine lacks, such as a device. Not the compiler's fault."""


class Crashed(Exception):
    """The compiler, run as another process, was killed by a signal."""


STATUSES = {Unsupported: "unsupported", BadOption: "refused", Crashed: "crash"}


@dataclass
class Option:
    """A key of the spec. ulpine refuses other keys, and values outside `choices` if any."""

    key: str
    help: str
    default: str = ""
    choices: Sequence[str] = ()
    list: bool = False
    passes: bool = False
    prerequisites: dict[str, Sequence[str]] = field(default_factory=dict)


@dataclass
class Reads:
    """What fuzz and mutate keep to. Zero or empty for all."""

    opset: int = 0
    operators: Sequence[str] = ()
    dtypes: Sequence[str] = ()


@dataclass
class Description:
    product: str
    version: str
    options: Sequence[Option] = ()
    unoptimised: dict[str, Sequence[str]] = field(default_factory=dict)
    capabilities: Sequence[str] = ("time", "dump_ir", "static_shapes")
    reads: Reads = field(default_factory=Reads)


@dataclass
class Port:
    """An input, as it will be fed, or an output, as it is declared."""

    name: str
    kind: str  # "tensor", "sequence" or "none"
    dtype: str | None  # as numpy spells it
    shape: list[int] | None  # -1 where dynamic


@dataclass
class Job:
    """What to compile: an ONNX file, or for a backend with a dialect, source and weights."""

    model: str
    source: str
    weights: dict[str, Value]  # in the order that the source takes them
    inputs: list[Port]
    outputs: list[Port]
    options: dict[str, list[str]]  # every described key, with defaults filled in
    dump_ir: bool  # whether Program.dump_ir will be called
    program: dict[str, Any] = field(default_factory=dict)  # the user's own, in place of the rest

    def option(self, key: str) -> str:
        return "+".join(self.options[key])

    def input_shapes(self) -> dict[str, list[int] | None]:
        return {port.name: port.shape for port in self.inputs}


@dataclass
class Placement:
    """Where a compiled model really runs."""

    platform: str = "cpu"  # whose accuracy applies: cpu, cuda, vulkan, opencl or webgpu
    device: str = ""
    precision: str = ""  # that float32 is computed in: f32, tf32, bf16 or f16


class Program:
    def placement(self) -> Placement:
        return Placement()

    def run(self, inputs: list[Value]) -> list[Value]:
        """Returns finished outputs, as numpy arrays. The inputs are writable."""
        raise NotImplementedError

    def timed_call(self, inputs: list[Value]) -> Callable[[], object]:
        """What to time. Override it to leave out conversions and copies to a device."""
        return lambda: self.run(inputs)

    def dump_ir(self) -> dict[str, str | bytes]:
        """File names and their contents. Called after the first run, even a failed one."""
        return {}


class RecipeProgram(Program):
    """What a recipe has compiled."""

    def __init__(
        self,
        compiled: Any,
        ir: Callable[[], dict[str, str | bytes]] = dict,
        where: Placement | None = None,
    ) -> None:
        self.compiled = compiled
        self.ir = ir
        self.where = where or Placement("cpu", "cpu", "f32")

    def placement(self) -> Placement:
        return self.where

    def run(self, inputs: list[Value]) -> list[Value]:
        return self.compiled.run(inputs)

    def timed_call(self, inputs: list[Value]) -> Callable[[], object]:
        return self.compiled.timed_call(inputs)

    def dump_ir(self) -> dict[str, str | bytes]:
        return self.ir()


class Backend:
    covered: Sequence[str] = ()  # the packages whose lines are the compiler's, for coverage

    def describe(self) -> Description:
        """Called once, first. Imports the compiler."""
        raise NotImplementedError

    def recipe(self, job: Job) -> partial[Any]:
        """The class that compiles an ONNX file, with the job's settings as its keywords.

        It has a Program's run and timed_call. repro.py holds its source, and the settings as
        constants. This method itself compiles nothing.
        """
        raise Unsupported("this worker has no recipe")

    def compile(self, job: Job) -> Program:
        return RecipeProgram(self.recipe(job)(job.model))

    def reproducer(self, job: Job) -> list[Any]:
        from ulpine_repro.script import script_for

        rest = (
            "    if EARLIER_RUNS:\n"
            "        for earlier in earlier_inputs():\n"
            "            backend.run(earlier)\n"
            "    return backend.run(inputs)\n"
        )
        return script_for(self.recipe(job), ['str(FOLDER / "model.onnx")'], rest)

    def is_unsupported(self, error: Exception) -> bool:
        """Whether the compiler's own exception means "I lack this"."""
        return False

    def has_lost_device(self, error: Exception) -> bool:
        """After a fault in a kernel, every later call to the GPU fails, whatever the model."""
        return re.search(LOST_DEVICE, str(error)) is not None

    def message_of(self, error: Exception) -> str:
        """The first line should name the cause: lists show only that."""
        return f"{type(error).__name__}: {error}"


def threads() -> int:
    return int(os.environ.get("ULPINE_THREADS", "1"))


def says_it_lacks(message: str) -> bool:
    """Whether a compiler's message, in the usual words, admits a gap."""
    words = (
        r"unsupported|(not|cannot|doesn't|don't) (\w+ )?support|only ([\w/]+ ){0,4}support"
        r"|(not (yet )?|un)implemented"
    )
    # Not inside a name or a path.
    return re.search(rf"(?<![\w/'\"])({words})", message, re.IGNORECASE) is not None


def require_tensors(job: Job, compiler: str) -> None:
    for port in job.inputs + job.outputs:
        if port.kind != "tensor":
            raise Unsupported(f"{compiler} takes and gives only tensors, unlike {port.name}")


def require_numpy_tensors(job: Job, compiler: str) -> None:
    require_tensors(job, compiler)
    for port in job.inputs + job.outputs:
        if port.dtype and not re.fullmatch(r"bool|u?int(8|16|32|64)|float(16|32|64)", port.dtype):
            raise Unsupported(f"{compiler} cannot pass {port.dtype} to or from numpy")


def is_sub_byte(dtype: str | None) -> bool:
    return dtype in ("int4", "uint4", "int2", "uint2", "float4_e2m1fn")


def numpy_dtype(name: str) -> Any:
    import numpy as np

    if hasattr(np, name) or name == "bool":
        return np.dtype(name)
    try:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    except (ImportError, AttributeError) as error:
        raise Unsupported(f"{name} needs a recent ml_dtypes in {sys.executable}") from error


def read_value(value: Any) -> Value:
    import numpy as np

    if value is None:
        return None
    if isinstance(value, list):
        return [read_value(item) for item in value]
    dtype = numpy_dtype(value["dtype"])
    count = int(np.prod(value["shape"], dtype=np.int64))
    if count == 0:
        return np.empty(value["shape"], dtype)
    # A copy, as the file is reused; anonymous pages are aligned as every compiler wants.
    size = count * dtype.itemsize
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    done = 0
    while done < size:
        step = os.preadv(BYTES_IN, [memoryview(pages)[done:]], value["offset"] + done)
        if step == 0:
            raise EOFError("a tensor lies outside the shared file")
        done += step
    return np.frombuffer(pages, dtype).reshape(value["shape"])


class ReplyBytes:
    """Lays out the bytes of one reply."""

    def __init__(self) -> None:
        self.end = 0

    def write(self, content: Any) -> int:
        view = memoryview(content)
        offset = -(-self.end // ALIGNMENT) * ALIGNMENT
        done = 0
        while done < len(view):
            done += os.pwrite(BYTES_OUT, view[done:], offset + done)
        self.end = offset + done
        return offset

    def value(self, value: Value) -> Any:
        import numpy as np

        if value is None:
            return None
        if isinstance(value, (list, tuple)):
            return [self.value(item) for item in value]
        array = np.asarray(value, order="C")
        offset = self.write(array.reshape(-1).view(np.uint8))
        return {"dtype": array.dtype.name, "shape": list(array.shape), "offset": offset}


def source_files() -> list[str]:
    """Of the modules imported so far. Asking a lazy module for __file__ would import more."""
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), ModuleType)]
    files = [object.__getattribute__(module, "__dict__").get("__file__") for module in modules]
    return [file.encode(errors="replace").decode() for file in files if isinstance(file, str)]


class Session:
    """One method for each request."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.description = Description("", "")
        self.program = Program()
        self.coverage: Any = None

    def describe(self, request: dict[str, Any]) -> dict[str, Any]:
        import numpy  # noqa: F401  (its absence is reported here, not at the first run)

        self.description = self.backend.describe()
        if self.backend.covered and hasattr(sys, "monitoring"):
            says = "give the code that was reached, in place of IR"
            option = Option("coverage", says, "off", ("off", "on"))
            self.description.options = [*self.description.options, option]
        return {"protocol": PROTOCOL, "source_files": source_files(), **asdict(self.description)}

    def read_job(self, request: dict[str, Any]) -> Job:
        defaults = {
            option.key: option.default.split("+") if option.default else []
            for option in self.description.options
        }
        return Job(
            model=request.get("model", ""),
            source=request.get("source", ""),
            weights={value["name"]: read_value(value) for value in request.get("weights", [])},
            inputs=[read_port(port) for port in request["inputs"]],
            outputs=[read_port(port) for port in request["outputs"]],
            options={**defaults, **request["options"]},
            dump_ir=request.get("dump_ir", False),
            program=request.get("program", {}),
        )

    def compile(self, request: dict[str, Any]) -> dict[str, Any]:
        self.program = Program()  # frees the last one first
        job = self.read_job(request)
        if self.backend.covered and job.options.get("coverage") == ["on"]:
            from line_coverage import LineCoverage

            self.coverage = self.coverage or LineCoverage(self.backend.covered)
            job.dump_ir = False
        self.program = self.backend.compile(job)
        return {"placement": asdict(self.program.placement())}

    def reproducer(self, request: dict[str, Any]) -> dict[str, Any]:
        statements = self.backend.reproducer(self.read_job(request))
        return {"statements": [asdict(statement) for statement in statements]}

    def run(self, request: dict[str, Any]) -> dict[str, Any]:
        outputs = self.program.run([read_value(value) for value in request["inputs"]])
        reply = ReplyBytes()
        return {"outputs": [reply.value(output) for output in outputs]}

    def time(self, request: dict[str, Any]) -> dict[str, Any]:
        call = self.program.timed_call([read_value(value) for value in request["inputs"]])
        seconds = []
        for _ in range(request["runs"]):
            start = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - start)
        return {"seconds": seconds}

    def dump_ir(self, request: dict[str, Any]) -> dict[str, Any]:
        reply = ReplyBytes()
        files = []
        ir = {"coverage.txt": self.coverage.take()} if self.coverage else self.program.dump_ir()
        for name, content in ir.items():
            data = content.encode() if isinstance(content, str) else content
            files.append({"name": name, "offset": reply.write(data), "size": len(data)})
        return {"files": files}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"status": "ok", **getattr(self, request["request"])(request)}
        except Exception as error:
            for kind, status in STATUSES.items():
                if isinstance(error, kind):
                    return {"status": status, "message": str(error)}
            traceback.print_exc()
            status = "unsupported" if self.backend.is_unsupported(error) else "error"
            if self.backend.has_lost_device(error):
                status = "crash"  # so that this worker is replaced
            return {"status": status, "message": self.backend.message_of(error)}


def read_port(port: dict[str, Any]) -> Port:
    return Port(port["name"], port["kind"], port["dtype"], port["shape"])


def serve(backend: Backend, kind: type[Session] = Session) -> None:
    for descriptor in (MESSAGES, BYTES_IN, BYTES_OUT):
        os.set_inheritable(descriptor, False)
    faulthandler.enable(all_threads=False)
    # At Python's own threshold, a quarter of a framework's start goes to looking for garbage.
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    session = kind(backend)
    with open(MESSAGES, "rb", closefd=False) as requests, open(MESSAGES, "wb") as replies:
        for number, line in enumerate(requests):
            if number == STARTING_REQUESTS:
                gc.set_threshold(*usual)
            reply = session.answer(json.loads(line))
            if "message" in reply:
                reply["message"] = reply["message"].encode(errors="replace").decode()
            sys.stdout.flush()
            sys.stderr.flush()
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()
