"""Runs the ulpine binary as a user would, and writes the files that tests give to it."""

import functools
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests" / "cases"
EXAMPLES = ROOT / "examples"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ulpine"
BINARY = Path(os.environ.get("ULPINE", ROOT / "build" / "bin" / "ulpine")).resolve()


def _refuse_constant(word):
    raise ValueError(f"{word} is not JSON")


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, f"exit {self.code} and nothing on stdout: {self.stderr}"
        return json.loads(self.stdout, parse_constant=_refuse_constant)

    @property
    def results(self):
        return self.json["results"]

    @property
    def verdicts(self):
        return [result["verdict"] for result in self.results]

    @property
    def result(self):
        assert len(self.results) == 1, self.stdout + self.stderr
        return self.results[0]


def ulpine(*args, env=None, cwd=None, timeout=600):
    """Runs `ulpine ARGS`; `env` is added to this process's environment."""
    done = subprocess.run(
        [BINARY, *map(str, args)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        cwd=cwd,
        timeout=timeout,
    )
    assert done.returncode in (0, 1, 2, 3), f"ulpine ended with {done.returncode}: {done.stderr}"
    return Outcome(done.returncode, done.stdout, done.stderr)


@functools.cache
def backend_python(name):
    said = subprocess.check_output([ROOT / "scripts/setup", name], text=True)
    return Path(said.splitlines()[0].split(": ", 1)[1])


def planted_python(name, folder, fault):
    """That backend's Python, made to first run the source `fault`."""
    (folder / "sitecustomize.py").write_text(fault)
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={folder} exec {backend_python(name)} "$@"\n')
    python.chmod(0o755)
    return python


def check(*args, **options):
    """Runs `ulpine check ARGS --json`."""
    return ulpine("check", *args, "--json", **options)


def assert_refused(outcome, *words):
    """Bad usage or input: exit 2, with each of `words` in the message."""
    assert outcome.code == 2, outcome
    for word in words:
        assert str(word) in outcome.stderr, outcome.stderr


def write_model(path, graph, opset=21, imports=""):
    """Saves a graph in ONNX's text syntax, such as "g (float[2] x) => (float[2] y) {...}"."""
    path.parent.mkdir(parents=True, exist_ok=True)
    more = f", {imports}" if imports else ""
    path.write_text(f'<ir_version: 10, opset_import: ["" : {opset}{more}]>\n{graph}\n')
    return path


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)
    return path


def load_numbered(folder, stem="output"):
    """The arrays in STEM_0.npy, STEM_1.npy and so on."""
    arrays = []
    while (path := folder / f"{stem}_{len(arrays)}.npy").exists():
        arrays.append(np.load(path))
    return arrays


def command_backend(path, body):
    """The spec of a backend whose Python `body` sets `y` from `x`, the model's first input."""
    path.write_text(
        f"#!{sys.executable}\n"
        "import os, sys, time\n"
        "import numpy as np\n"
        "x = np.load(sys.argv[2] + '/input_0.npy')\n"
        f"{textwrap.dedent(body)}\n"
        "np.save(sys.argv[3] + '/output_0.npy', y)\n"
    )
    path.chmod(0o755)
    return f"command:exe={path}"


def adder(folder, name="add.onnxtxt"):
    """A model that adds 1.5 to each element of x, which has any length."""
    graph = "g (float[n] x) => (float[n] y) <float c = {1.5}> { y = Add(x, c) }"
    return write_model(folder / name, graph)
