"""The part of every tracer that deals in files. src/frontends/program has the requests."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .._graph import Graph
from . import graphnet, pickled

Json = dict[str, Any]


class BaseTracer:
    """Arrays in a reply are for the caller to send."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.known: list[Any] = []  # a program's number is its place

    def forget(self) -> Json:
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        self.known = []
        return {}

    def generated(self, source: str) -> Json:
        """The job for it. One folder serves for all, as each that is loaded from joins sys.path."""
        (file := self.folder / "program.py").write_text(source)
        return {"file": str(file), "folder": "/", "seed": 0}

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def with_file(self, job: Json, framework: str) -> Json:
        """A sample's folder becomes a program of one file, with the same lines."""
        if not Path(job["file"]).is_dir():
            return job
        file = self.new_folder() / "model.py"
        file.write_text(graphnet.as_program(Path(job["file"]), framework, job["seed"]))
        return {**job, "file": str(file)}

    def described(
        self, graph: Graph, statements: Iterable[Any], makers: Mapping[str, int], **rest: Any
    ) -> Json:
        """The reply for the program that was last made known."""
        job = self.known[-1].job
        graph.save(model := self.folder / f"lowering_{len(self.known)}.onnx")
        file = Path(job["file"])
        return {
            "number": len(self.known) - 1,
            "job": job,
            "source": file.read_text(errors="replace") if file.suffix == ".py" else "",
            "model": str(model),
            "inputs": [*graph.inputs.values()],
            "outputs": [*graph.outputs.values()],
            "statements": [{"name": x.label, "op": x.op, "index": x.index} for x in statements],
            "makers": makers,
            "drawn": graph.draws,
            "dead_layer": graph.dead_layer,
            **{"unlowered": [], "leaks": [], "probed": [], "kernel_test": False, "made_up": False},
            **rest,
        }


def copy_program(source: Path, target: Path, values: str) -> None:
    """With what it reads beside it, if ulpine wrote it."""
    shutil.copyfile(source, target)

    def reads(name: str) -> bool:
        return source.with_name(name).exists() and name.encode() in source.read_bytes()

    if reads(values):
        shutil.copyfile(source.with_name(values), target.with_name(values))
    if reads(pickled.PICKLE):
        pickled.copy_to_share(source, target)


def tried(script: Path, telling: str, verdict: str) -> Json:
    """Runs a reproducer, unless it would hang, and gives the last lines that match `telling`."""
    if verdict == "timeout":
        return {}
    flags = ["-E"] * sys.flags.ignore_environment
    done = subprocess.run([sys.executable, *flags, "-B", script], capture_output=True, text=True)
    said = [line for line in done.stderr.splitlines() if re.search(telling, line)]
    printed = "\n".join(re.sub(r"^.*[EWI]\d{4} .*\] ", "", line) for line in said[-3:])
    fails = "AssertionError" in printed if verdict == "wrong" else done.returncode != 0
    return {"printed": printed or f"exit {done.returncode}", "fails": fails}
