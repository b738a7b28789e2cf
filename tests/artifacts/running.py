"""Runs generated files as a maintainer would: in another folder, without ulpine."""

import os
import subprocess
import sys
from pathlib import Path

from support import Outcome, backend_python, ulpine

# ONNX's packages and ml_dtypes are installed beside some compilers, but must not be needed.
WITHOUT = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def python_of(backend):
    return sys.executable if backend in ("ort", "command") else str(backend_python(backend))


def run(file, *args, backend="ort", without="", env=None):
    hider = ["-c", WITHOUT, without] if without else []
    done = subprocess.run(
        [python_of(backend), *hider, file, *map(str, args)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        cwd="/",
        env={**os.environ, "OMP_NUM_THREADS": "1", **(env or {})},
        timeout=300,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def edit(file, old, new):
    text = Path(file).read_text()
    assert text.count(old) == 1, old
    Path(file).write_text(text.replace(old, new))


def emit_test(model, file, *flags):
    done = ulpine("bisect", model, "--emit-test", file, *flags)
    assert done.code in (0, 1) and file.exists(), done
    return file


def assert_passes(done):
    assert done.code == 0 and "Ran 2 tests" in done.stderr, done
    assert "skipped" not in done.stderr and "warning:" not in done.stdout, done


def failed_tests(done):
    assert done.code == 1 and "ERROR:" not in done.stderr, done
    return {name for name in ("separated", "combined") if f"FAIL: test_{name}" in done.stderr}
