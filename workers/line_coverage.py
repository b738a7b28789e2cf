"""Which lines of a compiler that is written in Python have run. It needs Python 3.12."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any


def function_lines(code: CodeType) -> Iterator[int]:
    """The rest runs on import, whatever the test."""
    if code.co_flags & inspect.CO_OPTIMIZED:
        yield from (line for *_, line in code.co_lines() if line and line != code.co_firstlineno)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from function_lines(constant)


class LineCoverage:
    def __init__(self, packages: Iterable[str]) -> None:
        """Their topmost packages have been imported."""
        self.files: dict[str, tuple[str, set[int]]] = {}  # by path: its part, and its lines
        for package in packages:
            top, *rest = package.split(".")
            root = Path(sys.modules[top].__path__[0])
            for path in sorted(root.joinpath(*rest).rglob("*.py")):
                code = SourceFileLoader("", str(path)).get_code("")
                if lines := {*function_lines(code)} if code else set():
                    self.files[str(path)] = str(path.relative_to(root)), lines
        self.hits: dict[str, set[int]] = {path: set() for path in self.files}
        self.monitoring: Any = vars(sys)["monitoring"]
        tool, line = self.monitoring.COVERAGE_ID, self.monitoring.events.LINE
        self.monitoring.use_tool_id(tool, "ulpine")
        self.monitoring.register_callback(tool, line, self.on_line)
        self.monitoring.set_events(tool, line)

    def on_line(self, code: CodeType, line: int) -> Any:
        if code.co_filename in self.files and line in self.files[code.co_filename][1]:
            self.hits.setdefault(code.co_filename, set()).add(line)
        return self.monitoring.DISABLE

    def take(self) -> str:
        """coverage.txt of docs/protocol.md."""
        hits, self.hits = self.hits, {}
        return "".join(
            f"{self.files[path][0]}\t{len(self.files[path][1])}\t{' '.join(map(str, lines))}\n"
            for path, lines in hits.items()
        )
