"""Runs the ulpine program. Its protobuf and ONNX Runtime never share a process with the user's."""

from __future__ import annotations

import json
import subprocess
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .__main__ import find_program
from ._scratch import Scratch
from ._server import request

BAD_INPUT = 2


class InputError(ValueError):
    """A model, an input, a backend or an option was refused."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


def version() -> str:
    return subprocess.check_output([find_program(), "--version"], text=True).split()[-1]


def run(
    verb: str, arguments: Sequence[str], scratch: Scratch, alone: bool = False
) -> dict[str, Any]:
    """The verb's JSON document. Messages name the files in `scratch` without their folder."""
    if getattr(sys.modules["__main__"], "LOADING_A_BACKEND", False):
        raise RuntimeError(
            'a file that defines a backend may call ulpine only under `if __name__ == "__main__":`'
        )
    reply = request([verb, "--json", *arguments], alone)
    if "died" in reply:
        printed = scratch.without_folders(reply["died"].decode(errors="replace")).strip()
        if reply["status"] == BAD_INPUT:  # as when a `ulimit` stops it
            raise InputError(*printed.rpartition("error: ")[2].split("\nhint: ", 1))
        raise RuntimeError(f"ulpine {verb} ended with status {reply['status']}\n{printed}".strip())
    for warning in reply["warnings"]:
        warnings.warn(scratch.without_folders(warning), stacklevel=3)
    if reply["status"] == BAD_INPUT:
        messages = "\n".join(error["message"] for error in reply["errors"])
        hint = "".join(error["hint"] for error in reply["errors"][-1:])
        raise InputError(scratch.without_folders(messages), scratch.without_folders(hint))
    document: dict[str, Any] = json.loads(reply["stdout"])
    return document
