"""Stands for the source that src/emit writes."""

from typing import Any

model: Any = None
STATIC: tuple[int, ...] = ()
