"""The start of repro.py, which ulpine fills in."""

from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent
TIMEOUT = 300.0  # seconds
THREADS = 1


def load_inputs() -> list[Any]:
    return []


def earlier_inputs() -> list[list[Any]]:
    return []


def expected_outputs() -> list[tuple[str, Any, Any]]:
    return []
