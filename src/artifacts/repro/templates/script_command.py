"""As src/backend/command.cpp does."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ml_arrays import from_native
from script_case import FOLDER, TIMEOUT
from tensors import dtype_named
from ulpine_repro.switches import PROTOBUF_OUTPUTS, RAW_BITS

PROGRAM = ""
OUTPUT_TYPES: list[str] = []


def read_protobuf(path: Path, kind: str) -> Any:
    if kind == "optional":
        value = onnx.numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    elif kind == "sequence":
        value = onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    else:
        value = onnx.numpy_helper.to_array(onnx.load_tensor(path))
    if isinstance(value, list):
        return [from_native(item) for item in value]
    return None if value is None else from_native(value)


def read_output(path: Path, declared: str) -> Any:
    if PROTOBUF_OUTPUTS:
        if not path.exists():
            return read_protobuf(path.with_suffix(".pb"), declared)
    array = np.load(path)
    if RAW_BITS:
        if array.dtype.kind in "Vu" and declared not in ("optional", "sequence"):
            wanted = dtype_named(declared)
            return (
                array.view(wanted) if wanted.names and wanted.itemsize == array.itemsize else array
            )
    return array


def run(inputs: list[Any]) -> list[Any]:
    if not shutil.which(PROGRAM):
        raise ImportError(f"{PROGRAM} is not an executable file: edit PROGRAM")
    with tempfile.TemporaryDirectory() as scratch:
        given, results = Path(scratch, "inputs"), Path(scratch, "outputs")
        given.mkdir()
        results.mkdir()
        for path in FOLDER.glob("input_*"):
            shutil.copy(path, given)
        command = [PROGRAM, str(FOLDER / "model.onnx"), str(given), str(results)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as program:
            try:
                status = program.wait(TIMEOUT)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(program.pid, signal.SIGKILL)
        if status != 0:
            raise subprocess.CalledProcessError(status, PROGRAM)
        return [read_output(results / f"output_{i}.npy", t) for i, t in enumerate(OUTPUT_TYPES)]
