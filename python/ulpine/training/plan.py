"""What the user asked for, and the ways in which it can fail."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Plan:
    framework: str
    device: str
    threads: int
    operators: list[str]
    dtype: str
    data: str
    model: str  # "file.py:function", or empty for the built-in network
    swaps: list[str]  # each "what=file.py:name"
    activation: str  # empty to follow `operators`
    optimizer: str
    learning_rate: float
    loss_scale: float
    batch_size: int
    seed: int

    @staticmethod
    def from_request(fields: dict[str, Any]) -> Plan:
        # Paths need not be UTF-8, so they come as lists of bytes.
        paths = {key: os.fsdecode(bytes(fields[key])) for key in ("data", "model")}
        swaps = [os.fsdecode(bytes(swap)) for swap in fields["swaps"]]
        return Plan(**{**fields, **paths, "swaps": swaps})


class Refused(Exception):
    """The user's files or arguments are at fault."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message, self.hint = message, hint


class MissingKernel(Exception):
    """The framework cannot run an operator in the 16-bit type."""


def explain(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {' '.join(lines)[:600]}".removesuffix(": ")
