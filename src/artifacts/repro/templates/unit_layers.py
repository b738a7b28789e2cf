"""Stands for the classes that layers.cpp writes."""

from typing import Any

PrologueLayer: Any = None
SuspectLayer: Any = None
TestModel: Any = None
