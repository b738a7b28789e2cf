"""Callables of the frameworks, each of which is borrowed from its backend's environment."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import backend_python

CASES = {
    "torch": ["torch_cases.py", "program_cases.py"],
    "xla": ["jax_cases.py"],
    "paddle": ["paddle_cases.py"],
}


@pytest.mark.parametrize("backend", CASES)
def test_callables(backend, need_backend):
    need_backend(backend)
    (packages,) = backend_python(backend).parents[1].glob("lib/*/site-packages")
    script = "import pytest, sys; sys.path.append(sys.argv[1]); sys.exit(pytest.main(sys.argv[2:]))"
    cases = [Path(__file__).with_name(name) for name in CASES[backend]]
    done = subprocess.run(
        [sys.executable, "-c", script, packages, *cases], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
